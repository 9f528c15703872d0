//! [`Store`]: the data, and the way to every handle.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::SystemTime;

use super::source::Access;
use super::{Builder, Locked};
use crate::error::{Error, Result};
use crate::keyspace::{DATABASES, KeyId, Keyspace, RawKey, ReadKey, Shards, Slot, or_panic};
use crate::value::Value;

/// Redis's data structures, in this process.
///
/// Ask it for a handle on a key, and call the handle's methods. Each call is atomic, and threads
/// that use different keys rarely wait for each other. Clones share the data, which goes when
/// the last clone does.
///
/// Redis's `GET` and `SET` are `store.string(key).get()` and `.set(value)`. The store's own
/// [`set`](Store::set) makes a handle on a set.
///
/// # Errors
///
/// Besides the errors that its methods list, any call can fail in these ways:
///
/// - [`Error::Reentrant`] from a closure that runs under one of this store's locks. A method that
///   returns no `Result` panics there instead.
/// - [`Error::TooLarge`] from a write of more than [`Limits`](crate::Limits) allow.
/// - [`Error::OutOfMemory`] from a write that the store's bounds have no room for.
///
/// # Examples
///
/// ```
/// let store = keyloft::Store::new();
/// store.string("greeting").set("hello")?;
///
/// let shared = store.clone();
/// let greeting = std::thread::spawn(move || shared.string("greeting").get()).join().unwrap()?;
/// assert_eq!(greeting.unwrap(), "hello");
/// # Ok::<(), keyloft::Error>(())
/// ```
#[derive(Clone)]
pub struct Store {
    pub(crate) keyspace: Arc<Keyspace>,
    pub(crate) db: u8,
}

impl Store {
    /// Makes an empty store, with no bounds, on the system's clock.
    ///
    /// # Examples
    ///
    /// ```
    /// assert!(keyloft::Store::new().is_empty());
    /// ```
    #[must_use]
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// Starts making a store with other settings.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::{ManualClock, Store};
    ///
    /// let repeatable = Store::builder().clock(ManualClock::new()).seed(7).build();
    /// # assert!(repeatable.is_empty());
    /// ```
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Returns the same store, looking at another of its 16 databases. A new store looks at 0.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidDatabase`] unless `number` is 0 to 15.
    ///
    /// # Examples
    ///
    /// ```
    /// let store = keyloft::Store::new();
    /// store.database(1)?.string("name").set("Mina")?;
    /// assert_eq!(store.string("name").get()?, None);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SELECT")]
    pub fn database(&self, number: usize) -> Result<Self> {
        Ok(Self { keyspace: Arc::clone(&self.keyspace), db: database_number(number)? })
    }

    /// Returns the time on the store's clock.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::{Clock, ManualClock, Store};
    ///
    /// let clock = ManualClock::new();
    /// assert_eq!(Store::builder().clock(clock.clone()).build().now(), clock.now());
    /// ```
    #[doc(alias = "TIME")]
    #[must_use]
    pub fn now(&self) -> SystemTime {
        self.keyspace.clock().now()
    }

    /// Removes every key and hash field that has expired, and frees its memory. It returns once the
    /// listener has heard of all keys that have gone so far.
    ///
    /// A store does this by itself unless [`Builder::background_thread`] was turned off. Locks
    /// are held for one short slice at a time.
    ///
    /// # Examples
    ///
    /// ```
    /// let store = keyloft::Store::builder().background_thread(false).build();
    /// // Now and then:
    /// store.reclaim();
    /// ```
    #[track_caller]
    pub fn reclaim(&self) {
        or_panic(self.keyspace.reclaim());
    }
}

pub(crate) fn database_number(number: usize) -> Result<u8> {
    if number < DATABASES { Ok(number as u8) } else { Err(Error::InvalidDatabase) }
}

// A panic in a closure, a loader or a listener leaves the store usable.
impl UnwindSafe for Store {}
impl RefUnwindSafe for Store {}

impl Default for Store {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("database", &self.db).finish_non_exhaustive()
    }
}

impl Access for Store {
    #[inline]
    fn keyspace(&self) -> &Keyspace {
        &self.keyspace
    }

    #[inline]
    fn db(&self) -> u8 {
        self.db
    }

    #[inline(always)]
    fn hold_to_read<R>(
        &self,
        key: KeyId<'_>,
        work: impl FnOnce(&mut ReadKey<'_>) -> Result<R>,
    ) -> Result<R> {
        self.keyspace.hold_to_read(key, work)
    }

    #[inline]
    fn read_string(&self, key: KeyId<'_>) -> Result<Option<Value>> {
        self.keyspace.read_string(key.name, key.hash, key.db)
    }

    #[inline]
    fn inspect<R>(&self, key: KeyId<'_>, look: impl FnOnce(&mut Slot<'_>) -> R) -> Result<R> {
        self.keyspace.inspect(key, look)
    }

    #[inline(always)]
    fn hold_to_write<R>(
        &self,
        key: KeyId<'_>,
        work: impl FnOnce(&mut RawKey<'_>) -> Result<R>,
    ) -> Result<R> {
        self.keyspace.hold_to_write(key, work)
    }

    #[inline]
    fn lock_keys<R>(
        &self,
        keys: &[KeyId<'_>],
        work: impl FnOnce(&Locked<'_>) -> Result<R>,
    ) -> Result<R> {
        let shards = Shards::of(keys.iter().copied());
        self.lock_shards(shards, |locked| locked.scope.as_one_call(|| work(locked)))
    }

    #[inline]
    fn lock_shards<R>(
        &self,
        shards: Shards,
        work: impl FnOnce(&Locked<'_>) -> Result<R>,
    ) -> Result<R> {
        self.keyspace.with_scope(shards, |scope| work(&Locked::new(scope, self.db)))?
    }

    #[inline]
    fn lend<R>(&self, closure: impl FnOnce() -> R) -> R {
        self.keyspace.run_closure(closure)
    }
}
