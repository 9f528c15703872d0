//! Adding and removing entries.

use std::time::Duration;

use super::ids;
use super::shared::to_count;
use crate::command::protocol::features::{XADD_AUTO_SEQUENCE, XADD_IDEMPOTENCY, XTRIM_REFERENCES};
use crate::command::protocol::{Args, CommandError, Keyword, Outcome};
use crate::command::session::Context;
use crate::error::Error;
use crate::handle::stream::{AddOptions, EntryRemoval, Idempotency, NewId, References, Trim};
use crate::object::stream::producers::{MAX_KEYS, WINDOW_SECONDS};
use crate::object::stream::{BadLastId, BadRecord};
use crate::reply::Reply;
use crate::stream_id::StreamId;

fn syntax_error<T>(detail: &str) -> Outcome<T> {
    Err(format!("ERR syntax error, {detail}").into())
}

/// The options that XADD and XTRIM share.
#[derive(Default)]
struct Trimming {
    threshold: Option<Trim>,
    approximate: bool,
    limit: Option<usize>,
    references: Option<References>,
}

impl Trimming {
    /// Reads the option that `word` starts, or returns `false` if it is none of these.
    fn read(&mut self, cx: &Context<'_>, word: &[u8], args: &mut Args<'_>) -> Outcome<bool> {
        match word {
            b"MAXLEN" | b"MINID" if !args.is_empty() => {
                if self.threshold.is_some() {
                    return syntax_error(
                        "MAXLEN and MINID options at the same time are not compatible",
                    );
                }
                if args.len() > 1 && !args.eat("=") {
                    self.approximate = args.eat("~");
                }
                self.threshold = Some(match word {
                    b"MINID" => Trim::min_id(ids::exact(args.bytes()?)?),
                    _ => {
                        Trim::max_len(not_negative(args, "ERR The MAXLEN argument must be >= 0.")?)
                    }
                });
            }
            b"LIMIT" if !args.is_empty() => {
                self.limit = Some(not_negative(args, "ERR The LIMIT argument must be >= 0.")?);
            }
            _ => match ids::references(word) {
                Some(references) if self.references.is_none() && cx.has(XTRIM_REFERENCES) => {
                    self.references = Some(references)
                }
                _ => return Ok(false),
            },
        }
        Ok(true)
    }

    fn finish(self, is_required: bool) -> Outcome<Option<Trim>> {
        let trim = self.threshold.map(|trim| trim.references(self.references.unwrap_or_default()));
        match (trim, self.approximate, self.limit) {
            (None, _, Some(1..)) => {
                syntax_error("LIMIT cannot be used without specifying a trimming strategy")
            }
            (None, ..) if is_required => {
                syntax_error("XTRIM must be called with a trimming strategy")
            }
            (_, false, Some(_)) => {
                syntax_error("LIMIT cannot be used without the special ~ option")
            }
            (Some(trim), true, None) => Ok(Some(trim.approximate())),
            (Some(trim), true, Some(0)) => Ok(Some(trim.approximate_up_to(usize::MAX))),
            (Some(trim), true, Some(limit)) => Ok(Some(trim.approximate_up_to(limit))),
            _ => Ok(trim),
        }
    }
}

fn not_negative(args: &mut Args<'_>, message: &'static str) -> Outcome<usize> {
    let number = args.integer()?;
    if number < 0 { Err(CommandError::new(message)) } else { Ok(to_count(number)) }
}

fn idempotency<'a>(word: &[u8], args: &mut Args<'a>) -> Outcome<Idempotency<'a>> {
    let producer = args.bytes()?;
    match (producer, if word == b"IDMP" { Some(args.bytes()?) } else { None }) {
        ([], None) => syntax_error("IDMPAUTO requires a non-empty producer ID"),
        ([], Some(_)) => syntax_error("IDMP requires a non-empty producer ID"),
        (_, Some([])) => syntax_error("IDMP requires a non-empty idempotent ID"),
        (_, Some(key)) => Ok(Idempotency::Key { producer, key }),
        (_, None) => Ok(Idempotency::Content { producer }),
    }
}

pub(super) fn xadd(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let key = args.bytes()?;
    let (mut options, mut trimming, mut may_create) =
        (AddOptions::default(), Trimming::default(), true);
    while let Some(argument) = args.optional() {
        match (Keyword::new(argument).bytes(), args.len()) {
            (b"NOMKSTREAM", _) => may_create = false,
            (b"IDMP", 2..) | (b"IDMPAUTO", 1..) if options.idempotency.is_some() => {
                return syntax_error("IDMP/IDMPAUTO specified multiple times");
            }
            (word @ b"IDMP", 2..) | (word @ b"IDMPAUTO", 1..) if cx.has(XADD_IDEMPOTENCY) => {
                options.idempotency = Some(idempotency(word, &mut args)?);
            }
            (word, _) if trimming.read(cx, word, &mut args)? => {}
            _ => {
                options.id = match ids::for_new_entry(argument)? {
                    NewId::Within(_) if !cx.has(XADD_AUTO_SEQUENCE) => return Err(ids::INVALID),
                    id => id,
                };
                break;
            }
        }
    }
    if options.idempotency.is_some() && options.id != NewId::Auto {
        return syntax_error("IDMP/IDMPAUTO can be used only with auto-generated IDs");
    }
    options.trim = trimming.finish(false)?;
    let (fields @ [_, ..], []) = args.rest().as_chunks() else {
        return Err(CommandError::WrongArity);
    };
    match cx.db.stream(key).append(fields, &options, may_create) {
        Err(Error::StreamIdTooSmall) if options.id == StreamId::MIN.into() => {
            Err(CommandError::new("ERR The ID specified in XADD must be greater than 0-0"))
        }
        Err(Error::StreamIdTooSmall) => Err(CommandError::new(
            "ERR The ID specified in XADD is equal or smaller than the target stream top item",
        )),
        Err(Error::StreamExhausted) => Err(CommandError::new(
            "ERR The stream has exhausted the last possible ID, unable to add more items",
        )),
        added => Ok(added?.into()),
    }
}

