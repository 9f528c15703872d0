//! [`TimedCall`]: a call that has ended, and how long it took.

use std::sync::Arc;
use std::time::Duration;

use crate::clock::Now;
use crate::command::protocol::Command;
use crate::command::session::shared::SharedSession;

pub(crate) struct TimedCall<'a> {
    pub(crate) command: &'static Command,
    pub(crate) argv: &'a [&'a [u8]],
    /// `None` for a script.
    pub(crate) client: Option<&'a Arc<SharedSession>>,
    pub(crate) now: &'a Now<'a>,
    pub(crate) time: Duration,
    /// How many calls it stands for, since not all are timed.
    pub(crate) weight: u64,
}

impl TimedCall<'_> {
    pub(super) fn micros(&self) -> i64 {
        self.time.as_micros().try_into().unwrap_or(i64::MAX)
    }

    pub(super) fn unix_seconds(&self) -> i64 {
        self.now.unix_ms() / 1000
    }
}
