//! The shard lock: a mutex whose release is a plain store.
//!
//! An ordinary mutex releases with an atomic exchange, to learn reliably whether anyone sleeps,
//! and that is a quarter of a hot read. This one stores and then looks, with no fence between. It
//! can therefore miss a thread that is just falling asleep, so sleep is bounded: the miss costs
//! that thread one short sleep. Exclusion depends only on `locked`.
//!
//! Whoever comes first takes a free lock, which is fastest, but lets a thread that locks in a loop
//! starve a sleeper. So a release hands the lock straight to one that has waited too long.
//!
//! There is no poisoning. `tests/model` checks the lock with loom.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::marker::PhantomData;
use std::mem;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::fence;
use std::time::Duration;

use super::sync::{self, AtomicBool, Condvar, Mutex, Stopwatch};

const FIRST_SLEEP: Duration = Duration::from_micros(200);
const LONGEST_SLEEP: Duration = Duration::from_millis(50);
/// A thread that has waited this long is starving.
const PATIENCE: Duration = Duration::from_micros(250);
/// The lock is idle while the thread that was handed it wakes, so hand-offs are kept this far apart.
const BETWEEN_HAND_OFFS: Duration = Duration::from_micros(200);

#[repr(C, align(128))] // The value starts in the flag's cache line, and shares none with another.
pub(crate) struct Lock<T> {
    locked: AtomicBool,
    /// Asks the next release to wake a sleeper. Written only under `sleepers`.
    wake_wanted: AtomicBool,
    value: UnsafeCell<T>,
    sleepers: Mutex<Sleepers>,
    released: Condvar,
}

#[derive(Default)]
struct Sleepers {
    count: usize,
    last_id: u64,
    /// Longest first.
    starving: VecDeque<u64>,
    /// The sleeper for which the lock is being held.
    handed_to: Option<u64>,
    last_hand_off: Option<Stopwatch>,
}

// SAFETY: Only the thread that set `locked` reaches the value, so it is sent but never shared.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            locked: AtomicBool::new(false),
            wake_wanted: AtomicBool::new(false),
            value: UnsafeCell::new(value),
            sleepers: Mutex::new(Sleepers::default()),
            released: Condvar::new(),
        }
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        let Ok(guard) = self.lock_unless(never);
        guard
    }

    /// Like [`Lock::lock`], but a long wait asks now and then for a `reason` to give up.
    #[inline(always)]
    fn lock_unless<E>(&self, reason: impl Fn() -> Option<E>) -> Result<Guard<'_, T>, E> {
        if let Some(guard) = self.try_lock() {
            return Ok(guard);
        }
        self.wait(&reason)?;
        Ok(Guard { lock: self, unshared: PhantomData })
    }

    #[inline(always)]
    pub(crate) fn try_lock(&self) -> Option<Guard<'_, T>> {
        // The exchange asks for its cache line only once all before it is done, and this at once.
        sync::prefetch_to_write(std::ptr::from_ref(&self.locked).cast());
        self.locked.compare_exchange(false, true, Acquire, Relaxed).ok()?;
        Some(Guard { lock: self, unshared: PhantomData })
    }

    /// Starts taking so many bytes at the start of the value from the other cores, all at once.
    #[inline]
    pub(crate) fn prefetch(&self, bytes: usize) {
        let (start, end) = (std::ptr::from_ref(self), mem::offset_of!(Self, value) + bytes);
        for line in 1..end.div_ceil(64) {
            sync::prefetch_to_write(start.cast::<i8>().wrapping_add(64 * line));
        }
    }

    fn try_acquire(&self) -> bool {
        !self.locked.load(Relaxed)
            && self.locked.compare_exchange(false, true, Acquire, Relaxed).is_ok()
    }

    fn spin(&self) -> bool {
        (0..sync::SPINS + sync::YIELDS).any(|round| {
            if round < sync::SPINS {
                (0..1 << round.min(5)).for_each(|_| sync::spin_loop());
            } else {
                sync::yield_now();
            }
            self.try_acquire()
        })
    }

    #[cold]
    fn wait<E>(&self, reason: &dyn Fn() -> Option<E>) -> Result<(), E> {
        if self.spin() {
            return Ok(());
        }
        let (waited, mut limit, mut is_starving) = (Stopwatch::start(), FIRST_SLEEP, false);
        let mut sleepers = self.sleepers.lock();
        sleepers.count += 1;
        sleepers.last_id += 1;
        let id = sleepers.last_id;
        let outcome = loop {
            self.wake_wanted.store(true, Relaxed);
            sync::omitted_fence();
            if self.try_acquire() {
                break Ok(());
            }
            if !is_starving && waited.has_passed(PATIENCE) {
                is_starving = true;
                sleepers.starving.push_back(id);
            }
            let (guard, timed_out) = sync::wait_for(&self.released, sleepers, limit);
            limit = if timed_out { LONGEST_SLEEP.min(limit * 2) } else { FIRST_SLEEP };
            let is_handed = guard.handed_to == Some(id);
            drop(guard);
            let acquired = is_handed
                || if timed_out || is_starving { self.try_acquire() } else { self.spin() };
            let outcome = if acquired { Some(Ok(())) } else { reason().map(Err) };
            sleepers = self.sleepers.lock();
            if sleepers.handed_to.take_if(|heir| *heir == id).is_some() {
                break Ok(());
            }
            if let Some(outcome) = outcome {
                break outcome;
            }
        };
        sleepers.count -= 1;
        sleepers.starving.retain(|&other| other != id);
        self.wake_wanted.store(sleepers.count > 0, Relaxed);
        outcome
    }

    /// The caller must hold the lock, and not reach the value again.
    #[inline(always)]
    fn release(&self) {
        self.locked.store(false, Release);
        sync::omitted_fence();
        if self.wake_wanted.load(Relaxed) {
            self.wake_one();
        }
    }

    #[cold]
    fn wake_one(&self) {
        let mut sleepers = self.sleepers.lock();
        // Until the sleeper has run, further releases need not wake another.
        self.wake_wanted.store(false, Relaxed);
        if !sleepers.starving.is_empty()
            && sleepers.last_hand_off.is_none_or(|since| since.has_passed(BETWEEN_HAND_OFFS))
            && self.try_acquire()
        {
            sleepers.handed_to = sleepers.starving.pop_front();
            sleepers.last_hand_off = Some(Stopwatch::start());
            self.released.notify_all();
        } else {
            self.released.notify_one();
        }
    }
}

