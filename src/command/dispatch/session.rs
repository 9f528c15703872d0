//! What is kept for each client.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use parking_lot::Mutex;

use super::Mail;
use super::stats::Calls;
use super::status::{Modes, Status};
use crate::command::Reply;
use crate::command::client::Login;
use crate::command::transaction::{Transaction, Watch};
use crate::keyspace::Ticket;
use crate::keyspace::pubsub::{Mailbox, Membership};
use crate::value::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Protocol {
    #[default]
    Resp2,
    Resp3,
}

/// The state of a client that only its own commands see.
pub(crate) struct Session {
    pub(crate) profile: Arc<Profile>,
    pub(crate) db: u8,
    pub(crate) protocol: Protocol,
    /// What has been queued since `MULTI`.
    pub(crate) transaction: Option<Transaction>,
    pub(crate) watch: Watch,
    pub(crate) needs_auth: bool,
    /// Its commands come from a script.
    pub(crate) in_script: bool,
    /// Its commands come from a transaction.
    pub(crate) in_exec: bool,
    pub(crate) modes: Modes,
}

impl Session {
    pub(super) fn new(profile: Arc<Profile>, db: u8) -> Self {
        Self {
            needs_auth: profile.login().is_some(),
            profile,
            db,
            protocol: Protocol::Resp2,
            transaction: None,
            watch: Watch::default(),
            in_script: false,
            in_exec: false,
            modes: Modes::default(),
        }
    }

    /// A stand-in for the same client, with no transaction and nothing watched.
    pub(crate) fn stand_in(&self) -> Self {
        let fresh = Self::new(Arc::clone(&self.profile), self.db);
        Self { protocol: self.protocol, modes: self.modes, needs_auth: false, ..fresh }
    }
}

/// The state of a client that other clients can see and act on.
pub(crate) struct Profile {
    pub(crate) id: u64,
    /// `None` for a client in this process.
    pub(crate) socket: Option<Socket>,
    pub(crate) labels: Mutex<Labels>,
    /// On the store's clock.
    pub(crate) connected_ms: i64,
    pub(crate) status: Status,
    pub(crate) mailbox: Mailbox<Mail>,
    /// How many messages come before the reply of a blocked command that has been served.
    pub(crate) reply_place: Mutex<Option<u64>>,
    pub(crate) membership: Mutex<Membership>,
    /// Its blocked commands. The clones of one connection may have several.
    pub(super) waits: Mutex<Vec<Ticket<Reply>>>,
    pub(super) calls: Calls,
}

impl Profile {
    pub(super) fn new(id: u64, socket: Option<Socket>, connected_ms: i64) -> Self {
        Self {
            id,
            socket,
            labels: Mutex::default(),
            connected_ms,
            status: Status::default(),
            mailbox: Mailbox::default(),
            reply_place: Mutex::default(),
            membership: Mutex::default(),
            waits: Mutex::default(),
            calls: Calls::default(),
        }
    }

    /// What the client must log in with, if anything.
    pub(crate) fn login(&self) -> Option<&Login> {
        self.socket.as_ref()?.login.as_deref()
    }

    pub(crate) fn total_calls(&self) -> u64 {
        self.calls.total()
    }

    pub(crate) fn is_blocked(&self) -> bool {
        self.waits.lock().iter().any(Ticket::is_waiting)
    }
}

/// How a client reached a listener.
pub(crate) struct Socket {
    pub(crate) local: SocketAddr,
    pub(crate) peer: SocketAddr,
    pub(crate) login: Option<Arc<Login>>,
    /// When the client last sent or was sent anything, on the store's clock.
    pub(crate) active_ms: AtomicI64,
}

impl Socket {
    pub(crate) fn active_ms(&self) -> i64 {
        self.active_ms.load(Ordering::Relaxed)
    }
}

/// What a client has said about itself. Empty means not said.
///
/// Each is printable up to its first zero byte, and must be shown in a line only that far.
#[derive(Default)]
pub(crate) struct Labels {
    pub(crate) name: Value,
    pub(crate) library: Value,
    pub(crate) library_version: Value,
}
