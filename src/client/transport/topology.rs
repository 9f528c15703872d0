//! [`Topology`]: which server has which keys, and keeping up as that changes.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_ok;
use parking_lot::{Mutex, RwLock};
use tokio::time::Instant;

use super::node::{Node, Settings};
use crate::client::protocol::{Command, Explanation, FromReply, Raw, error_line};
use crate::error::{Error, Result};
use crate::value::Value;

/// The least time between two refreshes that no call waits for.
const REFRESH_PAUSE: Duration = Duration::from_millis(50);

/// Sentinel is asked again after this long, since a primary that it has replaced gives no sign.
const SENTINEL_TRUST: Duration = Duration::from_secs(1);

/// How many nodes are asked for a cluster's map. The first answer counts.
const ASKED_AT_ONCE: usize = 3;

/// The Sentinels that know a service's primary.
#[derive(Clone)]
pub(crate) struct Sentinels {
    pub(crate) all: Vec<Settings>,
    pub(crate) service: String,
}

#[derive(Clone)]
enum Mode {
    Single,
    Cluster,
    Sentinel { sentinels: Vec<Arc<Node>>, service: String },
}

/// A server, a cluster or a service of Sentinel's.
pub(crate) struct Topology {
    /// The node that was first connected to. Others are reached in the same way.
    seed: Arc<Node>,
    mode: Mode,
    map: RwLock<Map>,
    /// Every node that the map or a redirect has named.
    nodes: Mutex<Vec<Arc<Node>>>,
    /// Held by the task that refreshes the map, which may end with its runtime.
    refreshing: Arc<tokio::sync::Mutex<()>>,
}

struct Map {
    /// The first slot of each range, and its primary, in order. It is never empty.
    ranges: Vec<(u16, Arc<Node>)>,
    made_at: Instant,
}

impl Topology {
    /// Connects to a server, and finds out whether it is a node of a cluster.
    pub(crate) async fn discover(settings: Settings) -> Result<Arc<Self>> {
        let seed = Node::new(settings);
        let is_cluster = match seed.link().await?.greeting().map(|greeting| greeting.is_cluster) {
            Some(is_cluster) => is_cluster,
            None => match ask::<Raw>(&seed, Command::new("CLUSTER", "SLOTS")).await {
                Err(Error::Denied(why)) => return Err(Error::Denied(why)),
                slots => slots.is_ok(),
            },
        };
        let topology = Self::new(seed, if is_cluster { Mode::Cluster } else { Mode::Single });
        topology.refresh().await?;
        Ok(topology)
    }

    /// Connects to the primary that the Sentinels name.
    pub(crate) async fn follow(settings: Settings, sentinels: Sentinels) -> Result<Arc<Self>> {
        let Sentinels { all, service } = sentinels;
        let mode = Mode::Sentinel { sentinels: all.into_iter().map(Node::new).collect(), service };
        let topology = Self::new(Node::new(Settings { needs_primary: true, ..settings }), mode);
        topology.refresh().await?;
        topology.node_for(0).link().await?;
        Ok(topology)
    }

    fn new(seed: Arc<Node>, mode: Mode) -> Arc<Self> {
        let map =
            RwLock::new(Map { ranges: vec![(0, Arc::clone(&seed))], made_at: Instant::now() });
        let nodes = Mutex::new(vec![Arc::clone(&seed)]);
        Arc::new(Self { seed, mode, map, nodes, refreshing: Arc::default() })
    }

    /// The same servers, with connections to another database.
    pub(super) fn select(&self, database: u8) -> Arc<Self> {
        let selecting = |node: &Node| {
            let Settings { info, .. } = &node.settings;
            let redis = info.redis_settings().clone().set_db(database.into());
            Settings { info: info.clone().set_redis_settings(redis), ..node.settings.clone() }
        };
        let other = Self::new(Node::new(selecting(&self.seed)), self.mode.clone());
        let own = self.map.read();
        let ranges = own.ranges.iter().map(|(first, node)| (*first, other.node(selecting(node))));
        *other.map.write() = Map { ranges: ranges.collect(), made_at: own.made_at };
        other
    }

    pub(super) fn timeout(&self) -> Duration {
        self.seed.settings.timeout
    }

    pub(super) fn is_cluster(&self) -> bool {
        matches!(self.mode, Mode::Cluster)
    }

    /// The primary of a slot, as far as is known.
    pub(super) fn node_for(self: &Arc<Self>, slot: u16) -> Arc<Node> {
        if let Mode::Single = self.mode {
            return Arc::clone(&self.seed);
        }
        let map = self.map.read();
        if matches!(self.mode, Mode::Sentinel { .. }) && map.made_at.elapsed() > SENTINEL_TRUST {
            self.refresh_soon();
        }
        let after = map.ranges.partition_point(|(first, _)| *first <= slot);
        Arc::clone(&map.ranges[after.saturating_sub(1)].1)
    }

