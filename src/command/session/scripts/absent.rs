//! What stands in for the interpreter without the feature `lua`.

use std::sync::Arc;

use super::share::Share;
use crate::command::protocol::{Command, CommandError, Outcome};
use crate::keyspace::Keyspace;

pub(crate) struct Scripts {}

impl Scripts {
    pub(super) fn new(_: Option<Arc<dyn Share>>) -> Self {
        Self {}
    }

    #[cfg(feature = "snapshot")]
    pub(crate) fn sources(&self, keyspace: &Keyspace) -> Arc<[crate::value::Value]> {
        keyspace.libraries.sources()
    }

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
