//! Writes that look at the old value first.

use xxhash_rust::xxh3::xxh3_64;

use super::StringRef;
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::handle::codec::decode_found;
use crate::handle::key::{cancel_load_if_past, change_deadline};
use crate::handle::{Codec, Encode, Expiry, Source};
use crate::keyspace::{NewDeadline, RawKey, Slot};
use crate::object::Stored;
use crate::value::Value;

/// What must be true of a key for a write to go ahead.
///
/// The conditions that compare a value fail with [`Error::WrongType`] on anything but a string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SetIf<'a> {
    /// Nothing.
    #[default]
    Always,
    /// It does not exist.
    #[doc(alias = "NX")]
    Absent,
    /// It exists, with any type.
    #[doc(alias = "XX")]
    Present,
    /// It holds these bytes.
    #[doc(alias = "IFEQ")]
    Equal(&'a [u8]),
    /// It holds other bytes, or does not exist.
    #[doc(alias = "IFNE")]
    NotEqual(&'a [u8]),
    /// It holds a string with this [`digest`](StringRef::digest).
    #[doc(alias = "IFDEQ")]
    Digest(u64),
    /// It holds a string with another digest, or does not exist.
    #[doc(alias = "IFDNE")]
    NotDigest(u64),
}

/// A test of a key's present value.
pub(crate) trait Condition: Copy {
    fn holds(self, stored: Option<Stored<'_>>) -> Result<bool>;
}

impl Condition for SetIf<'_> {
    #[inline]
    fn holds(self, stored: Option<Stored<'_>>) -> Result<bool> {
        let string = || stored.map(Stored::string).transpose();
        Ok(match self {
            Self::Always => true,
            Self::Absent => stored.is_none(),
            Self::Present => stored.is_some(),
            Self::Equal(bytes) => string()? == Some(bytes),
            Self::NotEqual(bytes) => string()? != Some(bytes),
            Self::Digest(digest) => string()?.map(xxh3_64) == Some(digest),
            Self::NotDigest(digest) => string()?.map(xxh3_64) != Some(digest),
        })
    }
}

impl<T: Codec, S: Source> StringRef<'_, T, S> {
    /// Sets the string, with no deadline, unless the key exists. Returns whether it did. Takes
    /// O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::TooLarge`] past 512 MiB.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert!(store.string("owner").set_if_absent("Mina")?);
    /// assert!(!store.string("owner").set_if_absent("Ola")?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SETNX")]
    pub fn set_if_absent(&self, value: impl Encode<T>) -> Result<bool> {
        self.set_if(value, SetIf::Absent, Expiry::Never)
    }

    /// Sets the string and its deadline if `condition` holds, and returns whether it did. Takes
    /// O(1) time, besides any comparison. A deadline that has passed deletes the key.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidExpiry`] if a TTL is zero or too long, [`Error::TooLarge`] past 512 MiB,
    /// and [`Error::WrongType`] as [`SetIf`] says.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    /// use keyloft::SetIf;
    /// # let store = keyloft::Store::new();
    ///
    /// let (lock, lease) = (store.string("lock"), Duration::from_secs(30));
    /// assert!(lock.set_if("worker-1", SetIf::Absent, lease)?);
    /// assert!(!lock.set_if("worker-2", SetIf::Absent, lease)?);
    /// assert!(lock.set_if("worker-1", SetIf::Equal(b"worker-1"), lease)?); // renews it
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SET", alias = "compare_and_swap")]
    #[inline]
    pub fn set_if(
        &self,
        value: impl Encode<T>,
        condition: SetIf<'_>,
        expiry: impl Into<Expiry>,
    ) -> Result<bool> {
        self.set_when(&value.encode()?, condition, expiry.into())
    }

    #[inline]
    pub(crate) fn set_when(
        &self,
        value: &[u8],
        condition: impl Condition,
        expiry: Expiry,
    ) -> Result<bool> {
        self.open(|slot| set_when(slot, value, condition, expiry))
    }

    /// Sets the string, with no deadline, and returns the old one. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a string, and
    /// [`Error::TooLarge`] past 512 MiB.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let hits = store.string("hits").of::<u64>();
    /// hits.incr_by(7)?;
    /// assert_eq!(hits.replace(0)?, Some(7));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "GETSET")]
    pub fn replace(&self, value: impl Encode<T>) -> Result<Option<T::Item>> {
        Ok(self.replace_if(value, SetIf::Always, Expiry::Never)?.1)
    }

    /// Like [`set_if`](StringRef::set_if), and also returns what the string was before, whether or
    /// not the condition held.
    ///
    /// # Errors
    ///
    /// As for [`set_if`](StringRef::set_if), and [`Error::WrongType`] under any condition.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::{Expiry, SetIf};
    /// # let store = keyloft::Store::new();
    ///
    /// let owner = store.string("owner");
    /// assert_eq!(owner.replace_if("Mina", SetIf::Absent, Expiry::Never)?, (true, None));
    /// let (won, winner) = owner.replace_if("Ola", SetIf::Absent, Expiry::Never)?;
    /// assert!(!won && winner.unwrap() == "Mina");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SET")]
    pub fn replace_if(
        &self,
        value: impl Encode<T>,
        condition: SetIf<'_>,
        expiry: impl Into<Expiry>,
    ) -> Result<(bool, Option<T::Item>)> {
        let (written, old) = self.replace_when(&value.encode()?, condition, expiry.into())?;
        Ok((written, decode_found::<T>(old)?))
    }

    #[inline]
    pub(crate) fn replace_when(
        &self,
        value: &[u8],
        condition: impl Condition,
        expiry: Expiry,
    ) -> Result<(bool, Option<Value>)> {
        self.open(|slot| {
            let old = read(slot)?;
            Ok((set_when(slot, value, condition, expiry)?, old))
        })
    }

    /// Deletes the key and returns its string, or `None` if it is absent. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a string.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let code = store.string("one-time-code");
    /// code.set("4711")?;
    /// assert_eq!(code.take()?.unwrap(), "4711");
    /// assert_eq!(code.take()?, None);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "GETDEL")]
    #[inline]
    pub fn take(&self) -> Result<Option<T::Item>> {
        decode_found::<T>(self.open(|slot| read(slot).inspect(|_| _ = slot.delete()))?)
    }

    /// Returns the string, or `None` if the key is absent, and changes its deadline. One that has
    /// passed deletes the key. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a string, and
    /// [`Error::InvalidExpiry`] if it exists and a TTL is zero or too long.
    ///
    /// # Examples
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let store = keyloft::Store::new();
    /// let session = store.string("session:9");
    /// session.set_with_ttl("Mina", Duration::from_secs(60))?;
    /// assert_eq!(session.get_and_expire(Duration::from_secs(1800))?.unwrap(), "Mina");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "GETEX")]
    #[inline]
    pub fn get_and_expire(&self, expiry: impl Into<Expiry>) -> Result<Option<T::Item>> {
        let expiry = expiry.into();
        T::decode_result(self.writing(|key| get_and_expire(key, expiry)))
    }

    /// Deletes the key if it exists and `condition` holds, and returns whether it did. Takes O(1)
    /// time, besides any comparison.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] as [`SetIf`] says.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::SetIf;
    /// # let store = keyloft::Store::new();
    ///
    /// let lock = store.string("lock");
    /// lock.set("worker-1")?;
    /// assert!(!lock.delete_if(SetIf::Equal(b"worker-2"))?);
    /// assert!(lock.delete_if(SetIf::Equal(b"worker-1"))?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "DELEX")]
    pub fn delete_if(&self, condition: SetIf<'_>) -> Result<bool> {
        self.delete_when(condition)
    }

    #[inline]
    pub(crate) fn delete_when(&self, condition: impl Condition) -> Result<bool> {
        self.open(|slot| {
            slot.count_lookup();
            slot.touch();
            slot.cancel_load();
            Ok(slot.exists() && condition.holds(slot.stored())? && slot.delete())
        })
    }

    /// Returns the 64-bit XXH3 hash of the string, or `None` if the key is absent. It stands in
    /// for a long value in a [`SetIf`]. Takes O(length) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a string.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("page").set("abc")?;
    /// assert_eq!(store.string("page").digest()?, Some(0x78af_5f94_892f_3950));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "DIGEST")]
    #[inline]
    pub fn digest(&self) -> Result<Option<u64>> {
        self.lookup(|stored| Ok(stored.map(Stored::string).transpose()?.map(xxh3_64)))
    }
}

/// Reads a string as `GET` does, ahead of a change.
fn read(slot: &mut Slot<'_>) -> Result<Option<Value>> {
    slot.count_lookup();
    slot.touch();
    slot.stored().map(Stored::copy_string).transpose()
}

fn set_when(
    slot: &mut Slot<'_>,
    value: &[u8],
    condition: impl Condition,
    expiry: Expiry,
) -> Result<bool> {
    let deadline = expiry.resolve_positive(slot.now())?;
    if !condition.holds(slot.stored())? {
        slot.touch();
        slot.cancel_load();
        return Ok(false);
    }
    match deadline {
        NewDeadline::At(deadline_ms) if slot.now().has_reached(deadline_ms) => _ = slot.delete(),
        _ => super::set(slot, value, deadline)?,
    }
    Ok(true)
}

fn get_and_expire(key: &mut RawKey<'_>, expiry: Expiry) -> Result<Option<Value>> {
    let slot = key.open();
    let value = read(slot)?;
    if value.is_some() {
        change_deadline(slot, expiry.resolve_positive(slot.now())?);
    } else if let Ok(deadline) = expiry.resolve_positive(slot.now()) {
        cancel_load_if_past(slot, deadline);
    }
    Ok(value)
}
