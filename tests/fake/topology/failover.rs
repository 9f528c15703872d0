//! Nodes that go down, and replicas that take over.

use std::net::TcpStream;

use keyloft::FakeRedis;

use super::talk::Talk;
use super::{cluster, redirect};

const DOWN: &str = "-CLUSTERDOWN The cluster is down";

#[test]
fn a_demoted_primary_drops_its_blocked_clients_and_redirects_the_rest() {
    let fake = cluster(1);
    let (mut popper, mut idle) = (Talk::blocked(fake.node(0), "BLPOP b 0"), Talk::to(fake.node(0)));
    let new = fake.node(0).fail_over();
    assert!(popper.next().starts_with("-UNBLOCKED force unblock"));
    assert_eq!(popper.next(), "closed");
    idle.check("GET b", &redirect("MOVED", "b", new)).finds("ROLE", "slave");
    Talk::to(new).check("RPUSH b job", "1").check("LLEN b", "1");

    idle.check("CLUSTER FAILOVER", "+OK").check("LLEN b", "1");
    assert_eq!(new.primary(), Some(fake.node(0)));
}

#[test]
fn a_primary_that_goes_down_is_replaced_and_comes_back_as_a_replica() {
    let fake = cluster(1);
    let (old, new, mut other) = (fake.node(0), fake.node(3), Talk::to(fake.node(1)));
    let mut client = Talk::to(old);
    let digest = client.check("SET b 1", "+OK").ask(r#"SCRIPT LOAD "return 1""#);

    let outage = old.go_down();
    assert!(client.next() == "closed" && TcpStream::connect(old.address()).is_err());
    other.check("GET b", &redirect("MOVED", "b", new)).check("GET c", "nil");
    other.finds("CLUSTER NODES", &format!("{}@0 master,fail -", old.address()));
    let mut waiter = Talk::blocked(new, "WAIT 1 0");

    outage.end_without_data();
    assert_eq!(waiter.next(), "1");
    other.finds("CLUSTER NODES", &format!("{}@0 slave ", old.address()));
    Talk::to(old)
        .check("ROLE", &format!(r#"["slave", "127.0.0.1", {}, "connected", 0]"#, new.port()))
        .check(&format!("SCRIPT EXISTS {digest}"), "[0]")
        .check("READONLY", "+OK")
        .check("GET b", r#""1""#);
}

#[test]
fn without_a_replica_the_cluster_is_down_until_the_node_is_back() {
    let fake = cluster(0);
    let (mut client, mut popper) =
        (Talk::to(fake.node(0)), Talk::blocked(fake.node(0), "BLPOP f 0"));
    fake.store().string("c").set(1).unwrap();
    client.check("SET b 1", "+OK");

    let outage = fake.node(1).go_down();
    assert_eq!(popper.next(), DOWN);
    client
        .check("GET b", DOWN)
        .check("SPUBLISH b hello", "0")
        .finds("CLUSTER INFO", "cluster_state:fail")
        .check("CONFIG SET cluster-allow-reads-when-down yes", "+OK")
        .check("GET b", r#""1""#)
        .check("DEL b", &format!("{DOWN} and only accepts read commands"))
        .check("CONFIG SET cluster-require-full-coverage no", "+OK")
        .check("INCR b", "2")
        .check("GET c", &redirect("MOVED", "c", fake.node(1)));

    // A minority never serves.
    let second = fake.node(2).go_down();
    client.finds("INCR b", DOWN);
    second.end();
    outage.end_without_data();
    assert_eq!(fake.store().keys("*").unwrap(), ["b"]);
}

#[test]
fn an_outage_of_everything_changes_no_roles() {
    let fake = cluster(1);
    let (whole, one) = (fake.go_down(), fake.node(5).go_down());
    whole.end();
    assert_eq!(
        Vec::from_iter(fake.nodes().iter().map(|node| node.is_up())),
        [true, true, true, true, true, false]
    );
    one.end();
    assert!(fake.nodes().iter().all(|node| node.is_primary() == (node.index() < 3)));
}

#[test]
fn a_failed_cluster_recovers_when_the_last_guard_ends() {
    let fake = cluster(1);
    let (mut client, first, second) =
        (Talk::to(fake.node(0)), fake.fail_cluster(), fake.fail_cluster());
    first.end();
    client.check("GET b", DOWN).check("PING", "+PONG");
    second.end();
    client.check("GET b", "nil");
}

#[test]
fn replicas_without_sentinels_change_roles_only_when_told() {
    let fake = FakeRedis::builder().replicas(2).start();
    let [mut first, mut second] = [0, 1].map(|index| Talk::to(fake.node(index)));
    first.check("SET a 1", "+OK").check("WAIT 2 0", "2").finds("INFO", "connected_slaves:2");
    second.check("GET a", r#""1""#).finds("DEL a", "-READONLY").finds("HELLO", "replica");

    first.check(&format!("FAILOVER TO localhost {}", fake.node(2).port()), "+OK");
    assert_eq!(fake.primary().replicas(), [fake.node(0), fake.node(1)]);

    let outage = fake.node(2).go_down();
    second
        .finds("INFO", "master_link_status:down")
        .check("REPLICAOF NO ONE", "+OK")
        .check("INCR a", "2");
    outage.end();
    let follow = format!("REPLICAOF 127.0.0.1 {}", fake.node(1).port());
    Talk::to(fake.node(2)).check(&follow, "+OK").finds(&follow, "Already connected");
    assert_eq!((fake.primary(), fake.primary().replicas().len()), (fake.node(1), 2));

    second.check("CONFIG SET min-replicas-to-write 2", "+OK").check("INCR a", "3");
    let _outage = fake.node(0).go_down();
    second.finds("INCR a", "-NOREPLICAS").check("GET a", r#""3""#);
}

#[test]
fn a_message_goes_from_a_primary_to_its_replicas_and_not_back() {
    let fake = FakeRedis::builder().replicas(1).start();
    let [mut on_primary, mut on_replica] = [0, 1].map(|index| Talk::to(fake.node(index)));
    on_primary.ask("SUBSCRIBE news");
    on_replica.ask("SUBSCRIBE news");
    Talk::to(fake.node(1)).check("PUBLISH news local", "1");
    Talk::to(fake.node(0)).check("PUBLISH news all", "1");
    assert!(on_primary.next().contains("all"));
    assert!(on_replica.next().contains("local") && on_replica.next().contains("all"));
}

#[test]
fn the_other_nodes_notice_a_shutdown() {
    let watched = FakeRedis::builder().sentinels(1).start();
    for (fake, successor) in [(cluster(1), 3), (watched, 1)] {
        Talk::to(fake.node(0)).check("SHUTDOWN", "closed");
        assert_eq!(fake.primary(), fake.node(successor));
        fake.node(0).go_down().end();
        Talk::to(fake.node(0)).finds("ROLE", "slave");
    }
}
