//! The latest calls that took longer than `slowlog-log-slower-than`.

use std::collections::{BTreeMap, VecDeque};

use super::settings::Settings;
use super::timed_call::TimedCall;
use crate::command::session::secrets::redacted;
use crate::value::Value;

pub(crate) struct SlowCall {
    pub(crate) id: u64,
    pub(crate) unix_seconds: i64,
    pub(crate) micros: i64,
    pub(crate) words: Vec<Value>,
    /// The client's address and name. Both are empty for a script.
    pub(crate) address: String,
    pub(crate) name: Value,
}

/// Over slow calls, whether or not they are still in the log.
#[derive(Clone, Copy, Default)]
pub(crate) struct SlowTotals {
    pub(crate) calls: u64,
    pub(crate) micros: i64,
    pub(crate) most_micros: i64,
}

impl SlowTotals {
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            calls: self.calls + other.calls,
            micros: self.micros.saturating_add(other.micros),
            most_micros: self.most_micros.max(other.most_micros),
        }
    }
}

#[derive(Default)]
pub(crate) struct SlowLog {
    /// Newest first.
    pub(crate) calls: VecDeque<SlowCall>,
    /// By the index of the command.
    pub(crate) totals: BTreeMap<usize, SlowTotals>,
    next_id: u64,
}

impl SlowLog {
    pub(super) fn wants(call: &TimedCall<'_>, settings: &Settings) -> bool {
        (0..=call.micros()).contains(&settings.slow_micros.get())
            && !call.command.says("skip_slowlog")
    }

    pub(super) fn add(&mut self, call: &TimedCall<'_>, settings: &Settings) {
        let micros = call.micros();
        let totals = self.totals.entry(call.command.index).or_default();
        *totals = totals.and(SlowTotals { calls: 1, micros, most_micros: micros });
        self.calls.push_front(SlowCall {
            id: self.next_id,
            unix_seconds: call.unix_seconds(),
            micros,
            words: shortened(call, settings),
            address: call.client.map(|client| client.address()).unwrap_or_default(),
            name: call.client.map(|client| client.labels.lock().name.clone()).unwrap_or_default(),
        });
        self.next_id += 1;
        self.calls.truncate(settings.slow_log_len.count());
    }
}

/// The call's words, with a note in place of those that are too many, and of what is too long.
fn shortened(call: &TimedCall<'_>, settings: &Settings) -> Vec<Value> {
    let (len, most) = (call.argv.len(), settings.slow_log_words.count());
    let kept = if len > most { most - 1 } else { len };
    let shorten = |word: &[u8]| match word.split_at_checked(settings.slow_log_word_bytes.count()) {
        Some((head, rest @ [_, ..])) => {
            Value::from([head, format!("... ({} more bytes)", rest.len()).as_bytes()].concat())
        }
        _ => word.into(),
    };
    let note = (kept < len).then(|| format!("... ({} more arguments)", len - kept).into());
    redacted(call.command, call.argv).take(kept).map(shorten).chain(note).collect()
}
