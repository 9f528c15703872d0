//! One shard: its part of every database, and the fast path that reads take through it.

use std::mem;
use std::sync::Arc;

use super::bounds::Account;
use super::capture::Captures;
use super::database::{Database, Deadlines, Usage, marks};
use super::hot::{Copies, HotKeys, Miss};
use super::key::KeyId;
use super::notify::{Event, Free, Observers, Outbox};
use super::queues::Queues;
use crate::cause::Cause;
use crate::clock::Now;
use crate::encoding::rng::Rng;
use crate::encoding::table::{Entry, FastLookup, Position, Table};
use crate::engine::background;
use crate::engine::sync::Mutex;
use crate::hint::cold_path;
use crate::object::{Object, Rules, Stored};
use crate::prefetch::prefetch_past;

/// The longest string that a shard keeps for a while after its key has gone.
const FREE_WITH_NEXT_UP_TO: usize = 16 << 10;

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
            Cause::Replaced | Cause::Removed => unreachable!("a key does not go so by itself"),
        };
        *count += 1;
        event
    }
}

/// The other shards, as a call that holds one can reach them.
pub(super) trait Siblings {
    /// Runs `visit` on one, and returns `true`, unless that would mean waiting for it.
    fn try_visit(&self, index: usize, visit: &mut dyn FnMut(&mut Shard)) -> bool;
}

/// For work that has no need of other shards.
pub(super) struct NoSiblings;

impl Siblings for NoSiblings {
    fn try_visit(&self, _: usize, _: &mut dyn FnMut(&mut Shard)) -> bool {
        false
    }
}

/// What a read writes comes first, in the lock's cache line. What it only reads starts in the next,
/// which can stay in every core's cache.
#[repr(C)]
pub(crate) struct Shard {
    pub(super) counts: Counts,
    pub(super) rng: Rng,
    /// By number, up to the highest that has been used.
    pub(super) databases: Vec<Database>,
    pub(super) account: Option<Box<Account>>,
    pub(super) observers: Observers,
    pub(super) hot: HotKeys,
    pub(super) index: usize,
    pub(super) tracks_idle_time: bool,
    /// Whether a call that finds its key expired removes it. Otherwise it sees the key.
    pub(super) expires_lazily: bool,
    /// What `deadlines` has for this shard.
    earliest_ms: i64,
    pub(super) deadlines: Arc<Deadlines>,
    pub(super) rules: Rules,
    /// Where an inline collection is edited.
    pub(super) scratch: Box<[u8]>,
    /// While there are any, `observers` is active.
    pub(super) captures: Captures,
    pub(super) queues: Queues,
    /// The last long string to go. See [`Shard::free`].
    last_removed: Option<Arc<[u8]>>,
}

impl Shard {
    pub(super) fn new(
        index: usize,
        rules: Rules,
        rng: Rng,
        deadlines: &Arc<Deadlines>,
        copies: &Arc<Copies>,
    ) -> Self {
        Self {
            databases: Vec::new(),
            counts: Counts::default(),
            account: None,
            observers: Observers::default(),
            hot: HotKeys::new(Arc::clone(copies)),
            index,
            tracks_idle_time: false,
            expires_lazily: true,
            earliest_ms: i64::MAX,
            deadlines: Arc::clone(deadlines),
            rules,
            rng,
            scratch: Box::default(),
            captures: Captures::default(),
            queues: Queues::default(),
            last_removed: None,
        }
    }

    #[inline]
    pub(super) fn table(&self, db: u8) -> Option<&Table<Object>> {
        self.databases.get(usize::from(db)).map(Database::table)
    }

