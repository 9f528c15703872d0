//! Reading 64-bit integers.

/// Reads an integer that is written the one way it would be printed: no `+`, no spaces, no
/// leading zeros and no `-0`. So the number can stand in for the text without loss.
#[inline]
pub(crate) fn parse_i64(text: &[u8]) -> Option<i64> {
    match text {
        [b'1'..=b'9', ..] => i64::try_from(magnitude(text)?).ok(),
        [b'0'] => Some(0),
        [b'-', digits @ ..] if matches!(digits, [b'1'..=b'9', ..]) => {
            0_i64.checked_sub_unsigned(magnitude(digits)?)
        }
        _ => None,
    }
}

#[inline]
fn magnitude(digits: &[u8]) -> Option<u64> {
    // Nineteen digits cannot overflow a `u64`, and twenty never fit an `i64`.
    if digits.len() > 19 {
        return None;
    }
    digits.iter().try_fold(0, |sum, byte| {
        let digit = byte.wrapping_sub(b'0');
        (digit < 10).then(|| sum * 10 + u64::from(digit))
    })
}

/// A count or a position. With 32 bits, one that does not fit is as good as the largest.
#[inline]
pub(crate) fn to_count(number: u64) -> usize {
    number.try_into().unwrap_or(usize::MAX)
}

/// Reads an integer that is not negative, as [`to_count`] has it.
#[inline]
pub(crate) fn parse_count(text: &[u8]) -> Option<usize> {
    parse_i64(text)?.try_into().ok().map(to_count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_printed_is_read_back() {
        for number in [0, 1, -1, 10, -90, 1234567890123, i64::MAX, i64::MIN] {
            assert_eq!(parse_i64(number.to_string().as_bytes()), Some(number));
        }
    }

    #[test]
    fn other_spellings_are_refused() {
        let odd = ["", "-", "+1", "-0", "01", "-01", " 1", "1 ", "1.0", "1e3", "--1", "1:", "1/"];
        let large = ["9223372036854775808", "-9223372036854775809", "18446744073709551617"];
        for text in odd.into_iter().chain(large) {
            assert_eq!(parse_i64(text.as_bytes()), None, "{text:?}");
        }
    }
}
