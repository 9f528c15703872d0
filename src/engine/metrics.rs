//! Reporting statistics to the `metrics` crate's recorder.
//!
//! Calls count in the owner's own memory, and a background task passes the changes on. Metrics are
//! looked up at each report, so the recorder may be installed at any time.

use std::mem;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use metrics::{SharedString, counter, gauge};

use super::background::Task;
use crate::clock::Instant;

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default)]
pub(crate) struct Figures {
    pub(crate) hits: u64,
    pub(crate) misses: u64,
    pub(crate) expired: u64,
    pub(crate) evicted: u64,
    /// Loads, their errors and their microseconds, where those are counted.
    pub(crate) loads: Option<[u64; 3]>,
    pub(crate) keys: usize,
    pub(crate) bytes: usize,
}

impl Figures {
    fn counters(self) -> impl Iterator<Item = (&'static str, u64)> {
        let of_loads =
            ["keyloft_loads_total", "keyloft_load_errors_total", "keyloft_load_microseconds_total"];
        let counters = [
            ("keyloft_hits_total", self.hits),
            ("keyloft_misses_total", self.misses),
            ("keyloft_expired_total", self.expired),
            ("keyloft_evicted_total", self.evicted),
        ];
        counters.into_iter().chain(of_loads.into_iter().zip(self.loads.into_iter().flatten()))
    }
}

struct Report {
    name: SharedString,
    last: Mutex<Figures>,
}

impl Report {
    fn send(&self, now: Figures) {
        let last =
            mem::replace(&mut *self.last.lock().unwrap_or_else(PoisonError::into_inner), now);
        // Counters get the change, so that they go on rising when a name is used again.
        let before = last.counters().map(|(_, count)| count).chain(std::iter::repeat(0));
        for ((metric, count), before) in now.counters().zip(before) {
            counter!(metric, "name" => self.name.clone()).increment(count.saturating_sub(before));
        }
        gauge!("keyloft_keys", "name" => self.name.clone()).set(now.keys as f64);
        gauge!("keyloft_bytes", "name" => self.name.clone()).set(now.bytes as f64);
    }
}

pub(crate) struct Reporter {
    report: Arc<Report>,
    task: Task,
}

impl Reporter {
    /// `figures` returns `None` once the owner is gone.
    pub(crate) fn new(
        name: String,
        figures: impl Fn() -> Option<Figures> + Send + Sync + 'static,
    ) -> Self {
        let name = Arc::<str>::from(name).into();
        let report = Arc::new(Report { name, last: Mutex::default() });
        let shared = Arc::clone(&report);
        let task = Task::new(move || {
            shared.send(figures()?);
            Some(Instant::now() + INTERVAL)
        });
        Self { report, task }
    }

    /// See [`Task::owned_by`].
    pub(crate) fn owned_by<T>(self, owner: &std::sync::Weak<T>) -> Self {
        Self { task: self.task.owned_by(owner), ..self }
    }

    /// Starts reporting in the background.
    pub(crate) fn start(&self) {
        self.task.run_at(Instant::now() + INTERVAL);
    }

    pub(crate) fn send(&self, figures: Figures) {
        self.report.send(figures);
    }
}
