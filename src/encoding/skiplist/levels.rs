//! Keeping the levels in shape as members come and go: spans, splits and merges.

use std::ops::Range;

use smallvec::SmallVec;

use super::branch::{Branch, Start};
use super::leaf::{Leaf, stride_for};
use super::{Place, SLOTS, SkipList};

/// Neighbours merge when they have no more entries than this between them.
const MERGED: usize = 54;

impl SkipList {
    /// Puts a member in its leaf, but not in the index.
    pub(super) fn link(&mut self, member: &[u8], score: f64) -> Place {
        let id = self.leaf_for(member, score);
        let leaf = &self.leaves[id];
        if self.len > super::CACHED_LEN {
            leaf.prefetch_scores();
        }
        self.link_at(id, leaf.position_for(member, score), member, score)
    }

    #[inline(always)]
    pub(super) fn link_at(
        &mut self,
        mut id: u32,
        mut at: usize,
        member: &[u8],
        score: f64,
    ) -> Place {
        if self.leaves[id].len() == SLOTS {
            (id, at) = self.split_leaf(id, at, (member, score));
        }
        let leaf = &mut self.leaves[id];
        let slot = leaf.insert(at, member, score, &mut self.node_bytes);
        let parent = leaf.parent;
        self.count(parent, 1);
        Place::new(id, slot)
    }

    /// Takes members out of their leaf, but not out of the index. No index entry moves.
    pub(super) fn unlink(&mut self, id: u32, positions: Range<usize>) {
        let (leaf, removed) = (&mut self.leaves[id], positions.len());
        leaf.remove(positions, &mut self.node_bytes);
        let (parent, len) = (leaf.parent, leaf.len());
        self.count(parent, -(removed as isize));
        let (branch, at) = (&self.branches[parent.node()], parent.slot());
        let with_previous = (at > 0) & (len + branch.span(at.wrapping_sub(1)) <= MERGED);
        let with_next = (at + 1 < branch.len()) & (len + branch.span(at + 1) <= MERGED);
        if len == 0 {
            self.drop_leaf(id);
        } else if with_previous | with_next {
            self.merge_leaves(parent.node(), at - usize::from(with_previous));
        }
    }

    /// Adds to the length, and to every span from `entry` up.
    #[inline]
    fn count(&mut self, mut entry: Place, change: isize) {
        self.len = self.len.wrapping_add_signed(change);
        while entry != Place::NOWHERE {
            let branch = &mut self.branches[entry.node()];
            branch.add_to_span(entry.slot(), change);
            entry = branch.parent;
        }
    }

    /// The hashes and slots of some of a leaf's members. Starts fetching their index entries.
    pub(super) fn hashes(&self, id: u32, positions: Range<usize>) -> SmallVec<[(u32, u8); SLOTS]> {
        let leaf = &self.leaves[id];
        let hash_of = |at| {
            let hash = self.hash(leaf.at(at).0);
            self.index.prefetch(hash);
            (hash, leaf.slot_at(at) as u8)
        };
        positions.map(hash_of).collect()
    }

    /// Moves the members of `source` from position `first` on to position `to` of `target`.
    fn move_members(&mut self, source: u32, first: usize, target: u32, to: usize) {
        let positions = first..self.leaves[source].len();
        let hashes = self.hashes(source, positions.clone());
        let mut taken = self.leaves.take(source);
        let leaf = &mut self.leaves[target];
        for (moved, &(hash, slot)) in hashes.iter().enumerate() {
            let spot = self.index.spot_of(hash, Place::new(source, slot.into()));
            let slot = leaf.adopt(to + moved, &mut taken, first + moved, &mut self.node_bytes);
            self.index.set(spot, Place::new(target, slot));
        }
        leaf.end_run();
        taken.remove(positions, &mut self.node_bytes);
        self.leaves.put_back(source, taken);
    }

    /// Splits a full leaf, and returns the leaf and position where `new` now belongs.
    #[cold]
    fn split_leaf(&mut self, id: u32, at: usize, new: (&[u8], f64)) -> (u32, usize) {
        let leaf = &self.leaves[id];
        let (cut, parent) = (leaf.cut_for(at), leaf.parent);
        let (start, slots, stride) = if cut == SLOTS {
            (Start::between(leaf.at(cut - 1), new), SLOTS, stride_for(new.0))
        } else {
            leaf.prefetch_members();
            let below = if at == cut { new } else { leaf.at(cut - 1) };
            let stride = (cut..SLOTS).map(|at| stride_for(leaf.at(at).0)).max().unwrap_or(1);
            (Start::between(below, leaf.at(cut)), SLOTS * 3 / 4, stride)
        };
        let upper = self.leaves.insert(Leaf::new(slots, stride, &mut self.node_bytes));
        assert!(upper < Place::NOWHERE.node(), "a sorted set has too many members");
        self.move_members(id, cut, upper, 0);
        self.leaves[id].end_run();
        self.promote(parent, start, upper, SLOTS - cut);
        if at > cut || cut == SLOTS { (upper, at - cut) } else { (id, at) }
    }

