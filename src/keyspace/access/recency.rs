//! Using keys without that counting as a use.

use super::scope::Scope;
use crate::error::Result;
use crate::keyspace::database::marks;
use crate::keyspace::key::KeyId;

/// What a key's entry recorded of its uses at one moment.
pub(crate) struct Recency<'k> {
    key: KeyId<'k>,
    uses: u8,
    stamp: Option<u32>,
}

impl Scope<'_> {
    /// Returns `None` if the key is absent or has expired. It changes nothing.
    pub(crate) fn recency<'k>(&self, key: KeyId<'k>) -> Option<Recency<'k>> {
        let shard = self.shard(key.shard()).ok()?;
        let entry = shard.find(key)?;
        let is_live = entry.deadline_ms().is_none_or(|deadline| !self.now.has_reached(deadline));
        is_live.then(|| Recency { key, uses: entry.marks() & marks::USES, stamp: entry.stamp() })
    }

    /// Forgets the uses of a key since then, if it is still there.
    pub(crate) fn restore_recency(&self, Recency { key, uses, stamp }: Recency<'_>) -> Result<()> {
        self.with_shard(key.shard(), |shard| {
            if let Some((at, entry)) = shard.locate(key) {
                let marks = entry.marks() & !marks::USES | uses;
                let mut entry = shard.database(key.db).entry_mut(at);
                entry.set_marks(marks);
                if let Some(stamp) = stamp {
                    entry.set_stamp(stamp);
                }
            }
            Ok(())
        })
    }
}
