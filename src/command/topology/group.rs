//! [`Topology`]: the nodes, their addresses and the present layout.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use super::layout::Layout;
use super::libraries::Libraries;
use crate::command::session::{Endpoints, Server, Transport};
use crate::lua::digest;

/// Servers own this, and the store owns parts of them, so it must own neither.
pub(crate) struct Topology {
    /// What the sentinels call the primary.
    pub(crate) service_name: String,
    pub(super) members: Vec<Member>,
    /// Replaced whole, with every shard held. So a command that holds any shard sees one layout.
    pub(super) layout: Mutex<Arc<Layout>>,
    pub(super) libraries: Mutex<Libraries>,
}

pub(super) struct Member {
    /// What `CLUSTER MYID` or `SENTINEL MYID` says.
    pub(super) name: String,
    pub(super) endpoints: Arc<Endpoints>,
    pub(super) server: OnceLock<Weak<Server>>,
}

/// One node, and its topology.
#[derive(Clone, Copy)]
pub(super) struct Here<'a> {
    pub(super) topology: &'a Topology,
    pub(super) node: usize,
}

impl Topology {
    /// `endpoints` has an item for each of the layout's nodes.
    pub(crate) fn new(layout: Layout, service_name: String, endpoints: &[Arc<Endpoints>]) -> Self {
        let member = |(index, endpoints)| Member {
            name: id("node", index),
            endpoints: Arc::clone(endpoints),
            server: OnceLock::new(),
        };
        Self {
            service_name,
            members: endpoints.iter().enumerate().map(member).collect(),
            libraries: Mutex::new(Libraries::new(layout.shape.primaries)),
            layout: Mutex::new(Arc::new(layout)),
        }
    }

    pub(crate) fn layout(&self) -> Arc<Layout> {
        Arc::clone(&self.layout.lock())
    }

    pub(crate) fn name(&self, node: usize) -> &str {
        &self.members[node].name
    }

    pub(super) fn server(&self, node: usize) -> Option<Arc<Server>> {
        self.members[node].server.get()?.upgrade()
    }

    pub(super) fn address(&self, node: usize, transport: Transport) -> SocketAddr {
        self.members[node].endpoints.address(transport)
    }

    /// A node's host and port, with `separator` between. Redis puts no brackets around IPv6.
    pub(super) fn spell(&self, node: usize, transport: Transport, separator: char) -> String {
        let address = self.address(node, transport);
        format!("{}{separator}{}", address.ip(), address.port())
    }

    /// The node with data that listens there. No name is looked up.
    pub(super) fn find(&self, (host, port): (&[u8], i64)) -> Option<usize> {
        let (host, port) = (str::from_utf8(host).ok()?, u16::try_from(port).ok()?);
        self.layout().shape.data_nodes().find(|&node| {
            let Endpoints { ip, port: plain, tls_port, .. } = *self.members[node].endpoints;
            (host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>() == Ok(ip))
                && [plain, tls_port].contains(&Some(port))
        })
    }
}

/// Forty hexadecimal digits that are the same in every run.
pub(super) fn id(kind: &str, index: usize) -> String {
    digest(format!("keyloft {kind} {index}").as_bytes()).escape_ascii().to_string()
}
