//! [`Node`]: one server, and the connections to it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use redis::{ConnectionAddr, ConnectionInfo, ErrorKind, ProtocolVersion, RedisError, RedisResult};
use tokio::time::Instant;

use super::link::{self, Link};
use crate::error::{Error, Result};

/// How many connections are kept for the next blocking calls and transactions.
const MAX_IDLE: usize = 16;

/// For this long after a failure to connect, other calls take its word for it.
const FAILURE_STANDS: Duration = Duration::from_millis(20);

/// How to reach a server.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) info: ConnectionInfo,
    /// How long a call may take.
    pub(crate) timeout: Duration,
    /// A replica is refused. It would serve stale reads, and never redirect them.
    pub(crate) needs_primary: bool,
}

impl Settings {
    /// The same, for another server. An empty `host` is the same host.
    pub(super) fn at(&self, host: &str, port: u16) -> Self {
        let mut address = self.info.addr().clone();
        match &mut address {
            ConnectionAddr::Tcp(own_host, own_port)
            | ConnectionAddr::TcpTls { host: own_host, port: own_port, .. } => {
                *own_port = port;
                if !matches!(host, "" | "?") {
                    *own_host = host.into();
                }
            }
            _ => address = ConnectionAddr::Tcp(host.into(), port),
        }
        Self { info: self.info.clone().set_addr(address), ..self.clone() }
    }
}

pub(super) struct Node {
    pub(super) settings: Settings,
    /// The connection that all quick calls share.
    shared: Mutex<Option<Link>>,
    /// Held while that is being replaced. It has the last failure to do so.
    dialing: tokio::sync::Mutex<Option<(Instant, Error)>>,
    idle: Mutex<Vec<Link>>,
}

/// A connection that one call has to itself. Dropping it closes it, which ends whatever the
/// server was waiting or watching for.
pub(crate) struct Lease {
    pub(super) link: Link,
    pub(super) node: Option<Arc<Node>>,
    /// The node is still importing the slot, so each command needs `ASKING`.
    pub(super) asks: bool,
}

impl Lease {
    /// Keeps the connection for another call. It must have no state left.
    pub(super) fn release(self) {
        let Some(node) = self.node else { return };
        let mut idle = node.idle.lock();
        if idle.len() < MAX_IDLE {
            idle.push(self.link);
        }
    }
}

impl Node {
    pub(super) fn new(settings: Settings) -> Arc<Self> {
        let (shared, dialing, idle) = Default::default();
        Arc::new(Self { settings, shared, dialing, idle })
    }

    pub(super) fn address(&self) -> &ConnectionAddr {
        self.settings.info.addr()
    }

    /// The shared connection, unless it has to be opened.
    pub(super) fn open_link(&self, now: Instant) -> Option<Link> {
        self.shared.lock().as_ref().filter(|link| link.is_sound(now)).cloned()
    }

    /// The shared connection, which is opened if need be.
    pub(super) async fn link(self: &Arc<Self>) -> Result<Link> {
        let now = Instant::now();
        if let Some(link) = self.open_link(now) {
            return Ok(link);
        }
        // In a task of its own, it finishes even if every caller gives up first.
        let node = Arc::clone(self);
        let opening = tokio::spawn(async move { node.replace_link(now).await });
        opening.await.unwrap_or_else(|error| Err(Error::Unavailable(error.to_string().into())))
    }

    /// All who have waited for one try share its failure, however long their queue takes to clear.
    async fn replace_link(&self, asked_at: Instant) -> Result<Link> {
        let mut failure = self.dialing.lock().await;
        match (self.open_link(Instant::now()), &*failure) {
            (Some(link), _) => return Ok(link),
            (_, Some((at, error))) if asked_at < *at + FAILURE_STANDS => return Err(error.clone()),
            _ => {}
        }
        // What ended the shared connection may have ended these without a word.
        self.idle.lock().clear();
        let dialed = self.dial().await;
        *self.shared.lock() = dialed.as_ref().ok().cloned();
        *failure = dialed.as_ref().err().map(|error| (Instant::now(), error.clone()));
        dialed
    }

    /// A connection that no other call uses.
    pub(super) async fn own_link(&self) -> Result<Link> {
        let kept = std::iter::from_fn(|| self.idle.lock().pop()).find(|link| !link.is_broken());
        match kept {
            Some(link) => Ok(link),
            None => self.dial().await,
        }
    }

    async fn dial(&self) -> Result<Link> {
        let link = self.connecting(Link::dial(&self.settings.info)).await?;
        if self.settings.needs_primary && link.greeting().is_some_and(|it| it.is_replica) {
            return Err(Error::Unavailable(format!("{} is a replica", self.address()).into()));
        }
        Ok(link)
    }

    pub(super) async fn subscriber(&self) -> Result<redis::aio::PubSub> {
        let client = link::speaking(&self.settings.info, ProtocolVersion::RESP2);
        self.connecting(async { client?.get_async_pubsub().await }).await
    }

    /// Connecting gets half of a call's time, so that there is some left to try another node.
    async fn connecting<R>(&self, connect: impl Future<Output = RedisResult<R>>) -> Result<R> {
        let outcome = tokio::time::timeout(self.settings.timeout / 2, Box::pin(connect)).await;
        outcome.unwrap_or_else(link::timed_out).map_err(|error| self.failure(&error))
    }

    /// What an error means that came before any call was sent.
    pub(super) fn failure(&self, error: &RedisError) -> Error {
        let why = format!("{}: {error}", self.address()).into();
        match (error.kind(), error.code(), error.detail().unwrap_or_default()) {
            (ErrorKind::AuthenticationFailed, ..)
            | (_, Some("NOAUTH" | "NOPERM" | "WRONGPASS"), _) => Error::Denied(why),
            (.., detail) if detail.contains("DB index") => Error::InvalidDatabase,
            (.., detail) if detail.starts_with("SELECT is not allowed") => Error::Unsupported(why),
            _ => Error::Unavailable(why),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use redis::IntoConnectionInfo;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn those_who_waited_for_a_dial_share_its_failure_however_late_their_turn_comes() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let info = format!("redis://{}", listener.local_addr().unwrap()).into_connection_info();
        let timeout = Duration::from_secs(5);
        let node = Node::new(Settings { info: info.unwrap(), timeout, needs_primary: false });
        let (mut dialing, mut waiter) = (node.dialing.lock().await, Box::pin(node.link()));
        assert!((&mut waiter).now_or_never().is_none());

        let failure = Error::Unavailable("the first try failed".into());
        *dialing = Some((Instant::now(), failure.clone()));
        tokio::time::advance(2 * FAILURE_STANDS).await;
        drop(dialing);
        assert_eq!(waiter.await.err(), Some(failure));
    }
}
