//! Real time, on every platform.
//!
//! In a browser, `std` can hold a time but panics when asked for one. So the crate asks here.

#![allow(unsafe_code)]

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
pub(crate) use std::time::Instant;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
pub(crate) use web_time::Instant;

use super::Clock;

/// The system's wall clock, which stores and caches use by default.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    #[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    #[cfg(all(target_family = "wasm", target_os = "unknown"))]
    fn now(&self) -> SystemTime {
        UNIX_EPOCH + web_time::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    // An exact read waits for the loads before it, so cache misses stop overlapping.
    #[cfg(all(
        any(target_os = "linux", target_os = "android", target_os = "freebsd"),
        target_pointer_width = "64"
    ))]
    fn is_distant(&self, unix_ms: i64) -> bool {
        // The coarse clock lags by a few ticks. A margin of a whole second covers that.
        unix_ms > (read(libc::CLOCK_REALTIME_COARSE).tv_sec + 2) * 1000
    }
}

impl SystemClock {
    /// Milliseconds since 1970 of a time that has not passed, and is at most 50 ms away.
    #[cfg(feature = "client")]
    #[inline]
    pub(crate) fn soon_ms(self) -> i64 {
        // The coarse clock lags by a few ticks, each of at most 10 ms.
        #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
        if let libc::timespec { tv_sec: seconds @ 0.., tv_nsec, .. } =
            read(libc::CLOCK_REALTIME_COARSE)
        {
            return seconds * 1000 + i64::from(tv_nsec as u32 / 1_000_000) + 50;
        }
        self.since_1970().as_millis() as i64
    }

    /// A time before 1970 reads as 1970.
    #[inline]
    pub(super) fn since_1970(self) -> Duration {
        // The way through `SystemTime` takes half as long again as the reading itself.
        #[cfg(all(unix, target_pointer_width = "64"))]
        if let libc::timespec { tv_sec: seconds @ 0.., tv_nsec, .. } = read(libc::CLOCK_REALTIME) {
            return Duration::new(seconds as u64, tv_nsec as u32);
        }
        self.now().duration_since(UNIX_EPOCH).unwrap_or_default()
    }
}

/// This asks the C library, as `std` does, so both agree when a tool such as faketime stands in for
/// it. With 32 bits, only `std` knows the way past 2038.
#[cfg(all(unix, target_pointer_width = "64"))]
#[inline]
fn read(clock: libc::clockid_t) -> libc::timespec {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: It writes only to `time`.
    unsafe { libc::clock_gettime(clock, &raw mut time) };
    time
}

/// Holds up this thread. A browser's cannot sleep, so there it spins.
pub(crate) fn sleep(length: Duration) {
    #[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
    std::thread::sleep(length);

    #[cfg(all(target_family = "wasm", target_os = "unknown"))]
    {
        let start = Instant::now();
        while start.elapsed() < length {}
    }
}
