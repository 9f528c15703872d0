//! `EXPIRE`, `TTL` and their relatives.

use std::time::Duration;

use crate::command::family::expiry::{MISSING, NO_DEADLINE, TimeForm, condition_named};
use crate::command::protocol::{Args, CommandError, Keyword, Outcome, integer};
use crate::command::session::Context;
use crate::handle::{ExpireIf, Expiry, Ttl};

pub(super) fn expire(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    set_deadline(cx, args, TimeForm::Seconds)
}

pub(super) fn pexpire(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    set_deadline(cx, args, TimeForm::Millis)
}

pub(super) fn expireat(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    set_deadline(cx, args, TimeForm::UnixSeconds)
}

pub(super) fn pexpireat(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    set_deadline(cx, args, TimeForm::UnixMillis)
}

fn set_deadline(cx: &Context<'_>, mut args: Args<'_>, form: TimeForm) -> Outcome {
    let [key, amount] = args.take()?;
    let condition = if args.is_empty() { ExpireIf::Always } else { condition(args)? };
    let deadline = Expiry::AtUnixMillis(form.deadline_ms(cx, integer(amount)?)?);
    Ok(cx.db.key(key).expire_if(deadline, condition)?.into())
}

fn condition(args: Args<'_>) -> Outcome<ExpireIf> {
    use ExpireIf::{Later, Set, SetAndSooner, Sooner, Unset};

    let mut given = [false; 4];
    for word in args.rest() {
        let Some(condition) = condition_named(Keyword::new(word).bytes()) else {
            return Err(CommandError::quoting("ERR Unsupported option ", word, ""));
        };
        for (given, option) in given.iter_mut().zip([Unset, Set, Later, Sooner]) {
            *given |= option == condition;
        }
    }
    match given {
        [true, false, false, false] => Ok(Unset),
        [true, ..] => Err(CommandError::new(
            "ERR NX and XX, GT or LT options at the same time are not compatible",
        )),
        [.., true, true] => {
            Err(CommandError::new("ERR GT and LT options at the same time are not compatible"))
        }
        [.., true, false] => Ok(Later),
        [_, true, _, true] => Ok(SetAndSooner),
        [.., true] => Ok(Sooner),
        _ => Ok(Set),
    }
}

pub(super) fn persist(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.db.key(args.bytes()?).persist()?.into())
}

pub(super) fn ttl(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    time_left(cx, args, nearest_seconds)
}

pub(super) fn pttl(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    time_left(cx, args, millis)
}

pub(super) fn expiretime(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    unix_time(cx, args, nearest_seconds)
}

pub(super) fn pexpiretime(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    unix_time(cx, args, millis)
}

fn nearest_seconds(time: Duration) -> i64 {
    time.as_secs() as i64 + i64::from(time.subsec_millis() >= 500)
}

fn millis(time: Duration) -> i64 {
    time.as_millis() as i64
}

fn time_left(cx: &Context<'_>, mut args: Args<'_>, unit: fn(Duration) -> i64) -> Outcome {
    Ok(match cx.db.key(args.bytes()?).ttl()? {
        Ttl::Missing => MISSING.into(),
        Ttl::Never => NO_DEADLINE.into(),
        Ttl::In(left) => unit(left).into(),
    })
}

fn unix_time(cx: &Context<'_>, mut args: Args<'_>, unit: fn(Duration) -> i64) -> Outcome {
    Ok(match cx.db.key(args.bytes()?).deadline_ms()? {
        None => MISSING.into(),
        Some(None) => NO_DEADLINE.into(),
        Some(Some(unix_ms)) => unit(Duration::from_millis(unix_ms.max(0) as u64)).into(),
    })
}
