//! Work on whole databases, and on the settings that every shard holds.

use std::sync::Arc;

use super::scope::Scope;
use crate::encoding::table::{Payload, Table};
use crate::engine::background;
use crate::error::Result;
use crate::keyspace::database::{Usage, marks};
use crate::keyspace::key::{DATABASES, KeyId, SHARDS, Shards};
use crate::keyspace::notify::{Event, Free, Notifications, Notifier, Tracker};
use crate::keyspace::shard::{Counts, Shard};
use crate::object::{Limits, Object, Stored};
use crate::value::Value;

/// Tries at a random key before concluding that expired ones are all there is to find.
const RANDOM_TRIES: usize = 64;

impl Scope<'_> {
    pub(in crate::keyspace) fn each_shard(&self, mut change: impl FnMut(&mut Shard)) -> Result<()> {
        self.check(Shards::ALL)?;
        background::resume_after_fork();
        (0..SHARDS).try_for_each(|index| {
            self.with_shard(index, |shard| {
                change(shard);
                Ok(())
            })
        })
    }

    pub(crate) fn set_limits(&self, limits: Limits) -> Result<()> {
        self.each_shard(|shard| shard.rules.limits = limits)
    }

    /// With `false`, calls see the keys and fields that have expired, until a sweep removes them.
    pub(crate) fn set_lazy_expiry(&self, is_on: bool) -> Result<()> {
        self.each_shard(|shard| shard.expires_lazily = is_on)
    }

    /// Which events are published. The first shard must be held.
    pub(crate) fn notifications(&self) -> Result<Notifications> {
        Ok(self.shard(0)?.observers.notifier().map_or(Notifications::NONE, Notifier::chosen))
    }

    pub(crate) fn set_notifications(&self, chosen: Notifications) -> Result<()> {
        let registry = &self.keyspace.registry;
        self.invalidate_copies(None);
        self.each_shard(|shard| shard.observers.set_notifier(Notifier::new(chosen, registry)))
    }

    /// Has a tracker hear of every change to any key, or no longer.
    pub(crate) fn set_tracker(&self, tracker: Arc<dyn Tracker>, is_on: bool) -> Result<()> {
        let mut trackers = self.shard(0)?.observers.trackers().to_vec();
        trackers.retain(|other| !Arc::ptr_eq(other, &tracker));
        trackers.extend(is_on.then_some(tracker));
        self.set_trackers(trackers)
    }

    pub(super) fn set_trackers(&self, trackers: Vec<Arc<dyn Tracker>>) -> Result<()> {
        let trackers = trackers.into();
        self.invalidate_copies(None);
        self.each_shard(|shard| shard.observers.set_trackers(&trackers))
    }

    /// Tells a key's observers that it has changed, without looking it up.
    #[inline]
    pub(crate) fn announce(&self, key: KeyId<'_>, event: Event) -> Result<()> {
        self.with_shard(key.shard(), |shard| {
            shard.observers.announce(&key, event);
            Ok(())
        })
    }

    /// Counts a database's keys, with those that have expired but are not yet reclaimed.
    pub(crate) fn len(&self, db: u8) -> Result<usize> {
        self.check(Shards::ALL)?;
        background::resume_after_fork();
        let mut len = 0;
        for index in 0..SHARDS {
            len += self.shard(index)?.table(db).map_or(0, Table::len);
        }
        Ok(len)
    }

    /// The keys of all databases, and the bytes that they, their values and their tables take.
    pub(crate) fn usage(&self) -> Result<Usage> {
        let mut usage = Usage::default();
        self.each_shard(|shard| usage = usage + shard.usage())?;
        Ok(usage)
    }

    pub(crate) fn counts(&self) -> Result<Counts> {
        let mut total = Counts { hits: self.keyspace.copies.hits(), ..Counts::default() };
        self.each_shard(|shard| {
            total.hits = total.hits.wrapping_add(shard.counts.hits);
            total.misses += shard.counts.misses;
            total.expired += shard.counts.expired;
            total.expired_fields += shard.counts.expired_fields;
            total.evicted += shard.counts.evicted;
        })?;
        // A hit that turns out to be a miss is taken back, perhaps after the counts were reset.
        total.hits = total.hits.cast_signed().max(0).cast_unsigned();
        Ok(total)
    }

    pub(crate) fn reset_counts(&self) -> Result<()> {
        // Only its own thread writes a counter of the copies, so one shard makes up for those.
        let mut hits = self.keyspace.copies.hits().wrapping_neg();
        self.each_shard(|shard| {
            shard.counts = Counts { hits: std::mem::take(&mut hits), ..Counts::default() }
        })
    }

    /// Empties one database, or all of them.
    pub(crate) fn clear(&self, db: Option<u8>, free: Free) -> Result<()> {
        let databases = db.map_or(0..DATABASES as u8, |db| db..db + 1);
        let (mut old, mut bytes) = (Vec::new(), 0);
        self.each_shard(|shard| {
            databases.clone().for_each(|db| bytes += shard.clear(db, &mut old))
        })?;
        self.outbox().free(Box::new(old), bytes, free);
        self.with_shard(0, |shard| {
            shard.observers.announce_flush();
            Ok(())
        })
    }

    pub(crate) fn swap(&self, a: u8, b: u8) -> Result<()> {
        self.each_shard(|shard| {
            if a != b {
                shard.swap(a, b);
            }
        })
    }

    /// Whether the key, or a field of it, may have expired.
    fn may_be_due(&self, stored: Stored<'_>) -> bool {
        let is_due = |due_ms: Option<i64>| due_ms.is_some_and(|due| self.now.has_reached(due));
        is_due(stored.deadline_ms())
            || stored.0.marks() & marks::EXPIRING_FIELDS != 0
                && matches!(stored.0.payload(), Payload::Spilled(object) if is_due(object.next_due_ms()))
    }

    /// Lets `walk` offer entries of one shard's table, and visits those that have not expired.
    fn visit_live<R>(
        &self,
        (index, db): (usize, u8),
        mut visit: impl FnMut(Stored<'_>),
        walk: impl FnOnce(&Table<Object>, &mut dyn FnMut(Stored<'_>)) -> R,
    ) -> Result<Option<R>> {
        let mut doubtful = Vec::new();
        let result = self.shard(index)?.table(db).map(|table| {
            walk(table, &mut |stored| match self.may_be_due(stored) {
                true => doubtful.push(stored.0.copy_key()),
                false => visit(stored),
            })
        });
        for name in doubtful {
            let key = KeyId { hash: self.keyspace.hash(&name), db, name: &name };
            self.open(key, |slot| Ok(slot.stored().map(&mut visit)))?;
        }
        Ok(result)
    }

    /// Visits every key of a database that has not expired.
    pub(crate) fn for_each(&self, db: u8, mut visit: impl FnMut(Stored<'_>)) -> Result<()> {
        self.check(Shards::ALL)?;
        for index in 0..SHARDS {
            self.visit_live((index, db), &mut visit, |table, offer| {
                table.for_each(|entry| offer(Stored(entry)));
            })?;
        }
        Ok(())
    }

    /// Visits about `count` keys of the one shard that `cursor` points into, which must be held.
    ///
    /// Returns how many it looked at, and the next cursor, which is 0 at the end.
    pub(crate) fn scan_shard(
        &self,
        db: u8,
        cursor: u64,
        count: usize,
        visit: impl FnMut(Stored<'_>),
    ) -> Result<(usize, u64)> {
        let index = shard_of_cursor(cursor);
        let mut seen = 0;
        let within = self.visit_live((index, db), visit, |table, offer| {
            table.scan(cursor as u32, count, |entry| {
                seen += 1;
                offer(Stored(entry));
            })
        })?;
        let next = match within.flatten() {
            Some(within) => (index as u64) << 32 | u64::from(within),
            None => (((index + 1) % SHARDS) as u64) << 32,
        };
        Ok((seen, next))
    }

    /// Picks one of a database's keys, each with the same chance.
    pub(crate) fn random_key(&self, db: u8) -> Result<Option<Value>> {
        for tries in 1.. {
            let Some(name) = self.random_entry(db)? else { break };
            let key = KeyId { hash: self.keyspace.hash(&name), db, name: &name };
            if self.open(key, |slot| Ok(slot.exists()))? {
                return Ok(Some(name));
            }
            if tries == RANDOM_TRIES {
                self.each_shard(|shard| shard.sweep_table(db, &self.now))?;
            }
        }
        Ok(None)
    }

    fn random_entry(&self, db: u8) -> Result<Option<Value>> {
        let len = self.len(db)?;
        if len == 0 {
            return Ok(None);
        }
        let mut rank = self.with_shard(0, |shard| Ok(shard.rng.below(len)))?;
        let mut name = None;
        self.each_shard(|Shard { databases, rng, .. }| {
            if let Some(database) = databases.get(usize::from(db)) {
                if rank < database.table().len() {
                    name = database.table().random(rng).map(|(_, entry)| entry.copy_key());
                }
                rank = rank.wrapping_sub(database.table().len());
            }
        })?;
        Ok(name)
    }
}

/// A scan cursor is a shard's number, and then 32 bits of that shard's own cursor.
fn shard_of_cursor(cursor: u64) -> usize {
    (cursor >> 32) as usize % SHARDS
}

impl Shards {
    /// The shard that a scan cursor points into.
    pub(crate) fn of_cursor(cursor: u64) -> Self {
        Self(1 << shard_of_cursor(cursor))
    }
}