    /// Each primary with its lowest slot, in order of those.
    pub(super) fn primaries(&self) -> Vec<(u16, Arc<Node>)> {
        let mut primaries = Vec::<(u16, Arc<Node>)>::new();
        for (first, node) in &self.map.read().ranges {
            if !primaries.iter().any(|(_, known)| Arc::ptr_eq(known, node)) {
                primaries.push((*first, Arc::clone(node)));
            }
        }
        primaries
    }

    /// The node with these settings' address.
    pub(super) fn node(&self, settings: Settings) -> Arc<Node> {
        let mut nodes = self.nodes.lock();
        let known = nodes.iter().find(|node| node.address() == settings.info.addr()).cloned();
        known.unwrap_or_else(|| {
            let node = Node::new(settings);
            nodes.push(Arc::clone(&node));
            node
        })
    }

    /// Has a task bring the map up to date, unless one has just done so.
    pub(super) fn refresh_soon(self: &Arc<Self>) {
        if !matches!(self.mode, Mode::Single)
            && let Ok(turn) = Arc::clone(&self.refreshing).try_lock_owned()
        {
            let topology = Arc::clone(self);
            tokio::spawn(async move {
                // If it fails, the next call that needs it has it tried again.
                _ = topology.refresh().await;
                tokio::time::sleep(REFRESH_PAUSE).await;
                drop(turn);
            });
        }
    }

    pub(super) async fn refresh(&self) -> Result<()> {
        let (mut ranges, members) = match &self.mode {
            Mode::Single => return Ok(()),
            Mode::Cluster => {
                let mut asked = self.nodes.lock().clone();
                fastrand::shuffle(&mut asked);
                asked.truncate(ASKED_AT_ONCE);
                select_ok(asked.into_iter().map(|node| Box::pin(self.read_slots(node)))).await?.0
            }
            Mode::Sentinel { sentinels, service } => {
                let ask = |sentinel| Box::pin(self.read_primary(Arc::clone(sentinel), service));
                let primary = select_ok(sentinels.iter().map(ask).collect::<Vec<_>>()).await?.0;
                (vec![(0, primary)], Vec::new())
            }
        };
        ranges.sort_by_key(|(first, _)| *first);
        let now = Instant::now();
        *self.map.write() = Map { ranges, made_at: now };
        // A node that has no slot yet is in no map, but may be in use for one that it is importing.
        self.nodes
            .lock()
            .retain(|node| Arc::strong_count(node) > 1 || node.open_link(now).is_some());
        drop(members);
        Ok(())
    }

    /// Returns the ranges of slots, and all the primaries and replicas.
    async fn read_slots(&self, asked: Arc<Node>) -> Result<(Ranges, Vec<Arc<Node>>)> {
        let (mut ranges, mut members) = (Vec::new(), Vec::new());
        for range in ask::<Vec<Vec<Raw>>>(&asked, Command::new("CLUSTER", "SLOTS")).await? {
            let mut fields = range.into_iter();
            let first = u64::from_reply(fields.next().unwrap_or_default())? as u16;
            for (place, member) in fields.skip(1).enumerate() {
                let (host, port) = <(Value, u64)>::from_reply(member)?;
                let node = self.node(asked.settings.at(&host.to_string(), port as u16));
                ranges.extend((place == 0).then(|| (first, Arc::clone(&node))));
                members.push(node);
            }
        }
        if ranges.is_empty() {
            return Err(Error::Unavailable(format!("{} knows no slots", asked.address()).into()));
        }
        Ok((ranges, members))
    }

    async fn read_primary(&self, sentinel: Arc<Node>, service: &str) -> Result<Arc<Node>> {
        let question = Command::new("SENTINEL", ("GET-MASTER-ADDR-BY-NAME", service));
        let Some((host, port)) = ask::<Option<(Value, u64)>>(&sentinel, question).await? else {
            let why = format!("the Sentinel at {} knows no {service:?}", sentinel.address());
            return Err(Error::Unavailable(why.into()));
        };
        Ok(self.node(self.seed.settings.at(&host.to_string(), port as u16)))
    }
}

type Ranges = Vec<(u16, Arc<Node>)>;

/// Asks one node, once.
async fn ask<R: FromReply>(node: &Arc<Node>, question: Command) -> Result<R> {
    let deadline = Instant::now() + node.settings.timeout;
    let why = match node.link().await?.send(&question, false, Some(deadline)).await {
        Ok(Raw::ServerError(error)) => match question.explain(&error_line(&error)) {
            Explanation::Is(denied @ Error::Denied(_)) => return Err(denied),
            _ => error_line(&error).into(),
        },
        Ok(reply) => return R::from_reply(reply),
        Err(Error::ReplyLost(why)) => why,
        Err(error) => return Err(error),
    };
    Err(Error::Unavailable(format!("{}: {why}", node.address()).into()))
}
