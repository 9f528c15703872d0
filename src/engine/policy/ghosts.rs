//! Remembering which keys were evicted, from which queue, and how long ago.
//!
//! ```text
//! | fingerprint: 14 bits | missed: 1 bit | queue: 1 bit | time: 16 bits |
//! ```
//!
//! A key's hash picks a bucket, which holds its eight latest ghosts, newest first. With one place
//! for each hash, two keys of a loop could overwrite each other for ever. Time is a count of the
//! evictions from that queue.

use super::Side;
use crate::prefetch::prefetch_past;

const WAYS: usize = 8;
const FINGERPRINT_SHIFT: u32 = 18;
const MISSED: u32 = 1 << 17;
const MAIN: u32 = 1 << 16;

/// Half a cache line. 0 is an empty place.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Bucket([u32; WAYS]);

impl Bucket {
    #[inline]
    fn find(&self, hash: u64) -> Option<usize> {
        let wanted = fingerprint(hash);
        let is_match = |ghost: &u32| ghost >> FINGERPRINT_SHIFT == wanted;
        if self.contains(wanted) { self.0.iter().position(is_match) } else { None }
    }

    /// It compares every place, with no branch, so that the compiler can do so at once. Inlined, it
    /// would share its loads with the caller, and take them one by one.
    #[inline(never)]
    fn contains(&self, fingerprint: u32) -> bool {
        // Taking 1 from a difference sets the top bit only if it was 0.
        let less_one = |ghost: &u32| (ghost >> FINGERPRINT_SHIFT ^ fingerprint).wrapping_sub(1);
        self.0.iter().fold(0, |any, ghost| any | less_one(ghost)) >> 31 == 1
    }
}

/// Room for one and a half ghosts for each live key.
#[inline]
fn buckets_for(keys: usize) -> usize {
    (keys + keys / 2).div_ceil(WAYS)
}

/// Never 0.
#[inline]
fn fingerprint(hash: u64) -> u32 {
    (hash as u32 & u32::MAX >> FINGERPRINT_SHIFT).max(1)
}

fn side_of(ghost: u32) -> Side {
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
        let (have, want) = (self.buckets.len(), buckets_for(keys));
        if have > want + want / 2 + 1 || have < want - want / 3 {
            self.start_afresh(keys);
        }
        self.clocks[side as usize] = self.clocks[side as usize].wrapping_add(1);
        let queue = if side == Side::Main { MAIN } else { 0 };
        let ghost = fingerprint(hash) << FINGERPRINT_SHIFT | queue | u32::from(self.time(side));
        let Bucket(places) = &mut self.buckets[self.index(hash)];
        places.copy_within(..WAYS - 1, 1);
        places[0] = ghost;
    }

    /// Notes that a read has missed the key. Returns its ghost's queue, the first time.
    #[inline]
    pub(super) fn mark_missed(&mut self, hash: u64) -> Option<Side> {
        let bucket = self.buckets.get_mut(self.index(hash))?;
        let ghost = &mut bucket.0[bucket.find(hash)?];
        (*ghost & MISSED == 0).then(|| {
            *ghost |= MISSED;
            side_of(*ghost)
        })
    }

    /// Removes the key's ghost, and returns it.
    #[inline]
    pub(super) fn take(&mut self, hash: u64) -> Option<Ghost> {
        let bucket = self.buckets.get_mut(self.index(hash))?;
        let (at, places) = (bucket.find(hash)?, bucket.0);
        let moved_up = |place| places.get(place + usize::from(place >= at)).copied().unwrap_or(0);
        bucket.0 = std::array::from_fn(moved_up);
        let (ghost, side) = (places[at], side_of(places[at]));
        let age = usize::from(self.time(side).wrapping_sub(ghost as u16)) << self.shift;
        Some(Ghost { side, age, was_missed: ghost & MISSED != 0 })
    }
}
