//! Valkey's `COMMANDLOG`. Its log of slow commands is that of `SLOWLOG`.

use super::slow_log;
use crate::command::family::subcommands::{container, help};
use crate::command::protocol::{Args, CommandError, Keyword, Outcome};
use crate::command::session::{Context, Row, command};

#[rustfmt::skip]
pub(crate) const COMMANDS: &[Row] = &[
    command("commandlog", -2, &container, "+foreign", &[]),
    command("commandlog|get", 4, &|cx, args| with_type(cx, args, slow_log::get), "admin loading stale ?request_policy:all_nodes ?nondeterministic_output +foreign", &[]),
    command("commandlog|help", 2, &help, "loading stale +foreign", &[]),
    command("commandlog|len", 3, &|cx, args| with_type(cx, args, slow_log::len), "admin loading stale ?request_policy:all_nodes ?response_policy:agg_sum ?nondeterministic_output +foreign", &[]),
    command("commandlog|reset", 3, &|cx, args| with_type(cx, args, slow_log::reset), "admin loading stale ?request_policy:all_nodes ?response_policy:all_succeeded +foreign", &[]),
];

/// The last argument names the log. `handler` gets the others.
fn with_type(
    cx: &mut Context<'_>,
    args: Args<'_>,
    handler: fn(&mut Context<'_>, Args<'_>) -> Outcome,
) -> Outcome {
    let (log, others) = args.rest().split_last().ok_or(CommandError::WrongArity)?;
    match Keyword::new(log).bytes() {
        b"SLOW" => handler(cx, Args(others)),
        b"LARGE-REQUEST" | b"LARGE-REPLY" => {
            Err(CommandError::unsupported("the logs of large requests and replies"))
        }
        _ => Err(CommandError::new(
            "ERR type should be one of the following: slow, large-request, large-reply",
        )),
    }
}
