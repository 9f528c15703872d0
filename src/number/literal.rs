//! The spellings of a float that C accepts, which are Redis's too.

use std::str;

use rustc_apfloat::Float;

/// An exponent this large takes any digits out of the range of every float type.
const HUGE_EXPONENT: i64 = 20_000;

/// Text that is a well-formed float, and not NaN.
pub(super) struct Literal<'a> {
    pub negative: bool,
    pub form: Form<'a>,
}

pub(super) enum Form<'a> {
    Infinity,
    /// The exponent is a power of ten.
    Decimal(Digits<'a>),
    /// The exponent is a power of two.
    Hex(Digits<'a>),
}

pub(super) struct Digits<'a> {
    pub whole: &'a [u8],
    pub fraction: &'a [u8],
    pub exponent: i64,
}

impl<'a> Literal<'a> {
    #[inline]
    pub(super) fn parse(text: &'a [u8]) -> Option<Self> {
        let (negative, text) = split_sign(text);
        let form = match text {
            [b'0', b'x' | b'X', rest @ ..] => {
                Form::Hex(Digits::parse(rest, u8::is_ascii_hexdigit, b'p')?)
            }
            [b'i' | b'I', rest @ ..]
                if rest.eq_ignore_ascii_case(b"nf") || rest.eq_ignore_ascii_case(b"nfinity") =>
            {
                Form::Infinity
            }
            _ => Form::Decimal(Digits::parse(text, u8::is_ascii_digit, b'e')?),
        };
        Some(Self { negative, form })
    }

    /// Says whether rounding to a float that `is_zero` or `is_infinite` overflowed or underflowed.
    pub(super) fn is_out_of_range(&self, is_zero: bool, is_infinite: bool) -> bool {
        match &self.form {
            Form::Infinity => false,
            Form::Decimal(digits) | Form::Hex(digits) => {
                is_infinite || (is_zero && digits.iter().any(|digit| digit != b'0'))
            }
        }
    }

    /// Rounds to the nearest `F`, in software: exact for any input, but slow.
    #[cold]
    pub(super) fn round<F: Float>(&self) -> Option<F> {
        let magnitude = match &self.form {
            Form::Infinity => F::INFINITY,
            Form::Decimal(digits) => digits.round("", 'e', 1)?,
            Form::Hex(digits) => digits.round("0x", 'p', 4)?,
        };
        Some(if self.negative { -magnitude } else { magnitude })
    }
}

impl<'a> Digits<'a> {
    #[inline]
    fn parse(text: &'a [u8], is_digit: impl Fn(&u8) -> bool, marker: u8) -> Option<Self> {
        let split = |text: &'a [u8]| text.split_at(text.iter().take_while(|b| is_digit(b)).count());
        let (whole, rest) = split(text);
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split);
        let exponent = match rest {
            [] => 0,
            [first, rest @ ..] if first.to_ascii_lowercase() == marker => parse_exponent(rest)?,
            _ => return None,
        };
        (whole.len() + fraction.len() > 0).then_some(Self { whole, fraction, exponent })
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = u8> {
        self.whole.iter().chain(self.fraction).copied()
    }

    /// Respells the digits as `0.ddd` with a bounded exponent, which is what the library can take.
    /// One digit is worth `step` in the exponent.
    fn round<F: Float>(&self, prefix: &str, marker: char, step: i64) -> Option<F> {
        let zeros = self.iter().take_while(|&digit| digit == b'0').count();
        let significant: Vec<u8> = self.iter().skip(zeros).collect();
        if significant.is_empty() {
            return Some(F::ZERO);
        }
        let shift = (self.whole.len() as i64 - zeros as i64) * step;
        let exponent = self.exponent.saturating_add(shift).clamp(-HUGE_EXPONENT, HUGE_EXPONENT);
        let significant = str::from_utf8(&significant).ok()?;
        format!("{prefix}0.{significant}{marker}{exponent}").parse().ok()
    }
}

#[inline]
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

fn parse_exponent(text: &[u8]) -> Option<i64> {
    let (negative, digits) = split_sign(text);
    if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let push = |sum: i64, digit: &u8| sum.saturating_mul(10).saturating_add((digit - b'0').into());
    let magnitude = digits.iter().fold(0, push);
    Some(if negative { -magnitude } else { magnitude })
}
