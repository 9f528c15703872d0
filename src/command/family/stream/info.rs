//! XINFO: describing a stream, its groups and their consumers.

use super::shared::{entries_reply, entry_reply, millis, no_group, to_count};
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::Context;
use crate::error::Error;
use crate::handle::Locked;
use crate::handle::stream::{GroupInfo, GroupRef, PendingFilter};
use crate::reply::Reply;
use crate::stream_id::StreamId;

/// How many items of each list `FULL` gives, unless it is told.
const DEFAULT_COUNT: usize = 10;

pub(super) fn stream(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let stream = cx.db.stream(args.bytes()?);
    let info = stream.info()?.ok_or_else(|| Error::NoSuchKey)?;
    let first_id = info.first.as_ref().map_or(StreamId::MIN, |entry| entry.id);
    let mut fields: Vec<(&str, Reply)> = vec![
        ("length", info.len.into()),
        ("radix-tree-keys", info.blocks.into()),
        // There is no radix tree, so this counts a root and its leaves.
        ("radix-tree-nodes", (info.blocks + 1).into()),
        ("last-generated-id", info.last_id.into()),
        ("max-deleted-entry-id", info.max_removed_id.into()),
        ("entries-added", info.entries_added.into()),
        ("recorded-first-entry-id", first_id.into()),
        ("idmp-duration", info.idempotency.window.as_secs().into()),
        ("idmp-maxsize", info.idempotency.max_keys.into()),
        ("pids-tracked", info.idempotency.producers.into()),
        ("iids-tracked", info.idempotency.keys.into()),
        ("iids-added", info.idempotency.added.into()),
        ("iids-duplicates", info.idempotency.duplicates.into()),
    ];
    if args.is_empty() {
        let [first, last] =
            [info.first, info.last].map(|entry| entry.map(|entry| entry_reply(cx, entry)).into());
        fields.extend([
            ("groups", info.groups.into()),
            ("first-entry", first),
            ("last-entry", last),
        ]);
    } else {
        let count = full_count(args)?;
        let describe =
            |info: GroupInfo| full_group(cx, &stream.group(info.name.clone()), info, count);
        let groups: Vec<_> = stream.groups()?.into_iter().map(describe).collect::<Outcome<_>>()?;
        fields.extend([
            ("entries", entries_reply(cx, stream.range(.., count)?)),
            ("groups", groups.into()),
        ]);
    }
    Ok(cx.map(fields))
}

/// Reads `FULL [COUNT count]`. `None` is no limit.
fn full_count(mut args: Args<'_>) -> Outcome<Option<usize>> {
    match (args.eat("FULL"), args.len(), args.eat("COUNT")) {
        (true, 0, _) => Ok(Some(DEFAULT_COUNT)),
        (true, 2, true) => Ok(match args.integer()? {
            ..0 => Some(DEFAULT_COUNT),
            0 => None,
            count => Some(to_count(count)),
        }),
        _ => Err(CommandError::BadSubcommand),
    }
}

fn full_group(
    cx: &Context<'_>,
    group: &GroupRef<'_, Locked<'_>>,
    info: GroupInfo,
    count: Option<usize>,
) -> Outcome {
    // A consumer's own list does not name it.
    let pending = |consumer: Option<&[u8]>| -> Outcome {
        let entries = group.pending(.., PendingFilter { count, consumer, ..Default::default() })?;
        Ok(Reply::array(entries.into_iter().map(|entry| {
            let owner = consumer.is_none().then(|| entry.consumer.unwrap_or_default().into());
            let delivery = [Reply::Integer(entry.delivered_ms), entry.deliveries.into()];
            Reply::array([entry.id.into()].into_iter().chain(owner).chain(delivery))
        })))
    };
    let mut consumers = Vec::with_capacity(info.consumers);
    for consumer in group.consumers()? {
        consumers.push(cx.map([
            ("name", consumer.name.clone().into()),
            ("seen-time", consumer.seen_ms.into()),
            ("active-time", consumer.active_ms.unwrap_or(-1).into()),
            ("pel-count", consumer.pending.into()),
            ("pending", pending(Some(&consumer.name))?),
        ]));
    }
    Ok(cx.map([
        ("name", info.name.into()),
        ("last-delivered-id", info.last_delivered_id.into()),
        ("entries-read", info.entries_read.into()),
        ("lag", info.lag.into()),
        ("pel-count", info.pending.into()),
        ("nacked-count", info.released.into()),
        ("pending", pending(None)?),
        ("consumers", consumers.into()),
    ]))
}

pub(super) fn groups(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(Reply::array(cx.db.stream(args.bytes()?).groups()?.into_iter().map(|group| {
        cx.map([
            ("name", Reply::from(group.name)),
            ("consumers", group.consumers.into()),
            ("pending", group.pending.into()),
            ("last-delivered-id", group.last_delivered_id.into()),
            ("entries-read", group.entries_read.into()),
            ("lag", group.lag.into()),
        ])
    })))
}

pub(super) fn consumers(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [key, group] = args.take()?;
    let consumers = cx.db.stream(key).group(group).consumers();
    Ok(Reply::array(consumers.map_err(|error| no_group(error, key, group))?.into_iter().map(
        |consumer| {
            cx.map([
                ("name", consumer.name.into()),
                ("pending", consumer.pending.into()),
                ("idle", millis(consumer.idle)),
                ("inactive", consumer.inactive.map_or(Reply::Integer(-1), millis)),
            ])
        },
    )))
}
