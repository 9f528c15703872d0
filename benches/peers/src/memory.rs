//! Bytes an item: how far a million items grow the resident set. This needs Linux.

use std::fs;

use crate::data::Keys;
use crate::measure::{Job, record};
use crate::options::Options;
use crate::report::KEYLOFT;
use crate::strings::contenders::{self, Map, Visitor};
use crate::structures::contenders::{ByHand, Kevy, Keyloft, Structures};

const VALUE: &[u8] = &[b'v'; 16];
const FIELDS: [&str; 5] = ["name", "email", "city", "status", "created"];

pub fn jobs(options: &Options) -> Vec<Job> {
    let mut plan = Plan { items: options.scaled(1_000_000), expires: false, jobs: Vec::new() };
    for expires in [false, true] {
        plan.expires = expires;
        contenders::visit_all(expires, &mut plan);
    }
    plan.add_structures::<Keyloft>(KEYLOFT);
    plan.add_structures::<Kevy>("kevy");
    plan.add_structures::<ByHand>("by hand");
    plan.jobs
}

struct Plan {
    items: usize,
    expires: bool,
    jobs: Vec<Job>,
}

impl Visitor for Plan {
    fn visit<M: Map + 'static>(&mut self, name: &'static str) {
        let Self { items, expires, .. } = *self;
        let item =
            if expires { "16-byte key and value, with a TTL" } else { "16-byte key and value" };
        let run = move || measure(item, items, M::new(expires), |map, key, _| map.set(key, VALUE));
        self.jobs.push(Job::new("strings", name, run));
    }
}

impl Plan {
    fn add_structures<S: Structures + 'static>(&mut self, name: &'static str) {
        type Add<S> = fn(&S, &[u8], usize);
        let kinds: [(_, _, Add<S>); 5] = [
            ("hash", "16-byte field and value", |s, field, _| s.hset(b"key", field, VALUE)),
            ("set", "16-byte member", |s, member, _| s.sadd(b"key", member)),
            ("list", "16-byte element", |s, element, _| s.rpush(b"key", element)),
            ("sorted set", "16-byte member", |s, member, at| {
                s.zadd(b"key", member, (at * 7919 % 1_000_003) as f64)
            }),
            ("hashes", "5 short fields with 16-byte values", |s, key, _| {
                FIELDS.iter().for_each(|field| s.hset(key, field.as_bytes(), VALUE));
            }),
        ];
        let items = self.items;
        for (kind, item, add) in kinds {
            self.jobs.push(Job::new(kind, name, move || measure(item, items, S::new(), add)));
        }
    }
}

fn measure<S>(item: &str, items: usize, store: S, add: impl Fn(&S, &[u8], usize)) {
    let keys = Keys::new(16, 0..items);
    let before = resident_bytes();
    keys.iter().enumerate().for_each(|(at, key)| add(&store, key, at));
    record(item, (resident_bytes() - before) as f64 / keys.count() as f64);
}

fn resident_bytes() -> usize {
    let status = fs::read_to_string("/proc/self/status").expect("Linux's /proc");
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).expect("RssAnon");
    line.trim_end_matches("kB").trim().parse::<usize>().expect("a size") << 10
}
