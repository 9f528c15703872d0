//! `SET` and its relatives.

use super::options::{Comparison, Lifetime, Options};
use crate::command::family::expiry::TimeForm;
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::Context;
use crate::error::{Error, Result};
use crate::handle::{Condition, Expiry, SetIf};
use crate::object::Stored;
use crate::reply::Reply;

pub(super) fn set(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [key, value] = args.take()?;
    let string = cx.db.string(key);
    if args.is_empty() {
        string.set(value)?;
        return Ok(Reply::ok());
    }
    let options = Options::read(args)?;
    if !options.fit_version(cx) {
        return Err(CommandError::SYNTAX);
    }
    let expiry = options.expiry_of_write(cx)?;
    if options.get {
        Ok(string.replace_when(value, &options, expiry).map_err(Comparison::word_error)?.1.into())
    } else {
        Ok(string
            .set_when(value, &options, expiry)
            .map_err(Comparison::word_error)?
            .then(Reply::ok)
            .into())
    }
}

pub(super) fn setnx(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [key, value] = args.take()?;
    Ok(cx.db.string(key).set_if_absent(value)?.into())
}

pub(super) fn setex(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    set_for(cx, args, TimeForm::Seconds)
}

pub(super) fn psetex(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    set_for(cx, args, TimeForm::Millis)
}

fn set_for(cx: &Context<'_>, mut args: Args<'_>, form: TimeForm) -> Outcome {
    let [key, ttl, value] = args.take()?;
    cx.db.string(key).set_if(value, SetIf::Always, form.positive(cx, ttl)?)?;
    Ok(Reply::ok())
}

pub(super) fn getset(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [key, value] = args.take()?;
    Ok(cx.db.string(key).replace(value)?.into())
}

pub(super) fn getex(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let string = cx.db.string(args.bytes()?);
    let Options { presence: None, comparison: None, get: false, lifetime } = Options::read(args)?
    else {
        return Err(CommandError::SYNTAX);
    };
    let expiry = match lifetime {
        None => Ok(Expiry::Keep),
        Some(Lifetime::Keep) => return Err(CommandError::SYNTAX),
        Some(lifetime) => lifetime.resolve(cx),
    };
    match expiry {
        Ok(expiry) => Ok(string.get_and_expire(expiry)?.into()),
        // Redis: a bad time matters only if there is a string to give it to.
        Err(error) => string.read(|_| error)?.map_or(Ok(Reply::Nil), Err),
    }
}

/// `DELEX`'s condition. One that is misspelt is `None`, and matters only if the key is a string.
#[derive(Clone, Copy)]
struct DeleteIf<'a>(Option<Comparison<'a>>);

impl Condition for DeleteIf<'_> {
    fn holds(self, stored: Option<Stored<'_>>) -> Result<bool> {
        const UNKNOWN: &str = "Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE";

        Stored::string_or_empty(stored)?;
        self.0.ok_or_else(|| Error::InvalidArgument(UNKNOWN))?.holds(stored)
    }
}

pub(super) fn delex(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let string = cx.db.string(args.bytes()?);
    let Some(word) = args.keyword() else { return Ok(string.delete()?.into()) };
    if args.len() != 1 {
        return Err(CommandError::WrongArity);
    }
    match string.delete_when(DeleteIf(Comparison::read(word.bytes(), &mut args))) {
        Err(Error::WrongType { .. }) => {
            Err(CommandError::new("ERR Key should be of string type if conditions are specified"))
        }
        deleted => Ok(deleted.map_err(Comparison::word_error)?.into()),
    }
}

pub(super) fn delifeq(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [key, value] = args.take()?;
    Ok(cx.db.string(key).delete_if(SetIf::Equal(value))?.into())
}

pub(super) fn mset(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    set_pairs(cx, args.rest(), SetIf::Always, Expiry::Never).map(|_| Reply::ok())
}

pub(super) fn msetnx(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    set_pairs(cx, args.rest(), SetIf::Absent, Expiry::Never)
}

pub(super) fn msetex(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    const BAD_COUNT: &str = "ERR invalid numkeys value";

    let count = args.count(1, BAD_COUNT)?;
    i32::try_from(count).or(Err(CommandError::new(BAD_COUNT)))?;
    let pairs =
        args.slice(count * 2).or(Err(CommandError::new("ERR wrong number of key-value pairs")))?;
    let options = Options::read(args)?;
    if options.comparison.is_some() || options.get {
        return Err(CommandError::SYNTAX);
    }
    set_pairs(cx, pairs, options.presence.unwrap_or_default(), options.expiry_of_write(cx)?)
}

fn set_pairs(cx: &Context<'_>, words: &[&[u8]], condition: SetIf<'_>, expiry: Expiry) -> Outcome {
    let (pairs, []) = words.as_chunks() else { return Err(CommandError::WrongArity) };
    Ok(cx.db.set_many_if(pairs.iter().map(|&[key, value]| (key, value)), condition, expiry)?.into())
}
