//! The clients that `MONITOR` shows every command to.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;

use super::push::Push;
use super::shared::SharedSession;
use super::status::{Mode, Modes};
use crate::command::protocol::{Command, Keyword};
use crate::reply::Reply;

#[derive(Default)]
pub(crate) struct Monitors {
    /// Whether there are any, for every command to check without the lock.
    any: AtomicBool,
    clients: Mutex<Vec<Arc<SharedSession>>>,
}

impl Monitors {
    #[inline]
    pub(crate) fn any(&self) -> bool {
        self.any.load(Relaxed)
    }

    pub(crate) fn set(&self, client: &Arc<SharedSession>, on: bool) {
        let mut clients = self.clients.lock();
        clients.retain(|other| other.id != client.id);
        clients.extend(on.then(|| Arc::clone(client)));
        self.any.store(!clients.is_empty(), Relaxed);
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
    let mut secrets = if command.name == "auth" { 1..argv.len() } else { 0..0 };
    for (at, &word) in argv.iter().enumerate() {
        let is_secret = secrets.contains(&at);
        quote(&mut line, if is_secret { b"(redacted)" } else { word });
        if !is_secret && command.name == "hello" && Keyword::new(word).bytes() == b"AUTH" {
            secrets = at + 1..at + 3;
        }
    }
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
