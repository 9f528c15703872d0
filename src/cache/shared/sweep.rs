//! The background work of a cache: removing expired entries, and freeing the nodes of removed ones.
//!
//! A cache that has no deadlines and is not being written to has nothing scheduled.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};
use std::sync::{Mutex, OnceLock, TryLockError};
use std::time::Duration;

use super::{Bound, Shared};
use crate::cache::settings::NEVER;
use crate::clock::{self, Instant, Sleeper};
use crate::engine::background::{self, TIME_SLICE, Task};
use crate::engine::garbage::Garbage;
use crate::engine::trim::Trimmer;

/// Sweeps for deadlines are at least this far apart.
const LEAST_PAUSE_MS: i64 = 100;
/// The longest that a call waits for the background task to finish dropping what it has taken.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// `clear` frees up to so many entries itself.
const MOST_FREED_BY_CLEAR: u64 = 4096;
/// The same for the queues and indexes that it leaves to the background, in entries.
const MOST_LEFT_BY_CLEAR: usize = 1 << 24;

thread_local! {
    static IS_SWEEPER: Cell<bool> = const { Cell::new(false) };
}

pub(super) struct Sweeper {
    task: Task,
    /// No entry of any shard leaves before this time. It may be too early.
    earliest: AtomicI64,
    /// Held while `earliest` is being corrected.
    correcting: Mutex<()>,
    /// Some shard has asked for upkeep since the task last began a round.
    is_wanted: AtomicBool,
    /// Some shard has more to do than its slice in this round.
    is_behind: AtomicBool,
    /// The shard that the task's round has come to.
    next_shard: AtomicUsize,
    /// Odd while the task is running.
    runs: AtomicUsize,
    garbage: OnceLock<Garbage>,
    trimmer: Trimmer,
}

impl Sweeper {
    pub(super) fn new(task: Task, trimmer: Trimmer) -> Self {
        Self {
            task,
            earliest: NEVER.into(),
            correcting: Mutex::new(()),
            is_wanted: false.into(),
            is_behind: false.into(),
            next_shard: 0.into(),
            runs: 0.into(),
            garbage: OnceLock::new(),
            trimmer,
        }
    }

    /// Returns whether it is the earliest. The shard must have published it already.
    pub(super) fn note_deadline(&self, due: i64) -> bool {
        due < self.earliest.load(SeqCst) && due < self.earliest.fetch_min(due, SeqCst)
    }
}

impl<K, V> Shared<K, V> {
    #[inline]
    pub(super) fn may_have_expired(&self) -> bool {
        let earliest = self.sweeper.earliest.load(Relaxed);
        earliest != NEVER && self.settings.now().has_reached(earliest)
    }

    /// The shard that is due first, and when.
    fn first_due(&self) -> (i64, usize) {
        let due = |shard| (self.slot(shard).due.load(SeqCst), shard);
        self.shards().map(due).min().unwrap_or((NEVER, 0))
    }

    /// Returns a shard that may have expired entries.
    pub(super) fn shard_with_expired(&self) -> Option<usize> {
        if !self.may_have_expired() {
            return None;
        }
        let (due, shard) = self.first_due();
        if self.settings.now().has_reached(due) {
            return Some(shard);
        }
        self.correct_earliest();
        None
    }

    fn correct_earliest(&self) {
        let guard = self.sweeper.correcting.try_lock();
        if !matches!(guard, Err(TryLockError::WouldBlock)) {
            self.sweeper.earliest.store(self.first_due().0, SeqCst);
            // A shard may have noted a deadline that the store has overwritten.
            if self.sweeper.note_deadline(self.first_due().0) {
                self.schedule_sweep(true);
            }
        }
    }

    pub(super) fn schedule_sweep(&self, is_sooner: bool) {
        let was_wanted = self.sweeper.is_wanted.swap(true, SeqCst);
        if self.settings.works_in_background && (is_sooner || !was_wanted) {
            self.sweeper.task.run_at(self.next_sweep());
        }
    }

    fn next_sweep(&self) -> Instant {
        let wait_ms = match self.sweeper.earliest.load(SeqCst) {
            NEVER => NEVER,
            earliest => earliest.saturating_sub(self.settings.now().unix_ms()),
        };
        background::next_look(Duration::from_millis(wait_ms.max(LEAST_PAUSE_MS) as u64))
    }

