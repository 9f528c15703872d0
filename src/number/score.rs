//! Printing scores.

use super::grisu;
use crate::bytes;
use crate::value::Value;

/// Whole numbers up to this size are printed in full.
const MAX_PLAIN_INTEGER: u64 = 1 << 62;

/// Prints a double as Redis prints a score.
#[inline]
pub(crate) fn format_score(score: f64) -> Value {
    let integer = score as i64;
    // Comparing bits keeps -0 off this path.
    if (integer as f64).to_bits() == score.to_bits() && integer.unsigned_abs() <= MAX_PLAIN_INTEGER
    {
        return integer.into();
    }
    format_any(score)
}

fn format_any(score: f64) -> Value {
    if score.is_nan() {
        return "nan".into();
    }
    let mut text = Text::default();
    if score.is_sign_negative() {
        text.push("-");
    }
    match score.abs() {
        0.0 => text.push("0"),
        f64::INFINITY => text.push("inf"),
        magnitude => {
            let (digits, exponent) = grisu::to_decimal(magnitude);
            text.push_decimal(itoa::Buffer::new().format(digits), exponent);
        }
    }
    Value::copy_at(&text.bytes, 0, text.len)
}

/// Room for the longest score, which has 25 bytes.
#[derive(Default)]
struct Text {
    bytes: [u8; 32],
    len: usize,
}

impl Text {
    #[inline]
    fn push(&mut self, part: &str) {
        bytes::copy(&mut self.bytes[self.len..][..part.len()], part.as_bytes());
        self.len += part.len();
    }

    /// Lays out `digits * 10^exponent`.
    fn push_decimal(&mut self, digits: &str, exponent: i32) {
        let zeros = |count: i32| &"000000000"[..count as usize];
        let whole_len = digits.len() as i32 + exponent;
        let magnitude = whole_len - 1;

        if (0..8).contains(&exponent) {
            self.push(digits);
            self.push(zeros(exponent));
        } else if exponent >= 0 || (exponent <= -7 && magnitude.abs() >= 4) {
            // Redis: seven decimal places are enough for this form, as in `1.234512345678e+4`.
            let (first, rest) = digits.split_at(1);
            self.push(first);
            if !rest.is_empty() {
                self.push(".");
                self.push(rest);
            }
            self.push(if magnitude < 0 { "e" } else { "e+" });
            self.push(itoa::Buffer::new().format(magnitude));
        } else if whole_len > 0 {
            let (whole, fraction) = digits.split_at(whole_len as usize);
            self.push(whole);
            self.push(".");
            self.push(fraction);
        } else {
            self.push("0.");
            self.push(zeros(-whole_len));
            self.push(digits);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_print_as_in_redis() {
        let cases = [
            (0.0, "0"),
            (-0.0, "-0"),
            (-12.5, "-12.5"),
            (0.1 + 0.2, "0.30000000000000004"),
            (f64::NEG_INFINITY, "-inf"),
            (1e18, "1000000000000000000"),
            (4611686018427387904.0, "4611686018427387904"),
            (4611686018427388928.0, "4611686018427389000"),
            (5e18, "5e+18"),
            (1e23, "99999999999999990000000"),
            (1e-6, "0.000001"),
            (1e-7, "1e-7"),
            (1.5e-6, "1.5e-6"),
            (1.23456789e-3, "0.00123456789"),
            (1.23456789e-4, "1.23456789e-4"),
            (1234.12345678, "1234.12345678"),
            (12345.12345678, "1.234512345678e+4"),
            (5e-324, "5e-324"),
            (f64::MAX, "1.7976931348623157e+308"),
        ];
        for (score, want) in cases {
            assert_eq!(format_score(score), want);
        }
    }

    #[test]
    fn every_score_reads_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        let powers_of_two = (0..2047).map(|exponent| exponent << 52);
        for bits in powers_of_two.chain((0..50_000).map(|_| rng.u64(..))) {
            let score = f64::from_bits(bits);
            if !score.is_nan() {
                assert_eq!(format_score(score).parse(), Ok(score));
            }
        }
    }
}
