//! `string.format`, as it is with glibc on x86-64.
//!
//! Lua's own goes through C's `long` and `sprintf`, which differ from one platform to the next.

use crate::c_string::until_nul;
use crate::lua::numeral::{self, Zeros};
use crate::lua::vm::{Index, Result, Stack, to_i64, to_u64};

const FLAGS: &[u8] = b"-+ #0";
const DEFAULT_PRECISION: usize = 6;
/// Lua 5.1: with no precision, a string this long is copied whole, even past a zero byte.
const LONG_STRING: usize = 100;

pub(super) fn format(stack: &mut Stack<'_>) -> Result {
    let template = stack.string_argument(1)?;
    let (mut rest, mut out, mut at) = (&*template, Vec::with_capacity(template.len() + 32), 1);
    while let Some(percent) = memchr::memchr(b'%', rest) {
        out.extend_from_slice(&rest[..percent]);
        rest = &rest[percent + 1..];
        if let Some(after) = rest.strip_prefix(b"%") {
            out.push(b'%');
            rest = after;
        } else {
            at += 1;
            if at > stack.argument_count() {
                return Err(stack.argument_error(at, "no value"));
            }
            let spec = Spec::parse(&mut rest).map_err(|why| stack.error(why))?;
            spec.write(stack, at, &mut out)?;
        }
        stack.afford(out.len())?;
    }
    out.extend_from_slice(rest);
    stack.push_string(out).map(drop)
}

/// What follows a `%`.
struct Spec<'a> {
    flags: &'a [u8],
    width: usize,
    precision: Option<usize>,
    conversion: u8,
}

impl<'a> Spec<'a> {
    fn parse(rest: &mut &'a [u8]) -> std::result::Result<Self, &'static str> {
        let len = rest.iter().take_while(|byte| FLAGS.contains(byte)).count();
        if len > FLAGS.len() {
            return Err("invalid format (repeated flags)");
        }
        let flags = rest.split_off(..len).unwrap_or_default();
        let width = take_two_digits(rest);
        let precision = rest.strip_prefix(b".").map(|after| {
            *rest = after;
            take_two_digits(rest)
        });
        match rest.split_off_first().copied().unwrap_or(0) {
            b'0'..=b'9' => Err("invalid format (width or precision too long)"),
            conversion => Ok(Self { flags, width, precision, conversion }),
        }
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn write(&self, stack: &mut Stack<'_>, at: Index, out: &mut Vec<u8>) -> Result {
        let start = out.len();
        match self.conversion {
            b'c' => {
                let code = i32::try_from(to_i64(stack.number_argument(at)?)).unwrap_or(0);
                self.pad(out, "", &[code as u8], false);
                // Lua 5.1: the item ends at a zero byte.
                out.truncate(start + until_nul(&out[start..]).len());
            }
            b'd' | b'i' => {
                let integer = to_i64(stack.number_argument(at)?);
                let mut digits = itoa::Buffer::new();
                self.integer(out, self.sign(integer < 0), digits.format(integer.unsigned_abs()));
            }
            b'o' | b'u' | b'x' | b'X' => self.unsigned(out, to_u64(stack.number_argument(at)?)),
            b'e' | b'E' | b'f' | b'g' | b'G' => self.float(out, stack.number_argument(at)?),
            b'q' => quote(out, &stack.string_argument(at)?),
            b's' => match (&*stack.string_argument(at)?, self.precision) {
                (text, None) if text.len() >= LONG_STRING => out.extend_from_slice(text),
                (text, most) => {
                    let text = &text[..text.len().min(most.unwrap_or(LONG_STRING))];
                    self.pad(out, "", until_nul(text), false);
                }
            },
            other => {
                let why = [b"invalid option '%", until_nul(&[other]), b"' to 'format'"].concat();
                return Err(stack.error(why));
            }
        }
        if matches!(self.conversion, b'E' | b'G' | b'X') {
            out[start..].make_ascii_uppercase();
        }
        Ok(())
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match is_negative {
            true => "-",
            false if self.has(b'+') => "+",
            false if self.has(b' ') => " ",
            false => "",
        }
    }

    fn unsigned(&self, out: &mut Vec<u8>, integer: u64) {
        let is_marked = self.has(b'#') && integer != 0;
        match self.conversion {
            b'u' => self.integer(out, "", itoa::Buffer::new().format(integer)),
            b'o' if is_marked => self.integer(out, "", &format!("0{integer:o}")),
            b'o' => self.integer(out, "", &format!("{integer:o}")),
            _ => self.integer(out, if is_marked { "0x" } else { "" }, &format!("{integer:x}")),
        }
    }

    /// Here the precision is the least number of digits.
    fn integer(&self, out: &mut Vec<u8>, prefix: &str, digits: &str) {
        let Some(least) = self.precision else {
            return self.pad(out, prefix, digits.as_bytes(), true);
        };
        let keeps_zero = self.conversion == b'o' && self.has(b'#');
        let digits = if digits == "0" && !keeps_zero { "" } else { digits };
        self.pad(out, prefix, format!("{digits:0>least$}").as_bytes(), false);
    }

    fn float(&self, out: &mut Vec<u8>, number: f64) {
        let (size, precision) = (number.abs(), self.precision.unwrap_or(DEFAULT_PRECISION));
        let zeros = if self.has(b'#') { Zeros::Keep } else { Zeros::Trim };
        let mut text = match self.conversion {
            _ if size.is_nan() => "nan".into(),
            _ if size.is_infinite() => "inf".into(),
            b'f' => format!("{size:.precision$}"),
            b'e' | b'E' => {
                let (mantissa, exponent) = numeral::scientific(size, precision);
                format!("{mantissa}e{exponent:+03}")
            }
            _ => numeral::general(size, precision.max(1), zeros),
        };
        if self.has(b'#') && size.is_finite() && !text.contains('.') {
            text.insert(text.find('e').unwrap_or(text.len()), '.');
        }
        self.pad(out, self.sign(number.is_sign_negative()), text.as_bytes(), size.is_finite());
    }

    /// Appends `prefix` and `body`, filled to the width. The flag `0` counts only if `heeds_zero`.
    fn pad(&self, out: &mut Vec<u8>, prefix: &str, body: &[u8], heeds_zero: bool) {
        let missing = self.width.saturating_sub(prefix.len() + body.len());
        let (before, between, after) = match self.has(b'-') {
            true => (0, 0, missing),
            false if heeds_zero && self.has(b'0') => (0, missing, 0),
            false => (missing, 0, 0),
        };
        out.resize(out.len() + before, b' ');
        out.extend_from_slice(prefix.as_bytes());
        out.resize(out.len() + between, b'0');
        out.extend_from_slice(body);
        out.resize(out.len() + after, b' ');
    }
}

fn take_two_digits(rest: &mut &[u8]) -> usize {
    let len = rest.iter().take(2).take_while(|byte| byte.is_ascii_digit()).count();
    let digits = rest.split_off(..len).unwrap_or_default();
    digits.iter().fold(0, |number, digit| number * 10 + usize::from(digit - b'0'))
}

/// Appends `text` as a literal that Lua reads back.
fn quote(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    for &byte in text {
        match byte {
            b'"' | b'\\' | b'\n' => out.extend([b'\\', byte]),
            b'\r' => out.extend(b"\\r"),
            0 => out.extend(b"\\000"),
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}
