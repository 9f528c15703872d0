//! What a `Client` adds: to a store's handles in process, and to redis-rs on a server. And what a
//! hit in a `SharedCache` costs, beside one in a `Cache` and one in redis-rs's client-side cache.
//!
//! Run it with `cargo bench --features client,fake --bench client`. `KEYLOFT_REDIS_SERVER` names
//! Redis 8.8's `redis-server`.

#[path = "../tests/support/mod.rs"]
pub mod support;

use std::hint::black_box;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use keyloft::{Cache, Client, SharedCache, Store};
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
    hits(&names).await;
}

async fn in_process(names: &[String]) {
    let store = Store::new();
    let db = Client::from(store.clone());
    println!("| In process | Handle, ns | `Client`, ns | Difference |\n|---|--:|--:|--:|");
    macro_rules! row {
        ($title:literal, |$name:ident| $($call:tt)*) => {
            let direct = async |$name: &str| store.$($call)*.unwrap();
            let awaited = async |$name: &str| db.$($call)*.await.unwrap();
            let [theirs, ours] = compare(21, 1, names, direct, awaited).await;
            println!("| {} | {theirs:.0} | {ours:.0} | {:.0} |", $title, ours - theirs);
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
        "\n| On Redis | At once | redis-rs, ns | `Client`, ns | Ratio |\n|---|--:|--:|--:|--:|"
    );
    for (tasks, names) in [(1, &names[..200]), (50, &names[..2000])] {
        macro_rules! row {
            ($title:literal, |$name:ident| $theirs:ident $args:tt, $($ours:tt)*) => {
                let theirs = async |$name: &str| plain.clone().$theirs $args.await.unwrap();
                let ours = async |$name: &str| db.$($ours)*.await.unwrap();
                let [theirs, ours] = compare(61, tasks, names, theirs, ours).await;
                let ratio = ours / theirs;
                println!("| {} | {tasks} | {theirs:.0} | {ours:.0} | {ratio:.2} |", $title);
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

async fn hits(names: &[String]) {
    let redis = Redis::start_with_real_clock();
    let url = format!("redis://127.0.0.1:{}/?protocol=resp3", redis.port);
    let (db, ttl) = (Client::connect(&url).await.unwrap(), Duration::from_secs(600));
    // Its bound is divided among shards, so it needs room to spare to keep every key.
    let room = redis::caching::CacheConfig::new().set_size((4 * names.len()).try_into().unwrap());
    let caching = redis::AsyncConnectionConfig::new().set_cache_config(room);
    let tracking = redis::Client::open(url).unwrap();
    let tracking = tracking.get_multiplexed_async_connection_with_config(&caching).await.unwrap();
    let timed: Cache<String, u64> = Cache::builder().max_keys(names.len()).ttl(ttl).build();
    let lasting: Cache<String, u64> = Cache::new(names.len());
    let shared: SharedCache<String, u64> =
        SharedCache::builder("hits").max_keys(names.len()).ttl(ttl).build::<u64>(&db);
    shared.sync().await;
    for name in names {
        db.string(name).set(7).await.unwrap();
        shared.get_or_insert_with(name, || async { 7 }).await;
    }
    // Each is filled alone, so that its entries lie together as the others' do.
    for cache in [&timed, &lasting] {
        names.iter().for_each(|name| cache.insert(name.clone(), 7));
    }
    // One caller at a time, so that no hit pays for a clone of the connection.
    let tracking = tokio::sync::Mutex::new(tracking);
    let tracked =
        async |name: &str| tracking.try_lock().unwrap().get_int(name).await.unwrap().unwrap();
    time(1, names, &tracked).await;

    println!("\n| A hit in | Keys | That, ns | `SharedCache`, ns | Ratio |\n|---|--:|--:|--:|--:|");
    let misses = async || {
        (shared.stats().misses, tracking.lock().await.get_cache_statistics().unwrap().miss)
    };
    let before = misses().await;
    for keys in [100, names.len()] {
        let names = Vec::from_iter(names[..keys].iter().cycle().take(20_000).cloned());
        macro_rules! row {
            ($title:literal, $theirs:expr, $ours:expr) => {
                let [theirs, ours] = compare(31, 1, &names, $theirs, $ours).await;
                println!(
                    "| {} | {keys} | {theirs:.1} | {ours:.1} | {:.2} |",
                    $title,
                    ours / theirs
                );
            };
        }
        let get = async |name: &str| shared.get(name).await.unwrap();
        row!("`Cache` with the same TTL", async |name: &str| timed.get(name).unwrap(), get);
        row!(
            "The same, with a loader",
            async |name: &str| timed.get_or_insert_with_async(name, || async { 0 }).await,
            async |name: &str| shared.get_or_insert_with(name, || async { 0 }).await
        );
        row!(
            "`Cache` with no TTL, which reads no clock",
            async |name: &str| lasting.get(name).unwrap(),
            get
        );
        row!("redis-rs's client-side cache", &tracked, get);
    }
    assert_eq!(misses().await, before, "only hits are to be timed");
}
