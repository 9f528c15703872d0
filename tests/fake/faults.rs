//! Errors, latency, lost connections and outages.

use std::net::TcpStream;
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use keyloft::{FakeRedis, Fault};

use crate::wire::{Wire, await_blocked, connect, eventually, info};

const BROKEN: &str = "-ERR broken";

fn broken() -> Fault {
    Fault::error("ERR broken")
}

#[test]
fn a_fault_counts_the_commands_that_match() {
    let fake = FakeRedis::start();
    let fault = fake.inject(broken().on("incr").after(1).times(2));
    let mut wire = Wire::to(&fake);
    wire.check("INCR a", ":1").check("INCR a", BROKEN).check("PING", "+PONG");
    wire.check("incr a", BROKEN).check("INCR a", ":2").check("INCR a", ":3");
    assert_eq!(fault.hits(), 2);
}

#[test]
fn a_fault_ends_with_its_guard_unless_it_is_kept() {
    let fake = FakeRedis::start();
    let mut wire = Wire::to(&fake);
    drop(fake.inject(broken()));
    wire.check("PING", "+PONG");
    fake.inject(broken()).keep();
    wire.check("PING", BROKEN);
    fake.clear_faults();
    wire.check("PING", "+PONG");
}

#[test]
fn a_key_pattern_matches_keys_and_not_values() {
    let fake = FakeRedis::start();
    let _fault = fake.inject(broken().on_key("session:*"));
    Wire::to(&fake).check("SET a session:1", "+OK").check("MGET a session:1", BROKEN);
}

#[test]
fn handshakes_are_spared_unless_they_are_named() {
    let fake = FakeRedis::builder().password("secret").start();
    let fault = fake.inject(broken().times(1));
    let mut redis = connect(&fake);
    assert_eq!(fault.hits(), 0);
    assert!(redis::cmd("PING").exec(&mut redis).is_err());
    let _fault = fake.inject(broken().on("AUTH"));
    assert!(redis::Client::open(fake.url()).unwrap().get_connection().is_err());
}

#[test]
fn faults_that_overlap_take_turns() {
    let fake = FakeRedis::start();
    let _first = fake.inject(Fault::error("ERR first\r\n+OK").times(1));
    let _second = fake.inject(broken().times(1));
    Wire::to(&fake).check("PING", "-ERR first  +OK").check("PING", BROKEN).check("PING", "+PONG");
}

#[test]
fn an_error_aborts_the_transaction_that_it_falls_in() {
    let fake = FakeRedis::start();
    let _fault = fake.inject(broken().on("INCR"));
    let mut wire = Wire::to(&fake);
    wire.check("MULTI", "+OK").check("SET a 1", "+QUEUED").check("INCR a", BROKEN);
    wire.check("EXEC", "-EXECABORT Transaction discarded because of previous errors.");
    assert!(fake.store().is_empty());
}

#[test]
fn a_connection_drops_before_or_after_its_command_runs() {
    for (fault, keys) in [(Fault::disconnect_before(), 0), (Fault::disconnect_after(), 1)] {
        let fake = FakeRedis::start();
        let _fault = fake.inject(fault.on("INCR"));
        Wire::to(&fake).send("PING\r\nINCR a\r\nSET b 1\r\n").expect("+PONG\r\n").expect_closed();
        assert_eq!(fake.store().len(), keys);
    }
}

#[test]
fn a_lost_reply_of_a_blocked_pop_loses_its_element() {
    let fake = FakeRedis::start();
    let _fault = fake.inject(Fault::disconnect_after());
    let mut wire = Wire::to(&fake);
    wire.send("BLPOP jobs 0\r\n");
    await_blocked(fake.store(), 1);
    fake.store().list("jobs").push_back("a").unwrap();
    wire.expect_closed();
    assert!(fake.store().is_empty());
}

#[test]
fn latency_holds_up_one_connection_alone() {
    let fake = FakeRedis::start();
    let fault = fake.inject(Fault::latency(Duration::MAX).on("SET"));
    let mut slow = Wire::to(&fake);
    slow.send("SET a 1\r\nINCR a\r\n");
    eventually(|| fault.hits() == 1);
    Wire::to(&fake).check("GET a", "$-1");
}

