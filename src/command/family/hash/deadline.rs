//! The commands on the deadlines of fields.

use super::grammar::{self, Access, Request};
use super::key::{open, type_first};
use crate::command::family::expiry::{MISSING, NO_DEADLINE, TimeForm};
use crate::command::protocol::{Args, Outcome};
use crate::command::session::Context;
use crate::handle::{ExpireIf, Expiry, FieldExpiry};
use crate::reply::Reply;

macro_rules! handlers {
    ($($form:ident: $set:ident, $get:ident;)*) => {$(
        pub(super) fn $set(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
            expire(cx, args, TimeForm::$form)
        }

        pub(super) fn $get(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
            read_deadlines(cx, args, TimeForm::$form)
        }
    )*};
}

handlers! {
    Seconds: hexpire, httl;
    Millis: hpexpire, hpttl;
    UnixSeconds: hexpireat, hexpiretime;
    UnixMillis: hpexpireat, hpexpiretime;
}

fn expire(cx: &Context<'_>, mut args: Args<'_>, form: TimeForm) -> Outcome {
    let hash = open(cx, &mut args)?;
    let (expiry, condition, fields) = type_first(&hash, grammar::expire(cx, form, args))?;
    Ok(Reply::Array(hash.expire_each(fields, expiry, condition, code(0))?))
}

pub(super) fn hpersist(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let hash = open(cx, &mut args)?;
    let fields = type_first(&hash, grammar::only_fields(args))?;
    Ok(Reply::Array(hash.expire_each(
        fields,
        Expiry::Never,
        ExpireIf::Always,
        code(NO_DEADLINE),
    )?))
}

fn code(unchanged: i64) -> impl Fn(FieldExpiry) -> Reply {
    move |outcome| {
        Reply::Integer(match outcome {
            FieldExpiry::Missing => MISSING,
            FieldExpiry::Unchanged => unchanged,
            FieldExpiry::Changed => 1,
            FieldExpiry::Removed => 2,
        })
    }
}

fn read_deadlines(cx: &Context<'_>, mut args: Args<'_>, form: TimeForm) -> Outcome {
    let hash = open(cx, &mut args)?;
    let fields = match grammar::only_fields(args) {
        Ok(fields) => fields,
        // Redis: the key is read before the arguments are.
        Err(error) => return Err(hash.len().map_or_else(Into::into, |_| error)),
    };
    Ok(Reply::Array(hash.read_deadlines(fields, |found, now| {
        Reply::Integer(match (found, form) {
            (None, _) => MISSING,
            (Some(None), _) => NO_DEADLINE,
            // Redis: a field's seconds are rounded up, where a key's go to the nearest.
            (Some(Some(ms)), TimeForm::Seconds) => (ms - now.unix_ms() + 999) / 1000,
            (Some(Some(ms)), TimeForm::UnixSeconds) => (ms + 999) / 1000,
            (Some(Some(ms)), TimeForm::Millis) => ms - now.unix_ms(),
            (Some(Some(ms)), TimeForm::UnixMillis) => ms,
        })
    })?))
}

pub(super) fn hgetex(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let hash = open(cx, &mut args)?;
    let Request { expiry, fields, .. } = type_first(&hash, grammar::access(cx, Access::Get, args))?;
    Ok(Reply::Array(hash.get_and_expire_each(fields, expiry)?))
}

pub(super) fn hsetex(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let hash = open(cx, &mut args)?;
    let Request { expiry, condition, key_exists, fields } = grammar::access(cx, Access::Set, args)?;
    if let Some(must_exist) = key_exists
        && hash.is_empty()? == must_exist
    {
        return Ok(false.into());
    }
    Ok(hash.insert_pairs_if(fields.as_chunks().0, condition, expiry)?.into())
}
