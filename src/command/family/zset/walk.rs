//! `ZRANDMEMBER` and `ZSCAN`.

use super::scores::members;
use crate::command::family::scan;
use crate::command::protocol::features::ZSCAN_NOSCORES;
use crate::command::protocol::{Args, Outcome};
use crate::command::session::Context;
use crate::reply::Reply;
use crate::{Encoding, number};

pub(super) fn zrandmember(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let set = cx.db.zset(args.bytes()?);
    if args.is_empty() {
        return Ok(set.random()?.map(|(member, _)| member).into());
    }
    let (repeats, count, with_scores) = args.random_pairs("WITHSCORES")?;
    let picks = if repeats { set.random_with_repeats(count) } else { set.random_many(count) };
    Ok(members(cx, picks?, with_scores))
}

pub(super) fn zscan(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let (set, cursor) = (cx.db.zset(args.bytes()?), scan::cursor(&mut args)?);
    let mut with_scores = true;
    let options = scan::options_with(args, |word, _| {
        let is_taken = word == b"NOSCORES" && cx.has(ZSCAN_NOSCORES);
        with_scores &= !is_taken;
        Ok(is_taken)
    });
    let page = scan::step(options, || set.len(), |options| set.scan_page(cursor, options))?;
    if !with_scores {
        let members = page.items.into_iter().map(|(member, _)| member);
        return Ok(scan::reply(page.next, Reply::array(members)));
    }
    // Redis: this command alone prints a skiplist's scores with all their digits.
    let encoding = set.open(|slot| Ok(slot.stored().map(|stored| stored.encoding())))?;
    let pair = |(member, score)| match encoding {
        Some(Encoding::Skiplist) => (member, number::format_17_digits(score)),
        _ => (member, number::format_score(score)),
    };
    Ok(scan::reply(page.next, Reply::flat(page.items.into_iter().map(pair))))
}
