//! A segment's index: from a hash to the addresses of the entries that may have it.
//!
//! ```text
//! bucket, 32 bytes:  | 10 tags | passed: u16 | 10 addresses: u16 |
//! ```
//!
//! A tag is 8 bits of an entry's hash, and never 0, which marks a free lane. An entry goes in its
//! home bucket or, if that is full, in the next one with room. `passed` counts the entries that
//! went past a bucket, so a search stops at the first where it is 0, and a removal leaves no
//! tombstone.

use std::ops::RangeInclusive;

use super::arena::Address;
use crate::encoding::rng::Rng;
use crate::hint::cold_path;
use crate::prefetch::prefetch;
use crate::simd::U8x16;

const LANES: usize = 10;
/// Entries a bucket, on average, at which an index is full.
const MAX_LOAD: usize = 8;

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Bucket([u8; 32]);

impl Bucket {
    #[inline]
    fn tags(&self) -> U8x16 {
        U8x16::new(std::array::from_fn(|at| self.0[at]))
    }

    #[inline]
    fn lanes_for(&self, probe: Probe) -> Lanes {
        Lanes::of(self.tags().equal_lanes(U8x16::splat(probe.tag).max(U8x16::splat(1))))
    }

    #[inline]
    fn free_lanes(&self) -> Lanes {
        Lanes::of(self.tags().equal_lanes(U8x16::splat(0)))
    }

    #[inline]
    fn lanes_within(&self, tags: &RangeInclusive<u8>) -> Lanes {
        let clamped = self.tags().max(U8x16::splat(*tags.start())).min(U8x16::splat(*tags.end()));
        Lanes::of(clamped.equal_lanes(self.tags()))
    }

    #[inline]
    fn word(&self, at: usize) -> u16 {
        u16::from_ne_bytes(self.0.as_chunks().0[at % 16])
    }

    #[inline]
    fn set_word(&mut self, at: usize, word: u16) {
        self.0.as_chunks_mut().0[at % 16] = word.to_ne_bytes();
    }

    #[inline]
    fn passed(&self) -> u16 {
        self.word(LANES / 2)
    }

    #[inline]
    fn set_passed(&mut self, passed: u16) {
        self.set_word(LANES / 2, passed);
    }

    #[inline]
    fn address(&self, lane: usize) -> Address {
        Address(self.word(LANES / 2 + 1 + lane))
    }

    #[inline]
    fn set_address(&mut self, lane: usize, address: Address) {
        self.set_word(LANES / 2 + 1 + lane, address.0);
    }
}

/// Some of a bucket's lanes, a bit each.
struct Lanes(u32);

impl Lanes {
    #[inline]
    fn of(mask: u32) -> Self {
        Self(mask & ((1 << LANES) - 1))
    }
}

impl Iterator for Lanes {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let lane = (self.0 != 0).then(|| self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(lane)
    }
}

/// What the index needs of a hash. The two parts come from unrelated bits.
#[derive(Clone, Copy)]
pub(super) struct Probe {
    /// 0 is stored as 1.
    pub(super) tag: u8,
    pub(super) spread: u16,
}

/// One lane of one bucket.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Lane(pub(super) u16);

impl Lane {
    #[inline]
    fn new(bucket: usize, lane: usize) -> Self {
        Self((bucket << 4 | lane) as u16)
    }

    #[inline]
    fn parts(self) -> (usize, usize) {
        (usize::from(self.0 >> 4), usize::from(self.0 & 15))
    }
}

/// The result of looking only at the likeliest entry. `Unsure` calls for a full search.
pub(crate) enum FastLookup<T> {
    Found(T),
    Absent,
    Unsure,
}

impl<T> FastLookup<T> {
    /// `Unsure`, on a branch that is marked as unlikely.
    #[cold]
    #[inline]
    pub(crate) fn unsure() -> Self {
        Self::Unsure
    }
}

#[derive(Clone, Default)]
pub(super) struct Index {
    buckets: Box<[Bucket]>,
}

impl Index {
    pub(super) const ALL_TAGS: RangeInclusive<u8> = 1..=u8::MAX;

    pub(super) fn with_capacity(entries: usize) -> Self {
        Self { buckets: vec![Bucket::default(); entries.div_ceil(MAX_LOAD)].into() }
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.buckets.len() * MAX_LOAD
    }

    pub(super) fn heap_bytes(&self) -> usize {
        size_of_val(&*self.buckets)
    }

    #[inline]
    fn home(&self, probe: Probe) -> usize {
        (usize::from(probe.spread) * self.buckets.len()) >> 16
    }

    #[inline]
    fn after(&self, bucket: usize) -> usize {
        if bucket + 1 == self.buckets.len() { 0 } else { bucket + 1 }
    }

