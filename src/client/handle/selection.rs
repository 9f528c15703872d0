//! The commands for a [`Selection`] of a sorted set.

use std::ops::Bound;

use super::KeyRef;
use crate::client::protocol::{Arg, Command, Keys, Pairs, Request, Span, no_command_for};
use crate::error::{Error, Result};
use crate::handle::zset::selection::By;
use crate::handle::{Bytes, Codec, Selection};
use crate::kind::Kind;
use crate::number;
use crate::value::Value;

/// Removes what the command in its arguments reads, which `ZREMRANGEBY…` cannot with a `LIMIT`.
const REMOVE_PAGE: &str = "\
local members = redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))
for _, member in ipairs(members) do redis.call('ZREM', KEYS[1], member) end
return #members";

pub(super) fn selecting<T: Codec>(
    key: &KeyRef<'_>,
    selection: Selection<'_>,
) -> Request<Vec<(T::Item, f64)>> {
    let (name, skip, take) = (reader(&selection), selection.skip, selection.take);
    match selection.by {
        // Redis gives no scores with these, but they are all equal.
        By::Bytes(..) => (command(key, name, &selection).then("ZRANGE", ("0", "0", "WITHSCORES")))
            .decode(|(members, Pairs(first)): (Vec<Value>, Pairs<(), f64>)| {
                let score = first.first().map_or(0.0, |first| first.1);
                T::decode_scored(members.into_iter().map(|member| (member, score)).collect())
            }),
        By::Ranks(ranks) if page_of_ranks(&selection).is_err() => {
            command(key, name, (Span::of(ranks), "WITHSCORES")).decode(move |Pairs(all)| {
                T::decode_scored(all.into_iter().skip(skip).take(take).collect())
            })
        }
        _ => command(key, name, (&selection, "WITHSCORES")).scored::<T>(),
    }
}

pub(super) fn counting(key: &KeyRef<'_>, selection: Selection<'_>) -> Request<usize> {
    let Selection { skip, take, .. } = selection;
    let (count, span) = match &whole(selection) {
        Selection { by: By::Ranks(ranks), .. } => (command(key, "ZCARD", ()), Span::of(*ranks)),
        all @ Selection { by: By::Scores(..), .. } => (command(key, "ZCOUNT", all), Span::ALL),
        all => (command(key, "ZLEXCOUNT", all), Span::ALL),
    };
    count.map(move |len| (span.count(len) as usize).saturating_sub(skip).min(take))
}

pub(super) fn storing(key: &KeyRef<'_>, destination: &[u8], selection: Selection<'_>) -> Command {
    let by = match selection.by {
        By::Ranks(_) => None,
        By::Scores(..) => Some("BYSCORE"),
        By::Bytes(..) => Some("BYLEX"),
    };
    let args =
        (destination, Keys([key.name()]), &selection, by, selection.reverse.then_some("REV"));
    Command::new("ZRANGESTORE", args).on(&[Kind::ZSet])
}

pub(super) fn removing(key: &KeyRef<'_>, selection: Selection<'_>) -> Command {
    let name = match selection.by {
        By::Ranks(_) => {
            let from_lowest = |Span { first, last }| match selection.reverse {
                true => Span { first: -1 - last, last: -1 - first },
                false => Span { first, last },
            };
            return command(key, "ZREMRANGEBYRANK", page_of_ranks(&selection).map(from_lowest));
        }
        _ if is_paged(&selection) => {
            return key.script(REMOVE_PAGE, (reader(&selection), &selection)).on(&[Kind::ZSet]);
        }
        By::Scores(..) => "ZREMRANGEBYSCORE",
        By::Bytes(..) => "ZREMRANGEBYLEX",
    };
    command(key, name, &whole(selection))
}

fn command(key: &KeyRef<'_>, name: &str, args: impl Arg) -> Command {
    key.command(name, args).on(&[Kind::ZSet])
}

fn reader(selection: &Selection<'_>) -> &'static str {
    let names = match selection.by {
        By::Ranks(_) => ["ZRANGE", "ZREVRANGE"],
        By::Scores(..) => ["ZRANGEBYSCORE", "ZREVRANGEBYSCORE"],
        By::Bytes(..) => ["ZRANGEBYLEX", "ZREVRANGEBYLEX"],
    };
    names[usize::from(selection.reverse)]
}

fn is_paged(selection: &Selection<'_>) -> bool {
    selection.skip > 0 || selection.take != usize::MAX
}

/// All of the range, from low to high.
fn whole(selection: Selection<'_>) -> Selection<'_> {
    Selection { reverse: false, skip: 0, take: usize::MAX, ..selection }
}

/// The ranks that are left after `skip` and `take`, unless that depends on the length.
fn page_of_ranks(selection: &Selection<'_>) -> Result<Span> {
    let By::Ranks(ranks) = selection.by else { unreachable!("it selects by rank") };
    let [skip, take] = [selection.skip, selection.take].map(|it| (it as u64).min(1 << 48) as i64);
    match Span::of(ranks) {
        span if !is_paged(selection) => Ok(span),
        _ if take == 0 => Ok(Span::EMPTY),
        Span { first: first @ 0.., last: last @ -1.. } => {
            let end_of_page = first + skip + take - 1;
            Ok(Span {
                first: first + skip,
                last: if last < 0 { end_of_page } else { last.min(end_of_page) },
            })
        }
        _ => Err(no_command_for("a page of ranks that count from the end")),
    }
}

/// The two ends, in the order of reading, and any `LIMIT`.
impl Arg for &Selection<'_> {
    fn write(self, command: &mut Command) {
        let (low, high) = match &self.by {
            By::Ranks(_) => return page_of_ranks(self).write(command),
            By::Scores(low, high) => (score_bound(*low, "-inf"), score_bound(*high, "+inf")),
            By::Bytes(low, high) => (Ok(byte_bound(low, "-")), Ok(byte_bound(high, "+"))),
        };
        let ends = if self.reverse { (high, low) } else { (low, high) };
        (ends, is_paged(self).then_some(("LIMIT", self.skip, self.take))).write(command);
    }
}

fn score_bound(bound: Bound<f64>, open: &str) -> Result<Value> {
    match bound {
        Bound::Included(score) | Bound::Excluded(score) if score.is_nan() => Err(Error::NotAFloat),
        Bound::Included(score) => Ok(number::format_score(score)),
        Bound::Excluded(score) => Ok([b"(", &*number::format_score(score)].concat().into()),
        Bound::Unbounded => Ok(open.into()),
    }
}

fn byte_bound(bound: &Bound<Bytes<'_>>, open: &str) -> Value {
    match bound {
        Bound::Included(bytes) => [b"[", &**bytes].concat().into(),
        Bound::Excluded(bytes) => [b"(", &**bytes].concat().into(),
        Bound::Unbounded => open.into(),
    }
}
