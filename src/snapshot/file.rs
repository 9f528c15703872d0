//! Writing an RDB file from start to end, while the store goes on changing.

use std::io::{self, Write};

use super::format::{Checksum, Target, Version, opcode};
use super::writer::Writer;
use crate::atomic_file::Revision;
use crate::error::{Error, Result};
use crate::keyspace::{DATABASES, Keyspace, Scope, Shards, Visitor, Walk};
use crate::object::{Object, Stored};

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
        let mut trial = Trial { writer: Writer::new(self.head.target, 0), outcome: Ok(()) };
        for db in 0..DATABASES as u8 {
            self.walk.preview(db, is_special, &mut trial)?;
        }
        self.head.require(trial.writer.version);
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
    pub(super) fn write_to(mut self, sink: &mut dyn Write) -> io::Result<()> {
        let mut writer = Writer::new(self.head.target, 0);
        writer.raw(&self.version().header());
        writer.raw(&self.head.bytes);
        let mut output = Output { writer, sink, checksum: Checksum::new() };
        for db in 0..DATABASES as u8 {
            let size = self.walk.size(db);
            if size.all.keys > 0 {
                // The sizes let a server make its tables in one go.
                output.writer.raw(&[opcode::DATABASE, db, opcode::DATABASE_SIZES]);
                output.writer.count(size.all.keys);
                output.writer.count(size.with_deadlines);
                self.walk.drain(db, &mut output).map_err(|Failure(error)| error)?;
            }
        }
        let Output { mut writer, sink, mut checksum } = output;
        debug_assert!(writer.version <= self.version(), "the survey missed a value");
        writer.byte(opcode::END);
        checksum.update(&writer.bytes);
        writer.raw(&checksum.finish());
        sink.write_all(&writer.bytes)
    }
}

/// Encodes values only to learn what version they need.
struct Trial {
    writer: Writer,
    outcome: Result<()>,
}

impl Visitor for Trial {
    type Error = Error;

    fn visit(&mut self, stored: Stored<'_>) {
        if self.outcome.is_ok() {
            self.outcome = self.writer.value(None, stored);
            self.writer.bytes.clear();
        }
    }

    fn pause(&mut self) -> Result<()> {
        self.outcome.clone()
    }
}

/// Encodes keys under their shard's lock, and passes the bytes on once that is released.
struct Output<'a> {
    writer: Writer,
    sink: &'a mut dyn Write,
    checksum: Checksum,
}

struct Failure(io::Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(io::Error::other(error))
    }
}

impl Visitor for Output<'_> {
    type Error = Failure;

    #[inline]
    fn visit(&mut self, stored: Stored<'_>) {
        if let Some(deadline_ms) = stored.deadline_ms() {
            self.writer.byte(opcode::DEADLINE_MS);
            self.writer.time(deadline_ms);
        }
        self.writer.value(Some(stored.key()), stored).expect("the survey found nothing to refuse");
    }

    #[inline]
    fn pause(&mut self) -> Result<(), Failure> {
        if self.writer.bytes.len() >= PIECE_BYTES {
            self.checksum.update(&self.writer.bytes);
            self.sink.write_all(&self.writer.bytes).map_err(Failure)?;
            self.writer.bytes.clear();
        }
        Ok(())
    }
}
