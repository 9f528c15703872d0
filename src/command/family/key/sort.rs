//! `SORT`.

use smallvec::SmallVec;

use crate::command::protocol::{Args, CommandError, Flag, Outcome, integer};
use crate::command::session::Context;
use crate::error::Error;
use crate::handle::SortOptions;
use crate::reply::Reply;

/// Serves `SORT_RO` too, which has no `STORE`.
pub(super) fn sort(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let key = cx.db.key(args.bytes()?);
    let repeatable = cx.session.in_script;
    let mut options = SortOptions { repeatable, upgrades_zset: true, ..SortOptions::default() };
    let mut destination = None;
    let mut patterns = SmallVec::<[&[u8]; 8]>::new();
    while let Some(word) = args.keyword() {
        match word.bytes() {
            b"ASC" => options.descending = false,
            b"DESC" => options.descending = true,
            b"ALPHA" => options.by_bytes = true,
            b"BY" => options = options.by(args.bytes()?),
            b"GET" => patterns.push(args.bytes()?),
            b"LIMIT" => {
                let [skip, take] = args.take()?;
                options.skip = integer(skip)?.max(0).try_into().unwrap_or(usize::MAX);
                options.take = integer(take)?.try_into().ok();
            }
            b"STORE" if cx.command.is(Flag::Write) => destination = Some(args.bytes()?),
            _ => return Err(CommandError::SYNTAX),
        }
    }
    options.stops_at_zero = destination.is_none();
    let reply = match (destination, patterns.is_empty()) {
        (None, true) => key.sort(options).map(Reply::from),
        (None, false) => key.sort_and_get(options, patterns).map(Reply::from),
        (Some(list), true) => key.sort_into(list, options).map(Reply::from),
        (Some(list), false) => key.sort_and_get_into(list, options, patterns).map(Reply::from),
    };
    reply.map_err(|error| match error {
        Error::NotAFloat => {
            CommandError::new("ERR One or more scores can't be converted into double")
        }
        other => other.into(),
    })
}
