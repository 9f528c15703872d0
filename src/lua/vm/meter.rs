//! Counting a script's time and memory.
//!
//! Instructions, allocations and the steps of native functions all count as work, and after so
//! much work the meter looks at the clock. Once it has found a reason to stop, the reason stays
//! until the script is over, so catching the error gains nothing.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::time::Instant;

use super::Shared;

/// The work between two looks at the clock. An instruction is one unit.
pub(super) const POLL_INTERVAL: usize = 2000;
/// Below this no table gets so large that Lua raises "table overflow".
const MAX_MEMORY: usize = i32::MAX as usize;
/// What a stopped script may still allocate, on its way to the hook, which knows its line.
const GRACE_BYTES: usize = 1 << 20;
/// More than `lua_checkstack` adds to a stack at once, apart from doubling it.
const STACK_STEP_BYTES: usize = 256 << 10;
/// As `malloc` aligns, which is what Lua expects.
const ALIGN: usize = 2 * size_of::<usize>();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Killed,
    OutOfTime,
    OutOfMemory,
    Panicked,
}

pub(super) struct Meter {
    used: Cell<usize>,
    limit: usize,
    deadline: Cell<Option<Instant>>,
    is_killed: Box<dyn Fn() -> bool + Send>,
    work_left: Cell<usize>,
    stop: Cell<Option<Stop>>,
    grace: Cell<usize>,
    /// Lua has control, inside a protected call, so an allocation may be refused.
    pub(super) may_refuse: Cell<bool>,
    /// How many protected calls are under way.
    calls: Cell<usize>,
}

impl Meter {
    pub(super) fn new(limit: usize, is_killed: Box<dyn Fn() -> bool + Send>) -> Self {
        Self {
            used: 0.into(),
            limit: limit.min(MAX_MEMORY),
            deadline: None.into(),
            is_killed,
            work_left: POLL_INTERVAL.into(),
            stop: None.into(),
            grace: 0.into(),
            may_refuse: false.into(),
            calls: 0.into(),
        }
    }

    #[inline]
    pub(super) fn start(&self, deadline: Option<Instant>) {
        self.deadline.set(deadline);
        self.work_left.set(POLL_INTERVAL);
        self.stop.set(None);
        self.grace.set(GRACE_BYTES);
    }

    /// Runs a protected call.
    #[inline]
    pub(super) fn hand_over<R>(&self, call: impl FnOnce() -> R) -> R {
        self.calls.update(|calls| calls + 1);
        self.may_refuse.set(true);
        let result = call();
        self.may_refuse.set(false);
        self.calls.update(|calls| calls - 1);
        result
    }

    pub(super) fn is_in_call(&self) -> bool {
        self.calls.get() > 0
    }

    pub(super) fn used(&self) -> usize {
        self.used.get()
    }

    #[inline]
    pub(super) fn stop(&self) -> Option<Stop> {
        self.stop.get()
    }

    #[cold]
    pub(super) fn stop_for(&self, why: Stop) {
        self.stop.set(self.stop().or(Some(why)));
    }

    pub(super) fn end_grace(&self) {
        self.grace.set(0);
    }

    #[inline]
    pub(super) fn spend(&self, work: usize) {
        match self.work_left.get().checked_sub(work) {
            Some(left) => self.work_left.set(left),
            None => self.poll(),
        }
    }

    #[cold]
    pub(super) fn poll(&self) {
        self.work_left.set(POLL_INTERVAL);
        if (self.is_killed)() {
            self.stop_for(Stop::Killed);
        } else if self.deadline.get().is_some_and(|deadline| Instant::now() >= deadline) {
            self.stop_for(Stop::OutOfTime);
        }
    }

    /// Stops the script unless there is room for so many more bytes.
    #[inline]
    pub(super) fn need(&self, bytes: usize) {
        if self.used().saturating_add(bytes) > self.limit {
            self.stop_for(Stop::OutOfMemory);
        }
    }

    #[inline]
    fn admits(&self, old: usize, new: usize) -> bool {
        self.need(new - old);
        self.spend(4 + new / 64);
        self.stop().is_none() || self.admits_once_stopped(old, new)
    }

    #[cold]
    fn admits_once_stopped(&self, old: usize, new: usize) -> bool {
        // Lua grows a suspended coroutine's stack where a refusal would end the process.
        let may_be_a_stack = old > 0 && new - old <= old.saturating_add(STACK_STEP_BYTES);
        let grace = self.grace.get().checked_sub(new);
        self.grace.set(grace.unwrap_or(0));
        !self.may_refuse.get() || may_be_a_stack || grace.is_some()
    }
}

/// Lua's allocator.
///
/// # Safety
///
/// `shared` points to a live [`Shared`], and `block` is null or has `old` bytes from here.
pub(super) unsafe extern "C" fn allocate(
    shared: *mut c_void,
    block: *mut c_void,
    old: usize,
    new: usize,
) -> *mut c_void {
    // SAFETY: The caller's promise.
    let meter = unsafe { &(*shared.cast::<Shared>()).meter };
    if new > old && !meter.admits(old, new) {
        return ptr::null_mut();
    }
    let layout = |size| Layout::from_size_align(size, ALIGN);
    let (Ok(from), Ok(to)) = (layout(old), layout(new)) else { return ptr::null_mut() };
    meter.used.set(meter.used() - old + new);
    // SAFETY: A block that is not null has the layout `from`, and no size of zero is asked for.
    let moved = unsafe {
        match (block.is_null(), new) {
            (true, 0) => return ptr::null_mut(),
            (false, 0) => {
                alloc::dealloc(block.cast(), from);
                return ptr::null_mut();
            }
            (true, _) => alloc::alloc(to),
            (false, _) => alloc::realloc(block.cast(), from, new),
        }
    };
    if moved.is_null() {
        alloc::handle_alloc_error(to);
    }
    moved.cast()
}
