//! `SORT`.

use std::cell::LazyCell;

use smallvec::SmallVec;

use crate::c_string::until_nul;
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
    // Which keys a pattern leads to is not known before the command runs.
    let reads_any_key = LazyCell::new(|| {
        let user = cx.session.shared.login.limiting_user();
        user.is_none_or(|user| user.may_read_any_key_in(cx.command, cx.argv))
    });
    let check_other_keys = |option: &str| match *reads_any_key {
        true => Ok(()),
        false => {
            Err(format!("ERR {option} option of SORT denied due to insufficient ACL permissions."))
        }
    };
    while let Some(word) = args.keyword() {
        match word.bytes() {
            b"ASC" => options.descending = false,
            b"DESC" => options.descending = true,
            b"ALPHA" => options.by_bytes = true,
            b"BY" => {
                let pattern = args.bytes()?;
                if until_nul(pattern).contains(&b'*') {
                    check_other_keys("BY")?;
                }
                options = options.by(pattern);
            }
            b"GET" => {
                patterns.push(args.bytes()?);
                check_other_keys("GET")?;
            }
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
