//! Editing a listpack.

use std::ops::Range;

use super::{Iter, LONG, Listpack, Shape, WORD, size_byte, stored_size, tag, to_word, write};
use crate::bytes;
use crate::encoding::buffer::Buffer;
use crate::encoding::slack;
use crate::end::End;
use crate::hint::cold_path;

/// A listpack of at least this size makes room in front.
const FRONT_ROOM_FROM: usize = 256;
/// One of this size closes a gap from its shorter side. Below it, choosing costs more than moving.
const SHORTER_SIDE_FROM: usize = 2048;
/// Up to this many sizes or tags move at a fixed size, whatever follows them.
const BLOCK: usize = 16;

/// An owned listpack. An index past the end is a bug, and panics.
///
/// Edits must leave whole rows, which stay rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct ListpackBuf<const ROW: usize>(pub(super) Buffer);

impl<const ROW: usize> ListpackBuf<ROW> {
    /// An empty listpack in `buffer`, whose bytes do not matter.
    #[inline]
    pub(crate) fn empty(buffer: Box<[u8]>) -> Self {
        Self(Buffer::new(buffer, 0))
    }

    /// Copies a listpack's bytes into `buffer`, which must be as large.
    #[inline]
    pub(crate) fn copy_of(bytes: &[u8], mut buffer: Box<[u8]>) -> Self {
        buffer[..bytes.len()].copy_from_slice(bytes);
        Self(Buffer::new(buffer, bytes.len()))
    }

    #[inline]
    pub(crate) fn into_buffer(self) -> Box<[u8]> {
        self.0.into_allocation()
    }