    /// Gives an entry to a node that has split off the one at `entry`, with `span` of its members.
    fn promote(&mut self, entry: Place, start: Start, node: u32, span: usize) {
        let (id, at) = (entry.node(), entry.slot());
        let branch = &mut self.branches[id];
        branch.add_to_span(at, -(span as isize));
        branch.insert(at + 1, start, node, span, &mut self.node_bytes);
        self.claim_children(id, at + 1);
        if self.branches[id].len() == SLOTS {
            self.split_branch(id);
        }
    }

    fn split_branch(&mut self, id: u32) {
        if id == self.root {
            let root =
                Branch::above(self.branches[id].level + 1, id, self.len, &mut self.node_bytes);
            self.root = self.branches.insert(root);
            self.claim_children(self.root, 0);
        }
        let mut upper = self.branches[id].split_off();
        let start = upper.replace_start(0, Start::default(), &mut self.node_bytes);
        let span = upper.span_before(upper.len());
        let upper = self.branches.insert(upper);
        self.claim_children(upper, 0);
        self.promote(self.branches[id].parent, start, upper, span);
    }

    /// Tells a branch's children from `first` on where their entries are.
    fn claim_children(&mut self, id: u32, first: usize) {
        for at in first..self.branches[id].len() {
            let (child, entry) = (self.branches[id].child(at), Place::new(id, at));
            match self.branches[id].level {
                0 => self.leaves[child].parent = entry,
                _ => self.branches[child].parent = entry,
            }
        }
    }

    #[cold]
    fn drop_leaf(&mut self, id: u32) {
        if self.len > 0 {
            let leaf = self.leaves.remove(id);
            self.demote(leaf.parent);
            leaf.free(&mut self.node_bytes);
            self.compact();
        }
    }

    /// Merges the leaves at entries `at` and `at + 1` of a branch. The smaller one moves.
    #[cold]
    fn merge_leaves(&mut self, id: u32, at: usize) {
        let branch = &mut self.branches[id];
        let (lower, upper) = (branch.child(at), branch.child(at + 1));
        let (lower_len, upper_len) = (branch.span(at), branch.span(at + 1));
        let (kept, gone, to) =
            if lower_len < upper_len { (upper, lower, 0) } else { (lower, upper, lower_len) };
        branch.add_to_span(at, upper_len as isize);
        branch.set_child(at, kept);
        self.move_members(gone, 0, kept, to);
        self.leaves[kept].parent = Place::new(id, at);
        self.leaves.remove(gone).free(&mut self.node_bytes);
        self.demote(Place::new(id, at + 1));
        self.compact();
    }

    /// Removes the entry of a node that is gone, and whose members are counted elsewhere.
    fn demote(&mut self, entry: Place) {
        let id = entry.node();
        self.branches[id].remove(entry.slot(), &mut self.node_bytes);
        self.claim_children(id, entry.slot());
        let (len, parent) = (self.branches[id].len(), self.branches[id].parent);
        if id == self.root {
            return self.lower_root();
        }
        if len == 0 {
            self.branches.remove(id);
            return self.demote(parent);
        }
        let (above, at) = (&self.branches[parent.node()], parent.slot());
        let fits =
            |at: usize| at < above.len() && len + self.branches[above.child(at)].len() <= MERGED;
        if at > 0 && fits(at - 1) {
            self.merge_branches(parent.node(), at - 1);
        } else if fits(at + 1) {
            self.merge_branches(parent.node(), at);
        }
    }

    /// Merges the branches at entries `at` and `at + 1` of the branch above them.
    fn merge_branches(&mut self, id: u32, at: usize) {
        let above = &mut self.branches[id];
        let (lower, upper) = (above.child(at), above.child(at + 1));
        let start = above.replace_start(at + 1, Start::default(), &mut self.node_bytes);
        above.add_to_span(at, above.span(at + 1) as isize);
        let mut upper = self.branches.remove(upper);
        upper.replace_start(0, start, &mut self.node_bytes);
        let first = self.branches[lower].len();
        self.branches[lower].append(&mut upper, 0);
        self.claim_children(lower, first);
        self.demote(Place::new(id, at + 1));
    }

    /// Drops the top levels that have nothing to skip.
    fn lower_root(&mut self) {
        while self.branches[self.root].len() == 1 && self.branches[self.root].level > 0 {
            let mut old = self.branches.remove(self.root);
            self.root = old.child(0);
            self.branches[self.root].parent = Place::NOWHERE;
            old.remove(0, &mut self.node_bytes);
        }
    }

    /// Lets the slabs shrink, and follows the nodes that this renumbers.
    fn compact(&mut self) {
        while let Some((old, id)) = self.leaves.compact() {
            let parent = self.leaves[id].parent;
            self.branches[parent.node()].set_child(parent.slot(), id);
            for (hash, slot) in self.hashes(id, 0..self.leaves[id].len()) {
                let spot = self.index.spot_of(hash, Place::new(old, slot.into()));
                self.index.set(spot, Place::new(id, slot.into()));
            }
        }
        while let Some((_, id)) = self.branches.compact() {
            match self.branches[id].parent {
                Place::NOWHERE => self.root = id,
                parent => self.branches[parent.node()].set_child(parent.slot(), id),
            }
            self.claim_children(id, 0);
        }
    }
}
