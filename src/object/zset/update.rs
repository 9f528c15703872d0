//! Adding members and changing scores.

use std::cell::Cell;

use super::{ZSet, ZSetView, compare, pack_score, unpack_score};
use crate::encoding::listpack::ListpackBuf;
use crate::encoding::skiplist::SkipList;
use crate::error::{Error, Result};
use crate::object::Rules;

/// When a write to a sorted set takes effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ScoreIf {
    /// Always.
    #[default]
    Always,
    /// Only for a new member.
    #[doc(alias = "NX")]
    Absent,
    /// Only for a member that is there.
    #[doc(alias = "XX")]
    Present,
    /// For a new member, or to raise a score.
    #[doc(alias = "GT")]
    Greater,
    /// For a new member, or to lower a score.
    #[doc(alias = "LT")]
    Less,
    /// Only to raise a score.
    PresentAndGreater,
    /// Only to lower a score.
    PresentAndLess,
}

/// What a write to a sorted set changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Upserted {
    /// How many members are new.
    pub added: usize,
    /// How many members got another score.
    pub updated: usize,
}

impl Upserted {
    /// Returns how many members were added or updated.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(keyloft::Upserted { added: 2, updated: 1 }.changed(), 3);
    /// ```
    #[doc(alias = "CH")]
    #[must_use]
    pub fn changed(self) -> usize {
        self.added + self.updated
    }

    #[inline]
    pub(crate) fn count(&mut self, outcome: Outcome) {
        self.added += usize::from(matches!(outcome, Outcome::Added(_)));
        self.updated += usize::from(matches!(outcome, Outcome::Updated(_)));
    }
}

/// What to do to a score. The number is not NaN.
#[derive(Clone, Copy)]
pub(crate) enum Update {
    Set(f64),
    Add(f64),
}

/// What a write did to one member, and the score that it has now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outcome {
    Added(f64),
    Updated(f64),
    Unchanged(f64),
    Refused,
}

impl Outcome {
    #[inline]
    pub(crate) fn score(self) -> Option<f64> {
        match self {
            Self::Added(score) | Self::Updated(score) | Self::Unchanged(score) => Some(score),
            Self::Refused => None,
        }
    }

    #[inline]
    pub(crate) fn is_change(self) -> bool {
        matches!(self, Self::Added(_) | Self::Updated(_))
    }
}

impl Update {
    #[inline]
    fn decide(self, old: Option<f64>, condition: ScoreIf) -> Result<Outcome> {
        use ScoreIf::*;
        let (old, new) = match (old, self, condition) {
            (None, _, Present | PresentAndGreater | PresentAndLess) | (Some(_), _, Absent) => {
                return Ok(Outcome::Refused);
            }
            (None, Self::Set(new) | Self::Add(new), _) => return Ok(Outcome::Added(new)),
            (Some(old), Self::Set(new), _) => (old, new),
            (Some(old), Self::Add(amount), _) => (old, old + amount),
        };
        match condition {
            _ if new.is_nan() => Err(Error::NotFinite),
            Greater | PresentAndGreater if new <= old => Ok(Outcome::Refused),
            Less | PresentAndLess if new >= old => Ok(Outcome::Refused),
            _ if new == old => Ok(Outcome::Unchanged(new)),
            _ => Ok(Outcome::Updated(new)),
        }
    }
}

impl ZSet {
    /// Fails, and changes nothing, if opposite infinities would be added.
    #[inline]
    pub(crate) fn update(
        &mut self,
        member: &[u8],
        update: Update,
        condition: ScoreIf,
        rules: &Rules,
    ) -> Result<Outcome> {
        match self {
            Self::Large(list) => update_large(list, member, update, condition),
            Self::Packed(_) => self.update_packed(member, update, condition, rules),
        }
    }

    fn update_packed(
        &mut self,
        member: &[u8],
        update: Update,
        condition: ScoreIf,
        rules: &Rules,
    ) -> Result<Outcome> {
        self.expect(1, rules);
        let Self::Packed(pack) = self else { return self.update(member, update, condition, rules) };
        let found = pack.view().find(member);
        let found =
            found.and_then(|(index, mut rest)| Some((index / 2, unpack_score(rest.next()?))));
        let outcome = update.decide(found.map(|(_, score)| score), condition)?;
        match (outcome, found) {
            (Outcome::Updated(score), Some((rank, _))) => move_packed(pack, rank, member, score),
            (Outcome::Added(score), _) => {
                let limits = &rules.limits;
                if pack.view().len() / 2 >= limits.zset_entries
                    || member.len() > limits.zset_value_bytes
                {
                    self.upgrade(rules);
                    return self.update(member, update, condition, rules);
                }
                pack.insert(2 * packed_rank_for(pack, member, score), [member, &pack_score(score)]);
            }
            _ => {}
        }
        Ok(outcome)
    }
}

fn update_large(
    list: &mut SkipList,
    member: &[u8],
    update: Update,
    condition: ScoreIf,
) -> Result<Outcome> {
    let hash = list.hash(member);
    if let Update::Set(score) = update {
        list.prefetch(hash, score);
    }
    let found = list.find(hash, member);
    let outcome = update.decide(found.map(|found| found.score), condition)?;
    match (outcome, found) {
        (Outcome::Updated(score), Some(found)) => list.rescore(found, member, score),
        (Outcome::Added(score), _) => list.insert(hash, member, score),
        _ => {}
    }
    Ok(outcome)
}

fn packed_rank_for(pack: &ListpackBuf<2>, member: &[u8], score: f64) -> usize {
    let (set, is_tied) = (ZSetView::Packed(pack.view()), Cell::new(false));
    // The lowest score that is not below this one is always among those looked at.
    let below = set.count_where(|other| {
        is_tied.set(is_tied.get() | (other == score));
        other < score
    });
    if is_tied.get() {
        return set.partition_point(|other| compare(other, (member, score)).is_lt());
    }
    below
}

fn move_packed(pack: &mut ListpackBuf<2>, from: usize, member: &[u8], score: f64) {
    let before = packed_rank_for(pack, member, score);
    let to = before - usize::from(before > from);
    pack.shift(2 * from, 2 * to, &[member, &pack_score(score)]);
}
