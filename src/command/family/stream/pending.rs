//! Acknowledging, releasing, claiming and listing pending entries.

use std::time::Duration;

use smallvec::SmallVec;

use super::ids;
use super::shared::{entries_reply, millis, no_key_or_group, to_count, to_duration};
use crate::clock;
use crate::command::protocol::features::XAUTOCLAIM_DELETED_IDS;
use crate::command::protocol::{Args, CommandError, Keyword, Outcome};
use crate::command::session::Context;
use crate::error::Error;
use crate::handle::stream::{
    ClaimOptions, DeliveredAt, Entry, EntryRemoval, Nack, PendingEntry, PendingFilter,
};
use crate::number;
use crate::reply::{Reply, replies};
use crate::stream_id::StreamId;

pub(super) fn xack(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let group = cx.db.stream(args.bytes()?).group(args.bytes()?);
    let acked = match ids::list(args.rest()) {
        Ok(ids) => group.ack_all(&ids).map(Ok),
        Err(error) => group.check().map(|()| Err(error)),
    };
    match acked {
        Err(Error::NoSuchKey | Error::NoSuchGroup) => Ok(0.into()),
        acked => Ok(acked??.into()),
    }
}

pub(super) fn xackdel(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let stream = cx.db.stream(args.bytes()?);
    let group = stream.group(args.bytes()?);
    let (references, texts) =
        ids::to_remove(args).or_else(|error| stream.len().map(|_| Err(error))?)?;
    let outcomes = match ids::list(texts) {
        Ok(ids) => group.ack_and_remove(ids, references).map(Ok),
        Err(error) => group.check().map(|()| Err(error)),
    };
    match outcomes {
        Err(Error::NoSuchKey | Error::NoSuchGroup) => {
            Ok(vec![EntryRemoval::Missing; texts.len()].into())
        }
        outcomes => Ok(outcomes??.into()),
    }
}

pub(super) fn xnack(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [key, name] = args.take()?;
    let (group, missing) =
        (cx.db.stream(key).group(name), |error| no_key_or_group(error, key, name, ""));
    let (ids, nack, force) =
        nack_request(args).map_err(|error| group.check_uncounted().err().map_or(error, missing))?;
    Ok(group.release_all(&ids, nack, force).map_err(missing)?.into())
}

/// The ids, what becomes of their deliveries, and whether they need not be pending.
fn nack_request(mut args: Args<'_>) -> Outcome<(SmallVec<[StreamId; 8]>, Nack, bool)> {
    let mut nack = match Keyword::new(args.bytes()?).bytes() {
        b"SILENT" => Nack::Silent,
        b"FAIL" => Nack::Fail,
        b"FATAL" => Nack::Fatal,
        _ => return Err(CommandError::new("ERR mode must be SILENT, FAIL, or FATAL")),
    };
    let (mut texts, mut force) = (None, false);
    while let Some(word) = args.optional() {
        match Keyword::new(word).bytes() {
            b"FORCE" => force = true,
            b"IDS" if !args.is_empty() => {
                const BAD_COUNT: &str = "ERR numids must be a positive integer";
                let count = args.count(1, BAD_COUNT)?;
                // Redis: this count, unlike XACKDEL's, must fit a C `int`.
                i32::try_from(count).map_err(|_| CommandError::new(BAD_COUNT))?;
                let miscounted = |_| CommandError::new("ERR number of IDs doesn't match numids");
                texts = Some(args.slice(count).map_err(miscounted)?);
            }
            b"RETRYCOUNT" if !args.is_empty() => {
                let negative = |_| CommandError::new("ERR Invalid RETRYCOUNT value, must be >= 0");
                nack = Nack::Deliveries(args.integer()?.try_into().map_err(negative)?);
            }
            _ => return Err(CommandError::quoting("ERR Unrecognized XNACK option '", word, "'")),
        }
    }
    let ids = ids::list(
        texts.ok_or_else(|| CommandError::new("ERR syntax error, expected IDS keyword"))?,
    )?;
    Ok((ids, nack, force))
}

/// An integer, for which the claiming commands have their own message.
fn claim_integer(args: &mut Args<'_>, what: &str, command: &str) -> Outcome<i64> {
    number::parse_i64(args.bytes()?)
        .ok_or_else(|| format!("ERR Invalid {what} argument for {command}").into())
}

