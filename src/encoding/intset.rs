//! A small set of integers, packed into self-contained bytes.
//!
//! ```text
//! | integer | integer | ... | width: u8 |
//! ```
//!
//! The integers ascend, and each takes `width` little-endian bytes: 2, 4 or 8, as the widest ever
//! inserted needed. An empty set is no bytes at all. [`Intset`] reads and [`IntsetBuf`] edits.

use super::slack;

/// A view of an intset's bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Intset<'a> {
    integers: &'a [u8],
    width: usize,
}

impl<'a> Intset<'a> {
    #[inline]
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        let (&width, integers) = bytes.split_last().unwrap_or((&2, &[]));
        Self { integers, width: width.into() }
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        self.integers.len() >> self.width.trailing_zeros()
    }

    /// The integer at `index`, which must be in range.
    #[inline]
    pub(crate) fn get(self, index: usize) -> i64 {
        match self.width {
            2 => i16::from_le_bytes(self.integers.as_chunks().0[index]).into(),
            4 => i32::from_le_bytes(self.integers.as_chunks().0[index]).into(),
            _ => i64::from_le_bytes(self.integers.as_chunks().0[index]),
        }
    }

    #[inline]
    pub(crate) fn iter(self) -> impl ExactSizeIterator<Item = i64> + Clone + 'a {
        (0..self.len()).map(move |index| self.get(index))
    }

    /// Like [`Intset::search`], for an integer that is at `start` or after it, and likely near.
    #[inline]
    pub(crate) fn search_from(self, start: usize, integer: i64) -> Result<usize, usize> {
        for index in start..start + 4 {
            if index == self.len() || self.get(index) > integer {
                return Err(index);
            } else if self.get(index) == integer {
                return Ok(index);
            }
        }
        self.search(integer)
    }

    /// Where `integer` is, or else where it would go.
    pub(crate) fn search(self, integer: i64) -> Result<usize, usize> {
        #[inline]
        fn among<const N: usize, T: Into<i64>>(
            bytes: &[u8],
            integer: i64,
            read: impl Fn([u8; N]) -> T,
        ) -> Result<usize, usize> {
            bytes.as_chunks().0.binary_search_by_key(&integer, |&chunk| read(chunk).into())
        }

        match self.width {
            2 => among(self.integers, integer, i16::from_le_bytes),
            4 => among(self.integers, integer, i32::from_le_bytes),
            _ => among(self.integers, integer, i64::from_le_bytes),
        }
    }
}

/// An intset that owns its bytes.
#[derive(Clone, Debug, Default)]
pub(crate) struct IntsetBuf(Vec<u8>);

impl IntsetBuf {
    #[inline]
    pub(crate) fn copy_of(bytes: &[u8], buffer: Box<[u8]>) -> Self {
        let mut buffer = buffer.into_vec();
        buffer.clear();
        buffer.extend_from_slice(bytes);
        Self(buffer)
    }

    #[inline]
    pub(crate) fn into_buffer(mut self) -> Box<[u8]> {
        self.0.resize(self.0.capacity(), 0);
        self.0.into()
    }

    #[inline]
    pub(crate) fn view(&self) -> Intset<'_> {
        Intset::new(&self.0)
    }

    #[inline]
    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        self.0.capacity()
    }

    /// Returns whether `integer` is new.
    pub(crate) fn insert(&mut self, integer: i64) -> bool {
        // Ids tend to ascend, and so do the members of another intset.
        let (view, len) = (self.view(), self.view().len());
        let is_last = len == 0 || view.get(len - 1) < integer;
        let Err(index) = (if is_last { Err(len) } else { view.search(integer) }) else {
            return false;
        };
        let width = width_of(integer).max(self.view().width);
        if width > self.view().width {
            *self = Self::pack(self.view().iter(), width);
        }
        let (at, end) = (index * width, self.view().integers.len());
        slack::grow(&mut self.0, end + width + 1);
        self.0.copy_within(at..end, at + width);
        crate::bytes::copy(&mut self.0[at..at + width], &integer.to_le_bytes()[..width]);
        self.0[end + width] = width as u8;
        true
    }

    /// Removes the integer at `index`, which must be in range.
    pub(crate) fn remove(&mut self, index: usize) {
        let (len, width) = (self.view().len(), self.view().width);
        self.0.copy_within((index + 1) * width.., index * width);
        let size = if len == 1 { 0 } else { self.0.len() - width };
        slack::truncate(&mut self.0, size);
    }

    /// `integers` must ascend, and fit `width`.
    fn pack(integers: impl ExactSizeIterator<Item = i64>, width: usize) -> Self {
        if integers.len() == 0 {
            return Self::default();
        }
        let mut bytes = vec![width as u8; integers.len() * width + 1];
        for (slot, integer) in bytes.chunks_exact_mut(width).zip(integers) {
            crate::bytes::copy(slot, &integer.to_le_bytes()[..width]);
        }
        Self(bytes)
    }
}

/// Takes the integers in any order, and with repeats.
impl FromIterator<i64> for IntsetBuf {
    fn from_iter<I: IntoIterator<Item = i64>>(integers: I) -> Self {
        let mut integers = Vec::from_iter(integers);
        // This sort merges runs that already ascend, as those from other intsets do.
        integers.sort();
        integers.dedup();
        let extremes = integers.first().into_iter().chain(integers.last());
        let width = extremes.map(|&integer| width_of(integer)).max().unwrap_or(2);
        Self::pack(integers.into_iter(), width)
    }
}

fn width_of(integer: i64) -> usize {
    match integer {
        _ if i16::try_from(integer).is_ok() => 2,
        _ if i32::try_from(integer).is_ok() => 4,
        _ => 8,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn integer() -> impl Strategy<Value = i64> {
        let edges = [i16::MIN.into(), i16::MAX.into(), i32::MIN.into(), i32::MAX.into(), i64::MAX];
        let near_edge = (prop::sample::select(edges.to_vec()), -1..=1i64);
        prop_oneof![12 => -9..9i64, 1 => near_edge.prop_map(|(edge, by)| edge.wrapping_add(by))]
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn edits_match_an_ordered_set(edits in vec((any::<bool>(), integer()), 0..80)) {
            let (mut set, mut model) = (IntsetBuf::default(), BTreeSet::new());
            for (add, integer) in edits {
                if add {
                    assert_eq!(set.insert(integer), model.insert(integer));
                } else {
                    let removed = set.view().search(integer).map(|index| set.remove(index));
                    assert_eq!(removed.is_ok(), model.remove(&integer));
                }
                assert!(set.view().iter().eq(model.iter().copied()));
                assert_eq!(set.0.is_empty(), model.is_empty());
            }
            let rebuilt: IntsetBuf = model.iter().rev().chain(&model).copied().collect();
            assert!(rebuilt.view().iter().eq(model));
        }
    }
}
