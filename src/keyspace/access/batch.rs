//! Reading many keys, one after another, with their cache misses overlapped.

use super::scope::Scope;
use crate::error::Result;
use crate::keyspace::key::{KeyId, Shards};
use crate::object::Stored;

/// How many keys are fetched ahead at a time. More would push the first out of the cache.
pub(crate) const BATCH: usize = 64;

impl Scope<'_> {
    /// Reads each key, and collects what `read` makes of it.
    #[inline(always)]
    pub(crate) fn read_each<R>(
        &self,
        keys: &[KeyId<'_>],
        read: impl Fn(Option<Stored<'_>>) -> R,
    ) -> Result<Vec<R>> {
        self.check(Shards::of(keys.iter().copied()))?;
        let mut results = Vec::with_capacity(keys.len());
        for batch in keys.chunks(BATCH) {
            self.prefetch(batch);
            // With no `Result` around them, the results are built where they will stay.
            results.extend(batch.iter().map(
                #[inline(always)]
                |&key| {
                    let mut shard = self.guards.get(key.shard()).expect("it is held").borrow_mut();
                    let result = shard.read(
                        key,
                        &self.now,
                        #[inline(always)]
                        |stored| read(stored),
                    );
                    self.gather_after(result, shard)
                },
            ));
        }
        Ok(results)
    }
}
