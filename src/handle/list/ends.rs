//! Pushing, popping and moving a list's first and last elements.

use super::put_back::Taken;
use super::{ListRef, check_len};
use crate::end::End;
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::handle::codec::{decode_found, decode_removed, with_encoded};
use crate::handle::{Access, Codec, Encode, Locked, Source};
use crate::keyspace::{Edit, Event, KeyId, RawKey, Slot};
use crate::object::InPlace;
use crate::object::list::List;
use crate::value::Value;

impl<T: Codec, S: Source> ListRef<'_, T, S> {
    /// Adds `element` at the front, and returns the new length. Takes O(1) amortized time.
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
    /// let latest = store.list("latest");
    /// latest.push_front("old")?;
    /// assert_eq!(latest.push_front("new")?, 2);
    /// assert_eq!(latest.range(..)?, ["new", "old"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LPUSH")]
    #[inline]
    pub fn push_front(&self, element: impl Encode<T>) -> Result<usize> {
        self.push_bytes(End::Front, &[&element.encode()?])
    }

    /// Adds `element` at the back, and returns the new length. Takes O(1) amortized time.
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
    /// assert_eq!(store.list("jobs").push_back("resize")?, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "RPUSH")]
    #[inline]
    pub fn push_back(&self, element: impl Encode<T>) -> Result<usize> {
        self.push_bytes(End::Back, &[&element.encode()?])
    }

    /// Adds `elements` at the front one after another, so the last comes first, and returns the
    /// new length. Takes O(M) time for M elements.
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
    /// store.list("latest").push_front_many(["old", "new"])?;
    /// assert_eq!(store.list("latest").range(..)?, ["new", "old"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LPUSH")]
    pub fn push_front_many(&self, elements: impl IntoIterator<Item: Encode<T>>) -> Result<usize> {
        with_encoded(elements, |elements| self.push_bytes(End::Front, elements))
    }

    /// Adds `elements` at the back, and returns the new length. Takes O(M) time for M elements.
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
    /// assert_eq!(store.list("jobs").push_back_many(["resize", "mail"])?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "RPUSH")]
    pub fn push_back_many(&self, elements: impl IntoIterator<Item: Encode<T>>) -> Result<usize> {
        with_encoded(elements, |elements| self.push_bytes(End::Back, elements))
    }

    /// Adds `elements` at `end` one after another, but only to a list that exists. Returns the new
    /// length, or `None` if the key is absent. Takes O(M) time for M elements.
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
    /// use keyloft::End;
    ///
    /// let cached = store.list("timeline");
    /// assert_eq!(cached.push_if_exists(End::Front, ["post"])?, None);
    /// assert!(!cached.exists()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LPUSHX", alias = "RPUSHX")]
    pub fn push_if_exists(
        &self,
        end: End,
        elements: impl IntoIterator<Item: Encode<T>>,
    ) -> Result<Option<usize>> {
        with_encoded(elements, |elements| self.push_bytes_if_exists(end, elements))
    }

    #[inline]
    pub(crate) fn push_bytes_if_exists(
        &self,
        end: End,
        elements: &[&[u8]],
    ) -> Result<Option<usize>> {
        self.open(|slot| slot.exists().then(|| push(slot, end, elements)).transpose())
    }

    #[inline]
    pub(crate) fn push_bytes(&self, end: End, elements: &[&[u8]]) -> Result<usize> {
        match elements {
            [element] => self.writing(|key| push_one(key, end, element)),
            _ => self.open(|slot| push(slot, end, elements)),
        }
    }

    /// Removes and returns the first element, or `None` if the key is absent. Takes O(1) amortized
    /// time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list. [`Error::Decode`] carries
    /// whatever was removed but could not be decoded.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let jobs = store.list("jobs");
    /// jobs.push_back("resize")?;
    /// assert_eq!(jobs.pop_front()?.unwrap(), "resize");
    /// assert!(!jobs.exists()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LPOP")]
    #[inline]
    pub fn pop_front(&self) -> Result<Option<T::Item>> {
        T::decode_result(self.pop_value(End::Front))
    }

    /// Removes and returns the last element, or `None` if the key is absent. Takes O(1) amortized
    /// time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list. [`Error::Decode`] carries
    /// whatever was removed but could not be decoded.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let undo = store.list("undo");
    /// undo.push_back_many(["type", "paste"])?;
    /// assert_eq!(undo.pop_back()?.unwrap(), "paste");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "RPOP")]
    #[inline]
    pub fn pop_back(&self) -> Result<Option<T::Item>> {
        T::decode_result(self.pop_value(End::Back))
    }

    /// Removes and returns up to `count` elements from the front. Takes O(`count`) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list. [`Error::Decode`] carries
    /// whatever was removed but could not be decoded.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let jobs = store.list("jobs");
    /// jobs.push_back_many(["resize", "mail"])?;
    /// assert_eq!(jobs.pop_front_many(10)?, ["resize", "mail"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LPOP")]
    pub fn pop_front_many(&self, count: usize) -> Result<Vec<T::Item>> {
        decode_removed::<T>(self.pop_values(End::Front, count)?.unwrap_or_default())
    }

    /// Removes and returns up to `count` elements from the back, the last one first. Takes
    /// O(`count`) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list. [`Error::Decode`] carries
    /// whatever was removed but could not be decoded.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let undo = store.list("undo");
    /// undo.push_back_many(["type", "cut", "paste"])?;
    /// assert_eq!(undo.pop_back_many(2)?, ["paste", "cut"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "RPOP")]
    pub fn pop_back_many(&self, count: usize) -> Result<Vec<T::Item>> {
        decode_removed::<T>(self.pop_values(End::Back, count)?.unwrap_or_default())
    }

    #[inline]
    pub(crate) fn pop_value(&self, end: End) -> Result<Option<Value>> {
        self.writing(|key| pop_one(key, end))
    }

    /// Returns `None` if the key is absent.
    #[inline]
    pub(crate) fn pop_values(&self, end: End, count: usize) -> Result<Option<Vec<Value>>> {
        self.open(|slot| pop_many(slot, end, count))
    }

    /// Pops up to `count` elements from `end` of the first list that exists, of this one and
    /// `others`. Returns its key and the elements, or `None` if all are absent. Takes O(K +
    /// `count`) time for K keys.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the first key that exists holds something other than a list.
    /// [`Error::Decode`] carries whatever was removed but could not be decoded.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.list("later").push_back("mail")?;
    /// let popped = store.list("urgent").pop_any(["later"], keyloft::End::Front, 1)?;
    /// assert_eq!(popped, Some(("later".into(), vec!["mail".into()])));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LMPOP")]
    pub fn pop_any(
        &self,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
        end: End,
        count: usize,
    ) -> Result<Option<(Value, Vec<T::Item>)>> {
        let popped = self.source().lock_named(&[self.id()], others, |locked, keys| {
            pop_first(locked, keys.iter().copied(), end, count)
        })?;
        decode_popped::<T>(popped)
    }

    /// Pops an element from the `from` end and pushes it at the `to` end of `destination`, in one
    /// step. Returns it, or `None` if this key is absent. Takes O(1) amortized time.
    ///
    /// If `destination` is this key, the list rotates.
    ///
    /// This makes a queue reliable: a job stays in a list of those being worked on until
    /// [`remove`](ListRef::remove) acknowledges it. That compares bytes, and a value need not
    /// encode the same way twice. So move and remove a plain [`Value`], and
    /// [`decode`](Value::decode) it in between.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if a key holds something other than a list. [`Error::OutOfMemory`] if
    /// the store is full. [`Error::Decode`] carries an element that was moved but could not be
    /// decoded.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// use keyloft::End;
    ///
    /// store.list("jobs").push_back("resize")?;
    /// let job = store.list("jobs").move_to("working", End::Front, End::Back)?.unwrap();
    /// assert!(store.list("working").remove(&job)?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LMOVE", alias = "RPOPLPUSH")]
    pub fn move_to(
        &self,
        destination: impl AsRef<[u8]>,
        from: End,
        to: End,
    ) -> Result<Option<T::Item>> {
        let keys = [self.id(), self.source().id(destination.as_ref())];
        let moved = self.source().lock_keys(&keys, |locked| move_one(locked, keys, from, to))?;
        decode_found::<T>(moved)
    }
}

