//! Searching a listpack.
//!
//! A search first marks the suspects, with no branch that depends on where they are, and then
//! compares only those. In a listpack too short for tags, an element's last byte serves as one.

use std::hint::select_unpredictable;
use std::mem;

use wide::u8x16;

use super::{Iter, Listpack, MAX_UNTAGGED, size_byte, tag};
use crate::bytes;

/// A bit for each of a run of elements.
type Suspects = u128;

impl<'a> Listpack<'a> {
    /// Finds the first `needle` whose index is a multiple of `STRIDE`.
    ///
    /// Returns that index, and the elements after it.
    #[inline(always)]
    pub(crate) fn find<const STRIDE: usize>(self, needle: &[u8]) -> Option<(usize, Iter<'a>)> {
        let (index, start) = self.search::<STRIDE>(needle)?;
        let all = self.iter();
        Some((index, Iter { start, sizes: &all.sizes[index + 1..], ..all }))
    }

    /// The needle's index, and the offset after it.
    fn search<const STRIDE: usize>(self, needle: &[u8]) -> Option<(usize, usize)> {
        self.prefetch_footer();
        let all = self.iter();
        if all.len() <= MAX_UNTAGGED {
            return all.confirm(needle, 0, all.ending_like::<STRIDE>(needle));
        }
        let (step, wanted) = (Suspects::BITS as usize / STRIDE * STRIDE, tag(needle));
        let mut first = 0;
        while first < all.len() {
            let count = step.min(all.len() - first);
            let tagged = matches(&self.0[..all.end + all.len() + first + count], count, wanted);
            let found = all.confirm(needle, first, tagged & const { multiples_of(STRIDE) });
            if found.is_some() {
                return found;
            }
            first += step;
        }
        None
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
            end += sum(group);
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

impl Iter<'_> {
    /// Of a whole listpack without tags: the elements with the needle's size and last byte.
    #[inline(always)]
    fn ending_like<const STRIDE: usize>(&self, needle: &[u8]) -> Suspects {
        let everyone = || const { multiples_of(STRIDE) } & ((1 << self.len()) - 1);
        let Some(&last) = needle.last() else { return everyone() };
        let (size, mut end, mut suspects) = (size_byte(needle), self.end, 0_u32);
        for row in self.sizes.as_chunks::<STRIDE>().0.iter().rev() {
            end -= row.iter().map(|&size| usize::from(size)).sum::<usize>();
            let byte = self.bytes[end + usize::from(row[0].saturating_sub(1))];
            suspects = suspects << STRIDE | u32::from((row[0] == size) & (byte == last));
        }
        // A long element, or an unfinished row, puts the offsets out.
        if end == 0 && self.len().is_multiple_of(STRIDE) { suspects.into() } else { everyone() }
    }

    /// Compares the suspects, whose bits start at index `first`.
    #[inline(always)]
    fn confirm(
        &self,
        needle: &[u8],
        first: usize,
        mut suspects: Suspects,
    ) -> Option<(usize, usize)> {
        while suspects != 0 {
            let index = first + suspects.trailing_zeros() as usize;
            let mut rest = self.clone();
            rest.prefetch_nth(index);
            rest.skip_front(index);
            if bytes::equal(rest.next()?, needle) {
                return Some((index, rest.start));
            }
            suspects &= suspects - 1;
        }
        None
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
    #[inline]
    pub(crate) fn new(pack: Listpack<'a>) -> Option<Self> {
        let all = pack.iter();
        if !(MAX_UNTAGGED + 1..=Self::NONE.into()).contains(&all.len()) {
            return None;
        }
        let (mut last, tags) = ([Self::NONE; 256], &pack.0[all.end + all.len()..]);
        let mut elements = Vec::with_capacity(all.len());
        for ((index, element), &tag) in (0..Self::NONE).zip(all).zip(tags) {
            elements.push((element, mem::replace(&mut last[usize::from(tag)], index)));
        }
        Some(Self { last, elements })
    }

    #[inline(always)]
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

/// Which of the last `count` of `bytes` are `wanted`. At least 15 more must come before them.
#[inline(always)]
fn matches(bytes: &[u8], count: usize, wanted: u8) -> Suspects {
    let padded = count.next_multiple_of(16);
    let chunks = bytes[bytes.len() - padded..].as_chunks::<16>().0.iter().rev();
    let hits = chunks.map(|&chunk| u8x16::from(chunk).simd_eq(u8x16::splat(wanted)).to_bitmask());
    hits.fold(0, |later, hits| later << 16 | Suspects::from(hits)) >> ((padded - count) % 16)
}

const fn multiples_of(stride: usize) -> Suspects {
    let (mut bits, mut at) = (0, 0);
    while at < Suspects::BITS as usize {
        bits |= 1 << at;
        at += stride;
    }
    bits
}
