//! A node of the bottom level, which holds the members.
//!
//! ```text
//! order    | 2 | 0 | 1 | 3 | 4 | ...            slots by position; past `len`, the free ones
//! scores   | 5.0       | 7.5       | 1.0       | ...                     by slot
//! members  | 3 b o b _ | 4 c l e o | 2 a l _ _ | ...                     by slot
//!          '- stride --'
//! ```
//!
//! A member keeps its *slot*, while its *position* in the order changes as others come and go.
//! Slots are as wide as the leaf's longest member, so one is found by arithmetic, and there are
//! no holes to compact. A member past [`MAX_INLINE`] bytes has an allocation of its own.
//!
//! Methods that take `node_bytes` add to it what they allocate, and subtract what they free.

use std::mem;
use std::ops::Range;

use super::{Place, SLOTS};
use crate::bytes;
use crate::prefetch::prefetch;
use crate::simd::U8x16;
use crate::value::Value;

const MAX_INLINE: usize = 64;
/// In place of a length: the member is in `long`.
const LONG: u8 = u8::MAX;
/// This many inserts, each just after the one before, suggest that more will follow.
const ASCENDING_RUN: u8 = 24;

#[derive(Clone)]
#[repr(C)] // What a search needs comes first.
struct Head {
    order: [u8; SLOTS],
    scores: [f64; SLOTS],
    long: Vec<Box<[u8]>>,
}

#[derive(Clone)]
pub(super) struct Leaf {
    head: Box<Head>,
    members: Box<[u8]>,
    pub(super) parent: Place,
    len: u8,
    stride: u8,
    /// The position after the latest insert, and how many in a row have ascended to it.
    run_end: u8,
    run_len: u8,
}

/// The bytes of a slot that can hold `member`.
#[inline]
pub(super) fn stride_for(member: &[u8]) -> usize {
    if member.len() > MAX_INLINE { 1 } else { 1 + member.len() }
}

impl Leaf {
    pub(super) fn new(slots: usize, stride: usize, node_bytes: &mut usize) -> Self {
        let order = std::array::from_fn(|slot| slot as u8);
        let head = Box::new(Head { order, scores: [0.0; SLOTS], long: Vec::new() });
        let members = vec![0; slots * stride].into();
        *node_bytes += size_of::<Head>() + slots * stride;
        let stride = stride.max(1) as u8;
        Self { head, members, parent: Place::NOWHERE, len: 0, stride, run_end: 0, run_len: 0 }
    }

    /// Drops a leaf that has been emptied.
    pub(super) fn free(self, node_bytes: &mut usize) {
        *node_bytes -= size_of::<Head>() + self.members.len() + size_of_val(&*self.head.long);
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len.into()
    }

    #[inline]
    pub(super) fn slot_at(&self, at: usize) -> usize {
        usize::from(self.head.order[at % SLOTS]) % SLOTS
    }

    #[inline]
    fn score_at(&self, at: usize) -> f64 {
        self.head.scores[self.slot_at(at)]
    }

    #[inline]
    pub(super) fn at(&self, at: usize) -> (&[u8], f64) {
        self.in_slot(self.slot_at(at))
    }

    #[inline]
    pub(super) fn in_slot(&self, slot: usize) -> (&[u8], f64) {
        let start = slot * usize::from(self.stride);
        let member = match self.members[start] {
            LONG => &self.head.long[slot],
            len => &self.members[start + 1..start + 1 + usize::from(len)],
        };
        (member, self.head.scores[slot])
    }

    #[inline(always)]
    pub(super) fn copy_at(&self, at: usize) -> (Value, f64) {
        let slot = self.slot_at(at);
        let member = match self.members[slot * usize::from(self.stride)..].split_first() {
            Some((&len, rest)) if len != LONG => Value::copy_at(rest, 0, len.into()),
            _ => Value::copy_from(&self.head.long[slot]),
        };
        (member, self.head.scores[slot])
    }

