//! Shuttle's primitives in the shape of `sync.rs`, for `tests/interleavings`.

use std::cell::Cell;
use std::time::Duration;

pub(crate) use shuttle::hint::spin_loop;
pub(crate) use shuttle::sync::atomic::{
    AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, fence,
};
pub(crate) use shuttle::sync::{Condvar, MutexGuard};
pub(crate) use shuttle::thread::{self, yield_now};

pub(crate) use crate::prefetch::prefetch_to_write;

// Spinning only repeats the attempt that the sleeping path makes anyway.
pub(crate) const SPINS: u32 = 0;
pub(crate) const YIELDS: u32 = 0;
pub(crate) const BACK_OFFS: u32 = 1;

#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(shuttle::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(shuttle::sync::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().expect("no thread panics")
    }
}

/// Shuttle orders all atomics, so a sleep needs no limit, and a lost wake-up shows as a deadlock.
pub(crate) fn wait_for<'a, T>(
    condvar: &Condvar,
    guard: MutexGuard<'a, T>,
    _: Duration,
) -> (MutexGuard<'a, T>, bool) {
    (condvar.wait(guard).expect("no thread panics"), false)
}

pub(crate) fn omitted_fence() {}

/// The model has no time, so it chooses whether a limit has passed.
#[derive(Clone, Copy)]
pub(crate) struct Stopwatch;

impl Stopwatch {
    pub(crate) fn start() -> Self {
        Self
    }

    pub(crate) fn has_passed(self, _: Duration) -> bool {
        shuttle::rand::Rng::gen_bool(&mut shuttle::rand::thread_rng(), 0.5)
    }
}

/// A thread-local, with the methods of the standard one that shuttle's lacks.
pub(crate) struct Local<T: 'static>(pub(crate) &'static thread::LocalKey<T>);

impl<T> Local<T> {
    pub(crate) fn try_with<R>(&self, visit: impl FnOnce(&T) -> R) -> Result<R, ()> {
        self.0.try_with(visit).map_err(drop)
    }
}

impl<T: Copy> Local<Cell<T>> {
    pub(crate) fn get(&self) -> T {
        self.0.with(Cell::get)
    }

    pub(crate) fn set(&self, value: T) {
        self.replace(value);
    }

    pub(crate) fn replace(&self, value: T) -> T {
        self.0.with(|cell| cell.replace(value))
    }
}

macro_rules! locals {
    ($($(#[$doc:meta])* static $name:ident: $type:ty = const $first:block;)*) => {$(
        $(#[$doc])*
        static $name: $crate::engine::sync::Local<$type> = {
            shuttle::thread_local!(static KEY: $type = $first);
            $crate::engine::sync::Local(&KEY)
        };
    )*};
}

pub(crate) use locals as thread_local;
