//! [`StringRef`]: a key that holds bytes.

use std::time::Duration;

use super::codec::decode_found;
use super::define::typed_handle;
use super::{Codec, Encode, Expiry, Source};
use crate::error::{Error, Result};
use crate::keyspace::{Event, NewDeadline};
use crate::number;
use crate::object::{Form, Stored};

typed_handle! {
    /// A handle on a string: up to 512 MiB of any bytes, which may also be a number.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let name = store.string("user:1:name");
    /// name.set("Mina")?;
    /// assert_eq!(name.get()?.unwrap(), "Mina");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    StringRef, string, "the string"
}

impl<T: Codec, S: Source> StringRef<'_, T, S> {
    /// Returns the value, or `None` if the key is absent. Takes O(1) time, unless the string is
    /// long and has been edited in place, when it is copied.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a string.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert_eq!(store.string("name").get()?, None);
    /// store.string("name").set("Mina")?;
    /// assert_eq!(store.string("name").get()?.unwrap(), "Mina");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "GET")]
    #[inline]
    pub fn get(&self) -> Result<Option<T::Item>> {
        decode_found::<T>(self.lookup(|stored| stored.map(Stored::copy_string).transpose())?)
    }

    /// Lends the bytes to `read`, without copying them. Returns `None` if the key is absent.
    ///
    /// `read` runs under a lock, so keep it short. A call to the store from inside it fails.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a string.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("name").set("Mina")?;
    /// assert_eq!(store.string("name").read(|bytes| bytes[0])?, Some(b'M'));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[inline]
    pub fn read<R>(&self, read: impl FnOnce(&[u8]) -> R) -> Result<Option<R>> {
        self.lookup(|stored| {
            let bytes = stored.map(Stored::string).transpose()?;
            Ok(bytes.map(|bytes| self.source().lend(|| read(bytes))))
        })
    }

    /// Makes the key this string, whatever it held, with no deadline.
    ///
    /// # Errors
    ///
    /// [`Error::TooLarge`] past 512 MiB.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("name").set("Mina")?;
    /// store.string("age").set(31)?;
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SET")]
    #[inline]
    pub fn set(&self, value: impl Encode<T>) -> Result<()> {
        let value = value.encode()?;
        self.open(|slot| {
            slot.set_string(&value, NewDeadline::Never)?;
            slot.announce(Event::SET);
            Ok(())
        })
    }

    /// Like [`set`](StringRef::set), and the key expires after `ttl`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidExpiry`] if `ttl` is zero or too long to represent.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("token").set_with_ttl("secret", std::time::Duration::from_secs(60))?;
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SETEX", alias = "PSETEX")]
    #[inline]
    pub fn set_with_ttl(&self, value: impl Encode<T>, ttl: Duration) -> Result<()> {
        if ttl.is_zero() {
            return Err(Error::InvalidExpiry);
        }
        let value = value.encode()?;
        self.open(|slot| {
            slot.set_string(&value, Expiry::After(ttl).resolve(slot.now())?)?;
            slot.announce(Event::SET);
            slot.announce(Event::EXPIRE);
            Ok(())
        })
    }

    /// Adds `amount` to the integer that the string spells, and returns the sum. An absent key
    /// counts as 0. The deadline stays. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`], [`Error::NotAnInteger`] or [`Error::Overflow`].
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert_eq!(store.string("stock").incr_by(10)?, 10);
    /// assert_eq!(store.string("stock").incr_by(-3)?, 7);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "INCR", alias = "INCRBY", alias = "DECR", alias = "DECRBY")]
    pub fn incr_by(&self, amount: i64) -> Result<i64> {
        self.open(|slot| {
            let old = match slot.stored() {
                Some(stored) => number::parse_i64(stored.string()?).ok_or(Error::NotAnInteger)?,
                None => 0,
            };
            let sum = old.checked_add(amount).ok_or(Error::Overflow)?;
            let mut digits = itoa::Buffer::new();
            slot.update_string(Form::String, digits.format(sum).as_bytes(), NewDeadline::Keep)?;
            slot.announce(Event::string("incrby"));
            Ok(sum)
        })
    }
}
