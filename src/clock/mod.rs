//! Where the time of a store or a cache comes from.

mod guarded;
mod manual;
mod now;
mod system;

use std::any::{Any, TypeId};
use std::fmt;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use self::guarded::Guarded;
pub use self::manual::ManualClock;
pub(crate) use self::now::Now;
pub use self::system::SystemClock;
pub(crate) use self::system::{Instant, sleep};

/// The source of time of a store or a cache, for deadlines, idle times and stream ids. What is said
/// of a store here holds for a [`Cache`](crate::Cache) too.
///
/// A store reads its clock while it holds a lock, so a clock must be quick and must not call the
/// store. It may jump either way, but a key that has expired does not come back. In a cache, that
/// holds once the entry has been swept, within a second.
///
/// If it panics, the panic hook reports that, and the store's call finishes with the last time that
/// the clock gave.
///
/// # Examples
///
/// ```
/// use std::time::{Duration, SystemTime};
/// use keyloft::{Clock, Store};
///
/// struct Tomorrow;
///
/// impl Clock for Tomorrow {
///     fn now(&self) -> SystemTime {
///         SystemTime::now() + Duration::from_secs(86_400)
///     }
/// }
///
/// assert!(Store::builder().clock(Tomorrow).build().now() > SystemTime::now());
/// ```
pub trait Clock: Any + Send + Sync {
    /// Returns the exact time.
    fn now(&self) -> SystemTime;

    /// Returns `true` only if `unix_ms`, in milliseconds since 1970, is surely still to come.
    ///
    /// The store asks this before it asks [`now`](Clock::now), so a clock with a quick, rough
    /// reading can spare it the exact one. `false` is always a correct answer.
    fn is_distant(&self, unix_ms: i64) -> bool {
        let _ = unix_ms;
        false
    }

    /// Receives the alarm of a store that uses this clock.
    ///
    /// A clock that jumps should keep it and ring it after each jump. Without that, the store
    /// still never returns an expired key, and notices the rest within a second.
    fn attach(&self, alarm: Alarm) {
        let _ = alarm;
    }
}

/// Lets a [`Clock`] tell a store or a cache that time has jumped. It does not keep that alive.
#[derive(Clone)]
pub struct Alarm(pub(crate) Weak<dyn Sleeper>);

/// What an [`Alarm`] wakes.
pub(crate) trait Sleeper: Send + Sync {
    fn catch_up(&self);
}

impl Alarm {
    /// Has the store finish all that is now due: expiry, events and timeouts.
    ///
    /// Returns `false` if the store is gone, and the alarm can be dropped.
    ///
    /// # Examples
    ///
    /// ```
    /// fn after_a_jump(alarms: &mut Vec<keyloft::Alarm>) {
    ///     alarms.retain(|alarm| alarm.ring());
    /// }
    /// ```
    pub fn ring(&self) -> bool {
        self.0.upgrade().map(|store| store.catch_up()).is_some()
    }
}

impl fmt::Debug for Alarm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Alarm").finish_non_exhaustive()
    }
}

/// The clock as a store keeps it. This crate's own do not panic, and need no guard.
pub(crate) fn shared<C: Clock>(clock: C) -> Arc<dyn Clock> {
    let is_ours =
        [TypeId::of::<SystemClock>(), TypeId::of::<ManualClock>()].contains(&TypeId::of::<C>());
    if is_ours { Arc::new(clock) } else { Arc::new(Guarded::new(clock)) }
}

/// Whole milliseconds since 1970, or `None` if they do not fit.
#[inline]
pub(crate) fn to_unix_ms(time: SystemTime) -> Option<i64> {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_millis().try_into().ok(),
        Err(before) => i64::try_from(before.duration().as_millis()).ok().map(|ms| -ms),
    }
}

/// The time `unix_ms` after 1970, or as near as this platform's `SystemTime` comes. On Windows,
/// that runs from the year 1601 to 30828.
pub(crate) fn from_unix_ms(unix_ms: i64) -> SystemTime {
    // There, `std` makes earlier times too, but cannot subtract them.
    const EARLIEST_MS: i64 = if cfg!(windows) { -11_644_473_600_000 } else { i64::MIN };

    let unix_ms = unix_ms.clamp(EARLIEST_MS, i64::MAX);
    let moved = |time: SystemTime, ms| match unix_ms < 0 {
        true => time.checked_sub(Duration::from_millis(ms)),
        false => time.checked_add(Duration::from_millis(ms)),
    };
    moved(UNIX_EPOCH, unix_ms.unsigned_abs()).unwrap_or_else(|| {
        (0..u64::BITS).rev().fold(UNIX_EPOCH, |time, bit| moved(time, 1 << bit).unwrap_or(time))
    })
}

/// Milliseconds, rounded up so that a TTL is never cut short, or `None` if they do not fit.
#[inline]
pub(crate) fn to_ms(duration: Duration) -> Option<i64> {
    let whole = i64::try_from(duration.as_secs()).ok()?.checked_mul(1000)?;
    whole.checked_add(duration.subsec_nanos().div_ceil(1_000_000).into())
}
