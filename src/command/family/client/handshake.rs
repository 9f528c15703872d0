//! `HELLO` and `AUTH`.

use super::arguments::client_name;
use crate::command::acl::{DEFAULT_USER, Denial, Reason};
use crate::command::protocol::{Args, CommandError, Keyword, Outcome, Protocol};
use crate::command::session::{Context, NodeKind};
use crate::number;
use crate::reply::Reply;

pub(super) fn auth(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    match *args.rest() {
        [_] if !cx.acl().users.lock().default_user().needs_password() => {
            return Err(CommandError::new(
                "ERR AUTH <password> called without any password configured for the default \
                 user. Are you sure your configuration is correct?",
            ));
        }
        [password] => log_in(cx, [DEFAULT_USER.as_bytes(), password])?,
        [user, password] => log_in(cx, [user, password])?,
        _ => return Err(CommandError::SYNTAX),
    }
    Ok(Reply::ok())
}

fn log_in(cx: &mut Context<'_>, [user, password]: [&[u8]; 2]) -> Outcome<()> {
    if cx.session.shared.login.authenticate(user, password) {
        return Ok(());
    }
    let denial = Denial { user: user.into(), reason: Reason::Auth, object: cx.argv[0].into() };
    cx.session.log_denial(cx.server, cx.table, denial, cx.now_ms());
    Err(CommandError::new("WRONGPASS invalid username-password pair or user is disabled."))
}

pub(super) fn hello(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let protocol = match args.optional().map(number::parse_i64) {
        None => cx.session.protocol,
        Some(Some(2)) => Protocol::Resp2,
        Some(Some(3)) => Protocol::Resp3,
        Some(Some(_)) => return Err(CommandError::new("NOPROTO unsupported protocol version")),
        Some(None) => {
            return Err(CommandError::new(
                "ERR Protocol version is not an integer or out of range",
            ));
        }
    };
    let (mut credentials, mut name) = (None, None);
    while let Some(option) = args.optional() {
        match Keyword::new(option).bytes() {
            b"AUTH" if args.len() >= 2 => credentials = Some(args.take()?),
            b"SETNAME" if !args.is_empty() => name = Some(client_name(args.bytes()?)?),
            _ => {
                return Err(CommandError::quoting(
                    "ERR Syntax error in HELLO option '",
                    option,
                    "'",
                ));
            }
        }
    }
    if let Some(credentials) = credentials {
        log_in(cx, credentials)?;
    }
    if !cx.session.shared.login.is_authenticated() {
        return Err(CommandError::new(
            "NOAUTH HELLO must be called with the client already authenticated, otherwise the \
             HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and \
             select the RESP protocol version at the same time",
        ));
    }
    if let Some(name) = name {
        cx.session.shared.labels.lock().name = name;
    }
    cx.session.protocol = protocol;
    if cx.session.in_exec {
        // The rest of the transaction may cause pushes, which depend on the protocol.
        cx.session.publish_status();
    }
    let (mode, is_replica) = (cx.node_kind(), cx.replication().primary.is_some());
    let fields = [
        ("server", Reply::from(cx.version().server())),
        ("version", cx.version().number().into()),
        ("proto", if cx.is_resp3() { 3 } else { 2 }.into()),
        ("id", cx.session.shared.id.into()),
        ("mode", mode.name().into()),
        ("role", if is_replica { "replica" } else { "master" }.into()),
        ("modules", Reply::Array(Vec::new())),
    ];
    Ok(cx.map(fields.into_iter().filter(|(name, _)| *name != "role" || mode != NodeKind::Sentinel)))
}
