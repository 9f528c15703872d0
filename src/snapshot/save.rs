//! Saving a whole store.

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use super::file::PlannedFile;
use super::format::{Target, Version};
use crate::atomic_file::{AtomicFile, Revision};
use crate::error::{Error, Result};
use crate::handle::Store;
use crate::keyspace::Scope;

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
    bytes: Arc<Vec<u8>>,
    version: Version,
    revision: Revision,
}

impl Store {
    /// Saves every database to a file, for Redis or for [`load`](Store::load).
    ///
    /// The file shows one instant, and is written atomically, as by [`Snapshot::save`]. Once this
    /// returns, no save of this process that began earlier can put older data in the file.
    ///
    /// Other calls go on meanwhile. A key that they change before it is saved keeps its old value in
    /// memory until then.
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
        self.save_file(target, path.as_ref())
    }

    fn save_file(&self, target: Target, path: &Path) -> Result<()> {
        // This begins before the instant, so that it overlaps with any save that takes a later one.
        let atomic = AtomicFile::begin(path).map_err(failed_save(path))?;
        let planned = PlannedFile::of_keyspace(&self.keyspace, target)?;
        let revision = planned.revision;
        let write = |file: &mut File| {
            let written =
                planned.write_to(&mut |piece| file.write_all(piece).map_err(failed_save(path)));
            written.map_err(io::Error::other)
        };
        atomic
            .commit(revision, write)
            .map_err(|error| error.downcast().unwrap_or_else(failed_save(path)))
    }

    /// Writes what [`save`](Store::save) would to `writer`, and flushes it.
    ///
    /// The bytes come in pieces of 64 KiB or more. No lock is held while `writer` runs, so it may be
    /// slow, and may use the store.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if `writer` fails. It may then have had part of the file.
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
        let planned = PlannedFile::of_keyspace(&self.keyspace, Target::default())?;
        let failed = |error| Error::io("write the snapshot", None, error);
        planned.write_to(&mut |piece| writer.write_all(piece).map_err(failed))?;
        writer.flush().map_err(failed)
    }

    /// Copies every database and function library into memory, as an RDB file for `target`.
    ///
    /// It takes O(N) time. Other calls go on meanwhile, as during a [`save`](Store::save).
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
        PlannedFile::of_keyspace(&self.keyspace, target).and_then(Snapshot::new)
    }
}

impl Snapshot {
    /// Takes a snapshot inside a scope that holds every shard.
    pub(crate) fn of_scope(scope: &Scope<'_>) -> Result<Self> {
        PlannedFile::of_scope(scope, Target::default()).and_then(Self::new)
    }

    fn new(planned: PlannedFile<'_>) -> Result<Self> {
        let (version, revision) = (planned.version(), planned.revision);
        let mut bytes = Vec::with_capacity(planned.expected_bytes());
        planned.write_to(&mut |piece| {
            bytes.extend_from_slice(piece);
            Ok(())
        })?;
        Ok(Self { bytes: Arc::new(bytes), version, revision })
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
        let path = path.as_ref();
        AtomicFile::begin(path)
            .and_then(|atomic| atomic.commit(self.revision, |file| file.write_all(&self.bytes)))
            .map_err(failed_save(path))
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (version, bytes) = (self.version.0, self.bytes.len());
        f.debug_struct("Snapshot").field("version", &version).field("bytes", &bytes).finish()
    }
}

fn failed_save(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::io("save", Some(path), error)
}
