//! What the clients of one store share.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::SystemTime;

use parking_lot::{Mutex, MutexGuard};

use super::monitor::Monitors;
use super::node::{Node, NodeKind};
use super::pause::Pause;
use super::scripts::Scripts;
#[cfg(feature = "fake")]
use super::served::Served;
use super::server_modes::{ServerMode, ServerModes};
use super::shared::{SharedSession, Socket};
use super::stats::{Stats, Totals};
use super::tracking::Tracking;
use crate::command::acl::Acl;
use crate::encoding::rng::random_seed;
use crate::handle::Store;
use crate::keyspace::{DATABASES, Registry, Subscriptions};

/// The store owns this, so it must not own the store.
pub(crate) struct Server {
    clients: Mutex<Clients>,
    /// What a new client without a socket gets: that of the latest fake, if any has served it.
    acl: Mutex<Arc<Acl>>,
    pub(crate) modes: ServerModes,
    /// `None` for the store's own server, which is no part of a topology.
    pub(crate) node: Option<Arc<dyn Node>>,
    /// Its clients' subscriptions. It is the store's, but for a sentinel, which has its own.
    pub(crate) registry: Arc<Registry>,
    pub(crate) stats: Stats,
    pub(crate) scripts: Scripts,
    pub(crate) monitors: Monitors,
    pub(crate) pause: Pause,
    pub(crate) tracking: Arc<Tracking>,
    /// On the store's clock.
    pub(crate) started: SystemTime,
    /// Tells this server from any other, in 40 hexadecimal digits.
    pub(crate) run_id: String,
    /// What `list-max-listpack-size` was last set to, since several numbers mean one limit.
    pub(crate) list_size: Mutex<Option<i64>>,
    /// How many of the store's databases its clients may use.
    pub(crate) databases: AtomicUsize,
    /// Scripts may call the commands that have the flag `noscript`.
    pub(crate) trusts_scripts: AtomicBool,
    #[cfg(feature = "fake")]
    pub(crate) served: Served,
}

#[derive(Default)]
struct Clients {
    by_id: HashMap<u64, Arc<SharedSession>, ahash::RandomState>,
    last_id: u64,
}

impl Server {
    pub(crate) fn of(store: &Store) -> Arc<Self> {
        store.keyspace.extension(|| Self::new(store, None))
    }

    pub(crate) fn new(store: &Store, node: Option<Arc<dyn Node>>) -> Self {
        let kind = node.as_deref().map(Node::kind).unwrap_or_default();
        let share = || node.clone().map(|node| node as _);
        let modes = ServerModes::default();
        modes.set(ServerMode::Node, node.is_some());
        Self {
            registry: if kind == NodeKind::Sentinel {
                Arc::default()
            } else {
                Arc::clone(&store.keyspace.registry)
            },
            clients: Mutex::default(),
            acl: Mutex::default(),
            modes,
            stats: Stats::default(),
            scripts: Scripts::new(share()),
            monitors: Monitors::default(),
            pause: Pause::default(),
            tracking: Arc::new(Tracking::new(share())),
            list_size: Mutex::default(),
            databases: if kind == NodeKind::Cluster { 1 } else { DATABASES }.into(),
            trusts_scripts: false.into(),
            #[cfg(feature = "fake")]
            served: Served::default(),
            started: store.now(),
            run_id: (0..5).map(|_| format!("{:08x}", random_seed() as u32)).collect(),
            node,
        }
    }

    pub(crate) fn node_id(&self) -> Option<u64> {
        self.node.as_ref().map(|node| node.id())
    }

    pub(crate) fn subscriptions(&self) -> Subscriptions<'_> {
        self.registry.seen_from(self.node_id())
    }

    /// Takes on a fake's version and users.
    #[cfg(feature = "fake")]
    pub(crate) fn adopt(&self, acl: &Arc<Acl>) {
        self.scripts.act_as(acl.version);
        *self.acl.lock() = Arc::clone(acl);
    }

    /// The clients that are connected. Take no shard's lock while holding this.
    fn clients(&self) -> MutexGuard<'_, Clients> {
        self.clients.lock()
    }

    /// How many clients there are, with those whose connections have just ended.
    #[cfg(feature = "fake")]
    pub(super) fn client_count(&self) -> usize {
        self.clients().by_id.len()
    }

    /// The clients whose connections have not ended, oldest first.
    pub(crate) fn live_clients(&self) -> Vec<Arc<SharedSession>> {
        self.live_clients_where(&|_| true)
    }

    /// The live clients that `is_wanted` picks. It runs under the lock of the list.
    pub(crate) fn live_clients_where(
        &self,
        is_wanted: &dyn Fn(&SharedSession) -> bool,
    ) -> Vec<Arc<SharedSession>> {
        let clients = self.clients();
        let wanted =
            clients.by_id.values().filter(|client| !client.is_closed() && is_wanted(client));
        let mut ids: Vec<u64> = wanted.map(|client| client.id).collect();
        ids.sort_unstable();
        ids.iter().map(|id| Arc::clone(&clients.by_id[id])).collect()
    }

    pub(crate) fn live_client(&self, id: i64) -> Option<Arc<SharedSession>> {
        let client = self.clients().by_id.get(&id.try_into().ok()?).cloned();
        client.filter(|client| !client.is_closed())
    }

    pub(crate) fn register(&self, socket: Option<Socket>, now_ms: i64) -> Arc<SharedSession> {
        self.stats.connections.fetch_add(1, Relaxed);
        let acl =
            socket.as_ref().map_or_else(|| self.acl.lock().clone(), |socket| socket.acl.clone());
        let mut clients = self.clients();
        clients.last_id += 1;
        let shared = Arc::new(SharedSession::new(clients.last_id, socket, acl, now_ms));
        clients.by_id.insert(shared.id, Arc::clone(&shared));
        drop(clients);
        shared.login.reset();
        shared
    }

    pub(crate) fn unregister(&self, shared: &SharedSession) {
        let mut clients = self.clients();
        clients.by_id.remove(&shared.id);
        if clients.by_id.capacity() > 64 + 8 * clients.by_id.len() {
            clients.by_id.shrink_to_fit();
        }
        self.stats.inherit(&shared.calls);
    }

    pub(crate) fn totals(&self) -> Totals {
        self.stats.totals(self.clients().by_id.values().map(|client| &client.calls))
    }

    pub(crate) fn reset_stats(&self) {
        self.stats.reset(self.clients().by_id.values().map(|client| &client.calls));
    }
}
