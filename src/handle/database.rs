//! Calls on a whole database.

use std::iter::FusedIterator;

use super::scan::{self, Cursor, Page, ScanOptions};
use super::source::Access;
use super::store::database_number;
use super::{Locked, Store};
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::glob::Glob;
use crate::keyspace::{Free, Shards, or_panic};
use crate::kind::Kind;
use crate::value::Value;

impl Store {
    /// Returns how many keys this database has. Takes O(1) time.
    ///
    /// As in Redis, a key that has just expired counts until it is reclaimed.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("name").set("Mina")?;
    /// assert_eq!(store.len(), 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "DBSIZE")]
    #[must_use]
    #[track_caller]
    pub fn len(&self) -> usize {
        or_panic(self.lock_shards(Shards::ALL, |locked| locked.len()))
    }

    /// Returns whether this database has no keys. Takes O(1) time.
    ///
    /// # Examples
    ///
    /// ```
    /// assert!(keyloft::Store::new().is_empty());
    /// ```
    #[must_use]
    #[track_caller]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the keys that match a glob, in no particular order.
    ///
    /// This holds every lock for O(keys) time. On a large store, prefer [`scan`](Store::scan).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("user:1").set("Mina")?;
    /// store.string("visits").set(3)?;
    /// assert_eq!(store.keys("user:*")?, ["user:1"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "KEYS")]
    pub fn keys(&self, pattern: impl AsRef<[u8]>) -> Result<Vec<Value>> {
        let pattern = pattern.as_ref();
        self.lock_shards(Shards::ALL, |locked| locked.keys(pattern))
    }

    /// Iterates over the keys that match a glob, in short steps with no lock held between them.
    ///
    /// A key that is present throughout comes exactly once. The loop may change the store.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("tmp:1").set("x")?;
    /// for key in store.scan("tmp:*") {
    ///     store.key(key?).delete()?;
    /// }
    /// assert!(store.is_empty());
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SCAN")]
    pub fn scan(&self, pattern: impl AsRef<[u8]>) -> impl FusedIterator<Item = Result<Value>> {
        scan::iterate(move |cursor| {
            self.scan_page(cursor, ScanOptions::ITERATOR.matching(&pattern), None)
        })
    }

    /// Takes one step of a scan over the keys, or over those that hold `kind`.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::{Cursor, ScanOptions};
    /// # let store = keyloft::Store::new();
    ///
    /// store.string("name").set("Mina")?;
    /// let (mut keys, mut next) = (Vec::new(), Some(Cursor::START));
    /// while let Some(cursor) = next {
    ///     let page = store.scan_page(cursor, ScanOptions::default().count(100), None)?;
    ///     keys.extend(page.items);
    ///     next = page.next;
    /// }
    /// assert_eq!(keys, ["name"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SCAN")]
    pub fn scan_page(
        &self,
        cursor: Cursor,
        options: ScanOptions<'_>,
        kind: Option<Kind>,
    ) -> Result<Page<Value>> {
        scan_keys(self, cursor, options, kind)
    }

    /// Returns one of the keys, each with the same chance, or `None` if there are none.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("only").set(1)?;
    /// assert_eq!(store.random_key()?.unwrap(), "only");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "RANDOMKEY")]
    pub fn random_key(&self) -> Result<Option<Value>> {
        self.lock_shards(Shards::ALL, |locked| locked.random_key())
    }

    /// Deletes every key of this database, at one instant.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("name").set("Mina")?;
    /// store.clear()?;
    /// assert!(store.is_empty());
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "FLUSHDB")]
    pub fn clear(&self) -> Result<()> {
        self.lock_shards(Shards::ALL, |locked| locked.clear())
    }

    /// Deletes every key of all 16 databases, at one instant.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.database(3)?.string("name").set("Mina")?;
    /// store.clear_all()?;
    /// assert!(store.database(3)?.is_empty());
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "FLUSHALL")]
    pub fn clear_all(&self) -> Result<()> {
        self.lock_shards(Shards::ALL, |locked| locked.clear_all())
    }

    /// Exchanges the contents of two databases, at one instant. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidDatabase`] unless both are 0 to 15.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.database(1)?.string("prices").set("new")?;
    /// store.swap_databases(0, 1)?;
    /// assert_eq!(store.string("prices").get()?.unwrap(), "new");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SWAPDB")]
    pub fn swap_databases(&self, a: usize, b: usize) -> Result<()> {
        self.lock_shards(Shards::ALL, |locked| locked.swap_databases(a, b))
    }
}

