//! The commands that move data in Redis's serialized form.

use super::Reply;
use super::dispatch::{Args, Command, Context, Fault, Keyword, Outcome, command, integer, key};
use super::script::{Restore, restore_libraries};
use crate::error::Error;
use crate::handle::Expiry;
use crate::snapshot::{Problem, Snapshot, load, payload};

#[rustfmt::skip]
pub(super) const KEY_COMMANDS: &[Command] = &[
    command("dump", 2, &dump, "readonly @keyspace ?nondeterministic_output", &[key(1, "RO access")]),
    command("restore", -4, &restore, "write denyoom @keyspace @dangerous", &[key(1, "OW update")]),
];

#[rustfmt::skip]
pub(super) const FUNCTION_COMMANDS: &[Command] = &[
    command("function|dump", 2, &function_dump, "noscript @scripting +one", &[]),
    command("function|restore", -3, &function_restore, "write denyoom noscript @scripting ?request_policy:all_shards ?response_policy:all_succeeded +one", &[]),
];

const BAD_FOOTER: Fault = Fault::new("ERR DUMP payload version or checksum are wrong");

fn dump(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.db.key(args.bytes()?).dump()?.map_or(Reply::Nil, Reply::bulk))
}

#[derive(Default)]
struct RestoreOptions {
    replaces: bool,
    is_absolute: bool,
    idle_seconds: Option<u32>,
}

fn restore_options(mut args: Args<'_>) -> Outcome<RestoreOptions> {
    let (mut options, mut has_frequency) = (RestoreOptions::default(), false);
    while let Some(word) = args.keyword() {
        match word.bytes() {
            b"REPLACE" => options.replaces = true,
            b"ABSTTL" => options.is_absolute = true,
            b"IDLETIME" if !has_frequency => match args.integer()? {
                ..0 => return Err(Fault::new("ERR Invalid IDLETIME value, must be >= 0")),
                seconds => options.idle_seconds = Some(seconds.try_into().unwrap_or(u32::MAX)),
            },
            // The frequency is that of Redis's own eviction, so it is only checked.
            b"FREQ" if options.idle_seconds.is_none() => match args.integer()? {
                0..=255 => has_frequency = true,
                _ => return Err(Fault::new("ERR Invalid FREQ value, must be >= 0 and <= 255")),
            },
            _ => return Err(Fault::SYNTAX),
        }
    }
    Ok(options)
}

fn restore(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [name, ttl, payload] = args.take()?;
    let (key, options) = (cx.db.key(name), restore_options(args)?);
    if !options.replaces && key.open(|slot| Ok(slot.exists()))? {
        return Err(Fault::new("BUSYKEY Target key name already exists."));
    }
    let expiry = match integer(ttl)? {
        ..0 => return Err(Fault::new("ERR Invalid TTL value, must be >= 0")),
        0 => Expiry::Never,
        deadline_ms if options.is_absolute => Expiry::AtUnixMillis(deadline_ms),
        // Redis: a deadline that overflows is one that has passed.
        ttl_ms => Expiry::AtUnixMillis(ttl_ms.wrapping_add(cx.now_ms())),
    };
    key.restore(payload, expiry).map_err(|error| match error {
        Error::Snapshot(error) => match error.problem {
            Problem::Checksum | Problem::Version(_) => BAD_FOOTER,
            _ => Fault::new("ERR Bad data format"),
        },
        other => other.into(),
    })?;
    if let Some(seconds) = options.idle_seconds {
        key.open(|slot| {
            slot.set_idle_seconds(seconds);
            Ok(())
        })?;
    }
    Ok(Reply::ok())
}

fn function_dump(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Ok(Reply::bulk(payload::dump_libraries(&cx.db.scope.keyspace().libraries.sources())))
}

fn function_restore(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (payload, policy) = match *args.rest() {
        [payload] => (payload, &b"APPEND"[..]),
        [payload, policy] => (payload, policy),
        _ => return Err(Fault::BadSubcommand),
    };
    let policy = match Keyword::new(policy).bytes() {
        b"APPEND" => Restore::Append,
        b"REPLACE" => Restore::Replace,
        b"FLUSH" => Restore::Flush,
        _ => {
            return Err(Fault::new(
                "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.",
            ));
        }
    };
    let sources = payload::read_libraries(payload).map_err(|problem| match problem {
        Problem::Checksum | Problem::Version(_) => BAD_FOOTER,
        Problem::UnknownType(_) => Fault::new("ERR given type is not a function"),
        Problem::Unsupported(_) => Fault::new("ERR Pre-GA function format not supported"),
        _ => Fault::new("ERR Failed loading library payload"),
    })?;
    restore_libraries(cx, &sources, policy)?;
    Ok(Reply::ok())
}

/// `DEBUG RELOAD`, which goes through memory: a store has no file of its own.
pub(super) fn reload(cx: &Context<'_>, mut args: Args<'_>) -> Outcome {
    let (mut merges, mut flushes, mut saves) = (false, true, true);
    while let Some(word) = args.keyword() {
        match word.bytes() {
            b"MERGE" => merges = true,
            b"NOFLUSH" => flushes = false,
            b"NOSAVE" => saves = false,
            _ => {
                let line = "ERR DEBUG RELOAD only supports the MERGE, NOFLUSH and NOSAVE options.";
                return Err(Fault::new(line));
            }
        }
    }
    if !saves {
        return Err(Fault::new("ERR DEBUG RELOAD NOSAVE is not supported: there is no RDB file"));
    }
    // With both options, each key is replaced by itself, just as with neither.
    if !flushes && !merges && cx.db.scope.usage()?.keys > 0 {
        return Err(Fault::new("ERR DEBUG RELOAD NOFLUSH finds duplicate keys without MERGE"));
    }
    load::load_in_scope(cx.db.scope, Snapshot::of_scope(cx.db.scope)?.as_bytes())?;
    Ok(Reply::ok())
}
