//! [`Locked`]: several calls that nobody can come between.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::time::SystemTime;

use smallvec::SmallVec;

use super::Store;
use super::source::Access;
use super::store::database_number;
use crate::error::{Error, Result};
use crate::hint::cold_path;
use crate::keyspace::{KeyId, Keyspace, RawKey, ReadKey, Scope, Shards, Slot};

/// A store with some keys locked, as [`Store::with_locked`] lends it.
///
/// It makes the same handles as a [`Store`], without their blocking methods. All calls through
/// it see one instant of time. Neither it nor its handles can leave the closure:
///
/// ```compile_fail
/// # let store = keyloft::Store::new();
/// let escaped = store.with_locked(["a"], |locked| Ok(locked.string("a")));
/// ```
///
/// Nor can they leave the thread:
///
/// ```compile_fail,E0277
/// # let store = keyloft::Store::new();
/// store.with_locked(["a"], |locked| {
///     let a = locked.string("a");
///     std::thread::scope(|threads| threads.spawn(|| a.set(1)).join().unwrap())
/// });
/// ```
#[derive(Clone, Copy)]
pub struct Locked<'a> {
    pub(crate) scope: &'a Scope<'a>,
    pub(crate) db: u8,
    /// The sorted hashes of the keys that may be used, unless all that are held may.
    named: Option<&'a [u64]>,
    /// A key that was hashed to find its lock.
    known: Option<KeyId<'a>>,
}

