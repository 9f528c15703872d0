//! Shuttle's primitives in the shape of `sync.rs`, for `tests/interleavings`.

use std::cell::Cell;
use std::time::Duration;

pub(super) use shuttle::hint::spin_loop;
pub(super) use shuttle::sync::Condvar;
use shuttle::sync::MutexGuard;
pub(super) use shuttle::sync::atomic::{AtomicBool, AtomicUsize};
pub(super) use shuttle::thread::{self, yield_now};

pub(super) use crate::encoding::prefetch::prefetch_to_write;

// Spinning only repeats the attempt that the sleeping path makes anyway.
pub(super) const SPINS: u32 = 0;
pub(super) const YIELDS: u32 = 0;

#[derive(Default)]
pub(super) struct Mutex<T>(shuttle::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(super) fn new(value: T) -> Self {
        Self(shuttle::sync::Mutex::new(value))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().expect("no thread panics")
    }

    pub(super) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock().ok()
    }
}

/// Shuttle orders all atomics, so a nap needs no limit, and a lost wake-up shows as a deadlock.
pub(super) fn nap<'a, T>(
    bell: &Condvar,
    guard: MutexGuard<'a, T>,
    _: Duration,
) -> (MutexGuard<'a, T>, bool) {
    (bell.wait(guard).expect("no thread panics"), false)
}

pub(super) fn omitted_fence() {}

/// A thread-local, with the methods of the standard one that shuttle's lacks.
pub(super) struct Local<T: 'static>(pub(super) &'static thread::LocalKey<T>);

impl<T> Local<T> {
    pub(super) fn try_with<R>(&self, visit: impl FnOnce(&T) -> R) -> Result<R, ()> {
        self.0.try_with(visit).map_err(drop)
    }
}

impl<T: Copy> Local<Cell<T>> {
    pub(super) fn get(&self) -> T {
        self.0.with(Cell::get)
    }

    pub(super) fn set(&self, value: T) {
        self.replace(value);
    }

    pub(super) fn replace(&self, value: T) -> T {
        self.0.with(|cell| cell.replace(value))
    }
}

macro_rules! locals {
    ($($(#[$doc:meta])* static $name:ident: $type:ty = const $first:block;)*) => {$(
        $(#[$doc])*
        static $name: $crate::keyspace::sync::Local<$type> = {
            shuttle::thread_local!(static KEY: $type = $first);
            $crate::keyspace::sync::Local(&KEY)
        };
    )*};
}

pub(super) use locals as thread_local;
