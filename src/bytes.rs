//! Comparing and copying short byte strings without a call into libc.
//!
//! Most keys and members are under 32 bytes, where the call costs more than the work. Two
//! fixed-size steps, one from each end and overlapping in the middle, cover any length from one
//! step to two.

use std::ops::Range;

/// Returns `a == b`.
#[inline(always)]
pub(crate) fn equal(a: &[u8], b: &[u8]) -> bool {
    #[inline]
    fn ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }

    a.len() == b.len()
        && match a.len() {
            8..=16 => ends::<8>(a, b),
            17..=32 => ends::<16>(a, b),
            4..=7 => ends::<4>(a, b),
            2..=3 => ends::<2>(a, b),
            0..=1 => a.first() == b.first(),
            _ => a == b,
        }
}

/// Copies up to 32 bytes, all read before any is written, or else does `$long`.
///
/// They move as numbers, since the optimizer merges the branches' copies of arrays into one call.
macro_rules! copy_short {
    (as $word:ty, $source:expr => $target:expr) => {{
        let source: &[u8] = $source;
        let [first, last] = [source.first_chunk(), source.last_chunk()];
        let first = <$word>::from_ne_bytes(*first.expect("it is long enough"));
        let last = <$word>::from_ne_bytes(*last.expect("it is long enough"));
        let target: &mut [u8] = $target;
        *target.first_chunk_mut().expect("it is as long") = first.to_ne_bytes();
        *target.last_chunk_mut().expect("it is as long") = last.to_ne_bytes();
    }};
    ($len:expr, $source:expr => $target:expr, else $long:expr) => {
        match $len {
            8..=16 => copy_short!(as u64, $source => $target),
            17..=32 => copy_short!(as u128, $source => $target),
            4..=7 => copy_short!(as u32, $source => $target),
            2..=3 => copy_short!(as u16, $source => $target),
            1 => copy_short!(as u8, $source => $target),
            0 => {}
            _ => $long,
        }
    };
}

/// Does `target.copy_from_slice(source)`.
#[inline(always)]
pub(crate) fn copy(target: &mut [u8], source: &[u8]) {
    assert!(target.len() == source.len());
    copy_short!(source.len(), source => target, else target.copy_from_slice(source));
}

/// Does `bytes.copy_within(source, target)`.
#[inline]
pub(crate) fn copy_within(bytes: &mut [u8], source: Range<usize>, target: usize) {
    let len = source.end - source.start;
    copy_short!(len, &bytes[source] => &mut bytes[target..][..len], else bytes.copy_within(source, target));
}

/// The first 16 bytes as a little-endian number, with zeros for any that are missing.
#[inline(always)]
pub(crate) fn padded(bytes: &[u8]) -> u128 {
    let len = bytes.len();
    if let Some(&all) = bytes.first_chunk() {
        u128::from_le_bytes(all)
    } else if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        let rest = u64::from_le_bytes(last) >> 8 >> (8 * (15 - len));
        u128::from(u64::from_le_bytes(first)) | u128::from(rest) << 64
    } else if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        let last = u64::from(u32::from_le_bytes(last)) << (8 * (len - 4));
        (u64::from(u32::from_le_bytes(first)) | last).into()
    } else if len > 0 {
        let byte = |at: usize| u32::from(bytes[at]) << (8 * at);
        (byte(0) | byte(len / 2) | byte(len - 1)).into()
    } else {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_copied_and_compared() {
        for len in 0..70 {
            let source: Vec<u8> = (1..=len).collect();
            let mut target = vec![0; source.len()];
            copy(&mut target, &source);
            assert_eq!(target, source);
            assert!(equal(&target, &source));
            assert_eq!(padded(&source).to_le_bytes(), [&source[..], &[0; 16]].concat()[..16]);
            for at in 0..source.len() {
                target[at] ^= 0x80;
                assert!(!equal(&target, &source), "byte {at} of {len}");
                target[at] ^= 0x80;
            }
            target.push(0);
            assert!(!equal(&target, &source));
        }
    }
}
