//! [`FakeRedis`]: a store behind a loopback socket, for the tests of code that talks to Redis.

mod buffers;
mod builder;
mod cron;
mod disk;
#[cfg(feature = "tls")]
mod encryption;
mod faults;
mod listener;
mod log;
mod node;
mod outage;
mod peer;
mod port;
mod setup;
mod slots;
mod stream;
#[cfg(feature = "tls")]
mod tls;
#[cfg(unix)]
mod unix;

use std::any::Any;
use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub use self::builder::FakeBuilder;
pub use self::faults::{Fault, FaultGuard};
use self::faults::{Faults, Plan};
pub use self::log::{CommandLog, Received};
use self::log::{Recorder, Sender};
pub use self::node::Node;
use self::outage::Availability;
pub use self::outage::Outage;
pub use self::slots::Migration;
#[cfg(feature = "tls")]
pub use self::tls::{Certificates, TlsOptions};
use crate::clock::ManualClock;
use crate::command::acl::{Acl, Credentials};
pub use crate::command::protocol::{UnknownVersion, Version};
use crate::command::session::{Endpoints, Server, Session, Table};
use crate::command::topology::Topology;
pub use crate::command::topology::key_slot;
use crate::handle::Store;

/// A Redis server for a test, inside the test's own process.
///
/// It listens on a free port of 127.0.0.1, works with any client and any async runtime or none,
/// and stops when it is dropped. Each has its own data, so tests can run in parallel. Its
/// [builder](FakeBuilder) can make it a cluster, or a primary with replicas and sentinels.
///
/// # Examples
///
/// ```
/// use std::time::Duration;
/// use redis::Commands;
///
/// let fake = keyloft::FakeRedis::start();
/// let mut redis = redis::Client::open(fake.url())?.get_connection()?;
///
/// let () = redis.set_ex("token", "secret", 60)?;
/// assert_eq!(fake.store().string("token").get()?.unwrap(), "secret");
///
/// fake.advance(Duration::from_secs(61));
/// assert_eq!(redis.get::<_, Option<String>>("token")?, None);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct FakeRedis {
    /// By node, as `services` is.
    availability: Mutex<Vec<Availability>>,
    services: Vec<Arc<Service>>,
    /// `None` for a plain server.
    topology: Option<Arc<Topology>>,
    #[cfg(feature = "tls")]
    certificates: Option<Certificates>,
    _socket_folder: Option<tempfile::TempDir>,
}

/// What one node's connections share. It outlasts outages.
struct Service {
    store: Store,
    node: usize,
    server: Arc<Server>,
    table: &'static Table,
    endpoints: Arc<Endpoints>,
    #[cfg(feature = "tls")]
    tls: Option<Arc<rustls::ServerConfig>>,
    acl: Arc<Acl>,
    /// What its URL carries.
    login: Option<Credentials>,
    /// All nodes have the same faults, and the same log.
    faults: Arc<Faults>,
    log: Arc<Mutex<Recorder>>,
    _cron: Arc<cron::Cron>,
}

impl Service {
    /// Logs a request, and decides what goes wrong with it.
    #[inline]
    fn receive(&self, session: &Session, frame: &[u8], argv: &[&[u8]]) -> Plan {
        let sender = Sender { client: session.shared.id, node: self.node as u8, db: session.db };
        self.log.lock().record(sender, frame);
        if self.faults.is_empty() {
            return Plan::default();
        }
        self.faults.plan(&Received::new(sender, argv))
    }
}

impl FakeRedis {
    /// Starts a fake with no data and no password, whose clock follows real time.
    ///
    /// # Panics
    ///
    /// If the system has no socket or thread to give. [`FakeBuilder::try_start`] returns that.
    ///
    /// # Examples
    ///
    /// ```
    /// assert!(keyloft::FakeRedis::start().store().is_empty());
    /// ```
    #[must_use = "the fake stops when it is dropped"]
    #[track_caller]
    pub fn start() -> Self {
        Self::builder().start()
    }

    /// Starts making a fake with other settings.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::builder().frozen().seed(7).password("secret").start();
    /// ```
    pub fn builder() -> FakeBuilder {
        FakeBuilder::default()
    }

    /// Returns the URL to give a client, with the user and password if there are any. Of several
    /// nodes, it is the first one's.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::start();
    /// assert_eq!(fake.url(), format!("redis://127.0.0.1:{}", fake.port()));
    /// ```
    #[must_use]
    pub fn url(&self) -> String {
        self.node(0).url()
    }

