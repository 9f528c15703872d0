//! Seeing other clients and acting on them: `CLIENT LIST`, `INFO`, `KILL`, `UNBLOCK` and `PAUSE`.

use super::filter::{self, Filter};
use crate::command::protocol::features::CLIENT_LIST_FILTERS;
use crate::command::protocol::{Args, CommandError, Keyword, Outcome};
use crate::command::session::{Context, SharedSession};
use crate::number;
use crate::reply::Reply;

fn describe(cx: &Context<'_>, client: &SharedSession) -> String {
    cx.server.describe(client, &cx.table.commands, cx.now_ms())
}

pub(super) fn info(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.session.publish_status();
    Ok(cx.verbatim(describe(cx, &cx.session.shared)))
}

pub(super) fn list(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    cx.session.publish_status();
    let mut clients = Vec::new();
    let filters = args;
    match (args.keyword().as_ref().map(Keyword::bytes), args.rest()) {
        (None, _) => clients = cx.server.live_clients(),
        _ if cx.has(CLIENT_LIST_FILTERS) => {
            clients = cx.server.live_clients_where(&filter::read(cx, filters, false)?);
        }
        (Some(b"TYPE"), [name]) => {
            clients = cx.server.live_clients_where(&filter::of_type(cx, name)?)
        }
        (Some(b"ID"), ids @ [_, ..]) => {
            for id in ids {
                let id = number::parse_i64(id).ok_or(CommandError::new("ERR Invalid client ID"))?;
                clients.extend(cx.server.live_client(id));
            }
        }
        _ => return Err(CommandError::SYNTAX),
    }
    Ok(cx.verbatim(clients.iter().map(|client| describe(cx, client)).collect::<String>()))
}

pub(super) fn kill(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let is_target: Filter<'_> = match *args.rest() {
        [address] => Box::new(move |client| client.address().as_bytes() == address),
        _ => filter::read(cx, args, true)?,
    };
    let clients = cx.server.live_clients_where(&is_target);
    cx.disconnect(&clients)?;
    match (args.len(), clients.len()) {
        (1, 0) => Err(CommandError::new("ERR No such client")),
        (1, _) => Ok(Reply::ok()),
        (_, killed) => Ok(killed.into()),
    }
}

pub(super) fn unblock(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    const UNBLOCKED: &str = "UNBLOCKED client unblocked via CLIENT UNBLOCK";
    let (id, reason) = (args.bytes()?, args.keyword());
    args.end().or(Err(CommandError::BadSubcommand))?;
    let reply = match reason.as_ref().map(Keyword::bytes) {
        None | Some(b"TIMEOUT") => None,
        Some(b"ERROR") => Some(Reply::Error(UNBLOCKED.into())),
        Some(_) => {
            return Err(CommandError::new("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR"));
        }
    };
    match cx.server.live_client(Args(&[id]).integer()?) {
        Some(client) if client.is_blocked() => cx.with_every_shard(|scope| {
            Ok((!cx.server.pause.holds(client.id) && client.unblock(scope, reply.as_ref())?).into())
        }),
        _ => Ok(false.into()),
    }
}

pub(super) fn pause(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let (length, mode) = (args.bytes()?, args.keyword());
    args.end().or(Err(CommandError::BadSubcommand))?;
    let only_writes = match mode.as_ref().map(Keyword::bytes) {
        None | Some(b"ALL") => false,
        Some(b"WRITE") => true,
        Some(_) => return Err(CommandError::new("ERR CLIENT PAUSE mode must be WRITE or ALL")),
    };
    cx.server.pause.start(cx.timeout_ms(length)?.unwrap_or_default(), only_writes, cx.now_ms());
    Ok(Reply::ok())
}

pub(super) fn unpause(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.server.pause.end(cx.db.scope)?;
    Ok(Reply::ok())
}
