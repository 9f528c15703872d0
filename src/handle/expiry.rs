//! Saying when something expires, and being told.

use std::time::{Duration, SystemTime};

use crate::clock::{self, Now};
use crate::error::{Error, Result};
use crate::keyspace::NewDeadline;

/// When a key or a field is to expire. A `Duration`, a `SystemTime` or `None` converts into one.
///
/// Deadlines are whole milliseconds, and a TTL is rounded up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Expiry {
    /// Not at all. Any deadline is removed.
    #[default]
    #[doc(alias = "PERSIST")]
    Never,
    /// Whenever it was going to.
    #[doc(alias = "KEEPTTL")]
    Keep,
    /// So long from now.
    After(Duration),
    /// At this time on the store's clock.
    At(SystemTime),
    /// So many milliseconds after 1970.
    AtUnixMillis(i64),
}

impl From<Duration> for Expiry {
    #[inline]
    fn from(ttl: Duration) -> Self {
        Self::After(ttl)
    }
}

/// `None` is [`Expiry::Never`].
impl From<Option<Duration>> for Expiry {
    #[inline]
    fn from(ttl: Option<Duration>) -> Self {
        ttl.map_or(Self::Never, Self::After)
    }
}

impl From<SystemTime> for Expiry {
    #[inline]
    fn from(deadline: SystemTime) -> Self {
        Self::At(deadline)
    }
}

impl Expiry {
    /// The deadline, which may already have passed.
    #[inline(always)]
    pub(crate) fn resolve(self, now: &Now<'_>) -> Result<NewDeadline> {
        let deadline_ms = match self {
            Self::Never => return Ok(NewDeadline::Never),
            Self::Keep => return Ok(NewDeadline::Keep),
            Self::After(ttl) => clock::to_ms(ttl).and_then(|ms| ms.checked_add(now.unix_ms())),
            Self::At(time) => clock::to_unix_ms(time),
            Self::AtUnixMillis(unix_ms) => Some(unix_ms),
        };
        deadline_ms.map(NewDeadline::At).ok_or_else(|| Error::InvalidExpiry)
    }

    /// Like [`Expiry::resolve`], for the calls that take a TTL of zero to be a mistake.
    #[inline(always)]
    pub(crate) fn resolve_positive(self, now: &Now<'_>) -> Result<NewDeadline> {
        match self {
            Self::After(Duration::ZERO) => Err(Error::InvalidExpiry),
            _ => self.resolve(now),
        }
    }
}

/// When a new deadline replaces the present one. Having none counts as the latest of all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExpireIf {
    /// In any case.
    #[default]
    Always,
    /// Only if there is no deadline.
    #[doc(alias = "NX")]
    Unset,
    /// Only if there is a deadline.
    #[doc(alias = "XX")]
    Set,
    /// Only if the new deadline is later.
    #[doc(alias = "GT")]
    Later,
    /// Only if the new deadline is sooner.
    #[doc(alias = "LT")]
    Sooner,
    /// Only if there is a deadline, and the new one is sooner.
    SetAndSooner,
}

impl ExpireIf {
    pub(crate) fn allows(self, old_ms: Option<i64>, new_ms: i64) -> bool {
        match self {
            Self::Always => true,
            Self::Unset => old_ms.is_none(),
            Self::Set => old_ms.is_some(),
            Self::Later => old_ms.is_some_and(|old_ms| new_ms > old_ms),
            Self::Sooner => old_ms.is_none_or(|old_ms| new_ms < old_ms),
            Self::SetAndSooner => old_ms.is_some_and(|old_ms| new_ms < old_ms),
        }
    }
}

/// How long a key or a field has left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ttl {
    /// It does not exist.
    Missing,
    /// It has no deadline.
    Never,
    /// It expires after this long.
    In(Duration),
}

/// When a key or a field expires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deadline {
    /// It does not exist.
    Missing,
    /// It has no deadline.
    Never,
    /// It expires at this time on the store's clock. A deadline too far off for this platform's
    /// `SystemTime` is given as the last time that it holds.
    At(SystemTime),
}

impl Ttl {
    /// Returns the time left, or `None` if there is no deadline or nothing to expire.
    ///
    /// # Examples
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let store = keyloft::Store::builder().clock(keyloft::ManualClock::new()).build();
    /// let ban = store.string("ban:mina");
    /// assert_eq!(ban.ttl()?.remaining(), None);
    /// ban.set_with_ttl("spam", Duration::from_secs(60))?;
    /// assert_eq!(ban.ttl()?.remaining(), Some(Duration::from_secs(60)));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[must_use]
    pub fn remaining(self) -> Option<Duration> {
        match self {
            Self::In(left) => Some(left),
            Self::Missing | Self::Never => None,
        }
    }

    /// `found` is `None` for what is missing, and otherwise its deadline.
    pub(crate) fn new(found: Option<Option<i64>>, now: &Now<'_>) -> Self {
        match found {
            None => Self::Missing,
            Some(None) => Self::Never,
            Some(Some(deadline_ms)) => Self::In(Duration::from_millis(
                deadline_ms.abs_diff(now.unix_ms().min(deadline_ms)),
            )),
        }
    }
}

impl Deadline {
    /// `found` is `None` for what is missing, and otherwise its deadline.
    pub(crate) fn new(found: Option<Option<i64>>) -> Self {
        match found {
            None => Self::Missing,
            Some(None) => Self::Never,
            Some(Some(deadline_ms)) => Self::At(clock::from_unix_ms(deadline_ms)),
        }
    }
}
