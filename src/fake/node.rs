//! [`Node`]: one of a fake's servers.

use std::net::SocketAddr;
use std::ops::Range;
use std::sync::Arc;
use std::{fmt, ptr};

use super::{CommandLog, FakeRedis, Service, percent_encode};
use crate::command::acl::{Credentials, DEFAULT_USER};
#[cfg(feature = "cli")]
use crate::command::session;
use crate::command::session::Transport;
use crate::command::topology::{Layout, Topology};
use crate::error::Result;
use crate::keyspace::{Scope, Shards, or_panic};

/// One of a fake's servers: a primary, a replica or a sentinel. A plain fake has one.
///
/// Nodes are numbered from 0: first those that start as primaries, then the replicas, and then the
/// sentinels. A node keeps its number and its address when its role changes.
///
/// # Examples
///
/// ```
/// let fake = keyloft::FakeRedis::builder().cluster(3).replicas(1).start();
/// let old = fake.node_for("name");
/// let new = old.fail_over();
/// assert_eq!((fake.node_for("name"), old.primary()), (new, Some(new)));
/// ```
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub(super) fake: &'a FakeRedis,
    pub(super) index: usize,
}

impl FakeRedis {
    /// Returns the node with this number.
    ///
    /// # Panics
    ///
    /// If there is none.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::builder().cluster(3).start();
    /// assert_eq!(fake.node(0).url(), fake.url());
    /// ```
    #[must_use]
    #[track_caller]
    pub fn node(&self, index: usize) -> Node<'_> {
        let count = self.services.len();
        assert!(index < count, "keyloft: this fake has {count} nodes, so none has number {index}");
        Node { fake: self, index }
    }

    /// Returns the primaries and the replicas, in the order of their numbers.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(keyloft::FakeRedis::builder().cluster(3).replicas(2).start().nodes().len(), 9);
    /// ```
    #[must_use]
    pub fn nodes(&self) -> Vec<Node<'_>> {
        self.pick(0..self.sentinel_numbers().start)
    }

    /// Returns the sentinels.
    ///
    /// # Examples
    ///
    /// ```
    /// assert!(keyloft::FakeRedis::start().sentinels().is_empty());
    /// ```
    #[must_use]
    pub fn sentinels(&self) -> Vec<Node<'_>> {
        self.pick(self.sentinel_numbers())
    }

    /// Returns the URLs of all the [`nodes`](FakeRedis::nodes), to give a cluster's client.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(keyloft::FakeRedis::builder().cluster(3).start().urls().len(), 3);
    /// ```
    #[must_use]
    pub fn urls(&self) -> Vec<String> {
        self.nodes().into_iter().map(Node::url).collect()
    }

    /// Returns the URLs of the sentinels.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(keyloft::FakeRedis::builder().sentinels(5).start().sentinel_urls().len(), 5);
    /// ```
    #[must_use]
    pub fn sentinel_urls(&self) -> Vec<String> {
        self.sentinels().into_iter().map(Node::url).collect()
    }

    /// Returns the primary of the moment. In a cluster, it is that of slot 0.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::builder().sentinels(3).start();
    /// fake.primary().fail_over();
    /// assert_eq!(fake.primary(), fake.node(1));
    /// ```
    #[must_use]
    pub fn primary(&self) -> Node<'_> {
        self.node_for("")
    }

    /// Returns the primary that has this key, or would have it.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::builder().cluster(3).start();
    /// assert_eq!(fake.node_for("{user:1}:cart"), fake.node_for("{user:1}:name"));
    /// ```
    #[must_use]
    pub fn node_for(&self, key: impl AsRef<[u8]>) -> Node<'_> {
        self.node(self.layout().map_or(0, |layout| layout.holder(key.as_ref())))
    }

    fn pick(&self, numbers: impl Iterator<Item = usize>) -> Vec<Node<'_>> {
        numbers.map(|index| Node { fake: self, index }).collect()
    }

    fn sentinel_numbers(&self) -> Range<usize> {
        self.layout().map_or(1..1, |layout| layout.shape.sentinels())
    }

    pub(super) fn layout(&self) -> Option<Arc<Layout>> {
        self.topology.as_deref().map(Topology::layout)
    }

    /// Runs `work` with every shard held, unless this is a plain server.
    pub(super) fn with_topology<R>(
        &self,
        work: impl FnOnce(&Topology, &Scope<'_>) -> Result<R>,
    ) -> Option<R> {
        let topology = self.topology.as_deref()?;
        let done = self.store().keyspace.with_scope(Shards::ALL, |scope| work(topology, scope));
        Some(or_panic(done.flatten()))
    }

    /// Changes the layout, unless this is a plain server.
    pub(super) fn change<R>(&self, edit: impl FnOnce(&mut Layout) -> R) -> Option<R> {
        self.with_topology(|topology, scope| {
            let mut layout = Layout::clone(&topology.layout());
            let result = edit(&mut layout);
            topology.replace(scope, layout).map(|()| result)
        })
    }
}

