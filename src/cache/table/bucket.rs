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
const MOST_OVERFLOWS: u64 = 0xf;

/// The numbers of buckets that a table may have. Each is about a third more than the last.
pub(super) static SIZES: [u32; 64] = {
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

/// A byte for each lane, which is 0 if the lane is empty, and then two overflow counts of four bits.
/// Each is for half of the codes, so that fewer probes go on.
#[derive(Clone, Copy)]
pub(super) struct Tags(u64);

impl Tags {
    /// The lanes that may hold this code.
    #[inline]
    pub(super) fn matching(self, code: Code) -> impl Iterator<Item = usize> {
        lanes(zero_bytes(self.0 ^ (LOW_BITS * u64::from(code.tag()))))
    }

    #[inline]
    pub(super) fn full(self) -> impl Iterator<Item = usize> {
        lanes(zero_bytes(self.0) ^ HIGH_BITS)
    }

    #[inline]
    pub(super) fn first_empty(self) -> Option<usize> {
        lanes(zero_bytes(self.0)).next()
    }

    #[inline]
    pub(super) fn has_overflowed(self, code: Code) -> bool {
        self.0 & MOST_OVERFLOWS << overflow_shift(code) != 0
    }

    pub(super) fn has_any_overflowed(self) -> bool {
        self.0 >> OVERFLOW_SHIFT != 0
    }
}

#[inline]
fn overflow_shift(code: Code) -> usize {
    OVERFLOW_SHIFT + 4 * code.half()
}

/// The high bit of each lane's byte that is 0.
#[inline]
fn zero_bytes(word: u64) -> u64 {
    let others = HIGH_BITS - LOW_BITS;
    !(((word & others) + others) | word) & HIGH_BITS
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
    pub(super) fn fill(&self, lane: usize, code: Code, node: NonNull<Node<K, V>>) {
        self.change_tags(|tags| tags | u64::from(code.tag()) << (8 * lane));
        self.replace(lane, node);
    }

    #[inline]
    pub(super) fn replace(&self, lane: usize, node: NonNull<Node<K, V>>) {
        self.nodes[lane].store(node.as_ptr(), Release);
    }

    #[inline]
    pub(super) fn vacate(&self, lane: usize) {
        self.nodes[lane].store(ptr::null_mut(), Release);
        self.change_tags(|tags| tags & !(0xff << (8 * lane)));
    }

    /// Counts a key that goes past, or with -1 one that has left. A count that fills up stays for good.
    #[inline]
    pub(super) fn count_overflow(&self, code: Code, change: i64) {
        self.change_tags(|tags| match tags >> overflow_shift(code) & MOST_OVERFLOWS {
            MOST_OVERFLOWS => tags,
            _ => tags.wrapping_add_signed(change << overflow_shift(code)),
        });
    }

    #[inline]
    fn change_tags(&self, change: impl FnOnce(u64) -> u64) {
        self.tags.store(change(self.tags.load(Relaxed)), Release);
    }
}
