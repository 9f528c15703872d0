//! The part of Lua 5.1's C API that is used here, linked by the private names of `../c`.

#![allow(non_camel_case_types, non_snake_case)]

use std::ffi::{c_char, c_int, c_void};

pub(super) const LUA_SIGNATURE: &[u8] = b"\x1bLua";
pub(super) const LUA_OK: c_int = 0;
pub(super) const LUA_MULTRET: c_int = -1;
pub(super) const LUA_MINSTACK: c_int = 20;
pub(super) const LUA_MASKCOUNT: c_int = 1 << 3;

pub(super) const LUA_REGISTRYINDEX: c_int = -10_000;
pub(super) const LUA_GLOBALSINDEX: c_int = -10_002;

pub(super) const LUA_TNIL: c_int = 0;
pub(super) const LUA_TBOOLEAN: c_int = 1;
pub(super) const LUA_TNUMBER: c_int = 3;
pub(super) const LUA_TSTRING: c_int = 4;
pub(super) const LUA_TTABLE: c_int = 5;
pub(super) const LUA_TFUNCTION: c_int = 6;
pub(super) const LUA_TTHREAD: c_int = 8;

pub(super) const LUA_GCRESTART: c_int = 1;
pub(super) const LUA_GCCOLLECT: c_int = 2;
pub(super) const LUA_GCSETPAUSE: c_int = 6;
pub(super) const LUA_GCSETSTEPMUL: c_int = 7;

pub(super) const fn lua_upvalueindex(number: c_int) -> c_int {
    LUA_GLOBALSINDEX - number
}

/// Only ever behind a pointer.
#[repr(C)]
pub(super) struct lua_State([u8; 0]);

#[repr(C)]
pub(super) struct lua_Debug {
    event: c_int,
    pub(super) name: *const c_char,
    pub(super) namewhat: *const c_char,
    pub(super) what: *const c_char,
    pub(super) source: *const c_char,
    pub(super) currentline: c_int,
    nups: c_int,
    linedefined: c_int,
    lastlinedefined: c_int,
    pub(super) short_src: [c_char; 60],
    i_ci: c_int,
}

type State = *mut lua_State;
type lua_CFunction = unsafe extern "C-unwind" fn(State) -> c_int;
type lua_Hook = unsafe extern "C-unwind" fn(State, *mut lua_Debug);
type lua_Alloc = unsafe extern "C" fn(*mut c_void, *mut c_void, usize, usize) -> *mut c_void;

/// The symbol that C knows as `PRIVATE(name)`.
macro_rules! private {
    ($name:ident) => {
        concat!(env!("KEYLOFT_LUA_PREFIX"), stringify!($name))
    };
}
pub(super) use private;

macro_rules! functions {
    ($(fn $name:ident $parameters:tt $(-> $result:ty)?;)*) => {
        // On Windows, `longjmp` unwinds.
        unsafe extern "C-unwind" {$(
            #[link_name = private!($name)]
            pub(super) fn $name $parameters $(-> $result)?;
        )*}
    };
}

functions! {
    fn lua_newstate(allocate: lua_Alloc, data: *mut c_void) -> State;
    fn lua_close(state: State);
    fn lua_getallocf(state: State, data: *mut *mut c_void) -> lua_Alloc;
    fn lua_gc(state: State, what: c_int, data: c_int) -> c_int;

    fn lua_gettop(state: State) -> c_int;
    fn lua_settop(state: State, top: c_int);
    fn lua_checkstack(state: State, extra: c_int) -> c_int;
    fn lua_insert(state: State, at: c_int);
    fn lua_replace(state: State, at: c_int);

    fn lua_type(state: State, at: c_int) -> c_int;
    fn lua_iscfunction(state: State, at: c_int) -> c_int;
    fn lua_isnumber(state: State, at: c_int) -> c_int;
    fn lua_isstring(state: State, at: c_int) -> c_int;
    fn lua_toboolean(state: State, at: c_int) -> c_int;
    fn lua_tocfunction(state: State, at: c_int) -> Option<lua_CFunction>;
    fn lua_tolstring(state: State, at: c_int, len: *mut usize) -> *const c_char;
    fn lua_tonumber(state: State, at: c_int) -> f64;
    fn lua_touserdata(state: State, at: c_int) -> *mut c_void;
    fn lua_objlen(state: State, at: c_int) -> usize;

    fn lua_pushboolean(state: State, truth: c_int);
    fn lua_pushcclosure(state: State, function: lua_CFunction, upvalues: c_int);
    fn lua_pushlightuserdata(state: State, pointer: *mut c_void);
    fn lua_pushlstring(state: State, bytes: *const c_char, len: usize);
    fn lua_pushnil(state: State);
    fn lua_pushnumber(state: State, number: f64);
    fn lua_pushstring(state: State, text: *const c_char);
    fn lua_pushvalue(state: State, at: c_int);
    fn lua_createtable(state: State, elements: c_int, fields: c_int);
    fn lua_newuserdata(state: State, size: usize) -> *mut c_void;

    fn lua_getfield(state: State, table: c_int, name: *const c_char);
    fn lua_setfield(state: State, table: c_int, name: *const c_char);
    fn lua_rawget(state: State, table: c_int);
    fn lua_rawgeti(state: State, table: c_int, index: c_int);
    fn lua_rawset(state: State, table: c_int);
    fn lua_rawseti(state: State, table: c_int, index: c_int);
    fn lua_next(state: State, table: c_int) -> c_int;
    fn lua_getmetatable(state: State, at: c_int) -> c_int;
    fn lua_setmetatable(state: State, at: c_int) -> c_int;
    fn luaL_ref(state: State, table: c_int) -> c_int;
    fn luaL_unref(state: State, table: c_int, reference: c_int);

    fn luaL_loadbuffer(state: State, code: *const c_char, len: usize, name: *const c_char) -> c_int;
    fn lua_pcall(state: State, arguments: c_int, results: c_int, handler: c_int) -> c_int;
    fn lua_error(state: State) -> c_int;

    fn lua_getinfo(state: State, what: *const c_char, record: *mut lua_Debug) -> c_int;
    fn lua_getstack(state: State, level: c_int, record: *mut lua_Debug) -> c_int;
    fn lua_getupvalue(state: State, function: c_int, number: c_int) -> *const c_char;
    fn lua_sethook(state: State, hook: Option<lua_Hook>, mask: c_int, count: c_int) -> c_int;

    fn luaopen_base(state: State) -> c_int;
    fn luaopen_math(state: State) -> c_int;
    fn luaopen_os(state: State) -> c_int;
    fn luaopen_string(state: State) -> c_int;
    fn luaopen_table(state: State) -> c_int;
}
