//! Timeouts.
//!
//! One passes when the owner's clock or real time says so, whichever is first, so that a frozen
//! clock cannot hang a test.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::clock::{self, Instant, Now};

#[derive(Clone, Copy)]
pub(crate) struct Timeout {
    pub(crate) instant: Instant,
    unix_ms: i64,
}

impl Timeout {
    /// `None` if it is too long to represent, and so never comes.
    pub(crate) fn after(length: Duration, now: &Now<'_>) -> Option<Self> {
        let unix_ms = now.unix_ms().checked_add(clock::to_ms(length)?)?;
        Some(Self { instant: Instant::now().checked_add(length)?, unix_ms })
    }

    pub(crate) fn has_passed(self, now: &Now<'_>) -> bool {
        self.instant <= Instant::now() || now.has_reached(self.unix_ms)
    }
}

/// Timeouts by their ids, in the order of each kind of time. Each step takes O(log N) time.
#[derive(Default)]
pub(crate) struct Timers {
    by_instant: BTreeSet<(Instant, u64)>,
    by_clock: BTreeSet<(i64, u64)>,
}

impl Timers {
    pub(crate) fn add(&mut self, id: u64, timeout: Timeout) {
        self.by_instant.insert((timeout.instant, id));
        self.by_clock.insert((timeout.unix_ms, id));
    }

    pub(crate) fn remove(&mut self, id: u64, timeout: Timeout) {
        self.by_instant.remove(&(timeout.instant, id));
        self.by_clock.remove(&(timeout.unix_ms, id));
    }

    /// One that has passed, if any has.
    pub(crate) fn passed(&self, now: &Now<'_>) -> Option<u64> {
        let by_instant = self.by_instant.first().filter(|(instant, _)| *instant <= Instant::now());
        let by_clock = || self.by_clock.first().filter(|&&(unix_ms, _)| now.has_reached(unix_ms));
        by_instant.map(|first| first.1).or_else(|| by_clock().map(|first| first.1))
    }

    /// When the next one passes in real time.
    pub(crate) fn next(&self) -> Option<Instant> {
        self.by_instant.first().map(|first| first.0)
    }
}
