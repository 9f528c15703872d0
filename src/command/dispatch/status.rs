//! A client's [`Modes`], and the [`Status`] through which other clients see its state.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicUsize};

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
#[derive(Clone, Default)]
pub(crate) struct Shown {
    pub(crate) db: u8,
    pub(crate) protocol: Protocol,
    pub(crate) modes: Modes,
    pub(crate) watched_keys: usize,
    pub(crate) watched_key_changed: Option<Flag>,
}

/// Only the client itself writes this.
#[derive(Default)]
pub(crate) struct Status {
    /// One more than its position in the table, or 0.
    last_command: AtomicU16,
    /// One more than the commands that are queued, or 0 outside a transaction.
    queued: AtomicUsize,
    shown: Mutex<Shown>,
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
        self.shown.lock().clone()
    }
}

impl Session {
    /// Lets other clients see the state as it is now.
    pub(crate) fn show(&self) {
        let Self { db, protocol, modes, ref profile, .. } = *self;
        let (watched_keys, watched_key_changed) = self.watch.summary();
        profile.status.set_queued(self.transaction.as_ref().map(|queued| queued.len()));
        *profile.status.shown.lock() =
            Shown { db, protocol, modes, watched_keys, watched_key_changed };
    }

    /// Whether it may only subscribe, unsubscribe and ping.
    #[inline]
    pub(crate) fn only_listens(&self) -> bool {
        self.modes.has(Mode::Subscribed) && self.protocol == Protocol::Resp2
    }
}
