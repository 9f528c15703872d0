//! [`Stats`]: how a cache is doing.

use std::time::Duration;

/// A cache's figures since it was built.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Reads that found their key. A call with a loader counts once for each key.
    pub hits: u64,
    /// Reads that did not.
    pub misses: u64,
    /// Loads that have ended, with an error or without. A batch counts once for each key.
    pub loads: u64,
    /// Those that ended with an error.
    pub load_errors: u64,
    /// The time of all loads together, on the cache's clock. While loads take under a microsecond,
    /// it is estimated from a sample.
    pub load_time: Duration,
    /// Entries that went because their time came.
    pub expired: u64,
    /// Entries that went to make room, or for which there was none.
    pub evicted: u64,
    /// The entries that there are.
    pub keys: usize,
    /// The sum of their weights, or 0 with no weigher. This is what `max_memory` bounds.
    pub bytes: usize,
}

#[cfg(feature = "metrics")]
impl Stats {
    pub(super) fn figures(self) -> crate::engine::metrics::Figures {
        let Self { hits, misses, loads, load_errors, load_time, expired, evicted, keys, bytes } =
            self;
        let loads = Some([loads, load_errors, load_time.as_micros() as u64]);
        crate::engine::metrics::Figures { hits, misses, expired, evicted, loads, keys, bytes }
    }
}
