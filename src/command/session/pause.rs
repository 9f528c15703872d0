//! The state of `CLIENT PAUSE`. A command that meets a pause waits as a blocked one does, and then
//! starts afresh.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;

use crate::clock::Instant;
use crate::error::Result;
use crate::keyspace::{Scope, WaitHandle};
use crate::reply::Reply;

#[derive(Default)]
pub(crate) struct Pause {
    /// Whether there is a period, for every command to check without the lock.
    is_on: AtomicBool,
    period: Mutex<Option<Period>>,
}

/// Like a timeout, a pause ends when the store's clock or real time says so.
struct Period {
    only_writes: bool,
    until_ms: i64,
    /// `None` if that is too far off to represent.
    until: Option<Instant>,
    /// The commands that are waiting, in order, with the ids of their clients.
    held: Vec<(u64, WaitHandle<Reply>)>,
}

impl Period {
    fn time_left(&self, now_ms: i64) -> Duration {
        let by_clock = self.until_ms.saturating_sub(now_ms).max(0).unsigned_abs();
        let by_real_time = self.until.map_or(Duration::MAX, |until| until - Instant::now());
        Duration::from_millis(by_clock).min(by_real_time)
    }
}

impl Pause {
    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    /// Redis: a second pause can make the first longer or stricter, but not the reverse.
    pub(crate) fn start(&self, mut length: Duration, mut only_writes: bool, now_ms: i64) {
        let (mut period, mut held) = (self.period.lock(), Vec::new());
        if let Some(earlier) = period.take() {
            let time_left = earlier.time_left(now_ms);
            only_writes &= earlier.only_writes || time_left.is_zero();
            (length, held) = (length.max(time_left), earlier.held);
        }
        let until_ms = now_ms.saturating_add(length.as_millis() as i64);
        let until = Instant::now().checked_add(length);
        *period = Some(Period { only_writes, until_ms, until, held });
        self.is_on.store(true, Relaxed);
    }

    pub(crate) fn end(&self, scope: &Scope<'_>) -> Result<()> {
        self.end_period(scope, &mut self.period.lock())
    }

    fn end_period(&self, scope: &Scope<'_>, period: &mut Option<Period>) -> Result<()> {
        self.is_on.store(false, Relaxed);
        let mut held = period.take().into_iter().flat_map(|period| period.held);
        held.try_for_each(|(_, handle)| handle.interrupt(scope, None))
    }

    /// If the pause applies to a client's command, has `wait` make it wait for the time that is
    /// left, and returns that wait. Its handle is interrupted if the pause ends sooner.
    pub(super) fn hold<W>(
        &self,
        scope: &Scope<'_>,
        client: u64,
        writes: bool,
        wait: impl FnOnce(Duration) -> Option<(W, WaitHandle<Reply>)>,
    ) -> Option<W> {
        let mut guard = self.period.lock();
        let period = guard.as_mut()?;
        let time_left = period.time_left(scope.now().unix_ms());
        if time_left.is_zero() {
            _ = self.end_period(scope, &mut guard);
            return None;
        }
        if period.only_writes && !writes {
            return None;
        }
        let (wait, handle) = wait(time_left)?;
        period.held.retain(|(_, handle)| handle.is_waiting());
        period.held.push((client, handle));
        Some(wait)
    }

    /// Whether the client is waiting for the pause to end.
    pub(crate) fn holds(&self, id: u64) -> bool {
        let is_held =
            |(other, handle): &(u64, WaitHandle<Reply>)| *other == id && handle.is_waiting();
        self.period.lock().as_ref().is_some_and(|period| period.held.iter().any(is_held))
    }
}
