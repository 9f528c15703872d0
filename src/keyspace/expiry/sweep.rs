//! Sweeping one segment of a shard.

use crate::cause::Cause;
use crate::clock::Now;
use crate::encoding::table::{Entry, Payload, Sweeper};
use crate::keyspace::capture::Captures;
use crate::keyspace::database::marks;
use crate::keyspace::hot::HotKeys;
use crate::keyspace::key::{KeyId, OwnedKey, in_shard};
use crate::keyspace::notify::{Free, Observers, Outbox};
use crate::keyspace::shard::{Counts, Shard};
use crate::keyspace::slot::{Rest, Slot};
use crate::object::{Object, Owned, Stored};
use crate::value::Value;

/// How far a sweep has come in one shard.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    db: u8,
    cursor: u32,
}

/// Does for each key that a sweep removes what [`Slot`] does for one that a call finds expired.
struct Expirer<'a> {
    shard: usize,
    db: u8,
    now_ms: i64,
    counts: &'a mut Counts,
    observers: &'a mut Observers,
    hot: &'a HotKeys,
    captures: &'a mut Captures,
    /// The key whose spilled value comes next, if the listener is to have it.
    for_listener: Option<OwnedKey>,
    /// Values to free once the lock is released.
    objects: Vec<Object>,
    /// The keys whose fields are due.
    due_fields: Vec<Value>,
}

impl Sweeper<Object> for Expirer<'_> {
    fn expiring(&mut self, hash: u64, entry: Entry<'_, Object>) {
        let key = KeyId { hash: in_shard(hash, self.shard), db: self.db, name: entry.key() };
        self.hot.invalidate(key.hash);
        if self.observers.is_active() {
            self.captures.preserve(&key, entry);
            self.captures.note_removed(&key);
        }
        self.observers.announce(&key, self.counts.count(Cause::Expired));
        match entry.payload() {
            _ if !self.observers.has_listener => {}
            Payload::Spilled(_) => self.for_listener = Some(key.to_owned()),
            Payload::Inline(_) => {
                let value = Stored(entry).to_owned();
                self.observers.pass_to_listener(key.to_owned(), Cause::Expired, value);
            }
        }
    }

    fn expired(&mut self, object: Object) {
        if let Some(key) = self.for_listener.take() {
            self.observers.pass_to_listener(key, Cause::Expired, Owned::Spilled(object));
        } else if Outbox::is_slow_to_free(&object) {
            self.observers.outbox().free_object(object, Free::InBackground);
        } else {
            self.objects.push(object);
        }
    }

    fn retired(&mut self, retired: impl Send + 'static) {
        self.observers.outbox().free_now.push(Box::new(retired));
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

/// How many fields one sweep removes, over all the hashes of its segment, before it stops.
const MOST_FIELDS: u64 = 1024;

impl Shard {
    /// Sweeps the next segment of a table where something is due by `now_ms`.
    ///
    /// Returns the cursor to go on from, or `None` if nothing in the table is due.
    fn sweep_segment(&mut self, db: u8, cursor: u32, now: &Now<'_>, now_ms: i64) -> Option<u32> {
        let database = self.databases.get_mut(usize::from(db))?;
        if database.table().earliest_ms() > now_ms {
            return None;
        }
        let Some(cursor) = database.next_due(cursor, now_ms) else { return Some(0) };
        let mut expirer = Expirer {
            shard: self.index,
            db,
            now_ms,
            counts: &mut self.counts,
            observers: &mut self.observers,
            hot: &self.hot,
            captures: &mut self.captures,
            for_listener: None,
            objects: Vec::new(),
            due_fields: Vec::new(),
        };
        let len = database.table().len();
        let next = database.sweep(cursor, now_ms, &mut expirer);
        let (Expirer { objects, due_fields, .. }, removed) =
            (expirer, len - database.table().len());
        if !objects.is_empty() {
            self.observers.outbox().free_now.push(Box::new(objects));
        }
        self.report(removed);
        let most_fields = self.counts.expired_fields + MOST_FIELDS;
        for name in due_fields {
            let key = KeyId {
                hash: in_shard(self.rules.hasher.hash(&name), self.index),
                db,
                name: &name,
            };
            if let Some((at, _)) = self.locate(key) {
                // With no steps, this only notes that the fields are still due.
                let steps = usize::from(self.counts.expired_fields < most_fields);
                Slot::at(self, &key, now, at).expire_fields(steps, Rest::Leave);
            }
        }
        Some(next.unwrap_or(0))
    }

    /// Sweeps one segment of any table, and returns whether there may be more.
    pub(super) fn sweep_next(
        &mut self,
        progress: &mut Progress,
        now: &Now<'_>,
        now_ms: i64,
    ) -> bool {
        // A clock that has gone back makes fewer keys due.
        let now_ms = now_ms.min(now.unix_ms());
        for db in progress.db..self.databases.len() as u8 {
            let cursor = if db == progress.db { progress.cursor } else { 0 };
            if let Some(cursor) = self.sweep_segment(db, cursor, now, now_ms) {
                *progress = Progress { db, cursor };
                return true;
            }
        }
        self.refresh_earliest();
        false
    }

    /// Removes all that is due in the shard's part of a database.
    pub(in crate::keyspace) fn sweep_table(&mut self, db: u8, now: &Now<'_>) {
        let mut next = Some(0);
        while let Some(cursor) = next {
            next = self.sweep_segment(db, cursor, now, now.unix_ms());
            // The lock stays held, so keeping these would only raise the peak.
            self.observers.outbox.iter_mut().for_each(|outbox| outbox.free_now.clear());
        }
    }
}
