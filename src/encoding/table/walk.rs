//! Visiting a table's entries: all of them, by cursor, at random, or those that are due.

use smallvec::SmallVec;

use super::index::Index;
use super::segment::MAX_ENTRIES;
use super::{Entry, Position, Table};
use crate::encoding::directory::top;
use crate::encoding::rng::Rng;

impl<T> Table<T> {
    /// Every entry, in an order that depends only on the hasher and the table's history.
    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = Entry<'_, T>> {
        self.directory.segments().iter().flat_map(|segment| {
            segment.arena.prefetch_all();
            segment.index.iter(Index::ALL_TAGS).map(|(_, address)| segment.arena.entry(address))
        })
    }

    /// Visits every entry, in the order of [`Table::iter`] and faster.
    #[inline]
    pub(crate) fn for_each<'a>(&'a self, mut visit: impl FnMut(Entry<'a, T>)) {
        for segment in self.directory.segments() {
            segment.arena.prefetch_all();
            segment.index.for_each(|_, address| visit(segment.arena.entry(address)));
        }
    }

    /// Adds what `copy` makes of each entry to `all`, in the order of [`Table::iter`].
    #[inline]
    pub(crate) fn copy_into<'a, R>(&'a self, all: &mut Vec<R>, copy: impl Fn(Entry<'a, T>) -> R) {
        for segment in self.directory.segments() {
            segment.arena.prefetch_all();
            let addresses = segment.index.addresses(segment.len);
            all.extend(addresses.iter().map(|&address| copy(segment.arena.entry(address))));
        }
    }

    /// Where every entry is.
    pub(crate) fn positions(&self) -> Vec<Position> {
        let numbered = (0..).zip(self.directory.segments());
        let positions = numbered.flat_map(|(number, segment)| {
            let position = move |(lane, address)| Position::new(number as usize, lane, address);
            segment.index.iter(Index::ALL_TAGS).map(position)
        });
        positions.collect()
    }

    /// Visits about `count` entries from `cursor` on, and returns the next cursor, if any.
    ///
    /// A cursor is the top of a hash, and a scan starts at 0. However the table changes between
    /// calls, an entry that is there throughout is visited exactly once.
    pub(crate) fn scan<'a>(
        &'a self,
        mut cursor: u32,
        count: usize,
        mut visit: impl FnMut(Entry<'a, T>),
    ) -> Option<u32> {
        let mut wanted = count.max(1);
        while wanted > 0 {
            let segment = &self.directory[self.directory.route(cursor)];
            let (prefix, first_tag) = (segment.prefix, usize::from(segment.tag(cursor)));
            let start_of = |tag: usize| prefix.first() | (tag as u32) << (24 - prefix.depth());
            let tags = wanted.min(MAX_ENTRIES).saturating_mul(256) / segment.len.max(1);
            // Tag 0 is stored as 1, so the two go together.
            let end_tag = (first_tag + tags.max(1)).clamp(2, 256);
            // After a merge, the cursor may point into the middle of what is now one tag.
            let starts_mid_tag = first_tag == 1 || cursor != start_of(first_tag);
            for &number in &self.segments_at(cursor) {
                let segment = &self.directory[number];
                for (_, address) in segment.index.iter(first_tag.max(1) as u8..=(end_tag - 1) as u8)
                {
                    let entry = segment.arena.entry(address);
                    if !starts_mid_tag || top(self.hash(entry.key())) >= cursor {
                        wanted = wanted.saturating_sub(1);
                        visit(entry);
                    }
                }
            }
            cursor = if end_tag == 256 { prefix.end()? } else { start_of(end_tag) };
        }
        Some(cursor)
    }

    /// Picks an entry, each with the same chance, in O(1) expected time.
    pub(crate) fn random(&self, rng: &mut Rng) -> Option<(Position, Entry<'_, T>)> {
        if self.is_empty() {
            return None;
        }
        let segments = self.directory.segments();
        let mut number = 0;
        // Keeping a segment in proportion to its size evens out the chances of the entries.
        while segments.len() > 1 {
            number = rng.below(segments.len());
            if rng.below(MAX_ENTRIES) < segments[number].len {
                break;
            }
        }
        let (lane, address) = segments[number].index.random(rng);
        let at = Position::new(number, lane, address);
        Some((at, self.entry(at)))
    }

    /// Nothing falls due before this. It may be too early; [`Table::next_due`] corrects it.
    #[inline]
    pub(crate) fn earliest_ms(&self) -> i64 {
        self.earliest_ms
    }

    /// Finds the first segment from `cursor` on where something may be due by `now_ms`.
    ///
    /// Returns a cursor for [`Table::sweep`]. Finding none also corrects [`Table::earliest_ms`].
    pub(crate) fn next_due(&mut self, cursor: u32, now_ms: i64) -> Option<u32> {
        let mut next = Some(cursor);
        while let Some(cursor) = next {
            let numbers = self.segments_at(cursor);
            if numbers.iter().any(|&number| self.directory[number].earliest_ms <= now_ms) {
                return Some(cursor);
            }
            next = self.directory[numbers[0]].prefix.end();
        }
        let earliest = self.directory.segments().iter().map(|segment| segment.earliest_ms).min();
        self.earliest_ms = earliest.unwrap_or(i64::MAX);
        None
    }

    /// Removes the entries of the segment at `cursor` whose deadline is not after `now_ms`, and
    /// gives their memory back. Returns the cursor of the next segment, if any.
    pub(crate) fn sweep(
        &mut self,
        cursor: u32,
        now_ms: i64,
        sweeper: &mut impl Sweeper<T>,
    ) -> Option<u32>
    where
        T: Send + 'static,
    {
        let numbers = self.segments_at(cursor);
        let next = self.directory[numbers[0]].prefix.end();
        let mut removed_any = false;
        for &number in &numbers {
            removed_any |= self.remove_due(number, now_ms, sweeper);
        }
        for nth in 0..numbers.len() {
            // Shrinking may merge siblings, and so renumber them.
            let Some(&number) = self.segments_at(cursor).get(nth) else { break };
            // A lone hole is not worth copying the segment for.
            let segment = &self.directory[number];
            let has_holes =
                removed_any && segment.arena.hole_bytes() * 256 >= segment.arena.live_bytes();
            if has_holes || segment.wants_shrinking(self.slack) {
                self.shrink(number, !has_holes, &mut |retired| sweeper.retired(retired));
            }
        }
        next
    }

    /// Removes a segment's entries that are due, and moves no other. Returns whether there were any.
    fn remove_due(&mut self, number: usize, now_ms: i64, sweeper: &mut impl Sweeper<T>) -> bool {
        let (segment, mut earliest_ms) = (&self.directory[number], i64::MAX);
        let mut due = SmallVec::<[Position; 32]>::new();
        segment.arena.prefetch_all();
        segment.index.for_each(|lane, address| {
            let entry = segment.arena.entry(address);
            match entry.deadline_ms().unwrap_or(i64::MAX) {
                deadline_ms if deadline_ms <= now_ms => {
                    due.push(Position::new(number, lane, address));
                }
                deadline_ms => earliest_ms = earliest_ms.min(deadline_ms).min(sweeper.kept(entry)),
            }
        });
        self.directory[number].earliest_ms = earliest_ms;
        for &at in &due {
            let entry = self.entry(at);
            let hash = self.hash(entry.key());
            sweeper.expiring(hash, entry);
            if let Some(value) = self.unlink(at, hash) {
                sweeper.expired(value);
            }
        }
        !due.is_empty()
    }
}

/// What [`Table::sweep`] tells the table's owner.
pub(crate) trait Sweeper<T> {
    /// This entry is about to be removed.
    fn expiring(&mut self, hash: u64, entry: Entry<'_, T>);

    /// The spilled value of the entry that was just removed.
    fn expired(&mut self, value: T);

    /// Memory that the table no longer uses, to be dropped.
    fn retired(&mut self, _retired: impl Send + 'static) {}

    /// This entry stays. Returns when something inside its value next falls due.
    fn kept(&mut self, _entry: Entry<'_, T>) -> i64 {
        i64::MAX
    }
}
