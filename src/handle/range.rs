//! Rust ranges as ranges of indexes that may count from the end.

use std::ops::{
    Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive,
};

/// A position in a list, a string or a ranking: an integer of 32 or 64 bits.
///
/// A negative index counts from the end, so -1 is the last.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an index",
    note = "for a sorted set's scores, use `range_by_score` or `Selection::scores`"
)]
pub trait Index: Copy + sealed::Index {}

/// A Rust range of [`Index`]es, such as `..`, `0..10`, `-3..` or `1..=-2`.
///
/// It is clamped to what exists, and is empty if it ends before it starts. Redis's ranges
/// include their end, so its `0 9` is `0..=9` or `..10`, and its `0 -1` is `..`.
///
/// # Examples
///
/// ```
/// # let store = keyloft::Store::new();
/// let days = store.list("days");
/// days.push_back_many(["mon", "tue", "wed", "thu"])?;
/// assert_eq!(days.range(-2..)?, ["wed", "thu"]);
/// assert_eq!(days.range(..-3)?, ["mon"]);
/// # Ok::<(), keyloft::Error>(())
/// ```
///
/// Clippy takes a literal such as `1..-1` for an empty range, and refuses it. Name one of the
/// ends, or allow `clippy::reversed_empty_ranges`:
///
/// ```
/// # let store = keyloft::Store::new();
/// # let days = store.list("days");
/// # days.push_back_many(["mon", "tue", "wed", "thu"])?;
/// let last = -1;
/// assert_eq!(days.range(1..last)?, ["tue", "wed"]);
/// # Ok::<(), keyloft::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a range of indexes",
    note = "use a range of integers, such as `..`, `0..10` or `-3..`"
)]
pub trait IndexRange: sealed::IndexRange {}

pub(crate) mod sealed {
    use std::ops::{Bound, Range};

    pub trait Index: Sized {
        fn signed(self) -> i64;

        /// The position among `len`, if there is one.
        #[inline]
        fn resolve(self, len: usize) -> Option<usize> {
            usize::try_from(from_start(self.signed(), len as u64)).ok().filter(|&at| at < len)
        }
    }

    pub trait IndexRange {
        fn bounds(&self) -> (Bound<i64>, Bound<i64>);

        /// The positions among `len`. An empty result is `0..0`.
        #[inline]
        fn resolve(&self, len: usize) -> Range<usize> {
            let Range { start, end } = self.resolve_u64(len as u64);
            start as usize..end as usize
        }

        /// The same for a string's bits, of which there may be more than a `usize` counts.
        #[inline]
        fn resolve_u64(&self, len: u64) -> Range<u64> {
            let at = |index: i64, past: i64| {
                from_start(index, len).saturating_add(past).clamp(0, len as i64) as u64
            };
            let (start, end) = self.bounds();
            let start = match start {
                Bound::Included(index) => at(index, 0),
                Bound::Excluded(index) => at(index, 1),
                Bound::Unbounded => 0,
            };
            let end = match end {
                Bound::Included(index) => at(index, 1),
                Bound::Excluded(index) => at(index, 0),
                Bound::Unbounded => len,
            };
            if start < end { start..end } else { 0..0 }
        }
    }

    #[inline]
    fn from_start(index: i64, len: u64) -> i64 {
        if index < 0 { index + len as i64 } else { index }
    }
}

macro_rules! indexes {
    ($($index:ty),*) => {$(
        impl Index for $index {}

        impl sealed::Index for $index {
            #[inline]
            fn signed(self) -> i64 {
                self.try_into().unwrap_or(i64::MAX)
            }
        }
    )*};
}

indexes!(usize, isize, i32, i64, u32, u64);

macro_rules! ranges {
    ($($range:ty),*) => {$(
        impl<I: Index> IndexRange for $range {}

        impl<I: Index> sealed::IndexRange for $range {
            #[inline]
            fn bounds(&self) -> (Bound<i64>, Bound<i64>) {
                let signed = |index: &I| index.signed();
                (self.start_bound().map(signed), self.end_bound().map(signed))
            }
        }
    )*};
}

ranges!(Range<I>, RangeInclusive<I>, RangeFrom<I>, RangeTo<I>, RangeToInclusive<I>);
ranges!((Bound<I>, Bound<I>));

impl IndexRange for RangeFull {}

impl sealed::IndexRange for RangeFull {
    #[inline]
    fn bounds(&self) -> (Bound<i64>, Bound<i64>) {
        (Bound::Unbounded, Bound::Unbounded)
    }
}

#[cfg(test)]
mod tests {
    use super::sealed::{Index, IndexRange};

    #[test]
    fn negative_indexes_count_from_the_end_and_ranges_clamp() {
        let (min, max) = (i64::MIN, i64::MAX);
        let cases = [
            (0, -1, 0..5),
            (-2, -1, 3..5),
            (-9, 0, 0..1),
            (3, 1, 0..0),
            (0, -9, 0..0),
            (min, max, 0..5),
        ];
        for (start, stop, want) in cases {
            assert_eq!((start..=stop).resolve(5), want, "start {start}, stop {stop}");
        }
        assert_eq!((..-1).resolve(5), 0..4);
        assert_eq!((2..usize::MAX).resolve(5), 2..5);
        assert_eq!([-6, -5, 4, 5].map(|index| index.resolve(5)), [None, Some(0), Some(4), None]);
    }
}
