//! A string seen as a HyperLogLog, in Redis's own format.
//!
//! ```text
//! | "HYLL" | dense: 0, sparse: 1 | 3 unused | cached count: u64, little-endian | registers ...
//! ```
//!
//! An element's hash picks one of 16,384 registers, which keeps the highest rank (trailing zeros
//! plus one) that it has seen. The cached count is stale when its top bit is set. Users can write
//! any bytes to a string, so nothing here trusts them.

mod dense;
mod estimate;
mod hash;
mod sparse;

use self::sparse::{Cursor, Raised};
use crate::error::{Error, Result};

const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;

const HEADER: usize = 16;
const FORM_AT: usize = 4;
const COUNT_AT: usize = 8;
const DENSE: u8 = 0;
const SPARSE: u8 = 1;
const STALE: u8 = 0x80;

/// A sketch that has seen nothing: sparse, with a stale count and one run of zeros.
pub(crate) const EMPTY: &[u8] = b"HYLL\x01\0\0\0\0\0\0\0\0\0\0\x80\x7f\xff";

/// How many registers hold each value.
type Histogram = [u32; 64];

/// What an element does to a sketch: it raises one register to at least `rank`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Observation {
    index: u16,
    rank: u8,
}

impl Observation {
    #[inline]
    pub(crate) fn of(element: &[u8]) -> Self {
        let hash = hash::murmur64a(element);
        let rest = hash >> INDEX_BITS | 1 << (64 - INDEX_BITS);
        Self { index: (hash % REGISTERS as u64) as u16, rank: rest.trailing_zeros() as u8 + 1 }
    }
}

/// Checks the header, and says whether the sketch is dense.
#[inline]
pub(crate) fn is_dense(sketch: &[u8]) -> Result<bool> {
    match sketch {
        [b'H', b'Y', b'L', b'L', DENSE, ..] if sketch.len() == HEADER + dense::LEN => Ok(true),
        [b'H', b'Y', b'L', b'L', SPARSE, ..] if sketch.len() >= HEADER => Ok(false),
        _ => Err(Error::NotAHyperLogLog),
    }
}

/// Records observations in a dense sketch, and says whether any was news.
#[inline]
pub(crate) fn observe_dense(sketch: &mut [u8], observations: &[Observation]) -> bool {
    let mut changed = false;
    for &observation in observations {
        changed |= dense::raise(&mut sketch[HEADER..], observation);
    }
    if changed {
        mark_stale(sketch);
    }
    changed
}

/// Records observations in a sparse sketch, which turns dense rather than outgrow `sparse_limit`
/// bytes. Returns the new sketch, or `None` if nothing was news.
pub(crate) fn observe_sparse(
    sketch: &[u8],
    mut observations: &[Observation],
    sparse_limit: usize,
) -> Result<Option<Vec<u8>>> {
    let mut cursor = Cursor::default();
    while let Some((&first, rest)) = observations.split_first() {
        if sparse::is_news(sketch, first, &mut cursor)? {
            let mut changed = Vec::with_capacity(sketch.len() + 16);
            changed.extend_from_slice(sketch);
            raise_all(&mut changed, observations.iter().copied(), cursor, sparse_limit)?;
            return Ok(Some(changed));
        }
        observations = rest;
    }
    Ok(None)
}

/// Raises registers of a sketch that starts out sparse.
fn raise_all(
    sketch: &mut Vec<u8>,
    mut observations: impl Iterator<Item = Observation>,
    mut cursor: Cursor,
    sparse_limit: usize,
) -> Result<()> {
    mark_stale(sketch);
    while let Some(observation) = observations.next() {
        if sparse::raise(sketch, observation, &mut cursor, sparse_limit)? == Raised::NoRoom {
            let mut registers = Union::new();
            registers.include(sketch)?;
            *sketch = registers.to_dense(sketch);
            for observation in observations.by_ref().chain([observation]) {
                dense::raise(&mut sketch[HEADER..], observation);
            }
        }
    }
    Ok(())
}

fn mark_stale(sketch: &mut [u8]) {
    sketch[HEADER - 1] |= STALE;
}

/// Returns the count in the header, unless it is stale.
#[inline]
pub(crate) fn cached_count(sketch: &[u8]) -> Result<Option<u64>> {
    is_dense(sketch)?;
    let count = sketch[COUNT_AT..].first_chunk().map(|bytes| u64::from_le_bytes(*bytes));
    Ok(count.filter(|_| sketch[HEADER - 1] & STALE == 0))
}

/// Estimates the count from the registers, and caches it in the header.
pub(crate) fn recount(sketch: &mut [u8]) -> Result<u64> {
    let count = if is_dense(sketch)? {
        let mut registers = Union::new();
        registers.include(sketch)?;
        registers.count()
    } else {
        estimate::count(&sparse::histogram(sketch)?)
    };
    sketch[COUNT_AT..HEADER].copy_from_slice(&count.to_le_bytes());
    Ok(count)
}

