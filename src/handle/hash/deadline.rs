//! The deadlines of a hash's fields.

use super::write::HDEL;
use super::{HashRef, decode_taken, with_names};
use crate::clock::Now;
use crate::error::{Error, Result};
use crate::handle::{Codec, Deadline, ExpireIf, Expiry, Source, Ttl};
use crate::keyspace::{Event, Slot};
use crate::object::hash::{Field, Hash, MAX_DEADLINE_MS};
use crate::object::{Collection, NewDeadline};
use crate::value::Value;

pub(super) const HEXPIRE: Event = Event::hash("hexpire");
const HPERSIST: Event = Event::hash("hpersist");

/// What became of a field that was to get another deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldExpiry {
    /// It does not exist.
    Missing,
    /// The condition did not hold, or there was nothing to change.
    Unchanged,
    /// It has the new deadline, or no longer has one.
    Changed,
    /// The deadline had passed, so the field is gone.
    Removed,
}

impl FieldExpiry {
    fn took_effect(self) -> bool {
        matches!(self, Self::Changed | Self::Removed)
    }
}

impl<T: Codec, S: Source> HashRef<'_, T, S> {
    /// Sets when a field expires, and returns whether it exists. Takes O(log N) time at most.
    ///
    /// A TTL of zero, or a time that has passed, removes the field. Setting the field again
    /// removes its deadline; adding to it does not.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`], or [`Error::InvalidExpiry`] for a deadline after the year 4199.
    ///
    /// # Examples
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// assert!(user.expire_field("city", Duration::from_secs(60))?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HEXPIRE", alias = "HPEXPIRE", alias = "HEXPIREAT", alias = "HPEXPIREAT")]
    pub fn expire_field(&self, field: impl AsRef<[u8]>, when: impl Into<Expiry>) -> Result<bool> {
        Ok(self.expire_fields([field], when, ExpireIf::Always)?[0] != FieldExpiry::Missing)
    }

    /// Like [`expire_field`](HashRef::expire_field), for each field of which `condition` holds.
    /// Returns what became of each.
    ///
    /// # Errors
    ///
    /// As for [`expire_field`](HashRef::expire_field).
    ///
    /// # Examples
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// use keyloft::{ExpireIf, FieldExpiry};
    ///
    /// let done = user.expire_fields(["city", "age"], Duration::from_secs(60), ExpireIf::Unset)?;
    /// assert_eq!(done, [FieldExpiry::Changed, FieldExpiry::Missing]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HEXPIRE", alias = "HPEXPIRE", alias = "HEXPIREAT", alias = "HPEXPIREAT")]
    pub fn expire_fields(
        &self,
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
        when: impl Into<Expiry>,
        condition: ExpireIf,
    ) -> Result<Vec<FieldExpiry>> {
        let when = when.into();
        with_names(fields, |names| self.expire_each(names, when, condition, |outcome| outcome))
    }

    #[inline]
    pub(crate) fn expire_each<R>(
        &self,
        names: &[&[u8]],
        when: Expiry,
        condition: ExpireIf,
        report: impl Fn(FieldExpiry) -> R,
    ) -> Result<Vec<R>> {
        let change =
            Change { when, condition, upgrades: !matches!(when, Expiry::Keep | Expiry::Never) };
        self.change_deadlines(names, change, |_| (), |outcome, _| report(outcome))
    }

    /// Removes a field's deadline, and returns whether it had one. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a hash.
    ///
    /// # Examples
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert_with_ttl("token", "secret", Duration::from_secs(60))?;
    /// assert!(user.persist_field("token")?);
    /// assert!(!user.persist_field("token")?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HPERSIST")]
    pub fn persist_field(&self, field: impl AsRef<[u8]>) -> Result<bool> {
        Ok(self.persist_fields([field])?[0].took_effect())
    }

    /// Removes the deadlines of fields, and returns what became of each. Takes O(1) time for each.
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
    /// assert_eq!(user.persist_fields(["city"])?, [keyloft::FieldExpiry::Unchanged]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HPERSIST")]
    pub fn persist_fields(
        &self,
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<FieldExpiry>> {
        self.expire_fields(fields, Expiry::Never, ExpireIf::Always)
    }

    /// Returns a field's value and sets when it expires, as
    /// [`expire_field`](HashRef::expire_field) does. Returns `None` if it is absent.
    ///
    /// # Errors
    ///
    /// As for [`expire_field`](HashRef::expire_field).
    ///
    /// # Examples
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// assert_eq!(user.get_and_expire("city", Duration::from_secs(60))?.unwrap(), "Oslo");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HGETEX")]
    pub fn get_and_expire(
        &self,
        field: impl AsRef<[u8]>,
        when: impl Into<Expiry>,
    ) -> Result<Option<T::Item>> {
        Ok(self.get_and_expire_many([field], when)?.pop().flatten())
    }

    /// Like [`get_and_expire`](HashRef::get_and_expire), for each field.
    ///
    /// # Errors
    ///
    /// As for [`expire_field`](HashRef::expire_field).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// let values = user.get_and_expire_many(["city", "age"], keyloft::Expiry::Never)?;
    /// assert_eq!(values, [Some("Oslo".into()), None]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HGETEX")]
    pub fn get_and_expire_many(
        &self,
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
        when: impl Into<Expiry>,
    ) -> Result<Vec<Option<T::Item>>> {
        let when = when.into();
        decode_taken::<T>(with_names(fields, |names| self.get_and_expire_each(names, when))?)
    }

    #[inline]
    pub(crate) fn get_and_expire_each<R: From<Option<Value>>>(
        &self,
        names: &[&[u8]],
        when: Expiry,
    ) -> Result<Vec<R>> {
        let change = Change { when, condition: ExpireIf::Always, upgrades: when != Expiry::Keep };
        self.change_deadlines(names, change, Field::copy_value, |_, value| value.into())
    }

    /// Returns how long a field has left. Takes O(1) time.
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
    /// assert_eq!(user.field_ttl("city")?, keyloft::Ttl::Never);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HTTL", alias = "HPTTL")]
    pub fn field_ttl(&self, field: impl AsRef<[u8]>) -> Result<Ttl> {
        Ok(self.field_ttls([field])?[0])
    }

    /// Returns how long each field has left. Takes O(1) time for each.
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
    /// use keyloft::Ttl;
    ///
    /// assert_eq!(user.field_ttls(["city", "age"])?, [Ttl::Never, Ttl::Missing]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HTTL", alias = "HPTTL")]
    pub fn field_ttls(&self, fields: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<Ttl>> {
        with_names(fields, |names| self.read_deadlines(names, Ttl::new))
    }

    /// Returns when a field expires. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a hash.
    ///
    /// # Examples
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let store = keyloft::Store::new();
    /// let user = store.hash("user:1");
    /// user.insert("city", "Oslo")?;
    /// let time = std::time::UNIX_EPOCH + Duration::from_secs(4_200_000_000);
    /// user.expire_field("city", time)?;
    /// assert_eq!(user.field_deadline("city")?, keyloft::Deadline::At(time));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HEXPIRETIME", alias = "HPEXPIRETIME")]
    pub fn field_deadline(&self, field: impl AsRef<[u8]>) -> Result<Deadline> {
        Ok(self.field_deadlines([field])?[0])
    }

    /// Returns when each field expires. Takes O(1) time for each.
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
    /// assert_eq!(user.field_deadlines(["city"])?, [keyloft::Deadline::Never]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "HEXPIRETIME", alias = "HPEXPIRETIME")]
    pub fn field_deadlines(
        &self,
        fields: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<Deadline>> {
        with_names(fields, |names| self.read_deadlines(names, |found, _| Deadline::new(found)))
    }

    /// `read` is given `None` for a field that is missing, and otherwise its deadline.
    pub(crate) fn read_deadlines<R>(
        &self,
        names: &[&[u8]],
        read: impl Fn(Option<Option<i64>>, &Now<'_>) -> R,
    ) -> Result<Vec<R>> {
        let mut found = Vec::with_capacity(names.len());
        self.open(|slot| {
            slot.count_lookup();
            slot.touch();
            let hash = slot.view::<Hash>()?;
            for name in names {
                let deadline_ms = hash.and_then(|hash| Some(hash.get(name)?.deadline_ms));
                found.push(read(deadline_ms, slot.now()));
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// For each field, `report` is told what became of it, and what `look` made of it before.
    fn change_deadlines<L, R>(
        &self,
        names: &[&[u8]],
        change: Change,
        look: impl Fn(Field<'_>) -> L,
        report: impl Fn(FieldExpiry, Option<L>) -> R,
    ) -> Result<Vec<R>> {
        let mut reports = Vec::with_capacity(names.len());
        self.open(|slot| {
            let deadline = resolve(change.when, slot.now())?;
            if slot.is_bounded() {
                admit_deadlines(slot, names, deadline)?;
            }
            slot.edit(|hash: &mut Hash, edit| {
                if change.upgrades {
                    hash.expect_deadlines();
                }
                let mut event = None;
                for name in names {
                    let field = hash.view().get(name);
                    let (seen, found) = (field.map(&look), field.map(|field| field.deadline_ms));
                    let outcome = judge(found, deadline, change.condition, edit.now);
                    if outcome == FieldExpiry::Removed {
                        hash.remove(name);
                        event = Some(HDEL);
                    } else if outcome == FieldExpiry::Changed {
                        let deadline_ms = deadline.applied_to(None);
                        hash.set_deadline(name, deadline_ms);
                        event = Some(deadline_ms.map_or(HPERSIST, |_| HEXPIRE));
                    }
                    if outcome.took_effect() {
                        edit.note_field(name);
                    }
                    reports.push(report(outcome, seen));
                }
                if let Some(event) = event {
                    edit.announce(event);
                }
                Ok(())
            })
        })?;
        reports.resize_with(names.len(), || report(FieldExpiry::Missing, None));
        Ok(reports)
    }
}

/// About what a deadline adds to a field, in its entry and in the hash's queue of deadlines.
pub(super) const DEADLINE_BYTES: usize = 24;

/// Only a field's first deadline takes room, so a full store can still change and remove them.
fn admit_deadlines(slot: &mut Slot<'_>, names: &[&[u8]], deadline: NewDeadline) -> Result<()> {
    let (NewDeadline::At(deadline_ms), Some(hash)) = (deadline, slot.view::<Hash>()?) else {
        return Ok(());
    };
    let lacks_one = |name: &&&[u8]| hash.get(name).is_some_and(|field| field.deadline_ms.is_none());
    let count = names.iter().filter(lacks_one).count();
    if count == 0 || slot.now().has_reached(deadline_ms) {
        return Ok(());
    }
    slot.admit(count * DEADLINE_BYTES)
}

/// A new deadline for some fields.
#[derive(Clone, Copy)]
struct Change {
    when: Expiry,
    condition: ExpireIf,
    /// Redis: the call makes a `listpack` a `listpackex`, even if no field gets a deadline.
    upgrades: bool,
}

/// What is to become of a field. `found` is `None` if it is missing, and otherwise its deadline.
fn judge(
    found: Option<Option<i64>>,
    new: NewDeadline,
    condition: ExpireIf,
    now: &Now<'_>,
) -> FieldExpiry {
    let Some(old_ms) = found else { return FieldExpiry::Missing };
    match new {
        NewDeadline::At(new_ms) if !condition.allows(old_ms, new_ms) => FieldExpiry::Unchanged,
        NewDeadline::At(new_ms) if now.has_reached(new_ms) => FieldExpiry::Removed,
        NewDeadline::At(_) => FieldExpiry::Changed,
        NewDeadline::Never if old_ms.is_some() && condition.allows(old_ms, i64::MAX) => {
            FieldExpiry::Changed
        }
        NewDeadline::Never | NewDeadline::Keep => FieldExpiry::Unchanged,
    }
}

/// A field's new deadline, which may already have passed.
pub(super) fn resolve(when: Expiry, now: &Now<'_>) -> Result<NewDeadline> {
    match when.resolve(now)? {
        NewDeadline::At(deadline_ms) if deadline_ms > MAX_DEADLINE_MS => Err(Error::InvalidExpiry),
        deadline => Ok(deadline),
    }
}
