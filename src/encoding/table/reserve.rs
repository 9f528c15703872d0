//! Filling a table in bulk: sizing it ahead so that nothing is rebuilt, and overlapping cache misses.

use super::Table;
use super::segment::{MAX_BYTES, MAX_ENTRIES};
use crate::encoding::directory::top;
use crate::prefetch::prefetch_past;

impl<T> Table<T> {
    /// The size of an average entry, or 0.
    pub(crate) fn usual_entry_bytes(&self) -> usize {
        self.live_bytes / self.len.max(1)
    }

    /// Makes room for about so many entries in all. Afterwards, call [`Table::release_room`].
    pub(crate) fn reserve(&mut self, entries: usize, entry_bytes: usize) {
        let mut number = 0;
        while let Some(segment) = self.directory.segments().get(number) {
            let expected = entries as f64 * segment.prefix.share();
            // Chance adds up to about two standard deviations.
            let count = (expected + 2.0 * expected.sqrt()) as usize;
            if segment.has_siblings {
                number += 1;
            } else if count > MAX_ENTRIES || count * entry_bytes > MAX_BYTES {
                self.split(number);
            } else {
                let slack = self.slack;
                self.rebuild(number, |segment, hasher| {
                    segment.reserve(hasher, count, count * entry_bytes, slack);
                });
                number += 1;
            }
        }
    }

    /// The first step of a batched insert: starts fetching the hash's segment.
    #[inline]
    pub(crate) fn prefetch_segment(&self, hash: u64) {
        let segment = &self.directory[self.directory.route(top(hash))];
        for offset in [0, size_of_val(segment) / 2, size_of_val(segment) - 1] {
            prefetch_past(segment, offset);
        }
    }

    /// The second step: starts fetching the parts of the index and arena that the insert will write.
    #[inline]
    pub(crate) fn prefetch_for_insert(&self, hash: u64) {
        let segment = &self.directory[self.directory.route(top(hash))];
        segment.index.prefetch(segment.probe(hash));
        segment.arena.prefetch_end();
    }

    /// Gives back room that was reserved and not filled.
    pub(crate) fn release_room(&mut self) {
        let mut next = Some(0);
        while let Some(cursor) = next {
            self.shrink_if_sparse(self.directory.route(cursor));
            next = self.directory[self.directory.route(cursor)].prefix.end();
        }
    }
}