fn push_one(key: &mut RawKey<'_>, end: End, element: &[u8]) -> Result<usize> {
    let pushed =
        key.edit_fast(|list: InPlace<'_, List>, rules| list.push(end, element, &rules.limits));
    pushed.map_or_else(|| push_one_slow(key, end, element), Ok)
}

#[inline(never)]
fn push_one_slow(key: &mut RawKey<'_>, end: End, element: &[u8]) -> Result<usize> {
    if let Some(len) = key.restart_queue_fast(end, |list: InPlace<'_, List>, rules| {
        list.push(end, element, &rules.limits)
    }) {
        return Ok(len);
    }
    let elements = &[element];
    key.write_to_inlined(growth(elements), |list, edit| push_all(list, edit, end, elements))
}

fn push(slot: &mut Slot<'_>, end: End, elements: &[&[u8]]) -> Result<usize> {
    slot.write_to(growth(elements), |list, edit| push_all(list, edit, end, elements))
}

#[inline]
fn growth(elements: &[&[u8]]) -> usize {
    elements.iter().map(|element| element.len() + 1).sum()
}

#[inline(always)]
fn push_all(list: &mut List, edit: &mut Edit<'_>, end: End, elements: &[&[u8]]) -> Result<usize> {
    for element in elements {
        check_len(&edit.rules.limits, element)?;
    }
    if let [first, ..] = elements {
        if matches!(list, List::Packed(_)) && edit.is_queue() {
            list.open(end, first);
        }
        list.push(end, elements, edit.rules.limits.list);
        announce_push(edit, end);
    }
    Ok(list.len())
}

