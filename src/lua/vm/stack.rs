//! [`Stack`]: the values of one call, and all that Rust can do with them.
//!
//! ```text
//! slot 1                      floor               top         room
//! | arguments | traversal keys  | working values   | reserved  |
//! ```
//!
//! Nothing at or below the floor is removed or replaced. So an argument's bytes can be borrowed for
//! the whole call, and `lua_next` always finds its key.

use std::cell::RefMut;
use std::ffi::{CString, c_int, c_void};
use std::{mem, ptr, slice};

use super::Shared;
use super::ffi::{self, lua_State};
use super::native::{self, Frame, Native, Position, Raise, Result};
use super::state::State;
use crate::c_string::until_nul;
use crate::lua::host::Host;

/// The number of a slot on the stack, counted from 1.
pub(crate) type Index = c_int;

/// Lua gives every call this many slots above its arguments.
const FREE_SLOTS: Index = ffi::LUA_MINSTACK;
/// Kept free, so that there is always room for an error.
const SPARE_SLOTS: Index = 4;

/// What a slot holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Item<'a> {
    /// The slot is above the top.
    Absent,
    Nil,
    Boolean(bool),
    Number(f64),
    String(&'a [u8]),
    Table,
    Function,
    Thread,
    /// The one userdata that scripts can meet, `cjson.null`.
    Null,
}

/// A value that is kept from one call to the next, until it is released.
pub(crate) struct Ref(c_int);

pub(crate) struct Stack<'a> {
    state: *mut lua_State,
    shared: &'a Shared,
    arguments: Index,
    floor: Index,
    top: Index,
    room: Index,
}

impl<'a> Stack<'a> {
    /// # Safety
    ///
    /// `state` is at the start of a call, or has none, inside `Vm::enter`. Rust has control, and
    /// nothing else changes this call's slots during `'a`.
    #[inline]
    pub(super) unsafe fn new(state: *mut lua_State, shared: &'a Shared) -> Self {
        // SAFETY: The caller's promise.
        let top = unsafe { ffi::lua_gettop(state) };
        Self { state, shared, arguments: top, floor: top, top, room: top + FREE_SLOTS }
    }

    #[inline]
    pub(crate) fn host(&mut self) -> &mut dyn Host {
        let mut host = self.shared.host.get().expect("a stack exists only inside `Vm::enter`");
        // SAFETY: `Vm::enter` borrows the host exclusively. Only the innermost stack can be used,
        // and making another takes `&mut self`.
        unsafe { host.as_mut() }
    }

