//! Giving a key's waiters another try at a set time, for what comes about with no write: a pending
//! stream entry becomes idle enough to claim.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::clock::{Instant, Now};
use crate::engine::sync::Mutex;
use crate::keyspace::Keyspace;
use crate::keyspace::access::{Scope, or_panic};
use crate::keyspace::key::{KeyId, OwnedKey};
use crate::keyspace::slot::Slot;
use crate::value::Value;

/// A key's hash, database and name.
type Key = (u64, u8, Value);

/// A key has only its earliest reminder, since waiters that try again ask again.
#[derive(Default)]
pub(super) struct Reminders(Mutex<Schedule>);

#[derive(Default)]
struct Schedule {
    by_key: BTreeMap<Key, i64>,
    by_time: BTreeSet<(i64, Key)>,
}

impl Reminders {
    /// Returns whether this is now the first reminder of all.
    fn add(&self, key: Key, due_ms: i64) -> bool {
        let Schedule { by_key, by_time } = &mut *self.0.lock();
        match by_key.get(&key) {
            Some(&set_ms) if set_ms <= due_ms => return false,
            Some(&set_ms) => _ = by_time.remove(&(set_ms, key.clone())),
            None => {}
        }
        let is_first = by_time.first().is_none_or(|(first_ms, _)| due_ms < *first_ms);
        by_key.insert(key.clone(), due_ms);
        by_time.insert((due_ms, key));
        is_first
    }

    /// Forgets the reminder of a key that has no waiters left.
    pub(super) fn remove(&self, key: KeyId<'_>) {
        let Schedule { by_key, by_time } = &mut *self.0.lock();
        if !by_key.is_empty()
            && let Some((key, due_ms)) = by_key.remove_entry(&(key.hash, key.db, key.name.into()))
        {
            by_time.remove(&(due_ms, key));
        }
    }

    fn first_ms(&self) -> Option<i64> {
        self.0.lock().by_time.first().map(|(due_ms, _)| *due_ms)
    }

    fn take_due(&self, now_ms: i64) -> Vec<OwnedKey> {
        let Schedule { by_key, by_time } = &mut *self.0.lock();
        let later = by_time.split_off(&(now_ms.saturating_add(1), Key::default()));
        let take = |(_, key): (i64, Key)| {
            by_key.remove(&key);
            OwnedKey { hash: key.0, db: key.1, name: key.2 }
        };
        std::mem::replace(by_time, later).into_iter().map(take).collect()
    }
}

impl Scope<'_> {
    /// Has the waiters of `key` try again when the clock reaches `due_ms`.
    pub(crate) fn remind(&self, key: KeyId<'_>, due_ms: i64) {
        if self.keyspace.waiters().reminders.add((key.hash, key.db, key.name.into()), due_ms) {
            self.keyspace.keep_time_until(Instant::now());
        }
    }
}

impl Keyspace {
    /// Marks ready the keys that are due, and returns when the next one is if the clock keeps time.
    pub(super) fn fire_reminders(&self) -> Option<Instant> {
        let reminders = &self.waiters().reminders;
        reminders.first_ms()?;
        let now_ms = Now::new(&self.clock).unix_ms();
        for key in reminders.take_due(now_ms) {
            let mark_ready = |slot: &mut Slot<'_>| {
                slot.mark_ready();
                Ok(())
            };
            or_panic(self.open(key.id(), mark_ready));
        }
        let wait_ms = reminders.first_ms()?.saturating_sub(now_ms).max(1);
        Instant::now().checked_add(Duration::from_millis(wait_ms.unsigned_abs()))
    }
}
