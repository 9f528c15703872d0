//! The command log.

use keyloft::FakeRedis;
use redis::Commands;

use crate::wire::{Wire, connect};

#[test]
fn the_log_has_each_command_with_its_sender() {
    let fake = FakeRedis::start();
    Wire::to(&fake).check("select 3", "+OK").check(r#"set "a b" "\x00\n""#, "+OK");
    Wire::to(&fake).check("nope", "-ERR unknown command 'nope'");
    let log = fake.commands();
    assert_eq!(log.to_string(), "SELECT 3\nSET \"a b\" \"\\x00\\n\"\nNOPE\n");
    let senders: Vec<_> = log.iter().map(|command| (command.client, command.database)).collect();
    assert_eq!(senders, [(1, 0), (1, 3), (2, 0)]);
    fake.clear_commands();
    assert!(fake.commands().is_empty());
}

#[test]
fn the_log_keeps_the_latest_and_says_what_it_dropped() {
    let fake = FakeRedis::builder().log_capacity(2).start();
    let mut wire = Wire::to(&fake);
    (1..=5).for_each(|n| _ = wire.check(&format!("ECHO {n}"), &format!("$1\r\n{n}")));
    assert_eq!(fake.commands().to_string(), "(3 earlier commands were dropped)\nECHO 4\nECHO 5\n");
}

#[test]
fn the_log_is_bounded_in_bytes_too() {
    let fake = FakeRedis::start();
    let mut redis = connect(&fake);
    fake.clear_commands();
    (0..3).for_each(|key| redis.set(key, "x".repeat(6 << 20)).unwrap());
    let log = fake.commands();
    assert_eq!((log.len(), log.dropped()), (2, 1));
}
