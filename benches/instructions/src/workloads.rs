//! The calls that are counted. Stores and orders are seeded, so that the counts repeat.
//!
//! Keys, members and values have 16 bytes. A count includes the loop, and dropping the result.

use std::hint::black_box;
use std::time::Duration;

use keyloft::{Builder, Error, Reply, Store};

use crate::count;

const KEYS: usize = 10_000;
const HOUR: Duration = Duration::from_secs(3600);

/// So many keys, with so many elements each: inside the entry, packed, and large.
const SHAPES: [(usize, usize); 3] = [(600, 5), (50, 60), (1, 3000)];

pub fn run() {
    let names: Vec<_> = (0..2 * KEYS).map(|number| format!("key:{number:012}")).collect();
    let names: Vec<_> = names.iter().map(String::as_bytes).collect();
    let (keys, others) = names.split_at(KEYS);
    strings(keys, others);
    full_cache(keys, others);
    for (key_count, len) in SHAPES {
        let elements = |key| (0..len).map(move |index| Element { key, name: others[index], index });
        let elements: Vec<_> = keys[..key_count].iter().copied().flat_map(elements).collect();
        let orders = [1, 2].map(|seed| shuffled(&elements, seed));
        for family in [hashes, sets, lists, sorted_sets, collection_commands] {
            family(&format!("of {len}"), &orders[0], &orders[1]);
        }
    }
    other_types(keys);
    string_commands(keys);
}

#[derive(Clone, Copy)]
struct Element<'a> {
    key: &'a [u8],
    name: &'a [u8],
    index: usize,
}

impl Element<'_> {
    fn score(self) -> f64 {
        f64::from((self.index as u32).wrapping_mul(0x85eb_ca6b) >> 8)
    }
}

fn shuffled<T: Copy>(items: &[T], seed: u64) -> Vec<T> {
    let mut items = items.to_vec();
    fastrand::Rng::with_seed(seed).shuffle(&mut items);
    items
}

fn seeded() -> Builder {
    Store::builder().seed(1)
}

/// A value whose length the compiler does not know.
fn value() -> &'static [u8] {
    black_box(b"0123456789abcdef")
}

#[inline(always)]
fn keep<T>(result: keyloft::Result<T>) {
    black_box(&result.unwrap());
}

#[inline(always)]
fn keep_reply(reply: Reply) {
    assert!(!matches!(black_box(&reply), Reply::Error(_)));
}

fn strings(keys: &[&[u8]], absent: &[&[u8]]) {
    let (store, value, again) = (seeded().build(), value(), &shuffled(keys, 1));
    count("set, new key", keys, |key| keep(store.string(key).set(value)));
    count("set", again, |key| keep(store.string(key).set(value)));
    count("get", again, |key| keep(store.string(key).get()));
    count("get, miss", absent, |key| keep(store.string(key).get()));
    count("read", again, |key| keep(store.string(key).read(|bytes| bytes[0])));
    let batches: Vec<_> = again.chunks_exact(32).collect();
    count("get_many of 32", &batches, |keys| keep(store.get_many(keys)));
    count("get_or_insert_with, hit", again, |key| {
        keep(store.string(key).get_or_insert_with(|| Ok::<_, Error>(Some(value))));
    });
    count("set, another length", again, |key| keep(store.string(key).set(&value[..9])));
    count("delete", again, |key| keep(store.key(key).delete()));

    let set_with_ttl = |key| keep(store.string(key).set_with_ttl(value, HOUR));
    count("set_with_ttl, new key", keys, set_with_ttl);
    count("set_with_ttl", again, set_with_ttl);
    count("get, with a TTL", again, |key| keep(store.string(key).get()));
    count("expire", again, |key| keep(store.key(key).expire(HOUR)));
    count("delete, with a TTL", again, |key| keep(store.key(key).delete()));

    keys.iter().for_each(|key| keep(store.string(key).set(1000)));
    count("incr_by", again, |key| keep(store.string(key).incr_by(1)));

    let long = black_box(&[b'v'; 1024][..]);
    count("set, 1 KiB", keys, |key| keep(store.string(key).set(long)));
    count("get, 1 KiB", again, |key| keep(store.string(key).get()));
}

fn full_cache(keys: &[&[u8]], others: &[&[u8]]) {
    let (store, value) = (seeded().max_keys(KEYS / 2).build(), value());
    keys.iter().for_each(|key| keep(store.string(key).set(value)));
    let (written, loaded) = others.split_at(KEYS / 2);
    count("full cache: set, new key", written, |key| keep(store.string(key).set(value)));
    count("full cache: get_or_insert_with, miss", loaded, |key| {
        keep(store.string(key).get_or_insert_with(|| Ok::<_, Error>(Some(value))));
    });
    let mut resident = [keys, others].concat();
    resident.retain(|key| store.key(key).exists().unwrap());
    count("full cache: get", &resident, |key| keep(store.string(key).get()));
    count("full cache: set", &resident, |key| keep(store.string(key).set(value)));
}

