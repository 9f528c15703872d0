//! The blocked skiplist behind large sorted sets: members in order of score, then of bytes.
//!
//! ```text
//! level 1   | *                         *             |       branches: for each node below,
//!             |                         |                     where it starts and how many
//! level 0   | *       *       *     | | *       *     |       members it spans
//!             |       |       |         |       |
//! leaves    |a b c| |d e f| |g h|     |i j k| |l m|   <-- index: hash -> (leaf, slot)
//! ```
//!
//! Every level is a row of packed nodes of up to 64 entries. Promotion is deterministic: a node
//! that fills up splits, and its new half gets an entry one level up. Searching therefore costs
//! what it does in a counted B+ tree.
//!
//! A member is stored once, in a slot of a leaf, and stays there until the leaf splits or merges.
//! The index leads straight to that slot, and every node knows its entry in the level above, so
//! finding a score, finding a rank and removing a member need no search from the top.
//!
//! Scores are never NaN.

mod branch;
mod index;
mod leaf;
mod levels;
mod slab;
#[cfg(test)]
mod tests;
mod walk;

use std::ops::Range;

use self::branch::Branch;
use self::index::{Index, Spot};
use self::leaf::Leaf;
use self::slab::Slab;
pub(crate) use self::walk::Iter;
use super::directory::top;
use super::hasher::Hasher;
use crate::bytes;
use crate::value::Value;

/// The most entries in a node.
const SLOTS: usize = 64;

/// Up to this many members, the nodes tend to be in the processor's cache already.
const CACHED_LEN: usize = 16 << 10;

/// One slot of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Place(u32);

impl Place {
    /// Above the top level, or between two leaves.
    const NOWHERE: Self = Self(u32::MAX - 1);

    #[inline]
    fn new(node: u32, slot: usize) -> Self {
        Self(node * SLOTS as u32 + slot as u32)
    }

    #[inline]
    fn node(self) -> u32 {
        self.0 / SLOTS as u32
    }

    #[inline]
    fn slot(self) -> usize {
        self.0 as usize % SLOTS
    }
}

/// Where a member is, until the list next changes.
#[derive(Clone, Copy)]
pub(crate) struct Found {
    spot: Spot,
    place: Place,
    pub(crate) score: f64,
}

/// Unique members, each with a score.
///
/// Methods that take a `hash` need the one that [`SkipList::hash`] gives for the member.
#[derive(Clone)]
pub(crate) struct SkipList {
    index: Index,
    hasher: Hasher,
    /// Only the one leaf of an empty list is ever empty.
    leaves: Slab<Leaf, 1024>,
    branches: Slab<Branch, 32>,
    /// The one branch of the top level.
    root: u32,
    len: usize,
    /// What the leaves and branches have allocated.
    node_bytes: usize,
}

impl SkipList {
    pub(crate) fn new(hasher: Hasher) -> Self {
        let (mut leaves, mut branches) = (Slab::new(), Slab::new());
        let mut node_bytes = 0;
        let leaf = leaves.insert(Leaf::new(0, 0, &mut node_bytes));
        let root = branches.insert(Branch::above(0, leaf, 0, &mut node_bytes));
        leaves[leaf].parent = Place::new(root, 0);
        Self { index: Index::new(), hasher, leaves, branches, root, len: 0, node_bytes }
    }

    /// Builds a list in O(n) from unique members that come in order.
    pub(crate) fn from_sorted<M: AsRef<[u8]>>(
        hasher: Hasher,
        entries: impl IntoIterator<Item = (M, f64)>,
    ) -> Self {
        let mut list = Self::new(hasher);
        let entries = entries.into_iter();
        let mut places = Vec::with_capacity(entries.size_hint().0);
        let mut last = list.branches[list.root].child(0);
        for (member, score) in entries {
            let member = member.as_ref();
            // Appending moves no member, so the index can wait.
            let place = list.link_at(last, list.leaves[last].len(), member, score);
            places.push((list.hash(member), place));
            last = place.node();
        }
        list.index = Index::build(&places);
        list
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The bytes that the list has allocated. O(1).
    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        self.node_bytes
            + self.index.heap_bytes()
            + self.leaves.heap_bytes()
            + self.branches.heap_bytes()
    }

    #[inline]
    pub(crate) fn hash(&self, member: &[u8]) -> u32 {
        top(self.hasher.hash(member))
    }

    #[inline(always)]
    pub(crate) fn find(&self, hash: u32, member: &[u8]) -> Option<Found> {
        self.index.find(
            hash,
            #[inline(always)]
            |spot, place| {
                let (stored, score) = self.leaves[place.node()].in_slot(place.slot());
                bytes::equal(stored, member).then_some(Found { spot, place, score })
            },
        )
    }

    #[inline(always)]
    pub(crate) fn get(&self, member: &[u8]) -> Option<Found> {
        self.find(self.hash(member), member)
    }

    /// Starts fetching what giving a member this score will need, so that the misses overlap.
    #[inline]
    pub(crate) fn prefetch(&self, hash: u32, score: f64) {
        if self.len > CACHED_LEN {
            self.index.prefetch(hash);
            self.leaves[self.descend(|branch| branch.last_where(|start| start < score))]
                .prefetch_scores();
        }
    }

    /// Adds a member, which must be absent.
    #[inline]
    pub(crate) fn insert(&mut self, hash: u32, member: &[u8], score: f64) {
        debug_assert!(!score.is_nan() && hash == self.hash(member));
        let place = self.link(member, score);
        self.index.insert(hash, place);
    }

    /// Gives the member that was found another score.
    #[inline]
    pub(crate) fn rescore(&mut self, found: Found, member: &[u8], score: f64) {
        let leaf = &mut self.leaves[found.place.node()];
        let at = leaf.position_of(found.place.slot());
        if !leaf.rescore_in_place(at, score) {
            // Meanwhile another member with the same hash may move into the old slot.
            self.index.set(found.spot, Place::NOWHERE);
            self.unlink(found.place.node(), at..at + 1);
            let place = self.link(member, score);
            self.index.set(found.spot, place);
        }
    }

    pub(crate) fn remove(&mut self, found: Found) {
        let at = self.leaves[found.place.node()].position_of(found.place.slot());
        self.index.remove(found.spot);
        self.unlink(found.place.node(), at..at + 1);
    }

    /// Removes and returns the member at `rank`, which must exist.
    pub(crate) fn take(&mut self, rank: usize) -> (Value, f64) {
        let (id, at) = self.locate(rank);
        let leaf = &self.leaves[id];
        // In a queue, the next to go is a neighbour.
        let next = if at == 0 { 1 } else { at - 1 };
        if self.len > CACHED_LEN && next < leaf.len() {
            self.index.prefetch(self.hash(leaf.at(next).0));
        }
        let (taken, place) = (leaf.copy_at(at), Place::new(id, leaf.slot_at(at)));
        self.index.remove(self.index.spot_of(self.hash(leaf.at(at).0), place));
        self.unlink(id, at..at + 1);
        taken
    }

    /// Removes the members at `ranks`, which must all exist, a leaf at a time.
    pub(crate) fn remove_ranks(&mut self, ranks: Range<usize>) {
        let mut left = ranks.len();
        while left > 0 {
            let (id, start) = self.locate(ranks.start);
            let positions = start..self.leaves[id].len().min(start + left);
            left -= positions.len();
            for (hash, slot) in self.hashes(id, positions.clone()) {
                self.index.remove(self.index.spot_of(hash, Place::new(id, slot.into())));
            }
            self.unlink(id, positions);
        }
    }
}
