//! [`KeyRef`]: a key of any type, and the core of every other handle.

mod deadline;
mod sort;
mod transfer;

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

pub(crate) use self::deadline::{cancel_load_if_past, change_deadline};
pub use self::sort::SortOptions;
pub use self::transfer::CopyOptions;
use super::{Bytes, Locked, Source, Store};
use crate::error::{Error, Result};
use crate::keyspace::{Edit, Event, Free, KeyId, RawKey, ReadKey, Slot};
use crate::kind::Kind;
use crate::object::{Encoding, Stored, Variant};

/// A handle on a key, whatever it holds. Every other handle derefs to one.
///
/// # Examples
///
/// ```
/// # let store = keyloft::Store::new();
/// store.string("name").set("Mina")?;
/// assert_eq!(store.key("name").kind()?, Some(keyloft::Kind::String));
/// assert!(store.key("name").delete()?);
/// # Ok::<(), keyloft::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "a handle does nothing until one of its methods is called"]
pub struct KeyRef<'a, S: Source = Store> {
    source: Cow<'a, S>,
    name: Cow<'a, [u8]>,
    hash: u64,
}

impl Store {
    /// Returns a handle on `key`, which may hold anything or not exist.
    ///
    /// This takes no lock and allocates nothing.
    ///
    /// # Examples
    ///
    /// ```
    /// assert!(!keyloft::Store::new().key("name").exists()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[inline]
    pub fn key<'a>(&'a self, key: impl super::IntoKey<'a>) -> KeyRef<'a> {
        KeyRef::new(self, key.into())
    }
}

impl Locked<'_> {
    /// Returns a handle on `key`, for use in this scope.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert!(!store.with_locked(["name"], |locked| locked.key("name").exists())?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[inline]
    pub fn key<'a>(&'a self, key: impl super::IntoKey<'a>) -> KeyRef<'a, Self> {
        KeyRef::new(self, key.into())
    }
}

impl KeyRef<'_> {
    /// Returns a handle that owns its key and a clone of the store, to keep in a struct or send
    /// to another thread.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let owned = store.key("name").into_owned();
    /// assert!(!std::thread::spawn(move || owned.exists()).join().unwrap()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn into_owned(self) -> KeyRef<'static> {
        let source = Cow::Owned(self.source.into_owned());
        KeyRef { source, name: Cow::Owned(self.name.into_owned()), hash: self.hash }
    }
}

/// What the other handles are built from.
impl<'a, S: Source> KeyRef<'a, S> {
    #[inline(always)]
    pub(crate) fn new(source: &'a S, name: Bytes<'a>) -> Self {
        let name = name.into_cow();
        Self { hash: source.hash_key(&name), source: Cow::Borrowed(source), name }
    }

