//! Reporting what a shard uses, and evicting until the store fits its bounds.

use std::sync::Arc;

use super::queues::{Candidate, Queues, Verdict};
use super::{Bounds, Budget, Eviction, Keeper, Usage};
use crate::clock::Now;
use crate::encoding::table::{Payload, Position};
use crate::error::Result;
use crate::keyspace::key::{KeyId, Shards, in_shard, shard_of};
use crate::keyspace::scope::Scope;
use crate::keyspace::shard::{Database, Shard};
use crate::keyspace::slot::Slot;
use crate::keyspace::{Cause, Keyspace, marks};
use crate::object::Stored;

/// A shard with fewer candidates than this cannot choose well among its own.
const FEWEST_TO_CHOOSE_FROM: usize = 8;

/// How a turn at evicting from one shard ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Turn {
    Done,
    Progressed,
    Stuck,
}

impl Shard {
    /// What the shard counts against the bounds: a little more than it has allocated, on average.
    #[inline]
    pub(in crate::keyspace) fn usage(&self) -> Usage {
        let overhead = self.keeper.as_ref().map_or(0, |keeper| keeper.queues.bytes());
        self.databases.iter().fold(Usage { keys: 0, bytes: overhead }, |sum, database| {
            let bytes = database.table.steady_bytes() + database.object_bytes;
            Usage { keys: sum.keys + database.table.len(), bytes: sum.bytes + bytes }
        })
    }

    /// Like [`Shard::usage`], without the work of adding up bytes that nothing bounds.
    #[inline(always)]
    fn bounded_usage(&self) -> Usage {
        if self.keeper.as_deref().is_some_and(Keeper::bounds_memory) {
            return self.usage();
        }
        Usage { keys: self.databases.iter().map(|database| database.table.len()).sum(), bytes: 0 }
    }

    /// How many of the shard's keys may be evicted.
    #[inline(always)]
    fn candidates(&self) -> usize {
        match self.keeper.as_ref().map(|keeper| keeper.budget.eviction) {
            Some(Eviction::AnyKey) => self.databases.iter().map(|db| db.table.len()).sum(),
            Some(Eviction::WithDeadline) => self.databases.iter().map(|db| db.expiring.keys).sum(),
            Some(Eviction::Never) | None => 0,
        }
    }

    /// Tells the budget what the shard uses.
    #[inline(always)]
    pub(in crate::keyspace) fn report(&mut self) {
        let mut usage = self.bounded_usage();
        let Some(Keeper { budget, reported, .. }) = self.keeper.as_deref_mut() else { return };
        if reported.bytes.checked_sub(usage.bytes).is_some_and(|spare| spare <= budget.credit) {
            usage.bytes = reported.bytes;
        } else {
            // Credit is taken only where there is room for it.
            let room = budget.limit.less(budget.used.get().less(*reported) + usage).bytes;
            usage.bytes += room.min(budget.credit / 2);
        }
        budget.used.update(*reported, usage);
        *reported = usage;
    }

    /// Notes that keys with deadlines, which took `old`, now take `new`.
    #[inline]
    pub(in crate::keyspace) fn report_expiring(&mut self, db: u8, old: Usage, new: Usage) {
        if let Some(keeper) = &self.keeper
            && old != new
        {
            let expiring = &mut self.databases[usize::from(db)].expiring;
            let before = std::mem::replace(expiring, (*expiring + new).less(old));
            keeper.budget.expiring.update(before, *expiring);
        }
    }

    /// Drops up to `steps` tickets of keys that have gone, and reports.
    #[inline(always)]
    pub(in crate::keyspace) fn tidy(&mut self, steps: usize) {
        let live = self.candidates();
        if let Some(keeper) = &mut self.keeper {
            keeper.queues.tidy(&mut self.databases, live, steps);
            self.report();
        }
    }

    /// Whether the store is over a bound, with what this shard has not yet reported.
    #[inline(always)]
    fn is_store_over(&self) -> bool {
        let Some(keeper) = &self.keeper else { return false };
        let others = keeper.budget.used.get().less(keeper.reported);
        (others + self.bounded_usage()).exceeds(keeper.budget.limit)
    }

