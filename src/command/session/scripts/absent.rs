//! What stands in for the interpreter without the feature `lua`.

use crate::command::protocol::{Command, CommandError, Outcome};
use crate::keyspace::Keyspace;

#[derive(Default)]
pub(crate) struct Scripts {}

impl Scripts {
    pub(crate) fn is_running(&self) -> bool {
        false
    }

    pub(crate) fn admit(&self, _: &Keyspace, _: &Command) -> Outcome<()> {
        Ok(())
    }

    pub(crate) fn is_overdue(&self, _: &Keyspace) -> bool {
        false
    }

    pub(crate) fn needs_memory(&self, _: &Command, _: &[&[u8]]) -> bool {
        false
    }

    pub(crate) fn only_reads(&self, _: &Command, _: &[&[u8]]) -> bool {
        false
    }

    pub(crate) fn busy_error(&self, _: &Keyspace, _: &Command) -> Option<CommandError> {
        None
    }
}
