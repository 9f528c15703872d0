//! Adding up size bytes, which turns an index into an offset.
//!
//! The index is as good as random, so a loop that stopped there would be mispredicted. These read
//! a whole window of bytes, and mask those that are not wanted.

use wide::{bytemuck, u8x16, u16x8};

use super::LONG;

/// The most sizes that are read at once.
pub(super) const WINDOW: usize = 64;

/// From `count` on, this masks all of a window but its last `count` bytes.
const MASKS: [[u8; WINDOW]; 2] = [[0; WINDOW], [u8::MAX; WINDOW]];

/// The sum of the last `count` of `bytes`, unless one of those is [`LONG`].
#[inline(always)]
pub(super) fn total(bytes: &[u8], count: usize) -> Option<usize> {
    match bytes.last_chunk::<WINDOW>() {
        Some(window) if count <= WINDOW => total_in(window, count),
        _ => total_in_steps(bytes, count),
    }
}

#[inline(never)]
fn total_in_steps(mut bytes: &[u8], mut count: usize) -> Option<usize> {
    let mut sum = 0;
    while let Some((rest, window)) = bytes.split_last_chunk::<WINDOW>() {
        sum += total_in(window, count.min(WINDOW))?;
        if count <= WINDOW {
            return Some(sum);
        }
        (bytes, count) = (rest, count - WINDOW);
    }
    let mut rest = bytes[bytes.len() - count..].iter();
    rest.try_fold(sum, |sum, &size| (size != LONG).then_some(sum + usize::from(size)))
}

/// Like [`total`], for one window. `N` is a multiple of 16, and at most [`WINDOW`].
#[inline(always)]
pub(super) fn total_in<const N: usize>(window: &[u8; N], count: usize) -> Option<usize> {
    let masks = &MASKS.as_flattened()[WINDOW - N + count..][..N];
    let (mut sums, mut largest) = (u16x8::splat(0), u8x16::splat(0));
    for (&sizes, &mask) in window.as_chunks::<16>().0.iter().zip(masks.as_chunks::<16>().0) {
        let sizes = u8x16::from(sizes) & u8x16::from(mask);
        let pairs: u16x8 = bytemuck::cast(sizes);
        sums += (pairs & u16x8::splat(0xff)) + (pairs >> 8_u32);
        largest = largest.max(sizes);
    }
    let [low, high]: [u64; 2] = bytemuck::cast(sums);
    let sum = (low + high).wrapping_mul(0x0001_0001_0001_0001) >> 48;
    (!largest.simd_eq(u8x16::splat(LONG)).any()).then_some(sum as usize)
}
