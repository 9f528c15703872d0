//! Which node serves what: first with replicas, and then while a slot goes from node to node.
//!
//! Commands go to any node, and every reply is compared exactly.

use std::collections::{BTreeSet, VecDeque};

use fastrand::Rng;
use keyloft::FakeRedis;
use keyloft::fake::{Migration, key_slot};

use super::pair::Pair;
use crate::report::{brief, contrast};
use crate::run::Both;
use crate::settings::Settings;
use crate::support::cluster::Cluster;
use crate::support::frame::Frame;
use crate::support::local::{Local, StoreKind};
use crate::support::words::{name, parse};

/// Most are in the slot that moves.
const KEYS: [&str; 9] = ["{b}1", "{b}1", "{b}2", "{b}2", "{b}3", "{b}4", "f", "c", "a"];

/// `K` and `L` stand for keys. These use both in one call, or only the first.
const COMMANDS: &[&str] = &[
    "GET K",
    "SET K 1",
    "INCR K",
    "DEL K",
    "MGET K L",
    "MSET K 1 L 2",
    "EXISTS K L",
    "RENAME K L",
    "BLPOP K 0",
    "SPUBLISH K hello",
    "DBSIZE",
    "KEYS *",
    "CLUSTER COUNTKEYSINSLOT 3300",
    "CLUSTER GETKEYSINSLOT 3300 10",
    "CLUSTER SLOT-STATS ORDERBY KEY-COUNT LIMIT 3",
    r#"EVAL "return redis.call('INCR', KEYS[1])" 1 K"#,
    r#"EVAL "return redis.call('GET', ARGV[1])" 0 K"#,
    r#"EVAL "return redis.pcall('MGET', KEYS[1], ARGV[1])" 1 K L"#,
    r#"EVAL_RO "return redis.call('GET', KEYS[1])" 1 K"#,
    r##"EVAL "#!lua\nreturn redis.call('INCR', ARGV[1])" 0 K"##,
    r##"EVAL "#!lua flags=no-cluster\nreturn 1" 1 K"##,
];

/// These use the second key by itself.
const LOOSE_SCRIPTS: &[&str] = &[
    r#"EVAL "return redis.call('INCR', ARGV[1])" 1 K L"#,
    r##"EVAL "#!lua flags=no-writes\nreturn redis.call('GET', ARGV[1])" 1 K L"##,
    r##"EVAL "#!lua flags=allow-cross-slot-keys\nreturn redis.call('GET', ARGV[1])" 1 K L"##,
];

/// None changes anything.
const MISTAKES: &str = "CLUSTER;CLUSTER NO-SUCH;CLUSTER KEYSLOT {a}{b};CLUSTER KEYSLOT;\
    CLUSTER COUNTKEYSINSLOT x;CLUSTER COUNTKEYSINSLOT 16384;CLUSTER GETKEYSINSLOT 1 -1;\
    CLUSTER GETKEYSINSLOT -1 x;CLUSTER REPLICAS x;CLUSTER COUNT-FAILURE-REPORTS x;\
    CLUSTER REPLICATE x;CLUSTER FAILOVER x;CLUSTER FAILOVER a b;CLUSTER ADDSLOTS 1;\
    CLUSTER ADDSLOTS x;CLUSTER ADDSLOTSRANGE 5 4;CLUSTER ADDSLOTSRANGE 1 2 3;\
    CLUSTER DELSLOTS 1 1;CLUSTER DELSLOTSRANGE 1 16384;CLUSTER SETSLOT x STABLE;\
    CLUSTER SETSLOT 1 x;CLUSTER SETSLOT 1 MIGRATING x;CLUSTER SETSLOT 1 IMPORTING x;\
    CLUSTER SETSLOT 1 NODE x;CLUSTER SETSLOT 1 STABLE;CLUSTER SLOT-STATS SLOTSRANGE 5459 5462;\
    CLUSTER SLOT-STATS SLOTSRANGE 2 1;CLUSTER SLOT-STATS SLOTSRANGE 1;CLUSTER SLOT-STATS ORDERBY x;\
    CLUSTER SLOT-STATS ORDERBY KEY-COUNT ASC LIMIT 2;CLUSTER SLOT-STATS ORDERBY KEY-COUNT ASC DESC;\
    CLUSTER SLOT-STATS ORDERBY KEY-COUNT LIMIT 16385;CLUSTER SLOT-STATS ORDERBY KEY-COUNT LIMIT;\
    CLUSTER SAVECONFIG;REPLICAOF NO ONE;FAILOVER;WAIT 0 0;WAITAOF 1 0 0;FLUSHALL;\
    FUNCTION FLUSH;SELECT 1;SWAPDB 0 0;SUNSUBSCRIBE a;PUBLISH a b;CONFIG GET cluster-enabled;\
    CONFIG GET databases;INFO cluster";

