//! [`Client`]: a store or a server, and the way to every handle.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::Builder;
use crate::client::protocol::{Command, Raw, Request};
use crate::client::transport::{Backend, Link};
use crate::error::{Error, Result};
use crate::handle::Store;

/// A [`Store`]'s handles, awaited: on a Redis or Valkey server, on a cluster, or in this process.
///
/// Clones share their connections. On a server it needs a Tokio runtime, and in process it works
/// on any.
///
/// # Errors
///
/// A call has the errors of its twin on a store, and on a server these too:
///
/// | Error | Means | Has it taken effect? |
/// |---|---|---|
/// | [`Error::Unavailable`] | No server could serve it within the [timeout](Builder::timeout) | No |
/// | [`Error::ReplyLost`] | A write was sent, and then the connection broke or timed out | **Perhaps** |
/// | [`Error::Denied`] | The password is wrong, or the user may not do this | No |
/// | [`Error::Unsupported`] | The server lacks the command. The text names the version that has it | No |
/// | [`Error::CrossSlot`] | The keys need the same `{tag}` in a cluster | No |
/// | [`Error::Server`] | Anything else, in the server's words | No, but for part of a script |
///
/// Until the timeout a call reconnects, follows a cluster's redirects, and waits out a restart or
/// a failover. It sends a write again only if the write is known not to have run.
///
/// # Cancelling
///
/// A call does nothing until it is polled. One that is dropped after that may still take effect,
/// and does no harm to other calls.
///
/// A method that waits, such as [`pop_front_async`](super::ListRef::pop_front_async), has a
/// connection to itself, and dropping it closes that. **What the server has popped by then is
/// lost**, where a store would put it back. To lose nothing, use
/// [`move_to_async`](super::ListRef::move_to_async) or a
/// [consumer group](super::ConsumerRef::read_async), which leave the element on the server.
///
/// # Examples
///
/// ```
/// use keyloft::{Client, Store};
///
/// async fn visit(db: &Client, page: &str) -> keyloft::Result<i64> {
///     db.hash("visits").incr_by(page, 1).await
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> keyloft::Result<()> {
/// let db = Client::from(Store::new());
/// assert_eq!(visit(&db, "/").await?, 1);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Client {
    pub(super) backend: Backend,
    /// It belongs to a transaction, whose writes must wait for the commit.
    pub(super) only_reads: bool,
}

impl Client {
    /// Connects to what `url` names, with the default settings.
    ///
    /// | URL | Reaches |
    /// |---|---|
    /// | `redis://[user:password@]host[:port][/database]` | A server, or the cluster that it is a node of |
    /// | `rediss://…` | The same over TLS, with the feature `client-tls`. First call `install_default` on one of rustls's `CryptoProvider`s. |
    /// | `redis+sentinel://[user:password@]host[:port],…/service[/database]` | The primary that these Sentinels name. `rediss+sentinel` uses TLS. |
    /// | `redis+unix:///path` | A server's Unix socket |
    /// | `memory://` | A new, empty [`Store`] |
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] for another URL or for TLS with no provider, [`Error::Denied`] for a
    /// wrong or missing password, and [`Error::Unavailable`] if the first try to connect fails.
    pub async fn connect(url: impl AsRef<str>) -> Result<Self> {
        Self::builder().connect(url).await
    }

    /// Starts connecting with other settings.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Sends all calls through a connection of your own to one server, such as redis-rs's
    /// `ConnectionManager`. Timeouts, reconnecting and any resending are then that connection's.
    ///
    /// What needs a further connection gives [`Error::Unsupported`]: waiting, subscribing,
    /// watching and other databases. [`Builder::open`] has no such limits.
    pub fn from_connection(
        connection: impl redis::aio::ConnectionLike + Clone + Send + Sync + 'static,
    ) -> Self {
        Self::new(Backend::Connection(Arc::new(Link::given(connection))))
    }

    pub(super) fn new(backend: Backend) -> Self {
        Self { backend, only_reads: false }
    }

    /// Returns the store, if this client runs in process.
    pub fn store(&self) -> Option<&Store> {
        match &self.backend {
            Backend::Store(store) => Some(store),
            _ => None,
        }
    }

    /// Returns whether this is a client of a cluster.
    pub fn is_cluster(&self) -> bool {
        self.backend.is_cluster()
    }

    /// See [`Store::database`]. The result opens connections of its own, so keep it.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidDatabase`] unless `number` is 0 to 15. A cluster of Redis has only database
    /// 0, and calls on another give [`Error::Unsupported`].
    pub fn database(&self, number: usize) -> Result<Self> {
        Ok(Self { backend: self.backend.select(number)?, only_reads: self.only_reads })
    }

    /// The store, if calls may go straight to its handles.
    #[inline]
    pub(super) fn direct(&self) -> Option<&Store> {
        self.store().filter(|_| !self.only_reads)
    }

    /// Whether to send a script for what only a new Redis has a command. A store has the command,
    /// and may lack Lua.
    pub(super) fn prefers_scripts(&self) -> bool {
        self.store().is_none()
    }

    /// Makes a command ready to be sent, unless it cannot be or this client may not.
    pub(super) fn admit(&self, command: &mut Command) -> Result<()> {
        command.finish()?;
        if self.only_reads && !command.is_read() {
            return Err(Error::InvalidArgument("in a transaction, pass each write to commit"));
        }
        Ok(())
    }

    /// An `async fn` would hold the command twice, and each call copies this future to the heap.
    pub(super) fn run(self, mut command: Command) -> BoxFuture<'static, Result<Raw>> {
        Box::pin(async move {
            self.admit(&mut command)?;
            self.backend.run(&command).await
        })
    }

    /// Runs a request that blocks for up to `timeout`.
    pub(super) async fn wait<R>(
        &self,
        Request { mut command, decode }: Request<R>,
        timeout: Option<Duration>,
    ) -> Result<R> {
        self.admit(&mut command)?;
        decode(self.backend.run_blocking(command, timeout).await)
    }
}

/// Runs calls on the store itself, with no socket.
impl From<Store> for Client {
    fn from(store: Store) -> Self {
        Self::new(Backend::Store(store))
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Client").field("store", &self.store()))
            .field("is_cluster", &self.is_cluster())
            .finish_non_exhaustive()
    }
}
