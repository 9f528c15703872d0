//! The copies of a whole store, and reading them.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::copy::{Buffer, EntryCopy, Found};
use crate::clock::Now;
use crate::engine::sync::AtomicU32;
use crate::engine::threads;
use crate::keyspace::key::{KeyId, SHARDS};
use crate::object::Stored;
use crate::value::Value;

/// So many threads have a counter of hits to themselves. Any more share one.
const COUNTERS: usize = 128;
/// One read of a copy in so many takes the lock, so that its key goes on counting as used.
pub(super) const LOCK_EVERY: u64 = 512;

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
#[repr(align(64))]
struct Counter {
    hits: AtomicU64,
    /// The count of hits at which the lock is next taken.
    sample_at: AtomicU64,
}

pub(super) struct Places {
    /// The number of places is a power of two, and at least one for each shard.
    tags: Box<[AtomicU32]>,
    copies: Box<[OnceLock<Box<EntryCopy>>]>,
    counters: Box<[Counter; COUNTERS]>,
    shared_counter: Box<Counter>,
}

impl Places {
    pub(super) fn new(for_each_shard: usize) -> Self {
        let places = 0..for_each_shard * SHARDS;
        Self {
            tags: places.clone().map(|_| AtomicU32::new(0)).collect(),
            copies: places.map(|_| OnceLock::new()).collect(),
            counters: Box::new(std::array::from_fn(|_| Counter::default())),
            shared_counter: Box::default(),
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

    #[inline(always)]
    fn find_live(&self, key: &KeyId<'_>, now: &Now<'_>) -> Result<Found<'_>, Miss> {
        let found = self.find(key.hash).ok_or(Miss::NotHot)?.find(key);
        let is_live = |found: &Found<'_>| {
            found.deadline_ms.is_none_or(|deadline_ms| !now.has_reached(deadline_ms))
        };
        found.filter(is_live).ok_or(Miss::Invalid)
    }

    /// Counts a hit in this thread's own counter, unless it has none or is due to take the lock.
    #[inline]
    fn count_hit(&self) -> bool {
        let Some(counter) = self.counters.get(threads::known_number()) else { return false };
        let hits = counter.hits.load(Relaxed);
        hits < counter.sample_at.load(Relaxed) && {
            counter.hits.store(hits + 1, Relaxed);
            true
        }
    }

    /// Counts a hit, unless this is the read that takes the lock.
    #[cold]
    fn count_hit_slow(&self) -> bool {
        let counter = self.counters.get(threads::number()).unwrap_or(&self.shared_counter);
        let (hits, sample_at) = (counter.hits.load(Relaxed), counter.sample_at.load(Relaxed));
        if hits >= sample_at {
            counter.sample_at.store(hits + LOCK_EVERY, Relaxed);
        }
        let is_counted = hits < sample_at || sample_at == 0;
        counter.hits.fetch_add(is_counted.into(), Relaxed);
        is_counted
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
        let stored = places.find_live(key, now)?.entry(buffer).ok_or(Miss::Invalid)?;
        if places.count_hit() || places.count_hit_slow() { Ok(stored) } else { Err(Miss::Sampled) }
    }

    /// Like [`Copies::read`], if the key holds a short string and nothing else is to be done.
    #[inline(always)]
    pub(in crate::keyspace) fn read_short_string(
        &self,
        key: &KeyId<'_>,
        now: &Now<'_>,
    ) -> Option<Value> {
        let places = self.0.get()?;
        places.find_live(key, now).ok()?.short_string().filter(|_| places.count_hit())
    }

    /// The reads that copies have answered, modulo 2⁶⁴.
    pub(in crate::keyspace) fn hits(&self) -> u64 {
        let counters = self
            .0
            .get()
            .into_iter()
            .flat_map(|places| places.counters.iter().chain([&*places.shared_counter]));
        counters.fold(0, |sum, counter| sum.wrapping_add(counter.hits.load(Relaxed)))
    }
}
