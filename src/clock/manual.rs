//! [`ManualClock`]: time that a test moves.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::{Alarm, Clock, SystemClock};

/// A clock that moves when it is told to. Clones share one time.
///
/// # Examples
///
/// ```
/// use std::time::Duration;
/// use keyloft::{ManualClock, Store};
///
/// let clock = ManualClock::new();
/// let store = Store::builder().clock(clock.clone()).build();
/// store.string("token").set_with_ttl("secret", Duration::from_secs(60))?;
///
/// clock.advance(Duration::from_secs(60));
/// assert_eq!(store.string("token").get()?, None);
/// # Ok::<(), keyloft::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ManualClock(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    /// `None` follows the system's clock.
    start: Option<SystemTime>,
    advanced_micros: AtomicU64,
    alarms: Mutex<Vec<Alarm>>,
}

impl ManualClock {
    /// Makes a clock that stands still, at the start of the present second.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::{Clock, ManualClock};
    ///
    /// let clock = ManualClock::new();
    /// assert_eq!(clock.now(), clock.now());
    /// ```
    #[must_use]
    pub fn new() -> Self {
        let seconds = SystemClock.since_1970().as_secs();
        Self::starting_at(UNIX_EPOCH + Duration::from_secs(seconds))
    }

    /// Makes a clock that stands still at `start`.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::{Duration, UNIX_EPOCH};
    /// use keyloft::{Clock, ManualClock};
    ///
    /// let start = UNIX_EPOCH + Duration::from_secs(1_800_000_000);
    /// assert_eq!(ManualClock::starting_at(start).now(), start);
    /// ```
    #[must_use]
    pub fn starting_at(start: SystemTime) -> Self {
        Self::with_start(Some(start))
    }

    /// Makes a clock that follows real time, and can also be advanced.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::{Duration, SystemTime};
    /// use keyloft::{Clock, ManualClock};
    ///
    /// let clock = ManualClock::ticking();
    /// clock.advance(Duration::from_secs(3600));
    /// assert!(clock.now() > SystemTime::now());
    /// ```
    #[must_use]
    pub fn ticking() -> Self {
        Self::with_start(None)
    }

    fn with_start(start: Option<SystemTime>) -> Self {
        Self(Arc::new(Shared { start, advanced_micros: 0.into(), alarms: Mutex::default() }))
    }

    /// Moves time forward, by up to ten thousand years in all.
    ///
    /// Before this returns, every store and cache on the clock has finished what fell due: keys and
    /// fields have expired, their events are delivered, and blocked calls have timed out.
    ///
    /// # Panics
    ///
    /// If it is called from a closure that runs under a lock of one of those stores.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    /// use keyloft::{Clock, ManualClock};
    ///
    /// let clock = ManualClock::new();
    /// let before = clock.now();
    /// clock.advance(Duration::from_secs(5));
    /// assert_eq!(clock.now(), before + Duration::from_secs(5));
    /// ```
    pub fn advance(&self, duration: Duration) {
        const FURTHEST_MICROS: u128 = 10_000 * 365 * 86_400 * 1_000_000;
        let add = |micros| (u128::from(micros) + duration.as_micros()).min(FURTHEST_MICROS) as u64;
        let advanced = &self.0.advanced_micros;
        _ = advanced.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |micros| Some(add(micros)));
        // A listener may advance the clock in turn, so the alarms ring unlocked.
        let alarms = self.0.alarms.lock().unwrap_or_else(PoisonError::into_inner).clone();
        for alarm in alarms {
            alarm.ring();
        }
    }

    fn advanced(&self) -> Duration {
        Duration::from_micros(self.0.advanced_micros.load(Ordering::SeqCst))
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}

impl Clock for ManualClock {
    fn now(&self) -> SystemTime {
        let base = self.0.start.unwrap_or_else(|| SystemClock.now());
        base.checked_add(self.advanced()).unwrap_or(base)
    }

    fn is_distant(&self, unix_ms: i64) -> bool {
        self.0.start.is_none()
            && SystemClock.is_distant(unix_ms.saturating_sub(self.advanced().as_millis() as i64))
    }

    fn attach(&self, alarm: Alarm) {
        let mut alarms = self.0.alarms.lock().unwrap_or_else(PoisonError::into_inner);
        alarms.retain(|alarm| alarm.0.strong_count() > 0);
        alarms.push(alarm);
    }
}
