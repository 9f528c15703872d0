//! The hash table behind keys, hash fields and set members.
//!
//! ```text
//! hash --top bits--> directory --> segment: index --address--> arena: | entry | entry | ...
//! ```
//!
//! An entry lies packed in its segment's arena, so it costs no allocation and no pointer. The
//! index takes about 5 bytes an entry and tends to stay in the processor's cache, which leaves a
//! lookup one miss to wait for. A segment holds at most a few thousand entries, so growing,
//! shrinking and compacting all come in short steps.
//!
//! Keys whose hashes collide fill further segments with the same prefix, and are searched in turn.
//!
//! Entries move: a [`Position`] is good only until the table next changes.

mod arena;
mod entry;
#[cfg(feature = "snapshot")]
mod excerpt;
mod index;
#[cfg(feature = "snapshot")]
mod reserve;
mod resize;
mod segment;
mod spill;
#[cfg(test)]
mod tests;
mod walk;

use smallvec::SmallVec;

use self::arena::{Address, Arena};
pub(crate) use self::entry::{Entry, EntryMut, Header, MAX_INLINE, Meta, Payload, PayloadMut};
#[cfg(feature = "snapshot")]
pub(crate) use self::excerpt::Excerpt;
pub(crate) use self::index::FastLookup;
use self::index::Lane;
use self::resize::Footprint;
use self::segment::{Segment, Slack};
pub(crate) use self::walk::Sweeper;
use super::directory::{Directory, Prefix, top};
use super::hasher::Hasher;
use crate::bytes;
use crate::hint::cold_path;

/// Where an entry is, until the table next changes.
///
/// It is packed into one word, so that it moves in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position(u64);

impl Position {
    #[inline]
    fn new(segment: usize, lane: Lane, address: Address) -> Self {
        Self((segment as u64) << 32 | u64::from(lane.0) << 16 | u64::from(address.0))
    }

    #[inline]
    fn segment(self) -> usize {
        (self.0 >> 32) as usize
    }

    #[inline]
    fn lane(self) -> Lane {
        Lane((self.0 >> 16) as u16)
    }

    #[inline]
    fn address(self) -> Address {
        Address(self.0 as u16)
    }
}

/// A map from byte strings to short byte strings, or to values of `T`.
///
/// Methods that take a `hash` need the one that [`Table::hash`] gives for the entry's key. The
/// table uses its top 32 and bottom 16 bits.
#[derive(Clone)]
pub(crate) struct Table<T> {
    directory: Directory<Segment<T>>,
    len: usize,
    /// The sizes of all entries.
    live_bytes: usize,
    footprint: Footprint,
    slack: Slack,
    earliest_ms: i64,
    hasher: Hasher,
}

impl<T> Table<T> {
    pub(crate) fn new(hasher: Hasher) -> Self {
        let mut table = Self {
            directory: Directory::new(Segment::empty(Prefix::default())),
            len: 0,
            live_bytes: 0,
            footprint: Footprint::default(),
            slack: Slack::Loose,
            earliest_ms: i64::MAX,
            hasher,
        };
        table.count_directory();
        table
    }

    /// Has the table keep little unused space, at some cost in copying.
    pub(crate) fn set_tight(&mut self, tight: bool) {
        self.slack = if tight { Slack::Tight } else { Slack::Loose };
    }

    #[inline]
    pub(crate) fn hash(&self, key: &[u8]) -> u64 {
        self.hasher.hash(key)
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The bytes that the table has allocated, without any that its values of `T` own. O(1).
    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        self.footprint.all
    }

    /// Like [`Table::heap_bytes`], but a tight table's unused space counts at its usual size, so
    /// that the figure falls with every removal and not only when a segment is compacted.
    #[inline]
    pub(crate) fn steady_bytes(&self) -> usize {
        match self.slack {
            Slack::Loose => self.heap_bytes(),
            Slack::Tight => {
                self.heap_bytes() - self.footprint.arenas
                    + self.live_bytes
                    + self.live_bytes / 8
                    + self.footprint.arenas.min(256)
            }
        }
    }

    /// Looks at the one entry that most likely has the key, which is enough for nearly every search.
    #[inline(always)]
    pub(crate) fn find_fast(&self, hash: u64, key: &[u8]) -> FastLookup<(Position, Entry<'_, T>)> {
        let number = self.directory.route(top(hash));
        let segment = &self.directory[number];
        match segment.find_fast(hash, key) {
            FastLookup::Found((lane, address, layout)) => FastLookup::Found((
                Position::new(number, lane, address),
                segment.arena.found(address, layout),
            )),
            FastLookup::Absent => FastLookup::Absent,
            FastLookup::Unsure => FastLookup::unsure(),
        }
    }

