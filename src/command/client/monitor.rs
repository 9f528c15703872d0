//! `MONITOR`.

use std::fmt::Write;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use parking_lot::Mutex;

use crate::command::Reply;
use crate::command::dispatch::{
    Args, Concern, Context, Fault, Keyword, Mail, Mode, Outcome, Profile, Server,
};

/// The clients that are shown every command.
#[derive(Default)]
pub(crate) struct Monitors(Mutex<Vec<Arc<Profile>>>);

impl Server {
    pub(super) fn set_monitor(&self, profile: &Arc<Profile>, on: bool) {
        let mut monitors = self.monitors.0.lock();
        monitors.retain(|other| other.id != profile.id);
        monitors.extend(on.then(|| Arc::clone(profile)));
        self.concerns.set(Concern::Monitored, !monitors.is_empty());
    }
}

pub(crate) fn monitor(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    if cx.session.in_exec {
        return Err(Fault::new("ERR MONITOR isn't allowed for DENY BLOCKING client"));
    }
    if cx.session.modes.set(Mode::Monitor, true) {
        return Err(Fault::Replies(Vec::new()));
    }
    cx.server.set_monitor(&cx.session.profile, true);
    cx.session.show();
    Ok(Reply::ok())
}

impl Context<'_> {
    pub(crate) fn tell_monitors(&self, argv: &[&[u8]]) {
        if !self.server.concerns.has(Concern::Monitored) {
            return;
        }
        let (line, mut wakers) = (Reply::status(&self.monitor_line(argv)), Vec::new());
        for monitor in &*self.server.monitors.0.lock() {
            let is_self = monitor.id == self.session.profile.id;
            let modes = if is_self { self.session.modes } else { monitor.status.shown().modes };
            // Redis: these lines count as replies, and so can be turned off.
            if !(modes.has(Mode::RepliesOff) || is_self && modes.has(Mode::SkipsThisReply)) {
                monitor.post(Mail::Reply(line.clone()), &mut wakers);
            }
        }
        self.db.scope.wake_later(wakers);
    }

    fn monitor_line(&self, argv: &[&[u8]]) -> String {
        let session = &*self.session;
        let now = self.db.now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let who = if session.in_script { "lua".into() } else { session.profile.address() };
        let mut line =
            format!("{}.{:06} [{} {who}]", now.as_secs(), now.subsec_micros(), session.db);
        let mut secrets = if self.command.name == "auth" { 1..argv.len() } else { 0..0 };
        for (at, &word) in argv.iter().enumerate() {
            let is_secret = secrets.contains(&at);
            quote(&mut line, if is_secret { b"(redacted)" } else { word });
            if !is_secret && self.command.name == "hello" && Keyword::new(word).bytes() == b"AUTH" {
                secrets = at + 1..at + 3;
            }
        }
        line
    }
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
