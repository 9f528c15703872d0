//! The list commands.

use std::time::Duration;

use super::many_pop::ManyPop;
use crate::command::protocol::{Args, CommandError, Outcome, integer, key};
use crate::command::session::{Context, Response, Row, command, general_command};
use crate::end::End;
use crate::handle::{Access, Inserted, ListSearch, list};
use crate::kind::Kind;
use crate::reply::{Reply, replies};

#[rustfmt::skip]
pub(crate) const COMMANDS: &[Row] = &[
    general_command("blmove", 6, blmove, "write denyoom blocking @list", &[key(1, "RW access delete"), key(2, "RW insert")]),
    general_command("blmpop", -5, blmpop, "write blocking @list", &[key(2, "RW access delete").counted(1)]),
    general_command("blpop", -3, |cx, args| blocking_pop(cx, args, End::Front), "write blocking @list", &[key(1, "RW access delete").through(-2, 1)]),
    general_command("brpop", -3, |cx, args| blocking_pop(cx, args, End::Back), "write blocking @list", &[key(1, "RW access delete").through(-2, 1)]),
    general_command("brpoplpush", 4, brpoplpush, "write denyoom blocking @list", &[key(1, "RW access delete"), key(2, "RW insert")]),
    command("lindex", 3, &lindex, "readonly +one_read @list", &[key(1, "RO access")]),
    command("linsert", 5, &linsert, "write denyoom @list", &[key(1, "RW insert")]),
    command("llen", 2, &llen, "readonly +one_read fast @list", &[key(1, "RO")]),
    command("lmove", 5, &lmove, "write denyoom @list", &[key(1, "RW access delete"), key(2, "RW insert")]),
    command("lmpop", -4, &lmpop, "write @list", &[key(1, "RW access delete").counted(1)]),
    command("lpop", -2, &|cx, args| pop(cx, args, End::Front), "write fast @list", &[key(1, "RW access delete")]),
    command("lpos", -3, &lpos, "readonly @list", &[key(1, "RO access")]),
    command("lpush", -3, &|cx, args| push(cx, args, End::Front), "write denyoom fast @list", &[key(1, "RW insert")]),
    command("lpushx", -3, &|cx, args| push_if_exists(cx, args, End::Front), "write denyoom fast @list", &[key(1, "RW insert")]),
    command("lrange", 4, &lrange, "readonly +one_read @list", &[key(1, "RO access")]),
    command("lrem", 4, &lrem, "write @list", &[key(1, "RW delete")]),
    command("lset", 4, &lset, "write denyoom @list", &[key(1, "RW update")]),
    command("ltrim", 4, &ltrim, "write @list", &[key(1, "RW delete")]),
    command("rpop", -2, &|cx, args| pop(cx, args, End::Back), "write fast @list", &[key(1, "RW access delete")]),
    command("rpoplpush", 3, &rpoplpush, "write denyoom @list", &[key(1, "RW access delete"), key(2, "RW insert")]),
    command("rpush", -3, &|cx, args| push(cx, args, End::Back), "write denyoom fast @list", &[key(1, "RW insert")]),
    command("rpushx", -3, &|cx, args| push_if_exists(cx, args, End::Back), "write denyoom fast @list", &[key(1, "RW insert")]),
];

fn end(args: &mut Args<'_>) -> Outcome<End> {
    match args.keyword().ok_or_else(|| CommandError::SYNTAX)?.bytes() {
        b"LEFT" => Ok(End::Front),
        b"RIGHT" => Ok(End::Back),
        _ => Err(CommandError::SYNTAX),
    }
}

/// Reads a count whose sign says which end to start from.
fn directed_count(args: &mut Args<'_>) -> Outcome<(ListSearch, usize)> {
    let (is_negative, count) = args.signed_count()?;
    let from = if is_negative { End::Back } else { End::Front };
    Ok((ListSearch::default().starting_at(from), count))
}

fn all_if_zero(count: usize) -> usize {
    if count == 0 { usize::MAX } else { count }
}

fn push(cx: &mut Context<'_>, mut args: Args<'_>, end: End) -> Outcome {
    Ok(cx.db.list(args.bytes()?).push_bytes(end, args.rest())?.into())
}

fn push_if_exists(cx: &mut Context<'_>, mut args: Args<'_>, end: End) -> Outcome {
    Ok(cx.db.list(args.bytes()?).push_bytes_if_exists(end, args.rest())?.unwrap_or(0).into())
}

fn pop(cx: &mut Context<'_>, mut args: Args<'_>, end: End) -> Outcome {
    let list = cx.db.list(args.bytes()?);
    match args.len() {
        0 => Ok(list.pop_value(end)?.into()),
        1 => {
            let count = args.pop_count()?;
            Ok(list.pop_values(end, count)?.map_or_else(|| cx.nil_array(), Reply::from))
        }
        _ => Err(CommandError::WrongArity),
    }
}

fn llen(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.db.list(args.bytes()?).len()?.into())
}

fn lindex(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let list = cx.db.list(args.bytes()?);
    match args.integer() {
        Ok(index) => Ok(list.get(index)?.into()),
        // Redis: the key comes before the index.
        Err(_) if list.is_empty()? => Ok(Reply::Nil),
        Err(error) => Err(error),
    }
}

