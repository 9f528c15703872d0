//! A cluster node's own keys, and cluster mode's rules for databases and `SORT`.
//!
//! The store does not keep keys by slot, so counting or listing a node's looks at all of them.

use std::cmp::Reverse;

use super::common::{read_slot, to_slot};
use crate::c_string::until_nul;
use crate::command::protocol::{Args, CommandError, Flag, Outcome, integer};
use crate::command::session::Context;
use crate::command::topology::group::Here;
use crate::command::topology::slot::{SLOTS, key_slot, pattern_slot};
use crate::error::{Error, Result};
use crate::keyspace::Scope;
use crate::reply::{Reply, replies};
use crate::value::Value;

pub(super) fn dbsize(here: Here<'_>, cx: &Context<'_>) -> Outcome {
    let layout = here.topology.layout();
    Ok(cx.db.scope.census(0, Some(&|key| layout.holds(here.node, key)))?.keys.into())
}

pub(super) fn flush(here: Here<'_>, cx: &Context<'_>, mut args: Args<'_>) -> Outcome {
    _ = args.eat("SYNC") || args.eat("ASYNC");
    args.end()?;
    here.topology.flush(cx.db.scope, here.node)?;
    Ok(Reply::ok())
}

/// `KEYS` or `SCAN`, less the keys of other nodes.
pub(super) fn list(here: Here<'_>, cx: &mut Context<'_>, args: Args<'_>) -> Reply {
    let (mut reply, layout) = (cx.call_handler(args).into_reply(), here.topology.layout());
    let keys = match &mut reply {
        Reply::Array(page) if cx.command.name == "scan" => page.last_mut(),
        keys => Some(keys),
    };
    if let Some(Reply::Array(keys)) = keys {
        keys.retain(|key| matches!(key, Reply::Bulk(key) if layout.holds(here.node, key)));
    }
    reply
}

pub(super) fn randomkey(here: Here<'_>, cx: &Context<'_>) -> Outcome {
    let layout = here.topology.layout();
    Ok(cx.db.scope.random_key_where(0, &|key| layout.holds(here.node, key))?.into())
}

pub(super) fn in_slot(here: Here<'_>, scope: &Scope<'_>, slot: u16) -> Result<Vec<Value>> {
    let layout = here.topology.layout();
    scope.names_where(0, &|key| key_slot(key) == slot && layout.holds(here.node, key))
}

pub(super) fn count_in_slot(here: Here<'_>, cx: &Context<'_>, mut args: Args<'_>) -> Outcome {
    let slot = to_slot(args.integer()?).ok_or(CommandError::new("ERR Invalid slot"))?;
    Ok(in_slot(here, cx.db.scope, slot)?.len().into())
}

pub(super) fn list_in_slot(here: Here<'_>, cx: &Context<'_>, mut args: Args<'_>) -> Outcome {
    let (slot, count) = to_slot(args.integer()?)
        .zip(usize::try_from(args.integer()?).ok())
        .ok_or(CommandError::new("ERR Invalid slot or number of keys"))?;
    Ok(Reply::array(in_slot(here, cx.db.scope, slot)?.into_iter().take(count)))
}

/// As in Redis by default, the only figure is the number of keys.
pub(super) fn slot_stats(here: Here<'_>, cx: &Context<'_>, mut args: Args<'_>) -> Outcome {
    let (layout, mut counts) = (here.topology.layout(), vec![0_usize; SLOTS.into()]);
    for key in cx.db.scope.names_where(0, &|key| layout.holds(here.node, key))? {
        counts[usize::from(key_slot(key))] += 1;
    }
    let count = |slot: &u16| counts[usize::from(*slot)];
    let primary = Some(layout.primary_of(here.node));
    let mut slots: Vec<u16> = (0..SLOTS).filter(|&slot| layout.owner(slot) == primary).collect();
    if args.len() == 3 && args.eat("SLOTSRANGE") {
        let (start, end) = (read_slot(args.bytes()?)?, read_slot(args.bytes()?)?);
        if start > end {
            let why =
                format!("ERR Start slot number {start} is greater than end slot number {end}");
            return Err(why.into());
        }
        slots.retain(|slot| (start..=end).contains(slot));
    } else if args.eat("ORDERBY") {
        let (is_ascending, limit) = read_order(args)?;
        match is_ascending {
            true => slots.sort_by_key(count),
            false => slots.sort_by_key(|slot| Reverse(count(slot))),
        }
        slots.truncate(limit);
    } else {
        return Err(CommandError::BadSubcommand);
    }
    let row = |slot: &u16| replies![i32::from(*slot), cx.map([("key-count", count(slot))])];
    Ok(Reply::array(slots.iter().map(row)))
}

/// Whether the order is ascending, and the limit.
fn read_order(mut args: Args<'_>) -> Outcome<(bool, usize)> {
    const BAD_LIMIT: &str =
        "ERR Limit has to lie in between 1 and 16384 (maximum number of slots).";
    if !args.eat("KEY-COUNT") {
        return Err(CommandError::new("ERR Unrecognized sort metric for ORDERBY."));
    }
    let (mut is_ascending, mut limit) = (None, None);
    while let Some(word) = args.keyword() {
        let is_repeated = match word.bytes() {
            b"LIMIT" => limit.replace(args.count(1, BAD_LIMIT)?).is_some(),
            b"ASC" | b"DESC" => is_ascending.replace(word.bytes() == b"ASC").is_some(),
            _ => return Err(CommandError::SYNTAX),
        };
        if limit > Some(SLOTS.into()) {
            return Err(CommandError::new(BAD_LIMIT));
        } else if is_repeated {
            return Err(CommandError::new("ERR Multiple filters of the same type are disallowed."));
        }
    }
    Ok((is_ascending.unwrap_or(false), limit.unwrap_or(SLOTS.into())))
}

pub(super) fn check_select(mut args: Args<'_>) -> Outcome<()> {
    match args.database() {
        Ok(1..) | Err(CommandError::Store(Error::InvalidDatabase)) => {
            Err(CommandError::new("ERR SELECT is not allowed in cluster mode"))
        }
        other => other.map(drop),
    }
}

/// Patterns must keep to the key's slot. Any other mistake that comes first is left for the handler
/// to report.
pub(super) fn check_sort(cx: &Context<'_>, mut args: Args<'_>) -> Outcome<()> {
    let slot = key_slot(args.bytes()?);
    let check = |option: &str, pattern: &[u8]| match pattern_slot(pattern) == Some(slot) {
        true => Ok(()),
        false => Err(CommandError::from(format!(
            "ERR {option} option of SORT denied in Cluster mode when keys formed by the pattern \
             may be in different slots."
        ))),
    };
    while let Some(word) = args.keyword() {
        match word.bytes() {
            b"ASC" | b"DESC" | b"ALPHA" => {}
            b"BY" => match args.bytes()? {
                pattern if until_nul(pattern).contains(&b'*') => {
                    check("BY", pattern)?;
                }
                _ => {}
            },
            b"GET" => match args.bytes()? {
                pattern if until_nul(pattern) == b"#" => {}
                pattern => check("GET", pattern)?,
            },
            b"LIMIT" => args.slice(2)?.iter().try_for_each(|number| integer(number).map(drop))?,
            b"STORE" if cx.command.is(Flag::Write) => _ = args.bytes()?,
            _ => break,
        }
    }
    Ok(())
}
