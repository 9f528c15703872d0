//! The cache as a whole: its size, its bounds and its statistics.

use super::Cache;
use crate::cache::shared::Bound;
use crate::cache::stats::Stats;

impl<K, V, S> Cache<K, V, S> {
    /// Returns the number of entries, which is never above the bound. Takes O(1) time.
    ///
    /// It counts all that take up room: remembered absences, stale values, and entries that have
    /// expired in the last moment.
    #[doc(alias = "entry_count")]
    #[must_use]
    pub fn len(&self) -> usize {
        self.shared.usage().keys as usize
    }

    /// Returns whether [`len`](Cache::len) is 0.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the statistics, which are always on. Its time does not grow with the entries.
    ///
    /// # Examples
    ///
    /// ```
    /// let cache = keyloft::Cache::new(100);
    /// cache.get_or_insert_with(&7, || "Mina");
    /// cache.get(&7);
    ///
    /// let stats = cache.stats();
    /// assert_eq!((stats.hits, stats.misses, stats.loads, stats.keys), (1, 1, 1, 1));
    /// ```
    #[doc(alias = "weighted_size")]
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.shared.stats()
    }

    /// Reports the statistics to the `metrics` crate's recorder now, if the cache has a
    /// [`name`](super::Builder::name). A background thread does so once a second in any case.
    #[cfg(feature = "metrics")]
    pub fn report_metrics(&self) {
        self.shared.report_metrics();
    }

    /// Returns the bound on entries, if there is one.
    #[must_use]
    pub fn max_keys(&self) -> Option<usize> {
        self.shared.bound(Bound::Keys)
    }

    /// Returns the bound on their weights, if there is one.
    #[must_use]
    pub fn max_memory(&self) -> Option<usize> {
        self.shared.bound(Bound::Memory)
    }

    /// Changes the bound on entries, or with `None` lifts it. It evicts before it returns.
    ///
    /// The number of locks follows the bound that the cache was built with. So if that may grow a
    /// hundredfold, build with the larger one and then lower it.
    ///
    /// # Examples
    ///
    /// ```
    /// let cache = keyloft::Cache::new(100);
    /// (0..100).for_each(|number| cache.insert(number, ()));
    /// cache.set_max_keys(10);
    /// assert_eq!(cache.len(), 10);
    /// ```
    #[doc(alias = "set_capacity", alias = "resize")]
    pub fn set_max_keys(&self, keys: impl Into<Option<usize>>) {
        self.shared.set_bound(Bound::Keys, keys.into());
    }

    /// Like [`set_max_keys`](Cache::set_max_keys), for the bound on weights.
    ///
    /// # Panics
    ///
    /// If the cache has no [`weigher`](super::Builder::weigher).
    #[track_caller]
    pub fn set_max_memory(&self, bytes: impl Into<Option<usize>>) {
        assert!(self.shared.callbacks.weigher.is_some(), "`max_memory` needs a `weigher`");
        self.shared.set_bound(Bound::Memory, bytes.into());
    }

    /// Removes what has expired, drops what has left, and waits for the listener to hear of it.
    ///
    /// A cache does this by itself within a second, so only a test needs it, or a cache with no
    /// [`background_thread`](super::Builder::background_thread).
    ///
    /// # Examples
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// let (cache, value) = (keyloft::Cache::new(100), Arc::new("Mina"));
    /// cache.insert(7, Arc::clone(&value));
    /// cache.delete(&7);
    /// cache.reclaim();
    /// assert_eq!(Arc::strong_count(&value), 1);
    /// ```
    #[doc(alias = "run_pending_tasks")]
    pub fn reclaim(&self) {
        self.shared.reclaim();
    }

    /// Recounts all that the cache keeps running totals of, and panics if any is wrong.
    ///
    /// This is for keyloft's own tests. It takes O(N) time, and no other call may be running.
    #[doc(hidden)]
    pub fn validate(&self) {
        for shard in self.shared.shards() {
            self.shared.lock(shard).validate(&self.shared.settings);
        }
    }
}
