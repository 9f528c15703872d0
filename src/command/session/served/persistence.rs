//! Where a server saves, when, and how that has gone.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::snapshot::Snapshot;

/// Redis: how long a save point waits after a save that failed.
const RETRY_MS: i64 = 5000;

#[derive(Clone, Default)]
pub(crate) enum Disk {
    /// No fake serves the store.
    #[default]
    None,
    /// A fake with no folder keeps its last save in memory, to restart from. Its nodes share that.
    Memory(Arc<Mutex<Option<Snapshot>>>),
    File(PathBuf),
}

/// A save is due once both have been reached since the last.
#[derive(Clone, Copy)]
pub(crate) struct SavePoint {
    pub(crate) seconds: i64,
    pub(crate) changes: u64,
}

#[derive(Default)]
pub(crate) struct Persistence {
    pub(crate) disk: Disk,
    pub(crate) save_points: Vec<SavePoint>,
    /// On the store's clock. `None` until the first save.
    pub(crate) saved_ms: Option<i64>,
    pub(crate) tried_ms: i64,
    /// How long the last try took.
    pub(crate) took: Option<Duration>,
    pub(crate) saves: u64,
    pub(crate) failures_in_a_row: u64,
    pub(crate) loaded_keys: usize,
    /// What the count of write commands stood at. A reset of that count can wrap this below zero.
    pub(crate) saved_writes: u64,
}

impl Persistence {
    /// `started_ms` stands in for the time of the last save, if there has been none.
    pub(crate) fn is_due(&self, changes: u64, started_ms: i64, now_ms: i64) -> bool {
        let seconds = (now_ms - self.saved_ms.unwrap_or(started_ms)) / 1000;
        (self.failures_in_a_row == 0 || now_ms - self.tried_ms >= RETRY_MS)
            && self.save_points.iter().any(|at| seconds >= at.seconds && changes >= at.changes)
    }
}
