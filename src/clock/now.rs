//! [`Now`]: the one instant that a call, a transaction or a script sees.

use std::cell::Cell;
use std::time::{SystemTime, UNIX_EPOCH};

use super::{Clock, to_unix_ms};

const UNREAD: i64 = i64::MIN;

/// Reads the clock when it is first needed, and then stands still.
pub(crate) struct Now<'a> {
    clock: &'a dyn Clock,
    unix_ms: Cell<i64>,
    extra_micros: Cell<u16>,
}

impl<'a> Now<'a> {
    #[inline(always)]
    pub(crate) fn new(clock: &'a dyn Clock) -> Self {
        Self { clock, unix_ms: Cell::new(UNREAD), extra_micros: Cell::new(0) }
    }

    #[inline]
    pub(crate) fn unix_ms(&self) -> i64 {
        if self.unix_ms.get() == UNREAD {
            self.read();
        }
        self.unix_ms.get()
    }

    /// The same instant, to the microsecond.
    pub(crate) fn time(&self) -> SystemTime {
        let whole = super::from_unix_ms(self.unix_ms());
        let extra = std::time::Duration::from_micros(self.extra_micros.get().into());
        whole.checked_add(extra).unwrap_or(whole)
    }

    fn read(&self) {
        let time = self.clock.now().max(UNIX_EPOCH);
        let micros = time.duration_since(UNIX_EPOCH).map_or(0, |since| since.subsec_micros());
        // `i64::MAX` stands for "never", which must not come.
        self.unix_ms.set(to_unix_ms(time).unwrap_or(i64::MAX).min(i64::MAX - 1));
        self.extra_micros.set((micros % 1000) as u16);
    }

    /// Whether the deadline has come. Avoids the exact clock where it can.
    #[inline(always)]
    pub(crate) fn has_reached(&self, deadline_ms: i64) -> bool {
        !(self.unix_ms.get() == UNREAD && self.clock.is_distant(deadline_ms))
            && deadline_ms <= self.unix_ms()
    }
}
