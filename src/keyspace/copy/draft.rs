//! [`Draft`]: new contents for a whole keyspace, built with no lock held and put in all at once.

use std::mem;
use std::sync::Arc;

use crate::clock::Now;
use crate::encoding::rng::Rng;
use crate::error::{Error, Result};
use crate::keyspace::access::Scope;
use crate::keyspace::bounds::{Bounds, Eviction};
use crate::keyspace::database::{Database, Deadlines, Usage};
use crate::keyspace::key::{KeyId, SHARDS};
use crate::keyspace::notify::Free;
use crate::keyspace::shard::{NoSiblings, Shard};
use crate::keyspace::slot::{RawKey, Slot};
use crate::keyspace::{Keyspace, eviction};
use crate::object::Rules;

/// Shards that nobody else can see. They have no observers, and no bounds until they are full.
pub(crate) struct Draft<'a> {
    keyspace: &'a Keyspace,
    shards: Vec<Shard>,
    bounds: Bounds,
    now: Now<'a>,
}

impl<'a> Draft<'a> {
    /// An empty draft, with the settings of one of the keyspace's shards.
    fn new(keyspace: &'a Keyspace, model: &Shard) -> Self {
        let (deadlines, copies) = (Arc::new(Deadlines::new()), Arc::default());
        let shard = |index| {
            let mut shard =
                Shard::new(index, model.rules.clone(), Rng::new(Some(0)), &deadlines, &copies);
            shard.tracks_idle_time = model.tracks_idle_time;
            shard.observers.has_listener = model.observers.has_listener;
            shard
        };
        let (shards, now) = ((0..SHARDS).map(shard).collect(), Now::new(&keyspace.clock));
        Self { keyspace, shards, bounds: Bounds::default(), now }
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

    /// Adds a short string, and returns `false` if there is more to do or the key was there.
    #[inline]
    pub(crate) fn add_string_fast(
        &mut self,
        key: KeyId<'_>,
        value: &[u8],
        deadline_ms: Option<i64>,
    ) -> bool {
        let shard = &mut self.shards[key.shard()];
        let len = |shard: &Shard| shard.table(key.db).map(|table| table.len());
        let before = len(shard);
        RawKey::new(shard, &key, &self.now, &NoSiblings).set_string_fast(value, deadline_ms)
            && len(shard) > before
    }

    #[inline]
    pub(crate) fn open<R>(&mut self, key: KeyId<'_>, change: impl FnOnce(&mut Slot<'_>) -> R) -> R {
        change(RawKey::new(&mut self.shards[key.shard()], &key, &self.now, &NoSiblings).open())
    }

    /// Makes room in a database for so many keys in all, like those that it has.
    pub(crate) fn reserve(&mut self, db: u8, keys: usize) {
        let tables = self.shards.iter().filter_map(|shard| shard.table(db));
        let fullest = tables.max_by_key(|table| table.len());
        let entry_bytes = fullest.map_or(0, |table| table.usual_entry_bytes());
        let count = self.keyspace.shard_count();
        for shard in &mut self.shards[..count] {
            shard.database(db).reserve(keys / count, entry_bytes);
        }
    }

    /// Gives back the room that was reserved and not filled, and evicts what is over the store's
    /// bounds. Fails if eviction cannot make it fit.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.shards
            .iter_mut()
            .flat_map(|shard| &mut shard.databases)
            .for_each(Database::release_room);
        self.bounds = self.keyspace.bounds();
        self.check_fit(self.bounds)?;
        eviction::fit(&mut self.shards, self.keyspace.shard_count(), self.bounds, &self.now);
        Ok(())
    }

    /// Fails if what eviction could not take away is over these bounds.
    fn check_fit(&self, bounds: Bounds) -> Result<()> {
        let fixed = |database: &Database| match bounds.eviction() {
            Eviction::AnyKey => Usage::default(),
            Eviction::WithDeadline => database.lasting(),
            Eviction::Never => database.usage(),
        };
        let databases = self.shards.iter().flat_map(|shard| &shard.databases);
        let fixed = databases.map(fixed).fold(Usage::default(), |a, b| a + b);
        let fits = bounds.max_keys.is_none_or(|max| fixed.keys <= max)
            && bounds.max_bytes.is_none_or(|max| fixed.bytes <= max);
        if fits { Ok(()) } else { Err(Error::OutOfMemory) }
    }
}

impl Scope<'_> {
    /// Starts a draft for `keyspace`, which is this scope's. Any shard must be held.
    pub(crate) fn draft<'k>(&self, keyspace: &'k Keyspace) -> Result<Draft<'k>> {
        Ok(Draft::new(keyspace, &*self.any_shard()?))
    }

    /// Replaces every database with those of a finished draft. That takes no time to speak of,
    /// unless the store's bounds have changed since.
    pub(crate) fn adopt(&self, mut draft: Draft<'_>) -> Result<()> {
        let bounds = self.keyspace.bounds();
        if bounds != draft.bounds {
            draft.check_fit(bounds)?;
        }
        self.clear(None, Free::InBackground)?;
        self.each_shard(|shard| {
            let drafted = &mut draft.shards[shard.index];
            shard.databases = mem::take(&mut drafted.databases);
            shard.account = drafted.account.take();
            shard.counts.evicted += drafted.counts.evicted;
            if let Some(outbox) = drafted.observers.outbox.take() {
                shard.observers.outbox().append(*outbox);
            }
            (0..shard.databases.len() as u8).for_each(|db| shard.mark_present_changed(db, db));
            shard.refresh_earliest();
            shard.report(0);
        })?;
        if bounds == draft.bounds { Ok(()) } else { self.set_bounds(bounds) }
    }
}
