//! Unions, intersections and differences of sorted sets and plain sets.

use ahash::{AHashMap, AHashSet};
use smallvec::SmallVec;

use super::{Scored, ZSetView};
use crate::error::{Error, Result};
use crate::object::set::SetView;
use crate::sort;
use crate::value::Value;

/// How the scores that a member has in several sets become one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Aggregate {
    /// Their sum. Opposite infinities give 0.
    #[default]
    Sum,
    /// The lowest.
    Min,
    /// The highest.
    Max,
    /// The sum of the weights of the sets that have the member, whatever its scores.
    Count,
}

impl Aggregate {
    /// `next` may be NaN, and then neither lower nor higher.
    #[inline]
    fn fold(self, so_far: f64, next: f64) -> f64 {
        match self {
            Self::Sum | Self::Count => zero_if_nan(so_far + next),
            Self::Min if next < so_far => next,
            Self::Max if next > so_far => next,
            Self::Min | Self::Max => so_far,
        }
    }

    #[inline]
    fn weigh(self, score: f64, weight: f64) -> f64 {
        if self == Self::Count { weight } else { score * weight }
    }
}

#[inline]
fn zero_if_nan(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

/// How a union or an intersection scores its members. The default adds their scores up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Weighting<'a> {
    pub(crate) weights: &'a [f64],
    pub(crate) aggregate: Aggregate,
}

impl<'a> Weighting<'a> {
    /// Multiplies the scores of each set by a factor, starting with the handle's own.
    ///
    /// # Examples
    ///
    /// ```
    /// let second_counts_double = keyloft::Weighting::default().weights(&[1.0, 2.0]);
    /// ```
    pub fn weights(self, weights: &'a [f64]) -> Self {
        Self { weights, ..self }
    }

    /// Says how a member's weighted scores become one.
    ///
    /// # Examples
    ///
    /// ```
    /// let best_of_all = keyloft::Weighting::default().aggregate(keyloft::Aggregate::Max);
    /// ```
    pub fn aggregate(self, aggregate: Aggregate) -> Self {
        Self { aggregate, ..self }
    }
}

impl From<Aggregate> for Weighting<'_> {
    fn from(aggregate: Aggregate) -> Self {
        Self { weights: &[], aggregate }
    }
}

