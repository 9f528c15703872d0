//! A string seen as bits. Bit 0 is the highest bit of the first byte.

mod combine;
mod field;

use std::ops::Range;

pub use self::combine::BitOp;
pub use self::field::{BitField, BitFieldOp, BitOverflow};
use crate::encoding::bits;

/// Returns the index of the byte that holds a bit, and the bit's mask there.
#[inline]
fn locate(offset: u64) -> (usize, u8) {
    (usize::try_from(offset / 8).unwrap_or(usize::MAX), 0x80 >> (offset % 8))
}

/// Bits past the end are zero.
#[inline]
pub(crate) fn get(bytes: &[u8], offset: u64) -> bool {
    let (index, mask) = locate(offset);
    bytes.get(index).is_some_and(|byte| byte & mask != 0)
}

/// Sets a bit that is within `bytes`, and returns what it was.
#[inline]
pub(crate) fn replace(bytes: &mut [u8], offset: u64, bit: bool) -> bool {
    let (index, mask) = locate(offset);
    let old = bytes[index];
    bytes[index] = if bit { old | mask } else { old & !mask };
    old & mask != 0
}

/// Counts the ones in a range of bits that is within `bytes`.
pub(crate) fn count_ones(bytes: &[u8], range: Range<u64>) -> u64 {
    let Some(span) = Span::new(bytes, range) else { return 0 };
    let (first, last) = (span.bytes[0], span.bytes[span.bytes.len() - 1]);
    let outside = (first & !span.first_mask).count_ones() + (last & !span.last_mask).count_ones();
    bits::count_ones(span.bytes) - u64::from(outside)
}

/// Finds the first `bit` in a range of bits that is within `bytes`.
pub(crate) fn position(bytes: &[u8], bit: bool, range: Range<u64>) -> Option<u64> {
    let span = Span::new(bytes, range.clone())?;
    let skipped = if bit { 0 } else { 0xff };
    let (index, hits) = match (span.bytes[0] ^ skipped) & span.first_mask {
        0 => {
            let index = 1 + bits::find_other(&span.bytes[1..], skipped)?;
            (index, span.bytes[index] ^ skipped)
        }
        hits => (0, hits),
    };
    let found = (range.start / 8 + index as u64) * 8 + u64::from(hits.leading_zeros());
    (found < range.end).then_some(found)
}

/// The bytes that a range of bits touches, and which bits of the outer two belong to it.
struct Span<'a> {
    bytes: &'a [u8],
    first_mask: u8,
    last_mask: u8,
}

impl<'a> Span<'a> {
    fn new(bytes: &'a [u8], range: Range<u64>) -> Option<Self> {
        (!range.is_empty()).then(|| Self {
            bytes: &bytes[locate(range.start).0..=locate(range.end - 1).0],
            first_mask: 0xff >> (range.start % 8),
            last_mask: 0xff << (7 - (range.end - 1) % 8),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_range_agrees_with_a_walk_over_its_bits() {
        let bytes = [0x00, 0x10, 0xff, 0xff, 0xa5, 0x00, 0x00, 0x01, 0xfe];
        for start in 0..=72 {
            for end in start..=72 {
                let ones = (start..end).filter(|&at| get(&bytes, at)).count();
                assert_eq!(count_ones(&bytes, start..end), ones as u64, "{start}..{end}");
                for bit in [false, true] {
                    let want = (start..end).find(|&at| get(&bytes, at) == bit);
                    assert_eq!(position(&bytes, bit, start..end), want, "{bit} in {start}..{end}");
                }
            }
        }
    }
}
