//! Freeing large values in the background, for as long as that keeps up.

use std::collections::VecDeque;
use std::sync::Arc;

use super::background::{HAS_THREADS, Task};
use super::sync::Mutex;
use crate::clock::Instant;

pub(crate) struct Garbage {
    backlog: Arc<Mutex<Backlog>>,
    task: Task,
}

#[derive(Default)]
struct Backlog {
    values: VecDeque<(Box<dyn Send>, usize)>,
    /// Of those, and of the one that is being freed.
    bytes: usize,
    freed: u64,
}

impl Garbage {
    pub(crate) fn new() -> Self {
        let backlog = Arc::new(Mutex::new(Backlog::default()));
        let shared = Arc::clone(&backlog);
        let task = Task::new(move || {
            let (value, bytes) = shared.lock().values.pop_front()?;
            drop(value);
            let mut backlog = shared.lock();
            backlog.bytes -= bytes;
            backlog.freed += 1;
            Some(Instant::now())
        });
        Self { backlog, task }
    }

    /// How many values are waiting, and how many have been freed.
    #[cfg(feature = "fake")]
    pub(crate) fn counts(&self) -> (usize, u64) {
        let backlog = self.backlog.lock();
        (backlog.values.len(), backlog.freed)
    }

    /// Has a value of `bytes` freed in the background. If others are waiting there, and with this
    /// one would pass `most_bytes`, the caller frees it. So no rate of writes can outrun the freeing.
    pub(crate) fn free(&self, value: Box<dyn Send>, bytes: usize, most_bytes: usize) {
        let mut backlog = self.backlog.lock();
        let has_room = backlog.bytes == 0 || backlog.bytes.saturating_add(bytes) <= most_bytes;
        if HAS_THREADS && has_room {
            backlog.bytes += bytes;
            backlog.values.push_back((value, bytes));
            drop(backlog);
            self.task.run_now();
        }
    }
}
