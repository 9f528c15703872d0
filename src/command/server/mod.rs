//! The commands about the server and its databases as a whole.

mod config;
mod eviction;
mod settings;

use std::time::UNIX_EPOCH;

use self::config::{config_get, config_set};
use super::Reply;
use super::dispatch::{Args, Command, Context, Fault, Outcome, command};
use super::table::container;
use crate::keyspace::Free;
use crate::number;

/// The version of Redis whose behaviour this is.
pub(crate) const REDIS_VERSION: &str = "8.8.0";

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    command("config", -2, container, "", &[]),
    command("config|get", -3, config_get, "admin noscript loading stale +all", &[]),
    command("config|set", -4, config_set, "admin noscript loading stale ?request_policy:all_nodes ?response_policy:all_succeeded +all", &[]),
    command("dbsize", 1, dbsize, "readonly fast @keyspace ?request_policy:all_shards ?response_policy:agg_sum +all", &[]),
    command("flushall", -1, flushall, "write @keyspace @dangerous ?request_policy:all_shards ?response_policy:all_succeeded +all", &[]),
    command("flushdb", -1, flushdb, "write @keyspace @dangerous ?request_policy:all_shards ?response_policy:all_succeeded +all", &[]),
    command("swapdb", 3, swapdb, "write fast @keyspace @dangerous +all", &[]),
    command("time", 1, time, "loading stale fast ?nondeterministic_output", &[]),
];

fn dbsize(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Ok(cx.db.scope.len(cx.db.db)?.into())
}

fn flushall(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    flush(cx, None, args)
}

fn flushdb(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    flush(cx, Some(cx.db.db), args)
}

fn flush(cx: &Context<'_>, db: Option<u8>, mut args: Args<'_>) -> Outcome {
    let free = if !args.eat("SYNC") && args.eat("ASYNC") { Free::InBackground } else { Free::Now };
    args.end()?;
    cx.db.scope.clear(db, free)?;
    Ok(Reply::ok())
}

fn swapdb(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let number = |text| number::parse_i64(text).and_then(|number| i32::try_from(number).ok());
    let [a, b] = args.take()?.map(number);
    let a = a.ok_or(Fault::new("ERR invalid first DB index"))?;
    let b = b.ok_or(Fault::new("ERR invalid second DB index"))?;
    cx.db.scope.swap(cx.db.database(a as usize)?.db, cx.db.database(b as usize)?.db)?;
    Ok(Reply::ok())
}

fn time(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let now = cx.db.now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Ok(Reply::array([now.as_secs(), now.subsec_micros().into()].map(Reply::bulk)))
}