    #[inline]
    pub(crate) fn run_state(&self) -> RefMut<'a, State> {
        self.shared.run_state.borrow_mut()
    }

    /// Counts work, in units of about an instruction, and fails if the script has to stop.
    #[inline]
    pub(crate) fn spend(&self, work: usize) -> Result {
        self.shared.meter.spend(work);
        self.proceed()
    }

    /// Fails unless `bytes` outside Lua, in a buffer or a reply, fit in the limit too.
    #[inline]
    pub(crate) fn afford(&self, bytes: usize) -> Result {
        self.shared.meter.need(bytes);
        self.spend(4)
    }

    #[inline]
    fn proceed(&self) -> Result {
        if self.shared.meter.stop().is_some() { Err(Raise::Stopped) } else { Ok(()) }
    }

    #[inline]
    pub(crate) fn top(&self) -> Index {
        self.top
    }

    #[inline]
    pub(crate) fn argument_count(&self) -> Index {
        self.arguments
    }

    /// Makes everything that is on the stack an argument.
    pub(crate) fn pin(&mut self) {
        self.assert_no_traversal();
        (self.arguments, self.floor) = (self.top, self.top);
    }

    #[inline]
    pub(crate) fn argument(&self, at: Index) -> Item<'a> {
        // SAFETY: An argument stays in its slot for `'a`.
        if at <= self.arguments { unsafe { self.item(at) } } else { Item::Absent }
    }

    #[inline]
    pub(crate) fn get(&self, at: Index) -> Item<'_> {
        // SAFETY: Changing a slot takes `&mut self`.
        unsafe { self.item(at) }
    }

    /// # Safety
    ///
    /// The slot keeps its value for `'b`.
    #[inline]
    unsafe fn item<'b>(&self, at: Index) -> Item<'b> {
        if !(1..=self.top).contains(&at) {
            return Item::Absent;
        }
        // SAFETY: The slot exists and is read as its own type. Lua never moves a string.
        unsafe {
            match ffi::lua_type(self.state, at) {
                ffi::LUA_TNIL => Item::Nil,
                ffi::LUA_TBOOLEAN => Item::Boolean(ffi::lua_toboolean(self.state, at) != 0),
                ffi::LUA_TNUMBER => Item::Number(ffi::lua_tonumber(self.state, at)),
                ffi::LUA_TSTRING => {
                    let mut len = 0;
                    let bytes = ffi::lua_tolstring(self.state, at, &raw mut len);
                    Item::String(slice::from_raw_parts(bytes.cast(), len))
                }
                ffi::LUA_TTABLE => Item::Table,
                ffi::LUA_TFUNCTION => Item::Function,
                ffi::LUA_TTHREAD => Item::Thread,
                _ => Item::Null,
            }
        }
    }

    /// A number, or a string that Lua reads as one.
    #[inline]
    pub(crate) fn to_number(&self, at: Index) -> Option<f64> {
        // SAFETY: The slot exists, and neither call changes it.
        unsafe {
            ((1..=self.top).contains(&at) && ffi::lua_isnumber(self.state, at) != 0)
                .then(|| ffi::lua_tonumber(self.state, at))
        }
    }

    #[inline]
    fn assert_table(&self, at: Index) {
        assert!(matches!(self.get(at), Item::Table), "slot {at} holds no table");
    }

    #[inline]
    fn assert_working_values(&self, count: Index) {
        assert!((0..=self.top - self.floor).contains(&count), "too few values on the stack");
    }

    #[inline]
    fn assert_no_traversal(&self) {
        assert!(self.floor == self.arguments, "tables must not change during a traversal");
    }

    /// Removes everything above `top`.
    #[inline]
    pub(crate) fn truncate(&mut self, top: Index) {
        self.assert_working_values(self.top - top);
        // SAFETY: Only working values go.
        unsafe { ffi::lua_settop(self.state, top) };
        self.top = top;
    }

    #[inline]
    pub(crate) fn pop(&mut self) {
        self.truncate(self.top - 1);
    }

    /// Moves the top value to `at`, a working slot, in place of the value there.
    pub(crate) fn replace(&mut self, at: Index) {
        assert!(self.floor < at && at < self.top);
        // SAFETY: Both slots hold working values.
        unsafe { ffi::lua_replace(self.state, at) };
        self.top -= 1;
    }
}

