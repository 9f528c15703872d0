//! `INCR` and its relatives.

use super::options::Lifetime;
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::Context;
use crate::error::Error;
use crate::handle::{Counter, IncrOptions, Incremented};
use crate::number::{self, LongDouble};
use crate::reply::Reply;

pub(super) fn incr(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.db.string(args.bytes()?).incr_by(1)?.into())
}

pub(super) fn decr(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.db.string(args.bytes()?).incr_by(-1)?.into())
}

pub(super) fn incrby(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.db.string(args.bytes()?).incr_by(args.integer()?)?.into())
}

pub(super) fn decrby(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let string = cx.db.string(args.bytes()?);
    let amount = args
        .integer()?
        .checked_neg()
        .ok_or_else(|| CommandError::new("ERR decrement would overflow"))?;
    Ok(string.incr_by(amount)?.into())
}

pub(super) fn incrbyfloat(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [key, amount] = args.take()?;
    Ok(cx.db.string(key).incr_by_long_double(LongDouble::parse(amount))?.into())
}

/// A type of number that `INCREX` counts in.
trait Operand: Counter {
    /// How an error describes text that is not one.
    const MESSAGE: &str;
    /// The error for a step to a bound that is too large for the type.
    const TOO_FAR: &str;

    fn parse(text: &[u8]) -> Option<Self>;

    fn reply(self, cx: &Context<'_>) -> Reply;

    fn argument(text: &[u8], role: &str) -> Outcome<Self> {
        Self::parse(text).ok_or_else(|| format!("ERR {role} is {}", Self::MESSAGE).into())
    }
}

impl Operand for i64 {
    const MESSAGE: &str = "not an integer or out of range";
    const TOO_FAR: &str = "ERR applied increment would overflow";

    fn parse(text: &[u8]) -> Option<Self> {
        number::parse_i64(text)
    }

    fn reply(self, _: &Context<'_>) -> Reply {
        self.into()
    }
}

impl Operand for LongDouble {
    const MESSAGE: &str = "not a valid float";
    const TOO_FAR: &str = "ERR applied increment would be Infinity";

    fn parse(text: &[u8]) -> Option<Self> {
        Self::parse(text)
    }

    fn reply(self, cx: &Context<'_>) -> Reply {
        let text = self.format();
        let double = cx.is_resp3().then(|| text.parse().ok()).flatten();
        double.map_or_else(|| text.into(), Reply::Double)
    }
}

enum Amount {
    Integer(i64),
    Float(LongDouble),
}

/// The options of `INCREX` that wait until the type of number is known.
#[derive(Default)]
struct RawOptions<'a> {
    min: Option<&'a [u8]>,
    max: Option<&'a [u8]>,
    saturates: bool,
    lifetime: Option<Lifetime<'a>>,
    keeps_deadline: bool,
}

pub(super) fn increx(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let key = args.bytes()?;
    let (mut amount, mut raw) = (None, RawOptions::default());
    while let Some(word) = args.keyword() {
        let persists = matches!(raw.lifetime, Some(Lifetime::Persist));
        match word.bytes() {
            b"BYINT" if amount.is_none() => {
                amount = Some(Amount::Integer(i64::argument(args.bytes()?, "Increment")?));
            }
            b"BYFLOAT" if amount.is_none() => {
                let float = LongDouble::argument(args.bytes()?, "Increment")?;
                if !float.is_finite() {
                    return Err(CommandError::new("ERR BYFLOAT increment cannot be Infinity"));
                }
                amount = Some(Amount::Float(float));
            }
            b"LBOUND" if raw.min.is_none() => raw.min = Some(args.bytes()?),
            b"UBOUND" if raw.max.is_none() => raw.max = Some(args.bytes()?),
            b"SATURATE" if !raw.saturates => raw.saturates = true,
            b"ENX" if !raw.keeps_deadline && !persists => raw.keeps_deadline = true,
            b"PERSIST" if raw.keeps_deadline => return Err(CommandError::SYNTAX),
            word if word != b"KEEPTTL" && raw.lifetime.is_none() => {
                raw.lifetime =
                    Some(Lifetime::read(word, &mut args).ok_or_else(|| CommandError::SYNTAX)?);
            }
            _ => return Err(CommandError::SYNTAX),
        }
    }
    match amount.unwrap_or(Amount::Integer(1)) {
        Amount::Integer(amount) => increment(cx, key, amount, &raw),
        Amount::Float(amount) => increment(cx, key, amount, &raw),
    }
}

fn increment<N: Operand>(cx: &Context<'_>, key: &[u8], amount: N, raw: &RawOptions<'_>) -> Outcome {
    let mut options = IncrOptions {
        min: raw.min.map(|text| N::argument(text, "LBOUND")).transpose()?,
        max: raw.max.map(|text| N::argument(text, "UBOUND")).transpose()?,
        saturates: raw.saturates,
        keeps_deadline: raw.keeps_deadline,
        ..IncrOptions::default()
    };
    options.bounds().or(Err(CommandError::new("ERR LBOUND can't be greater than UBOUND")))?;
    match raw.lifetime {
        Some(lifetime) => options.expiry = lifetime.resolve(cx)?,
        None if raw.keeps_deadline => {
            return Err(CommandError::new("ERR ENX flag requires an expiration"));
        }
        None => {}
    }
    match cx.db.string(key).incr_counter(amount, options) {
        Ok(Incremented { value, applied }) => {
            Ok(Reply::Array(vec![value.reply(cx), applied.reply(cx)]))
        }
        Err(Error::Overflow) => Err(CommandError::new(N::TOO_FAR)),
        Err(Error::NotFinite) => Err(CommandError::new("ERR value cannot be Infinity")),
        Err(other) => Err(other.into()),
    }
}
