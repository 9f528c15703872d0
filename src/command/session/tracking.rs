//! The state of `CLIENT TRACKING`: which clients have read which keys, or subscribe to a prefix.
//!
//! A read is recorded, and a change is reported, under the lock of the key's shard. So no change
//! can fall between a read and its record. As in Redis, a name stands for that key in every
//! database.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::task::Waker;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::push::Push;
use super::share::Share;
use super::shared::SharedSession;
use super::status::{Mode, Modes};
use crate::command::protocol::Protocol;
use crate::keyspace::{Keyspace, Shards, Tracker};
use crate::reply::{Reply, replies};
use crate::value::Value;

/// Redis: past this many keys, some are invalidated though they have not changed.
const DEFAULT_MAX_KEYS: usize = 1_000_000;

/// A prefix's changed keys go out at once when their names come to this.
const BATCH_BYTES: usize = 64 << 10;

thread_local! {
    /// The client whose command this thread is running, if that can matter.
    static WRITER: Cell<Option<Writer>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
pub(super) struct Writer {
    /// Each node numbers its own clients.
    pub(super) node: Option<u64>,
    pub(super) id: u64,
    pub(super) in_script: bool,
}

/// Runs `work` with this client as the author of its changes.
pub(super) fn as_writer<R>(writer: Writer, work: impl FnOnce() -> R) -> R {
    struct Restore(Option<Writer>);

    impl Drop for Restore {
        fn drop(&mut self) {
            WRITER.set(self.0);
        }
    }

    let _restore = Restore(WRITER.replace(Some(writer)));
    work()
}

#[derive(Clone, Default)]
pub(crate) struct TrackingOptions {
    pub(crate) redirect: Option<(u64, Weak<SharedSession>)>,
    pub(crate) broadcast: bool,
    pub(crate) prefixes: BTreeSet<Value>,
    pub(crate) opt_in: bool,
    pub(crate) opt_out: bool,
    pub(crate) no_loop: bool,
    /// A message found that the client it was redirected to has gone.
    pub(crate) has_broken_redirect: bool,
}

impl TrackingOptions {
    pub(crate) fn redirect_id(&self) -> i64 {
        self.redirect.as_ref().map_or(0, |(id, _)| *id as i64)
    }
}

/// A client that has tracking on.
struct TrackingClient {
    shared: Arc<SharedSession>,
    options: TrackingOptions,
    /// The keys that its running command has invalidated. Redis tells it when that ends.
    own_changes: Vec<Value>,
}

impl TrackingClient {
    /// Whom its messages go to, or `None` if that client has gone.
    fn recipient(&self) -> Option<Arc<SharedSession>> {
        match &self.options.redirect {
            Some((_, target)) => target.upgrade().filter(|target| !target.is_closed()),
            None => Some(Arc::clone(&self.shared)),
        }
    }

    /// `keys` is an array, or nil for all of them.
    fn invalidate(&mut self, keys: Reply, wakers: &mut Vec<Waker>) {
        let speaks_resp3 =
            |client: &SharedSession| client.status.published().protocol == Protocol::Resp3;
        let (recipient, items) = match self.recipient() {
            Some(client) if speaks_resp3(&client) => (client, vec!["invalidate".into(), keys]),
            Some(client) if self.options.redirect.is_some() && client.is_subscribed() => {
                (client, vec!["message".into(), "__redis__:invalidate".into(), keys])
            }
            Some(_) => return,
            None => {
                self.options.has_broken_redirect = true;
                if !speaks_resp3(&self.shared) {
                    return;
                }
                let items = vec!["tracking-redir-broken".into(), self.options.redirect_id().into()];
                (Arc::clone(&self.shared), items)
            }
        };
        recipient.post(Push::Reply(Reply::Push(items)), wakers);
    }

    /// Whether `NOLOOP` spares it the changes of this writer.
    fn skips(&self, writer: Option<u64>) -> bool {
        self.options.no_loop && writer == Some(self.shared.id)
    }
}

type Clients = HashMap<u64, TrackingClient, ahash::RandomState>;
type Ids = HashSet<u64, ahash::RandomState>;
type Readers = SmallVec<[u64; 2]>;

#[derive(Default)]
struct Prefix {
    clients: Ids,
    /// The keys that have changed since the last broadcast, each with the id of its last writer,
    /// or 0.
    changed: BTreeMap<Value, u64>,
    changed_bytes: usize,
}

impl Prefix {
    fn broadcast(&mut self, clients: &mut Clients, wakers: &mut Vec<Waker>) {
        let changed = mem::take(&mut self.changed);
        self.changed_bytes = 0;
        for id in &self.clients {
            let Some(client) = clients.get_mut(id) else { continue };
            let wanted = changed.iter().filter(|&(_, &writer)| !client.skips(Some(writer)));
            let keys: Vec<_> = wanted.map(|(key, _)| key.clone()).collect();
            if !keys.is_empty() {
                client.invalidate(keys.into(), wakers);
            }
        }
    }
}

#[derive(Default)]
struct Table {
    clients: Clients,
    /// The connected clients that have ever had tracking on. What they read stays on record.
    users: Ids,
    /// Each key's readers, in order of id.
    keys: HashMap<Value, Readers, ahash::RandomState>,
    prefixes: BTreeMap<Value, Prefix>,
    /// In place of [`DEFAULT_MAX_KEYS`]. Zero means no limit.
    max_keys: Option<usize>,
}

impl Table {
    fn invalidate_excess(&mut self, wakers: &mut Vec<Waker>) {
        let most = self.max_keys.unwrap_or(DEFAULT_MAX_KEYS);
        if most > 0 && self.keys.len() > most {
            let excess = self.keys.len() - most + most / 1000;
            for name in self.keys.keys().take(excess).cloned().collect::<Vec<_>>() {
                self.invalidate(&name, None, wakers);
            }
        }
    }

    fn invalidate(&mut self, name: &[u8], writer: Option<u64>, wakers: &mut Vec<Waker>) {
        for id in self.keys.remove(name).into_iter().flatten() {
            match self.clients.get_mut(&id) {
                Some(client) if client.options.broadcast || client.skips(writer) => {}
                Some(client) if writer == Some(id) => client.own_changes.push(name.into()),
                Some(client) => client.invalidate(replies![Reply::bulk(name)], wakers),
                None => {}
            }
        }
    }
}

pub(crate) struct Tracking {
    node: Option<Arc<dyn Share>>,
    has_broadcasts: AtomicBool,
    table: Mutex<Table>,
}

impl Tracking {
    pub(super) fn new(node: Option<Arc<dyn Share>>) -> Self {
        Self { node, has_broadcasts: AtomicBool::default(), table: Mutex::default() }
    }

    /// `None` if the client has tracking off.
    pub(crate) fn options(&self, id: u64) -> Option<TrackingOptions> {
        Some(self.table.lock().clients.get(&id)?.options.clone())
    }

    /// How many clients have tracking on, and how many keys and prefixes are tracked.
    pub(crate) fn totals(&self) -> [usize; 3] {
        let table = self.table.lock();
        [table.clients.len(), table.keys.len(), table.prefixes.len()]
    }

    /// Whether the client has ever had tracking on. The shards then report here until it leaves.
    pub(crate) fn has_user(&self, id: u64) -> bool {
        self.table.lock().users.contains(&id)
    }

    pub(crate) fn start(&self, shared: &Arc<SharedSession>, options: TrackingOptions) {
        let mut table = self.table.lock();
        for prefix in &options.prefixes {
            table.prefixes.entry(prefix.clone()).or_default().clients.insert(shared.id);
        }
        table.users.insert(shared.id);
        let own_changes =
            table.clients.remove(&shared.id).map(|old| old.own_changes).unwrap_or_default();
        table
            .clients
            .insert(shared.id, TrackingClient { shared: Arc::clone(shared), options, own_changes });
    }

    pub(crate) fn stop(&self, id: u64) {
        let Table { clients, prefixes, .. } = &mut *self.table.lock();
        for name in clients.remove(&id).into_iter().flat_map(|gone| gone.options.prefixes) {
            if let Some(prefix) = prefixes.get_mut(&name)
                && prefix.clients.remove(&id)
                && prefix.clients.is_empty()
            {
                prefixes.remove(&name);
            }
        }
    }

    /// Forgets a client that has left. Once all that used tracking have, writes report nothing.
    pub(crate) fn forget(self: &Arc<Self>, id: u64, keyspace: &Keyspace) {
        if !self.table.lock().users.remove(&id) {
            return;
        }
        // This fails only under one of the store's locks. The tracker then stays, and harms nobody.
        _ = keyspace.with_scope(Shards::ALL, |scope| {
            let mut table = self.table.lock();
            if table.users.is_empty() {
                table.keys = HashMap::default();
                _ = scope.set_tracker(Arc::clone(self) as _, false);
            }
        });
    }

    /// Records that a client has read these keys.
    pub(crate) fn remember<'k>(
        &self,
        id: u64,
        modes: Modes,
        names: impl Iterator<Item = &'k [u8]>,
        wakers: &mut Vec<Waker>,
    ) {
        let mut table = self.table.lock();
        let Some(TrackingClient { options, .. }) = table.clients.get(&id) else { return };
        let (caching, asking) = (modes.has(Mode::Caching), modes.has(Mode::Asking));
        if options.broadcast || if caching { options.opt_out } else { options.opt_in } {
            return;
        }
        for name in names {
            // Its slot has moved since the read was admitted, so no change would be reported here.
            if !asking && self.node.as_ref().is_some_and(|node| !node.holds(name)) {
                table.clients.entry(id).and_modify(|client| client.own_changes.push(name.into()));
                continue;
            }
            let readers = table.keys.entry(name.into()).or_default();
            if let Err(at) = readers.binary_search(&id) {
                readers.insert(at, id);
            }
        }
        table.invalidate_excess(wakers);
    }

    pub(crate) fn max_keys(&self) -> usize {
        self.table.lock().max_keys.unwrap_or(DEFAULT_MAX_KEYS)
    }

    /// Returns the wakers that the caller must wake.
    pub(crate) fn set_max_keys(&self, max_keys: usize) -> Vec<Waker> {
        let (mut table, mut wakers) = (self.table.lock(), Vec::new());
        table.max_keys = Some(max_keys);
        table.invalidate_excess(&mut wakers);
        wakers
    }

    /// How many pairs of a key and its reader are on record.
    #[cfg(feature = "fake")]
    pub(crate) fn items(&self) -> usize {
        self.table.lock().keys.values().map(Readers::len).sum()
    }

    /// Sends a client the invalidations that its own command has caused.
    pub(super) fn send_own_changes(&self, id: u64, wakers: &mut Vec<Waker>) {
        if let Some(client) = self.table.lock().clients.get_mut(&id) {
            for name in mem::take(&mut client.own_changes) {
                client.invalidate(replies![name], wakers);
            }
        }
    }

    /// Sends the clients of each prefix one message with the keys that have changed.
    ///
    /// Redis does this between rounds of its event loop. Here, any client does it before it looks
    /// for its messages.
    #[inline]
    pub(crate) fn broadcast(&self) {
        if self.has_broadcasts.load(Ordering::Acquire) {
            self.broadcast_all().into_iter().for_each(Waker::wake);
        }
    }

    #[cold]
    fn broadcast_all(&self) -> Vec<Waker> {
        let (Table { clients, prefixes, .. }, mut wakers) = (&mut *self.table.lock(), Vec::new());
        prefixes.values_mut().for_each(|prefix| prefix.broadcast(clients, &mut wakers));
        self.has_broadcasts.store(false, Ordering::Release);
        wakers
    }
}

