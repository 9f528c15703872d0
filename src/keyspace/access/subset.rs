//! Work on those of a database's keys that a predicate picks, such as one cluster node's.
//!
//! Each call looks at every key, and needs every shard held.

use super::scope::Scope;
use crate::error::Result;
use crate::keyspace::key::KeyId;
use crate::keyspace::notify::{Event, Free};
use crate::value::Value;

type Pick<'a> = &'a dyn Fn(&[u8]) -> bool;

/// How many of all the keys to draw, before listing those that are picked.
const RANDOM_TRIES: usize = 32;

impl Scope<'_> {
    /// The names, with those of keys that have expired but are not yet reclaimed.
    pub(crate) fn names_where(&self, db: u8, is_picked: Pick<'_>) -> Result<Vec<Value>> {
        let mut names = Vec::new();
        self.each_shard(|shard| {
            let entries = shard.table(db).into_iter().flat_map(|table| table.iter());
            names.extend(entries.map(|entry| entry.copy_key()).filter(|name| is_picked(name)));
        })?;
        Ok(names)
    }

    /// Removes the keys as a flush does, with no notification. No tracker is told.
    pub(crate) fn clear_where(&self, db: u8, is_picked: Pick<'_>) -> Result<()> {
        let names = self.names_where(db, is_picked)?;
        let trackers = self.shard(0)?.observers.trackers().to_vec();
        self.set_trackers(Vec::new())?;
        let cleared = names.iter().try_for_each(|name| {
            let key = KeyId { hash: self.keyspace.hash(name), db, name };
            self.open(key, |slot| Ok(slot.delete_as(Event::SILENT, Free::Now))).map(drop)
        });
        self.set_trackers(trackers).and(cleared)
    }

    /// Draws one of the keys, each with the same chance.
    pub(crate) fn random_key_where(&self, db: u8, is_picked: Pick<'_>) -> Result<Option<Value>> {
        for _ in 0..RANDOM_TRIES {
            let drawn = self.random_key(db)?;
            if drawn.as_ref().is_none_or(|name| is_picked(name)) {
                return Ok(drawn);
            }
        }
        let mut names = Vec::new();
        self.for_each(db, |stored| {
            names.extend(is_picked(stored.key()).then(|| stored.0.copy_key()));
        })?;
        self.with_shard(0, |shard| {
            Ok((!names.is_empty()).then(|| names.swap_remove(shard.rng.below(names.len()))))
        })
    }
}
