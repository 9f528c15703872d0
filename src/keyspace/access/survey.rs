//! Figures that only a served store reports. Taking them expires nothing.

use super::scope::Scope;
use crate::error::Result;
use crate::keyspace::Keyspace;
use crate::keyspace::key::SHARDS;
use crate::keyspace::notify::ObservedKeys;
use crate::object::Stored;

impl Scope<'_> {
    /// Every shard must be held.
    pub(crate) fn observed_keys(&self) -> Result<ObservedKeys> {
        let mut counts = ObservedKeys::default();
        self.each_shard(|shard| shard.observers.count_keys(&mut counts))?;
        Ok(counts)
    }

    /// Visits every key of a database, with those that have expired but are not yet reclaimed.
    pub(crate) fn survey(&self, db: u8, mut visit: impl FnMut(Stored<'_>)) -> Result<()> {
        for index in 0..SHARDS {
            if let Some(table) = self.shard(index)?.table(db) {
                table.for_each(|entry| visit(Stored(entry)));
            }
        }
        Ok(())
    }
}

impl Keyspace {
    /// How many values wait to be freed in the background, and how many have been.
    pub(crate) fn background_frees(&self) -> (usize, u64) {
        self.garbage.counts()
    }
}
