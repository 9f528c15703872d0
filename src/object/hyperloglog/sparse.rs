//! Sparse registers: runs of equal ones, in order.
//!
//! ```text
//! 00llllll            1 to 64 zeros
//! 01llllll llllllll   1 to 16,384 zeros
//! 1vvvvvll            1 to 4 registers of a value from 1 to 32
//! ```
//!
//! Each field holds one less than it means. One set of registers can be written in many ways.
//! Runs are split and joined where Redis does it, so that the bytes, and with them the moment of
//! turning dense, are the same.

use std::hint::select_unpredictable;

use super::{HEADER, Histogram, Observation, REGISTERS};
use crate::bytes;
use crate::simd::U8x16;
use crate::error::{Error, Result};

const VALUE: u8 = 0x80;
const LONG: u8 = 0x40;
const MAX_VALUE: u8 = 32;
const MAX_VALUE_RUN: usize = 4;
const MAX_SHORT_RUN: usize = 64;
/// A search passes over this many bytes at a time.
const STRIDE: usize = 16;

/// Each byte's bits, lowest first, as bytes of all ones or all zeros.
const SPREAD: [u64; 256] = {
    let (mut spread, mut byte) = ([0; 256], 1);
    while byte < 256 {
        spread[byte] = spread[byte / 2] << 8 | if byte % 2 == 1 { 0xff } else { 0 };
        byte += 1;
    }
    spread
};

/// The bits of a run's first byte that belong to its length.
#[inline]
fn len_bits(byte: u8) -> u8 {
    byte & if byte >= VALUE { 3 } else { LONG - 1 }
}

#[inline]
fn is_long(byte: u8) -> bool {
    byte & (VALUE | LONG) == LONG
}

#[derive(Clone, Copy)]
struct Run {
    value: u8,
    len: usize,
}

impl Run {
    /// Returns the run at the start of `bytes`, and its size there. The kinds of run come in no
    /// order, so this takes no branch on them.
    #[inline]
    fn read(bytes: &[u8]) -> Option<(Self, usize)> {
        let (&byte, rest) = bytes.split_first()?;
        let (size, bits) = (1 + usize::from(is_long(byte)), usize::from(len_bits(byte)));
        let long_len = bits << 8 | usize::from(rest.first().copied().unwrap_or(0));
        let len = select_unpredictable(is_long(byte), long_len, bits) + 1;
        let value = select_unpredictable(byte >= VALUE, (byte >> 2 & 0x1f) + 1, 0);
        (size <= bytes.len()).then_some((Self { value, len }, size))
    }

    /// Puts the run after the first `size` of `bytes`, and returns their size with it.
    #[inline]
    fn write(self, bytes: &mut [u8; 8], size: usize) -> usize {
        let [low, high] = (self.len as u16).wrapping_sub(1).to_le_bytes();
        let is_long = self.len > MAX_SHORT_RUN;
        let first = match self.value {
            0 => select_unpredictable(is_long, LONG | high, low),
            value => VALUE | (value - 1) << 2 | low & 3,
        };
        bytes[size..size + 2].copy_from_slice(&[first, low]);
        size + usize::from(self.len > 0) + usize::from(is_long)
    }
}

/// The start of a run: its offset in the sketch, and its first register. A search leaves the
/// cursor on the run before the one it found, and the next resumes there if it can.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    at: usize,
    first: usize,
}

impl Default for Cursor {
    fn default() -> Self {
        Self { at: HEADER, first: 0 }
    }
}

/// Returns the run that holds register `index`, with its start and its size.
fn find(sketch: &[u8], index: usize, cursor: &mut Cursor) -> Result<(Cursor, Run, usize)> {
    let read = |at: usize| Run::read(&sketch[at..]).ok_or_else(|| Error::CorruptHyperLogLog);
    if index < cursor.first + read(cursor.at)?.0.len {
        *cursor = Cursor::default();
    }
    let (mut behind, mut here) = (*cursor, *cursor);
    while let Some((len, size)) = sketch[here.at..].first_chunk().map(stride)
        && here.first + len <= index
    {
        behind = here;
        here = Cursor { at: here.at + size, first: here.first + len };
    }
    // The cursor is to be left on the run before, which may be in the stride before.
    if index < here.first + read(here.at)?.0.len {
        here = behind;
    }
    loop {
        let (run, size) = read(here.at)?;
        if index < here.first + run.len {
            return Ok((here, run, size));
        }
        *cursor = here;
        here = Cursor { at: here.at + size, first: here.first + run.len };
    }
}

/// How many registers are in the runs that start in all but the last of these bytes, and how many
/// bytes those runs take.
#[inline]
fn stride(bytes: &[u8; STRIDE + 1]) -> (usize, usize) {
    const EVEN: u32 = 0x5555;

    let from = |at: usize| U8x16::new(*bytes[at..].first_chunk().expect("it has one to spare"));
    let part = |bytes: U8x16, bits: u8| bytes.and(U8x16::splat(bits));
    // In a byte that has a value, the bits of the value that lie among the lowest six.
    let value_bits = |bytes| part(bytes, 0x3c).min(part(bytes, VALUE));
    let (these, next) = (from(0), from(1));
    let bits = part(these, LONG - 1);
    let as_if_short = U8x16::sum(&[bits]) - U8x16::sum(&[value_bits(these)]) + STRIDE;
    let rows = part(these, VALUE | LONG).equal_lanes(U8x16::splat(LONG));
    // A crowded sketch has no long runs, and then the next stride need not wait for this one.
    if rows == 0 {
        return (as_if_short, STRIDE);
    }
    // In a row of bytes that look like the start of a long run, every other one is. A carry marks
    // the rows that begin on an even byte.
    let even_rows = rows & !(rows + (rows & !(rows << 1) & EVEN));
    let heads = rows & !(even_rows ^ EVEN);
    let [low, high] =
        (heads as u16).to_le_bytes().map(|half| u128::from(SPREAD[usize::from(half)]));
    let mask = U8x16::new((high << 64 | low).to_le_bytes());
    let of_heads = |bytes: U8x16| U8x16::sum(&[bytes.and(mask)]);
    // A long run's bits count 256 times, all those of its next byte count, and it is only one run.
    let more = 255 * of_heads(bits)
        + U8x16::sum(&[part(next, VALUE | LONG).and(mask), value_bits(next).and(mask)]);
    let spills = (heads >> (STRIDE - 1)) as usize;
    let last = spills * (usize::from(len_bits(bytes[STRIDE])) + 1);
    (as_if_short + more + last - of_heads(U8x16::splat(1)), STRIDE + spills)
}

