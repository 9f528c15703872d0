//! `EVAL` and `SCRIPT`.

use super::run::{Call, run, split_keys};
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::Context;
use crate::command::session::scripts::{ScriptCache, parse_digest};
use crate::lua::{Digest, Flavor, digest};
use crate::reply::Reply;

const NO_SCRIPT: CommandError = CommandError::new("NOSCRIPT No matching script. Please use EVAL.");

pub(super) fn eval(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let source = args.bytes()?;
    let inputs = split_keys(args.integer()?, args.rest())?;
    let mut cache = cx.server.scripts.cache.lock();
    let (cache, digest) =
        (cx.server.scripts.started_cache(&mut cache, cx.db.scope.keyspace())?, digest(source));
    if cache.add(digest, source)? {
        cache.make_evictable(digest);
    }
    run_cached(cx, cache, &digest, inputs)
}

pub(super) fn evalsha(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let digest = parse_digest(args.bytes()?).ok_or(NO_SCRIPT)?;
    let inputs = split_keys(args.integer()?, args.rest())?;
    let mut cache = cx.server.scripts.cache.lock();
    run_cached(cx, cache.as_mut().ok_or(NO_SCRIPT)?, &digest, inputs)
}

fn run_cached(
    cx: &mut Context<'_>,
    cache: &mut ScriptCache,
    digest: &Digest,
    (keys, args): (&[&[u8]], &[&[u8]]),
) -> Outcome {
    let (script, engine) = cache.touch(digest).ok_or(NO_SCRIPT)?;
    let (code, flags) = (&script.code, script.flags);
    run(cx, engine, Call { code, name: digest, flags, keys, args, function: None })
}

pub(super) fn script_load(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let source = args.bytes()?;
    let (scripts, digest) = (&cx.server.scripts, digest(source));
    scripts
        .started_cache(&mut scripts.cache.lock(), cx.db.scope.keyspace())?
        .add(digest, source)?;
    Ok(Reply::bulk(&digest))
}

pub(super) fn script_exists(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let cache = cx.server.scripts.cache.lock();
    let exists = |digest| cache.as_ref().is_some_and(|cache| cache.contains(&digest));
    Ok(Reply::array(args.rest().iter().map(|text| parse_digest(text).is_some_and(exists))))
}

pub(super) fn script_show(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let digest = args.bytes()?;
    let source = cx.server.scripts.cache.lock().as_ref().and_then(|cache| cache.source(digest));
    Ok(source.ok_or(CommandError::new("NOSCRIPT No matching script."))?.into())
}

pub(super) fn script_flush(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    _ = args.eat("SYNC") || args.eat("ASYNC");
    args.end().or(Err(CommandError::new("ERR SCRIPT FLUSH only support SYNC|ASYNC option")))?;
    *cx.server.scripts.cache.lock() = None;
    Ok(Reply::ok())
}

pub(super) fn script_kill(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.server.scripts.activity.kill(cx.db.scope.keyspace(), Flavor::Eval)?;
    Ok(Reply::ok())
}
