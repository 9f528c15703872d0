//! Loom's primitives, in the shape of those that the shard lock is built on.

use std::cell::Cell;
use std::time::Duration;

pub use loom::hint::spin_loop;
pub use loom::sync::Condvar;
use loom::sync::atomic::Ordering;
pub use loom::sync::atomic::{AtomicBool, AtomicU64, fence};
pub use loom::thread::yield_now;

// Spinning only repeats the attempt that the sleeping path makes anyway.
pub const SPINS: u32 = 0;
pub const YIELDS: u32 = 0;
pub const BACK_OFFS: u32 = 1;

/// Loom has no time, so a sleep is modelled at each of its extremes.
#[derive(Clone, Copy, PartialEq)]
pub enum Sleeps {
    /// Every sleep ends by its limit.
    TimeOut,
    /// None does, and the fence that the limit stands in for is there.
    FencedAndEndless,
}

thread_local!(static SLEEPS: Cell<Sleeps> = const { Cell::new(Sleeps::TimeOut) });
thread_local!(static IS_IMPATIENT: Cell<bool> = const { Cell::new(false) });

/// Chooses whether every sleeper counts as starving, or none does.
pub fn set_impatient(is_impatient: bool) {
    IS_IMPATIENT.set(is_impatient);
}

#[derive(Clone, Copy)]
pub struct Stopwatch;

impl Stopwatch {
    pub fn start() -> Self {
        Self
    }

    pub fn has_passed(self, _: Duration) -> bool {
        IS_IMPATIENT.get()
    }
}

pub fn set_sleeps(sleeps: Sleeps) {
    SLEEPS.set(sleeps);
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

pub fn wait_for<'a, T>(
    condvar: &Condvar,
    guard: MutexGuard<'a, T>,
    _: Duration,
) -> (MutexGuard<'a, T>, bool) {
    if SLEEPS.get() == Sleeps::TimeOut {
        yield_now();
        (guard, true)
    } else {
        (condvar.wait(guard).unwrap(), false)
    }
}

pub fn omitted_fence() {
    if SLEEPS.get() == Sleeps::FencedAndEndless {
        fence(Ordering::SeqCst);
    }
}

pub fn prefetch_to_write(_: *const i8) {}