    /// Does a slice of a shard's sweep, if it needs any. Returns `true` if there is more.
    fn sweep(&self, shard: usize, now_ms: i64) -> bool {
        let Some(slot) = self.slots[shard].get() else { return false };
        if !slot.needs_sweep.load(SeqCst) && slot.due.load(SeqCst) > now_ms {
            return false;
        }
        let mut locked = self.lock(shard);
        let has_more = locked.sweep(now_ms, &self.settings);
        let is_held_by_reader = !has_more && locked.table.has_garbage();
        locked.unlock_after_sweep(has_more || is_held_by_reader);
        if is_held_by_reader {
            self.schedule_sweep(false);
        }
        has_more
    }

    pub(super) fn sweep_in_background(&self) -> Option<Instant> {
        let sweeper = &self.sweeper;
        let mut shard = sweeper.next_shard.load(Relaxed);
        if shard > 0 || sweeper.is_wanted.swap(false, SeqCst) || self.may_have_expired() {
            let (started, now_ms) = (Instant::now(), self.settings.now().unix_ms());
            IS_SWEEPER.set(true);
            sweeper.runs.store(sweeper.runs.load(Relaxed) | 1, SeqCst);
            while shard < self.slots.len() && started.elapsed() < TIME_SLICE {
                // A shard that has more to do has its next slice in the next round, which is soon.
                if self.sweep(shard, now_ms) {
                    sweeper.is_behind.store(true, Relaxed);
                }
                shard += 1;
            }
            sweeper.runs.fetch_add(1, SeqCst);
            IS_SWEEPER.set(false);
            sweeper.next_shard.store(shard % self.slots.len(), Relaxed);
            if shard < self.slots.len() || sweeper.is_behind.swap(false, Relaxed) {
                sweeper.is_wanted.store(true, SeqCst);
                return Some(Instant::now());
            }
            self.correct_earliest();
            if self.bound(Bound::Memory).is_some() {
                sweeper.trimmer.check();
            }
        }
        let is_needed = sweeper.is_wanted.load(SeqCst) || sweeper.earliest.load(SeqCst) != NEVER;
        is_needed.then(|| self.next_sweep())
    }

    /// Does all that is due, and returns once the listener has heard of it.
    pub(in crate::cache) fn reclaim(&self) {
        let now_ms = self.settings.now().unix_ms();
        for shard in self.shards() {
            while self.sweep(shard, now_ms) {}
        }
        self.correct_earliest();
        self.wait_for_sweeper();
        self.with_notices(|notices, how| notices.deliver_all(how));
    }

    fn wait_for_sweeper(&self) {
        let (runs, started) = (self.sweeper.runs.load(SeqCst), Instant::now());
        while runs % 2 == 1
            && self.sweeper.runs.load(SeqCst) == runs
            && !IS_SWEEPER.get()
            && started.elapsed() < LONGEST_WAIT
        {
            clock::sleep(Duration::from_micros(50));
        }
    }

    /// Empties each shard in turn. Many entries are freed later, unless a listener is to hear of them.
    pub(in crate::cache) fn clear(&self) {
        let is_left = self.settings.works_in_background
            && self.listening.is_none()
            && self.usage().keys > MOST_FREED_BY_CLEAR;
        for shard in self.shards() {
            let mut locked = self.lock(shard);
            let (len, indexes) = (locked.table.len(), locked.clear());
            locked.unlock();
            if is_left {
                let garbage = self.sweeper.garbage.get_or_init(Garbage::new);
                garbage.free(Box::new(indexes), len, MOST_LEFT_BY_CLEAR);
            }
        }
        if is_left { self.sweeper.task.run_now() } else { self.reclaim() }
    }

    /// Drops every entry of a cache whose last handle has gone.
    pub(in crate::cache) fn close(&self) {
        for shard in self.shards() {
            let mut locked = self.lock(shard);
            locked.close(&self.settings);
            locked.unlock_after_sweep(true);
        }
        self.reclaim();
        #[cfg(feature = "metrics")]
        self.report_metrics();
    }
}

impl<K: Send + Sync, V: Send + Sync> Sleeper for Shared<K, V> {
    fn catch_up(&self) {
        self.reclaim();
    }
}
