//! Loading a whole store.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::thread;

use super::decode::{Decoded, Decoder};
use super::format::{self, Version, opcode};
use super::reader::Reader;
use super::{Outcome, Problem};
use crate::error::{Error, Result};
use crate::handle::{Bytes, Store};
use crate::keyspace::{DATABASES, Draft, KeyId, Scope, Shards};
use crate::value::Value;

/// A shorter file's checksum takes less time than starting a thread.
const CHECK_IN_PARALLEL_FROM: usize = 1 << 20;

/// Keys are added so many at a time. In a large store each one misses the processor's cache three
/// times, in its segment, index and arena, and a batch lets those misses overlap.
const BATCH: usize = 32;

impl Store {
    /// Replaces every database and function library with those of an RDB file, and returns how
    /// many keys it gave. Keys and fields that have expired by the store's clock are left out.
    ///
    /// The file may come from [`save`](Store::save), from Redis up to 8.8 or from Valkey up to 9.
    /// It is read and checked with no lock held, and then takes effect at one instant. A store
    /// with bounds then evicts what does not fit.
    ///
    /// # Errors
    ///
    /// [`Error::Io`]; [`Error::Snapshot`] for a file that is corrupt, too new, or has a type that
    /// a store lacks; or [`Error::OutOfMemory`] if the store may not evict enough. The store is
    /// then as it was.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::io::ErrorKind;
    /// use keyloft::{Error, Store};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("cache.rdb");
    /// let store = Store::new();
    /// match store.load(&path) {
    ///     Ok(keys) => println!("starting with {keys} keys"),
    ///     Err(Error::Io { kind: ErrorKind::NotFound, .. }) => println!("starting cold"),
    ///     Err(error) => return Err(error.into()),
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn load(&self, path: impl AsRef<Path>) -> Result<usize> {
        let path = path.as_ref();
        let file = File::open(path).map_err(|error| Error::io("load", Some(path), error))?;
        self.load_bytes(&read_file(file, Some(path))?)
    }

    /// Like [`load`](Store::load), from a reader, which is read to its end.
    ///
    /// # Errors
    ///
    /// As for [`load`](Store::load).
    ///
    /// # Examples
    ///
    /// ```
    /// let (old, new, mut file) = (keyloft::Store::new(), keyloft::Store::new(), Vec::new());
    /// old.list("jobs").push_back("resize")?;
    /// old.save_to(&mut file)?;
    /// assert_eq!(new.load_from(&file[..])?, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn load_from(&self, reader: impl Read) -> Result<usize> {
        self.load_bytes(&read_file(reader, None)?)
    }

    fn load_bytes(&self, file: &[u8]) -> Result<usize> {
        let keyspace = &*self.keyspace;
        let draft = keyspace.with_scope(Shards::of_cursor(0), |scope| scope.draft(keyspace))??;
        let loaded = Loader::run(draft, file)?;
        keyspace.with_scope(Shards::ALL, |scope| loaded.commit(scope))?
    }
}

/// Loads a file inside a scope that holds every shard.
pub(crate) fn load_in_scope(scope: &Scope<'_>, file: &[u8]) -> Result<usize> {
    Loader::run(scope.draft(scope.keyspace())?, file)?.commit(scope)
}

/// Reads to the end, unless the header is not that of a supported RDB file.
fn read_file(mut reader: impl Read, path: Option<&Path>) -> Result<Vec<u8>> {
    let failed = |error| Error::io(path.map_or("read the snapshot", |_| "load"), path, error);
    let mut file = Vec::new();
    reader.by_ref().take(Version::HEADER_BYTES as u64).read_to_end(&mut file).map_err(failed)?;
    if Version::of_header(&file).is_ok() {
        reader.read_to_end(&mut file).map_err(failed)?;
    }
    Ok(file)
}

/// A key that has been read.
struct Record<'f> {
    db: u8,
    hash: u64,
    name: Bytes<'f>,
    value: Decoded<'f>,
    deadline_ms: Option<i64>,
    idle_seconds: Option<u64>,
    /// The offset in the file where it ends.
    end: usize,
}

