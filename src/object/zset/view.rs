//! Reading a sorted set. Every kind of range is first turned into a range of ranks.

use std::iter;
use std::ops::{Bound, Range, RangeBounds};

use super::{Scored, unpack_score};
use crate::encoding::listpack::{self, Listpack};
use crate::encoding::rng::Rng;
use crate::encoding::skiplist::{self, SkipList};
use crate::error::Result;
use crate::object::{Limits, sample};
use ahash::AHashSet;

#[derive(Clone, Copy)]
pub(crate) enum ZSetView<'a> {
    Packed(Listpack<'a, 2>),
    Large(&'a SkipList),
}

/// What an absent key reads as.
impl Default for ZSetView<'_> {
    fn default() -> Self {
        Self::Packed(Listpack::default())
    }
}

impl<'a> ZSetView<'a> {
    #[inline]
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Packed(pack) => pack.len() / 2,
            Self::Large(list) => list.len(),
        }
    }

    pub(crate) fn score(self, member: &[u8]) -> Option<f64> {
        self.score_inlined(member)
    }

    #[inline(always)]
    pub(crate) fn score_inlined(self, member: &[u8]) -> Option<f64> {
        match self {
            Self::Packed(pack) => Some(unpack_score(pack.find(member)?.1.next()?)),
            Self::Large(list) => Some(list.get(member)?.score),
        }
    }

    /// The member's rank and score.
    #[inline(always)]
    pub(crate) fn rank(self, member: &[u8]) -> Option<(usize, f64)> {
        match self {
            Self::Packed(pack) => {
                let (index, mut rest) = pack.find(member)?;
                Some((index / 2, unpack_score(rest.next()?)))
            }
            Self::Large(list) => {
                let found = list.get(member)?;
                Some((list.rank(found), found.score))
            }
        }
    }

    /// The member at `rank`, which must exist, and its score.
    pub(crate) fn at(self, rank: usize) -> (&'a [u8], f64) {
        match self {
            Self::Packed(pack) => {
                next_pair::<false>(&mut pack.iter_from(2 * rank)).expect("it exists")
            }
            Self::Large(list) => list.at(rank),
        }
    }

    /// The members at `ranks`, which must all exist: ascending, or descending if `REVERSE`.
    pub(crate) fn iter<const REVERSE: bool>(self, ranks: Range<usize>) -> Iter<'a, REVERSE> {
        match self {
            Self::Packed(pack) => Iter::Packed(pack.slice(2 * ranks.start..2 * ranks.end)),
            Self::Large(list) => Iter::Large(list.iter(ranks)),
        }
    }

    #[inline]
    pub(crate) fn all(self) -> Iter<'a, false> {
        self.iter(0..self.len())
    }

    /// Copies out the members at `ranks`, which must all exist.
    pub(crate) fn copy(self, ranks: Range<usize>, reverse: bool) -> Vec<Scored> {
        if reverse { self.iter::<true>(ranks).copy() } else { self.iter::<false>(ranks).copy() }
    }

    /// How many members pass `before`, which must hold for the first ones only.
    #[inline]
    pub(super) fn partition_point(self, before: impl Fn((&[u8], f64)) -> bool) -> usize {
        let (mut low, mut high) = (0, self.len());
        // A walk through a listpack costs less than the last few jumps into it.
        while high - low > 16 {
            let middle = low.midpoint(high);
            (low, high) = if before(self.at(middle)) { (middle + 1, high) } else { (low, middle) };
        }
        low + self.iter::<false>(low..self.len()).take_while(|&entry| before(entry)).count()
    }

    /// How many scores pass `before`, which must hold for the lowest ones only, and not for NaN.
    #[inline]
    pub(crate) fn count_where(self, before: impl Fn(f64) -> bool) -> usize {
        match self {
            Self::Packed(pack) => pack
                .count_pairs(|score| before(unpack_score(&score)))
                .unwrap_or_else(|| self.partition_point(|(_, score)| before(score))),
            Self::Large(list) => list.count_where(before),
        }
    }

    /// The ranks of the scores between two bounds, neither of which is NaN.
    pub(crate) fn score_ranks(self, low: Bound<f64>, high: Bound<f64>) -> Range<usize> {
        let below = |limit| self.count_where(|score| score < limit);
        let up_to = |limit| self.count_where(|score| score <= limit);
        let start = match low {
            Bound::Unbounded | Bound::Included(f64::NEG_INFINITY) => 0,
            Bound::Included(limit) => below(limit),
            Bound::Excluded(limit) => up_to(limit),
        };
        let end = match high {
            Bound::Unbounded | Bound::Included(f64::INFINITY) => self.len(),
            Bound::Included(limit) => up_to(limit),
            Bound::Excluded(limit) => below(limit),
        };
        start..end.max(start)
    }

    /// The ranks of the members between two bounds, given that members ascend with their ranks.
    ///
    /// Redis: where they do not, a listpack gives the first run of members between the bounds, or
    /// the last if `reverse`.
    pub(crate) fn byte_ranks(
        self,
        low: Bound<&[u8]>,
        high: Bound<&[u8]>,
        reverse: bool,
    ) -> Range<usize> {
        let too_low = |(member, _): (&[u8], f64)| {
            !RangeBounds::<[u8]>::contains(&(low, Bound::Unbounded), member)
        };
        let too_high = |(member, _): (&[u8], f64)| {
            !RangeBounds::<[u8]>::contains(&(Bound::Unbounded, high), member)
        };
        let len = self.len();
        if len == 0 {
            return 0..0;
        }
        let (first, last) = (self.at(0), self.at(len - 1));
        let (start, end) = match self {
            _ if too_high(first) || too_low(last) => (0, 0),
            Self::Large(list) if first.1 == last.1 => {
                // The least bytes that sort after a member are that member and a zero.
                let after = |member: &[u8]| list.rank_for(&[member, &[0]].concat(), first.1);
                let rank_of = |bound, unbounded, skips_equal| match bound {
                    Bound::Unbounded => unbounded,
                    Bound::Included(member) | Bound::Excluded(member) if skips_equal => {
                        after(member)
                    }
                    Bound::Included(member) | Bound::Excluded(member) => {
                        list.rank_for(member, first.1)
                    }
                };
                (
                    rank_of(low, 0, matches!(low, Bound::Excluded(_))),
                    rank_of(high, len, matches!(high, Bound::Included(_))),
                )
            }
            Self::Packed(_) if first.1 != last.1 && reverse => {
                let end = len - self.iter::<true>(0..len).take_while(|&it| too_high(it)).count();
                (end - self.iter::<true>(0..end).take_while(|&it| !too_low(it)).count(), end)
            }
            Self::Packed(_) if first.1 != last.1 => {
                let start = self.all().take_while(|&it| too_low(it)).count();
                (
                    start,
                    start + self.iter::<false>(start..len).take_while(|&it| !too_high(it)).count(),
                )
            }
            _ => (self.partition_point(too_low), self.partition_point(|it| !too_high(it))),
        };
        start..end.max(start)
    }

    pub(crate) fn random(self, rng: &mut Rng) -> Option<Scored> {
        let (member, score) = self.at((self.len() > 0).then(|| rng.below(self.len()))?);
        Some((member.into(), score))
    }

    pub(crate) fn random_with_repeats(
        self,
        count: usize,
        rng: &mut Rng,
        limits: &Limits,
    ) -> Result<Vec<Scored>> {
        let count = if self.len() == 0 { 0 } else { count };
        sample::repeating(limits, count, || self.random(rng), |(member, _)| member.len())
    }

    /// Picks `count` different members, or all if there are fewer.
    pub(crate) fn random_distinct(self, count: usize, rng: &mut Rng) -> Vec<Scored> {
        let (len, owned) = (self.len(), |(member, score): (&[u8], f64)| (member.into(), score));
        if count >= len / 8 {
            // Redis: a whole set comes from the highest score down.
            let mut picks = Vec::with_capacity(count.min(len));
            picks.extend(sample::among(self.iter::<true>(0..len), len, count, rng).map(owned));
            return picks;
        }
        let mut seen = AHashSet::with_capacity(count);
        let ranks = iter::repeat_with(|| rng.below(len)).filter(|&rank| seen.insert(rank));
        ranks.take(count).map(|rank| owned(self.at(rank))).collect()
    }

    /// Visits about `count` members from `cursor` on, and returns the next cursor: 0 at the end.
    ///
    /// Redis: a listpack is visited whole, whatever the cursor.
    pub(crate) fn scan(
        self,
        cursor: u64,
        count: usize,
        mut visit: impl FnMut(&'a [u8], f64),
    ) -> u64 {
        let Self::Large(list) = self else {
            self.all().for_each(|(member, score)| visit(member, score));
            return 0;
        };
        u32::try_from(cursor).ok().and_then(|at| list.scan(at, count, visit)).map_or(0, u64::from)
    }
}

