//! [`Draft`]: new contents for a whole keyspace, built with no lock held and put in all at once.

use std::mem;

use super::bounds::{Bounds, Eviction, Usage};
use super::key::{KeyId, SHARDS};
use super::scope::Scope;
use super::shard::Shard;
use super::slot::{Free, Slot};
use super::{Keyspace, Settings};
use crate::clock::Now;
use crate::error::{Error, Result};
use crate::object::{Rules, Stored};

/// Shards that nobody else can see, with no bounds and no observers.
pub(crate) struct Draft<'a> {
    keyspace: &'a Keyspace,
    shards: Vec<Shard>,
    now: Now<'a>,
}

impl<'a> Draft<'a> {
    /// An empty draft. `rules` are the keyspace's.
    fn new(keyspace: &'a Keyspace, rules: &Rules, tracks_idle_time: bool) -> Self {
        let settings = Settings { tracks_idle_time, ..Settings::default() };
        let shard =
            |index| Shard::new(index, &settings, rules.clone(), fastrand::Rng::with_seed(0));
        Self { keyspace, shards: (0..SHARDS).map(shard).collect(), now: Now::new(&keyspace.clock) }
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.shards[0].rules
    }

    pub(crate) fn now_ms(&self) -> i64 {
        self.now.unix_ms()
    }

    /// Hashes a name, and starts fetching the table segment where it belongs.
    #[inline]
    pub(crate) fn prepare<'k>(&self, db: u8, name: &'k [u8]) -> KeyId<'k> {
        let key = KeyId { hash: self.keyspace.hash(name), db, name };
        if let Some(table) = self.shards[key.shard()].table(db) {
            table.prefetch_segment(key.hash);
        }
        key
    }

    /// Starts fetching what adding a key will write. It comes well after [`Draft::prepare`].
    #[inline]
    pub(crate) fn prefetch(&self, key: KeyId<'_>) {
        if let Some(table) = self.shards[key.shard()].table(key.db) {
            table.prefetch_for_insert(key.hash);
        }
    }

    #[inline]
    pub(crate) fn open<R>(&mut self, key: KeyId<'_>, change: impl FnOnce(&mut Slot<'_>) -> R) -> R {
        self.shards[key.shard()].open(key, &self.now, change)
    }

    /// Makes room in a database for so many keys in all, like those that it has.
    pub(crate) fn reserve(&mut self, db: u8, keys: usize) {
        let tables = self.shards.iter().filter_map(|shard| shard.table(db));
        let fullest = tables.max_by_key(|table| table.len());
        let entry_bytes = fullest.map_or(0, |table| table.usual_entry_bytes());
        let count = self.keyspace.shard_count();
        for shard in &mut self.shards[..count] {
            shard.database(db).table.reserve(keys / count, entry_bytes);
        }
    }

    /// Gives back the room that was reserved and not filled.
    pub(crate) fn release_room(&mut self) {
        let databases = self.shards.iter_mut().flat_map(|shard| &mut shard.databases);
        databases.for_each(|database| database.table.release_room());
    }

    /// What eviction could not take away.
    fn fixed_usage(&self, eviction: Eviction) -> Usage {
        let none = Usage::default();
        match eviction {
            Eviction::AnyKey => none,
            Eviction::Never => self.shards.iter().map(Shard::usage).fold(none, |a, b| a + b),
            Eviction::WithDeadline => (self.shards.iter().flat_map(|shard| &shard.databases))
                .flat_map(|database| database.table.iter().map(Stored))
                .filter(|stored| stored.deadline_ms().is_none())
                .fold(none, |sum, stored| sum + Usage { keys: 1, bytes: stored.bytes() }),
        }
    }

    fn can_fit(&self, bounds: Bounds) -> bool {
        let fixed = self.fixed_usage(bounds.eviction());
        bounds.max_keys.is_none_or(|max| fixed.keys <= max)
            && bounds.max_bytes.is_none_or(|max| fixed.bytes <= max)
    }
}

impl Scope<'_> {
    /// Starts a draft for `keyspace`, which is this scope's. Any shard must be held.
    pub(crate) fn draft<'k>(&self, keyspace: &'k Keyspace) -> Result<Draft<'k>> {
        let shard = self.any_shard()?;
        Ok(Draft::new(keyspace, &shard.rules, shard.tracks_idle_time))
    }

    /// Replaces every database with the draft's. What is over the bounds is evicted when the scope
    /// ends; if eviction could not make it fit, nothing changes.
    pub(crate) fn adopt(&self, mut draft: Draft<'_>) -> Result<()> {
        let bounds = self.keyspace.bounds();
        if !draft.can_fit(bounds) {
            return Err(Error::OutOfMemory);
        }
        self.clear(None, Free::InBackground)?;
        let mut is_bounded = false;
        self.each_shard(|shard| {
            let drafted = &mut draft.shards[shard.index];
            for (db, new) in (0..).zip(&mut drafted.databases) {
                let old = shard.database(db);
                mem::swap(&mut old.table, &mut new.table);
                mem::swap(&mut old.object_bytes, &mut new.object_bytes);
                shard.disturb_present(db, db);
            }
            if drafted.sampled {
                shard.want_sampler();
            }
            is_bounded |= shard.keeper.is_some();
        })?;
        if is_bounded { self.set_bounds(bounds) } else { Ok(()) }
    }
}
