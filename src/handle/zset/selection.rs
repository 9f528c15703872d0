//! [`Selection`]: a run of a sorted set's members.

use std::ops::{
    Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive,
};

use crate::error::Result;
use crate::handle::range::sealed::IndexRange as _;
use crate::handle::{Bytes, IndexRange};
use crate::object::zset::ZSetView;

/// A run of a sorted set's members: a range of ranks, scores or bytes, read in either direction,
/// and perhaps only a page of that.
///
/// # Examples
///
/// ```
/// # let store = keyloft::Store::new();
/// use keyloft::Selection;
///
/// let age = store.zset("age");
/// age.insert_many([("ito", 15.0), ("kim", 25.0), ("roy", 35.0)])?;
/// let oldest_adult = Selection::scores(18.0..).rev().take(1);
/// assert_eq!(age.select(oldest_adult)?, [("roy".into(), 35.0)]);
/// # Ok::<(), keyloft::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Selection<'a> {
    pub(crate) by: By<'a>,
    pub(crate) reverse: bool,
    pub(crate) skip: usize,
    pub(crate) take: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum By<'a> {
    Ranks((Bound<i64>, Bound<i64>)),
    Scores(Bound<f64>, Bound<f64>),
    Bytes(Bound<Bytes<'a>>, Bound<Bytes<'a>>),
}

impl<'a> Selection<'a> {
    #[inline]
    fn by(by: By<'a>) -> Self {
        Self { by, reverse: false, skip: 0, take: usize::MAX }
    }

    /// Selects by rank. A negative rank counts from the end, and the range is clamped.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// assert_eq!(board.count(keyloft::Selection::ranks(-2..))?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[inline]
    pub fn ranks(ranks: impl IndexRange) -> Self {
        Self::by(By::Ranks(ranks.bounds()))
    }

    /// Selects by score. To leave out the lower end, pass a pair of [`Bound`]s.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// assert_eq!(board.count(keyloft::Selection::scores(10.0..30.0))?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BYSCORE")]
    #[inline]
    pub fn scores(scores: impl RangeBounds<f64>) -> Self {
        Self::by(By::Scores(scores.start_bound().cloned(), scores.end_bound().cloned()))
    }

    /// Selects by the members' bytes. This is for a set whose scores are all equal; of any other
    /// it selects some unspecified run.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let words = store.zset("words");
    /// words.insert_many([("ant", 0.0), ("bat", 0.0), ("bee", 0.0), ("cow", 0.0)])?;
    /// assert_eq!(words.count(keyloft::Selection::bytes("b".."c"))?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BYLEX")]
    pub fn bytes(bytes: impl ByteRange<'a>) -> Self {
        let (low, high) = bytes.into_bounds();
        Self::by(By::Bytes(low, high))
    }

    /// Reads from the highest score down. Ranks then count from there too, while a range of scores
    /// or bytes is still written from low to high.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// assert_eq!(board.select(keyloft::Selection::ranks(..1).rev())?[0].0, "roy");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "REV")]
    #[inline]
    pub fn rev(self) -> Self {
        Self { reverse: true, ..self }
    }

    /// Leaves out the first `count` members of the range, at no cost.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// assert_eq!(board.select(keyloft::Selection::scores(..).skip(2))?[0].0, "roy");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[inline]
    pub fn skip(self, count: usize) -> Self {
        Self { skip: count, ..self }
    }

    /// Keeps at most `count` members, after any that are skipped.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// assert_eq!(board.count(keyloft::Selection::scores(..).take(2))?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LIMIT")]
    #[inline]
    pub fn take(self, count: usize) -> Self {
        Self { take: count, ..self }
    }

    #[inline]
    pub(super) fn check(&self) -> Result<()> {
        let By::Scores(low, high) = self.by else { return Ok(()) };
        [low, high].into_iter().try_for_each(|bound| match bound {
            Bound::Included(score) | Bound::Excluded(score) => super::check_score(score),
            Bound::Unbounded => Ok(()),
        })
    }

    pub(super) fn is_by_rank(&self) -> bool {
        matches!(self.by, By::Ranks(_))
    }

    pub(super) fn removal_event(&self) -> &'static str {
        match self.by {
            By::Ranks(_) => "zremrangebyrank",
            By::Scores(..) => "zremrangebyscore",
            By::Bytes(..) => "zremrangebylex",
        }
    }

    /// The selected ranks, counted from the lowest score.
    pub(super) fn resolve(&self, set: ZSetView<'_>) -> Range<usize> {
        let Range { start, end } = match &self.by {
            By::Ranks(ranks) => {
                let (len, ranks) = (set.len(), ranks.resolve(set.len()));
                if self.reverse { len - ranks.end..len - ranks.start } else { ranks }
            }
            By::Scores(low, high) => set.score_ranks(*low, *high),
            By::Bytes(low, high) => {
                let [low, high] = [low, high].map(|bound| bound.as_ref().map(|bytes| &**bytes));
                set.byte_ranks(low, high, self.reverse)
            }
        };
        let skip = self.skip.min(end - start);
        let take = self.take.min(end - start - skip);
        if self.reverse { end - skip - take..end - skip } else { start + skip..start + skip + take }
    }
}

/// A Rust range of byte strings, such as `"a".."c"`, `prefix..` or `..`.
pub trait ByteRange<'a> {
    /// Returns the lower and the upper end.
    fn into_bounds(self) -> (Bound<Bytes<'a>>, Bound<Bytes<'a>>);
}

macro_rules! byte_ranges {
    ($($range:ident: $type:ty => $bounds:expr,)*) => {$(
        impl<'a, B: Into<Bytes<'a>>> ByteRange<'a> for $type {
            fn into_bounds(self) -> (Bound<Bytes<'a>>, Bound<Bytes<'a>>) {
                let $range = self;
                let (low, high): (Bound<B>, Bound<B>) = $bounds;
                (low.map(Into::into), high.map(Into::into))
            }
        }
    )*};
}

byte_ranges! {
    range: Range<B> => (Bound::Included(range.start), Bound::Excluded(range.end)),
    range: RangeInclusive<B> => <[B; 2]>::from(range.into_inner()).map(Bound::Included).into(),
    range: RangeFrom<B> => (Bound::Included(range.start), Bound::Unbounded),
    range: RangeTo<B> => (Bound::Unbounded, Bound::Excluded(range.end)),
    range: RangeToInclusive<B> => (Bound::Unbounded, Bound::Included(range.end)),
    bounds: (Bound<B>, Bound<B>) => bounds,
}

impl<'a> ByteRange<'a> for RangeFull {
    fn into_bounds(self) -> (Bound<Bytes<'a>>, Bound<Bytes<'a>>) {
        (Bound::Unbounded, Bound::Unbounded)
    }
}
