//! Holding the whole cache to its bounds.
//!
//! A write makes room in its own shard if it can. In a full cache that is one key in and one out,
//! and the totals are only read. A shard that is short of its share, or too small to choose well,
//! leaves the eviction to the others, in turn. Entries that have expired go before any that are live.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::{Locked, Padded, Shared};
use crate::cache::settings::Settings;
use crate::cache::shard::Usage;
use crate::cache::table::{Id, MOST_SHARDS};

/// A shard is meant to hold no fewer keys than this, or no fewer bytes.
const KEYS_FOR_A_SHARD: usize = 1024;
const BYTES_FOR_A_SHARD: usize = 256 << 10;
/// The number of shards, unless each would be this many times the least size. Growing its table
/// would then be too long a pause.
const USUAL_SHARDS: usize = 32;
const LARGE_SHARD: usize = 32;
/// A shard with fewer keys than this cannot choose well among its own.
const FEWEST_TO_CHOOSE_FROM: usize = 8;
/// The most steps towards room that are taken before the lock is released.
const MOST_STEPS: usize = 512;
/// How many turns a call spends looking for expired entries, among those that reads have renewed.
const MOST_SWEEPS: usize = 8;

pub(super) fn shard_count(settings: &Settings) -> usize {
    let by_keys = settings.max_keys.map_or(usize::MAX, |keys| keys / KEYS_FOR_A_SHARD);
    let by_bytes = settings.max_memory.map_or(usize::MAX, |bytes| bytes / BYTES_FOR_A_SHARD);
    // A cache that is turned off may be given any bound later.
    let is_off = settings.max_keys == Some(0) || settings.max_memory == Some(0);
    match by_keys.min(by_bytes) {
        shards if is_off || shards > USUAL_SHARDS * LARGE_SHARD => MOST_SHARDS,
        shards => 1 << shards.clamp(1, USUAL_SHARDS).ilog2(),
    }
}

#[derive(Clone, Copy)]
pub(in crate::cache) enum Bound {
    Keys,
    Memory,
}

#[derive(Default)]
struct AtomicUsage {
    keys: AtomicU64,
    weight: AtomicU64,
}

impl AtomicUsage {
    #[inline]
    fn get(&self) -> Usage {
        Usage { keys: self.keys.load(SeqCst), weight: self.weight.load(SeqCst) }
    }

    fn of(&self, bound: Bound) -> &AtomicU64 {
        match bound {
            Bound::Keys => &self.keys,
            Bound::Memory => &self.weight,
        }
    }
}

pub(super) struct Budget {
    /// `u64::MAX` is no bound.
    max: AtomicUsage,
    /// What `max` is on its way down to, or else the same.
    goal: AtomicUsage,
    total: Padded<AtomicUsage>,
    /// Counts the turns that shards have had to evict for others.
    turns: Padded<AtomicUsize>,
}

fn to_limit(bound: Option<usize>) -> u64 {
    bound.map_or(u64::MAX, |bound| bound as u64)
}

impl Budget {
    pub(super) fn new(settings: &Settings) -> Self {
        let limits = || AtomicUsage {
            keys: to_limit(settings.max_keys).into(),
            weight: to_limit(settings.max_memory).into(),
        };
        Self { max: limits(), goal: limits(), total: Padded::default(), turns: Padded::default() }
    }

    #[inline]
    pub(super) fn max(&self) -> Usage {
        self.max.get()
    }

    /// Whether an entry of this weight would fit in the empty cache.
    #[inline]
    pub(super) fn admits(&self, weight: u64) -> bool {
        let max = self.max();
        max.keys > 0 && weight <= max.weight
    }

    #[inline]
    fn allows(&self, total: Usage) -> bool {
        let max = self.max();
        total.keys <= max.keys && total.weight <= max.weight
    }

    #[inline]
    pub(super) fn is_exceeded(&self) -> bool {
        !self.allows(self.total.0.get())
    }

    /// Replaces a shard's part of the totals.
    #[inline]
    pub(super) fn report(&self, old: Usage, new: Usage) {
        if new.keys != old.keys {
            self.total.0.keys.fetch_add(new.keys.wrapping_sub(old.keys), SeqCst);
        }
        if new.weight != old.weight {
            self.total.0.weight.fetch_add(new.weight.wrapping_sub(old.weight), SeqCst);
        }
    }
}

