//! Searching a listpack.
//!
//! A search first marks the rows with the right tag, with no branch that depends on where they
//! are, and then compares only those.

use std::hint::select_unpredictable;
use std::mem;
use std::num::NonZero;
use std::ops::Range;

use super::{Iter, Listpack, Shape, tag};
use crate::bytes;
use crate::simd::U8x16;

/// The most tags that are compared at once.
const GROUP: usize = u64::BITS as usize;

impl<'a, const ROW: usize> Listpack<'a, ROW> {
    /// Finds the row that starts with `name`. Returns the index of `name`, and what follows it.
    #[inline(always)]
    pub(crate) fn find(self, name: &[u8]) -> Option<(usize, Iter<'a>)> {
        const { assert!(ROW > 0) };
        self.prefetch_footer();
        let shape = self.shape();
        let rows = Self::rows(shape.len);
        // The first candidate is usually the one, so the loop over the others is out of line.
        if rows <= GROUP {
            let candidates = NonZero::new(self.candidates(shape, 0..rows, tag(name)))?;
            let index = candidates.trailing_zeros() as usize * ROW;
            let mut rest = self.rest(shape, index);
            if bytes::equal(rest.next()?, name) {
                return Some((index, rest));
            }
        }
        let (index, start) = self.search(name)?;
        let all = self.iter();
        Some((index, Iter { start, sizes: &all.sizes[index + 1..], ..all }))
    }

    /// Returns the index of `name`, and where it ends.
    #[inline(never)]
    fn search(self, name: &[u8]) -> Option<(usize, usize)> {
        let (shape, wanted) = (self.shape(), tag(name));
        let (rows, mut passed) = (Self::rows(shape.len), None::<Iter<'_>>);
        for first in (0..rows).step_by(GROUP) {
            let mut candidates = self.candidates(shape, first..rows.min(first + GROUP), wanted);
            while candidates != 0 {
                let index = (first + candidates.trailing_zeros() as usize) * ROW;
                // Going on from the last candidate keeps a search linear, however many there are.
                let rest = passed.get_or_insert_with(|| self.rest(shape, index));
                if bytes::equal(rest.nth(index + rest.len() - shape.len)?, name) {
                    return Some((index, rest.start));
                }
                candidates &= candidates - 1;
            }
        }
        None
    }

    /// Which of up to a [`GROUP`] of `rows` have this tag, a bit each.
    #[inline(always)]
    fn candidates(self, shape: Shape, rows: Range<usize>, wanted: u8) -> u64 {
        // A window of tags may start among the sizes and elements. Its last byte is the top bit.
        let (bytes, count) = (&self.0[..shape.end + shape.len + rows.end], rows.end - rows.start);
        let all = if count <= 16
            && let Some(window) = bytes.last_chunk::<16>()
        {
            matches(window, wanted) << 48
        } else if let Some(window) = bytes.last_chunk::<GROUP>() {
            matches(window, wanted)
        } else {
            matches_slowly(&bytes[bytes.len() - count..], wanted)
        };
        all.unbounded_shr((GROUP - count) as u32)
    }
}

impl Listpack<'_, 2> {
    /// Writes `value` over the one after `name`, if that exists and has its length.
    pub(crate) fn overwrite_pair(pack: &mut [u8], name: &[u8], value: &[u8]) -> bool {
        let found = Listpack::<2>(pack).find(name);
        let Some(span) = found.and_then(|(_, rest)| rest.next_span_of(value.len())) else {
            return false;
        };
        bytes::copy(&mut pack[span], value);
        true
    }

    /// Counts the pairs of elements whose last 8 bytes pass `test`, which must hold for the first
    /// ones only. Gives up if there is a long element, and `test` may see other bytes before that.
    #[inline]
    pub(crate) fn count_pairs(self, test: impl Fn([u8; 8]) -> bool) -> Option<usize> {
        let all = self.iter();
        let passes = |end: usize| self.0[..end].last_chunk().is_some_and(|last| test(*last));
        let sum = |sizes: &[u8]| usize::from(sizes.iter().map(|&it| u16::from(it)).sum::<u16>());
        // Every eighth pair, and then those between two of them: no load waits for another.
        let (groups, rest) = all.sizes.as_chunks::<16>();
        let (mut count, mut start, mut end) = (0, 0, 0);
        for group in groups {
            end += U8x16::sum(&[U8x16::new(*group)]);
            let passed = passes(end);
            count += 8 * usize::from(passed);
            start = select_unpredictable(passed, end, start);
        }
        if end + sum(rest) != all.end {
            return None;
        }
        for pair in all.sizes[2 * count..].as_chunks::<2>().0.iter().take(7) {
            start += sum(pair);
            count += usize::from(passes(start));
        }
        Some(count)
    }
}

/// A listpack's elements, chained by tag, for a run of searches.
pub(crate) struct Lookup<'a> {
    /// For each tag, the index of the last element that has it.
    last: [u8; 256],
    /// Each element, and the index of the previous one with its tag.
    elements: Vec<(&'a [u8], u8)>,
}

impl<'a> Lookup<'a> {
    /// Past every element.
    const NONE: u8 = u8::MAX;

    /// `None` if the listpack is too long, or so short that searching it is as quick.
    pub(crate) fn new(pack: Listpack<'a, 1>) -> Option<Self> {
        let Shape { len, end } = pack.shape();
        if !(17..=Self::NONE.into()).contains(&len) {
            return None;
        }
        let (mut last, mut elements) = ([Self::NONE; 256], Vec::with_capacity(len));
        for ((index, element), &tag) in (0..Self::NONE).zip(pack.iter()).zip(&pack.0[end + len..]) {
            elements.push((element, mem::replace(&mut last[usize::from(tag)], index)));
        }
        Some(Self { last, elements })
    }

    #[inline]
    pub(crate) fn contains(&self, needle: &[u8]) -> bool {
        let mut index = self.last[usize::from(tag(needle))];
        while let Some(&(element, previous)) = self.elements.get(usize::from(index)) {
            if bytes::equal(element, needle) {
                return true;
            }
            index = previous;
        }
        false
    }
}

/// Which of the bytes are `wanted`, a bit each. `N` is a multiple of 16.
#[inline]
fn matches<const N: usize>(window: &[u8; N], wanted: u8) -> u64 {
    let hits = |&chunk: &[u8; 16]| U8x16::new(chunk).equal_lanes(U8x16::splat(wanted));
    window.as_chunks().0.iter().rev().fold(0, |later, chunk| later << 16 | u64::from(hits(chunk)))
}

/// Like [`matches`], for a listpack that is shorter than a window. The last byte is the top bit.
#[inline(never)]
fn matches_slowly(tags: &[u8], wanted: u8) -> u64 {
    tags.iter().fold(0, |earlier, &tag| earlier >> 1 | u64::from(tag == wanted) << 63)
}
