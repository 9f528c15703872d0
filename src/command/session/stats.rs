//! The figures behind `INFO commandstats` and `errorstats`.
//!
//! Each client counts its own calls, so a call writes nothing that is shared. A client's first
//! calls of a command are all timed, and after that one in every [`SAMPLE`] stands for the rest.

use std::collections::BTreeMap;
use std::slice;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;

use crate::command::protocol::Command;
use crate::reply::Reply;
use crate::value::Value;

const SAMPLE: u64 = 512;

/// Room for every command. As a power of two, it turns the check of an index into a mask.
pub(super) const MAX_COMMANDS: usize = 512;

/// Scripts can make up error codes. Those beyond this many count only in the total.
const MOST_ERROR_CODES: usize = 128;

/// One client's calls, by command. Only that client writes them.
pub(super) struct Calls([AtomicU64; MAX_COMMANDS]);

impl Default for Calls {
    fn default() -> Self {
        Self([const { AtomicU64::new(0) }; MAX_COMMANDS])
    }
}

impl Calls {
    #[inline]
    pub(super) fn of(&self, command: &Command) -> u64 {
        self.0[command.index % MAX_COMMANDS].load(Relaxed)
    }

    #[inline]
    pub(super) fn set(&self, command: &Command, calls: u64) {
        self.0[command.index % MAX_COMMANDS].store(calls, Relaxed);
    }

    pub(super) fn total(&self) -> u64 {
        self.0.iter().map(|calls| calls.load(Relaxed)).sum()
    }

    /// Whether to time the next call, and if so, how many calls its duration stands for.
    #[inline]
    pub(super) fn weight(earlier_calls: u64) -> Option<u64> {
        match earlier_calls {
            ..SAMPLE => Some(1),
            _ => (earlier_calls % SAMPLE == SAMPLE - 1).then_some(SAMPLE),
        }
    }
}

/// What has been counted for one command.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct CommandStats {
    pub(crate) calls: u64,
    pub(crate) nanos: u64,
    /// Refused before it ran.
    pub(crate) rejected: u64,
    /// Ran, and answered with an error.
    pub(crate) failed: u64,
}

#[derive(Clone, Default)]
pub(crate) struct Totals {
    /// By [`Command::index`].
    pub(crate) commands: Vec<CommandStats>,
    pub(crate) errors: u64,
    errors_by_code: BTreeMap<Value, u64>,
}

impl Totals {
    pub(crate) fn calls(&self) -> u64 {
        self.commands.iter().map(|stats| stats.calls).sum()
    }

    fn all(&mut self) -> &mut [CommandStats] {
        self.commands.resize(MAX_COMMANDS, CommandStats::default());
        &mut self.commands
    }

    /// Adds a client's calls, or with a `sign` of -1 takes them away.
    fn add(&mut self, calls: &Calls, sign: i64) {
        for (stats, calls) in self.all().iter_mut().zip(&calls.0) {
            stats.calls = stats.calls.wrapping_add_signed(sign * calls.load(Relaxed) as i64);
        }
    }

    fn count_error(&mut self, line: &[u8]) {
        let code = line.split(|&byte| byte == b' ').next().filter(|code| code.len() <= 32);
        let code = code.unwrap_or(b"ERR");
        self.errors += 1;
        if self.errors_by_code.len() < MOST_ERROR_CODES || self.errors_by_code.contains_key(code) {
            *self.errors_by_code.entry(code.into()).or_default() += 1;
        }
    }
}

#[derive(Default)]
pub(crate) struct Stats {
    pub(crate) connections: AtomicU64,
    /// The calls of connected clients must be added to these. A reset subtracts what those clients
    /// have counted so far, so a count here may have wrapped below zero.
    totals: Mutex<Totals>,
}

impl Stats {
    pub(super) fn add_time(&self, command: &Command, time: Duration, weight: u64) {
        let mut totals = self.totals.lock();
        let nanos = &mut totals.all()[command.index].nanos;
        *nanos = nanos.saturating_add((time.as_nanos() as u64).saturating_mul(weight));
    }

    /// Counts the reply of a command that ran, if it is an error. A handler that returns an error
    /// reply as `Ok` calls this itself.
    pub(crate) fn note_reply(&self, command: &Command, reply: &Reply) {
        if let Reply::Error(line) = reply {
            self.note_failure(command, slice::from_ref(line));
        }
    }

    /// Counts one failed call, and those of its errors that no nested call has counted.
    pub(crate) fn note_failure(&self, command: &Command, lines: &[Value]) {
        let mut totals = self.totals.lock();
        totals.all()[command.index].failed += 1;
        lines.iter().for_each(|line| totals.count_error(line));
    }

    /// Counts the error of a command that did not run, or that does not exist.
    pub(crate) fn note_rejection(&self, command: Option<&Command>, reply: &Reply) {
        let Reply::Error(line) = reply else { return };
        let mut totals = self.totals.lock();
        if let Some(command) = command {
            totals.all()[command.index].rejected += 1;
        }
        totals.count_error(line);
    }

    pub(crate) fn errors_by_code(&self) -> BTreeMap<Value, u64> {
        self.totals.lock().errors_by_code.clone()
    }

    /// Takes over the calls of a client that is leaving.
    pub(super) fn inherit(&self, calls: &Calls) {
        self.totals.lock().add(calls, 1);
    }

    /// The figures, with the calls of the clients that are connected.
    pub(super) fn totals<'a>(&self, connected: impl Iterator<Item = &'a Calls>) -> Totals {
        let mut totals = self.totals.lock().clone();
        connected.for_each(|calls| totals.add(calls, 1));
        totals
    }

    pub(super) fn reset<'a>(&self, connected: impl Iterator<Item = &'a Calls>) {
        let mut totals = Totals::default();
        connected.for_each(|calls| totals.add(calls, -1));
        *self.totals.lock() = totals;
        self.connections.store(0, Relaxed);
    }
}
