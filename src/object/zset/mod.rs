//! Sorted sets: unique members, in order of score and then of bytes.
//!
//! A small one is a listpack of pairs, kept in that order:
//!
//! ```text
//! | member | score: f64 | member | score: f64 | ...
//! ```
//!
//! Past either of its limits it becomes a skiplist, and stays one. No score is NaN.

mod algebra;
#[cfg(test)]
mod tests;
mod update;
mod view;

use std::cmp::Ordering;
use std::ops::Range;

pub use self::algebra::{Aggregate, Weighting};
pub(crate) use self::algebra::{Operand, Operation, intersection_len};
pub(crate) use self::update::{Outcome, Update};
pub use self::update::{ScoreIf, Upserted};
pub(crate) use self::view::ZSetView;
use super::{Collection, Encoding, Form, Limits, Rules};
use crate::encoding::listpack::{Listpack, ListpackBuf};
use crate::encoding::skiplist::SkipList;
use crate::end::End;
use crate::kind::Kind;
use crate::value::Value;

/// A member and its score, out of the set.
pub(crate) type Scored = (Value, f64);

#[derive(Clone)]
pub(crate) enum ZSet {
    Packed(ListpackBuf<2>),
    Large(Box<SkipList>),
}

/// The order of a sorted set.
#[inline]
fn compare(a: (&[u8], f64), b: (&[u8], f64)) -> Ordering {
    a.1.partial_cmp(&b.1).unwrap_or(Ordering::Equal).then_with(|| a.0.cmp(b.0))
}

/// Redis: a listpack has no negative zero, though a skiplist has.
#[inline]
fn pack_score(score: f64) -> [u8; 8] {
    (score + 0.0).to_le_bytes()
}

#[inline]
fn unpack_score(bytes: &[u8]) -> f64 {
    f64::from_le_bytes(*bytes.first_chunk().expect("a score has 8 bytes"))
}

/// Redis: a copy whose length is not known beforehand starts as a listpack, so the members that
/// fit in one lose the sign of a zero.
pub(crate) fn pass_through_listpack(entries: &mut [Scored], limits: &Limits) {
    let fitting =
        entries.iter_mut().take_while(|(member, _)| member.len() <= limits.zset_value_bytes);
    fitting
        .take(limits.zset_entries)
        .for_each(|(_, score)| *score = unpack_score(&pack_score(*score)));
}

impl ZSet {
    /// Builds a set from unique members in any order.
    pub(crate) fn from_unique(entries: Vec<(impl AsRef<[u8]>, f64)>, rules: &Rules) -> Self {
        Self::build(entries, rules, pack_score)
    }

    /// Redis: a listpack that it loads is kept as it is, so a negative zero from before 7.0 stays.
    #[cfg(feature = "snapshot")]
    pub(crate) fn from_listpack(entries: Vec<(&[u8], f64)>, rules: &Rules) -> Self {
        Self::build(entries, rules, f64::to_le_bytes)
    }

    fn build(
        mut entries: Vec<(impl AsRef<[u8]>, f64)>,
        rules: &Rules,
        pack_score: impl Fn(f64) -> [u8; 8],
    ) -> Self {
        sort(&mut entries);
        let limits = &rules.limits;
        if entries.len() > limits.zset_entries
            || entries.iter().any(|(member, _)| member.as_ref().len() > limits.zset_value_bytes)
        {
            let entries = entries.iter().map(|(member, score)| (member, *score));
            return Self::Large(Box::new(SkipList::from_sorted(rules.hasher.clone(), entries)));
        }
        let scores: Vec<_> = entries.iter().map(|&(_, score)| pack_score(score)).collect();
        let pairs = entries.iter().zip(&scores);
        Self::Packed(pairs.flat_map(|((member, _), score)| [member.as_ref(), score]).collect())
    }

    /// Redis: a call that brings more members than a listpack may hold upgrades the set, however
    /// few of them it adds.
    #[inline]
    pub(crate) fn expect(&mut self, incoming: usize, rules: &Rules) {
        if incoming > rules.limits.zset_entries {
            self.upgrade(rules);
        }
    }

    #[cold]
    pub(crate) fn upgrade(&mut self, rules: &Rules) {
        if let Self::Packed(_) = self {
            let list = SkipList::from_sorted(rules.hasher.clone(), self.view().all());
            *self = Self::Large(Box::new(list));
        }
    }

    /// Returns whether the member was there.
    pub(crate) fn remove(&mut self, member: &[u8]) -> bool {
        match self {
            Self::Packed(pack) => pack.remove_row(member, |_, _| ()).is_some(),
            Self::Large(list) => list.get(member).map(|found| list.remove(found)).is_some(),
        }
    }

    /// Removes the first or the last member, of a set that is not empty.
    pub(crate) fn pop(&mut self, end: End) -> Scored {
        let rank = if end == End::Front { 0 } else { self.view().len() - 1 };
        if let Self::Large(list) = self {
            return list.take(rank);
        }
        let (member, score) = self.view().at(rank);
        let popped = (member.into(), score);
        self.remove_ranks(rank..rank + 1);
        popped
    }

    /// Removes the members at `ranks`, which must all exist.
    pub(crate) fn remove_ranks(&mut self, ranks: Range<usize>) {
        match self {
            Self::Packed(pack) => pack.remove(2 * ranks.start..2 * ranks.end),
            Self::Large(list) if ranks.len() == list.len() => *self = Self::empty(Box::default()),
            Self::Large(list) => list.remove_ranks(ranks),
        }
    }
}

/// Puts members in the order of a sorted set.
pub(crate) fn sort(entries: &mut [(impl AsRef<[u8]>, f64)]) {
    entries.sort_unstable_by(|a, b| compare((a.0.as_ref(), a.1), (b.0.as_ref(), b.1)));
}

impl Collection for ZSet {
    const KIND: Kind = Kind::ZSet;

    type View<'a> = ZSetView<'a>;

    #[inline]
    fn empty(scratch: Box<[u8]>) -> Self {
        Self::Packed(ListpackBuf::empty(scratch))
    }

    #[inline]
    fn view(&self) -> ZSetView<'_> {
        match self {
            Self::Packed(pack) => ZSetView::Packed(pack.view()),
            Self::Large(list) => ZSetView::Large(list),
        }
    }

    fn encoding(view: ZSetView<'_>) -> Encoding {
        match view {
            ZSetView::Packed(_) => Encoding::Listpack,
            ZSetView::Large(_) => Encoding::Skiplist,
        }
    }

    #[inline]
    fn should_delete_key(&self) -> bool {
        self.view().len() == 0
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        match self {
            Self::Packed(pack) => pack.heap_bytes(),
            Self::Large(list) => size_of::<SkipList>() + list.heap_bytes(),
        }
    }

    #[inline]
    fn packed(&self) -> Option<(Form, &[u8])> {
        match self {
            Self::Packed(pack) => Some((Form::ZSet, pack.view().as_bytes())),
            Self::Large(_) => None,
        }
    }

    #[inline]
    fn into_buffer(self) -> Box<[u8]> {
        match self {
            Self::Packed(pack) => pack.into_buffer(),
            Self::Large(_) => Box::default(),
        }
    }

    #[inline]
    fn view_packed(_: Form, bytes: &[u8]) -> ZSetView<'_> {
        ZSetView::Packed(Listpack::new(bytes))
    }

    #[inline]
    fn from_packed(_: Form, bytes: &[u8], scratch: Box<[u8]>) -> Self {
        Self::Packed(ListpackBuf::copy_of(bytes, scratch))
    }
}
