//! Comparing and copying short byte strings without a call into libc.
//!
//! Most keys and members are under 32 bytes, where the call costs more than the work. Two
//! fixed-size steps, one from each end and overlapping in the middle, cover any length from one
//! step to two.

/// Returns `a == b`.
#[inline(always)]
pub(crate) fn equal(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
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

/// Does `target.copy_from_slice(source)`.
#[inline(always)]
pub(crate) fn copy(target: &mut [u8], source: &[u8]) {
    #[inline(always)]
    fn ends<const N: usize>(target: &mut [u8], source: &[u8]) {
        let tail = source.len() - N;
        target[..N].copy_from_slice(&source[..N]);
        target[tail..].copy_from_slice(&source[tail..]);
    }

    assert!(target.len() == source.len());
    match source.len() {
        8..=16 => ends::<8>(target, source),
        17..=32 => ends::<16>(target, source),
        4..=7 => ends::<4>(target, source),
        2..=3 => ends::<2>(target, source),
        1 => target[0] = source[0],
        0 => {}
        _ => target.copy_from_slice(source),
    }
}

/// Up to 16 bytes and then zeros, put together in registers.
#[inline(always)]
pub(crate) fn padded(source: &[u8]) -> [u8; 16] {
    let len = source.len();
    let words = match (
        source.first_chunk().zip(source.last_chunk()),
        source.first_chunk().zip(source.last_chunk()),
    ) {
        (Some((&low, &high)), _) => {
            let high = u64::from_le_bytes(high).unbounded_shr(8 * (16 - len) as u32);
            u128::from(u64::from_le_bytes(low)) | u128::from(high) << 64
        }
        (None, Some((&low, &high))) => {
            let high = u64::from(u32::from_le_bytes(high)) << (8 * (len - 4));
            (u64::from(u32::from_le_bytes(low)) | high).into()
        }
        (None, None) => {
            source.iter().rev().fold(0_u32, |word, &byte| word << 8 | u32::from(byte)).into()
        }
    };
    words.to_le_bytes()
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
            if len <= 16 {
                assert_eq!(padded(&source), [&source[..], &[0; 16]].concat()[..16]);
            }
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
