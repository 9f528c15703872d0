//! `cmsgpack`: MessagePack, without its binary and extension types.

use super::MAX_NESTING;
use crate::lua::seal::with_real;
use crate::lua::vm::{Index, Item, Native, Result, Stack, to_i64};

/// Redis: a table that is nested deeper is packed as nil, which also ends a cycle.
const PACKED_NESTING: usize = 16;

const NIL: u8 = 0xc0;
const FALSE: u8 = 0xc2;
const TRUE: u8 = 0xc3;
const FLOAT32: u8 = 0xca;
const FLOAT64: u8 = 0xcb;
/// The first of four markers each, for 1, 2, 4 and 8 bytes.
const UNSIGNED: u8 = 0xcc;
const SIGNED: u8 = 0xd0;
const STR8: u8 = 0xd9;

/// The markers of a type that has a length: with the length in it, and before 2 bytes of length.
/// The marker for 4 bytes comes next.
const STRING: (u8, u8) = (0xa0, 0xda);
const ARRAY: (u8, u8) = (0x90, 0xdc);
const MAP: (u8, u8) = (0x80, 0xde);

const FUNCTIONS: &[(&str, Native)] = &[
    ("pack", pack),
    ("unpack", |stack| unpack(stack, 0, 0)),
    ("unpack_one", |stack| {
        let offset = stack.integer_argument_or(2, 0)?;
        unpack(stack, 1, offset as i32)
    }),
    ("unpack_limit", |stack| {
        let (limit, offset) = (stack.integer_argument(2)?, stack.integer_argument_or(3, 0)?);
        unpack(stack, limit as i32, offset as i32)
    }),
];

pub(crate) fn open(stack: &mut Stack<'_>, library: Index) -> Result {
    let about = [("_NAME", "cmsgpack"), ("_VERSION", "lua-cmsgpack 0.4.0")];
    super::add_strings(stack, library, &about)?;
    super::add_functions(stack, library, FUNCTIONS)
}

fn pack(stack: &mut Stack<'_>) -> Result {
    if stack.argument_count() == 0 {
        return Err(stack.argument_error(0, "MessagePack pack needs input."));
    }
    let mut out = Vec::new();
    for at in 1..=stack.argument_count() {
        write(stack, at, 0, &mut out)?;
    }
    stack.push_string(out).map(drop)
}

fn write(stack: &mut Stack<'_>, at: Index, depth: usize, out: &mut Vec<u8>) -> Result {
    match stack.get(at) {
        Item::Boolean(truth) => out.push(if truth { TRUE } else { FALSE }),
        Item::Number(number) => write_number(number, out),
        Item::String(bytes) => {
            match bytes.len() {
                len @ ..32 => out.push(STRING.0 | len as u8),
                len @ ..256 => out.extend([STR8, len as u8]),
                len => write_len(STRING, len, out),
            }
            out.extend_from_slice(bytes);
        }
        Item::Table if depth < PACKED_NESTING => {
            with_real(stack, at, |stack, at| write_table(stack, at, depth + 1, out))?
        }
        _ => out.push(NIL),
    }
    stack.afford(out.len())
}

fn write_marked(marker: u8, bits: u64, size: usize, out: &mut Vec<u8>) {
    out.push(marker);
    out.extend_from_slice(&bits.to_be_bytes()[8 - size..]);
}

fn write_len((short, long): (u8, u8), len: usize, out: &mut Vec<u8>) {
    match len {
        ..16 => out.push(short | len as u8),
        16..0x1_0000 => write_marked(long, len as u64, 2, out),
        _ => write_marked(long + 1, len as u64, 4, out),
    }
}

fn write_number(number: f64, out: &mut Vec<u8>) {
    let (integer, single) = (to_i64(number), number as f32);
    let (marker, bits) = match integer {
        _ if integer as f64 != number && f64::from(single) == number => {
            return write_marked(FLOAT32, single.to_bits().into(), 4, out);
        }
        _ if integer as f64 != number => return write_marked(FLOAT64, number.to_bits(), 8, out),
        -32..128 => return out.push(integer as u8),
        128.. => (UNSIGNED, 64 - integer.leading_zeros()),
        _ => (SIGNED, 65 - integer.leading_ones()),
    };
    let size = bits.div_ceil(8).next_power_of_two();
    write_marked(marker + size.ilog2() as u8, integer as u64, size as usize, out);
}

