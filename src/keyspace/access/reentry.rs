//! Catching a user's closure that runs under a lock and calls back into its store.
//!
//! Such a call would deadlock only when it met the same shard. Refusing it always turns a rare
//! hang into an error that the first test finds.

use std::cell::{Cell, RefCell};

use crate::engine::{background, sync};
use crate::error::{Error, Result};
use crate::keyspace::Keyspace;

sync::thread_local! {
    /// The address of the store whose closure this thread is running, or 0.
    static INNERMOST: Cell<usize> = const { Cell::new(0) };
    /// The stores whose closures surround that one.
    static OUTER: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

/// Leaves the closure, by return or by panic.
struct Leave {
    outer: usize,
}

impl Drop for Leave {
    #[inline]
    fn drop(&mut self) {
        // Unlike `set`, this is inlined.
        INNERMOST.replace(self.outer);
        if self.outer != 0 {
            _ = OUTER.try_with(|outer| outer.borrow_mut().pop());
        }
    }
}

impl Keyspace {
    #[inline]
    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Runs a user's code under a lock.
    #[inline]
    pub(crate) fn run_closure<R>(&self, closure: impl FnOnce() -> R) -> R {
        let leave = Leave { outer: INNERMOST.replace(self.address()) };
        if leave.outer != 0 {
            _ = OUTER.try_with(|outer| outer.borrow_mut().push(leave.outer));
        }
        closure()
    }

    #[inline]
    pub(crate) fn check_reentry(&self) -> Result<()> {
        if INNERMOST.get() != 0 && self.is_entered() { Err(Error::Reentrant) } else { Ok(()) }
    }

    /// What a call does before it takes its first lock.
    #[inline]
    pub(super) fn begin_call(&self) -> Result<()> {
        self.check_reentry()?;
        background::run_due(self);
        Ok(())
    }

    #[cold]
    fn is_entered(&self) -> bool {
        INNERMOST.get() == self.address()
            || OUTER.try_with(|outer| outer.borrow().contains(&self.address())) == Ok(true)
    }
}

/// Whether this thread is running a closure under a lock of any store.
pub(super) fn is_under_a_lock() -> bool {
    INNERMOST.get() != 0
}

/// Unwraps the result of a call that can fail only by reentry, for a method that returns no error.
#[track_caller]
pub(crate) fn or_panic<R>(result: Result<R>) -> R {
    match result {
        Ok(value) => value,
        Err(error) => panic!("keyloft: {error}"),
    }
}
