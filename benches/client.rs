//! What a `Client` adds: to a store's handles in process, and to redis-rs on a server.
//!
//! Run it with `cargo bench --features client,fake --bench client`. `KEYLOFT_REDIS_SERVER` names
//! Redis 8.8's `redis-server`.

#[path = "../tests/support/mod.rs"]
pub mod support;

use std::hint::black_box;
use std::time::Instant;

use futures_util::future::join_all;
use keyloft::{Client, Store};
use redis::AsyncTypedCommands;

use self::support::redis::Redis;

/// Nanoseconds for each call of two sorts: the medians of `rounds`, in which they take turns.
async fn compare<A, B>(
    rounds: usize,
    tasks: usize,
    names: &[String],
    theirs: impl AsyncFn(&str) -> A,
    ours: impl AsyncFn(&str) -> B,
) -> [f64; 2] {
    let mut figures = [Vec::new(), Vec::new()];
    for _ in 0..rounds {
        figures[0].push(time(tasks, names, &theirs).await);
        figures[1].push(time(tasks, names, &ours).await);
    }
    figures.map(|mut figures| {
        figures.sort_by(f64::total_cmp);
        figures[rounds / 2]
    })
}

async fn time<R>(tasks: usize, names: &[String], call: &impl AsyncFn(&str) -> R) -> f64 {
    let start = Instant::now();
    let task = async |names: &[String]| {
        for name in names {
            black_box(&call(name).await);
        }
    };
    join_all(names.chunks(names.len() / tasks).map(task)).await;
    start.elapsed().as_nanos() as f64 / names.len() as f64
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let mut names: Vec<_> = (0..10_000).map(|number| format!("name:{number:011}")).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut names);
    in_process(&names).await;
    on_redis(&names).await;
}

async fn in_process(names: &[String]) {
    let store = Store::new();
    let db = Client::from(store.clone());
    println!(
        "| In process | Handle, ns | `Client`, ns | Difference | Goal |\n|---|--:|--:|--:|--:|"
    );
    macro_rules! row {
        ($title:literal, |$name:ident| $($call:tt)*) => {
            let direct = async |$name: &str| store.$($call)*.unwrap();
            let awaited = async |$name: &str| db.$($call)*.await.unwrap();
            let [theirs, ours] = compare(21, 1, names, direct, awaited).await;
            println!("| {} | {theirs:.0} | {ours:.0} | {:.0} | 100 |", $title, ours - theirs);
        };
    }
    row!("SET", |name| string(name).set(name));
    row!("GET", |name| string(name).get());
    row!("GET, of a key that is formatted", |name| string(format!("x{name}")).get());
    row!("HSET", |name| hash("hash").insert(name, name));
    row!("ZINCRBY", |name| zset("zset").incr_by(name, 1.0));
    row!("ZREVRANGE of 10", |_name| zset("zset").rev_range(..10));
}

async fn on_redis(names: &[String]) {
    let redis = Redis::start_with_real_clock();
    let url = format!("redis://127.0.0.1:{}", redis.port);
    let db = Client::connect(&url).await.unwrap();
    let plain = redis::Client::open(url).unwrap().get_multiplexed_async_connection().await.unwrap();
    println!(
        "\n| On Redis | At once | redis-rs, ns | `Client`, ns | Ratio | Goal |\n\
         |---|--:|--:|--:|--:|--:|"
    );
    for (tasks, names) in [(1, &names[..200]), (50, &names[..2000])] {
        macro_rules! row {
            ($title:literal, |$name:ident| $theirs:ident $args:tt, $($ours:tt)*) => {
                let theirs = async |$name: &str| plain.clone().$theirs $args.await.unwrap();
                let ours = async |$name: &str| db.$($ours)*.await.unwrap();
                let [theirs, ours] = compare(61, tasks, names, theirs, ours).await;
                let ratio = ours / theirs;
                println!("| {} | {tasks} | {theirs:.0} | {ours:.0} | {ratio:.2} | 1.05 |", $title);
            };
        }
        row!("SET", |name| set(name, name), string(name).set(name));
        row!("GET", |name| get(name), string(name).get());
        row!("ZINCRBY", |name| zincr("zset", name, 1.5), zset("zset").incr_by(name, 1.5));
        row!(
            "ZREVRANGE of 10",
            |_name| zrevrange_withscores("zset", 0, 9),
            zset("zset").rev_range(..10)
        );
    }
}