/// Pushing. Each method returns the new slot.
impl Stack<'_> {
    /// `push` may use the spare slots, and leaves one more value than it found.
    #[inline]
    fn push_with(&mut self, push: impl FnOnce(*mut lua_State)) -> Result<Index> {
        if self.top + SPARE_SLOTS >= self.room {
            self.grow()?;
        }
        push(self.state);
        self.top += 1;
        self.proceed().map(|()| self.top)
    }

    #[cold]
    fn grow(&mut self) -> Result {
        // SAFETY: This raises only if memory is refused.
        if unsafe { ffi::lua_checkstack(self.state, 2 * SPARE_SLOTS) } == 0 {
            return Err(Raise::StackOverflow);
        }
        self.room = self.room.max(self.top + 2 * SPARE_SLOTS);
        Ok(())
    }

    /// Makes the error for a stack that is full.
    pub(super) fn overflow(&mut self) -> Raise {
        // SAFETY: The native function has returned, so nothing borrows its arguments. Emptying the
        // stack makes room.
        unsafe { ffi::lua_settop(self.state, 0) };
        (self.arguments, self.floor, self.top, self.room) = (0, 0, 0, FREE_SLOTS);
        self.error("stack overflow")
    }

    #[inline]
    pub(crate) fn push_nil(&mut self) -> Result<Index> {
        // SAFETY: There is room.
        self.push_with(|state| unsafe { ffi::lua_pushnil(state) })
    }

    pub(crate) fn push_null(&mut self) -> Result<Index> {
        // SAFETY: There is room.
        self.push_with(|state| unsafe { ffi::lua_pushlightuserdata(state, ptr::null_mut()) })
    }

    #[inline]
    pub(crate) fn push_boolean(&mut self, truth: bool) -> Result<Index> {
        // SAFETY: There is room.
        self.push_with(|state| unsafe { ffi::lua_pushboolean(state, truth.into()) })
    }

    #[inline]
    pub(crate) fn push_number(&mut self, number: impl Into<f64>) -> Result<Index> {
        // SAFETY: There is room.
        self.push_with(|state| unsafe { ffi::lua_pushnumber(state, number.into()) })
    }

    #[inline]
    pub(crate) fn push_string(&mut self, bytes: impl AsRef<[u8]>) -> Result<Index> {
        let bytes = bytes.as_ref();
        // SAFETY: There is room, and Lua copies the bytes.
        self.push_with(|state| unsafe {
            ffi::lua_pushlstring(state, bytes.as_ptr().cast(), bytes.len());
        })
    }

    /// Pushes an empty table, with room for a list of `len` values.
    #[inline]
    pub(crate) fn push_table(&mut self, len: usize) -> Result<Index> {
        let len = len.min(1 << 20) as c_int;
        // SAFETY: There is room, and the size is one that Lua accepts.
        self.push_with(|state| unsafe { ffi::lua_createtable(state, len, 0) })
    }

    #[inline]
    pub(crate) fn push_copy(&mut self, of: Index) -> Result<Index> {
        assert!((1..=self.top).contains(&of));
        // SAFETY: There is room, and the slot exists.
        self.push_with(|state| unsafe { ffi::lua_pushvalue(state, of) })
    }

    /// Takes the top value as the function's own, which it gets from [`Stack::push_own_value`].
    pub(crate) fn push_native(&mut self, native: Native) -> Result<Index> {
        self.assert_working_values(1);
        // SAFETY: There is room, and the upvalues are those that the trampoline expects.
        unsafe {
            ffi::lua_pushlightuserdata(self.state, native as *mut c_void);
            ffi::lua_pushcclosure(self.state, native::trampoline, 2);
        }
        self.proceed().map(|()| self.top)
    }

    pub(crate) fn push_pcall(&mut self) -> Result<Index> {
        // SAFETY: There is room.
        self.push_with(|state| unsafe { ffi::lua_pushcclosure(state, native::pcall, 0) })
    }

    /// Replaces the top value, a C function of Lua's own, with one that runs `guard` first. The
    /// original runs only if `guard` gives neither a result nor an error.
    pub(crate) fn guard(&mut self, guard: Native) -> Result {
        self.assert_working_values(1);
        let (state, original) = (self.state, self.top);
        // SAFETY: There is room, and the upvalues are those that the trampoline expects. The
        // original is checked to be a C function that needs no upvalue but its first.
        unsafe {
            assert!(ffi::lua_iscfunction(state, original) != 0);
            assert!(ffi::lua_getupvalue(state, original, 2).is_null());
            if ffi::lua_getupvalue(state, original, 1).is_null() {
                ffi::lua_pushnil(state);
            }
            ffi::lua_pushlightuserdata(state, guard as *mut c_void);
            ffi::lua_pushvalue(state, original);
            ffi::lua_pushcclosure(state, native::trampoline, 3);
            ffi::lua_replace(state, original);
        }
        self.proceed()
    }

    fn push_upvalue(&mut self, index: c_int) -> Result<Index> {
        assert!(self.shared.meter.is_in_call(), "only a native function has upvalues");
        // SAFETY: There is room, and the running function is the trampoline.
        self.push_with(|state| unsafe { ffi::lua_pushvalue(state, index) })
    }

    pub(crate) fn push_own_value(&mut self) -> Result<Index> {
        self.push_upvalue(native::OWN_VALUE)
    }

    pub(crate) fn push_guarded_function(&mut self) -> Result<Index> {
        self.push_upvalue(native::GUARDED)
    }

    pub(crate) fn push_globals(&mut self) -> Result<Index> {
        // SAFETY: There is room.
        self.push_with(|state| unsafe { ffi::lua_pushvalue(state, ffi::LUA_GLOBALSINDEX) })
    }

    /// Pops a table, to be the globals of all that is compiled from now on.
    pub(crate) fn set_globals(&mut self) {
        self.assert_working_values(1);
        self.assert_table(self.top);
        // SAFETY: The top value is a table.
        unsafe { ffi::lua_replace(self.state, ffi::LUA_GLOBALSINDEX) };
        self.top -= 1;
    }
}

