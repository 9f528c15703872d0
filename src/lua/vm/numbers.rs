//! What Lua calls in place of C's `sprintf` and `strtod`, as `../c/keyloft_config.h` has it.

use std::ffi::{CStr, c_char};
use std::ptr;

use super::ffi::private;
use crate::lua::numeral::{self, LUA_DIGITS};

/// Lua's `LUAI_MAXNUMBER2STR`.
const ROOM: usize = 32;

/// # Safety
///
/// `text` has [`ROOM`] bytes.
#[unsafe(export_name = private!(write_number))]
unsafe extern "C" fn write_number(text: *mut c_char, number: f64) {
    let mut bytes = Vec::with_capacity(ROOM);
    numeral::write(&mut bytes, number, LUA_DIGITS);
    bytes.push(0);
    assert!(bytes.len() <= ROOM);
    // SAFETY: The caller's promise.
    unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), text.cast(), bytes.len()) };
}

/// # Safety
///
/// `text` is a C string, and `end` may be written.
#[unsafe(export_name = private!(read_number))]
unsafe extern "C" fn read_number(text: *const c_char, end: *mut *const c_char) -> f64 {
    // SAFETY: The caller's promise.
    let bytes = unsafe { CStr::from_ptr(text) }.to_bytes();
    let spaces = bytes.iter().take_while(|byte| matches!(byte, b' ' | b'\t'..=b'\r')).count();
    let (number, len) =
        numeral::read(&bytes[spaces..]).map_or((0.0, 0), |(n, len)| (n, spaces + len));
    // SAFETY: The caller's promise.
    unsafe { end.write(bytes[len..].as_ptr().cast()) };
    number
}
