//! The commands that read back all the data, planned from what keyloft holds.
//!
//! A key that only Redis has shows in `KEYS`, and a field or group in its key's reply.

use crate::episode::Mode;
use crate::support::frame::Frame;
use crate::support::local::Session;
use crate::support::words::Words;
use crate::words;

const DATABASES: usize = 16;

/// Reads every value, deadline, field deadline, encoding and stream group.
pub fn queries(keyloft: &mut Session, mode: Mode) -> Vec<Words> {
    let mut queries = Vec::new();
    for database in 0..DATABASES {
        let (select, keys) = enter(keyloft, database);
        queries.extend([select, words!["KEYS", "*"]]);
        if mode != Mode::LazyExpiry {
            queries.push(words!["DBSIZE"]);
        }
        for key in keys {
            queries.extend([words!["TYPE", key], words!["PEXPIRETIME", key]]);
            queries.push(words!["OBJECT", "ENCODING", key]);
            queries.extend(contents(keyloft, &key));
        }
    }
    queries
}

fn contents(keyloft: &mut Session, key: &[u8]) -> Vec<Words> {
    match ask(keyloft, words!["TYPE", key]).bytes() {
        b"string" => vec![words!["GET", key]],
        b"list" => vec![words!["LLEN", key], words!["LRANGE", key, "0", "-1"]],
        b"set" => vec![words!["SCARD", key], words!["SMEMBERS", key]],
        b"zset" => vec![words!["ZCARD", key], words!["ZRANGE", key, "0", "-1", "WITHSCORES"]],
        b"hash" => {
            let fields = strings(ask(keyloft, words!["HKEYS", key]));
            let mut deadlines = words!["HPEXPIRETIME", key, "FIELDS", fields.len().to_string()];
            deadlines.extend(fields);
            vec![words!["HLEN", key], words!["HGETALL", key], deadlines]
        }
        _ => vec![words!["XINFO", "STREAM", key, "FULL", "COUNT", "0"]],
    }
}

/// Touches every field and, unless they are meant to linger, every key, so that Redis drops those
/// that have expired by `until_ms`. A key that is due just then never lingers.
pub fn sweep(keyloft: &mut Session, mode: Mode, until_ms: u64) -> Vec<Words> {
    let mut touches = Vec::new();
    for database in 0..DATABASES {
        let (select, keys) = enter(keyloft, database);
        touches.extend((!keys.is_empty()).then_some(select));
        for key in keys {
            if ask(keyloft, words!["TYPE", key]).is("hash") {
                let fields = strings(ask(keyloft, words!["HKEYS", key]));
                touches.push([words!["HMGET", key], fields].concat());
            } else if mode != Mode::LazyExpiry
                || ask(keyloft, words!["PEXPIRETIME", key]) == Frame::Integer(until_ms as i64)
            {
                touches.push(words!["EXISTS", key]);
            }
        }
    }
    touches
}

/// Selects a database, and returns the command that does so and the keys there.
fn enter(keyloft: &mut Session, database: usize) -> (Words, Words) {
    let select = words!["SELECT", database.to_string()];
    keyloft.send(&select);
    (select, strings(ask(keyloft, words!["KEYS", "*"])))
}

fn ask(keyloft: &mut Session, words: Words) -> Frame {
    keyloft.send(&words).remove(0)
}

fn strings(reply: Frame) -> Words {
    reply.sorted(1).items().iter().map(|item| item.bytes().to_vec()).collect()
}
