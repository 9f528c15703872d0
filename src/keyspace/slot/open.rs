//! Getting from a locked shard to one of its keys.

use super::Slot;
use crate::clock::Now;
use crate::encoding::table::Position;
use crate::keyspace::key::KeyId;
use crate::keyspace::shard::{NoSiblings, Shard, Siblings};
use crate::object::Stored;

impl Shard {
    /// Looks a key up as a read does: expires it if due, counts the hit or miss, and notes the use.
    #[inline(always)]
    pub(in crate::keyspace) fn read<R>(
        &mut self,
        key: &KeyId<'_>,
        now: &Now<'_>,
        read: impl FnOnce(Option<Stored<'_>>) -> R,
    ) -> R {
        let stored = match self.read_fast(key, now) {
            Some(stored) => stored,
            None => self.read_slow(key, now),
        };
        read(stored)
    }

    /// A read that has more to search, or something to expire, stamp or notify of.
    #[inline]
    pub(in crate::keyspace) fn read_slow(
        &mut self,
        key: &KeyId<'_>,
        now: &Now<'_>,
    ) -> Option<Stored<'_>> {
        let at = self.count_use(key, now);
        self.stored_at(key.db, at)
    }

    /// All that a read changes. Returns where the key is afterwards, if it exists.
    #[cold]
    #[inline(never)]
    pub(in crate::keyspace) fn count_use(
        &mut self,
        key: &KeyId<'_>,
        now: &Now<'_>,
    ) -> Option<Position> {
        let mut slot = Slot::find(self, key, now, &NoSiblings);
        slot.count_lookup();
        slot.touch();
        slot.position().inspect(|&at| self.vote(key, at))
    }

    #[inline]
    pub(in crate::keyspace) fn stored_at(
        &self,
        db: u8,
        at: Option<Position>,
    ) -> Option<Stored<'_>> {
        let at = at?;
        Some(Stored(self.databases[usize::from(db)].table().entry(at)))
    }

    /// Opens a key for `change`.
    #[inline]
    pub(in crate::keyspace) fn open<R>(
        &mut self,
        key: KeyId<'_>,
        now: &Now<'_>,
        siblings: &dyn Siblings,
        change: impl FnOnce(&mut Slot<'_>) -> R,
    ) -> R {
        change(&mut Opened(Slot::open(self, &key, now, siblings)).0)
    }
}

/// A slot that may create its key. When it is dropped, a new key is queued for eviction.
pub(in crate::keyspace) struct Opened<'a>(pub(in crate::keyspace) Slot<'a>);

impl Drop for Opened<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.0.is_bounded() {
            self.0.enrol();
        }
    }
}

impl Slot<'_> {
    #[inline(never)]
    fn enrol(&mut self) {
        if let Some((account, at)) = self.shard.account.as_mut().zip(self.at) {
            account.enrol(&mut self.shard.databases, self.key.db.into(), at, self.key.hash);
        }
    }
}
