//! `FUNCTION RESTORE`.

use super::function::change;
use crate::command::family::dump::BAD_FOOTER;
use crate::command::protocol::{Args, CommandError, Keyword, Outcome};
use crate::command::session::Context;
use crate::command::session::scripts::{Library, OnClash};
use crate::reply::Reply;
use crate::snapshot::{Problem, payload};
use crate::value::Value;

pub(super) fn function_restore(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (payload, policy) = match *args.rest() {
        [payload] => (payload, &b"APPEND"[..]),
        [payload, policy] => (payload, policy),
        _ => return Err(CommandError::BadSubcommand),
    };
    let on_clash = match Keyword::new(policy).bytes() {
        b"APPEND" => Some(OnClash::Fail),
        b"REPLACE" => Some(OnClash::Replace),
        b"FLUSH" => None,
        _ => {
            return Err(CommandError::new(
                "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.",
            ));
        }
    };
    let sources = payload::read_libraries(payload).map_err(|problem| match problem {
        Problem::Checksum | Problem::Version(_) => BAD_FOOTER,
        Problem::UnknownType(_) => CommandError::new("ERR given type is not a function"),
        Problem::Unsupported(_) => CommandError::new("ERR Pre-GA function format not supported"),
        _ => CommandError::new("ERR Failed loading library payload"),
    })?;
    restore_libraries(cx, &sources, on_clash)?;
    Ok(Reply::ok())
}

/// Adds the libraries of a `FUNCTION DUMP`: all of them, or none. With no rule for a clash, they
/// replace every library.
fn restore_libraries(
    cx: &Context<'_>,
    sources: &[Value],
    on_clash: Option<OnClash>,
) -> Outcome<()> {
    if on_clash.is_some_and(|rule| change(cx, |libraries| libraries.add(sources, rule)).is_ok()) {
        return Ok(());
    }
    // Redis: the payload's own errors come before any clash, so it is first compiled on its own.
    let (scripts, keyspace) = (&cx.server.scripts, cx.db.scope.keyspace());
    let mut restored = scripts.compile_libraries(sources.into(), keyspace)?;
    let Some(on_clash) = on_clash else {
        scripts.replace_sources(keyspace, restored.publish());
        *scripts.libraries.lock() = Some(restored);
        return Ok(());
    };
    change(cx, |libraries| {
        let exists = |new: &&Library| libraries.all().iter().any(|old| old.name == new.name);
        match restored.all().iter().find(exists) {
            Some(clash) if on_clash == OnClash::Fail => {
                Err(CommandError::quoting("ERR Library ", &clash.name, " already exists"))
            }
            _ => libraries.add(sources, on_clash),
        }
    })
}
