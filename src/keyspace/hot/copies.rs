//! The copies of a whole store, and reading them.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use crate::clock::Now;
use crate::encoding::table::Entry;
use crate::engine::seqlock::SeqLock;
use crate::engine::sync::{self, AtomicU32};
use crate::keyspace::key::{KeyId, SHARDS};
use crate::object::Stored;

/// Five cache lines: the longest inline value, a deadline, and a key of 45 bytes.
pub(super) type EntryCopy = SeqLock<39>;
/// What fits the first line.
const SHORT: usize = 56;
/// A short value is copied out of its entry at a fixed size, which needs this much behind it.
const PADDING: usize = 32;

/// Threads count their hits in this many places.
const COUNTERS: usize = 64;
/// One read of a copy in so many takes the lock, so that its key goes on counting as used.
pub(super) const LOCK_EVERY: u64 = 512;

/// Where a reader puts its copy of an entry.
#[derive(Default)]
#[expect(clippy::large_enum_variant, reason = "it lives on the stack, and is not moved")]
pub(in crate::keyspace) enum Buffer {
    #[default]
    Unused,
    Short([u8; SHORT + PADDING]),
    Long([u8; EntryCopy::CAPACITY + PADDING]),
}

/// Why a read must take the lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::keyspace) enum Miss {
    NotHot,
    /// The key has a place, and its copy may need filling.
    Invalid,
    /// It stands for [`LOCK_EVERY`] reads.
    Sampled,
}

#[derive(Default)]
#[repr(align(128))]
struct Counter {
    hits: std::sync::atomic::AtomicU64,
    /// The count of hits at which the lock was last taken.
    sampled_at: std::sync::atomic::AtomicU64,
}

pub(super) struct Places {
    /// The number of places is a power of two, and at least one for each shard.
    tags: Box<[AtomicU32]>,
    copies: Box<[OnceLock<Box<EntryCopy>>]>,
    counters: Box<[Counter; COUNTERS]>,
}

impl Places {
    pub(super) fn new(for_each_shard: usize) -> Self {
        let places = 0..for_each_shard * SHARDS;
        Self {
            tags: places.clone().map(|_| AtomicU32::new(0)).collect(),
            copies: places.map(|_| OnceLock::new()).collect(),
            counters: Box::new(std::array::from_fn(|_| Counter::default())),
        }
    }

    /// Without the copies themselves.
    pub(super) fn heap_bytes(&self) -> usize {
        size_of_val(&*self.tags) + size_of_val(&*self.copies) + size_of_val(&*self.counters)
    }

    pub(super) fn len(&self) -> usize {
        self.tags.len()
    }

    /// Its low bits are the key's shard.
    #[inline]
    pub(super) fn place(&self, hash: u64) -> usize {
        (hash >> 16) as usize & self.tags.len().wrapping_sub(1)
    }

    /// The key's copy, if it has its place. Another key's tag may be the same.
    #[inline]
    pub(super) fn find(&self, hash: u64) -> Option<&EntryCopy> {
        self.is_assigned(hash).then(|| self.copy(self.place(hash)))?
    }

    #[inline]
    fn is_assigned(&self, hash: u64) -> bool {
        self.tags.get(self.place(hash)).is_some_and(|assigned| assigned.load(Relaxed) == tag(hash))
    }

    #[inline]
    pub(super) fn copy(&self, place: usize) -> Option<&EntryCopy> {
        self.copies.get(place)?.get().map(|copy| &**copy)
    }

    /// Gives a key its place. Returns how many bytes that allocated.
    pub(super) fn assign(&self, hash: u64) -> usize {
        let place = self.place(hash);
        let bytes = if self.copy(place).is_none() { size_of::<EntryCopy>() } else { 0 };
        self.copies[place].get_or_init(|| Box::new(EntryCopy::new())).clear();
        self.tags[place].store(tag(hash), Relaxed);
        bytes
    }

    /// Takes a key's place away. Its copy must be empty.
    pub(super) fn unassign(&self, hash: u64) {
        self.tags[self.place(hash)].store(0, Relaxed);
    }
}

/// Never 0.
#[inline]
pub(super) fn tag(hash: u64) -> u32 {
    (hash >> 32) as u32 | 1
}

/// A small number for this thread, from 1 up.
#[inline]
pub(super) fn thread_number() -> u32 {
    static LAST: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    sync::thread_local! {
        static NUMBER: Cell<u32> = const { Cell::new(0) };
    }
    if NUMBER.get() == 0 {
        NUMBER.set(LAST.fetch_add(1, Relaxed).wrapping_add(1));
    }
    NUMBER.get()
}

/// It takes no memory until a key is promoted.
#[derive(Default)]
pub(in crate::keyspace) struct Copies(pub(super) OnceLock<Places>);

impl Copies {
    #[inline]
    pub(in crate::keyspace) fn is_in_use(&self) -> bool {
        self.0.get().is_some()
    }

    #[inline]
    pub(in crate::keyspace) fn is_hot(&self, hash: u64) -> bool {
        self.0.get().is_some_and(|places| places.is_assigned(hash))
    }

    /// Copies the key's entry into `buffer`, and counts the hit.
    #[inline]
    pub(in crate::keyspace) fn read<'a>(
        &self,
        key: &KeyId<'_>,
        now: &Now<'_>,
        buffer: &'a mut Buffer,
    ) -> Result<Stored<'a>, Miss> {
        let places = self.0.get().ok_or(Miss::NotHot)?;
        let copy = places.find(key.hash).ok_or(Miss::NotHot)?;
        let version =
            copy.version().filter(|version| version.label() == key.db).ok_or(Miss::Invalid)?;
        let (bytes, is_whole): (&[u8], _) = if version.len() <= SHORT {
            *buffer = Buffer::Short([0; _]);
            let Buffer::Short(bytes) = buffer else { unreachable!() };
            let is_whole = copy.copy_to(&mut bytes[..SHORT], version);
            (bytes, is_whole)
        } else {
            *buffer = Buffer::Long([0; _]);
            let Buffer::Long(bytes) = buffer else { unreachable!() };
            let is_whole = copy.copy_to(&mut bytes[..version.len()], version);
            (bytes, is_whole)
        };
        let entry =
            is_whole.then(|| Entry::from_bytes(bytes, key.name)).flatten().ok_or(Miss::Invalid)?;
        if entry.deadline_ms().is_some_and(|deadline_ms| now.has_reached(deadline_ms)) {
            return Err(Miss::Invalid);
        }
        let counter = &places.counters[thread_number() as usize % COUNTERS];
        let hits = counter.hits.load(Relaxed);
        if hits.wrapping_sub(counter.sampled_at.load(Relaxed)) >= LOCK_EVERY {
            counter.sampled_at.store(hits, Relaxed);
            return Err(Miss::Sampled);
        }
        counter.hits.fetch_add(1, Relaxed);
        Ok(Stored(entry))
    }

    /// The reads that copies have answered.
    pub(in crate::keyspace) fn hits(&self) -> u64 {
        self.counters().map(|counter| counter.hits.load(Relaxed)).sum()
    }

    pub(in crate::keyspace) fn reset_hits(&self) {
        self.counters().for_each(|counter| counter.hits.store(0, Relaxed));
    }

    fn counters(&self) -> impl Iterator<Item = &Counter> {
        self.0.get().into_iter().flat_map(|places| places.counters.iter())
    }
}