/// Says whether the observation would raise its register.
pub(super) fn is_news(sketch: &[u8], seen: Observation, cursor: &mut Cursor) -> Result<bool> {
    Ok(find(sketch, seen.index.into(), cursor)?.1.value < seen.rank)
}

#[derive(PartialEq)]
pub(super) enum Raised {
    Done,
    /// The sketch is unchanged, and has to turn dense.
    NoRoom,
}

pub(super) fn raise(
    sketch: &mut Vec<u8>,
    Observation { index, rank }: Observation,
    cursor: &mut Cursor,
    limit: usize,
) -> Result<Raised> {
    if rank > MAX_VALUE {
        return Ok(Raised::NoRoom);
    }
    let (start, run, size) = find(sketch, index.into(), cursor)?;
    if run.value >= rank {
        return Ok(Raised::Done);
    }

    let before = usize::from(index) - start.first;
    let (mut split, after) = ([0; 8], run.len - before - 1);
    let parts =
        [Run { len: before, ..run }, Run { value: rank, len: 1 }, Run { len: after, ..run }];
    let split_size = parts.iter().fold(0, |size, part| part.write(&mut split, size));
    let split = &split[..split_size];
    let (old_len, new_len) = (sketch.len(), sketch.len() + split.len() - size);
    if new_len > old_len.max(limit) {
        return Ok(Raised::NoRoom);
    }
    sketch.resize(new_len.max(old_len), 0);
    sketch.copy_within(start.at + size..old_len, start.at + split.len());
    bytes::copy(&mut sketch[start.at..][..split.len()], split);
    sketch.truncate(new_len);
    join_runs(sketch, cursor.at);
    Ok(Raised::Done)
}

/// Joins neighbouring runs of one value, for five steps from `at`.
fn join_runs(sketch: &mut Vec<u8>, mut at: usize) {
    for _ in 0..5 {
        let Some(&[byte, next]) = sketch.get(at..).and_then(<[u8]>::first_chunk) else { return };
        let joined_len = usize::from(byte & 3) + usize::from(next & 3) + 2;
        if (byte >= VALUE) & (byte >> 2 == next >> 2) & (joined_len <= MAX_VALUE_RUN) {
            sketch[at] = byte + (next & 3) + 1;
            sketch.remove(at + 1);
        } else {
            at += 1 + usize::from(is_long(byte));
        }
    }
}

/// Visits each run with its first register, and checks that they cover the registers exactly.
#[inline]
fn for_each_run(sketch: &[u8], mut visit: impl FnMut(usize, Run)) -> Result<()> {
    let (mut rest, mut first) = (&sketch[HEADER..], 0);
    while let Some((run, size)) = Run::read(rest)
        && first + run.len <= REGISTERS
    {
        visit(first, run);
        (rest, first) = (&rest[size..], first + run.len);
    }
    if rest.is_empty() && first == REGISTERS { Ok(()) } else { Err(Error::CorruptHyperLogLog) }
}

/// Spells out the runs, as far as they can be read.
pub(super) fn describe(sketch: &[u8]) -> String {
    let (mut rest, mut words) = (&sketch[HEADER..], Vec::new());
    while let Some((Run { value, len }, size)) = Run::read(rest) {
        words.push(match (value, size) {
            (0, 1) => format!("z:{len}"),
            (0, _) => format!("Z:{len}"),
            _ => format!("v:{value},{len}"),
        });
        rest = &rest[size..];
    }
    words.join(" ")
}

pub(super) fn histogram(sketch: &[u8]) -> Result<Histogram> {
    let mut histogram = [0; 64];
    for_each_run(sketch, |_, run| {
        if run.value > 0 {
            histogram[usize::from(run.value)] += run.len as u32;
        }
    })?;
    histogram[0] = REGISTERS as u32 - histogram.iter().sum::<u32>();
    Ok(histogram)
}

/// Raises each of `registers` to its counterpart in the sketch.
pub(super) fn merge_into(registers: &mut [u8; REGISTERS], sketch: &[u8]) -> Result<()> {
    for_each_run(sketch, |first, run| {
        if run.value > 0 {
            registers[first..][..run.len].iter_mut().for_each(|old| *old = run.value.max(*old));
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stride_is_the_sum_of_its_runs() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let bytes = [(); STRIDE + 1]
                .map(|()| if rng.bool() { rng.u8(LONG..VALUE) } else { rng.u8(..) });
            let (mut len, mut at) = (0, 0);
            while at < STRIDE
                && let Some((run, size)) = Run::read(&bytes[at..])
            {
                (len, at) = (len + run.len, at + size);
            }
            assert_eq!(stride(&bytes), (len, at), "{bytes:02x?}");
        }
    }
}
