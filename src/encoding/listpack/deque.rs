//! A list of byte strings like a listpack, with room at both ends.
//!
//! ```text
//! | room | elements | room | room | sizes | room | cursors: 5 of u16 |
//!        '- start   '- end |      '- first '- last
//!                          '- split
//! ```
//!
//! Pushing and popping only move the cursors, so they keep the length of the bytes, and can be done
//! wherever those lie.

use std::mem;
use std::ops::Range;

use smallvec::SmallVec;

use super::{Iter, ListpackBuf, size_byte, sizes, stored_size, walk, write};
use crate::encoding::buffer::Buffer;
use crate::encoding::slack;
use crate::end::End;
use crate::value::Value;

const CURSORS: usize = 10;
/// The least size of a deque, which still lies inline in a table entry.
const SMALLEST: usize = 252;
/// A new deque has room for 16 sizes.
const FIRST_SPLIT: usize = SMALLEST - CURSORS - 16;

#[derive(Clone, Copy)]
enum Cursor {
    Start,
    End,
    Split,
    First,
    Last,
}

/// A view of a deque's bytes, which are under 64 KiB.
#[derive(Clone, Copy)]
pub(crate) struct Deque<'a>(&'a [u8]);

impl<'a> Deque<'a> {
    /// The bytes of an empty deque, with all its room at `end`.
    #[inline]
    pub(crate) fn empty(end: End) -> [u8; SMALLEST] {
        let (start, first) = match end {
            End::Front => (FIRST_SPLIT, SMALLEST - CURSORS),
            End::Back => (0, FIRST_SPLIT),
        };
        let mut bytes = [0; SMALLEST];
        DequeMut(&mut bytes).set_all(start..start, FIRST_SPLIT, first..first);
        bytes
    }

    #[inline]
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline]
    pub(crate) fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    #[inline]
    fn cursor(self, cursor: Cursor) -> usize {
        let cursors = self.0.last_chunk::<CURSORS>().expect("a deque is whole");
        u16::from_ne_bytes(cursors.as_chunks().0[cursor as usize]).into()
    }

    #[inline]
    fn elements(self) -> Range<usize> {
        self.cursor(Cursor::Start)..self.cursor(Cursor::End)
    }

    #[inline]
    fn sizes(self) -> Range<usize> {
        self.cursor(Cursor::First)..self.cursor(Cursor::Last)
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        self.cursor(Cursor::Last) - self.cursor(Cursor::First)
    }

    /// The bytes in use: the elements' own, and one more for each short one.
    #[inline]
    pub(crate) fn weight(self) -> usize {
        self.cursor(Cursor::End) - self.cursor(Cursor::Start) + self.len()
    }

    /// Whether it is nearly all room, and larger than it has to be.
    #[inline]
    pub(crate) fn is_sparse(self) -> bool {
        self.0.len() > SMALLEST.max(slack::SPARSE * self.weight())
    }

    /// The bytes for elements at `end`, and the number of sizes.
    #[inline]
    fn room(self, end: End) -> (usize, usize) {
        let (elements, split, sizes) = (self.elements(), self.cursor(Cursor::Split), self.sizes());
        match end {
            End::Front => (elements.start, sizes.start - split),
            End::Back => (split - elements.end, self.0.len() - CURSORS - sizes.end),
        }
    }

    #[inline]
    pub(crate) fn iter(self) -> Iter<'a> {
        Iter::over(self.0, self.elements(), &self.0[self.sizes()])
    }

    /// The elements from `index` on; none if that is past the end.
    #[inline]
    pub(crate) fn iter_from(self, index: usize) -> Iter<'a> {
        let (Range { start, end }, index) = (self.elements(), index.min(self.len()));
        let (earlier, later) = self.0[..self.sizes().end].split_at(self.sizes().start + index);
        let start = match sizes::total(earlier, index) {
            Some(bytes) => start + bytes,
            None => walk(self.0, start, &earlier[self.sizes().start..]),
        };
        Iter::over(self.0, start..end, later)
    }

    /// The elements in `range`, which may run past the end.
    pub(crate) fn slice(self, range: Range<usize>) -> Iter<'a> {
        let mut run = if range.start == 0 { self.iter() } else { self.iter_from(range.start) };
        if range.len() < run.len() {
            run.end = self.iter_from(range.start + range.len()).start;
            run.sizes = &run.sizes[..range.len()];
        }
        run
    }
}

/// A deque's bytes, for the edits that keep their length.
pub(crate) struct DequeMut<'a>(&'a mut [u8]);

