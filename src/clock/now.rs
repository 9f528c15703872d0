//! [`Now`]: the one instant that a call, a transaction or a script sees.

use std::any::Any;
use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::{Clock, SystemClock};

const UNREAD: u64 = u64::MAX;

/// Reads the clock when it is first needed, and then stands still.
///
/// Every call makes one, so it is only two words.
pub(crate) struct Now<'a> {
    clock: &'a Arc<dyn Clock>,
    unix_micros: Cell<u64>,
}

impl<'a> Now<'a> {
    #[inline]
    pub(crate) fn new(clock: &'a Arc<dyn Clock>) -> Self {
        Self { clock, unix_micros: Cell::new(UNREAD) }
    }

    #[inline]
    pub(crate) fn unix_micros(&self) -> u64 {
        if self.unix_micros.get() == UNREAD {
            self.unix_micros.set(read(&**self.clock));
        }
        self.unix_micros.get()
    }

    #[inline]
    pub(crate) fn unix_ms(&self) -> i64 {
        (self.unix_micros() / 1000) as i64
    }

    /// The same instant, to the microsecond.
    pub(crate) fn time(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_micros(self.unix_micros())
    }

    /// Whether the deadline has come. Avoids the exact clock where it can.
    #[inline]
    pub(crate) fn has_reached(&self, deadline_ms: i64) -> bool {
        !(self.unix_micros.get() == UNREAD && self.clock.is_distant(deadline_ms))
            && deadline_ms <= self.unix_ms()
    }
}

/// A time before 1970 reads as 1970, and one past the year 500,000 as about that.
fn read(clock: &dyn Clock) -> u64 {
    let since = since_1970(clock);
    since.as_secs().min(UNREAD / 1_000_000 - 1) * 1_000_000 + u64::from(since.subsec_micros())
}

#[inline]
fn since_1970(clock: &dyn Clock) -> Duration {
    if (clock as &dyn Any).is::<SystemClock>() {
        return SystemClock.since_1970();
    }
    clock.now().duration_since(UNIX_EPOCH).unwrap_or_default()
}
