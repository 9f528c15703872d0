//! [`Layout`]: who follows whom, who is up, and who serves which slot.
//!
//! Nodes are known by their positions: the first primaries, then the first replicas, and then any
//! sentinels.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use parking_lot::Mutex;

use super::slot::{SLOTS, key_slot};
use crate::command::session::Rules;
use crate::value::Value;

/// The nodes that a topology starts with.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub(crate) is_cluster: bool,
    pub(crate) primaries: usize,
    /// Of each primary.
    pub(crate) replicas: usize,
    pub(crate) sentinels: usize,
}

impl Shape {
    pub(crate) fn data_nodes(self) -> Range<usize> {
        0..self.primaries.saturating_mul(self.replicas.saturating_add(1))
    }

    pub(crate) fn sentinels(self) -> Range<usize> {
        let first = self.data_nodes().end;
        first..first.saturating_add(self.sentinels)
    }
}

#[derive(Clone)]
pub(crate) struct Layout {
    pub(crate) shape: Shape,
    pub(crate) nodes: Vec<NodeState>,
    /// In a cluster, the primary that has each slot's keys.
    pub(super) holders: Vec<u16>,
    /// The slots that their holders have given up.
    pub(super) unassigned: BTreeSet<u16>,
    pub(crate) migrations: BTreeMap<u16, Migration>,
    /// Outside a cluster, the primary that clients are told to use.
    pub(crate) leader: usize,
    pub(super) epoch: u64,
    pub(crate) rules: Rules,
    /// By the names that `SENTINEL SET` has for them.
    pub(super) sentinel_settings: BTreeMap<&'static str, i64>,
    /// How many times over a test is holding the cluster down.
    pub(crate) forced_down: usize,
    /// Follows from the rest.
    pub(super) is_down: bool,
}

#[derive(Clone)]
pub(crate) struct NodeState {
    /// Whom it follows.
    pub(crate) primary: Option<usize>,
    pub(crate) is_up: bool,
    /// What it shares with its primary or its replicas, through any failover.
    pub(super) shard: usize,
    pub(super) epoch: u64,
    /// It was replaced while down, and so has yet to learn that it is a replica.
    pub(super) is_deposed: bool,
}

/// A slot on its way from its holder to another primary. Each of the two is told separately.
#[derive(Clone, Default)]
pub(crate) struct Migration {
    pub(crate) target: usize,
    pub(super) is_importing: bool,
    pub(super) is_migrating: bool,
    /// The keys that are at the target, or would be if they existed. Copies of a layout share it.
    pub(super) moved: Arc<Mutex<HashSet<Value>>>,
}

impl Layout {
    /// Deals out the slots as `redis-cli --cluster create` does.
    pub(crate) fn new(shape: Shape) -> Self {
        let node = |index: usize| {
            let (shard, is_replica) = (index % shape.primaries, index >= shape.primaries);
            let primary = (is_replica && shape.data_nodes().contains(&index)).then_some(shard);
            NodeState { primary, is_up: true, shard, epoch: shard as u64 + 1, is_deposed: false }
        };
        let mut holders = Vec::new();
        for index in (0..shape.primaries).filter(|_| shape.is_cluster) {
            let end = (usize::from(SLOTS) * (index + 1) + shape.primaries / 2) / shape.primaries;
            holders.resize(end, index as u16);
        }
        let sentinel = [
            ("down-after-milliseconds", 30_000),
            ("failover-timeout", 180_000),
            ("parallel-syncs", 1),
            ("quorum", shape.sentinels as i64 / 2 + 1),
        ];
        Self {
            shape,
            nodes: (0..shape.sentinels().end).map(node).collect(),
            holders,
            unassigned: BTreeSet::new(),
            migrations: BTreeMap::new(),
            leader: 0,
            epoch: if shape.is_cluster { shape.primaries as u64 } else { 0 },
            rules: Rules::default(),
            sentinel_settings: sentinel.into(),
            forced_down: 0,
            is_down: false,
        }
    }

    pub(crate) fn is_primary(&self, node: usize) -> bool {
        self.shape.data_nodes().contains(&node) && self.nodes[node].primary.is_none()
    }

    /// The node itself, unless it follows another.
    pub(crate) fn primary_of(&self, node: usize) -> usize {
        self.nodes[node].primary.unwrap_or(node)
    }

    pub(crate) fn replicas(&self, primary: usize) -> impl Iterator<Item = usize> {
        self.shape.data_nodes().filter(move |&node| self.nodes[node].primary == Some(primary))
    }

    pub(crate) fn live_replicas(&self, primary: usize) -> impl Iterator<Item = usize> {
        self.replicas(primary).filter(|&node| self.nodes[node].is_up)
    }

    pub(super) fn live_sentinels(&self) -> impl Iterator<Item = usize> {
        self.shape.sentinels().filter(|&node| self.nodes[node].is_up)
    }

    /// The primary that serves a slot of a cluster.
    pub(crate) fn owner(&self, slot: u16) -> Option<usize> {
        (!self.unassigned.contains(&slot)).then(|| self.holders[usize::from(slot)].into())
    }