impl<'a> DequeMut<'a> {
    #[inline]
    pub(crate) fn new(bytes: &'a mut [u8]) -> Self {
        Self(bytes)
    }

    #[inline]
    pub(crate) fn view(&self) -> Deque<'_> {
        Deque(self.0)
    }

    #[inline]
    fn set(&mut self, cursor: Cursor, offset: usize) {
        let cursors = self.0.last_chunk_mut::<CURSORS>().expect("a deque is whole");
        cursors.as_chunks_mut().0[cursor as usize] = (offset as u16).to_ne_bytes();
    }

    /// Moves one end of the elements and of the sizes.
    #[inline]
    fn set_end(&mut self, end: End, element: usize, size: usize) {
        self.set(if end == End::Front { Cursor::Start } else { Cursor::End }, element);
        self.set(if end == End::Front { Cursor::First } else { Cursor::Last }, size);
    }

    #[inline]
    fn set_all(&mut self, elements: Range<usize>, split: usize, sizes: Range<usize>) {
        self.set(Cursor::Split, split);
        self.set_end(End::Front, elements.start, sizes.start);
        self.set_end(End::Back, elements.end, sizes.end);
    }

    /// Adds an element if there is room for it at `end`, and returns whether there was.
    #[inline(always)]
    pub(crate) fn try_push(&mut self, end: End, element: &[u8]) -> bool {
        let (deque, bytes) = (self.view(), stored_size(element));
        let ((room, count), elements, sizes) = (deque.room(end), deque.elements(), deque.sizes());
        if room < bytes || count == 0 {
            return false;
        }
        let (element_at, size_at) = if end == End::Front {
            self.set_end(end, elements.start - bytes, sizes.start - 1);
            (elements.start - bytes, sizes.start - 1)
        } else {
            self.set_end(end, elements.end + bytes, sizes.end + 1);
            (elements.end, sizes.end)
        };
        self.0[size_at] = size_byte(element);
        write(&mut self.0[element_at..], element);
        true
    }

    /// Takes the element at `end`, which must exist.
    #[inline(always)]
    pub(crate) fn pop(&mut self, end: End) -> Value {
        let (mut rest, sizes) = (self.view().iter(), self.view().sizes());
        let taken = if end == End::Front { rest.step() } else { rest.step_back() };
        let (start, len) = taken.expect("the deque is not empty");
        match end {
            End::Front => self.set_end(end, rest.start, sizes.start + 1),
            End::Back => self.set_end(end, rest.end, sizes.end - 1),
        }
        Value::copy_at(self.0, start, len)
    }

    /// Drops `count` elements from `end`, which must have as many.
    pub(crate) fn discard(&mut self, end: End, count: usize) {
        let index = if end == End::Front { count } else { self.view().len() - count };
        let (offset, first) = (self.view().iter_from(index).start, self.view().sizes().start);
        self.set_end(end, offset, first + index);
    }
}

/// An owned deque.
#[derive(Clone, Default)]
pub(crate) struct DequeBuf(Buffer);

impl DequeBuf {
    /// Copies a deque's bytes into `buffer`, which must be as large.
    #[inline]
    pub(crate) fn copy_of(bytes: &[u8], buffer: Box<[u8]>) -> Self {
        Self(ListpackBuf::<0>::copy_of(bytes, buffer).0)
    }

    /// Reuses a listpack's allocation, for elements of about `bytes` to be pushed at `end`.
    pub(crate) fn from_listpack(pack: ListpackBuf<0>, end: End, bytes: usize) -> Self {
        if pack.size() == 0 && pack.heap_bytes() >= SMALLEST {
            return Self::copy_of(&Deque::empty(end), pack.into_buffer());
        }
        let (all, offset) = (pack.view().iter(), pack.0.span().start);
        let (elements, len) = (offset..offset + all.end, all.len());
        let mut deque = Self(pack.0);
        deque.lay_out([elements.clone(), elements.end..elements.end + len], (end, bytes), 0);
        deque
    }

    pub(crate) fn into_listpack(self) -> ListpackBuf<0> {
        let (elements, sizes) = (self.view().elements(), self.view().sizes());
        let mut buffer = self.into_buffer();
        buffer.copy_within(elements.clone(), 0);
        buffer.copy_within(sizes.clone(), elements.len());
        ListpackBuf::from_parts(buffer, elements.len(), sizes.len())
    }

    #[inline]
    pub(crate) fn into_buffer(self) -> Box<[u8]> {
        self.0.into_allocation()
    }

