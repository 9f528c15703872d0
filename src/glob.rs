//! Redis's glob patterns, as in `KEYS`, `SCAN`, `PSUBSCRIBE` and `CONFIG GET`.
//!
//! `*` is any run of bytes, `?` any one byte, `[a-c]` and `[^a-c]` one byte of a class, and `\`
//! makes the next byte plain. Every byte string is a pattern: an open class ends where the
//! pattern does, and a last `\` is itself.

use crate::value::Value;

/// Redis: a pattern that has more stars than this, not counting a final one, matches nothing.
const MAX_STARS: usize = 1000;

/// A pattern, prepared for matching many texts.
#[derive(Clone, Debug)]
pub(crate) struct Glob(Shape);

#[derive(Clone, Debug)]
enum Shape {
    Everything,
    Nothing,
    Exact(Value),
    Prefix(Value),
    General { tokens: Vec<Token>, classes: Vec<Class> },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token {
    Star,
    Any,
    Byte(u8),
    /// A lowercase letter that stands for both cases.
    Letter(u8),
    /// An index into the pattern's classes.
    Class(u32),
}

impl Glob {
    pub(crate) fn new(pattern: &[u8]) -> Self {
        let is_plain = |text: &[u8]| !text.iter().any(|byte| b"*?[\\".contains(byte));
        Self(match pattern {
            b"*" => Shape::Everything,
            [prefix @ .., b'*'] if is_plain(prefix) => Shape::Prefix(prefix.into()),
            _ if is_plain(pattern) => Shape::Exact(pattern.into()),
            _ => compile(pattern, false),
        })
    }

    /// Prepares a pattern in which ASCII letters match in either case.
    pub(crate) fn ignoring_case(pattern: &[u8]) -> Self {
        Self(compile(pattern, true))
    }

    /// Says whether all of `text` matches. Takes O(pattern × text) time at worst.
    #[inline]
    pub(crate) fn matches(&self, text: &[u8]) -> bool {
        match &self.0 {
            Shape::Everything => true,
            Shape::Nothing => false,
            Shape::Exact(exact) => *exact == text,
            Shape::Prefix(prefix) => text.get(..prefix.len()).is_some_and(|start| *prefix == start),
            // Redis: only a lone `*` matches the empty text; `**` does not.
            Shape::General { tokens, .. } if text.is_empty() => tokens.is_empty(),
            Shape::General { tokens, classes } => run(tokens, classes, text),
        }
    }
}

fn compile(mut pattern: &[u8], ignore_case: bool) -> Shape {
    let plain = |byte: u8| match ignore_case && byte.is_ascii_alphabetic() {
        true => Token::Letter(byte.to_ascii_lowercase()),
        false => Token::Byte(byte),
    };
    let (mut tokens, mut classes) = (Vec::new(), Vec::new());
    while let Some(&byte) = pattern.split_off_first() {
        tokens.push(match byte {
            b'*' if tokens.last() == Some(&Token::Star) => continue,
            b'*' => Token::Star,
            b'?' => Token::Any,
            b'[' => {
                classes.push(Class::parse(&mut pattern, ignore_case));
                Token::Class(classes.len() as u32 - 1)
            }
            b'\\' => plain(*pattern.split_off_first().unwrap_or(&byte)),
            _ => plain(byte),
        });
    }
    if tokens.iter().rev().skip(1).filter(|&&token| token == Token::Star).count() > MAX_STARS {
        return Shape::Nothing;
    }
    Shape::General { tokens, classes }
}

/// On a mismatch only the latest star takes another byte: whatever an earlier star could gain by
/// taking more, the latest can gain too. That is what rules out exponential time.
fn run(tokens: &[Token], classes: &[Class], text: &[u8]) -> bool {
    let (mut next, mut at) = (0, 0);
    let mut latest_star = None;
    while let Some(&byte) = text.get(at) {
        let fits = match tokens.get(next) {
            Some(Token::Star) if next + 1 == tokens.len() => return true,
            Some(Token::Star) => {
                next += 1;
                latest_star = Some((next, at));
                continue;
            }
            Some(Token::Any) => true,
            Some(&Token::Byte(want)) => byte == want,
            Some(&Token::Letter(want)) => byte.to_ascii_lowercase() == want,
            Some(&Token::Class(index)) => classes[index as usize].contains(byte),
            None => false,
        };
        (next, at) = match &mut latest_star {
            _ if fits => (next + 1, at + 1),
            Some((after_star, taken_to)) => {
                *taken_to += 1;
                (*after_star, *taken_to)
            }
            None => return false,
        };
    }
    matches!(tokens[next..], [] | [Token::Star])
}

/// A set of bytes, one bit for each.
#[derive(Clone, Debug, Default)]
struct Class([u64; 4]);

impl Class {
    /// Takes a class off the front of `pattern`, whose `[` is already gone.
    fn parse(pattern: &mut &[u8], ignore_case: bool) -> Self {
        let negated = pattern.starts_with(b"^");
        let mut rest = &pattern[usize::from(negated)..];
        let mut class = Self::default();
        *pattern = loop {
            rest = match *rest {
                [] => break rest,
                [b']', ref tail @ ..] => break tail,
                [b'\\', byte, ref tail @ ..] => {
                    class.insert_range(byte, byte, false);
                    tail
                }
                // Redis: even `]` can end a range, so `[a-]` is still open.
                [from, b'-', to, ref tail @ ..] => {
                    class.insert_range(from, to, ignore_case);
                    tail
                }
                [byte, ref tail @ ..] => {
                    class.insert_range(byte, byte, ignore_case);
                    tail
                }
            };
        };
        if negated { Self(class.0.map(|word| !word)) } else { class }
    }

