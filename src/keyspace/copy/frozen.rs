//! [`Frozen`]: a whole keyspace as it was at one instant, to be read while it goes on changing.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::engine::lock::bits;
use crate::error::Result;
use crate::keyspace::Keyspace;
use crate::keyspace::access::Scope;
use crate::keyspace::capture::Capture;
use crate::keyspace::key::DATABASES;
use crate::keyspace::shard::Shard;

/// Until it has been read or is dropped, writes keep what they replace. See
/// [`capture`](crate::keyspace::capture).
pub(super) struct Frozen<'a> {
    keyspace: &'a Keyspace,
    /// The scope that holds every shard throughout, unless each step is to lock its own.
    pub(super) scope: Option<&'a Scope<'a>>,
    id: u64,
    /// For each database, a bit for each shard whose table is still to be read.
    unread: [u64; DATABASES],
}

impl Scope<'_> {
    /// Freezes `keyspace`, which is this scope's. Every shard must be held now, and none when the
    /// result is used or dropped.
    pub(super) fn freeze<'k>(&self, keyspace: &'k Keyspace) -> Result<Frozen<'k>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (id, mut unread) = (NEXT_ID.fetch_add(1, Relaxed), [0; DATABASES]);
        self.each_shard(|shard| {
            for (db, database) in (0..).zip(&shard.databases) {
                if !database.table().is_empty() {
                    shard.captures.0.push(Capture::new(id, db, &shard.rules.hasher));
                    shard.observers.set_captured(true);
                    unread[usize::from(db)] |= 1 << shard.index;
                }
            }
        })?;
        Ok(Frozen { keyspace, scope: None, id, unread })
    }
}

impl Frozen<'_> {
    /// Holds a shard, and gives `work` the index of a database's capture in it.
    pub(super) fn with_capture<R>(
        &self,
        (index, db): (usize, u8),
        work: impl FnOnce(&mut Shard, usize) -> R,
    ) -> Result<R> {
        let work = |shard: &mut Shard| {
            let is_this = |capture: &Capture| (capture.id, capture.db) == (self.id, db);
            let at = shard.captures.0.iter().position(is_this).expect("the table is unread");
            work(shard, at)
        };
        match self.scope {
            Some(scope) => scope.with_shard(index, |shard| Ok(work(shard))),
            None => self.keyspace.with_shard(index, |shard, _| work(shard)),
        }
    }

    /// The shards whose part of a database is still to be read.
    pub(super) fn unread_shards(&self, db: u8) -> impl Iterator<Item = usize> + use<> {
        bits(self.unread[usize::from(db)])
    }

    /// Notes that [`Shard::end_capture`] has been called for a table.
    pub(super) fn mark_read(&mut self, (index, db): (usize, u8)) {
        self.unread[usize::from(db)] &= !(1 << index);
    }
}

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        for db in 0..DATABASES as u8 {
            for index in self.unread_shards(db) {
                _ = self.with_capture((index, db), Shard::end_capture);
            }
        }
    }
}

impl Shard {
    /// The result can be large, so it should be dropped with no lock held.
    pub(super) fn end_capture(&mut self, at: usize) -> Capture {
        let capture = self.captures.0.swap_remove(at);
        if self.captures.0.is_empty() {
            self.captures = Default::default();
            self.observers.set_captured(false);
        }
        capture
    }
}
