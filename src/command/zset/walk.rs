//! `ZRANDMEMBER` and `ZSCAN`.

use super::members;
use crate::command::dispatch::{Args, Context, Fault, Outcome};
use crate::command::scan;
use crate::{Encoding, number};

pub(super) fn zrandmember(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let set = cx.db.zset(args.bytes()?);
    if args.is_empty() {
        return Ok(set.random()?.map(|(member, _)| member).into());
    }
    let count = args.integer()?;
    if count == i64::MIN {
        return Err(Fault::new(
            "ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807",
        ));
    }
    let with_scores = args.eat("WITHSCORES");
    args.end()?;
    if with_scores && count.abs() > i64::MAX / 2 {
        return Err(Fault::new("ERR value is out of range"));
    }
    let wanted = count.unsigned_abs().try_into().unwrap_or(usize::MAX);
    let picks = if count < 0 { set.random_with_repeats(wanted) } else { set.random_many(wanted) };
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
    Ok(scan::reply(
        page.next,
        page.items.into_iter().flat_map(|(member, score)| [member, format(score)]),
    ))
}
