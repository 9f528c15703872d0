//! Copying a table a little at a time, so that the copies can be read with no lock held.

use super::segment::Segment;
use super::{Entry, Table};

/// Copies of the entries in one range of hashes.
pub(crate) struct Excerpt<T> {
    copies: Copies<T>,
    /// The cursor after the range, as [`Table::scan`] gives it.
    pub(crate) next: Option<u32>,
}

enum Copies<T> {
    Segment(Segment<T>),
    Entries(Table<T>),
}

impl<T> Excerpt<T> {
    #[inline]
    pub(crate) fn for_each(&self, visit: impl FnMut(Entry<'_, T>)) {
        match &self.copies {
            Copies::Segment(segment) => segment.for_each(visit),
            Copies::Entries(table) => table.for_each(visit),
        }
    }
}

impl<T: Clone> Table<T> {
    /// Copies up to about `count` entries from `cursor` on, but for the keys that `others` have.
    /// Those tables must hash as this one does.
    pub(crate) fn excerpt(&self, cursor: u32, count: usize, others: &[&Self]) -> Excerpt<T> {
        let Some(segment) = self.whole_segment(cursor, count) else {
            return self.excerpt_where(cursor, count, others, &|_| true);
        };
        let (mut copy, next) = (segment.clone(), segment.prefix.end());
        for other in others {
            let share = (other.len as f64 * copy.prefix.share()) as usize;
            let mut from = Some(cursor);
            while let Some(cursor) = from.filter(|&from| next.is_none_or(|next| from < next)) {
                from = other.scan(cursor, share / 2, |entry| {
                    copy.hide(self.hash(entry.key()), entry.key());
                });
            }
        }
        Excerpt { copies: Copies::Segment(copy), next }
    }

    /// Like [`Table::excerpt`], but of those entries it copies only the ones that are wanted.
    pub(crate) fn excerpt_where(
        &self,
        cursor: u32,
        count: usize,
        others: &[&Self],
        is_wanted: &dyn Fn(Entry<'_, T>) -> bool,
    ) -> Excerpt<T> {
        let mut copies = Self::new(self.hasher.clone());
        let copy = |entry: Entry<'_, T>| {
            if is_wanted(entry) && others.iter().all(|other| other.get(entry.key()).is_none()) {
                let hash = self.hash(entry.key());
                copies.insert(hash, entry.key(), entry.meta(), entry.clone_payload());
            }
        };
        let next = if let Some(segment) = self.whole_segment(cursor, count) {
            segment.arena.prefetch_all();
            segment.for_each(copy);
            segment.prefix.end()
        } else {
            // Where whole segments would do, short steps bring the cursor to the start of one.
            let is_small = self.directory[self.directory.route(cursor)].len <= count;
            self.scan(cursor, if is_small { 1 } else { count }, copy)
        };
        Excerpt { copies: Copies::Entries(copies), next }
    }

    /// The segment that starts at `cursor`, if it is alone there and has at most `count` entries.
    fn whole_segment(&self, cursor: u32, count: usize) -> Option<&Segment<T>> {
        Some(&self.directory[self.directory.route(cursor)])
            .filter(|it| it.prefix.first() == cursor && it.len <= count && !it.has_siblings)
    }
}

impl<T> Segment<T> {
    #[inline]
    fn for_each(&self, mut visit: impl FnMut(Entry<'_, T>)) {
        self.index.for_each(|_, address| visit(self.arena.entry(address)));
    }

    /// Takes a key out of the index, if it is there.
    fn hide(&mut self, hash: u64, key: &[u8]) {
        let has_key = |lane, address| (self.arena.entry(address).key() == key).then_some(lane);
        if let Some(lane) = self.index.find(self.probe(hash), has_key) {
            self.unindex(lane, hash);
        }
    }
}
