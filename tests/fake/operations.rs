//! What an operator does with a server: saving, limits on clients, and looking for slow calls.

use std::fs;
use std::io::Read;
use std::time::{Duration, UNIX_EPOCH};

use keyloft::{Connection, FakeRedis, ManualClock, Reply, Store};

use crate::support::client::Client;
use crate::support::frame::Frame;
use crate::support::words::parse;
use crate::wire::{Wire, await_blocked, eventually, info};

const SECOND: Duration = Duration::from_secs(1);

fn frozen() -> keyloft::FakeBuilder {
    FakeRedis::builder().clock(ManualClock::starting_at(UNIX_EPOCH + 1000 * SECOND))
}

fn client(fake: &FakeRedis) -> Client {
    Client::connect(fake.port()).unwrap()
}

#[track_caller]
fn error_of(redis: &mut Connection, line: &str) -> String {
    match redis.execute(parse(line)) {
        Reply::Error(line) => line.to_string(),
        other => panic!("{line}: {other:?}"),
    }
}

#[track_caller]
fn check_info(store: &Store, fields: &[(&str, &str)]) {
    for &(field, want) in fields {
        assert_eq!(info(store, field).as_deref(), Some(want), "{field}");
    }
}

#[test]
fn a_fake_with_no_file_saves_to_memory() {
    let fake = frozen().start();
    let mut redis = client(&fake);
    redis.call("MSET a 1 b 2");
    redis.call("CONFIG RESETSTAT");
    redis.call("DEL b");
    check_info(fake.store(), &[("rdb_changes_since_last_save", "2")]);
    assert_eq!(redis.call("LASTSAVE"), Frame::Integer(1000));

    fake.advance(5 * SECOND);
    assert!(redis.call("BGSAVE").is("Background saving started"));
    assert_eq!(redis.call("LASTSAVE"), Frame::Integer(1005));
    check_info(fake.store(), &[("rdb_changes_since_last_save", "0"), ("rdb_saves", "1")]);

    redis.call("SET c 3");
    redis.call("DEBUG RELOAD NOSAVE");
    assert_eq!(fake.store().keys("*").unwrap(), ["a"]);
}

#[test]
fn a_store_that_no_fake_serves_does_not_pretend_to_save() {
    let mut redis = Store::new().connect();
    for line in ["SAVE", "BGSAVE", r#"CONFIG SET save "60 1""#] {
        assert!(error_of(&mut redis, line).contains("call Store::save"), "{line}");
    }
}

#[test]
fn a_save_point_needs_both_its_time_and_its_changes() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("data.rdb");
    let fake = frozen().snapshot_file(&file).start();
    let mut redis = client(&fake);
    redis.call(r#"CONFIG SET save "60 2 3600 1""#);
    redis.call("SET a 1");
    fake.advance(100 * SECOND);
    assert!(!file.exists());

    redis.call("DEBUG PAUSE-CRON 1");
    redis.call("SET b 1");
    fake.advance(SECOND);
    assert!(!file.exists());
    redis.call("DEBUG PAUSE-CRON 0");
    fake.advance(SECOND);

    let restarted = frozen().snapshot_file(&file).start();
    check_info(restarted.store(), &[("rdb_last_load_keys_loaded", "2")]);
    assert_eq!(redis.call("CONFIG GET dbfilename").items()[1].text(), "data.rdb");
    assert_eq!(redis.call("CONFIG GET dir").items()[1].text(), folder.path().to_str().unwrap());
}