    #[inline(always)]
    pub(crate) fn find_fast_mut(
        &mut self,
        hash: u64,
        key: &[u8],
    ) -> FastLookup<(Position, EntryMut<'_, T>)> {
        let number = self.directory.route(top(hash));
        let segment = &mut self.directory[number];
        match segment.find_fast(hash, key) {
            FastLookup::Found((lane, address, layout)) => FastLookup::Found((
                Position::new(number, lane, address),
                segment.arena.found_mut(address, layout),
            )),
            FastLookup::Absent => FastLookup::Absent,
            FastLookup::Unsure => FastLookup::unsure(),
        }
    }

    #[inline(always)]
    pub(crate) fn find(&self, hash: u64, key: &[u8]) -> Option<(Position, Entry<'_, T>)> {
        match self.find_fast(hash, key) {
            FastLookup::Found(found) => Some(found),
            FastLookup::Absent => None,
            FastLookup::Unsure => {
                let at = self.search(hash, key)?;
                Some((at, self.entry(at)))
            }
        }
    }

    /// The full search. It is out of line, so that the inlined part of a lookup has no loop.
    #[cold]
    #[inline(never)]
    fn search(&self, hash: u64, key: &[u8]) -> Option<Position> {
        Some(self.find_where(hash, |entry| bytes::equal(entry.key(), key))?.0)
    }

