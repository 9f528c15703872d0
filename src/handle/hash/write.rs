//! Setting and removing a hash's fields.

use std::time::Duration;

use smallvec::SmallVec;

use super::deadline::{HEXPIRE, resolve};
use super::{HashRef, decode_taken, with_names};
use crate::error::{Error, Result};
use crate::handle::codec::decode_found;
use crate::handle::{Bytes, Codec, Encode, Expiry, Source};
use crate::keyspace::{Edit, Event, RawKey};
use crate::number::{self, LongDouble};
use crate::object::hash::Hash;
use crate::object::{Collection, NewDeadline, Rules};
use crate::value::Value;

const HSET: Event = Event::hash("hset");
pub(super) const HDEL: Event = Event::hash("hdel");

/// A field and its value, as bytes.
type Pair<'a> = [&'a [u8]; 2];

/// When [`HashRef::insert_many_if`] writes. It sets all of its fields, or none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FieldsIf {
    /// In any case.
    #[default]
    Always,
    /// Only if none of the fields exists.
    #[doc(alias = "FNX")]
    AllAbsent,
    /// Only if all of the fields exist.
    #[doc(alias = "FXX")]
    AllPresent,
}

impl<T: Codec, S: Source> HashRef<'_, T, S> {
    /// Sets a field, with no deadline, and returns whether it is new. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`], or [`Error::TooLarge`] for a field or value past 512 MiB.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// assert!(user.insert("age", 31)?);
    /// assert!(!user.insert("age", 32)?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HSET")]
    #[inline]
    pub fn insert(&self, field: impl AsRef<[u8]>, value: impl Encode<T>) -> Result<bool> {
        let (name, value) = (field.as_ref(), &*value.encode()?);
        self.writing(|key| insert(key, name, value))
    }

    /// Sets fields, with no deadlines, and returns how many are new. Takes O(1) time for each.
    ///
    /// # Errors
    ///
    /// As for [`insert`](HashRef::insert). Then no field is set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// assert_eq!(user.insert_many([("name", "Mina"), ("city", "Oslo")])?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HSET", alias = "HMSET")]
    pub fn insert_many(
        &self,
        entries: impl IntoIterator<Item = (impl AsRef<[u8]>, impl Encode<T>)>,
    ) -> Result<usize> {
        with_pairs(entries, |pairs| self.insert_pairs(pairs))
    }

    #[inline]
    pub(crate) fn insert_pairs(&self, pairs: &[Pair<'_>]) -> Result<usize> {
        self.writing(|key| insert_pairs(key, pairs))
    }

    /// Sets a field unless it exists, and returns whether it did so. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// As for [`insert`](HashRef::insert).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// assert!(!user.insert_if_absent("city", "Lima")?);
    /// assert_eq!(user.get("city")?.unwrap(), "Oslo");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HSETNX")]
    pub fn insert_if_absent(&self, field: impl AsRef<[u8]>, value: impl Encode<T>) -> Result<bool> {
        let pair = [field.as_ref(), &value.encode()?];
        self.insert_pairs_if(&[pair], FieldsIf::AllAbsent, Expiry::Never)
    }

    /// Sets a field that expires after `ttl`. Takes O(log N) time at most.
    ///
    /// # Errors
    ///
    /// As for [`insert`](HashRef::insert), and [`Error::InvalidExpiry`] if `ttl` is zero or ends
    /// after the year 4199.
    ///
    /// # Examples
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert_with_ttl("token", "secret", Duration::from_secs(60))?;
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HSETEX")]
    pub fn insert_with_ttl(
        &self,
        field: impl AsRef<[u8]>,
        value: impl Encode<T>,
        ttl: Duration,
    ) -> Result<()> {
        if ttl.is_zero() {
            return Err(Error::InvalidExpiry);
        }
        let pair = [field.as_ref(), &value.encode()?];
        self.insert_pairs_if(&[pair], FieldsIf::Always, ttl.into()).map(drop)
    }

    /// Sets fields and their deadline, if `condition` holds, and returns whether it did hold. A
    /// time that has passed removes them. Takes O(log N) time at most for each.
    ///
    /// # Errors
    ///
    /// As for [`insert`](HashRef::insert), and [`Error::InvalidExpiry`] for a deadline after the
    /// year 4199.
    ///
    /// # Examples
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// use keyloft::FieldsIf::AllPresent;
    ///
    /// let ttl = Duration::from_secs(60);
    /// assert!(!user.insert_many_if([("city", "Lima"), ("zip", "15001")], AllPresent, ttl)?);
    /// assert!(user.insert_many_if([("city", "Lima")], AllPresent, ttl)?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HSETEX")]
    pub fn insert_many_if(
        &self,
        entries: impl IntoIterator<Item = (impl AsRef<[u8]>, impl Encode<T>)>,
        condition: FieldsIf,
        expiry: impl Into<Expiry>,
    ) -> Result<bool> {
        with_pairs(entries, |pairs| self.insert_pairs_if(pairs, condition, expiry.into()))
    }

    #[inline]
    pub(crate) fn insert_pairs_if(
        &self,
        pairs: &[Pair<'_>],
        condition: FieldsIf,
        expiry: Expiry,
    ) -> Result<bool> {
        self.writing(|key| insert_pairs_if(key, pairs, condition, expiry))
    }

    /// Adds `amount` to the integer in a field, and returns the sum. An absent field counts as 0.
    /// Its deadline stays. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`], [`Error::NotAnInteger`] or [`Error::Overflow`].
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// assert_eq!(user.incr_by("followers", 10)?, 10);
    /// assert_eq!(user.incr_by("followers", -1)?, 9);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HINCRBY")]
    #[inline]
    pub fn incr_by(&self, field: impl AsRef<[u8]>, amount: i64) -> Result<i64> {
        let name = field.as_ref();
        self.writing(|key| incr_by(key, name, amount))
    }

    /// Adds `amount` to the number in a field, and returns the sum. An absent field counts as 0.
    /// Its deadline stays. Takes O(1) time.
    ///
    /// As in Redis, the sum is worked out in 80 bits and stored with up to 17 decimals.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`], [`Error::NotAFloat`], or [`Error::NotFinite`] if the sum would be
    /// infinite.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.incr_by_float("balance", 0.1)?;
    /// assert_eq!(user.incr_by_float("balance", 0.2)?, 0.3);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HINCRBYFLOAT")]
    pub fn incr_by_float(&self, field: impl AsRef<[u8]>, amount: f64) -> Result<f64> {
        let amount = LongDouble::from_f64(amount).ok_or(Error::NotAFloat)?;
        self.incr_by_long_double(field.as_ref(), amount)?.parse()
    }

    /// Returns the sum as it is stored.
    #[inline]
    pub(crate) fn incr_by_long_double(&self, name: &[u8], amount: LongDouble) -> Result<Value> {
        self.writing(|key| incr_by_long_double(key, name, amount))
    }

    /// Removes a field, and returns whether it existed. Takes O(1) time.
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
    /// assert!(user.remove("city")?);
    /// assert!(!user.exists()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HDEL")]
    #[inline]
    pub fn remove(&self, field: impl AsRef<[u8]>) -> Result<bool> {
        Ok(self.remove_names(&[field.as_ref()])? > 0)
    }

    /// Removes fields, and returns how many existed. Takes O(1) time for each.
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
    /// assert_eq!(user.remove_many(["city", "age"])?, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HDEL")]
    pub fn remove_many(&self, fields: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<usize> {
        with_names(fields, |names| self.remove_names(names))
    }

    /// Removes a field and returns its value, or `None` if it is absent. Takes O(1) time.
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
    /// assert_eq!(user.take("city")?.unwrap(), "Oslo");
    /// assert_eq!(user.take("city")?, None);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HGETDEL")]
    #[inline]
    pub fn take(&self, field: impl AsRef<[u8]>) -> Result<Option<T::Item>> {
        let (name, mut taken) = (field.as_ref(), None);
        self.writing(|key| remove_many(key, &[name], Some(&mut |value| taken = value)))?;
        decode_found::<T>(taken)
    }

    /// Removes fields and returns their values, with `None` for an absent one. Takes O(1) time
    /// for each.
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
    /// assert_eq!(user.take_many(["city", "age"])?, [Some("Oslo".into()), None]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HGETDEL")]
    pub fn take_many(
        &self,
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<Option<T::Item>>> {
        decode_taken::<T>(with_names(fields, |names| self.take_each(names))?)
    }

    #[inline]
    pub(crate) fn take_each<R: From<Option<Value>>>(&self, names: &[&[u8]]) -> Result<Vec<R>> {
        let mut taken = Vec::with_capacity(names.len());
        self.writing(|key| remove_many(key, names, Some(&mut |value| taken.push(value.into()))))?;
        taken.resize_with(names.len(), || None.into());
        Ok(taken)
    }

    /// Returns how many of the fields existed.
    #[inline]
    pub(crate) fn remove_names(&self, names: &[&[u8]]) -> Result<usize> {
        match names {
            [name] => self.writing(|key| remove_one(key, name)),
            _ => self.writing(|key| remove_many(key, names, None)),
        }
    }
}

/// Sets every field or none, and returns how many are new.
fn insert_all(
    hash: &mut Hash,
    edit: &mut Edit<'_>,
    pairs: &[Pair<'_>],
    deadline: NewDeadline,
) -> Result<usize> {
    let longest = pairs.as_flattened().iter().map(|bytes| bytes.len()).max();
    let Some(longest) = longest else { return Ok(0) };
    edit.rules.limits.check_len(longest)?;
    // Redis: the arguments count towards the upgrade, even if some name the same field.
    hash.expect_fields(pairs.len(), edit.rules);
    let is_due =
        matches!(deadline, NewDeadline::At(deadline_ms) if edit.now.has_reached(deadline_ms));
    let mut added = 0;
    for [name, value] in pairs {
        added += usize::from(hash.insert(name, value, deadline, edit.rules));
        // Redis: a field that is already due counts towards the upgrade until the next one comes.
        if is_due {
            hash.remove(name);
        }
        edit.note_field(name);
    }
    edit.announce(HSET);
    Ok(added)
}

#[inline]
fn size_of_pairs(pairs: &[Pair<'_>]) -> usize {
    /// About what a field takes in a table, besides its name and value.
    const FIELD_OVERHEAD: usize = 12;

    let lens = pairs.as_flattened().iter().map(|bytes| bytes.len());
    lens.fold(pairs.len() * FIELD_OVERHEAD, usize::saturating_add)
}

/// Collects and encodes a caller's entries before any lock is taken, and lends them to `then`.
#[inline]
fn with_pairs<T, R>(
    entries: impl IntoIterator<Item = (impl AsRef<[u8]>, impl Encode<T>)>,
    then: impl FnOnce(&[Pair<'_>]) -> Result<R>,
) -> Result<R> {
    let entries: SmallVec<[_; 8]> = entries.into_iter().collect();
    let values: SmallVec<[Bytes<'_>; 8]> =
        entries.iter().map(|(_, value)| value.encode()).collect::<Result<_>>()?;
    let pairs = entries.iter().zip(&values).map(|((name, _), value)| [name.as_ref(), value]);
    then(&pairs.collect::<SmallVec<[_; 8]>>())
}

fn insert(key: &mut RawKey<'_>, name: &[u8], value: &[u8]) -> Result<bool> {
    let overwrite = |_, pack: &mut [u8], rules: &Rules| {
        Hash::overwrite_packed(pack, name, value, &rules.limits).then_some(false)
    };
    key.overwrite_or_write_to(name.len() + value.len(), overwrite, |hash: &mut Hash, edit| {
        edit.rules.limits.check_len(name.len().max(value.len()))?;
        let is_new = hash.insert(name, value, NewDeadline::Never, edit.rules);
        edit.note_field(name);
        edit.announce(HSET);
        Ok(is_new)
    })
}

fn insert_pairs(key: &mut RawKey<'_>, pairs: &[Pair<'_>]) -> Result<usize> {
    key.write_to(size_of_pairs(pairs), |hash, edit| {
        insert_all(hash, edit, pairs, NewDeadline::Never)
    })
}

fn insert_pairs_if(
    key: &mut RawKey<'_>,
    pairs: &[Pair<'_>],
    condition: FieldsIf,
    expiry: Expiry,
) -> Result<bool> {
    let deadlines = if matches!(expiry, Expiry::Never | Expiry::Keep) { 0 } else { pairs.len() };
    let growth = size_of_pairs(pairs) + deadlines * super::deadline::DEADLINE_BYTES;
    key.write_to(growth, |hash: &mut Hash, edit| {
        let deadline = resolve(expiry, edit.now)?;
        let exists = |[name, _]: &Pair<'_>| hash.view().get(name).is_some();
        let holds = match condition {
            FieldsIf::Always => true,
            FieldsIf::AllAbsent => !pairs.iter().any(exists),
            FieldsIf::AllPresent => pairs.iter().all(exists),
        };
        if !holds || pairs.is_empty() {
            return Ok(holds);
        }
        let is_new = hash.should_delete_key();
        insert_all(hash, edit, pairs, deadline)?;
        if let NewDeadline::At(_) = deadline {
            pairs.iter().for_each(|[name, _]| edit.note_field(name));
        }
        match deadline {
            NewDeadline::At(deadline_ms) if edit.now.has_reached(deadline_ms) => {
                edit.announce(HDEL);
                if is_new {
                    // The key is never stored, so the keyspace has no removal to announce.
                    edit.announce(Event::DEL);
                }
            }
            NewDeadline::At(_) => edit.announce(HEXPIRE),
            NewDeadline::Keep | NewDeadline::Never => {}
        }
        Ok(true)
    })
}

/// Gives a field the number that `next` makes of its present one, and returns that.
fn update(
    key: &mut RawKey<'_>,
    name: &[u8],
    event: Event,
    next: impl FnOnce(&[u8]) -> Result<Value>,
) -> Result<Value> {
    key.write_to(name.len() + size_of::<Value>(), |hash: &mut Hash, edit| {
        edit.rules.limits.check_len(name.len())?;
        let value = next(hash.view().get(name).map_or(b"0", |field| field.value))?;
        hash.insert(name, &value, NewDeadline::Keep, edit.rules);
        edit.note_field(name);
        edit.announce(event);
        Ok(value)
    })
}

fn incr_by(key: &mut RawKey<'_>, name: &[u8], amount: i64) -> Result<i64> {
    let mut sum = 0;
    update(key, name, Event::hash("hincrby"), |old| {
        let old = number::parse_i64(old).ok_or(Error::NotAnInteger)?;
        sum = old.checked_add(amount).ok_or(Error::Overflow)?;
        Ok(sum.into())
    })?;
    Ok(sum)
}

fn incr_by_long_double(key: &mut RawKey<'_>, name: &[u8], amount: LongDouble) -> Result<Value> {
    update(key, name, Event::hash("hincrbyfloat"), |old| {
        let old = LongDouble::parse(old).ok_or(Error::NotAFloat)?;
        Ok(old.checked_add(amount).ok_or(Error::NotFinite)?.format())
    })
}

fn remove_one(key: &mut RawKey<'_>, name: &[u8]) -> Result<usize> {
    let removed =
        key.edit_inlined(|hash: &mut Hash, edit| Ok(remove_all(hash, edit, &[name], None)));
    Ok(removed?.unwrap_or(0))
}

/// If the key exists, `take` gets each field's value as that is removed.
fn remove_many(
    key: &mut RawKey<'_>,
    names: &[&[u8]],
    take: Option<&mut dyn FnMut(Option<Value>)>,
) -> Result<usize> {
    Ok(key.edit(|hash, edit| Ok(remove_all(hash, edit, names, take)))?.unwrap_or(0))
}

#[inline(always)]
fn remove_all(
    hash: &mut Hash,
    edit: &mut Edit<'_>,
    names: &[&[u8]],
    mut take: Option<&mut dyn FnMut(Option<Value>)>,
) -> usize {
    let mut removed = 0;
    for name in names {
        let existed = match &mut take {
            None => hash.remove(name),
            Some(take) => {
                let value = hash.take(name);
                let existed = value.is_some();
                take(value);
                existed
            }
        };
        if existed {
            removed += 1;
            edit.note_field(name);
        }
    }
    if removed > 0 {
        edit.announce(HDEL);
    }
    removed
}
