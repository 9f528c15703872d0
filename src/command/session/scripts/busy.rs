//! The running script, as other clients see it: `BUSY`, and killing it.
//!
//! A script holds every shard, so other commands wait for their locks like any caller. While they
//! wait they ask [`Activity::busy_error`], and give up once the script has run for too long.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::command::protocol::{CommandError, Outcome};
use crate::keyspace::{Keyspace, Shards};
use crate::lua::Flavor;
use crate::value::Value;

// From `RUNNING`, a script goes to `HAS_WRITTEN` or to `KILLED`, and never to both.
const IDLE: u8 = 0;
const RUNNING: u8 = 1;
const HAS_WRITTEN: u8 = 2;
const KILLED: u8 = 3;

const UNKILLABLE: CommandError = CommandError::new(
    "UNKILLABLE Sorry the script already executed write commands against the dataset. You can \
     either wait the script termination or kill the server in a hard way using the SHUTDOWN NOSAVE \
     command.",
);

#[derive(Default)]
pub(crate) struct Activity {
    /// Enters and leaves `IDLE` only under `running`.
    phase: AtomicU8,
    running: Mutex<Option<Running>>,
    /// Set by `CONFIG`, in place of what the store was built with.
    busy_after: Mutex<Option<Duration>>,
}

#[derive(Clone)]
pub(crate) struct Running {
    pub(crate) started: Instant,
    /// `None` for `EVAL`.
    pub(crate) function: Option<FunctionCall>,
}

/// What `FUNCTION STATS` tells, since the libraries are locked while a function runs.
#[derive(Clone)]
pub(crate) struct FunctionCall {
    pub(crate) name: Value,
    pub(crate) command: Vec<Value>,
    pub(crate) counts: (usize, usize),
}

impl Running {
    fn flavor(&self) -> Flavor {
        if self.function.is_some() { Flavor::Function } else { Flavor::Eval }
    }

    pub(crate) fn busy_error(&self) -> CommandError {
        let command = if self.function.is_some() { "FUNCTION" } else { "SCRIPT" };
        let advice = format!("You can only call {command} KILL or SHUTDOWN NOSAVE.");
        format!("BUSY Redis is busy running a script. {advice}").into()
    }
}

impl Activity {
    pub(crate) fn begin(&self, running: Running) {
        let mut current = self.running.lock();
        *current = Some(running);
        self.phase.store(RUNNING, Relaxed);
    }

    pub(crate) fn end(&self) {
        let mut current = self.running.lock();
        *current = None;
        self.phase.store(IDLE, Relaxed);
    }

    pub(crate) fn running(&self) -> Option<Running> {
        self.running.lock().clone()
    }

    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.phase.load(Relaxed) == IDLE
    }

    pub(crate) fn is_killed(&self) -> bool {
        self.phase.load(Relaxed) == KILLED
    }

    pub(crate) fn has_written(&self) -> bool {
        self.phase.load(Relaxed) == HAS_WRITTEN
    }

    /// Makes the script unkillable, unless it has just been killed.
    pub(crate) fn may_write(&self) -> bool {
        self.phase.load(Relaxed) == HAS_WRITTEN
            || self.phase.compare_exchange(RUNNING, HAS_WRITTEN, Relaxed, Relaxed).is_ok()
    }

    fn busy_after(&self, keyspace: &Keyspace) -> Duration {
        self.busy_after.lock().unwrap_or(keyspace.script_limits.busy_after)
    }

    pub(crate) fn busy_after_ms(&self, keyspace: &Keyspace) -> i64 {
        self.busy_after(keyspace).as_millis().try_into().unwrap_or(i64::MAX)
    }

    pub(crate) fn set_busy_after_ms(&self, ms: i64) {
        *self.busy_after.lock() = Some(Duration::from_millis(ms.unsigned_abs()));
    }

    /// Whether a script is past the threshold. One that is being killed is as good as over, so
    /// that a command sent after `SCRIPT KILL` waits for it, as in Redis.
    pub(crate) fn is_overdue(&self, keyspace: &Keyspace, running: &Running) -> bool {
        let threshold = self.busy_after(keyspace);
        !threshold.is_zero() && !self.is_killed() && running.started.elapsed() >= threshold
    }

    pub(super) fn busy_error(&self, keyspace: &Keyspace) -> Option<CommandError> {
        let current = self.running.lock();
        current
            .as_ref()
            .filter(|running| self.is_overdue(keyspace, running))
            .map(Running::busy_error)
    }

    /// Kills an overdue script. One that is not overdue started after this command was admitted,
    /// and is spared.
    pub(crate) fn kill(&self, keyspace: &Keyspace, flavor: Flavor) -> Outcome<()> {
        let Self { phase, running, .. } = self;
        let current = running.lock();
        let running = current.as_ref().filter(|running| self.is_overdue(keyspace, running));
        let running =
            running.ok_or(CommandError::new("NOTBUSY No scripts in execution right now."))?;
        if running.flavor() != flavor && phase.load(Relaxed) != HAS_WRITTEN {
            return Err(running.busy_error());
        }
        phase.compare_exchange(RUNNING, KILLED, Relaxed, Relaxed).or(Err(UNKILLABLE))?;
        Ok(())
    }

    /// Kills the running script, if there is one, even if it has written.
    #[cfg(feature = "fake")]
    pub(crate) fn abort(&self) {
        if let Some(_running) = &*self.running.lock() {
            self.phase.store(KILLED, Relaxed);
        }
    }

    /// Waits until the running script ends or is overdue.
    #[cold]
    pub(crate) fn wait(&self, keyspace: &Keyspace) -> Outcome<()> {
        if self.busy_error(keyspace).is_none() {
            let busy = || self.busy_error(keyspace);
            _ = keyspace.with_scope_unless(Shards::NONE.with(0), busy, |_| ())?;
        }
        Ok(())
    }
}