pub fn run(settings: &Settings) {
    let (mut real, local) = (Cluster::start_frozen(1), Local::new(StoreKind::Plain, settings.seed));
    let fake = local.listen_as_cluster(1);
    let ports = Both {
        ours: fake.nodes().iter().map(|node| node.port()).collect(),
        theirs: real.nodes.iter().map(|node| node.port).collect(),
    };
    let mut run = Run {
        fake: &fake,
        nodes: (0..6).map(|node| Pair::connect(&ports, node)).collect(),
        rng: Rng::with_seed(settings.seed),
        recent: VecDeque::new(),
        codes: BTreeSet::new(),
        sent: 0,
    };
    for (node, line) in (0..6).flat_map(|node| MISTAKES.split(';').map(move |line| (node, line))) {
        run.send(node, line);
    }
    while run.sent < settings.commands / 3 {
        run.with_replicas();
    }
    let (slot, mut from) = (key_slot("b"), 0);
    while run.sent < settings.commands {
        let to = (from + run.rng.usize(1..3)) % 3;
        real.start_migration(slot, from, to);
        let migration = fake.migrate_slot(slot, fake.node(to));
        run.migrate(&mut real, &migration, from, to);
        real.finish_migration(slot, from, to);
        migration.finish();
        (0..20).for_each(|turn| run.draw(turn % 3, None));
        from = to;
    }
    println!("{} commands; the errors were {:?}", run.sent, run.codes);
    for code in ["ASK", "CROSSSLOT", "EXECABORT", "MOVED", "READONLY", "TRYAGAIN"] {
        assert!(run.codes.contains(code), "no command got {code}");
    }
}

struct Run<'a> {
    fake: &'a FakeRedis,
    nodes: Vec<Pair>,
    rng: Rng,
    recent: VecDeque<String>,
    codes: BTreeSet<String>,
    sent: usize,
}

impl Run<'_> {
    fn with_replicas(&mut self) {
        let node = self.rng.usize(..6);
        if self.rng.u8(..10) == 0 {
            let line = self.pick(&["READONLY", "READONLY", "READWRITE", "RESET"]);
            self.send(node, line);
        }
        self.draw(node, None);
        if node < 3 {
            self.nodes[node].send(&parse("WAIT 1 0"));
        }
    }

    fn migrate(&mut self, real: &mut Cluster, migration: &Migration<'_>, from: usize, to: usize) {
        for _ in 0..100 {
            let key = self.pick(&KEYS[..6]);
            match self.rng.u8(..20) {
                0 if self.is_on(from, key) => {
                    real.migrate_key(key.as_bytes(), from, to);
                    migration.move_key(key);
                }
                // Redis would make a second copy of a key that has not moved, and keyloft cannot.
                1..8 if !self.is_on(from, key) => {
                    self.send(to, "ASKING");
                    self.draw(to, Some(key));
                }
                _ => {
                    let node = self.pick(&[from, from, from, to, 3 - from - to]);
                    self.draw(node, None);
                }
            }
        }
    }

    fn is_on(&self, node: usize, key: &str) -> bool {
        self.fake.node_for(key).index() == node && self.fake.store().key(key).exists().unwrap()
    }

    /// A command or a transaction. After `ASKING`, it keeps to what may be asked about `asked`.
    fn draw(&mut self, node: usize, asked: Option<&str>) {
        let is_transaction = self.rng.u8(..5) == 0;
        if is_transaction {
            self.send(node, "MULTI");
        }
        for _ in 0..if is_transaction { self.rng.usize(1..4) } else { 1 } {
            let (first, second) = (self.pick(&KEYS), self.pick(&KEYS));
            let is_loose = asked.is_none() && self.rng.u8(..8) == 0;
            let line = self.pick(if is_loose { LOOSE_SCRIPTS } else { COMMANDS });
            // Redis misses a migrating key that a script asks for, if the script or its transaction
            // was given another slot's.
            let moves = |key: &str| key.starts_with("{b}");
            let may_be_missed = match is_loose {
                true => moves(second) && !moves(first),
                false => is_transaction && line.ends_with(" 0 K") && moves(first),
            };
            if may_be_missed {
                continue;
            }
            let words = line.split(' ').map(|word| match word {
                "K" => asked.unwrap_or(first),
                "L" => second,
                word => word,
            });
            // The replies inside EXEC's are not sorted.
            if !(is_transaction && line.starts_with(['K', 'C'])) {
                self.send(node, &Vec::from_iter(words).join(" "));
            }
        }
        if is_transaction {
            self.send(node, "EXEC");
        }
    }

    fn send(&mut self, node: usize, line: &str) {
        let words = parse(line);
        let Both { mut ours, mut theirs } = self.nodes[node].send(&words);
        if name(&words) == "KEYS" || line.contains("GETKEYSINSLOT") {
            (ours, theirs) = (ours.sorted(1), theirs.sorted(1));
        }
        let earlier = || self.recent.iter().map(String::as_str).collect::<String>();
        let contrast = || contrast(&ours.to_string(), &theirs.to_string());
        assert!(ours == theirs, "\n{}{node}> {line}\n{}", earlier(), contrast());
        if let Frame::Error(_) = ours {
            self.codes.extend(ours.text().split(' ').next().map(String::from));
        }
        self.recent.push_back(format!("{node}> {line}\n{}\n", brief(&theirs)));
        self.recent.drain(..self.recent.len().saturating_sub(12));
        self.sent += 1;
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }
}
