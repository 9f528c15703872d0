//! `bit`: operations on signed 32-bit integers.

use crate::lua::vm::{Index, Native, Result, Stack};

const FUNCTIONS: &[(&str, Native)] = &[
    ("tobit", |stack| unary(stack, |bits| bits)),
    ("bnot", |stack| unary(stack, |bits| !bits)),
    ("bswap", |stack| unary(stack, u32::swap_bytes)),
    ("band", |stack| fold(stack, |a, b| a & b)),
    ("bor", |stack| fold(stack, |a, b| a | b)),
    ("bxor", |stack| fold(stack, |a, b| a ^ b)),
    ("lshift", |stack| shift(stack, u32::wrapping_shl)),
    ("rshift", |stack| shift(stack, u32::wrapping_shr)),
    ("arshift", |stack| shift(stack, |bits, by| (bits as i32).wrapping_shr(by) as u32)),
    ("rol", |stack| shift(stack, u32::rotate_left)),
    ("ror", |stack| shift(stack, u32::rotate_right)),
    ("tohex", tohex),
];

pub(crate) fn open(stack: &mut Stack<'_>, library: Index) -> Result {
    super::add_functions(stack, library, FUNCTIONS)
}

fn bits(stack: &mut Stack<'_>, at: Index) -> Result<u32> {
    // Adding 2^52 + 2^51 rounds to an integer, and leaves it in the low bits of the double.
    Ok((stack.number_argument(at)? + (3_u64 << 51) as f64).to_bits() as u32)
}

fn give(stack: &mut Stack<'_>, bits: u32) -> Result {
    stack.push_number(bits as i32).map(drop)
}

fn unary(stack: &mut Stack<'_>, apply: fn(u32) -> u32) -> Result {
    let result = apply(bits(stack, 1)?);
    give(stack, result)
}

fn shift(stack: &mut Stack<'_>, apply: fn(u32, u32) -> u32) -> Result {
    let result = apply(bits(stack, 1)?, bits(stack, 2)?);
    give(stack, result)
}

fn fold(stack: &mut Stack<'_>, apply: fn(u32, u32) -> u32) -> Result {
    let mut result = bits(stack, 1)?;
    // Redis: of several bad arguments after the first, the last is the one reported.
    for at in (2..=stack.argument_count()).rev() {
        result = apply(result, bits(stack, at)?);
    }
    give(stack, result)
}

fn tohex(stack: &mut Stack<'_>) -> Result {
    let number = bits(stack, 1)?;
    let width = if stack.argument_count() < 2 { 8 } else { bits(stack, 2)? as i32 };
    let digits = if width < 0 { format!("{number:08X}") } else { format!("{number:08x}") };
    stack.push_string(&digits[8 - width.unsigned_abs().min(8) as usize..]).map(drop)
}