    /// Returns the address that it listens on.
    ///
    /// # Examples
    ///
    /// ```
    /// assert!(keyloft::FakeRedis::start().address().ip().is_loopback());
    /// ```
    #[must_use]
    pub fn address(&self) -> SocketAddr {
        self.node(0).address()
    }

    /// Returns the port that it listens on.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_ne!(keyloft::FakeRedis::start().port(), 0);
    /// ```
    #[must_use]
    pub fn port(&self) -> u16 {
        self.node(0).port()
    }

    /// Returns its data, to arrange and to check. What is done through this is not logged, needs
    /// no password, and meets no fault or outage.
    ///
    /// # Examples
    ///
    /// ```
    /// # use redis::Commands;
    /// # let fake = keyloft::FakeRedis::start();
    /// # let mut redis = redis::Client::open(fake.url())?.get_connection()?;
    /// fake.store().string("visits").set(41)?;
    /// assert_eq!(redis.incr::<_, _, i64>("visits", 1)?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn store(&self) -> &Store {
        &self.services[0].store
    }

    /// Jumps ahead in time. Before this returns, what fell due has expired or timed out.
    ///
    /// # Panics
    ///
    /// If the fake was given a clock, or a store with a clock, that is not a [`ManualClock`].
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let fake = keyloft::FakeRedis::builder().frozen().start();
    /// let before = fake.store().now();
    /// fake.advance(Duration::from_secs(60));
    /// assert_eq!(fake.store().now(), before + Duration::from_secs(60));
    /// ```
    #[track_caller]
    pub fn advance(&self, duration: Duration) {
        let clock: &dyn Any = self.store().keyspace.clock();
        match clock.downcast_ref::<ManualClock>() {
            Some(clock) => clock.advance(duration),
            None => panic!("keyloft: a fake can advance only a store that is on a ManualClock"),
        }
    }

    /// Puts a fault in force, until the guard is dropped.
    ///
    /// # Examples
    ///
    /// ```
    /// # use redis::Commands;
    /// # let fake = keyloft::FakeRedis::start();
    /// # let mut redis = redis::Client::open(fake.url())?.get_connection()?;
    /// let fault = fake.inject(keyloft::Fault::error("ERR broken"));
    /// assert!(redis.ping::<()>().is_err());
    /// drop(fault);
    /// assert!(redis.ping::<()>().is_ok());
    /// # Ok::<(), redis::RedisError>(())
    /// ```
    pub fn inject(&self, fault: Fault) -> FaultGuard {
        self.services[0].faults.add(fault)
    }

    /// Ends every fault. A command that is already being delayed still waits its time.
    ///
    /// # Examples
    ///
    /// ```
    /// # let fake = keyloft::FakeRedis::start();
    /// fake.inject(keyloft::Fault::error("ERR broken")).keep();
    /// fake.clear_faults();
    /// ```
    pub fn clear_faults(&self) {
        self.services[0].faults.clear();
    }

    /// Closes every connection, and goes on accepting new ones.
    ///
    /// # Examples
    ///
    /// ```
    /// # use redis::Commands;
    /// # let fake = keyloft::FakeRedis::start();
    /// # let mut redis = redis::Client::open(fake.url())?.get_connection()?;
    /// fake.drop_connections();
    /// assert!(redis.ping::<()>().is_err());
    /// # Ok::<(), redis::RedisError>(())
    /// ```
    pub fn drop_connections(&self) {
        self.availability.lock().iter().for_each(Availability::drop_connections);
    }

    /// Returns the latest commands that came through the socket, whether or not they ran.
    ///
    /// # Examples
    ///
    /// ```
    /// # use redis::Commands;
    /// # let fake = keyloft::FakeRedis::start();
    /// # let mut redis = redis::Client::open(fake.url())?.get_connection()?;
    /// let () = redis.set("name", "Mina")?;
    /// assert_eq!(fake.commands().last().unwrap(), "SET name Mina");
    /// # Ok::<(), redis::RedisError>(())
    /// ```
    #[must_use]
    pub fn commands(&self) -> CommandLog {
        self.services[0].log.lock().read()
    }

    /// Forgets the commands received so far.
    ///
    /// # Examples
    ///
    /// ```
    /// # let fake = keyloft::FakeRedis::start();
    /// fake.clear_commands();
    /// assert!(fake.commands().is_empty());
    /// ```
    pub fn clear_commands(&self) {
        self.services[0].log.lock().clear();
    }
}

impl fmt::Debug for FakeRedis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FakeRedis").field("address", &self.address()).finish_non_exhaustive()
    }
}

fn percent_encode(text: &[u8]) -> String {
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.iter().copied().map(encode).collect()
}
