//! A fake that acts as another version. `tests/differential` asks the real servers the same.

use keyloft::FakeRedis;
use keyloft::fake::Version;
use redis::Commands;

use crate::support::client::Client;
use crate::support::frame::Frame;
use crate::support::versions::{cases, has_error};
use crate::wire::{Wire, connect, info};

fn start(version: Version) -> FakeRedis {
    FakeRedis::builder().version(version).start()
}

#[test]
fn each_version_accepts_what_the_real_one_does() {
    for &version in Version::ALL {
        let fake = start(version);
        for case in cases() {
            let reply = case.play(fake.port());
            assert_eq!(!has_error(&reply), case.suits(version), "{version}: {case:?}: {reply}");
        }
    }
}

#[test]
fn the_version_shows_wherever_a_client_looks() {
    const SCRIPT: &str = "EVAL \"return {redis.REDIS_VERSION, redis.VALKEY_VERSION_NUM}\" 0";
    let versions = [
        (Version::Redis6_2, "redis", "6.2.6", "[]"),
        (Version::Redis7_4, "redis", "7.4.7", r#"["7.4.7"]"#),
        (Version::Valkey8_1, "valkey", "7.2.4", r#"["7.2.4", 524545]"#),
    ];
    for (version, server, as_redis, in_script) in versions {
        let fake = start(version);
        let mut client = Client::connect(fake.port()).unwrap();
        let hello = client.call("HELLO");
        assert!(hello.field("server").unwrap().is(server), "{hello}");
        assert!(hello.field("version").unwrap().is(version.number()), "{hello}");
        assert_eq!(info(fake.store(), "redis_version").unwrap(), as_redis);
        let as_valkey = (server == "valkey").then(|| version.number().to_owned());
        assert_eq!(info(fake.store(), "valkey_version"), as_valkey);
        assert_eq!(client.call(SCRIPT).to_string(), in_script);
        let has_field_expiry = client.call("COMMAND INFO hexpire").items() != [Frame::Nil];
        assert_eq!(has_field_expiry, version == Version::Redis7_4);
    }
}

#[test]
fn a_refused_command_changes_nothing() {
    let fake = start(Version::Redis7_2);
    let mut wire = Wire::to(&fake);
    wire.check("SET a 1", "+OK").check("SET a 2 IFEQ 1", "-ERR syntax error");
    wire.check("MULTI", "+OK").check("DEL a", "+QUEUED");
    wire.check("DELEX a", "-ERR unknown command 'DELEX', with args beginning with: 'a' ");
    wire.check("EXEC", "-EXECABORT Transaction discarded because of previous errors.");
    assert_eq!(connect(&fake).get("a"), Ok(1));
    assert!(fake.store().connect().execute(["DELEX", "a"]).is_error());
}

#[test]
fn the_oldest_version_stays_up_for_the_later_options_of_shutdown() {
    let fake = start(Version::Redis6_2);
    let mut wire = Wire::to(&fake);
    for options in ["NOW", "FORCE", "ABORT", "NOSAVE NOSAVE"] {
        wire.check(&format!("SHUTDOWN {options}"), "-ERR syntax error");
    }
    wire.check("PING", "+PONG");
}

#[test]
fn what_only_the_real_valkey_has_is_refused_as_unsupported() {
    let fake = start(Version::Valkey9_1);
    let mut redis = fake.store().connect();
    for line in [
        "GEOSEARCH g BYPOLYGON 3 0 0 0 1 1 1",
        "COMMANDLOG LEN large-reply",
        "CLIENT LIST FLAGS N",
        "ACL SETUSER u db=1",
    ] {
        let reply = format!("{:?}", redis.execute(line.split(' ')));
        assert!(reply.contains("keyloft does not support"), "{line}: {reply}");
    }
}

#[test]
fn a_store_that_is_served_again_takes_on_the_new_version() {
    let store = keyloft::Store::new();
    for version in [Version::Redis7_0, Version::Redis8_0] {
        let fake = FakeRedis::builder().store(store.clone()).version(version).start();
        let mut client = Client::connect(fake.port()).unwrap();
        assert!(client.call("EVAL \"return redis.REDIS_VERSION\" 0").is(version.number()));
    }
}
