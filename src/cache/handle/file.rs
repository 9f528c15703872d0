//! Saving a cache to a file, for a warm start.
//!
//! ```text
//! | "KEYLOFT-CACHE" | version: u8 | entry | entry | ... | CRC-64/XZ of all before: u64, LE |
//!
//! entry: the CBOR array [key, value, expires, idle, refresh]
//! ```
//!
//! The three times are milliseconds since 1970, or null. CBOR names its types, so an entry of
//! another shape is noticed, and serde's attributes all work.

use std::fs::File;
use std::hash::{BuildHasher, Hash};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::Path;

use crc::{CRC_64_XZ, Crc, Table};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Cache;
use super::iter::Cursor;
use crate::atomic_file::{AtomicFile, Revision};
use crate::cache::settings::Age;
use crate::cache::table::{Field, Owned};

const MAGIC: &[u8] = b"KEYLOFT-CACHE";
const VERSION: u8 = 1;
const TIMES: [Field; 3] = [Field::Expires, Field::Idle, Field::Refresh];
static CHECKSUM: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&CRC_64_XZ);

type Saved<K, V> = (K, V, Option<i64>, Option<i64>, Option<i64>);

fn invalid(why: impl std::fmt::Display) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, why.to_string())
}

impl<K: Serialize, V: Serialize, S> Cache<K, V, S> {
    /// Saves the entries and their deadlines to a file, and returns how many there were.
    ///
    /// The file is replaced atomically. Other calls go on meanwhile, and the entries are those that
    /// [`iter`](Cache::iter) would give, with stale values too.
    ///
    /// # Errors
    ///
    /// If the file cannot be written, or an entry cannot be serialized. The old file then stays.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::Cache;
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("users.cache");
    ///
    /// let users: Cache<u64, String> = Cache::new(100);
    /// users.insert(7, "Mina".into());
    /// users.save(&path)?;
    ///
    /// let restarted: Cache<u64, String> = Cache::new(100);
    /// assert_eq!(restarted.load(&path)?, 1);
    /// assert_eq!(restarted.get(&7).unwrap(), "Mina");
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<usize> {
        let (file, mut saved) = (AtomicFile::begin(path.as_ref())?, 0);
        file.commit(Revision::next(), |file| self.save_to(file).map(|count| saved = count))?;
        Ok(saved)
    }

    /// Like [`save`](Cache::save), to any writer.
    ///
    /// # Errors
    ///
    /// The writer's, or if an entry cannot be serialized.
    pub fn save_to(&self, writer: impl Write) -> io::Result<usize> {
        let (mut writer, mut checksum) = (BufWriter::new(writer), CHECKSUM.digest());
        let (mut bytes, mut cursor, mut saved) =
            ([MAGIC, &[VERSION]].concat(), Cursor::default(), 0);
        let settings = &self.shared.settings;
        loop {
            checksum.update(&bytes);
            writer.write_all(&bytes)?;
            bytes.clear();
            let Some((_, nodes)) = cursor.next(&self.shared) else { break };
            let now = settings.now();
            for node in nodes.iter().map(Owned::get) {
                if let Some(value) = node.value().filter(|_| settings.age(node, &now) != Age::Dead)
                {
                    let [expires, idle, refresh] = TIMES.map(|field| node.load(field));
                    let entry: Saved<_, _> = (node.key(), value, expires, idle, refresh);
                    ciborium::into_writer(&entry, &mut bytes).map_err(invalid)?;
                    saved += 1;
                }
            }
        }
        writer.write_all(&checksum.finalize().to_le_bytes())?;
        writer.flush().map(|()| saved)
    }
}

impl<K: Hash + Eq + DeserializeOwned, V: DeserializeOwned, S: BuildHasher> Cache<K, V, S> {
    /// Inserts the entries of a file that [`save`](Cache::save) wrote, and returns how many.
    ///
    /// Each keeps its deadlines, so the time between counts, and this cache's own apply if they are
    /// sooner. One that has expired is left out, and so is a key that the cache has or is loading.
    /// The bounds hold throughout.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or [`ErrorKind::InvalidData`] if it is damaged, is of a later
    /// version, has other types, or nests more than 255 deep. The cache is then unchanged.
    pub fn load(&self, path: impl AsRef<Path>) -> io::Result<usize> {
        self.load_from(File::open(path)?)
    }

    /// Like [`load`](Cache::load), from any reader.
    ///
    /// # Errors
    ///
    /// As [`load`](Cache::load).
    pub fn load_from(&self, reader: impl Read) -> io::Result<usize> {
        Ok(decode(reader)?.into_iter().map(|entry| usize::from(self.restore(entry))).sum())
    }

    fn restore(&self, (key, value, expires, idle, refresh): Saved<K, V>) -> bool {
        let (shared, hash) = (&*self.shared, self.hash(&key));
        let mut attributes =
            shared.attributes(hash, (Some(&key), Some(&value)), None).unwrap_or_default();
        let fields = &mut attributes.fields;
        fields.set(Field::Expires, fields.get(Field::Expires).into_iter().chain(expires).min());
        for (field, saved) in [(Field::Idle, idle), (Field::Refresh, refresh)] {
            // These two mean nothing to a cache that does not have them.
            fields.set(field, fields.get(field).map(|own| saved.map_or(own, |at| at.min(own))));
        }
        let leaves_at = shared.settings.leaves_at_of(|field| fields.get(field), true);
        if shared.settings.now().has_reached(leaves_at) || !shared.admits(&attributes) {
            return false;
        }
        let mut locked = shared.lock(shared.shard_of(hash));
        let is_key = |other: &K| *other == key;
        let is_new = locked.find(hash, is_key).is_none()
            && !locked.loads.contains(hash.bits(), |load| load.is(is_key));
        if is_new {
            locked.store(hash, None, (key, Some(value)), Some(&attributes), || {});
        }
        is_new
    }
}

fn decode<K, V>(mut reader: impl Read) -> io::Result<Vec<Saved<K, V>>>
where
    K: DeserializeOwned,
    V: DeserializeOwned,
{
    let mut bytes = Vec::new();
    reader.by_ref().take(MAGIC.len() as u64 + 1).read_to_end(&mut bytes)?;
    match bytes.strip_prefix(MAGIC) {
        Some([VERSION]) => {}
        Some([version]) => {
            return Err(invalid(format!("the saved cache has version {version}, not {VERSION}")));
        }
        _ => return Err(invalid("it is not a saved cache")),
    }
    reader.read_to_end(&mut bytes)?;
    let is_whole = |(body, sum): &(&[u8], &[u8; 8])| CHECKSUM.checksum(body).to_le_bytes() == **sum;
    let body = bytes.split_last_chunk().filter(is_whole).map(|(body, _)| body);
    let rest = body.and_then(|body| body.get(MAGIC.len() + 1..));
    let mut rest = rest.ok_or_else(|| invalid("the saved cache is damaged"))?;
    // A string that a type asks to borrow must fit in the scratch whole.
    let (mut entries, mut scratch) = (Vec::new(), vec![0; rest.len()]);
    while !rest.is_empty() {
        let entry = ciborium::de::from_reader_with_buffer(&mut rest, &mut scratch);
        entries.push(entry.map_err(refusal)?);
    }
    Ok(entries)
}

/// The decoder's own text may quote a key or a value.
fn refusal(error: ciborium::de::Error<io::Error>) -> io::Error {
    invalid(match error {
        ciborium::de::Error::RecursionLimitExceeded => {
            "the saved cache has a key or a value that nests more than 255 deep"
        }
        _ => "the saved cache has keys or values of other types",
    })
}
