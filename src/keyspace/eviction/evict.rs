//! Evicting until the store fits its bounds.

use crate::cause::Cause;
use crate::clock::Now;
use crate::encoding::table::Position;
use crate::engine::policy::Verdict;
use crate::error::Result;
use crate::keyspace::Keyspace;
use crate::keyspace::access::Scope;
use crate::keyspace::bounds::{Admission, Candidate};
use crate::keyspace::expiry::Effort;
use crate::keyspace::key::{KeyId, in_shard, shard_of};
use crate::keyspace::shard::{Shard, Siblings};
use crate::keyspace::slot::Slot;

/// A shard with fewer candidates than this cannot choose well among its own.
const FEWEST_TO_CHOOSE_FROM: usize = 8;

impl Shard {
    /// Evicts one key, or gives it another chance. Returns `false` if all are pinned.
    #[inline]
    fn evict_step(&mut self, is_pinned: impl Fn(u64) -> bool, now: &Now<'_>) -> bool {
        let (Some(account), index) = (&mut self.account, self.index) else { return false };
        // Reads of a copy leave no count in the entry. So a key with one goes round again without it,
        // and its next reads do count.
        let hot = &self.hot;
        let is_pinned = |hash| hot.invalidate(hash) || is_pinned(hash);
        let verdict =
            account.judge_next(&mut self.databases, |hash| is_pinned(in_shard(hash, index)));
        if let Some(Verdict::Evict(victim)) = &verdict {
            self.remove_victim(victim, now);
        }
        verdict.is_some()
    }

    #[inline]
    fn remove_victim(&mut self, &Candidate { db, header, at, hash }: &Candidate, now: &Now<'_>) {
        let has_observers = self.observers.is_active() || self.observers.has_listener;
        // The usual victim needs nothing of a slot, which would have to copy its name.
        if !has_observers && !header.has_deadline() && header.is_inline() {
            self.databases[db as usize].remove_found(at, hash, header);
            self.counts.count(Cause::Evicted);
        } else {
            self.evict_through_slot(db as u8, at, hash, now);
        }
    }

    #[inline(never)]
    fn evict_through_slot(&mut self, db: u8, at: Position, hash: u64, now: &Now<'_>) {
        let name = self.databases[usize::from(db)].table().entry(at).copy_key();
        let key = KeyId { hash: in_shard(hash, self.index), db, name: &name };
        Slot::at(self, &key, now, at).evict();
    }

    /// Has expired keys make what room they can, in a store that is over.
    #[inline]
    fn sweep_if_due(&mut self, now: &Now<'_>, siblings: &dyn Siblings) {
        if self.deadlines.may_be_due(now) {
            self.sweep_if_over(now, siblings);
        }
    }

    #[cold]
    fn sweep_if_over(&mut self, now: &Now<'_>, siblings: &dyn Siblings) {
        if self
            .account
            .as_ref()
            .is_some_and(|account| account.is_over(account.tally(&self.databases)))
        {
            self.sweep_for_room(Effort::Limited, (now, now.unix_ms()), siblings, &|budget| {
                !budget.is_exceeded()
            });
        }
    }

    /// Ends a write to one key: evicts what this shard can, and leaves the rest for later.
    #[inline(never)]
    pub(in crate::keyspace) fn make_room(
        &mut self,
        hash: u64,
        now: &Now<'_>,
        siblings: &dyn Siblings,
    ) {
        self.sweep_if_due(now, siblings);
        let tally = loop {
            let Some(account) = &self.account else { return };
            let tally = account.tally(&self.databases);
            let must_evict = account.is_over(tally)
                && tally.candidates >= FEWEST_TO_CHOOSE_FROM
                && account.has_its_share(tally);
            if !must_evict || !self.evict_step(|other| other == hash, now) {
                break tally;
            }
        };
        let Some(account) = &mut self.account else { return };
        account.report(&mut self.databases, tally, Self::STALE_STEPS);
        account.admission = Admission::EachWrite;
        // Another shard may have reported meanwhile.
        if account.budget().must_evict() {
            self.observers.outbox().written.push(hash);
        }
    }

    /// Takes a few steps for a write elsewhere, and returns whether it could. `pinned` is sorted.
    pub(super) fn take_turn(
        &mut self,
        pinned: &[u64],
        needs_share: bool,
        now: &Now<'_>,
        siblings: &dyn Siblings,
    ) -> bool {
        self.sweep_if_due(now, siblings);
        let Some(account) = &self.account else { return false };
        let mut tally = account.tally(&self.databases);
        // Few steps in a small shard, so that all its keys are not aged at once.
        let (steps, mut taken) = ((tally.candidates / FEWEST_TO_CHOOSE_FROM).clamp(1, 64), 0);
        while let Some(account) = &self.account
            && taken < steps
            && account.is_over(tally)
            && (!needs_share || account.has_its_share(tally))
            && self.evict_step(|hash| pinned.binary_search(&hash).is_ok(), now)
            && let Some(account) = &self.account
        {
            (tally, taken) = (account.tally(&self.databases), taken + 1);
        }
        self.report(1);
        taken > 0
    }

    fn has_a_choice(&self) -> bool {
        self.account.as_ref().is_some_and(|account| {
            account.tally(&self.databases).candidates >= FEWEST_TO_CHOOSE_FROM
        })
    }

    pub(super) fn must_evict(&self) -> bool {
        self.account.as_ref().is_some_and(|account| account.budget().must_evict())
    }
}

impl Scope<'_> {
    pub(in crate::keyspace) fn must_evict(&self) -> bool {
        self.any_shard().is_ok_and(|shard| shard.must_evict())
    }
}

impl Keyspace {
    /// Evicts from one shard after another until the store fits, sparing the keys with these
    /// hashes unless nothing else is left. No lock may be held.
    pub(in crate::keyspace) fn evict_anywhere(&self, written: &mut [u64]) {
        let Some(&last) = written.last() else { return };
        written.sort_unstable();
        // A call that wrote more than fits keeps at least its last key. Keys are spared by hash, so
        // the third pass is for a crowd of keys that share the last one's.
        for pinned in [&*written, &[last], &[]] {
            let fits = take_turns(self.shard_count(), shard_of(last), &mut |index, needs_share| {
                self.with_shard(index, |shard, scope| {
                    let stepped = (!pinned.is_empty() || shard.has_a_choice())
                        && shard.take_turn(pinned, needs_share, scope.now(), scope);
                    (stepped, !shard.must_evict())
                })
            });
            if fits {
                return;
            }
        }
    }
}

/// Gives each shard its turn, from `first` on: those that have their share, and then all.
///
/// `turn` returns whether the shard took a step, and whether the store now fits. This returns the
/// latter, which is `false` once a whole round has got nowhere.
pub(super) fn take_turns(
    shards: usize,
    first: usize,
    turn: &mut dyn FnMut(usize, bool) -> Result<(bool, bool)>,
) -> bool {
    for needs_share in [true, false] {
        let (mut index, mut stuck) = (first, 0);
        while stuck < shards {
            let Ok((progressed, fits)) = turn(index, needs_share) else { return false };
            if fits {
                return true;
            }
            stuck = if progressed { 0 } else { stuck + 1 };
            index = (index + 1) % shards;
        }
    }
    false
}
