//! Random calls give what a map with deadlines gives. The model learns of evictions from the
//! listener, and checks that each was needed and that every other departure is heard of too.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use keyloft::cache::Change;
use keyloft::{Cache, Cause};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{Colliding, Heard, SECOND, Silent};

#[derive(Clone, Copy, Debug)]
struct Setup {
    max_keys: Option<usize>,
    max_memory: Option<usize>,
    ttl: Option<u32>,
    idle: Option<u32>,
    stale: u32,
    absent_ttl: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
enum Op {
    Get,
    Peek,
    Insert(Option<u32>),
    InsertIfAbsent,
    Update,
    ComputeRemove,
    Load(Result<bool, ()>),
    Remove,
    RemoveTag,
    RemoveIf,
    Clear,
    Advance(u32),
    Reclaim,
    Resize(Option<usize>),
}

#[derive(Clone, Copy)]
struct Entry {
    value: Option<u32>,
    expires: u32,
    idle: u32,
}

fn weight(value: u32) -> usize {
    value as usize % 23 + 1
}

struct Model {
    setup: Setup,
    now: u32,
    entries: BTreeMap<u8, Entry>,
    /// The values that the listener is yet to hear of, and with which cause.
    owed: BTreeMap<u32, Cause>,
}

impl Model {
    fn after(&self, time: Option<u32>) -> u32 {
        time.map_or(u32::MAX, |time| self.now + time)
    }

    fn entry(&self, key: u8, grace: u32) -> Option<Entry> {
        let is_there = |entry: &Entry| {
            let grace = if entry.value.is_some() { grace } else { 0 };
            entry.expires.saturating_add(grace).min(entry.idle) > self.now
        };
        self.entries.get(&key).copied().filter(is_there)
    }

    fn peek(&self, key: u8) -> Option<u32> {
        self.entry(key, 0)?.value
    }

    fn touch(&mut self, key: u8) {
        self.entries.get_mut(&key).unwrap().idle = self.after(self.setup.idle);
    }

    fn remove(&mut self, key: u8, cause: Cause) -> Option<u32> {
        let live = self.peek(key);
        let value = self.entries.remove(&key)?.value?;
        self.owed.insert(value, if live.is_some() { cause } else { Cause::Expired });
        live
    }

    fn insert(&mut self, key: u8, value: Option<u32>, expires: u32) {
        self.remove(key, Cause::Replaced);
        self.entries.insert(key, Entry { value, expires, idle: self.after(self.setup.idle) });
    }

    fn remove_if(&mut self, is_chosen: impl Fn(u8, Option<u32>) -> bool) -> usize {
        let chosen = self.entries.clone().into_iter().filter(|(key, e)| is_chosen(*key, e.value));
        chosen.filter_map(|(key, _)| self.remove(key, Cause::Removed)).count()
    }

    fn is_over(&self) -> bool {
        let values = || self.entries.values().filter_map(|entry| entry.value);
        self.setup.max_keys.is_some_and(|max| values().count() > max)
            || self.setup.max_memory.is_some_and(|max| values().map(weight).sum::<usize>() > max)
    }

