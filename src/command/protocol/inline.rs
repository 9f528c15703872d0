//! Splitting a command that was typed as one line, or a script's shebang.

use std::ops::Range;

/// Appends the words, unquoted, to `text`, and where each is to `words`. Returns `None` if a quote
/// is left open, or is not followed by a space.
pub(crate) fn split(line: &[u8], text: &mut Vec<u8>, words: &mut Vec<Range<usize>>) -> Option<()> {
    let mut rest = line;
    while let Some(blanks) = rest.iter().position(|byte| !is_space(byte)) {
        let start = text.len();
        rest = &rest[blanks..];
        let plain = rest.iter().take_while(|byte| !b" \t\r\n\"'".contains(byte)).count();
        text.extend_from_slice(rest.split_off(..plain)?);
        if let [quote @ (b'"' | b'\''), quoted @ ..] = rest {
            rest =
                unquote(*quote, quoted, text).filter(|rest| rest.first().is_none_or(is_space))?;
        }
        words.push(start..text.len());
    }
    Some(())
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// Reads up to the closing quote, and returns what follows it.
fn unquote<'a>(quote: u8, mut rest: &'a [u8], text: &mut Vec<u8>) -> Option<&'a [u8]> {
    let hex = |digit: u8| char::from(digit).to_digit(16).map(|value| value as u8);
    loop {
        let (byte, len) = match (quote, rest) {
            (_, []) => return None,
            (_, [first, after @ ..]) if *first == quote => return Some(after),
            (b'"', &[b'\\', b'x', high, low, ..]) if hex(high).and(hex(low)).is_some() => {
                (hex(high)? << 4 | hex(low)?, 4)
            }
            (b'"', &[b'\\', letter, ..]) => (unescape(letter), 2),
            (b'\'', [b'\\', b'\'', ..]) => (b'\'', 2),
            (_, &[byte, ..]) => (byte, 1),
        };
        text.push(byte);
        rest = &rest[len..];
    }
}

fn unescape(letter: u8) -> u8 {
    match letter {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'a' => 0x07,
        b'b' => 0x08,
        other => other,
    }
}
