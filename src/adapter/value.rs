//! A [`Reply`] as the value that redis-rs would have parsed from it.

use redis::{RedisResult, Value};

use crate::command::protocol::Protocol;
use crate::command::protocol::resp::write_reply;
use crate::reply::Reply;

#[inline]
pub(super) fn convert(reply: Reply) -> RedisResult<Value> {
    Ok(match reply {
        Reply::Status(text) if text == "OK" => Value::Okay,
        Reply::Status(text) if text.is_ascii() => Value::SimpleString(text.to_string()),
        Reply::Integer(number) => Value::Int(number),
        Reply::Bulk(bytes) => Value::BulkString(bytes.into()),
        Reply::Nil | Reply::NilArray => Value::Nil,
        Reply::Double(number) => Value::Double(number),
        Reply::Array(items) => Value::Array(convert_all(items)?),
        Reply::Set(items) => Value::Set(convert_all(items)?),
        Reply::Map(entries) => Value::Map(convert_entries(entries)?),
        other => return through_parser(&other),
    })
}

fn convert_all(items: Vec<Reply>) -> RedisResult<Vec<Value>> {
    let mut values = Vec::with_capacity(items.len());
    for item in items {
        values.push(convert(item)?);
    }
    Ok(values)
}

fn convert_entries(entries: Vec<(Reply, Reply)>) -> RedisResult<Vec<(Value, Value)>> {
    entries.into_iter().map(|(key, value)| Ok((convert(key)?, convert(value)?))).collect()
}

/// Only its own parser can make redis-rs's errors, and it knows best for the rare types too.
#[cold]
fn through_parser(reply: &Reply) -> RedisResult<Value> {
    let mut bytes = Vec::new();
    write_reply(&mut bytes, reply, Protocol::Resp3);
    redis::parse_redis_value(&bytes)
}
