//! One shard: its part of every database, and the path that reads take through it.

use std::mem;

use super::Settings;
use super::bounds::{Keeper, Usage};
use super::event::{Cause, Event};
use super::key::KeyId;
use super::marks;
use super::observers::Observers;
use super::slot::Slot;
use crate::carry::carry;
use crate::clock::Now;
use crate::encoding::table::{Entry, Position, Table};
use crate::object::{Object, Rules, Stored};

/// What a shard has counted. Each shard has its own, so that reads share nothing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub(crate) hits: u64,
    pub(crate) misses: u64,
    pub(crate) expired: u64,
    pub(crate) expired_fields: u64,
    pub(crate) evicted: u64,
}

impl Counts {
    /// Counts a key that went by itself, and returns the event for that.
    #[inline]
    pub(super) fn count(&mut self, cause: Cause) -> Event {
        let (count, event) = match cause {
            Cause::Expired => (&mut self.expired, Event::EXPIRED),
            Cause::Evicted => (&mut self.evicted, Event::EVICTED),
        };
        *count += 1;
        event
    }
}

/// One shard's part of one database.
#[derive(Clone)]
pub(super) struct Database {
    pub(super) table: Table<Object>,
    /// What the table's spilled values own.
    pub(super) object_bytes: usize,
    /// The number that it was made under. Eviction knows it by this, which a swap does not change.
    pub(super) id: u8,
    /// Its keys with deadlines, counted only where nothing else may be evicted.
    pub(super) expiring: Usage,
}

#[repr(C)] // What every call needs comes first, next to the lock.
pub(crate) struct Shard {
    /// By number, up to the highest that has been used.
    pub(super) databases: Vec<Database>,
    pub(super) counts: Counts,
    pub(super) keeper: Option<Box<Keeper>>,
    pub(super) observers: Observers,
    pub(super) index: usize,
    pub(super) tracks_idle_time: bool,
    /// Whether the sampler knows that this shard has deadlines.
    pub(super) sampled: bool,
    pub(super) rules: Rules,
    pub(super) rng: fastrand::Rng,
    /// Where an inline collection is edited.
    pub(super) scratch: Vec<u8>,
}

impl Shard {
    pub(super) fn new(index: usize, settings: &Settings, rules: Rules, rng: fastrand::Rng) -> Self {
        Self {
            databases: Vec::new(),
            counts: Counts::default(),
            keeper: None,
            observers: Observers::new(settings.listener.is_some()),
            index,
            tracks_idle_time: settings.tracks_idle_time,
            sampled: false,
            rules,
            rng,
            scratch: Vec::new(),
        }
    }

    #[inline(always)]
    pub(super) fn table(&self, db: u8) -> Option<&Table<Object>> {
        self.databases.get(usize::from(db)).map(|database| &database.table)
    }

    #[inline(always)]
    pub(super) fn database(&mut self, db: u8) -> &mut Database {
        if usize::from(db) >= self.databases.len() {
            self.add_databases(db);
        }
        &mut self.databases[usize::from(db)]
    }

    #[cold]
    fn add_databases(&mut self, last: u8) {
        self.databases.reserve_exact(usize::from(last) + 1 - self.databases.len());
        for id in self.databases.len() as u8..=last {
            self.databases.push(self.new_database(id));
        }
    }

    fn new_database(&self, id: u8) -> Database {
        let mut table = Table::new(self.rules.hasher.clone());
        table.set_frugal(self.keeper.as_deref().is_some_and(Keeper::bounds_memory));
        Database { table, object_bytes: 0, id, expiring: Usage::default() }
    }

