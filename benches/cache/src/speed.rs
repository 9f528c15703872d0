//! Nanoseconds a call, on one thread and on two.

use std::hint::black_box;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{mem, thread};

use core_affinity::CoreId;
use fastrand::Rng;

use crate::contenders::Contender;
use crate::keys::{Kind, zipf};
use crate::report::record;

/// Powers of two, since scc rounds its capacity up to one.
pub const CAPACITIES: [usize; 2] = [1 << 13, 1 << 19];
const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_millis(25);
/// The calls between two looks at the time.
const CHUNK: usize = 1024;
/// A round ends early if a thread has made so many calls. No request is used twice, since a cache
/// would learn them.
const REQUESTS: usize = 1 << 18;

static CORES: LazyLock<Vec<CoreId>> =
    LazyLock::new(|| core_affinity::get_core_ids().expect("the system lists its cores"));

fn requests<K: Kind>(count: usize, rng: &mut Rng, draw: impl Fn(&mut Rng) -> u64) -> K::Requests {
    K::requests((0..count).map(|_| draw(rng)))
}

/// Times `call` on one thread and on two, with keys from `draw`.
fn time<K: Kind>(
    (workload, misses): (&str, f64),
    rng: &mut Rng,
    draw: impl Fn(&mut Rng) -> u64,
    call: impl Fn(&K::Query) + Sync,
) {
    for threads in [1, 2] {
        let mut rounds = [(); ROUNDS].map(|()| {
            let inputs: Vec<_> =
                (0..threads).map(|_| requests::<K>(REQUESTS, rng, &draw)).collect();
            let (ready, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
            let run = |input, core: usize| {
                // Left to itself, the scheduler may keep both threads of so short a round on one core.
                assert!(core_affinity::set_for_current(CORES[core]), "the thread is pinned");
                ready.fetch_add(1, Relaxed);
                while ready.load(Relaxed) < threads {
                    thread::yield_now();
                }
                let (began, mut calls) = (Instant::now(), 0);
                while calls < REQUESTS && began.elapsed() < ROUND && !is_over.load(Relaxed) {
                    (calls..calls + CHUNK).for_each(|at| call(K::request(input, at)));
                    calls += CHUNK;
                }
                is_over.store(true, Relaxed);
                (began, Instant::now(), calls)
            };
            let runs: Vec<_> = thread::scope(|scope| {
                let second = inputs.get(1).map(|input| scope.spawn(move || run(input, 1)));
                [run(&inputs[0], 0)].into_iter().chain(second.map(|s| s.join().unwrap())).collect()
            });
            let wall = runs.iter().map(|run| run.1).max().unwrap()
                - runs.iter().map(|run| run.0).min().unwrap();
            wall.as_nanos() as f64 / runs.iter().map(|run| run.2).sum::<usize>() as f64
        });
        rounds.sort_by(f64::total_cmp);
        record(workload, threads, rounds[ROUNDS / 2], misses);
    }
}

pub fn run<K: Kind, C: Contender<K>>(capacity: usize) {
    let mut rng = Rng::with_seed(7);
    with_room::<K, C>(capacity, &mut rng);
    when_full::<K, C>(capacity, &mut rng);
}

/// The cache is half full, so that every contender holds every key.
fn with_room<K: Kind, C: Contender<K>>(keys: usize, rng: &mut Rng) {
    let cache = C::new(2 * keys);
    // The most wanted keys are not the first to be allocated.
    let mut numbers: Vec<_> = (0..keys as u64).collect();
    rng.shuffle(&mut numbers);
    numbers.into_iter().for_each(|number| cache.insert(K::key(number), K::value()));
    cache.settle();

    time::<K>(("hits", 0.0), rng, zipf(keys, 0.99), |key| _ = black_box(cache.get(key)));
    let insert = |key: &K::Query| cache.insert(key.to_owned(), K::value());
    time::<K>(("overwrites", 0.0), rng, |rng| rng.u64(..keys as u64), insert);
    mem::forget(cache);
}

fn when_full<K: Kind, C: Contender<K>>(capacity: usize, rng: &mut Rng) {
    let mut cache = C::new(capacity);
    for skew in [0.99, 0.6] {
        mem::forget(mem::replace(&mut cache, C::new(capacity)));
        (0..capacity as u64).for_each(|number| cache.insert(K::key(!number), K::value()));
        // Misses are counted on the same requests for all, before the timing, in which they differ.
        let (draw, count) = (zipf(10 * capacity, skew), capacity.max(REQUESTS / 2));
        let (wanted, mut misses) = (requests::<K>(3 * count, &mut Rng::with_seed(1), &draw), 0);
        for at in 0..3 * count {
            cache.get_or_load(K::request(&wanted, at), || {
                misses += u32::from(at >= 2 * count);
                K::value()
            });
        }
        let row = (&*format!("get or load, Zipf {skew}"), f64::from(misses) / count as f64);
        time::<K>(row, rng, draw, |key| _ = black_box(cache.get_or_load(key, K::value)));
    }
    let new = |rng: &mut Rng| rng.u64(1 << 40..);
    time::<K>(("misses", 0.0), rng, new, |key| _ = black_box(cache.get(key)));
    time::<K>(("inserts", 0.0), rng, new, |key| cache.insert(key.to_owned(), K::value()));
    mem::forget(cache);
}
