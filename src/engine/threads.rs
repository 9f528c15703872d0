//! Small numbers for threads, so that each can have a counter or a record that no other writes.
//!
//! A thread leases the lowest free number until it ends. So short-lived threads take no more numbers
//! than ever ran at once.

use std::cell::{Cell, RefCell};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::sync;

/// Which numbers are leased: a word of bits, and then the next.
struct Numbers {
    taken: AtomicU32,
    next: OnceLock<Box<Numbers>>,
}

impl Numbers {
    const fn new() -> Self {
        Self { taken: AtomicU32::new(0), next: OnceLock::new() }
    }
}

/// A number that nobody else has until this is dropped.
struct Lease {
    numbers: &'static Numbers,
    number: u32,
}

impl Lease {
    fn new() -> Self {
        static NUMBERS: Numbers = Numbers::new();
        let (mut numbers, mut first) = (&NUMBERS, 0);
        loop {
            let take_lowest = |taken: u32| Some(taken | taken.checked_add(1)?);
            if let Ok(taken) = numbers.taken.fetch_update(Acquire, Relaxed, take_lowest) {
                return Self { numbers, number: first + taken.trailing_ones() };
            }
            numbers = numbers.next.get_or_init(|| Box::new(Numbers::new()));
            first += u32::BITS;
        }
    }

    fn number(&self) -> usize {
        self.number as usize
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.numbers.taken.fetch_and(!(1 << (self.number % u32::BITS)), Release);
    }
}

/// The lease that a thread keeps.
struct ThreadLease(Lease);

impl Drop for ThreadLease {
    fn drop(&mut self) {
        _ = NUMBER.try_with(|number| number.set(NONE));
    }
}

/// Higher than any number.
pub(crate) const NONE: usize = usize::MAX;

sync::thread_local! {
    /// Not read from the lease, since a thread-local with no destructor is quicker to reach.
    static NUMBER: Cell<usize> = const { Cell::new(NONE) };
    static LEASE: RefCell<Option<ThreadLease>> = const { RefCell::new(None) };
}

/// This thread's number, or [`NONE`] if it has not called [`number`] yet.
#[inline]
pub(crate) fn known_number() -> usize {
    NUMBER.get()
}

/// This thread's number, or [`NONE`] if it is ending and has given that back.
#[cold]
pub(crate) fn number() -> usize {
    let lease = |lease: &RefCell<Option<ThreadLease>>| {
        lease.borrow_mut().get_or_insert_with(|| ThreadLease(Lease::new())).0.number()
    };
    LEASE.try_with(lease).inspect(|&number| NUMBER.set(number)).unwrap_or(NONE)
}