fn write_table(stack: &mut Stack<'_>, table: Index, depth: usize, out: &mut Vec<u8>) -> Result {
    let (mut len, mut last) = (0, 0.0_f64);
    stack.for_each(table, |stack, key, _| {
        len += 1;
        last = match stack.get(key) {
            Item::Number(index) if index >= 1.0 && index.fract() == 0.0 => last.max(index),
            _ => f64::INFINITY,
        };
        Ok(())
    })?;
    if last != f64::from(len) {
        write_len(MAP, len as usize, out);
        return stack.for_each(table, |stack, key, value| {
            write(stack, key, depth, out)?;
            write(stack, value, depth, out)
        });
    }
    write_len(ARRAY, len as usize, out);
    for index in 1..=len {
        let element = stack.push_element(table, index)?;
        write(stack, element, depth, out)?;
        stack.pop();
    }
    Ok(())
}

/// With neither a limit nor an offset, gives every value. Otherwise the next offset comes first.
fn unpack(stack: &mut Stack<'_>, limit: i32, offset: i32) -> Result {
    let data = stack.string_argument(1)?;
    let len = data.len();
    if limit < 0 || offset < 0 {
        // Redis: what this calls the limit is the length.
        let why = format!("Invalid request to unpack with offset of {offset} and limit of {len}.");
        return Err(stack.error(why));
    }
    let Some(mut rest) = data.get(offset as usize..) else {
        return Err(stack.error(format!("Start offset {offset} greater than input length {len}.")));
    };
    let next_offset = ((limit, offset) != (0, 0)).then(|| stack.push_nil()).transpose()?;
    for _ in 0..next_offset.map_or(i32::MAX, |_| limit) {
        if rest.is_empty() {
            break;
        }
        read(stack, &mut rest, 0)?;
    }
    if let Some(at) = next_offset {
        stack.push_number(if rest.is_empty() { -1.0 } else { (len - rest.len()) as f64 })?;
        stack.replace(at);
    }
    Ok(())
}

fn take<'a>(stack: &mut Stack<'_>, rest: &mut &'a [u8], len: u64) -> Result<&'a [u8]> {
    let taken = usize::try_from(len).ok().and_then(|len| rest.split_off(..len));
    taken.ok_or_else(|| stack.error("Missing bytes in input."))
}

fn take_bits(stack: &mut Stack<'_>, rest: &mut &[u8], size: u64) -> Result<u64> {
    Ok(take(stack, rest, size)?.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
}

/// Pushes the next value.
fn read(stack: &mut Stack<'_>, rest: &mut &[u8], depth: usize) -> Result {
    stack.spend(2)?;
    let Some((kind, len)) = read_head(stack, rest)? else { return Ok(()) };
    if depth == MAX_NESTING {
        return Err(stack.error("stack overflow (in function mp_decode_to_lua_array)"));
    }
    let table = stack.push_table(0)?;
    for index in 1..=len {
        if kind == ARRAY {
            stack.push_number(index as f64)?;
        } else {
            read(stack, rest, depth + 1)?;
        }
        read(stack, rest, depth + 1)?;
        stack.set(table)?;
    }
    Ok(())
}

/// Pushes a scalar, or returns the type and length of an array or a map.
fn read_head(stack: &mut Stack<'_>, rest: &mut &[u8]) -> Result<Option<((u8, u8), u64)>> {
    let marker = take_bits(stack, rest, 1)? as u8;
    let following = match marker {
        FLOAT32 => 4,
        FLOAT64 => 8,
        0xcc..=0xd3 => 1 << ((marker - UNSIGNED) % 4),
        0xd9..=0xdb => 1 << (marker - STR8),
        0xdc..=0xdf => 2 << (marker % 2),
        _ => 0,
    };
    let bits = take_bits(stack, rest, following)?;
    let len = |mask: u8| if following == 0 { u64::from(marker & mask) } else { bits };
    match marker {
        0x80..=0x8f | 0xde | 0xdf => return Ok(Some((MAP, len(0xf)))),
        0x90..=0x9f | 0xdc | 0xdd => return Ok(Some((ARRAY, len(0xf)))),
        0xa0..=0xbf | 0xd9..=0xdb => {
            let bytes = take(stack, rest, len(0x1f))?;
            stack.push_string(bytes)
        }
        ..=0x7f | 0xe0.. => stack.push_number(marker as i8),
        NIL => stack.push_nil(),
        FALSE | TRUE => stack.push_boolean(marker == TRUE),
        FLOAT32 => stack.push_number(f32::from_bits(bits as u32)),
        FLOAT64 => stack.push_number(f64::from_bits(bits)),
        // Redis: an unsigned 64-bit integer is read as signed.
        0xcc..=0xcf => stack.push_number(bits as i64 as f64),
        0xd0..=0xd3 => {
            let unused = 64 - 8 * following;
            stack.push_number(((bits << unused) as i64 >> unused) as f64)
        }
        _ => Err(stack.error("Bad data format in input.")),
    }?;
    Ok(None)
}
