//! Dense registers: six bits each, lowest bits first, so that three bytes hold four.

use super::{Histogram, Observation, REGISTERS};
use crate::encoding::bits::vectorized;

pub(super) const LEN: usize = REGISTERS / 4 * 3;

const MASK: u8 = 0x3f;

/// Says whether the register was lower.
#[inline]
pub(super) fn raise(packed: &mut [u8], Observation { index, rank }: Observation) -> bool {
    let group = &mut packed.as_chunks_mut::<3>().0[usize::from(index / 4)];
    let word = u32::from_le_bytes([group[0], group[1], group[2], 0]);
    let shift = index % 4 * 6;
    let old = (word >> shift) as u8 & MASK;
    if old < rank {
        group.copy_from_slice(&(word + (u32::from(rank - old) << shift)).to_le_bytes()[..3]);
    }
    old < rank
}

vectorized! {
    /// Raises each of `registers` to its packed counterpart.
    pub(super) fn merge_into(registers: &mut [u8; REGISTERS], packed: &[u8]) {
        for (four, &[a, b, c]) in registers.as_chunks_mut::<4>().0.iter_mut().zip(packed.as_chunks().0) {
            four[0] = four[0].max(a & MASK);
            four[1] = four[1].max((a >> 6 | b << 2) & MASK);
            four[2] = four[2].max((b >> 4 | c << 4) & MASK);
            four[3] = four[3].max(c >> 2);
        }
    }

    pub(super) fn pack(packed: &mut [u8], registers: &[u8; REGISTERS]) {
        for (three, &[a, b, c, d]) in packed.as_chunks_mut().0.iter_mut().zip(registers.as_chunks().0) {
            *three = [a | b << 6, b >> 2 | c << 4, c >> 4 | d << 2];
        }
    }

    /// Registers take few distinct values, so a vector pass for each beats a scalar pass for all.
    pub(super) fn histogram(registers: &[u8; REGISTERS]) -> Histogram {
        // With this many lanes, none counts past what a byte holds.
        const LANES: usize = 128;

        let mut histogram = [0; 64];
        let mut left = REGISTERS as u32;
        let lowest = registers.iter().fold(MASK, |lowest, &register| lowest.min(register));
        for value in lowest..=MASK {
            let mut lanes = [0_u8; LANES];
            for row in registers.as_chunks::<LANES>().0 {
                for (lane, &register) in lanes.iter_mut().zip(row) {
                    *lane += u8::from(register == value);
                }
            }
            let count: u32 = lanes.iter().map(|&lane| u32::from(lane)).sum();
            histogram[usize::from(value)] = count;
            left -= count;
            if left == 0 {
                break;
            }
        }
        histogram
    }
}
