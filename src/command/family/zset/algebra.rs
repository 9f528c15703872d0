//! The commands that combine sorted sets.

use smallvec::SmallVec;

use super::scores::members;
use crate::command::protocol::features::ZUNION_AGGREGATE_COUNT;
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::Context;
use crate::object::zset::Operation;
use crate::{Aggregate, Weighting, number};

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Union,
    Intersection,
    Difference,
    IntersectionLen,
}

#[derive(Default)]
struct Options {
    weights: SmallVec<[f64; 4]>,
    aggregate: Aggregate,
    with_scores: bool,
    limit: Option<usize>,
}

impl Options {
    fn parse(
        cx: &Context<'_>,
        mut args: Args<'_>,
        sets: usize,
        verb: Verb,
        stores: bool,
    ) -> Outcome<Self> {
        let (mut options, weighs) =
            (Self::default(), matches!(verb, Verb::Union | Verb::Intersection));
        while let Some(word) = args.keyword() {
            match word.bytes() {
                b"WEIGHTS" if weighs => {
                    let weights = args.slice(sets)?.iter().map(|weight| number::parse_f64(weight));
                    options.weights = weights
                        .collect::<Option<_>>()
                        .ok_or_else(|| CommandError::new("ERR weight value is not a float"))?;
                }
                b"AGGREGATE" if weighs => {
                    options.aggregate =
                        match args.keyword().ok_or_else(|| CommandError::SYNTAX)?.bytes() {
                            b"SUM" => Aggregate::Sum,
                            b"MIN" => Aggregate::Min,
                            b"MAX" => Aggregate::Max,
                            b"COUNT" if cx.has(ZUNION_AGGREGATE_COUNT) => Aggregate::Count,
                            _ => return Err(CommandError::SYNTAX),
                        };
                }
                b"WITHSCORES" if !stores && verb != Verb::IntersectionLen => {
                    options.with_scores = true
                }
                b"LIMIT" if verb == Verb::IntersectionLen => {
                    options.limit = args.intersection_limit()?;
                }
                _ => return Err(CommandError::SYNTAX),
            }
        }
        Ok(options)
    }
}

fn combine(
    cx: &Context<'_>,
    destination: Option<&[u8]>,
    mut args: Args<'_>,
    verb: Verb,
) -> Outcome {
    let keys = match args.integer()? {
        count @ 1.. => args.slice(count.try_into().unwrap_or(usize::MAX))?,
        _ => {
            return Err(format!(
                "ERR at least 1 input key is needed for '{}' command",
                cx.command.name
            )
            .into());
        }
    };
    let options =
        Options::parse(cx, args, keys.len(), verb, destination.is_some()).or_else(|error| {
            // Redis: a key of the wrong type wins over a bad option.
            keys.iter().try_for_each(|key| cx.db.zset(key).check_operand())?;
            Err(error)
        })?;
    let (first, others) = (cx.db.zset(keys[0]), &keys[1..]);
    let weighting = Weighting { weights: &options.weights, aggregate: options.aggregate };
    let operation = match verb {
        Verb::Union => Operation::Union(weighting),
        Verb::Intersection => Operation::Intersection(weighting),
        Verb::Difference => Operation::Difference,
        Verb::IntersectionLen => return Ok(first.intersection_len(others, options.limit)?.into()),
    };
    Ok(match destination {
        Some(destination) => first.combine_into(destination, others, operation)?.into(),
        None => members(cx, first.combine(others, operation)?, options.with_scores),
    })
}

pub(super) fn zunion(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    combine(cx, None, args, Verb::Union)
}

pub(super) fn zinter(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    combine(cx, None, args, Verb::Intersection)
}

pub(super) fn zdiff(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    combine(cx, None, args, Verb::Difference)
}

pub(super) fn zintercard(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    combine(cx, None, args, Verb::IntersectionLen)
}

pub(super) fn zunionstore(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    combine(cx, Some(args.bytes()?), args, Verb::Union)
}

pub(super) fn zinterstore(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    combine(cx, Some(args.bytes()?), args, Verb::Intersection)
}

pub(super) fn zdiffstore(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    combine(cx, Some(args.bytes()?), args, Verb::Difference)
}
