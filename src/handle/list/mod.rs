//! [`ListRef`]: a key that holds a sequence. This file reads it and edits its middle.

mod blocking;
pub(crate) mod ends;
mod put_back;

use std::ops::Bound;

use super::define::typed_handle;
use super::range::sealed::{Index as _, IndexRange as _};
use super::{Codec, Encode, Index, IndexRange, Source};
use crate::encoding::quicklist::MAX_ELEMENT;
use crate::end::End;
use crate::error::{Error, Result};
use crate::keyspace::{Edit, Event, RawKey, ReadKey};
use crate::object::list::List;
use crate::object::{Collection, Limits};
use crate::value::Value;

pub(crate) use self::ends::{pop_first, pop_undoably};
pub use crate::object::list::ListSearch;

typed_handle! {
    /// A handle on a list: a sequence that is quick to change at both ends, for queues, stacks
    /// and logs of the latest items.
    ///
    /// An absent key is an empty list, and a list that loses its last element is deleted.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let jobs = store.list("jobs");
    /// jobs.push_back("resize")?;
    /// jobs.push_back("mail")?;
    /// assert_eq!(jobs.pop_front()?.unwrap(), "resize");
    /// assert_eq!(jobs.range(..)?, ["mail"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    ListRef, list, "the list"
}

/// What came of inserting next to a pivot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inserted {
    /// The element went in, and the list now has this length.
    Len(usize),
    /// The list does not hold the pivot.
    NoPivot,
    /// The key is absent.
    NoList,
}

