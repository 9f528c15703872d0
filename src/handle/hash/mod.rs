//! [`HashRef`]: a key that holds fields and their values. This file reads them.

mod deadline;
mod walk;
mod write;

use smallvec::SmallVec;

pub use self::deadline::FieldExpiry;
pub use self::write::FieldsIf;
use super::codec::decode_found;
use super::define::typed_handle;
use super::{Codec, Source};
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::keyspace::ReadKey;
use crate::object::hash::{Field, Hash, HashView};
use crate::value::Value;

typed_handle! {
    /// A handle on a hash: a map from fields to values, in which each field can have a deadline.
    ///
    /// `of::<T>()` types the values; fields are always bytes. An absent key reads as an empty
    /// hash, and removing the last field deletes the key.
    ///
    /// A hash of up to 512 short fields is packed, and lists them in insertion order, after those
    /// with deadlines. A larger one is a table, and has no order. The costs given are a table's.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert_many([("name", "Mina"), ("city", "Oslo")])?;
    /// user.incr_by("visits", 1)?;
    /// assert_eq!(user.get("city")?.unwrap(), "Oslo");
    /// assert_eq!(user.fields()?, ["name", "city", "visits"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    HashRef, hash, "the hash"
}

impl<T: Codec, S: Source> HashRef<'_, T, S> {
    /// Returns a field's value, or `None` if it is absent. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a hash.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// assert_eq!(user.get("city")?.unwrap(), "Oslo");
    /// assert_eq!(user.get("age")?, None);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HGET")]
    #[inline]
    pub fn get(&self, field: impl AsRef<[u8]>) -> Result<Option<T::Item>> {
        let name = field.as_ref();
        T::decode_result(self.reading(|key| get(key, name)))
    }

    /// Returns the value of each field, with `None` for an absent one. Takes O(1) time for each.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a hash.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// assert_eq!(user.get_many(["city", "age"])?, [Some("Oslo".into()), None]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HMGET")]
    pub fn get_many(
        &self,
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<Option<T::Item>>> {
        let found =
            with_names(fields, |names| self.read_each(names, |hash, name| hash?.copy_value(name)));
        decode_each::<T>(found?)
    }

    /// Lends a field's value to `read`, without copying it. Returns `None` if it is absent.
    ///
    /// `read` runs under a lock, so keep it short. A call to the store from inside it fails.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a hash.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// assert_eq!(user.read("city", |bytes| bytes[0])?, Some(b'O'));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[inline]
    pub fn read<R>(
        &self,
        field: impl AsRef<[u8]>,
        read: impl FnOnce(&[u8]) -> R,
    ) -> Result<Option<R>> {
        self.read_field(field.as_ref(), |field| self.source().lend(|| read(field.value)))
    }

    /// Returns whether a field exists. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a hash.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// assert!(user.contains("city")?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HEXISTS")]
    #[inline]
    pub fn contains(&self, field: impl AsRef<[u8]>) -> Result<bool> {
        Ok(self.read_field(field.as_ref(), |_| ())?.is_some())
    }

    /// Returns whether each field exists. Takes O(1) time for each.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a hash.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// assert_eq!(user.contains_many(["city", "age"])?, [true, false]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn contains_many(&self, fields: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<bool>> {
        with_names(fields, |names| {
            self.read_each(names, |hash, name| hash.and_then(|hash| hash.get(name)).is_some())
        })
    }

    /// Returns the length of a field's value in bytes, or 0 if it is absent. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a hash.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// assert_eq!(user.value_len("city")?, 4);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HSTRLEN")]
    pub fn value_len(&self, field: impl AsRef<[u8]>) -> Result<usize> {
        Ok(self.read_field(field.as_ref(), |field| field.value.len())?.unwrap_or(0))
    }

    /// Returns the number of fields. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a hash.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// assert_eq!(user.len()?, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HLEN")]
    #[inline]
    pub fn len(&self) -> Result<usize> {
        Ok(self.view::<Hash, _>(|hash| hash.len())?.unwrap_or(0))
    }

    /// Returns whether there are no fields, and so no key. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a hash.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert!(store.hash("user:1").is_empty()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.view::<Hash, _>(|_| ())?.is_none())
    }

    /// Returns every field with its value. Takes O(N) time, under one lock; for a large hash,
    /// see [`scan`](HashRef::scan).
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a hash.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// assert_eq!(user.entries()?, [("city".into(), "Oslo".into())]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HGETALL")]
    #[inline]
    pub fn entries(&self) -> Result<Vec<(Value, T::Item)>> {
        T::decode_pairs(self.view::<Hash, _>(|hash| hash.pairs())?.unwrap_or_default())
    }

    /// Returns every field's name. Takes O(N) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a hash.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// assert_eq!(user.fields()?, ["city"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HKEYS")]
    pub fn fields(&self) -> Result<Vec<Value>> {
        self.collect(Field::copy_name)
    }

    /// Returns every value. Takes O(N) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a hash.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// assert_eq!(user.values()?, ["Oslo"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HVALS")]
    pub fn values(&self) -> Result<Vec<T::Item>> {
        T::decode_all(self.collect(Field::copy_value)?)
    }

    /// What `copy` makes of every field.
    #[inline]
    pub(crate) fn collect<R>(&self, copy: impl Fn(Field<'_>) -> R) -> Result<Vec<R>> {
        Ok(self.view::<Hash, _>(|hash| hash.collect(copy))?.unwrap_or_default())
    }

    #[inline]
    fn read_field<R>(&self, name: &[u8], read: impl FnOnce(Field<'_>) -> R) -> Result<Option<R>> {
        Ok(self.view::<Hash, _>(|hash| hash.get(name).map(read))?.flatten())
    }

    /// What `read` makes of each of a caller's fields.
    #[inline]
    pub(crate) fn read_each<R>(
        &self,
        names: &[&[u8]],
        read: impl Fn(Option<HashView<'_>>, &[u8]) -> R,
    ) -> Result<Vec<R>> {
        self.lookup(|stored| {
            let hash = stored.map(|stored| stored.view::<Hash>()).transpose()?;
            Ok(names.iter().map(|name| read(hash, name)).collect())
        })
    }
}

fn get(key: &mut ReadKey<'_>, name: &[u8]) -> Result<Option<Value>> {
    key.read_inlined(|stored| match stored {
        Some(stored) => Ok(stored.view::<Hash>()?.copy_value(name)),
        None => Ok(None),
    })
}

/// Collects a caller's fields before any lock is taken, and lends their bytes to `then`.
#[inline]
fn with_names<R>(
    fields: impl IntoIterator<Item: AsRef<[u8]>>,
    then: impl FnOnce(&[&[u8]]) -> R,
) -> R {
    let (mut kept, mut names) = (SmallVec::<[_; 8]>::new(), SmallVec::<[_; 8]>::new());
    kept.extend(fields);
    names.extend(kept.iter().map(AsRef::as_ref));
    then(&names)
}

#[inline]
pub(crate) fn decode_each<T: Codec>(found: Vec<Option<Value>>) -> Result<Vec<Option<T::Item>>> {
    found.into_iter().map(decode_found::<T>).collect()
}

/// Decodes values that may have left the store. If one is bad, the error carries them all.
pub(crate) fn decode_taken<T: Codec>(taken: Vec<Option<Value>>) -> Result<Vec<Option<T::Item>>> {
    let items = taken.iter().cloned().map(decode_found::<T>).collect::<Result<_>>();
    items.map_err(|error| error.with_batch(taken.into_iter().flatten().collect()))
}
