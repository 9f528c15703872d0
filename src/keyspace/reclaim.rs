//! Removing the expired keys and fields that nobody reads.
//!
//! Each table segment knows its earliest deadline, so the sampler visits only those where
//! something is due. One slice is one segment, and the lock is released between slices.

use std::sync::atomic::Ordering;

use super::Keyspace;
use super::bounds::{Keeper, Usage};
use super::event::Cause;
use super::key::{DATABASES, KeyId, OwnedKey, SHARDS, Shards, in_shard};
use super::lock::bits;
use super::marks;
use super::observers::Observers;
use super::scope::Scope;
use super::shard::{Counts, Shard};
use super::slot::{FREE_IN_BACKGROUND_FROM, Slot};
use crate::clock::Now;
use crate::encoding::table::{Entry, Payload, Sweeper};
use crate::error::Result;
use crate::object::{Object, Owned, Stored};
use crate::value::Value;

/// How far the sampler has come in one shard.
#[derive(Clone, Copy, Default)]
struct Progress {
    db: u8,
    cursor: u32,
}

struct Reaper<'a> {
    shard: usize,
    db: u8,
    now_ms: i64,
    counts: &'a mut Counts,
    observers: &'a mut Observers,
    keeper: Option<&'a Keeper>,
    object_bytes: &'a mut usize,
    /// What the keys that went had added to the count of those with deadlines.
    expiring: Usage,
    /// The key whose spilled value comes next, if the listener is to have it.
    awaited: Option<OwnedKey>,
    /// The keys whose fields are due.
    due_fields: Vec<Value>,
}

impl Sweeper<Object> for Reaper<'_> {
    fn expiring(&mut self, hash: u64, entry: Entry<'_, Object>) {
        let key = KeyId { hash: in_shard(hash, self.shard), db: self.db, name: entry.key() };
        self.observers.announce(key, self.counts.count(Cause::Expired));
        if let Some(keeper) = self.keeper {
            self.expiring = self.expiring + keeper.expiring(Stored(entry));
        }
        match entry.payload() {
            _ if !self.observers.has_listener => {}
            Payload::Spilled(_) => self.awaited = Some(key.to_owned()),
            Payload::Inline(_) => {
                let value = Stored(entry).to_owned();
                self.observers.pass_to_listener(key.to_owned(), Cause::Expired, value);
            }
        }
    }

    fn expired(&mut self, object: Object) {
        *self.object_bytes -= object.heap_bytes();
        if let Some(key) = self.awaited.take() {
            self.observers.pass_to_listener(key, Cause::Expired, Owned::Spilled(object));
        } else if object.heap_bytes() >= FREE_IN_BACKGROUND_FROM {
            self.observers.outbox().garbage.push(Box::new(object));
        }
    }

    fn retired(&mut self, remains: impl Send + 'static) {
        self.observers.outbox().remains.push(Box::new(remains));
    }

    #[inline]
    fn kept(&mut self, entry: Entry<'_, Object>) -> i64 {
        if entry.marks() & marks::EXPIRING_FIELDS != 0
            && let Payload::Spilled(object) = entry.payload()
            && let Some(due_ms) = object.next_due_ms()
        {
            if due_ms > self.now_ms {
                return due_ms;
            }
            // Expiring them notes the next deadline.
            self.due_fields.push(entry.copy_key());
        }
        i64::MAX
    }
}

impl Shard {
    /// Sweeps the next segment of a table where something is due by `now_ms`.
    ///
    /// Returns the cursor to go on from, or `None` if nothing in the table is due.
    fn reclaim_slice(&mut self, db: u8, cursor: u32, now: &Now<'_>, now_ms: i64) -> Option<u32> {
        let database = self.databases.get_mut(usize::from(db))?;
        if database.table.earliest_ms() > now_ms {
            return None;
        }
        let Some(cursor) = database.table.next_due(cursor, now_ms) else { return Some(0) };
        let mut reaper = Reaper {
            shard: self.index,
            db,
            now_ms,
            keeper: self.keeper.as_deref(),
            expiring: Usage::default(),
            awaited: None,
            counts: &mut self.counts,
            observers: &mut self.observers,
            object_bytes: &mut database.object_bytes,
            due_fields: Vec::new(),
        };
        let len = database.table.len();
        let next = database.table.sweep(cursor, now_ms, &mut reaper);
        let (Reaper { expiring, due_fields, .. }, gone) = (reaper, len - database.table.len());
        self.report_expiring(db, expiring, Usage::default());
        self.tidy(gone * 4);
        for name in due_fields {
            let key =
                OwnedKey { hash: in_shard(self.rules.hasher.hash(&name), self.index), db, name };
            if let Some((at, _)) = self.database(db).table.find(key.hash, &key.name) {
                Slot::at(self, key.id(), now, at).expire_fields(1);
            }
        }
        Some(next.unwrap_or(0))
    }

    /// Takes one slice, and returns whether there may be more.
    fn reclaim_next(&mut self, progress: &mut Progress, now: &Now<'_>, now_ms: i64) -> bool {
        // A clock that has gone back makes fewer keys due.
        let now_ms = now_ms.min(now.unix_ms());
        for db in progress.db..self.databases.len().min(DATABASES) as u8 {
            let cursor = if db == progress.db { progress.cursor } else { 0 };
            if let Some(cursor) = self.reclaim_slice(db, cursor, now, now_ms) {
                *progress = Progress { db, cursor };
                return true;
            }
        }
        false
    }

    fn has_deadlines(&self) -> bool {
        self.databases.iter().any(|database| database.table.earliest_ms() < i64::MAX)
    }
}

impl Scope<'_> {
    /// Removes all that is due in one shard's part of a database.
    pub(super) fn reclaim_table(&self, index: usize, db: u8) -> Result<()> {
        self.with_shard(index, |shard| {
            let mut next = Some(0);
            while let Some(cursor) = next {
                next = shard.reclaim_slice(db, cursor, &self.now, self.now.unix_ms());
                // The lock stays held, so keeping these would only raise the peak.
                shard.observers.outbox.iter_mut().for_each(|outbox| outbox.remains.clear());
            }
            Ok(())
        })
    }
}

impl Keyspace {
    /// Removes all that is due, slice by slice. Returns whether any deadlines remain.
    pub(crate) fn reclaim(&self) -> Result<bool> {
        let now_ms = Now::new(&self.clock).unix_ms();
        let mut progress = [Progress::default(); SHARDS];
        let (mut unfinished, mut has_deadlines) = (Shards::ALL.0, false);
        // Taking the shards in turn leaves each one free most of the time.
        while unfinished != 0 {
            for index in bits(unfinished) {
                self.with_scope(Shards(1 << index), |scope| {
                    scope.with_shard(index, |shard| {
                        if !shard.reclaim_next(&mut progress[index], &scope.now, now_ms) {
                            unfinished &= !(1 << index);
                            shard.sampled = shard.has_deadlines();
                            has_deadlines |= shard.sampled;
                        }
                        Ok(())
                    })
                })??;
            }
        }
        Ok(has_deadlines)
    }

    /// Stops or resumes all expiry but the lazy kind.
    pub(crate) fn set_active_expiry(&self, active: bool) {
        self.active_expiry.store(active, Ordering::Relaxed);
        if active {
            self.start_sampling();
        }
    }

    pub(super) fn has_active_expiry(&self) -> bool {
        self.active_expiry.load(Ordering::Relaxed)
    }
}
