//! [`SharedSession`]: the part of a client that other clients can see and act on.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::task::Waker;

use parking_lot::Mutex;

use super::endpoints::{Endpoints, Transport};
use super::push::Push;
use super::share::Share;
use super::stats::Calls;
use super::status::Status;
use crate::command::acl::{Acl, Login};
use crate::command::protocol::Version;
use crate::error::Result;
use crate::keyspace::{Mailbox, Membership, Subscriber, Topic};
use crate::keyspace::{Message, Scope, WaitHandle};
use crate::reply::Reply;
use crate::value::Value;

const CUT_OFF: &str = "ERR connection closed for leaving more than 32 MiB of messages unread";

pub(crate) struct SharedSession {
    pub(crate) id: u64,
    /// `None` for a client in this process.
    pub(crate) socket: Option<Socket>,
    /// What the server acts as.
    pub(crate) version: Version,
    pub(crate) login: Login,
    pub(crate) labels: Mutex<Labels>,
    /// On the store's clock.
    pub(crate) connected_ms: i64,
    pub(crate) status: Status,
    /// The pushes that it has not yet read. Closing this ends the connection.
    pub(crate) mailbox: Mailbox<Push>,
    /// Once a blocked command is served, how many pushes in all were posted before its reply.
    pub(crate) reply_place: Mutex<Option<u64>>,
    pub(crate) membership: Mutex<Membership>,
    /// Its blocked commands, by their ids. The clones of one connection may have several.
    pub(crate) waits: Mutex<HashMap<u64, WaitHandle<Reply>, ahash::RandomState>>,
    pub(super) calls: Calls,
}

impl SharedSession {
    pub(super) fn new(id: u64, socket: Option<Socket>, acl: Arc<Acl>, connected_ms: i64) -> Self {
        Self {
            id,
            version: acl.version,
            login: Login::new(acl, socket.is_none()),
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

    fn on_node(&self) -> Option<&dyn Share> {
        self.socket.as_ref()?.node.as_deref()
    }

    pub(crate) fn transport(&self) -> Transport {
        self.socket.as_ref().map(|socket| socket.transport).unwrap_or_default()
    }

    pub(crate) fn total_calls(&self) -> u64 {
        self.calls.total()
    }

    pub(crate) fn is_blocked(&self) -> bool {
        self.waits.lock().values().any(WaitHandle::is_waiting)
    }

    #[cfg(feature = "fake")]
    pub(crate) fn is_blocked_with_timeout(&self) -> bool {
        self.waits.lock().values().any(|wait| wait.is_waiting() && wait.has_timeout())
    }

    pub(crate) fn is_subscribed(&self) -> bool {
        !self.membership.lock().is_empty()
    }

    /// Whether the connection has ended.
    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.mailbox.is_closed()
    }

    pub(crate) fn close(&self) {
        self.mailbox.close();
    }

    pub(crate) fn address(&self) -> String {
        let in_process = || format!("in-process:{}", self.id);
        self.socket.as_ref().map_or_else(in_process, |socket| socket.peer.clone())
    }

    pub(crate) fn local_address(&self) -> String {
        self.socket.as_ref().map_or("in-process:0".into(), |socket| socket.local.clone())
    }

    pub(crate) fn age_seconds(&self, now_ms: i64) -> i64 {
        seconds_since(self.connected_ms, now_ms)
    }

    pub(crate) fn idle_seconds(&self, now_ms: i64) -> i64 {
        self.socket.as_ref().map_or(0, |socket| seconds_since(socket.active_ms(), now_ms))
    }

    /// Ends the client's blocked commands with `reply`, or as if they had timed out. Returns
    /// whether there were any. Every shard must be held.
    pub(crate) fn unblock(&self, scope: &Scope<'_>, reply: Option<&Reply>) -> Result<bool> {
        let mut waiting = std::mem::take(&mut *self.waits.lock());
        waiting.retain(|_, handle| handle.is_waiting());
        waiting.values().try_for_each(|handle| handle.interrupt(scope, reply.cloned()))?;
        Ok(!waiting.is_empty())
    }

    /// Sends the client a message. One that speaks RESP2 gets a [`Reply::Push`] as an array.
    pub(crate) fn send(&self, message: Reply) {
        let mut wakers = Vec::new();
        self.post(Push::Reply(message), &mut wakers);
        wakers.into_iter().for_each(Waker::wake);
    }

    /// Adds to `wakers` those that the caller must wake. Returns `false` if the client has ended.
    #[inline]
    pub(crate) fn post(&self, push: Push, wakers: &mut Vec<Waker>) -> bool {
        self.mailbox.post(push, || Some(Push::Reply(Reply::Error(CUT_OFF.into()))), wakers)
    }
}

fn seconds_since(then_ms: i64, now_ms: i64) -> i64 {
    now_ms.saturating_sub(then_ms).max(0) / 1000
}

impl Subscriber for SharedSession {
    fn deliver(&self, topic: Topic, message: &Arc<Message>, wakers: &mut Vec<Waker>) -> bool {
        self.post(Push::Message(topic, Arc::clone(message)), wakers)
    }

    fn has_ended(&self) -> bool {
        self.is_closed()
    }

    fn node(&self) -> Option<u64> {
        self.on_node().map(Share::id)
    }

    fn hears_of(&self, key: &[u8]) -> bool {
        self.on_node().is_none_or(|node| node.holds(key))
    }
}

/// How a client reached a listener.
pub(crate) struct Socket {
    pub(crate) transport: Transport,
    pub(crate) endpoints: Arc<Endpoints>,
    /// The addresses of its two ends, as `CLIENT LIST` shows them.
    pub(crate) local: String,
    pub(crate) peer: String,
    pub(crate) node: Option<Arc<dyn Share>>,
    /// The version and the users of the fake that listens.
    pub(crate) acl: Arc<Acl>,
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
