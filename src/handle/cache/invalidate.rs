//! Invalidating keys by their names.

use crate::error::Result;
use crate::glob::Glob;
use crate::handle::{Access, Store};
use crate::keyspace::{Event, Free, Shards, Slot};

/// How many keys are looked at under one hold of a lock.
const STEP: usize = 1024;

impl Store {
    /// Deletes the keys of this database that start with `prefix`, and returns how many.
    ///
    /// A load of such a key that is in flight will not store its value. This looks at every key,
    /// in short steps, so other calls go on meanwhile; a key that is written during it may stay.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set_many([("user:1:name", "Mina"), ("user:1:city", "Oslo"), ("user:2:name", "Ola")])?;
    /// assert_eq!(store.remove_prefix("user:1:")?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "invalidate")]
    pub fn remove_prefix(&self, prefix: impl AsRef<[u8]>) -> Result<usize> {
        let prefix = prefix.as_ref();
        self.remove_named(&|name| name.starts_with(prefix))
    }

    /// Like [`remove_prefix`](Store::remove_prefix), for the keys that match a glob `pattern`.
    ///
    /// Unlike a [`scan`](Store::scan) that deletes what it finds, it also stops the loads of keys
    /// that are not there yet.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set_many([("user:1:name", "Mina"), ("user:1:city", "Oslo"), ("user:2:name", "Ola")])?;
    /// assert_eq!(store.remove_matching("user:*:name")?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn remove_matching(&self, pattern: impl AsRef<[u8]>) -> Result<usize> {
        let glob = Glob::new(pattern.as_ref());
        self.remove_named(&|name| glob.matches(name))
    }

    fn remove_named(&self, is_chosen: &dyn Fn(&[u8]) -> bool) -> Result<usize> {
        // Loads go first: one that has finished by now has left a key for the scan to find.
        self.keyspace.cancel_loads(self.db, is_chosen)?;
        let (mut cursor, mut removed, mut names) = (0, 0, Vec::new());
        loop {
            cursor = self.lock_shards(Shards::of_cursor(cursor), |locked| {
                let (_, next) = locked.scope.scan_shard(self.db, cursor, STEP, |stored| {
                    if is_chosen(stored.key()) {
                        names.push(stored.0.copy_key());
                    }
                })?;
                for name in names.drain(..) {
                    let delete =
                        |slot: &mut Slot<'_>| Ok(slot.delete_as(Event::DEL, Free::InBackground));
                    removed += usize::from(locked.open_key(self.id(&name), delete)?);
                }
                Ok(next)
            })?;
            if cursor == 0 {
                return Ok(removed);
            }
        }
    }
}
