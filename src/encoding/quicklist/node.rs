//! A few kilobytes of a quicklist: a listpack's elements and sizes, each open at both ends.

use std::ops::Range;
use std::slice;

use smallvec::SmallVec;

use crate::encoding::buffer::Buffer;
use crate::encoding::listpack::{Iter, LONG, size_byte, stored_size, write};
use crate::end::End;

#[derive(Clone, Debug, Default)]
pub(super) struct Node {
    /// The first element's number. Numbers run on from node to node, and wrap.
    pub(super) first: usize,
    elements: Buffer,
    sizes: Buffer,
    /// The size of every element, or [`LONG`] if they may differ. Ids tend to have one size.
    common_size: u8,
}

impl Node {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.sizes.len()
    }

    /// The number after the last element's.
    #[inline]
    pub(super) fn next(&self) -> usize {
        self.first.wrapping_add(self.len())
    }

    /// The bytes in use.
    #[inline]
    pub(super) fn weight(&self) -> usize {
        self.elements.len() + self.sizes.len()
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        self.elements.capacity() + self.sizes.capacity()
    }

    #[inline]
    pub(super) fn iter(&self) -> Iter<'_> {
        Iter::over(self.elements.allocation(), self.elements.span(), self.sizes.as_slice())
    }

    /// A run that starts with the element at `index`.
    #[inline]
    pub(super) fn run_from(&self, index: usize) -> Iter<'_> {
        if self.common_size == LONG {
            let mut run = self.iter();
            run.skip_front(index);
            return run;
        }
        let size = usize::from(self.common_size);
        let start = self.elements.span().start + index * size;
        Iter::over(
            self.elements.allocation(),
            start..start + size,
            slice::from_ref(&self.common_size),
        )
    }

    /// Comes before elements of this size are added.
    #[inline]
    fn expect_size(&mut self, size: u8) {
        if size != self.common_size {
            self.common_size = if self.len() == 0 { size } else { LONG };
        }
    }

    /// Where the elements in `range` lie among the element bytes in use.
    fn span(&self, range: Range<usize>) -> Range<usize> {
        let (span, base) = (self.iter().slice(range).span(), self.elements.span().start);
        span.start - base..span.end - base
    }

    #[inline]
    pub(super) fn has_room(&self, end: End, element: &[u8]) -> bool {
        self.elements.room(end) >= stored_size(element) && self.sizes.room(end) > 0
    }

    /// Makes room at `end` for `count` elements of `bytes` in all.
    pub(super) fn reserve(&mut self, end: End, count: usize, bytes: usize) {
        self.elements.reserve(end, bytes);
        self.sizes.reserve(end, count);
    }

    pub(super) fn trim(&mut self) {
        self.elements.trim();
        self.sizes.trim();
    }

    /// The node must have room.
    #[inline(always)]
    pub(super) fn push(&mut self, end: End, element: &[u8]) {
        debug_assert!(self.has_room(end, element));
        self.expect_size(size_byte(element));
        write(self.elements.extend(end, stored_size(element)), element);
        self.sizes.extend(end, 1)[0] = size_byte(element);
        if end == End::Front {
            self.first = self.first.wrapping_sub(1);
        }
    }

    /// Drops the element at `end`, and returns the bytes that it took.
    #[inline]
    pub(super) fn remove_end(&mut self, end: End) -> usize {
        let sizes = self.sizes.as_slice();
        let bytes = match if end == End::Front { sizes.first() } else { sizes.last() } {
            Some(&size) if size != LONG => size.into(),
            _ => self.bytes_at(end, 1),
        };
        self.release(end, 1, bytes);
        bytes
    }

    /// Drops the element at `end` if it is short, is not the only one, and `accept` agrees. Returns
    /// its offset in [`Node::allocation`], where it still lies, and its length.
    #[inline]
    pub(super) fn try_remove_end(
        &mut self,
        end: End,
        accept: impl FnOnce(&[u8]) -> bool,
    ) -> Option<(usize, usize)> {
        let &[first, .., last] = self.sizes.as_slice() else { return None };
        let len = usize::from(
            Some(if end == End::Front { first } else { last }).filter(|&size| size != LONG)?,
        );
        let span = self.elements.span();
        let start = if end == End::Front { span.start } else { span.end - len };
        accept(&self.allocation()[start..start + len]).then(|| {
            self.release(end, 1, len);
            (start, len)
        })
    }

    #[inline]
    pub(super) fn allocation(&self) -> &[u8] {
        self.elements.allocation()
    }

    /// Drops `count` elements from `end`.
    pub(super) fn discard(&mut self, end: End, count: usize) {
        self.release(end, count, self.bytes_at(end, count));
    }

    /// The bytes that the `count` elements at `end` take.
    fn bytes_at(&self, end: End, count: usize) -> usize {
        let first = if end == End::Front { 0 } else { self.len() - count };
        self.span(first..first + count).len()
    }

    #[inline]
    fn release(&mut self, end: End, count: usize, bytes: usize) {
        self.elements.release(end, bytes);
        self.sizes.release(end, count);
        if end == End::Front {
            self.first = self.first.wrapping_add(count);
        }
    }

    /// Puts `element` in the place of those in `range`.
    pub(super) fn splice(&mut self, range: Range<usize>, element: &[u8]) {
        self.expect_size(size_byte(element));
        write(self.elements.splice(self.span(range.clone()), stored_size(element)), element);
        self.sizes.splice(range, 1)[0] = size_byte(element);
    }

    /// Removes the elements at `indexes`, which ascend.
    pub(super) fn remove(&mut self, indexes: impl Iterator<Item = usize> + Clone) {
        let (mut rest, base) = (self.iter(), self.elements.span().start);
        let gaps: SmallVec<[_; 8]> = (indexes.clone())
            .map(|index| {
                rest.skip_front(index - (self.len() - rest.len()));
                let start = rest.span().start;
                rest.next();
                start - base..rest.span().start - base
            })
            .collect();
        self.elements.remove(gaps.into_iter());
        self.sizes.remove(indexes.map(|index| index..index + 1));
    }

    /// Cuts off and returns the elements from `index` on.
    pub(super) fn split_off(&mut self, index: usize) -> Self {
        let elements = self.elements.split_off(self.span(0..index).end);
        let (first, sizes) = (self.first.wrapping_add(index), self.sizes.split_off(index));
        Self { first, elements, sizes, common_size: self.common_size }
    }

    pub(super) fn append(&mut self, other: &Self) {
        self.expect_size(other.common_size);
        self.elements.append(&other.elements);
        self.sizes.append(&other.sizes);
    }
}
