//! Editing a listpack.

use std::ops::Range;

use super::{
    Iter, LONG, Listpack, MAX_UNTAGGED, WORD, footer_size, size_byte, stored_size, tag, to_word,
    write,
};
use crate::encoding::slack;

/// From this size on, an edit near the front uses the room there instead of moving all that
/// follows.
const FRONT_ROOM_FROM: usize = 256;

/// A listpack that owns its bytes. An index past the end is a bug, and panics.
#[derive(Clone, Debug, Default)]
pub(crate) struct ListpackBuf {
    buffer: Vec<u8>,
    /// The bytes before this are room, so that an edit at the front moves no element.
    start: usize,
}

impl ListpackBuf {
    #[inline(always)]
    pub(crate) fn from_bytes(buffer: Vec<u8>) -> Self {
        Self { buffer, start: 0 }
    }

    /// Gives up the allocation, whose contents mean nothing.
    #[inline(always)]
    pub(crate) fn into_buffer(self) -> Vec<u8> {
        self.buffer
    }

    #[inline(always)]
    pub(crate) fn view(&self) -> Listpack<'_> {
        Listpack(self.buffer.get(self.start..).unwrap_or_default())
    }

    #[inline(always)]
    pub(crate) fn heap_bytes(&self) -> usize {
        self.buffer.capacity()
    }

    /// Adds `elements` at the end.
    pub(crate) fn push<const COUNT: usize>(&mut self, elements: [&[u8]; COUNT]) {
        self.extend(&elements);
    }

    /// Like [`ListpackBuf::push`], for any number of elements.
    #[inline(always)]
    fn extend(&mut self, elements: &[&[u8]]) {
        let all = self.view().iter();
        let (len, end) = (all.len(), all.end);
        self.splice(len..len, end..end, elements);
    }

    /// Adds `elements` before the one at `index`.
    pub(crate) fn insert<const COUNT: usize>(&mut self, index: usize, elements: [&[u8]; COUNT]) {
        let (added, size) = (stored_sizes(&elements), self.view().0.len());
        let span = if index == 0 && size >= FRONT_ROOM_FROM {
            if self.start < added {
                self.move_to(added + size / 8, size);
            }
            self.start -= added;
            0..added
        } else {
            self.span(index..index)
        };
        self.splice(index..index, span, &elements);
    }

    pub(crate) fn replace(&mut self, index: usize, element: &[u8]) {
        let span = self.span(index..index + 1);
        if span.len() == stored_size(element) {
            self.put(index, span.start, &[element]);
        } else {
            self.splice(index..index + 1, span, &[element]);
        }
    }

    /// Sets the element after `name`, or adds both. Returns whether it added them.
    #[inline]
    pub(crate) fn set_pair(&mut self, name: &[u8], value: &[u8]) -> bool {
        let found = Listpack::overwrite_pair(&mut self.buffer[self.start..], name, value);
        match found {
            Some((_, true)) => {}
            Some((index, false)) => self.replace(index + 1, value),
            None => self.push([name, value]),
        }
        found.is_none()
    }

    pub(crate) fn remove(&mut self, range: Range<usize>) {
        self.cut(range.clone(), self.span(range));
    }

    /// Removes the row of `WIDTH` elements that begins with `name`. Returns what `look` makes of
    /// the name and the elements after it.
    pub(crate) fn remove_row<const WIDTH: usize, R>(
        &mut self,
        name: &[u8],
        look: impl for<'a> FnOnce(&'a [u8], Iter<'a>) -> R,
    ) -> Option<R> {
        let (index, mut rest) = self.view().find::<WIDTH>(name)?;
        let (seen, start) = (look(name, rest.clone()), rest.start - stored_size(name));
        (1..WIDTH).for_each(|_| _ = rest.step());
        self.cut(index..index + WIDTH, start..rest.start);
        Some(seen)
    }

    /// Removes the elements in `range`, whose bytes are at `span`.
    #[inline(always)]
    fn cut(&mut self, range: Range<usize>, mut span: Range<usize>) {
        let size = self.view().0.len();
        if span.start == 0 || size >= FRONT_ROOM_FROM && span.start < size / 2 {
            if span.start > 0 {
                self.buffer[self.start..].copy_within(..span.start, span.len());
            }
            self.start += span.len();
            span.end = span.start;
        }
        self.splice(range, span, &[]);
    }

    /// Removes the elements from index `from`, and adds `elements`, which have the same lengths,
    /// so that they start at index `to`. Only what lies between moves.
    #[inline]
    pub(crate) fn shift(&mut self, from: usize, to: usize, elements: &[&[u8]]) {
        let (count, bytes) = (elements.len(), stored_sizes(elements));
        let (low, high) = (from.min(to), from.max(to) + count);
        let (span, all) = (self.span(low..high), self.view().iter());
        let (len, end, pack) = (all.len(), all.end, &mut self.buffer[self.start..]);
        let mut slide = |span: Range<usize>, by: usize| {
            let (source, target) = if to < from { (0, by) } else { (by, 0) };
            pack[span.clone()].copy_within(source..span.len() - target, target);
        };
        slide(span.clone(), bytes);
        slide(end + low..end + high, count);
        if len > MAX_UNTAGGED {
            slide(end + len + low..end + len + high, count);
        }
        self.put(to, if to < from { span.start } else { span.end - bytes }, elements);
    }

    /// Where the elements in `range` lie.
    #[inline(always)]
    fn span(&self, range: Range<usize>) -> Range<usize> {
        let mut rest = self.view().iter();
        assert!(range.start <= range.end && range.end <= rest.len());
        if range.start > 0 {
            rest.skip_front(range.start);
        }
        let start = rest.start;
        match range.len() {
            count @ ..=3 => (0..count).for_each(|_| _ = rest.step()),
            count => rest.skip_front(count),
        }
        start..rest.start
    }

    /// Puts `elements` in the place of those in `range`, whose bytes are at `span`. This must only
    /// add, only remove, or replace one element, so that everything moves the same way.
    #[inline(always)]
    fn splice(&mut self, range: Range<usize>, span: Range<usize>, elements: &[&[u8]]) {
        let (old_len, old_size) = (self.view().len(), self.view().0.len());
        let (old_end, new_after) =
            (old_size - footer_size(old_len), span.start + stored_sizes(elements));
        let (len, end) = (old_len - range.len() + elements.len(), new_after + old_end - span.end);
        let size = end + footer_size(len);
        let grows = !elements.is_empty() && size > old_size;
        if grows {
            self.grow(size);
        }

        // Three runs of bytes stay: each lies between the edit to one part and that to the next.
        let keeps_tags = old_len.min(len) > MAX_UNTAGGED;
        let next = range.start + elements.len();
        let (tags_before, tags_after) =
            if keeps_tags { (range.start, old_len - range.end) } else { (0, 0) };
        let runs = [
            (span.end, old_end - span.end + range.start, new_after),
            (old_end + range.end, old_len - range.end + tags_before, end + next),
            (old_end + old_len + range.end, tags_after, end + len + next),
        ];
        let pack = &mut self.buffer[self.start..];
        for (from, count, to) in if grows { [runs[2], runs[1], runs[0]] } else { runs } {
            if count > 0 && from != to {
                pack.copy_within(from..from + count, to);
            }
        }

        if !grows {
            self.truncate(size);
        }
        self.write_count(len);
        self.put(range.start, span.start, elements);
        if !elements.is_empty() && len > MAX_UNTAGGED && !keeps_tags {
            self.write_tags(len, end);
        }
    }

    /// Writes `elements` into the space that is ready for them, from this index and offset on.
    #[inline(always)]
    fn put(&mut self, first: usize, mut offset: usize, elements: &[&[u8]]) {
        if elements.is_empty() {
            return;
        }
        let all = self.view().iter();
        let (len, end, pack) = (all.len(), all.end, &mut self.buffer[self.start..]);
        for (index, element) in (first..).zip(elements) {
            write(&mut pack[offset..], element);
            offset += stored_size(element);
            pack[end + index] = size_byte(element);
            if len > MAX_UNTAGGED {
                pack[end + len + index] = tag(element);
            }
        }
    }

    #[inline(always)]
    fn write_count(&mut self, len: usize) {
        let Some((last, rest)) = self.buffer[self.start..].split_last_mut() else { return };
        *last = len.min(LONG.into()) as u8;
        if *last == LONG {
            *rest.last_chunk_mut::<WORD>().expect("the footer has room") = to_word(len);
        }
    }

    #[cold]
    fn write_tags(&mut self, len: usize, end: usize) {
        let (elements, footer) = self.buffer[self.start..].split_at_mut(end);
        let (sizes, tags) = footer.split_at_mut(len);
        let elements = Iter::over(elements, 0..end, sizes);
        elements.zip(tags).for_each(|(element, slot)| *slot = tag(element));
    }

    #[inline(always)]
    fn grow(&mut self, size: usize) {
        if self.start > 0 && self.start + size > self.buffer.capacity() {
            self.move_to(0, size);
        }
        slack::grow(&mut self.buffer, self.start + size);
    }

    #[inline(always)]
    fn truncate(&mut self, size: usize) {
        self.buffer.truncate(self.start + size);
        if slack::is_excessive(self.buffer.capacity(), size) {
            self.move_to(0, size);
            slack::truncate(&mut self.buffer, size);
        }
    }

    /// Leaves `start` bytes of room in front, and capacity for more than `size` after them.
    #[cold]
    fn move_to(&mut self, start: usize, size: usize) {
        let old = self.start..self.buffer.len();
        slack::reserve(&mut self.buffer, start + size);
        self.buffer.resize(old.end.max(start + old.len()), 0);
        self.buffer.copy_within(old.clone(), start);
        self.buffer.truncate(start + old.len());
        self.start = start;
    }
}

#[inline(always)]
fn stored_sizes(elements: &[&[u8]]) -> usize {
    elements.iter().map(|element| stored_size(element)).sum()
}

/// Takes linear time, where pushing one by one does not.
impl<'a> FromIterator<&'a [u8]> for ListpackBuf {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(elements: I) -> Self {
        let mut pack = Self::default();
        pack.extend(&elements.into_iter().collect::<smallvec::SmallVec<[_; 32]>>());
        pack
    }
}