#[test]
fn writes_stop_while_saving_fails() {
    let folder = tempfile::tempdir().unwrap();
    let missing = folder.path().join("missing");
    let fake = frozen().snapshot_file(missing.join("dump.rdb")).start();
    let mut redis = fake.store().connect();
    assert!(error_of(&mut redis, "SAVE").contains("dump.rdb"));
    assert!(!redis.execute(["SET", "a", "1"]).is_error(), "there is no save point");

    redis.execute(["CONFIG", "SET", "save", "60 1"]);
    check_info(fake.store(), &[("rdb_last_bgsave_status", "err")]);
    for line in ["SET a 2", "PING", r#"EVAL "redis.call('DEL', 'a')" 0"#] {
        assert!(error_of(&mut redis, line).starts_with("MISCONF "), "{line}");
    }
    assert_eq!(redis.execute(["GET", "a"]), Reply::Bulk("1".into()));

    fs::create_dir(missing).unwrap();
    fake.advance(60 * SECOND);
    assert!(!redis.execute(["SET", "a", "2"]).is_error());
}

#[test]
fn a_damaged_snapshot_file_stops_the_start() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("dump.rdb");
    fs::write(&file, "REDIS0010 and no more").unwrap();
    assert!(FakeRedis::builder().snapshot_file(&file).try_start().is_err());
    assert_eq!(fs::read(&file).unwrap(), b"REDIS0010 and no more");
}

#[test]
fn one_client_too_many_is_told_so() {
    let fake = FakeRedis::start();
    let mut first = Wire::to(&fake);
    first.check("CONFIG SET maxclients 1", "+OK");
    Wire::to(&fake).expect("-ERR max number of clients reached\r\n").expect_closed();
    check_info(fake.store(), &[("rejected_connections", "1"), ("maxclients", "1")]);
    first.check("QUIT", "+OK").expect_closed();
    Wire::to(&fake).check("PING", "+PONG");
}

#[test]
fn idle_clients_are_closed_but_waiting_ones_are_not() {
    let fake = frozen().start();
    let [mut idle, mut busy, mut blocked, mut subscriber] = [(); 4].map(|()| Wire::to(&fake));
    idle.check("CONFIG SET timeout 10", "+OK");
    blocked.send("BLPOP jobs 0\r\n");
    subscriber.check("SUBSCRIBE a", "*3\r\n$9\r\nsubscribe\r\n$1\r\na\r\n:1");
    await_blocked(fake.store(), 1);
    busy.check("PING", "+PONG");
    fake.advance(10 * SECOND);
    busy.check("PING", "+PONG");
    fake.advance(SECOND);
    idle.expect_closed();
    busy.check("PUBLISH a b", ":1").check("RPUSH jobs x", ":1");
    blocked.expect("*2\r\n$4\r\njobs\r\n$1\r\nx\r\n");
}

#[test]
fn a_client_is_cut_off_at_its_limit_on_requests() {
    let fake = FakeRedis::start();
    let mut wire = Wire::to(&fake);
    wire.check("CONFIG SET client-query-buffer-limit 1mb", "+OK");
    wire.send("*2\r\n$4\r\nECHO\r\n$2000000\r\n").send(vec![b'x'; (1 << 20) + 1]).expect_closed();
    check_info(fake.store(), &[("client_query_buffer_limit_disconnections", "1")]);
}