fn lset(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [key, index, element] = args.take()?;
    let list = cx.db.list(key);
    match integer(index) {
        // Redis: only the low 32 bits of this index count.
        Ok(index) => list.set(index as i32, element)?,
        // Redis: the key comes before the index.
        Err(_) if !list.is_present()? => return Err(crate::Error::NoSuchKey.into()),
        Err(error) => return Err(error),
    }
    Ok(Reply::ok())
}

fn lrange(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.db.list(args.bytes()?).range(args.integer()?..=args.integer()?)?.into())
}

fn ltrim(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    cx.db.list(args.bytes()?).trim(args.integer()?..=args.integer()?)?;
    Ok(Reply::ok())
}

fn linsert(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let (list, side) =
        (cx.db.list(args.bytes()?), args.keyword().ok_or_else(|| CommandError::SYNTAX)?);
    let [pivot, element] = args.take()?;
    let inserted = match side.bytes() {
        b"BEFORE" => list.insert_before(pivot, element)?,
        b"AFTER" => list.insert_after(pivot, element)?,
        _ => return Err(CommandError::SYNTAX),
    };
    Ok(match inserted {
        Inserted::Len(len) => len.into(),
        Inserted::NoPivot => Reply::Integer(-1),
        Inserted::NoList => Reply::Integer(0),
    })
}

fn lrem(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let (list, (search, count)) = (cx.db.list(args.bytes()?), directed_count(&mut args)?);
    Ok(list.remove_with(args.bytes()?, search.take(all_if_zero(count)))?.into())
}

fn lpos(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    const ZERO_RANK: CommandError = CommandError::new(
        "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... or \
         use negative to start from the end of the list",
    );
    let [key, element] = args.take()?;
    let (mut search, mut count, mut within) = (ListSearch::default(), None, 0);
    while let Some(word) = args.keyword() {
        match word.bytes() {
            b"RANK" => {
                let (directed, rank) = directed_count(&mut args)?;
                search = directed.skip(rank.checked_sub(1).ok_or_else(|| ZERO_RANK)?);
            }
            b"COUNT" => count = Some(args.count(0, "ERR COUNT can't be negative")?),
            b"MAXLEN" => within = args.count(0, "ERR MAXLEN can't be negative")?,
            _ => return Err(CommandError::SYNTAX),
        }
    }
    let (list, search) = (cx.db.list(key), search.within(all_if_zero(within)));
    Ok(match count {
        Some(count) => list.positions(element, search.take(all_if_zero(count)))?.into(),
        None => list.position_with(element, search)?.into(),
    })
}

fn lmove(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [source, destination] = args.take()?;
    Ok(cx.db.list(source).move_to(destination, end(&mut args)?, end(&mut args)?)?.into())
}

fn rpoplpush(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [source, destination] = args.take()?;
    Ok(cx.db.list(source).move_to(destination, End::Back, End::Front)?.into())
}

fn blmove(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome<Response> {
    let (keys, from, to) = (args.take()?, end(&mut args)?, end(&mut args)?);
    move_or_block(cx, keys, from, to, cx.timeout(args.bytes()?)?)
}

fn brpoplpush(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome<Response> {
    move_or_block(cx, args.take()?, End::Back, End::Front, cx.timeout(args.bytes()?)?)
}

fn move_or_block(
    cx: &Context<'_>,
    [source, destination]: [&[u8]; 2],
    from: End,
    to: End,
    timeout: Option<Duration>,
) -> Outcome<Response> {
    match cx.db.list(source).move_to(destination, from, to)? {
        Some(element) => Ok(Reply::Bulk(element).into()),
        // Redis: a move that times out gives a nil array, but one that cannot wait gives a nil.
        None => Ok(cx.block(Kind::List, &[source], timeout).or_at_once(Reply::Nil).into()),
    }
}

fn blocking_pop(cx: &mut Context<'_>, mut args: Args<'_>, end: End) -> Outcome<Response> {
    let (keys, timeout) = (args.slice(args.len() - 1)?, cx.timeout(args.bytes()?)?);
    for &key in keys {
        if let Some(element) = list::pop_undoably(&cx.db, key, end)? {
            return Ok(replies![Reply::bulk(key), element].into());
        }
    }
    Ok(cx.block(Kind::List, keys, timeout).into())
}

fn lmpop(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    Ok(pop_many(cx, &ManyPop::parse(args, end)?)?.unwrap_or_else(|| cx.nil_array()))
}

fn blmpop(cx: &mut Context<'_>, args: Args<'_>) -> Outcome<Response> {
    let (pop, timeout) = ManyPop::parse_blocking(cx, args, end)?;
    Ok(pop_many(cx, &pop)?
        .map_or_else(|| cx.block(Kind::List, pop.keys, timeout).into(), Response::One))
}

fn pop_many(cx: &Context<'_>, pop: &ManyPop<'_>) -> Outcome<Option<Reply>> {
    let keys = pop.keys.iter().map(|key| cx.db.id(key));
    let popped = list::pop_first(&cx.db, keys, pop.end, pop.count)?;
    Ok(popped.map(|(key, elements)| replies![key, elements]))
}
