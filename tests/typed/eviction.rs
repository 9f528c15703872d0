//! Which keys a full store keeps.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use keyloft::{Builder, Error, Eviction, ManualClock, Result, Store};

const MINUTE: Duration = Duration::from_secs(60);

fn builder() -> Builder {
    Store::builder().seed(1).clock(ManualClock::new())
}

/// Reads a key as a cache does, and returns whether it was there.
fn request(store: &Store, number: usize) -> bool {
    let key = store.string(number.to_string());
    key.get().unwrap().is_some() || key.set(1).is_err()
}

/// A store that nothing sweeps, and its clock.
fn unswept(builder: Builder) -> (Store, ManualClock) {
    let clock = ManualClock::new();
    let store = builder.clock(clock.clone()).build();
    assert!(!store.connect().execute(["DEBUG", "SET-ACTIVE-EXPIRE", "0"]).is_error());
    (store, clock)
}

#[test]
fn a_scan_does_not_flush_the_keys_in_use() {
    let store = builder().max_keys(500).build();
    (0..1200).for_each(|number| _ = request(&store, number % 400));
    (10_000..15_000).for_each(|number| _ = request(&store, number));
    assert_eq!((0..400).filter(|&number| request(&store, number)).count(), 400);
}

#[test]
fn a_loop_larger_than_the_store_still_hits() {
    let store = builder().max_keys(400).build();
    let hits = (0..10_000).filter(|number| request(&store, number % 500)).count();
    assert!(hits > 3000, "{hits} hits");
}

#[test]
fn the_store_follows_a_working_set_that_moves() {
    let (store, mut rng) = (builder().max_keys(400).build(), fastrand::Rng::with_seed(1));
    let hits = (0..30_000).filter(|step| request(&store, step / 10 + rng.usize(..300))).count();
    assert!(hits > 25_500, "{hits} hits");
}

#[test]
fn a_key_that_is_written_once_is_there_to_be_read_a_little_later() {
    let store = builder().max_keys(10_000).build();
    let is_found = |number: usize| {
        store.string((number + 100).to_string()).set(1).unwrap();
        number < 100 || store.string(number.to_string()).get().unwrap().is_some()
    };
    assert_eq!((0..60_000).filter(|&number| !is_found(number)).count(), 0);
    let first_fill = (0..10_000).map(|number| number.to_string());
    assert_eq!(store.count_existing(first_fill), Ok(0));
    store.validate();
}

#[test]
fn a_new_loop_that_fits_stops_missing() {
    let store = builder().max_keys(1000).build();
    (0..5000).for_each(|number| _ = request(&store, number % 1000));
    let misses = |_| (5000..5800).filter(|&number| !request(&store, number)).count();
    assert_eq!((0..8).map(misses).skip(5).collect::<Vec<_>>(), [0, 0, 0]);
}

#[derive(Clone, Copy)]
enum Op {
    Write(usize),
    Read(usize),
    /// A read, and a write if that misses.
    Request(usize),
}

fn misses(ops: &[Op], mut read: impl FnMut(usize, bool) -> bool) -> f64 {
    let outcomes: Vec<_> = (ops.iter())
        .filter_map(|&op| match op {
            Op::Write(key) => Some(read(key, true)).filter(|_| false),
            Op::Read(key) => Some(read(key, false)),
            Op::Request(key) => Some(read(key, true)),
        })
        .collect();
    outcomes.iter().filter(|&&is_hit| !is_hit).count() as f64 * 100.0 / outcomes.len() as f64
}

fn lru_misses(ops: &[Op], capacity: usize) -> f64 {
    let (mut last_used, mut by_age, mut time) = (HashMap::new(), BTreeMap::new(), 0);
    misses(ops, |key, fills| {
        let before = last_used.remove(&key).inspect(|before| _ = by_age.remove(before));
        if before.is_some() || fills {
            time += 1;
            last_used.insert(key, time);
            by_age.insert(time, key);
        }
        if by_age.len() > capacity {
            last_used.remove(&by_age.pop_first().unwrap().1);
        }
        before.is_some()
    })
}

#[test]
fn no_pattern_misses_much_more_than_under_lru() {
    const CAPACITY: usize = 2000;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut patterns: Vec<(String, Vec<Op>)> = Vec::new();
    for delay in [CAPACITY / 20, CAPACITY / 4, CAPACITY * 2 / 5] {
        let pairs = |first: fn(usize) -> Op, second: fn(usize) -> Op| {
            (0..20 * CAPACITY).flat_map(|key| [first(key + delay), second(key)]).collect()
        };
        patterns.push((format!("written, and read {delay} later"), pairs(Op::Write, Op::Read)));
        patterns.push((format!("asked for again {delay} later"), pairs(Op::Request, Op::Request)));
    }
    let moving = (0..80_000).map(|step| Op::Request(step / 10 + rng.usize(..CAPACITY * 3 / 4)));
    patterns.push(("a working set that moves".into(), moving.collect()));

    for (name, ops) in patterns {
        let store = builder().max_keys(CAPACITY).build();
        let ours = misses(&ops, |key, fills| match fills {
            true => request(&store, key),
            false => store.string(key.to_string()).get().unwrap().is_some(),
        });
        let lru = lru_misses(&ops, CAPACITY);
        assert!(ours <= (lru * 1.05).max(lru + 2.0), "{name}: {ours:.1}% against {lru:.1}%");
    }
}

