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

use smallvec::SmallVec;

use super::{HEADER, Histogram, Observation, REGISTERS};
use crate::error::{Error, Result};

const VALUE: u8 = 0x80;
const LONG: u8 = 0x40;
const MAX_VALUE: u8 = 32;
const MAX_VALUE_RUN: usize = 4;
const MAX_SHORT_RUN: usize = 64;

#[derive(Clone, Copy)]
struct Run {
    value: u8,
    len: usize,
}

impl Run {
    /// Returns the run at the start of `bytes`, and its size there.
    #[inline]
    fn read(bytes: &[u8]) -> Option<(Self, usize)> {
        let (value, len, size) = match *bytes {
            [byte @ VALUE..=u8::MAX, ..] => ((byte >> 2 & 0x1f) + 1, usize::from(byte & 3), 1),
            [byte @ ..LONG, ..] => (0, usize::from(byte), 1),
            [high, low, ..] => (0, usize::from(high - LONG) << 8 | usize::from(low), 2),
            _ => return None,
        };
        Some((Self { value, len: len + 1 }, size))
    }

    fn value_byte(self) -> u8 {
        VALUE | (self.value - 1) << 2 | (self.len - 1) as u8
    }

    fn write(self, bytes: &mut SmallVec<[u8; 8]>) {
        match (self.value, self.len) {
            (_, 0) => {}
            (1.., _) => bytes.push(self.value_byte()),
            (0, ..=MAX_SHORT_RUN) => bytes.push((self.len - 1) as u8),
            (0, _) => bytes.extend([LONG | ((self.len - 1) >> 8) as u8, (self.len - 1) as u8]),
        }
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
    // The last stride that ends before the register is walked again, to leave `cursor` just before.
    let (mut here, mut ahead) = (*cursor, *cursor);
    while let Some((len, size)) = sketch[ahead.at..].first_chunk().map(stride)
        && ahead.first + len <= index
    {
        here = ahead;
        ahead = Cursor { at: ahead.at + size, first: ahead.first + len };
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

/// How many registers the whole runs in these bytes cover, and how many of the bytes they take.
#[inline]
fn stride(bytes: &[u8; 8]) -> (usize, usize) {
    const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
    const EACH_PAIR: u64 = 0x0001_0001_0001_0001;
    const EVEN_BYTES: u64 = EACH_PAIR * 0xff;

    let word = u64::from_le_bytes(*bytes);
    let is_value = word >> 7 & EACH_BYTE;
    // In a row of bytes that look like the start of a long run, every other one is. A carry marks
    // the rows that begin on an even byte.
    let rows = (word >> 6 & EACH_BYTE & !is_value) * 0xff;
    let lens = word & ((EACH_BYTE * 0x3f) ^ (is_value * 0x3c));
    let sum = |bytes: u64| {
        (((bytes & EVEN_BYTES) + (bytes >> 8 & EVEN_BYTES)).wrapping_mul(EACH_PAIR) >> 48) as usize
    };
    // A crowded sketch has no long runs, and then the next stride need not wait for this one.
    if rows == 0 {
        return (sum(lens) + 8, 8);
    }
    let even_rows = rows & !rows.wrapping_add(rows & !(rows << 8) & EACH_PAIR);
    let heads = rows & !(even_rows ^ EVEN_BYTES);
    let is_cut = heads >> 63;
    let whole = u64::MAX >> (8 * is_cut);
    let (heads, tails) = (heads & whole, heads << 8);

    let low = (lens & whole & !heads & !tails | word & tails) + (EACH_BYTE & whole & !tails);
    ((sum(lens & heads) << 8) + sum(low), 8 - is_cut as usize)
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
    let mut split = SmallVec::new();
    Run { len: before, ..run }.write(&mut split);
    Run { value: rank, len: 1 }.write(&mut split);
    Run { len: run.len - before - 1, ..run }.write(&mut split);
    let (old_len, new_len) = (sketch.len(), sketch.len() + split.len() - size);
    if new_len > old_len.max(limit) {
        return Ok(Raised::NoRoom);
    }
    sketch.resize(new_len.max(old_len), 0);
    sketch.copy_within(start.at + size..old_len, start.at + split.len());
    sketch[start.at..][..split.len()].copy_from_slice(&split);
    sketch.truncate(new_len);
    join_runs(sketch, cursor.at);
    Ok(Raised::Done)
}

/// Joins neighbouring runs of one value, for five steps from `at`.
fn join_runs(sketch: &mut Vec<u8>, mut at: usize) {
    for _ in 0..5 {
        let Some((run, size)) = Run::read(&sketch[at..]) else { return };
        match Run::read(&sketch[at + size..]) {
            Some((next, _))
                if run.value > 0
                    && run.value == next.value
                    && run.len + next.len <= MAX_VALUE_RUN =>
            {
                sketch[at] = Run { len: run.len + next.len, ..run }.value_byte();
                sketch.remove(at + 1);
            }
            _ => at += size,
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
            let bytes = [(); 8].map(|()| if rng.bool() { rng.u8(LONG..VALUE) } else { rng.u8(..) });
            let (mut len, mut at) = (0, 0);
            while let Some((run, size)) = Run::read(&bytes[at..]) {
                (len, at) = (len + run.len, at + size);
            }
            assert_eq!(stride(&bytes), (len, at), "{bytes:02x?}");
        }
    }
}