impl Locked<'_> {
    /// Like [`Store::len`].
    ///
    /// # Errors
    ///
    /// [`Error::KeyNotLocked`] unless the scope came from [`Store::with_all_locked`].
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert_eq!(store.with_all_locked(|locked| locked.len())?, 0);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn len(&self) -> Result<usize> {
        self.lock_shards(Shards::ALL, |_| self.scope.len(self.db))
    }

    /// Like [`Store::is_empty`].
    ///
    /// # Errors
    ///
    /// [`Error::KeyNotLocked`] unless the scope came from [`Store::with_all_locked`].
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert!(store.with_all_locked(|locked| locked.is_empty())?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// Like [`Store::keys`].
    ///
    /// # Errors
    ///
    /// [`Error::KeyNotLocked`] unless the scope came from [`Store::with_all_locked`].
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert!(store.with_all_locked(|locked| locked.keys("*"))?.is_empty());
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn keys(&self, pattern: impl AsRef<[u8]>) -> Result<Vec<Value>> {
        let (glob, mut keys) = (Glob::new(pattern.as_ref()), Vec::new());
        self.lock_shards(Shards::ALL, |_| {
            self.scope.for_each(self.db, |stored| {
                if glob.matches(stored.key()) {
                    keys.push(stored.0.copy_key());
                }
            })
        })?;
        Ok(keys)
    }

    /// Like [`Store::random_key`].
    ///
    /// # Errors
    ///
    /// [`Error::KeyNotLocked`] unless the scope came from [`Store::with_all_locked`].
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert_eq!(store.with_all_locked(|locked| locked.random_key())?, None);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn random_key(&self) -> Result<Option<Value>> {
        self.lock_shards(Shards::ALL, |_| self.scope.random_key(self.db))
    }

    /// Like [`Store::clear`].
    ///
    /// # Errors
    ///
    /// [`Error::KeyNotLocked`] unless the scope came from [`Store::with_all_locked`].
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.with_all_locked(|locked| {
    ///     locked.clear()?;
    ///     locked.string("generation").set(2)
    /// })?;
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn clear(&self) -> Result<()> {
        self.lock_shards(Shards::ALL, |_| self.scope.clear(Some(self.db), Free::Now))
    }

    /// Like [`Store::clear_all`].
    ///
    /// # Errors
    ///
    /// [`Error::KeyNotLocked`] unless the scope came from [`Store::with_all_locked`].
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.with_all_locked(|locked| locked.clear_all())?;
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn clear_all(&self) -> Result<()> {
        self.lock_shards(Shards::ALL, |_| self.scope.clear(None, Free::Now))
    }

    /// Like [`Store::swap_databases`].
    ///
    /// # Errors
    ///
    /// [`Error::KeyNotLocked`] unless the scope came from [`Store::with_all_locked`].
    /// [`Error::InvalidDatabase`] unless both are 0 to 15.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.with_all_locked(|locked| {
    ///     locked.swap_databases(0, 1)?;
    ///     locked.database(1)?.clear()
    /// })?;
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn swap_databases(&self, a: usize, b: usize) -> Result<()> {
        let (a, b) = (database_number(a)?, database_number(b)?);
        self.lock_shards(Shards::ALL, |_| self.scope.swap(a, b))
    }
}

/// Takes one step of a scan, holding one shard at a time.
pub(crate) fn scan_keys(
    source: &impl Access,
    Cursor(mut cursor): Cursor,
    options: ScanOptions<'_>,
    kind: Option<Kind>,
) -> Result<Page<Value>> {
    let (glob, mut keys, mut wanted) = (options.glob(), Vec::new(), options.count);
    loop {
        let seen;
        (seen, cursor) = source.lock_shards(Shards::of_cursor(cursor), |locked| {
            locked.scope.scan_shard(locked.db, cursor, wanted, |stored| {
                if kind.is_none_or(|kind| kind == stored.kind()) && glob.matches(stored.key()) {
                    keys.push(stored.0.copy_key());
                }
            })
        })?;
        // Going on at exactly `count` lets a small store finish in one step, as it does in Redis.
        if cursor == 0 || seen > wanted {
            return Ok(Page::new(keys, cursor));
        }
        wanted -= seen;
    }
}