fn claim_request(mut args: Args<'_>) -> Outcome<(SmallVec<[StreamId; 8]>, ClaimOptions)> {
    let integer = |args: &mut Args<'_>, what| claim_integer(args, what, "XCLAIM");
    let mut options = ClaimOptions::from(to_duration(integer(&mut args, "min-idle-time")?));
    let ids: SmallVec<_> = args.rest().iter().map_while(|text| ids::exact(text).ok()).collect();
    args.slice(ids.len())?;
    while let Some(word) = args.optional() {
        match (Keyword::new(word).bytes(), args.len()) {
            (b"FORCE", _) => options.force = true,
            (b"JUSTID", _) => options.ids_only = true,
            (b"IDLE", 1..) => {
                options.delivered_at =
                    DeliveredAt::Ago(to_duration(integer(&mut args, "IDLE option")?))
            }
            (b"TIME", 1..) => {
                options.delivered_at = match integer(&mut args, "TIME option")? {
                    ms @ 0.. => DeliveredAt::Time(clock::from_unix_ms(ms)),
                    _ => DeliveredAt::Now,
                };
            }
            (b"RETRYCOUNT", 1..) => {
                options.deliveries = integer(&mut args, "RETRYCOUNT option")?.try_into().ok()
            }
            (b"LASTID", 1..) => options.last_id = Some(ids::exact(args.bytes()?)?),
            _ => return Err(CommandError::quoting("ERR Unrecognized XCLAIM option '", word, "'")),
        }
    }
    Ok((ids, options))
}

fn claimed_reply(cx: &Context<'_>, entries: Vec<Entry>, options: ClaimOptions) -> Reply {
    if options.ids_only {
        Reply::array(entries.iter().map(|entry| entry.id))
    } else {
        entries_reply(cx, entries)
    }
}

pub(super) fn xclaim(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [key, name, consumer] = args.take()?;
    let (group, missing) =
        (cx.db.stream(key).group(name), |error| no_key_or_group(error, key, name, ""));
    let (ids, options) =
        claim_request(args).map_err(|error| group.check().err().map_or(error, missing))?;
    Ok(claimed_reply(cx, group.consumer(consumer).claim(ids, options).map_err(missing)?, options))
}

pub(super) fn xautoclaim(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    const BAD_COUNT: &str = "ERR COUNT must be > 0";
    let [key, group, consumer] = args.take()?;
    let mut options =
        ClaimOptions::from(to_duration(claim_integer(&mut args, "min-idle-time", "XAUTOCLAIM")?));
    let (from, mut count) = (ids::range_start(args.bytes()?)?, 100);
    while let Some(word) = args.keyword() {
        match word.bytes() {
            b"COUNT" => {
                // Redis: it must be able to count the bytes of that many ids.
                let given = crate::number::parse_i64(args.bytes()?);
                let given = given.filter(|count| (1..=i64::MAX / 16).contains(count));
                count = to_count(given.ok_or_else(|| CommandError::new(BAD_COUNT))?);
            }
            b"JUSTID" => options.ids_only = true,
            _ => return Err(CommandError::SYNTAX),
        }
    }
    let step = cx.db.stream(key).group(group).consumer(consumer).auto_claim(from, count, options);
    let step = step.map_err(|error| no_key_or_group(error, key, group, ""))?;
    let entries = claimed_reply(cx, step.entries, options);
    let next = step.next.unwrap_or_default();
    Ok(match cx.has(XAUTOCLAIM_DELETED_IDS) {
        true => replies![next, entries, step.removed],
        false => replies![next, entries],
    })
}

pub(super) fn xpending(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [key, name] = args.take()?;
    let (group, missing) =
        (cx.db.stream(key).group(name), |error| no_key_or_group(error, key, name, ""));
    if args.is_empty() {
        let summary = group.pending_summary().map_err(missing)?;
        let Some((first, last)) = summary.bounds else {
            return Ok(Reply::Array(vec![0.into(), Reply::Nil, Reply::Nil, cx.nil_array()]));
        };
        let consumers =
            summary.consumers.into_iter().map(|(name, len)| replies![name, Reply::bulk(len)]);
        return Ok(replies![summary.len, first, last, Reply::array(consumers)]);
    } else if !(3..=6).contains(&args.len()) {
        return Err(CommandError::SYNTAX);
    }
    let min_idle = if args.eat("IDLE") { to_duration(args.integer()?) } else { Duration::ZERO };
    let [start, end] = args.take()?;
    // Redis: anything after the consumer is ignored.
    let filter = PendingFilter {
        count: Some(to_count(args.integer()?)),
        min_idle,
        consumer: args.optional(),
    };
    let pending = group.pending(ids::range_start(start)?..=ids::range_end(end)?, filter);
    Ok(Reply::long_array(pending.map_err(missing)?.into_iter().map(pending_reply)))
}

fn pending_reply(PendingEntry { id, consumer, idle, deliveries, .. }: PendingEntry) -> Reply {
    let idle = if consumer.is_some() { millis(idle) } else { Reply::Integer(-1) };
    replies![id, consumer.unwrap_or_default(), idle, deliveries]
}