    #[inline]
    pub(crate) fn view(&self) -> Listpack<'_, ROW> {
        Listpack(self.0.as_slice())
    }

    /// The listpack's length in bytes.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        self.0.capacity()
    }

    pub(crate) fn push<const COUNT: usize>(&mut self, elements: [&[u8]; COUNT]) {
        let shape @ Shape { len, end } = self.view().shape();
        self.splice(shape, len..len, end..end, &elements);
    }

    /// Adds `elements` before the one at `index`.
    pub(crate) fn insert<const COUNT: usize>(&mut self, index: usize, elements: [&[u8]; COUNT]) {
        let (added, size) = (stored_sizes(&elements), self.size());
        let span = if index == 0 && size >= FRONT_ROOM_FROM {
            if self.0.room(End::Front) < added {
                self.move_to(added + size / 8, size);
            }
            self.0.extend(End::Front, added);
            0..added
        } else {
            let offset = self.view().offset_of(index);
            offset..offset
        };
        self.splice(self.view().shape(), index..index, span, &elements);
    }

    pub(crate) fn replace(&mut self, index: usize, element: &[u8]) {
        let (shape, span) = (self.view().shape(), self.span(index..index + 1));
        if span.len() == stored_size(element) {
            put::<ROW>(self.0.as_mut_slice(), shape, index, span.start, &[element]);
        } else {
            self.splice_any(index..index + 1, span, &[element]);
        }
    }

    pub(crate) fn remove(&mut self, range: Range<usize>) {
        self.cut(self.view().shape(), range.clone(), self.span(range));
    }

    /// Removes the row that starts with `name`. Returns what `look` makes of the rest of it, and
    /// of all that follows.
    #[inline]
    pub(crate) fn remove_row<R>(
        &mut self,
        name: &[u8],
        look: impl for<'a> FnOnce(&'a [u8], Iter<'a>) -> R,
    ) -> Option<R> {
        let (shape, (index, mut rest)) = (self.view().shape(), self.view().find(name)?);
        let (seen, start) = (look(name, rest.clone()), rest.start - stored_size(name));
        (1..ROW).for_each(|_| _ = rest.step());
        self.cut(shape, index..index + ROW, start..rest.start);
        Some(seen)
    }

    /// Removes the elements in `range`, whose bytes are in `span`.
    fn cut(&mut self, mut shape: Shape, range: Range<usize>, mut span: Range<usize>) {
        let size = self.size();
        if ROW == 0 && span.start == 0 || size >= SHORTER_SIDE_FROM && span.start < size / 2 {
            if span.start > 0 {
                self.0.as_mut_slice().copy_within(..span.start, span.end - span.start);
            }
            self.0.release(End::Front, span.end - span.start);
            shape.end -= span.end - span.start;
            span.end = span.start;
        }
        self.splice(shape, range, span, &[]);
        self.release_excess();
    }

    #[inline]
    fn release_excess(&mut self) {
        if slack::is_excessive(self.0.capacity(), self.size()) {
            self.move_to(0, self.size());
        }
    }

    /// Moves the rows at `from` so that they start at `to`. They become `elements`, which must
    /// have the same sizes.
    pub(crate) fn shift(&mut self, from: usize, to: usize, elements: &[&[u8]]) {
        let (count, bytes) = (elements.len(), stored_sizes(elements));
        let (low, high) = (from.min(to), from.max(to) + count);
        let (span, shape) = (self.span(low..high), self.view().shape());
        let (pack, sizes, tags) = (self.0.as_mut_slice(), shape.end, shape.end + shape.len);
        let mut slide = |span: Range<usize>, by: usize| {
            let (source, target) = if to < from { (0, by) } else { (by, 0) };
            bytes::copy_within(&mut pack[span.clone()], source..span.len() - target, target);
        };
        slide(span.clone(), bytes);
        slide(sizes + low..sizes + high, count);
        slide(tags + Self::rows(low)..tags + Self::rows(high), Self::rows(count));
        let offset = if to < from { span.start } else { span.end - bytes };
        put::<ROW>(pack, shape, to, offset, elements);
    }

    #[inline]
    fn rows(len: usize) -> usize {
        Listpack::<ROW>::rows(len)
    }

    /// Where the elements in `range` lie.
    #[inline]
    fn span(&self, range: Range<usize>) -> Range<usize> {
        assert!(range.start <= range.end && range.end <= self.view().len());
        self.view().slice(range).span()
    }

    /// [`ListpackBuf::splice`], compiled once for the edits that are less common.
    fn splice_any(&mut self, range: Range<usize>, span: Range<usize>, elements: &[&[u8]]) {
        self.splice(self.view().shape(), range, span, elements);
    }

    /// Puts `elements` in the place of those in `range`, whose bytes are in `span`. Inlined, it is
    /// specialized for the number of elements.
    #[inline(always)]
    fn splice(&mut self, old: Shape, range: Range<usize>, span: Range<usize>, elements: &[&[u8]]) {
        debug_assert!(range.end <= old.len && span.end <= old.end);
        debug_assert!(ROW == 0 || elements.len() % ROW == range.len() % ROW, "rows stay whole");
        let (next, after) = (range.start + elements.len(), span.start + stored_sizes(elements));
        let new = Shape { len: old.len - range.end + next, end: old.end - span.end + after };
        let size = new.end + Listpack::<ROW>::footer_size(new.len);
        let grows = !elements.is_empty() && size > self.size();
        if grows && self.0.room(End::Front) + size + BLOCK > self.0.capacity() {
            cold_path();
            self.move_to(0, size);
        }
        let pack = self.0.set_len(size);

        // Four runs of bytes stay: each lies between the edit to one part and that to the next.
        // Here is where each starts, before and after.
        let tags = |shape: Shape, index| shape.end + shape.len + Self::rows(index);
        let later_elements = (span.end, after);
        let earlier_sizes = (old.end, new.end);
        let later_sizes = (old.end + range.end, new.end + next);
        let later_tags = (tags(old, range.end), tags(new, next));
        let shift = |pack: &mut [u8], (from, to), end: usize| {
            if from < end && from != to {
                pack.copy_within(from..end, to);
            }
        };
        if old.len <= BLOCK && old.end + 3 * BLOCK <= pack.len() && size + BLOCK <= pack.len() {
            // A block may copy bytes past its run. The next block or the new elements overwrite them.
            let runs = [earlier_sizes, later_sizes, later_tags];
            let mut block = |run: usize| u128::from_ne_bytes(*block_at(pack, runs[run].0));
            let blocks = [block(0), block(1), if ROW > 0 { block(2) } else { 0 }];
            shift(pack, later_elements, old.end);
            for run in 0..if ROW > 0 { 3 } else { 2 } {
                *block_at(pack, runs[run].1) = blocks[run].to_ne_bytes();
            }
        } else if grows {
            shift(pack, later_tags, tags(old, old.len));
            shift(pack, later_sizes, tags(old, range.start));
            shift(pack, later_elements, old.end + range.start);
        } else {
            shift(pack, later_elements, old.end + range.start);
            shift(pack, later_sizes, tags(old, range.start));
            shift(pack, later_tags, tags(old, old.len));
        }
        put::<ROW>(pack, new, range.start, span.start, elements);
        write_count(&mut pack[..size], new.len);
    }

    /// Moves the listpack to `start`, in a buffer that suits it at `size` bytes.
    #[cold]
    #[inline(never)]
    fn move_to(&mut self, start: usize, size: usize) {
        let (needed, mut capacity) = (start + size + BLOCK, self.0.capacity());
        if needed + size / 16 > capacity {
            capacity = capacity.max(slack::capacity_for(needed));
        }
        if slack::is_excessive(capacity, start + size) {
            capacity = capacity.min(needed + size / 8);
        }
        self.0.relocate(start, capacity);
    }
}

