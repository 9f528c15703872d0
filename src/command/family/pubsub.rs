//! Publish and subscribe.

use std::sync::Arc;

use super::subcommands::{container, help};
use crate::command::protocol::{Args, CommandError, Outcome, key};
use crate::command::session::{
    Context, Mode, Response, Row, Session, SharedSession, command, general_command,
};
use crate::keyspace::{Membership, Registry, Topic};
use crate::reply::Reply;

#[rustfmt::skip]
pub(crate) const COMMANDS: &[Row] = &[
    general_command("psubscribe", -2, |cx, args| subscribe(cx, Topic::Pattern, args), "denyoom pubsub noscript loading stale", &[]),
    command("publish", 3, &|cx, args| publish(cx, Topic::Channel, args), "pubsub loading stale fast", &[]),
    command("pubsub", -2, &container, "", &[]),
    command("pubsub|channels", -2, &|cx, args| channels(cx, Topic::Channel, args), "pubsub loading stale", &[]),
    command("pubsub|help", 2, &help, "loading stale", &[]),
    command("pubsub|numpat", 2, &numpat, "pubsub loading stale", &[]),
    command("pubsub|numsub", -2, &|cx, args| numsub(cx, Topic::Channel, args), "pubsub loading stale", &[]),
    command("pubsub|shardchannels", -2, &|cx, args| channels(cx, Topic::ShardChannel, args), "pubsub loading stale", &[]),
    command("pubsub|shardnumsub", -2, &|cx, args| numsub(cx, Topic::ShardChannel, args), "pubsub loading stale", &[]),
    general_command("punsubscribe", -1, |cx, args| unsubscribe(cx, Topic::Pattern, args), "pubsub noscript loading stale +pushes_first", &[]),
    command("spublish", 3, &|cx, args| publish(cx, Topic::ShardChannel, args), "pubsub loading stale fast", &[key(1, "not_key")]),
    general_command("ssubscribe", -2, ssubscribe, "denyoom pubsub noscript loading stale", &[key(1, "not_key").through(-1, 1)]),
    general_command("subscribe", -2, |cx, args| subscribe(cx, Topic::Channel, args), "denyoom pubsub noscript loading stale", &[]),
    general_command("sunsubscribe", -1, |cx, args| unsubscribe(cx, Topic::ShardChannel, args), "pubsub noscript loading stale +pushes_first", &[key(1, "not_key").through(-1, 1)]),
    general_command("unsubscribe", -1, |cx, args| unsubscribe(cx, Topic::Channel, args), "pubsub noscript loading stale +pushes_first", &[]),
];

fn publish(cx: &mut Context<'_>, topic: Topic, mut args: Args<'_>) -> Outcome {
    let [channel, payload] = args.take()?;
    Ok(cx.db.scope.publish(topic, channel, payload).into())
}

fn ssubscribe(cx: &mut Context<'_>, args: Args<'_>) -> Outcome<Response> {
    if cx.session.in_exec {
        return Err(CommandError::new("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client"));
    }
    subscribe(cx, Topic::ShardChannel, args)
}

fn subscribe(cx: &mut Context<'_>, topic: Topic, args: Args<'_>) -> Outcome<Response> {
    let kind = ["subscribe", "psubscribe", "ssubscribe"][topic as usize];
    change(cx, kind, topic, args.rest(), &|membership, registry, shared, name| {
        membership.join(registry, topic, name, Arc::clone(shared) as _);
    })
}

fn unsubscribe(cx: &mut Context<'_>, topic: Topic, args: Args<'_>) -> Outcome<Response> {
    let kind = ["unsubscribe", "punsubscribe", "sunsubscribe"][topic as usize];
    let leave =
        |membership: &mut Membership, registry: &Registry, _: &Arc<SharedSession>, name: &[u8]| {
            membership.leave(registry, topic, name);
        };
    if !args.is_empty() {
        return change(cx, kind, topic, args.rest(), &leave);
    }
    let membership = cx.session.shared.membership.lock();
    let names: Vec<_> = membership.names(topic).iter().cloned().collect();
    if names.is_empty() {
        return Ok(cx
            .session
            .protocol
            .push(confirmation(&membership, kind, topic, Reply::Nil))
            .into());
    }
    drop(membership);
    change(cx, kind, topic, &Vec::from_iter(names.iter().map(|name| &name[..])), &leave)
}

/// Joins or leaves one channel or pattern.
type Change<'a> = dyn Fn(&mut Membership, &Registry, &Arc<SharedSession>, &[u8]) + 'a;

/// Changes the client's subscription to each name, and confirms each.
fn change(
    cx: &mut Context<'_>,
    kind: &str,
    topic: Topic,
    names: &[&[u8]],
    change: &Change<'_>,
) -> Outcome<Response> {
    let (registry, Session { shared, modes, protocol, .. }) =
        (&*cx.server.registry, &mut *cx.session);
    let mut membership = shared.membership.lock();
    let mut confirm = |name: &[u8]| {
        change(&mut membership, registry, shared, name);
        modes.set(Mode::Subscribed, !membership.is_empty());
        protocol.push(confirmation(&membership, kind, topic, Reply::bulk(name)))
    };
    match names {
        [name] => Ok(confirm(name).into()),
        _ => Ok(Response::Many(names.iter().map(|name| confirm(name)).collect())),
    }
}

/// The reply to one change of the client's subscriptions, which says how many it now has.
fn confirmation(membership: &Membership, kind: &str, topic: Topic, name: Reply) -> Vec<Reply> {
    let count = |topic| membership.names(topic).len();
    let count = match topic {
        Topic::Channel | Topic::Pattern => count(Topic::Channel) + count(Topic::Pattern),
        Topic::ShardChannel => count(topic),
    };
    vec![kind.into(), name, count.into()]
}

fn channels(cx: &mut Context<'_>, topic: Topic, mut args: Args<'_>) -> Outcome {
    let pattern = args.optional();
    args.end().or(Err(CommandError::BadSubcommand))?;
    Ok(cx.server.subscriptions().names(topic, pattern).into())
}

fn numpat(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Ok(cx.server.subscriptions().pattern_count().into())
}

fn numsub(cx: &mut Context<'_>, topic: Topic, args: Args<'_>) -> Outcome {
    let count =
        |&name: &&[u8]| [Reply::bulk(name), cx.server.subscriptions().count(topic, name).into()];
    Ok(Reply::Array(args.rest().iter().map(count).collect::<Vec<_>>().into_flattened()))
}
