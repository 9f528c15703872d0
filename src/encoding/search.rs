//! Searching a short sorted run that is probably not in the processor's cache.

const STRIDE: usize = 8;

/// Counts the leading indexes below `len` that pass `test`.
///
/// A binary search waits for memory at every step. This looks at every eighth item, and then at
/// those between two of them. Within each round no load depends on another, so they overlap.
#[inline]
pub(super) fn partition_point(len: usize, test: impl Fn(usize) -> bool) -> usize {
    let coarse = (1..=len / STRIDE).filter(|step| test(step * STRIDE - 1)).count() * STRIDE;
    coarse + (coarse..len.min(coarse + STRIDE - 1)).filter(|&index| test(index)).count()
}
