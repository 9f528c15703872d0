//! Saving a whole store.

use std::fmt;
use std::io::Write;
use std::panic::UnwindSafe;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::format::{self, LENGTH_64, Target, Version, opcode};
use super::writer::Writer;
use crate::atomic_file::{AtomicFile, Revision};
use crate::error::{Error, Result};
use crate::handle::Store;
use crate::keyspace::{DATABASES, Scope, Shards};

/// An RDB file in memory: all of a store's databases and function libraries, at one instant.
///
/// # Examples
///
/// ```
/// use keyloft::snapshot::Target;
///
/// let store = keyloft::Store::new();
/// store.hash("user:1").insert_with_ttl("token", "secret", std::time::Duration::from_secs(60))?;
/// assert!(store.snapshot(Target::Redis)?.as_bytes().starts_with(b"REDIS0012"));
/// assert!(store.snapshot(Target::Valkey)?.as_bytes().starts_with(b"VALKEY080"));
/// # Ok::<(), keyloft::Error>(())
/// ```
#[derive(Clone)]
pub struct Snapshot {
    /// The checksum is added at first use, when the store's locks have long been released.
    bytes: Arc<LazyLock<Vec<u8>, Seal>>,
    version: Version,
    revision: Revision,
}

type Seal = Box<dyn FnOnce() -> Vec<u8> + Send + UnwindSafe>;

impl Store {
    /// Saves every database to a file, for Redis or for [`load`](Store::load).
    ///
    /// The file shows one instant, and is written atomically, as by [`Snapshot::save`]. Once this
    /// returns, no save of this process that began earlier can put older data in the file.
    ///
    /// # Errors
    ///
    /// [`Error::Io`], and then the old file is as it was.
    ///
    /// # Examples
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("cache.rdb");
    /// let store = keyloft::Store::new();
    /// store.string("name").set("Mina")?;
    /// store.save(&path)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "SAVE", alias = "BGSAVE")]
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_for(Target::default(), path)
    }

    /// Like [`save`](Store::save), for another sort of server.
    ///
    /// # Errors
    ///
    /// [`Error::Io`], or [`Error::Snapshot`] if `target` cannot hold something. The old file is
    /// then as it was.
    ///
    /// # Examples
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("dump.rdb");
    /// keyloft::Store::new().save_for(keyloft::snapshot::Target::Valkey, &path)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn save_for(&self, target: Target, path: impl AsRef<Path>) -> Result<()> {
        save(path.as_ref(), &|| self.snapshot(target))
    }

    /// Writes what [`save`](Store::save) would to `writer`, and flushes it. No lock is held
    /// meanwhile.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if `writer` fails.
    ///
    /// # Examples
    ///
    /// ```
    /// let mut file = Vec::new();
    /// keyloft::Store::new().save_to(&mut file)?;
    /// assert!(file.starts_with(b"REDIS0010"));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn save_to(&self, mut writer: impl Write) -> Result<()> {
        let snapshot = self.snapshot(Target::default())?;
        let written = writer.write_all(snapshot.as_bytes()).and_then(|()| writer.flush());
        written.map_err(|error| Error::io("write the snapshot", None, error))
    }

    /// Copies every database and function library into memory, as an RDB file for `target`.
    ///
    /// All other calls wait while the data is copied, which takes O(N) time.
    ///
    /// # Errors
    ///
    /// [`Error::Snapshot`], naming the key, if `target` cannot hold something.
    ///
    /// # Examples
    ///
    /// ```
    /// let snapshot = keyloft::Store::new().snapshot(keyloft::snapshot::Target::Valkey)?;
    /// assert_eq!(snapshot.version(), 10);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn snapshot(&self, target: Target) -> Result<Snapshot> {
        self.keyspace.with_scope(Shards::ALL, |scope| Snapshot::capture(scope, target))?
    }
}

impl Snapshot {
    /// Takes a snapshot inside a scope that holds every shard.
    pub(crate) fn of_scope(scope: &Scope<'_>) -> Result<Self> {
        Self::capture(scope, Target::default())
    }

