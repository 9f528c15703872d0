//! `OBJECT`.

use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::Context;
use crate::object::Encoding;
use crate::reply::Reply;

const HELP: &str = "\
OBJECT <subcommand> [<arg> [value] [opt] ...]. Subcommands are:
ENCODING <key>
    Return the kind of internal representation used in order to store the value
    associated with a <key>.
FREQ <key>
    Return the access frequency index of the <key>. The returned integer is
    proportional to the logarithm of the recent access frequency of the key.
IDLETIME <key>
    Return the idle time of the <key>, that is the approximated number of
    seconds elapsed since the last access to the key.
REFCOUNT <key>
    Return the number of references of the value associated with the specified
    <key>.
HELP
    Print this help.";

const IDLE_TIME_NOT_TRACKED: CommandError = CommandError::new(
    "ERR An LFU maxmemory policy is selected, idle time not tracked. Please note that when \
     switching between policies at runtime LRU and LFU data will take some time to adjust.",
);

const FREQUENCY_NOT_TRACKED: CommandError = CommandError::new(
    "ERR An LFU maxmemory policy is not selected, access frequency not tracked. Please note that \
     when switching between policies at runtime LRU and LFU data will take some time to adjust.",
);

pub(super) fn object_help(_: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Ok(Reply::lines(HELP))
}

pub(super) fn object_encoding(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.db.key(args.bytes()?).encoding()?.map(Encoding::as_str).into())
}

/// No value is shared between keys.
pub(super) fn object_refcount(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.db.key(args.bytes()?).inspect_object(|slot| slot.exists())?.then_some(1).into())
}

pub(super) fn object_idletime(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let key = cx.db.key(args.bytes()?);
    if counts_uses(cx) {
        let exists = key.inspect_object(|slot| slot.exists())?;
        return if exists { Err(IDLE_TIME_NOT_TRACKED) } else { Ok(Reply::Nil) };
    }
    Ok(key.idle_time()?.map(|idle| idle.as_secs()).into())
}

pub(super) fn object_freq(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    match cx.db.key(args.bytes()?).inspect_object(|slot| slot.uses())? {
        Some(_) if !counts_uses(cx) => Err(FREQUENCY_NOT_TRACKED),
        // Redis: a new key's count is 5.
        uses => Ok(uses.map(|uses| 5 + i64::from(uses)).into()),
    }
}

/// Whether an LFU policy is selected.
fn counts_uses(cx: &Context<'_>) -> bool {
    cx.db.scope.keyspace().bounds().counts_uses
}
