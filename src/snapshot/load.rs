//! Loading a whole store.

use std::fs::File;
use std::io::{self, Read};
use std::iter;
use std::path::Path;

use super::decode::{Decoded, Decoder, EMPTY};
use super::format::{END_MARK_BYTES, Version, module_item, opcode};
use super::reader::Reader;
use super::window::Window;
use super::{Outcome, Problem};
use crate::error::{Error, Result};
use crate::handle::{Bytes, Store};
use crate::keyspace::{DATABASES, Draft, KeyId, Scope, Shards};
use crate::value::Value;

/// Keys are added so many at a time. In a large store each one misses the processor's cache three
/// times, in its segment, index and arena, and a batch lets those misses overlap.
const BATCH: usize = 32;
/// A key's index and arena are fetched so many keys after its segment. Spreading the fetches over
/// the parsing keeps them from queueing.
const FETCH_LAG: usize = 4;

impl Store {
    /// Replaces every database and function library with those of an RDB file, and returns how
    /// many keys it gave. Keys and fields that have expired by the store's clock are left out.
    ///
    /// The file may come from [`save`](Store::save), from Redis up to 8.8 or from Valkey up to 9,
    /// or from a later one if it has no record that is new. It is read and checked with no lock
    /// held, and then takes effect at one instant. A store with bounds then evicts what does not fit.
    ///
    /// # Errors
    ///
    /// [`Error::Io`]; [`Error::Snapshot`] for a file that is corrupt, or has a type that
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
        let failed = |error| Error::io("load", Some(path), error);
        let mut file = File::open(path).map_err(failed)?;
        let metadata = file.metadata().map_err(failed)?;
        let len = metadata.len().try_into().ok().filter(|_| metadata.is_file());
        self.load_window(Window::new(&mut file, &failed), len)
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
    pub fn load_from(&self, mut reader: impl Read) -> Result<usize> {
        self.load_window(Window::new(&mut reader, &failed_read), None)
    }

    fn load_window(&self, window: Window<'_>, file_len: Option<usize>) -> Result<usize> {
        let keyspace = &*self.keyspace;
        let draft = keyspace.with_scope(Shards::of_cursor(0), |scope| scope.draft(keyspace))??;
        let loaded = Loader::run(draft, window, file_len)?;
        keyspace.with_scope(Shards::ALL, |scope| loaded.commit(scope))?
    }
}

/// Loads a file inside a scope that holds every shard.
pub(crate) fn load_in_scope(scope: &Scope<'_>, mut file: &[u8]) -> Result<usize> {
    let (len, window) = (file.len(), Window::new(&mut file, &failed_read));
    Loader::run(scope.draft(scope.keyspace())?, window, Some(len))?.commit(scope)
}

fn failed_read(error: io::Error) -> Error {
    Error::io("read the snapshot", None, error)
}

/// A key of the present database that has been read.
struct Record<'f> {
    hash: u64,
    name: Bytes<'f>,
    value: Decoded<'f>,
    deadline_ms: Option<i64>,
    idle_seconds: Option<u32>,
    /// The offset in the file where it ends.
    end: usize,
}

impl Record<'_> {
    fn key(&self, db: u8) -> KeyId<'_> {
        KeyId { hash: self.hash, db, name: &self.name }
    }
}

/// The number of keys that the file declares for a database. As that may be wrong, room is reserved
/// only for as many as the file has shown that it could hold.
struct SizeHint {
    keys: usize,
    /// The keys loaded, and the bytes read, when it said so.
    start: (usize, usize),
    /// How many keys are to be loaded in all before room is next reserved.
    due_at: usize,
}

impl SizeHint {
    const SAMPLE: usize = 4096;
    /// Where the file's length is unknown, each reservation is this many times the last.
    const STEP: usize = 8;

    /// How many keys to make room for now.
    fn take_step(&mut self, keys_loaded: usize, offset: usize, file_len: Option<usize>) -> usize {
        let sampled = keys_loaded - self.start.0;
        self.due_at = usize::MAX;
        if let Some(file_len) = file_len {
            let bytes_a_key = ((offset - self.start.1) / sampled).max(1);
            return self.keys.min(sampled + file_len.saturating_sub(offset) / bytes_a_key);
        }
        let mut steps = iter::successors(Some(self.keys), |keys| Some(keys.div_ceil(Self::STEP)));
        let keys = steps.find(|&keys| keys <= sampled * Self::STEP).unwrap_or(0);
        if keys < self.keys {
            self.due_at = self.start.0 + keys;
        }
        keys
    }
}

