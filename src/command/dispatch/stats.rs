//! The figures behind `INFO commandstats` and `errorstats`.
//!
//! Each client counts its own calls, so a call writes nothing that is shared. A client's first
//! calls of a command are all timed, and after that one in every [`SAMPLE`] stands for the rest.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Command, Server};
use crate::command::{Reply, table};
use crate::value::Value;

const SAMPLE: u64 = 512;

/// Scripts can make up error codes. Those beyond this many count only in the total.
const MOST_ERROR_CODES: usize = 128;

/// One client's calls, by command. Only that client writes them.
pub(super) struct Calls([AtomicU64; table::LEN]);

impl Default for Calls {
    fn default() -> Self {
        Self([const { AtomicU64::new(0) }; table::LEN])
    }
}

impl Calls {
    #[inline(always)]
    pub(super) fn of(&self, command: &Command) -> u64 {
        self.0[command.index].load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn set(&self, command: &Command, calls: u64) {
        self.0[command.index].store(calls, Relaxed);
    }

    pub(super) fn total(&self) -> u64 {
        self.0.iter().map(|calls| calls.load(Relaxed)).sum()
    }

    /// How many calls the duration of the one after so many stands for, if it is timed at all.
    #[inline(always)]
    pub(super) fn weight(earlier_calls: u64) -> Option<u64> {
        match earlier_calls {
            ..SAMPLE => Some(1),
            _ => (earlier_calls % SAMPLE == SAMPLE - 1).then_some(SAMPLE),
        }
    }
}

/// What has been counted for one command.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Tally {
    pub(crate) calls: u64,
    pub(crate) nanos: u64,
    /// Refused before it ran.
    pub(crate) rejected: u64,
    /// Ran, and answered with an error.
    pub(crate) failed: u64,
}

#[derive(Clone, Default)]
pub(crate) struct Totals {
    /// In the order of [`table::all`].
    pub(crate) commands: Vec<Tally>,
    pub(crate) errors: u64,
    pub(crate) errors_by_code: BTreeMap<Value, u64>,
}

impl Totals {
    fn tallies(&mut self) -> &mut [Tally] {
        self.commands.resize(table::all().len(), Tally::default());
        &mut self.commands
    }

    /// Adds a client's calls, or with a `sign` of -1 takes them away.
    fn add(&mut self, calls: &Calls, sign: i64) {
        for (tally, calls) in self.tallies().iter_mut().zip(&calls.0) {
            tally.calls = tally.calls.wrapping_add_signed(sign * calls.load(Relaxed) as i64);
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
    /// Its calls lack those that the connected clients hold, and so may have wrapped below zero.
    totals: Mutex<Totals>,
}

impl Stats {
    pub(super) fn add_time(&self, command: &Command, time: Duration, weight: u64) {
        let mut totals = self.totals.lock();
        let nanos = &mut totals.tallies()[command.index].nanos;
        *nanos = nanos.saturating_add((time.as_nanos() as u64).saturating_mul(weight));
    }

    /// Counts the reply of a command that ran, if it is an error. A handler that gives one as its
    /// own reply, and not as a fault, calls this itself.
    #[inline(always)]
    pub(crate) fn note_reply(&self, command: &Command, reply: &Reply) {
        if let Reply::Error(line) = reply {
            self.note_failure(command, line);
        }
    }

    #[cold]
    fn note_failure(&self, command: &Command, line: &[u8]) {
        let mut totals = self.totals.lock();
        totals.tallies()[command.index].failed += 1;
        totals.count_error(line);
    }

    /// Counts the error of a command that did not run, or that does not exist.
    pub(crate) fn note_refusal(&self, command: Option<&Command>, reply: &Reply) {
        let Reply::Error(line) = reply else { return };
        let mut totals = self.totals.lock();
        if let Some(command) = command {
            totals.tallies()[command.index].rejected += 1;
        }
        totals.count_error(line);
    }

    /// Takes over the calls of a client that is leaving.
    pub(super) fn inherit(&self, calls: &Calls) {
        self.totals.lock().add(calls, 1);
    }
}

impl Server {
    pub(crate) fn totals(&self) -> Totals {
        let clients = self.clients();
        let mut totals = self.stats.totals.lock().clone();
        clients.by_id.values().for_each(|client| totals.add(&client.calls, 1));
        totals
    }

    pub(crate) fn reset_stats(&self) {
        let (clients, mut totals) = (self.clients(), Totals::default());
        clients.by_id.values().for_each(|client| totals.add(&client.calls, -1));
        *self.stats.totals.lock() = totals;
        self.stats.connections.store(0, Relaxed);
    }
}
