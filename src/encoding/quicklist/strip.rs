//! A run of bytes with room to grow at both ends.

use std::ops::Range;

use crate::end::End;

#[derive(Clone, Debug, Default)]
pub(super) struct Strip {
    buffer: Box<[u8]>,
    start: usize,
    end: usize,
}

impl Strip {
    pub(super) fn copy_of(bytes: &[u8]) -> Self {
        Self { buffer: bytes.into(), start: 0, end: bytes.len() }
    }

    /// The bytes with the room around them. [`Strip::span`] says which are in use.
    #[inline(always)]
    pub(super) fn buffer(&self) -> &[u8] {
        &self.buffer
    }

    #[inline(always)]
    pub(super) fn span(&self) -> Range<usize> {
        self.start..self.end
    }

    #[inline(always)]
    pub(super) fn as_slice(&self) -> &[u8] {
        &self.buffer[self.span()]
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.end - self.start
    }

    #[inline(always)]
    pub(super) fn room(&self, end: End) -> usize {
        match end {
            End::Front => self.start,
            End::Back => self.buffer.len() - self.end,
        }
    }

    /// Takes `count` bytes of the room at `end`, for the caller to fill.
    #[inline(always)]
    pub(super) fn extend(&mut self, end: End, count: usize) -> &mut [u8] {
        match end {
            End::Front => {
                self.start -= count;
                &mut self.buffer[self.start..][..count]
            }
            End::Back => {
                self.end += count;
                &mut self.buffer[self.end - count..self.end]
            }
        }
    }

    /// Turns `count` bytes at `end` back into room.
    #[inline(always)]
    pub(super) fn release(&mut self, end: End, count: usize) {
        match end {
            End::Front => self.start += count,
            End::Back => self.end -= count,
        }
    }

    /// Sees to it that there is `room` at `end`.
    pub(super) fn reserve(&mut self, end: End, room: usize) {
        if self.room(end) < room {
            // Keeping some at the other end stops pushes to both from taking it from each other.
            let other = self.room(end.opposite()).min(self.len() / 2);
            match end {
                End::Front => self.reallocate(room, other),
                End::Back => self.reallocate(other, room),
            }
        }
    }

    /// Gives up all room, if it is more than an eighth.
    pub(super) fn trim(&mut self) {
        if self.buffer.len() > self.len() + self.len() / 8 + 16 {
            self.reallocate(0, 0);
        }
    }

    fn reallocate(&mut self, front: usize, back: usize) {
        let end = front + self.len();
        let mut buffer = vec![0; end + back].into_boxed_slice();
        buffer[front..end].copy_from_slice(self.as_slice());
        *self = Self { buffer, start: front, end };
    }

    pub(super) fn append(&mut self, other: &Self) {
        self.reserve(End::Back, other.len());
        self.extend(End::Back, other.len()).copy_from_slice(other.as_slice());
    }

    /// Cuts off and returns the bytes from `at` on.
    pub(super) fn split_off(&mut self, at: usize) -> Self {
        let tail = Self::copy_of(&self.as_slice()[at..]);
        self.end = self.start + at;
        tail
    }

    /// Makes `range` into `count` bytes, for the caller to fill.
    pub(super) fn splice(&mut self, range: Range<usize>, count: usize) -> &mut [u8] {
        let growth = count.saturating_sub(range.len());
        if self.room(End::Back) < growth {
            self.reserve(End::Back, growth + self.len() / 16);
        }
        let start = self.start + range.start;
        if count != range.len() {
            self.buffer.copy_within(self.start + range.end..self.end, start + count);
            self.end = self.end - range.len() + count;
        }
        &mut self.buffer[start..start + count]
    }

    /// Closes up `gaps`, which ascend and do not overlap.
    pub(super) fn remove(&mut self, gaps: impl Iterator<Item = Range<usize>>) {
        let (mut gaps, len, mut removed) = (gaps.peekable(), self.len(), 0);
        let bytes = &mut self.buffer[self.start..];
        while let Some(gap) = gaps.next() {
            removed += gap.len();
            let next = gaps.peek().map_or(len, |next| next.start);
            bytes.copy_within(gap.end..next, gap.end - removed);
        }
        self.end -= removed;
    }
}
