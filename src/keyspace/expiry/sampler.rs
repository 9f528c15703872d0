//! Sweeping the whole store, with each lock released after one segment.

use std::sync::Weak;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::sweep::Progress;
use crate::clock::Instant;
use crate::engine::background::{self, TIME_SLICE, Task};
use crate::engine::sync::Mutex;
use crate::error::Result;
use crate::keyspace::Keyspace;
use crate::keyspace::key::SHARDS;

/// The sampler rests thirty times as long as it worked, within these bounds. That keeps it to a
/// few percent of a core, unless expiry itself is more work than that.
const SHORTEST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_millis(600);

/// What reclaims expired keys in the background.
struct Sampler {
    is_on: AtomicBool,
    is_paused: AtomicBool,
    /// One that the task has left unfinished, to let other tasks run.
    pass: Mutex<Option<Box<Pass>>>,
    task: Task,
}

impl Sampler {
    fn new(keyspace: &Weak<Keyspace>) -> Self {
        let task = Keyspace::task(keyspace, |keyspace| keyspace.sample());
        Self { is_on: true.into(), is_paused: false.into(), pass: Mutex::default(), task }
    }
}

/// One sweep of all that is due by a certain time.
struct Pass {
    now_ms: i64,
    /// A bit for each shard.
    unfinished: u64,
    next_shard: usize,
    progress: [Progress; SHARDS],
    worked: Duration,
}

impl Pass {
    fn new(keyspace: &Keyspace) -> Self {
        let now_ms = keyspace.now_ms();
        let unfinished = keyspace.deadlines.due_shards(now_ms).0;
        let progress = [Progress::default(); SHARDS];
        Self { now_ms, unfinished, next_shard: 0, progress, worked: Duration::ZERO }
    }

    /// Sweeps one segment, and returns `false` if none was left.
    fn step(&mut self, keyspace: &Keyspace) -> Result<bool> {
        // Taking the shards in turn leaves each one free most of the time.
        let mut in_turn = (0..SHARDS).map(|offset| (self.next_shard + offset) % SHARDS);
        let Some(index) = in_turn.find(|index| self.unfinished & 1 << index != 0) else {
            return Ok(false);
        };
        let progress = &mut self.progress[index];
        if !keyspace.with_shard(index, |shard, scope| {
            shard.sweep_next(progress, scope.now(), self.now_ms)
        })? {
            self.unfinished &= !(1 << index);
        }
        self.next_shard = index + 1;
        // The sweep goes no faster than the listener, so that its queue stays short.
        keyspace.deliver_all();
        Ok(true)
    }
}

impl Keyspace {
    fn sampler(&self) -> &Sampler {
        self.sampler.get_or_init(|| Sampler::new(&self.this))
    }

    /// Removes all that is due, and returns once the listener has heard of it.
    pub(crate) fn reclaim(&self) -> Result<()> {
        self.check_reentry()?;
        let mut pass = Pass::new(self);
        while pass.step(self)? {}
        self.deliver_all();
        Ok(())
    }

    /// The sampler's task. Returns when to run next.
    fn sample(&self) -> Option<Instant> {
        let (start, unfinished) = (Instant::now(), self.sampler().pass.lock().take());
        let earliest_ms = self.deadlines.earliest_ms().filter(|_| self.has_active_expiry())?;
        let mut pass = match unfinished {
            Some(pass) => pass,
            None => match u64::try_from(earliest_ms.saturating_sub(self.now_ms())) {
                Ok(wait_ms @ 1..) => {
                    return Some(background::next_look(Duration::from_millis(wait_ms)));
                }
                _ => Box::new(Pass::new(self)),
            },
        };
        while pass.step(self).ok()? {
            if start.elapsed() > TIME_SLICE {
                pass.worked += start.elapsed();
                *self.sampler().pass.lock() = Some(pass);
                return Some(Instant::now());
            }
        }
        let rest = ((pass.worked + start.elapsed()) * 30).clamp(SHORTEST_REST, LONGEST_REST);
        Some(Instant::now() + rest)
    }

    pub(in crate::keyspace) fn start_sampling(&self) {
        if self.works_in_background {
            self.sampler().task.run_at(Instant::now() + SHORTEST_REST);
        }
    }

    /// Stops or resumes all expiry but the lazy kind.
    pub(crate) fn set_active_expiry(&self, is_on: bool) {
        self.sampler().is_on.store(is_on, Ordering::Relaxed);
        if is_on {
            self.start_sampling();
        }
    }

    /// Stops or resumes the sampler, and leaves [`Keyspace::set_active_expiry`] as it is.
    pub(crate) fn pause_periodic_work(&self, is_paused: bool) {
        self.sampler().is_paused.store(is_paused, Ordering::Relaxed);
        if !is_paused {
            self.start_sampling();
        }
    }

    pub(crate) fn is_periodic_work_paused(&self) -> bool {
        self.sampler().is_paused.load(Ordering::Relaxed)
    }

    pub(in crate::keyspace) fn has_active_expiry(&self) -> bool {
        self.sampler().is_on.load(Ordering::Relaxed) && !self.is_periodic_work_paused()
    }
}
