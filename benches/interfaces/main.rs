//! The ways into a store, each beside its yardstick: `execute` beside the handles, and redis-rs,
//! the fake, streams, HyperLogLogs, scripts and snapshots beside Redis.
//!
//! Run it with `cargo bench --features fake,redis --bench interfaces`. `KEYLOFT_REDIS_SERVER` names
//! Redis 8.8's `redis-server`.

mod clients;
mod features;
#[path = "../../tests/support/mod.rs"]
pub mod support;

use std::hint::black_box;
use std::time::Instant;

use keyloft::Store;

use self::support::redis::Redis;

const ROUNDS: usize = 9;

fn main() {
    let mut redis = Redis::start_with_real_clock();
    overhead();
    println!("\n| Work | keyloft, ns | Redis, ns | Ratio |\n|---|--:|--:|--:|");
    clients::adapter(&redis);
    clients::pipelines(&redis);
    clients::start_up();
    features::streams(&mut redis);
    features::hyperloglogs(&mut redis);
    features::script(&mut redis);
    features::snapshots(&mut redis);
}

/// Prints a row of the table.
fn compare(work: &str, ours: f64, theirs: f64) {
    println!("| {work} | {ours:.0} | {theirs:.0} | {:.2} |", theirs / ours);
}

fn median(rounds: usize, round: impl FnMut() -> f64) -> f64 {
    let mut figures: Vec<_> = std::iter::repeat_with(round).take(rounds).collect();
    figures.sort_by(f64::total_cmp);
    figures[rounds / 2]
}

/// Nanoseconds for each input, with dropping its result.
fn time_once<I, R>(inputs: &[I], mut call: impl FnMut(&I) -> R) -> f64 {
    let start = Instant::now();
    for input in inputs {
        black_box(&call(input));
    }
    start.elapsed().as_nanos() as f64 / inputs.len() as f64
}

fn time<I, R>(inputs: &[I], mut call: impl FnMut(&I) -> R) -> f64 {
    median(ROUNDS, || time_once(inputs, &mut call))
}

/// Distinct names of 16 bytes, in random order.
fn names(count: usize) -> Vec<String> {
    let mut numbers: Vec<_> = (0..count).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut numbers);
    numbers.iter().map(|number| format!("name:{number:011}")).collect()
}

fn overhead() {
    let (store, names) = (Store::new(), names(10_000));
    for (score, name) in names.iter().enumerate() {
        store.string(name).set(name).unwrap();
        store.hash("hash").insert(name, name).unwrap();
        store.zset("zset").insert(name, score as f64).unwrap();
    }
    let mut client = store.connect();
    println!("| Command | Handle, ns | `execute`, ns | Difference |\n|---|--:|--:|--:|");
    let row = |command: &str, handle: f64, execute: f64| {
        println!("| {command} | {handle:.0} | {execute:.0} | {:.0} |", execute - handle);
    };
    row(
        "GET",
        time(&names, |key| store.string(key).get().unwrap()),
        time(&names, |key| client.execute(["GET", key])),
    );
    row(
        "SET",
        time(&names, |key| store.string(key).set(key).unwrap()),
        time(&names, |key| client.execute(["SET", key, key])),
    );
    row(
        "HGET",
        time(&names, |field| store.hash("hash").get(field).unwrap()),
        time(&names, |field| client.execute(["HGET", "hash", field])),
    );
    row(
        "ZSCORE",
        time(&names, |member| store.zset("zset").score(member).unwrap()),
        time(&names, |member| client.execute(["ZSCORE", "zset", member])),
    );
}
