//! The queue of tasks, and the threads that serve it.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use super::{IS_SUSPENDED, Work};
use crate::engine::wake::contain_panic;

/// A worker is added when a task is due and none has started for this long, times the number that
/// are running. So a busy machine adds few.
const STALL: Duration = Duration::from_millis(2);
/// A worker ends when it has had nothing to do for this long.
const LONGEST_IDLE: Duration = Duration::from_secs(10);

struct Entry {
    work: Work,
    due: Option<Instant>,
    is_running: bool,
}

pub(super) struct Pool {
    tasks: BTreeMap<u64, Entry>,
    last_id: u64,
    /// The tasks that have a time and are not running.
    queue: BTreeSet<(Instant, u64)>,
    threads: Threads,
    /// Counts the times that all threads were told to end. Each knows the count at its start.
    generation: u64,
    /// While this is not 0, no task starts.
    pub(super) pauses: usize,
}

struct Threads {
    timer: Option<JoinHandle<()>>,
    /// When the timer next looks at the queue by itself.
    timer_due: Option<Instant>,
    workers: Vec<JoinHandle<()>>,
    idle: Vec<Thread>,
    /// When a worker last took a task, or was called to.
    last_start: Option<Instant>,
}

impl Threads {
    const NONE: Self = Self {
        timer: None,
        timer_due: None,
        workers: Vec::new(),
        idle: Vec::new(),
        last_start: None,
    };
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    tasks: BTreeMap::new(),
    last_id: 0,
    queue: BTreeSet::new(),
    threads: Threads::NONE,
    generation: 0,
    pauses: 0,
});

impl Pool {
    pub(super) fn lock() -> MutexGuard<'static, Self> {
        POOL.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the task's id.
    pub(super) fn add(&mut self, work: Work) -> u64 {
        self.last_id += 1;
        self.tasks.insert(self.last_id, Entry { work, due: None, is_running: false });
        self.last_id
    }

    /// Removes a task, and with the last one ends the threads.
    pub(super) fn remove(id: u64) {
        let mut pool = Self::lock();
        let entry = pool.tasks.remove(&id).expect("a task is removed once");
        if let Some(due) = entry.due {
            pool.queue.remove(&(due, id));
        }
        let threads = if pool.tasks.is_empty() { pool.dismiss_threads() } else { Vec::new() };
        drop(pool);
        // A worker may be what drops the last task.
        for thread in threads {
            if thread.thread().id() != thread::current().id() {
                thread.thread().unpark();
                _ = thread.join();
            }
        }
    }

    fn dismiss_threads(&mut self) -> Vec<JoinHandle<()>> {
        self.generation += 1;
        let Threads { timer, mut workers, .. } = mem::replace(&mut self.threads, Threads::NONE);
        workers.extend(timer);
        workers
    }

    pub(super) fn schedule(&mut self, id: u64, due: Instant) {
        let Some(entry) = self.tasks.get_mut(&id) else { return };
        let old = entry.due;
        let due = *entry.due.insert(old.map_or(due, |old| old.min(due)));
        if !entry.is_running {
            if let Some(old) = old {
                self.queue.remove(&(old, id));
            }
            self.queue.insert((due, id));
            if self.threads.timer_due.is_none_or(|timer_due| due < timer_due) {
                self.wake_timer();
            }
        }
    }

    /// If the system has no thread to give, the tasks stand, and the next to be scheduled tries again.
    pub(super) fn wake_timer(&mut self) {
        IS_SUSPENDED.store(false, Relaxed);
        match &self.threads.timer {
            Some(timer) => timer.thread().unpark(),
            None if self.tasks.is_empty() => {}
            None => self.threads.timer = self.spawn(keep_time),
        }
    }

    fn spawn(&self, run: fn(u64)) -> Option<JoinHandle<()>> {
        let generation = self.generation;
        thread::Builder::new().name("keyloft".into()).spawn(move || run(generation)).ok()
    }

    /// Sees that a task which is due gets a worker. Returns when to look again.
    fn dispatch(&mut self) -> Option<Instant> {
        let (&(due, _), now) = (self.queue.first().filter(|_| self.pauses == 0)?, Instant::now());
        if due > now {
            return Some(due);
        }
        let busy = (self.threads.workers.len() - self.threads.idle.len()) as u32;
        match self.threads.last_start.map(|start| start + STALL * busy) {
            Some(stalled_at) if stalled_at > now => return Some(stalled_at),
            _ => self.threads.last_start = Some(now),
        }
        match self.threads.idle.pop() {
            Some(worker) => worker.unpark(),
            None => {
                let worker = self.spawn(work);
                self.threads.workers.extend(worker);
            }
        }
        Some(now + STALL)
    }

    fn start_next(&mut self) -> Option<(u64, Work)> {
        let now = Instant::now();
        self.queue.first().filter(|&&(due, _)| due <= now && self.pauses == 0)?;
        let (_, id) = self.queue.pop_first()?;
        let entry = self.tasks.get_mut(&id).expect("a queued task exists");
        (entry.due, entry.is_running, self.threads.last_start) = (None, true, Some(now));
        Some((id, Arc::clone(&entry.work)))
    }

    fn end(&mut self, id: u64, again: Option<Instant>) {
        let Some(entry) = self.tasks.get_mut(&id) else { return };
        entry.is_running = false;
        if let Some(due) = again.or(entry.due) {
            self.schedule(id, due);
        }
    }
}

#[cfg(unix)]
impl Pool {
    pub(super) fn is_any_running(&self) -> bool {
        self.tasks.values().any(|entry| entry.is_running)
    }

    /// Forgets the threads, which the child of a `fork` does not have, and queues what they ran.
    pub(super) fn suspend(&mut self) {
        mem::forget(self.dismiss_threads());
        let now = Instant::now();
        for (&id, entry) in &mut self.tasks {
            if mem::take(&mut entry.is_running) {
                self.queue.insert((*entry.due.insert(now), id));
            }
        }
        self.pauses = 0;
        super::FORKS.fetch_add(1, Relaxed);
        IS_SUSPENDED.store(true, Relaxed);
    }
}

fn keep_time(generation: u64) {
    loop {
        let mut pool = Pool::lock();
        if pool.generation != generation {
            return;
        }
        let due = pool.dispatch();
        pool.threads.timer_due = due;
        drop(pool);
        match due {
            Some(due) => thread::park_timeout(due.saturating_duration_since(Instant::now())),
            None => thread::park(),
        }
    }
}

fn work(generation: u64) {
    let (me, mut pool, mut last_task) = (thread::current(), Pool::lock(), Instant::now());
    while pool.generation == generation {
        pool.threads.idle.retain(|other| other.id() != me.id());
        if let Some((id, work)) = pool.start_next() {
            drop(pool);
            let again = contain_panic(move || work()).flatten();
            (pool, last_task) = (Pool::lock(), Instant::now());
            pool.end(id, again);
        } else if let Some(rest) = LONGEST_IDLE.checked_sub(last_task.elapsed()) {
            pool.threads.idle.push(me.clone());
            drop(pool);
            thread::park_timeout(rest);
            pool = Pool::lock();
        } else {
            pool.threads.workers.retain(|other| other.thread().id() != me.id());
            return;
        }
    }
}