    /// The same key, borrowed.
    #[inline]
    pub(crate) fn reborrow(&self) -> KeyRef<'_, S> {
        KeyRef { source: Cow::Borrowed(&self.source), name: (&*self.name).into(), hash: self.hash }
    }

    #[inline]
    pub(crate) fn source(&self) -> &S {
        &self.source
    }

    #[inline]
    pub(crate) fn id(&self) -> KeyId<'_> {
        // The mask changes nothing. It keeps the compiler from copying the pointer and the length in
        // one wide move, which would stall behind the two writes that have just made the handle.
        let name = &self.name[..self.name.len() & (usize::MAX >> 1)];
        KeyId { hash: self.hash, db: self.source.db(), name }
    }

    /// Holds the key's shard for `work`, which only reads.
    #[inline(always)]
    pub(crate) fn reading<R>(&self, work: impl FnOnce(&mut ReadKey<'_>) -> Result<R>) -> Result<R> {
        self.source.hold_to_read(self.id(), work)
    }

    /// Holds the key's shard for `work`, which may write.
    #[inline(always)]
    pub(crate) fn writing<R>(&self, work: impl FnOnce(&mut RawKey<'_>) -> Result<R>) -> Result<R> {
        self.source.hold_to_write(self.id(), work)
    }

    /// Reads the value, counting a hit or a miss and a use of the key.
    #[inline(always)]
    pub(crate) fn lookup<R>(
        &self,
        read: impl FnOnce(Option<Stored<'_>>) -> Result<R>,
    ) -> Result<R> {
        self.source.hold_to_read(self.id(), |key| key.read(read))
    }

    /// Reads a collection. Returns `None` if the key is absent.
    #[inline(always)]
    pub(crate) fn view<C: Variant, R>(
        &self,
        read: impl FnOnce(C::View<'_>) -> R,
    ) -> Result<Option<R>> {
        self.lookup(|stored| match stored {
            Some(stored) => Ok(Some(read(stored.view::<C>()?))),
            None => Ok(None),
        })
    }

    /// Opens the key, to change it.
    #[inline(always)]
    pub(crate) fn open<R>(&self, change: impl FnOnce(&mut Slot<'_>) -> Result<R>) -> Result<R> {
        self.source.hold_to_write(self.id(), |key| change(key.open()))
    }

    /// Looks at the key, counting a hit or a miss but not a use.
    #[inline]
    pub(crate) fn inspect<R>(&self, look: impl FnOnce(&Slot<'_>) -> R) -> Result<R> {
        self.source.inspect(self.id(), |slot| {
            slot.count_lookup();
            look(slot)
        })
    }

    /// Like [`KeyRef::inspect`], for a look at how the key is kept.
    // Redis: `OBJECT` counts a miss, but raises no `keymiss`.
    #[inline]
    pub(crate) fn inspect_object<R>(&self, look: impl FnOnce(&Slot<'_>) -> R) -> Result<R> {
        self.source.inspect(self.id(), |slot| {
            slot.count_hit_or_miss();
            look(slot)
        })
    }

    /// See [`Slot::edit`].
    #[inline]
    pub(crate) fn edit<C: Variant, R>(
        &self,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<Option<R>> {
        self.writing(|key| key.edit(edit))
    }

    pub(super) fn describe(&self, handle: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = Bytes::from(self.name());
        f.debug_struct(handle).field("key", &name).field("database", &self.id().db).finish()
    }
}

impl<S: Source> KeyRef<'_, S> {
    /// Returns the key's name.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(keyloft::Store::new().key("jobs").name(), b"jobs");
    /// ```
    #[must_use]
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    /// Returns whether the key exists. Takes O(1) time.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("name").set("Mina")?;
    /// assert!(store.key("name").exists()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "EXISTS")]
    #[inline]
    pub fn exists(&self) -> Result<bool> {
        self.inspect(|slot| slot.exists())
    }

    /// Returns the type of the value, or `None` if the key is absent. Takes O(1) time.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("name").set("Mina")?;
    /// assert_eq!(store.key("name").kind()?, Some(keyloft::Kind::String));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "TYPE")]
    #[inline]
    pub fn kind(&self) -> Result<Option<Kind>> {
        self.inspect(|slot| slot.stored().map(Stored::kind))
    }

    /// Returns how the value is stored, or `None` if the key is absent. Takes O(1) time.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("visits").set(12)?;
    /// assert_eq!(store.key("visits").encoding()?, Some(keyloft::Encoding::Int));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "OBJECT ENCODING")]
    #[inline]
    pub fn encoding(&self) -> Result<Option<Encoding>> {
        self.inspect_object(|slot| slot.stored().map(Stored::encoding))
    }

    /// Returns the bytes that the key and its value take, or `None` if the key is absent. Takes
    /// O(1) time.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("page").set([0; 1000])?;
    /// assert!(store.key("page").memory_usage()? > Some(1000));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "MEMORY USAGE")]
    #[inline]
    pub fn memory_usage(&self) -> Result<Option<usize>> {
        self.source.inspect(self.id(), |slot| slot.stored().map(Stored::bytes))
    }

    /// Returns the whole seconds since the key was last read or written, or `None` if it is
    /// absent. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::NotTracked`] unless the store was built with
    /// [`track_idle_time`](crate::Builder::track_idle_time).
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    /// use keyloft::{ManualClock, Store};
    ///
    /// let clock = ManualClock::new();
    /// let store = Store::builder().clock(clock.clone()).track_idle_time(true).build();
    /// store.string("name").set("Mina")?;
    /// clock.advance(Duration::from_secs(9));
    /// assert_eq!(store.key("name").idle_time()?, Some(Duration::from_secs(9)));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "OBJECT IDLETIME")]
    pub fn idle_time(&self) -> Result<Option<Duration>> {
        let seconds = self.inspect_object(|slot| slot.exists().then(|| slot.idle_seconds()))?;
        let seconds = seconds.map(|seconds| seconds.ok_or(Error::NotTracked)).transpose()?;
        Ok(seconds.map(|seconds| Duration::from_secs(seconds.into())))
    }

    /// Counts as a use of the key, for idle time and eviction, and returns whether it exists.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("name").set("Mina")?;
    /// assert!(store.key("name").touch()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "TOUCH")]
    #[inline]
    pub fn touch(&self) -> Result<bool> {
        self.lookup(|stored| Ok(stored.is_some()))
    }

    /// Deletes the key, and returns whether it existed. Takes time in proportion to its value.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("name").set("Mina")?;
    /// assert!(store.key("name").delete()?);
    /// assert!(!store.key("name").delete()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "DEL")]
    #[inline]
    pub fn delete(&self) -> Result<bool> {
        self.writing(delete)
    }

    /// Like [`delete`](KeyRef::delete), in O(1) time: the store's thread frees a large value.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("video").set(vec![0; 1 << 20])?;
    /// assert!(store.key("video").unlink()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "UNLINK")]
    #[inline]
    pub fn unlink(&self) -> Result<bool> {
        self.open(|slot| Ok(slot.delete_as(Event::DEL, Free::InBackground)))
    }
}

impl<S: Source> fmt::Debug for KeyRef<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe("KeyRef", f)
    }
}

fn delete(key: &mut RawKey<'_>) -> Result<bool> {
    Ok(key.delete_fast() || key.open().delete())
}