pub(super) fn xtrim(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let (key, mut trimming) = (args.bytes()?, Trimming::default());
    while let Some(word) = args.keyword() {
        if !trimming.read(cx, word.bytes(), &mut args)? {
            return Err(CommandError::SYNTAX);
        }
    }
    Ok(cx.db.stream(key).trim(trimming.finish(true)?.ok_or_else(|| CommandError::SYNTAX)?)?.into())
}

pub(super) fn xlen(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    Ok(cx.db.stream(args.bytes()?).len()?.into())
}

pub(super) fn xdel(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let stream = cx.db.stream(args.bytes()?);
    match ids::list(args.rest()) {
        Ok(ids) => Ok(stream.remove_many(ids)?.into()),
        Err(error) if stream.is_present()? => Err(error),
        Err(_) => Ok(0.into()),
    }
}

pub(super) fn xdelex(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let stream = cx.db.stream(args.bytes()?);
    let (references, texts) =
        ids::to_remove(args).or_else(|error| stream.is_present().map(|_| Err(error))?)?;
    match ids::list(texts) {
        Ok(ids) => Ok(stream.remove_with(ids, references)?.into()),
        Err(error) if stream.is_present()? => Err(error),
        Err(_) => Ok(vec![EntryRemoval::Missing; texts.len()].into()),
    }
}

pub(super) fn xsetid(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let (stream, id) = (cx.db.stream(args.bytes()?), ids::exact(args.bytes()?)?);
    let (mut entries_added, mut max_removed_id) = (None, None);
    while let Some(word) = args.keyword() {
        match word.bytes() {
            b"ENTRIESADDED" => {
                let added = args.integer()?.try_into();
                entries_added = Some(
                    added.map_err(|_| CommandError::new("ERR entries_added must be positive"))?,
                );
            }
            b"MAXDELETEDID" => {
                max_removed_id = Some(ids::exact(args.bytes()?)?);
                if Some(id) < max_removed_id {
                    return Err(setid_error(BadLastId::BelowGivenRemoved));
                }
            }
            _ => return Err(CommandError::SYNTAX),
        }
    }
    stream.try_set_last_id(id, entries_added, max_removed_id)?.map_err(setid_error)?;
    Ok(Reply::ok())
}

fn setid_error(error: BadLastId) -> CommandError {
    let (what, bound) = match error {
        BadLastId::BelowGivenRemoved => ("ID", "the provided max_deleted_entry_id"),
        BadLastId::BelowRemoved => ("ID", "current max_deleted_entry_id"),
        BadLastId::FewerAddedThanLen => ("entries_added", "the target stream length"),
        BadLastId::BelowLastEntry => ("ID", "the target stream top item"),
    };
    format!("ERR The {what} specified in XSETID is smaller than {bound}").into()
}

pub(super) fn xidmprecord(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [name, producer, key, id] = args.take()?;
    let id = ids::exact(id)?;
    let why = match (producer, key) {
        ([], _) => "ERR producer ID must be non-empty",
        (_, []) => "ERR idempotent ID must be non-empty",
        _ => match cx.db.stream(name).try_record((producer, key), id)? {
            Ok(()) => return Ok(Reply::ok()),
            Err(BadRecord::NoSuchEntry) => "ERR No such message in stream",
            Err(BadRecord::KeyTaken) => {
                "ERR IID already exists for this producer with a different stream ID"
            }
        },
    };
    Err(CommandError::new(why))
}

pub(super) fn xcfgset(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let stream = cx.db.stream(args.bytes()?);
    match idempotency_limits(args) {
        Ok((window, max_keys)) => stream.set_idempotency_limits(window, max_keys)?,
        Err(error) if stream.is_present()? => return Err(error),
        Err(_) => return Err(Error::NoSuchKey.into()),
    }
    Ok(Reply::ok())
}

fn idempotency_limits(mut args: Args<'_>) -> Outcome<(Option<Duration>, Option<usize>)> {
    if args.is_empty() {
        return Err(CommandError::new("ERR At least one parameter must be specified"));
    }
    let (mut seconds, mut max_keys) = (None, None);
    while let Some(word) = args.keyword() {
        let (setting, name, most, unit) = match word.bytes() {
            _ if args.is_empty() => return Err(CommandError::SYNTAX),
            b"IDMP-DURATION" => (&mut seconds, "DURATION", *WINDOW_SECONDS.end(), "seconds"),
            b"IDMP-MAXSIZE" => (&mut max_keys, "MAXSIZE", *MAX_KEYS.end() as u64, "entries"),
            _ => return Err(CommandError::SYNTAX),
        };
        if setting.is_some() {
            return Err(format!("ERR IDMP-{name} specified multiple times").into());
        }
        *setting = u64::try_from(args.integer()?).ok().filter(|value| (1..=most).contains(value));
        if setting.is_none() {
            return Err(format!("ERR IDMP-{name} must be between 1 and {most} {unit}").into());
        }
    }
    Ok((seconds.map(Duration::from_secs), max_keys.map(|keys| keys as usize)))
}