    #[inline]
    pub(crate) fn view(&self) -> Deque<'_> {
        Deque(self.0.as_slice())
    }

    #[inline]
    pub(crate) fn edit(&mut self) -> DequeMut<'_> {
        DequeMut(self.0.as_mut_slice())
    }

    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        self.0.capacity()
    }

    pub(crate) fn push(&mut self, end: End, element: &[u8]) {
        while !self.edit().try_push(end, element) {
            self.make_room(end, stored_size(element));
        }
    }

    #[cold]
    fn make_room(&mut self, end: End, bytes: usize) {
        let deque = self.view();
        self.lay_out([deque.elements(), deque.sizes()], (end, bytes), deque.room(end.opposite()).0);
    }

    /// Arranges the elements and sizes that lie in these parts of the allocation, with room for at
    /// least an element of `bytes` at `end`. The other end keeps some of the `other_room` it had, or
    /// pushes to both would keep taking the room from each other.
    fn lay_out(
        &mut self,
        [elements, sizes]: [Range<usize>; 2],
        (end, bytes): (End, usize),
        other_room: usize,
    ) {
        let (len, weight) = (sizes.len(), elements.len() + sizes.len() + bytes + 1);
        let (needed, capacity) = (weight + CURSORS, self.0.capacity());
        let size = match needed + needed / 8 {
            ..=SMALLEST => SMALLEST,
            roomy if roomy <= capacity && !slack::is_excessive(capacity, needed) => capacity,
            _ => slack::capacity_for(needed),
        };
        assert!(u16::try_from(size).is_ok(), "a deque is under 64 KiB");
        let saved = SmallVec::<[u8; 128]>::from_slice(&self.0.allocation()[sizes]);
        if size > capacity {
            self.0.relocate(self.0.span().start, size);
        }

        // The spare bytes go to elements and to sizes in the proportion of those in use.
        let spare_sizes = (size - needed) * (len + 1) / weight;
        let spare_bytes = size - needed - spare_sizes;
        let kept_bytes = other_room.min(spare_bytes / 4);
        let kept_sizes = if kept_bytes == 0 { 0 } else { spare_sizes / 4 };
        let split = elements.len() + bytes + spare_bytes;
        let (start, first) = match end {
            End::Front => (bytes + spare_bytes - kept_bytes, split + 1 + spare_sizes - kept_sizes),
            End::Back => (kept_bytes, split + kept_sizes),
        };

        let mut buffer = mem::take(&mut self.0).into_allocation();
        buffer.copy_within(elements.clone(), start);
        buffer[first..first + len].copy_from_slice(&saved);
        self.0 = Buffer::new(buffer, size);
        self.edit().set_all(start..start + elements.len(), split, first..first + len);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    #[test]
    fn it_matches_a_naive_deque() {
        for seed in 0..60 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let longest = [0, 3, 20, 300][seed as usize % 4];
            let mut deque = DequeBuf::from_listpack(ListpackBuf::default(), End::Back, 0);
            let mut model = VecDeque::<Vec<u8>>::new();
            for _ in 0..700 {
                let end = if rng.u64(..4) < seed % 5 { End::Front } else { End::Back };
                let is_front = end == End::Front;
                match rng.u8(..40) {
                    0 => {
                        let pack = deque.into_listpack();
                        assert!(pack.view().iter().eq(&model), "seed {seed}");
                        deque = DequeBuf::from_listpack(pack, end, rng.usize(..=longest));
                    }
                    1 => {
                        let count = rng.usize(..=model.len() / 8);
                        deque.edit().discard(end, count);
                        model.drain(if is_front {
                            0..count
                        } else {
                            model.len() - count..model.len()
                        });
                    }
                    2..11 if !model.is_empty() => {
                        let popped = if is_front { model.pop_front() } else { model.pop_back() };
                        assert_eq!(deque.edit().pop(end), popped.unwrap(), "seed {seed}");
                    }
                    _ if deque.view().weight() < 3000 => {
                        let element = vec![rng.u8(..); rng.usize(..=longest)];
                        deque.push(end, &element);
                        model.insert(if is_front { 0 } else { model.len() }, element);
                    }
                    _ => {}
                }
                let (start, count) = (rng.usize(..model.len() + 2), rng.usize(..20));
                let wanted = model.iter().skip(start).take(count);
                assert!(
                    deque.view().slice(start..start + count).rev().eq(wanted.rev()),
                    "seed {seed}"
                );
                assert_eq!(deque.view().len(), model.len());
            }
        }
    }
}
