//! [`Stats`]: how a store is doing.

use crate::handle::{Access, Store};
use crate::keyspace::{Shards, or_panic};

/// A store's figures at one instant, over all its databases.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Reads that found their key.
    pub hits: u64,
    /// Reads that did not.
    pub misses: u64,
    /// Keys that went because their deadline came.
    pub expired: u64,
    /// Keys that went to make room.
    pub evicted: u64,
    /// The keys that there are.
    pub keys: usize,
    /// The heap bytes of keys, values, tables and overhead. This is what `max_memory` bounds.
    pub bytes: usize,
}

impl Store {
    /// Returns the store's statistics. Takes O(1) time.
    ///
    /// They are always on: each shard counts under the lock that a call holds anyway.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("name").set("Mina")?;
    /// store.string("name").get()?;
    /// store.string("city").get()?;
    ///
    /// let stats = store.stats();
    /// assert_eq!((stats.hits, stats.misses, stats.keys), (1, 1, 1));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "INFO")]
    #[must_use]
    #[track_caller]
    pub fn stats(&self) -> Stats {
        or_panic(self.lock_shards(Shards::ALL, |locked| {
            let (counts, usage) = (locked.scope.counts()?, locked.scope.usage()?);
            Ok(Stats {
                hits: counts.hits,
                misses: counts.misses,
                expired: counts.expired,
                evicted: counts.evicted,
                keys: usage.keys,
                bytes: usage.bytes,
            })
        }))
    }

    /// Recounts all that the store keeps running totals of, and panics if any is wrong.
    ///
    /// This is for keyloft's own tests. It takes O(size of the store) time.
    #[doc(hidden)]
    #[track_caller]
    pub fn validate(&self) {
        or_panic(self.keyspace.validate());
    }
}
