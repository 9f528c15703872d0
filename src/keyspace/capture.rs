//! Keeping what a shard held at one instant, while writes go on and a copy is made bit by bit.
//!
//! The copier walks each table in the order of its hashes. A write behind its cursor needs no
//! care. Ahead of it, a write first keeps the key's old entry, or notes that the key is new:
//!
//! ```text
//! the table at the instant = the table now - `added` - the keys of `old` + `old`
//! ```
//!
//! `old` takes each key of the instant at most once, and `added` has only keys that exist now. So
//! however long the copier stalls, they come to one copy of the data, and the names of new keys.

use std::sync::Arc;

use super::database::Database;
use super::key::KeyId;
use crate::encoding::directory::top;
use crate::encoding::hasher::Hasher;
use crate::encoding::table::{Entry, Meta, Payload, Table};
use crate::engine::sync::Mutex;
use crate::object::Object;

/// Where a table is now.
enum Source {
    /// In the shard, under this number.
    Live(u8),
    /// A flush took it out of the shard, so it no longer changes. Values are not `Sync`, so
    /// sharing it takes a mutex, for which nobody waits.
    Flushed(Arc<Mutex<Database>>),
}

/// One table as it was at one instant.
pub(super) struct Capture {
    /// Which instant.
    pub(super) id: u64,
    /// The database's number then.
    pub(super) db: u8,
    /// The keys whose hashes' tops are below this have been copied.
    pub(super) cursor: u32,
    pub(super) old: Table<Object>,
    /// Its values are empty.
    pub(super) added: Table<Object>,
    source: Source,
}

impl Capture {
    pub(super) fn new(id: u64, db: u8, hasher: &Hasher) -> Self {
        let (old, added) = (Table::new(hasher.clone()), Table::new(hasher.clone()));
        Self { id, db, cursor: 0, old, added, source: Source::Live(db) }
    }

    /// Looks at the database as it is now, given the shard's.
    pub(super) fn with_database<R>(
        &self,
        live: &[Database],
        look: impl FnOnce(&Database) -> R,
    ) -> R {
        match &self.source {
            Source::Live(db) => look(&live[usize::from(*db)]),
            Source::Flushed(database) => look(&database.lock()),
        }
    }

    fn knows(&self, hash: u64, name: &[u8]) -> bool {
        self.old.find(hash, name).is_some() || self.added.find(hash, name).is_some()
    }

    /// Takes a copy of the database back to the instant.
    pub(super) fn rewind(&self, copy: &mut Database) {
        let locate = |copy: &Database, name: &[u8]| {
            let hash = self.old.hash(name);
            (hash, copy.table().find(hash, name).map(|(at, _)| at))
        };
        for entry in self.added.iter() {
            if let (hash, Some(at)) = locate(copy, entry.key()) {
                copy.remove(at, hash);
            }
        }
        for entry in self.old.iter() {
            let ((hash, at), value) = (locate(copy, entry.key()), entry.clone_payload());
            let key = KeyId { hash, db: self.db, name: entry.key() };
            let (at, _) = copy.write(at, key, entry.meta(), value);
            if let Payload::Spilled(object) = entry.payload()
                && let Some(due_ms) = object.next_due_ms()
            {
                copy.expect_due(at, due_ms);
            }
        }
    }
}

/// The tables of one shard that are still to be copied, for all the instants that are wanted.
#[derive(Default)]
pub(super) struct Captures(pub(super) Vec<Capture>);

impl Captures {
    /// Those that have yet to copy the key.
    fn awaiting(&mut self, key: &KeyId<'_>) -> impl Iterator<Item = &mut Capture> {
        let (db, top) = (key.db, top(key.hash));
        self.0.iter_mut().filter(move |capture| {
            matches!(capture.source, Source::Live(live) if live == db) && top >= capture.cursor
        })
    }

    /// Call this before the key's entry changes or goes.
    #[cold]
    pub(super) fn preserve(&mut self, key: &KeyId<'_>, entry: Entry<'_, Object>) {
        for capture in self.awaiting(key) {
            if !capture.knows(key.hash, key.name) {
                capture.old.insert(key.hash, key.name, entry.meta(), entry.clone_payload());
            }
        }
    }

    #[cold]
    pub(super) fn note_added(&mut self, key: &KeyId<'_>) {
        for capture in self.awaiting(key) {
            if !capture.knows(key.hash, key.name) {
                let meta = Meta { form: 0, marks: 0, deadline_ms: None, stamp: None };
                capture.added.insert(key.hash, key.name, meta, Payload::Inline(&[]));
            }
        }
    }

    #[cold]
    pub(super) fn note_removed(&mut self, key: &KeyId<'_>) {
        for capture in self.awaiting(key) {
            if let Some((at, _)) = capture.added.find(key.hash, key.name) {
                capture.added.remove(at, key.hash);
            }
        }
    }

    /// Keeps a database that has been taken out of the shard, for as long as it is needed.
    pub(super) fn note_flushed(&mut self, db: u8, database: &Arc<Mutex<Database>>) {
        for capture in &mut self.0 {
            if matches!(capture.source, Source::Live(live) if live == db) {
                capture.source = Source::Flushed(Arc::clone(database));
            }
        }
    }

    pub(super) fn note_swapped(&mut self, a: u8, b: u8) {
        for capture in &mut self.0 {
            match &mut capture.source {
                Source::Live(db) if *db == a => *db = b,
                Source::Live(db) if *db == b => *db = a,
                _ => {}
            }
        }
    }
}