impl<'a> Node<'a> {
    #[cfg(feature = "cli")]
    pub(crate) fn server(self) -> &'a Arc<session::Server> {
        &self.service().server
    }

    #[cfg(feature = "cli")]
    pub(crate) fn endpoints(self) -> &'a session::Endpoints {
        &self.service().endpoints
    }

    pub(super) fn service(self) -> &'a Service {
        &self.fake.services[self.index]
    }

    /// Returns its number, as in [`Received::node`](super::Received::node).
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(keyloft::FakeRedis::builder().cluster(3).start().node_for("foo").index(), 2);
    /// ```
    #[must_use]
    pub fn index(self) -> usize {
        self.index
    }

    /// Returns the address that it listens on.
    ///
    /// # Examples
    ///
    /// ```
    /// assert!(keyloft::FakeRedis::start().node(0).address().ip().is_loopback());
    /// ```
    #[must_use]
    pub fn address(self) -> SocketAddr {
        self.service().endpoints.address(Transport::Tcp)
    }

    /// Returns the port that it listens on.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::builder().cluster(2).start();
    /// assert_ne!(fake.node(0).port(), fake.node(1).port());
    /// ```
    #[must_use]
    pub fn port(self) -> u16 {
        self.address().port()
    }

    /// Returns its URL, with the user and password if there are any. That starts with `rediss://`
    /// if the node speaks only TLS.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::builder().replicas(1).start();
    /// assert_eq!(fake.node(1).url(), format!("redis://{}", fake.node(1).address()));
    /// ```
    #[must_use]
    pub fn url(self) -> String {
        self.url_for(Transport::Tcp)
    }

    pub(super) fn url_for(self, transport: Transport) -> String {
        let endpoints = &self.service().endpoints;
        let address = endpoints.address(transport);
        let scheme = if endpoints.tls_port == Some(address.port()) { "rediss" } else { "redis" };
        let credentials = self.credentials().map(|(user, password)| format!("{user}:{password}@"));
        format!("{scheme}://{}{address}", credentials.unwrap_or_default())
    }

    /// The user and the password, fit for a URL. The default user has no name there.
    pub(super) fn credentials(self) -> Option<(String, String)> {
        let Credentials { user, password } = self.service().login.as_ref()?;
        let user = if user == DEFAULT_USER { "" } else { user };
        Some((percent_encode(user.as_bytes()), percent_encode(password.as_bytes())))
    }

    /// Returns whether it is a primary, and so neither a replica nor a sentinel.
    ///
    /// # Examples
    ///
    /// ```
    /// assert!(!keyloft::FakeRedis::builder().replicas(1).start().node(1).is_primary());
    /// ```
    #[must_use]
    pub fn is_primary(self) -> bool {
        self.fake.layout().is_none_or(|layout| layout.is_primary(self.index))
    }

    /// Returns the node that it follows, if it is a replica.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(keyloft::FakeRedis::start().node(0).primary(), None);
    /// ```
    #[must_use]
    pub fn primary(self) -> Option<Self> {
        Some(self.fake.node(self.fake.layout()?.nodes[self.index].primary?))
    }

    /// Returns the nodes that follow it.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(keyloft::FakeRedis::builder().replicas(2).start().primary().replicas().len(), 2);
    /// ```
    #[must_use]
    pub fn replicas(self) -> Vec<Self> {
        self.fake.layout().map_or_else(Vec::new, |all| self.fake.pick(all.replicas(self.index)))
    }

    /// Has a replica take over, and returns the new primary. On a primary, that is its first
    /// replica that is up. On a replica, it is that replica.
    ///
    /// The old primary becomes a replica, and drops the clients that are blocked. Sentinels announce
    /// the switch, and drop the clients of every primary and replica.
    ///
    /// # Panics
    ///
    /// If no such replica is up.
    ///
    /// # Examples
    ///
    /// ```
    /// use redis::Commands;
    ///
    /// let fake = keyloft::FakeRedis::builder().replicas(1).start();
    /// let mut redis = redis::Client::open(fake.url())?.get_connection()?;
    /// fake.primary().fail_over();
    /// assert_eq!(redis.del::<_, ()>("name").unwrap_err().code(), Some("READONLY"));
    /// # Ok::<(), redis::RedisError>(())
    /// ```
    #[doc(alias = "FAILOVER")]
    #[track_caller]
    pub fn fail_over(self) -> Self {
        let promoted = self.fake.change(|layout| {
            let (node, primary) = (self.index, layout.primary_of(self.index));
            let replica =
                layout.live_replicas(primary).find(|&it| node == primary || node == it)?;
            layout.promote(replica);
            Some(replica)
        });
        match promoted.flatten() {
            Some(replica) => self.fake.node(replica),
            None => panic!("keyloft: node {} has no replica that is up to take over", self.index),
        }
    }

    /// Returns those of [`FakeRedis::commands`] that came to this node.
    ///
    /// # Examples
    ///
    /// ```
    /// # use redis::Commands;
    /// let fake = keyloft::FakeRedis::builder().replicas(1).start();
    /// let () = redis::Client::open(fake.node(1).url())?.exists("name")?;
    /// assert_eq!(fake.node(1).commands().last().unwrap(), "EXISTS name");
    /// assert!(fake.node(0).commands().is_empty());
    /// # Ok::<(), redis::RedisError>(())
    /// ```
    #[must_use]
    pub fn commands(self) -> CommandLog {
        self.fake.commands().of_node(self.index)
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.fake, other.fake) && self.index == other.index
    }
}

impl Eq for Node<'_> {}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node {} at {}", self.index, self.address())
    }
}
