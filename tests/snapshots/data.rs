//! Data to save: a small fixed sample, and random stores.

use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use keyloft::{ManualClock, Store};
use redis::ConnectionLike;

use crate::call;

pub const DATABASES: [u8; 3] = [0, 1, 15];

/// The sample, as keyloft and as each server wrote it. These files never change.
pub const SAMPLES: [(&str, &[u8], Level); 7] = [
    ("keyloft 0.1", include_bytes!("files/keyloft-0.1.rdb"), Level::Redis88),
    ("Redis 6.2", include_bytes!("files/redis-6.2.rdb"), Level::Redis62),
    ("Redis 7.0", include_bytes!("files/redis-7.0.rdb"), Level::Redis70),
    ("Redis 7.2", include_bytes!("files/redis-7.2.rdb"), Level::Redis70),
    ("Redis 7.4", include_bytes!("files/redis-7.4.rdb"), Level::Valkey9),
    ("Redis 8.8", include_bytes!("files/redis-8.8.rdb"), Level::Redis88),
    ("Valkey 9", include_bytes!("files/valkey-9.rdb"), Level::Valkey9),
];

/// What a server can hold. Each has all that the earlier ones have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Redis62,
    /// Function libraries.
    Redis70,
    /// Field deadlines.
    Valkey9,
    /// Released entries and idempotent producers.
    Redis88,
}

/// An empty store, whose clock stands before the sample's deadlines.
pub fn frozen_store() -> (Store, ManualClock) {
    let clock = ManualClock::starting_at(UNIX_EPOCH + Duration::from_secs(1_800_000_000));
    (Store::builder().clock(clock.clone()).seed(1).background_thread(false).build(), clock)
}

pub fn sample(level: Level) -> Store {
    let (store, _) = frozen_store();
    let mut connection = store.connect();
    for line in include_str!("files/sample.txt").lines() {
        let (needed, command) = match line.split_at(4) {
            ("6.2 ", command) => (Level::Redis62, command),
            ("9.0 ", command) => (Level::Valkey9, command),
            (_, command) => (Level::Redis88, command),
        };
        if level >= needed {
            call(&mut connection, command);
        }
    }
    if level >= Level::Redis70 {
        add_library(&mut connection, "sample");
    }
    store
}

fn add_library(server: &mut dyn ConnectionLike, name: &str) {
    let source =
        format!("#!lua name={name}\nredis.register_function('{name}', function() return 7 end)");
    redis::cmd("FUNCTION").arg("LOAD").arg(source).exec(server).unwrap();
}

/// Adds keys of every type, on both sides of every limit.
pub fn fill(server: &mut dyn ConnectionLike, level: Level, seed: u64) {
    let mut filler = Filler { server, level, rng: Rng::with_seed(seed), key: Vec::new() };
    for db in DATABASES {
        call(filler.server, &format!("SELECT {db}"));
        for number in 0..if db == 0 { 48 } else { 6 } {
            filler.key = [format!("{number}:").into_bytes(), filler.element(300)].concat();
            filler.add_key(number % 6);
        }
    }
    call(filler.server, "SELECT 0");
    if level >= Level::Redis70 {
        add_library(filler.server, &format!("library{seed}"));
    }
}

struct Filler<'a> {
    server: &'a mut dyn ConnectionLike,
    level: Level,
    rng: Rng,
    key: Vec<u8>,
}

