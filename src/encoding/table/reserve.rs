//! Sizing a table ahead, so that filling it rebuilds nothing.

use super::Table;
use super::segment::{MAX_BYTES, MAX_ENTRIES};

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
            if count > MAX_ENTRIES || count * entry_bytes > MAX_BYTES {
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

    /// Gives back room that was reserved and not filled.
    pub(crate) fn release_room(&mut self) {
        let mut next = Some(0);
        while let Some(cursor) = next {
            self.shrink_if_sparse(self.directory.route(cursor));
            next = self.directory[self.directory.route(cursor)].prefix.end();
        }
    }
}