impl ListpackBuf<0> {
    /// `buffer` has `end` bytes of elements, then their `len` sizes, and then room for the count.
    pub(super) fn from_parts(mut buffer: Box<[u8]>, end: usize, len: usize) -> Self {
        let size = end + Listpack::<0>::footer_size(len);
        write_count(&mut buffer[..size], len);
        let mut pack = Self(Buffer::new(buffer, size));
        pack.release_excess();
        pack
    }

    /// Drops the element at `end`, which must exist.
    pub(crate) fn remove_end(&mut self, end: End) {
        let (shape, mut rest) = (self.view().shape(), self.view().iter());
        if end == End::Back {
            rest.step_back();
            return self.cut(shape, shape.len - 1..shape.len, rest.end..shape.end);
        }
        // Queues pop here, so this is `cut` for just the first element.
        rest.step();
        let size = rest.start;
        self.0.release(End::Front, size);
        self.splice(Shape { end: shape.end - size, ..shape }, 0..1, 0..0, &[]);
        self.release_excess();
    }
}

impl ListpackBuf<2> {
    /// Gives `name` this value, and returns whether it is new.
    #[inline]
    pub(crate) fn set_pair(&mut self, name: &[u8], value: &[u8]) -> bool {
        let found = self.view().find(name);
        let found = found.map(|(index, rest)| (index, rest.next_span_of(value.len())));
        match found.clone() {
            Some((_, Some(span))) => bytes::copy(&mut self.0.as_mut_slice()[span], value),
            Some((index, None)) => self.replace(index + 1, value),
            None => self.push([name, value]),
        }
        found.is_none()
    }
}

/// Writes `elements` from index `first` on, and from `offset` on, with their sizes and tags.
#[inline(always)]
fn put<const ROW: usize>(
    pack: &mut [u8],
    shape: Shape,
    first: usize,
    mut offset: usize,
    elements: &[&[u8]],
) {
    for (at, element) in elements.iter().enumerate() {
        write(&mut pack[offset..], element);
        offset += stored_size(element);
        pack[shape.end + first + at] = size_byte(element);
        if ROW > 0 && (first + at).is_multiple_of(ROW) {
            pack[shape.end + shape.len + Listpack::<ROW>::rows(first + at)] = tag(element);
        }
    }
}

#[inline]
fn write_count(pack: &mut [u8], len: usize) {
    let Some((last, rest)) = pack.split_last_mut() else { return };
    *last = len as u8;
    if len >= LONG.into() {
        cold_path();
        *last = LONG;
        *rest.last_chunk_mut::<WORD>().expect("the footer has room") = to_word(len);
    }
}

#[inline]
fn block_at(pack: &mut [u8], at: usize) -> &mut [u8; BLOCK] {
    (&mut pack[at..at + BLOCK]).try_into().expect("it is one block")
}

#[inline]
fn stored_sizes(elements: &[&[u8]]) -> usize {
    elements.iter().map(|element| stored_size(element)).sum()
}

impl<'a, const ROW: usize> FromIterator<&'a [u8]> for ListpackBuf<ROW> {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(elements: I) -> Self {
        let mut pack = Self::default();
        pack.splice_any(0..0, 0..0, &elements.into_iter().collect::<smallvec::SmallVec<[_; 32]>>());
        pack
    }
}