    #[inline]
    pub(super) fn position_of(&self, slot: usize) -> usize {
        let wanted = U8x16::splat(slot as u8);
        let mut matches = 0;
        for (at, &part) in self.head.order.as_chunks().0.iter().enumerate() {
            matches |= u64::from(U8x16::new(part).equal_lanes(wanted)) << (at * 16);
        }
        matches.trailing_zeros() as usize
    }

    /// How many scores pass `before`, which must hold for the lowest ones only.
    #[inline]
    pub(super) fn count_where(&self, before: impl Fn(f64) -> bool) -> usize {
        self.count_positions(|at| before(self.score_at(at)))
    }

    /// How many positions pass `before`, which must hold for the first ones only.
    ///
    /// Two rounds of independent comparisons wait less than six that depend on each other.
    #[inline]
    fn count_positions(&self, before: impl Fn(usize) -> bool) -> usize {
        let Some(last) = self.len().checked_sub(1) else { return 0 };
        let passes = |at: usize| usize::from(before(at.min(last)));
        let group = 8 * (1..8).map(|group| passes(group * 8 - 1)).sum::<usize>();
        (group + (0..8).map(|at| passes(group + at)).sum::<usize>()).min(self.len())
    }

    /// How many members come before this one.
    #[inline(always)]
    pub(super) fn position_for(&self, member: &[u8], score: f64) -> usize {
        if self.score_at(0) != score {
            let start = self.count_where(|other| other < score);
            if start == self.len() || self.score_at(start) != score {
                return start;
            }
        }
        self.position_among_ties(member, score)
    }

    fn position_among_ties(&self, member: &[u8], score: f64) -> usize {
        let member_prefix = sort_prefix(member);
        let start = self.count_positions(|at| {
            let (other, other_score) = self.at(at);
            (other_score < score) | ((other_score == score) & (sort_prefix(other) < member_prefix))
        });
        if start == self.len() || sort_prefix(self.at(start).0) != member_prefix {
            return start;
        }
        let rest = &self.head.order[start..self.len()];
        start
            + rest.partition_point(|&slot| {
                let (other, other_score) = self.in_slot(slot.into());
                other_score == score && other < member
            })
    }

    #[inline]
    pub(super) fn prefetch_scores(&self) {
        prefetch(&self.head.order);
        self.head.scores.iter().step_by(8).for_each(prefetch);
        prefetch(&self.head.long);
    }

    #[inline]
    pub(super) fn prefetch_members(&self) {
        self.members.iter().step_by(64).for_each(prefetch);
    }

    /// Changes the score at a position, if that plainly leaves the order as it is.
    #[inline]
    pub(super) fn rescore_in_place(&mut self, at: usize, score: f64) -> bool {
        let old = self.score_at(at);
        let above_previous =
            (score > old) | ((at > 0) & (self.score_at(at.wrapping_sub(1)) < score));
        let below_next = (score < old) | ((at + 1 < self.len()) & (score < self.score_at(at + 1)));
        let stays = above_previous & below_next;
        if stays {
            self.head.scores[self.slot_at(at)] = score;
        }
        stays
    }

    /// Adds a member at a position, and returns its slot. The leaf must not be full.
    #[inline(always)]
    pub(super) fn insert(
        &mut self,
        at: usize,
        member: &[u8],
        score: f64,
        node_bytes: &mut usize,
    ) -> usize {
        debug_assert!(at <= self.len() && self.len() < SLOTS);
        let (len, slot) = (self.len(), self.slot_at(self.len()));
        let stride = usize::from(self.stride);
        if stride_for(member) > stride || (slot + 1) * stride > self.members.len() {
            self.make_room(slot, stride_for(member), node_bytes);
        }
        let start = slot * usize::from(self.stride);
        if member.len() > MAX_INLINE {
            self.members[start] = LONG;
            self.store_long(slot, member.into(), node_bytes);
        } else {
            self.members[start] = member.len() as u8;
            bytes::copy(&mut self.members[start + 1..start + 1 + member.len()], member);
        }
        self.head.scores[slot] = score;
        self.head.order.copy_within(at..len, at + 1);
        self.head.order[at] = slot as u8;
        self.len += 1;
        debug_assert!(at == 0 || self.score_at(at - 1) <= score, "scores ascend");
        self.run_len =
            if at == usize::from(self.run_end) { self.run_len.saturating_add(1) } else { 0 };
        self.run_end = at as u8 + 1;
        slot
    }

