//! A fake's users: declaring them, their file, their log, and clients whose user changes.
//! `tests/commands/acl.txt` has the rules themselves.

use std::io::ErrorKind;
use std::time::Duration;
use std::{fs, thread};

use keyloft::{FakeBuilder, FakeRedis, Reply, Store};
use redis::Commands;

use crate::support::client::Client;
use crate::support::frame::Frame;
use crate::wire::{Wire, await_blocked, connect, info};

const NO_KEY: &str = "-NOPERM No permissions to access a key";

fn with_app(rules: &str) -> FakeBuilder {
    FakeRedis::builder().frozen().user("app", ["on", ">p"].into_iter().chain(rules.split(' ')))
}

fn as_app(fake: &FakeRedis) -> Wire {
    let mut wire = Wire::to(fake);
    wire.check("AUTH app p", "+OK");
    wire
}

#[test]
fn the_url_logs_in_as_a_declared_user() {
    let fake = with_app("~app:* +@all").login("app", "p").start();
    let mut redis = connect(&fake);
    assert_eq!(redis.incr("app:visits", 1), Ok(1));
    assert_eq!(redis.del::<_, ()>("other").unwrap_err().code(), Some("NOPERM"));
    Wire::to(&fake).check("PING", "-NOAUTH Authentication required.");
}

#[test]
fn the_store_s_own_connection_keeps_every_right_until_it_logs_in() {
    let fake = with_app("+ping").user("default", ["off"]).start();
    let mut owner = fake.store().connect();
    assert_eq!(owner.execute(["INCR", "a"]), Reply::Integer(1));
    owner.execute(["ACL", "SETUSER", "app", "+get", "~a"]);
    as_app(&fake).check("GET a", "$1\r\n1");
    owner.execute(["AUTH", "app", "p"]);
    assert!(owner.execute(["INCR", "a"]).is_error());
    owner.execute(["RESET"]);
    assert_eq!(owner.execute(["INCR", "a"]), Reply::Integer(2));
}

#[test]
fn fakes_on_one_store_have_their_own_users() {
    let store = Store::new();
    let closed = FakeRedis::builder().store(store.clone()).password("secret").start();
    let open = FakeRedis::builder().store(store).start();
    let mut trusted = Wire::to(&closed);
    trusted.check("PING", "-NOAUTH Authentication required.").check("AUTH secret", "+OK");
    Wire::to(&open).check("ACL SETUSER default -ping", "+OK");
    trusted.check("PING", "+PONG");
}

#[test]
fn a_wrong_declaration_fails_the_start_and_shows_no_password() {
    let mistakes = [
        (with_app("+other"), "user 'app': Unknown command or category name in ACL: '+other'"),
        (with_app("<hunter2"), "user 'app': The password you are trying to remove"),
        (with_app("(+get"), "user 'app': Unmatched parenthesis"),
        (with_app("+get").user("app", ["on"]), "user 'app': declared twice"),
        (with_app("+get").user("a >hunter2", ["on"]), "a user's name cannot contain"),
        (with_app("+get").acl_file("users.acl"), "users cannot be declared beside an ACL file"),
    ];
    for (builder, start) in mistakes {
        let error = builder.try_start().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        let text = error.to_string();
        assert!(text.starts_with(start) && !text.contains("hunter2"), "{text}");
    }
}

#[test]
fn a_file_is_loaded_whole_or_not_at_all() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let path = folder.path().join("users.acl");
    let builder = FakeRedis::builder().acl_file(&path).password("secret");
    assert!(builder.clone().try_start().unwrap_err().to_string().contains("users.acl"));

    fs::write(&path, "# Ours.\r\n\r\n  user app  ON >p ~a +@all (+get ~b)\r\n").unwrap();
    let fake = builder.start();
    let (mut admin, mut app) = (Wire::to(&fake), as_app(&fake));
    admin.check("PING", "-NOAUTH Authentication required.").check("AUTH secret", "+OK");
    app.check("GET b", "$-1").check("DEL b", NO_KEY);

    admin.check("ACL SETUSER app ~c", "+OK").check("ACL SAVE", "+OK");
    admin.check("ACL SETUSER app resetkeys", "+OK").check("ACL LOAD", "+OK");
    app.check("DEL c", ":0").check("GET b", "$-1");

    fs::write(&path, "user app off\nuser other +nothing\n").unwrap();
    let error = format!("{:?}", fake.store().connect().execute(["ACL", "LOAD"]));
    assert!(error.contains("users.acl:2: user") && error.contains("+nothing"), "{error}");
    app.check("DEL c", ":0");

    fs::write(&path, "").unwrap();
    admin.check("ACL LOAD", "+OK");
    app.expect_closed();
}

#[test]
fn a_login_keeps_the_default_user_off_beside_a_file() {
    let file = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let fake = FakeRedis::builder().acl_file(file.path()).login("app", "p").start();
    as_app(&fake).check("ACL LOAD", "+OK").check("PING", "+PONG");
    Wire::to(&fake).check("PING", "-NOAUTH Authentication required.");
}

