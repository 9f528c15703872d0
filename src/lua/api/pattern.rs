//! Lua's string patterns.
//!
//! Stock Lua's matcher recurses without a limit and cannot be interrupted, and a pattern can take
//! exponential time. This one keeps its choices on the heap, and counts its steps.

use std::ops::Range;

use smallvec::SmallVec;

const MAX_CAPTURES: usize = 32;

pub(super) enum Failure {
    Malformed(&'static str),
    Interrupted,
}

type Result<T> = std::result::Result<T, Failure>;

#[derive(Clone)]
pub(super) enum Capture {
    Text(Range<usize>),
    /// `()`
    Position(usize),
}

/// How far an attempt has got.
#[derive(Clone, Copy, Default)]
struct Cursor {
    text: usize,
    pattern: usize,
    captures: usize,
    /// A bit for each capture that has begun and not ended.
    open: u32,
}

/// A place to go back to.
struct Choice {
    /// After the repeated item, with the repeats that were last tried.
    after: Cursor,
    retry: Retry,
}

enum Retry {
    /// Give back a byte, down to this offset.
    Shorter(usize),
    /// Take one more byte of the class at this offset.
    Longer(usize),
}

pub(super) struct Matcher<'a> {
    pub(super) text: &'a [u8],
    pattern: &'a [u8],
    at: Cursor,
    captures: SmallVec<[Capture; 4]>,
    choices: SmallVec<[Choice; 4]>,
    work: usize,
}

impl<'a> Matcher<'a> {
    pub(super) fn new(text: &'a [u8], pattern: &'a [u8]) -> Self {
        let (captures, choices) = Default::default();
        Self { text, pattern, at: Cursor::default(), captures, choices, work: 0 }
    }

    /// Matches at exactly `start`, and returns the end. `proceed` hears of the work that is done,
    /// and of the memory that is held.
    pub(super) fn match_at(
        &mut self,
        start: usize,
        proceed: impl Fn(usize, usize) -> bool,
    ) -> Result<Option<usize>> {
        self.at = Cursor { text: start, ..Cursor::default() };
        self.choices.clear();
        while self.at.pattern < self.pattern.len() {
            self.work += 1;
            if self.work > 256
                && !proceed(std::mem::take(&mut self.work), size_of_val(&self.choices[..]))
            {
                return Err(Failure::Interrupted);
            }
            if !self.step()? && !self.backtrack() {
                return Ok(None);
            }
        }
        Ok(Some(self.at.text))
    }

    pub(super) fn capture_count(&self) -> usize {
        self.at.captures
    }

    /// A capture of the last match, which was `whole`. With none, the first is the whole match.
    pub(super) fn capture(&self, index: usize, whole: Range<usize>) -> Result<Capture> {
        match index {
            0 if self.at.captures == 0 => Ok(Capture::Text(whole)),
            _ if index >= self.at.captures => Err(Failure::Malformed("invalid capture index")),
            _ if self.at.open & 1 << index != 0 => Err(Failure::Malformed("unfinished capture")),
            _ => Ok(self.captures[index].clone()),
        }
    }

    /// Matches the next item of the pattern.
    fn step(&mut self) -> Result<bool> {
        let Cursor { text: here, pattern: item, .. } = self.at;
        match self.pattern[item..] {
            [b'(', b')', ..] => self.begin_capture(Capture::Position(here), 2),
            [b'(', ..] => self.begin_capture(Capture::Text(here..here), 1),
            [b')', ..] => self.end_capture(),
            [b'$'] => Ok(self.advance((here == self.text.len()).then_some(0), 1)),
            [b'%', b'b', open, close, ..] => {
                let len = self.balanced_len(open, close);
                Ok(self.advance(len, 4))
            }
            [b'%', b'b', ..] => Err(Failure::Malformed("unbalanced pattern")),
            [b'%', b'f', b'[', ..] => self.frontier(),
            [b'%', b'f', ..] => Err(Failure::Malformed("missing '[' after '%f' in pattern")),
            [b'%', digit @ b'0'..=b'9', ..] => self.back_reference(digit),
            _ => self.repeat(),
        }
    }

