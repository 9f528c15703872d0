//! Publish and subscribe.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Reply;
use super::dispatch::{Args, Command, Context, Fault, Mode, Outcome, command, key};
use super::table::{container, help};
use crate::keyspace::pubsub::{Registry, Topic};
use crate::value::Value;

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    command("psubscribe", -2, |cx, args| subscribe(cx, Topic::Pattern, args), "denyoom pubsub noscript loading stale", &[]),
    command("publish", 3, |cx, args| publish(cx, Topic::Channel, args), "pubsub loading stale fast", &[]),
    command("pubsub", -2, container, "", &[]),
    command("pubsub|channels", -2, |cx, args| channels(cx, Topic::Channel, args), "pubsub loading stale", &[]),
    command("pubsub|help", 2, help, "loading stale", &[]),
    command("pubsub|numpat", 2, numpat, "pubsub loading stale", &[]),
    command("pubsub|numsub", -2, |cx, args| numsub(cx, Topic::Channel, args), "pubsub loading stale", &[]),
    command("pubsub|shardchannels", -2, |cx, args| channels(cx, Topic::ShardChannel, args), "pubsub loading stale", &[]),
    command("pubsub|shardnumsub", -2, |cx, args| numsub(cx, Topic::ShardChannel, args), "pubsub loading stale", &[]),
    command("punsubscribe", -1, |cx, args| unsubscribe(cx, Topic::Pattern, args), "pubsub noscript loading stale +mail_first", &[]),
    command("spublish", 3, |cx, args| publish(cx, Topic::ShardChannel, args), "pubsub loading stale fast", &[key(1, "not_key")]),
    command("ssubscribe", -2, ssubscribe, "denyoom pubsub noscript loading stale", &[key(1, "not_key").through(-1, 1)]),
    command("subscribe", -2, |cx, args| subscribe(cx, Topic::Channel, args), "denyoom pubsub noscript loading stale", &[]),
    command("sunsubscribe", -1, |cx, args| unsubscribe(cx, Topic::ShardChannel, args), "pubsub noscript loading stale +mail_first", &[key(1, "not_key").through(-1, 1)]),
    command("unsubscribe", -1, |cx, args| unsubscribe(cx, Topic::Channel, args), "pubsub noscript loading stale +mail_first", &[]),
];

fn registry<'a>(cx: &Context<'a>) -> &'a Registry {
    &cx.db.scope.keyspace().registry
}

fn publish(cx: &mut Context<'_>, topic: Topic, mut args: Args<'_>) -> Outcome {
    let [channel, payload] = args.take()?;
    Ok(cx.db.scope.publish(topic, channel, payload).into())
}

fn ssubscribe(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    if cx.session.in_exec {
        return Err(Fault::new("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client"));
    }
    subscribe(cx, Topic::ShardChannel, args)
}

fn subscribe(cx: &mut Context<'_>, topic: Topic, args: Args<'_>) -> Outcome {
    let kind = ["subscribe", "psubscribe", "ssubscribe"][topic as usize];
    let confirmations = args.rest().iter().map(|&name| {
        let profile = &cx.session.profile;
        profile.membership.lock().join(registry(cx), topic, name, Arc::clone(profile) as _);
        confirm(cx, kind, topic, Some(name.into()))
    });
    Err(Fault::Replies(confirmations.collect()))
}

fn unsubscribe(cx: &mut Context<'_>, topic: Topic, args: Args<'_>) -> Outcome {
    let kind = ["unsubscribe", "punsubscribe", "sunsubscribe"][topic as usize];
    let names: SmallVec<[Value; 1]> = match args.rest() {
        [] => cx.session.profile.membership.lock().names(topic).iter().cloned().collect(),
        names => names.iter().map(|&name| name.into()).collect(),
    };
    if names.is_empty() {
        return Err(Fault::Replies(vec![confirm(cx, kind, topic, None)]));
    }
    let confirmations = names.into_iter().map(|name| {
        cx.session.profile.membership.lock().leave(registry(cx), topic, &name);
        confirm(cx, kind, topic, Some(name))
    });
    Err(Fault::Replies(confirmations.collect()))
}

/// Follows one change of the client's subscriptions, and says how many it now has.
fn confirm(cx: &mut Context<'_>, kind: &str, topic: Topic, name: Option<Value>) -> Reply {
    let membership = cx.session.profile.membership.lock();
    cx.session.modes.set(Mode::Subscribed, !membership.is_empty());
    let count = |topic| membership.names(topic).len();
    let count = match topic {
        Topic::Channel | Topic::Pattern => count(Topic::Channel) + count(Topic::Pattern),
        Topic::ShardChannel => count(topic),
    };
    cx.session.protocol.push(vec![kind.into(), name.into(), count.into()])
}

fn channels(cx: &mut Context<'_>, topic: Topic, mut args: Args<'_>) -> Outcome {
    let pattern = args.optional();
    args.end().or(Err(Fault::BadSubcommand))?;
    Ok(registry(cx).names(topic, pattern).into())
}

fn numpat(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Ok(registry(cx).names(Topic::Pattern, None).len().into())
}

fn numsub(cx: &mut Context<'_>, topic: Topic, args: Args<'_>) -> Outcome {
    let count = |&name: &&[u8]| [Reply::bulk(name), registry(cx).count(topic, name).into()];
    Ok(Reply::array(args.rest().iter().flat_map(count)))
}