    /// The primary that has a key, or would have it.
    pub(crate) fn holder(&self, key: &[u8]) -> usize {
        if !self.shape.is_cluster {
            return self.leader;
        }
        let slot = key_slot(key);
        match self.migrations.get(&slot) {
            Some(migration) if migration.moved.lock().contains(key) => migration.target,
            _ => self.holders[usize::from(slot)].into(),
        }
    }

    pub(super) fn holds(&self, node: usize, key: &[u8]) -> bool {
        !self.shape.is_cluster || self.holder(key) == self.primary_of(node)
    }

    /// The migration by which a node is importing a slot.
    pub(super) fn import(&self, node: usize, slot: u16) -> Option<&Migration> {
        self.migrations.get(&slot).filter(|it| it.is_importing && it.target == node)
    }

    /// Whether a node's clients may go on waiting for a slot's keys and channels.
    pub(super) fn has_slot(&self, node: usize, slot: u16) -> bool {
        self.owner(slot) == Some(self.primary_of(node)) || self.import(node, slot).is_some()
    }

    /// The runs of slots that have one owner, in order.
    pub(crate) fn ranges(&self) -> Vec<(RangeInclusive<u16>, usize)> {
        let (mut ranges, mut start) = (Vec::new(), 0);
        for run in self.holders.chunk_by(u16::eq) {
            let end = start + run.len() as u16;
            for &stop in self.unassigned.range(start..end).chain([&end]) {
                ranges.extend((start < stop).then(|| (start..=stop - 1, run[0].into())));
                start = end.min(stop + 1);
            }
        }
        ranges
    }

    /// The primaries that serve any slot.
    pub(super) fn owners(&self) -> BTreeSet<usize> {
        self.ranges().into_iter().map(|(_, owner)| owner).collect()
    }

    /// Gives a slot and its keys to a primary, which ends any migration of it.
    pub(crate) fn assign(&mut self, slot: u16, primary: usize) {
        self.migrations.remove(&slot);
        self.unassigned.remove(&slot);
        self.holders[usize::from(slot)] = primary as u16;
    }

    /// The slot's migration to `target`, which replaces one to any other node.
    pub(super) fn migration_to(&mut self, slot: u16, target: usize) -> &mut Migration {
        let migration = self.migrations.entry(slot).or_default();
        if migration.target != target {
            *migration = Migration { target, ..Migration::default() };
        }
        migration
    }

    /// Tells both ends at once.
    pub(crate) fn start_migration(&mut self, slot: u16, target: usize) {
        let migration = self.migration_to(slot, target);
        (migration.is_importing, migration.is_migrating) = (true, true);
    }

    /// Gives a node a later epoch than any other's.
    pub(crate) fn bump_epoch(&mut self, node: usize) {
        self.epoch += 1;
        self.nodes[node].epoch = self.epoch;
    }

    /// Has a node follow another. Those that followed it do too.
    pub(super) fn follow(&mut self, node: usize, primary: usize) {
        let shard = self.nodes[primary].shard;
        for follower in Vec::from_iter(self.replicas(node).chain([node])) {
            self.nodes[follower].primary = (follower != primary).then_some(primary);
            self.nodes[follower].shard = shard;
        }
        self.nodes[node].is_deposed = !self.nodes[node].is_up;
        for holder in self.holders.iter_mut().filter(|holder| usize::from(**holder) == node) {
            *holder = primary as u16;
        }
        for migration in self.migrations.values_mut().filter(|it| it.target == node) {
            migration.target = primary;
        }
        if self.leader == node {
            self.leader = primary;
            self.epoch += u64::from(!self.shape.is_cluster);
        }
    }

    /// Puts a replica in its primary's place.
    pub(crate) fn promote(&mut self, replica: usize) {
        self.follow(self.primary_of(replica), replica);
        if self.shape.is_cluster {
            self.bump_epoch(replica);
        }
    }

    /// Whether enough sentinels are up to agree that the primary is down.
    pub(super) fn has_quorum(&self) -> bool {
        self.live_sentinels().count() as i64 >= self.sentinel_settings["quorum"]
    }

    /// Whether enough are up to elect one of themselves.
    pub(super) fn has_majority(&self) -> bool {
        2 * self.live_sentinels().count() > self.shape.sentinels
    }

    /// Does at once what real nodes would come to do after a change: replace the primaries that are
    /// down, and judge whether the cluster can serve.
    pub(super) fn settle(&mut self) {
        let is_watched = self.shape.is_cluster || self.has_quorum() && self.has_majority();
        for node in self.shape.data_nodes() {
            let successor = self.live_replicas(node).next();
            if self.nodes[node].is_up {
                self.nodes[node].is_deposed = false;
            } else if let Some(replica) =
                successor.filter(|_| is_watched && !self.rules.is_failover_manual)
            {
                self.promote(replica);
            }
        }
        let owners = self.owners();
        let live = owners.iter().filter(|&&owner| self.nodes[owner].is_up).count();
        let is_covered = live == owners.len() && self.unassigned.is_empty();
        self.is_down = self.forced_down > 0
            || self.rules.needs_full_coverage && !is_covered
            || self.shape.is_cluster && 2 * live <= owners.len();
    }
}