/// Why the records in a window came to an end.
enum Stop {
    /// The window has to move on to this offset.
    RunningLow(usize),
    /// The record at this offset does not end within the window.
    TooLong(usize),
    /// The file ends at this offset, after its checksum.
    End(usize),
}

/// The state of a load in progress.
struct Loader<'a> {
    draft: Draft<'a>,
    decoder: Decoder,
    libraries: Vec<Value>,
    keys: usize,
    db: u8,
    file_len: Option<usize>,
    size_hint: Option<SizeHint>,
    /// These two are about the next key.
    deadline_ms: Option<i64>,
    idle_seconds: Option<u32>,
}

impl<'a> Loader<'a> {
    fn run(draft: Draft<'a>, mut window: Window<'_>, file_len: Option<usize>) -> Result<Self> {
        let version = Version::of_header(window.header()?);
        let version = version.map_err(|problem| problem.at(Some(0), None))?;
        let mut loader = Self {
            decoder: Decoder { rules: draft.rules().clone(), version, now_ms: draft.now_ms() },
            draft,
            libraries: Vec::new(),
            keys: 0,
            db: 0,
            file_len,
            size_hint: None,
            deadline_ms: None,
            idle_seconds: None,
        };
        window.move_to(Version::HEADER_BYTES)?;
        let end = loop {
            match loader.read(&window)? {
                Stop::RunningLow(offset) => window.move_to(offset)?,
                Stop::TooLong(offset) => window.widen_at(offset)?,
                Stop::End(end) => break end,
            }
        };
        if version.has_checksum() {
            window.verify(end)?;
        }
        loader.draft.finish()?;
        Ok(loader)
    }

    /// Loads the records in a window. One that is cut off changes nothing, so can be read again.
    fn read(&mut self, window: &Window<'_>) -> Result<Stop> {
        let (mut reader, mut waiting) = (window.reader(), Vec::with_capacity(BATCH));
        let stop = loop {
            let start = reader.offset();
            if reader.remaining() < window.low_mark() {
                break Stop::RunningLow(start);
            }
            let mut name = None;
            let outcome = match reader.byte() {
                Ok(kind @ ..opcode::FIRST) => self.key(kind, &mut reader, &mut name, &mut waiting),
                // Unless the file ends within the window, far more than a checksum follows.
                Ok(opcode::END) => match check_end(self.decoder.version, &mut reader) {
                    Ok(end) => break Stop::End(end),
                    Err(problem) => Err(problem),
                },
                Ok(opcode @ (opcode::DATABASE | opcode::DATABASE_SIZES)) => {
                    self.add_all(&mut waiting)?;
                    self.record(opcode, &mut reader)
                }
                opcode => opcode.and_then(|opcode| self.record(opcode, &mut reader)),
            };
            match outcome {
                Ok(()) if waiting.len() < BATCH => {}
                Ok(()) => self.add_all(&mut waiting)?,
                Err(Problem::Truncated) if !window.is_last() => break Stop::TooLong(start),
                Err(problem) => return Err(problem.at(Some(reader.offset()), name.as_deref())),
            }
        };
        self.add_all(&mut waiting).map(|()| stop)
    }

    /// Reads a record that is not a key.
    #[inline]
    fn record(&mut self, opcode: u8, reader: &mut Reader<'_>) -> Outcome {
        match opcode {
            opcode::DEADLINE_MS => self.deadline_ms = Some(reader.time()?),
            opcode::DEADLINE_SECONDS => self.deadline_ms = Some(reader.signed(4)? * 1000),
            opcode::IDLE_SECONDS => {
                self.idle_seconds = Some(reader.number()?.try_into().unwrap_or(u32::MAX))
            }
            opcode::DATABASE => match reader.number()? {
                db if db < DATABASES as u64 => (self.db, self.size_hint) = (db as u8, None),
                _ => return Err(Problem::Unsupported("a database above 15")),
            },
            opcode::DATABASE_SIZES => {
                let (keys, _with_deadlines) = (reader.number()?, reader.number()?);
                let start = (self.keys, reader.offset());
                let (keys, due_at) =
                    (keys.try_into().unwrap_or(usize::MAX), start.0 + SizeHint::SAMPLE);
                self.size_hint = Some(SizeHint { keys, start, due_at });
            }
            opcode::LIBRARY => self.libraries.push(reader.string()?[..].into()),
            // These describe the server that wrote the file, and are not data.
            opcode::FREQUENCY => _ = reader.byte()?,
            opcode::AUX => _ = (reader.string()?, reader.string()?),
            opcode::SLOT_SIZES => _ = (reader.number()?, reader.number()?, reader.number()?),
            opcode::MODULE_DATA => skip_module_data(reader)?,
            _ => return Err(Problem::UnknownType(opcode)),
        }
        Ok(())
    }