impl Filler<'_> {
    /// Runs `command`, with `$` for the key, and then `more`.
    fn run(&mut self, command: &str, more: &[Vec<u8>]) {
        let mut request = redis::Cmd::new();
        for word in command.split(' ') {
            request.arg(if word == "$" { &self.key[..] } else { word.as_bytes() });
        }
        request.arg(more).exec(self.server).unwrap_or_else(|error| panic!("{command}: {error}"));
    }

    fn integer(&mut self) -> Vec<u8> {
        (self.rng.i64(..) >> self.rng.u32(..64)).to_string().into()
    }

    fn element(&mut self, longest: usize) -> Vec<u8> {
        match self.rng.u8(..40) {
            0..10 => self.integer(),
            10 => self.rng.choice(["", "007", "-0", "+1", "9223372036854775808"]).unwrap().into(),
            11 => vec![b'x'; self.rng.usize(..=longest)],
            12 => vec![b'y'; longest.min(16_376 + self.rng.usize(..4))],
            _ => (0..self.rng.usize(..20)).map(|_| self.rng.u8(..)).collect(),
        }
    }

    fn deadline(&mut self) -> u64 {
        4_200_000_000_000 + self.rng.u64(..4) * 70_001
    }

    fn add_key(&mut self, kind: u8) {
        let len = self.rng.choice([1, 3, 20, 120, 135, 520]).unwrap();
        let longest = self.rng.choice([64, 64, 300, 20_000]).unwrap();
        let elements: Vec<_> = (0..2 * len).map(|_| self.element(longest)).collect();
        match kind {
            0 => self.run("SET $", &elements[..1]),
            1 => self.run("RPUSH $", &elements),
            2 if self.rng.bool() => self.run("SADD $", &elements[..len]),
            2 => {
                let integers: Vec<_> = (0..len).map(|_| self.integer()).collect();
                self.run("SADD $", &integers);
            }
            3 => {
                let scores = [0.0, 1.0, -7.0, 0.1, 1e300, f64::INFINITY, self.rng.f64(), 2e18];
                let mut score = || format!("{:e}", self.rng.choice(scores).unwrap()).into_bytes();
                let entries = elements[..len].iter().flat_map(|member| [score(), member.clone()]);
                let entries: Vec<_> = entries.collect();
                self.run("ZADD $", &entries);
            }
            4 => self.add_hash(&elements),
            _ => self.add_stream(&elements[..elements.len().min(300)]),
        }
        if self.rng.bool() {
            let deadline = self.deadline();
            self.run(&format!("PEXPIREAT $ {deadline}"), &[]);
        }
    }

    fn add_hash(&mut self, elements: &[Vec<u8>]) {
        self.run("HSET $", elements);
        if self.level >= Level::Valkey9 && self.rng.bool() {
            for field in elements.chunks(1).step_by(6) {
                let deadline = self.deadline();
                self.run(&format!("HPEXPIREAT $ {deadline} FIELDS 1"), field);
            }
        }
    }

    fn add_stream(&mut self, elements: &[Vec<u8>]) {
        self.run("XGROUP CREATE $ early 0 MKSTREAM", &[]);
        let (mut ms, mut ids) = (1, Vec::new());
        for pair in elements.chunks(2) {
            ms += 1 + (self.rng.u64(..1 << 32) >> self.rng.u32(..33));
            ids.push(format!("{ms}-{}", self.rng.u64(..) >> self.rng.u32(..64)));
            let (names, values) =
                if self.rng.u8(..4) > 0 { (" name", &pair[..1]) } else { ("", pair) };
            self.run(&format!("XADD $ {}{names}", ids[ids.len() - 1]), values);
        }
        for _ in 0..self.rng.u8(..12) {
            let (id, consumer) = (self.rng.choice(&ids).unwrap(), self.rng.u8(..3));
            let command = match self.rng.u8(..11) {
                0..3 => format!("XREADGROUP GROUP early c{consumer} COUNT 9 STREAMS $ >"),
                3 => format!("XDEL $ {id}"),
                4 => format!("XACK $ early {id}"),
                5 => format!("XCLAIM $ early c{consumer} 0 {id} FORCE RETRYCOUNT 70000 IDLE 5000"),
                6 => format!("XGROUP CREATECONSUMER $ early idle{consumer}"),
                7 => format!("XTRIM $ MAXLEN {}", self.rng.usize(..ids.len())),
                8 | 9 if self.level == Level::Redis88 => {
                    format!("XNACK $ early FAIL IDS 1 {id} FORCE")
                }
                10 if self.level == Level::Redis88 => format!("XADD $ IDMP p{consumer} {id} * a 1"),
                _ => continue,
            };
            self.run(&command, &[]);
        }
        if self.rng.bool() {
            self.run(&format!("XGROUP CREATE $ late {}", ids[ids.len() / 2]), &[]);
        }
    }
}
