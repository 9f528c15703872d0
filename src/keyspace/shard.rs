//! One shard: its part of every database, and the path that reads take through it.

use std::mem;

use super::Settings;
use super::bounds::{Keeper, Usage};
use super::event::{Cause, Event};
use super::key::KeyId;
use super::marks;
use super::observers::Observers;
use super::slot::Slot;
use crate::carry::{carry, less_likely};
use crate::clock::Now;
use crate::encoding::table::{Entry, Glance, Position, Table};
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

/// What a read writes comes first, in the lock's cache line. What it only reads starts in the next,
/// which can stay in every core's cache.
#[repr(C)]
pub(crate) struct Shard {
    pub(super) counts: Counts,
    pub(super) rng: fastrand::Rng,
    /// By number, up to the highest that has been used.
    pub(super) databases: Vec<Database>,
    pub(super) keeper: Option<Box<Keeper>>,
    pub(super) observers: Observers,
    pub(super) index: usize,
    pub(super) tracks_idle_time: bool,
    /// Whether the sampler knows that this shard has deadlines.
    pub(super) sampled: bool,
    pub(super) rules: Rules,
    /// Where an inline collection is edited.
    pub(super) scratch: Box<[u8]>,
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
            scratch: Box::default(),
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
        Some(self.locate(key)?.1)
    }

    #[inline(always)]
    pub(super) fn locate(&self, key: KeyId<'_>) -> Option<(Position, Entry<'_, Object>)> {
        self.table(key.db)?.find(key.hash, key.name)
    }

    /// Looks a key up as a read does: expires it if due, counts the hit or miss, and notes the use.
    #[inline(always)]
    pub(super) fn read<R>(
        &mut self,
        key: KeyId<'_>,
        now: &Now<'_>,
        read: impl FnOnce(Option<Stored<'_>>) -> R,
    ) -> R {
        let stored = match self.glance(key, now) {
            Some(stored) => stored,
            None => self.read_with_care(key.name, key.hash, key.db, now),
        };
        read(stored)
    }

    /// All of a usual read. If there is more to it, this returns `None` and has changed nothing.
    #[inline(always)]
    pub(super) fn glance(&mut self, key: KeyId<'_>, now: &Now<'_>) -> Option<Option<Stored<'_>>> {
        let table = &mut self.databases.get_mut(usize::from(key.db))?.table;
        match table.glance_mut(key.hash, key.name) {
            Glance::Found(mut entry) => {
                if !is_settled_for_good(entry.as_entry()) {
                    if !is_plain_and_live(entry.as_entry(), now) {
                        return None;
                    }
                    let marks = entry.as_entry().marks();
                    if !marks::is_settled(marks) {
                        entry.set_marks(marks::used(marks));
                    }
                }
                self.counts.hits += 1;
                Some(Some(Stored(entry.into_entry())))
            }
            Glance::Absent if !self.observers.is_active() => {
                self.counts.misses += 1;
                Some(None)
            }
            _ => None,
        }
    }

    /// A read that has more to search, or something to expire, stamp or report.
    #[inline(always)]
    pub(super) fn read_with_care(
        &mut self,
        name: &[u8],
        hash: u64,
        db: u8,
        now: &Now<'_>,
    ) -> Option<Stored<'_>> {
        let at = self.count_use(name, hash, db, now)?;
        Some(Stored(self.databases[usize::from(db)].table.entry(at)))
    }

    #[cold]
    #[inline(never)]
    fn count_use(&mut self, name: &[u8], hash: u64, db: u8, now: &Now<'_>) -> Option<Position> {
        let mut slot = Slot::open(self, KeyId { hash, db, name }, now);
        slot.count_lookup();
        slot.touch();
        slot.position()
    }

    /// The key's slot, if nobody observes the shard, it has no bounds, and nothing is due.
    #[inline(always)]
    pub(super) fn quiet_slot<'a>(
        &'a mut self,
        key: KeyId<'a>,
        now: &'a Now<'a>,
    ) -> Option<Slot<'a>> {
        if self.keeper.is_some() || self.observers.is_active() || self.tracks_idle_time {
            return None;
        }
        let at = match self.table(key.db)?.glance(key.hash, key.name) {
            Glance::Found((at, entry))
                if is_settled_for_good(entry) || is_plain_and_live(entry, now) =>
            {
                Some(at)
            }
            Glance::Absent => None,
            Glance::Found(_) | Glance::Unsure => return None,
        };
        Some(Slot::quiet(self, key, now, at))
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

/// Whether using the entry takes no more than counting the use.
#[inline(always)]
fn is_plain_and_live(entry: Entry<'_, Object>, now: &Now<'_>) -> bool {
    less_likely();
    marks::is_plain(entry.marks())
        && entry.deadline_ms().is_none_or(
            #[inline(always)]
            |deadline| !now.has_reached(deadline),
        )
}

/// Whether the entry has no deadline, and using it changes nothing.
#[inline(always)]
fn is_settled_for_good(entry: Entry<'_, Object>) -> bool {
    entry.is_lasting_with(marks::UNSETTLING, marks::USES)
}
