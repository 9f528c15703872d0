//! Numbers as C prints and reads them, which is how Lua and `cjson` do.

use crate::number;

/// The significant digits of Lua's `tostring`.
pub(super) const LUA_DIGITS: usize = 14;

/// Appends what `%.*g` prints, for 1 to 14 `digits`.
pub(super) fn write(out: &mut Vec<u8>, number: f64, digits: usize) {
    if number.is_sign_negative() {
        out.push(b'-');
    }
    let size = number.abs();
    if !size.is_finite() {
        return out.extend(if size.is_nan() { b"nan" } else { b"inf" });
    }
    let whole = size as u64;
    if whole as f64 == size && whole < 10_u64.pow(digits as u32) {
        return out.extend(itoa::Buffer::new().format(whole).bytes());
    }
    // Where the shortest form has few enough digits, rounding would only add zeros to it.
    let mut buffer = zmij::Buffer::new();
    let shortest = buffer.format_finite(size);
    if size >= 1e-4 && shortest.len() <= digits + 1 && !shortest.contains('e') {
        return out.extend(shortest.bytes());
    }
    out.extend(general(size, digits, Zeros::Trim).bytes());
}

/// What becomes of the zeros at the end of a fraction.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Zeros {
    Keep,
    Trim,
}

/// What `%.*g` prints for a finite `size` with no sign, and at least one digit.
pub(super) fn general(size: f64, digits: usize, zeros: Zeros) -> String {
    let (mantissa, exponent) = scientific(size, digits - 1);
    let finish = |mut text: String| {
        if zeros == Zeros::Trim && text.contains('.') {
            text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
        }
        text
    };
    if (-4..digits as i32).contains(&exponent) {
        finish(format!("{size:.*}", (digits as i32 - 1 - exponent) as usize))
    } else {
        format!("{}e{exponent:+03}", finish(mantissa))
    }
}

/// The mantissa of a finite `size`, with so many decimals, and its power of ten.
pub(super) fn scientific(size: f64, decimals: usize) -> (String, i32) {
    let text = format!("{size:.decimals$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
    (mantissa.into(), exponent.parse().unwrap_or_default())
}

pub(super) fn starts_with_word(text: &[u8], word: &str) -> bool {
    text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
}

/// Reads as much of `text` as `strtod` would. Returns the number, and its length.
pub(super) fn read(text: &[u8]) -> Option<(f64, usize)> {
    let sign = usize::from(matches!(text.first(), Some(b'+' | b'-')));
    let rest = &text[sign..];
    if starts_with_word(rest, "nan") {
        let nan = f64::NAN.copysign(if text[0] == b'-' { -1.0 } else { 1.0 });
        return Some((nan, sign + 3 + payload_len(&rest[3..]).unwrap_or(0)));
    }
    let word = ["infinity", "inf"].into_iter().find(|word| starts_with_word(rest, word));
    let hex = || {
        let digits = starts_with_word(rest, "0x").then(|| &rest[2..])?;
        Some(2 + numeral_len(digits, u8::is_ascii_hexdigit, "p")?)
    };
    let decimal = || numeral_len(rest, u8::is_ascii_digit, "e");
    let len = sign + word.map(str::len).or_else(hex).or_else(decimal)?;
    Some((number::parse_score_bound(&text[..len])?, len))
}

/// The length of the word in parentheses that may follow `nan`.
fn payload_len(text: &[u8]) -> Option<usize> {
    let inner = text.strip_prefix(b"(")?;
    let len = inner.iter().position(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')?;
    (inner[len] == b')').then_some(len + 2)
}

/// The length of some digits, with a point and an exponent if they have them.
fn numeral_len(text: &[u8], is_digit: fn(&u8) -> bool, marker: &str) -> Option<usize> {
    let run = |from: usize, is_digit: fn(&u8) -> bool| {
        text[from..].iter().take_while(|byte| is_digit(byte)).count()
    };
    let whole = run(0, is_digit);
    let point = usize::from(text.get(whole) == Some(&b'.'));
    let fraction = run(whole + point, is_digit);
    let len = whole + point + fraction;
    if whole + fraction == 0 {
        return None;
    }
    if !starts_with_word(&text[len..], marker) {
        return Some(len);
    }
    let exponent = len + 1 + usize::from(matches!(text.get(len + 1), Some(b'+' | b'-')));
    Some(match run(exponent, u8::is_ascii_digit) {
        0 => len,
        digits => exponent + digits,
    })
}