    /// Moves on, if the item matched `len` bytes.
    fn advance(&mut self, len: Option<usize>, item_len: usize) -> bool {
        self.at.text += len.unwrap_or(0);
        self.at.pattern += item_len;
        len.is_some()
    }

    fn begin_capture(&mut self, capture: Capture, item_len: usize) -> Result<bool> {
        if self.at.captures == MAX_CAPTURES {
            return Err(Failure::Malformed("too many captures"));
        }
        self.at.open |= u32::from(matches!(capture, Capture::Text(_))) << self.at.captures;
        self.captures.truncate(self.at.captures);
        self.captures.push(capture);
        self.at.captures += 1;
        Ok(self.advance(Some(0), item_len))
    }

    fn end_capture(&mut self) -> Result<bool> {
        let index = self.at.open.checked_ilog2();
        let index = index.ok_or(Failure::Malformed("invalid pattern capture"))?;
        self.at.open ^= 1 << index;
        if let Capture::Text(range) = &mut self.captures[index as usize] {
            range.end = self.at.text;
        }
        Ok(self.advance(Some(0), 1))
    }

    fn balanced_len(&mut self, open: u8, close: u8) -> Option<usize> {
        let rest = self.text[self.at.text..].strip_prefix(&[open])?;
        let mut depth = 1_usize;
        let last = rest.iter().position(|&byte| {
            depth = if byte == close { depth - 1 } else { depth + usize::from(byte == open) };
            depth == 0
        });
        self.work += last.unwrap_or(rest.len());
        last.map(|last| last + 2)
    }

    fn frontier(&mut self) -> Result<bool> {
        let set = self.class_at(self.at.pattern + 2)?;
        let byte = |at: usize| self.text.get(at).copied().unwrap_or(0);
        let (before, after) = (byte(self.at.text.wrapping_sub(1)), byte(self.at.text));
        let found = !in_class(set, before) && in_class(set, after);
        self.work += set.len();
        Ok(self.advance(found.then_some(0), 2 + set.len()))
    }

    fn back_reference(&mut self, digit: u8) -> Result<bool> {
        let index = usize::from(digit).wrapping_sub(b'1'.into());
        if index >= self.at.captures || self.at.open & 1 << index != 0 {
            return Err(Failure::Malformed("invalid capture index"));
        }
        let Capture::Text(range) = self.captures[index].clone() else { return Ok(false) };
        self.work += range.len() / 16;
        let found = self.text[self.at.text..].starts_with(&self.text[range.clone()]);
        Ok(self.advance(found.then_some(range.len()), 2))
    }

    /// Matches a class, with its quantifier if it has one.
    fn repeat(&mut self) -> Result<bool> {
        let Cursor { text: here, pattern: item, .. } = self.at;
        let class = self.class_at(item)?;
        let quantifier = self.pattern.get(item + class.len()).copied();
        let (least, most) = match quantifier {
            Some(b'?') => (0, 1),
            Some(b'*') => (0, usize::MAX),
            Some(b'+') => (1, usize::MAX),
            Some(b'-') => (0, 0),
            _ => {
                self.work += class.len() / 4;
                let found = self.text.get(here).is_some_and(|&byte| in_class(class, byte));
                return Ok(self.advance(found.then_some(1), class.len()));
            }
        };
        let len = run_len(class, &self.text[here..], most);
        self.work += len + class.len();
        if !self.advance((len >= least).then_some(len), class.len() + 1) {
            return Ok(false);
        }
        if quantifier == Some(b'-') {
            self.choices.push(Choice { after: self.at, retry: Retry::Longer(item) });
        } else if len > least {
            self.choices.push(Choice { after: self.at, retry: Retry::Shorter(here + least) });
        }
        Ok(true)
    }

