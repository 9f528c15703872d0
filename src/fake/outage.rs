//! Going down, and coming back on the same port.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, thread};

use super::listener::Listener;
use super::port::Reserved;
use super::{FakeRedis, Node, Service};
use crate::command::session::Endpoints;
use crate::keyspace::{Free, Scope, Shards, Sources, or_panic};

pub(super) enum Availability {
    Up(Listener),
    Down {
        /// Keeps the ports from the other tests, where the system can and still refuse callers.
        reserved: Option<Reserved>,
        outages: usize,
    },
}

impl Availability {
    pub(super) fn drop_connections(&self) {
        if let Self::Up(listener) = self {
            listener.drop_connections();
        }
    }

    fn begin_outage(&mut self, service: &Service) {
        if let Self::Down { outages, .. } = self {
            return *outages += 1;
        }
        *self = Self::Down { reserved: None, outages: 1 };
        // Elsewhere, a caller to a port that is bound but not listening waits in vain.
        if cfg!(target_os = "linux") {
            *self = Self::Down { reserved: reserve(service).ok(), outages: 1 };
        }
    }

    /// Returns whether that was the last, so that the node is to [`listen`](Self::listen).
    fn end_outage(&mut self) -> bool {
        let Self::Down { outages, .. } = self else { return false };
        *outages -= 1;
        *outages == 0
    }

    fn listen(&mut self, service: &Arc<Service>) -> io::Result<()> {
        let Self::Down { reserved, .. } = self else { return Ok(()) };
        let reserved = reserved.take().map_or_else(|| reserve(service), Ok)?;
        *self = Self::Up(Listener::start(reserved, service)?);
        Ok(())
    }
}

fn reserve(service: &Service) -> io::Result<Reserved> {
    Reserved::new(&mut Endpoints::clone(&service.endpoints))
}

/// Forgets what a real server would not have after a restart, unless a script is still busy.
fn restart(Service { store, server, .. }: &Service) {
    let is_busy = || server.scripts.is_overdue(&store.keyspace).then_some(());
    _ = store.keyspace.with_scope_unless(Shards::ALL, is_busy, |scope| {
        *server.scripts.cache.lock() = None;
        server.pause.end(scope)
    });
}

/// A time in which a [`FakeRedis`], or a node of it, is down. Dropping this ends it, with the data
/// intact.
///
/// Where outages overlap, the fake comes back when the last one ends. As after a real restart,
/// the scripts that clients had loaded are then forgotten, and any `CLIENT PAUSE` is over.
///
/// # Panics
///
/// Ending it panics if the port cannot be opened again. On Linux the port stays reserved meanwhile.
#[derive(Debug)]
#[must_use = "the fake comes back when this is dropped; bind it to a name"]
pub struct Outage<'a> {
    pub(super) fake: &'a FakeRedis,
    /// `None` if every node is up, and the cluster is held down.
    nodes: Option<Range<usize>>,
}

impl FakeRedis {
    /// Closes every connection and refuses new ones, on every node, until the [`Outage`] ends.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::start();
    /// let client = redis::Client::open(fake.url())?;
    ///
    /// let outage = fake.go_down();
    /// assert!(client.get_connection().is_err());
    /// outage.end();
    /// assert!(client.get_connection().is_ok());
    /// # Ok::<(), redis::RedisError>(())
    /// ```
    pub fn go_down(&self) -> Outage<'_> {
        self.begin_outage(0..self.services.len())
    }

    /// Has every node of a cluster answer `CLUSTERDOWN` for any key, until the [`Outage`] ends.
    /// Connections stay open.
    ///
    /// # Panics
    ///
    /// If this is no cluster.
    ///
    /// # Examples
    ///
    /// ```
    /// use redis::Commands;
    ///
    /// let fake = keyloft::FakeRedis::builder().cluster(1).start();
    /// let mut redis = redis::Client::open(fake.url())?.get_connection()?;
    ///
    /// let outage = fake.fail_cluster();
    /// assert_eq!(redis.exists::<_, bool>("name").unwrap_err().code(), Some("CLUSTERDOWN"));
    /// outage.end();
    /// assert_eq!(redis.exists("name"), Ok(false));
    /// # Ok::<(), redis::RedisError>(())
    /// ```
    #[doc(alias = "CLUSTERDOWN")]
    #[track_caller]
    pub fn fail_cluster(&self) -> Outage<'_> {
        self.check_cluster();
        self.change(|layout| layout.forced_down += 1);
        Outage { fake: self, nodes: None }
    }

    /// Opens the ports of a fake that has just been assembled.
    pub(crate) fn listen(&self) -> io::Result<()> {
        let mut availability = self.availability.lock();
        availability.iter_mut().zip(&self.services).try_for_each(|(node, its)| node.listen(its))
    }

    /// The nodes go together, so that none takes over from another.
    fn begin_outage(&self, nodes: Range<usize>) -> Outage<'_> {
        let mut availability = self.availability.lock();
        nodes.clone().for_each(|node| availability[node].begin_outage(&self.services[node]));
        self.change(|layout| nodes.clone().for_each(|node| layout.nodes[node].is_up = false));
        Outage { fake: self, nodes: Some(nodes) }
    }

    /// A node knows its role before any client can reach it.
    fn end_outage(&self, nodes: Range<usize>) -> io::Result<()> {
        let mut availability = self.availability.lock();
        let back: Vec<_> = nodes.filter(|&node| availability[node].end_outage()).collect();
        self.change(|layout| back.iter().for_each(|&node| layout.nodes[node].is_up = true));
        back.iter().try_for_each(|&node| {
            restart(&self.services[node]);
            availability[node].listen(&self.services[node])
        })
    }
}