#[test]
fn a_subscriber_is_cut_off_at_its_limit_on_output_and_no_sooner() {
    let message = vec![b'x'; 1 << 20];
    for (limit, is_cut_off) in [("1mb 0 0", true), ("0 1mb 10", true), ("0 0 0", false)] {
        let fake = frozen().start();
        client(&fake).call(&format!(r#"CONFIG SET client-output-buffer-limit "pubsub {limit}""#));
        let mut slow = Wire::to(&fake);
        slow.check("SUBSCRIBE a", "*3\r\n$9\r\nsubscribe\r\n$1\r\na\r\n:1");
        (0..if is_cut_off { 24 } else { 48 }).for_each(|_| _ = fake.store().publish("a", &message));
        if is_cut_off {
            eventually(|| {
                fake.advance(SECOND);
                _ = fake.store().publish("a", "");
                fake.store().subscriber_count("a") == 0
            });
            check_info(fake.store(), &[("client_output_buffer_limit_disconnections", "1")]);
        } else {
            slow.0.read_exact(&mut vec![0; 48 << 20]).unwrap();
        }
    }
}

#[test]
fn the_slow_log_shortens_calls_and_hides_their_secrets() {
    let fake = frozen().start();
    let mut redis = client(&fake);
    redis.call("CLIENT SETNAME mina");
    redis.call("CONFIG SET slowlog-log-slower-than 0 slowlog-entry-max-argc 6");
    redis.call("CONFIG SET slowlog-entry-max-string-len 10");
    for line in ["HELLO 2 AUTH default hush", "RPUSH l 0123456789ab 2 3 4 5", "MULTI", "EXEC"] {
        redis.call(line);
    }
    redis.call(r#"EVAL "redis.call('LLEN', 'l')" 0"#);

    let log = redis.call("SLOWLOG GET 5");
    let words: Vec<_> = log.items().iter().map(|call| call.items()[3].to_string()).collect();
    let want = [
        r#"["EVAL", "redis.call... (13 more bytes)", "0"]"#,
        r#"["LLEN", "l"]"#,
        r#"["MULTI"]"#,
        r#"["RPUSH", "l", "0123456789... (2 more bytes)", "2", "3", "... (2 more arguments)"]"#,
        r#"["HELLO", "2", "AUTH", "(redacted)", "(redacted)"]"#,
    ];
    assert_eq!(words, want);
    let [_, second, _, _, address, name] = log.items()[0].items() else { panic!("{log}") };
    assert_eq!((second.integer(), address.text()), (Some(1000), redis.address()));
    assert!(name.is("mina") && log.items()[1].items()[4].is(""), "a script has no address");
}

#[test]
fn with_a_threshold_set_no_call_escapes_the_slow_log() {
    let store = Store::new();
    let mut redis = store.connect();
    redis.execute(parse("CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 5000"));
    (0..2000).for_each(|_| _ = redis.execute(["PING"]));
    assert_eq!(redis.execute(["SLOWLOG", "LEN"]), Reply::Integer(2001));
    assert!(info(&store, "cmdstat_ping").unwrap().contains(",slowlog_count=2000,"));
    assert!(info(&store, "latency_percentiles_usec_ping").unwrap().contains(",p99.9="));
}

#[test]
fn the_latency_monitor_keeps_spikes_by_the_second() {
    let fake = frozen().start();
    let mut redis = client(&fake);
    redis.call("CONFIG SET latency-monitor-threshold 1");
    for _ in 0..2 {
        redis.call("DEBUG SLEEP 0.002");
        redis.call("DEBUG SLEEP 0.002");
        fake.advance(SECOND);
    }
    let history = redis.call("LATENCY HISTORY command");
    let seconds = history.items().iter().map(|spike| spike.items()[0].integer().unwrap());
    assert!(seconds.take(2).eq([1000, 1001]), "{history}");
    assert!(redis.call("LATENCY LATEST").items()[0].items()[0].is("command"));
    assert!(redis.call("LATENCY GRAPH command").text().starts_with("command - high "));
    assert!(redis.call("LATENCY DOCTOR").text().starts_with("command: "));
    let histogram = redis.call("LATENCY HISTOGRAM DEBUG");
    assert_eq!(histogram.field("debug").unwrap().field("calls"), Some(&Frame::Integer(4)));
    assert_eq!(redis.call("LATENCY RESET command"), Frame::Integer(1));
}

#[test]
fn the_figures_of_a_dashboard_follow_what_clients_do() {
    let fake = frozen().start();
    let (mut redis, mut blocked) = (client(&fake), Wire::to(&fake));
    fake.store().string("page").set(vec![b'x'; 100_000]).unwrap();
    fake.store().string("empty").set("").unwrap();
    for line in ["RPUSH list a b c", "WATCH a b", r#"EVAL "return 1" 0"#] {
        redis.call(line);
    }
    blocked.send("BLPOP x y z 1000\r\n");
    await_blocked(fake.store(), 1);
    let fields = [
        ("watching_clients", "1"),
        ("total_watched_keys", "2"),
        ("total_blocking_keys", "3"),
        ("clients_in_timeout_table", "1"),
        ("number_of_cached_scripts", "1"),
        ("db0_distrib_strings_sizes", "0=1,64K=1"),
        ("db0_distrib_lists_items", "2=1"),
    ];
    check_info(fake.store(), &fields);

    redis.call("CONFIG RESETSTAT");
    redis.call("GET page");
    redis.call("FLUSHALL");
    let figure = |field| info(fake.store(), field).unwrap().parse::<u64>().unwrap();
    assert_eq!(figure("total_net_input_bytes"), 41);
    assert!((100_000..100_100).contains(&figure("total_net_output_bytes")));
    assert!(figure("used_memory") < 100_000 && figure("used_memory_peak") > 100_000);
    assert!(figure("used_memory_lua") > 10_000);
    if cfg!(target_os = "linux") {
        assert!((1 << 20..figure("total_system_memory")).contains(&figure("used_memory_rss")));
    }
    let stats = redis.call("MEMORY STATS");
    assert_eq!(
        stats.field("peak.allocated").unwrap().integer(),
        Some(figure("used_memory_peak") as i64)
    );
}

#[test]
fn a_setting_that_means_nothing_here_is_refused_with_the_reason() {
    let mut redis = Store::new().connect();
    for (line, why) in [
        ("CONFIG SET HZ 100", "algorithms of its own"),
        ("CONFIG SET appendonly yes", "no append-only log, so it must be 'no'"),
        ("CONFIG SET stream-node-max-bytes 1", "so it must be '4096'"),
    ] {
        assert!(error_of(&mut redis, line).ends_with(why), "{line}");
    }
    assert!(!redis.execute(parse("CONFIG SET appendonly NO stream-node-max-bytes 4kb")).is_error());
}

#[test]
fn under_maxmemory_the_write_that_passes_it_is_the_last() {
    let store = Store::new();
    let mut redis = store.connect();
    redis.execute(parse("CONFIG SET maxmemory 100000"));
    let set = |redis: &mut Connection, n: usize| {
        redis.execute(["SET", &n.to_string(), &"x".repeat(1000)])
    };
    let written = (0..200).take_while(|&n| !set(&mut redis, n).is_error()).count();
    let used: usize = info(&store, "used_memory").unwrap().parse().unwrap();
    assert!((100_000..103_000).contains(&used), "{used} bytes in {written} keys");
    redis.execute(["MULTI"]);
    assert!(error_of(&mut redis, "SET a 1").starts_with("OOM "));
    redis.execute(["DISCARD"]);

    redis.execute(parse("CONFIG SET maxmemory-policy allkeys-lru"));
    assert!((200..400).all(|n| !set(&mut redis, n).is_error()));
    assert!(info(&store, "used_memory").unwrap().parse::<usize>().unwrap() <= 100_000);
    store.validate();
}

#[test]
fn time_moves_in_a_script_once_it_is_overdue_and_deadlines_do_not() {
    let script = "redis.call('SET', 'k', 'v', 'PX', 1) \
        local function micros() local t = redis.call('TIME') return t[1] * 1e6 + t[2] end \
        local start = micros() while micros() < start + 3000 do end \
        return redis.call('PTTL', 'k')";
    let mut redis = Store::new().connect();
    redis.execute(parse("CONFIG SET busy-reply-threshold 1"));
    assert_eq!(redis.execute(["EVAL", script, "0"]), Reply::Integer(1));
}

#[test]
fn a_trusted_script_still_cannot_start_another() {
    let mut redis = Store::new().connect();
    redis.execute(parse("DEBUG SET-DISABLE-DENY-SCRIPTS 1"));
    for call in ["'EVAL', 'return 1', 0", "'SCRIPT', 'FLUSH'", "'MULTI'", "'SUBSCRIBE', 'a'"] {
        let error = error_of(&mut redis, &format!(r#"EVAL "redis.call({call})" 0"#));
        assert!(error.contains("not allowed from script"), "{error}");
    }
}

#[test]
fn a_full_tracking_table_invalidates_keys() {
    let store = Store::new();
    let mut redis = store.connect();
    for line in
        ["HELLO 3", "CLIENT TRACKING ON", "MGET a b c", "CONFIG SET tracking-table-max-keys 1"]
    {
        redis.execute(parse(line));
    }
    assert_eq!(std::iter::from_fn(|| redis.try_receive()).count(), 2);
    check_info(&store, &[("tracking_total_keys", "1"), ("tracking_total_items", "1")]);
}

#[test]
fn shutdown_ends_a_busy_script_and_closes_the_port_until_a_restart() {
    let fake = FakeRedis::start();
    let (mut looping, mut operator) = (Wire::to(&fake), client(&fake));
    operator.call("CONFIG SET busy-reply-threshold 1");
    looping.send("EVAL \"redis.call('SET', 'a', 1) while true do end\" 0\r\n");
    let mut ask = |line| {
        operator.queue(&parse(line));
        operator.read().map(|reply| reply.to_string())
    };
    eventually(|| ask("PING").unwrap().starts_with("-BUSY"));
    assert!(ask("SHUTDOWN").unwrap().starts_with("-BUSY"));
    assert_eq!(ask("SHUTDOWN SAVE NOSAVE").unwrap(), "-ERR syntax error");
    assert!(ask("SHUTDOWN NOSAVE").is_err() && !fake.node(0).is_up());
    eventually(|| Client::connect(fake.port()).is_err());

    fake.go_down().end_with_last_save();
    Wire::to(&fake).check("DBSIZE", ":0");
}

#[test]
fn a_write_that_waits_through_a_save_and_then_fails_is_no_change() {
    let fake = frozen().start();
    let mut reader = Wire::to(&fake);
    reader.check("XGROUP CREATE s g $ MKSTREAM", "+OK");
    reader.send("XREADGROUP GROUP g c BLOCK 0 STREAMS s >\r\n");
    await_blocked(fake.store(), 1);
    client(&fake).call("SAVE");
    fake.store().key("s").delete().unwrap();
    reader.expect("-");
    check_info(fake.store(), &[("rdb_changes_since_last_save", "0")]);
}

#[test]
fn a_cluster_refuses_a_snapshot_with_another_database() {
    let folder = tempfile::tempdir().unwrap();
    let builder = frozen().snapshot_file(folder.path().join("dump.rdb"));
    Wire::to(&builder.clone().start()).check("SELECT 5\r\nSET a 1\r\nSAVE", "+OK\r\n+OK\r\n+OK");
    let error = builder.cluster(1).try_start().unwrap_err();
    assert_eq!(error.to_string(), "the snapshot has database 5, and this server's last is 0");
}

#[test]
fn a_monitor_sees_no_password_and_every_word_that_only_looks_like_one() {
    let fake = frozen().start();
    let (mut monitor, mut redis) = (client(&fake), fake.store().connect());
    monitor.call("MONITOR");
    for (line, want) in [
        ("MIGRATE h 1 k 0 5 AUTH pw COPY AUTH2 me pw", "MIGRATE h 1 k 0 5 AUTH * COPY AUTH2 * *"),
        ("MIGRATE h 1 auth 0 5 COPY", "MIGRATE h 1 auth 0 5 COPY"),
        ("MIGRATE h 1 k 0 5 auth pw KEYS auth x", "MIGRATE h 1 k 0 5 auth * KEYS auth x"),
        ("HELLO 2 SETNAME auth AUTH default pw", "HELLO 2 SETNAME auth AUTH * *"),
    ] {
        redis.execute(parse(line));
        let shown = monitor.read().unwrap().text().replace('"', "").replace("(redacted)", "*");
        assert_eq!(shown.split_once("] ").unwrap().1, want);
    }
}
