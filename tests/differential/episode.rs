//! A sequence of steps that starts from an empty server.

use crate::support::words::Words;

#[derive(Clone)]
pub struct Episode {
    pub mode: Mode,
    pub steps: Vec<Step>,
}

impl Episode {
    /// The commands among its steps.
    pub fn commands(&self) -> Vec<&Words> {
        let commands = self.steps.iter().map(|step| match step {
            Step::Command(words) => Some(words),
            Step::Advance(_) | Step::Audit => None,
        });
        commands.flatten().collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// Keys go as soon as they expire.
    Plain,
    /// Expired keys stay until a command comes across them.
    LazyExpiry,
    /// As `Plain`, and a second connection receives keyspace notifications.
    Notifying,
}

#[derive(Clone)]
pub enum Step {
    Command(Words),
    /// Moves both clocks on, in milliseconds.
    Advance(u64),
    /// Compares all the data.
    Audit,
}

/// As an argument, stands for the last payload that keyloft dumped.
pub const OUR_PAYLOAD: &str = "(keyloft's-payload)";
/// As an argument, stands for the last payload that Redis dumped.
pub const THEIR_PAYLOAD: &str = "(redis's-payload)";
