//! Lua calling Rust: native functions, their errors, and the hook.

use std::ffi::{CStr, c_char, c_int};
use std::panic::{self, AssertUnwindSafe};
use std::{mem, ptr};

use super::ffi::{self, lua_State};
use super::{Index, Shared, Stack, Stop};

/// A function for Lua to call. Its results are all that it leaves above its arguments.
pub(crate) type Native = fn(&mut Stack<'_>) -> Result;

pub(crate) type Result<T = ()> = std::result::Result<T, Raise>;

/// The upvalues of a native function: a value of its own, the [`Native`], and the C function that
/// it guards, if any.
pub(super) const OWN_VALUE: c_int = ffi::lua_upvalueindex(1);
const NATIVE: c_int = ffi::lua_upvalueindex(2);
pub(super) const GUARDED: c_int = ffi::lua_upvalueindex(3);

/// An error for Lua.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Raise {
    /// The value on top of the stack.
    Top,
    StackOverflow,
    /// The meter has stopped the script.
    Stopped,
}

/// A line of Lua.
pub(crate) struct Position {
    pub(crate) source: Vec<u8>,
    pub(crate) line: c_int,
}

/// What Lua knows about a running function.
pub(super) struct Frame {
    pub(super) position: Position,
    pub(super) short_source: Vec<u8>,
    pub(super) name: Vec<u8>,
    pub(super) is_method: bool,
    pub(super) is_native: bool,
}

/// The function that is `level` calls out from the running one.
///
/// # Safety
///
/// `state` is live.
pub(super) unsafe fn frame(state: *mut lua_State, level: c_int) -> Option<Frame> {
    // SAFETY: The record is plain data. Lua fills it with C strings, or null, that live as long as
    // the function runs. These options neither allocate nor raise.
    unsafe {
        let mut record: ffi::lua_Debug = mem::zeroed();
        if ffi::lua_getstack(state, level, &raw mut record) == 0 {
            return None;
        }
        ffi::lua_getinfo(state, c"nSl".as_ptr(), &raw mut record);
        let text = |text: *const c_char| {
            if text.is_null() { &b"?"[..] } else { CStr::from_ptr(text).to_bytes() }
        };
        Some(Frame {
            position: Position { source: text(record.source).into(), line: record.currentline },
            short_source: text(record.short_src.as_ptr()).into(),
            name: text(record.name).into(),
            is_method: text(record.namewhat) == b"method",
            is_native: text(record.what) == b"C",
        })
    }
}

/// # Safety
///
/// `state` belongs to a [`Vm`](super::Vm) that outlives `'a`.
#[inline]
unsafe fn shared<'a>(state: *mut lua_State) -> &'a Shared {
    let mut data = ptr::null_mut();
    // SAFETY: The `Vm` gave its `Shared` as the allocator's data.
    unsafe {
        ffi::lua_getallocf(state, &raw mut data);
        &*data.cast()
    }
}

/// What Lua calls for every native function. This frame owns nothing, so it may be jumped over.
///
/// # Safety
///
/// It is called by Lua, as a closure with the three upvalues, inside `Vm::enter`.
pub(super) unsafe extern "C-unwind" fn trampoline(state: *mut lua_State) -> c_int {
    // SAFETY: The caller's promise. A guarded function finds its own upvalue first, and its
    // arguments as they came.
    unsafe {
        let shared = shared(state);
        shared.meter.may_refuse.set(false);
        let outcome = run(state, shared);
        shared.meter.may_refuse.set(true);
        match outcome {
            Ok(0) => ffi::lua_tocfunction(state, GUARDED).map_or(0, |guarded| guarded(state)),
            Ok(count) => count,
            Err(Raise::Top) => ffi::lua_error(state),
            Err(_) => abandon(state, shared, 1),
        }
    }
}