impl<T: Codec, S: Source> ListRef<'_, T, S> {
    /// Returns the number of elements, which is 0 if the key is absent. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.list("jobs").push_back_many(["resize", "mail"])?;
    /// assert_eq!(store.list("jobs").len()?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LLEN")]
    #[inline]
    pub fn len(&self) -> Result<usize> {
        Ok(self.view::<List, _>(|list| list.len())?.unwrap_or(0))
    }

    /// Returns whether there are no elements, and so no key. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert!(store.list("jobs").is_empty()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// Returns the element at `index`, or `None` if there is none. A negative index counts from
    /// the end. Takes O(log N) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let posts = store.list("posts");
    /// posts.push_back_many(["first", "second"])?;
    /// assert_eq!(posts.get(-1)?.unwrap(), "second");
    /// assert_eq!(posts.get(2)?, None);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LINDEX")]
    #[inline]
    pub fn get(&self, index: impl Index) -> Result<Option<T::Item>> {
        T::decode_result(self.reading(|key| get(key, index.signed())))
    }

    /// Returns the elements in `range`, which is clamped to the list. A negative index counts
    /// from the end. Takes O(log N + M) time for M elements.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let posts = store.list("posts").of::<u32>();
    /// posts.push_back_many(1..=5)?;
    /// assert_eq!(posts.range(-2..)?, [4, 5]);
    /// assert_eq!(posts.range(..100)?.len(), 5);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LRANGE")]
    #[inline]
    pub fn range(&self, range: impl IndexRange) -> Result<Vec<T::Item>> {
        let found = self.view::<List, _>(|list| list.range(range.resolve(list.len())))?;
        T::decode_all(found.unwrap_or_default())
    }

    /// Returns the index of the first occurrence of `element`, if any. Takes O(N) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let line = store.list("line");
    /// line.push_back_many(["ito", "roy"])?;
    /// assert_eq!(line.position("roy")?, Some(1));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LPOS")]
    pub fn position(&self, element: impl Encode<T>) -> Result<Option<usize>> {
        self.position_with(element, ListSearch::default())
    }

    /// Returns the index of the first occurrence of `element` that `search` finds, if any. Takes
    /// O(N) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// use keyloft::{End, ListSearch};
    ///
    /// let rolls = store.list("rolls");
    /// rolls.push_back_many([6, 6, 1])?;
    /// assert_eq!(rolls.position_with(6, ListSearch::default().starting_at(End::Back))?, Some(1));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LPOS")]
    #[inline]
    pub fn position_with(
        &self,
        element: impl Encode<T>,
        search: ListSearch,
    ) -> Result<Option<usize>> {
        let element = element.encode()?;
        Ok(self.view::<List, _>(|list| list.position(&element, search))?.flatten())
    }

    /// Returns the indexes of the occurrences of `element` that `search` finds, in the order in
    /// which it meets them. Takes O(N) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let rolls = store.list("rolls");
    /// rolls.push_back_many([6, 1, 6, 6])?;
    /// assert_eq!(rolls.positions(6, keyloft::ListSearch::default().skip(1))?, [2, 3]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LPOS")]
    #[inline]
    pub fn positions(&self, element: impl Encode<T>, search: ListSearch) -> Result<Vec<usize>> {
        let element = element.encode()?;
        let found = self.view::<List, _>(|list| list.positions(&element, search))?;
        Ok(found.unwrap_or_default().into_vec())
    }

    /// Replaces the element at `index`. A negative index counts from the end. Takes O(log N) time.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchKey`] or [`Error::IndexOutOfRange`] if there is no such element.
    /// [`Error::WrongType`] if the key holds something other than a list. [`Error::TooLarge`] past
    /// 512 MiB. [`Error::OutOfMemory`] if the store is full.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let steps = store.list("steps");
    /// steps.push_back_many(["done", "running"])?;
    /// steps.set(-1, "done")?;
    /// assert_eq!(steps.range(..)?, ["done", "done"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LSET")]
    #[inline]
    pub fn set(&self, index: impl Index, element: impl Encode<T>) -> Result<()> {
        let element = &*element.encode()?;
        self.writing(|key| set(key, index.signed(), element))
    }

    /// Adds `element` before the first occurrence of `pivot`, if there is one. Takes O(N) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list. [`Error::TooLarge`] past
    /// 512 MiB. [`Error::OutOfMemory`] if the store is full.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let line = store.list("line");
    /// line.push_back("roy")?;
    /// assert_eq!(line.insert_before("roy", "ito")?, keyloft::Inserted::Len(2));
    /// assert_eq!(line.range(..)?, ["ito", "roy"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LINSERT")]
    pub fn insert_before(
        &self,
        pivot: impl Encode<T>,
        element: impl Encode<T>,
    ) -> Result<Inserted> {
        self.insert_beside(&pivot.encode()?, End::Front, &element.encode()?)
    }

    /// Adds `element` after the first occurrence of `pivot`, if there is one. Takes O(N) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list. [`Error::TooLarge`] past
    /// 512 MiB. [`Error::OutOfMemory`] if the store is full.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let line = store.list("line");
    /// line.push_back("roy")?;
    /// assert_eq!(line.insert_after("kim", "ito")?, keyloft::Inserted::NoPivot);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LINSERT")]
    pub fn insert_after(&self, pivot: impl Encode<T>, element: impl Encode<T>) -> Result<Inserted> {
        self.insert_beside(&pivot.encode()?, End::Back, &element.encode()?)
    }

    fn insert_beside(&self, pivot: &[u8], side: End, element: &[u8]) -> Result<Inserted> {
        self.writing(|key| insert_beside(key, pivot, side, element))
    }

    /// Removes the first occurrence of `element`, and returns whether there was one. Takes O(N)
    /// time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let working = store.list("working");
    /// working.push_back("resize")?;
    /// assert!(working.remove("resize")?);
    /// assert!(!working.remove("resize")?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LREM")]
    pub fn remove(&self, element: impl Encode<T>) -> Result<bool> {
        Ok(self.remove_with(element, ListSearch::default().take(1))? > 0)
    }

    /// Removes the occurrences of `element` that `search` finds, and returns how many. Takes O(N)
    /// time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let rolls = store.list("rolls");
    /// rolls.push_back_many([6, 1, 6])?;
    /// assert_eq!(rolls.remove_with(6, keyloft::ListSearch::default())?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LREM")]
    #[inline]
    pub fn remove_with(&self, element: impl Encode<T>, search: ListSearch) -> Result<usize> {
        let element = &*element.encode()?;
        self.writing(|key| remove(key, element, search))
    }

    /// Keeps only the elements in `range`, which is clamped to the list. A negative index counts
    /// from the end. Takes O(M) time to remove M elements.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let latest = store.list("latest").of::<u32>();
    /// latest.push_back_many(1..=5)?;
    /// latest.trim(-3..)?;
    /// assert_eq!(latest.range(..)?, [3, 4, 5]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LTRIM")]
    #[inline]
    pub fn trim(&self, range: impl IndexRange) -> Result<()> {
        self.writing(|key| trim(key, range.bounds()))
    }

    /// Whether the key holds a list. This counts as neither a hit nor a miss.
    #[inline]
    pub(crate) fn is_present(&self) -> Result<bool> {
        self.open(|slot| Ok(slot.view::<List>()?.is_some()))
    }
}

