//! The timeouts of blocked calls.
//!
//! A call times out when the store's clock or real time says so, whichever is first, so that a
//! frozen clock cannot hang a test.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use super::Keyspace;
use super::reminders::Reminders;
use super::sync::Mutex;
use super::wait::Waiter;
use crate::clock::{Clock, Now};

#[derive(Clone, Copy)]
pub(super) struct Timeout {
    pub(super) instant: Instant,
    unix_ms: i64,
    /// Tells equal timeouts apart, in order of arrival.
    serial: u64,
}

impl Timeout {
    pub(super) fn has_passed(self, clock: &Arc<dyn Clock>) -> bool {
        self.instant <= Instant::now() || Now::new(clock).has_reached(self.unix_ms)
    }
}

#[derive(Default)]
pub(super) struct Timers {
    serials: AtomicU64,
    queues: Mutex<Queues>,
    pub(super) reminders: Reminders,
}

#[derive(Default)]
struct Queues {
    by_instant: BTreeMap<(Instant, u64), Arc<dyn Waiter>>,
    by_clock: BTreeMap<(i64, u64), Arc<dyn Waiter>>,
}

impl Timers {
    pub(super) fn timeout(&self, instant: Instant, unix_ms: i64) -> Timeout {
        Timeout { instant, unix_ms, serial: self.serials.fetch_add(1, Ordering::Relaxed) }
    }

    pub(super) fn add(&self, waiter: &Arc<dyn Waiter>) {
        if let Some(Timeout { instant, unix_ms, serial }) = waiter.timeout() {
            let mut queues = self.queues.lock();
            queues.by_instant.insert((instant, serial), Arc::clone(waiter));
            queues.by_clock.insert((unix_ms, serial), Arc::clone(waiter));
        }
    }

    pub(super) fn remove(&self, waiter: &Arc<dyn Waiter>) {
        if let Some(Timeout { instant, unix_ms, serial }) = waiter.timeout() {
            let mut queues = self.queues.lock();
            queues.by_instant.remove(&(instant, serial));
            queues.by_clock.remove(&(unix_ms, serial));
        }
    }

    /// The first waiter in each order.
    fn firsts(&self) -> [Option<Arc<dyn Waiter>>; 2] {
        let queues = self.queues.lock();
        [queues.by_instant.values().next().cloned(), queues.by_clock.values().next().cloned()]
    }
}

impl Keyspace {
    pub(crate) fn now_ms(&self) -> i64 {
        Now::new(&self.clock).unix_ms()
    }

    /// Ends the waits that have timed out, and returns when the next one does in real time.
    pub(super) fn fire_timers(&self) -> Option<Instant> {
        let reminder = self.fire_reminders();
        self.fire_timeouts().into_iter().chain(reminder).min()
    }

    fn fire_timeouts(&self) -> Option<Instant> {
        loop {
            let firsts = self.timers.firsts();
            let is_due = |waiter: &&Arc<dyn Waiter>| {
                waiter.timeout().is_some_and(|timeout| timeout.has_passed(&self.clock))
            };
            match firsts.iter().flatten().find(is_due) {
                Some(waiter) => self.end_wait(waiter),
                None => return Some(firsts[0].as_ref()?.timeout()?.instant),
            }
        }
    }
}