    /// Whether the shard has about its share of the keys that may be evicted, or more.
    ///
    /// Keys hash evenly, so equal shards are what one queue for the whole store would give.
    #[inline(always)]
    fn has_its_share(&self) -> bool {
        self.keeper.as_ref().is_some_and(|keeper| {
            self.candidates() * keeper.budget.shards * 16 >= keeper.budget.candidates() * 15
        })
    }

    /// Looks at up to `steps` keys, evicting while the store is over. `protected` is sorted.
    #[inline(always)]
    fn evict(&mut self, steps: usize, protected: &[u64], now: &Now<'_>) -> Turn {
        let (index, mut turn, mut protected_in_a_row) = (self.index, Turn::Stuck, 0);
        let is_protected = |hash| protected.binary_search(&in_shard(hash, index)).is_ok();
        let mut steps_left = steps;
        while let Some(keeper) = &mut self.keeper
            && steps_left > 0
        {
            match keeper.queues.judge_next(&mut self.databases, is_protected) {
                Verdict::Empty => break,
                Verdict::Protected if protected_in_a_row > 2 * keeper.queues.len() => break,
                Verdict::Protected => {
                    protected_in_a_row += 1;
                    continue;
                }
                Verdict::Spared => {}
                Verdict::Evict(victim) => {
                    self.remove_victim(&victim, now);
                    if !self.is_store_over() {
                        return Turn::Done;
                    }
                }
            }
            (turn, protected_in_a_row, steps_left) = (Turn::Progressed, 0, steps_left - 1);
        }
        turn
    }

    #[inline(always)]
    fn remove_victim(&mut self, victim: &Candidate, now: &Now<'_>) {
        let &Candidate { db, at, hash, has_deadline, .. } = victim;
        let database = &mut self.databases[db];
        let entry = database.table.entry(at);
        let is_unheard = !self.observers.is_active() && !self.observers.has_listener;
        if is_unheard && !has_deadline && matches!(entry.payload(), Payload::Inline(_)) {
            database.table.remove(at, hash);
            self.counts.count(Cause::Evicted);
        } else {
            let name = entry.copy_key();
            let key = KeyId { hash: in_shard(hash, self.index), db: db as u8, name: &name };
            Slot::at(self, key, now, at).evict();
        }
    }

    /// Gets ready for a write of the key with this hash, which is absent.
    #[inline]
    pub(in crate::keyspace) fn expect_new_key(&self, hash: u64) {
        if let Some(keeper) = &self.keeper {
            keeper.queues.prefetch(&self.databases, hash);
        }
    }

    /// Ends a write to one key: evicts what this shard can, and leaves the rest for later.
    #[inline(never)]
    pub(in crate::keyspace) fn make_room(&mut self, hash: u64, now: &Now<'_>) {
        let mut turn = if self.is_store_over() { Turn::Progressed } else { Turn::Done };
        while turn == Turn::Progressed
            && self.candidates() >= FEWEST_TO_CHOOSE_FROM
            && self.has_its_share()
        {
            turn = self.evict(64, &[hash], now);
        }
        self.tidy(2);
        let Some(keeper) = &mut self.keeper else { return };
        keeper.admitted = false;
        // Another shard may have reported meanwhile.
        if keeper.budget.must_evict() {
            self.observers.outbox().written.push(hash);
        }
    }

    fn must_evict(&self) -> bool {
        self.keeper.as_ref().is_some_and(|keeper| keeper.budget.must_evict())
    }

    /// Takes up other bounds, and queues the keys that are here.
    fn set_budget(&mut self, budget: Option<&Arc<Budget>>) {
        self.keeper = budget.map(|budget| Keeper::new(Arc::clone(budget)));
        for db in 0..self.databases.len() {
            let database = &mut self.databases[db];
            database.expiring = Usage::default();
            database.table.set_frugal(self.keeper.as_deref().is_some_and(Keeper::bounds_memory));
            for at in database.table.positions() {
                let table = &mut self.databases[db].table;
                let uses = if budget.is_some() { 0 } else { marks::USES };
                let marks = marks::queued(table.entry(at).marks(), 0, uses);
                table.entry_mut(at).set_marks(marks);
                let (hash, stored) = (table.hash(table.entry(at).key()), Stored(table.entry(at)));
                if let Some(keeper) = &mut self.keeper {
                    let expiring = keeper.expiring(stored);
                    keeper.enrol(&mut self.databases, db, at, hash);
                    self.report_expiring(db as u8, Usage::default(), expiring);
                }
            }
        }
        self.report();
    }
}