/// Spells out the runs of a sketch, unless it is dense.
pub(crate) fn describe_runs(sketch: &[u8]) -> Result<Option<String>> {
    Ok((!is_dense(sketch)?).then(|| sparse::describe(sketch)))
}

/// The dense form of a sketch, with the same cached count, unless it is dense already.
pub(crate) fn to_dense(sketch: &[u8]) -> Result<Option<Vec<u8>>> {
    if is_dense(sketch)? {
        return Ok(None);
    }
    let mut registers = Union::new();
    registers.include(sketch)?;
    let mut dense = registers.to_dense(sketch);
    dense[COUNT_AT..HEADER].copy_from_slice(&sketch[COUNT_AT..HEADER]);
    Ok(Some(dense))
}

/// The registers of several sketches together, one byte each.
#[repr(align(64))]
pub(crate) struct Union {
    registers: [u8; REGISTERS],
    any_dense: bool,
}

impl Union {
    #[inline]
    pub(crate) fn new() -> Self {
        Self { registers: [0; REGISTERS], any_dense: false }
    }

    pub(crate) fn include(&mut self, sketch: &[u8]) -> Result<()> {
        if is_dense(sketch)? {
            self.any_dense = true;
            dense::merge_into(&mut self.registers, &sketch[HEADER..]);
            return Ok(());
        }
        sparse::merge_into(&mut self.registers, sketch)
    }

    pub(crate) fn registers(&self) -> &[u8] {
        &self.registers
    }

    pub(crate) fn count(&self) -> u64 {
        estimate::count(&dense::histogram(&self.registers))
    }

    /// Returns what `target`, which has been included, becomes. It is dense if any sketch was.
    pub(crate) fn to_sketch(&self, target: &[u8], sparse_limit: usize) -> Result<Vec<u8>> {
        if self.any_dense {
            return Ok(self.to_dense(target));
        }
        let mut sketch = target.to_vec();
        let groups = self.registers.as_chunks::<8>().0.iter().zip((0..).step_by(8));
        let observations = groups
            .filter(|(group, _)| **group != [0; 8])
            .flat_map(|(group, first)| group.iter().zip(first..))
            .filter_map(|(&rank, index)| (rank > 0).then_some(Observation { index, rank }));
        raise_all(&mut sketch, observations, Cursor::default(), sparse_limit)?;
        Ok(sketch)
    }

    /// Packs the registers behind the header of `old`.
    fn to_dense(&self, old: &[u8]) -> Vec<u8> {
        let mut sketch = vec![0; HEADER + dense::LEN];
        sketch[..HEADER].copy_from_slice(&old[..HEADER]);
        sketch[FORM_AT] = DENSE;
        mark_stale(&mut sketch);
        dense::pack(&mut sketch[HEADER..], &self.registers);
        sketch
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(sketch: &mut Vec<u8>, element: &str, sparse_limit: usize) -> Result<bool> {
        let observations = [Observation::of(element.as_bytes())];
        if is_dense(sketch)? {
            return Ok(observe_dense(sketch, &observations));
        }
        Ok(observe_sparse(sketch, &observations, sparse_limit)?.map(|new| *sketch = new).is_some())
    }

    #[test]
    fn the_bytes_are_those_of_redis() {
        let mut sketch = EMPTY.to_vec();
        for element in ["a", "b", "c"] {
            assert_eq!(add(&mut sketch, element, 3000), Ok(true));
        }
        assert_eq!(cached_count(&sketch), Ok(None));
        assert_eq!(recount(&mut sketch), Ok(3));
        assert_eq!(sketch, b"HYLL\x01\0\0\0\x03\0\0\0\0\0\0\0`\xf3\x80P\xb1\x84K\xfb\x80BZ");
    }

    #[test]
    fn sparse_and_dense_agree_across_the_upgrade() {
        let mut sketches = [0, 3000, usize::MAX].map(|limit| (EMPTY.to_vec(), limit));
        for n in 0..4000 {
            let element = (n * 7 % 3001).to_string();
            let news = sketches.each_mut().map(|(sketch, limit)| add(sketch, &element, *limit));
            assert!(news.iter().all(|one| *one == news[0]), "{element}");
            if n % 250 == 0 {
                let counts = sketches.each_mut().map(|(sketch, _)| recount(sketch).unwrap());
                assert_eq!(counts, [counts[0]; 3]);
            }
        }
        assert_eq!(sketches.map(|(sketch, _)| is_dense(&sketch).unwrap()), [true, true, false]);
    }

    #[test]
    fn arbitrary_runs_are_refused_or_counted_but_never_panic() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut sketch = EMPTY[..HEADER].to_vec();
            sketch.extend((0..rng.usize(..40)).map(|_| rng.u8(..)));
            let counted = recount(&mut sketch).map(drop);
            assert_eq!(Union::new().include(&sketch), counted);
            let added = add(&mut sketch, &rng.u32(..).to_string(), 30).map(drop);
            assert!(added.is_ok() || added == counted);
        }
    }
}
