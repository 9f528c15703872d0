//! What stands in for the interpreter without the feature `lua`.

use crate::command::dispatch::{Args, Command, Context, Fault, Outcome};
use crate::keyspace::Keyspace;

const NO_LUA: Fault = Fault::new("ERR scripts and functions need keyloft's feature 'lua'");

#[derive(Default)]
pub(crate) struct Scripts {}

impl Scripts {
    #[inline(always)]
    pub(crate) fn admit(&self, _: &Keyspace, _: &Command) -> Outcome<()> {
        Ok(())
    }

    pub(crate) fn only_reads(&self, _: &Command, _: &[&[u8]]) -> bool {
        false
    }

    pub(crate) fn refusal(&self, _: &Keyspace, _: &Command) -> Option<Fault> {
        None
    }
}

pub(super) fn refuse(_: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Err(NO_LUA)
}

#[cfg(feature = "snapshot")]
pub(crate) fn restore_libraries(
    _: &Context<'_>,
    _: &[crate::Value],
    _: super::Restore,
) -> Outcome<()> {
    Err(NO_LUA)
}
