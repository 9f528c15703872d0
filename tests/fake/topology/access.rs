//! The builder's version and users, on every node.

use keyloft::fake::{FakeRedis, Version};

use super::talk::Talk;

#[test]
fn every_node_has_the_version_and_the_users() {
    let builder = FakeRedis::builder().version(Version::Redis7_0).cluster(2).replicas(1);
    let fake = builder.user("app", ["on", ">p", "~app:*", "+@all"]).login("app", "p").start();
    assert_eq!(fake.nodes().len(), 4);
    for node in fake.nodes() {
        let mut talk = Talk::to(node);
        talk.finds("PING", "NOAUTH").finds("HELLO 2 AUTH app p", r#""version", "7.0."#);
        talk.finds("GET other", "NOPERM").finds("CLUSTER MYSHARDID", "unknown subcommand");
        talk.finds("EVAL \"return redis.REDIS_VERSION\" 0", "7.0.");
    }
}

#[test]
fn a_change_to_a_user_stays_on_its_node() {
    let fake = FakeRedis::builder().cluster(2).start();
    let [mut first, mut second] = [0, 1].map(|index| Talk::to(fake.node(index)));
    first.check("ACL SETUSER default -ping", "+OK").finds("PING", "NOPERM");
    second.check("PING", "+PONG");
}

#[test]
fn a_sentinel_has_its_version_s_commands_and_rules_about_them() {
    const ASK: &str = "SENTINEL GET-PRIMARY-ADDR-BY-NAME main";
    let fake = FakeRedis::builder().sentinel("main").start();
    Talk::to(fake.sentinels()[0]).finds(ASK, "unknown subcommand");
    Talk::to(fake.primary()).finds("ACL SETUSER app +sentinel", "Unknown command");

    let fake = FakeRedis::builder().sentinel("main").version(Version::Valkey8_0).start();
    let mut talk = Talk::to(fake.sentinels()[0]);
    talk.finds(ASK, &fake.primary().port().to_string());
    talk.check("ACL SETUSER app on >p +sentinel|primaries", "+OK").check("AUTH app p", "+OK");
    talk.finds("SENTINEL PRIMARIES", "main").finds(ASK, "NOPERM");
}