/// Runs the native function, and counts its results.
///
/// # Safety
///
/// As for [`trampoline`].
#[inline]
unsafe fn run(state: *mut lua_State, shared: &Shared) -> Result<Index> {
    // SAFETY: `Stack::push_native` made this upvalue from a `Native`.
    let native = unsafe { mem::transmute::<*mut _, Native>(ffi::lua_touserdata(state, NATIVE)) };
    // SAFETY: Lua has just made this frame, with the arguments in it.
    let mut stack = unsafe { Stack::new(state, shared) };
    let caught = panic::catch_unwind(AssertUnwindSafe(|| {
        match stack.spend(1).and_then(|()| native(&mut stack)) {
            Ok(()) => Ok(stack.top() - stack.argument_count()),
            Err(Raise::StackOverflow) => Err(stack.overflow()),
            Err(raise) => Err(raise),
        }
    }));
    caught.unwrap_or_else(|payload| {
        shared.panic.set(Some(payload));
        Err(Raise::Stopped)
    })
}

/// Redis's `pcall`, which catches an error reply as its text. As a [`Native`] it would have to copy
/// its arguments, and so could take only half as many.
///
/// # Safety
///
/// It is called by Lua.
pub(super) unsafe extern "C-unwind" fn pcall(state: *mut lua_State) -> c_int {
    // SAFETY: This frame owns nothing, and uses a few of its free slots.
    unsafe {
        let given = ffi::lua_gettop(state);
        // Redis: with nothing to call, it calls its own first result.
        for _ in 0..if given == 0 { 2 } else { 1 } {
            ffi::lua_pushboolean(state, 1);
            ffi::lua_insert(state, 1);
        }
        if ffi::lua_pcall(state, (given - 1).max(0), ffi::LUA_MULTRET, 0) == ffi::LUA_OK {
            return ffi::lua_gettop(state);
        }
        ffi::lua_pushboolean(state, 0);
        if ffi::lua_type(state, 2) == ffi::LUA_TTABLE {
            ffi::lua_getfield(state, 2, c"err".as_ptr());
            if ffi::lua_isstring(state, -1) != 0 {
                return 2;
            }
            ffi::lua_settop(state, -2);
        }
        ffi::lua_pushvalue(state, 2);
        2
    }
}

/// Has Lua call the hook after every `instructions`. A coroutine inherits this.
///
/// # Safety
///
/// `state` belongs to a live [`Vm`](super::Vm).
pub(super) unsafe fn set_hook(state: *mut lua_State, instructions: usize) {
    // SAFETY: The caller's promise.
    unsafe { ffi::lua_sethook(state, Some(hook), ffi::LUA_MASKCOUNT, instructions as c_int) };
}

unsafe extern "C-unwind" fn hook(state: *mut lua_State, _: *mut ffi::lua_Debug) {
    // SAFETY: Lua calls this inside `Vm::enter`, and this frame owns nothing.
    unsafe {
        let shared = shared(state);
        shared.meter.poll();
        if shared.meter.stop().is_some() {
            abandon(state, shared, 0);
        }
    }
}

/// Ends a stopped script, whose line is that of the function at `level`.
///
/// It raises a memory error, the one kind that runs no `xpcall` handler: hooks are off in a handler
/// that a hook has caused. Whoever catches the error meets it again at the next instruction.
///
/// # Safety
///
/// Lua has called the caller, whose frame owns nothing.
#[cold]
unsafe fn abandon(state: *mut lua_State, shared: &Shared, level: c_int) -> c_int {
    // Every other reason is there already.
    shared.meter.stop_for(Stop::Panicked);
    shared.meter.end_grace();
    // SAFETY: The caller's promise. The allocator refuses the userdata, so none is ever made.
    unsafe {
        let here = || frame(state, level).map(|frame| frame.position);
        shared.position.set(shared.position.take().or_else(here));
        set_hook(state, 1);
        ffi::lua_newuserdata(state, 0);
    }
    0
}
