//! A command's arguments, and how a transcript spells them.
//!
//! Words are separated by spaces. A word in double quotes may hold spaces and the escapes
//! `\"`, `\\`, `\n`, `\r`, `\t` and `\xNN`; `"ab"*3` is `ababab`.

use std::fmt::Write;

/// A command's name and arguments.
pub type Words = Vec<Vec<u8>>;

/// Builds [`Words`] from any mix of strings and byte strings.
#[macro_export]
macro_rules! words {
    ($($word:expr),* $(,)?) => { vec![$(AsRef::<[u8]>::as_ref(&$word).to_vec()),*] };
}

/// Splits a line into words.
///
/// # Panics
///
/// If the line is malformed.
pub fn parse(line: &str) -> Words {
    let mut rest = line.trim().as_bytes();
    let mut words = Words::new();
    while !rest.is_empty() {
        let (word, after) = next_word(rest).unwrap_or_else(|| panic!("bad quoting in: {line}"));
        words.push(word);
        rest = after.trim_ascii_start();
    }
    words
}

fn next_word(text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let Some(mut rest) = text.strip_prefix(b"\"") else {
        let (word, rest) = until_space(text);
        return Some((word.to_vec(), rest));
    };
    let mut word = Vec::new();
    loop {
        let (byte, width) = match *rest {
            [b'"', ..] => break,
            [b'\\', b'x', high, low, ..] => {
                (u8::from_str_radix(str::from_utf8(&[high, low]).ok()?, 16).ok()?, 4)
            }
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', byte, ..] => (byte, 2),
            [byte, ..] => (byte, 1),
            [] => return None,
        };
        word.push(byte);
        rest = &rest[width..];
    }
    match until_space(&rest[1..]) {
        ([], rest) => Some((word, rest)),
        ([b'*', times @ ..], rest) => Some((word.repeat(number(times)?), rest)),
        _ => None,
    }
}

fn until_space(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|&byte| byte == b' ').unwrap_or(text.len()))
}

/// Spells words so that [`parse`] reads them back.
pub fn spell(words: &[Vec<u8>]) -> String {
    let quoted = |word: &[u8]| format!("\"{}\"", escape(word).replace('"', "\\\""));
    let spell_one = |word: &Vec<u8>| {
        if word.len() > 24 && word.iter().all(|&byte| byte == word[0]) {
            format!("{}*{}", quoted(&word[..1]), word.len())
        } else if word.is_empty() || word.iter().any(|b| !b.is_ascii_graphic() || *b == b'"') {
            quoted(word)
        } else {
            String::from_utf8_lossy(word).into_owned()
        }
    };
    words.iter().map(spell_one).collect::<Vec<_>>().join(" ")
}

/// Writes bytes as printable ASCII.
pub fn escape(bytes: &[u8]) -> String {
    let mut text = String::new();
    for &byte in bytes {
        match byte {
            b'\\' => text.push_str("\\\\"),
            b' '..=b'~' => text.push(char::from(byte)),
            _ => write!(text, "\\x{byte:02x}").unwrap(),
        }
    }
    text
}

/// Reads a word as a number.
pub fn number<T: std::str::FromStr>(word: &[u8]) -> Option<T> {
    str::from_utf8(word).ok()?.parse().ok()
}

/// Where an option stands among the arguments, in any letter case.
pub fn position(words: &[Vec<u8>], option: &str) -> Option<usize> {
    words.iter().position(|word| word.eq_ignore_ascii_case(option.as_bytes()))
}

/// Whether an option is among the arguments, in any letter case.
pub fn has(words: &[Vec<u8>], option: &str) -> bool {
    position(words, option).is_some()
}

/// The command's name in upper case, with its subcommand if it has one: `GET`, `XINFO GROUPS`.
pub fn name(words: &[Vec<u8>]) -> String {
    const CONTAINERS: &str =
        "CLIENT COMMAND CONFIG FUNCTION MEMORY OBJECT PUBSUB SCRIPT XGROUP XINFO";
    let upper = |word: &[u8]| String::from_utf8_lossy(word).to_ascii_uppercase();
    let name = upper(&words[0]);
    match words.get(1) {
        Some(sub) if listed(CONTAINERS, &name) => format!("{name} {}", upper(sub)),
        _ => name,
    }
}

/// Whether a name is in a space-separated list, in which `A|B` stands for the subcommand `A B`.
pub fn listed(list: &str, name: &str) -> bool {
    let same = |(a, b)| a == b || (a, b) == (b'|', b' ');
    list.split_ascii_whitespace()
        .any(|item| item.len() == name.len() && item.bytes().zip(name.bytes()).all(same))
}
