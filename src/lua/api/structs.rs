//! `struct`: numbers and strings in binary layouts, with the sizes of x86-64 Linux.

use crate::c_string::until_nul;
use crate::lua::vm::{Index, Raise, Result, Stack, to_u64};

const MAX_INTEGER_BYTES: usize = 32;
const NATURAL_ALIGNMENT: usize = 8;

pub(crate) fn open(stack: &mut Stack<'_>, library: Index) -> Result {
    super::add_functions(stack, library, &[("pack", pack), ("unpack", unpack), ("size", size)])
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Padding,
    /// So many bytes, or with a size of zero, a length that is given elsewhere.
    Bytes,
    /// Bytes, and a zero after them.
    Terminated,
    /// Not a field: a setting, or a mistake.
    Other(u8),
}

/// What is left of a format, and the settings that it has made.
struct Format<'a> {
    rest: &'a [u8],
    big_endian: bool,
    alignment: usize,
}

impl<'a> Format<'a> {
    fn new(text: &'a [u8]) -> Self {
        Self { rest: until_nul(text), big_endian: false, alignment: 1 }
    }

    /// The next option and its size.
    fn next(&mut self, stack: &mut Stack<'_>) -> Result<Option<(Kind, usize)>> {
        let Some(&letter) = self.rest.split_off_first() else { return Ok(None) };
        stack.spend(4)?;
        let integer = if letter.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
        Ok(Some(match letter {
            b'b' | b'B' => (integer, 1),
            b'h' | b'H' => (integer, 2),
            b'l' | b'L' | b'T' => (integer, 8),
            b'i' | b'I' => match self.number(stack, 4)? {
                size @ ..=MAX_INTEGER_BYTES => (integer, size),
                size => {
                    let limit = format!("is larger than limit of {MAX_INTEGER_BYTES}");
                    return Err(stack.error(format!("integral size {size} {limit}")));
                }
            },
            b'f' => (Kind::Float, 4),
            b'd' => (Kind::Float, 8),
            b'x' => (Kind::Padding, 1),
            b'c' => (Kind::Bytes, self.number(stack, 1)?),
            b's' => (Kind::Terminated, 0),
            other => (Kind::Other(other), 0),
        }))
    }

    fn number(&mut self, stack: &mut Stack<'_>, default: usize) -> Result<usize> {
        let len = self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.rest.split_off(..len).unwrap_or_default();
        let number = digits.iter().try_fold(0_i32, |number, digit| {
            number.checked_mul(10)?.checked_add((digit - b'0').into())
        });
        let number = number.ok_or_else(|| stack.error("integral size overflow"))?;
        Ok(if digits.is_empty() { default } else { number as usize })
    }

    fn apply(&mut self, stack: &mut Stack<'_>, setting: u8) -> Result {
        match setting {
            b' ' => {}
            b'<' | b'>' => self.big_endian = setting == b'>',
            b'!' => match self.number(stack, NATURAL_ALIGNMENT)? {
                alignment if alignment.is_power_of_two() => self.alignment = alignment,
                other => return Err(stack.error(format!("alignment {other} is not a power of 2"))),
            },
            _ => {
                let why = [b"invalid format option '", &[setting][..], b"'"].concat();
                return Err(stack.argument_error(1, why));
            }
        }
        Ok(())
    }

    /// The padding before a field at `offset`.
    fn padding(&self, offset: usize, kind: Kind, size: usize) -> usize {
        if size == 0 || kind == Kind::Bytes {
            return 0;
        }
        // Redis: a size that is not a power of two is used as a mask all the same.
        let unit = size.min(self.alignment);
        (unit - (offset & (unit - 1))) & (unit - 1)
    }

    fn write(&self, out: &mut Vec<u8>, bits: u64, size: usize) {
        let start = out.len();
        out.extend(bits.to_le_bytes());
        out.resize(start + size, 0);
        if self.big_endian {
            out[start..].reverse();
        }
    }

    fn read(&self, bytes: &[u8]) -> u64 {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        if self.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) }
    }
}

