//! Stream ids as arguments.

use smallvec::SmallVec;

use crate::c_string::until_nul;
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::handle::stream::{NewId, References};
use crate::number;
use crate::stream_id::StreamId;

pub(super) const INVALID: CommandError =
    CommandError::new("ERR Invalid stream ID specified as stream command argument");

/// Redis: the longest text that it tries to read as an id.
const MAX_LEN: usize = 127;

/// Redis: what is not a plain integer goes to C's `strtoull`, which skips spaces, takes a sign,
/// and negates with wrapping.
fn part(text: &[u8]) -> Outcome<u64> {
    if let Some(number) = number::parse_i64(text) {
        return number.try_into().map_err(|_| INVALID);
    }
    let spaces = text.iter().take_while(|byte| matches!(byte, b' ' | b'\t'..=b'\r')).count();
    let text = str::from_utf8(&text[spaces..]).map_err(|_| INVALID)?;
    match text.strip_prefix('-') {
        Some(digits) if !digits.starts_with('+') => digits.parse().map(u64::wrapping_neg),
        _ => text.parse(),
    }
    .map_err(|_| INVALID)
}

fn split(text: &[u8]) -> Outcome<(u64, Option<&[u8]>)> {
    if text.len() > MAX_LEN {
        return Err(INVALID);
    }
    let mut parts = until_nul(text).splitn(2, |&byte| byte == b'-');
    Ok((part(parts.next().unwrap_or_default())?, parts.next()))
}

fn with_default_seq(text: &[u8], seq: u64) -> Outcome<StreamId> {
    let (ms, given) = split(text)?;
    Ok(StreamId::new(ms, given.map_or(Ok(seq), part)?))
}

/// `ms-seq`, or `ms` for `ms-0`.
pub(super) fn exact(text: &[u8]) -> Outcome<StreamId> {
    with_default_seq(text, 0)
}

pub(super) fn list(texts: &[&[u8]]) -> Outcome<SmallVec<[StreamId; 8]>> {
    let mut ids = SmallVec::new();
    for text in texts {
        ids.push(exact(text)?);
    }
    Ok(ids)
}

/// An id, `ms-*` or `*`.
pub(super) fn for_new_entry(text: &[u8]) -> Outcome<NewId> {
    if until_nul(text) == b"*" {
        return Ok(NewId::Auto);
    }
    Ok(match split(text)? {
        (ms, Some(b"*")) => NewId::Within(ms),
        (ms, seq) => StreamId::new(ms, seq.map_or(Ok(0), part)?).into(),
    })
}

/// An id, `-` or `+`. `seq` goes with a bare `ms`.
pub(super) fn or_extreme(text: &[u8], seq: u64) -> Outcome<StreamId> {
    match until_nul(text) {
        b"-" => Ok(StreamId::MIN),
        b"+" => Ok(StreamId::MAX),
        _ => with_default_seq(text, seq),
    }
}

/// The first id of a range. A `(` leaves out the id given.
pub(super) fn range_start(text: &[u8]) -> Outcome<StreamId> {
    let Some(id) = text.strip_prefix(b"(") else { return or_extreme(text, 0) };
    exact(id)?.next().ok_or_else(|| CommandError::new("ERR invalid start ID for the interval"))
}

/// The last id of a range.
pub(super) fn range_end(text: &[u8]) -> Outcome<StreamId> {
    let Some(id) = text.strip_prefix(b"(") else { return or_extreme(text, u64::MAX) };
    let end = with_default_seq(id, u64::MAX)?.previous();
    end.ok_or_else(|| CommandError::new("ERR invalid end ID for the interval"))
}

pub(super) fn references(word: &[u8]) -> Option<References> {
    match word {
        b"KEEPREF" => Some(References::Keep),
        b"DELREF" => Some(References::Remove),
        b"ACKED" => Some(References::Respect),
        _ => None,
    }
}

/// `[KEEPREF | DELREF | ACKED] IDS numids id...`, in any order. The ids are left as text.
pub(super) fn to_remove<'a>(mut args: Args<'a>) -> Outcome<(References, &'a [&'a [u8]])> {
    const MISCOUNTED: CommandError =
        CommandError::new("ERR The `numids` parameter must match the number of arguments");
    let (mut policy, mut ids) = (None, None);
    while let Some(word) = args.keyword() {
        if word.bytes() == b"IDS" && !args.is_empty() {
            let count = args.count(1, "ERR Number of IDs must be a positive integer")?;
            ids = Some(args.slice(count).map_err(|_| MISCOUNTED)?);
        } else {
            policy = Some(
                references(word.bytes())
                    .filter(|_| policy.is_none())
                    .ok_or_else(|| CommandError::SYNTAX)?,
            );
        }
    }
    Ok((
        policy.unwrap_or_default(),
        ids.ok_or_else(|| CommandError::new("ERR IDS option is required"))?,
    ))
}
