//! `daemonize yes`: the program starts itself again, detached, and ends once that copy is ready.

use std::env;
use std::io::{self, Read, Write};
use std::process::{Command, Stdio};

/// Set for the copy.
const VARIABLE: &str = "KEYLOFT_FAKE_IS_DAEMON";

pub(super) fn is_daemon() -> bool {
    env::var_os(VARIABLE).is_some()
}

/// Starts the copy, with `input` as its standard input. Returns what it complained of, if it ended.
pub(super) fn start(input: &[u8]) -> io::Result<Option<String>> {
    let mut command = Command::new(env::current_exe()?);
    command.args(env::args_os().skip(1)).env(VARIABLE, "1");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(&mut command, DETACHED_PROCESS);
    #[cfg(windows)]
    keep_standard_streams();
    let mut daemon = command.spawn()?;
    daemon.stdin.take().expect("it is piped").write_all(input)?;
    if daemon.stdout.take().expect("it is piped").read_exact(&mut [0]).is_ok() {
        return Ok(None);
    }
    Ok(Some(String::from_utf8_lossy(&daemon.wait_with_output()?.stderr).into()))
}

#[cfg(windows)]
const DETACHED_PROCESS: u32 = 8;

/// A child on Windows would inherit these too, and whoever reads them would wait for it to end.
#[cfg(windows)]
#[allow(unsafe_code)]
fn keep_standard_streams() {
    use std::os::windows::io::{AsRawHandle, RawHandle};

    const HANDLE_FLAG_INHERIT: u32 = 1;
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn SetHandleInformation(handle: RawHandle, mask: u32, flags: u32) -> i32;
    }

    for handle in [io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: It only clears a flag, and fails harmlessly if the stream is absent.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
}

/// Tells the process that called [`start`].
pub(super) fn report_ready() {
    _ = io::stdout().write_all(b"\n");
}
