//! A short sequence of byte strings, packed into self-contained bytes.
//!
//! ```text
//! | element | element | ... | size | size | ... | tag | tag | ... | count |
//!                              u8 each            u8 each, past 32 elements
//! ```
//!
//! The sizes lie together, so an index is a vector sum and iteration runs either way. A tag is one
//! byte of an element's hash, so a search compares 16 elements at a time. An element of 255 bytes
//! or more has size 255, and its true length as a `u32` on either side of it. A count of 255 or
//! more is a `u32` and then 255. An empty listpack is no bytes at all.
//!
//! [`Listpack`] reads and [`ListpackBuf`] edits. Neither checks bytes that came from elsewhere.

mod buf;
#[cfg(test)]
mod tests;

use std::ops::Range;

use wide::u8x16;

pub(crate) use self::buf::ListpackBuf;
use crate::bytes;
use crate::value::Value;

/// The size, or count, which says that the true one is in a `u32`.
const LONG: u8 = u8::MAX;
const WORD: usize = size_of::<u32>();
const MAX_UNTAGGED: usize = 32;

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
    #[inline]
    pub(crate) fn iter_from(self, index: usize) -> Iter<'a> {
        let mut iter = self.iter();
        iter.skip_front(index);
        iter
    }

    /// Finds the first `needle` whose index is a multiple of `stride`.
    ///
    /// Returns that index, and the elements after it.
    #[inline(always)]
    pub(crate) fn find(self, needle: &[u8], stride: usize) -> Option<(usize, Iter<'a>)> {
        let mut rest = self.iter();
        let len = rest.len();
        if len > MAX_UNTAGGED {
            return self.find_by_tag(needle, stride);
        }
        for index in (0..len).step_by(stride) {
            if bytes::equal(rest.next()?, needle) {
                return Some((index, rest));
            }
            for _ in 1..stride {
                rest.next();
            }
        }
        None
    }

    #[inline]
    fn find_by_tag(self, needle: &[u8], stride: usize) -> Option<(usize, Iter<'a>)> {
        let mut rest = self.iter();
        let (len, sizes) = (rest.len(), rest.sizes);
        let tags = &self.0[rest.end + len..][..len];
        let (wanted, size) = (u8x16::splat(tag(needle)), size_byte(needle));
        let hits_in = |chunk: &[u8]| {
            let chunk = u8x16::from(*chunk.first_chunk().expect("a whole chunk"));
            chunk.simd_eq(wanted).to_bitmask()
        };
        for base in (0..len).step_by(32) {
            // The last step overlaps the one before it.
            let from = base.min(len - 32);
            let step = &tags[from..from + 32];
            let mut hits = (hits_in(step) | hits_in(&step[16..]) << 16) >> (base - from);
            while hits != 0 {
                let index = base + hits.trailing_zeros() as usize;
                hits &= hits - 1;
                if sizes[index] == size && index.is_multiple_of(stride) {
                    rest.skip_front(index - (len - rest.len()));
                    if bytes::equal(rest.next()?, needle) {
                        return Some((index, rest));
                    }
                }
            }
        }
        None
    }

    /// Writes `element` over the one at `index`, if they have one length. Returns whether it did.
    #[inline]
    pub(crate) fn overwrite(pack: &mut [u8], index: usize, element: &[u8]) -> bool {
        let view = Listpack(pack);
        let (len, mut rest) = (view.len(), view.iter_from(index));
        let (start, end) = (rest.start, rest.end);
        if rest.next().is_none_or(|old| old.len() != element.len()) {
            return false;
        }
        write(&mut pack[start..], element);
        if len > MAX_UNTAGGED {
            pack[end + len + index] = tag(element);
        }
        true
    }

    /// Finds `name` among the even elements, and writes `value` over the one after it if they have
    /// one length. Returns the index of `name`, and whether it wrote.
    #[inline(always)]
    pub(crate) fn overwrite_pair(
        pack: &mut [u8],
        name: &[u8],
        value: &[u8],
    ) -> Option<(usize, bool)> {
        let (index, rest) = Listpack(pack).find(name, 2)?;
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

    /// An owned copy of the last element.
    #[inline(always)]
    pub(crate) fn next_back_value(&mut self) -> Option<Value> {
        let (start, len) = self.step_back()?;
        Some(Value::copy_prefix(&self.bytes[start..], len))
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

    /// Drops up to `count` elements from the front.
    #[inline]
    pub(crate) fn skip_front(&mut self, count: usize) {
        let (skipped, kept) = self.sizes.split_at(count.min(self.sizes.len()));
        let start = if skipped.len() <= kept.len() {
            total(skipped).map(|bytes| self.start + bytes)
        } else {
            total(kept).map(|bytes| self.end - bytes)
        };
        match start {
            Some(start) => (self.start, self.sizes) = (start, kept),
            None => (0..skipped.len()).for_each(|_| _ = self.step()),
        }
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
    #[inline]
    pub(crate) fn slice(mut self, range: Range<usize>) -> Self {
        self.skip_front(range.start);
        self.skip_back(self.len().saturating_sub(range.len()));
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

/// The sum of `sizes`, unless one of them is [`LONG`].
#[inline]
fn total(sizes: &[u8]) -> Option<usize> {
    let (chunks, tail) = sizes.as_chunks::<16>();
    let (mut sum, mut largest) = (0, u8x16::splat(0));
    for chunk in chunks {
        sum += usize::from(chunk.iter().map(|&size| u16::from(size)).sum::<u16>());
        largest = largest.max(u8x16::from(*chunk));
    }
    let mut long = largest.simd_eq(u8x16::splat(LONG)).any();
    for &size in tail {
        sum += usize::from(size);
        long |= size == LONG;
    }
    (!long).then_some(sum)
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
