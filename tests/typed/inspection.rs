//! `Store::describe` and `Store::fork`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use keyloft::{Limits, ListLimit, ManualClock, Reply, Result, Store};

const FIXTURE: &str = "\
    SET text é\"\\\n PX 1500
    HSET hash b 2 a 1
    HEXPIRE hash 60 FIELDS 1 b
    RPUSH list z a
    SADD set 10 9 -1
    ZADD zset 2 a -0 z inf m 2 B
    XADD stream 1-0 k v k w
    XADD stream 2-0 k v
    XGROUP CREATE stream late $
    XGROUP CREATE stream early 0
    XREADGROUP GROUP early ola COUNT 1 STREAMS stream >
    XREADGROUP GROUP early mina STREAMS stream >
    XNACK stream early FAIL IDS 1 2-0
    SET gone 1 PX 1
    SELECT 15
    SETBIT bits 0 1";

const DESCRIPTION: &str = r#"database 0
  "hash": hash
    "a" = "1"
    "b" (ttl 59.500s) = "2"
  "list": list
    "z"
    "a"
  "set": set
    "-1"
    "10"
    "9"
  "stream": stream (last id 2-0)
    1-0: "k" = "v", "k" = "w"
    2-0: "k" = "v"
    group "early" (last delivered 2-0)
      consumer "mina"
      consumer "ola"
      pending 1-0 (deliveries 1): "ola"
      pending 2-0 (deliveries 1): released
    group "late" (last delivered 2-0)
  "text" (ttl 1s): string "é\"\\\n"
  "zset": zset
    "z" = 0
    "B" = 2
    "a" = 2
    "m" = inf
database 15
  "bits": string "\x80"
"#;

fn fixture(seed: u64, limits: Limits) -> (Store, ManualClock) {
    let clock = ManualClock::new();
    let store = Store::builder().clock(clock.clone()).seed(seed).limits(limits).build();
    let mut redis = store.connect();
    for line in FIXTURE.split("\n    ") {
        assert!(!redis.execute(line.split(' ')).is_error(), "{line}");
    }
    clock.advance(Duration::from_millis(500));
    (store, clock)
}

#[test]
fn the_dump_is_the_same_for_any_seed_and_encoding() {
    let mut large = Limits::default();
    (large.hash_entries, large.set_entries, large.intset_entries, large.zset_entries) =
        (0, 0, 0, 0);
    large.list = ListLimit::Entries(1);
    for (seed, limits) in [(1, Limits::default()), (2, large), (3, large)] {
        assert_eq!(fixture(seed, limits).0.describe(), DESCRIPTION, "seed {seed}");
    }
    assert_eq!(Store::new().describe(), "");
}

#[test]
fn a_fork_has_the_same_data_and_shares_only_the_clock() -> Result<()> {
    let (store, clock) = fixture(1, Limits::default());
    let (copy, apart) =
        (store.fork(), store.fork_with_clock(ManualClock::starting_at(store.now())));
    assert_eq!((copy.describe(), copy.keys("*")?), (DESCRIPTION.into(), store.keys("*")?));
    for key in ["list", "set", "stream", "zset"] {
        copy.key(key).delete()?;
    }
    assert_eq!(store.describe(), DESCRIPTION);
    clock.advance(Duration::from_secs(60));
    assert_eq!((copy.len(), copy.hash("hash").len()?), (1, 1));
    assert_eq!(apart.describe(), DESCRIPTION);
    Ok(())
}

#[test]
fn a_fork_keeps_the_bounds_but_not_the_listener() -> Result<()> {
    let removals = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&removals);
    let builder = Store::builder().seed(1).max_keys(600);
    let store = builder.on_removal(move |_, _| _ = counter.fetch_add(1, Ordering::SeqCst)).build();
    (0..600)
        .try_for_each(|n| store.list(format!("old {n}")).push_back("x".repeat(300)).map(drop))?;
    let copy = store.fork();
    assert_eq!(copy.len(), 600);
    (0..900).try_for_each(|n| copy.string(format!("new {n}")).set(n))?;
    assert_eq!((copy.len(), store.len(), removals.load(Ordering::SeqCst)), (600, 600, 0));
    Ok(())
}

#[test]
fn a_fork_of_a_store_that_is_full_in_bytes_loses_nothing() -> Result<()> {
    let store = Store::builder().seed(1).max_memory(400_000).build();
    (0..5000).try_for_each(|n| store.string(format!("key {n}")).set("x".repeat(n % 400)))?;
    assert_eq!(store.fork().describe(), store.describe());
    Ok(())
}

#[test]
fn a_fork_has_the_settings_as_they_are_now() {
    let store = Store::new();
    let settings = "maxmemory 1000000 notify-keyspace-events Eg hash-max-listpack-entries 3";
    store.connect().execute(format!("CONFIG SET {settings}").split(' '));
    let read = |store: &Store| -> Reply { store.connect().execute(["CONFIG", "GET", "*"]) };
    assert_eq!(read(&store.fork()), read(&store));
    assert_ne!(read(&Store::new()), read(&store));
}

#[cfg(feature = "lua")]
#[test]
fn function_libraries_are_copied_and_dumped() {
    let store = Store::new();
    let source = "#!lua name=lib\nredis.register_function('one', function() return 1 end)";
    store.connect().execute(["FUNCTION", "LOAD", source]);
    let copy = store.fork();
    store.connect().execute(["FUNCTION", "FLUSH"]);
    assert_eq!(copy.connect().execute(["FCALL", "one", "0"]), Reply::Integer(1));
    assert!(copy.describe().starts_with("library\n  \"#!lua name=lib\"\n  \"redis."));
}
