//! One node's view of its topology, for its server to ask.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::answers::{self, sentinel};
use super::group::{Here, Topology, id};
use super::layout::Layout;
use super::routing::Request;
use crate::command::protocol::{Args, Command, CommandError, Outcome};
use crate::command::session::{
    Context, Mode, Node, NodeKind, Replication, Response, Rules, Server, Session, Share, Transport,
};
use crate::error::Result;
use crate::handle::Store;
use crate::keyspace::{KeyId, Keyspace, Scope, Shards, Sources};
use crate::value::Value;

struct View {
    topology: Arc<Topology>,
    node: usize,
    id: u64,
    kind: NodeKind,
}

impl Topology {
    /// Makes the server of one of the nodes.
    pub(crate) fn start_server(self: &Arc<Self>, store: &Store, node: usize) -> Arc<Server> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);

        let kind = match self.layout().shape {
            shape if shape.is_cluster => NodeKind::Cluster,
            shape if shape.sentinels().contains(&node) => NodeKind::Sentinel,
            _ => NodeKind::Standalone,
        };
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let view = View { topology: Arc::clone(self), node, id, kind };
        let server = Arc::new(Server::new(store, Some(Arc::new(view))));
        _ = self.members[node].server.set(Arc::downgrade(&server));
        server
    }
}

impl View {
    fn shard(&self) -> usize {
        self.topology.layout().nodes[self.node].shard
    }

    fn admit_writes(&self, layout: &Layout, request: &Request) -> Outcome<()> {
        if !request.writes {
            Ok(())
        } else if !layout.is_primary(self.node) {
            Err(CommandError::new("READONLY You can't write against a read only replica."))
        } else if layout.live_replicas(self.node).count() < layout.rules.min_replicas_to_write {
            Err(CommandError::new("NOREPLICAS Not enough good replicas to write."))
        } else {
            Ok(())
        }
    }
}

/// Looks for a cluster's key without counting a use of it.
fn exists(scope: &Scope<'_>, name: &[u8]) -> bool {
    let key = KeyId { hash: scope.keyspace().hash(name), db: 0, name };
    scope.open(key, |slot| Ok(slot.exists())).is_ok_and(|exists| exists)
}

impl Share for View {
    fn id(&self) -> u64 {
        self.id
    }

    fn holds(&self, key: &[u8]) -> bool {
        self.kind != NodeKind::Cluster || self.topology.layout().holds(self.node, key)
    }

    fn libraries(&self, keyspace: &Keyspace) -> Sources {
        let shard = self.shard();
        Arc::clone(self.topology.libraries.lock().of(shard, keyspace))
    }

    fn replace_libraries(&self, keyspace: &Keyspace, sources: Sources) {
        let shard = self.shard();
        self.topology.libraries.lock().replace(shard, keyspace, sources);
    }
}

impl Node for View {
    fn kind(&self) -> NodeKind {
        self.kind
    }

    fn replication(&self, transport: Transport) -> Replication {
        let layout = self.topology.layout();
        let address = |node| self.topology.address(node, transport);
        let primary = layout.nodes[self.node].primary;
        Replication {
            primary: primary.map(|primary| (address(primary), layout.nodes[primary].is_up)),
            replicas: layout.live_replicas(self.node).map(address).collect(),
            id: Some(id("history", layout.primary_of(self.node))),
        }
    }

    fn rules(&self) -> Rules {
        self.topology.layout().rules
    }

    fn set_rules(&self, scope: &Scope<'_>, rules: Rules) -> Result<()> {
        self.topology.replace(scope, Layout { rules, ..Layout::clone(&self.topology.layout()) })
    }

    fn shut_down(&self, scope: &Scope<'_>) -> Result<()> {
        let mut layout = Layout::clone(&self.topology.layout());
        layout.nodes[self.node].is_up = false;
        self.topology.replace(scope, layout)
    }

    fn sentinel_info(&self) -> Vec<(&'static str, String)> {
        sentinel::info(&self.topology)
    }

    fn admit(
        &self,
        keyspace: &Keyspace,
        server: &Server,
        session: &mut Session,
        command: &Command,
        argv: &[&[u8]],
    ) -> Outcome<()> {
        // Its last subscription may have ended when a slot moved.
        if session.modes.has(Mode::Subscribed) && !session.shared.is_subscribed() {
            session.modes.set(Mode::Subscribed, false);
        }
        if let Some(transaction) = &mut session.transaction
            && (transaction.is_aborted || session.shared.status.has_watched_key_changed())
        {
            transaction.doomed_at.get_or_insert(transaction.len());
        }
        let exists = |key: &[u8]| {
            let shard = Shards::NONE.with(keyspace.hash(key));
            keyspace.with_scope(shard, |scope| exists(scope, key)).is_ok_and(|exists| exists)
        };
        let request = Request::new(&server.scripts, session, command, argv);
        let (layout, transport) = (self.topology.layout(), session.shared.transport());
        let slot = layout.route(self.node, &request, &exists);
        session.slot = slot.map_err(|refusal| refusal.to_error(&self.topology, transport))?;
        self.admit_writes(&layout, &request)
    }

    fn admit_in_script(
        &self,
        cx: &Context<'_>,
        command: &Command,
        argv: &[&[u8]],
    ) -> Outcome<Option<u16>> {
        let request = Request::new(&cx.server.scripts, cx.session, command, argv);
        let layout = self.topology.layout();
        self.admit_writes(&layout, &request)?;
        let slot = layout.route(self.node, &request, &|key| exists(cx.db.scope, key));
        slot.map_err(|refusal| refusal.in_script(command))
    }

    fn admit_waiter(&self, keys: &[Value], transport: Transport) -> Outcome<bool> {
        let verdict = self.topology.layout().route_waiter(self.node, keys);
        verdict.map_err(|refusal| refusal.to_error(&self.topology, transport))
    }

    fn call(&self, cx: &mut Context<'_>, args: Args<'_>) -> Option<Outcome<Response>> {
        answers::answer(Here { topology: &self.topology, node: self.node }, self.kind, cx, args)
    }
}
