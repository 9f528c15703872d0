//! A live Redis 8.8 cluster of the test's own, with three primaries.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::START_MS;
use super::client::PATIENCE;
use super::redis::{Redis, free_port, frozen_clock, set_clock, snapshot_path};
use super::words::spell;

/// The slots of each primary, as `redis-cli --cluster create` deals them.
pub const SLOTS: [RangeInclusive<u16>; 3] = [0..=5460, 5461..=10922, 10923..=16383];

/// A running cluster, which stops when this is dropped.
#[derive(Debug)]
pub struct Cluster {
    /// The three primaries, and then any replicas: node `3 + i` follows primary `i % 3`.
    pub nodes: Vec<Redis>,
}

impl Cluster {
    /// Starts three primaries with `replicas` each, on the real clock. It takes about 3 s.
    pub fn start(replicas: usize) -> Cluster {
        Cluster::form(Path::new(""), replicas, |_, _| {})
    }

    /// Like [`Cluster::start`], but every node's clock stands at [`START_MS`].
    pub fn start_frozen(replicas: usize) -> Cluster {
        // Nodes gossip, and begin to serve, only as time passes.
        let set = |node: &mut Redis, ms| _ = node.control.call(&spell(&set_clock(START_MS + ms)));
        let mut cluster = Cluster::form(frozen_clock(), replicas, set);
        cluster.nodes.iter_mut().for_each(|node| set(node, 0));
        cluster
    }

    /// Each node's URL.
    pub fn urls(&self) -> Vec<String> {
        self.nodes.iter().map(|node| format!("redis://127.0.0.1:{}", node.port)).collect()
    }

    /// A node's name in the cluster.
    pub fn id(&mut self, node: usize) -> String {
        self.nodes[node].control.call("CLUSTER MYID").text()
    }

    /// Marks a slot as on its way from one primary to another. No key moves.
    pub fn start_migration(&mut self, slot: u16, from: usize, to: usize) {
        let (source, target) = (self.id(from), self.id(to));
        self.nodes[to].control.call(&format!("CLUSTER SETSLOT {slot} IMPORTING {source}"));
        self.nodes[from].control.call(&format!("CLUSTER SETSLOT {slot} MIGRATING {target}"));
    }

    /// Moves one key of a slot that is migrating.
    pub fn migrate_key(&mut self, key: &[u8], from: usize, to: usize) {
        let (port, key) = (self.nodes[to].port, spell(&[key.to_vec()]));
        self.nodes[from].control.call(&format!("MIGRATE 127.0.0.1 {port} {key} 0 5000"));
    }

    /// Moves the remaining keys of a slot that is migrating, and gives it to its new primary.
    pub fn finish_migration(&mut self, slot: u16, from: usize, to: usize) {
        let keys = self.nodes[from].control.call(&format!("CLUSTER GETKEYSINSLOT {slot} 1000000"));
        keys.items().iter().for_each(|key| self.migrate_key(key.bytes(), from, to));
        let assign = format!("CLUSTER SETSLOT {slot} NODE {}", self.id(to));
        for node in [to, from, 3 - to - from] {
            self.nodes[node].control.call(&assign);
        }
        // A later move must start from the new epoch, or gossip may undo it.
        let deadline = Instant::now() + PATIENCE;
        let epoch = |node: &mut Redis| {
            let info = node.control.call("CLUSTER INFO").text();
            info.lines().find(|line| line.starts_with("cluster_current_epoch")).map(String::from)
        };
        while self.nodes[..3].iter_mut().map(epoch).collect::<HashSet<_>>().len() > 1 {
            assert!(Instant::now() < deadline, "the nodes do not agree on an epoch");
            thread::yield_now();
        }
    }

    /// Moves a slot, with its keys, from one primary to another.
    pub fn move_slot(&mut self, slot: u16, from: usize, to: usize) {
        self.start_migration(slot, from, to);
        self.finish_migration(slot, from, to);
    }

    /// Kills a node, and starts it again with what it last saved.
    pub fn restart(&mut self, node: usize) {
        let bus = self.nodes[node].control.call("CONFIG GET cluster-port").items()[1].text();
        let same_bus = ["--cluster-port".into(), bus];
        self.nodes[node].restart(&|port| [&flags(port)[..], &same_bus].concat());
    }

    /// `tick` is told how many milliseconds should have passed on a node's clock.
    fn form(preload: &Path, replicas: usize, tick: impl Fn(&mut Redis, u64)) -> Cluster {
        let count = SLOTS.len() * (1 + replicas);
        let nodes = (0..count).map(|_| Redis::start_with(preload, &flags).0).collect();
        let mut cluster = Cluster { nodes };
        for (index, (node, slots)) in cluster.nodes.iter_mut().zip(SLOTS).enumerate() {
            node.control.call(&format!("CLUSTER ADDSLOTSRANGE {} {}", slots.start(), slots.end()));
            node.control.call(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
        }
        for index in 1..count {
            let (earlier, later) = cluster.nodes.split_at_mut(index);
            let bus = later[0].control.call("CONFIG GET cluster-port").items()[1].text();
            let meet = format!("CLUSTER MEET 127.0.0.1 {} {bus}", later[0].port);
            earlier.iter_mut().for_each(|node| _ = node.control.call(&meet));
        }
        let mut elapsed_ms = 0;
        let mut wait_until = |cluster: &mut Cluster, is_ready: &dyn Fn(&mut Redis) -> bool| {
            let deadline = Instant::now() + 3 * PATIENCE;
            while !cluster.nodes.iter_mut().all(is_ready) {
                assert!(Instant::now() < deadline, "the cluster does not form");
                elapsed_ms += 200;
                cluster.nodes.iter_mut().for_each(|node| tick(node, elapsed_ms));
                thread::sleep(Duration::from_millis(20));
            }
        };
        wait_until(&mut cluster, &|node| {
            let known = node.control.call("CLUSTER NODES").text();
            known.lines().filter(|line| line.contains("master")).count() == count
                && node.control.call("CLUSTER INFO").text().contains("cluster_state:ok")
        });
        for index in SLOTS.len()..count {
            let primary = cluster.id(index % SLOTS.len());
            cluster.nodes[index].control.call(&format!("CLUSTER REPLICATE {primary}"));
        }
        // A replica is listed only once it has been sent something.
        if replicas > 0 {
            let all_online = format!("slave{}:ip=127.0.0.1", replicas - 1);
            wait_until(&mut cluster, &|node| {
                let info = node.control.call("INFO replication").text();
                info.contains(&all_online) || info.contains("master_link_status:up")
            });
            wait_until(&mut cluster, &|node| {
                node.control.call("PUBLISH greeting hello");
                let ranges = node.control.call("CLUSTER SLOTS");
                ranges.items().iter().all(|range| range.items().len() == 3 + replicas)
            });
        }
        cluster
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let ports: Vec<u16> = self.nodes.drain(..).map(|node| node.port).collect();
        ports.into_iter().for_each(|port| _ = fs::remove_file(config_path(port)));
    }
}

fn config_path(port: u16) -> PathBuf {
    snapshot_path(port).with_extension("nodes")
}

fn flags(port: u16) -> Vec<String> {
    let flags = format!(
        "--cluster-enabled yes --cluster-port {} --repl-diskless-sync-delay 0 \
         --cluster-ping-interval 100 --cluster-node-timeout 1000000000000 --cluster-config-file",
        free_port()
    );
    let config = config_path(port).display().to_string();
    flags.split(' ').map(String::from).chain([config]).collect()
}
