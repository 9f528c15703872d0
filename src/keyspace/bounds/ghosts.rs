//! Remembering, roughly, which keys were evicted, from which queue, and how long ago.
//!
//! ```text
//! | fingerprint: 15 bits | queue: 1 bit | time: 16 bits |
//! ```
//!
//! A key has one place, by its hash, and a later ghost overwrites an earlier. Time is a count of
//! the evictions from that queue.

use super::queues::Queue;
use crate::encoding::prefetch::prefetch_past;

/// Ghosts for each live key.
const fn places_for(keys: usize) -> usize {
    keys + keys / 2
}

#[derive(Default)]
pub(super) struct Ghosts {
    places: Box<[u32]>,
    /// Evictions from each queue.
    clocks: [u32; 2],
    /// How many low bits of a clock are dropped, so that 16 can span the life of a ghost.
    shift: u32,
}

impl Ghosts {
    pub(super) fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// Their memory. It counts from the start, so that the first eviction does not add to it.
    #[inline]
    pub(super) fn bytes(&self, keys: usize) -> usize {
        self.places.len().max(places_for(keys)) * size_of::<u32>()
    }

    /// Starts afresh if the number of keys has moved far from what there are places for.
    #[inline]
    pub(super) fn fit(&mut self, keys: usize) {
        let (have, want) = (self.places.len(), places_for(keys));
        if have > want + want / 2 + 8 || have < want - want / 3 {
            self.places = vec![0; want].into();
            self.shift = (want >> 12).checked_ilog2().unwrap_or(0);
        }
    }

    /// Gives their memory back if most of the keys have gone.
    #[inline]
    pub(super) fn shrink(&mut self, keys: usize) {
        if self.places.len() > 2 * places_for(keys) + 8 {
            self.fit(keys);
        }
    }

    #[inline]
    fn place(&self, hash: u64) -> usize {
        (((hash >> 32) * self.places.len() as u64) >> 32) as usize
    }

    #[inline]
    fn time(&self, queue: Queue) -> u16 {
        (self.clocks[queue as usize] >> self.shift) as u16
    }

    #[inline]
    pub(super) fn prefetch(&self, hash: u64) {
        prefetch_past(&*self.places, self.place(hash) * size_of::<u32>());
    }

    #[inline]
    pub(super) fn remember(&mut self, hash: u64, queue: Queue) {
        self.clocks[queue as usize] = self.clocks[queue as usize].wrapping_add(1);
        let ghost = fingerprint(hash) << 17 | (queue as u32) << 16 | u32::from(self.time(queue));
        if let Some(place) = self.places.get_mut(self.place(hash)) {
            *place = ghost;
        }
    }

    /// Forgets the key's ghost, and returns its queue and the evictions from there since.
    #[inline]
    pub(super) fn recall(&mut self, hash: u64) -> Option<(Queue, usize)> {
        let place = self.places.get_mut(self.place(hash))?;
        let ghost = (*place >> 17 == fingerprint(hash)).then(|| std::mem::take(place))?;
        let queue = if ghost >> 16 & 1 == 0 { Queue::Trial } else { Queue::Main };
        Some((queue, usize::from(self.time(queue).wrapping_sub(ghost as u16)) << self.shift))
    }
}

/// Never 0, which is an empty place.
#[inline]
fn fingerprint(hash: u64) -> u32 {
    (hash as u32 & 0x7fff).max(1)
}
