//! Writing an RDB file from start to end, while the store goes on changing.

use super::format::{Checksum, Target, Version, opcode};
use super::writer::Writer;
use crate::atomic_file::Revision;
use crate::error::Result;
use crate::keyspace::{DATABASES, Keyspace, Scope, Shards, Walk};
use crate::object::Object;

/// The output is passed on in pieces of at least this size, which stay in the processor's cache.
const PIECE_BYTES: usize = 64 << 10;

/// A file whose instant and version are settled, and that is yet to be written.
pub(super) struct PlannedFile<'a> {
    walk: Walk<'a>,
    /// The records of the function libraries, and the version of the whole.
    head: Writer,
    pub(super) revision: Revision,
}

impl<'a> PlannedFile<'a> {
    /// Fails if `target` cannot hold something.
    pub(super) fn of_keyspace(keyspace: &'a Keyspace, target: Target) -> Result<Self> {
        keyspace.with_scope(Shards::ALL, |scope| Self::begin(keyspace, scope, target))??.survey()
    }

    /// The same inside a scope that holds every shard.
    pub(super) fn of_scope(scope: &'a Scope<'a>, target: Target) -> Result<Self> {
        let mut file = Self::begin(scope.keyspace(), scope, target)?;
        file.walk.stay_in(scope);
        file.survey()
    }

    fn begin(keyspace: &'a Keyspace, scope: &Scope<'_>, target: Target) -> Result<Self> {
        let mut head = Writer::new(target, 0);
        head.libraries(&keyspace.libraries.sources());
        Ok(Self { walk: scope.walk(keyspace)?, head, revision: Revision::next() })
    }

    /// The version comes first in a file, so the values that can raise it, or be refused, are
    /// written once beforehand, to nowhere.
    fn survey(mut self) -> Result<Self> {
        let is_special = |object: &Object| match object {
            Object::Stream(_) => true,
            other => other.next_due_ms().is_some(),
        };
        let mut trial = Writer::new(self.head.target, 0);
        for db in 0..DATABASES as u8 {
            self.walk.preview(db, is_special, |stored| {
                trial.bytes.clear();
                trial.value(None, stored)
            })?;
        }
        self.head.require(trial.version);
        Ok(self)
    }

    pub(super) fn version(&self) -> Version {
        self.head.version
    }

    /// About how long the file will be.
    pub(super) fn expected_bytes(&self) -> usize {
        (0..DATABASES as u8).map(|db| self.walk.size(db).all.bytes).sum()
    }

    /// No lock is held while `sink` runs, except those of a surrounding scope.
    pub(super) fn write_to(mut self, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (mut writer, mut checksum) = (Writer::new(self.head.target, 0), Checksum::new());
        writer.raw(&self.version().header());
        writer.raw(&self.head.bytes);
        for db in 0..DATABASES as u8 {
            let size = self.walk.size(db);
            if size.all.keys == 0 {
                continue;
            }
            // The sizes let a server make its tables in one go.
            writer.raw(&[opcode::DATABASE, db, opcode::DATABASE_SIZES]);
            writer.count(size.all.keys);
            writer.count(size.with_deadlines);
            self.walk.drain(db, |stored| {
                if let Some(deadline_ms) = stored.deadline_ms() {
                    writer.byte(opcode::DEADLINE_MS);
                    writer.time(deadline_ms);
                }
                writer.value(Some(stored.key()), stored)?;
                if writer.bytes.len() >= PIECE_BYTES {
                    checksum.update(&writer.bytes);
                    sink(&writer.bytes)?;
                    writer.bytes.clear();
                }
                Ok(())
            })?;
        }
        debug_assert!(writer.version <= self.version(), "the survey missed a value");
        writer.byte(opcode::END);
        checksum.update(&writer.bytes);
        writer.raw(&checksum.finish());
        sink(&writer.bytes)
    }
}
