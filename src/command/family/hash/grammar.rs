//! Reading `FIELDS numfields field ...`, and the options around it.
//!
//! Redis: there are three grammars for this, each with its own errors.

use crate::command::family::expiry::{TimeForm, condition_named};
use crate::command::protocol::features::{HASH_OPTIONS_AFTER_FIELDS, HSETEX_NX_XX};
use crate::command::protocol::{Args, CommandError, Keyword, Outcome, integer};
use crate::command::session::Context;
use crate::error::Error;
use crate::handle::{ExpireIf, Expiry, FieldsIf};
use crate::object::hash::MAX_DEADLINE_MS;

type Words<'a> = &'a [&'a [u8]];

const FIELDS_TWICE: CommandError = CommandError::new("ERR FIELDS keyword specified multiple times");
const MISCOUNTED: CommandError =
    CommandError::new("ERR The `numfields` parameter must match the number of arguments");
const NO_FIELDS: CommandError = CommandError::new("ERR missing FIELDS argument");

/// The fields of a command that has no options.
pub(super) fn only_fields(mut args: Args<'_>) -> Outcome<Words<'_>> {
    if !args.eat("FIELDS") {
        let line = "ERR Mandatory argument FIELDS is missing or not at the right position";
        return Err(CommandError::new(line));
    }
    if args.count(1, "ERR Number of fields must be a positive integer")? != args.len() {
        return Err(MISCOUNTED);
    }
    Ok(args.rest())
}

/// The arguments of `HEXPIRE` and its kin, after the key.
pub(super) fn expire<'a>(
    cx: &Context<'_>,
    form: TimeForm,
    mut args: Args<'a>,
) -> Outcome<(Expiry, ExpireIf, Words<'a>)> {
    let expiry = deadline(cx, form, args.bytes()?)?;
    let (mut fields, mut condition, mut has_conflict) = (None, None, false);
    while let Some(argument) = args.optional() {
        match Keyword::new(argument).bytes() {
            b"FIELDS" if fields.is_some() => return Err(FIELDS_TWICE),
            b"FIELDS" if args.len() < 2 => {
                let line = "ERR FIELDS requires at least numfields and one field argument";
                return Err(CommandError::new(line));
            }
            b"FIELDS" => {
                let message = "ERR Parameter `numFields` should be greater than 0";
                fields = Some(counted(cx, &mut args, 1, message)?);
            }
            word => {
                let named = condition_named(word).ok_or_else(|| unknown(argument))?;
                has_conflict |= condition.replace(named).is_some_and(|old| old != named);
            }
        }
    }
    let fields = fields.ok_or_else(|| NO_FIELDS)?;
    if has_conflict {
        return Err(CommandError::new("ERR Multiple condition flags specified"));
    }
    Ok((expiry, condition.unwrap_or_default(), fields))
}

/// The commands that get or set fields, and change their deadlines as they do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Get,
    Set,
}

/// The arguments of `HGETEX` or `HSETEX`, after the key.
pub(super) struct Request<'a> {
    pub(super) expiry: Expiry,
    pub(super) condition: FieldsIf,
    /// Whether the key must exist or must not, if either.
    pub(super) key_exists: Option<bool>,
    pub(super) fields: Words<'a>,
}

pub(super) fn access<'a>(
    cx: &Context<'_>,
    access: Access,
    mut args: Args<'a>,
) -> Outcome<Request<'a>> {
    let (width, usual, other, other_word) = match access {
        Access::Get => (1, Expiry::Keep, Expiry::Never, "PERSIST"),
        Access::Set => (2, Expiry::Never, Expiry::Keep, "KEEPTTL"),
    };
    let (mut fields, mut condition, mut expiry, mut key_exists) = (None, None, None, None);
    while let Some(argument) = args.optional() {
        match Keyword::new(argument).bytes() {
            b"FIELDS" if fields.is_some() => return Err(FIELDS_TWICE),
            b"FIELDS" if args.is_empty() => return Err(CommandError::WrongArity),
            b"FIELDS" => {
                fields = Some(counted(cx, &mut args, width, "ERR invalid number of fields")?)
            }
            word @ (b"NX" | b"XX") if access == Access::Set && cx.has(HSETEX_NX_XX) => {
                if key_exists.replace(word == b"XX").is_some() {
                    return Err(CommandError::SYNTAX);
                }
            }
            word @ (b"FNX" | b"FXX") if access == Access::Set => {
                let named = if word == b"FNX" { FieldsIf::AllAbsent } else { FieldsIf::AllPresent };
                if condition.replace(named).is_some() {
                    let line = "ERR Only one of FXX or FNX arguments can be specified";
                    return Err(CommandError::new(line));
                }
            }
            word => {
                let form = TimeForm::named(word);
                if form.is_none() && word != other_word.as_bytes() {
                    return Err(unknown(argument));
                }
                if expiry.is_some() {
                    let words = format!("EX, PX, EXAT, PXAT or {other_word}");
                    return Err(
                        format!("ERR Only one of {words} arguments can be specified").into()
                    );
                }
                expiry = Some(match form {
                    Some(form) => {
                        let time = args
                            .optional()
                            .ok_or_else(|| CommandError::new("ERR missing expire time"))?;
                        deadline(cx, form, time)?
                    }
                    None => other,
                });
            }
        }
    }
    Ok(Request {
        expiry: expiry.unwrap_or(usual),
        condition: condition.unwrap_or_default(),
        key_exists,
        fields: fields.ok_or_else(|| NO_FIELDS)?,
    })
}

/// A number of fields, and then `width` arguments for each.
fn counted<'a>(
    cx: &Context<'_>,
    args: &mut Args<'a>,
    width: usize,
    message: &'static str,
) -> Outcome<Words<'a>> {
    let count = args.count(1, message)?;
    if i32::try_from(count).is_err() {
        return Err(CommandError::new(message));
    }
    if args.len() > count * width && !cx.has(HASH_OPTIONS_AFTER_FIELDS) {
        return Err(MISCOUNTED);
    }
    args.slice(count * width).or(Err(CommandError::new("ERR wrong number of arguments")))
}

fn deadline(cx: &Context<'_>, form: TimeForm, argument: &[u8]) -> Outcome<Expiry> {
    let amount = integer(argument)?;
    if amount < 0 {
        return Err(CommandError::new("ERR invalid expire time, must be >= 0"));
    }
    match form.deadline_ms(cx, amount)? {
        deadline_ms @ ..=MAX_DEADLINE_MS => Ok(Expiry::AtUnixMillis(deadline_ms)),
        _ => Err(Error::InvalidExpiry.into()),
    }
}

fn unknown(argument: &[u8]) -> CommandError {
    CommandError::quoting("ERR unknown argument: ", argument, "")
}
