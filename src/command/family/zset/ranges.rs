//! The commands that take a range of ranks, scores or bytes.

use std::ops::Bound;

use super::scores::members;
use crate::command::protocol::{Args, CommandError, Outcome, integer};
use crate::command::session::Context;
use crate::{Selection, number};

#[derive(Clone, Copy, PartialEq)]
enum By {
    Rank,
    Score,
    Lex,
}

impl By {
    fn parse<'a>(self, min: &'a [u8], max: &'a [u8]) -> Outcome<Selection<'a>> {
        Ok(match self {
            Self::Rank => Selection::ranks(integer(min)?..=integer(max)?),
            Self::Score => Selection::scores((score_bound(min)?, score_bound(max)?)),
            Self::Lex => match (lex_bound(min)?, lex_bound(max)?) {
                // Nothing is above `+` or below `-`, as nothing is below the empty string.
                (Bound::Unbounded, _) if min[0] == b'+' => Selection::bytes(..""),
                (_, Bound::Unbounded) if max[0] == b'-' => Selection::bytes(..""),
                bounds => Selection::bytes(bounds),
            },
        })
    }
}

fn score_bound(text: &[u8]) -> Outcome<Bound<f64>> {
    let bound = match text {
        [b'(', rest @ ..] => number::parse_score_bound(rest).map(Bound::Excluded),
        _ => number::parse_score_bound(text).map(Bound::Included),
    };
    bound.ok_or_else(|| CommandError::new("ERR min or max is not a float"))
}

fn lex_bound(text: &[u8]) -> Outcome<Bound<&[u8]>> {
    match text {
        [b'(', rest @ ..] => Ok(Bound::Excluded(rest)),
        [b'[', rest @ ..] => Ok(Bound::Included(rest)),
        [b'+' | b'-'] | [b'+' | b'-', 0, ..] => Ok(Bound::Unbounded),
        _ => Err(CommandError::new("ERR min or max not valid string range item")),
    }
}

/// What a command's name has settled about its range. The rest is up to its options.
#[derive(Clone, Copy, Default)]
struct Named {
    by: Option<By>,
    reverse: Option<bool>,
    stores: bool,
}

impl Named {
    const fn fixed(by: By, reverse: bool) -> Self {
        Self { by: Some(by), reverse: Some(reverse), stores: false }
    }

    /// Reads two ends and the options. Also returns whether scores are wanted.
    fn parse(self, mut args: Args<'_>) -> Outcome<(Selection<'_>, bool)> {
        let Self { mut by, mut reverse, stores } = self;
        let [mut min, mut max] = args.take()?;
        let (mut with_scores, mut offset, mut count) = (false, 0, -1);
        while let Some(word) = args.keyword() {
            match word.bytes() {
                b"WITHSCORES" if !stores => with_scores = true,
                b"LIMIT" if args.len() >= 2 => (offset, count) = (args.integer()?, args.integer()?),
                b"REV" if reverse.is_none() => reverse = Some(true),
                b"BYSCORE" if by.is_none() => by = Some(By::Score),
                b"BYLEX" if by.is_none() => by = Some(By::Lex),
                _ => return Err(CommandError::SYNTAX),
            }
        }
        let (by, reverse) = (by.unwrap_or(By::Rank), reverse.unwrap_or(false));
        // Redis: a count of -1 passes for no LIMIT at all, whatever the offset.
        if by == By::Rank && count != -1 {
            return Err(CommandError::new(
                "ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX",
            ));
        }
        if by == By::Lex && with_scores {
            return Err(CommandError::new(
                "ERR syntax error, WITHSCORES not supported in combination with BYLEX",
            ));
        }
        if reverse && by != By::Rank {
            (min, max) = (max, min);
        }
        let mut selection = by.parse(min, max)?;
        if by != By::Rank {
            // A negative offset skips everything, and a negative count takes everything.
            let [offset, count] = [offset, count].map(|it| it.try_into().unwrap_or(usize::MAX));
            selection = selection.skip(offset).take(count);
        }
        Ok((if reverse { selection.rev() } else { selection }, with_scores))
    }

    fn reply(self, cx: &Context<'_>, mut args: Args<'_>) -> Outcome {
        let set = cx.db.zset(args.bytes()?);
        let (selection, with_scores) = self.parse(args)?;
        Ok(members(cx, set.select(selection)?, with_scores))
    }
}

pub(super) fn zrange(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    Named::default().reply(cx, args)
}

pub(super) fn zrevrange(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    Named::fixed(By::Rank, true).reply(cx, args)
}

pub(super) fn zrangebyscore(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    Named::fixed(By::Score, false).reply(cx, args)
}

pub(super) fn zrevrangebyscore(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    Named::fixed(By::Score, true).reply(cx, args)
}

pub(super) fn zrangebylex(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    Named::fixed(By::Lex, false).reply(cx, args)
}

pub(super) fn zrevrangebylex(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    Named::fixed(By::Lex, true).reply(cx, args)
}

pub(super) fn zrangestore(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [destination, source] = args.take()?;
    let (selection, _) = Named { stores: true, ..Named::default() }.parse(args)?;
    Ok(cx.db.zset(source).select_into(destination, selection)?.into())
}

pub(super) fn zcount(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    count(cx, args, By::Score)
}

pub(super) fn zlexcount(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    count(cx, args, By::Lex)
}

fn count(cx: &Context<'_>, mut args: Args<'_>, by: By) -> Outcome {
    let [key, min, max] = args.take()?;
    Ok(cx.db.zset(key).count(by.parse(min, max)?)?.into())
}

pub(super) fn zremrangebyrank(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    remove(cx, args, By::Rank)
}

pub(super) fn zremrangebyscore(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    remove(cx, args, By::Score)
}

pub(super) fn zremrangebylex(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    remove(cx, args, By::Lex)
}

fn remove(cx: &Context<'_>, mut args: Args<'_>, by: By) -> Outcome {
    let [key, min, max] = args.take()?;
    Ok(cx.db.zset(key).remove_range(by.parse(min, max)?)?.into())
}