impl Record<'_> {
    fn key(&self) -> KeyId<'_> {
        KeyId { hash: self.hash, db: self.db, name: &self.name }
    }
}

/// The number of keys that the file declares for a database. As that may be wrong, room is reserved
/// only for as many as the rest of the file could hold, going by the size of the first keys.
struct SizeHint {
    keys: u64,
    /// The keys loaded, and the bytes read, when it said so.
    start: (usize, usize),
}

impl SizeHint {
    const SAMPLE: usize = 4096;

    /// How many keys to expect, once the sample is in.
    fn expected_keys(&self, keys_loaded: usize, reader: &Reader<'_>) -> Option<usize> {
        let sampled = keys_loaded.saturating_sub(self.start.0);
        (sampled >= Self::SAMPLE).then(|| {
            let bytes_a_key = ((reader.offset() - self.start.1) / sampled).max(1);
            let possible = sampled + reader.remaining() / bytes_a_key;
            usize::try_from(self.keys).map_or(possible, |keys| keys.min(possible))
        })
    }
}

/// The state of a load in progress.
struct Loader<'a, 'f> {
    waiting: Vec<Record<'f>>,
    draft: Draft<'a>,
    decoder: Decoder,
    libraries: Vec<Value>,
    keys: usize,
    db: u8,
    size_hint: Option<SizeHint>,
    /// These two are about the next key.
    deadline_ms: Option<i64>,
    idle_seconds: Option<u64>,
}

impl<'a, 'f> Loader<'a, 'f> {
    /// Reads a file. Another thread checks the checksum of a large one meanwhile.
    fn run(draft: Draft<'a>, file: &'f [u8]) -> Result<Self> {
        thread::scope(|threads| {
            let spawn =
                || thread::Builder::new().spawn_scoped(threads, || format::verify(file)).ok();
            let checker = (file.len() >= CHECK_IN_PARALLEL_FROM).then(spawn).flatten();
            let mut loader = Self::read(draft, file)?;
            if loader.decoder.version.has_checksum() {
                let verdict = checker.and_then(|checker| checker.join().ok());
                let verdict = verdict.unwrap_or_else(|| format::verify(file));
                verdict.map_err(|problem| problem.at(Some(file.len()), None))?;
            }
            loader.draft.finish()?;
            Ok(loader)
        })
    }

    fn read(draft: Draft<'a>, file: &'f [u8]) -> Result<Self> {
        let mut reader = Reader::new(file);
        let header = reader.bytes(Version::HEADER_BYTES).unwrap_or(file);
        let version = Version::of_header(header).map_err(|problem| problem.at(Some(0), None))?;
        let mut loader = Self {
            decoder: Decoder { rules: draft.rules().clone(), version, now_ms: draft.now_ms() },
            draft,
            waiting: Vec::with_capacity(BATCH),
            libraries: Vec::new(),
            keys: 0,
            db: 0,
            size_hint: None,
            deadline_ms: None,
            idle_seconds: None,
        };
        loop {
            let outcome = match reader.byte() {
                Ok(kind @ ..opcode::FIRST) => {
                    loader.key(kind, &mut reader)?;
                    continue;
                }
                Ok(opcode::END) => match check_end(version, &mut reader) {
                    Ok(()) => return loader.add_waiting().map(|()| loader),
                    failure => failure,
                },
                opcode => opcode.and_then(|opcode| loader.record(opcode, &mut reader)),
            };
            outcome.map_err(|problem| problem.at(Some(reader.offset()), None))?;
        }
    }

