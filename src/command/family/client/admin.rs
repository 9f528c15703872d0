//! Seeing other clients and acting on them: `CLIENT LIST`, `INFO`, `KILL`, `UNBLOCK` and `PAUSE`.

use super::arguments::choice;
use crate::command::protocol::{Args, CommandError, Keyword, Outcome, Protocol};
use crate::command::session::{Context, Login, Mode, SharedSession};
use crate::keyspace::Topic;
use crate::number;
use crate::reply::Reply;
use crate::value::Value;

/// Redis's figures for its buffers, which have no counterpart here. Clients expect the names.
const BUFFERS: &str = "qbuf=0 qbuf-free=0 argv-mem=0 multi-mem=0 rbs=0 rbp=0 obl=0 oll=0 omem=0 \
    omem-shared=0 omem-unshared=0 tot-mem=0 events=r";

/// One condition on the clients that a command is about.
type Filter<'a> = Box<dyn Fn(&SharedSession) -> bool + 'a>;

fn local_address(client: &SharedSession) -> String {
    client.socket.as_ref().map_or("in-process:0".into(), |socket| socket.local.to_string())
}

fn user(client: &SharedSession) -> &str {
    client.login().map_or(Login::DEFAULT_USER, |login| &login.user)
}

fn seconds_since(then_ms: i64, now_ms: i64) -> i64 {
    now_ms.saturating_sub(then_ms).max(0) / 1000
}

/// A client's line of `CLIENT LIST`.
fn describe(cx: &Context<'_>, client: &SharedSession) -> String {
    let (shown, queued) = (client.status.published(), client.status.queued());
    let tracking = cx.server.tracking.options(client.id);
    let is_dirty = client.status.has_watched_key_changed();
    let flags = [
        ('O', shown.modes.has(Mode::Monitor)),
        ('P', client.is_subscribed()),
        ('x', queued.is_some()),
        ('b', client.is_blocked()),
        ('t', tracking.is_some()),
        ('R', tracking.as_ref().is_some_and(|options| options.has_broken_redirect)),
        ('B', tracking.as_ref().is_some_and(|options| options.broadcast)),
        ('d', is_dirty),
        ('e', shown.modes.has(Mode::NoEvict)),
        ('T', shown.modes.has(Mode::NoTouch)),
    ];
    let flags: String = flags.iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag).collect();
    let [sub, psub, ssub] = [Topic::Channel, Topic::Pattern, Topic::ShardChannel]
        .map(|topic| client.membership.lock().names(topic).len());
    let labels = client.labels.lock();
    let label = |text: &Value| -> String {
        text.iter().take_while(|&&byte| byte != 0).map(|&byte| char::from(byte)).collect()
    };
    format!(
        "id={} addr={} laddr={} fd=-1 name={} age={} idle={} flags={} db={} sub={sub} psub={psub} \
         ssub={ssub} multi={} watch={} {BUFFERS} cmd={} user={} redir={} resp={} lib-name={} \
         lib-ver={} io-thread=0 tot-net-in=0 tot-net-out=0 tot-cmds={} read-events=0 \
         avg-pipeline-len-sum=0 avg-pipeline-len-cnt=0\n",
        client.id,
        client.address(),
        local_address(client),
        label(&labels.name),
        seconds_since(client.connected_ms, cx.now_ms()),
        client.socket.as_ref().map_or(0, |socket| seconds_since(socket.active_ms(), cx.now_ms())),
        if flags.is_empty() { "N" } else { &flags },
        shown.db,
        queued.map_or(-1, |commands| commands as i64),
        // Redis: a client stops watching as soon as one of its keys changes.
        if is_dirty { 0 } else { shown.watched_keys },
        client.status.last_command(&cx.table.commands).map_or("NULL", |command| command.name),
        user(client).escape_default().to_string().replace(' ', "\\x20"),
        tracking.map_or(-1, |options| options.redirect_id()),
        if shown.protocol == Protocol::Resp3 { 3 } else { 2 },
        label(&labels.library),
        label(&labels.library_version),
        client.total_calls(),
    )
}

