//! [`Host`]: what a running script's native functions can reach.

use super::library::Function;
use crate::command::Reply;

pub(super) trait Host {
    /// Runs a command for the script.
    fn call(&mut self, argv: &[&[u8]]) -> Reply;

    fn state(&mut self) -> &mut State;
}

/// What native functions remember during one run.
#[derive(Default)]
pub(super) struct State {
    /// The script has called `redis.setresp(3)`.
    pub(super) speaks_resp3: bool,
    pub(super) has_tuned_collector: bool,
    /// While a library is loading, the functions that it has registered.
    pub(super) registered: Option<Vec<Function>>,
}

/// The host for compiling and loading, when no command may run.
impl Host for State {
    fn call(&mut self, _: &[&[u8]]) -> Reply {
        Reply::Error("ERR redis.call/pcall can only be called inside a script invocation".into())
    }

    fn state(&mut self) -> &mut State {
        self
    }
}
