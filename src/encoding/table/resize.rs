//! Growing and shrinking a table, one segment at a time.

use std::mem;

use super::Table;
use super::arena::Address;
use super::segment::Segment;
use crate::encoding::directory::top;
use crate::encoding::hasher::Hasher;

/// What a table has allocated.
#[derive(Clone, Copy, Default)]
pub(super) struct Footprint {
    pub(super) all: usize,
    /// The part that is for entries, used or not.
    pub(super) arenas: usize,
    /// The part that is the directory's own.
    directory: usize,
}

impl Footprint {
    fn add<T>(&mut self, segment: &Segment<T>) {
        self.all += segment.heap_bytes();
        self.arenas += segment.arena.capacity();
    }

    fn subtract<T>(&mut self, segment: &Segment<T>) {
        self.all -= segment.heap_bytes();
        self.arenas -= segment.arena.capacity();
    }
}

impl<T> Table<T> {
    /// Changes one segment, and counts what that allocated or freed.
    pub(super) fn rebuild<R>(
        &mut self,
        number: usize,
        change: impl FnOnce(&mut Segment<T>, &Hasher) -> R,
    ) -> R {
        let segment = &mut self.directory[number];
        self.footprint.subtract(segment);
        let result = change(segment, &self.hasher);
        self.footprint.add(segment);
        result
    }

    /// Counts what the directory has allocated or freed.
    pub(super) fn count_directory(&mut self) {
        let (footprint, bytes) = (&mut self.footprint, self.directory.heap_bytes());
        footprint.all = footprint.all - mem::replace(&mut footprint.directory, bytes) + bytes;
    }

    /// Returns the number of the hash's segment, and `size` bytes in it.
    #[cold]
    #[inline(never)]
    pub(super) fn grow_and_allocate(&mut self, hash: u64, size: usize) -> (usize, Address) {
        loop {
            let mut number = self.directory.route(top(hash));
            if self.directory[number].has_siblings {
                number = self.sibling_with_room(number, size);
            }
            match self.directory[number].allocate(size) {
                Some(address) => return (number, address),
                None => self.grow(number, size),
            }
        }
    }

    /// A segment with the prefix of this one that can take `size` more bytes. It may be new.
    fn sibling_with_room(&mut self, number: usize, size: usize) -> usize {
        let prefix = self.directory[number].prefix;
        let mut siblings = self.directory.siblings(prefix).into_iter();
        siblings.find(|&sibling| !self.directory[sibling].must_split(size)).unwrap_or_else(|| {
            let mut sibling = Segment::empty(prefix);
            sibling.has_siblings = true;
            let number = self.directory.add_sibling(sibling);
            self.count_directory();
            number
        })
    }

    /// Takes one step towards having room for an entry of `size` bytes.
    fn grow(&mut self, number: usize, size: usize) {
        let segment = &self.directory[number];
        if segment.must_split(size) {
            if self.directory.can_split(number, self.len) {
                self.split(number);
            } else {
                self.directory[number].has_siblings = true;
            }
        } else if segment.len >= segment.index.capacity() {
            self.rebuild(number, |segment, hasher| segment.grow_index(hasher));
        } else {
            let slack = self.slack;
            self.rebuild(number, |segment, _| segment.make_room(size, slack));
        }
    }

    pub(super) fn split(&mut self, number: usize) {
        let segment = &mut self.directory[number];
        debug_assert!(!segment.has_siblings, "the siblings' entries would be out of reach");
        self.footprint.subtract(segment);
        let halves = segment.split(&self.hasher, self.slack);
        halves.iter().for_each(|half| self.footprint.add(half));
        self.directory.split(number, halves);
        self.count_directory();
    }

    #[inline]
    pub(super) fn shrink_if_sparse(&mut self, number: usize) {
        if self.directory[number].wants_shrinking(self.slack) {
            self.shrink(number, true, &mut drop);
        }
    }

    /// A segment that this one can merge with: a sibling if it has any, and otherwise its buddy.
    fn merge_partner(&self, number: usize) -> Option<usize> {
        let segment = &self.directory[number];
        let fits = |&other: &usize| other != number && segment.can_merge(&self.directory[other]);
        if segment.has_siblings {
            return self.directory.siblings(segment.prefix).into_iter().find(fits);
        }
        self.directory
            .buddy(number)
            .filter(|&buddy| !self.directory[buddy].has_siblings)
            .filter(fits)
    }

    /// Merges or compacts a segment. `retire` gets the allocations that it no longer uses.
    #[cold]
    pub(super) fn shrink(
        &mut self,
        mut number: usize,
        keep_room: bool,
        retire: &mut dyn FnMut(Segment<T>),
    ) {
        let (slack, mut merged) = (self.slack, false);
        while let Some(buddy) = self.merge_partner(number) {
            let had_siblings = self.directory[number].has_siblings;
            self.footprint.subtract(&self.directory[number]);
            self.footprint.subtract(&self.directory[buddy]);
            number = self.directory.merge(number, buddy, |a, mut b| {
                let parent = a.merge(&mut b, &self.hasher, slack);
                retire(mem::replace(a, Segment::empty(parent.prefix)));
                retire(b);
                parent
            });
            self.footprint.add(&self.directory[number]);
            self.count_directory();
            if had_siblings {
                let siblings = self.directory.siblings(self.directory[number].prefix);
                self.directory[number].has_siblings = siblings.len() > 1;
            }
            merged = true;
        }
        if !merged {
            retire(
                self.rebuild(number, |segment, hasher| segment.shrink(hasher, slack, keep_room)),
            );
        }
    }
}
