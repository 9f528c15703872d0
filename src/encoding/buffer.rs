//! A run of bytes with room to grow at both ends, for listpacks and the nodes of quicklists.
//!
//! ```text
//! | room | bytes in use | room |
//!        '- start       '- end
//! ```
//!
//! The room in front lets the first bytes come and go without moving the rest.

use std::mem;
use std::ops::Range;

use crate::end::End;

/// The most room that [`Buffer::splice`] adds beyond what it needs.
const MAX_SPLICE_ROOM: usize = 4096;

/// It is under 4 GiB, room included. What the room holds does not matter.
#[derive(Clone, Debug, Default)]
pub(super) struct Buffer {
    allocation: Box<[u8]>,
    start: u32,
    end: u32,
}

impl Buffer {
    /// The first `len` bytes of `allocation` are in use.
    #[inline]
    pub(super) fn new(allocation: Box<[u8]>, len: usize) -> Self {
        debug_assert!(len <= allocation.len() && u32::try_from(allocation.len()).is_ok());
        Self { allocation, start: 0, end: len as u32 }
    }

    #[inline]
    pub(super) fn into_allocation(self) -> Box<[u8]> {
        self.allocation
    }

    /// The bytes with the room around them. [`Buffer::span`] says which are in use.
    #[inline]
    pub(super) fn allocation(&self) -> &[u8] {
        &self.allocation
    }

    #[inline]
    pub(super) fn span(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub(super) fn as_slice(&self) -> &[u8] {
        &self.allocation[self.span()]
    }

    #[inline]
    pub(super) fn as_mut_slice(&mut self) -> &mut [u8] {
        let span = self.span();
        &mut self.allocation[span]
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.allocation.len()
    }

    #[inline]
    pub(super) fn room(&self, end: End) -> usize {
        match end {
            End::Front => self.start as usize,
            End::Back => self.capacity() - self.end as usize,
        }
    }

    /// Moves the end, and returns the bytes in use together with the room after them.
    #[inline]
    pub(super) fn set_len(&mut self, len: usize) -> &mut [u8] {
        debug_assert!(self.start as usize + len <= self.capacity());
        self.end = self.start + len as u32;
        &mut self.allocation[self.start as usize..]
    }

    /// Takes `count` bytes of the room at `end`, for the caller to fill.
    #[inline]
    pub(super) fn extend(&mut self, end: End, count: usize) -> &mut [u8] {
        debug_assert!(count <= self.room(end));
        let start = match end {
            End::Front => {
                self.start -= count as u32;
                self.start
            }
            End::Back => {
                self.end += count as u32;
                self.end - count as u32
            }
        };
        &mut self.allocation[start as usize..start as usize + count]
    }

    /// Turns `count` bytes at `end` back into room.
    #[inline]
    pub(super) fn release(&mut self, end: End, count: usize) {
        debug_assert!(count <= self.len());
        match end {
            End::Front => self.start += count as u32,
            End::Back => self.end -= count as u32,
        }
    }

    /// Sees to it that there is `room` at `end`.
    pub(super) fn reserve(&mut self, end: End, room: usize) {
        if self.room(end) < room {
            // Keeping some at the other end stops pushes to both from taking it from each other.
            let other = self.room(end.opposite()).min(self.len() / 2);
            self.relocate(if end == End::Front { room } else { other }, room + self.len() + other);
        }
    }

    /// Gives up all room, if it is more than an eighth.
    pub(super) fn trim(&mut self) {
        if self.capacity() > self.len() + self.len() / 8 + 16 {
            self.relocate(0, self.len());
        }
    }

    /// Moves the bytes in use to `start`, in an allocation of `capacity` bytes.
    pub(super) fn relocate(&mut self, start: usize, capacity: usize) {
        let (old, end) = (self.span(), start + self.len());
        assert!(end <= capacity && u32::try_from(capacity).is_ok(), "a buffer is under 4 GiB");
        let mut bytes = mem::take(&mut self.allocation).into_vec();
        if capacity > bytes.len() {
            bytes.reserve_exact(capacity - bytes.len());
            bytes.resize(capacity, 0);
        }
        if start != old.start {
            bytes.copy_within(old, start);
        }
        bytes.truncate(capacity);
        *self = Self { allocation: bytes.into(), start: start as u32, end: end as u32 };
    }

    pub(super) fn append(&mut self, other: &Self) {
        self.reserve(End::Back, other.len());
        self.extend(End::Back, other.len()).copy_from_slice(other.as_slice());
    }

    /// Cuts off and returns the bytes from `at` on.
    pub(super) fn split_off(&mut self, at: usize) -> Self {
        let tail = Self::new(self.as_slice()[at..].into(), self.len() - at);
        self.set_len(at);
        tail
    }

    /// Makes `range` into `count` bytes, for the caller to fill.
    pub(super) fn splice(&mut self, range: Range<usize>, count: usize) -> &mut [u8] {
        let (growth, len) = (count.saturating_sub(range.len()), self.len());
        if self.room(End::Back) < growth {
            self.reserve(End::Back, growth + MAX_SPLICE_ROOM.min(len / 16));
        }
        let bytes = self.set_len(len - range.len() + count);
        if count != range.len() {
            bytes.copy_within(range.end..len, range.start + count);
        }
        &mut bytes[range.start..][..count]
    }

    /// Closes up `gaps`, which ascend and do not overlap.
    pub(super) fn remove(&mut self, gaps: impl Iterator<Item = Range<usize>>) {
        let (mut gaps, bytes, mut removed) = (gaps.peekable(), self.as_mut_slice(), 0);
        while let Some(gap) = gaps.next() {
            removed += gap.len();
            let next = gaps.peek().map_or(bytes.len(), |next| next.start);
            bytes.copy_within(gap.end..next, gap.end - removed);
        }
        self.release(End::Back, removed);
    }
}