    /// Redis: the ends may come in either order, and compare as signed bytes.
    fn insert_range(&mut self, from: u8, to: u8, ignore_case: bool) {
        let (low, high) = if from as i8 <= to as i8 { (from, to) } else { (to, from) };
        let mut insert = |byte: u8| self.0[usize::from(byte / 64)] |= 1 << (byte % 64);
        if ignore_case {
            let fold = |byte: u8| byte.to_ascii_lowercase() as i8;
            (0..=u8::MAX).filter(|&b| (fold(low)..=fold(high)).contains(&fold(b))).for_each(insert);
        } else {
            (low as i8..=high as i8).for_each(|byte| insert(byte as u8));
        }
    }

    fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 == 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_redis() {
        let cases: &[(&[u8], &str, bool)] = &[
            (b"*", "", true),
            (b"**", "", false),
            (b"", "", true),
            (b"", "a", false),
            (b"a*", "a", true),
            (b"ab*", "a", false),
            (b"h?llo", "hello", true),
            (b"*a*b", "xaxbxb", true),
            (b"*a*b", "xaxbx", false),
            (b"?**", "a", true),
            (b"a\\*", "a*", true),
            (b"a\\*", "ab", false),
            (b"\\", "\\", true),
            (b"[", "[", false),
            (b"[a", "a", true),
            (b"[^", "a", true),
            (b"[]", "a", false),
            (b"[^a]", "a", false),
            (b"[a-]", "^", true),
            (b"[a-", "-", true),
            (b"[z-a]", "m", true),
            (b"[\\]]", "]", true),
            (b"[a-\xff]", "b", false),
            (b"[a-\xff]", "A", true),
        ];
        for &(pattern, text, want) in cases {
            let got = Glob::new(pattern).matches(text.as_bytes());
            assert_eq!(got, want, "{} on {text:?}", pattern.escape_ascii());
        }
    }

    #[test]
    fn case_can_be_ignored() {
        assert!(Glob::ignoring_case(b"MAX*[A-C]").matches(b"maxb"));
        assert!(!Glob::new(b"MAX*[A-C]").matches(b"maxb"));
    }

    #[test]
    fn many_stars_end_quickly() {
        assert!(!Glob::new(("a*".repeat(100) + "b").as_bytes()).matches(&[b'a'; 500]));
        assert!(Glob::new(&b"*?".repeat(1000)).matches(&[b'a'; 1001]));
        assert!(!Glob::new(&b"*?".repeat(1001)).matches(&[b'a'; 1001]));
    }
}
