//! Each node of a cluster is a server of its own.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::time::Duration;

use keyloft::{FakeRedis, Fault, Store};

use super::talk::Talk;
use super::{cluster, redirect};

#[test]
fn the_slots_are_dealt_evenly_and_every_node_says_so() {
    for primaries in [1, 2, 3, 7] {
        let fake = FakeRedis::builder().cluster(primaries).start();
        let mut next = 0;
        for node in fake.nodes() {
            let [slots] = &node.slots()[..] else { panic!("{node:?} has several ranges") };
            assert!(*slots.start() == next && slots.len().abs_diff(16384 / primaries) <= 1);
            next = slots.end() + 1;
            let entry =
                format!(r#"[{}, {}, ["127.0.0.1", {}, "#, slots.start(), slots.end(), node.port());
            Talk::to(fake.node(0)).finds("CLUSTER SLOTS", &entry);
            Talk::to(node)
                .finds("CLUSTER NODES", &format!("{}@0 myself,master", node.address()))
                .finds("CLUSTER INFO", "cluster_state:ok")
                .finds("INFO", &format!("tcp_port:{}", node.port()))
                .finds("INFO", "redis_mode:cluster")
                .finds("CONFIG GET port", &node.port().to_string());
        }
        assert_eq!(next, 16384);
    }
}

#[test]
fn a_node_counts_lists_and_flushes_only_its_own_keys() {
    let fake = cluster(1);
    let names: Vec<_> = (0..300).map(|number| format!("key:{number}")).collect();
    names.iter().for_each(|name| fake.store().string(name).set(1).unwrap());
    for node in fake.nodes() {
        let primary = node.primary().unwrap_or(node);
        let own = names.iter().filter(|name| fake.node_for(name) == primary);
        let (own, mut talk): (BTreeSet<_>, _) = (own.cloned().collect(), Talk::to(node));
        talk.check("DBSIZE", &own.len().to_string());
        talk.finds("INFO keyspace", &format!("db0:keys={},", own.len()));
        assert_eq!(
            BTreeSet::from_iter(talk.0.call("KEYS *").items().iter().map(|it| it.text())),
            own
        );
        assert!((0..50).all(|_| own.contains(&talk.0.call("RANDOMKEY").text())));
        let (mut scanned, mut cursor) = (BTreeSet::new(), String::new());
        while cursor != "0" {
            let page = talk.0.call(&format!("SCAN 0{cursor}"));
            scanned.extend(page.items()[1].items().iter().map(|it| it.text()));
            cursor = page.items()[0].text();
        }
        assert_eq!(scanned, own);
    }
    Talk::to(fake.node(1)).check("FLUSHALL", "+OK").check("RANDOMKEY", "nil");
    let left = names.iter().filter(|name| fake.node_for(name) != fake.node(1)).count();
    assert_eq!(fake.store().len(), left);

    // However few of the keys are its own, it finds one.
    Talk::to(fake.node(1)).check("SET c 1", "+OK").check("RANDOMKEY", r#""c""#);
}

#[test]
fn clients_scripts_functions_and_statistics_are_each_nodes_own() {
    const LOAD: &str = r##"FUNCTION LOAD "#!lua name=lib\nredis.register_function{function_name='one', callback=function() return 1 end, flags={'no-writes'}}""##;
    let fake = cluster(1);
    let [mut first, mut second, mut replica] = [0, 1, 3].map(|index| Talk::to(fake.node(index)));
    let digest = first.ask(r#"SCRIPT LOAD "return 1""#);
    first.check("CLIENT ID", "1").check(LOAD, r#""lib""#).finds("INFO all", "cmdstat_script|load");
    replica.check("FCALL one 0", "1");
    second
        .check("CLIENT ID", "1")
        .check("CLIENT KILL TYPE normal", "0")
        .check(&format!("SCRIPT EXISTS {digest}"), "[0]")
        .check("FCALL one 0", "-ERR Function not found")
        .check(LOAD, r#""lib""#)
        .check("FUNCTION DELETE lib", "+OK");
    assert!(!second.ask("INFO all").contains("cmdstat_script|load"));
    first.check("FCALL one 0", "1");

    // What a test loads into the store, every node has.
    assert!(!fake.store().connect().execute(crate::support::words::parse(LOAD)).is_error());
    second.check("FCALL one 0", "1");
}

#[test]
fn messages_reach_every_node_and_notifications_only_the_keys_shard() {
    let fake = cluster(1);
    fake.store().set_notifications("KEA".parse().unwrap());
    let mut listeners = [0, 3, 1].map(|index| Talk::to(fake.node(index)));
    for listener in &mut listeners {
        listener.ask("SUBSCRIBE news");
        listener.ask("SUBSCRIBE __keyevent@0__:expired");
    }
    Talk::to(fake.node(1))
        .check("PUBSUB NUMSUB news", r#"["news", 1]"#)
        .check("PUBLISH news a", "1");
    Talk::to(fake.node(2)).check("PUBSUB CHANNELS", "[]").check("PUBLISH news b", "0");
    assert_eq!(fake.store().publish("news", "c"), Ok(3));
    for listener in &mut listeners {
        for text in ["a", "b", "c"] {
            assert_eq!(listener.next(), format!(r#"["message", "news", "{text}"]"#));
        }
    }
    fake.store().string("b").set_with_ttl(1, Duration::from_secs(1)).unwrap();
    fake.advance(Duration::from_secs(1));
    let [primary, replica, other] = &mut listeners;
    assert!([primary, replica].iter_mut().all(|talk| talk.next().ends_with(r#"expired", "b"]"#)));
    other.heard_nothing();
}

#[test]
fn a_tracking_client_hears_only_of_its_nodes_keys() {
    let fake = cluster(1);
    let [mut first, mut second, mut replica] = [0, 1, 3].map(|index| Talk::to(fake.node(index)));
    for talk in [&mut first, &mut second, &mut replica] {
        talk.ask("HELLO 3");
    }
    second.check("CLIENT TRACKING ON BCAST", "+OK");
    // The two have the same id, and the writer is still another client.
    replica
        .check("READONLY", "+OK")
        .check("CLIENT TRACKING ON NOLOOP", "+OK")
        .check("GET b", "nil");
    first.check("SET b 1", "+OK");
    assert_eq!(replica.next(), r#"push["invalidate", ["b"]]"#);
    first.check("FLUSHALL", "+OK");
    assert_eq!(replica.next(), r#"push["invalidate", nil]"#);
    second.heard_nothing();
    fake.store().string("c").set(1).unwrap();
    assert_eq!(second.next(), r#"push["invalidate", ["c"]]"#);
}

#[test]
fn a_flush_spoils_only_the_watches_on_its_node() {
    let fake = cluster(0);
    let mut watchers = ["b", "c"].map(|key| {
        let mut talk = Talk::to(fake.node_for(key));
        talk.check(&format!("SET {key} 1"), "+OK").check(&format!("WATCH {key}"), "+OK");
        talk
    });
    Talk::to(fake.node(0)).check("FLUSHDB ASYNC", "+OK");
    let replies = watchers.each_mut().map(|talk| talk.check("MULTI", "+OK").ask("EXEC"));
    assert_eq!(replies, ["nil-array", "[]"]);
}

#[test]
fn a_replica_redirects_all_but_reads_after_readonly() {
    let fake = cluster(1);
    let moved = redirect("MOVED", "b", fake.node(0));
    Talk::to(fake.node(0)).check("SET b 1", "+OK").check("WAIT 1 0", "1");
    Talk::to(fake.node(3))
        .check("GET b", &moved)
        .check("READONLY", "+OK")
        .check("GET b", r#""1""#)
        .check("DEL b", &moved)
        .check("GET a", &redirect("MOVED", "a", fake.node(2)))
        .finds("FLUSHALL", "-READONLY")
        .check("RESET", "+RESET")
        .check("GET b", &moved);
}

#[test]
fn faults_and_the_log_tell_the_nodes_apart() {
    let fake = cluster(0);
    let fault = fake.inject(Fault::error("LOADING wait").on_node(fake.node(1)));
    Talk::to(fake.node(0)).check("GET b", "nil");
    Talk::to(fake.node(1)).finds("CLUSTER SLOTS", "5460").check("GET c", "-LOADING wait");
    assert_eq!(fault.hits(), 1);
    assert_eq!(*fake.node(1).commands().without_handshakes(), ["GET c"]);
    assert_eq!(Vec::from_iter(fake.commands().iter().map(|command| command.node)), [0, 1, 1]);
}

#[test]
fn any_node_saves_the_whole_store() {
    let fake = cluster(0);
    fake.store().string("a").set(1).unwrap();
    Talk::to(fake.node(1)).check("SAVE", "+OK").check("SET c 1", "+OK");
    fake.go_down().end_with_last_save();
    assert_eq!(fake.store().keys("*").unwrap(), ["a"]);
}

#[test]
fn no_command_reaches_a_server_outside_the_topology() {
    let (outside, plain, fake) = (FakeRedis::start(), FakeRedis::start(), cluster(0));
    let (replicated, port) = (FakeRedis::builder().replicas(1).start(), outside.port());
    let refusal = "-ERR keyloft never connects to another server";
    for node in [plain.node(0), replicated.node(0), fake.node(0)] {
        let migrate = format!("MIGRATE 127.0.0.1 {port} b 0 100");
        Talk::to(node).check(&migrate, "+NOKEY").check("SET b 1", "+OK").check(&migrate, refusal);
    }
    for node in [plain.node(0), replicated.node(1)] {
        Talk::to(node).check(&format!("REPLICAOF 127.0.0.1 {port}"), refusal).finds("SYNC", "-ERR");
    }
    Talk::to(fake.node(0)).check(&format!("CLUSTER MEET 127.0.0.1 {port}"), refusal);
    Talk::to(outside.node(0)).finds("INFO stats", r"total_connections_received:1\x0d");
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let builder = FakeRedis::builder;
    let cases = [
        (builder().cluster(0), "at least one primary"),
        (builder().cluster(usize::MAX).replicas(usize::MAX), "at most 256"),
        (builder().cluster(3).sentinels(3), "no sentinels"),
        (builder().sentinel("two words"), "one word"),
        (builder().sentinel_password("secret"), "needs sentinels"),
        (builder().cluster(3).ports([0, 0]), "3 nodes, but 2 ports"),
        (builder().cluster(3).port(65535), "not 3 ports"),
        (builder().cluster(1).store(Store::new().database(1).unwrap()), "only database 0"),
    ];
    for (builder, why) in cases {
        let error = builder.try_start().unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidInput && error.to_string().contains(why),
            "{error}"
        );
    }
}

#[test]
fn slots_that_are_given_up_leave_gaps_in_the_ranges() {
    let fake = cluster(0);
    Talk::to(fake.node(0)).check("CLUSTER DELSLOTS 0 7 8 10 5460 5461 16383", "+OK");
    let ranges = fake.nodes().into_iter().flat_map(|node| node.slots());
    assert_eq!(Vec::from_iter(ranges), [1..=6, 9..=9, 11..=5459, 5462..=10922, 10923..=16382]);
}
