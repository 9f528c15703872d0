//! Keeping the pool usable in the child of a `fork`.
//!
//! The child has only the thread that forked, and any lock that another thread held stays locked. So
//! a `fork` first lets the running tasks return, and holds the pool's own lock across the call.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::{MutexGuard, Once};
use std::thread;
use std::time::{Duration, Instant};

use super::pool::Pool;

/// A task that runs for longer is in a listener or is freeing memory, and holds none of our locks.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

thread_local! {
    static HELD: Cell<Option<MutexGuard<'static, Pool>>> = const { Cell::new(None) };
}

unsafe extern "C" {
    fn pthread_atfork(
        before: extern "C" fn(),
        in_parent: extern "C" fn(),
        in_child: extern "C" fn(),
    ) -> c_int;
}

/// Installs the handlers, once.
pub(super) fn watch() {
    static INSTALLED: Once = Once::new();
    // SAFETY: This is POSIX's signature, and the handlers are functions that take no arguments and
    // last as long as the process.
    INSTALLED.call_once(|| _ = unsafe { pthread_atfork(before, in_parent, in_child) });
}

extern "C" fn before() {
    let (start, mut pool) = (Instant::now(), Pool::lock());
    pool.pauses += 1;
    while pool.is_any_running() && start.elapsed() < LONGEST_WAIT {
        drop(pool);
        thread::sleep(Duration::from_micros(100));
        pool = Pool::lock();
    }
    HELD.set(Some(pool));
}

extern "C" fn in_parent() {
    if let Some(mut pool) = HELD.take() {
        pool.pauses -= 1;
        pool.wake_timer();
    }
}

extern "C" fn in_child() {
    if let Some(mut pool) = HELD.take() {
        pool.suspend();
    }
}
