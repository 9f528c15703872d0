//! `MULTI`, `EXEC` and `WATCH`.

use crate::command::acl::Denial;
use crate::command::protocol::{Args, Command, CommandError, Outcome, key};
use crate::command::session::{Context, Response, Row, Transaction, command, general_command};
use crate::reply::Reply;

#[rustfmt::skip]
pub(crate) const COMMANDS: &[Row] = &[
    command("discard", 1, &discard, "noscript loading stale fast allow_busy @transaction +unqueued +session", &[]),
    general_command("exec", 1, exec, "noscript loading stale skip_slowlog @transaction +unqueued +session", &[]),
    command("multi", 1, &multi, "noscript loading stale fast allow_busy @transaction +unqueued", &[]),
    command("unwatch", 1, &unwatch, "noscript loading stale fast allow_busy @transaction +session", &[]),
    command("watch", -2, &watch, "noscript loading stale fast allow_busy @transaction +unqueued", &[key(1, "RO").through(-1, 1)]),
];

fn multi(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    if cx.session.transaction.is_some() {
        return Err(CommandError::new("ERR MULTI calls can not be nested"));
    }
    cx.session.transaction = Some(Transaction::default());
    Ok(Reply::ok())
}

fn exec(cx: &mut Context<'_>, _: Args<'_>) -> Outcome<Response> {
    let transaction =
        cx.session.transaction.take().ok_or_else(|| CommandError::new("ERR EXEC without MULTI"))?;
    let changed = cx.session.watch.clear(cx.db.scope)?;
    if transaction.is_aborted {
        return Err(CommandError::new(
            "EXECABORT Transaction discarded because of previous errors.",
        ));
    }
    if changed {
        return Ok(cx.nil_array().into());
    }
    let mut replies = Vec::with_capacity(transaction.len());
    cx.db.scope.freeze_time();
    cx.session.in_exec = true;
    transaction.for_each(|command, argv| match run_queued(cx, command, argv) {
        Response::Many(many) if many.len() > 1 => replies.extend(many),
        response => replies.push(response.into_reply()),
    });
    cx.session.in_exec = false;
    if replies.len() == transaction.len() {
        return Ok(Reply::Array(replies).into());
    }
    // Redis: the array has one element a command, and the extra replies of `SUBSCRIBE a b` push
    // the last ones out after it.
    let extra = replies.split_off(transaction.len());
    Ok(Response::Many([Reply::Array(replies)].into_iter().chain(extra).collect()))
}

#[inline]
fn run_queued(cx: &mut Context<'_>, command: &'static Command, argv: &[&[u8]]) -> Response {
    // The user's rules may have changed since the command was queued.
    match cx.authorize(command, argv, Denial::error_in_exec) {
        Ok(()) => cx.call_nested(command, argv),
        Err(error) => {
            let reply = error.into_reply();
            cx.server.stats.note_rejection(None, &reply);
            reply.into()
        }
    }
}

fn discard(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    cx.session.transaction.take().ok_or_else(|| CommandError::new("ERR DISCARD without MULTI"))?;
    unwatch(cx, args)
}

fn watch(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    if cx.session.transaction.is_some() {
        return Err(CommandError::new("ERR WATCH inside MULTI is not allowed"));
    }
    cx.session.watch.add(&cx.db, args.rest(), &cx.session.shared.status)?;
    Ok(Reply::ok())
}

fn unwatch(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.session.watch.clear(cx.db.scope)?;
    Ok(Reply::ok())
}
