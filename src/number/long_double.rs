//! The 80-bit floats of x86, in which Redis adds for `INCRBYFLOAT` and `HINCRBYFLOAT`.
//!
//! The width shows: 0.1 + 0.2 is `0.3`, and 4000 + 0.3 is `4000.30000000000000004`.

use std::fmt::Write;
use std::ops::Neg;

use rustc_apfloat::ieee::X87DoubleExtended as X87;
use rustc_apfloat::{Float, Round};
use smallvec::SmallVec;

use super::literal::{Digits, Form, Literal};
use crate::value::Value;

/// Redis: longer text is not a number, whatever it says.
const MAX_TEXT_LEN: usize = 5119;

/// How many decimal places are printed, before trailing zeros are dropped.
const PLACES: u32 = 17;

/// A number is `significand * 2^(stored exponent - BIAS)`, with the significand as an integer.
const BIAS: i32 = 16383 + 63;

/// An 80-bit float that is not NaN.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) struct LongDouble(X87);

impl LongDouble {
    pub(crate) const ZERO: Self = Self(X87::ZERO);

    pub(crate) fn largest() -> Self {
        Self(X87::largest())
    }

    /// Reads the spellings that a score may have, over this type's wider range.
    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        if text.len() > MAX_TEXT_LEN {
            return None;
        }
        let literal = Literal::parse(text)?;
        if let Form::Decimal(digits) = &literal.form
            && let Some(number) = round_short_decimal(digits)
        {
            return Some(Self(if literal.negative { -number } else { number }));
        }
        let number: X87 = literal.round()?;
        (!literal.is_out_of_range(number.is_zero(), number.is_infinite())).then_some(Self(number))
    }

    /// Takes a double for the decimal that it prints as, as a Redis client would send it, so that
    /// 0.1 means one tenth. NaN gives `None`.
    pub(crate) fn from_f64(number: f64) -> Option<Self> {
        Self::parse(zmij::Buffer::new().format(number).as_bytes())
    }

    pub(crate) fn is_finite(self) -> bool {
        self.0.is_finite()
    }

    /// Returns the sum, or `None` if it is infinite or NaN.
    pub(crate) fn checked_add(self, other: Self) -> Option<Self> {
        Some(Self((self.0 + other.0).value)).filter(|sum| sum.is_finite())
    }

    /// Prints a finite number in plain decimal, rounded to 17 places, without trailing zeros.
    pub(crate) fn format(self) -> Value {
        let bits = self.0.to_bits();
        let significand = bits as u64;
        let exponent = ((bits >> 64) as i32 & 0x7fff) - BIAS;
        if exponent > 0 {
            return format_large(self.0.is_negative(), significand, exponent.unsigned_abs());
        }

        let unit = 10_u64.pow(PLACES);
        let shift = exponent.unsigned_abs();
        let scaled = shift_rounding(u128::from(significand) * u128::from(unit), shift);
        // Rounding can carry into the whole part, but by one at most.
        let mut whole = significand.checked_shr(shift).unwrap_or(0);
        let mut fraction = (scaled - u128::from(whole) * u128::from(unit)) as u64;
        if fraction == unit {
            (whole, fraction) = (whole + 1, 0);
        }

        let mut text = SmallVec::<[u8; 40]>::new();
        let mut digits = itoa::Buffer::new();
        if self.0.is_negative() && scaled != 0 {
            text.push(b'-');
        }
        text.extend_from_slice(digits.format(whole).as_bytes());
        if fraction != 0 {
            text.push(b'.');
            // Adding the unit keeps the fraction's leading zeros, behind a 1.
            let padded = digits.format(unit + fraction).trim_end_matches('0');
            text.extend_from_slice(&padded.as_bytes()[1..]);
        }
        Value::copy_from(&text)
    }
}

