//! The stream commands.
//!
//! Redis often looks at the key before it parses the other arguments. Such a handler here parses
//! first, and looks at the key only to choose between two errors.

mod entries;
mod groups;
mod ids;
mod info;
mod pending;
mod read;

use std::time::Duration;

use super::dispatch::{Command, Context, Fault, command, key, key_after};
use super::table::{container, help};
use super::{Reply, replies};
use crate::c_string::until_nul;
use crate::error::Error;
use crate::handle::stream::{Entry, EntryRemoval};
use crate::object::stream::{FromPacked, Packed};
use crate::stream_id::StreamId;
use crate::value::Value;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    command("xack", -4, &pending::xack, "write fast @stream", &[key(1, "RW update")]),
    command("xackdel", -6, &pending::xackdel, "write fast @stream", &[key(1, "RW update delete")]),
    command("xadd", -5, &entries::xadd, "write denyoom fast @stream ?nondeterministic_output", &[key(1, "RW update")]),
    command("xautoclaim", -6, &pending::xautoclaim, "write fast @stream ?nondeterministic_output", &[key(1, "RW delete")]),
    command("xcfgset", -2, &entries::xcfgset, "write fast @stream", &[key(1, "RW update")]),
    command("xclaim", -6, &pending::xclaim, "write fast @stream ?nondeterministic_output", &[key(1, "RW update")]),
    command("xdel", -3, &entries::xdel, "write fast @stream", &[key(1, "RW delete")]),
    command("xdelex", -5, &entries::xdelex, "write fast @stream", &[key(1, "RW delete")]),
    command("xgroup", -2, &container, "", &[]),
    command("xgroup|create", -5, &groups::create, "write denyoom @stream", &[key(2, "RW insert")]),
    command("xgroup|createconsumer", 5, &groups::createconsumer, "write denyoom @stream", &[key(2, "RW insert")]),
    command("xgroup|delconsumer", 5, &groups::delconsumer, "write @stream", &[key(2, "RW delete")]),
    command("xgroup|destroy", 4, &groups::destroy, "write @stream", &[key(2, "RW delete")]),
    command("xgroup|help", 2, &help, "loading stale @stream", &[]),
    command("xgroup|setid", -5, &groups::setid, "write @stream", &[key(2, "RW update")]),
    command("xinfo", -2, &container, "", &[]),
    command("xinfo|consumers", 4, &info::consumers, "readonly @stream ?nondeterministic_output", &[key(2, "RO access")]),
    command("xinfo|groups", 3, &info::groups, "readonly @stream", &[key(2, "RO access")]),
    command("xinfo|help", 2, &help, "loading stale @stream", &[]),
    command("xinfo|stream", -3, &info::stream, "readonly @stream", &[key(2, "RO access")]),
    command("xlen", 2, &entries::xlen, "readonly fast @stream", &[key(1, "RO")]),
    command("xnack", -7, &pending::xnack, "write fast @stream", &[key(1, "RW update")]),
    command("xpending", -3, &pending::xpending, "readonly @stream ?nondeterministic_output", &[key(1, "RO access")]),
    command("xrange", -4, &read::xrange, "readonly @stream", &[key(1, "RO access")]),
    command("xread", -4, &read::xread, "readonly blocking @stream", &[key_after("STREAMS", 1, "RO access").first_half()]),
    command("xreadgroup", -7, &read::xreadgroup, "write blocking @stream", &[key_after("STREAMS", 4, "RO access").first_half()]),
    command("xrevrange", -4, &read::xrevrange, "readonly @stream", &[key(1, "RO access")]),
    command("xsetid", -3, &entries::xsetid, "write denyoom fast @stream", &[key(1, "RW update")]),
    command("xtrim", -4, &entries::xtrim, "write @stream ?nondeterministic_output", &[key(1, "RW delete")]),
];

impl From<StreamId> for Reply {
    #[inline(always)]
    fn from(id: StreamId) -> Self {
        Self::Bulk(Value::from(id))
    }
}

impl FromPacked for Reply {
    #[inline(always)]
    fn from_packed(entry: Packed<'_>) -> Self {
        let pair = |(name, value)| [Self::Bulk(name), Self::Bulk(value)];
        replies![entry.id, Self::Array(entry.map_fields(pair).into_flattened())]
    }
}

impl From<EntryRemoval> for Reply {
    fn from(removal: EntryRemoval) -> Self {
        Self::Integer(match removal {
            EntryRemoval::Removed => 1,
            EntryRemoval::Missing => -1,
            EntryRemoval::Needed => 2,
        })
    }
}

/// An entry that has been deleted has no fields.
#[inline(always)]
fn fields_reply(cx: &Context<'_>, fields: Vec<(Value, Value)>) -> Reply {
    if fields.is_empty() { cx.nil_array() } else { Reply::flat(fields.into_iter()) }
}

#[inline(always)]
fn entry_reply(cx: &Context<'_>, Entry { id, fields }: Entry) -> Reply {
    replies![id, fields_reply(cx, fields)]
}

fn entries_reply(cx: &Context<'_>, entries: Vec<Entry>) -> Reply {
    Reply::array(entries.into_iter().map(|entry| entry_reply(cx, entry)))
}

/// A line that quotes two of a user's names, each after a piece of its own text.
fn quoting_two([(lead, first), (middle, second)]: [(&str, &[u8]); 2], end: &str) -> Fault {
    let [first, second] = [first, second].map(until_nul);
    let parts = [lead.as_bytes(), first, middle.as_bytes(), second, end.as_bytes()];
    Fault::Line(parts.concat().into())
}

/// Words a missing key and a missing group alike, with `context` at the end.
fn no_key_or_group(error: Error, key: &[u8], group: &[u8], context: &str) -> Fault {
    match error {
        Error::NoSuchKey | Error::NoSuchGroup => {
            let names = [("NOGROUP No such key '", key), ("' or consumer group '", group)];
            quoting_two(names, &format!("'{context}"))
        }
        other => other.into(),
    }
}

/// Words a missing group, for the commands that have other words for a missing key.
fn no_group(error: Error, key: &[u8], group: &[u8]) -> Fault {
    match error {
        Error::NoSuchGroup => quoting_two(
            [("NOGROUP No such consumer group '", group), ("' for key name '", key)],
            "'",
        ),
        other => other.into(),
    }
}

/// A count or a time, in which anything negative is as good as zero.
fn at_least_zero(number: i64) -> u64 {
    number.max(0).unsigned_abs()
}

fn to_count(number: i64) -> usize {
    at_least_zero(number).try_into().unwrap_or(usize::MAX)
}

fn to_duration(ms: i64) -> Duration {
    Duration::from_millis(at_least_zero(ms))
}

fn millis(span: Duration) -> Reply {
    Reply::Integer(span.as_millis().try_into().unwrap_or(i64::MAX))
}