    #[cold]
    fn store_long(&mut self, slot: usize, member: Box<[u8]>, node_bytes: &mut usize) {
        let long = &mut self.head.long;
        *node_bytes +=
            member.len() + (slot + 1).saturating_sub(long.len()) * size_of::<Box<[u8]>>();
        long.resize_with(long.len().max(slot + 1), Box::default);
        long[slot] = member;
    }

    /// Makes `slot` exist, and be at least `stride` bytes wide.
    #[cold]
    fn make_room(&mut self, slot: usize, stride: usize, node_bytes: &mut usize) {
        let old_stride = usize::from(self.stride);
        let stride = stride.max(old_stride);
        let slots = (slot + 1).next_multiple_of(16).max(self.members.len() / old_stride);
        let old = mem::replace(&mut self.members, vec![0; slots * stride].into());
        if stride == old_stride {
            self.members[..old.len()].copy_from_slice(&old);
        } else {
            for (to, from) in self.members.chunks_mut(stride).zip(old.chunks(old_stride)) {
                bytes::copy(&mut to[..old_stride], from);
            }
        }
        self.stride = stride as u8;
        *node_bytes += self.members.len() - old.len();
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, positions: Range<usize>, node_bytes: &mut usize) {
        let (len, head) = (self.len(), &mut *self.head);
        if !head.long.is_empty() {
            for &slot in &head.order[positions.clone()] {
                *node_bytes -=
                    head.long.get_mut(usize::from(slot)).map_or(0, |it| mem::take(it).len());
            }
        }
        if positions.len() == 1 {
            let slot = head.order[positions.start];
            head.order.copy_within(positions.end..len, positions.start);
            head.order[len - 1] = slot;
        } else {
            head.order[positions.start..len].rotate_left(positions.len());
        }
        self.len -= positions.len() as u8;
    }

    /// Copies the member at position `from` of `source` to position `to`, and returns its slot.
    /// A long member is taken, so the caller must go on to remove it from `source`.
    pub(super) fn adopt(
        &mut self,
        to: usize,
        source: &mut Self,
        from: usize,
        node_bytes: &mut usize,
    ) -> usize {
        let (member, score) = source.at(from);
        if member.len() <= MAX_INLINE {
            return self.insert(to, member, score, node_bytes);
        }
        let (old_slot, slot) = (source.slot_at(from), self.insert(to, &[], score, node_bytes));
        let member = mem::take(&mut source.head.long[old_slot]);
        *node_bytes -= member.len();
        self.members[slot * usize::from(self.stride)] = LONG;
        self.store_long(slot, member, node_bytes);
        slot
    }

    /// Where to split this full leaf, for an insert at position `at`.
    ///
    /// An ascending run never comes back to what it has passed, so that part is left full.
    pub(super) fn cut_for(&self, at: usize) -> usize {
        let ascending = at == usize::from(self.run_end) && self.run_len >= ASCENDING_RUN;
        if ascending { at.max(SLOTS / 2) } else { SLOTS / 2 }
    }

    /// Forgets the order of recent inserts.
    pub(super) fn end_run(&mut self) {
        self.run_len = 0;
    }
}

/// The first 16 bytes, padded with zeros, as a number. Where two differ, they give the order.
#[inline]
pub(super) fn sort_prefix(bytes: &[u8]) -> u128 {
    bytes::padded(bytes).swap_bytes()
}