    /// Looks no further than the first candidate in the home bucket, which is enough for most searches.
    #[inline(always)]
    pub(super) fn find_fast(&self, probe: Probe) -> FastLookup<(Lane, Address)> {
        let home = self.home(probe);
        let Some(bucket) = self.buckets.get(home) else {
            cold_path();
            return FastLookup::Absent;
        };
        match bucket.lanes_for(probe).next() {
            Some(lane) => FastLookup::Found((Lane::new(home, lane), bucket.address(lane))),
            None if bucket.passed() == 0 => FastLookup::Absent,
            None => FastLookup::unsure(),
        }
    }

    /// Offers each candidate to `check`, and returns its first answer.
    #[inline]
    pub(super) fn find<R>(
        &self,
        probe: Probe,
        mut check: impl FnMut(Lane, Address) -> Option<R>,
    ) -> Option<R> {
        let home = self.home(probe);
        let mut at = home;
        loop {
            let bucket = self.buckets.get(at)?;
            for lane in bucket.lanes_for(probe) {
                if let Some(found) = check(Lane::new(at, lane), bucket.address(lane)) {
                    return Some(found);
                }
            }
            if bucket.passed() == 0 {
                return None;
            }
            at = self.after(at);
            if at == home {
                return None;
            }
        }
    }

    #[inline]
    pub(super) fn prefetch(&self, probe: Probe) {
        if let Some(bucket) = self.buckets.get(self.home(probe)) {
            prefetch(bucket);
        }
    }

    /// The index must be below its capacity.
    #[inline]
    pub(super) fn insert(&mut self, probe: Probe, address: Address) -> Lane {
        let mut at = self.home(probe);
        loop {
            let bucket = &mut self.buckets[at];
            if let Some(lane) = bucket.free_lanes().next() {
                bucket.0[lane % 16] = probe.tag.max(1);
                bucket.set_address(lane, address);
                return Lane::new(at, lane);
            }
            cold_path();
            bucket.set_passed(bucket.passed() + 1);
            at = self.after(at);
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, probe: Probe, lane: Lane) {
        let (bucket, lane) = lane.parts();
        debug_assert_eq!(self.buckets[bucket].0[lane], probe.tag.max(1), "the hash is the entry's");
        self.buckets[bucket].0[lane] = 0;
        let mut at = self.home(probe);
        while at != bucket {
            cold_path();
            let passed = &mut self.buckets[at];
            passed.set_passed(passed.passed() - 1);
            at = self.after(at);
        }
    }

    #[inline]
    pub(super) fn set_address(&mut self, lane: Lane, address: Address) {
        let (bucket, lane) = lane.parts();
        self.buckets[bucket].set_address(lane, address);
    }

    #[inline]
    pub(super) fn address(&self, lane: Lane) -> Address {
        let (bucket, lane) = lane.parts();
        self.buckets[bucket].address(lane)
    }

    /// The lanes of all `len` entries.
    pub(super) fn lanes(&self, len: usize) -> Vec<Lane> {
        self.list(len, |at, _, lane| Lane::new(at, lane))
    }

    /// The addresses of all `len` entries.
    pub(super) fn addresses(&self, len: usize) -> Vec<Address> {
        self.list(len, |_, bucket, lane| bucket.address(lane))
    }

    /// Listing the entries before working on them takes no branch that can be mispredicted.
    fn list<R: Copy + Default>(
        &self,
        len: usize,
        item: impl Fn(usize, &Bucket, usize) -> R,
    ) -> Vec<R> {
        let (mut items, mut count) = (vec![R::default(); len + LANES], 0);
        for (at, bucket) in self.buckets.iter().enumerate() {
            let (window, mut found) = (&mut items[count..count + LANES], 0);
            for lane in 0..LANES {
                window[found] = item(at, bucket, lane);
                found += usize::from(bucket.0[lane] != 0);
            }
            count += found;
        }
        debug_assert_eq!(count, len);
        items.truncate(count);
        items
    }

    /// Visits every entry. This compiles to a tighter loop than [`Index::iter`].
    #[inline]
    pub(super) fn for_each(&self, mut visit: impl FnMut(Lane, Address)) {
        for (at, bucket) in self.buckets.iter().enumerate() {
            for lane in bucket.lanes_within(&Self::ALL_TAGS) {
                visit(Lane::new(at, lane), bucket.address(lane));
            }
        }
    }

    /// The entries whose tags are in `tags`, which must not include 0.
    #[inline]
    pub(super) fn iter(&self, tags: RangeInclusive<u8>) -> impl Iterator<Item = (Lane, Address)> {
        self.buckets.iter().enumerate().flat_map(move |(at, bucket)| {
            bucket.lanes_within(&tags).map(move |lane| (Lane::new(at, lane), bucket.address(lane)))
        })
    }

    /// A fair pick. The index must not be empty.
    pub(super) fn random(&self, rng: &mut Rng) -> (Lane, Address) {
        loop {
            let pick = rng.below(self.buckets.len() * LANES);
            let (at, lane) = (pick / LANES, pick % LANES);
            if self.buckets[at].0[lane] != 0 {
                return (Lane::new(at, lane), self.buckets[at].address(lane));
            }
        }
    }
}
