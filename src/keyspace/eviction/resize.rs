//! Putting bounds on keys that are already there.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::clock::Now;
use crate::error::Result;
use crate::keyspace::access::Scope;
use crate::keyspace::bounds::{Account, Bounds, Budget};
use crate::keyspace::database::marks;
use crate::keyspace::key::{OwnedKey, in_shard};
use crate::keyspace::shard::Shard;
use crate::keyspace::slot::Slot;
use crate::object::Stored;

impl Shard {
    /// Takes up other bounds. Unless the same keys may be evicted as before, it queues them all.
    fn set_budget(&mut self, budget: Option<&Arc<Budget>>) {
        match (&mut self.account, budget) {
            (Some(account), Some(new)) if account.budget().eviction == new.eviction => {
                account.move_to(Arc::clone(new));
            }
            _ => {
                self.account = budget.cloned().map(Account::new);
                (0..self.databases.len()).for_each(|db| self.enrol_all(db));
            }
        }
        let tight = self.bounds_memory();
        self.databases.iter_mut().for_each(|database| database.set_tight(tight));
        self.report(0);
    }

    fn enrol_all(&mut self, db: usize) {
        // Where nothing is evicted the count is full, so that reads never write it.
        let uses = if self.account.is_some() { 0 } else { marks::USES };
        for at in self.databases[db].table().positions() {
            let database = &mut self.databases[db];
            let entry = database.table().entry(at);
            let (hash, marks) = (database.table().hash(entry.key()), entry.marks());
            database.entry_mut(at).set_marks(marks::queued(marks, 0, uses));
            if let Some(account) = &mut self.account {
                account.enrol(&mut self.databases, db, at, hash);
            }
        }
    }

    /// Adds the keys that may be evicted and take over a quarter of the bound, with their bytes.
    fn find_large_keys(&self, found: &mut Vec<(usize, OwnedKey)>) {
        let Some(account) = &self.account else { return };
        let least = account.budget().limit.bytes / 4;
        if !account.budget().must_evict() {
            return;
        }
        for (db, database) in (0..).zip(&self.databases).filter(|(_, db)| db.usage().bytes > least)
        {
            database.table().for_each(|entry| {
                if Stored(entry).bytes() > least && account.may_evict(entry.deadline_ms()) {
                    let hash = in_shard(database.table().hash(entry.key()), self.index);
                    found.push((
                        Stored(entry).bytes(),
                        OwnedKey { hash, db, name: entry.copy_key() },
                    ));
                }
            });
        }
    }

    fn evict_large_key(&mut self, key: &OwnedKey, now: &Now<'_>) {
        if self.account.as_ref().is_some_and(|account| account.budget().exceeds_memory())
            && let Some((at, _)) = self.locate(key.id())
        {
            Slot::at(self, &key.id(), now, at).evict();
            self.report(1);
        }
    }
}

/// Gives a store's shards these bounds. `each_shard` visits them all.
///
/// If they are over, the largest keys go first. The policy would evict many small keys for each, and
/// then the large one as well.
fn set_bounds(
    budget: Option<Budget>,
    now: &Now<'_>,
    mut each_shard: impl FnMut(&mut dyn FnMut(&mut Shard)) -> Result<()>,
) -> Result<()> {
    let (budget, mut large) = (budget.map(Arc::new), Vec::new());
    each_shard(&mut |shard| shard.set_budget(budget.as_ref()))?;
    each_shard(&mut |shard| shard.find_large_keys(&mut large))?;
    large.sort_by_key(|&(bytes, _)| Reverse(bytes));
    large.iter().try_for_each(|(_, key)| {
        each_shard(&mut |shard| {
            if shard.index == key.id().shard() {
                shard.evict_large_key(key, now);
            }
        })
    })
}

impl Scope<'_> {
    /// Changes the store's bounds. What no longer fits is evicted by the time that the scope ends.
    pub(crate) fn set_bounds(&self, bounds: Bounds) -> Result<()> {
        let budget = Budget::new(bounds, self.keyspace.shard_count());
        set_bounds(budget, &self.now, |visit| self.each_shard(visit))?;
        *self.keyspace.bounds.lock() = bounds;
        self.outbox().written.push(0);
        Ok(())
    }
}

/// Bounds shards that nobody else can see, of which `count` are in use, and evicts until they fit.
#[cfg(feature = "snapshot")]
pub(in crate::keyspace) fn fit(shards: &mut [Shard], count: usize, bounds: Bounds, now: &Now<'_>) {
    let Some(budget) = Budget::new(bounds, count) else { return };
    _ = set_bounds(Some(budget), now, |visit| {
        shards.iter_mut().for_each(visit);
        Ok(())
    });
    super::evict::take_turns(count, 0, &mut |index, needs_share| {
        let shard = &mut shards[index];
        Ok((
            shard.take_turn(&[], needs_share, now, &crate::keyspace::shard::NoSiblings),
            !shard.must_evict(),
        ))
    });
}
