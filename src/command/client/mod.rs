//! The commands about a client's own connection.

mod handshake;

use self::handshake::{auth, hello};
use super::Reply;
use super::dispatch::{Args, Command, Context, Fault, Keyword, Outcome, command};
use super::table::{container, help};
use crate::value::Value;

pub(crate) use self::handshake::Login;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    command("auth", -2, auth, "noscript loading stale fast no_auth allow_busy @connection", &[]),
    command("client", -2, container, "", &[]),
    command("client|getname", 2, client_getname, "noscript loading stale @connection", &[]),
    command("client|help", 2, help, "loading stale @connection", &[]),
    command("client|id", 2, client_id, "noscript loading stale @connection", &[]),
    command("client|setinfo", 4, client_setinfo, "noscript loading stale @connection ?request_policy:all_nodes ?response_policy:all_succeeded", &[]),
    command("client|setname", 3, client_setname, "noscript loading stale @connection ?request_policy:all_nodes ?response_policy:all_succeeded", &[]),
    command("echo", 2, echo, "loading stale fast @connection", &[]),
    command("hello", -1, hello, "noscript loading stale fast no_auth allow_busy @connection", &[]),
    command("ping", -1, ping, "fast @connection ?request_policy:all_shards ?response_policy:all_succeeded", &[]),
    command("quit", -1, quit, "noscript loading stale fast no_auth allow_busy @connection +unqueued", &[]),
    command("reset", 1, reset, "noscript loading stale fast no_auth allow_busy @connection +unqueued +session", &[]),
    command("select", 2, select, "loading stale fast @connection", &[]),
];

fn ping(_: &mut Context<'_>, args: Args<'_>) -> Outcome {
    match args.rest() {
        [] => Ok(Reply::status("PONG")),
        [message] => Ok(Reply::bulk(*message)),
        _ => Err(Fault::WrongArity),
    }
}

fn echo(_: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(Reply::bulk(args.bytes()?))
}

fn select(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let number = i32::try_from(args.integer()?).map_err(|_| {
        Fault::new("ERR value is out of range, value must between -2147483648 and 2147483647")
    })?;
    cx.session.db = cx.db.database(number as usize)?.db;
    Ok(Reply::ok())
}

fn quit(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.session.profile.mailbox.close();
    Ok(Reply::ok())
}

fn reset(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let session = &mut *cx.session;
    session.watch.clear(cx.db.scope)?;
    session.transaction = None;
    session.db = 0;
    session.protocol = Default::default();
    session.needs_auth = session.profile.login().is_some();
    session.profile.labels.lock().name = Value::default();
    Ok(Reply::status("RESET"))
}

fn client_id(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Ok(cx.session.profile.id.into())
}

fn client_getname(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Ok(Some(cx.session.profile.labels.lock().name.clone()).filter(|name| !name.is_empty()).into())
}

fn client_setname(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    cx.session.profile.labels.lock().name = client_name(args.bytes()?)?;
    Ok(Reply::ok())
}

fn client_setinfo(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [attribute, text] = args.take()?;
    let mut labels = cx.session.profile.labels.lock();
    let target = match Keyword::new(attribute).bytes() {
        b"LIB-NAME" => &mut labels.library,
        b"LIB-VER" => &mut labels.library_version,
        _ => return Err(Fault::quoting("ERR Unrecognized option '", attribute, "'")),
    };
    *target = label(attribute, text)?;
    Ok(Reply::ok())
}

fn client_name(text: &[u8]) -> Outcome<Value> {
    label(b"Client names", text)
}

/// Checks a word that `CLIENT LIST` would print.
fn label(what: &[u8], text: &[u8]) -> Outcome<Value> {
    const RULE: &str = " cannot contain spaces, newlines or special characters.";
    // Redis: the check stops at a zero byte.
    match text.iter().take_while(|&&byte| byte != 0).all(u8::is_ascii_graphic) {
        true => Ok(text.into()),
        false => Err(Fault::quoting("ERR ", what, RULE)),
    }
}
