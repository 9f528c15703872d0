//! The HyperLogLog commands.

use crate::command::protocol::{Args, Outcome, key};
use crate::command::session::{Context, Row, command};
use crate::reply::Reply;

#[rustfmt::skip]
pub(crate) const COMMANDS: &[Row] = &[
    command("pfadd", -2, &pfadd, "write denyoom fast @hyperloglog", &[key(1, "RW insert")]),
    command("pfcount", -2, &pfcount, "readonly @hyperloglog", &[key(1, "RW access").through(-1, 1)]),
    command("pfmerge", -2, &pfmerge, "write denyoom @hyperloglog", &[key(1, "RW access insert"), key(2, "RO access").through(-1, 1)]),
];

fn pfadd(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let sketch = cx.db.hyperloglog(args.bytes()?);
    Ok(match args.rest() {
        [element] => sketch.insert(element)?.into(),
        elements => sketch.insert_many(elements)?.into(),
    })
}

fn pfcount(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let sketch = cx.db.hyperloglog(args.bytes()?);
    Ok(if args.is_empty() { sketch.count() } else { sketch.union_count(args.rest()) }?.into())
}

fn pfmerge(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    cx.db.hyperloglog(args.bytes()?).merge(args.rest())?;
    Ok(Reply::ok())
}
