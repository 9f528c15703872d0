//! The replies, errors and numbers that the stream commands share.

use std::time::Duration;

use crate::c_string::until_nul;
use crate::command::protocol::CommandError;
use crate::command::session::Context;
use crate::error::Error;
use crate::handle::stream::{Entry, EntryRemoval};
use crate::object::stream::{FromPacked, Packed};
use crate::reply::{Reply, replies};
use crate::stream_id::StreamId;
use crate::value::Value;

impl From<StreamId> for Reply {
    fn from(id: StreamId) -> Self {
        Self::Bulk(Value::from(id))
    }
}

impl FromPacked for Reply {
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
pub(super) fn fields_reply(cx: &Context<'_>, fields: Vec<(Value, Value)>) -> Reply {
    if fields.is_empty() { cx.nil_array() } else { Reply::flat(fields.into_iter()) }
}

pub(super) fn entry_reply(cx: &Context<'_>, Entry { id, fields }: Entry) -> Reply {
    replies![id, fields_reply(cx, fields)]
}

pub(super) fn entries_reply(cx: &Context<'_>, entries: Vec<Entry>) -> Reply {
    Reply::long_array(entries.into_iter().map(|entry| entry_reply(cx, entry)))
}

/// A line that quotes two of a user's names, each after a piece of its own text.
fn quoting_two([(lead, first), (middle, second)]: [(&str, &[u8]); 2], end: &str) -> CommandError {
    let [first, second] = [first, second].map(until_nul);
    let parts = [lead.as_bytes(), first, middle.as_bytes(), second, end.as_bytes()];
    CommandError::Line(parts.concat().into())
}

/// Words a missing key and a missing group alike, with `context` at the end.
pub(super) fn no_key_or_group(
    error: Error,
    key: &[u8],
    group: &[u8],
    context: &str,
) -> CommandError {
    match error {
        Error::NoSuchKey | Error::NoSuchGroup => {
            let names = [("NOGROUP No such key '", key), ("' or consumer group '", group)];
            quoting_two(names, &format!("'{context}"))
        }
        other => other.into(),
    }
}

/// Words a missing group, for the commands that have other words for a missing key.
pub(super) fn no_group(error: Error, key: &[u8], group: &[u8]) -> CommandError {
    match error {
        Error::NoSuchGroup => quoting_two(
            [("NOGROUP No such consumer group '", group), ("' for key name '", key)],
            "'",
        ),
        other => other.into(),
    }
}

/// A count or a time, in which anything negative is as good as zero.
pub(super) fn at_least_zero(number: i64) -> u64 {
    number.max(0).unsigned_abs()
}

pub(super) fn to_count(number: i64) -> usize {
    crate::number::to_count(at_least_zero(number))
}

pub(super) fn to_duration(ms: i64) -> Duration {
    Duration::from_millis(at_least_zero(ms))
}

pub(super) fn millis(span: Duration) -> Reply {
    Reply::Integer(span.as_millis().try_into().unwrap_or(i64::MAX))
}