    /// Like [`Table::find_where`], but quicker if the likeliest entry is the one. `accept` may see
    /// that entry twice.
    #[inline]
    pub(crate) fn find_expected(
        &self,
        hash: u64,
        mut accept: impl FnMut(Entry<'_, T>) -> bool,
    ) -> Option<(Position, Entry<'_, T>)> {
        let number = self.directory.route(top(hash));
        let segment = &self.directory[number];
        if let FastLookup::Found((lane, address)) = segment.index.find_fast(segment.probe(hash))
            && let entry = segment.arena.entry(address)
            && accept(entry)
        {
            return Some((Position::new(number, lane, address), entry));
        }
        let at = self.search_where(hash, accept)?;
        Some((at, self.entry(at)))
    }

    #[cold]
    #[inline(never)]
    fn search_where(
        &self,
        hash: u64,
        accept: impl FnMut(Entry<'_, T>) -> bool,
    ) -> Option<Position> {
        Some(self.find_where(hash, accept)?.0)
    }

    /// Finds an entry that may have this hash, and that `accept` takes.
    #[inline]
    pub(crate) fn find_where(
        &self,
        hash: u64,
        mut accept: impl FnMut(Entry<'_, T>) -> bool,
    ) -> Option<(Position, Entry<'_, T>)> {
        let number = self.directory.route(top(hash));
        match self.find_in(number, hash, &mut accept) {
            None if self.directory[number].has_siblings => self.find_in_siblings(hash, &mut accept),
            found => found,
        }
    }

    #[inline]
    fn find_in(
        &self,
        number: usize,
        hash: u64,
        mut accept: impl FnMut(Entry<'_, T>) -> bool,
    ) -> Option<(Position, Entry<'_, T>)> {
        let segment = &self.directory[number];
        segment.index.find(segment.probe(hash), |lane, address| {
            let entry = segment.arena.entry(address);
            accept(entry).then_some((Position::new(number, lane, address), entry))
        })
    }

    /// Searches the segments of the hash's prefix that its route does not lead to.
    #[cold]
    fn find_in_siblings(
        &self,
        hash: u64,
        accept: &mut dyn FnMut(Entry<'_, T>) -> bool,
    ) -> Option<(Position, Entry<'_, T>)> {
        let searched = self.directory.route(top(hash));
        let mut others = self.segments_at(top(hash)).into_iter().filter(|&it| it != searched);
        others.find_map(|number| self.find_in(number, hash, &mut *accept))
    }

    /// The numbers of the segments that hold hashes with these top bits: one, unless keys collide.
    fn segments_at(&self, top: u32) -> SmallVec<[usize; 1]> {
        let number = self.directory.route(top);
        match &self.directory[number] {
            segment if segment.has_siblings => self.directory.siblings(segment.prefix).into(),
            _ => [number].into(),
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, key: &[u8]) -> Option<Entry<'_, T>> {
        self.find(self.hash(key), key).map(|(_, entry)| entry)
    }

    /// The first step of a batched lookup: starts fetching the hash's part of the index.
    #[inline]
    pub(crate) fn prefetch_index(&self, hash: u64) {
        let segment = &self.directory[self.directory.route(top(hash))];
        segment.index.prefetch(segment.probe(hash));
    }

    /// The second step: starts fetching the entry that most likely has the hash.
    #[inline]
    pub(crate) fn prefetch_entry(&self, hash: u64) {
        self.directory[self.directory.route(top(hash))].prefetch_entry(hash);
    }

    #[inline]
    pub(crate) fn entry(&self, at: Position) -> Entry<'_, T> {
        self.directory[at.segment()].arena.entry(at.address())
    }

    #[inline]
    pub(crate) fn entry_mut(&mut self, at: Position) -> EntryMut<'_, T> {
        self.directory[at.segment()].arena.entry_mut(at.address())
    }

    /// Adds an entry for `key`, which must be absent.
    #[inline(always)]
    pub(crate) fn insert_inline(
        &mut self,
        hash: u64,
        key: &[u8],
        meta: Meta,
        value: &[u8],
    ) -> Position {
        debug_assert!(value.len() <= MAX_INLINE);
        if key.len() > MAX_INLINE {
            cold_path();
            return self.insert(hash, key, meta, Payload::Inline(value));
        }
        let header = Header::new(&meta, Some(key.len()), Some(value.len()));
        let (at, arena) = self.place(hash, header.size(), meta.deadline_ms);
        arena.write_inline(at.address(), header, key, &meta, value);
        at
    }

    /// Like [`Table::insert_inline`], for any value.
    #[inline(never)]
    pub(crate) fn insert(
        &mut self,
        hash: u64,
        key: &[u8],
        meta: Meta,
        value: Payload<'_, T>,
    ) -> Position {
        let header = Arena::plan(key, &meta, &value);
        let (at, arena) = self.place(hash, header.size(), meta.deadline_ms);
        self.footprint.all += arena.write(at.address(), header, key, &meta, value);
        at
    }

    /// Allocates and indexes an entry, for the caller to write.
    #[inline(always)]
    fn place(
        &mut self,
        hash: u64,
        size: usize,
        deadline_ms: Option<i64>,
    ) -> (Position, &mut Arena<T>) {
        let mut number = self.directory.route(top(hash));
        let address = match self.directory[number].allocate(size) {
            Some(address) => address,
            None => {
                let address;
                (number, address) = self.grow_and_allocate(hash, size);
                address
            }
        };
        let segment = &mut self.directory[number];
        let lane = segment.index.insert(segment.probe(hash), address);
        segment.len += 1;
        self.len += 1;
        self.live_bytes += size;
        if let Some(deadline_ms) = deadline_ms {
            segment.earliest_ms = segment.earliest_ms.min(deadline_ms);
            self.earliest_ms = self.earliest_ms.min(deadline_ms);
        }
        (Position::new(number, lane, address), &mut segment.arena)
    }

    /// Gives an entry with an inline value another one, unless its segment would have to be rebuilt
    /// first. Returns where the entry is now.
    #[inline(never)]
    pub(crate) fn replace_inline(
        &mut self,
        at: Position,
        form: u8,
        value: &[u8],
    ) -> Option<Position> {
        let segment = &mut self.directory[at.segment()];
        let old = segment.arena.header(at.address());
        let new = old.with_value(form, value.len().try_into().ok()?);
        if new.size() < old.size() && segment.is_sparse(self.slack, new.size()) {
            return None;
        }
        let (address, room) = segment.arena.resize(at.address(), old, new)?;
        bytes::copy(room, value);
        if address != at.address() {
            segment.index.set_address(at.lane(), address);
        }
        self.live_bytes = self.live_bytes - old.size() + new.size();
        Some(Position::new(at.segment(), at.lane(), address))
    }

    /// Rewrites the entry for `key`. Returns where it is now, and its old value if that was
    /// spilled.
    #[inline]
    pub(crate) fn replace(
        &mut self,
        mut at: Position,
        hash: u64,
        key: &[u8],
        meta: Meta,
        value: Payload<'_, T>,
    ) -> (Position, Option<T>) {
        let header = Arena::plan(key, &meta, &value);
        debug_assert_eq!(self.entry(at).key(), key);
        let number = at.segment();
        let old_header = self.directory[number].arena.header(at.address());
        let old = if old_header.has_spills() { self.take_spills(at) } else { None };
        if header.size() != old_header.size() {
            let segment = &mut self.directory[number];
            segment.arena.free(at.address(), old_header.size());
            self.live_bytes -= old_header.size();
            let fits = !segment.is_sparse(self.slack, header.size());
            let Some(address) = fits.then(|| segment.arena.allocate(header.size())).flatten()
            else {
                return (self.reinsert(at, hash, key, meta, value), old);
            };
            self.live_bytes += header.size();
            segment.index.set_address(at.lane(), address);
            at = Position::new(number, at.lane(), address);
        }
        let arena = &mut self.directory[number].arena;
        self.footprint.all += arena.write(at.address(), header, key, &meta, value);
        if let Some(deadline_ms) = meta.deadline_ms {
            self.expect_due(at, deadline_ms);
        }
        (at, old)
    }

    /// Finishes a replacement whose segment has to be rebuilt. The old entry is already freed.
    #[cold]
    fn reinsert(
        &mut self,
        at: Position,
        hash: u64,
        key: &[u8],
        meta: Meta,
        value: Payload<'_, T>,
    ) -> Position {
        // The value may have deadlines of its own, which only the segment remembers.
        let earliest_ms = self.directory[at.segment()].earliest_ms;
        self.directory[at.segment()].unindex(at.lane(), hash);
        self.len -= 1;
        self.shrink_if_sparse(at.segment());
        let at = self.insert(hash, key, meta, value);
        self.expect_due(at, earliest_ms);
        at
    }

    /// Gives the entry another deadline in place, and returns `false` if it has none to replace.
    #[inline]
    pub(crate) fn move_deadline(&mut self, at: Position, deadline_ms: i64) -> bool {
        let moved = self.entry_mut(at).overwrite_deadline(deadline_ms);
        if moved {
            self.expect_due(at, deadline_ms);
        }
        moved
    }

    /// Gives the entry for `key` another deadline, or none, and returns where it is now.
    pub(crate) fn set_deadline(
        &mut self,
        at: Position,
        hash: u64,
        key: &[u8],
        deadline_ms: Option<i64>,
    ) -> Position {
        if deadline_ms.is_some_and(|deadline_ms| self.move_deadline(at, deadline_ms)) {
            at
        } else {
            self.rewrite_with_deadline(at, hash, key, deadline_ms)
        }
    }

    fn rewrite_with_deadline(
        &mut self,
        at: Position,
        hash: u64,
        key: &[u8],
        deadline_ms: Option<i64>,
    ) -> Position {
        let entry = self.entry(at);
        let meta = Meta { deadline_ms, ..entry.meta() };
        let mut buffer = [0; MAX_INLINE];
        let value = if let Payload::Inline(value) = entry.payload() {
            let copy = &mut buffer[..value.len()];
            bytes::copy(copy, value);
            Payload::Inline(&*copy)
        } else {
            let arena = &mut self.directory[at.segment()].arena;
            Payload::Spilled(arena.take_value(at.address()).expect("the value is spilled"))
        };
        self.replace(at, hash, key, meta, value).0
    }

    /// Removes an entry, and returns its value if that was spilled.
    #[inline]
    pub(crate) fn remove(&mut self, at: Position, hash: u64) -> Option<T> {
        self.remove_found(at, hash, self.entry(at).header())
    }

    /// Like [`Table::remove`], for a caller that has just looked at the entry.
    #[inline(always)]
    pub(crate) fn remove_found(&mut self, at: Position, hash: u64, header: Header) -> Option<T> {
        if header.has_spills() {
            cold_path();
            return self.remove_with_spills(at, hash);
        }
        if self.release(at, hash, header.size()) {
            self.shrink(at.segment(), true, &mut drop);
        }
        None
    }

    #[inline(never)]
    fn remove_with_spills(&mut self, at: Position, hash: u64) -> Option<T> {
        let value = self.unlink(at, hash);
        self.shrink_if_sparse(at.segment());
        value
    }

    /// Removes an entry and moves no other.
    fn unlink(&mut self, at: Position, hash: u64) -> Option<T> {
        let header = self.directory[at.segment()].arena.header(at.address());
        let value = if header.has_spills() { self.take_spills(at) } else { None };
        self.release(at, hash, header.size());
        value
    }

    /// Frees and unindexes an entry that has no spills left. Returns whether its segment now wants
    /// shrinking.
    #[inline(always)]
    fn release(&mut self, at: Position, hash: u64, size: usize) -> bool {
        let segment = &mut self.directory[at.segment()];
        segment.arena.free(at.address(), size);
        segment.unindex(at.lane(), hash);
        self.live_bytes -= size;
        self.len -= 1;
        segment.wants_shrinking(self.slack)
    }

    /// Notes that the entry, or something in its value, falls due at `due_ms`.
    #[inline]
    pub(crate) fn expect_due(&mut self, at: Position, due_ms: i64) {
        let segment = &mut self.directory[at.segment()];
        if due_ms < segment.earliest_ms {
            segment.earliest_ms = due_ms;
            self.earliest_ms = self.earliest_ms.min(due_ms);
        }
    }

    fn take_spills(&mut self, at: Position) -> Option<T> {
        self.rebuild(at.segment(), |segment, _| segment.arena.take_spills(at.address()))
    }
}
