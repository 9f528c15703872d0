//! One small hash table: an index over an arena, and the ways to rebuild them.

use std::mem;

use super::arena::{Address, Arena};
use super::entry::{Header, Layout, MAX_SIZE};
use super::index::{FastLookup, Index, Lane, Probe};
use crate::encoding::directory::{Prefix, Prefixed, top};
use crate::encoding::hasher::Hasher;
use crate::encoding::slack::SPARSE;
use crate::hint::cold_path;

/// A segment splits when its entries pass either limit, which bounds the cost of any rebuild.
pub(super) const MAX_ENTRIES: usize = 2048;
pub(super) const MAX_BYTES: usize = 96 << 10;

/// A table whose prefixes are no longer than this has at most a few hundred kilobytes.
const SMALL_DEPTH: u32 = 2;

#[derive(Clone)]
#[repr(C)] // What a read needs comes first.
pub(super) struct Segment<T> {
    pub(super) prefix: Prefix,
    pub(super) index: Index,
    /// The size of an average entry, when the arena was last made or grown.
    usual_size: u16,
    /// Whether a lookup has more to fetch than an entry's two ends.
    is_wide: bool,
    /// Whether other segments have the same prefix, because its hashes collide.
    pub(super) has_siblings: bool,
    /// The spills for each 2^16 bytes of arena, if most entries have one, or else 0.
    spill_density: u32,
    pub(super) arena: Arena<T>,
    pub(super) len: usize,
    /// Nothing here falls due before this. It may be too early, but never too late.
    pub(super) earliest_ms: i64,
    /// Whether it is shrunk only when nearly empty. In a table that fits the processor's cache,
    /// shrinking promptly would be a third of the cost of a removal, to free little.
    shrinks_late: bool,
}

impl<T> Prefixed for Segment<T> {
    fn prefix(&self) -> Prefix {
        self.prefix
    }
}

/// How much unused space arenas may have. More means less copying.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Slack {
    Loose,
    /// So little that the entries' bytes, plus an eighth, are a close measure of the arenas'.
    Tight,
}

impl Slack {
    /// The arena for `live` bytes of entries, with room to grow. A small one grows faster.
    fn with_headroom(self, live: usize) -> usize {
        live + match self {
            Self::Loose => (live / 6).max((live / 2 + 128).min(4096)),
            Self::Tight => live / 8 + 64,
        }
    }

    /// The least arena for entries that keep leaving holes, so that compacting is rare.
    fn churning(self, live: usize) -> usize {
        if self == Self::Loose { live + live / 3 } else { live }
    }

    /// The largest arena that `live` bytes of entries may keep. The constant lets one entry come
    /// and go without a rebuild.
    #[inline]
    fn most(self, live: usize) -> usize {
        live + 512 + if self == Self::Tight { live / 6 } else { live - live / 4 }
    }
}

