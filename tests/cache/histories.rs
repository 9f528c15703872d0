//! What threads saw must be what some order of their calls, one at a time, would give.

#[path = "../linearizable/search.rs"]
mod search;

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Barrier, Mutex};

use keyloft::Cache;

use self::search::{Call, is_linearizable};
use crate::support::{Rng, on_threads};

const THREADS: u64 = 4;
const CALLS: u64 = 40;
const KEYS: usize = 2;

#[derive(Clone, Copy, Debug)]
enum Op {
    Get,
    Insert(u64),
    InsertIfAbsent(u64),
    Add(u64),
    Remove,
    /// A call with a loader that returned what another had stored or loaded.
    Found,
    /// One that ran its loader. Unless a write cancelled that, it stored the value.
    Loaded(u64),
    /// Changes other keys, so that the table is resized and nodes are reused.
    Churn,
}

/// The states that a call may leave, if it can give this answer.
fn step(
    values: &[Option<u64>; KEYS],
    &(key, op): &(usize, Op),
    &answer: &Option<u64>,
) -> Vec<[Option<u64>; KEYS]> {
    let old = values[key];
    let (expected, new) = match op {
        Op::Get | Op::Found => (old, vec![old]),
        Op::Insert(value) => (None, vec![Some(value)]),
        Op::InsertIfAbsent(value) => (old.and(Some(0)), vec![old.or(Some(value))]),
        Op::Add(amount) => (Some(old.unwrap_or(0) + amount), vec![Some(old.unwrap_or(0) + amount)]),
        Op::Remove => (old, vec![None]),
        Op::Loaded(value) => (old.xor(Some(value)), vec![Some(value), None]),
        Op::Churn => (None, vec![old]),
    };
    let with = |value| std::array::from_fn(|at| if at == key { value } else { values[at] });
    new.into_iter().filter(|_| answer == expected).map(with).collect()
}

fn call(cache: &Cache<usize, u64>, key: usize, rng: &mut Rng) -> (Op, Option<u64>) {
    let value = 1 + rng.below(1 << 40);
    match rng.below(10) {
        0..3 => (Op::Get, cache.get(&key)),
        3 => {
            cache.insert(key, value);
            (Op::Insert(value), None)
        }
        4 => (Op::InsertIfAbsent(value), (!cache.insert_if_absent(key, value)).then_some(0)),
        5 => (Op::Add(value), Some(cache.update(key, |old| old.unwrap_or(&0) + value))),
        6 | 7 => (Op::Remove, cache.remove(&key)),
        8 => {
            let load = || {
                std::thread::yield_now();
                value
            };
            let got = cache.get_or_insert_with(&key, load);
            (if got == value { Op::Loaded(value) } else { Op::Found }, Some(got))
        }
        _ => {
            (0..30).for_each(|other| cache.insert(KEYS + other, 0));
            cache.remove_tag("other");
            cache.reclaim();
            (Op::Churn, None)
        }
    }
}

#[test]
fn histories_are_linearizable() {
    for seed in 0..150 {
        let tags = |&key: &usize, _: &u64| (key >= KEYS).then_some("other");
        let cache = Cache::builder().max_keys(100).tags(tags).build();
        let (time, barrier) = (AtomicU64::new(0), Barrier::new(THREADS as usize));
        let history = Mutex::new(Vec::new());
        on_threads(THREADS, |number| {
            let mut rng = Rng(seed << 32 | number << 16);
            barrier.wait();
            let record = |_| {
                let (key, began) = (rng.below(KEYS as u64) as usize, time.fetch_add(1, SeqCst));
                let (op, answer) = call(&cache, key, &mut rng);
                Call { op: (key, op), answer, began, ended: time.fetch_add(1, SeqCst) }
            };
            let calls: Vec<_> = (0..CALLS).map(record).collect();
            history.lock().unwrap().push(calls);
        });
        let history = history.into_inner().unwrap();
        assert!(is_linearizable(&history, [None; KEYS], step), "seed {seed}: {history:#?}");
    }
}