fn pop_one(key: &mut RawKey<'_>, end: End) -> Result<Option<Value>> {
    let mut is_emptied = false;
    let popped = key.edit_fast(|list: InPlace<'_, List>, rules| {
        list.pop(end, rules.limits.list, &mut is_emptied)
    });
    match popped {
        Some(value) if !is_emptied => Ok(Some(value)),
        popped => pop_one_slow(key, end, popped),
    }
}

/// Pops, unless the last element has been `popped` already and only the key is left to go.
#[inline(never)]
fn pop_one_slow(key: &mut RawKey<'_>, end: End, popped: Option<Value>) -> Result<Option<Value>> {
    if popped.is_some() {
        key.open().delete();
        return Ok(popped);
    }
    key.edit_inlined(|list: &mut List, edit| {
        announce_pop(edit, end);
        Ok(list.pop(end, edit.rules.limits.list))
    })
}

fn pop_many(slot: &mut Slot<'_>, end: End, count: usize) -> Result<Option<Vec<Value>>> {
    slot.edit(|list: &mut List, edit| {
        if count > 0 {
            announce_pop(edit, end);
        }
        Ok(list.pop_many(end, count, edit.rules.limits.list))
    })
}

#[inline]
pub(super) fn announce_push(edit: &mut Edit<'_>, end: End) {
    edit.announce(Event::list(if end == End::Front { "lpush" } else { "rpush" }));
}

#[inline]
pub(super) fn announce_pop(edit: &mut Edit<'_>, end: End) {
    edit.note_pop();
    edit.announce(Event::list(if end == End::Front { "lpop" } else { "rpop" }));
}

/// A key, and what was popped from it.
pub(crate) type Popped = (Value, Vec<Value>);

/// Pops from the first of `keys` that exists.
pub(crate) fn pop_first<'k>(
    locked: &Locked<'_>,
    keys: impl IntoIterator<Item = KeyId<'k>>,
    end: End,
    count: usize,
) -> Result<Option<Popped>> {
    for key in keys {
        let taken = Taken::begin(locked.scope, key, end)?;
        if let Some(elements) = locked.open_key(key, |slot| pop_many(slot, end, count))? {
            if let Some(taken) = taken {
                taken.popped(locked.scope, &elements);
            }
            return Ok(Some((key.name.into(), elements)));
        }
    }
    Ok(None)
}

pub(crate) fn decode_popped<T: Codec>(
    popped: Option<Popped>,
) -> Result<Option<(Value, Vec<T::Item>)>> {
    popped.map(|(key, elements)| Ok((key, decode_removed::<T>(elements)?))).transpose()
}

/// Pops one element for a blocking command.
#[inline]
pub(crate) fn pop_undoably(locked: &Locked<'_>, key: &[u8], end: End) -> Result<Option<Value>> {
    if !locked.scope.is_undoable() {
        return locked.list(key).pop_value(end);
    }
    Ok(pop_first(locked, [locked.id(key)], end, 1)?.and_then(|(_, mut elements)| elements.pop()))
}

pub(super) fn move_one(
    locked: &Locked<'_>,
    keys: [KeyId<'_>; 2],
    from: End,
    to: End,
) -> Result<Option<Value>> {
    let Some(taken) = Taken::begin(locked.scope, keys[0], from)? else {
        return pop_and_push(locked, keys, from, to);
    };
    let moved = pop_and_push(locked, keys, from, to)?;
    Ok(moved.inspect(|element| taken.moved(locked.scope, element, keys[1], to)))
}

fn pop_and_push(
    locked: &Locked<'_>,
    [source, destination]: [KeyId<'_>; 2],
    from: End,
    to: End,
) -> Result<Option<Value>> {
    if source == destination {
        return locked.open_key(source, |slot| rotate(slot, from, to));
    }
    let peek = |slot: &mut Slot<'_>| Ok(slot.view::<List>()?.and_then(|list| list.peek(from)));
    let Some(element) = locked.open_key(source, peek)? else { return Ok(None) };
    // The push comes first because only it can fail, and Redis announces it first too.
    locked.hold_to_write(destination, |key| push_one(key, to, &element))?;
    locked.hold_to_write(source, |key| pop_one(key, from))?;
    Ok(Some(element))
}

/// One edit, so that a list of one element is not deleted on the way.
fn rotate(slot: &mut Slot<'_>, from: End, to: End) -> Result<Option<Value>> {
    slot.edit(|list: &mut List, edit| {
        let limit = edit.rules.limits.list;
        let element = list.pop(from, limit);
        list.push(to, &[&element], limit);
        announce_push(edit, to);
        announce_pop(edit, from);
        Ok(element)
    })
}