impl Store {
    /// Locks `keys`, and runs `work` with no other call able to see or change them meanwhile.
    ///
    /// Like Redis's `MULTI`, this isolates but does not roll back: if `work` fails or panics,
    /// what it has done stays done. Keep it short, since other keys share these locks.
    ///
    /// # Errors
    ///
    /// Whatever `work` returns. Inside it, a key that is not in `keys` gives
    /// [`Error::KeyNotLocked`], and a call on the store itself gives [`Error::Reentrant`]. For an
    /// error type of your own, use [`try_with_locked`](Store::try_with_locked).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("from").set(20)?;
    /// let received = store.with_locked(["from", "to"], |locked| {
    ///     locked.string("from").incr_by(-5)?;
    ///     locked.string("to").incr_by(5)
    /// })?;
    /// assert_eq!(received, 5);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "MULTI", alias = "EXEC", alias = "transaction")]
    pub fn with_locked<R>(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        work: impl FnOnce(&Locked<'_>) -> Result<R>,
    ) -> Result<R> {
        self.try_with_locked(keys, work)
    }

    /// Like [`with_locked`](Store::with_locked), with an error type of your own. As nothing is
    /// rolled back, check before you write.
    ///
    /// # Errors
    ///
    /// Whatever `work` returns.
    ///
    /// # Examples
    ///
    /// ```
    /// #[derive(Debug, PartialEq)]
    /// enum Refusal {
    ///     TooLittleMoney,
    ///     Store(keyloft::Error),
    /// }
    ///
    /// impl From<keyloft::Error> for Refusal {
    ///     fn from(error: keyloft::Error) -> Self {
    ///         Self::Store(error)
    ///     }
    /// }
    ///
    /// # let store = keyloft::Store::new();
    /// let left = store.try_with_locked(["balance"], |locked| {
    ///     let balance = locked.string("balance").of::<i64>();
    ///     balance.get()?.filter(|&cents| cents >= 5).ok_or(Refusal::TooLittleMoney)?;
    ///     Ok(balance.incr_by(-5)?)
    /// });
    /// assert_eq!(left, Err(Refusal::TooLittleMoney));
    /// ```
    pub fn try_with_locked<R, E: From<Error>>(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        work: impl FnOnce(&Locked<'_>) -> Result<R, E>,
    ) -> Result<R, E> {
        let mut named: SmallVec<[u64; 8]> =
            keys.into_iter().map(|key| self.keyspace.hash(key.as_ref())).collect();
        named.sort_unstable();
        let shards = named.iter().copied().fold(Shards::NONE, Shards::with);
        self.lend_locked(shards, Some(&named), work)
    }

    /// Like [`with_locked`](Store::with_locked), for every key of every database.
    ///
    /// # Errors
    ///
    /// Whatever `work` returns.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("current").set("blue")?;
    /// let served = store.with_all_locked(|locked| {
    ///     let colour = locked.string("current").get()?.unwrap_or_default();
    ///     locked.string(colour).incr_by(1)
    /// })?;
    /// assert_eq!(served, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn with_all_locked<R>(&self, work: impl FnOnce(&Locked<'_>) -> Result<R>) -> Result<R> {
        self.lend_locked(Shards::ALL, None, work)
    }

    /// Like [`with_all_locked`](Store::with_all_locked), with an error type of your own.
    ///
    /// # Errors
    ///
    /// Whatever `work` returns.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let colour: Result<_, Box<dyn std::error::Error>> = store
    ///     .try_with_all_locked(|locked| Ok(locked.string("current").get()?.ok_or("no colour")?));
    /// assert_eq!(colour.unwrap_err().to_string(), "no colour");
    /// ```
    pub fn try_with_all_locked<R, E: From<Error>>(
        &self,
        work: impl FnOnce(&Locked<'_>) -> Result<R, E>,
    ) -> Result<R, E> {
        self.lend_locked(Shards::ALL, None, work)
    }

    fn lend_locked<R, E: From<Error>>(
        &self,
        shards: Shards,
        named: Option<&[u64]>,
        work: impl FnOnce(&Locked<'_>) -> Result<R, E>,
    ) -> Result<R, E> {
        // A panic waits until the scope has served its waiters and sent its events.
        let outcome = self.keyspace.with_scope(shards, |scope| {
            let locked = Locked { named, ..Locked::new(scope, self.db) };
            scope.invalidate_copies(named);
            scope.freeze_time();
            panic::catch_unwind(AssertUnwindSafe(|| self.lend(|| work(&locked))))
        })?;
        outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}

impl<'a> Locked<'a> {
    #[inline]
    pub(crate) fn new(scope: &'a Scope<'a>, db: u8) -> Self {
        Self { scope, db, named: None, known: None }
    }

    /// Remembers a key that has been hashed, so that a handle on the same slice need not hash it.
    #[inline]
    pub(crate) fn knowing(self, known: Option<KeyId<'a>>) -> Self {
        Self { known, ..self }
    }

    /// Returns the same scope, looking at another database. A locked key is locked in all 16.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidDatabase`] unless `number` is 0 to 15.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.with_locked(["visits"], |locked| {
    ///     locked.string("visits").incr_by(1)?;
    ///     locked.database(1)?.string("visits").incr_by(1)
    /// })?;
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn database(&self, number: usize) -> Result<Self> {
        Ok(Self { db: database_number(number)?, ..*self })
    }

    /// Returns the instant that every call in this scope sees.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert!(store.with_all_locked(|locked| Ok(locked.now() == locked.now()))?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[must_use]
    pub fn now(&self) -> SystemTime {
        self.scope.now().time()
    }

    #[inline(never)]
    fn hash_unknown(&self, name: &[u8]) -> u64 {
        self.keyspace().hash(name)
    }

    fn check_keys(&self, keys: &[KeyId<'_>]) -> Result<()> {
        keys.iter().try_for_each(|&key| self.check_named(key))?;
        self.scope.check(Shards::of(keys.iter().copied()))
    }

    #[inline]
    fn check_named(&self, key: KeyId<'_>) -> Result<()> {
        match self.named {
            Some(named) if !is_among(key.hash, named) => {
                cold_path();
                Err(Error::KeyNotLocked)
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Locked<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Locked").field("database", &self.db).finish_non_exhaustive()
    }
}

impl Access for Locked<'_> {
    #[inline]
    fn keyspace(&self) -> &Keyspace {
        self.scope.keyspace()
    }

    #[inline]
    fn hash_key(&self, name: &[u8]) -> u64 {
        match self.known {
            Some(known) if std::ptr::eq(known.name, name) => known.hash,
            _ => self.hash_unknown(name),
        }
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
        self.check_named(key)?;
        self.scope.hold_to_read(key, work)
    }

    #[inline]
    fn inspect<R>(&self, key: KeyId<'_>, look: impl FnOnce(&mut Slot<'_>) -> R) -> Result<R> {
        self.check_named(key)?;
        self.scope.inspect(key, look)
    }

    #[inline(always)]
    fn hold_to_write<R>(
        &self,
        key: KeyId<'_>,
        work: impl FnOnce(&mut RawKey<'_>) -> Result<R>,
    ) -> Result<R> {
        self.check_named(key)?;
        self.scope.hold_to_write(key, work)
    }

    #[inline]
    fn lock_keys<R>(
        &self,
        keys: &[KeyId<'_>],
        work: impl FnOnce(&Locked<'_>) -> Result<R>,
    ) -> Result<R> {
        self.check_keys(keys)?;
        self.scope.as_one_call(|| work(self))
    }

    #[inline]
    fn lock_shards<R>(
        &self,
        shards: Shards,
        work: impl FnOnce(&Locked<'_>) -> Result<R>,
    ) -> Result<R> {
        if self.named.is_some() {
            return Err(Error::KeyNotLocked);
        }
        self.scope.check(shards)?;
        work(self)
    }

    #[inline]
    fn lend<R>(&self, closure: impl FnOnce() -> R) -> R {
        self.scope.lend(closure)
    }
}

#[inline(never)]
fn is_among(hash: u64, sorted: &[u64]) -> bool {
    sorted.binary_search(&hash).is_ok()
}