/// No reason to give up waiting.
pub(crate) fn never() -> Option<Infallible> {
    None
}

/// One lock, held.
pub(crate) struct Guard<'a, T> {
    lock: &'a Lock<T>,
    unshared: PhantomData<*mut T>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: The guard holds the lock, and is neither `Send` nor `Sync`.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: The guard holds the lock, and this borrows the guard exclusively.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.lock.release();
    }
}

/// A [`Lock`] that clones share, and that costs nothing to take while there are none.
pub(crate) struct SharedLock<T>(Arc<Lock<T>>);

impl<T> SharedLock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Arc::new(Lock::new(value)))
    }

    #[inline(always)]
    pub(crate) fn lock(&mut self) -> Guard<'_, T> {
        if Arc::strong_count(&self.0) > 1 {
            return self.0.lock();
        }
        // There is no clone and no `Weak`, and the guard's borrow keeps any from being made, so
        // the guard is as good as one that set the flag. The fence pairs with the last clone's
        // drop.
        fence(Acquire);
        Guard { lock: &self.0, unshared: PhantomData }
    }

    /// Takes the lock the ordinary way, for a caller that has no exclusive borrow.
    pub(crate) fn lock_shared(&self) -> Guard<'_, T> {
        self.0.lock()
    }
}

impl<T> Clone for SharedLock<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// Some of up to 64 locks, held: bit `i` of the mask stands for `locks[i]`.
pub(crate) struct Guards<'a, T> {
    locks: &'a [Lock<T>],
    mask: u64,
    unshared: PhantomData<*mut T>,
}

impl<'a, T> Guards<'a, T> {
    /// Holds none of the locks yet.
    #[inline]
    pub(crate) fn new(locks: &'a [Lock<T>]) -> Self {
        Self { locks, mask: 0, unshared: PhantomData }
    }

    /// Lets go of the locks that it holds, and takes these. A long wait asks now and then for a
    /// `reason` to give up.
    ///
    /// It waits for a busy lock with no other held, so that callers of the others do not wait with
    /// it. If that keeps failing, it takes them in index order. Neither way can deadlock.
    pub(crate) fn relock_unless<E>(
        &mut self,
        mask: u64,
        reason: impl Fn() -> Option<E>,
    ) -> Result<(), E> {
        self.release();
        for _ in 0..sync::BACK_OFFS {
            let Some(busy) = bits(mask & !self.mask).find(|&index| !self.lock_soon(index)) else {
                return Ok(());
            };
            self.release();
            self.put(busy, self.locks[busy].lock_unless(&reason)?);
        }
        if self.mask != mask {
            self.release();
            for index in bits(mask) {
                self.put(index, self.locks[index].lock_unless(&reason)?);
            }
        }
        Ok(())
    }

    /// Takes one more lock, unless it would have to sleep for it.
    fn lock_soon(&mut self, index: usize) -> bool {
        let is_held = self.locks[index].try_acquire() || self.locks[index].spin();
        self.mask |= u64::from(is_held) << index;
        is_held
    }

    /// Takes these locks too, and visits each value. It stops at the first that is not free.
    #[inline(always)]
    pub(crate) fn try_lock(&mut self, mask: u64, mut visit: impl FnMut(&mut T)) -> bool {
        let (locks, mut held) = (self.locks, self.mask);
        for index in bits(mask) {
            let Some(mut guard) = locks[index].try_lock() else { return false };
            visit(&mut guard);
            mem::forget(guard);
            held |= 1 << index;
            self.mask = held;
        }
        true
    }

    #[inline(always)]
    pub(crate) fn release(&mut self) {
        let locks = self.locks;
        bits(mem::take(&mut self.mask)).for_each(|index| locks[index].release());
    }

    #[inline(always)]
    pub(crate) fn mask(&self) -> u64 {
        self.mask
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        let lock = self.locks.get(index).filter(|_| self.mask & 1 << index != 0)?;
        // SAFETY: The mask says that `self` holds this lock, and `self` is neither `Send` nor
        // `Sync`. Giving the lock up takes `&mut self`, which ends this borrow.
        Some(unsafe { &*lock.value.get() })
    }

    /// Takes over the guard of `locks[index]`.
    #[inline(always)]
    pub(crate) fn put(&mut self, index: usize, guard: Guard<'a, T>) {
        assert!(index < 64 && std::ptr::eq(guard.lock, &self.locks[index]));
        mem::forget(guard);
        self.mask |= 1 << index;
    }

    /// Hands out the guard of `locks[index]`, which must be held.
    pub(crate) fn take(&mut self, index: usize) -> Guard<'a, T> {
        assert!(index < 64 && self.mask & 1 << index != 0);
        self.mask &= !(1 << index);
        Guard { lock: &self.locks[index], unshared: PhantomData }
    }
}

impl<T> Drop for Guards<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.release();
    }
}

/// The positions of the set bits, lowest first.
#[inline(always)]
pub(crate) fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(index)
    })
}
