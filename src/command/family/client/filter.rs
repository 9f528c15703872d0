//! The filters that say which clients `CLIENT KILL` and `CLIENT LIST` are about.

use std::collections::{BTreeMap, BTreeSet};

use super::arguments::choice;
use crate::command::protocol::features::{
    CLIENT_LIST_FILTERS, CLIENT_MAXAGE, CLIENT_MORE_FILTERS, CLIENT_TYPE_PRIMARY,
};
use crate::command::protocol::{Args, CommandError, Keyword, Outcome};
use crate::command::session::{Context, SharedSession};
use crate::number;

/// A condition on a client.
pub(super) type Filter<'a> = Box<dyn Fn(&SharedSession) -> bool + 'a>;

/// Reads filters, of which all must hold. `spares_self` is what holds without `SKIPME`.
pub(super) fn read<'a>(
    cx: &Context<'_>,
    mut args: Args<'a>,
    mut spares_self: bool,
) -> Outcome<Filter<'a>> {
    // Redis: the last of each kind counts.
    let mut filters = BTreeMap::new();
    while let Some(option) = args.keyword() {
        let filter: Filter<'a> = match option.bytes() {
            b"SKIPME" => {
                spares_self = choice(args.bytes()?, "YES", "NO")?;
                continue;
            }
            b"NOT-MAXAGE" | b"NOT-IDLE" => return Err(CommandError::SYNTAX),
            [b'N', b'O', b'T', b'-', kind @ ..] if cx.has(CLIENT_MORE_FILTERS) => {
                let holds = read_one(cx, kind, &mut args)?;
                Box::new(move |client| !holds(client))
            }
            kind => read_one(cx, kind, &mut args)?,
        };
        filters.insert(option.bytes().to_vec(), filter);
    }
    let spared = spares_self.then_some(cx.session.shared.id);
    Ok(Box::new(move |client| {
        Some(client.id) != spared && filters.values().all(|holds| holds(client))
    }))
}

fn read_one<'a>(cx: &Context<'_>, kind: &[u8], args: &mut Args<'a>) -> Outcome<Filter<'a>> {
    const BAD_ID: &str = "ERR client-id should be greater than 0";
    let (text, now_ms) = (args.bytes()?, cx.now_ms());
    Ok(match kind {
        b"ID" => {
            let mut ids = BTreeSet::from([Args(&[text]).count(1, BAD_ID)? as u64]);
            while cx.has(CLIENT_LIST_FILTERS)
                && args.rest().first().is_some_and(|next| number::parse_i64(next).is_some())
            {
                ids.insert(args.count(1, BAD_ID)? as u64);
            }
            Box::new(move |client| ids.contains(&client.id))
        }
        b"ADDR" => Box::new(move |client| client.address().as_bytes() == text),
        b"LADDR" => Box::new(move |client| client.local_address().as_bytes() == text),
        b"TYPE" => of_type(cx, text)?,
        b"USER" if cx.acl().users.lock().get(text).is_none() => {
            return Err(CommandError::quoting("ERR No such user '", text, "'"));
        }
        b"USER" => Box::new(move |client| client.login.name() == text),
        b"MAXAGE" if cx.has(CLIENT_MAXAGE) => {
            let age = seconds("maxage", text)?;
            Box::new(move |client| client.age_seconds(now_ms) >= age)
        }
        _ if !cx.has(CLIENT_MORE_FILTERS) => return Err(CommandError::SYNTAX),
        b"IDLE" => {
            let idle = seconds("idle", text)?;
            Box::new(move |client| client.idle_seconds(now_ms) >= idle)
        }
        b"NAME" => Box::new(move |client| client.labels.lock().name == text),
        b"LIB-NAME" => Box::new(move |client| client.labels.lock().library == text),
        b"LIB-VER" => Box::new(move |client| client.labels.lock().library_version == text),
        b"DB" => {
            let db = Args(&[text]).database()?;
            Box::new(move |client| usize::from(client.status.published().db) == db)
        }
        b"IP" => Box::new(move |client| {
            client.address().rsplit_once(':').is_some_and(|(ip, _)| ip.as_bytes() == text)
        }),
        b"FLAGS" | b"CAPA" => return Err(CommandError::unsupported("the filters FLAGS and CAPA")),
        _ => return Err(CommandError::SYNTAX),
    })
}

pub(super) fn of_type(cx: &Context<'_>, name: &[u8]) -> Outcome<Filter<'static>> {
    Ok(match Keyword::new(name).bytes() {
        b"NORMAL" => Box::new(|client| !client.is_subscribed()),
        b"PUBSUB" => Box::new(SharedSession::is_subscribed),
        b"MASTER" | b"REPLICA" | b"SLAVE" => Box::new(|_| false),
        b"PRIMARY" if cx.has(CLIENT_TYPE_PRIMARY) => Box::new(|_| false),
        _ => return Err(CommandError::quoting("ERR Unknown client type '", name, "'")),
    })
}

fn seconds(what: &str, text: &[u8]) -> Outcome<i64> {
    match number::parse_i64(text) {
        None => Err(format!("ERR {what} is not an integer or out of range").into()),
        Some(..=0) => Err(format!("ERR {what} should be greater than 0").into()),
        Some(seconds) => Ok(seconds),
    }
}