fn of_type(name: &[u8]) -> Outcome<Filter<'static>> {
    Ok(match Keyword::new(name).bytes() {
        b"NORMAL" => Box::new(|client| !client.is_subscribed()),
        b"PUBSUB" => Box::new(SharedSession::is_subscribed),
        b"MASTER" | b"REPLICA" | b"SLAVE" => Box::new(|_| false),
        _ => return Err(CommandError::quoting("ERR Unknown client type '", name, "'")),
    })
}

pub(super) fn info(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.session.publish_status();
    Ok(cx.verbatim(describe(cx, &cx.session.shared)))
}

pub(super) fn list(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    cx.session.publish_status();
    let mut clients = Vec::new();
    match (args.keyword().as_ref().map(Keyword::bytes), args.rest()) {
        (None, _) => clients = cx.server.live_clients(),
        (Some(b"TYPE"), [name]) => clients = cx.server.live_clients_where(&of_type(name)?),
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

pub(super) fn kill(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    if let [address] = args.rest() {
        return match kill_where(cx, &|client| client.address().as_bytes() == *address)? {
            0 => Err(CommandError::new("ERR No such client")),
            _ => Ok(Reply::ok()),
        };
    }
    let own_id = cx.session.shared.id;
    // Redis: the last of each kind of filter counts.
    let mut filters: [Option<Filter<'_>>; 6] = Default::default();
    let mut spares_self = true;
    while let Some(option) = args.keyword() {
        let text = args.bytes()?;
        let (kind, filter): (_, Filter<'_>) = match option.bytes() {
            b"ID" => {
                let id = Args(&[text]).count(1, "ERR client-id should be greater than 0")?;
                (0, Box::new(move |client| client.id == id as u64))
            }
            b"ADDR" => (1, Box::new(move |client| client.address().as_bytes() == text)),
            b"LADDR" => (2, Box::new(move |client| local_address(client).as_bytes() == text)),
            b"TYPE" => (3, of_type(text)?),
            b"USER" => {
                let known = [Login::DEFAULT_USER, user(&cx.session.shared)];
                if !known.iter().any(|user| user.as_bytes() == text) {
                    return Err(CommandError::quoting("ERR No such user '", text, "'"));
                }
                (4, Box::new(move |client| user(client).as_bytes() == text))
            }
            b"MAXAGE" => {
                let (age, now_ms) = (max_age(text)?, cx.now_ms());
                (5, Box::new(move |client| seconds_since(client.connected_ms, now_ms) >= age))
            }
            b"SKIPME" => {
                spares_self = choice(text, "YES", "NO")?;
                continue;
            }
            _ => return Err(CommandError::SYNTAX),
        };
        filters[kind] = Some(filter);
    }
    let is_target = |client: &SharedSession| {
        !(spares_self && client.id == own_id) && filters.iter().flatten().all(|holds| holds(client))
    };
    Ok(kill_where(cx, &is_target)?.into())
}

fn max_age(text: &[u8]) -> Outcome<i64> {
    match number::parse_i64(text) {
        None => Err(CommandError::new("ERR maxage is not an integer or out of range")),
        Some(..=0) => Err(CommandError::new("ERR maxage should be greater than 0")),
        Some(seconds) => Ok(seconds),
    }
}

fn kill_where(cx: &Context<'_>, is_target: &dyn Fn(&SharedSession) -> bool) -> Outcome<usize> {
    if cx.server.live_clients_where(is_target).is_empty() {
        return Ok(0);
    }
    cx.with_every_shard(|scope| {
        let clients = cx.server.live_clients_where(is_target);
        for client in &clients {
            client.close();
            client.unblock(scope, Some(&Reply::closed()))?;
        }
        Ok(clients.len())
    })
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