fn pack(stack: &mut Stack<'_>) -> Result {
    let text = stack.string_argument(1)?;
    let (mut format, mut out, mut at) = (Format::new(&text), Vec::new(), 1);
    // Redis: a missing value is reported as nil.
    stack.push_nil()?;
    stack.pin();
    while let Some((kind, size)) = format.next(stack)? {
        out.resize(out.len() + format.padding(out.len(), kind, size), 0);
        at += Index::from(!matches!(kind, Kind::Padding | Kind::Other(_)));
        match kind {
            Kind::Signed | Kind::Unsigned => {
                format.write(&mut out, to_u64(stack.number_argument(at)?), size);
            }
            Kind::Float => {
                let number = stack.number_argument(at)?;
                let single = u64::from((number as f32).to_bits());
                format.write(&mut out, if size == 4 { single } else { number.to_bits() }, size);
            }
            Kind::Padding => out.push(0),
            Kind::Bytes | Kind::Terminated => {
                let bytes = stack.string_argument(at)?;
                let field = if size == 0 { Some(&*bytes) } else { bytes.get(..size) };
                // Redis: this error names the next argument.
                out.extend(field.ok_or_else(|| stack.argument_error(at + 1, "string too short"))?);
                out.extend((kind == Kind::Terminated).then_some(0));
            }
            Kind::Other(setting) => format.apply(stack, setting)?,
        }
        stack.afford(out.len())?;
    }
    stack.push_string(out).map(drop)
}

fn too_short(stack: &mut Stack<'_>) -> Raise {
    stack.argument_error(2, "data string too short")
}

fn unpack(stack: &mut Stack<'_>) -> Result {
    let (text, data) = (stack.string_argument(1)?, stack.string_argument(2)?);
    let mut format = Format::new(&text);
    let Some(mut offset) = (stack.integer_argument_or(3, 1)? as u64).checked_sub(1) else {
        return Err(stack.argument_error(3, "offset must be 1 or greater"));
    };
    while let Some((kind, mut size)) = format.next(stack)? {
        offset = offset.wrapping_add(format.padding(offset as usize, kind, size) as u64);
        let rest = usize::try_from(offset).ok().and_then(|offset| data.get(offset..));
        let rest = rest.filter(|rest| size <= rest.len()).ok_or_else(|| too_short(stack))?;
        let bits = if kind == Kind::Bytes { 0 } else { format.read(&rest[..size]) };
        match kind {
            Kind::Unsigned => _ = stack.push_number(bits as f64)?,
            Kind::Signed => {
                let sign = u64::MAX.wrapping_shl((size as u32 * 8).wrapping_sub(1));
                stack
                    .push_number(if bits & sign == 0 { bits } else { bits | sign } as i64 as f64)?;
            }
            Kind::Float if size == 4 => _ = stack.push_number(f32::from_bits(bits as u32))?,
            Kind::Float => _ = stack.push_number(f64::from_bits(bits))?,
            Kind::Padding => {}
            Kind::Bytes => {
                if size == 0 {
                    size = take_previous_size(stack)?;
                }
                let bytes = rest.get(..size).ok_or_else(|| too_short(stack))?;
                stack.push_string(bytes)?;
            }
            Kind::Terminated => {
                let len = memchr::memchr(0, rest);
                size = 1 + len.ok_or_else(|| stack.error("unfinished string in data"))?;
                stack.push_string(&rest[..size - 1])?;
            }
            Kind::Other(setting) => format.apply(stack, setting)?,
        }
        offset += size as u64;
    }
    stack.push_number(offset.wrapping_add(1) as i64 as f64).map(drop)
}

fn take_previous_size(stack: &mut Stack<'_>) -> Result<usize> {
    let size = stack.to_number(stack.top()).filter(|_| stack.top() > stack.argument_count());
    let size = size.ok_or_else(|| stack.error("format 'c0' needs a previous size"))?;
    stack.pop();
    Ok(to_u64(size).try_into().unwrap_or(usize::MAX))
}

fn size(stack: &mut Stack<'_>) -> Result {
    let text = stack.string_argument(1)?;
    let (mut format, mut total) = (Format::new(&text), 0_u64);
    while let Some((kind, size)) = format.next(stack)? {
        match (kind, size) {
            (Kind::Terminated, _) => {
                return Err(stack.argument_error(1, "option 's' has no fixed size"));
            }
            (Kind::Bytes, 0) => {
                return Err(stack.argument_error(1, "option 'c0' has no fixed size"));
            }
            // Redis: here, letters and digits that mean nothing are skipped.
            (Kind::Other(setting), _) if !setting.is_ascii_alphanumeric() => {
                format.apply(stack, setting)?;
            }
            _ => {
                total =
                    total.wrapping_add((format.padding(total as usize, kind, size) + size) as u64)
            }
        }
    }
    stack.push_number(total as f64).map(drop)
}