impl<K, V> Locked<'_, K, V> {
    /// The cache's totals, with what this call has done so far.
    #[inline]
    fn total(&self) -> Usage {
        let (total, own) = (self.shared.budget.total.0.get(), self.usage());
        Usage {
            keys: total.keys.wrapping_add(own.keys).wrapping_sub(self.reported.keys),
            weight: total.weight.wrapping_add(own.weight).wrapping_sub(self.reported.weight),
        }
    }

    #[inline]
    fn is_over(&self) -> bool {
        !self.shared.budget.allows(self.total())
    }

    /// Whether the shard has nearly its share of whatever the cache has too much of.
    #[inline]
    fn has_its_share(&self) -> bool {
        let (total, own, shards) = (self.total(), self.usage(), self.shared.slots.len() as u64);
        let (own, total) = match total.keys > self.shared.budget.max().keys {
            true => (own.keys, total.keys),
            false => (own.weight, total.weight),
        };
        own.saturating_mul(shards) >= total - total / 16
    }

    /// Evicts what this shard should for a write of its own, and leaves the rest.
    #[inline]
    pub(super) fn make_room(&mut self, written: Id) {
        if !self.is_over() {
            return;
        }
        if self.shared.may_have_expired() {
            return self.expire_for_room();
        }
        if !self.evict_victim(Some(written)) || self.is_over() {
            self.evict_for(written);
        }
    }

    #[inline(never)]
    fn evict_for(&mut self, written: Id) {
        let can_choose = self.table.len() >= FEWEST_TO_CHOOSE_FROM || self.shared.slots.len() == 1;
        if can_choose && self.has_its_share() {
            self.evict(MOST_STEPS, Some(written));
        }
    }

    #[inline(never)]
    fn expire_for_room(&mut self) {
        let settings = &self.shared.settings;
        let now_ms = settings.now().unix_ms();
        _ = (0..MOST_STEPS).all(|_| self.is_over() && self.expire_step(now_ms, settings));
    }

    /// Takes up to so many steps, until the cache fits or the shard is short of its share.
    fn evict(&mut self, mut steps: usize, pinned: Option<Id>) {
        while steps > 0 {
            steps -= match self.has_victims() {
                true => 1,
                false => {
                    let missed = &self.slot().missed;
                    self.choose_victims(steps, pinned, missed)
                }
            };
            if self.evict_victim(pinned) && !(self.is_over() && self.has_its_share()) {
                return;
            }
        }
    }
}

impl<K, V> Shared<K, V> {
    /// A shard's share of the bound on keys.
    pub(super) fn keys_for_each(&self) -> usize {
        (self.budget.max().keys / self.slots.len() as u64).try_into().unwrap_or(usize::MAX)
    }

    /// Returns the totals. If another call is still making room, this one helps it first.
    pub(in crate::cache) fn usage(&self) -> Usage {
        loop {
            let total = self.budget.total.0.get();
            if self.budget.allows(total) {
                return total;
            }
            self.make_room_anywhere(None);
        }
    }

    /// Evicts from one shard after another until the cache fits, sparing the entry that was
    /// `written` unless nothing else is left. No lock may be held.
    #[inline(never)]
    pub(super) fn make_room_anywhere(&self, written: Option<(usize, Id)>) {
        for _ in 0..MOST_SWEEPS {
            let Some(shard) =
                self.budget.is_exceeded().then(|| self.shard_with_expired()).flatten()
            else {
                break;
            };
            let mut locked = self.lock(shard);
            locked.expire_for_room();
            locked.unlock();
        }
        // Each round in which no shard can evict drops a condition: the share, and then the pin.
        let (shards, mut refusals) = (self.slots.len(), 0);
        while self.budget.is_exceeded() {
            let shard = self.budget.turns.0.fetch_add(1, Relaxed) % shards;
            let (needs_share, may_pin) = (refusals < shards, refusals < 2 * shards);
            let pinned = written.filter(|&(at, _)| at == shard && may_pin).map(|(_, id)| id);
            let has_stepped =
                self.slots[shard].get().is_some() && self.take_turn(shard, pinned, needs_share);
            refusals = if has_stepped { 0 } else { refusals + 1 };
        }
    }

    /// Returns whether the shard had anything to evict.
    fn take_turn(&self, shard: usize, pinned: Option<Id>, needs_share: bool) -> bool {
        let mut locked = self.lock(shard);
        let len = locked.table.len();
        // Where shards hold a few keys each, all take a step in turn, as one queue would.
        let is_sparse = locked.total().keys < (FEWEST_TO_CHOOSE_FROM * self.slots.len()) as u64;
        let can_evict = locked.is_over()
            && locked.has_other_than(pinned)
            && (is_sparse || !needs_share || locked.has_its_share());
        if can_evict {
            locked.evict((len / FEWEST_TO_CHOOSE_FROM).clamp(1, MOST_STEPS), pinned);
            locked.unlock();
        }
        can_evict
    }

    pub(in crate::cache) fn bound(&self, bound: Bound) -> Option<usize> {
        let goal = self.budget.goal.of(bound).load(SeqCst);
        (goal != u64::MAX).then_some(goal as usize)
    }

    /// Changes a bound. It comes down in steps, since any write helps to meet the bound it finds.
    pub(in crate::cache) fn set_bound(&self, bound: Bound, to: Option<usize>) {
        let Budget { max, goal, total: Padded(total), .. } = &self.budget;
        goal.of(bound).store(to_limit(to), SeqCst);
        // The latest goal counts, should several calls set one at once.
        while max.of(bound).load(SeqCst) != goal.of(bound).load(SeqCst) {
            let (used, keys) = (total.of(bound).load(SeqCst), total.keys.load(SeqCst));
            let step = (used / keys.max(1)).max(1).saturating_mul(MOST_STEPS as u64);
            let next = goal.of(bound).load(SeqCst).max(used.saturating_sub(step));
            max.of(bound).store(next, SeqCst);
            self.make_room_anywhere(None);
        }
    }
}