impl<T> Segment<T> {
    pub(super) fn empty(prefix: Prefix) -> Self {
        let (index, arena) = (Index::default(), Arena::with_capacity(0));
        Self {
            prefix,
            index,
            usual_size: 0,
            is_wide: false,
            has_siblings: false,
            spill_density: 0,
            len: 0,
            earliest_ms: i64::MAX,
            shrinks_late: false,
            arena,
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.index.heap_bytes() + self.arena.heap_bytes()
    }

    /// The tag is the 8 bits after the prefix, so that a scan can pick a range of hashes by tag.
    #[inline]
    pub(super) fn probe(&self, hash: u64) -> Probe {
        Probe { tag: self.tag(top(hash)), spread: hash as u16 }
    }

    #[inline]
    pub(super) fn tag(&self, top: u32) -> u8 {
        (top << self.prefix.depth() >> 24) as u8
    }

    /// Looks at the one entry that most likely has the key.
    #[inline(always)]
    pub(super) fn find_fast(&self, hash: u64, key: &[u8]) -> FastLookup<(Lane, Address, Layout)> {
        match self.index.find_fast(self.probe(hash)) {
            FastLookup::Found((lane, address)) => {
                self.prefetch_rest(address);
                match Header::read_with_key(self.arena.bytes_from(address), key) {
                    Some(layout) => FastLookup::Found((lane, address, layout)),
                    None => FastLookup::unsure(),
                }
            }
            FastLookup::Absent if !self.has_siblings => FastLookup::Absent,
            _ => FastLookup::unsure(),
        }
    }

    /// Starts fetching the entry that most likely has the hash.
    #[inline]
    pub(super) fn prefetch_entry(&self, hash: u64) {
        if let FastLookup::Found((_, address)) = self.index.find_fast(self.probe(hash)) {
            self.arena.prefetch(address, 0);
            self.prefetch_rest(address);
        }
    }

    /// Starts fetching an entry's further cache lines. Reading them depends on its header, so they
    /// would otherwise miss only after that has.
    #[inline]
    fn prefetch_rest(&self, at: Address) {
        let usual_size = usize::from(self.usual_size);
        self.arena.prefetch(at, usual_size);
        if self.is_wide {
            cold_path();
            // With no spills the address is unmapped, and looking it up costs more than a read.
            if self.spill_density != 0 {
                self.arena.prefetch_spill(at, self.spill_density);
            }
            if usual_size > 64 {
                self.arena.prefetch(at, 64);
            }
            if usual_size > 128 {
                self.arena.prefetch(at, 128);
                self.arena.prefetch(at, usual_size - 64);
            }
        }
    }

    /// Finds `size` bytes for one more entry, unless the segment would have to grow.
    #[inline]
    pub(super) fn allocate(&mut self, size: usize) -> Option<Address> {
        if self.len < self.index.capacity() { self.arena.allocate(size) } else { None }
    }

    #[inline]
    pub(super) fn unindex(&mut self, lane: Lane, hash: u64) {
        self.index.remove(self.probe(hash), lane);
        self.len -= 1;
    }

    /// Updates the prefetch hints and the free lists, after the arena has changed size.
    fn fit_to_arena(&mut self, slack: Slack) {
        self.expect_size(self.arena.live_bytes().checked_div(self.len).unwrap_or(0));
        // Reusing a hole in a large table takes a cache miss, which costs more than compacting.
        if self.prefix.depth() <= 1 || slack == Slack::Tight {
            self.arena.keep_holes();
        }
    }

    fn expect_size(&mut self, usual_size: usize) {
        self.usual_size = usual_size as u16;
        self.spill_density = self.arena.spill_density(self.len);
        self.is_wide = usual_size > 64 || self.spill_density > 0;
    }

    pub(super) fn must_split(&self, size: usize) -> bool {
        self.len >= MAX_ENTRIES || self.arena.live_bytes() + size > MAX_BYTES
    }

    /// Whether too much of the arena is unused, even with `coming` more bytes in it.
    #[inline]
    pub(super) fn is_sparse(&self, slack: Slack, coming: usize) -> bool {
        let (capacity, live) = (self.arena.capacity(), self.arena.live_bytes() + coming);
        capacity > slack.most(live)
            && (slack == Slack::Tight
                || !self.shrinks_late
                || capacity > SPARSE * live + 2 * MAX_SIZE)
    }

    #[inline]
    pub(super) fn wants_shrinking(&self, slack: Slack) -> bool {
        self.is_sparse(slack, 0)
            || self.len == 0 && (self.prefix.depth() > 0 || slack == Slack::Tight)
    }

    /// Makes the arena able to allocate `size` bytes.
    pub(super) fn make_room(&mut self, size: usize, slack: Slack) {
        let (live, holes) = (self.arena.live_bytes(), self.arena.hole_bytes());
        let capacity = slack.with_headroom(live + size);
        self.shrinks_late = self.prefix.depth() <= SMALL_DEPTH;
        if holes * 2 > capacity - live - size {
            self.compact(capacity.max(slack.churning(live)), slack);
        } else {
            self.arena.grow_to(capacity);
            self.fit_to_arena(slack);
        }
    }

    /// Makes the segment able to hold so many entries and bytes.
    #[cfg(feature = "snapshot")]
    pub(super) fn reserve(&mut self, hasher: &Hasher, entries: usize, bytes: usize, slack: Slack) {
        if entries > self.index.capacity() {
            self.reindex(hasher, entries + entries / 8);
        }
        if bytes > self.arena.capacity() {
            self.arena.grow_to(bytes);
            self.fit_to_arena(slack);
            self.expect_size(bytes / entries);
        }
    }

    /// Gives up what the entries no longer need, keeping some room if more may come. Returns the old
    /// allocations, as an empty segment.
    pub(super) fn shrink(&mut self, hasher: &Hasher, slack: Slack, keep_room: bool) -> Self {
        let mut retired = Self::empty(self.prefix);
        if self.index.capacity() > self.len * 3 + 128 || self.len == 0 {
            retired.index = self.reindex(hasher, self.len + self.len / 4);
        }
        let live = self.arena.live_bytes();
        retired.arena = self.compact(if keep_room { live + live / 16 } else { live }, slack);
        retired
    }

    /// Returns the old arena.
    fn compact(&mut self, capacity: usize, slack: Slack) -> Arena<T> {
        self.arena.prefetch_all();
        let mut arena = Arena::with_capacity(capacity);
        for lane in self.index.lanes(self.len) {
            self.index.set_address(lane, arena.adopt(&mut self.arena, self.index.address(lane)));
        }
        debug_assert_eq!(arena.live_bytes(), self.arena.live_bytes());
        let old = mem::replace(&mut self.arena, arena);
        self.fit_to_arena(slack);
        old
    }

    pub(super) fn grow_index(&mut self, hasher: &Hasher) {
        // A small index is little memory, and most of its cost is in being rebuilt.
        self.reindex(hasher, (self.len * 2).max((self.len * 4 + 1).min(512)));
    }

    /// Returns the old index.
    fn reindex(&mut self, hasher: &Hasher, capacity: usize) -> Index {
        let mut index = Index::with_capacity(capacity.min(MAX_ENTRIES));
        for (hash, at) in self.hashes(hasher) {
            index.insert(self.probe(hash), at);
        }
        mem::replace(&mut self.index, index)
    }

    /// Every entry's hash and address.
    fn hashes(&self, hasher: &Hasher) -> Vec<(u64, Address)> {
        self.arena.prefetch_all();
        let addresses = self.index.addresses(self.len);
        addresses.iter().map(|&at| (hasher.hash(self.arena.entry(at).key()), at)).collect()
    }

    #[inline(never)]
    fn adopt(&mut self, source: &mut Self, entries: &[(u64, Address)]) {
        for &(hash, at) in entries {
            let at = self.arena.adopt(&mut source.arena, at);
            self.index.insert(self.probe(hash), at);
        }
        self.len += entries.len();
        debug_assert!(self.len <= self.index.capacity());
    }

    fn sized(prefix: Prefix, entries: usize, bytes: usize, earliest_ms: i64) -> Self {
        let index = Index::with_capacity(entries.min(MAX_ENTRIES));
        Self { index, earliest_ms, arena: Arena::with_capacity(bytes), ..Self::empty(prefix) }
    }

    /// Moves the entries out, into the two halves of the prefix.
    pub(super) fn split(&mut self, hasher: &Hasher, slack: Slack) -> [Self; 2] {
        let (mut hashes, [low, high]) = (self.hashes(hasher), self.prefix.halves());
        let (mut middle, mut low_bytes) = (0, 0);
        // This partition has no branch to mispredict.
        for next in 0..hashes.len() {
            let (hash, at) = hashes[next];
            let is_low = usize::from(top(hash) < high.first());
            hashes.swap(middle, next);
            middle += is_low;
            low_bytes += is_low * self.arena.header(at).size();
        }
        let high_bytes = self.arena.live_bytes() - low_bytes;
        let halves = [(low, &hashes[..middle], low_bytes), (high, &hashes[middle..], high_bytes)];
        halves.map(|(prefix, entries, bytes)| {
            // Each half gets the index that it will need when its own turn to split comes.
            let capacity = (self.len + self.len / 16).min(4 * entries.len());
            let mut half =
                Self::sized(prefix, capacity, slack.with_headroom(bytes), self.earliest_ms);
            half.adopt(self, entries);
            half.fit_to_arena(slack);
            half.shrinks_late = prefix.depth() <= SMALL_DEPTH;
            half
        })
    }

    /// Whether the two together are far enough from splitting again.
    pub(super) fn can_merge(&self, buddy: &Self) -> bool {
        self.len + buddy.len <= MAX_ENTRIES / 3
            && self.arena.live_bytes() + buddy.arena.live_bytes() <= MAX_BYTES / 3
    }

    /// Moves the entries of both out, into one segment that covers both prefixes.
    pub(super) fn merge(&mut self, buddy: &mut Self, hasher: &Hasher, slack: Slack) -> Self {
        let entries = self.len + buddy.len;
        let bytes = self.arena.live_bytes() + buddy.arena.live_bytes();
        let earliest_ms = self.earliest_ms.min(buddy.earliest_ms);
        let prefix = if self.has_siblings { self.prefix } else { self.prefix.parent() };
        let mut parent = Self::sized(prefix, entries + entries / 4, bytes, earliest_ms);
        for half in [self, buddy] {
            parent.adopt(half, &half.hashes(hasher));
        }
        parent.fit_to_arena(slack);
        parent
    }
}
