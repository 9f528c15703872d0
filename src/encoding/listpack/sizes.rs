//! Adding up size bytes, which turns an index into an offset.
//!
//! The index is as good as random, so a loop that stopped there would be mispredicted. These read
//! a whole window of bytes, and mask those that are not wanted.

use super::LONG;
use crate::simd::U8x16;

/// The most sizes that are read at once.
pub(super) const WINDOW: usize = 64;

/// From `count` on, this masks all of a window but its last `count` bytes.
const MASKS: [[u8; WINDOW]; 2] = [[0; WINDOW], [u8::MAX; WINDOW]];

/// The sum of the last `count` of `bytes`, unless one of those is [`LONG`].
#[inline]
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
#[inline]
pub(super) fn total_in<const N: usize>(window: &[u8; N], count: usize) -> Option<usize> {
    let masks = MASKS.as_flattened()[WINDOW - N + count..][..N].as_chunks().0;
    let (mut wanted, mut largest) = ([U8x16::splat(0); WINDOW / 16], U8x16::splat(0));
    for at in 0..N / 16 {
        wanted[at] = U8x16::new(window.as_chunks().0[at]).min(U8x16::new(masks[at]));
        largest = largest.max(wanted[at]);
    }
    (largest.equal_lanes(U8x16::splat(LONG)) == 0).then(|| U8x16::sum(&wanted[..N / 16]))
}
