//! [`Guarded`]: a user's clock, kept from unwinding through a write.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::SystemTime;

use super::{Alarm, Clock, from_unix_ms, to_unix_ms};

/// A clock that stands still whenever the one inside it panics.
///
/// A write reads the clock at the point where it first needs the time, which may be after it has
/// taken a key out or served a waiter. It must be able to finish.
pub(super) struct Guarded<C> {
    clock: C,
    last_ms: AtomicI64,
}

impl<C> Guarded<C> {
    pub(super) fn new(clock: C) -> Self {
        Self { clock, last_ms: AtomicI64::new(0) }
    }
}

impl<C: Clock> Clock for Guarded<C> {
    fn now(&self) -> SystemTime {
        let last_ms = self.last_ms.load(Relaxed);
        let Ok(now) = catch_unwind(AssertUnwindSafe(|| self.clock.now())) else {
            return from_unix_ms(last_ms);
        };
        // Writing only what has changed keeps readers from fighting over the cache line.
        if let Some(now_ms) = to_unix_ms(now).filter(|&now_ms| now_ms != last_ms) {
            self.last_ms.store(now_ms, Relaxed);
        }
        now
    }

    fn is_distant(&self, unix_ms: i64) -> bool {
        catch_unwind(AssertUnwindSafe(|| self.clock.is_distant(unix_ms))).unwrap_or(false)
    }

    fn attach(&self, alarm: Alarm) {
        self.clock.attach(alarm);
    }
}
