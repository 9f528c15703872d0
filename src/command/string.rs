//! The string commands.

use super::Reply;
use super::dispatch::{Args, Command, Context, Outcome, command, key};

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    command("get", 2, get, "readonly fast @string", &[key(1, "RO access")]),
    command("incr", 2, incr, "write denyoom fast @string", &[key(1, "RW access update")]),
    command("set", -3, set, "write denyoom @string", &[key(1, "RW access update variable_flags")]),
];

fn get(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.db.string(args.bytes()?).get()?.into())
}

fn incr(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.db.string(args.bytes()?).incr_by(1)?.into())
}

fn set(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [key, value] = args.take()?;
    args.end()?;
    cx.db.string(key).set(value)?;
    Ok(Reply::ok())
}
