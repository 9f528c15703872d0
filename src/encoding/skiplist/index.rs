//! From 32 bits of a member's hash to the places that may hold it.
//!
//! ```text
//! segment:  | hash, place | hash, place | free | hash, place | free | free | ... | free
//! ```
//!
//! A segment keeps its entries sorted by hash. Each lies at or after its home, which is in
//! proportion to its hash, with no free cell in between. So a search stops at the first greater
//! hash, a scan is a walk, and resizing is one pass that reads no member. The last cell is free.

use std::mem;

use super::Place;
use crate::encoding::directory::{Directory, Prefix, Prefixed};
use crate::prefetch::prefetch;

/// A segment splits rather than grow past this, which bounds the cost of any rebuild. Only one
/// that is full of colliding hashes grows on.
const MAX_ENTRIES: usize = if cfg!(test) { 256 } else { 4096 };
/// The cells that a search compares at once.
const STEP: usize = 6;

/// A hash above a place, so that cells sort by hash.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cell(u64);

impl Cell {
    const FREE: Self = Self(u64::MAX);

    #[inline]
    fn new(hash: u32, place: Place) -> Self {
        Self(u64::from(hash) << 32 | u64::from(place.0))
    }

    #[inline]
    fn hash(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    fn place(self) -> Place {
        Place(self.0 as u32)
    }
}

/// Where an entry is, until one is next inserted or removed.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    segment: u32,
    cell: u32,
}

#[derive(Clone)]
struct Segment {
    prefix: Prefix,
    /// How many of the cells are some hash's home. The rest take the overflow.
    homes: u32,
    len: u32,
    cells: Box<[Cell]>,
}

impl Prefixed for Segment {
    fn prefix(&self) -> Prefix {
        self.prefix
    }
}

/// The cells that a segment gets for every 8 entries when it grows. A small index gets more,
/// since rebuilding it often would cost more than its cells do.
#[inline]
fn cells_for_8(prefix: Prefix) -> u32 {
    if prefix.depth() < 3 { 18 } else { 13 }
}

impl Segment {
    /// Spreads sorted entries over `homes` cells.
    fn new(prefix: Prefix, entries: &[Cell], homes: usize) -> Self {
        debug_assert!(entries.is_sorted_by_key(|entry| entry.hash()));
        let (homes, len) = (homes as u32, entries.len() as u32);
        let mut segment = Self { prefix, homes, len, cells: Box::default() };
        let mut cells = vec![Cell::FREE; homes as usize + homes.min(32) as usize + STEP];
        let mut next = 0;
        for &entry in entries {
            let at = segment.home(entry.hash()).max(next);
            if at + 1 == cells.len() {
                cells.push(Cell::FREE);
            }
            cells[at] = entry;
            next = at + 1;
        }
        segment.cells = cells.into();
        segment
    }

    /// A segment with room to grow.
    fn with_headroom(prefix: Prefix, entries: &[Cell]) -> Self {
        Self::new(prefix, entries, entries.len() * cells_for_8(prefix) as usize / 8 + 4)
    }

    #[inline]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash << self.prefix.depth()) * u64::from(self.homes)) >> 32) as usize
    }

    /// The first cell from the hash's home on that is free or has no smaller hash.
    #[inline]
    fn seek(&self, hash: u32) -> usize {
        let (mut at, least) = (self.home(hash), Cell::new(hash, Place(0)));
        // Whatever follows a free cell has a later home, so the smaller hashes are all in front.
        at += self.cells[at..at + STEP].iter().filter(|&&cell| cell < least).count();
        while self.cells[at] < least {
            at += 1;
        }
        at
    }

    fn heap_bytes(&self) -> usize {
        size_of_val(&*self.cells)
    }

    /// Takes the entries out, in order.
    fn take(&mut self) -> Vec<Cell> {
        let mut cells = mem::take(&mut self.cells).into_vec();
        let mut len = 0;
        // Unlike `retain`, this has no branch to mispredict.
        for at in 0..cells.len() {
            let cell = cells[at];
            cells[len] = cell;
            len += usize::from(cell != Cell::FREE);
        }
        cells.truncate(len);
        cells
    }
}

#[derive(Clone)]
pub(super) struct Index {
    directory: Directory<Segment>,
    len: usize,
    cell_bytes: usize,
}

impl Index {
    pub(super) fn new() -> Self {
        Self::build(&[])
    }

    pub(super) fn build(entries: &[(u32, Place)]) -> Self {
        let mut words: Vec<_> = entries.iter().map(|&(hash, at)| Cell::new(hash, at).0).collect();
        words.sort_unstable();
        let cells: Vec<_> = words.into_iter().map(Cell).collect();
        let only = Segment::new(Prefix::default(), &[], 0);
        let mut index = Self { directory: Directory::new(only), len: cells.len(), cell_bytes: 0 };
        index.fill(0, &cells);
        index
    }

