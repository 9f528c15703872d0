//! A client's [`Modes`], and the [`Status`] through which other clients see its state.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicUsize};

use parking_lot::Mutex;

use crate::command::protocol::{Command, Commands, Protocol};
use crate::keyspace::WatchFlag;

/// A state of a client in which its commands take the slow path.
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
    /// `ASKING` lets its next command use a slot that the node is importing.
    Asking,
    /// `READONLY` lets it read from a cluster's replica.
    ReadOnly,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Modes(u16);

impl Modes {
    #[inline]
    pub(crate) fn is_empty(self) -> bool {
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

/// The parts of a client's session that other clients may ask about.
pub(crate) struct Published {
    pub(crate) db: u8,
    pub(crate) protocol: Protocol,
    pub(crate) modes: Modes,
    pub(crate) watched_keys: usize,
}

/// A copy of a client's state that needs no lock to read. Only the client itself writes it.
#[derive(Default)]
pub(crate) struct Status {
    /// One more than its position in the table, or 0.
    last_command: AtomicU16,
    /// One more than the commands that are queued, or 0 outside a transaction.
    queued: AtomicUsize,
    /// The database, whether the protocol is RESP3, and two bytes of modes.
    state: AtomicU32,
    watched_keys: AtomicUsize,
    watch_flag: Mutex<Option<WatchFlag>>,
}

impl Status {
    #[inline]
    pub(crate) fn set_last_command(&self, command: Option<&Command>) {
        self.last_command.store(command.map_or(0, |command| command.index as u16 + 1), Relaxed);
    }

    pub(crate) fn last_command(&self, commands: &Commands) -> Option<&'static Command> {
        commands.all().get(usize::from(self.last_command.load(Relaxed)).checked_sub(1)?)
    }

    #[inline]
    pub(crate) fn set_queued(&self, commands: Option<usize>) {
        self.queued.store(commands.map_or(0, |commands| commands + 1), Relaxed);
    }

    pub(crate) fn queued(&self) -> Option<usize> {
        self.queued.load(Relaxed).checked_sub(1)
    }

    #[inline]
    pub(super) fn publish(&self, Published { db, protocol, modes, watched_keys }: Published) {
        let ([low, high], is_resp3) = (modes.0.to_le_bytes(), protocol == Protocol::Resp3);
        self.state.store(u32::from_le_bytes([db, is_resp3.into(), low, high]), Relaxed);
        self.watched_keys.store(watched_keys, Relaxed);
    }

    pub(crate) fn published(&self) -> Published {
        let [db, is_resp3, modes @ ..] = self.state.load(Relaxed).to_le_bytes();
        Published {
            db,
            protocol: if is_resp3 == 1 { Protocol::Resp3 } else { Protocol::Resp2 },
            modes: Modes(u16::from_le_bytes(modes)),
            watched_keys: self.watched_keys.load(Relaxed),
        }
    }

    /// Makes the flag that the client sets on the keys that it watches.
    pub(crate) fn new_watch_flag(&self) -> WatchFlag {
        self.watch_flag.lock().insert(WatchFlag::default()).clone()
    }

    pub(crate) fn has_watched_key_changed(&self) -> bool {
        self.watched_keys.load(Relaxed) > 0
            && self.watch_flag.lock().as_ref().is_some_and(WatchFlag::is_raised)
    }
}
