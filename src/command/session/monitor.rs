//! The clients that `MONITOR` shows every command to.

use std::fmt::Write;
use std::sync::Arc;
use std::task::Waker;
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;

use super::push::Push;
use super::secrets::redacted;
use super::server_modes::{ServerMode, ServerModes};
use super::shared::SharedSession;
use super::status::{Mode, Modes};
use crate::command::protocol::Command;
use crate::reply::Reply;

#[derive(Default)]
pub(crate) struct Monitors {
    clients: Mutex<Vec<Arc<SharedSession>>>,
}

impl Monitors {
    pub(crate) fn set(&self, client: &Arc<SharedSession>, on: bool, modes: &ServerModes) {
        let mut clients = self.clients.lock();
        clients.retain(|other| other.id != client.id);
        clients.extend(on.then(|| Arc::clone(client)));
        modes.set(ServerMode::Monitored, !clients.is_empty());
    }

    /// Sends each monitor the line for a command of the client `sender`, which is in these modes.
    /// Returns the wakers that the caller must wake.
    pub(super) fn feed(&self, line: &str, sender: u64, sender_modes: Modes) -> Vec<Waker> {
        let (line, mut wakers) = (Reply::status(line), Vec::new());
        for monitor in &*self.clients.lock() {
            let is_sender = monitor.id == sender;
            let modes = if is_sender { sender_modes } else { monitor.status.published().modes };
            // Redis: these lines count as replies, and so can be turned off.
            if !(modes.has(Mode::RepliesOff) || is_sender && modes.has(Mode::SkipsThisReply)) {
                monitor.post(Push::Reply(line.clone()), &mut wakers);
            }
        }
        wakers
    }
}

/// What monitors are shown of a command, without its passwords.
pub(super) fn line(
    now: SystemTime,
    db: u8,
    sender: &str,
    command: &Command,
    argv: &[&[u8]],
) -> String {
    let now = now.duration_since(UNIX_EPOCH).unwrap_or_default();
    let mut line = format!("{}.{:06} [{db} {sender}]", now.as_secs(), now.subsec_micros());
    redacted(command, argv).for_each(|word| quote(&mut line, word));
    line
}

fn quote(line: &mut String, word: &[u8]) {
    line.push_str(" \"");
    for &byte in word {
        match byte {
            7 => line.push_str("\\a"),
            8 => line.push_str("\\b"),
            b'\'' => line.push('\''),
            _ => _ = write!(line, "{}", byte.escape_ascii()),
        }
    }
    line.push('"');
}