#[test]
fn expired_keys_go_before_live_ones_and_before_a_write_is_refused() -> Result<()> {
    type Write = fn(&Store, &str) -> Result<()>;
    let writes: [Write; 5] = [
        |store, key| store.string(key).set(1),
        |store, key| store.list(key).push_back(1).map(drop),
        |store, key| store.set_many([(key, 1)]),
        |store, key| store.with_all_locked(|locked| locked.string(key).set(1)),
        |store, key| {
            store
                .connect()
                .execute(["SET", key, "1"])
                .is_error()
                .then_some(Error::OutOfMemory)
                .map_or(Ok(()), Err)
        },
    ];
    for eviction in [Eviction::AnyKey, Eviction::WithDeadline, Eviction::Never] {
        for (number, write) in writes.into_iter().enumerate() {
            for expiring in [1, 4500] {
                let (store, clock) = unswept(builder().max_keys(9000).eviction(eviction));
                for key in 0..9000 {
                    let ttl = if key < expiring { MINUTE } else { 2 * MINUTE };
                    store.string(key.to_string()).set_with_ttl(1, ttl)?;
                }
                clock.advance(MINUTE);
                (0..expiring).try_for_each(|key| write(&store, &format!("new{key}")))?;
                let (stats, case) = (store.stats(), format!("{eviction:?}, write {number}"));
                assert_eq!(
                    (stats.expired, stats.evicted, stats.keys),
                    (expiring, 0, 9000),
                    "{case}"
                );
                store.validate();
            }
        }
    }
    Ok(())
}

#[test]
fn expired_bytes_and_fields_make_room_for_a_large_write() -> Result<()> {
    for eviction in [Eviction::AnyKey, Eviction::Never] {
        let (store, clock) = unswept(builder().max_memory(2 << 20).eviction(eviction));
        for key in 0..400 {
            store.string(format!("live{key}")).set([0; 100])?;
            store.string(key.to_string()).set_with_ttl([0; 2000], MINUTE)?;
            store.hash("hash").insert_with_ttl(key.to_string(), [0; 2000], MINUTE)?;
        }
        clock.advance(MINUTE);
        store.string("large").set(vec![0; 1800 << 10])?;
        assert_eq!((store.stats().evicted, store.keys("live*")?.len()), (0, 400), "{eviction:?}");
        store.validate();
    }
    Ok(())
}

#[test]
fn a_lowered_bound_evicts_a_key_that_cannot_stay_before_any_other() -> Result<()> {
    let store = builder().max_memory(8 << 20).build();
    (0..1000).try_for_each(|key| store.string(key.to_string()).set([0; 100]))?;
    store.string("oversize").set(vec![0; 2 << 20])?;
    assert!(!store.connect().execute(["CONFIG", "SET", "maxmemory", "1mb"]).is_error());
    assert_eq!((store.len(), store.key("oversize").exists()?), (1000, false));
    store.validate();
    Ok(())
}

#[cfg(feature = "snapshot")]
#[test]
fn a_load_leaves_out_an_oversize_key_and_keeps_the_small_ones() -> Result<()> {
    let (source, mut file) = (builder().build(), Vec::new());
    (0..3000).try_for_each(|key| source.string(key.to_string()).set([0; 100]))?;
    source.string("oversize").set(vec![0; 2 << 20])?;
    source.save_to(&mut file)?;

    let (sender, heard) = std::sync::mpsc::channel();
    let store =
        builder().max_memory(1 << 20).on_removal(move |_, gone| sender.send(gone.key).unwrap());
    let store = store.build();
    store.load_from(&file[..])?;
    assert_eq!((store.len(), store.stats().evicted), (3000, 1));
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), ["oversize"]);
    store.validate();

    let store = builder().max_keys(1000).build();
    store.load_from(&file[..])?;
    (0..2000).for_each(|number| _ = request(&store, 5000 + number));
    assert_eq!(store.len(), 1000);
    store.validate();
    Ok(())
}

#[test]
fn what_is_deleted_or_expires_in_a_large_full_store_makes_room_at_once() -> Result<()> {
    let (store, clock) = unswept(builder().max_memory(64 << 20).eviction(Eviction::Never));
    store.string("expiring").set_with_ttl([0; 1000], MINUTE)?;
    store.string("large").set(vec![0; 63 << 20])?;
    let add = |key: usize| store.string(key.to_string()).set([0; 1000]);
    let full = (0..).take_while(|&key| add(key).is_ok()).count();
    for key in 0..full / 2 {
        store.delete_many([key, key + 1].map(|key| key.to_string()))?;
        assert_eq!((add(key), store.stats().bytes <= 64 << 20), (Ok(()), true), "key {key}");
        _ = add(key + 1);
    }
    (full..).take_while(|&key| add(key).is_ok()).for_each(drop);
    clock.advance(MINUTE);
    assert_eq!(store.string("new").set([0; 700]), Ok(()));
    Ok(())
}

#[test]
fn a_write_to_a_full_store_does_not_wait_for_other_shards_after_its_bound_was_lowered() -> Result<()>
{
    let store = builder().max_memory(16 << 20).build();
    let add = |key: usize| store.string(key.to_string()).set([0; 200]);
    (0..70_000).try_for_each(add)?;
    assert!(!store.connect().execute(["CONFIG", "SET", "maxmemory", "15mb"]).is_error());
    // Keys are listed shard by shard.
    let keys = store.keys("*")?;
    let (sender, written) = std::sync::mpsc::channel();
    std::thread::scope(|threads| {
        store.with_locked(keys.last(), |_| {
            threads.spawn(|| sender.send(store.string(&keys[0]).set([1; 200])));
            written.recv_timeout(MINUTE).expect("the write takes one lock")
        })
    })
}
