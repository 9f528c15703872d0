//! Reading doubles.

use std::str;

use rustc_apfloat::Float;
use rustc_apfloat::ieee::Double;

use super::integer::parse_i64;
use super::literal::{Form, Literal};
use crate::c_string::until_nul;

/// Reads a score, a weight or a coordinate: decimal, hexadecimal or an infinity.
///
/// Refuses NaN, spaces, and a number that overflows to infinity or underflows to zero.
#[inline]
pub(crate) fn parse_f64(text: &[u8]) -> Option<f64> {
    match parse_i64(text) {
        Some(integer) => Some(integer as f64),
        None => parse_short_decimal(text).or_else(|| parse_in_range(text)),
    }
}

/// Reads one end of a score range, without its `(`.
///
/// Redis: this is laxer than [`parse_f64`]. The text ends at a NUL and may start with spaces,
/// nothing at all is zero, and a number may overflow or underflow.
#[inline]
pub(crate) fn parse_score_bound(text: &[u8]) -> Option<f64> {
    parse_f64(text).or_else(|| {
        let text = until_nul(text);
        if text.is_empty() {
            return Some(0.0);
        }
        let start = text.iter().position(|byte| !matches!(byte, b' ' | b'\t'..=b'\r'))?;
        round(&Literal::parse(&text[start..])?, &text[start..])
    })
}

/// Reads a number like `-12.345`, of up to 15 digits. Those digits and a power of ten are both
/// exact as doubles, so one division rounds correctly.
fn parse_short_decimal(text: &[u8]) -> Option<f64> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    if !(3..=16).contains(&unsigned.len()) {
        return None;
    }
    let point = unsigned.iter().position(|&byte| byte == b'.')?;
    let push =
        |sum: i64, byte: &u8| byte.is_ascii_digit().then(|| sum * 10 + i64::from(byte - b'0'));
    let (whole, fraction) = (&unsigned[..point], &unsigned[point + 1..]);
    let digits = fraction.iter().try_fold(whole.iter().try_fold(0, push)?, push)?;
    let magnitude = digits as f64 / 10_i64.pow(fraction.len() as u32) as f64;
    Some(if unsigned.len() < text.len() { -magnitude } else { magnitude })
}

fn parse_in_range(text: &[u8]) -> Option<f64> {
    let literal = Literal::parse(text)?;
    round(&literal, text).filter(|n| !literal.is_out_of_range(*n == 0.0, n.is_infinite()))
}

fn round(literal: &Literal<'_>, text: &[u8]) -> Option<f64> {
    match literal.form {
        Form::Hex(_) => Some(f64::from_bits(literal.round::<Double>()?.to_bits() as u64)),
        Form::Decimal(_) | Form::Infinity => str::from_utf8(text).ok()?.parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_decimals_have_the_bits_that_the_full_parser_gives() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut text: Vec<_> = (0..rng.usize(..18)).map(|_| rng.u8(b'0'..=b'9')).collect();
            for mark in [b'.', b'-', b'.', b'e'].into_iter().take(rng.usize(1..5)) {
                text.insert(if rng.bool() { 0 } else { rng.usize(..=text.len()) }, mark);
            }
            let [quick, full] = [parse_f64, parse_in_range].map(|parse| parse(&text));
            assert_eq!(quick.map(f64::to_bits), full.map(f64::to_bits), "{}", text.escape_ascii());
        }
    }

    const INF: f64 = f64::INFINITY;

    #[test]
    fn scores_take_every_spelling_of_c() {
        let decimal = [("+1", 1.0), ("1.", 1.0), (".5", 0.5), ("-0", -0.0), ("0e999999", 0.0)];
        let hex = [("0x10", 16.0), ("0x.8", 0.5), ("-0X1.8P1", -3.0), ("0x1p-1074", 5e-324)];
        let extreme = [("+INF", INF), ("-infinity", -INF), ("1e-310", 1e-310), ("0x0.0", 0.0)];
        for (text, want) in [&decimal[..], &hex, &extreme].concat() {
            assert_eq!(
                parse_f64(text.as_bytes()).map(f64::to_bits),
                Some(want.to_bits()),
                "{text}"
            );
        }
    }

    #[test]
    fn malformed_text_is_never_a_number() {
        for text in [" ", "1 ", "+-1", ".", "1e", "1e+", "0x", "0x1p", "infin", "nan", "1_0"] {
            assert_eq!(parse_f64(text.as_bytes()), None, "{text:?}");
            assert_eq!(parse_score_bound(text.as_bytes()), None, "{text:?}");
        }
    }

    #[test]
    fn bounds_are_laxer_than_scores() {
        let padded = [("", 0.0), ("\t 1", 1.0), ("1\0x", 1.0), ("\0", 0.0), (" 0x10", 16.0)];
        let large = [("1e400", INF), ("-0x1p1024", -INF), ("0x1p99999999999999999999", INF)];
        let small = [("1e-400", 0.0), ("0x1p-1080", 0.0)];
        for (text, want) in [&padded[..], &large, &small].concat() {
            assert_eq!(parse_f64(text.as_bytes()), None, "{text:?}");
            assert_eq!(parse_score_bound(text.as_bytes()), Some(want), "{text:?}");
        }
    }
}
