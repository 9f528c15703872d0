//! [`FromReply`]: replies as Rust values.
//!
//! A client speaks RESP2, but a connection of the user's may speak RESP3, so both are read. Nil
//! reads as nothing: zero, false or empty.

use std::str::FromStr;

pub(crate) use redis::Value as Raw;

use super::errors::error_line;
use crate::error::{Error, Result};
use crate::kind::Kind;
use crate::number;
use crate::reply::Reply;
use crate::stream_id::StreamId;
use crate::value::Value;

pub(crate) trait FromReply: Sized {
    fn from_reply(reply: Raw) -> Result<Self>;
}

#[cold]
pub(crate) fn unexpected(what: &str) -> Error {
    Error::Server(format!("a reply that is not {what}").into())
}

macro_rules! replies {
    ($($type:ty: |$reply:ident| $read:expr;)*) => {$(
        impl FromReply for $type {
            fn from_reply($reply: Raw) -> Result<Self> {
                $read
            }
        }
    )*};
}

replies! {
    Raw: |reply| Ok(reply);
    (): |_reply| Ok(());
    Value: |reply| match reply {
        Raw::BulkString(bytes) => Ok(bytes.into()),
        Raw::SimpleString(text) | Raw::VerbatimString { text, .. } => Ok(text.into()),
        Raw::Nil => Ok(Value::default()),
        _ => Err(unexpected("a string")),
    };
    i64: |reply| match reply {
        Raw::Int(number) => Ok(number),
        Raw::Nil => Ok(0),
        text => parse(text, "an integer", number::parse_i64),
    };
    u64: |reply| match reply {
        Raw::BulkString(_) => parse(reply, "a count", from_text),
        _ => i64::from_reply(reply)?.try_into().map_err(|_| unexpected("a count")),
    };
    usize: |reply| Ok(u64::from_reply(reply)?.try_into().unwrap_or(usize::MAX));
    bool: |reply| Ok(matches!(reply, Raw::Okay) || i64::from_reply(reply)? != 0);
    f64: |reply| match reply {
        Raw::Double(number) => Ok(number),
        text => parse(text, "a number", |it| number::parse_f64(it).or_else(|| from_text(it))),
    };
    StreamId: |reply| match reply {
        Raw::Nil => Ok(StreamId::MIN),
        text => parse(text, "a stream id", from_text),
    };
    Option<Kind>: |reply| {
        let name = Value::from_reply(reply)?;
        let kinds = [Kind::String, Kind::List, Kind::Hash, Kind::Set, Kind::ZSet, Kind::Stream];
        match kinds.into_iter().find(|kind| name == kind.as_str()) {
            None if name != "none" => Err(unexpected("one of a store's types")),
            kind => Ok(kind),
        }
    };
    Fields: |reply| Pairs::from_reply(reply).map(|Pairs(fields)| Fields(fields));
}

fn parse<T>(reply: Raw, what: &str, parse: fn(&[u8]) -> Option<T>) -> Result<T> {
    let parsed = match reply {
        Raw::BulkString(bytes) => parse(&bytes),
        other => parse(&Value::from_reply(other)?),
    };
    parsed.ok_or_else(|| unexpected(what))
}

fn from_text<T: FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

fn elements(reply: Raw) -> Result<Vec<Raw>> {
    match reply {
        Raw::Array(items) | Raw::Set(items) => Ok(items),
        Raw::Map(pairs) => Ok(pairs.into_iter().flat_map(<[Raw; 2]>::from).collect()),
        Raw::Nil => Ok(Vec::new()),
        _ => Err(unexpected("an array")),
    }
}

impl<T: FromReply> FromReply for Option<T> {
    fn from_reply(reply: Raw) -> Result<Self> {
        if matches!(reply, Raw::Nil) { Ok(None) } else { T::from_reply(reply).map(Some) }
    }
}

impl<T: FromReply> FromReply for Vec<T> {
    fn from_reply(reply: Raw) -> Result<Self> {
        elements(reply)?.into_iter().map(T::from_reply).collect()
    }
}

macro_rules! tuples {
    ($(($($part:ident),*))*) => {$(
        /// The first elements of an array. Those that an older server leaves out are nil.
        impl<$($part: FromReply),*> FromReply for ($($part,)*) {
            fn from_reply(reply: Raw) -> Result<Self> {
                let mut parts = elements(reply)?.into_iter();
                Ok(($($part::from_reply(parts.next().unwrap_or_default())?,)*))
            }
        }
    )*};
}

tuples!((A, B)(A, B, C)(A, B, C, D));

/// Pairs, whether they come by turns, as arrays of two, or as a map.
pub(crate) struct Pairs<A, B>(pub(crate) Vec<(A, B)>);

impl<A: FromReply, B: FromReply> FromReply for Pairs<A, B> {
    fn from_reply(reply: Raw) -> Result<Self> {
        let items = elements(reply)?;
        if let Some(Raw::Array(_)) = items.first() {
            return Vec::from_reply(Raw::Array(items)).map(Self);
        }
        let (mut pairs, mut items) = (Vec::with_capacity(items.len() / 2), items.into_iter());
        while let (Some(a), Some(b)) = (items.next(), items.next()) {
            pairs.push((A::from_reply(a)?, B::from_reply(b)?));
        }
        Ok(Self(pairs))
    }
}

/// Named values, as `HELLO` and `XINFO` give them.
pub(crate) struct Fields(Vec<(Value, Raw)>);

impl Fields {
    /// A field that an older server leaves out is nil.
    pub(crate) fn take<T: FromReply>(&mut self, name: &str) -> Result<T> {
        let found = self.0.iter_mut().find(|(other, _)| *other == name);
        T::from_reply(found.map(|(_, value)| std::mem::take(value)).unwrap_or_default())
    }
}

/// The reply to a command of the user's.
pub(crate) fn to_reply(reply: Raw) -> Result<Reply> {
    let all = |items: Vec<Raw>| items.into_iter().map(to_reply).collect::<Result<_>>();
    let pair = |(key, value)| Ok((to_reply(key)?, to_reply(value)?));
    Ok(match reply {
        Raw::Nil => Reply::Nil,
        Raw::Okay => Reply::ok(),
        Raw::SimpleString(text) => Reply::Status(text.into()),
        Raw::ServerError(error) => Reply::Error(error_line(&error).into()),
        Raw::Int(number) => Reply::Integer(number),
        Raw::Double(number) => Reply::Double(number),
        Raw::Boolean(flag) => Reply::Boolean(flag),
        Raw::Array(items) => Reply::Array(all(items)?),
        Raw::Set(items) => Reply::Set(all(items)?),
        Raw::Map(pairs) => Reply::Map(pairs.into_iter().map(pair).collect::<Result<_>>()?),
        text => Reply::Bulk(Value::from_reply(text)?),
    })
}
