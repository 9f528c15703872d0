//! Intersections, unions and differences. There is always at least one operand.

use smallvec::SmallVec;

use super::{Member, Set, SetView};
use crate::encoding::intset::IntsetBuf;
use crate::encoding::listpack::Lookup;
use crate::object::{Collection, Rules};
use crate::sort;
use crate::value::Value;

/// Up to here, a union is quicker to list by looking in the other sets than to build.
const FEW_SETS: usize = 3;
/// A short result is never copied to grow.
const FIRST_CAPACITY: usize = 64;

#[derive(Clone, Copy)]
pub(crate) enum Operation {
    Intersection,
    Union,
    /// The first set without the others.
    Difference,
}

impl Operation {
    /// The result's members. They ascend if every set is an intset.
    pub(crate) fn members(self, sets: &[SetView<'_>], rules: &Rules) -> Vec<Value> {
        let mut members = Vec::with_capacity(sets[0].len().min(FIRST_CAPACITY));
        let mut keep = |member: Member<'_>| {
            members.push(member.to_value());
            true
        };
        match self {
            Self::Intersection => walk_intersection(sets, &mut keep),
            Self::Union if sets.len() <= FEW_SETS && !sets.iter().all(is_intset) => {
                for (index, &set) in sets.iter().enumerate() {
                    walk_difference(set, &sets[..index], &mut keep);
                }
            }
            Self::Difference if is_quicker_to_probe(sets) => {
                walk_difference(sets[0], &sets[1..], &mut keep);
            }
            Self::Union | Self::Difference => return self.build(sets, rules).view().members(),
        }
        members
    }

    /// The result as a set, in the encoding and the order that Redis gives it.
    pub(crate) fn build(self, sets: &[SetView<'_>], rules: &Rules) -> Set {
        match self {
            Self::Intersection
                if sets.iter().min_by_key(|set| set.len()).is_some_and(is_intset) =>
            {
                let mut integers = Vec::new();
                walk_intersection(sets, &mut |member| {
                    integers.extend(member.integer());
                    true
                });
                from_integers(integers, rules)
            }
            Self::Intersection => Set::from_distinct(&self.members(sets, rules), rules),
            Self::Union => union(sets, rules),
            Self::Difference if is_quicker_to_probe(sets) => {
                let mut result = Set::empty(Box::default());
                walk_difference(sets[0], &sets[1..], &mut |member| {
                    result.insert(member, rules);
                    true
                });
                result
            }
            Self::Difference => {
                let mut result = union(&sets[..1], rules);
                for set in &sets[1..] {
                    set.walk(|member| {
                        member.with_text(|text| result.remove(text));
                        !result.should_delete_key()
                    });
                }
                result
            }
        }
    }
}

/// Counts the members that all `sets` have, and stops at `limit`.
pub(crate) fn intersection_len(sets: &[SetView<'_>], limit: usize) -> usize {
    let mut len = 0;
    walk_intersection(sets, &mut |_| {
        len += 1;
        len < limit
    });
    len.min(limit)
}

/// Goes in the order of the first of the smallest sets, until `visit` returns `false`.
fn walk_intersection<'a>(sets: &[SetView<'a>], visit: &mut dyn FnMut(Member<'a>) -> bool) {
    if let &[a, b] = sets {
        let (smaller, larger) = if a.len() <= b.len() { (a, b) } else { (b, a) };
        if let SetView::Packed(pack) = larger
            && smaller.len() >= larger.len() / 4
            && let Some(lookup) = Lookup::new(pack)
        {
            return smaller
                .walk(|member| !member.with_text(|text| lookup.contains(text)) || visit(member));
        }
        let mut other = Searcher { set: larger, next: 0 };
        return smaller.walk(|member| !other.has(member) || visit(member));
    }
    let mut sets = SmallVec::<[_; 4]>::from_slice(sets);
    sort::by_key(&mut sets, |set| set.len() as u64);
    let mut others = Searcher::all(&sets[1..]);
    sets[0].walk(|member| !others.iter_mut().all(|other| other.has(member)) || visit(member));
}

fn walk_difference<'a>(
    set: SetView<'a>,
    others: &[SetView<'_>],
    visit: &mut dyn FnMut(Member<'a>) -> bool,
) {
    let mut others = Searcher::all(others);
    others.retain(|other| other.set.len() > 0);
    set.walk(|member| others.iter_mut().any(|other| other.has(member)) || visit(member));
}

/// A set in which the members of one other set are looked for, in that set's order.
struct Searcher<'a> {
    set: SetView<'a>,
    /// An intset's members ascend, so each search of another intset goes on from the last.
    next: usize,
}

impl<'a> Searcher<'a> {
    fn all(sets: &[SetView<'a>]) -> SmallVec<[Self; 4]> {
        sets.iter().map(|&set| Self { set, next: 0 }).collect()
    }

    #[inline(always)]
    fn has(&mut self, member: Member<'_>) -> bool {
        let (SetView::Integers(integers), Member::Integer(integer)) = (self.set, member) else {
            return member.with_text(|text| self.set.contains_inlined(text));
        };
        let place = integers.search_from(self.next, integer);
        self.next = place.map_or_else(|index| index, |index| index + 1);
        place.is_ok()
    }
}

/// Whether looking for each of the first set's members in the others beats removing all of theirs.
///
/// Redis: the two ways give different encodings, so the line between them is where Redis draws it.
fn is_quicker_to_probe(sets: &[SetView<'_>]) -> bool {
    let lens = || sets.iter().map(|set| set.len() as u64).filter(|&len| len > 0);
    (sets[0].len() as u64).saturating_mul(lens().count() as u64) / 2 <= lens().sum()
}

fn is_intset(set: &SetView<'_>) -> bool {
    matches!(set, SetView::Integers(_))
}

fn from_integers(integers: Vec<i64>, rules: &Rules) -> Set {
    let mut set = Set::Integers(IntsetBuf::from_iter(integers));
    if set.view().len() > rules.limits.intset_entries {
        set.upgrade(rules);
    }
    set
}

fn union(sets: &[SetView<'_>], rules: &Rules) -> Set {
    let limits = &rules.limits;
    let (mut result, mut done) = (Set::empty(Box::default()), None);
    match sets.iter().enumerate().max_by_key(|(_, set)| set.len()) {
        // The result can only be a table, and a copy is the quickest start on one.
        Some((index, &SetView::Table(table)))
            if table.len() > limits.intset_entries.max(limits.set_entries) =>
        {
            (result, done) = (Set::Table(Box::new(table.clone())), Some(index));
        }
        _ if sets.iter().all(is_intset) => {
            let mut integers = Vec::new();
            sets.iter().for_each(|set| set.each(|member| integers.extend(member.integer())));
            return from_integers(integers, rules);
        }
        _ => {}
    }
    for (_, set) in sets.iter().enumerate().filter(|&(index, _)| Some(index) != done) {
        set.each(|member| _ = result.insert(member, rules));
    }
    result
}
