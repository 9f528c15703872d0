//! A short sequence of byte strings, packed into self-contained bytes.
//!
//! ```text
//! | element | element | ... | size | size | ... | tag | tag | ... | count |
//!                              u8 each            u8 for each row
//! ```
//!
//! The sizes lie together, so an index is a vector sum and iteration runs either way. Elements come
//! in rows, such as a field and its value. A tag is one byte of the hash of a row's first element,
//! so a search compares 16 rows at a time. An element of 255 bytes or more has size 255, and its
//! true length as a `u32` on either side of it. A count of 255 or more is a `u32` and then 255. An
//! empty listpack is no bytes at all.
//!
//! [`Listpack`] reads and [`ListpackBuf`] edits. Neither checks bytes that came from elsewhere.

mod buf;
mod deque;
mod search;
mod sizes;
#[cfg(test)]
mod tests;

use std::hint::select_unpredictable;
use std::ops::Range;

pub(crate) use self::buf::ListpackBuf;
pub(crate) use self::deque::{Deque, DequeBuf, DequeMut};
pub(crate) use self::search::Lookup;
use crate::bytes;
use crate::end::End;
use crate::hint::cold_path;
use crate::prefetch::prefetch_past;
use crate::value::Value;

/// The size, or count, which says that the true one is in a `u32`.
pub(super) const LONG: u8 = u8::MAX;
const WORD: usize = size_of::<u32>();

/// A view of a listpack's bytes. `ROW` is the elements in a row, or 0 if it is never searched.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Listpack<'a, const ROW: usize>(&'a [u8]);

/// What a listpack's count says of it.
#[derive(Clone, Copy)]
struct Shape {
    len: usize,
    /// Where the elements end, and the sizes start.
    end: usize,
}

impl<'a, const ROW: usize> Listpack<'a, ROW> {
    #[inline]
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline]
    pub(crate) fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        self.shape().len
    }

    /// How many rows start among the first `len` elements.
    #[inline]
    fn rows(len: usize) -> usize {
        (len + ROW.saturating_sub(1)).checked_div(ROW).unwrap_or(0)
    }

    /// The bytes that follow the elements, when there are `len` of them.
    #[inline]
    fn footer_size(len: usize) -> usize {
        if (1..LONG.into()).contains(&len) {
            return len + Self::rows(len) + 1;
        }
        cold_path();
        if len == 0 { 0 } else { len + Self::rows(len) + WORD + 1 }
    }

    #[inline]
    fn shape(self) -> Shape {
        let (len, count_size) = match self.0.last() {
            Some(&LONG) => {
                cold_path();
                (word(self.0, self.0.len() - 1 - WORD), 1 + WORD)
            }
            Some(&count) => (count.into(), 1),
            None => (0, 0),
        };
        Shape { len, end: self.0.len() - count_size - len - Self::rows(len) }
    }

    #[inline]
    pub(crate) fn iter(self) -> Iter<'a> {
        let Shape { len, end } = self.shape();
        Iter::over(self.0, 0..end, &self.0[end..end + len])
    }

    /// The elements from `index` on; none if that is past the end.
    #[inline]
    pub(crate) fn iter_from(self, index: usize) -> Iter<'a> {
        self.prefetch_footer();
        let shape = self.shape();
        self.rest(shape, index.min(shape.len))
    }

    /// The elements in `range`, which may run past the end. It is quicker than [`Iter::slice`],
    /// which cannot read past its sizes.
    pub(crate) fn slice(self, range: Range<usize>) -> Iter<'a> {
        let mut run = if range.start == 0 { self.iter() } else { self.iter_from(range.start) };
        if range.len() < run.len() {
            run.end = if range.len() == 1 {
                let mut rest = run.clone();
                rest.step();
                rest.start
            } else {
                self.offset_of(range.start + range.len())
            };
            run.sizes = &run.sizes[..range.len()];
        }
        run
    }

    /// Where the element at `index` starts, or the last one ends.
    fn offset_of(self, index: usize) -> usize {
        self.rest(self.shape(), index).start
    }

    #[inline(always)]
    fn rest(self, Shape { len, end }: Shape, index: usize) -> Iter<'a> {
        // A window of sizes may start among the elements.
        let (through_sizes, after) = (&self.0[..end + len], len - index);
        let start = if len <= 16
            && let Some(window) = through_sizes.last_chunk::<16>()
        {
            sizes::total_in(window, after.min(16)).map(|bytes| end - bytes)
        } else {
            let is_early = index < after;
            let (last, count) = select_unpredictable(is_early, (index, index), (len, after));
            let bytes = sizes::total(&through_sizes[..end + last], count);
            bytes.map(|bytes| select_unpredictable(is_early, bytes, end.wrapping_sub(bytes)))
        };
        let start = match start {
            Some(start) => start,
            None => walk(self.0, 0, &through_sizes[end..end + index]),
        };
        Iter::over(self.0, start..end, &through_sizes[end + index..])
    }

    /// Starts fetching the lines before the count's, so that their misses overlap with its own.
    #[inline]
    fn prefetch_footer(self) {
        if self.0.len() > 256 {
            for back in [65, 129, 193] {
                prefetch_past(self.0, self.0.len() - back);
            }
        }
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
    #[inline]
    pub(super) fn over(bytes: &'a [u8], span: Range<usize>, sizes: &'a [u8]) -> Self {
        Self { bytes, sizes, start: span.start, end: span.end }
    }

    /// Where the elements that are left lie.
    #[inline]
    pub(super) fn span(&self) -> Range<usize> {
        self.start..self.end
    }

    /// An owned copy of the next element, which is quicker than copying what `next` returns.
    #[inline(always)]
    pub(crate) fn next_value(&mut self) -> Option<Value> {
        let (start, len) = self.step()?;
        Some(Value::copy_at(self.bytes, start, len))
    }

    /// Adds an owned copy of every element to `values`.
    pub(crate) fn copy_into(mut self, values: &mut Vec<Value>) {
        values.extend((0..self.len()).map(move |_| self.next_value().unwrap_or_default()));
    }

    /// An owned copy of the last element.
    #[inline(always)]
    pub(crate) fn next_back_value(&mut self) -> Option<Value> {
        let (start, len) = self.step_back()?;
        Some(Value::copy_at(self.bytes, start, len))
    }

    #[inline(always)]
    pub(crate) fn next_value_at(&mut self, end: End) -> Option<Value> {
        if end == End::Front { self.next_value() } else { self.next_back_value() }
    }

    /// Where the next element lies, if it has `len` bytes.
    #[inline]
    fn next_span_of(mut self, len: usize) -> Option<Range<usize>> {
        let (start, found) = self.step()?;
        (found == len).then(|| start..start + len)
    }

    /// Passes the next element, and returns its offset and length.
    #[inline]
    fn step(&mut self) -> Option<(usize, usize)> {
        let (frame, len) = match *self.sizes.split_off_first()? {
            LONG => {
                cold_path();
                (WORD, word(self.bytes, self.start))
            }
            size => (0, size.into()),
        };
        let start = self.start + frame;
        self.start = start + len + frame;
        Some((start, len))
    }

    #[inline]
    fn step_back(&mut self) -> Option<(usize, usize)> {
        let (frame, len) = match *self.sizes.split_off_last()? {
            LONG => (WORD, word(self.bytes, self.end - WORD)),
            size => (0, size.into()),
        };
        self.end -= len + 2 * frame;
        Some((self.end + frame, len))
    }

    /// Drops up to `count` elements from the front.
    pub(crate) fn skip_front(&mut self, count: usize) {
        let count = count.min(self.sizes.len());
        let (skipped, kept) = self.sizes.split_at(count);
        let start = if kept.len() < count {
            sizes::total(self.sizes, kept.len()).map(|bytes| self.end - bytes)
        } else {
            sizes::total(skipped, count).map(|bytes| self.start + bytes)
        };
        self.start = match start {
            Some(start) => start,
            None => walk(self.bytes, self.start, skipped),
        };
        self.sizes = kept;
    }

    /// Drops up to `count` elements from the back.
    pub(crate) fn skip_back(&mut self, count: usize) {
        let kept = self.sizes.len().saturating_sub(count);
        let mut skipped = self.clone();
        skipped.skip_front(kept);
        (self.end, self.sizes) = (skipped.start, &self.sizes[..kept]);
    }

    /// Keeps the elements in `range`, which may run past the end.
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

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        self.step().map(|(start, len)| &self.bytes[start..start + len])
    }

    #[inline]
    fn nth(&mut self, count: usize) -> Option<&'a [u8]> {
        self.skip_front(count);
        self.next()
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.sizes.len(), Some(self.sizes.len()))
    }
}

