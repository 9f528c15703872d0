//! The commands that move keys in Redis's serialized form.

use crate::command::protocol::{Args, CommandError, Outcome, integer, key};
use crate::command::session::{Context, Row, command};
use crate::error::Error;
use crate::handle::Expiry;
use crate::reply::Reply;
use crate::snapshot::{Problem, Snapshot, load};

#[rustfmt::skip]
pub(crate) const COMMANDS: &[Row] = &[
    command("dump", 2, &dump, "readonly @keyspace ?nondeterministic_output", &[key(1, "RO access")]),
    command("restore", -4, &restore, "write denyoom @keyspace @dangerous", &[key(1, "OW update")]),
];

pub(super) const BAD_FOOTER: CommandError =
    CommandError::new("ERR DUMP payload version or checksum are wrong");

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
                ..0 => return Err(CommandError::new("ERR Invalid IDLETIME value, must be >= 0")),
                seconds => options.idle_seconds = Some(seconds.try_into().unwrap_or(u32::MAX)),
            },
            // The frequency is that of Redis's own eviction, so it is only checked.
            b"FREQ" if options.idle_seconds.is_none() => match args.integer()? {
                0..=255 => has_frequency = true,
                _ => {
                    return Err(CommandError::new(
                        "ERR Invalid FREQ value, must be >= 0 and <= 255",
                    ));
                }
            },
            _ => return Err(CommandError::SYNTAX),
        }
    }
    Ok(options)
}

fn restore(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [name, ttl, payload] = args.take()?;
    let (key, options) = (cx.db.key(name), restore_options(args)?);
    if !options.replaces && key.open(|slot| Ok(slot.exists()))? {
        return Err(CommandError::new("BUSYKEY Target key name already exists."));
    }
    let expiry = match integer(ttl)? {
        ..0 => return Err(CommandError::new("ERR Invalid TTL value, must be >= 0")),
        0 => Expiry::Never,
        deadline_ms if options.is_absolute => Expiry::AtUnixMillis(deadline_ms),
        // Redis: a deadline that overflows is one that has passed.
        ttl_ms => Expiry::AtUnixMillis(ttl_ms.wrapping_add(cx.now_ms())),
    };
    key.restore(payload, expiry).map_err(|error| match error {
        Error::Snapshot(error) => match error.problem {
            Problem::Checksum | Problem::Version(_) => BAD_FOOTER,
            _ => CommandError::new("ERR Bad data format"),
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

/// `DEBUG RELOAD`, which goes through memory. With `NOSAVE` it loads a fake's last save.
pub(super) fn reload(cx: &Context<'_>, mut args: Args<'_>) -> Outcome {
    let (mut merges, mut flushes, mut saves) = (false, true, true);
    while let Some(word) = args.keyword() {
        match word.bytes() {
            b"MERGE" => merges = true,
            b"NOFLUSH" => flushes = false,
            b"NOSAVE" => saves = false,
            _ => {
                let line = "ERR DEBUG RELOAD only supports the MERGE, NOFLUSH and NOSAVE options.";
                return Err(CommandError::new(line));
            }
        }
    }
    if !saves {
        if !flushes {
            return Err(CommandError::new("ERR DEBUG RELOAD NOSAVE cannot keep the present keys"));
        }
        #[cfg(feature = "fake")]
        if cx.server.load(cx.db.scope, &cx.table.commands)? {
            return Ok(Reply::ok());
        }
        return Err(CommandError::new("ERR DEBUG RELOAD NOSAVE finds nothing saved"));
    }
    // With both options, each key is replaced by itself, just as with neither.
    if !flushes && !merges && cx.db.scope.usage()?.keys > 0 {
        return Err(CommandError::new(
            "ERR DEBUG RELOAD NOFLUSH finds duplicate keys without MERGE",
        ));
    }
    load::load_in_scope(cx.db.scope, Snapshot::of_scope(cx.db.scope)?.as_bytes())?;
    Ok(Reply::ok())
}
