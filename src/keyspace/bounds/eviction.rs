//! Evicting until the store fits its bounds.

use super::accounts::Tally;
use super::queues::{Candidate, Verdict};
use super::{Budget, Keeper};
use crate::clock::Now;
use crate::error::Result;
use crate::keyspace::key::{KeyId, Shards, in_shard, shard_of};
use crate::keyspace::scope::Scope;
use crate::keyspace::shard::Shard;
use crate::keyspace::slot::Slot;
use crate::keyspace::{Cause, Keyspace};

/// A shard with fewer candidates than this cannot choose well among its own.
const FEWEST_TO_CHOOSE_FROM: usize = 8;

impl Keeper {
    /// Whether the shard has about its share of the keys that may be evicted, or more.
    ///
    /// Keys hash evenly, so equal shards are what one queue for the whole store would give.
    #[inline(always)]
    fn has_its_share(&self, tally: Tally) -> bool {
        tally.candidates * self.budget.shards * 16 >= self.budget.candidates() * 15
    }
}

impl Budget {
    #[inline(always)]
    fn must_evict(&self) -> bool {
        self.is_exceeded() && self.candidates() > 0
    }
}

impl Shard {
    /// Evicts one key, or gives it another chance. Returns `false` if all are protected.
    #[inline(always)]
    fn evict_step(&mut self, is_protected: impl Fn(u64) -> bool, now: &Now<'_>) -> bool {
        let (Some(keeper), index) = (&mut self.keeper, self.index) else { return false };
        // A protected key may come by twice: once in each queue.
        for _ in 0..2 * keeper.queues.len() {
            match keeper
                .queues
                .judge_next(&mut self.databases, |hash| is_protected(in_shard(hash, index)))
            {
                Verdict::Protected => {}
                Verdict::Spared => return true,
                Verdict::Evict(victim) => {
                    self.remove_victim(&victim, now);
                    return true;
                }
            }
        }
        false
    }

    #[inline(always)]
    fn remove_victim(&mut self, victim: &Candidate, now: &Now<'_>) {
        let &Candidate { db, at, hash, has_deadline, .. } = victim;
        let database = &mut self.databases[db];
        let entry = database.table.entry(at);
        let is_unheard = !self.observers.is_active() && !self.observers.has_listener;
        if is_unheard && !has_deadline && entry.is_inline() {
            database.table.remove(at, hash);
            self.counts.count(Cause::Evicted);
        } else {
            let name = entry.copy_key();
            let key = KeyId { hash: in_shard(hash, self.index), db: db as u8, name: &name };
            Slot::at(self, key, now, at).evict();
        }
    }

    /// Gets ready for a write of the key with this hash, which is absent.
    #[inline(always)]
    pub(in crate::keyspace) fn expect_new_key(&self, hash: u64) {
        // What a smaller shard will look at is likely to be in the cache already.
        if let Some(keeper) = self.keeper.as_ref().filter(|keeper| keeper.reported.keys > 1500) {
            keeper.queues.prefetch(&self.databases, hash);
        }
    }

    /// Ends a write to one key: evicts what this shard can, and leaves the rest for later.
    #[inline(never)]
    pub(in crate::keyspace) fn make_room(&mut self, hash: u64, now: &Now<'_>) {
        let mut tally = self.tally();
        while let Some(keeper) = &self.keeper
            && keeper.is_over(tally)
            && tally.candidates >= FEWEST_TO_CHOOSE_FROM
            && keeper.has_its_share(tally)
            && self.evict_step(|other| other == hash, now)
        {
            tally = self.tally();
        }
        self.tidy_from(tally, 2);
        let Some(keeper) = &mut self.keeper else { return };
        keeper.admitted = false;
        // Another shard may have reported meanwhile.
        if keeper.budget.must_evict() {
            self.observers.outbox().written.push(hash);
        }
    }

    /// Takes a few steps for a write elsewhere, and returns whether it could. `protected` is
    /// sorted.
    fn take_turn(&mut self, protected: &[u64], needs_share: bool, now: &Now<'_>) -> bool {
        // Few steps in a small shard, so that all its keys are not aged at once.
        let (steps, mut taken) =
            ((self.tally().candidates / FEWEST_TO_CHOOSE_FROM).clamp(1, 64), 0);
        while let Some((keeper, tally)) = self.keeper.as_ref().map(|keeper| (keeper, self.tally()))
            && taken < steps
            && keeper.is_over(tally)
            && (!needs_share || keeper.has_its_share(tally))
            && self.evict_step(|hash| protected.binary_search(&hash).is_ok(), now)
        {
            taken += 1;
        }
        self.tidy(2);
        taken > 0
    }

    fn must_evict(&self) -> bool {
        self.keeper.as_ref().is_some_and(|keeper| keeper.budget.must_evict())
    }
}

impl Scope<'_> {
    pub(in crate::keyspace) fn must_evict(&self) -> bool {
        self.held().next().is_some_and(|index| self.shard(index).is_ok_and(|s| s.must_evict()))
    }
}

impl Keyspace {
    /// Evicts from one shard after another until the store fits, sparing the keys with these
    /// hashes unless nothing else is left. No lock may be held.
    pub(in crate::keyspace) fn evict_anywhere(&self, written: &mut [u64]) {
        let Some(&last) = written.last() else { return };
        written.sort_unstable();
        // A call that wrote more than fits keeps at least its last key.
        for protected in [&*written, &[last]] {
            for needs_share in [true, false] {
                if self.evict_in_turns(last, protected, needs_share) == Ok(true) {
                    return;
                }
            }
        }
    }

    /// Returns whether the store fits, or `false` once a whole round gets nowhere.
    fn evict_in_turns(&self, start: u64, protected: &[u64], needs_share: bool) -> Result<bool> {
        let (shards, mut stuck) = (self.shard_count(), 0);
        let mut index = shard_of(start);
        while stuck < shards {
            let (progressed, fits) = self.with_scope(Shards(1 << index), |scope| {
                scope.with_shard(index, |shard| {
                    Ok((shard.take_turn(protected, needs_share, &scope.now), !shard.must_evict()))
                })
            })??;
            if fits {
                return Ok(true);
            }
            stuck = if progressed { 0 } else { stuck + 1 };
            index = (index + 1) % shards;
        }
        Ok(false)
    }
}
