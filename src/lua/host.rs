//! [`Host`]: all that a script can reach outside its interpreter.

use crate::reply::Reply;

pub(crate) trait Host {
    /// Runs a command for the script, with a reply in RESP3 or else in RESP2.
    fn call(&mut self, argv: &[&[u8]], in_resp3: bool) -> Reply;

    /// Says whether the user may run the command, without running it.
    fn check(&self, argv: &[&[u8]]) -> Result<bool, BadCommand>;

    /// Writes to the server's log, if it has one, at a level from 0 (debug) to 3 (warning).
    fn log(&self, _level: usize, _words: &[&[u8]]) {}
}

#[derive(Clone, Copy)]
pub(crate) enum BadCommand {
    Unknown,
    WrongArity,
}

/// The host while code is compiled or a library loads, when no command may run.
pub(super) struct NoHost;

impl Host for NoHost {
    fn call(&mut self, _: &[&[u8]], _: bool) -> Reply {
        Reply::Error("ERR redis.call/pcall can only be called inside a script invocation".into())
    }

    fn check(&self, _: &[&[u8]]) -> Result<bool, BadCommand> {
        Err(BadCommand::Unknown)
    }
}