impl Tracker for Tracking {
    fn key_changed(&self, name: &[u8], wakers: &mut Vec<Waker>) {
        let node = self.node.as_deref();
        if node.is_some_and(|node| !node.holds(name)) {
            return;
        }
        let writer = WRITER.get().filter(|writer| writer.node == node.map(Share::id));
        let mut table = self.table.lock();
        table.invalidate(name, writer.map(|writer| writer.id), wakers);
        // Redis: with `BCAST`, `NOLOOP` does not cover what a client's scripts write.
        let writer = writer.filter(|writer| !writer.in_script).map_or(0, |writer| writer.id);
        let Table { clients, prefixes, .. } = &mut *table;
        for (_, prefix) in prefixes.iter_mut().filter(|(prefix, _)| name.starts_with(prefix)) {
            if prefix.changed.is_empty() {
                self.has_broadcasts.store(true, Ordering::Release);
                for client in prefix.clients.iter().filter_map(|id| clients.get(id)) {
                    client.recipient().as_ref().unwrap_or(&client.shared).mailbox.nudge(wakers);
                }
            }
            if prefix.changed.insert(name.into(), writer).is_none() {
                prefix.changed_bytes += name.len();
            }
            if prefix.changed_bytes >= BATCH_BYTES {
                prefix.broadcast(clients, wakers);
            }
        }
    }

    fn flushed(&self, wakers: &mut Vec<Waker>) {
        let mut table = self.table.lock();
        table.keys = HashMap::default();
        table.clients.values_mut().for_each(|client| client.invalidate(Reply::Nil, wakers));
    }
}
