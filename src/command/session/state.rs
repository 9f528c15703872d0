//! [`Session`]: the state of a client that only its own commands see.

use std::mem;
use std::sync::Arc;
use std::task::Waker;
use std::time::SystemTime;

use super::endpoints::Transport;
use super::monitor;
use super::server::Server;
use super::shared::SharedSession;
use super::status::{Mode, Modes, Published};
use super::tracking::Tracking;
use super::transaction::{Transaction, Watch};
use crate::command::protocol::{Command, Protocol};
use crate::keyspace::{Keyspace, Shards};

pub(crate) struct Session {
    pub(crate) shared: Arc<SharedSession>,
    pub(crate) db: u8,
    pub(crate) protocol: Protocol,
    /// What has been queued since `MULTI`.
    pub(crate) transaction: Option<Transaction>,
    pub(crate) watch: Watch,
    /// Its commands come from a script.
    pub(crate) in_script: bool,
    /// Its commands come from a transaction.
    pub(crate) in_exec: bool,
    pub(crate) modes: Modes,
    /// In a cluster, the slot of the keys of its command or transaction.
    #[cfg(feature = "lua")]
    pub(crate) slot: Option<u16>,
    /// The server was past `maxmemory` when it admitted the script or transaction that is running.
    pub(crate) found_memory_full: bool,
}

impl Session {
    pub(crate) fn new(shared: Arc<SharedSession>, db: u8) -> Self {
        Self {
            shared,
            db,
            protocol: Protocol::Resp2,
            transaction: None,
            watch: Watch::default(),
            in_script: false,
            in_exec: false,
            modes: Modes::default(),
            #[cfg(feature = "lua")]
            slot: None,
            found_memory_full: false,
        }
    }

    /// A copy for a blocked command to run again with, on whichever thread serves it. It has no
    /// transaction, and watches nothing.
    pub(super) fn for_retry(&self) -> Self {
        let fresh = Self::new(Arc::clone(&self.shared), self.db);
        Self { protocol: self.protocol, modes: self.modes, ..fresh }
    }

    /// Whether a mode of its own or the server's, or a pause, adds something to each of its commands.
    #[inline]
    pub(crate) fn takes_slow_path(&self, server: &Server) -> bool {
        !self.modes.is_empty() | !server.modes.is_empty() | server.pause.is_on()
    }

    /// Lets other clients see the state as it is now.
    #[inline(never)]
    pub(crate) fn publish_status(&self) {
        let Self { db, protocol, modes, .. } = *self;
        let status = &self.shared.status;
        status.publish(Published { db, protocol, modes, watched_keys: self.watch.len() });
        // Redis: a transaction shows as open until `EXEC` has run all of it.
        if !self.in_exec {
            status.set_queued(self.transaction.as_ref().map(Transaction::len));
        }
    }

    /// Shows its command to the monitors. Returns the wakers that the caller must wake.
    pub(crate) fn feed_monitors(
        &self,
        server: &Server,
        now: SystemTime,
        command: &Command,
        argv: &[&[u8]],
    ) -> Vec<Waker> {
        let address = self.shared.address();
        let sender = match self.shared.transport() {
            _ if self.in_script => "lua".into(),
            Transport::Unix => format!("unix:{}", address.strip_suffix(":0").unwrap_or(&address)),
            Transport::Tcp | Transport::Tls => address,
        };
        let line = monitor::line(now, self.db, &sender, command, argv);
        server.monitors.feed(&line, self.shared.id, self.modes)
    }

    /// Whether it may only subscribe, unsubscribe and ping.
    #[inline]
    pub(crate) fn is_in_subscribed_context(&self) -> bool {
        self.modes.has(Mode::Subscribed) && self.protocol == Protocol::Resp2
    }

    /// The shards of the keys that are watched, and of the commands that are queued.
    #[inline(never)]
    pub(crate) fn shards(&self) -> Shards {
        self.transaction.as_ref().map_or(Shards::NONE, |queued| queued.shards) | self.watch.shards()
    }

    /// Stops watching, taking the locks for it.
    pub(crate) fn unwatch(&mut self, keyspace: &Keyspace) {
        if self.watch.len() > 0 {
            let mut watch = mem::take(&mut self.watch);
            keyspace.when_unlocked(move |keyspace| {
                _ = keyspace.with_scope(watch.shards(), |scope| watch.clear(scope));
            });
        }
    }

    pub(crate) fn stop_tracking(&mut self, tracking: &Tracking) {
        self.modes.set(Mode::Caching, false);
        if self.modes.set(Mode::Tracking, false) {
            tracking.stop(self.shared.id);
        }
    }

    /// Ends its subscriptions, its monitoring, its tracking and every other mode.
    pub(crate) fn leave_modes(&mut self, server: &Server) {
        self.stop_tracking(&server.tracking);
        if self.modes.has(Mode::Monitor) {
            server.monitors.set(&self.shared, false, &server.modes);
        }
        if self.modes.has(Mode::Subscribed) {
            self.shared.membership.lock().clear(&server.registry);
        }
        self.modes = Modes::default();
    }
}
