//! Reading a skiplist: ranks, ranges and scans.

use std::ops::Range;

use smallvec::SmallVec;

use super::branch::Branch;
use super::leaf::Leaf;
use super::{CACHED_LEN, Found, Place, SkipList};
use crate::value::Value;

impl SkipList {
    /// Follows the entries that `choose` picks from the top level down, and returns the leaf.
    #[inline]
    pub(super) fn descend(&self, mut choose: impl FnMut(&Branch) -> usize) -> u32 {
        let mut branch = &self.branches[self.root];
        loop {
            let child = branch.child(choose(branch));
            if branch.level == 0 {
                return child;
            }
            branch = &self.branches[child];
        }
    }

    /// The leaf where this member belongs.
    pub(super) fn leaf_for(&self, member: &[u8], score: f64) -> u32 {
        self.descend(|branch| branch.entry_for(member, score))
    }

    /// The leaf and position of the member at `rank`, which must exist.
    pub(super) fn locate(&self, mut rank: usize) -> (u32, usize) {
        let mut total = self.len;
        let leaf = self.descend(|branch| {
            let at;
            (at, rank) = branch.entry_at(rank, total);
            total = branch.span(at);
            at
        });
        (leaf, rank)
    }

    /// How many members are in the leaves before this one.
    #[inline]
    fn rank_of_leaf(&self, leaf: &Leaf) -> usize {
        let (mut rank, mut entry) = (0, leaf.parent);
        while entry != Place::NOWHERE {
            let branch = &self.branches[entry.node()];
            rank += branch.span_before(entry.slot());
            entry = branch.parent;
        }
        rank
    }

    #[inline]
    pub(crate) fn rank(&self, found: Found) -> usize {
        let leaf = &self.leaves[found.place.node()];
        leaf.position_of(found.place.slot()) + self.rank_of_leaf(leaf)
    }

    /// How many scores pass `before`, which must hold for the lowest ones only, and not for NaN.
    #[inline]
    pub(crate) fn count_where(&self, before: impl Fn(f64) -> bool) -> usize {
        let leaf = &self.leaves[self.descend(|branch| branch.last_where(&before))];
        leaf.prefetch_scores();
        self.rank_of_leaf(leaf) + leaf.count_where(before)
    }

    /// The rank that this member would have with this score.
    pub(crate) fn rank_for(&self, member: &[u8], score: f64) -> usize {
        let leaf = &self.leaves[self.leaf_for(member, score)];
        leaf.prefetch_scores();
        self.rank_of_leaf(leaf) + leaf.position_for(member, score)
    }

    /// The member at `rank`, which must exist, and its score.
    pub(crate) fn at(&self, rank: usize) -> (&[u8], f64) {
        let (leaf, at) = self.locate(rank);
        self.leaves[leaf].at(at)
    }

    /// The members at `ranks`, which must all exist: ascending, or descending if `REVERSE`.
    pub(crate) fn iter<const REVERSE: bool>(&self, ranks: Range<usize>) -> Iter<'_, REVERSE> {
        let (id, at) = match ranks.len() {
            0 => (self.descend(|_| 0), 0),
            _ => self.locate(if REVERSE { ranks.end - 1 } else { ranks.start }),
        };
        let iter = Iter { list: self, leaf: &self.leaves[id], at, left: ranks.len() };
        if self.len > CACHED_LEN && iter.left > 4 {
            iter.leaf.prefetch_scores();
            iter.leaf.prefetch_members();
            iter.prefetch_next();
        }
        iter
    }

    /// The leaf after this one, or before it if `REVERSE`. There must be one.
    fn neighbour<const REVERSE: bool>(&self, leaf: &Leaf) -> &Leaf {
        let mut entry = leaf.parent;
        let (mut branch, mut at) = loop {
            let branch = &self.branches[entry.node()];
            let at = if REVERSE { entry.slot().wrapping_sub(1) } else { entry.slot() + 1 };
            if at < branch.len() {
                break (branch, at);
            }
            entry = branch.parent;
        };
        while branch.level > 0 {
            branch = &self.branches[branch.child(at)];
            at = if REVERSE { branch.len() - 1 } else { 0 };
        }
        &self.leaves[branch.child(at)]
    }

    /// Visits about `count` members from `cursor` on, and returns the next cursor, if any.
    ///
    /// A cursor is a hash, and a scan starts at 0. However the list changes between calls, a
    /// member that is there throughout is visited exactly once.
    pub(crate) fn scan<'a>(
        &'a self,
        cursor: u32,
        count: usize,
        mut visit: impl FnMut(&'a [u8], f64),
    ) -> Option<u32> {
        // Collecting the places first lets the cache misses for their members overlap.
        let mut places = SmallVec::<[Place; 32]>::new();
        let next = self.index.scan(cursor, count, |place| places.push(place));
        for batch in places.chunks(32) {
            let read = |place: &Place| self.leaves[place.node()].in_slot(place.slot());
            let entries: SmallVec<[_; 32]> = batch.iter().map(read).collect();
            entries.into_iter().for_each(|(member, score)| visit(member, score));
        }
        next
    }
}

/// Members and their scores, in order or in reverse.
pub(crate) struct Iter<'a, const REVERSE: bool> {
    list: &'a SkipList,
    leaf: &'a Leaf,
    /// The next position, which is outside the leaf once that is used up.
    at: usize,
    left: usize,
}

impl<const REVERSE: bool> Iter<'_, REVERSE> {
    /// Copies out all that is left, which is quicker than copying what `next` returns.
    pub(crate) fn copy(mut self) -> Vec<(Value, f64)> {
        let mut copies = Vec::with_capacity(self.left);
        while self.left > 0 {
            if self.at >= self.leaf.len() {
                self.enter_next_leaf();
            }
            let (leaf, first, count) = (self.leaf, self.at, self.left.min(self.left_in_leaf()));
            let position = |step| if REVERSE { first - step } else { first + step };
            copies.extend((0..count).map(|step| leaf.copy_at(position(step))));
            (self.at, self.left) = (usize::MAX, self.left - count);
        }
        copies
    }

    fn left_in_leaf(&self) -> usize {
        if REVERSE { self.at + 1 } else { self.leaf.len() - self.at }
    }

    fn enter_next_leaf(&mut self) {
        self.leaf = self.list.neighbour::<REVERSE>(self.leaf);
        self.at = if REVERSE { self.leaf.len() - 1 } else { 0 };
        if self.list.len > CACHED_LEN {
            self.prefetch_next();
        }
    }

    fn prefetch_next(&self) {
        if self.left > self.left_in_leaf() {
            let next = self.list.neighbour::<REVERSE>(self.leaf);
            next.prefetch_scores();
            next.prefetch_members();
        }
    }
}

impl<'a, const REVERSE: bool> Iterator for Iter<'a, REVERSE> {
    type Item = (&'a [u8], f64);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.left == 0 {
            return None;
        }
        if self.at >= self.leaf.len() {
            self.enter_next_leaf();
        }
        let entry = self.leaf.at(self.at);
        self.at = if REVERSE { self.at.wrapping_sub(1) } else { self.at + 1 };
        self.left -= 1;
        Some(entry)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}
