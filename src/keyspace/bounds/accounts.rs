//! Keeping the budget told of what a shard uses, and its queues of which keys it has.

use std::sync::Arc;

use super::queues::{Candidate, Queues};
use super::{Bounds, Budget, Eviction, Keeper, Usage};
use crate::error::Result;
use crate::keyspace::scope::Scope;
use crate::keyspace::shard::{Database, Shard};
use crate::keyspace::slot::Slot;
use crate::keyspace::{Keyspace, marks};
use crate::object::Stored;

/// What a shard holds, as far as its bounds care.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    /// The bytes are 0 unless they are bounded.
    usage: Usage,
    /// How many of the keys may be evicted.
    pub(super) candidates: usize,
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

    #[inline(always)]
    pub(super) fn tally(&self) -> Tally {
        let Some(keeper) = &self.keeper else { return Tally::default() };
        let (keys, expiring) = match &*self.databases {
            [only] => (only.table.len(), only.expiring.keys),
            all => count_keys(all),
        };
        let bytes = if keeper.bounds_memory() { self.usage().bytes } else { 0 };
        let candidates = match keeper.budget.eviction {
            Eviction::AnyKey => keys,
            Eviction::WithDeadline => expiring,
            Eviction::Never => 0,
        };
        Tally { usage: Usage { keys, bytes }, candidates }
    }

    /// Tells the budget what the shard uses.
    pub(in crate::keyspace) fn report(&mut self) {
        let tally = self.tally();
        if let Some(keeper) = &mut self.keeper {
            keeper.report(tally);
        }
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
    pub(in crate::keyspace) fn tidy(&mut self, steps: usize) {
        self.tidy_from(self.tally(), steps);
    }

    #[inline(always)]
    pub(super) fn tidy_from(&mut self, tally: Tally, steps: usize) {
        let Some(keeper) = &mut self.keeper else { return };
        if keeper.queues.has_many_stale(tally.candidates) {
            keeper.queues.drop_stale(&mut self.databases, tally.candidates, steps);
            self.report();
        } else {
            keeper.report(tally);
        }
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
                let stored = Stored(table.entry(at));
                let entry = Candidate::new(db, at, table.hash(stored.key()), stored.0);
                if let Some(keeper) = &mut self.keeper {
                    let expiring = keeper.expiring(stored);
                    keeper.enrol(&mut self.databases, &entry);
                    self.report_expiring(db as u8, Usage::default(), expiring);
                }
            }
        }
        self.report();
    }
}

/// All keys, and those that are counted as having deadlines.
#[cold]
fn count_keys(databases: &[Database]) -> (usize, usize) {
    let add = |(all, expiring), db: &Database| (all + db.table.len(), expiring + db.expiring.keys);
    databases.iter().fold((0, 0), add)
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
    fn report(&mut self, Tally { mut usage, .. }: Tally) {
        let Self { budget, reported, .. } = self;
        if reported.bytes.wrapping_sub(usage.bytes) <= budget.credit {
            usage.bytes = reported.bytes;
        } else {
            // Credit is taken only where there is room for it.
            let room = budget.limit.less(budget.used.get().less(*reported) + usage).bytes;
            usage.bytes += room.min(budget.credit / 2);
        }
        budget.used.update(*reported, usage);
        *reported = usage;
    }

    /// Whether the store is over a bound, with what this shard has not yet reported.
    #[inline(always)]
    pub(super) fn is_over(&self, Tally { usage, .. }: Tally) -> bool {
        let (used, reported) = (self.budget.used.get(), self.reported);
        let keys = used.keys - reported.keys + usage.keys;
        Usage { keys, bytes: used.bytes - reported.bytes + usage.bytes }.exceeds(self.budget.limit)
    }

    #[inline(always)]
    fn enrol(&mut self, databases: &mut [Database], entry: &Candidate) {
        if self.budget.eviction != Eviction::Never {
            self.queues.enrol(databases, entry, || self.budget.is_nearly_full());
        }
    }
}

impl Slot<'_> {
    /// What the key adds to the count of those with deadlines, if that is kept.
    #[inline(always)]
    pub(in crate::keyspace) fn expiring(&self) -> Usage {
        match self.keeper() {
            Some(keeper) if keeper.counts_expiring() => self.count_expiring(keeper),
            _ => Usage::default(),
        }
    }

    #[inline(never)]
    fn count_expiring(&self, keeper: &Keeper) -> Usage {
        self.stored().map_or_else(Usage::default, |stored| keeper.expiring(stored))
    }

    /// Ends a call's use of the key, which counted as `was_expiring` at the start.
    #[inline(never)]
    pub(in crate::keyspace) fn close_within_bounds(&mut self, was_expiring: Usage) {
        let (key, at, expiring) = (self.key(), self.position(), self.expiring());
        let (db, shard) = (usize::from(key.db), self.shard());
        shard.report_expiring(key.db, was_expiring, expiring);
        if let Some((keeper, at)) = shard.keeper.as_mut().zip(at)
            && let entry = Candidate::new(db, at, key.hash, shard.databases[db].table.entry(at))
            && !entry.has_ticket()
        {
            keeper.enrol(&mut shard.databases, &entry);
        }
    }
}

impl Scope<'_> {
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
}
