//! A [`Reply`] as the value that redis-rs would have parsed from it.

use redis::{ErrorKind, RedisResult, Value};

use crate::command::protocol::Protocol;
use crate::command::protocol::resp::write_reply;
use crate::reply::Reply;

/// The deepest that redis-rs's parser goes. A whole reply is at depth 1.
const MAX_DEPTH: usize = 100;

#[inline]
pub(super) fn convert(reply: Reply, depth: usize) -> RedisResult<Value> {
    Ok(match reply {
        _ if depth > MAX_DEPTH => {
            return Err((ErrorKind::Parse, "reply is nested too deeply").into());
        }
        Reply::Status(text) if text == "OK" => Value::Okay,
        Reply::Status(text) if text.is_ascii() => Value::SimpleString(text.to_string()),
        Reply::Integer(number) => Value::Int(number),
        Reply::Bulk(bytes) => Value::BulkString(bytes.into()),
        Reply::Nil | Reply::NilArray => Value::Nil,
        Reply::Double(number) => Value::Double(number),
        Reply::Array(items) => Value::Array(convert_all(items, depth + 1)?),
        Reply::Set(items) => Value::Set(convert_all(items, depth + 1)?),
        Reply::Map(entries) => Value::Map(convert_entries(entries, depth + 1)?),
        other => return through_parser(&other),
    })
}

fn convert_all(items: Vec<Reply>, depth: usize) -> RedisResult<Vec<Value>> {
    let mut values = Vec::with_capacity(items.len());
    for item in items {
        values.push(convert(item, depth)?);
    }
    Ok(values)
}

fn convert_entries(entries: Vec<(Reply, Reply)>, depth: usize) -> RedisResult<Vec<(Value, Value)>> {
    entries
        .into_iter()
        .map(|(key, value)| Ok((convert(key, depth)?, convert(value, depth)?)))
        .collect()
}

/// Only its own parser can make redis-rs's errors, and it knows best for the rare types too.
#[cold]
fn through_parser(reply: &Reply) -> RedisResult<Value> {
    let mut bytes = Vec::new();
    write_reply(&mut bytes, reply, Protocol::Resp3);
    redis::parse_redis_value(&bytes)
}
