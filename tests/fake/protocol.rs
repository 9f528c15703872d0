//! Framing, order and the life of a connection.

use std::net::Shutdown;
use std::sync::{Barrier, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use keyloft::{FakeRedis, Fault};

use crate::wire::{Wire, await_blocked, eventually, info};

#[test]
fn a_pipeline_may_be_split_at_any_byte() {
    let fake = FakeRedis::start();
    let requests = "*3\r\n$3\r\nSET\r\n$1\r\na\r\n$4\r\nx\r\ny\r\n\r\nget \"a\"\n*0\r\nPING\r\n";
    let mut wire = Wire::to(&fake);
    for (head, tail) in (0..requests.len()).map(|at| requests.split_at(at)) {
        wire.send(head);
        Wire::to(&fake).check("PING", "+PONG");
        wire.send(tail).expect("+OK\r\n$4\r\nx\r\ny\r\n+PONG\r\n");
    }
}

#[test]
fn a_client_may_write_everything_before_it_reads() {
    let fake = FakeRedis::start();
    let word = "x".repeat(100_000);
    let bulk = format!("${}\r\n{word}\r\n", word.len());
    let requests = format!("*2\r\n$4\r\nECHO\r\n{bulk}").repeat(200);
    Wire::to(&fake).send(requests).send("QUIT\r\n").expect(&bulk.repeat(200)).expect("+OK\r\n");
}

#[test]
fn a_client_that_stops_sending_still_gets_its_replies() {
    let fake = FakeRedis::start();
    let mut wire = Wire::to(&fake);
    wire.send("PING\r\n".repeat(20_000)).0.shutdown(Shutdown::Write).unwrap();
    wire.expect(&"+PONG\r\n".repeat(20_000)).expect_closed();
}

#[test]
fn a_malformed_frame_closes_that_connection_alone() {
    let fake = FakeRedis::start();
    let mut bystander = Wire::to(&fake);
    let error = "-ERR Protocol error: invalid bulk length\r\n";
    Wire::to(&fake).send("PING\r\n*1\r\n$x\r\n").expect("+PONG\r\n").expect(error).expect_closed();
    Wire::to(&fake).send("*1\r\n$536870913\r\n").expect(error).expect_closed();
    bystander.check("CONFIG SET proto-max-bulk-len 1mb", "+OK");
    Wire::to(&fake).send("*1\r\n$1048577\r\n").expect(error).expect_closed();
    bystander.check("PING", "+PONG");
}

#[test]
fn http_is_dropped_before_its_body_can_run() {
    let fake = FakeRedis::start();
    for head in ["POST / HTTP/1.1\r\n", "PUT / HTTP/1.1\r\nhost: localhost\r\n"] {
        Wire::to(&fake).send(format!("{head}\r\nSET a 1\r\n")).expect_closed();
    }
    assert!(fake.store().is_empty());
}

#[test]
fn nothing_runs_after_quit() {
    let fake = FakeRedis::start();
    Wire::to(&fake).send("QUIT\r\nSET a 1\r\n").expect("+OK\r\n").expect_closed();
    let mut local = fake.store().connect();
    assert!(!local.execute(["QUIT"]).is_error());
    assert!(local.execute(["SET", "a", "1"]).is_error());
    assert!(fake.store().is_empty());
}

#[test]
fn every_type_of_reply_is_spelled_as_redis_spells_it() {
    let fake = FakeRedis::start();
    let (mut resp2, mut resp3) = (Wire::to(&fake), Wire::to(&fake));
    let hello = "%7|$6|server|$5|redis|$7|version|$5|8.8.0|$5|proto|:3|$2|id|:2|$4|mode|\
                 $10|standalone|$4|role|$6|master|$7|modules|*0";
    resp3.check("HELLO 3", &hello.replace('|', "\r\n"));
    let cases = [
        ("double", "$5|3.141", ",3.141"),
        ("null", "$-1", "_"),
        ("true", ":1", "#t"),
        ("set", "*3|:0|:1|:2", "~3|:0|:1|:2"),
        ("map", "*6|:0|:0|:1|:1|:2|:0", "%3|:0|#f|:1|#t|:2|#f"),
        ("verbatim", "$25|This is a verbatim\nstring", "=29|txt:This is a verbatim\nstring"),
        (
            "push",
            "-ERR RESP2 is not supported by this command",
            "$40|Some real reply following the push reply|>2|$16|server-cpu-usage|:42",
        ),
    ];
    for (kind, two, three) in cases {
        resp2.check(&format!("DEBUG PROTOCOL {kind}"), &two.replace('|', "\r\n"));
        resp3.check(&format!("DEBUG PROTOCOL {kind}"), &three.replace('|', "\r\n"));
    }
    resp3.check(
        "DEBUG PROTOCOL attrib",
        "|1\r\n$14\r\nkey-popularity\r\n*2\r\n$7\r\nkey:123\r\n:90",
    );
}

#[test]
fn what_follows_a_blocked_command_waits_for_it() {
    let fake = FakeRedis::start();
    let mut wire = Wire::to(&fake);
    wire.send("PING\r\nBLPOP jobs 0\r\nINCR done\r\n").expect("+PONG\r\n");
    await_blocked(fake.store(), 1);
    assert!(fake.store().is_empty());
    fake.store().list("jobs").push_back("a").unwrap();
    wire.expect("*2\r\n$4\r\njobs\r\n$1\r\na\r\n:1\r\n");
}

#[test]
fn a_blocked_client_that_leaves_takes_no_element() {
    let fake = FakeRedis::start();
    let jobs = fake.store().list("jobs");
    for round in 1..=200 {
        let mut wire = Wire::to(&fake);
        wire.send("BLPOP jobs 0\r\n");
        await_blocked(fake.store(), 1);
        wire.send("PING\r\n".repeat(round % 2));
        // A process that another test is starting may hold a dropped socket open for a moment.
        wire.0.shutdown(std::net::Shutdown::Both).unwrap();
        drop(wire);
        jobs.push_back(round).unwrap();
        eventually(|| info(fake.store(), "connected_clients").unwrap() == "1");
        assert_eq!(jobs.pop_front().unwrap().unwrap(), round.to_string());
    }
}

#[test]
fn advancing_the_clock_times_blocked_commands_out() {
    let fake = FakeRedis::builder().frozen().start();
    let (mut pop, mut wait) = (Wire::to(&fake), Wire::to(&fake));
    pop.send("BLPOP jobs 3600\r\n");
    wait.send("WAIT 1 3600000\r\n");
    await_blocked(fake.store(), 2);
    fake.advance(Duration::from_secs(3600));
    pop.expect("*-1\r\n");
    wait.expect(":0\r\n");
}

#[test]
fn others_are_answered_while_commands_are_stuck() {
    let fake = FakeRedis::start();
    let mut stuck = [Wire::to(&fake), Wire::to(&fake), Wire::to(&fake)];
    let while_locked = fake.store().with_all_locked(|_| {
        stuck.iter_mut().for_each(|wire| _ = wire.send("GET a\r\n"));
        eventually(|| fake.commands().len() == 3);
        Wire::to(&fake).check("PING", "+PONG");
        Ok(())
    });
    while_locked.unwrap();
    stuck.iter_mut().for_each(|wire| _ = wire.expect("$-1\r\n").check("PING", "+PONG"));
}

#[test]
fn dropping_the_fake_closes_its_connections_even_during_a_long_command() {
    let fake = FakeRedis::start();
    let (mut idle, mut blocked, mut busy) = (Wire::to(&fake), Wire::to(&fake), Wire::to(&fake));
    blocked.send("BLPOP jobs 0\r\n");
    await_blocked(fake.store(), 1);
    let ((entered, has_entered), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let released = Mutex::new(released);
    let stall = move |_: &_| entered.send(()).is_ok() && released.lock().unwrap().recv().is_ok();
    fake.inject(Fault::disconnect_before().when(stall)).keep();
    busy.send("SET a 1\r\n");
    has_entered.recv().unwrap();

    let store = fake.store().clone();
    drop(fake);
    idle.expect_closed();
    blocked.expect_closed();
    drop(release);
    busy.expect_closed();
    assert!(store.is_empty());
}

#[test]
fn sixty_four_fakes_run_at_once_and_share_nothing() {
    let all_started = Barrier::new(64);
    thread::scope(|threads| {
        for _ in 0..64 {
            threads.spawn(|| {
                let fake = FakeRedis::builder().try_start();
                all_started.wait();
                Wire::to(&fake.unwrap()).check("INCR visits", ":1");
            });
        }
    });
}

#[test]
fn a_login_is_required_once_it_is_set() {
    const NOAUTH: &str = "-NOAUTH Authentication required.";
    const WRONGPASS: &str = "-WRONGPASS invalid username-password pair or user is disabled.";
    let fake = FakeRedis::builder().password("secret").start();
    let mut wire = Wire::to(&fake);
    wire.check("GET a", NOAUTH).check("AUTH guess", WRONGPASS).check("AUTH app secret", WRONGPASS);
    wire.check("GET", "-ERR wrong number of arguments for 'get' command");
    wire.check("AUTH secret", "+OK").check("GET a", "$-1");
    wire.check("RESET", "+RESET").check("GET a", NOAUTH).check("AUTH default secret", "+OK");
    Wire::to(&fake).send("HELLO 3\r\n").expect("-NOAUTH HELLO must be called");
    Wire::to(&fake).check("*11", "-ERR Protocol error: unauthenticated multibulk length");
    Wire::to(&fake).check("*1\r\n$16385", "-ERR Protocol error: unauthenticated bulk length");
    assert!(!fake.store().connect().execute(["GET", "a"]).is_error());

    let fake = FakeRedis::builder().login("app", "secret").start();
    Wire::to(&fake).check("AUTH secret", WRONGPASS).check("AUTH app secret", "+OK");
}

#[test]
fn a_given_store_cannot_be_given_another_clock() {
    let builder = FakeRedis::builder().store(keyloft::Store::new()).frozen();
    assert_eq!(builder.try_start().unwrap_err().kind(), std::io::ErrorKind::InvalidInput);
}