#[inline(always)]
fn next_pair<'a, const REVERSE: bool>(
    elements: &mut listpack::Iter<'a>,
) -> Option<(&'a [u8], f64)> {
    if REVERSE {
        let score = unpack_score(elements.next_back()?);
        Some((elements.next_back()?, score))
    } else {
        Some((elements.next()?, unpack_score(elements.next()?)))
    }
}

/// Members and their scores, in order or in reverse.
pub(crate) enum Iter<'a, const REVERSE: bool> {
    Packed(listpack::Iter<'a>),
    Large(skiplist::Iter<'a, REVERSE>),
}

impl<const REVERSE: bool> Iter<'_, REVERSE> {
    fn copy(self) -> Vec<Scored> {
        let mut elements = match self {
            Self::Packed(elements) => elements,
            Self::Large(entries) => return entries.copy(),
        };
        let len = elements.len() / 2;
        let mut next = move || {
            if REVERSE {
                let score = unpack_score(elements.next_back()?);
                Some((elements.next_back_value()?, score))
            } else {
                Some((elements.next_value()?, unpack_score(elements.next()?)))
            }
        };
        (0..len).map(move |_| next().expect("the elements come in pairs")).collect()
    }
}

impl<'a, const REVERSE: bool> Iterator for Iter<'a, REVERSE> {
    type Item = (&'a [u8], f64);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        match self {
            Self::Packed(elements) => next_pair::<REVERSE>(elements),
            Self::Large(entries) => entries.next(),
        }
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        match self {
            Self::Packed(elements) => (elements.len() / 2, Some(elements.len() / 2)),
            Self::Large(entries) => entries.size_hint(),
        }
    }
}