    /// The key's entry, expired or not.
    #[inline(always)]
    pub(super) fn find(&self, key: KeyId<'_>) -> Option<Entry<'_, Object>> {
        Some(self.table(key.db)?.find(key.hash, key.name)?.1)
    }

    /// Looks a key up as a read does: expires it if due, counts the hit or miss, and notes the use.
    #[inline(always)]
    pub(super) fn read<R>(
        &mut self,
        key: KeyId<'_>,
        now: &Now<'_>,
        read: impl FnOnce(Option<Stored<'_>>) -> R,
    ) -> R {
        let db = usize::from(key.db);
        let found = match self.databases.get(db) {
            Some(database) => database.table.find(key.hash, key.name),
            None => None,
        };
        let stored = match found {
            Some((at, entry))
                if marks::is_plain(entry.marks())
                    && entry.deadline_ms().is_none_or(|deadline| !now.has_reached(deadline)) =>
            {
                self.counts.hits += 1;
                if marks::is_settled(entry.marks()) {
                    Some(Stored(entry))
                } else {
                    let marks = marks::used(entry.marks());
                    let mut entry = self.databases[db].table.entry_mut(at);
                    entry.set_marks(marks);
                    Some(Stored(entry.into_entry()))
                }
            }
            Some(_) => {
                let at = self.read_with_care(key.name, key.hash, key.db, now);
                at.map(|at| Stored(self.databases[db].table.entry(at)))
            }
            None => {
                self.counts.misses += 1;
                self.observers.remark(key, Event::MISS);
                None
            }
        };
        read(stored)
    }

    /// The rest of a read that has something to expire or to stamp. It takes the key in parts, so
    /// that the usual read need not keep it in memory.
    #[cold]
    fn read_with_care(
        &mut self,
        name: &[u8],
        hash: u64,
        db: u8,
        now: &Now<'_>,
    ) -> Option<Position> {
        let mut slot = Slot::open(self, KeyId { hash, db, name }, now);
        slot.count_lookup();
        slot.touch();
        slot.position()
    }

    /// Opens a key for `change`, and keeps the shard's part of the bounds up to date.
    #[inline(always)]
    pub(super) fn open<R>(
        &mut self,
        key: KeyId<'_>,
        now: &Now<'_>,
        change: impl FnOnce(&mut Slot<'_>) -> R,
    ) -> R {
        let mut slot = Slot::open(self, key, now);
        let was_expiring = slot.is_bounded().then(|| slot.expiring());
        let result = change(&mut slot);
        carry(
            result,
            #[inline(always)]
            || {
                if let Some(was_expiring) = was_expiring {
                    slot.close_within_bounds(was_expiring);
                }
            },
        )
    }

    /// Makes sure that the sampler comes by.
    #[inline(always)]
    pub(super) fn want_sampler(&mut self) {
        if !self.sampled {
            self.sampled = true;
            self.observers.outbox().wants_sampler = true;
        }
    }

    /// Empties a database, and returns what it held.
    pub(super) fn clear(&mut self, db: u8) -> Option<Database> {
        self.observers.cancel_loads(db, b"");
        let &Database { id, expiring, .. } = self.databases.get(usize::from(db))?;
        self.disturb_present(db, db);
        self.report_expiring(db, expiring, Usage::default());
        let empty = self.new_database(id);
        let old = mem::replace(&mut self.databases[usize::from(db)], empty);
        self.tidy(usize::MAX);
        Some(old)
    }

    pub(super) fn swap(&mut self, a: u8, b: u8) {
        self.database(a.max(b));
        if self.observers.is_active() {
            self.observers.cancel_loads(a, b"");
            self.observers.cancel_loads(b, b"");
            for (observed, holder) in [(a, a), (a, b), (b, a), (b, b)] {
                self.disturb_present(observed, holder);
            }
        }
        self.databases.swap(a.into(), b.into());
    }

    /// Disturbs the observers, in database `observed`, of the keys that database `holder` has.
    pub(super) fn disturb_present(&mut self, observed: u8, holder: u8) {
        for key in self.observers.keys_in(observed) {
            if self.find(KeyId { db: holder, ..key.id() }).is_some() {
                self.observers.disturb(key.id());
            }
        }
    }
}
