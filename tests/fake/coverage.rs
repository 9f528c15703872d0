//! Every command, `INFO` field and setting of a live Redis is in the fake, or else
//! `docs/compatibility.md` says why not.

use std::collections::BTreeSet;

use keyloft::{FakeRedis, Store};

use crate::support::client::Client;
use crate::support::frame::Frame;
use crate::support::redis::Redis;

const PAGE: &str = include_str!("../../docs/compatibility.md");

type Names = BTreeSet<String>;

/// The glob patterns in the first column of the table under a heading.
fn listed_under(heading: &str) -> Vec<String> {
    let (_, rest) = PAGE.split_once(heading).expect("the page has the heading");
    let rows = rest.lines().skip(1).take_while(|line| !line.starts_with('#'));
    let cells = rows.filter_map(|line| line.strip_prefix('|')?.split('|').next());
    let patterns = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    patterns.map(|pattern| pattern.to_lowercase().replace(' ', "|")).collect()
}

/// Compares what `ask` gets from each server. Returns what the fake lacks.
fn check(heading: &str, ask: fn(&mut Client) -> Names) -> Names {
    let (mut redis, fake) = (Redis::start_with_real_clock(), FakeRedis::start());
    let (theirs, ours) = (ask(&mut redis.control), ask(&mut Client::connect(fake.port()).unwrap()));
    let missing: Names = theirs.difference(&ours).cloned().collect();

    // A store serves as the matcher of patterns.
    let (names, mut listed) = (Store::new(), Names::new());
    theirs.iter().for_each(|name| names.string(name).set(1).unwrap());
    for pattern in listed_under(heading) {
        let found = names.keys(&pattern).unwrap();
        assert!(!found.is_empty(), "the page lists {pattern}, which Redis does not have");
        listed.extend(found.iter().map(ToString::to_string));
    }
    let (unlisted, present) = (&missing - &listed, &listed - &missing);
    assert!(
        unlisted.is_empty(),
        "the fake lacks these, and the page gives no reason: {unlisted:?}"
    );
    assert!(present.is_empty(), "the page lists these, but the fake has them: {present:?}");
    missing
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn every_command_is_implemented_or_listed() {
    check("### Commands left out", |server| {
        server.call("COMMAND LIST").items().iter().map(|name| name.text().to_lowercase()).collect()
    });
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn every_field_of_info_is_implemented_or_listed() {
    check("### Fields of INFO left out", |server| {
        // Some fields are there only for the types and commands that are in use.
        let setup = "SET a 1;RPUSH b 1;SADD c 1;ZADD d 1 1;HSET e 1 1;INFO;CONFIG RESETSTAT;PING";
        setup.split(';').for_each(|line| _ = server.call(line));
        let info = server.call("INFO everything").text();
        let names = info.lines().filter_map(|line| Some(line.split_once(':')?.0.to_owned()));
        names.collect()
    });
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn every_setting_is_implemented_or_refused_with_a_listed_reason() {
    let missing = check("### Settings left out", |server| {
        server.call("CONFIG GET *").items().iter().step_by(2).map(Frame::text).collect()
    });
    let mut redis = Store::new().connect();
    for name in missing {
        let reply = format!("{:?}", redis.execute(["CONFIG", "SET", &name, "1"]));
        assert!(reply.contains(") - keyloft"), "{name}: {reply}");
    }
}