    fn capture(scope: &Scope<'_>, target: Target) -> Result<Self> {
        let Writer { mut bytes, version, .. } = write_all(scope, target)?;
        let seal: Seal = Box::new(move || {
            bytes[..Version::HEADER_BYTES].copy_from_slice(&version.header());
            bytes.push(opcode::END);
            format::seal(&mut bytes);
            bytes
        });
        Ok(Self { bytes: Arc::new(LazyLock::new(seal)), version, revision: Revision::next() })
    }

    /// Returns the file's bytes.
    ///
    /// # Examples
    ///
    /// ```
    /// let snapshot = keyloft::Store::new().snapshot(Default::default())?;
    /// keyloft::Store::new().load_from(snapshot.as_bytes())?;
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[must_use]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Returns the RDB version, which is the oldest that holds the data: 10 for Redis 7.0, 11 for
    /// Redis 7.2 and any Valkey, 12 for Redis 7.4, 14 for Redis 8.8, or 80 for Valkey 9.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(keyloft::Store::new().snapshot(Default::default())?.version(), 10);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[must_use]
    pub fn version(&self) -> u16 {
        self.version.0
    }

    /// Writes the file, atomically: whatever happens, `path` has the old file or the new one.
    ///
    /// The bytes go to a temporary file beside it, which is synced and then renamed. A file that
    /// is replaced keeps its owner and permissions, and a new one is for its owner alone. Symbolic
    /// links are followed, also to a file that does not exist yet.
    ///
    /// Of saves to one file that overlap in time, the snapshot that was taken last is left in it.
    /// A save that begins after the others have returned always replaces the file, so an old
    /// snapshot can be put back.
    ///
    /// # Errors
    ///
    /// [`Error::Io`], also if `path` is something other than a file.
    ///
    /// # Examples
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("dump.rdb");
    /// keyloft::Store::new().snapshot(keyloft::snapshot::Target::Valkey)?.save(&path)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        save(path.as_ref(), &|| Ok(self.clone()))
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (version, bytes) = (self.version.0, self.bytes.len());
        f.debug_struct("Snapshot").field("version", &version).field("bytes", &bytes).finish()
    }
}

/// Writes all but the header and the end, for which it leaves room.
fn write_all(scope: &Scope<'_>, target: Target) -> Result<Writer> {
    let mut writer = Writer::new(target, scope.usage()?.bytes);
    writer.raw(&[0; Version::HEADER_BYTES]);
    writer.libraries(&scope.keyspace().libraries.sources());
    for db in 0..DATABASES as u8 {
        let len = scope.len(db)?;
        if len == 0 {
            continue;
        }
        // The sizes let a server make its tables in one go. The second is filled in afterwards.
        writer.raw(&[opcode::DATABASE, db, opcode::DATABASE_SIZES]);
        writer.count(len);
        writer.byte(LENGTH_64);
        let (deadlines_at, mut deadlines, mut failure) = (writer.bytes.len(), 0_u64, None);
        writer.raw(&deadlines.to_be_bytes());
        scope.for_each(db, |stored| {
            if let Some(deadline_ms) = stored.deadline_ms() {
                writer.byte(opcode::DEADLINE_MS);
                writer.time(deadline_ms);
                deadlines += 1;
            }
            if let Err(error) = writer.value(Some(stored.key()), stored) {
                failure.get_or_insert(error);
            }
        })?;
        failure.map_or(Ok(()), Err)?;
        writer.bytes[deadlines_at..][..8].copy_from_slice(&deadlines.to_be_bytes());
    }
    Ok(writer)
}

/// The save begins before the snapshot is taken, so that it overlaps with any that takes a later one.
fn save(path: &Path, snapshot: &dyn Fn() -> Result<Snapshot>) -> Result<()> {
    let failed = |error| Error::io("save", Some(path), error);
    let file = AtomicFile::begin(path).map_err(failed)?;
    let snapshot = snapshot()?;
    file.commit(snapshot.revision, |file| file.write_all(snapshot.as_bytes())).map_err(failed)
}
