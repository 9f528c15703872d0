//! Sentinels: discovery, and a failover that clients hear of.

use keyloft::FakeRedis;
use keyloft::fake::Node;

use super::talk::Talk;

const WHERE: &str = "SENTINEL GET-MASTER-ADDR-BY-NAME orders";

fn address(node: Node<'_>) -> String {
    format!(r#"["127.0.0.1", "{}"]"#, node.port())
}

#[test]
fn a_sentinel_has_its_own_commands_channels_and_password() {
    let fake =
        FakeRedis::builder().sentinel("orders").password("data").sentinel_password("watch").start();
    let mut sentinel = Talk::to(fake.sentinels()[0]);
    sentinel
        .finds(WHERE, "-NOAUTH")
        .finds("AUTH data", "-WRONGPASS")
        .check("AUTH watch", "+OK")
        .check(WHERE, &address(fake.node(0)))
        .check("SENTINEL GET-MASTER-ADDR-BY-NAME other", "nil-array")
        .finds("SENTINEL REPLICAS orders", &fake.node(1).address().to_string())
        .finds("SENTINEL SENTINELS orders", &fake.sentinels()[2].port().to_string())
        .finds("SENTINEL REMOVE orders", "-ERR keyloft does not support SENTINEL REMOVE")
        .finds("GET a", "-ERR unknown command 'GET'")
        .finds("PSUBSCRIBE *", "psubscribe");
    assert_eq!(fake.store().publish("news", "hello"), Ok(0));
    sentinel.heard_nothing();
    Talk::to(fake.node(0))
        .check("AUTH data", "+OK")
        .finds(WHERE, "-ERR unknown command 'SENTINEL'");
}

#[test]
fn every_sentinel_announces_a_failover_and_the_clients_are_dropped() {
    let fake = FakeRedis::builder().sentinel("orders").replicas(2).start();
    let mut listeners: Vec<_> = fake.sentinels().into_iter().map(Talk::to).collect();
    listeners.iter_mut().for_each(|listener| _ = listener.ask("SUBSCRIBE +switch-master"));
    let mut clients: Vec<_> = fake.nodes().into_iter().map(Talk::to).collect();
    clients.iter_mut().for_each(|client| _ = client.heard_nothing());

    let mut sentinel = Talk::to(fake.sentinels()[1]);
    sentinel.check("SENTINEL FAILOVER orders", "+OK").check(WHERE, &address(fake.node(1)));
    let switch =
        format!("orders 127.0.0.1 {} 127.0.0.1 {}", fake.node(0).port(), fake.node(1).port());
    for listener in &mut listeners {
        assert_eq!(listener.next(), format!(r#"["message", "+switch-master", "{switch}"]"#));
    }
    assert!(clients.iter_mut().all(|client| client.next() == "closed"));
    Talk::to(fake.node(0)).finds("SET a 1", "-READONLY");
    Talk::to(fake.node(1)).check("SET a 1", "+OK").check("WAIT 2 0", "2");
}

#[test]
fn a_failover_waits_for_a_quorum_of_sentinels() {
    let fake = FakeRedis::builder().sentinel("orders").start();
    let [mut sentinel, mut listener] = [2, 2].map(|index| Talk::to(fake.node(index)));
    let (second, _third) = (fake.node(3).go_down(), fake.node(4).go_down());
    listener.ask("PSUBSCRIBE ?sdown");

    let outage = fake.node(0).go_down();
    assert!(listener.next().contains(r#""+sdown", "master orders 127.0.0.1"#));
    sentinel
        .check(WHERE, &address(fake.node(0)))
        .finds("SENTINEL MASTER orders", "s_down,master,disconnected")
        .finds("SENTINEL CKQUORUM orders", "-NOQUORUM 1 usable Sentinels.");

    second.end();
    assert!(listener.next().contains(r#""-sdown", "sentinel "#));
    sentinel
        .check(WHERE, &address(fake.node(1)))
        .finds("SENTINEL REPLICAS orders", "s_down,slave,disconnected")
        .finds("SENTINEL FAILOVER orders", "-NOGOODSLAVE");

    outage.end();
    assert!(listener.next().contains(r#""-sdown", "slave "#));
    Talk::to(fake.node(0)).finds("ROLE", "slave");
}

#[test]
fn every_node_acts_as_the_version_and_has_the_users() {
    let fake = FakeRedis::builder().sentinel("orders").version(keyloft::fake::Version::Redis6_2);
    let fake = fake.user("reader", ["on", ">secret", "~*", "+get"]).start();
    Talk::to(fake.sentinels()[0])
        .finds("INFO server", "redis_version:6.2.")
        .check(WHERE, &address(fake.node(0)))
        .check("ACL USERS", r#"["default"]"#);
    Talk::to(fake.node(0))
        .check("ACL DELUSER reader", "1")
        .finds("LMPOP 1 a LEFT", "unknown command");
    Talk::to(fake.node(1))
        .check("AUTH reader secret", "+OK")
        .check("GET a", "nil")
        .finds("DEL a", "-NOPERM");
}