impl Neg for LongDouble {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

/// Reads a timeout in seconds, and returns it in milliseconds, rounded up. It saturates at the
/// ends of `i64`, and may be negative.
pub(crate) fn parse_timeout_ms(text: &[u8]) -> Option<i64> {
    if let Some(seconds) = super::parse_i64(text) {
        return Some(seconds.saturating_mul(1000));
    }
    let millis = (LongDouble::parse(text)?.0 * X87::from_u128(1000).value).value;
    Some(millis.to_i128_r(64, Round::TowardPositive, &mut false).value as i64)
}

/// Rounds everyday decimals exactly, with one division. Gives `None` for the others.
fn round_short_decimal(digits: &Digits<'_>) -> Option<X87> {
    let places = (digits.fraction.len() as i64).checked_sub(digits.exponent)?;
    if digits.whole.len() + digits.fraction.len() > 38 || !(0..=26).contains(&places) {
        return None;
    }
    let numerator = digits.iter().fold(0, |sum, digit| sum * 10 + u128::from(digit - b'0'));
    if numerator == 0 {
        return Some(X87::ZERO);
    }

    // Dividing by 10^n is dividing by 5^n and lowering the exponent by n. The quotient has at least
    // 66 bits, so its lowest is free to record that there was a remainder.
    let raised = numerator.leading_zeros();
    let (dividend, divisor) = (numerator << raised, u128::from(5_u64.pow(places as u32)));
    let quotient = dividend / divisor;
    let quotient = quotient | u128::from(quotient * divisor != dividend);

    let mut excess = 64 - quotient.leading_zeros();
    let mut significand = shift_rounding(quotient, excess);
    if significand >> 64 != 0 {
        (significand, excess) = (significand >> 1, excess + 1);
    }
    let exponent = BIAS + excess as i32 - raised as i32 - places as i32;
    Some(X87::from_bits((exponent as u128) << 64 | significand))
}

/// Divides by `2^shift`, rounding to nearest and ties to even. A shift past 127 gives zero.
fn shift_rounding(number: u128, shift: u32) -> u128 {
    match shift {
        0 => number,
        1..128 => {
            let (kept, dropped) = (number >> shift, number & ((1 << shift) - 1));
            kept + u128::from(dropped + (kept & 1) > 1 << (shift - 1))
        }
        _ => 0,
    }
}

/// Prints `significand * 2^exponent`, which may have thousands of digits.
#[cold]
fn format_large(negative: bool, significand: u64, mut exponent: u32) -> Value {
    const LIMB: u128 = 10_u128.pow(18);

    let mut limbs = vec![u128::from(significand)];
    while exponent > 0 {
        let step = exponent.min(56);
        exponent -= step;
        let mut carry = 0;
        for limb in &mut limbs {
            let product = (*limb << step) + carry;
            (*limb, carry) = (product % LIMB, product / LIMB);
        }
        while carry > 0 {
            limbs.push(carry % LIMB);
            carry /= LIMB;
        }
    }
    let mut text = String::from(if negative { "-" } else { "" });
    for (index, limb) in limbs.iter().rev().enumerate() {
        let width = if index == 0 { 0 } else { 18 };
        write!(text, "{limb:0width$}").expect("a string takes any text");
    }
    text.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(a: &str, b: &str) -> Option<Value> {
        let (a, b) = (LongDouble::parse(a.as_bytes())?, LongDouble::parse(b.as_bytes())?);
        a.checked_add(b).map(LongDouble::format)
    }

    #[test]
    fn sums_have_the_digits_of_80_bits() {
        let cases = [
            ("0.1", "0.2", "0.3"),
            ("4000", "0.3", "4000.30000000000000004"),
            ("5.0e3", "2.0e2", "5200"),
            ("0", "9223372036854775.807", "9223372036854775.806640625"),
            ("0", "-1e-4940", "0"),
            ("0", "-0.999999999999999999", "-1"),
            ("0x10", "-0.0001", "15.9999"),
            ("0", "-0x1p130", "-1361129467683753853853498429727072845824"),
        ];
        for (a, b, want) in cases {
            assert_eq!(add(a, b), Some(want.into()), "{a} + {b}");
        }
    }

    #[test]
    fn what_is_out_of_range_is_refused() {
        for text in ["", " 1", "nan", "1e5000", "1e-5000", "1e99999999999999999999"] {
            assert_eq!(LongDouble::parse(text.as_bytes()), None, "{text:?}");
        }
        assert_eq!(LongDouble::parse(&[b'0'; 5119]), Some(LongDouble::ZERO));
        assert_eq!(LongDouble::parse(&[b'0'; 5120]), None);
        assert_eq!(add("1", "inf"), None);
        assert_eq!(add("1e4932", "1e4932"), None);
    }

    #[test]
    fn the_short_way_rounds_as_the_long_way_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let whole = rng.u64(..) >> rng.u32(..64);
            let text = format!("{whole}.{}", rng.u64(..) >> rng.u32(..64));
            let want = Literal::parse(text.as_bytes()).unwrap().round().map(LongDouble);
            assert_eq!(LongDouble::parse(text.as_bytes()), want, "{text}");
        }
    }

    #[test]
    fn a_double_stands_for_its_decimal() {
        assert_eq!(LongDouble::from_f64(0.1), LongDouble::parse(b"0.1"));
        assert_eq!(LongDouble::from_f64(f64::NEG_INFINITY), LongDouble::parse(b"-inf"));
        assert_eq!(LongDouble::from_f64(f64::NAN), None);
    }

    #[test]
    fn timeouts_round_up_and_saturate() {
        let small = [("0.0001", 1), ("-0.0001", 0), ("1.5", 1500), ("-1", -1000)];
        let large = [("1e17", i64::MAX), ("inf", i64::MAX), ("-inf", i64::MIN)];
        for (text, want) in [&small[..], &large].concat() {
            assert_eq!(parse_timeout_ms(text.as_bytes()), Some(want), "{text}");
        }
    }
}