impl<'a> Node<'a> {
    /// Closes this node's connections and refuses new ones, until the [`Outage`] ends.
    ///
    /// In a cluster or under sentinels, a primary's replica takes over at once, and the node comes
    /// back as its replica. A cluster whose primary has no replica is down meanwhile.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::builder().cluster(3).replicas(1).start();
    /// fake.node(0).go_down().end();
    /// assert_eq!(fake.node(0).primary(), Some(fake.node(3)));
    /// ```
    pub fn go_down(self) -> Outage<'a> {
        self.fake.begin_outage(self.index..self.index + 1)
    }

    /// Returns whether it accepts connections.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::start();
    /// let _outage = fake.go_down();
    /// assert!(!fake.node(0).is_up());
    /// ```
    #[must_use]
    pub fn is_up(self) -> bool {
        matches!(self.fake.availability.lock()[self.index], Availability::Up(_))
            && !self.service().server.served.is_shut_down.load(Relaxed)
    }

    /// Closes this node's connections, and goes on accepting new ones.
    ///
    /// # Examples
    ///
    /// ```
    /// keyloft::FakeRedis::builder().cluster(3).start().node(1).drop_connections();
    /// ```
    pub fn drop_connections(self) {
        self.fake.availability.lock()[self.index].drop_connections();
    }
}

impl Outage<'_> {
    /// Comes back with the data, as a server with persistence would.
    ///
    /// # Examples
    ///
    /// ```
    /// # let fake = keyloft::FakeRedis::start();
    /// fake.store().string("name").set("Mina")?;
    /// fake.go_down().end();
    /// assert_eq!(fake.store().len(), 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn end(self) {}

    /// Comes back with no keys and no functions. A single node loses only its own, and none if it
    /// comes back as a replica.
    ///
    /// # Examples
    ///
    /// ```
    /// # let fake = keyloft::FakeRedis::start();
    /// fake.store().string("name").set("Mina")?;
    /// fake.go_down().end_without_data();
    /// assert!(fake.store().is_empty());
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn end_without_data(self) {
        if let Some(node) = self.only_node() {
            self.fake.with_topology(|topology, scope| topology.wipe(scope, node));
            return;
        }
        let wipe = |scope: &Scope<'_>| {
            scope.keyspace().libraries.replace(Sources::default());
            scope.clear(None, Free::Now)
        };
        or_panic(self.fake.store().keyspace.with_scope(Shards::ALL, wipe).flatten());
    }

    /// The node that is down, if it is one of several.
    pub(super) fn only_node(&self) -> Option<usize> {
        let nodes = self.nodes.as_ref().filter(|nodes| nodes.len() < self.fake.services.len());
        nodes.map(|nodes| nodes.start)
    }
}

impl Drop for Outage<'_> {
    fn drop(&mut self) {
        let Some(nodes) = self.nodes.clone() else {
            self.fake.change(|layout| layout.forced_down -= 1);
            return;
        };
        if let Err(error) = self.fake.end_outage(nodes)
            && !thread::panicking()
        {
            panic!("keyloft: the fake Redis cannot come back: {error}");
        }
    }
}
