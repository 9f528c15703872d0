//! A key's deadline.

use super::KeyRef;
use crate::error::Result;
use crate::handle::{Deadline, ExpireIf, Expiry, Source, Ttl};
use crate::keyspace::{Event, NewDeadline, RawKey, Slot};
use crate::object::Stored;

impl<S: Source> KeyRef<'_, S> {
    /// Sets when the key expires, and returns whether it exists. Takes O(1) time.
    ///
    /// A TTL of zero, or a time that has passed, deletes the key.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidExpiry`](crate::Error::InvalidExpiry) if the deadline does not fit 64 bits
    /// of milliseconds.
    ///
    /// # Examples
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let store = keyloft::Store::new();
    /// store.string("token").set("secret")?;
    /// assert!(store.key("token").expire(Duration::from_secs(60))?);
    /// assert!(store.key("token").expire(store.now() + Duration::from_secs(90))?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "EXPIRE", alias = "PEXPIRE", alias = "EXPIREAT", alias = "PEXPIREAT")]
    pub fn expire(&self, when: impl Into<Expiry>) -> Result<bool> {
        self.expire_if(when, ExpireIf::Always)
    }

    /// Like [`expire`](KeyRef::expire), if `condition` holds. Returns whether the key exists and
    /// it did hold.
    ///
    /// # Errors
    ///
    /// As for [`expire`](KeyRef::expire).
    ///
    /// # Examples
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use keyloft::ExpireIf;
    /// # let store = keyloft::Store::new();
    /// let calls = store.string("calls");
    /// calls.incr_by(1)?;
    /// assert!(calls.expire_if(Duration::from_secs(60), ExpireIf::Unset)?);
    /// assert!(!calls.expire_if(Duration::from_secs(60), ExpireIf::Unset)?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[inline]
    pub fn expire_if(&self, when: impl Into<Expiry>, condition: ExpireIf) -> Result<bool> {
        let when = when.into();
        self.writing(|key| expire_if(key, when, condition))
    }

    /// Removes the key's deadline, and returns whether it had one. Takes O(1) time.
    ///
    /// # Examples
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let store = keyloft::Store::new();
    /// store.string("token").set_with_ttl("secret", Duration::from_secs(60))?;
    /// assert!(store.key("token").persist()?);
    /// assert_eq!(store.key("token").ttl()?, keyloft::Ttl::Never);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "PERSIST")]
    pub fn persist(&self) -> Result<bool> {
        self.expire_if(Expiry::Never, ExpireIf::Set)
    }

    /// Returns how long the key has left. Takes O(1) time.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    /// use keyloft::{ManualClock, Store, Ttl};
    ///
    /// let store = Store::builder().clock(ManualClock::new()).build();
    /// let token = store.string("token");
    /// assert_eq!(token.ttl()?, Ttl::Missing);
    /// token.set_with_ttl("secret", Duration::from_secs(60))?;
    /// assert_eq!(token.ttl()?, Ttl::In(Duration::from_secs(60)));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "TTL", alias = "PTTL")]
    #[inline]
    pub fn ttl(&self) -> Result<Ttl> {
        self.inspect(|slot| Ttl::new(slot.stored().map(Stored::deadline_ms), slot.now()))
    }

    /// Returns when the key expires. Takes O(1) time.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::{Duration, UNIX_EPOCH};
    /// # let store = keyloft::Store::new();
    ///
    /// let time = UNIX_EPOCH + Duration::from_secs(4_200_000_000);
    /// store.string("token").set("secret")?;
    /// store.key("token").expire(time)?;
    /// assert_eq!(store.key("token").deadline()?, keyloft::Deadline::At(time));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "EXPIRETIME", alias = "PEXPIRETIME")]
    #[inline]
    pub fn deadline(&self) -> Result<Deadline> {
        self.deadline_ms().map(Deadline::new)
    }

    /// `None` if the key is absent. Not every platform's `SystemTime` holds every deadline.
    #[inline]
    pub(crate) fn deadline_ms(&self) -> Result<Option<Option<i64>>> {
        self.inspect(|slot| slot.stored().map(Stored::deadline_ms))
    }
}

fn expire_if(key: &mut RawKey<'_>, when: Expiry, condition: ExpireIf) -> Result<bool> {
    let slot = key.open();
    let deadline = when.resolve(slot.now())?;
    let Some(old_ms) = slot.stored().map(Stored::deadline_ms) else {
        cancel_load_if_past(slot, deadline);
        return Ok(false);
    };
    let new_ms = match deadline {
        NewDeadline::At(new_ms) => new_ms,
        NewDeadline::Never => i64::MAX,
        NewDeadline::Keep => old_ms.unwrap_or(i64::MAX),
    };
    let allowed = condition.allows(old_ms, new_ms);
    if allowed {
        change_deadline(slot, deadline);
    }
    Ok(allowed)
}

/// Changes the deadline of a key that exists, and announces it. One that has passed deletes it.
pub(crate) fn change_deadline(slot: &mut Slot<'_>, deadline: NewDeadline) {
    match deadline {
        NewDeadline::At(deadline_ms) if slot.now().has_reached(deadline_ms) => _ = slot.delete(),
        NewDeadline::At(deadline_ms) => {
            slot.set_deadline(Some(deadline_ms));
            slot.announce(Event::EXPIRE);
        }
        NewDeadline::Never if slot.stored().and_then(Stored::deadline_ms).is_some() => {
            slot.set_deadline(None);
            slot.announce(Event::PERSIST);
        }
        NewDeadline::Never | NewDeadline::Keep => {}
    }
}

/// A deadline that has passed deletes its key, so it wins over a load too. One that is still to come
/// does not, or readers that renew a TTL would keep each other's loads from ever being stored.
pub(crate) fn cancel_load_if_past(slot: &mut Slot<'_>, deadline: NewDeadline) {
    if matches!(deadline, NewDeadline::At(deadline_ms) if slot.now().has_reached(deadline_ms)) {
        slot.cancel_load();
    }
}