    /// Gives a segment, whose own cells are not counted, these entries, splitting it as needed.
    fn fill(&mut self, number: usize, entries: &[Cell]) {
        let prefix = self.directory[number].prefix;
        if entries.len() < MAX_ENTRIES || !self.directory.can_split(number, self.len) {
            self.directory[number] = Segment::with_headroom(prefix, entries);
            self.cell_bytes += self.directory[number].heap_bytes();
            return;
        }
        let halves = prefix.halves();
        let middle = entries.partition_point(|entry| entry.hash() < halves[1].first());
        self.directory.split(number, halves.map(|half| Segment::new(half, &[], 0)));
        let high = self.directory.route(halves[1].first());
        self.fill(number, &entries[..middle]);
        self.fill(high, &entries[middle..]);
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        self.cell_bytes + self.directory.heap_bytes()
    }

    #[inline]
    pub(super) fn prefetch(&self, hash: u32) {
        let segment = &self.directory[self.directory.route(hash)];
        prefetch(&segment.cells[segment.home(hash)]);
    }

    /// Offers each entry with this hash to `check`, and returns its first answer.
    #[inline(always)]
    pub(super) fn find<R>(
        &self,
        hash: u32,
        mut check: impl FnMut(Spot, Place) -> Option<R>,
    ) -> Option<R> {
        let number = self.directory.route(hash);
        let segment = &self.directory[number];
        let mut at = segment.seek(hash);
        loop {
            let cell = segment.cells[at];
            if cell.hash() != hash || cell == Cell::FREE {
                return None;
            }
            let found = check(Spot { segment: number as u32, cell: at as u32 }, cell.place());
            if found.is_some() {
                return found;
            }
            at += 1;
        }
    }

    #[inline]
    pub(super) fn spot_of(&self, hash: u32, place: Place) -> Spot {
        self.find(hash, |spot, found| (found == place).then_some(spot)).expect("it is indexed")
    }

    #[inline]
    pub(super) fn set(&mut self, spot: Spot, place: Place) {
        let cell = &mut self.directory[spot.segment as usize].cells[spot.cell as usize];
        *cell = Cell::new(cell.hash(), place);
    }

    #[inline]
    pub(super) fn insert(&mut self, hash: u32, place: Place) {
        let number = self.directory.route(hash);
        let segment = &mut self.directory[number];
        let (mut at, mut displaced) = (segment.seek(hash), Cell::new(hash, place));
        while displaced != Cell::FREE {
            displaced = mem::replace(&mut segment.cells[at], displaced);
            at += 1;
        }
        segment.len += 1;
        self.len += 1;
        if segment.len * 5 > segment.homes * 4 || at == segment.cells.len() {
            self.rebuild(number);
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, spot: Spot) {
        let (number, mut at) = (spot.segment as usize, spot.cell as usize);
        let segment = &mut self.directory[number];
        loop {
            let next = segment.cells[at + 1];
            if (next == Cell::FREE) | (segment.home(next.hash()) > at) {
                break;
            }
            segment.cells[at] = next;
            at += 1;
        }
        segment.cells[at] = Cell::FREE;
        segment.len -= 1;
        self.len -= 1;
        if segment.len * (cells_for_8(segment.prefix) + 2) / 8 + 8 < segment.homes {
            self.shrink(number);
        }
    }

    #[cold]
    fn rebuild(&mut self, number: usize) {
        self.cell_bytes -= self.directory[number].heap_bytes();
        let entries = self.directory[number].take();
        self.fill(number, &entries);
    }

    #[cold]
    fn shrink(&mut self, mut number: usize) {
        self.cell_bytes -= self.directory[number].heap_bytes();
        let mut entries = self.directory[number].take();
        while let Some(buddy) = self.directory.buddy(number)
            && entries.len() + (self.directory[buddy].len as usize) < MAX_ENTRIES / 3
        {
            self.cell_bytes -= self.directory[buddy].heap_bytes();
            let is_lower =
                self.directory[buddy].prefix.first() < self.directory[number].prefix.first();
            let other = self.directory[buddy].take();
            entries = if is_lower { [other, entries] } else { [entries, other] }.concat();
            let parent = self.directory[number].prefix.parent();
            number = self.directory.merge(number, buddy, |_, _| Segment::new(parent, &[], 0));
        }
        let segment = &mut self.directory[number];
        *segment = Segment::new(segment.prefix, &entries, entries.len() * 11 / 8 + 4);
        self.cell_bytes += segment.heap_bytes();
    }

    /// Visits about `count` entries whose hashes are `cursor` or more, and returns the next hash.
    pub(super) fn scan(
        &self,
        mut cursor: u32,
        count: usize,
        mut visit: impl FnMut(Place),
    ) -> Option<u32> {
        let (mut wanted, mut last) = (count.max(1), None);
        loop {
            let segment = &self.directory[self.directory.route(cursor)];
            for cell in segment.cells[segment.seek(cursor)..].iter().filter(|&&it| it != Cell::FREE)
            {
                // A cursor cannot point between equal hashes.
                if wanted == 0 && last != Some(cell.hash()) {
                    return Some(cell.hash());
                }
                (wanted, last) = (wanted.saturating_sub(1), Some(cell.hash()));
                visit(cell.place());
            }
            cursor = segment.prefix.end()?;
        }
    }
}
