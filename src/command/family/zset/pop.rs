//! The commands that take the lowest or the highest members.

use super::scores::members;
use crate::command::family::many_pop::ManyPop;
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::{Context, Response};
use crate::handle::{Access, pop_first_scored, pop_scored_undoably};
use crate::object::zset::Scored;
use crate::reply::{Reply, replies};
use crate::{End, Kind};

pub(super) fn zpopmin(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    pop(cx, args, End::Front)
}

pub(super) fn zpopmax(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    pop(cx, args, End::Back)
}

fn pop(cx: &Context<'_>, mut args: Args<'_>, end: End) -> Outcome {
    let set = cx.db.zset(args.bytes()?);
    match args.len() {
        0 => Ok(match set.pop(end)? {
            Some((member, score)) => replies![member, cx.double(score)],
            None => Reply::Array(Vec::new()),
        }),
        1 => {
            let count = args.pop_count()?;
            Ok(members(cx, set.pop_many(end, count)?, true))
        }
        _ => Err(CommandError::SYNTAX),
    }
}

pub(super) fn bzpopmin(cx: &mut Context<'_>, args: Args<'_>) -> Outcome<Response> {
    blocking_pop(cx, args, End::Front)
}

pub(super) fn bzpopmax(cx: &mut Context<'_>, args: Args<'_>) -> Outcome<Response> {
    blocking_pop(cx, args, End::Back)
}

fn blocking_pop(cx: &Context<'_>, mut args: Args<'_>, end: End) -> Outcome<Response> {
    let (keys, timeout) = (args.slice(args.len() - 1)?, cx.timeout(args.bytes()?)?);
    for &key in keys {
        if let Some((member, score)) = pop_scored_undoably(&cx.db, key, end)? {
            return Ok(replies![Reply::bulk(key), member, cx.double(score)].into());
        }
    }
    Ok(cx.block(Kind::ZSet, keys, timeout).into())
}

pub(super) fn zmpop(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    Ok(pop_many(cx, &ManyPop::parse(args, end)?)?.unwrap_or_else(|| cx.nil_array()))
}

pub(super) fn bzmpop(cx: &mut Context<'_>, args: Args<'_>) -> Outcome<Response> {
    let (pop, timeout) = ManyPop::parse_blocking(cx, args, end)?;
    Ok(pop_many(cx, &pop)?
        .map_or_else(|| cx.block(Kind::ZSet, pop.keys, timeout).into(), Response::One))
}

fn end(args: &mut Args<'_>) -> Outcome<End> {
    match args.keyword().ok_or_else(|| CommandError::SYNTAX)?.bytes() {
        b"MIN" => Ok(End::Front),
        b"MAX" => Ok(End::Back),
        _ => Err(CommandError::SYNTAX),
    }
}

fn pop_many(cx: &Context<'_>, pop: &ManyPop<'_>) -> Outcome<Option<Reply>> {
    let keys = pop.keys.iter().map(|key| cx.db.id(key));
    let popped = pop_first_scored(&cx.db, keys, pop.end, pop.count)?;
    let pair = |(member, score): Scored| replies![member, cx.double(score)];
    Ok(popped.map(|(key, entries)| replies![key, Reply::array(entries.into_iter().map(pair))]))
}
