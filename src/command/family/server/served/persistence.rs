//! `SAVE`, `BGSAVE`, `LASTSAVE` and `SHUTDOWN`.

use std::sync::atomic::Ordering::Relaxed;

use crate::command::protocol::features::{BGSAVE_CANCEL, SHUTDOWN_OPTIONS};
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::served::Disk;
use crate::command::session::{Context, Response};
use crate::reply::Reply;

pub(super) const NO_DISK: &str = "only a FakeRedis has somewhere to save; call Store::save";

pub(super) fn has_disk(cx: &Context<'_>) -> bool {
    !matches!(cx.server.served.persistence.lock().disk, Disk::None)
}

fn check_disk(cx: &Context<'_>) -> Outcome<()> {
    if has_disk(cx) { Ok(()) } else { Err(format!("ERR {NO_DISK}").into()) }
}

pub(super) fn save(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    check_disk(cx)?;
    cx.server.save(cx.db.scope, &cx.table.commands)?;
    Ok(Reply::ok())
}

/// The save is over by the time of the reply, so that no test has to poll for it.
pub(super) fn bgsave(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    if cx.has(BGSAVE_CANCEL) && args.len() == 1 && args.eat("CANCEL") {
        return Err(CommandError::new(
            "ERR Background saving is currently not in progress or scheduled",
        ));
    }
    args.eat("SCHEDULE");
    args.end()?;
    check_disk(cx)?;
    // Redis: a failure shows in `INFO` and in the log, and not in the reply.
    _ = cx.server.save(cx.db.scope, &cx.table.commands);
    Ok(Reply::status(match cx.session.in_exec {
        true => "Background saving scheduled",
        false => "Background saving started",
    }))
}

pub(super) fn lastsave(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Ok(cx.server.last_save_unix_seconds().into())
}

/// No replica can lag, so a shutdown never waits, and `NOW` and `ABORT` have nothing to cut short.
pub(super) fn shutdown(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome<Response> {
    let (mut options, count) = ([false; 5], args.len());
    while !args.is_empty() {
        let found = ["SAVE", "NOSAVE", "FORCE", "ABORT", "NOW"].iter().position(|it| args.eat(it));
        options[found.ok_or(CommandError::SYNTAX)?] = true;
    }
    let [save, no_save, force, abort, now] = options;
    let is_too_new = (count > 1 || force || abort || now) && !cx.has(SHUTDOWN_OPTIONS);
    if is_too_new || save && no_save || abort && (save || no_save || force || now) {
        return Err(CommandError::SYNTAX);
    } else if abort {
        return Err(CommandError::new("ERR No shutdown in progress."));
    } else if cx.session.shared.socket.is_none() {
        return Err(CommandError::new("ERR only a client on a socket can shut a fake down"));
    }
    let server = cx.server;
    if let Some(running) = server.scripts.activity.running().filter(|_| !no_save)
        && server.scripts.is_overdue(cx.db.scope.keyspace())
    {
        return Err(running.busy_error());
    }
    if save || !no_save && server.has_save_points() {
        let saved = cx.with_every_shard(|scope| Ok(server.save(scope, &cx.table.commands)?));
        if saved.is_err() && !force {
            return Err(CommandError::new("ERR Errors trying to SHUTDOWN. Check logs."));
        }
    }
    server.scripts.activity.abort();
    if let Some(node) = cx.node() {
        cx.with_every_shard(|scope| Ok(node.shut_down(scope)?))?;
    }
    server.served.is_shut_down.store(true, Relaxed);
    cx.session.shared.close();
    Ok(Response::Many(Vec::new()))
}
