//! Reading and writing parts of a string.

use std::ops::{Bound, Range};

use super::StringRef;
use crate::bytes;
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::handle::range::sealed;
use crate::handle::{IndexRange, Source};
use crate::keyspace::{Event, NewDeadline, RawKey};
use crate::object::{Form, Stored};
use crate::value::Value;

/// The first and last index, as Redis takes them for strings and bitmaps.
///
/// Redis: unlike in a list, a last index that lies before the start stands for index 0.
pub(crate) struct FirstToLast(pub(crate) i64, pub(crate) i64);

impl FirstToLast {
    /// Redis: some commands first check whether two negative indexes are the wrong way round.
    pub(crate) fn unless_reversed(self) -> Self {
        if self.1 < self.0 && self.0 < 0 { Self(1, 0) } else { self }
    }
}

impl IndexRange for FirstToLast {}

impl sealed::IndexRange for FirstToLast {
    fn bounds(&self) -> (Bound<i64>, Bound<i64>) {
        (Bound::Included(self.0), Bound::Included(self.1))
    }

    #[inline]
    fn resolve_u64(&self, len: u64) -> Range<u64> {
        (self.0..=self.1.max(-(len as i64))).resolve_u64(len)
    }
}

impl<T, S: Source> StringRef<'_, T, S> {
    /// Returns the length in bytes, which is 0 if the key is absent. Takes O(1) time.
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
    /// assert_eq!(store.string("name").len()?, 4);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "STRLEN")]
    #[inline]
    pub fn len(&self) -> Result<usize> {
        self.lookup(|stored| Ok(Stored::string_or_empty(stored)?.len()))
    }

    /// Returns whether the string is empty or the key absent. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a string.
    ///
    /// # Examples
    ///
    /// ```
    /// assert!(keyloft::Store::new().string("name").is_empty()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// Returns the bytes in `range`, which are none if the key is absent. Takes time in proportion
    /// to the result.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a string.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("file").set("notes.txt")?;
    /// assert_eq!(store.string("file").range(-3..)?, "txt");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "GETRANGE", alias = "SUBSTR")]
    #[inline]
    pub fn range(&self, range: impl IndexRange) -> Result<Value> {
        self.lookup(|stored| {
            let string = Stored::string_or_empty(stored)?;
            Ok(string[range.resolve(string.len())].into())
        })
    }

    /// Adds bytes at the end, and returns the new length. An absent key is created, and the
    /// deadline stays. Takes amortized time in proportion to `bytes`.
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
    /// let log = store.string("log");
    /// log.append("start;")?;
    /// assert_eq!(log.append("stop;")?, 11);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "APPEND")]
    #[inline]
    pub fn append(&self, bytes: impl AsRef<[u8]>) -> Result<usize> {
        let tail = bytes.as_ref();
        self.writing(|key| append(key, tail))
    }

    /// Writes bytes at `offset`, and returns the new length. A string that is too short is padded
    /// with zeros, but writing no bytes changes nothing. The deadline stays. Takes amortized time
    /// in proportion to the bytes and the padding.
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
    /// let note = store.string("note");
    /// note.set("abc")?;
    /// assert_eq!(note.write_at(5, "xy")?, 7);
    /// assert_eq!(note.get()?.unwrap(), "abc\0\0xy");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SETRANGE")]
    #[inline]
    pub fn write_at(&self, offset: usize, bytes: impl AsRef<[u8]>) -> Result<usize> {
        let part = bytes.as_ref();
        self.writing(|key| write_at(key, offset, part))
    }
}

fn append(key: &mut RawKey<'_>, tail: &[u8]) -> Result<usize> {
    let slot = key.open();
    let start = slot.string()?.len();
    let len = start + tail.len();
    if slot.exists() {
        bytes::copy(&mut slot.string_mut(len)?[start..], tail);
    } else {
        slot.update_string(Form::String, tail, NewDeadline::Never)?;
    }
    slot.announce(Event::string("append"));
    Ok(len)
}

fn write_at(key: &mut RawKey<'_>, offset: usize, part: &[u8]) -> Result<usize> {
    let slot = key.open();
    let old_len = slot.string()?.len();
    if part.is_empty() {
        slot.touch();
        return Ok(old_len);
    }
    let end = offset.saturating_add(part.len());
    slot.rules().limits.check_len(end)?;
    bytes::copy(&mut slot.string_mut(end)?[offset..end], part);
    slot.announce(Event::string("setrange"));
    Ok(end.max(old_len))
}
