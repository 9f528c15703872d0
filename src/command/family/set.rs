//! The set commands.

use super::scan;
use crate::command::protocol::{Args, CommandError, Outcome, key};
use crate::command::session::{Context, Row, command};
use crate::reply::Reply;

#[rustfmt::skip]
pub(crate) const COMMANDS: &[Row] = &[
    command("sadd", -3, &sadd, "write denyoom fast @set", &[key(1, "RW insert")]),
    command("scard", 2, &scard, "readonly +one_read fast @set", &[key(1, "RO")]),
    command("sdiff", -2, &sdiff, "readonly @set ?nondeterministic_output_order", &[key(1, "RO access").through(-1, 1)]),
    command("sdiffstore", -3, &sdiffstore, "write denyoom @set", &[key(1, "OW update"), key(2, "RO access").through(-1, 1)]),
    command("sinter", -2, &sinter, "readonly @set ?nondeterministic_output_order", &[key(1, "RO access").through(-1, 1)]),
    command("sintercard", -3, &sintercard, "readonly @set", &[key(1, "RO access").counted(1)]),
    command("sinterstore", -3, &sinterstore, "write denyoom @set", &[key(1, "OW update"), key(2, "RO access").through(-1, 1)]),
    command("sismember", 3, &sismember, "readonly +one_read fast @set", &[key(1, "RO")]),
    command("smembers", 2, &smembers, "readonly +one_read @set ?nondeterministic_output_order", &[key(1, "RO access")]),
    command("smismember", -3, &smismember, "readonly +one_read fast @set", &[key(1, "RO access")]),
    command("smove", 4, &smove, "write fast @set", &[key(1, "RW access delete"), key(2, "RW insert")]),
    command("spop", -2, &spop, "write fast @set ?nondeterministic_output", &[key(1, "RW access delete")]),
    command("srandmember", -2, &srandmember, "readonly @set ?nondeterministic_output", &[key(1, "RO access")]),
    command("srem", -3, &srem, "write fast @set", &[key(1, "RW delete")]),
    command("sscan", -3, &sscan, "readonly @set ?nondeterministic_output", &[key(1, "RO access")]),
    command("sunion", -2, &sunion, "readonly @set ?nondeterministic_output_order", &[key(1, "RO access").through(-1, 1)]),
    command("sunionstore", -3, &sunionstore, "write denyoom @set", &[key(1, "OW update"), key(2, "RO access").through(-1, 1)]),
];

fn sadd(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.db.set(args.bytes()?).insert_bytes(args.rest())?.into())
}

fn srem(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.db.set(args.bytes()?).remove_bytes(args.rest())?.into())
}

fn smove(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [source, destination, member] = args.take()?;
    Ok(cx.db.set(source).move_to(destination, member)?.into())
}

fn scard(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.db.set(args.bytes()?).len()?.into())
}

fn sismember(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.db.set(args.bytes()?).contains(args.bytes()?)?.into())
}

fn smismember(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(Reply::Array(cx.db.set(args.bytes()?).contains_bytes(args.rest())?))
}

fn smembers(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.set(cx.db.set(args.bytes()?).members()?.into()))
}

fn spop(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let set = cx.db.set(args.bytes()?);
    match args.len() {
        0 => Ok(set.pop()?.into()),
        1 => {
            let count = args.pop_count()?;
            Ok(cx.set(set.pop_many(count)?.into()))
        }
        _ => Err(CommandError::SYNTAX),
    }
}

fn srandmember(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let set = cx.db.set(args.bytes()?);
    let picks = match args.len() {
        0 => return Ok(set.random()?.into()),
        1 => match args.signed_count()? {
            (false, count) => set.random_many(count),
            (true, count) => set.random_with_repeats(count),
        },
        _ => return Err(CommandError::SYNTAX),
    };
    Ok(picks?.into())
}

fn sscan(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let (set, cursor) = (cx.db.set(args.bytes()?), scan::cursor(&mut args)?);
    let page = scan::step(scan::options(args), || set.len(), |with| set.scan_page(cursor, with))?;
    Ok(scan::reply(page.next, page.items.into()))
}

fn sinter(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.set(cx.db.set(args.bytes()?).intersection(args.rest())?.into()))
}

fn sinterstore(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [destination, first] = args.take()?;
    Ok(cx.db.set(first).intersection_into(destination, args.rest())?.into())
}

fn sunion(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.set(cx.db.set(args.bytes()?).union(args.rest())?.into()))
}

fn sunionstore(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [destination, first] = args.take()?;
    Ok(cx.db.set(first).union_into(destination, args.rest())?.into())
}

fn sdiff(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.set(cx.db.set(args.bytes()?).difference(args.rest())?.into()))
}

fn sdiffstore(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [destination, first] = args.take()?;
    Ok(cx.db.set(first).difference_into(destination, args.rest())?.into())
}

fn sintercard(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    const TOO_FEW: CommandError =
        CommandError::new("ERR Number of keys can't be greater than number of args");
    let key_count = args.key_count()?;
    let (keys, mut limit) = (args.slice(key_count).map_err(|_| TOO_FEW)?, None);
    while args.eat("LIMIT") {
        limit = args.intersection_limit()?;
    }
    args.end()?;
    Ok(cx.db.set(keys[0]).intersection_len(&keys[1..], limit)?.into())
}
