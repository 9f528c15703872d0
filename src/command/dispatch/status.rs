//! A client's [`Modes`], and the [`Status`] through which other clients see its state.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicUsize};

use parking_lot::Mutex;

use super::{Command, Protocol, Session};
use crate::command::table;
use crate::keyspace::Flag;

/// Something that takes a client off the plain path.
#[derive(Clone, Copy)]
pub(crate) enum Mode {
    Subscribed,
    Monitor,
    Tracking,
    /// `CLIENT CACHING` has reversed the choice for the next command.
    Caching,
    NoTouch,
    NoEvict,
    RepliesOff,
    SkipsNextReply,
    SkipsThisReply,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Modes(u16);

impl Modes {
    #[inline(always)]
    pub(super) fn is_plain(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub(crate) fn has(self, mode: Mode) -> bool {
        self.0 & 1 << mode as u16 != 0
    }

    /// Returns whether the mode was on.
    pub(crate) fn set(&mut self, mode: Mode, on: bool) -> bool {
        let was_on = self.has(mode);
        self.0 = self.0 & !(1 << mode as u16) | u16::from(on) << mode as u16;
        was_on
    }
}

/// A copy of the parts of a [`Session`] that others may ask about.
pub(crate) struct Shown {
    pub(crate) db: u8,
    pub(crate) protocol: Protocol,
    pub(crate) modes: Modes,
    pub(crate) watched_keys: usize,
}

/// Only the client itself writes this.
#[derive(Default)]
pub(crate) struct Status {
    /// One more than its position in the table, or 0.
    last_command: AtomicU16,
    /// One more than the commands that are queued, or 0 outside a transaction.
    queued: AtomicUsize,
    /// The database, whether the protocol is RESP3, and two bytes of modes.
    state: AtomicU32,
    watched_keys: AtomicUsize,
    watch_flag: Mutex<Option<Flag>>,
}

impl Status {
    #[inline(always)]
    pub(super) fn set_last_command(&self, command: Option<&Command>) {
        self.last_command.store(command.map_or(0, |command| command.index as u16 + 1), Relaxed);
    }

    pub(crate) fn last_command(&self) -> Option<&'static Command> {
        table::all().nth(usize::from(self.last_command.load(Relaxed)).checked_sub(1)?)
    }

    #[inline]
    pub(super) fn set_queued(&self, commands: Option<usize>) {
        self.queued.store(commands.map_or(0, |commands| commands + 1), Relaxed);
    }

    pub(crate) fn queued(&self) -> Option<usize> {
        self.queued.load(Relaxed).checked_sub(1)
    }

    pub(crate) fn shown(&self) -> Shown {
        let [db, is_resp3, modes @ ..] = self.state.load(Relaxed).to_le_bytes();
        Shown {
            db,
            protocol: if is_resp3 == 1 { Protocol::Resp3 } else { Protocol::Resp2 },
            modes: Modes(u16::from_le_bytes(modes)),
            watched_keys: self.watched_keys.load(Relaxed),
        }
    }

    /// Makes the flag that the client sets on the keys that it watches.
    pub(crate) fn new_watch_flag(&self) -> Flag {
        self.watch_flag.lock().insert(Flag::default()).clone()
    }

    pub(crate) fn has_watched_key_changed(&self) -> bool {
        self.watched_keys.load(Relaxed) > 0
            && self.watch_flag.lock().as_ref().is_some_and(Flag::is_raised)
    }
}

impl Session {
    /// Lets other clients see the state as it is now.
    #[inline(never)]
    pub(crate) fn show(&self) {
        let (status, [low, high]) = (&self.profile.status, self.modes.0.to_le_bytes());
        let is_resp3 = u8::from(self.protocol == Protocol::Resp3);
        status.state.store(u32::from_le_bytes([self.db, is_resp3, low, high]), Relaxed);
        status.set_queued(self.transaction.as_ref().map(|queued| queued.len()));
        status.watched_keys.store(self.watch.len(), Relaxed);
    }

    /// Whether it may only subscribe, unsubscribe and ping.
    #[inline]
    pub(crate) fn only_listens(&self) -> bool {
        self.modes.has(Mode::Subscribed) && self.protocol == Protocol::Resp2
    }
}