#[inline]
fn check_len(limits: &Limits, element: &[u8]) -> Result<()> {
    limits.check_len(element.len())?;
    if element.len() > MAX_ELEMENT { Err(Error::TooLarge { limit: MAX_ELEMENT }) } else { Ok(()) }
}

fn get(key: &mut ReadKey<'_>, index: i64) -> Result<Option<Value>> {
    key.read_inlined(|stored| {
        let Some(stored) = stored else { return Ok(None) };
        let list = stored.view::<List>()?;
        let Some(index) = index.resolve(list.len()) else { return Ok(None) };
        Ok(list.get(index))
    })
}

fn set(key: &mut RawKey<'_>, index: i64, element: &[u8]) -> Result<()> {
    let replaced = add_inside(key, element, |list, edit| {
        let index = index.resolve(list.len())?;
        list.replace(index, element, edit.rules.limits.list);
        edit.announce(Event::list("lset"));
        Some(())
    })?;
    replaced.ok_or(Error::NoSuchKey)?.ok_or(Error::IndexOutOfRange)
}

fn insert_beside(
    key: &mut RawKey<'_>,
    pivot: &[u8],
    side: End,
    element: &[u8],
) -> Result<Inserted> {
    let len = add_inside(key, element, |list, edit| {
        let index = list.view().position(pivot, ListSearch::default())?;
        list.insert(index + usize::from(side == End::Back), element);
        edit.announce(Event::list("linsert"));
        Some(list.len())
    })?;
    Ok(len.map_or(Inserted::NoList, |len| len.map_or(Inserted::NoPivot, Inserted::Len)))
}

/// Readies an existing list for `element`, which `add` then finds a place for.
fn add_inside<R>(
    key: &mut RawKey<'_>,
    element: &[u8],
    add: impl FnOnce(&mut List, &mut Edit<'_>) -> R,
) -> Result<Option<R>> {
    let slot = key.open();
    if slot.view::<List>()?.is_none() {
        return Ok(None);
    }
    slot.write_to(element.len(), |list: &mut List, edit| {
        check_len(&edit.rules.limits, element)?;
        // Redis: the list upgrades even if there turns out to be no place for the element.
        list.expect(&[element], edit.rules.limits.list);
        Ok(Some(add(list, edit)))
    })
}

fn remove(key: &mut RawKey<'_>, element: &[u8], search: ListSearch) -> Result<usize> {
    let removed = key.edit(|list: &mut List, edit| {
        let removed = list.remove(element, search, edit.rules.limits.list);
        if removed > 0 {
            edit.announce(Event::list("lrem"));
        }
        Ok(removed)
    })?;
    Ok(removed.unwrap_or(0))
}

fn trim(key: &mut RawKey<'_>, range: (Bound<i64>, Bound<i64>)) -> Result<()> {
    key.edit(|list: &mut List, edit| {
        list.trim(range.resolve(list.len()), edit.rules.limits.list);
        // Redis: this counts as a change even if every element stays.
        edit.announce(Event::list("ltrim"));
        Ok(())
    })?;
    Ok(())
}
