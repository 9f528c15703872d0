//! The copy of one entry.
//!
//! ```text
//! | key len | value len | flags | - | entry's header | deadline | key, padded | value, padded |
//!     u8        u8         u8    u8       4 bytes      if flagged    to 8 B         to 8 B
//! ```
//!
//! From its header on, it reads as the entry does. It is taken out a word at a time, and the
//! processor stalls on a load that spans two fresh stores. So each part starts on a word.

use crate::bytes;
use crate::encoding::table::Entry;
use crate::engine::seqlock::{SeqLock, Version};
use crate::keyspace::database::marks;
use crate::keyspace::key::KeyId;
use crate::object::{Object, Stored};
use crate::value::Value;

const WORD: usize = size_of::<u64>();
/// Five cache lines: the longest inline value, a deadline, and a key of 40 bytes.
const WORDS: usize = 39;
/// What fits the first line.
const SHORT: usize = 7 * WORD;
/// A short value is copied out of its entry at a fixed size, which needs this much behind it.
const PADDING: usize = 32;
const HEADER_AT: usize = 4;

const HAS_DEADLINE: u8 = 1;
const IS_STRING: u8 = 2;

/// Where a reader puts what it takes out of a copy.
#[derive(Default)]
#[expect(clippy::large_enum_variant, reason = "it lives on the stack, and is not moved")]
pub(in crate::keyspace) enum Buffer {
    #[default]
    Unused,
    Short([u8; SHORT + PADDING]),
    Long([u8; WORDS * WORD + PADDING]),
}

pub(super) struct EntryCopy(SeqLock<WORDS>);

/// A copy that seems to be of a certain key. That is sure only once its value has been taken.
#[derive(Clone, Copy)]
pub(super) struct Found<'a> {
    lock: &'a SeqLock<WORDS>,
    version: Version,
    /// In words.
    value_at: usize,
    value_len: u8,
    is_string: bool,
    pub(super) deadline_ms: Option<i64>,
}

impl EntryCopy {
    pub(super) fn new() -> Self {
        Self(SeqLock::new())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.version().is_none()
    }

    /// Returns whether it held anything.
    pub(super) fn clear(&self) -> bool {
        self.0.clear()
    }

    /// Whether the entry is all there is to its key, fits, and need not be written by a read.
    pub(super) fn can_hold(entry: Entry<'_, Object>) -> bool {
        let words = |(start, value): (&[u8], &[u8])| {
            (HEADER_AT + start.len()).div_ceil(WORD) + value.len().div_ceil(WORD)
        };
        marks::is_plain(entry.marks())
            && entry.split_at_value().is_some_and(|parts| words(parts) <= WORDS)
    }

    /// It must be empty, and able to hold the entry.
    pub(super) fn fill(&self, db: u8, entry: Entry<'_, Object>) {
        let (start, value) = entry.split_at_value().expect("the entry is inline");
        let flags = entry.deadline_ms().map_or(0, |_| HAS_DEADLINE)
            | Stored(entry).string().map_or(0, |_| IS_STRING);
        let (mut bytes, value_at) =
            ([0; WORDS * WORD], (HEADER_AT + start.len()).next_multiple_of(WORD));
        bytes[..3].copy_from_slice(&[entry.key().len() as u8, value.len() as u8, flags]);
        bytes[HEADER_AT..][..start.len()].copy_from_slice(start);
        bytes[value_at..][..value.len()].copy_from_slice(value);
        self.0.fill(db, bytes[..(value_at + value.len()).next_multiple_of(WORD)].as_chunks().0);
    }

    #[inline(always)]
    pub(super) fn find(&self, key: &KeyId<'_>) -> Option<Found<'_>> {
        let lock = &self.0;
        let version = lock.version().filter(|version| version.label() == key.db)?;
        let [key_len, value_len, flags, ..] = lock.word(0)?;
        if usize::from(key_len) != key.name.len() {
            return None;
        }
        let deadline_ms =
            if flags & HAS_DEADLINE == 0 { None } else { Some(i64::from_ne_bytes(lock.word(1)?)) };
        let (mut at, (words, rest)) =
            (1 + usize::from(deadline_ms.is_some()), key.name.as_chunks());
        for &word in words {
            (lock.word(at)? == word).then(|| at += 1)?;
        }
        if !rest.is_empty() {
            (lock.word(at)? == (bytes::padded(rest) as u64).to_le_bytes()).then(|| at += 1)?;
        }
        Some(Found {
            lock,
            version,
            value_at: at,
            value_len,
            is_string: flags & IS_STRING != 0,
            deadline_ms,
        })
    }
}

/// These return `None` if the copy has changed since it was found.
impl Found<'_> {
    #[inline]
    pub(super) fn entry(self, buffer: &mut Buffer) -> Option<Stored<'_>> {
        let bytes: &[u8] = if self.version.words() * WORD <= SHORT {
            *buffer = Buffer::Short([0; _]);
            let Buffer::Short(bytes) = buffer else { unreachable!() };
            self.lock.copy_to(bytes[..SHORT].as_chunks_mut().0);
            bytes
        } else {
            *buffer = Buffer::Long([0; _]);
            let Buffer::Long(bytes) = buffer else { unreachable!() };
            self.lock.copy_to(&mut bytes.as_chunks_mut().0[..self.version.words()]);
            bytes
        };
        let entry = || Entry::from_parts(&bytes[HEADER_AT..], self.value_at * WORD - HEADER_AT);
        self.lock.still_is(self.version).then(entry).map(Stored)
    }

    /// The value, if it is a string that a [`Value`] holds in itself. It needs no buffer.
    #[inline(always)]
    pub(super) fn short_string(self) -> Option<Value> {
        let (len, word) =
            (usize::from(self.value_len), |offset| self.lock.word(self.value_at + offset));
        let words = match len {
            _ if !self.is_string => return None,
            ..=16 => [word(0)?, word(1)?, [0; WORD], [0; WORD]],
            17..=32 => [word(0)?, word(1)?, word(2)?, word(3)?],
            _ => return None,
        };
        self.lock.still_is(self.version).then(|| Value::from_words(words, len))
    }
}
