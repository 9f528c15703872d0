//! What locking and waiting are built on. The model checkers swap this module.

use std::sync::PoisonError;
use std::time::Duration;

pub(crate) use std::hint::spin_loop;
pub(crate) use std::sync::atomic::{
    AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, fence,
};
pub(crate) use std::sync::{Condvar, MutexGuard};
pub(crate) use std::thread::{self, yield_now};
pub(crate) use std::thread_local;

use crate::clock::Instant;
pub(super) use crate::prefetch::prefetch_to_write;

/// Rounds of spinning, and then of yielding, before a thread sleeps.
pub(super) const SPINS: u32 = 8;
pub(super) const YIELDS: u32 = 4;
/// How often a caller that wants several locks gives up those it has, to wait for a busy one.
pub(super) const BACK_OFFS: u32 = 8;

/// The standard mutex, without poisoning.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(std::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(std::sync::Mutex::new(value))
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Sleeps until notified or for `limit`, and says whether the limit came first.
pub(crate) fn wait_for<'a, T>(
    condvar: &Condvar,
    guard: MutexGuard<'a, T>,
    limit: Duration,
) -> (MutexGuard<'a, T>, bool) {
    let (guard, wait) = condvar.wait_timeout(guard, limit).unwrap_or_else(PoisonError::into_inner);
    (guard, wait.timed_out())
}

/// Marks where a full fence would make a sleep's limit needless, at twice the cost of a lock.
#[inline]
pub(super) fn omitted_fence() {}

/// Real time since it was started.
#[derive(Clone, Copy)]
pub(crate) struct Stopwatch(Instant);

impl Stopwatch {
    pub(crate) fn start() -> Self {
        Self(Instant::now())
    }

    pub(crate) fn has_passed(self, limit: Duration) -> bool {
        self.0.elapsed() >= limit
    }
}
