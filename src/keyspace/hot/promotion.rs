//! One shard's side of the copies: choosing its hot keys, and keeping their copies true.

use std::mem;
use std::sync::Arc;

use super::copies::{Copies, LOCK_EVERY, Miss, Places, tag};
use super::copy::EntryCopy;
use crate::encoding::table::Entry;
use crate::engine::threads;
use crate::keyspace::key::{KeyId, SHARDS};
use crate::object::Object;

/// One hit in so many that take the lock is a vote for its key. A key is promoted when it leads the
/// others of its place by so many votes. The model checker has time for only a few reads.
const VOTE_EVERY: u64 = if cfg!(keyloft_model) { 1 } else { 32 };
const LEAD_TO_PROMOTE: u8 = if cfg!(keyloft_model) { 1 } else { 4 };
const LONGEST_LEAD: u8 = 64;

const MOST_PLACES: usize = if cfg!(keyloft_model) { 1 } else { 128 };
/// A shard has a place for each so many bytes of the store's bound, so that copies take about 2%.
const BYTES_FOR_A_PLACE: usize = SHARDS * (16 << 10);

/// The key with the most recent votes, by Boyer and Moore's majority count.
#[derive(Clone, Copy, Default)]
struct Leader {
    tag: u32,
    lead: u8,
}

pub(in crate::keyspace) struct HotKeys {
    /// Whether any copy may hold something. A write that finds this `false` has nothing to invalidate.
    has_copies: bool,
    last_voter: usize,
    copies: Arc<Copies>,
    /// One for each of the shard's places. It is empty until two threads have read the shard.
    leaders: Box<[Leader]>,
    /// What the shard has allocated for all this.
    bytes: usize,
}

impl HotKeys {
    pub(in crate::keyspace) fn new(copies: Arc<Copies>) -> Self {
        Self {
            has_copies: false,
            last_voter: threads::NONE,
            copies,
            leaders: Box::default(),
            bytes: 0,
        }
    }

    #[inline]
    pub(in crate::keyspace) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether the hit that takes the shard's count to `hits` is a vote.
    #[inline]
    pub(in crate::keyspace) fn is_vote(hits: u64) -> bool {
        hits.is_multiple_of(VOTE_EVERY)
    }

    /// Counts a vote, unless the last came from this thread too: alone, it is as quick with the lock.
    ///
    /// `max_bytes` is the store's bound. Returns how many bytes it allocated.
    #[cold]
    pub(in crate::keyspace) fn vote(
        &mut self,
        hash: u64,
        entry: Entry<'_, Object>,
        max_bytes: usize,
    ) -> usize {
        let (last_voter, before) =
            (mem::replace(&mut self.last_voter, threads::number()), self.bytes);
        if last_voter != threads::NONE
            && last_voter != self.last_voter
            && max_bytes >= BYTES_FOR_A_PLACE
            && EntryCopy::can_hold(entry)
        {
            if self.leaders.is_empty() {
                let places = 1 << (max_bytes / BYTES_FOR_A_PLACE).min(MOST_PLACES).ilog2();
                self.leaders = vec![Leader::default(); places].into();
                self.bytes += size_of_val(&*self.leaders);
            }
            self.add_votes(hash, 1);
        }
        self.bytes - before
    }

    fn add_votes(&mut self, hash: u64, votes: u8) {
        let for_each_shard =
            self.copies.0.get().map_or(self.leaders.len(), |places| places.len() / SHARDS);
        let number = ((hash >> 16) as usize / SHARDS)
            & for_each_shard.min(self.leaders.len()).wrapping_sub(1);
        let Some(leader) = self.leaders.get_mut(number) else { return };
        *leader = match *leader {
            Leader { tag: other, lead } if other == tag(hash) => {
                Leader { tag: other, lead: LONGEST_LEAD.min(lead + votes) }
            }
            Leader { tag, lead } if lead >= votes => Leader { tag, lead: lead - votes },
            _ => Leader { tag: tag(hash), lead: votes },
        };
        if leader.tag == tag(hash) && leader.lead >= LEAD_TO_PROMOTE && !self.copies.is_hot(hash) {
            let places = self.copies.0.get_or_init(|| {
                let places = Places::new(for_each_shard);
                self.bytes += places.heap_bytes();
                places
            });
            self.bytes += places.assign(hash);
        }
    }

    /// Does what a read that found no good copy can do for the next one. The caller holds the lock
    /// for that read alone. `entry` is the key's, if it exists and may be read without the lock.
    pub(in crate::keyspace) fn refresh(
        &mut self,
        key: &KeyId<'_>,
        miss: Miss,
        entry: Option<Entry<'_, Object>>,
    ) {
        let Some((places, copy)) =
            self.copies.0.get().and_then(|places| Some((places, places.find(key.hash)?)))
        else {
            return;
        };
        if copy.is_empty() {
            match entry.filter(|&entry| EntryCopy::can_hold(entry)) {
                Some(entry) => {
                    copy.fill(key.db, entry);
                    self.has_copies = true;
                }
                None => places.unassign(key.hash),
            }
        } else if miss == Miss::Sampled {
            self.add_votes(key.hash, (LOCK_EVERY / VOTE_EVERY).min(LONGEST_LEAD.into()) as u8);
        }
    }

    /// Must come before any change to the key. Returns whether it had a copy.
    #[inline]
    pub(in crate::keyspace) fn invalidate(&self, hash: u64) -> bool {
        self.has_copies && self.invalidate_slow(hash)
    }

    #[inline(never)]
    fn invalidate_slow(&self, hash: u64) -> bool {
        self.copies.0.get().and_then(|places| places.find(hash)).is_some_and(EntryCopy::clear)
    }

    /// Invalidates every copy of the shard with this index.
    #[inline]
    pub(in crate::keyspace) fn invalidate_all(&mut self, index: usize) {
        if mem::take(&mut self.has_copies)
            && let Some(places) = self.copies.0.get()
        {
            let copies =
                (index..places.len()).step_by(SHARDS).filter_map(|place| places.copy(place));
            copies.for_each(|copy| _ = copy.clear());
        }
    }
}
