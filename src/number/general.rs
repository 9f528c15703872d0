//! Printing a double with all its digits.

use super::format_score;
use crate::value::Value;

/// Prints a double as C's `%.17g` does.
pub(crate) fn format_17_digits(number: f64) -> Value {
    if !number.is_finite() || (number.fract() == 0.0 && number.abs() < 1e17) {
        return format_score(number);
    }
    let scientific = format!("{:.16e}", number.abs());
    let (mantissa, exponent) = scientific.split_once('e').expect("the format has an exponent");
    let exponent: i32 = exponent.parse().expect("an exponent is an integer");
    let (first, rest) = (&mantissa[..1], mantissa[2..].trim_end_matches('0'));
    let sign = if number < 0.0 { "-" } else { "" };
    let point = |fraction: &str| if fraction.is_empty() { "" } else { "." };
    match exponent {
        0..17 => {
            let (whole, fraction) = rest.split_at(rest.len().min(exponent as usize));
            [sign, first, whole, point(fraction), fraction].concat()
        }
        -4..0 => [sign, &"0.000"[..(1 - exponent) as usize], first, rest].concat(),
        _ => format!("{sign}{first}{}{rest}e{exponent:+03}", point(rest)),
    }
    .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_print_as_in_c() {
        let cases = [
            (0.1, "0.10000000000000001"),
            (-120.5, "-120.5"),
            (-0.0, "-0"),
            (0.000_5, "0.00050000000000000001"),
            (0.000_03, "3.0000000000000001e-05"),
            (1e16, "10000000000000000"),
            (1e17, "1e+17"),
            (f64::NEG_INFINITY, "-inf"),
        ];
        for (number, want) in cases {
            assert_eq!(format_17_digits(number), want);
        }
    }
}
