//! Keys that several threads keep reading, which are then read without a lock.

#[path = "../support/hot.rs"]
mod hot;

use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use keyloft::{Builder, Error, ManualClock, Result, Store, Value};

use self::hot::heat;

const MINUTE: Duration = Duration::from_secs(60);
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// It has one shard, so any key's lock is every key's.
fn builder() -> Builder {
    Store::builder().seed(1).max_keys(100)
}

fn heat_key(store: &Store, key: &str) {
    heat(|| assert_eq!(store.key(key).touch(), Ok(true)));
}

/// Runs `read` on another thread, and fails unless it returns while this one holds the lock.
fn without_lock<R: Send>(store: &Store, read: impl FnOnce() -> R + Send) -> R {
    let (sender, answer) = channel();
    thread::scope(|threads| {
        let wait = |_: &keyloft::Locked<'_>| {
            threads.spawn(move || sender.send(read()));
            Ok(answer.recv_timeout(PATIENCE).expect("the read takes no lock"))
        };
        store.with_locked(["another"], wait).unwrap()
    })
}

#[test]
fn a_hot_string_is_read_without_the_lock_and_each_hit_counts() -> Result<()> {
    for len in [0, 16, 50, 255] {
        let (store, value) = (builder().build(), Value::from(vec![b'x'; len]));
        let key = store.string("key");
        key.set_with_ttl(&value, 10 * MINUTE)?;
        heat_key(&store, "key");
        assert!(key.exists()? && key.ttl().is_ok());
        let before = store.stats().hits;
        let load = || Ok::<_, Error>(Some("unused"));
        let got = without_lock(&store, || {
            (key.get(), key.read(<[u8]>::len), key.get_or_insert_with(load))
        });
        assert_eq!(got, (Ok(Some(value.clone())), Ok(Some(len)), Ok(Some(value))));
        thread::scope(|threads| {
            for _ in 0..4 {
                threads.spawn(|| (0..5000).for_each(|_| _ = key.get()));
            }
        });
        assert_eq!(store.stats().hits - before, 20_003);
        assert_eq!(key.read(|_| store.key("another").exists()), Ok(Some(Err(Error::Reentrant))));
        assert_eq!(store.with_locked(["another"], |_| Ok(key.get())), Ok(Err(Error::Reentrant)));
        store.validate();
    }
    Ok(())
}

#[test]
fn commands_read_hot_keys_of_each_type_without_the_lock() {
    let cases = [
        ("SET k hello", "GET k; STRLEN k; GETRANGE k 1 2; HGET k a"),
        (
            "HSET k a 1 b 2",
            "HGET k a; HMGET k a c; HGETALL k; HEXISTS k b; HLEN k; HKEYS k; HVALS k; HSTRLEN k a",
        ),
        ("SADD k a b", "SISMEMBER k a; SMISMEMBER k a c; SMEMBERS k; SCARD k; GET k"),
        (
            "ZADD k 1 a 2 b",
            "ZSCORE k b; ZMSCORE k a c; ZCARD k; ZRANK k b; ZREVRANK k a WITHSCORE; ZRANGE k 0 -1; ZRANGE k 0 9 BYSCORE WITHSCORES",
        ),
        ("RPUSH k a b c", "LINDEX k 1; LLEN k; LRANGE k 0 -2"),
    ];
    for (write, reads) in cases {
        let store = builder().build();
        let read_all = || {
            let mut redis = store.connect();
            reads.split("; ").map(|read| redis.execute(read.split(' '))).collect::<Vec<_>>()
        };
        store.connect().execute(write.split(' '));
        let (cold, hits) = (read_all(), store.stats().hits);
        assert_eq!(hits as usize, cold.len(), "each of {reads} is one read");
        heat_key(&store, "k");
        let mut redis = store.connect();
        let hot = without_lock(&store, || {
            reads.split("; ").map(|read| redis.execute(read.split(' '))).collect::<Vec<_>>()
        });
        assert_eq!(hot, cold, "{reads}");
        store.key("k").delete().unwrap();
        assert_ne!(read_all(), cold, "{reads}");
    }
}

#[test]
fn every_change_to_a_hot_key_shows_at_once() -> Result<()> {
    type Change = fn(&Store, &ManualClock) -> Result<()>;
    let changes: &[(Change, Option<&str>)] = &[
        (|store, _| store.string("key").set("new"), Some("new")),
        (|store, _| store.string("key").append("er").map(drop), Some("older")),
        (|store, _| store.set_many([("key", "new")]), Some("new")),
        (
            |store, _| store.string("other").set("new").and(store.key("other").rename("key")),
            Some("new"),
        ),
        (|store, _| Ok(_ = store.connect().execute(["SETRANGE", "key", "0", "b"])), Some("bld")),
        (|store, _| store.key("key").delete().map(drop), None),
        (|store, _| store.remove_prefix("k").map(drop), None),
        (|store, _| store.clear(), None),
        (|store, _| store.swap_databases(0, 1), None),
        (|_, clock| Ok(_ = [clock.advance(MINUTE)]), None),
        (|store, _| store.set_many((0..100).map(|key| (key.to_string(), 1))), None),
        #[cfg(feature = "snapshot")]
        (
            |store, _| {
                store.load_from(Store::new().snapshot(Default::default())?.as_bytes()).map(drop)
            },
            None,
        ),
    ];
    for (number, (change, expected)) in changes.iter().enumerate() {
        let clock = ManualClock::new();
        let store = builder().clock(clock.clone()).build();
        let key = store.string("key");
        key.set_with_ttl("old", MINUTE)?;
        heat_key(&store, "key");
        assert_eq!(without_lock(&store, || key.get())?.unwrap(), "old");
        assert_eq!(store.database(1)?.string("key").get()?, None);
        change(&store, &clock)?;
        assert_eq!(
            [key.get()?, key.get()?],
            [(); 2].map(|()| expected.map(Value::from)),
            "change {number}"
        );
        store.validate();
    }
    Ok(())
}

#[test]
fn a_hot_key_stays_while_it_is_read_and_goes_once_it_is_not() -> Result<()> {
    let store = builder().build();
    let key = store.string("key");
    key.set("hot")?;
    heat_key(&store, "key");
    for number in 0..3000 {
        let other = store.string(number.to_string());
        other.set(1)?;
        assert!(key.get()?.is_some(), "after {number} others");
        store.string((number - 3).to_string()).get()?;
    }
    for number in 3000..6000 {
        store.string(number.to_string()).set(1)?;
        store.string((number - 3).to_string()).get()?;
    }
    assert_eq!(key.get()?, None);
    Ok(())
}

#[test]
fn copies_count_towards_the_bound() -> Result<()> {
    let store = Store::builder().seed(1).max_memory(1 << 20).build();
    (0..20_000).try_for_each(|key| store.string(key.to_string()).set([0; 40]))?;
    let evicted = store.stats().evicted;
    heat_key(&store, "19999");
    assert!(
        store.stats().bytes <= 1 << 20 && store.stats().evicted > evicted,
        "{:?}",
        store.stats()
    );
    store.validate();
    Ok(())
}
