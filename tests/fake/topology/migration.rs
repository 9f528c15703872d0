//! What clients meet when a slot moves.

use keyloft::fake::key_slot;

use super::talk::Talk;
use super::{cluster, redirect};

const TRY_AGAIN: &str = "-TRYAGAIN Multiple keys request during rehashing of slot";

#[test]
fn a_moved_slot_takes_its_keys_and_sends_away_whoever_waits_for_it() {
    let fake = cluster(1);
    let (old, new) = (fake.node(0), fake.node(1));
    let moved = redirect("MOVED", "b", new);
    let (mut popper, mut bystander) =
        (Talk::blocked(old, "BLPOP {b}q 0"), Talk::blocked(old, "BLPOP f 0"));
    let [mut subscriber, mut on_replica, mut tracker, mut buyer] =
        [0, 3, 0, 0].map(|index| Talk::to(fake.node(index)));
    subscriber.ask("SSUBSCRIBE b");
    on_replica.ask("SSUBSCRIBE b");
    buyer.check("SET b 1", "+OK").check("MULTI", "+OK").check("INCR b", "+QUEUED");
    tracker.finds("HELLO 3", "cluster").check("CLIENT TRACKING ON", "+OK").check("GET b", r#""1""#);

    fake.move_slot(key_slot("b"), new);
    assert_eq!(popper.next(), moved);
    assert_eq!(tracker.next(), r#"push["invalidate", ["b"]]"#);
    buyer.check("EXEC", &moved).check("DISCARD", "-ERR DISCARD without MULTI").check("DBSIZE", "0");
    for talk in [&mut subscriber, &mut on_replica] {
        assert_eq!(talk.next(), r#"["sunsubscribe", "b", 0]"#);
        talk.check("SSUBSCRIBE b", &moved).check("GET b", &moved);
    }
    Talk::to(new).check("GET b", r#""1""#).check("RPUSH {b}q job", "1").check("LLEN {b}q", "1");
    Talk::to(old).check("RPUSH f job", "1");
    assert_eq!(bystander.next(), r#"["f", "job"]"#);
}

#[test]
fn during_a_migration_each_key_is_on_one_node() {
    let fake = cluster(0);
    let (mut old, mut new) = (Talk::to(fake.node(0)), Talk::to(fake.node(1)));
    let (ask, back) = (redirect("ASK", "b", fake.node(1)), redirect("MOVED", "b", fake.node(0)));
    old.check("MSET {b}1 1 {b}2 2", "+OK");
    let mut popper = Talk::blocked(fake.node(0), "BLPOP {b}q 0");

    let migration = fake.migrate_slot(key_slot("b"), fake.node(1));
    migration.move_key("{b}1");
    old.check("GET {b}1", &ask).check("INCR {b}2", "3").check("MGET {b}1 {b}2", TRY_AGAIN);
    new.check("GET {b}1", &back).check("ASKING", "+OK").check("GET {b}1", r#""1""#);
    new.check("GET {b}1", &back).check("ASKING", "+OK").check("MGET {b}1 {b}2", TRY_AGAIN);

    // A new key starts on the new node, out of reach of the client that waits on the old one.
    old.check("RPUSH {b}q job", &ask);
    new.check("ASKING", "+OK").check("RPUSH {b}q job", "1").check("DBSIZE", "2");
    old.check("LLEN {b}q", &ask).check("KEYS *", r#"["{b}2"]"#);

    migration.finish();
    assert_eq!(popper.next(), redirect("MOVED", "b", fake.node(1)));
    new.check("MGET {b}1 {b}2", r#"["1", "3"]"#).check("LLEN {b}q", "1");
}

#[test]
fn a_cancelled_migration_leaves_the_slot_whole() {
    let fake = cluster(0);
    fake.store().string("b").set(1).unwrap();
    let migration = fake.migrate_slot(key_slot("b"), fake.node(1));
    migration.move_key("b");
    migration.cancel();
    Talk::to(fake.node(0)).check("MGET b {b}2", r#"["1", nil]"#);
    Talk::to(fake.node(1)).check("DBSIZE", "0");
}

#[test]
fn a_migration_outlasts_a_failover_at_either_end() {
    let fake = cluster(1);
    let migration = fake.migrate_slot(key_slot("b"), fake.node(1));
    let (source, target) = (fake.node(0).fail_over(), fake.node(1).fail_over());
    Talk::to(source).check("GET b", &redirect("ASK", "b", target));
    migration.finish();
    assert_eq!(fake.node_for("b"), target);
}

#[test]
fn no_write_is_lost_and_no_client_is_stranded_while_a_slot_keeps_moving() {
    let fake = cluster(0);
    std::thread::scope(|threads| {
        let run = |line: &'static str| {
            let (fake, mut done) = (&fake, 0);
            let mut nodes = [0, 1, 2].map(|index| Talk::to(fake.node(index)));
            threads.spawn(move || {
                while done < 200 {
                    let reply = nodes[fake.node_for("b").index()].ask(line);
                    assert_ne!(reply, "closed", "{line}");
                    done += usize::from(!reply.starts_with("-MOVED"));
                }
            })
        };
        let clients = [run("RPUSH b job"), run("BLMOVE b {b}done LEFT LEFT 0")];
        for turn in (0..).take_while(|_| !clients.iter().all(|client| client.is_finished())) {
            fake.move_slot(key_slot("b"), fake.node(turn % 3));
        }
    });
    assert_eq!(fake.store().list("{b}done").len(), Ok(200));
    assert_eq!(fake.store().len(), 1);
}

#[test]
fn a_read_that_races_with_a_move_is_redirected_or_invalidated() {
    let fake = cluster(0);
    fake.store().string("b").set(1).unwrap();
    let mut trackers = [0, 1].map(|index| Talk::to(fake.node(index)));
    for tracker in &mut trackers {
        tracker.finds("HELLO 3", "cluster").check("CLIENT TRACKING ON", "+OK");
    }
    for turn in 0..200 {
        let tracker = &mut trackers[turn % 2];
        tracker.0.queue(&["GET", "b"]);
        tracker.0.flush().unwrap();
        fake.move_slot(key_slot("b"), fake.node((turn + 1) % 2));
        let first = tracker.next();
        if !first.starts_with("-MOVED") {
            let mut both = [first, tracker.next()];
            both.sort();
            assert_eq!(both, [r#""1""#, r#"push["invalidate", ["b"]]"#]);
        }
    }
}
