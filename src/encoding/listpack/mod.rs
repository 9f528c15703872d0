//! A short sequence of byte strings, packed into self-contained bytes.
//!
//! ```text
//! | element | element | ... | size | size | ... | tag | tag | ... | count |
//!                              u8 each            u8 each, past 16 elements
//! ```
//!
//! The sizes lie together, so an index is a vector sum and iteration runs either way. A tag is one
//! byte of an element's hash, so a search compares 16 elements at a time. An element of 255 bytes
//! or more has size 255, and its true length as a `u32` on either side of it. A count of 255 or
//! more is a `u32` and then 255. An empty listpack is no bytes at all.
//!
//! [`Listpack`] reads and [`ListpackBuf`] edits. Neither checks bytes that came from elsewhere.

mod buf;
mod search;
mod sizes;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(crate) use self::buf::ListpackBuf;
pub(crate) use self::search::Lookup;
use super::prefetch::prefetch_past;
use crate::bytes;
use crate::end::End;
use crate::value::Value;

/// The size, or count, which says that the true one is in a `u32`.
pub(super) const LONG: u8 = u8::MAX;
const WORD: usize = size_of::<u32>();
const MAX_UNTAGGED: usize = 16;

/// A view of a listpack's bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Listpack<'a>(&'a [u8]);

impl<'a> Listpack<'a> {
    #[inline(always)]
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline(always)]
    pub(crate) fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        match self.0.last() {
            None => 0,
            Some(&LONG) => word(self.0, self.0.len() - 1 - WORD),
            Some(&count) => count.into(),
        }
    }

    #[inline(always)]
    pub(crate) fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub(crate) fn iter(self) -> Iter<'a> {
        let len = self.len();
        let end = self.0.len() - footer_size(len);
        Iter::over(self.0, 0..end, &self.0[end..end + len])
    }

    /// The elements from `index` on; none if that is past the end.
    #[inline(always)]
    pub(crate) fn iter_from(self, index: usize) -> Iter<'a> {
        self.prefetch_footer();
        let mut iter = self.iter();
        iter.prefetch_nth(index);
        iter.skip_front(index);
        iter
    }

    /// Starts fetching the lines before the count's, so that their misses overlap with its own.
    #[inline(always)]
    fn prefetch_footer(self) {
        for back in [65, 129, 193] {
            prefetch_past(self.0, self.0.len().saturating_sub(back));
        }
    }

    /// Finds `name` among the even elements, and writes `value` over the one after it if they have
    /// one length. Returns the index of `name`, and whether it wrote.
    #[inline(always)]
    pub(crate) fn overwrite_pair(
        pack: &mut [u8],
        name: &[u8],
        value: &[u8],
    ) -> Option<(usize, bool)> {
        let (index, rest) = Listpack(pack).find::<2>(name)?;
        let (len, start, end) = (index + 1 + rest.len(), rest.start, rest.end);
        let fits = size_byte(value) != LONG && rest.sizes.first() == Some(&size_byte(value));
        if fits {
            bytes::copy(&mut pack[start..][..value.len()], value);
            if len > MAX_UNTAGGED {
                pack[end + len + index + 1] = tag(value);
            }
        }
        Some((index, fits))
    }
}

/// A run of a listpack's elements.
#[derive(Clone, Debug, Default)]
pub(crate) struct Iter<'a> {
    bytes: &'a [u8],
    sizes: &'a [u8],
    start: usize,
    end: usize,
}

impl<'a> Iter<'a> {
    /// The elements with these `sizes`, which [`write`] laid out in the `span` of `bytes`.
    #[inline(always)]
    pub(super) fn over(bytes: &'a [u8], span: Range<usize>, sizes: &'a [u8]) -> Self {
        Self { bytes, sizes, start: span.start, end: span.end }
    }

    /// Where the elements that are left lie.
    #[inline(always)]
    pub(super) fn span(&self) -> Range<usize> {
        self.start..self.end
    }

    /// An owned copy of the next element, which is quicker than copying what `next` returns.
    #[inline(always)]
    pub(crate) fn next_value(&mut self) -> Option<Value> {
        let (start, len) = self.step()?;
        Some(Value::copy_prefix(&self.bytes[start..], len))
    }

    /// Adds an owned copy of every element to `values`.
    #[inline(always)]
    pub(crate) fn copy_into(mut self, values: &mut Vec<Value>) {
        values.extend((0..self.len()).map(move |_| self.next_value().unwrap_or_default()));
    }

    /// An owned copy of the last element.
    #[inline(always)]
    pub(crate) fn next_back_value(&mut self) -> Option<Value> {
        let (start, len) = self.step_back()?;
        Some(Value::copy_prefix(&self.bytes[start..], len))
    }