/// A sorted set, or a plain set whose members all score 1.
#[derive(Clone, Copy)]
pub(crate) enum Operand<'a> {
    Scored(ZSetView<'a>),
    Plain(SetView<'a>),
}

impl Operand<'_> {
    fn len(self) -> usize {
        match self {
            Self::Scored(set) => set.len(),
            Self::Plain(set) => set.len(),
        }
    }

    #[inline]
    fn score(self, member: &[u8]) -> Option<f64> {
        match self {
            Self::Scored(set) => set.score_inlined(member),
            Self::Plain(set) => set.contains(member).then_some(1.0),
        }
    }

    fn for_each(self, visit: &mut dyn FnMut(&[u8], f64)) {
        match self {
            Self::Scored(set) => set.all().for_each(|(member, score)| visit(member, score)),
            Self::Plain(set) => set.for_each(|member| visit(member, 1.0)),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Operation<'a> {
    Union(Weighting<'a>),
    Intersection(Weighting<'a>),
    Difference,
}

impl Operation<'_> {
    /// The members of the result, in no order. There must be at least one operand.
    pub(crate) fn apply(self, operands: &[Operand<'_>]) -> Result<Vec<Scored>> {
        Ok(match self {
            Self::Union(by) => union(&weighted(operands, by.weights)?, by.aggregate),
            Self::Intersection(by) => intersection(&weighted(operands, by.weights)?, by.aggregate),
            Self::Difference => difference(operands[0], &operands[1..]),
        })
    }
}

/// Pairs operands with their weights.
///
/// Redis: scores are folded from the smallest set to the largest, which shows in their rounding.
fn weighted<'a>(
    operands: &[Operand<'a>],
    weights: &[f64],
) -> Result<SmallVec<[(Operand<'a>, f64); 4]>> {
    if !weights.is_empty() && weights.len() != operands.len() {
        return Err(Error::InvalidArgument("there must be one weight for each set"));
    }
    if weights.iter().any(|weight| weight.is_nan()) {
        return Err(Error::NotAFloat);
    }
    let weights = weights.iter().copied().chain(std::iter::repeat(1.0));
    let mut inputs: SmallVec<[_; 4]> = operands.iter().copied().zip(weights).collect();
    sort::by_key(&mut inputs, |(operand, _)| operand.len() as u64);
    Ok(inputs)
}

fn union(inputs: &[(Operand<'_>, f64)], aggregate: Aggregate) -> Vec<Scored> {
    let Some((&(largest, largest_weight), others)) = inputs.split_last() else { return Vec::new() };
    let weigh = |score, weight| zero_if_nan(aggregate.weigh(score, weight));
    let mut scores =
        AHashMap::<Value, f64>::with_capacity(others.last().map_or(0, |it| it.0.len()));
    for &(operand, weight) in others {
        operand.for_each(&mut |member, score| {
            let score = weigh(score, weight);
            scores
                .entry(member.into())
                .and_modify(|it| *it = aggregate.fold(*it, score))
                .or_insert(score);
        });
    }
    // The largest set only passes by the table.
    let mut entries = Vec::with_capacity(largest.len() + scores.len());
    largest.for_each(&mut |member, score| {
        let score = weigh(score, largest_weight);
        entries.push(match scores.remove_entry(member) {
            Some((member, so_far)) => (member, aggregate.fold(so_far, score)),
            None => (member.into(), score),
        });
    });
    entries.extend(scores);
    entries
}

fn intersection(inputs: &[(Operand<'_>, f64)], aggregate: Aggregate) -> Vec<Scored> {
    let (&(smallest, weight), mut entries) = (&inputs[0], Vec::new());
    smallest.for_each(&mut |member, score| {
        let first = zero_if_nan(aggregate.weigh(score, weight));
        let score = inputs[1..].iter().try_fold(first, |so_far, &(operand, weight)| {
            Some(aggregate.fold(so_far, aggregate.weigh(operand.score(member)?, weight)))
        });
        entries.extend(score.map(|score| (member.into(), score)));
    });
    entries
}

/// The size of the intersection, or `limit` if that is less.
pub(crate) fn intersection_len(operands: &[Operand<'_>], limit: usize) -> usize {
    let mut operands = SmallVec::<[_; 4]>::from_slice(operands);
    sort::by_key(&mut operands, |operand| operand.len() as u64);
    let is_common = |member: &[u8]| operands[1..].iter().all(|other| other.score(member).is_some());
    match operands[0] {
        Operand::Scored(set) => {
            set.all().filter(|(member, _)| is_common(member)).take(limit).count()
        }
        Operand::Plain(set) => {
            let mut len = 0;
            set.for_each(|member| len += usize::from(len < limit && is_common(member)));
            len
        }
    }
}

fn difference(first: Operand<'_>, others: &[Operand<'_>]) -> Vec<Scored> {
    let mut entries = Vec::new();
    let mut keep_unless = |is_taken: &dyn Fn(&[u8]) -> bool| {
        first.for_each(&mut |member, score| {
            entries.extend((!is_taken(member)).then(|| (member.into(), score)))
        });
    };
    // Asking many small sets about every member would take quadratic time.
    let pooled: usize = others.iter().map(|other| other.len()).sum();
    if first.len().saturating_mul(others.len()) > 4 * (pooled + first.len()) {
        let mut pool = AHashSet::<Value>::with_capacity(pooled);
        others
            .iter()
            .for_each(|other| other.for_each(&mut |member, _| _ = pool.insert(member.into())));
        keep_unless(&|member| pool.contains(member));
    } else {
        keep_unless(&|member| others.iter().any(|other| other.score(member).is_some()));
    }
    entries
}
