//! [`StringRef`]: a key that holds bytes.

mod conditional;
mod counter;
mod edit;

use std::time::Duration;

pub(crate) use self::conditional::Condition;
pub use self::conditional::SetIf;
pub(crate) use self::counter::Counter;
pub use self::counter::{IncrOptions, Incremented};
pub(crate) use self::edit::FirstToLast;
use super::define::typed_handle;
use super::{Codec, Encode, Expiry, Source};
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::keyspace::{Event, NewDeadline, RawKey, Slot};
use crate::object::Stored;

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
        T::decode_result(self.source().read_string(self.id()))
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
        self.reading(|key| {
            key.read_inlined(|stored| {
                let bytes = stored.map(Stored::string).transpose()?;
                Ok(bytes.map(|bytes| self.source().lend(|| read(bytes))))
            })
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
        let value = &*value.encode()?;
        self.writing(|key| set_lasting(key, value))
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
        let value = &*value.encode()?;
        self.writing(|key| set_expiring(key, value, ttl))
    }
}

pub(super) fn set_lasting(key: &mut RawKey<'_>, value: &[u8]) -> Result<()> {
    if key.set_string_fast(value, None) {
        Ok(())
    } else {
        set(key.open(), value, NewDeadline::Never)
    }
}

pub(super) fn set_expiring(key: &mut RawKey<'_>, value: &[u8], ttl: Duration) -> Result<()> {
    let deadline = Expiry::After(ttl).resolve_positive(key.now())?;
    match deadline {
        NewDeadline::At(deadline_ms) if key.set_string_fast(value, Some(deadline_ms)) => Ok(()),
        _ => set(key.open(), value, deadline),
    }
}

/// Makes the key a string, and announces that and any deadline.
pub(super) fn set(slot: &mut Slot<'_>, value: &[u8], deadline: NewDeadline) -> Result<()> {
    slot.set_string(value, deadline)?;
    slot.announce(Event::SET);
    if let NewDeadline::At(_) = deadline {
        slot.announce(Event::EXPIRE);
    }
    Ok(())
}
