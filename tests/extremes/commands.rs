//! The commands.

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

use keyloft::{Limits, Reply, Store};

use crate::specimens::{self, EXTREMES, Encodings, SPECIMENS, Words, mentions, show, start, words};

/// The first few extremes, which are tried in pairs.
const CORNERS: &[&str] = EXTREMES.split_at(5).0;

/// Sizes that are large, but that a limit may just allow.
#[rustfmt::skip]
const LARGE: &[&str] = &[
    "65536", "-65536", "1000000", "-1048576", "-1048577", "-8000000", "16777216", "-16777216",
    "536870911", "536870912", "-536870912", "4294967232", "70368744177663", "281474976710655",
];

/// Commands that use what an extreme may have left behind.
#[rustfmt::skip]
const SEQUELS: &[(&str, &[&str])] = &[
    ("number", &["TTL number", "INCR number"]),
    ("fleeting", &["TTL fleeting", "EXPIRETIME fleeting"]),
    ("text", &["TTL text", "EXPIRETIME text"]),
    ("hash", &["HTTL hash FIELDS 1 a", "HEXPIRETIME hash FIELDS 1 a"]),
    ("zset", &["ZRANGE zset 0 -1 WITHSCORES", "GEOPOS zset a d"]),
    ("once", &["XADD once IDMP p l * f v"]),
    ("stream", &[
        "XADD stream * f v", "XREADGROUP GROUP g c STREAMS stream >", "XAUTOCLAIM stream g e 0 0",
        "XREADGROUP GROUP h c STREAMS stream >", "XINFO STREAM stream FULL", "XINFO GROUPS stream",
    ]),
];

/// Where a command has numbers: the position of the word, and of the digits in it.
fn numbers(command: &Words) -> Vec<(usize, Range<usize>)> {
    let mut found = Vec::new();
    for (at, word) in command.iter().enumerate().filter(|(_, word)| !word.contains(&0)) {
        let mut start = 0;
        for run in word.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
            found.extend(run[0].is_ascii_digit().then_some((at, start..start + run.len())));
            start += run.len();
        }
    }
    found
}

/// The command with each number at each of `values`, and each pair of them at the corners.
fn variants(command: &Words, values: &[&str]) -> Vec<Words> {
    let with = |command: &Words, (at, digits): &(usize, Range<usize>), value: &str| {
        let mut variant = command.clone();
        variant[*at].splice(digits.clone(), value.bytes());
        variant
    };
    let (numbers, mut variants) = (numbers(command), Vec::new());
    for (at, number) in numbers.iter().enumerate() {
        variants.extend(values.iter().map(|value| with(command, number, value)));
        for corner in CORNERS.iter().map(|corner| with(command, number, corner)) {
            for earlier in &numbers[..at] {
                variants.extend(CORNERS.iter().map(|value| with(&corner, earlier, value)));
            }
        }
    }
    variants
}

/// Runs a command on a new store, and returns how long the command itself took.
fn attempt(limits: Limits, command: &Words) -> Duration {
    let (builder, clock) = specimens::builder(limits);
    let store = builder.build();
    let is_config = command[0] == b"CONFIG";
    specimens::furnish(&store, |key| mentions(command, key));
    let (redis, other) = (store.connect(), store.connect());

    let begun = Instant::now();
    let outcome = start(&redis, command.clone());
    let took = begun.elapsed();

    let is_refused = outcome.as_ref().is_ok_and(Reply::is_error);
    if !is_refused && store.stats().bytes < 1 << 20 {
        let sequels = SEQUELS.iter().filter(|(key, _)| mentions(command, key));
        let sequels = sequels.flat_map(|(_, lines)| lines.iter().map(|line| words(line)));
        let fixtures =
            specimens::FIXTURES.iter().filter(|_| is_config).map(|(_, made)| made.clone());
        sequels.chain(fixtures).for_each(|sequel| _ = start(&other, sequel));
        if outcome.is_err() {
            clock.advance(Duration::MAX);
        }
        if store.stats().keys > 0 && limits == Limits::default() {
            specimens::audit(&store);
        }
    }
    took
}

/// Returns the commands that panicked, or took longer than they may.
fn failures(
    limits: Limits,
    commands: impl Iterator<Item = Words>,
    allowed: Duration,
) -> Vec<String> {
    let failure =
        |command| match panic::catch_unwind(AssertUnwindSafe(|| attempt(limits, &command))) {
            Ok(took) => (took > allowed).then(|| format!("{} took {took:?}", show(&command))),
            Err(_) => Some(format!("{} panicked", show(&command))),
        };
    commands.filter_map(failure).collect()
}

fn bend_specimens(limits: Limits, values: &[&str], allowed: Duration) {
    let commands = SPECIMENS.iter().flat_map(|command| variants(command, values));
    let failures = failures(limits, commands, allowed);
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn every_specimen_succeeds_as_it_stands() {
    let need_a_transaction = [words("EXEC"), words("DISCARD")];
    for command in SPECIMENS.iter().filter(|command| !need_a_transaction.contains(command)) {
        let store = specimens::builder(Limits::default()).0.build();
        specimens::furnish(&store, |key| mentions(command, key));
        let reply = start(&store.connect(), command.clone()).ok();
        assert!(!reply.as_ref().is_some_and(Reply::is_error), "{}: {reply:?}", show(command));
        specimens::audit(&store);
    }
}

#[test]
fn extremes_on_small_encodings() {
    bend_specimens(Encodings::Small.limits(), EXTREMES, Duration::MAX);
}

#[test]
fn extremes_on_large_encodings() {
    bend_specimens(Encodings::Large.limits(), CORNERS, Duration::MAX);
}

#[test]
fn too_many_random_picks_are_out_of_range() {
    let store = Store::new();
    specimens::furnish(&store, |_| true);
    for line in ["SRANDMEMBER set", "HRANDFIELD hash", "ZRANDMEMBER zset"] {
        let reply = store.connect().execute(words(&format!("{line} -1048577")));
        assert_eq!(reply, Reply::Error("ERR value is out of range".into()), "{line}");
    }
}

/// This needs no specimen, so it also reaches a command that has none yet.
#[test]
fn every_command_of_the_table_takes_extremes_for_all_its_arguments() {
    let Reply::Array(names) = Store::new().connect().execute(["COMMAND", "LIST"]) else { panic!() };
    assert!(names.len() > 200);
    let mut commands = Vec::new();
    for name in names {
        let Reply::Bulk(name) = name else { panic!("{name:?} is not a name") };
        let name = words(&name.as_str().unwrap().replace('|', " "));
        for (value, count) in
            CORNERS.iter().flat_map(|value| (1..5).map(move |count| (value, count)))
        {
            commands.push([name.clone(), vec![value.as_bytes().to_vec(); count]].concat());
        }
    }
    let store = specimens::builder(Encodings::Small.limits()).0;
    for commands in commands.chunks(CORNERS.len() * 4) {
        let store = store.clone().build();
        commands.iter().for_each(|command| _ = start(&store.connect(), command.clone()));
    }
}

#[test]
#[ignore = "takes up to a gigabyte, and asserts on time"]
fn every_extreme_is_answered_within_two_seconds() {
    let mut large = Encodings::Large.limits();
    large.max_string_bytes = Limits::default().max_string_bytes;
    for limits in [Limits::default(), large] {
        bend_specimens(limits, &[EXTREMES, LARGE].concat(), Duration::from_secs(2));
    }
}
