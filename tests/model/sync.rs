//! Loom's primitives, in the shape of those that the shard lock is built on.

use std::cell::Cell;
use std::time::Duration;

pub use loom::hint::spin_loop;
pub use loom::sync::Condvar;
pub use loom::sync::atomic::AtomicBool;
use loom::sync::atomic::{Ordering, fence};
pub use loom::thread::yield_now;

// Spinning only repeats the attempt that the sleeping path makes anyway.
pub const SPINS: u32 = 0;
pub const YIELDS: u32 = 0;

/// Loom has no time, so a nap is modelled at each of its extremes.
#[derive(Clone, Copy, PartialEq)]
pub enum Naps {
    /// Every nap ends by its limit.
    TimeOut,
    /// None does, and the fence that the limit stands in for is there.
    FencedAndEndless,
}

thread_local!(static NAPS: Cell<Naps> = const { Cell::new(Naps::TimeOut) });

pub fn set_naps(naps: Naps) {
    NAPS.set(naps);
}

pub struct Mutex<T>(loom::sync::Mutex<T>);

type MutexGuard<'a, T> = loom::sync::MutexGuard<'a, T>;

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

pub fn nap<'a, T>(
    bell: &Condvar,
    guard: MutexGuard<'a, T>,
    _: Duration,
) -> (MutexGuard<'a, T>, bool) {
    if NAPS.get() == Naps::TimeOut {
        yield_now();
        (guard, true)
    } else {
        (bell.wait(guard).unwrap(), false)
    }
}

pub fn omitted_fence() {
    if NAPS.get() == Naps::FencedAndEndless {
        fence(Ordering::SeqCst);
    }
}

pub fn prefetch_to_write<T>(_: &T) {}