    fn hear(&mut self, notices: Vec<(u8, u32, Cause)>, written: u32) {
        let mut evicted = Vec::new();
        for (key, value, cause) in notices {
            if let Some(owed) = self.owed.remove(&value) {
                assert_eq!(cause, owed);
                continue;
            }
            let is_dead = self.entry(key, self.setup.stale).is_none();
            let is_new_and_expired = value == written && self.peek(key).is_none();
            match cause {
                Cause::Expired => assert!(is_dead || is_new_and_expired),
                Cause::Evicted => {
                    assert!(self.is_over(), "nothing is evicted while there is room");
                    evicted.push(value);
                }
                _ => panic!("no call removed {key}"),
            }
            assert_eq!(self.entries.remove(&key).unwrap().value, Some(value));
        }
        assert!(self.owed.is_empty() && !self.is_over());
        if evicted.iter().any(|&value| value != written) && self.setup.max_keys != Some(0) {
            let is_dead = |key: &u8| self.entry(*key, self.setup.stale).is_none();
            assert!(!self.entries.keys().any(is_dead), "the expired go before the live");
        }
    }
}

fn run<S: BuildHasher>(mut setup: Setup, hasher: S, ops: &[(u8, Op)]) {
    // The listener does not tell of absences, so the model could not follow their eviction.
    if setup.absent_ttl.is_some() {
        (setup.max_keys, setup.max_memory) = (None, None);
    }
    let (clock, heard) = (Silent::default(), Heard::new());
    let mut builder = Cache::builder()
        .hasher(hasher)
        .clock(clock.clone())
        .background_thread(false)
        .weigher(|_, &value| weight(value))
        .tags(|key: &u8, value: &u32| [[0, key % 5], [1, *value as u8 % 3]])
        .stale_if_error(setup.stale * SECOND)
        .on_removal(heard.listener());
    macro_rules! set {
        ($($name:ident * $unit:expr),*) => {
            $(if let Some(amount) = setup.$name { builder = builder.$name(amount * $unit) })*
        };
    }
    set!(max_keys * 1, max_memory * 1, ttl * SECOND, idle * SECOND, absent_ttl * SECOND);
    let cache = builder.build();
    let mut model = Model { setup, now: 0, entries: BTreeMap::new(), owed: BTreeMap::new() };
    for (new, &(key, op)) in (1..).zip(ops) {
        let (old, expires) = (model.peek(key), model.after(setup.ttl));
        match op {
            Op::Get => {
                assert_eq!(cache.get(&key), old);
                old.inspect(|_| model.touch(key));
            }
            Op::Peek => {
                assert_eq!((cache.peek(&key), cache.contains_key(&key)), (old, old.is_some()))
            }
            Op::Insert(None) => {
                cache.insert(key, new);
                model.insert(key, Some(new), expires);
            }
            Op::Insert(Some(ttl)) => {
                cache.insert_with_ttl(key, new, ttl * SECOND);
                model.insert(key, Some(new), model.now + ttl);
            }
            Op::InsertIfAbsent => {
                assert_eq!(cache.insert_if_absent(key, new), old.is_none());
                old.is_none().then(|| model.insert(key, Some(new), expires));
            }
            Op::Update => {
                let update = |seen: Option<&u32>| (seen.copied() == old).then_some(new).unwrap();
                assert_eq!(cache.update(key, update), new);
                model.insert(key, Some(new), old.map_or(expires, |_| model.entries[&key].expires));
            }
            Op::ComputeRemove => {
                assert_eq!(cache.compute(key, |_| Change::Remove), None);
                model.remove(key, Cause::Removed);
            }
            Op::Load(result) => {
                let loaded = result.map(|is_found| is_found.then_some(new));
                let got = cache.get_or_load_with(&key, || loaded).map_err(drop);
                let grace = if loaded.is_err() { setup.stale } else { 0 };
                let cached = model.entry(key, grace);
                assert_eq!(got, cached.map_or(loaded, |entry| Ok(entry.value)));
                match (cached, loaded, setup.absent_ttl) {
                    (Some(_), ..) => model.touch(key),
                    (_, Ok(Some(_)), _) => model.insert(key, Some(new), expires),
                    (_, Ok(None), Some(ttl)) => model.insert(key, None, model.now + ttl),
                    (_, Ok(None), None) => _ = model.remove(key, Cause::Removed),
                    (_, Err(()), _) => {}
                }
            }
            Op::Remove => assert_eq!(cache.remove(&key), model.remove(key, Cause::Removed)),
            Op::RemoveTag => {
                let has_tag = |other: u8, value: Option<u32>| match key % 2 {
                    0 => value.is_some() && other % 5 == key % 5,
                    _ => value.is_some_and(|value| value as u8 % 3 == key % 5),
                };
                assert_eq!(cache.remove_tag([key % 2, key % 5]), model.remove_if(has_tag));
            }
            Op::RemoveIf => {
                let expected = model.remove_if(|_, value| value.is_none_or(|value| value % 4 == 0));
                assert_eq!(cache.remove_if(|_, value| value % 4 == 0), expected);
            }
            Op::Clear => {
                cache.clear();
                model.remove_if(|_, _| true);
            }
            Op::Advance(seconds) => {
                clock.0.advance(seconds * SECOND);
                model.now += seconds;
            }
            Op::Reclaim => cache.reclaim(),
            Op::Resize(keys) if setup.absent_ttl.is_none() => {
                cache.set_max_keys(keys);
                model.setup.max_keys = keys;
            }
            Op::Resize(_) => {}
        }
        model.hear(heard.take(), new);
        cache.validate();
        if let Op::Reclaim = op {
            let left = model.entries.keys().filter(|&&key| model.entry(key, setup.stale).is_some());
            assert_eq!(cache.len(), left.count());
            let live = model.entries.keys().filter_map(|&key| Some((key, model.peek(key)?)));
            let mut entries: Vec<_> = cache.iter().collect();
            entries.sort_unstable();
            assert_eq!(entries, live.collect::<Vec<_>>());
        }
    }
}

fn setups() -> impl Strategy<Value = Setup> {
    use proptest::option::{of, weighted};
    let bounds = (of(0..40_usize), of(0..300_usize));
    (bounds, of(1..30_u32), of(1..30_u32), 0..6_u32, weighted(0.2, 1..9_u32)).prop_map(
        |((max_keys, max_memory), ttl, idle, stale, absent_ttl)| Setup {
            max_keys,
            max_memory,
            ttl,
            idle,
            stale,
            absent_ttl,
        },
    )
}

fn ops() -> impl Strategy<Value = Vec<(u8, Op)>> {
    let op = prop_oneof![
        20 => Just(Op::Get),
        4 => Just(Op::Peek),
        40 => proptest::option::weighted(0.3, 0..20_u32).prop_map(Op::Insert),
        8 => prop_oneof![Just(Op::InsertIfAbsent), Just(Op::Update), Just(Op::ComputeRemove)],
        20 => any::<Result<bool, ()>>().prop_map(Op::Load),
        6 => Just(Op::Remove),
        2 => prop_oneof![Just(Op::RemoveTag), Just(Op::RemoveIf), Just(Op::Clear)],
        6 => (1..5_u32).prop_map(Op::Advance),
        3 => Just(Op::Reclaim),
        1 => proptest::option::of(0..40_usize).prop_map(Op::Resize),
    ];
    proptest::collection::vec((0..60_u8, op), 0..300)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_cache_matches_the_model(setup in setups(), ops in ops(), seed: u64) {
        run(setup, ahash::RandomState::with_seeds(seed, 2, 3, 4), &ops);
    }

    #[test]
    fn so_does_one_whose_keys_all_collide(setup in setups(), ops in ops()) {
        run(setup, Colliding::default(), &ops);
    }
}
