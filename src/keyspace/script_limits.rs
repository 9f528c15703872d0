//! How long a script may run, and how much memory it may take.

use std::time::Duration;

/// The times are real time, whatever the store's clock says.
#[derive(Clone, Copy)]
pub(crate) struct ScriptLimits {
    pub(crate) busy_after: Duration,
    pub(crate) time: Duration,
    pub(crate) memory_bytes: usize,
}

impl Default for ScriptLimits {
    fn default() -> Self {
        Self {
            busy_after: Duration::from_secs(5),
            time: Duration::from_secs(30),
            memory_bytes: 512 << 20,
        }
    }
}