fn hashes(size: &str, first: &[Element], again: &[Element]) {
    let (store, value) = (seeded().build(), value());
    let row = |call| format!("hash {size}: {call}");
    let insert = |field: Element| keep(store.hash(field.key).insert(field.name, value));
    count(&row("insert, new field"), first, insert);
    count(&row("insert"), again, insert);
    count(&row("get"), again, |field| keep(store.hash(field.key).get(field.name)));
    count(&row("entries"), &again[..20], |field| keep(store.hash(field.key).entries()));
    count(&row("remove"), again, |field| keep(store.hash(field.key).remove(field.name)));
}

fn sets(size: &str, first: &[Element], again: &[Element]) {
    let store = seeded().build();
    let row = |call| format!("set {size}: {call}");
    count(&row("insert"), first, |member| keep(store.set(member.key).insert(member.name)));
    count(&row("contains"), again, |member| keep(store.set(member.key).contains(member.name)));
    count(&row("intersection"), &again[..20], |member| {
        keep(store.set(member.key).intersection([first[0].key]));
    });
    count(&row("remove"), again, |member| keep(store.set(member.key).remove(member.name)));
}

fn lists(size: &str, first: &[Element], again: &[Element]) {
    let store = seeded().build();
    let row = |call| format!("list {size}: {call}");
    count(&row("push_back"), first, |item| keep(store.list(item.key).push_back(item.name)));
    count(&row("get"), again, |item| keep(store.list(item.key).get(item.index)));
    count(&row("range to 100"), &again[..100], |item| keep(store.list(item.key).range(..100)));
    count(&row("pop_front"), again, |item| keep(store.list(item.key).pop_front()));
}

fn sorted_sets(size: &str, first: &[Element], again: &[Element]) {
    let store = seeded().build();
    let row = |call| format!("zset {size}: {call}");
    count(&row("insert"), first, |m| keep(store.zset(m.key).insert(m.name, m.score())));
    count(&row("score"), again, |m| keep(store.zset(m.key).score(m.name)));
    count(&row("rank"), again, |m| keep(store.zset(m.key).rank(m.name)));
    count(&row("incr_by"), again, |m| keep(store.zset(m.key).incr_by(m.name, m.score() / 16.0)));
    count(&row("range to 100"), &again[..100], |m| keep(store.zset(m.key).range(..100)));
    count(&row("remove"), again, |m| keep(store.zset(m.key).remove(m.name)));
}

fn other_types(keys: &[&[u8]]) {
    let (store, value) = (seeded().build(), value());
    let offsets: Vec<_> = (0..3000).map(|number| number * 7919 % 24_000).collect();
    count("bitmap: set", &offsets, |offset| keep(store.bitmap("bits").set(offset, true)));
    count("bitmap: count_ones", &offsets[..100], |_| keep(store.bitmap("bits").count_ones()));
    count("hyperloglog: insert", keys, |key| keep(store.hyperloglog("seen").insert(key)));
    count("queue: push_back and pop_front", &offsets, |_| {
        keep(store.list("jobs").push_back(value));
        keep(store.list("jobs").pop_front());
    });
    count("queue: push_back and pop_front of 8", &offsets[..400], |_| {
        (0..8).for_each(|_| keep(store.list("jobs").push_back(value)));
        (0..8).for_each(|_| keep(store.list("jobs").pop_front()));
    });
}

/// Counts `execute` of `template` for each element, with its words in braces filled in.
fn count_command(store: &Store, template: &str, size: &str, elements: &[Element]) {
    let fill = |word: &str, element: &Element| match word {
        "{k}" => element.key.to_vec(),
        "{m}" => element.name.to_vec(),
        "{v}" => value().to_vec(),
        "{score}" => element.score().to_string().into_bytes(),
        word => word.into(),
    };
    let command = |element| template.split(' ').map(|word| fill(word, element)).collect();
    let commands: Vec<Vec<_>> = elements.iter().map(command).collect();
    let mut connection = store.connect();
    let name = format!("execute {template} {size}");
    count(name.trim_end(), &Vec::from_iter(&commands), |command| {
        keep_reply(connection.execute(command));
    });
}

fn string_commands(keys: &[&[u8]]) {
    let store = seeded().build();
    let commands =
        ["SET {k} {v}", "GET {k}", "EXISTS {k}", "SET {k} {v} EX 3600", "DEL {k}", "INCR {k}"];
    let keys: Vec<_> = keys.iter().map(|&key| Element { key, name: key, index: 0 }).collect();
    for command in commands {
        count_command(&store, command, "", &keys);
    }
}

fn collection_commands(size: &str, first: &[Element], again: &[Element]) {
    let families: [&[&str]; 4] = [
        &["HSET {k} {m} {v}", "HGET {k} {m}"],
        &["SADD {k} {m}", "SISMEMBER {k} {m}"],
        &["RPUSH {k} {m}", "LPOP {k}"],
        &["ZADD {k} {score} {m}", "ZSCORE {k} {m}"],
    ];
    for commands in families {
        let store = seeded().build();
        for (command, elements) in commands.iter().zip([first, again]) {
            count_command(&store, command, size, elements);
        }
    }
}
