//! The figures that test harnesses read from a server.

use std::time::Duration;

use keyloft::{FakeRedis, Reply};

use crate::wire::{Wire, info};

fn run(redis: &mut keyloft::Connection, lines: &[&str]) {
    lines.iter().for_each(|line| _ = redis.execute(line.split(' ')));
}

#[test]
fn commandstats_count_every_client_since_the_last_reset() {
    let store = keyloft::Store::new();
    let mut stays = store.connect();
    run(&mut stays, &["GET a", "SET a x", "CONFIG RESETSTAT", "MULTI", "GET a", "INCR a", "EXEC"]);
    run(&mut store.connect(), &["GET a"; 1000]);
    run(&mut store.connect(), &["GET b", "GET", "NOPE", "LPUSH a 1"]);

    let counts = |command| {
        let line = info(&store, &format!("cmdstat_{command}"))?;
        Some(line.split(',').filter(|part| !part.starts_with("usec")).collect::<Vec<_>>().join(" "))
    };
    assert_eq!(counts("get").unwrap(), "calls=1002 rejected_calls=1 failed_calls=0");
    assert_eq!(counts("incr").unwrap(), "calls=1 rejected_calls=0 failed_calls=1");
    assert_eq!(counts("config|resetstat").unwrap(), "calls=1 rejected_calls=0 failed_calls=0");
    assert_eq!(counts("set"), None);
    for (field, want) in [
        ("errorstat_ERR", "count=3"),
        ("errorstat_WRONGTYPE", "count=1"),
        ("total_error_replies", "4"),
        ("keyspace_hits", "1001"),
        ("keyspace_misses", "1"),
        ("connected_clients", "2"),
    ] {
        assert_eq!(info(&store, field).unwrap(), want, "{field}");
    }
}

#[test]
fn the_keyspace_section_counts_deadlines_and_expires_nothing() {
    let fake = FakeRedis::builder().frozen().start();
    let mut redis = fake.store().connect();
    run(&mut redis, &["SELECT 2", "SET a 1", "SET b 1 EX 10", "SET c 1 EX 30"]);
    assert_eq!(info(fake.store(), "db0"), None);
    assert_eq!(info(fake.store(), "db2").unwrap(), "keys=3,expires=2,avg_ttl=20000,subexpiry=0");

    run(&mut redis, &["DEBUG SET-ACTIVE-EXPIRE 0"]);
    fake.advance(Duration::from_secs(20));
    assert_eq!(info(fake.store(), "db2").unwrap(), "keys=3,expires=2,avg_ttl=5000,subexpiry=0");
    assert_eq!(redis.execute(["GET", "b"]), Reply::Nil);
    assert_eq!(info(fake.store(), "expired_keys").unwrap(), "1");
    assert_eq!(info(fake.store(), "uptime_in_seconds").unwrap(), "20");
}

#[test]
fn memory_figures_follow_the_data() {
    let store = keyloft::Store::new();
    store.string("page").set(vec![b'x'; 100_000]).unwrap();
    let used: i64 = info(&store, "used_memory").unwrap().parse().unwrap();
    assert!((100_000..200_000).contains(&used), "{used}");
    let page = store.connect().execute(["MEMORY", "USAGE", "page"]);
    assert!(matches!(page, Reply::Integer(100_000..101_000)), "{page:?}");
}

#[test]
fn advancing_moves_time_and_idle_time() {
    let start = std::time::UNIX_EPOCH + Duration::from_secs(1000);
    let fake = FakeRedis::builder().clock(keyloft::ManualClock::starting_at(start)).start();
    let mut wire = Wire::to(&fake);
    wire.check("SET a 1", "+OK");
    fake.advance(Duration::from_millis(7500));
    wire.check("TIME", "*2\r\n$4\r\n1007\r\n$6\r\n500000").check("OBJECT IDLETIME a", ":7");
    let line = format!("{:?}", fake.store().connect().execute(["DEBUG", "OBJECT", "a"]));
    assert!(
        line.contains(" encoding:int ") && line.contains(" lru:1000 lru_seconds_idle:7"),
        "{line}"
    );
}

#[test]
fn a_seed_makes_random_replies_repeatable() {
    let picks = || {
        let fake = FakeRedis::builder().seed(7).start();
        let mut redis = fake.store().connect();
        (0..100).for_each(|key| fake.store().string(key.to_string()).set(1).unwrap());
        [(); 8].map(|()| redis.execute(["RANDOMKEY"]))
    };
    assert_eq!(picks(), picks());
}

#[test]
fn a_list_size_reads_back_as_it_was_set() {
    let fake = FakeRedis::start();
    let mut wire = Wire::to(&fake);
    wire.check("CONFIG SET list-max-ziplist-size -9", "+OK");
    wire.check(
        "CONFIG GET list-max-listpack-size",
        "*2\r\n$22\r\nlist-max-listpack-size\r\n$2\r\n-9",
    );
}
