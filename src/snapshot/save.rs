//! Saving a whole store.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{self, Path};

use super::format::{self, LENGTH_64, Target, Version, opcode};
use super::writer::Writer;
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
    bytes: Vec<u8>,
    version: Version,
}

impl Store {
    /// Saves every database to a file, for Redis or for [`load`](Store::load).
    ///
    /// This is [`snapshot`](Store::snapshot) and then [`Snapshot::save`], so the file shows one
    /// instant, and replaces the old one only when it is whole and synced.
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
        self.snapshot(Target::default())?.save(path)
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
        let written = writer.write_all(&snapshot.bytes).and_then(|()| writer.flush());
        written.map_err(|error| Error::io("write the snapshot", None, &error))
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
        let writer = self.keyspace.with_scope(Shards::ALL, |scope| write_all(scope, target))??;
        Ok(Snapshot::seal(writer))
    }
}

impl Snapshot {
    /// Takes a snapshot inside a scope that holds every shard.
    pub(crate) fn of_scope(scope: &Scope<'_>) -> Result<Self> {
        write_all(scope, Target::default()).map(Self::seal)
    }

    fn seal(Writer { mut bytes, version, .. }: Writer) -> Self {
        bytes[..Version::HEADER_BYTES].copy_from_slice(&version.header());
        bytes.push(opcode::END);
        format::seal(&mut bytes);
        Self { bytes, version }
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
    /// is replaced keeps its permissions, and a new one is for its owner alone. A symbolic link to
    /// a file is followed.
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
        replace_file(path, &self.bytes).map_err(|error| Error::io("save", Some(path), &error))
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

fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = fs::canonicalize(path).or_else(|_| path::absolute(path))?;
    let old = fs::metadata(&path).ok();
    let (Some(folder), true) = (path.parent(), old.as_ref().is_none_or(|old| old.is_file())) else {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a file"));
    };
    let mut draft =
        tempfile::Builder::new().prefix(".keyloft-").suffix(".tmp").tempfile_in(folder)?;
    if let Some(old) = old {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    // The new name lasts only once the folder is synced too, where folders can be opened.
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
