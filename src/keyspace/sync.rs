//! What the keyspace's locking and waiting are built on. The model checkers swap this module.

use std::time::Duration;

pub(super) use std::hint::spin_loop;
pub(super) use std::sync::atomic::{AtomicBool, AtomicUsize};
pub(super) use std::thread::{self, yield_now};
pub(super) use std::thread_local;

use parking_lot::MutexGuard;
pub(super) use parking_lot::{Condvar, Mutex};

pub(super) use crate::encoding::prefetch::prefetch_to_write;

/// Rounds of spinning, and then of yielding, before a thread sleeps.
pub(super) const SPINS: u32 = 8;
pub(super) const YIELDS: u32 = 4;

/// Sleeps until notified or for `limit`, and says whether the limit came first.
pub(super) fn nap<'a, T>(
    bell: &Condvar,
    mut guard: MutexGuard<'a, T>,
    limit: Duration,
) -> (MutexGuard<'a, T>, bool) {
    let timed_out = bell.wait_for(&mut guard, limit).timed_out();
    (guard, timed_out)
}

/// Marks where a full fence would make [`nap`]'s limit needless, at twice the cost of a lock.
#[inline(always)]
pub(super) fn omitted_fence() {}
