//! The HyperLogLog commands.

use crate::command::protocol::{Args, CommandError, Keyword, Outcome, key};
use crate::command::session::{Context, Row, command};
use crate::error::Result;
use crate::keyspace::{NewDeadline, Slot};
use crate::object::Form;
use crate::object::hyperloglog::{self, Union};
use crate::reply::Reply;

#[rustfmt::skip]
pub(crate) const COMMANDS: &[Row] = &[
    command("pfadd", -2, &pfadd, "write denyoom fast @hyperloglog", &[key(1, "RW insert")]),
    command("pfcount", -2, &pfcount, "readonly @hyperloglog", &[key(1, "RW access").through(-1, 1)]),
    command("pfdebug", 3, &pfdebug, "write denyoom admin @hyperloglog", &[key(2, "RW access")]),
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

fn pfdebug(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [subcommand, name] = args.take()?;
    if Keyword::new(subcommand).bytes() == b"SIMD" {
        return Err(CommandError::new("ERR keyloft has no switch for SIMD"));
    }
    cx.db.key(name).open(|slot| Ok(debug_sketch(slot, subcommand)))?
}

fn debug_sketch(slot: &mut Slot<'_>, subcommand: &[u8]) -> Outcome {
    if !slot.exists() {
        return Err(CommandError::new("ERR The specified key does not exist"));
    }
    let is_dense = hyperloglog::is_dense(slot.string()?)?;
    Ok(match Keyword::new(subcommand).bytes() {
        b"DECODE" => match hyperloglog::describe_runs(slot.string()?)? {
            Some(runs) => Reply::bulk(runs),
            None => return Err(CommandError::new("ERR HLL encoding is not sparse")),
        },
        b"ENCODING" => Reply::status(if is_dense { "dense" } else { "sparse" }),
        b"GETREG" => {
            make_dense(slot)?;
            let mut union = Union::new();
            union.include(slot.string()?)?;
            Reply::array(union.registers().iter().map(|&rank| i32::from(rank)))
        }
        b"TODENSE" => make_dense(slot)?.into(),
        _ => {
            return Err(CommandError::quoting("ERR Unknown PFDEBUG subcommand '", subcommand, "'"));
        }
    })
}

/// Returns whether the sketch was sparse. Its count stays the same, so nobody is told.
fn make_dense(slot: &mut Slot<'_>) -> Result<bool> {
    let Some(dense) = hyperloglog::to_dense(slot.string()?)? else { return Ok(false) };
    slot.update_string(Form::Edited, &dense, NewDeadline::Keep)?;
    Ok(true)
}