    /// Reads a key into `waiting`. If its value is faulty, this leaves its name in `culprit`.
    #[inline]
    fn key<'f>(
        &mut self,
        kind: u8,
        reader: &mut Reader<'f>,
        culprit: &mut Option<Bytes<'f>>,
        waiting: &mut Vec<Record<'f>>,
    ) -> Outcome {
        // What is not a known type may not be a key at all, and so have no name.
        let name =
            reader.string().map_err(|problem| match self.decoder.version.has_kind(kind) {
                true => problem,
                false => Problem::UnknownType(kind),
            })?;
        let hash = self.draft.prepare(self.db, &name).hash;
        if let Some(earlier) = waiting.iter().nth_back(FETCH_LAG - 1) {
            self.draft.prefetch(earlier.key(self.db));
        }
        let (value, end) = match self.decoder.value(kind, reader) {
            Ok(value) => (value, reader.offset()),
            // Redis: bugs of old servers left such keys, so a load skips them. `RESTORE` does not.
            Err(EMPTY) => (None, reader.offset()),
            Err(problem) => {
                *culprit = Some(name);
                return Err(problem);
            }
        };
        let (deadline_ms, idle_seconds) = (self.deadline_ms.take(), self.idle_seconds.take());
        if let Some(value) = value
            && deadline_ms.is_none_or(|deadline_ms| deadline_ms > self.decoder.now_ms)
        {
            waiting.push(Record { hash, name, value, deadline_ms, idle_seconds, end });
        }
        Ok(())
    }

    fn add_all(&mut self, waiting: &mut Vec<Record<'_>>) -> Result<()> {
        let Some(offset) = waiting.last().map(|record| record.end) else { return Ok(()) };
        for record in waiting.iter().rev().take(FETCH_LAG) {
            self.draft.prefetch(record.key(self.db));
        }
        self.keys += waiting.len();
        waiting.drain(..).try_for_each(|record| self.add(record))?;
        if let Some(hint) = self.size_hint.as_mut().filter(|hint| self.keys >= hint.due_at) {
            self.draft.reserve(self.db, hint.take_step(self.keys, offset, self.file_len));
        }
        Ok(())
    }

    #[inline]
    fn add(&mut self, record: Record<'_>) -> Result<()> {
        let key = KeyId { hash: record.hash, db: self.db, name: &record.name };
        if let Decoded::String(string) = &record.value
            && self.draft.add_string_fast(key, string, record.deadline_ms)
        {
            return Ok(());
        }
        let added = self.draft.open(key, |slot| {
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
                slot.set_idle_seconds(seconds);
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

/// Skips what a module has saved apart from its keys: its id, and then items up to an end.
#[cold]
fn skip_module_data(reader: &mut Reader<'_>) -> Outcome {
    reader.number()?;
    loop {
        match reader.number()? {
            module_item::END => return Ok(()),
            module_item::SIGNED | module_item::UNSIGNED => _ = reader.number()?,
            module_item::FLOAT => _ = reader.bytes(size_of::<f32>())?,
            module_item::DOUBLE => _ = reader.bytes(size_of::<f64>())?,
            module_item::STRING => _ = reader.string()?,
            _ => return Err(Problem::Corrupt("a module's data has no known form")),
        }
    }
}

/// Returns the offset after the checksum. Fails if more follows than an end mark.
fn check_end(version: Version, reader: &mut Reader<'_>) -> Outcome<usize> {
    if version.has_checksum() {
        reader.bytes(size_of::<u64>())?;
    }
    let end = reader.offset();
    if reader.rest().len() == END_MARK_BYTES && reader.rest().iter().all(u8::is_ascii_hexdigit) {
        return Ok(end);
    }
    reader.end().map(|()| end)
}
