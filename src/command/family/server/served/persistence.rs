//! `SAVE`, `BGSAVE` and `LASTSAVE`.

use crate::command::protocol::features::BGSAVE_CANCEL;
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::Context;
use crate::command::session::served::Disk;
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
