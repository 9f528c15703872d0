//! The running script, as other clients see it: `BUSY`, and killing it.
//!
//! A script holds every shard, so other commands wait for their locks like any caller. While they
//! wait they ask [`Scripts::refusal`], and give up once the script has run for too long.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Scripts;
use super::sandbox::Flavor;
use crate::command::Reply;
use crate::command::dispatch::{Command, Fault, Flag, Outcome};
use crate::keyspace::{Keyspace, Shards};
use crate::value::Value;

// A running script either comes to write or is killed, whichever is first.
const IDLE: u8 = 0;
const RUNNING: u8 = 1;
const HAS_WRITTEN: u8 = 2;
const KILLED: u8 = 3;

const UNKILLABLE: Fault = Fault::new(
    "UNKILLABLE Sorry the script already executed write commands against the dataset. You can \
     either wait the script termination or kill the server in a hard way using the SHUTDOWN NOSAVE \
     command.",
);

#[derive(Default)]
pub(super) struct Activity {
    /// Enters and leaves `IDLE` only under `running`.
    phase: AtomicU8,
    running: Mutex<Option<Running>>,
    /// Set by `CONFIG`, in place of what the store was built with.
    busy_after: Mutex<Option<Duration>>,
}

#[derive(Clone)]
pub(super) struct Running {
    pub(super) started: Instant,
    /// `None` for `EVAL`.
    pub(super) function: Option<FunctionCall>,
}

/// What `FUNCTION STATS` tells, since the registry is locked while a function runs.
#[derive(Clone)]
pub(super) struct FunctionCall {
    pub(super) name: Value,
    pub(super) command: Vec<Value>,
    pub(super) counts: (usize, usize),
}

impl Running {
    fn flavor(&self) -> Flavor {
        if self.function.is_some() { Flavor::Function } else { Flavor::Eval }
    }

    pub(super) fn busy(&self) -> Fault {
        let command = if self.function.is_some() { "FUNCTION" } else { "SCRIPT" };
        let advice = format!("You can only call {command} KILL or SHUTDOWN NOSAVE.");
        format!("BUSY Redis is busy running a script. {advice}").into()
    }
}

impl Activity {
    pub(super) fn begin(&self, running: Running) {
        let mut slot = self.running.lock();
        *slot = Some(running);
        self.phase.store(RUNNING, Relaxed);
    }

    pub(super) fn end(&self) {
        let mut slot = self.running.lock();
        *slot = None;
        self.phase.store(IDLE, Relaxed);
    }

    pub(super) fn running(&self) -> Option<Running> {
        self.running.lock().clone()
    }

    pub(super) fn is_killed(&self) -> bool {
        self.phase.load(Relaxed) == KILLED
    }

    /// Makes the script unkillable, unless it has just been killed.
    pub(super) fn may_write(&self) -> bool {
        self.phase.load(Relaxed) == HAS_WRITTEN
            || self.phase.compare_exchange(RUNNING, HAS_WRITTEN, Relaxed, Relaxed).is_ok()
    }
}

impl Scripts {
    fn busy_after(&self, keyspace: &Keyspace) -> Duration {
        self.activity.busy_after.lock().unwrap_or(keyspace.script_limits.busy_after)
    }

    pub(crate) fn busy_after_ms(&self, keyspace: &Keyspace) -> i64 {
        self.busy_after(keyspace).as_millis().try_into().unwrap_or(i64::MAX)
    }

    pub(crate) fn set_busy_after_ms(&self, ms: i64) {
        *self.activity.busy_after.lock() = Some(Duration::from_millis(ms.unsigned_abs()));
    }

    /// Whether a script is past the threshold. One that is being killed is as good as over, so
    /// that a command sent after `SCRIPT KILL` waits for it, as in Redis.
    pub(super) fn is_overdue(&self, keyspace: &Keyspace, running: &Running) -> bool {
        let threshold = self.busy_after(keyspace);
        !threshold.is_zero() && !self.activity.is_killed() && running.started.elapsed() >= threshold
    }

    fn busy(&self, keyspace: &Keyspace) -> Option<Fault> {
        let slot = self.activity.running.lock();
        slot.as_ref().filter(|running| self.is_overdue(keyspace, running)).map(Running::busy)
    }

    /// Kills an overdue script. A younger one began after this command was let in.
    pub(super) fn kill(&self, keyspace: &Keyspace, flavor: Flavor) -> Outcome {
        let Activity { phase, running, .. } = &*self.activity;
        let slot = running.lock();
        let running = slot.as_ref().filter(|running| self.is_overdue(keyspace, running));
        let running = running.ok_or(Fault::new("NOTBUSY No scripts in execution right now."))?;
        if running.flavor() != flavor && phase.load(Relaxed) != HAS_WRITTEN {
            return Err(running.busy());
        }
        phase.compare_exchange(RUNNING, KILLED, Relaxed, Relaxed).or(Err(UNKILLABLE))?;
        Ok(Reply::ok())
    }

    /// Why a command that is waiting for its locks should stop waiting.
    pub(crate) fn refusal(&self, keyspace: &Keyspace, command: &Command) -> Option<Fault> {
        self.busy(keyspace).filter(|_| !command.is(Flag::AllowBusy))
    }

    /// Holds back any command, also one that needs no lock, until no script runs or it is busy.
    #[inline(always)]
    pub(crate) fn admit(&self, keyspace: &Keyspace, command: &Command) -> Outcome<()> {
        if self.activity.phase.load(Relaxed) == IDLE {
            Ok(())
        } else {
            self.wait(keyspace, command)
        }
    }

    #[cold]
    fn wait(&self, keyspace: &Keyspace, command: &Command) -> Outcome<()> {
        if self.busy(keyspace).is_none() {
            _ = keyspace.with_scope_unless(Shards::NONE.with(0), || self.busy(keyspace), |_| ())?;
        }
        self.refusal(keyspace, command).map_or(Ok(()), Err)
    }
}