/// Tables. No metamethod runs.
impl Stack<'_> {
    /// Replaces the top value, a key, with its value in `table`.
    #[inline]
    pub(crate) fn look_up(&mut self, table: Index) -> Index {
        self.assert_table(table);
        self.assert_working_values(1);
        // SAFETY: A table and a key are there.
        unsafe { ffi::lua_rawget(self.state, table) };
        self.top
    }

    #[inline]
    pub(crate) fn push_field(&mut self, table: Index, name: &str) -> Result<Index> {
        self.push_string(name)?;
        Ok(self.look_up(table))
    }

    #[inline]
    pub(crate) fn push_element(&mut self, table: Index, index: c_int) -> Result<Index> {
        self.assert_table(table);
        // SAFETY: There is room, and a table.
        self.push_with(|state| unsafe { ffi::lua_rawgeti(state, table, index) })
    }

    /// Pops a value and the key below it into `table`.
    #[inline]
    pub(crate) fn set(&mut self, table: Index) -> Result {
        self.assert_table(table);
        self.assert_working_values(2);
        self.assert_no_traversal();
        match self.get(self.top - 1) {
            Item::Nil => return Err(self.bare_error("table index is nil")),
            Item::Number(key) if key.is_nan() => return Err(self.bare_error("table index is NaN")),
            // SAFETY: A table, a valid key and a value are there.
            _ => unsafe { ffi::lua_rawset(self.state, table) },
        }
        self.top -= 2;
        self.proceed()
    }

    /// Sets a field to the value that `push` pushes.
    #[inline]
    pub(crate) fn set_field(
        &mut self,
        table: Index,
        name: &str,
        push: impl FnOnce(&mut Self) -> Result<Index>,
    ) -> Result {
        self.push_string(name)?;
        push(self)?;
        self.set(table)
    }

    /// Pops a value into `table`.
    #[inline]
    pub(crate) fn set_element(&mut self, table: Index, index: c_int) -> Result {
        self.assert_table(table);
        self.assert_working_values(1);
        self.assert_no_traversal();
        // SAFETY: A table and a value are there.
        unsafe { ffi::lua_rawseti(self.state, table, index) };
        self.top -= 1;
        self.proceed()
    }

    /// What Lua's `#` gives.
    pub(crate) fn len(&self, table: Index) -> c_int {
        self.assert_table(table);
        // SAFETY: A table is there.
        unsafe { ffi::lua_objlen(self.state, table) as c_int }
    }

    /// Visits the slots of each key and value. `visit` must not change a table or call Lua.
    pub(crate) fn for_each(
        &mut self,
        table: Index,
        mut visit: impl FnMut(&mut Self, Index, Index) -> Result,
    ) -> Result {
        self.assert_table(table);
        let key = self.push_nil()?;
        let floor = mem::replace(&mut self.floor, key);
        let mut outcome = self.grow();
        // SAFETY: There is room. The key is nil, or what `lua_next` last gave: it is at the floor,
        // and no table has changed.
        while outcome.is_ok() && unsafe { ffi::lua_next(self.state, table) } != 0 {
            self.top = key + 1;
            outcome = self.spend(2).and_then(|()| visit(self, key, key + 1));
            if outcome.is_ok() {
                self.truncate(key);
            }
        }
        self.floor = floor;
        // At the end, `lua_next` has taken the key.
        self.top -= Index::from(outcome.is_ok());
        outcome
    }

    /// Pushes a value's metatable, or nil.
    pub(crate) fn push_metatable(&mut self, of: Index) -> Result<Index> {
        assert!((1..=self.top).contains(&of));
        // SAFETY: There is room, and the slot exists.
        self.push_with(|state| unsafe {
            if ffi::lua_getmetatable(state, of) == 0 {
                ffi::lua_pushnil(state);
            }
        })
    }

    /// Pops a table, to be the metatable of `table`.
    pub(crate) fn set_metatable(&mut self, table: Index) {
        self.assert_table(table);
        self.assert_table(self.top);
        self.assert_working_values(1);
        // SAFETY: Both are tables.
        unsafe { ffi::lua_setmetatable(self.state, table) };
        self.top -= 1;
    }
}

