//! The handlers that every command with subcommands has.

use crate::command::protocol::{Args, Command, CommandError, Keyword, Outcome};
use crate::command::session::Context;
use crate::reply::Reply;
use crate::value::Value;

/// The handler of a command that is only a name for its subcommands.
pub(crate) fn container(_: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Err(CommandError::WrongArity)
}

/// The handler of a `HELP` that lists the other subcommands of its parent.
pub(crate) fn help(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let (parent, _) = cx.command.name.split_once('|').unwrap_or_default();
    let upper = |sub: &Command| Keyword::new(&sub.name.as_bytes()[parent.len() + 1..]);
    let names = cx.commands().subcommands(parent).map(upper);
    Ok(help_text(&parent.to_ascii_uppercase(), names))
}

pub(super) fn help_text(name: &str, lines: impl IntoIterator<Item: AsRef<[u8]>>) -> Reply {
    let heading = [name, " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"].concat();
    let lines = lines.into_iter().map(|line| Reply::Status(Value::copy_from(line.as_ref())));
    Reply::array([Reply::status(&heading)].into_iter().chain(lines))
}
