//! All that a server or a store holds, as its commands show it.

use std::collections::BTreeMap;

use redis::{ConnectionLike, FromRedisValue, Value};

use crate::data::{DATABASES, Level};

/// What each key holds, by database and name.
#[derive(Default)]
pub struct Census(BTreeMap<(u8, Vec<u8>), String>);

impl Census {
    /// Looks only at what a server of this `level` can show.
    pub fn take(connection: &mut dyn ConnectionLike, level: Level) -> Self {
        Self::take_ignoring(connection, level, &[])
    }

    /// `ignored` names fields of `XINFO STREAM`.
    pub fn take_ignoring(server: &mut dyn ConnectionLike, level: Level, ignored: &[&str]) -> Self {
        let mut census = Self::default();
        for db in DATABASES {
            crate::call(server, &format!("SELECT {db}"));
            for key in ask::<Vec<Vec<u8>>>(server, "KEYS", b"*", "") {
                let contents = describe(server, &key, level, ignored);
                census.0.insert((db, key), contents);
            }
        }
        crate::call(server, "SELECT 0");
        if level >= Level::Redis70 {
            let libraries: Vec<Value> = ask(server, "FUNCTION", b"LIST", "WITHCODE");
            let mut sources: Vec<_> = libraries
                .iter()
                .map(|all| format!("{:?}", all.as_sequence().unwrap().last()))
                .collect();
            sources.sort();
            census.0.insert((u8::MAX, b"libraries".to_vec()), sources.concat());
        }
        census
    }

    pub fn keys(&self) -> impl Iterator<Item = &(u8, Vec<u8>)> {
        self.0.keys().filter(|(db, _)| *db != u8::MAX)
    }

    #[track_caller]
    pub fn assert_same(&self, other: &Self, what: &str) {
        assert!(self.0.len() > 3, "{what}: there is too little to compare");
        for key @ (db, name) in self.0.keys().chain(other.0.keys()) {
            let [ours, theirs] =
                [self, other].map(|side| side.0.get(key).map_or("absent", |text| text));
            let alike = ours.bytes().zip(theirs.bytes()).take_while(|(a, b)| a == b).count();
            let near = |text: &str| -> String {
                text.bytes().skip(alike.saturating_sub(150)).take(300).map(char::from).collect()
            };
            assert_eq!(
                near(ours),
                near(theirs),
                "{what}: {} in database {db}",
                name.escape_ascii()
            );
        }
    }
}

pub fn ask<T: FromRedisValue>(
    server: &mut dyn ConnectionLike,
    command: &str,
    key: &[u8],
    options: &str,
) -> T {
    let mut words = command.split(' ');
    let mut request = redis::cmd(words.next().unwrap());
    request.arg(words.collect::<Vec<_>>()).arg(key);
    request.arg(options.split_whitespace().collect::<Vec<_>>());
    request.query(server).unwrap_or_else(|error| panic!("{command}: {error}"))
}

fn describe(server: &mut dyn ConnectionLike, key: &[u8], level: Level, ignored: &[&str]) -> String {
    let deadline = match level {
        Level::Redis62 => ask::<i64>(server, "TTL", key, "").signum(),
        _ => ask(server, "PEXPIRETIME", key, ""),
    };
    let kind: String = ask(server, "TYPE", key, "");
    let contents = match &*kind {
        "string" => format!("{:?}", ask::<Value>(server, "GET", key, "")),
        "list" => format!("{:?}", ask::<Value>(server, "LRANGE", key, "0 -1")),
        "set" => {
            let mut members: Vec<Vec<u8>> = ask(server, "SMEMBERS", key, "");
            members.sort();
            format!("{members:?}")
        }
        // Older servers spell scores differently.
        "zset" => {
            format!("{:?}", ask::<Vec<(Vec<u8>, f64)>>(server, "ZRANGE", key, "0 -1 WITHSCORES"))
        }
        "hash" => {
            let fields: BTreeMap<Vec<u8>, Value> = ask(server, "HGETALL", key, "");
            let mut request = redis::cmd("HPEXPIRETIME");
            request.arg(key).arg("FIELDS").arg(fields.len()).arg(fields.keys().collect::<Vec<_>>());
            let deadlines =
                (level >= Level::Valkey9).then(|| request.query::<Vec<i64>>(server).unwrap());
            format!("{fields:?} {deadlines:?}")
        }
        _ => {
            let info = ask(server, "XINFO STREAM", key, "FULL COUNT 0");
            format!("{:?}", without(info, &[ignored, unknown_to(level)].concat()))
        }
    };
    format!("{kind} until {deadline}: {contents}")
}

/// The fields of `XINFO STREAM` that a server lacks, or that only show how it stores entries.
fn unknown_to(level: Level) -> &'static [&'static str] {
    const NAMES: [&str; 15] = [
        "radix-tree-keys",
        "radix-tree-nodes",
        "idmp-duration",
        "idmp-maxsize",
        "pids-tracked",
        "iids-tracked",
        "iids-added",
        "iids-duplicates",
        "nacked-count",
        // This one is not stored, and other servers work it out differently.
        "lag",
        "active-time",
        "max-deleted-entry-id",
        "entries-added",
        "recorded-first-entry-id",
        "entries-read",
    ];
    match level {
        Level::Redis88 => &NAMES[..2],
        Level::Valkey9 => &NAMES[..10],
        Level::Redis70 => &NAMES[..11],
        Level::Redis62 => &NAMES,
    }
}

/// Drops the named fields, and their values, at every depth.
fn without(reply: Value, names: &[&str]) -> Value {
    let Value::Array(items) = reply else { return reply };
    let (mut items, mut kept) = (items.into_iter(), Vec::new());
    while let Some(item) = items.next() {
        match &item {
            Value::BulkString(name) if names.iter().any(|other| name == other.as_bytes()) => {
                items.next();
            }
            _ => kept.push(without(item, names)),
        }
    }
    Value::Array(kept)
}