#[test]
fn a_blocked_command_is_checked_again_before_it_is_served() {
    let fake = with_app("~jobs +@all").start();
    let mut app = as_app(&fake);
    app.send("BLPOP jobs 0\r\n");
    await_blocked(fake.store(), 1);
    Wire::to(&fake).check("ACL SETUSER app resetkeys", "+OK").check("RPUSH jobs a", ":1");
    app.expect(NO_KEY);
    assert_eq!(fake.store().list("jobs").len(), Ok(1));
}

#[test]
fn the_clients_of_a_deleted_or_killed_user_are_disconnected() {
    for (order, reply) in [("ACL DELUSER app", ":1"), ("CLIENT KILL USER app", ":2")] {
        let fake = with_app("~* +@all").start();
        let (mut idle, mut blocked, mut admin) = (as_app(&fake), as_app(&fake), Wire::to(&fake));
        blocked.send("BLPOP jobs 0\r\n");
        await_blocked(fake.store(), 1);
        admin.check(order, reply).check("RPUSH jobs a", ":1").check("LLEN jobs", ":1");
        idle.expect_closed();
        blocked.expect_closed();
    }
}

#[test]
fn a_subscriber_is_disconnected_when_it_loses_a_channel() {
    let fake = with_app("&a &b +@all").start();
    let [mut on_a, mut on_b] = ["a", "b"].map(|name| {
        let mut wire = as_app(&fake);
        let confirmation = format!("*3\r\n$9\r\nsubscribe\r\n$1\r\n{name}\r\n:1");
        wire.check(&format!("SUBSCRIBE {name}"), &confirmation);
        wire
    });
    Wire::to(&fake).check("ACL SETUSER app resetchannels &b", "+OK");
    on_a.expect_closed();
    on_b.check("PING", "*2\r\n$4\r\npong\r\n$0\r\n");
}

#[test]
fn the_log_groups_equal_refusals_for_a_minute_and_keeps_their_bytes() {
    let fake = with_app("+get +eval").start();
    let (mut app, mut admin) = (as_app(&fake), Client::connect(fake.port()).unwrap());
    for seconds in [60, 61, 0] {
        app.check(r#"GET "a\r\n\x00b""#, NO_KEY);
        fake.advance(Duration::from_secs(seconds));
    }
    app.send("EVAL \"return redis.pcall('TIME')\" 0\r\n").expect("-ERR ACL failure in script");

    let log = admin.call("ACL LOG");
    let gist = |entry: &Frame| {
        let fields = ["count", "reason", "context", "object", "age-seconds"];
        fields.map(|name| entry.field(name).unwrap().to_string()).join(" ")
    };
    let want = [
        r#"1 "command" "lua" "time" "0""#,
        r#"1 "key" "toplevel" "a\x0d\x0a\x00b" "0""#,
        r#"2 "key" "toplevel" "a\x0d\x0a\x00b" "61""#,
    ];
    assert_eq!(Vec::from_iter(log.items().iter().map(gist)), want);
    assert!(log.items()[0].field("client-info").unwrap().text().contains(" user=app "));
    assert_eq!(info(fake.store(), "acl_access_denied_key").unwrap(), "3");

    admin.call("CONFIG SET acllog-max-len 2");
    Wire::to(&fake).send("AUTH app wrong\r\n").expect("-WRONGPASS");
    assert_eq!(admin.call("ACL LOG").items().len(), 2);
}

#[test]
fn a_user_s_name_cannot_forge_a_field_of_the_client_list() {
    let fake = FakeRedis::builder().login("a db=9\n", "p").start();
    let line: String = redis::cmd("CLIENT").arg("INFO").query(&mut connect(&fake)).unwrap();
    assert!(line.contains(r" user=a\x20db=9\x0a "), "{line}");
}

#[test]
fn generated_passwords_do_not_follow_the_seed() {
    let generate = || {
        let fake = FakeRedis::builder().seed(7).start();
        Client::connect(fake.port()).unwrap().call("ACL GENPASS 255").text()
    };
    let password = generate();
    assert!(password.len() == 64 && password.bytes().all(|digit| digit.is_ascii_hexdigit()));
    assert_ne!(password, generate());
}

#[test]
fn too_many_rules_are_refused() {
    let mut redis = Store::new().connect();
    let start = ["ACL", "SETUSER", "app"].map(String::from).into_iter();
    let reply = redis.execute(start.chain((0..100_000).map(|n| format!("&{n}"))));
    assert!(format!("{reply:?}").contains("&10000"), "{reply:?}");
    assert_eq!(redis.execute(["ACL", "GETUSER", "app"]), Reply::Nil);
}

#[test]
fn a_change_reaches_the_clients_that_connect_meanwhile() {
    for _ in 0..50 {
        let store = Store::new();
        let connect = || [(); 20].map(|()| store.connect());
        let clients = thread::scope(|scope| {
            let connecting = scope.spawn(connect);
            store.connect().execute(["ACL", "SETUSER", "default", "-get"]);
            connecting.join().unwrap()
        });
        assert!(clients.into_iter().all(|mut client| client.execute(["GET", "a"]).is_error()));
    }
}
