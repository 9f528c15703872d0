//! Starting a program that was built with the tests, which may be for another processor.

use std::ffi::OsStr;
use std::process::Command;

/// Runs `program` under `KEYLOFT_EMULATOR`, if `.ci/cross` has set that.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let Some(emulator) = std::env::var_os("KEYLOFT_EMULATOR") else { return Command::new(program) };
    let mut command = Command::new(emulator);
    command.arg(program);
    command
}
