//! Streams, HyperLogLogs, scripts and snapshots, beside Redis's own execution time.

use std::fs;

use keyloft::stream::Start;
use keyloft::{Store, StreamId};

use crate::support::redis::{Redis, snapshot_path};
use crate::support::words::parse;
use crate::{ROUNDS, compare, median, names, time, time_once};

const LIMITER: &str = "local count = redis.call('INCR', KEYS[1]) \
    if count == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end \
    if count > tonumber(ARGV[1]) then return 0 end return 1";

/// Redis's own nanoseconds for each input, which `spell` turns into a call of one command.
fn ask_once<I>(redis: &mut Redis, inputs: &[I], spell: impl Fn(&I) -> String) -> f64 {
    redis.control.call("CONFIG RESETSTAT");
    for inputs in inputs.chunks(1000) {
        inputs.iter().for_each(|input| redis.control.queue(&parse(&spell(input))));
        inputs.iter().for_each(|_| assert!(!redis.control.read().unwrap().is_error()));
    }
    let command = spell(&inputs[0]).split(' ').next().unwrap().to_lowercase();
    let (calls, time) = redis.time_spent_in(&command);
    time.as_nanos() as f64 / calls as f64
}

fn ask<I>(redis: &mut Redis, inputs: &[I], spell: impl Fn(&I) -> String) -> f64 {
    median(ROUNDS, || ask_once(redis, inputs, &spell))
}

pub fn streams(redis: &mut Redis) {
    let (store, values) = (Store::new(), names(5000));
    let stream = store.stream("added");
    let ours = time(&values, |value| stream.add([("name", value), ("value", value)]).unwrap());
    let theirs = ask(redis, &values, |value| format!("XADD added * name {value} value {value}"));
    compare("XADD", ours, theirs);

    let mut numbers: Vec<u64> = (1..=50_000).collect();
    let add = |number: &u64| format!("XADD read {number}-0 name {0} value {0}", values[0]);
    let mut client = store.connect();
    numbers.iter().for_each(|number| assert!(!client.execute(parse(&add(number))).is_error()));
    ask_once(redis, &numbers, add);
    let stream = store.stream("read");

    let group = stream.group("group");
    group.create(Start::Beginning).unwrap();
    redis.control.call("XGROUP CREATE read group 0");
    let (reader, mut rounds) = (group.consumer("reader"), numbers.chunks(5000));
    let ours = time(&values, |_| assert!(group.ack(reader.read(1).unwrap()[0].id).unwrap()));
    let theirs = median(ROUNDS, || {
        let ids = rounds.next().unwrap();
        let read = |_: &_| "XREADGROUP GROUP group reader COUNT 1 STREAMS read >".into();
        ask_once(redis, ids, read) + ask_once(redis, ids, |id| format!("XACK read group {id}-0"))
    });
    compare("XREADGROUP of 1, and XACK", ours, theirs);

    fastrand::Rng::with_seed(1).shuffle(&mut numbers);
    for count in [1, 10, 100] {
        let starts = &numbers[..2000 / count + 100];
        let ours = time(starts, |&ms| stream.range(StreamId::new(ms, 0).., count).unwrap());
        let theirs = ask(redis, starts, |ms| format!("XRANGE read {ms} + COUNT {count}"));
        compare(&format!("XRANGE of {count}"), ours, theirs);
    }
}

pub fn hyperloglogs(redis: &mut Redis) {
    let (store, elements) = (Store::new(), names(5000 * ROUNDS));
    for (form, key_count) in [("sparse", 500), ("dense", 5)] {
        let keys: Vec<_> = (0..key_count).map(|number| format!("{form}:{number}")).collect();
        let calls: Vec<_> = keys.iter().cycle().zip(&elements).collect();
        let (mut our_rounds, mut their_rounds) = (calls.chunks(5000), calls.chunks(5000));
        let ours = median(ROUNDS, || {
            let insert = |&(key, element): &_| store.hyperloglog(key).insert(element).unwrap();
            time_once(our_rounds.next().unwrap(), insert)
        });
        let theirs = median(ROUNDS, || {
            let insert = |(key, element): &_| format!("PFADD {key} {element}");
            ask_once(redis, their_rounds.next().unwrap(), insert)
        });
        compare(&format!("PFADD, {form}"), ours, theirs);

        let calls = &calls[..5000];
        let ours = time(calls, |&(key, _)| store.hyperloglog(key).count().unwrap());
        let theirs = ask(redis, calls, |(key, _)| format!("PFCOUNT {key}"));
        compare(&format!("PFCOUNT, {form}, unchanged since the last"), ours, theirs);

        let pairs: Vec<_> = keys.windows(2).cycle().take(100).collect();
        let ours =
            time(&pairs, |keys| store.hyperloglog(&keys[0]).union_count(&keys[1..]).unwrap());
        let theirs = ask(redis, &pairs, |keys| format!("PFCOUNT {}", keys.join(" ")));
        compare(&format!("PFCOUNT of two, {form}"), ours, theirs);
    }
}

pub fn script(redis: &mut Redis) {
    redis.control.call("FLUSHALL");
    let (mut client, keys) = (Store::new().connect(), names(3000));
    client.execute(["SCRIPT", "LOAD", LIMITER]);
    let sha = redis.control.call(&format!("SCRIPT LOAD \"{LIMITER}\"")).text();
    let ours = time(&keys, |key| {
        assert!(!client.execute(["EVALSHA", &sha, "1", key, "5", "60000"]).is_error());
    });
    let theirs = ask(redis, &keys, |key| format!("EVALSHA {sha} 1 {key} 5 60000"));
    compare("EVALSHA of a rate limiter", ours, theirs);
}

pub fn snapshots(redis: &mut Redis) {
    let (store, keys) = (Store::new(), names(1_000_000));
    let path = snapshot_path(redis.port).with_extension("keyloft");
    redis.control.call("FLUSHALL");
    keys.iter().for_each(|key| store.string(key).set(key).unwrap());
    ask_once(redis, &keys, |key| format!("SET {key} {key}"));

    let ours = median(3, || time_once(&[()], |()| store.save(&path).unwrap()));
    let theirs = median(3, || ask_once(redis, &[()], |()| "SAVE".into()));
    compare("Saving 1M keys", ours, theirs);

    let ours = median(3, || time_once(&[Store::new()], |empty| empty.load(&path).unwrap()));
    let theirs = median(3, || {
        redis.control.call("FLUSHALL");
        ask_once(redis, &[()], |()| "DEBUG RELOAD NOSAVE".into())
    });
    compare("Loading 1M keys", ours, theirs);
    fs::remove_file(path).unwrap();
}
