//! `ZRANDMEMBER` and `ZSCAN`.

use super::members;
use crate::command::dispatch::{Args, Context, Outcome};
use crate::command::{Reply, scan};
use crate::{Encoding, number};

pub(super) fn zrandmember(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let set = cx.db.zset(args.bytes()?);
    if args.is_empty() {
        return Ok(set.random()?.map(|(member, _)| member).into());
    }
    let (repeats, count, with_scores) = args.pair_picks("WITHSCORES")?;
    let picks = if repeats { set.random_with_repeats(count) } else { set.random_many(count) };
    Ok(members(cx, picks?, with_scores))
}

pub(super) fn zscan(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let (set, cursor) = (cx.db.zset(args.bytes()?), scan::cursor(&mut args)?);
    let page =
        scan::step(scan::options(args), || set.len(), |options| set.scan_page(cursor, options))?;
    // Redis: this command alone prints a skiplist's scores with all their digits.
    let format = match set.open(|slot| Ok(slot.stored().map(|stored| stored.encoding())))? {
        Some(Encoding::Skiplist) => number::format_17_digits,
        _ => number::format_score,
    };
    let pair = |(member, score)| [Reply::Bulk(member), Reply::Bulk(format(score))];
    Ok(scan::reply_with(
        page.next,
        page.items.into_iter().map(pair).collect::<Vec<_>>().into_flattened(),
    ))
}