/// The registry, which scripts cannot reach.
impl Stack<'_> {
    /// Pops a value, and keeps it.
    pub(crate) fn keep(&mut self) -> Ref {
        self.assert_working_values(1);
        self.top -= 1;
        // SAFETY: A value is there, and there is room.
        Ref(unsafe { ffi::luaL_ref(self.state, ffi::LUA_REGISTRYINDEX) })
    }

    #[inline]
    pub(crate) fn push_kept(&mut self, kept: &Ref) -> Result<Index> {
        // SAFETY: There is room.
        self.push_with(|state| unsafe { ffi::lua_rawgeti(state, ffi::LUA_REGISTRYINDEX, kept.0) })
    }

    pub(crate) fn release(&mut self, kept: Ref) {
        // SAFETY: There is room.
        unsafe { ffi::luaL_unref(self.state, ffi::LUA_REGISTRYINDEX, kept.0) };
    }

    /// Pops a value, and attaches it to `table` for good.
    pub(crate) fn attach(&mut self, table: Index) {
        self.assert_table(table);
        self.assert_working_values(1);
        // SAFETY: There is room, and a table is a valid key.
        unsafe {
            ffi::lua_pushvalue(self.state, table);
            ffi::lua_insert(self.state, -2);
            ffi::lua_rawset(self.state, ffi::LUA_REGISTRYINDEX);
        }
        self.top -= 1;
    }

    /// Pushes what is attached to `table`, or nil.
    pub(crate) fn push_attached(&mut self, table: Index) -> Result<Index> {
        self.assert_table(table);
        // SAFETY: There is room, and the slot exists.
        self.push_with(|state| unsafe {
            ffi::lua_pushvalue(state, table);
            ffi::lua_rawget(state, ffi::LUA_REGISTRYINDEX);
        })
    }
}

/// Running Lua.
impl Stack<'_> {
    /// Gives Lua control, for a protected call that returns a status.
    #[inline]
    fn protected(&mut self, call: impl FnOnce(*mut lua_State) -> c_int) -> Result {
        self.assert_no_traversal();
        let status = self.shared.meter.hand_over(|| call(self.state));
        // SAFETY: The state is live.
        self.top = unsafe { ffi::lua_gettop(self.state) };
        if self.top + SPARE_SLOTS > self.room {
            self.grow()?;
        }
        self.proceed()?;
        if status == ffi::LUA_OK { Ok(()) } else { Err(Raise::Top) }
    }

    /// Pushes the function that `source` compiles to. It is always read as text.
    pub(crate) fn compile(&mut self, source: &[u8], name: &[u8]) -> Result<Index> {
        if source.first() == ffi::LUA_SIGNATURE.first() {
            return self.compile(&[b" ", source].concat(), name);
        }
        let name = CString::new(until_nul(name)).unwrap_or_default();
        self.grow()?;
        // SAFETY: There is room, the call is protected, and the source is not bytecode.
        self.protected(|state| unsafe {
            ffi::luaL_loadbuffer(state, source.as_ptr().cast(), source.len(), name.as_ptr())
        })?;
        Ok(self.top)
    }

    /// Calls the value at `function` with those above it. Its results, or its error, replace them.
    /// A `handler` sees an error where it is raised.
    #[inline]
    pub(crate) fn call(&mut self, function: Index, handler: Option<Index>) -> Result {
        assert!(self.floor < function && function <= self.top);
        assert!(handler.is_none_or(|handler| (1..function).contains(&handler)));
        let count = self.top - function;
        // SAFETY: The slots exist, only working values are taken, and the call is protected.
        self.protected(|state| unsafe {
            ffi::lua_pcall(state, count, ffi::LUA_MULTRET, handler.unwrap_or(0))
        })
    }

    /// Undoes whatever a script has told the collector.
    pub(crate) fn reset_collector(&mut self) {
        // SAFETY: These only set numbers.
        unsafe {
            ffi::lua_gc(self.state, ffi::LUA_GCSETPAUSE, 200);
            ffi::lua_gc(self.state, ffi::LUA_GCSETSTEPMUL, 200);
            ffi::lua_gc(self.state, ffi::LUA_GCRESTART, 0);
        }
    }

    pub(super) fn frame(&self, level: c_int) -> Option<Frame> {
        // SAFETY: The state is live.
        unsafe { native::frame(self.state, level) }
    }

    /// For an error handler: notes which line raised the error, or called the function that did.
    pub(crate) fn note_position(&self) {
        let frame = self.frame(1).filter(|frame| !frame.is_native).or_else(|| self.frame(2));
        self.shared.position.set(frame.map(|frame| frame.position));
    }

    pub(crate) fn take_position(&self) -> Option<Position> {
        self.shared.position.take()
    }
}
