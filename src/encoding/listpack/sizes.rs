//! Adding up size bytes, which turns an index into an offset.
//!
//! The index is as good as random, so a loop that stopped there would be mispredicted. These read
//! a whole block of sizes, and mask those past the index.

use wide::{u8x16, u16x8};

use super::LONG;
use crate::bytes;

/// How many sizes are read at once.
pub(super) const BLOCK: usize = 128;

/// The sum of the first `count` of `sizes`, unless one of those is [`LONG`].
#[inline(always)]
pub(super) fn total(sizes: &[u8], count: usize) -> Option<usize> {
    const LOW_BYTES: u64 = 0x00ff_00ff_00ff_00ff;

    if sizes.len() <= 8 {
        let word = bytes::padded(sizes) as u64 & !u64::MAX.unbounded_shl(8 * count as u32);
        let pairs = (word & LOW_BYTES) + (word >> 8 & LOW_BYTES);
        let sum = (pairs.wrapping_mul(0x0001_0001_0001_0001) >> 48) as usize;
        if sum < LONG.into() {
            return Some(sum);
        }
    }
    total_of_blocks(sizes, count)
}

fn total_of_blocks(mut sizes: &[u8], mut count: usize) -> Option<usize> {
    let mut sum = 0;
    while count > BLOCK {
        sum += total_of_block(sizes.split_off(..BLOCK)?, BLOCK)?;
        count -= BLOCK;
    }
    Some(sum + total_of_block(&sizes[..sizes.len().min(BLOCK)], count)?)
}

#[inline(always)]
fn total_of_block(sizes: &[u8], count: usize) -> Option<usize> {
    let (zero, lanes) = (u8x16::splat(0), u8x16::from(std::array::from_fn(|lane| lane as u8)));
    let mut wanted = u8x16::splat(count as u8).saturating_sub(lanes);
    let (mut sums, mut largest) = (u16x8::splat(0), zero);
    let mut add = |chunk: [u8; 16]| {
        let chunk = u8x16::from(chunk) & !wanted.simd_eq(zero);
        sums += u16x8::from_u8x16_low(chunk) + u16x8::from_u8x16_high(chunk);
        largest = largest.max(chunk);
        wanted = wanted.saturating_sub(u8x16::splat(16));
    };
    let (chunks, tail) = sizes.as_chunks();
    chunks.iter().copied().for_each(&mut add);
    add(bytes::padded(tail).to_le_bytes());
    let sum: u16 = sums.to_array().into_iter().sum();
    (!largest.simd_eq(u8x16::splat(LONG)).any()).then_some(sum.into())
}
