//! The limits on clients that come through a socket: how many, how idle, and how far behind.

use std::sync::atomic::Ordering::Relaxed;

use super::served::{Level, OutputLimit};
use super::server::Server;
use super::shared::SharedSession;
use super::status::Mode;
use crate::command::protocol::{CommandError, Outcome};
use crate::keyspace::{Keyspace, MAX_UNREAD_BYTES};

impl Server {
    /// Lets in a client that has just connected, unless it is one more than `maxclients`.
    pub(crate) fn welcome(&self, client: &SharedSession) -> Outcome<()> {
        let most = self.served.settings.max_clients.count();
        let sockets = || self.live_clients_where(&|client| client.socket.is_some()).len();
        if self.client_count() > most && sockets() > most {
            self.served.traffic.rejected_connections.fetch_add(1, Relaxed);
            _ = self.stats.connections.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
            return Err(CommandError::new("ERR max number of clients reached"));
        }
        self.size_mailbox(client);
        Ok(())
    }

    /// A mailbox has a limit of its own, which must not come before a higher one for subscribers.
    pub(crate) fn size_mailbox(&self, client: &SharedSession) {
        let [.., OutputLimit { hard_bytes, .. }] = *self.served.settings.output_limits.lock();
        let is_higher = hard_bytes == 0 || hard_bytes > MAX_UNREAD_BYTES as u64;
        client.mailbox.set_limit(if is_higher { usize::MAX } else { MAX_UNREAD_BYTES });
    }

    /// Whether a client with this many bytes of requests waiting must be cut off.
    #[inline]
    pub(crate) fn has_too_much_input(&self, bytes: usize) -> bool {
        let is_over = bytes > self.served.settings.input_limit_bytes.count();
        if is_over {
            self.served.traffic.input.overflows.fetch_add(1, Relaxed);
        }
        is_over
    }

    /// Whether a client must be cut off, whose socket has not taken `unsent` bytes. `since_ms` keeps
    /// the time from which it has been above the soft limit.
    pub(crate) fn has_too_much_output(
        &self,
        client: &SharedSession,
        unsent: usize,
        since_ms: &mut Option<i64>,
        keyspace: &Keyspace,
    ) -> bool {
        let [normal, _, subscriber] = *self.served.settings.output_limits.lock();
        let limit = if client.is_subscribed() { subscriber } else { normal };
        let bytes = (unsent + client.mailbox.unread_bytes()) as u64;
        let mut is_over = (1..=bytes).contains(&limit.hard_bytes);
        if (1..=bytes).contains(&limit.soft_bytes) {
            let now_ms = keyspace.now_ms();
            let ms = (now_ms - *since_ms.get_or_insert(now_ms)).max(0).unsigned_abs();
            is_over |= ms > limit.soft_seconds.saturating_mul(1000);
        } else {
            *since_ms = None;
        }
        if is_over {
            self.served.traffic.output.overflows.fetch_add(1, Relaxed);
            let line = format!("Client id={} closed for passing its output limit", client.id);
            self.served.log.write(Level::Warning, line);
        }
        is_over
    }

    /// Redis: a client that waits for a key, for messages or for a monitor's lines is not idle.
    pub(crate) fn close_idle_clients(&self, now_ms: i64) {
        let timeout_ms = self.served.settings.idle_timeout_seconds.get() * 1000;
        let is_quiet = |client: &SharedSession| {
            let quiet_ms = client.socket.as_ref().map(|socket| now_ms - socket.active_ms());
            timeout_ms > 0 && quiet_ms > Some(timeout_ms)
        };
        for client in self.live_clients_where(&is_quiet) {
            let is_monitor = client.status.published().modes.has(Mode::Monitor);
            if !(client.is_blocked() || client.is_subscribed() || is_monitor) {
                self.served.log.write(Level::Verbose, "Closing idle client");
                client.close();
            }
        }
    }
}
