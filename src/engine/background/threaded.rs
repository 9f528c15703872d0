//! [`Task`], on the threads of the pool.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Instant;

use super::Work;
use super::pool::Pool;

/// Work that runs in the background when it is asked to, and never twice at once.
pub(crate) struct Task {
    /// 0 until it is first scheduled.
    id: AtomicU64,
    work: Work,
}

impl Task {
    /// `work` returns when it wants to run again, if it does. It must not own the task.
    pub(crate) fn new(work: impl Fn() -> Option<Instant> + Send + Sync + 'static) -> Self {
        Self { id: AtomicU64::new(0), work: Arc::new(work) }
    }

    /// Says whose calls run it where there are no threads.
    pub(crate) fn owned_by<T>(self, _: &Weak<T>) -> Self {
        self
    }

    /// Says that a future waits for it, so that it must run even if its owner is not called.
    pub(crate) fn awaited(self) -> Self {
        self
    }

    /// Has the work start at `due`, unless it was to start sooner. If it is running, it runs again.
    pub(crate) fn run_at(&self, due: Instant) {
        #[cfg(unix)]
        super::fork::watch();
        let mut pool = Pool::lock();
        if self.id.load(Relaxed) == 0 {
            self.id.store(pool.add(Arc::clone(&self.work)), Relaxed);
        }
        pool.schedule(self.id.load(Relaxed), due);
    }

    pub(crate) fn run_now(&self) {
        self.run_at(Instant::now());
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if *self.id.get_mut() != 0 {
            Pool::remove(*self.id.get_mut());
        }
    }
}

/// Where there are no threads, this runs the tasks of `owner` that are due. None of its locks may
/// be held.
#[inline]
pub(crate) fn run_due<T>(_owner: &T) {}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;
    use std::sync::atomic::AtomicU32;
    use std::sync::mpsc::channel;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_blocked_task_holds_up_no_other() {
        let ((started, has_started), (release, released)) = (channel(), channel());
        let released = Mutex::new(released);
        let blocked = Task::new(move || {
            started.send(()).unwrap();
            released.lock().unwrap().recv().unwrap();
            started.send(()).unwrap();
            None
        });
        let releaser = Task::new(move || release.send(()).ok().and(None));
        blocked.run_now();
        has_started.recv().unwrap();
        releaser.run_now();
        assert_eq!(has_started.recv(), Ok(()));
    }

    #[test]
    fn a_task_runs_at_the_earliest_time_asked_for_and_again_if_it_wants() {
        let ((ran, runs), count) = (channel(), AtomicU32::new(0));
        let task = Task::new(move || {
            let count = count.fetch_add(1, Relaxed);
            ran.send(count).unwrap();
            (count < 2).then(Instant::now)
        });
        task.run_at(Instant::now() + Duration::from_secs(86_400));
        task.run_now();
        assert_eq!(runs.iter().take(3).collect::<Vec<_>>(), [0, 1, 2]);
        drop(task);
        assert!(runs.recv().is_err());
    }
}
