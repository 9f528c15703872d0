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
use crate::error::{Error, Result};
use crate::simd::U8x16;

const VALUE: u8 = 0x80;
const LONG: u8 = 0x40;
const MAX_VALUE: u8 = 32;
const MAX_VALUE_RUN: usize = 4;
const MAX_SHORT_RUN: usize = 64;
/// A search passes over this many bytes at a time.
const STRIDE: usize = 32;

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
    let [behind, mut here] = skip(sketch, index, *cursor);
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

/// Passes over whole strides from `start`, as far as they end before register `index`. Returns the
/// first run of the last one, and the first run after it.
#[inline]
fn skip(sketch: &[u8], index: usize, start: Cursor) -> [Cursor; 2] {
    let (mut behind, mut here) = (start, start);
    // Such a header would be taken for the start of a long run.
    if is_long(sketch[HEADER - 1]) {
        return [start; 2];
    }
    while let Some(len) = sketch[here.at - 2..].first_chunk().and_then(stride)
        && here.first + len <= index
    {
        behind = here;
        here = Cursor { at: here.at + STRIDE, first: here.first + len };
    }
    [behind, here].map(|Cursor { at, first }| {
        let is_inside_a_run = is_long(sketch[at - 1]) & !is_long(sketch[at - 2]);
        Cursor { at: at + usize::from(is_inside_a_run), first }
    })
}

/// How many registers are in the runs that start in a stride, given two bytes before it and one after.
///
/// The second byte of a long run can look like a first. Redis never writes two runs of zeros in a
/// row, so at most two such bytes come together, and each can be judged from its neighbours, all at
/// once. If more do, this returns `None`.
#[inline]
fn stride(bytes: &[u8; STRIDE + 3]) -> Option<usize> {
    let has = |bytes: U8x16, mask, bits| bytes.and(U8x16::splat(mask)).equal(U8x16::splat(bits));
    let half = |start: usize| {
        let at = |offset| U8x16::new(*bytes[start + offset..].first_chunk().expect("it has 16"));
        let looks_long = |offset| has(at(offset), VALUE | LONG, LONG);
        let (earlier, before, this) = (looks_long(0), looks_long(1), looks_long(2));
        let (is_first, is_second) = (this.and_not(before), before.and_not(earlier));
        let value_bits = has(at(2), VALUE, VALUE).and(U8x16::splat(0x3c));
        let bits = at(2).and(U8x16::splat(LONG - 1)).and_not(value_bits).and_not(is_second);
        let parts = [bits, at(3).and(is_first), U8x16::splat(1).and_not(is_second)];
        (parts, bits.and(is_first), earlier.and(before).and(this))
    };
    let (left, right) = (half(0), half(STRIDE / 2));
    // The bits in a long run's first byte count 256 times.
    let len = U8x16::sum([left.0, right.0].as_flattened()) + 255 * U8x16::sum(&[left.1, right.1]);
    (left.2.max(right.2).equal_lanes(U8x16::splat(0xff)) == 0).then_some(len)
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
    fn a_search_finds_the_run_that_a_walk_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..3000 {
            let mut sketch: Vec<_> = (0..HEADER).map(|_| rng.u8(..)).collect();
            let (mut starts, mut first, mut was_zero) = (Vec::new(), 0, false);
            while first < REGISTERS {
                // Some sketches have runs of zeros in a row, which only a user can write.
                let is_zero = rng.bool() && (!was_zero || round % 4 == 0);
                let len = if is_zero { rng.usize(1..200) } else { rng.usize(1..=MAX_VALUE_RUN) };
                let run = Run { value: if is_zero { 0 } else { rng.u8(1..=MAX_VALUE) }, len };
                let mut bytes = [0; 8];
                let size = run.write(&mut bytes, 0);
                starts.push((first, sketch.len()));
                sketch.extend(&bytes[..size]);
                (first, was_zero) = (first + len, is_zero);
            }
            let mut cursor = Cursor::default();
            for index in [(); 6].map(|()| rng.usize(..REGISTERS)) {
                let number = starts.partition_point(|&(first, _)| first <= index) - 1;
                let (found, ..) = find(&sketch, index, &mut cursor).unwrap();
                assert_eq!((found.first, found.at), starts[number], "round {round}");
                assert_eq!((cursor.first, cursor.at), starts[number.saturating_sub(1)]);
            }
        }
    }
}
