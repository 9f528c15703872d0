//! XGROUP: creating and removing groups and consumers.

use super::ids;
use super::shared::no_group;
use crate::c_string::until_nul;
use crate::command::protocol::features::XGROUP_ENTRIESREAD;
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::Context;
use crate::error::Error;
use crate::handle::stream::Start;
use crate::reply::Reply;

/// The most arguments that may follow the id.
const MAX_OPTION_WORDS: usize = 3;

fn group_error(error: Error, key: &[u8], group: &[u8]) -> CommandError {
    match error {
        Error::NoSuchKey => CommandError::new(
            "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want \
             to use the MKSTREAM option to create an empty stream automatically.",
        ),
        other => no_group(other, key, group),
    }
}

/// Returns whether the stream may be created, and the number of entries read.
fn options(cx: &Context<'_>, mut args: Args<'_>) -> Outcome<(bool, Option<u64>)> {
    let (mut may_create, mut entries_read) = (false, None);
    while let Some(word) = args.keyword() {
        match word.bytes() {
            b"MKSTREAM" if cx.command.name == "xgroup|create" => may_create = true,
            b"ENTRIESREAD" if !args.is_empty() && cx.has(XGROUP_ENTRIESREAD) => {
                match args.integer()? {
                    ..-1 => {
                        return Err(CommandError::new(
                            "ERR value for ENTRIESREAD must be positive or -1",
                        ));
                    }
                    read => entries_read = read.try_into().ok(),
                }
            }
            _ => return Err(CommandError::BadSubcommand),
        }
    }
    Ok((may_create, entries_read))
}

pub(super) fn create(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [key, group, id] = args.take()?;
    let (stream, (may_create, entries_read)) = (cx.db.stream(key), options(cx, args)?);
    if !stream.is_present()? && !may_create {
        return Err(group_error(Error::NoSuchKey, key, group));
    } else if args.len() > MAX_OPTION_WORDS {
        return Err(CommandError::BadSubcommand);
    }
    let start = if until_nul(id) == b"$" { Start::End } else { ids::exact(id)?.into() };
    match stream.group(group).create_with(start, entries_read)? {
        true => Ok(Reply::ok()),
        false => Err(CommandError::new("BUSYGROUP Consumer Group name already exists")),
    }
}

pub(super) fn setid(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [key, name, id] = args.take()?;
    let (group, (_, entries_read)) = (cx.db.stream(key).group(name), options(cx, args)?);
    let missing = |error| group_error(error, key, name);
    let start = match until_nul(id) {
        _ if args.len() > MAX_OPTION_WORDS => Err(CommandError::BadSubcommand),
        b"$" => Ok(Start::End),
        _ => ids::or_extreme(id, 0).map(Start::from),
    };
    let start = start.map_err(|error| group.check_uncounted().err().map_or(error, missing))?;
    group.seek_with(start, entries_read).map_err(missing)?;
    Ok(Reply::ok())
}

pub(super) fn destroy(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [key, group] = args.take()?;
    Ok(cx
        .db
        .stream(key)
        .group(group)
        .destroy()
        .map_err(|error| group_error(error, key, group))?
        .into())
}

pub(super) fn createconsumer(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [key, group, consumer] = args.take()?;
    let created = cx.db.stream(key).group(group).consumer(consumer).create();
    Ok(created.map_err(|error| group_error(error, key, group))?.into())
}

pub(super) fn delconsumer(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let [key, group, consumer] = args.take()?;
    let dropped = cx.db.stream(key).group(group).consumer(consumer).destroy();
    Ok(dropped.map_err(|error| group_error(error, key, group))?.unwrap_or(0).into())
}
