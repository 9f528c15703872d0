//! Remembering which keys were evicted, from which queue, and how long ago.
//!
//! ```text
//! ghost: | fingerprint: 14 bits | missed: 1 bit | queue: 1 bit |    and a time: 16 bits
//! ```
//!
//! A key's hash picks a bucket, which holds its eight latest ghosts, newest first. With one place
//! for each hash, two keys of a loop could overwrite each other for ever. Time is a count of the
//! evictions from that queue.

use std::ops::Range;

use super::Side;
use crate::prefetch::prefetch_past;

const WAYS: usize = 8;
const FINGERPRINT_SHIFT: u32 = 2;
const MISSED: u16 = 1 << 1;
const MAIN: u16 = 1;
/// The lowest bit of each place in a word.
const LOW_BITS: u64 = 0x0001_0001_0001_0001;

/// Half a cache line. Each field has 16 bits for each place, the newest lowest. 0 is an empty place.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Bucket {
    ghosts: u128,
    times: u128,
}

impl Bucket {
    /// Returns the first bit of the key's place.
    #[inline]
    fn find(&self, hash: u64) -> Option<u32> {
        let wanted = LOW_BITS * u64::from(fingerprint(hash));
        let matches = |ghosts: u64| {
            // A place whose 14 bits are all the same carries if 1 is added. No other does.
            let same = !(ghosts ^ wanted) >> FINGERPRINT_SHIFT & (LOW_BITS * 0x3fff);
            u128::from((same + LOW_BITS) & LOW_BITS << 14)
        };
        let found = matches(self.ghosts as u64) | matches((self.ghosts >> 64) as u64) << 64;
        (found != 0).then(|| found.trailing_zeros() & !15)
    }
}

/// Room for one and a half ghosts for each live key.
#[inline]
fn buckets_for(keys: usize) -> usize {
    (keys + keys / 2).div_ceil(WAYS)
}

/// Never 0, and where it lies in a ghost.
#[inline]
fn fingerprint(hash: u64) -> u16 {
    ((hash as u16) << FINGERPRINT_SHIFT).max(1 << FINGERPRINT_SHIFT)
}

fn side_of(ghost: u16) -> Side {
    if ghost & MAIN == 0 { Side::Small } else { Side::Main }
}

pub(super) struct Ghost {
    pub(super) side: Side,
    /// The evictions from that queue since.
    pub(super) age: usize,
    /// A read has missed the key since.
    pub(super) was_missed: bool,
}

#[derive(Default)]
pub(super) struct Ghosts {
    buckets: Box<[Bucket]>,
    /// Evictions from each queue.
    clocks: [u32; 2],
    /// How many low bits of a clock are dropped, so that 16 can span the life of a ghost.
    shift: u32,
    /// The numbers of keys for which there are about enough buckets.
    suits: Range<usize>,
}

impl Ghosts {
    /// Whether nothing has been evicted yet.
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.buckets.is_empty()
    }

    /// Their memory. It counts from the start, so that the first eviction does not add to it.
    #[inline]
    pub(super) fn bytes(&self, keys: usize) -> usize {
        self.buckets.len().max(buckets_for(keys)) * size_of::<Bucket>()
    }

    /// Gives their memory back if most of the keys have gone.
    pub(super) fn shrink(&mut self, keys: usize) {
        if self.buckets.len() > 2 * buckets_for(keys) + usize::from(keys > 0) {
            self.start_afresh(keys);
        }
    }

    #[cold]
    fn start_afresh(&mut self, keys: usize) {
        self.buckets = vec![Bucket::default(); buckets_for(keys)].into();
        self.suits = keys - keys / 3..keys + keys / 2 + WAYS * usize::from(keys > 0);
        self.shift = (keys >> 11).checked_ilog2().unwrap_or(0);
    }

    #[inline]
    fn index(&self, hash: u64) -> usize {
        (((hash >> 32) * self.buckets.len() as u64) >> 32) as usize
    }

    #[inline]
    fn time(&self, side: Side) -> u16 {
        (self.clocks[side as usize] >> self.shift) as u16
    }

    #[inline]
    pub(super) fn prefetch(&self, hash: u64) {
        prefetch_past(&*self.buckets, self.index(hash) * size_of::<Bucket>());
    }

    /// Remembers a key that was evicted from among `keys`.
    #[inline]
    pub(super) fn add(&mut self, hash: u64, side: Side, keys: usize) {
        if !self.suits.contains(&keys) {
            self.start_afresh(keys);
        }
        self.clocks[side as usize] = self.clocks[side as usize].wrapping_add(1);
        let (queue, time) = (if side == Side::Main { MAIN } else { 0 }, self.time(side));
        let bucket = &mut self.buckets[self.index(hash)];
        bucket.ghosts = bucket.ghosts << 16 | u128::from(fingerprint(hash) | queue);
        bucket.times = bucket.times << 16 | u128::from(time);
    }

    /// Notes that a read has missed the key. Returns its ghost's queue, the first time.
    #[inline]
    pub(super) fn mark_missed(&mut self, hash: u64) -> Option<Side> {
        let bucket = self.buckets.get_mut(self.index(hash))?;
        let at = bucket.find(hash)?;
        let ghost = (bucket.ghosts >> at) as u16;
        bucket.ghosts |= u128::from(MISSED) << at;
        (ghost & MISSED == 0).then(|| side_of(ghost))
    }

    /// Removes the key's ghost, and returns it.
    #[inline]
    pub(super) fn take(&mut self, hash: u64) -> Option<Ghost> {
        let bucket = self.buckets.get_mut(self.index(hash))?;
        let at = bucket.find(hash)?;
        let remove = |places: &mut u128| {
            let (place, newer) = ((*places >> at) as u16, (1 << at) - 1);
            *places = *places & newer | *places >> 16 & !newer;
            place
        };
        let (ghost, time) = (remove(&mut bucket.ghosts), remove(&mut bucket.times));
        let side = side_of(ghost);
        let age = usize::from(self.time(side).wrapping_sub(time)) << self.shift;
        Some(Ghost { side, age, was_missed: ghost & MISSED != 0 })
    }
}
