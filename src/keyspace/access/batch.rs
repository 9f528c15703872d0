//! Reading many keys, one after another, with their cache misses overlapped.

use super::scope::Scope;
use crate::engine::lock::bits;
use crate::error::Result;
use crate::keyspace::key::{KeyId, Shards};
use crate::object::Stored;

/// How many keys are fetched ahead at a time. More would push the first out of the cache.
pub(crate) const BATCH: usize = 64;

impl Scope<'_> {
    /// Reads each key, and collects what `read` makes of it.
    #[inline]
    pub(crate) fn read_each<R>(
        &self,
        keys: &[KeyId<'_>],
        read: impl Fn(Option<Stored<'_>>) -> R,
    ) -> Result<Vec<R>> {
        let shards = Shards::of(keys.iter().copied());
        self.check(shards)?;
        let mut results = Vec::with_capacity(keys.len());
        for batch in keys.chunks(BATCH) {
            self.prefetch(batch);
            // With no `Result` around them, the results are built where they will stay.
            results.extend(batch.iter().map(|key| {
                let mut shard = self.guards.get(key.shard()).expect("it is held").borrow_mut();
                let stored = match shard.read_fast(key, &self.now) {
                    Some(stored) => stored,
                    None => {
                        let at = shard.count_use(key, &self.now);
                        // What has expired is heard of in the order of the keys.
                        if shard.observers.outbox.is_some() {
                            self.gather(&mut shard);
                        }
                        shard.stored_at(key.db, at)
                    }
                };
                read(stored)
            }));
        }
        for shard in bits(shards.0).filter_map(|index| self.guards.get(index)) {
            if shard.borrow().observers.outbox.is_some() {
                self.gather(&mut shard.borrow_mut());
            }
        }
        Ok(results)
    }
}
