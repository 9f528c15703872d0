//! Waking threads and tasks, and running users' code that may panic.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::task::{Wake, Waker};

use super::sync::thread::{self, Thread};

/// A waker that unparks this thread.
pub(crate) fn thread_waker() -> Waker {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    Arc::new(Unpark(thread::current())).into()
}

/// Wakes each, even if one panics. No lock may be held.
pub(crate) fn wake_all(wakers: Vec<Waker>) {
    for waker in wakers {
        contain_panic(|| waker.wake());
    }
}

/// Runs a user's code on behalf of a call that is not theirs.
///
/// That call has had its effect, and may hold an element that it has popped. So a panic, which the
/// panic hook has reported, goes no further.
pub(crate) fn contain_panic<R>(run: impl FnOnce() -> R) -> Option<R> {
    panic::catch_unwind(AssertUnwindSafe(run)).ok()
}