    /// Takes the next alternative of the latest choice that has one.
    fn backtrack(&mut self) -> bool {
        while let Some(Choice { after, retry }) = self.choices.last_mut() {
            match *retry {
                Retry::Shorter(least) if after.text > least => after.text -= 1,
                Retry::Longer(item)
                    if self.text.get(after.text).is_some_and(|&byte| {
                        self.work += after.pattern - item;
                        in_class(&self.pattern[item..after.pattern - 1], byte)
                    }) =>
                {
                    after.text += 1;
                }
                _ => {
                    self.choices.pop();
                    continue;
                }
            }
            self.at = *after;
            return true;
        }
        false
    }

    /// The single-byte class that starts at `start`: `a`, `.`, `%d` or `[…]`.
    fn class_at(&self, start: usize) -> Result<&'a [u8]> {
        let rest = &self.pattern[start..];
        match rest {
            [b'%'] => Err(Failure::Malformed("malformed pattern (ends with '%')")),
            [b'%', ..] => Ok(&rest[..2]),
            [b'[', ..] => {
                let mut end = if rest.get(1) == Some(&b'^') { 2 } else { 1 };
                // The first member may be `]`.
                while let Some(&member) = rest.get(end) {
                    end += if member == b'%' { 2 } else { 1 };
                    if rest.get(end) == Some(&b']') {
                        return Ok(&rest[..=end]);
                    }
                }
                Err(Failure::Malformed("malformed pattern (missing ']')"))
            }
            _ => Ok(&rest[..1]),
        }
    }
}

/// How many bytes at the start of `text`, up to `most`, are in the class.
fn run_len(class: &[u8], text: &[u8], most: usize) -> usize {
    let text = &text[..text.len().min(most)];
    if class == b"." {
        return text.len();
    }
    // Each byte value is tested once, however long the class and the text are.
    let mut known = [0_u64; 4];
    let is_member = |&&byte: &&u8| {
        let (word, bit) = (&mut known[usize::from(byte / 64)], 1 << (byte % 64));
        let found = *word & bit != 0 || in_class(class, byte);
        *word |= bit;
        found
    };
    text.iter().take_while(is_member).count()
}

fn in_class(class: &[u8], byte: u8) -> bool {
    match *class {
        [b'.'] => true,
        [b'%', name] => in_named_class(name, byte),
        [b'[', b'^', ref members @ .., _] => !in_set(members, byte),
        [b'[', ref members @ .., _] => in_set(members, byte),
        _ => class == [byte],
    }
}

fn in_set(mut members: &[u8], byte: u8) -> bool {
    loop {
        let found;
        (found, members) = match *members {
            [] => return false,
            [b'%', name, ref rest @ ..] => (in_named_class(name, byte), rest),
            // Lua: an escape that a range has left last applies to the closing bracket.
            [b'%'] => return byte == b']',
            [first, b'-', last, ref rest @ ..] => ((first..=last).contains(&byte), rest),
            [member, ref rest @ ..] => (member == byte, rest),
        };
        if found {
            return true;
        }
    }
}

fn in_named_class(name: u8, byte: u8) -> bool {
    let found = match name.to_ascii_lowercase() {
        b'a' => byte.is_ascii_alphabetic(),
        b'c' => byte.is_ascii_control(),
        b'd' => byte.is_ascii_digit(),
        b'l' => byte.is_ascii_lowercase(),
        b'p' => byte.is_ascii_punctuation(),
        b's' => matches!(byte, b' ' | b'\t'..=b'\r'),
        b'u' => byte.is_ascii_uppercase(),
        b'w' => byte.is_ascii_alphanumeric(),
        b'x' => byte.is_ascii_hexdigit(),
        b'z' => byte == 0,
        _ => return name == byte,
    };
    found != name.is_ascii_uppercase()
}