    #[inline]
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
        let mut database = Database::new(id, self.rules.hasher.clone());
        database.set_tight(self.bounds_memory());
        database
    }

    pub(super) fn bounds_memory(&self) -> bool {
        self.account.as_ref().is_some_and(|account| account.budget().bounds_memory())
    }

    /// Whether it has a bound, for which eviction is sure to make room whatever is written.
    #[inline]
    pub(super) fn admits_everything(&self) -> bool {
        let budget = self.account.as_ref().map(|account| account.budget());
        // Eviction may have to wait for a listener.
        !self.observers.has_listener
            && budget.is_some_and(|budget| budget.counts_only_keys() && budget.limit.keys > 0)
    }

    /// What the shard counts against the bounds.
    pub(super) fn usage(&self) -> Usage {
        let policy = Usage {
            keys: 0,
            bytes: self.account.as_ref().map_or(0, |account| account.bytes()) + self.hot.bytes(),
        };
        self.databases.iter().fold(policy, |sum, database| sum + database.usage())
    }

    /// Tells the budget what the shard uses, after `removed` keys have gone.
    pub(super) fn report(&mut self, removed: usize) {
        if let Some(account) = &mut self.account {
            account.other_bytes = self.hot.bytes();
            let tally = account.tally(&self.databases);
            account.report(&mut self.databases, tally, removed * Self::STALE_STEPS);
        }
    }

    /// How many tickets to check for each key that goes. With fewer, stale ones would pile up.
    pub(super) const STALE_STEPS: usize = 4;

    /// The key's entry, expired or not.
    pub(super) fn find(&self, key: KeyId<'_>) -> Option<Entry<'_, Object>> {
        Some(self.locate(key)?.1)
    }

    pub(super) fn locate(&self, key: KeyId<'_>) -> Option<(Position, Entry<'_, Object>)> {
        self.table(key.db)?.find(key.hash, key.name)
    }

    /// All of a usual read. If there is more to it, this returns `None` and has changed nothing.
    #[inline(always)]
    pub(super) fn read_fast(
        &mut self,
        key: &KeyId<'_>,
        now: &Now<'_>,
    ) -> Option<Option<Stored<'_>>> {
        let Some(database) = self.databases.get_mut(usize::from(key.db)) else {
            cold_path();
            return None;
        };
        match database.find_fast_mut(*key) {
            FastLookup::Found((_, mut entry)) => {
                if !needs_no_update(entry.as_entry()) {
                    if !is_plain_and_live(entry.as_entry(), now) {
                        return None;
                    }
                    let marks = entry.as_entry().marks();
                    if !marks::is_settled(marks) {
                        entry.set_marks(marks::used(marks));
                    }
                }
                self.counts.hits = self.counts.hits.wrapping_add(1);
                if HotKeys::is_vote(self.counts.hits) {
                    vote(
                        &mut self.hot,
                        &mut self.account,
                        &mut self.observers,
                        key.hash,
                        entry.as_entry(),
                    );
                }
                Some(Some(Stored(entry.into_entry())))
            }
            FastLookup::Absent if !self.observers.is_active() => {
                self.counts.misses += 1;
                if let Some(account) = &mut self.account {
                    account.note_miss(key.hash);
                }
                Some(None)
            }
            _ => {
                cold_path();
                None
            }
        }
    }

    /// Like [`Shard::read_fast`], counts towards the promotion of a key that a read has found.
    pub(super) fn vote(&mut self, key: &KeyId<'_>, at: Position) {
        if HotKeys::is_vote(self.counts.hits) {
            let entry = self.databases[usize::from(key.db)].table().entry(at);
            vote(&mut self.hot, &mut self.account, &mut self.observers, key.hash, entry);
        }
    }

    /// See [`HotKeys::refresh`].
    pub(super) fn refresh_copy(&mut self, key: &KeyId<'_>, miss: Miss, at: Option<Position>) {
        // Whoever hears of a scope's first change must find all its changes made, so must wait for it.
        let at = at.filter(|_| !self.observers.reports_changes());
        let entry = at.map(|at| self.databases[usize::from(key.db)].table().entry(at));
        self.hot.refresh(key, miss, entry);
    }

    #[inline]
    pub(super) fn invalidate_copies(&mut self) {
        self.hot.invalidate_all(self.index);
    }

    /// Makes sure that the sampler comes by when `due_ms` does.
    #[inline]
    pub(super) fn note_deadline(&mut self, due_ms: i64) {
        background::resume_after_fork();
        if due_ms < self.earliest_ms {
            self.set_earliest(due_ms);
        }
    }

    /// Notes the earliest deadline afresh, after a sweep or a change of whole tables.
    pub(super) fn refresh_earliest(&mut self) {
        let earliest_ms = self.databases.iter().map(|database| database.table().earliest_ms());
        let earliest_ms = earliest_ms.fold(i64::MAX, i64::min);
        if earliest_ms != self.earliest_ms {
            self.set_earliest(earliest_ms);
        }
    }

    #[cold]
    fn set_earliest(&mut self, earliest_ms: i64) {
        self.earliest_ms = earliest_ms;
        if self.deadlines.set(self.index, earliest_ms) {
            self.observers.outbox().wants_sampler = true;
        }
    }

    /// Nothing in the shard falls due before this.
    pub(super) fn earliest_ms(&self) -> i64 {
        self.earliest_ms
    }

    /// Empties a database, and adds to `old` what it held. Returns the bytes of that.
    pub(super) fn clear(&mut self, db: u8, old: &mut Vec<Box<dyn Send>>) -> usize {
        self.observers.cancel_loads(db, &|_| true);
        let Some(id) = self.databases.get(usize::from(db)).map(Database::id) else { return 0 };
        self.mark_present_changed(db, db);
        self.invalidate_copies();
        self.last_removed = None;
        let empty = self.new_database(id);
        let database = mem::replace(&mut self.databases[usize::from(db)], empty);
        let mut bytes = database.usage().bytes;
        let database = Arc::new(Mutex::new(database));
        self.captures.note_flushed(db, &database);
        old.push(Box::new(database));
        if let Some(account) = &mut self.account
            && self.databases.iter().all(|database| database.table().is_empty())
        {
            bytes += account.bytes();
            old.push(Box::new(account.take_queues()));
        }
        self.refresh_earliest();
        self.report(1);
        bytes
    }

    pub(super) fn swap(&mut self, a: u8, b: u8) {
        self.database(a.max(b));
        self.invalidate_copies();
        if self.observers.is_active() {
            self.observers.cancel_loads(a, &|_| true);
            self.observers.cancel_loads(b, &|_| true);
            for (observed, holder) in [(a, a), (a, b), (b, a), (b, b)] {
                self.mark_present_changed(observed, holder);
            }
        }
        self.databases.swap(a.into(), b.into());
        self.captures.note_swapped(a, b);
        self.report(0);
    }

    /// Marks as changed, in database `observed`, the keys that database `holder` has.
    pub(super) fn mark_present_changed(&mut self, observed: u8, holder: u8) {
        for key in self.observers.keys_in(observed) {
            if self.find(KeyId { db: holder, ..key.id() }).is_some() {
                self.observers.mark_changed(key.id());
            }
        }
    }

    /// Keeps the entry at `at`, if any, for the saves and forks that have yet to copy it.
    #[cold]
    #[inline(never)]
    pub(super) fn preserve(&mut self, key: &KeyId<'_>, at: Option<Position>) {
        if let Some(at) = at
            && !self.captures.0.is_empty()
        {
            self.captures.preserve(key, self.databases[usize::from(key.db)].table().entry(at));
        }
    }

    /// Frees a value that no key has any more: at once if it is small, and else after unlocking.
    ///
    /// Freeing a string waits for its count and for the allocator's words at both its ends. So those
    /// are fetched now, and it is freed when the next one goes.
    #[inline]
    pub(super) fn free(&mut self, object: Object, free: Free) {
        match object {
            Object::Shared(bytes)
                if bytes.len() <= FREE_WITH_NEXT_UP_TO && !self.bounds_memory() =>
            {
                prefetch_past(&*bytes, (3 * size_of::<usize>()).wrapping_neg());
                prefetch_past(&*bytes, 0);
                prefetch_past(&*bytes, bytes.len() + size_of::<usize>());
                self.last_removed = Some(bytes);
            }
            _ if Outbox::is_slow_to_free(&object) => {
                self.observers.outbox().free_object(object, free)
            }
            _ => {}
        }
    }
}

/// Counts a vote, and charges the store's bound for any memory that this took.
#[cold]
fn vote(
    hot: &mut HotKeys,
    account: &mut Option<Box<Account>>,
    observers: &mut Observers,
    hash: u64,
    entry: Entry<'_, Object>,
) {
    let max_bytes =
        account.as_ref().map_or(usize::MAX, |account| account.budget().bytes_to_size_extras_by());
    if let (bytes @ 1.., Some(account)) = (hot.vote(hash, entry, max_bytes), account) {
        account.add_other_bytes(bytes);
        observers.outbox().written.push(hash);
    }
}

/// Whether reading the entry takes no more than counting the use.
#[inline(always)]
fn is_plain_and_live(entry: Entry<'_, Object>, now: &Now<'_>) -> bool {
    cold_path();
    marks::is_plain(entry.marks())
        && entry.deadline_ms().is_none_or(|deadline| !now.has_reached(deadline))
}

/// Whether the entry has no deadline, and reading it changes nothing.
#[inline]
fn needs_no_update(entry: Entry<'_, Object>) -> bool {
    entry.is_lasting_with(marks::READ_MASK, marks::USES)
}
