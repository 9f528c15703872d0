//! Reading a command's arguments.

use super::error::{CommandError, Outcome};
use crate::bytes;
use crate::error::Error;
use crate::keyspace::DATABASES;
use crate::number;

/// The arguments that are still to be read. Running out is a syntax error.
#[derive(Clone, Copy)]
pub(crate) struct Args<'a>(pub(crate) &'a [&'a [u8]]);

/// An argument in upper case, to match against the names of options.
pub(crate) struct Keyword {
    letters: [u8; 32],
    len: usize,
}

impl Keyword {
    /// An argument that is too long to be an option becomes empty, and so matches none.
    #[inline(never)]
    pub(crate) fn new(argument: &[u8]) -> Self {
        let (mut letters, mut len) = ([0; 32], 0);
        if argument.len() <= letters.len() {
            for (at, word) in letters.as_chunks_mut().0.iter_mut().enumerate() {
                let eight = bytes::padded(&argument[8 * at..]) as u64;
                *word = to_upper_case(eight).to_le_bytes();
                // Redis: options compare as C strings, which end at a zero byte.
                len += first_zero(eight);
                if len < 8 * (at + 1) {
                    break;
                }
            }
        }
        Self { letters, len }
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.letters[..self.len]
    }
}

impl AsRef<[u8]> for Keyword {
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}

const EACH_BYTE: u64 = u64::from_le_bytes([1; 8]);

/// Converts the ASCII letters among eight bytes to upper case, all at once.
#[inline]
fn to_upper_case(eight: u64) -> u64 {
    let reaches = |least: u8| (eight & (EACH_BYTE * 0x7f)) + EACH_BYTE * u64::from(0x80 - least);
    let is_lower = reaches(b'a') & !reaches(b'z' + 1) & !eight & (EACH_BYTE * 0x80);
    eight ^ is_lower >> 2
}

/// The position of the first zero among eight bytes, or 8.
#[inline]
fn first_zero(eight: u64) -> usize {
    (eight.wrapping_sub(EACH_BYTE) & !eight & (EACH_BYTE * 0x80)).trailing_zeros() as usize / 8
}

/// Whether the argument would make the [`Keyword`] `word`.
#[inline]
pub(crate) fn is_keyword(argument: &[u8], word: &str) -> bool {
    matches!(argument.split_at_checked(word.len()), Some((head, [] | [0, ..]))
        if bytes::equal(head, word.as_bytes()) || head.eq_ignore_ascii_case(word.as_bytes()))
}

#[inline]
pub(crate) fn integer(argument: &[u8]) -> Outcome<i64> {
    number::parse_i64(argument).ok_or_else(|| CommandError::NOT_AN_INTEGER)
}

#[inline]
pub(crate) fn float(argument: &[u8]) -> Outcome<f64> {
    number::parse_f64(argument).ok_or_else(|| CommandError::NOT_A_FLOAT)
}

impl<'a> Args<'a> {
    #[inline]
    pub(crate) fn len(self) -> usize {
        self.0.len()
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn optional(&mut self) -> Option<&'a [u8]> {
        self.0.split_off_first().copied()
    }

    #[inline]
    pub(crate) fn bytes(&mut self) -> Outcome<&'a [u8]> {
        self.optional().ok_or_else(|| CommandError::SYNTAX)
    }

    /// The next `N` arguments, as in `let [key, field] = args.take()?`.
    #[inline]
    pub(crate) fn take<const N: usize>(&mut self) -> Outcome<[&'a [u8]; N]> {
        let (taken, rest) = self.0.split_first_chunk().ok_or_else(|| CommandError::SYNTAX)?;
        self.0 = rest;
        Ok(*taken)
    }

    /// The next `count` arguments.
    #[inline]
    pub(crate) fn slice(&mut self, count: usize) -> Outcome<&'a [&'a [u8]]> {
        self.0.split_off(..count).ok_or_else(|| CommandError::SYNTAX)
    }

    #[inline]
    pub(crate) fn rest(self) -> &'a [&'a [u8]] {
        self.0
    }

    /// Fails if any argument is left.
    #[inline]
    pub(crate) fn end(self) -> Outcome<()> {
        if self.is_empty() { Ok(()) } else { Err(CommandError::SYNTAX) }
    }

    /// The next argument, if any, as in `match word.bytes() { b"NX" => … }`.
    #[inline]
    pub(crate) fn keyword(&mut self) -> Option<Keyword> {
        Some(Keyword::new(self.optional()?))
    }

    /// Takes the next argument if it is `word`, which is in upper case.
    #[inline]
    pub(crate) fn eat(&mut self, word: &str) -> bool {
        let found = matches!(self.0, [next, ..] if is_keyword(next, word));
        if found {
            self.optional();
        }
        found
    }

    #[inline]
    pub(crate) fn integer(&mut self) -> Outcome<i64> {
        integer(self.bytes()?)
    }

    #[inline]
    pub(crate) fn float(&mut self) -> Outcome<f64> {
        float(self.bytes()?)
    }

    /// An integer of at least `least`. Anything else, a non-number too, gives `message`.
    #[inline]
    pub(crate) fn count(&mut self, least: usize, message: &'static str) -> Outcome<usize> {
        let count = number::parse_count(self.bytes()?);
        count.filter(|&count| count >= least).ok_or_else(|| CommandError::new(message))
    }

    /// How many elements a pop is to take.
    #[inline]
    pub(crate) fn pop_count(&mut self) -> Outcome<usize> {
        self.count(0, "ERR value is out of range, must be positive")
    }

    /// How many keys follow.
    #[inline]
    pub(crate) fn key_count(&mut self) -> Outcome<usize> {
        self.count(1, "ERR numkeys should be greater than 0")
    }

    /// The `LIMIT` of an intersection's count. Zero means no limit, and is `None`.
    #[inline]
    pub(crate) fn intersection_limit(&mut self) -> Outcome<Option<usize>> {
        Ok(Some(self.count(0, "ERR LIMIT can't be negative")?).filter(|&limit| limit > 0))
    }

    /// The number of a database that exists.
    pub(crate) fn database(&mut self) -> Outcome<usize> {
        const NOT_32_BITS: CommandError = CommandError::new(
            "ERR value is out of range, value must between -2147483648 and 2147483647",
        );
        let number = i32::try_from(self.integer()?).map_err(|_| NOT_32_BITS)?;
        Ok(usize::try_from(number).ok().filter(|&n| n < DATABASES).ok_or(Error::InvalidDatabase)?)
    }

    /// A count whose sign has a meaning of its own: whether it is negative, and its magnitude.
    pub(crate) fn signed_count(&mut self) -> Outcome<(bool, usize)> {
        self.sign_and_size().map(|(is_negative, size)| (is_negative, number::to_count(size)))
    }

    fn sign_and_size(&mut self) -> Outcome<(bool, u64)> {
        match self.integer()? {
            i64::MIN => Err(CommandError::new(
                "ERR value is out of range, value must between -9223372036854775807 and \
                 9223372036854775807",
            )),
            count => Ok((count < 0, count.unsigned_abs())),
        }
    }

    /// All the arguments of a random pick of pairs: whether picks may repeat, how many there are,
    /// and whether `word` asks for both halves of each.
    pub(crate) fn random_pairs(mut self, word: &str) -> Outcome<(bool, usize, bool)> {
        let (repeats, count) = self.sign_and_size()?;
        let both_halves = self.eat(word);
        self.end()?;
        if both_halves && count >= 1 << 62 {
            return Err(CommandError::new("ERR value is out of range"));
        }
        Ok((repeats, number::to_count(count), both_halves))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::c_string::until_nul;

    #[test]
    fn a_keyword_is_its_argument_in_upper_case_up_to_a_zero_byte() {
        for (len, byte) in (1..=32).flat_map(|len| (0..=u8::MAX).map(move |byte| (len, byte))) {
            for at in [0, len / 2, len - 1] {
                let mut argument = vec![b'q'; len];
                argument[at] = byte;
                let want = until_nul(&argument).to_ascii_uppercase();
                assert_eq!(Keyword::new(&argument).bytes(), want, "{}", argument.escape_ascii());
            }
        }
        assert_eq!([b"", &[b'q'; 33][..]].map(|word| Keyword::new(word).bytes().len()), [0, 0]);
    }
}
