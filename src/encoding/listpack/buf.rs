//! Editing a listpack.

use std::ops::Range;

use super::{
    LONG, Listpack, MAX_UNTAGGED, WORD, footer_size, size_byte, stored_size, tag, to_word, write,
};
use crate::encoding::slack;

/// A listpack that owns its bytes. An index past the end is a bug, and panics.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ListpackBuf(Vec<u8>);

impl ListpackBuf {
    #[inline(always)]
    pub(crate) fn from_bytes(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }

    #[inline(always)]
    pub(crate) fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    #[inline(always)]
    pub(crate) fn view(&self) -> Listpack<'_> {
        Listpack(&self.0)
    }

    #[inline(always)]
    pub(crate) fn heap_bytes(&self) -> usize {
        self.0.capacity()
    }

    /// Adds `elements` at the end.
    #[inline]
    pub(crate) fn push(&mut self, elements: &[&[u8]]) {
        self.insert(self.view().len(), elements);
    }

    /// Adds `elements` before the one at `index`.
    #[inline]
    pub(crate) fn insert(&mut self, index: usize, elements: &[&[u8]]) {
        self.splice(index..index, elements);
    }

    #[inline]
    pub(crate) fn replace(&mut self, index: usize, element: &[u8]) {
        if !Listpack::overwrite(&mut self.0, index, element) {
            self.splice(index..index + 1, &[element]);
        }
    }

    /// Sets the element after `name`, or adds both. Returns whether it added them.
    #[inline]
    pub(crate) fn set_pair(&mut self, name: &[u8], value: &[u8]) -> bool {
        let found = Listpack::overwrite_pair(&mut self.0, name, value);
        match found {
            Some((_, true)) => {}
            Some((index, false)) => self.splice(index + 1..index + 2, &[value]),
            None => self.push(&[name, value]),
        }
        found.is_none()
    }

    #[inline]
    pub(crate) fn remove(&mut self, range: Range<usize>) {
        self.splice(range, &[]);
    }

    /// Puts `elements` in the place of those in `range`.
    pub(crate) fn splice(&mut self, range: Range<usize>, elements: &[&[u8]]) {
        let (old_len, mut rest) = (self.view().len(), self.view().iter_from(range.start));
        assert!(range.start <= range.end && range.end <= old_len);
        let (start, old_end) = (rest.start, rest.end);
        rest.skip_front(range.len());
        let after = rest.start;

        let added: usize = elements.iter().map(|element| stored_size(element)).sum();
        let len = old_len - range.len() + elements.len();
        let end = start + added + (old_end - after);
        let size = end + footer_size(len);
        if size > self.0.len() {
            slack::grow(&mut self.0, size);
        }

        // Three runs of bytes stay: each lies between the edit to one part and that to the next.
        let keeps_tags = old_len.min(len) > MAX_UNTAGGED;
        let (old_tags, next) = (old_end + old_len, range.start + elements.len());
        let (tags_before, tags_after) =
            if keeps_tags { (range.start, old_len - range.end) } else { (0, 0) };
        let runs = [
            (after, old_end - after + range.start, start + added),
            (old_end + range.end, old_len - range.end + tags_before, end + next),
            (old_tags + range.end, tags_after, end + len + next),
        ];
        let leftward = runs.iter().filter(|(from, _, to)| to < from);
        let rightward = runs.iter().rev().filter(|(from, _, to)| to > from);
        leftward
            .chain(rightward)
            .filter(|(_, count, _)| *count > 0)
            .for_each(|&(from, count, to)| self.0.copy_within(from..from + count, to));

        let mut offset = start;
        for (index, element) in (range.start..).zip(elements) {
            write(&mut self.0[offset..], element);
            offset += stored_size(element);
            self.0[end + index] = size_byte(element);
            if keeps_tags {
                self.0[end + len + index] = tag(element);
            }
        }
        slack::truncate(&mut self.0, size);
        self.write_count(len);
        if len > MAX_UNTAGGED && !keeps_tags {
            let (elements, footer) = self.0.split_at_mut(end);
            let (sizes, tags) = footer.split_at_mut(len);
            let elements = super::Iter::over(elements, 0..end, sizes);
            elements.zip(tags).for_each(|(element, slot)| *slot = tag(element));
        }
    }

    #[inline]
    fn write_count(&mut self, len: usize) {
        let Some((last, rest)) = self.0.split_last_mut() else { return };
        *last = len.min(LONG.into()) as u8;
        if *last == LONG {
            *rest.last_chunk_mut::<WORD>().expect("the footer has room") = to_word(len);
        }
    }
}

/// Takes linear time, where pushing one by one does not.
impl<'a> FromIterator<&'a [u8]> for ListpackBuf {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(elements: I) -> Self {
        let mut pack = Self::default();
        pack.push(&elements.into_iter().collect::<smallvec::SmallVec<[_; 32]>>());
        pack
    }
}
