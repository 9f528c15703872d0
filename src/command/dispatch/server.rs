//! What the clients of one store share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use parking_lot::{Mutex, MutexGuard};

use super::session::{Profile, Socket};
use super::stats::Stats;
use crate::command::client::{Monitors, Pause, Tracking};
use crate::command::script::Scripts;
use crate::handle::Store;

/// The store owns this, so it must not own the store.
pub(crate) struct Server {
    clients: Mutex<Clients>,
    pub(crate) stats: Stats,
    pub(crate) scripts: Scripts,
    pub(crate) concerns: Concerns,
    pub(crate) monitors: Monitors,
    pub(crate) pause: Pause,
    pub(crate) tracking: Arc<Tracking>,
    /// On the store's clock.
    pub(crate) started: SystemTime,
    /// Tells this server from any other, in 40 hexadecimal digits.
    pub(crate) run_id: String,
    /// What `list-max-listpack-size` was last set to, since several numbers mean one limit.
    pub(crate) list_size: Mutex<Option<i64>>,
}

#[derive(Default)]
pub(crate) struct Clients {
    pub(crate) by_id: BTreeMap<u64, Arc<Profile>>,
    last_id: u64,
}

/// Something that takes every client off the plain path.
#[derive(Clone, Copy)]
pub(crate) enum Concern {
    Monitored = 1,
    Paused = 2,
}

#[derive(Default)]
pub(crate) struct Concerns(AtomicU8);

impl Concerns {
    #[inline(always)]
    pub(super) fn any(&self) -> bool {
        self.0.load(Relaxed) != 0
    }

    pub(crate) fn has(&self, concern: Concern) -> bool {
        self.0.load(Relaxed) & concern as u8 != 0
    }

    pub(crate) fn set(&self, concern: Concern, on: bool) {
        match on {
            true => self.0.fetch_or(concern as u8, Relaxed),
            false => self.0.fetch_and(!(concern as u8), Relaxed),
        };
    }
}

impl Server {
    pub(crate) fn of(store: &Store) -> Arc<Self> {
        store.keyspace.extension(|| Self {
            clients: Mutex::default(),
            stats: Stats::default(),
            scripts: Scripts::default(),
            concerns: Concerns::default(),
            monitors: Monitors::default(),
            pause: Pause::default(),
            tracking: Arc::default(),
            list_size: Mutex::default(),
            started: store.now(),
            run_id: format!("{:032x}{:08x}", fastrand::u128(..), fastrand::u32(..)),
        })
    }

    /// The clients that are connected. Take no shard's lock while holding this.
    pub(crate) fn clients(&self) -> MutexGuard<'_, Clients> {
        self.clients.lock()
    }

    /// The clients whose connections have not ended, oldest first.
    pub(crate) fn live_clients(&self) -> Vec<Arc<Profile>> {
        self.live_clients_where(|_| true)
    }

    /// Those of them that `is_wanted`, which runs under the lock of the list.
    pub(crate) fn live_clients_where(
        &self,
        is_wanted: impl Fn(&Profile) -> bool,
    ) -> Vec<Arc<Profile>> {
        let is_wanted = |client: &&Arc<Profile>| !client.mailbox.is_closed() && is_wanted(client);
        self.clients().by_id.values().filter(is_wanted).cloned().collect()
    }

    pub(crate) fn live_client(&self, id: i64) -> Option<Arc<Profile>> {
        let client = self.clients().by_id.get(&id.try_into().ok()?).cloned();
        client.filter(|client| !client.mailbox.is_closed())
    }

    pub(super) fn register(&self, socket: Option<Socket>, now_ms: i64) -> Arc<Profile> {
        self.stats.connections.fetch_add(1, Relaxed);
        let mut clients = self.clients();
        clients.last_id += 1;
        let profile = Arc::new(Profile::new(clients.last_id, socket, now_ms));
        clients.by_id.insert(profile.id, Arc::clone(&profile));
        profile
    }

    pub(super) fn unregister(&self, profile: &Profile) {
        let mut clients = self.clients();
        clients.by_id.remove(&profile.id);
        self.stats.inherit(&profile.calls);
    }
}
