//! [`Node`]: what makes a server one of several on a store.
//!
//! All of a node's commands take the slow path, so a plain server pays nothing for this.

// Only a fake has nodes.
#![cfg_attr(not(feature = "fake"), allow(dead_code))]

use std::net::SocketAddr;

use super::block::Response;
use super::context::Context;
use super::endpoints::Transport;
use super::server::Server;
use super::share::Share;
use super::state::Session;
use crate::command::protocol::{Args, Command, Outcome};
use crate::error::Result;
use crate::keyspace::{Keyspace, Scope};
use crate::value::Value;

pub(crate) trait Node: Share {
    fn kind(&self) -> NodeKind;

    /// Its place among primaries and replicas, with the addresses for this kind of client.
    fn replication(&self, transport: Transport) -> Replication;

    fn rules(&self) -> Rules;

    /// Changes them for every node. Every shard is held.
    fn set_rules(&self, scope: &Scope<'_>, rules: Rules) -> Result<()>;

    /// Tells the other nodes that it is going down. Every shard is held.
    fn shut_down(&self, scope: &Scope<'_>) -> Result<()>;

    /// The fields of `INFO sentinel`.
    fn sentinel_info(&self) -> Vec<(&'static str, String)>;

    /// Decides whether a client's command may run here. No shard is held.
    fn admit(
        &self,
        keyspace: &Keyspace,
        server: &Server,
        session: &mut Session,
        command: &Command,
        argv: &[&[u8]],
    ) -> Outcome<()>;

    /// The same for a script's command. Returns the slot of its keys, in a cluster.
    fn admit_in_script(
        &self,
        cx: &Context<'_>,
        command: &Command,
        argv: &[&[u8]],
    ) -> Outcome<Option<u16>>;

    /// Whether a command that waits for these keys may be served now. An error ends its wait.
    fn admit_waiter(&self, keys: &[Value], transport: Transport) -> Outcome<bool>;

    /// Runs the command, if a node answers it otherwise than a plain server.
    fn call(&self, cx: &mut Context<'_>, args: Args<'_>) -> Option<Outcome<Response>>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum NodeKind {
    #[default]
    Standalone,
    Cluster,
    Sentinel,
}

impl NodeKind {
    /// As `INFO` and `HELLO` say it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Standalone => "standalone",
            Self::Cluster => "cluster",
            Self::Sentinel => "sentinel",
        }
    }
}

/// The settings that all of a topology's nodes share.
#[derive(Clone, Copy)]
pub(crate) struct Rules {
    /// No replica takes over unless it is told to.
    pub(crate) is_failover_manual: bool,
    pub(crate) needs_full_coverage: bool,
    pub(crate) allows_reads_when_down: bool,
    pub(crate) allows_channels_when_down: bool,
    pub(crate) min_replicas_to_write: usize,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            is_failover_manual: false,
            needs_full_coverage: true,
            allows_reads_when_down: false,
            allows_channels_when_down: true,
            min_replicas_to_write: 0,
        }
    }
}

/// The default is a lone primary.
#[derive(Default)]
pub(crate) struct Replication {
    /// Whom it follows, and whether that node is up.
    pub(crate) primary: Option<(SocketAddr, bool)>,
    /// The nodes that follow it and are up.
    pub(crate) replicas: Vec<SocketAddr>,
    /// The name of its data's history, which a primary shares with its replicas.
    pub(crate) id: Option<String>,
}

impl<'a> Context<'a> {
    pub(crate) fn node(&self) -> Option<&'a dyn Node> {
        self.server.node.as_deref()
    }

    pub(crate) fn node_kind(&self) -> NodeKind {
        self.node().map(Node::kind).unwrap_or_default()
    }

    pub(crate) fn replication(&self) -> Replication {
        let transport = self.session.shared.transport();
        self.node().map(|node| node.replication(transport)).unwrap_or_default()
    }
}