#[test]
fn a_delayed_command_runs_in_order_even_if_its_client_gave_up() {
    let fake = FakeRedis::start();
    let _fault = fake.inject(Fault::latency(Duration::from_millis(2)).on("SET"));
    Wire::to(&fake).send("SET a 1\r\nINCR a\r\n").expect("+OK\r\n:2\r\n").send("SET b 1\r\n");
    eventually(|| fake.store().len() == 2);
    assert_eq!(*fake.commands(), ["SET a 1", "INCR a", "SET b 1"]);
}

#[test]
fn a_panic_in_a_condition_costs_one_connection() {
    let fake = FakeRedis::start();
    let _fault = fake.inject(broken().on("GET").when(|_| panic!("a test's own mistake")));
    Wire::to(&fake).send("GET a\r\n").expect_closed();
    Wire::to(&fake).check("PING", "+PONG");
}

#[test]
fn the_thread_of_a_slow_command_lives_as_long_as_the_fake() {
    thread_local!(static ALIVE: Arc<()> = Arc::default());

    let (fake, gate) = (FakeRedis::start(), Arc::new(Barrier::new(2)));
    let (other_side, (report, reports)) = (Arc::clone(&gate), mpsc::channel());
    let _slow = fake.inject(broken().on("ECHO").when(move |_| {
        report.send(ALIVE.with(Arc::downgrade)).unwrap();
        other_side.wait();
        other_side.wait();
        false
    }));
    let (mut slow, mut other) = (Wire::to(&fake), Wire::to(&fake));
    for _ in 0..5 {
        slow.send("ECHO a\r\n");
        gate.wait();
        other.check("PING", "+PONG");
        gate.wait();
        slow.expect("$1\r\na\r\n").check("PING", "+PONG");
    }
    let threads = Vec::from_iter(reports.try_iter());
    let living = || threads.iter().filter(|thread| thread.strong_count() > 0).count();
    assert_eq!(living(), 5);
    drop(fake);
    eventually(|| living() == 0);
}

#[test]
fn dropping_connections_reaches_those_just_made() {
    let fake = FakeRedis::start();
    for _ in 0..50 {
        let mut wire = Wire::to(&fake);
        fake.drop_connections();
        wire.expect_closed();
    }
    eventually(|| info(fake.store(), "connected_clients").unwrap() == "1");
    Wire::to(&fake).check("PING", "+PONG");
}

#[test]
fn an_outage_lasts_until_every_guard_has_gone() {
    let fake = FakeRedis::start();
    let mut wire = Wire::to(&fake);
    wire.check("SET a 1", "+OK");
    let (first, second) = (fake.go_down(), fake.go_down());
    wire.expect_closed();
    first.end();
    let refusal = TcpStream::connect(fake.address()).unwrap_err();
    assert_eq!(refusal.kind(), std::io::ErrorKind::ConnectionRefused);
    drop(second);
    Wire::to(&fake).check("EXISTS a", ":1");
    fake.go_down().end_without_data();
    Wire::to(&fake).check("EXISTS a", ":0");
}

#[test]
fn an_outage_forgets_scripts_and_loses_functions_only_with_the_data() {
    const SHA: &str = "e0e1f9fabfc9d4800c877a703b823ac0578ff8db";
    const LIBRARY: &str =
        r##""#!lua name=l\nredis.register_function('f', function() return 2 end)""##;
    let fake = FakeRedis::start();
    let mut wire = Wire::to(&fake);
    wire.check("EVAL 'return 1' 0", ":1").check(&format!("EVALSHA {SHA} 0"), ":1");
    wire.check(&format!("FUNCTION LOAD {LIBRARY}"), "$1\r\nl");
    fake.go_down().end();
    Wire::to(&fake)
        .check("FCALL f 0", ":2")
        .send(format!("EVALSHA {SHA} 0\r\n"))
        .expect("-NOSCRIPT");
    fake.go_down().end_without_data();
    Wire::to(&fake).check("FCALL f 0", "-ERR Function not found");
}

#[test]
fn an_outage_ends_a_pause_and_loses_the_data_in_spite_of_it() {
    let fake = FakeRedis::builder().frozen().start();
    let digest = "e0e1f9fabfc9d4800c877a703b823ac0578ff8db";
    Wire::to(&fake)
        .check("SET a 1", "+OK")
        .check("EVAL \"return 1\" 0", ":1")
        .check("CLIENT PAUSE 100000000", "+OK");
    fake.go_down().end_without_data();
    Wire::to(&fake).check("DBSIZE", ":0").check(&format!("SCRIPT EXISTS {digest}"), "*1\r\n:0");
}
