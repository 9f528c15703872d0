//! [`Deadlines`]: when something may next be due in each shard, to be asked without their locks.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use crate::clock::Now;
use crate::engine::sync::Mutex;
use crate::keyspace::key::{SHARDS, Shards};

/// A time here may be too early, but never too late. `i64::MAX` stands for none.
pub(in crate::keyspace) struct Deadlines {
    by_shard: Mutex<[i64; SHARDS]>,
    earliest_ms: AtomicI64,
}

impl Deadlines {
    pub(in crate::keyspace) fn new() -> Self {
        Self { by_shard: Mutex::new([i64::MAX; SHARDS]), earliest_ms: i64::MAX.into() }
    }

    /// Returns whether the earliest of all has moved forward.
    pub(in crate::keyspace) fn set(&self, shard: usize, earliest_ms: i64) -> bool {
        let mut by_shard = self.by_shard.lock();
        by_shard[shard] = earliest_ms;
        let earliest_ms = by_shard.iter().copied().fold(i64::MAX, i64::min);
        earliest_ms < self.earliest_ms.swap(earliest_ms, Relaxed)
    }

    #[inline]
    pub(in crate::keyspace) fn earliest_ms(&self) -> Option<i64> {
        Some(self.earliest_ms.load(Relaxed)).filter(|&earliest_ms| earliest_ms < i64::MAX)
    }

    #[inline]
    pub(in crate::keyspace) fn may_be_due(&self, now: &Now<'_>) -> bool {
        self.earliest_ms().is_some_and(|earliest_ms| now.has_reached(earliest_ms))
    }

    /// The shards where something may be due by `now_ms`.
    pub(in crate::keyspace) fn due_shards(&self, now_ms: i64) -> Shards {
        let by_shard = self.by_shard.lock();
        Shards(
            (0..SHARDS).fold(0, |mask, index| mask | u64::from(by_shard[index] <= now_ms) << index),
        )
    }
}
