//! One cache line of the table.

use std::iter;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use super::hash::Code;
use super::node::Node;
use crate::engine::sync::{AtomicPtr, AtomicU64};

pub(super) const LANES: usize = 7;
/// The lowest and the highest bit of each tag.
const LOW_BITS: u64 = 0x0001_0101_0101_0101;
const HIGH_BITS: u64 = LOW_BITS << 7;
const OVERFLOW_SHIFT: usize = 8 * LANES;
/// Set in the tag of a key that is not in its home bucket.
const DISPLACED: u8 = 0x80;
/// The bits of a tag that say which overflow bit is its key's.
const CLASS: u8 = 0x07;

/// The numbers of buckets that a table may have. Each is about a third more than the last.
pub(super) const SIZES: [u32; 64] = {
    let (mut sizes, mut at) = ([1; 64], 1);
    while at < sizes.len() {
        sizes[at] = sizes[at - 1] + sizes[at - 1] / 3 + 1;
        at += 1;
    }
    sizes
};

/// The bucket that a probe goes on to.
#[inline]
pub(super) fn after(at: usize, buckets: usize) -> usize {
    if at + 1 == buckets { 0 } else { at + 1 }
}

/// What a bucket knows of a key: seven bits of its code, and whether this is not its home.
#[derive(Clone, Copy)]
pub(super) struct Tag(u8);

impl Tag {
    #[inline]
    pub(super) fn at_home(code: Code) -> Self {
        Self((code.0 as u8 & !DISPLACED).max(1))
    }

    #[inline]
    pub(super) fn displaced(self) -> Self {
        Self(self.0 | DISPLACED)
    }

    #[inline]
    pub(super) fn is_displaced(self) -> bool {
        self.0 & DISPLACED != 0
    }

    #[inline]
    fn overflow_bit(self) -> u64 {
        1 << (OVERFLOW_SHIFT + usize::from(self.0 & CLASS))
    }
}

/// A tag for each lane, which is 0 if the lane is empty, and then eight overflow bits. Each is for
/// an eighth of the tags, and is set if a key with one of those may have gone past the bucket.
#[derive(Clone, Copy)]
pub(super) struct Tags(u64);

impl Tags {
    /// The lanes that may have this tag.
    #[inline]
    pub(super) fn matching(self, tag: Tag) -> impl Iterator<Item = usize> {
        lanes(zero_bytes(self.0 ^ (LOW_BITS * u64::from(tag.0))))
    }

    #[inline]
    pub(super) fn first_empty(self) -> Option<usize> {
        lanes(zero_bytes(self.0)).next()
    }

    #[inline]
    pub(super) fn full(self) -> impl Iterator<Item = usize> {
        let others = HIGH_BITS - LOW_BITS;
        lanes((((self.0 & others) + others) | self.0) & HIGH_BITS)
    }

    #[inline]
    pub(super) fn has_overflowed(self, tag: Tag) -> bool {
        self.0 & tag.overflow_bit() != 0
    }

    pub(super) fn has_any_overflowed(self) -> bool {
        self.0 >> OVERFLOW_SHIFT != 0
    }

    /// Whether the bucket before this one still needs the tag's overflow bit.
    pub(super) fn needs_overflow_before(self, tag: Tag) -> bool {
        let differences = self.0 ^ (LOW_BITS * u64::from(tag.displaced().0));
        zero_bytes(differences & (LOW_BITS * u64::from(DISPLACED | CLASS))) != 0
            || self.has_overflowed(tag)
    }
}

/// The high bit of each lane's byte that is 0. After the first, it may take a 1 for a 0.
#[inline]
fn zero_bytes(word: u64) -> u64 {
    word.wrapping_sub(LOW_BITS) & !word & HIGH_BITS
}

#[inline]
fn lanes(mut high_bits: u64) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        let lane = (high_bits != 0).then(|| high_bits.trailing_zeros() as usize / 8)?;
        high_bits &= high_bits - 1;
        Some(lane)
    })
}

/// Any thread may read it, and one at a time may change it.
#[repr(C, align(64))]
pub(super) struct Bucket<K, V> {
    tags: AtomicU64,
    nodes: [AtomicPtr<Node<K, V>>; LANES],
}

impl<K, V> Bucket<K, V> {
    pub(super) fn empty() -> Self {
        let nodes = std::array::from_fn(|_| AtomicPtr::new(ptr::null_mut()));
        Self { tags: AtomicU64::new(0), nodes }
    }

    #[inline]
    pub(super) fn tags(&self) -> Tags {
        Tags(self.tags.load(SeqCst))
    }

    #[inline]
    pub(super) fn node(&self, lane: usize) -> Option<NonNull<Node<K, V>>> {
        NonNull::new(self.nodes.get(lane)?.load(SeqCst))
    }

    /// The tag comes first, so that once one reader has seen the node, all do.
    #[inline]
    pub(super) fn fill(&self, lane: usize, tag: Tag, node: NonNull<Node<K, V>>) {
        self.change_tags(|tags| tags | u64::from(tag.0) << (8 * lane));
        self.replace(lane, node);
    }

    #[inline]
    pub(super) fn replace(&self, lane: usize, node: NonNull<Node<K, V>>) {
        self.nodes[lane].store(node.as_ptr(), Release);
    }

    /// Empties a lane, and returns the tag that it had.
    #[inline]
    pub(super) fn vacate(&self, lane: usize) -> Tag {
        let tag = Tag((self.tags.load(Relaxed) >> (8 * lane)) as u8);
        self.nodes[lane].store(ptr::null_mut(), Release);
        self.change_tags(|tags| tags ^ u64::from(tag.0) << (8 * lane));
        tag
    }

    #[inline]
    pub(super) fn set_overflow(&self, tag: Tag) {
        self.change_tags(|tags| tags | tag.overflow_bit());
    }

    pub(super) fn clear_overflow(&self, tag: Tag) {
        self.change_tags(|tags| tags & !tag.overflow_bit());
    }

    #[inline]
    fn change_tags(&self, change: impl FnOnce(u64) -> u64) {
        self.tags.store(change(self.tags.load(Relaxed)), Release);
    }
}