    /// Reads a record that is not a key.
    #[inline]
    fn record(&mut self, opcode: u8, reader: &mut Reader<'_>) -> Outcome {
        match opcode {
            opcode::DEADLINE_MS => self.deadline_ms = Some(reader.time()?),
            opcode::DEADLINE_SECONDS => self.deadline_ms = Some(reader.signed(4)? * 1000),
            opcode::IDLE_SECONDS => self.idle_seconds = Some(reader.number()?),
            opcode::DATABASE => match reader.number()? {
                db if db < DATABASES as u64 => self.db = db as u8,
                _ => return Err(Problem::Unsupported("a database above 15")),
            },
            opcode::DATABASE_SIZES => {
                let (keys, _with_deadlines) = (reader.number()?, reader.number()?);
                let start = (self.keys + self.waiting.len(), reader.offset());
                self.size_hint = Some(SizeHint { keys, start });
            }
            opcode::LIBRARY => self.libraries.push(reader.string()?[..].into()),
            // These describe the server that wrote the file, and are not data.
            opcode::FREQUENCY => _ = reader.byte()?,
            opcode::AUX => _ = (reader.string()?, reader.string()?),
            opcode::SLOT_SIZES => _ = (reader.number()?, reader.number()?, reader.number()?),
            opcode::MODULE_DATA => return Err(Problem::Unsupported("a module's data")),
            _ => return Err(Problem::UnknownType(opcode)),
        }
        Ok(())
    }

    /// Reads a key, after adding those before it if they make a batch.
    #[inline]
    fn key(&mut self, kind: u8, reader: &mut Reader<'f>) -> Result<()> {
        let name = reader.string().map_err(|problem| problem.at(Some(reader.offset()), None))?;
        let (db, hash) = (self.db, self.draft.prepare(self.db, &name).hash);
        if self.waiting.len() == BATCH {
            self.add_waiting()?;
        }
        if let Some(keys) =
            self.size_hint.as_ref().and_then(|hint| hint.expected_keys(self.keys, reader))
        {
            self.size_hint = None;
            self.draft.reserve(self.db, keys);
        }
        let (value, end) = (self.decoder.value(kind, reader), reader.offset());
        let value = value.map_err(|problem| problem.at(Some(end), Some(&name)))?;
        let (deadline_ms, idle_seconds) = (self.deadline_ms.take(), self.idle_seconds.take());
        if let Some(value) = value
            && deadline_ms.is_none_or(|deadline_ms| deadline_ms > self.decoder.now_ms)
        {
            self.waiting.push(Record { db, hash, name, value, deadline_ms, idle_seconds, end });
        }
        Ok(())
    }

    fn add_waiting(&mut self) -> Result<()> {
        self.waiting.iter().for_each(|record| self.draft.prefetch(record.key()));
        self.keys += self.waiting.len();
        self.waiting.drain(..).try_for_each(|record| Self::add(&mut self.draft, record))
    }

    #[inline]
    fn add(draft: &mut Draft<'_>, record: Record<'_>) -> Result<()> {
        let key = KeyId { hash: record.hash, db: record.db, name: &record.name };
        let added = draft.open(key, |slot| {
            if slot.exists() {
                return Err(Problem::Corrupt("a key occurs twice"));
            }
            let deadline = record.deadline_ms.into();
            match record.value {
                Decoded::String(string) => (slot.set_string(&string, deadline))
                    .or(Err(Problem::Unsupported("a string past its max_string_bytes")))?,
                Decoded::Collection(value) => slot.put(value, deadline),
            }
            if let Some(seconds) = record.idle_seconds {
                slot.set_idle_seconds(seconds.try_into().unwrap_or(u32::MAX));
            }
            Ok(())
        });
        added.map_err(|problem| problem.at(Some(record.end), Some(key.name)))
    }

    fn commit(self, scope: &Scope<'_>) -> Result<usize> {
        scope.adopt(self.draft)?;
        scope.keyspace().libraries.replace(self.libraries.into());
        Ok(self.keys)
    }
}

/// Fails unless only the checksum is left.
fn check_end(version: Version, reader: &mut Reader<'_>) -> Outcome {
    if version.has_checksum() {
        reader.bytes(size_of::<u64>())?;
    }
    reader.end()
}
