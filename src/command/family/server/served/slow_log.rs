//! `SLOWLOG`.

use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::Context;
use crate::command::session::served::SlowCall;
use crate::number;
use crate::reply::{Reply, replies};

pub(super) fn get(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let count = match args.rest() {
        [] => 10,
        [count] => match number::parse_i64(count) {
            Some(count @ -1..) => count.try_into().unwrap_or(usize::MAX),
            _ => return Err(CommandError::new("ERR count should be greater than or equal to -1")),
        },
        _ => return Err(CommandError::BadSubcommand),
    };
    let describe = |SlowCall { id, unix_seconds, micros, words, address, name }: &SlowCall| {
        replies![*id, *unix_seconds, *micros, words.clone(), &**address, name.clone()]
    };
    Ok(Reply::array(cx.server.served.slow_log.lock().calls.iter().take(count).map(describe)))
}

pub(super) fn len(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Ok(cx.server.served.slow_log.lock().calls.len().into())
}

pub(super) fn reset(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.server.served.slow_log.lock().calls.clear();
    Ok(Reply::ok())
}