impl DoubleEndedIterator for Iter<'_> {
    #[inline]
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

#[inline]
fn word(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(*bytes[at..].first_chunk().expect("a listpack is whole")) as usize
}

fn to_word(number: usize) -> [u8; WORD] {
    u32::try_from(number).expect("a listpack is far smaller than 4 GiB").to_le_bytes()
}

#[inline]
fn is_long(element: &[u8]) -> bool {
    let is_long = element.len() >= LONG.into();
    if is_long {
        cold_path();
    }
    is_long
}

#[inline]
pub(super) fn size_byte(element: &[u8]) -> u8 {
    if is_long(element) { LONG } else { element.len() as u8 }
}

/// The bytes that [`write`] takes for an element.
#[inline]
pub(super) fn stored_size(element: &[u8]) -> usize {
    element.len() + if is_long(element) { 2 * WORD } else { 0 }
}

#[inline(always)]
pub(super) fn write(target: &mut [u8], element: &[u8]) {
    let len = element.len();
    if is_long(element) {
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
    #[inline]
    fn mix(hash: u64, word: u64) -> u64 {
        (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    #[inline(never)]
    fn middle(element: &[u8], hash: u64) -> u64 {
        let words = element[8..element.len() - 1].as_chunks().0.iter().take(7);
        words.fold(hash, |hash, &word| mix(hash.rotate_left(32), u64::from_le_bytes(word)))
    }

    let hash = if let (Some(&first), Some(&last)) = (element.first_chunk(), element.last_chunk()) {
        let mut hash = mix(0, u64::from_le_bytes(first));
        if element.len() > 16 {
            hash = middle(element, hash);
        }
        mix(hash.rotate_left(32), u64::from_le_bytes(last))
    } else if let (Some(first), Some(last)) = (element.first_chunk(), element.last_chunk()) {
        mix(u64::from(u32::from_le_bytes(*first)) << 32, u32::from_le_bytes(*last).into())
    } else {
        mix(0, element.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)))
    };
    (hash >> 56) as u8
}
