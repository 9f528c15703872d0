//! The builder's settings for which nodes there are, and where they listen.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::path::{self, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use super::FakeBuilder;
use crate::command::session::Endpoints;
use crate::command::topology::{Layout, Shape, Topology};

/// Each node has a thread and a few descriptors.
const MAX_NODES: usize = 256;

#[derive(Clone, Debug, Default)]
pub(super) struct Setup {
    primaries: Option<usize>,
    replicas: Option<usize>,
    sentinels: Option<usize>,
    service_name: Option<String>,
    pub(super) sentinel_password: Option<String>,
    is_failover_manual: bool,
    ip: Option<IpAddr>,
    pub(super) ports: Ports,
    pub(super) encryption: Encryption,
    pub(super) unix_socket: Option<UnixSocket>,
    has_no_tcp: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Ports {
    /// The first node's, and so on upwards. With 0, any that are free.
    From(u16),
    Each(Vec<u16>),
}

impl Default for Ports {
    fn default() -> Self {
        Self::From(0)
    }
}

#[derive(Clone, Debug, Default)]
#[cfg_attr(not(feature = "tls"), expect(dead_code))]
pub(super) enum Encryption {
    #[default]
    None,
    /// Each node's one port speaks TLS.
    Only,
    /// Each node has a second port for TLS.
    Beside(Ports),
}

#[derive(Clone, Debug)]
#[cfg_attr(not(unix), expect(dead_code))]
pub(super) enum UnixSocket {
    Temporary,
    At(PathBuf),
}

impl FakeBuilder {
    /// For one node that has a Unix socket.
    #[cfg(feature = "cli")]
    pub(crate) fn without_tcp(mut self) -> Self {
        self.setup.has_no_tcp = true;
        self
    }

    /// Makes it a Redis Cluster with this many primaries, which share the slots evenly.
    ///
    /// # Examples
    ///
    /// ```
    /// use redis::Commands;
    ///
    /// let fake = keyloft::FakeRedis::builder().cluster(3).start();
    /// let mut redis = redis::cluster::ClusterClient::new(fake.urls())?.get_connection()?;
    /// let () = redis.set("name", "Mina")?;
    /// assert_eq!(fake.store().string("name").get()?.unwrap(), "Mina");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "cluster-enabled")]
    pub fn cluster(mut self, primaries: usize) -> Self {
        self.setup.primaries = Some(primaries);
        self
    }

    /// Gives each primary this many read-only replicas. The default is none, or one with sentinels.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::builder().cluster(3).replicas(1).start();
    /// assert_eq!(fake.node(3).primary(), Some(fake.node(0)));
    /// ```
    #[doc(alias = "replicaof")]
    pub fn replicas(mut self, each: usize) -> Self {
        self.setup.replicas = Some(each);
        self
    }

    /// Has sentinels watch the primary, under this name. There are three, unless
    /// [`sentinels`](FakeBuilder::sentinels) says otherwise.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::builder().sentinel("orders").start();
    /// assert_eq!((fake.nodes().len(), fake.sentinel_urls().len()), (2, 3));
    /// ```
    pub fn sentinel(mut self, service_name: impl Into<String>) -> Self {
        self.setup.service_name = Some(service_name.into());
        self
    }

    /// Has this many sentinels watch the primary, with a majority as their quorum. They call it
    /// `mymaster`, unless [`sentinel`](FakeBuilder::sentinel) says otherwise.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(keyloft::FakeRedis::builder().sentinels(1).start().sentinels().len(), 1);
    /// ```
    pub fn sentinels(mut self, count: usize) -> Self {
        self.setup.sentinels = Some(count);
        self
    }

    /// Makes clients log in to the sentinels with this password. Without it they need none,
    /// whatever the other nodes want.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::builder().sentinels(3).sentinel_password("secret").start();
    /// assert!(fake.sentinel_urls()[0].starts_with("redis://:secret@"));
    /// ```
    pub fn sentinel_password(mut self, password: impl Into<String>) -> Self {
        self.setup.sentinel_password = Some(password.into());
        self
    }

    /// Keeps a replica from taking over by itself, so that a test decides how long a primary stays
    /// down before [`fail_over`](super::Node::fail_over).
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::builder().sentinels(3).manual_failover().start();
    /// let _outage = fake.primary().go_down();
    /// assert!(!fake.primary().is_up());
    /// assert!(fake.primary().fail_over().is_up());
    /// ```
    #[doc(alias = "cluster-replica-no-failover")]
    pub fn manual_failover(mut self) -> Self {
        self.setup.is_failover_manual = true;
        self
    }