impl Keeper {
    pub(in crate::keyspace) fn new(budget: Arc<Budget>) -> Box<Self> {
        let queues = Queues::new(budget.eviction == Eviction::WithDeadline);
        Box::new(Self {
            budget,
            reported: Usage::default(),
            admitted: false,
            is_returning: false,
            queues,
        })
    }

    #[inline]
    pub(in crate::keyspace) fn bounds_memory(&self) -> bool {
        self.budget.limit.bytes < usize::MAX
    }

    #[inline]
    pub(in crate::keyspace) fn counts_expiring(&self) -> bool {
        self.budget.eviction == Eviction::WithDeadline
    }

    /// What the key adds to the count of those with deadlines, if that is kept.
    #[inline]
    pub(in crate::keyspace) fn expiring(&self, stored: Stored<'_>) -> Usage {
        let is_counted = self.counts_expiring() && stored.deadline_ms().is_some();
        if is_counted { Usage { keys: 1, bytes: stored.bytes() } } else { Usage::default() }
    }

    #[inline(always)]
    fn enrol(&mut self, databases: &mut [Database], db: usize, at: Position, hash: u64) {
        if self.budget.eviction != Eviction::Never {
            let entry = Candidate::new(db, at, hash, databases[db].table.entry(at));
            self.queues.enrol(databases, &entry, || self.budget.is_nearly_full());
        }
    }
}

impl Budget {
    #[inline]
    fn must_evict(&self) -> bool {
        self.is_exceeded() && self.candidates() > 0
    }
}

impl Slot<'_> {
    /// What the key adds to the count of those with deadlines, if that is kept.
    #[inline]
    pub(in crate::keyspace) fn expiring(&self) -> Usage {
        let keeper = self.keeper().filter(|keeper| keeper.counts_expiring());
        keeper.and_then(|keeper| Some(keeper.expiring(self.stored()?))).unwrap_or_default()
    }

    /// Ends a call's use of the key, which counted as `was_expiring` at the start.
    #[inline(never)]
    pub(in crate::keyspace) fn close_within_bounds(&mut self, was_expiring: Usage) {
        let (key, expiring) = (self.key(), self.expiring());
        let is_new = self.stored().is_some_and(|stored| marks::serial(stored.0.marks()) == 0);
        let (at, shard) = (self.position().filter(|_| is_new), self.shard());
        shard.report_expiring(key.db, was_expiring, expiring);
        if let Some((keeper, at)) = shard.keeper.as_mut().zip(at) {
            keeper.enrol(&mut shard.databases, key.db.into(), at, key.hash);
        }
    }
}

impl Scope<'_> {
    pub(in crate::keyspace) fn must_evict(&self) -> bool {
        self.held().next().is_some_and(|index| self.shard(index).is_ok_and(|s| s.must_evict()))
    }

    /// Changes the store's bounds. What no longer fits is evicted when the scope ends.
    pub(crate) fn set_bounds(&self, bounds: Bounds) -> Result<()> {
        let budget = Budget::new(bounds, self.keyspace.shard_count()).map(Arc::new);
        self.each_shard(|shard| shard.set_budget(budget.as_ref()))?;
        *self.keyspace.bounds.lock() = bounds;
        self.outbox().written.push(0);
        Ok(())
    }
}

impl Keyspace {
    pub(crate) fn bounds(&self) -> Bounds {
        *self.bounds.lock()
    }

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
            let (turn, fits) = self.with_scope(Shards(1 << index), |scope| {
                scope.with_shard(index, |shard| {
                    let mut turn = Turn::Stuck;
                    if shard.is_store_over() && (!needs_share || shard.has_its_share()) {
                        // Few steps in a small shard, so that all its keys are not aged at once.
                        let steps = (shard.candidates() / FEWEST_TO_CHOOSE_FROM).clamp(1, 64);
                        turn = shard.evict(steps, protected, &scope.now);
                    }
                    shard.tidy(2);
                    Ok((turn, !shard.must_evict()))
                })
            })??;
            if fits {
                return Ok(true);
            }
            stuck = if turn == Turn::Stuck { stuck + 1 } else { 0 };
            index = (index + 1) % shards;
        }
        Ok(false)
    }
}
