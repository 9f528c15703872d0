//! The typed API's most used calls, on a small and a large store, for catching regressions.

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use keyloft::DistanceUnit::Kilometers;
use keyloft::{BitOp, Coordinates, GeoSearch, Result, Store};

const SIZES: [usize; 2] = [3000, 500_000];

/// Gets the store, one of its items, and that item's number.
type Call = fn(&Store, &str, usize) -> Result<()>;

fn used<T>(result: Result<T>) -> Result<()> {
    result.map(|value| _ = black_box(value))
}

/// Fills a store of each size with the first call, and then times each call on random items.
fn time_calls(criterion: &mut Criterion, family: &str, calls: &[(&str, Call)]) {
    for size in SIZES {
        let mut items: Vec<_> = (0..size).map(|number| (format!("{number:016}"), number)).collect();
        let store = Store::new();
        items.iter().try_for_each(|(item, number)| calls[0].1(&store, item, *number)).unwrap();
        fastrand::Rng::with_seed(1).shuffle(&mut items);
        // Cloning lays the items out in their new order.
        let items = items.clone();
        for (name, call) in calls {
            let mut turns = items.iter().cycle();
            criterion.bench_function(&format!("{family}/{name}/{size}"), |bencher| {
                bencher.iter(|| turns.next().map(|(item, at)| call(&store, item, *at).unwrap()));
            });
        }
    }
}

fn strings(criterion: &mut Criterion) {
    let calls: &[(_, Call)] = &[
        ("set", |s, key, _| s.string(key).set(key)),
        ("get", |s, key, _| used(s.string(key).get())),
        ("set_with_ttl", |s, key, _| s.string(key).set_with_ttl(key, Duration::from_secs(3600))),
        ("get_with_ttl", |s, key, _| used(s.string(key).get())),
        ("incr_by", |s, _, _| used(s.string("count").incr_by(1))),
    ];
    time_calls(criterion, "string", calls);
}

fn hashes(criterion: &mut Criterion) {
    let calls: &[(_, Call)] = &[
        ("insert", |s, field, _| used(s.hash("key").insert(field, field))),
        ("get", |s, field, _| used(s.hash("key").get(field))),
    ];
    time_calls(criterion, "hash", calls);
}

fn sets(criterion: &mut Criterion) {
    let calls: &[(_, Call)] = &[
        ("insert", |s, member, _| used(s.set("key").insert(member))),
        ("contains", |s, member, _| used(s.set("key").contains(member))),
        ("random", |s, _, _| used(s.set("key").random())),
    ];
    time_calls(criterion, "set", calls);
}

fn lists(criterion: &mut Criterion) {
    let calls: &[(_, Call)] = &[
        ("push_and_trim", |s, element, _| {
            s.list("key").push_front(element).and_then(|_| s.list("key").trim(..SIZES[1]))
        }),
        ("get", |s, _, at| used(s.list("key").get(at))),
        ("range_of_100", |s, _, at| used(s.list("key").range(at..at + 100))),
    ];
    time_calls(criterion, "list", calls);
}

fn sorted_sets(criterion: &mut Criterion) {
    let calls: &[(_, Call)] = &[
        ("insert", |s, member, at| used(s.zset("key").insert(member, at as f64))),
        ("incr_by", |s, member, at| used(s.zset("key").incr_by(member, (at % 1000) as f64))),
        ("rank", |s, member, _| used(s.zset("key").rank(member))),
        ("range_of_100", |s, _, at| used(s.zset("key").range(at..at + 100))),
    ];
    time_calls(criterion, "zset", calls);
}

fn places(criterion: &mut Criterion) {
    fn place(number: usize) -> Coordinates {
        Coordinates::new((number % 1009) as f64 / 100.0, 40.0 + (number % 997) as f64 / 100.0)
    }

    let calls: &[(_, Call)] = &[
        ("insert", |s, member, at| used(s.geo("key").insert(member, place(at)))),
        ("nearest_10", |s, _, at| {
            used(s.geo("key").search(place(at), GeoSearch::circle(200.0, Kilometers).take(10)))
        }),
    ];
    time_calls(criterion, "geo", calls);
}

fn bitmaps(criterion: &mut Criterion) {
    let store = Store::new();
    store.set_many([("a", vec![0x55; 1 << 20]), ("b", vec![0x0f_u8; 1 << 20])]).unwrap();
    criterion.bench_function("bitmap/count_ones/1MiB", |bencher| {
        bencher.iter(|| store.bitmap("a").count_ones().unwrap());
    });
    criterion.bench_function("bitmap/or/1MiB", |bencher| {
        bencher.iter(|| store.bitmap("both").combine_from(BitOp::Or, ["a", "b"]).unwrap());
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1));
    targets = strings, hashes, sets, lists, sorted_sets, places, bitmaps
}
criterion_main!(benches);