    /// Listens on this loopback address, in place of 127.0.0.1. Any other fails the start.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::net::Ipv4Addr;
    ///
    /// assert!(keyloft::FakeRedis::builder().ip(Ipv4Addr::UNSPECIFIED).try_start().is_err());
    /// ```
    #[doc(alias = "bind")]
    pub fn ip(mut self, ip: impl Into<IpAddr>) -> Self {
        self.setup.ip = Some(ip.into());
        self
    }

    /// Gives each node its port: the primaries, then the replicas, then the sentinels. A 0 takes
    /// any that is free.
    ///
    /// # Examples
    ///
    /// ```no_run
    /// let fake = keyloft::FakeRedis::builder().sentinels(1).ports([6379, 6380, 26379]).start();
    /// ```
    pub fn ports(mut self, ports: impl IntoIterator<Item = u16>) -> Self {
        self.setup.ports = Ports::Each(ports.into_iter().collect());
        self
    }
}

pub(super) fn invalid(why: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, why.into())
}

impl Setup {
    pub(super) fn ip(&self) -> IpAddr {
        self.ip.unwrap_or(Ipv4Addr::LOCALHOST.into())
    }

    /// Checks the settings too.
    pub(super) fn shape(&self) -> io::Result<Shape> {
        let sentinels = self.sentinels.unwrap_or(if self.service_name.is_some() { 3 } else { 0 });
        let shape = Shape {
            is_cluster: self.primaries.is_some(),
            primaries: self.primaries.unwrap_or(1),
            replicas: self.replicas.unwrap_or(sentinels.min(1)),
            sentinels,
        };
        let is_one_word = |name: &String| {
            !name.is_empty() && !name.contains(|it: char| it.is_whitespace() || it.is_control())
        };
        Err(invalid(match shape {
            Shape { primaries: 0, .. } => "a cluster needs at least one primary",
            _ if shape.sentinels().end > MAX_NODES => "a fake can have at most 256 nodes",
            Shape { is_cluster: true, sentinels: 1.., .. } => "a cluster has no sentinels",
            Shape { sentinels: 0, .. } if self.sentinel_password.is_some() => {
                "a password for sentinels needs sentinels"
            }
            Shape { sentinels: 1.., .. } if matches!(self.encryption, Encryption::Beside(_)) => {
                "sentinels name one port for each node, so TLS cannot have a second"
            }
            _ if !self.service_name.iter().all(is_one_word) => "a service's name must be one word",
            _ if !self.ip().is_loopback() => "a fake listens only on a loopback address",
            _ => return Ok(shape),
        }))
    }

    /// Where each node is to listen, and any folder that was made for the Unix sockets.
    pub(super) fn endpoints(&self, shape: Shape) -> io::Result<(Vec<Endpoints>, Option<TempDir>)> {
        let (folder, unix_path) = match &self.unix_socket {
            None => (None, None),
            Some(UnixSocket::At(path)) => (None, Some(path::absolute(path)?)),
            Some(UnixSocket::Temporary) => {
                let folder = tempfile::Builder::new().prefix("keyloft").tempdir()?;
                let path = folder.path().join("redis.sock");
                (Some(folder), Some(path))
            }
        };
        let count = shape.sentinels().end;
        let endpoints = (0..count).map(|node| {
            let first = self.ports.of(node, count)?;
            let (port, tls_port) = match &self.encryption {
                Encryption::None => (Some(first).filter(|_| !self.has_no_tcp), None),
                Encryption::Only => (None, Some(first)),
                Encryption::Beside(ports) => (Some(first), Some(ports.of(node, count)?)),
            };
            let mut unix_path = unix_path.clone();
            if let Some(path) = unix_path.as_mut().filter(|_| node > 0) {
                path.as_mut_os_string().push(format!(".{node}"));
            }
            Ok(Endpoints { ip: self.ip(), port, tls_port, unix_path })
        });
        Ok((endpoints.collect::<io::Result<_>>()?, folder))
    }

    /// `None` for a plain server.
    pub(super) fn topology(&self, shape: Shape, nodes: &[Arc<Endpoints>]) -> Option<Arc<Topology>> {
        (shape.is_cluster || nodes.len() > 1).then(|| {
            let mut layout = Layout::new(shape);
            layout.rules.is_failover_manual = self.is_failover_manual;
            let name = self.service_name.as_deref().unwrap_or("mymaster");
            Arc::new(Topology::new(layout, name.into(), nodes))
        })
    }
}

impl Ports {
    fn of(&self, node: usize, count: usize) -> io::Result<u16> {
        match self {
            Self::From(0) => Ok(0),
            Self::From(first) => first.checked_add(node as u16).ok_or_else(|| {
                invalid(format!("there are not {count} ports from {first} upwards"))
            }),
            Self::Each(ports) if ports.len() == count => Ok(ports[node]),
            Self::Each(ports) => Err(invalid(format!("{count} nodes, but {} ports", ports.len()))),
        }
    }
}