    #[inline(always)]
    pub(crate) fn next_at(&mut self, end: End) -> Option<&'a [u8]> {
        if end == End::Front { self.next() } else { self.next_back() }
    }

    /// Passes the next element, and returns its offset and length.
    #[inline(always)]
    fn step(&mut self) -> Option<(usize, usize)> {
        let (frame, len) = match *self.sizes.split_off_first()? {
            LONG => (WORD, word(self.bytes, self.start)),
            size => (0, size.into()),
        };
        let start = self.start + frame;
        self.start = start + len + frame;
        Some((start, len))
    }

    #[inline(always)]
    fn step_back(&mut self) -> Option<(usize, usize)> {
        let (frame, len) = match *self.sizes.split_off_last()? {
            LONG => (WORD, word(self.bytes, self.end - WORD)),
            size => (0, size.into()),
        };
        self.end -= len + 2 * frame;
        Some((self.end + frame, len))
    }

    /// Starts fetching where the element at `index` would be if all had one size.
    #[inline(always)]
    fn prefetch_nth(&self, index: usize) {
        if self.len() > MAX_UNTAGGED {
            let offset = (self.end - self.start).wrapping_mul(index) / self.len();
            prefetch_past(self.bytes, self.start.wrapping_add(offset));
            prefetch_past(self.bytes, self.start.wrapping_add(offset).wrapping_add(31));
        }
    }

    /// Drops up to `count` elements from the front.
    #[inline(always)]
    pub(crate) fn skip_front(&mut self, count: usize) {
        let count = count.min(self.sizes.len());
        let kept = &self.sizes[count..];
        let start = if self.sizes.len() > sizes::BLOCK && kept.len() < count {
            sizes::total(kept, kept.len()).map(|bytes| self.end - bytes)
        } else {
            sizes::total(self.sizes, count).map(|bytes| self.start + bytes)
        };
        self.start = match start {
            Some(start) => start,
            None => walk(self.bytes, self.start, &self.sizes[..count]),
        };
        self.sizes = kept;
    }

    /// Drops up to `count` elements from the back.
    #[inline]
    pub(crate) fn skip_back(&mut self, count: usize) {
        let kept = self.sizes.len().saturating_sub(count);
        let mut skipped = self.clone();
        skipped.skip_front(kept);
        (self.end, self.sizes) = (skipped.start, &self.sizes[..kept]);
    }

    /// Keeps the elements in `range`, which may run past the end.
    #[inline(always)]
    pub(crate) fn slice(mut self, range: Range<usize>) -> Self {
        if range.start > 0 {
            self.skip_front(range.start);
        }
        if range.len() < self.len() {
            self.skip_back(self.len() - range.len());
        }
        self
    }
}

impl<'a> Iterator for Iter<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        self.step().map(|(start, len)| &self.bytes[start..start + len])
    }

    #[inline]
    fn nth(&mut self, count: usize) -> Option<&'a [u8]> {
        self.skip_front(count);
        self.next()
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.sizes.len(), Some(self.sizes.len()))
    }
}

impl DoubleEndedIterator for Iter<'_> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<Self::Item> {
        self.step_back().map(|(start, len)| &self.bytes[start..start + len])
    }

    #[inline]
    fn nth_back(&mut self, count: usize) -> Option<Self::Item> {
        self.skip_back(count);
        self.next_back()
    }
}

impl ExactSizeIterator for Iter<'_> {}

/// Where the elements with these `sizes` end, if they begin at `start`. Some may be long.
#[cold]
fn walk(bytes: &[u8], start: usize, sizes: &[u8]) -> usize {
    let mut rest = Iter::over(bytes, start..bytes.len(), sizes);
    while rest.step().is_some() {}
    rest.start
}

/// The bytes that follow the elements, when there are `len` of them.
#[inline(always)]
fn footer_size(len: usize) -> usize {
    match len {
        0 => 0,
        1..=MAX_UNTAGGED => len + 1,
        _ if len < LONG.into() => 2 * len + 1,
        _ => 2 * len + WORD + 1,
    }
}

#[inline(always)]
fn word(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(*bytes[at..].first_chunk().expect("a listpack is whole")) as usize
}

fn to_word(number: usize) -> [u8; WORD] {
    u32::try_from(number).expect("a listpack is far smaller than 4 GiB").to_le_bytes()
}

#[inline(always)]
pub(super) fn size_byte(element: &[u8]) -> u8 {
    element.len().min(LONG.into()) as u8
}

/// The bytes that [`write`] takes for an element.
#[inline(always)]
pub(super) fn stored_size(element: &[u8]) -> usize {
    element.len() + if size_byte(element) == LONG { 2 * WORD } else { 0 }
}

#[inline(always)]
pub(super) fn write(target: &mut [u8], element: &[u8]) {
    let len = element.len();
    if size_byte(element) == LONG {
        target[..WORD].copy_from_slice(&to_word(len));
        target[WORD..][..len].copy_from_slice(element);
        target[WORD + len..][..WORD].copy_from_slice(&to_word(len));
    } else {
        bytes::copy(&mut target[..len], element);
    }
}

/// A byte of hash. It needs no key: at worst, collisions make a search compare every element.
#[inline(always)]
fn tag(element: &[u8]) -> u8 {
    let mix = |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let hash = if let Some(last) = element.last_chunk::<8>() {
        let words = element[..element.len() - 1].as_chunks::<8>().0.iter().take(8);
        let hash = words.fold(0, |hash, word| mix(hash, u64::from_le_bytes(*word)).rotate_left(32));
        mix(hash, u64::from_le_bytes(*last))
    } else if let (Some(first), Some(last)) = (element.first_chunk(), element.last_chunk()) {
        mix(u64::from(u32::from_le_bytes(*first)) << 32, u32::from_le_bytes(*last).into())
    } else {
        mix(0, element.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)))
    };
    (hash >> 56) as u8
}
