//! The `redis` table.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::add_functions;
use super::register::register_function;
use crate::c_string::until_nul;
use crate::lua::convert::{number_argument, push_error, push_reply, push_tagged, raise_error};
use crate::lua::dialect::Dialect;
use crate::lua::digest::digest;
use crate::lua::host::BadCommand;
use crate::lua::vm::{Index, Item, Native, Raise, Result, Stack, to_i64, to_text};
use crate::value::Value;

/// Which interpreter this is. Redis has one for each, with slightly different globals.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flavor {
    Eval,
    Function,
}

/// A command counts as this many instructions, since some take long.
const COMMAND_WORK: usize = 200;

const FUNCTIONS: &[(&str, Native)] = &[
    ("call", call),
    ("pcall", |stack| run_command(stack).map(drop)),
    ("error_reply", error_reply),
    ("status_reply", status_reply),
    ("sha1hex", sha1hex),
    ("setresp", setresp),
    ("set_repl", set_repl),
];

/// There is no debugger, and every script's effects are its commands.
const EVAL_FUNCTIONS: &[(&str, Native)] = &[
    ("replicate_commands", |stack| stack.push_boolean(true).map(drop)),
    ("breakpoint", |stack| stack.push_boolean(false).map(drop)),
    ("debug", |_| Ok(())),
];

const REPLICATION: &[(&str, i32)] =
    &[("REPL_NONE", 0), ("REPL_AOF", 1), ("REPL_SLAVE", 2), ("REPL_REPLICA", 2), ("REPL_ALL", 3)];
const LOG_LEVELS: &[(&str, i32)] =
    &[("LOG_DEBUG", 0), ("LOG_VERBOSE", 1), ("LOG_NOTICE", 2), ("LOG_WARNING", 3)];

pub(crate) fn open(
    stack: &mut Stack<'_>,
    redis: Index,
    flavor: Flavor,
    dialect: Dialect,
) -> Result {
    add_common(stack, redis, dialect)?;
    if dialect.redis_version.is_some() {
        add_functions(stack, redis, &[("acl_check_cmd", acl_check_cmd)])?;
    }
    add_numbers(stack, redis, REPLICATION)?;
    if flavor == Flavor::Eval {
        add_functions(stack, redis, EVAL_FUNCTIONS)?;
    }
    add_functions(stack, redis, FUNCTIONS)
}

/// Fills the smaller table that a library sees while it loads.
pub(crate) fn open_for_loading(stack: &mut Stack<'_>, redis: Index, dialect: Dialect) -> Result {
    add_common(stack, redis, dialect)?;
    add_functions(stack, redis, &[("register_function", register_function)])
}

fn add_common(stack: &mut Stack<'_>, redis: Index, dialect: Dialect) -> Result {
    add_numbers(stack, redis, LOG_LEVELS)?;
    if let Some(version) = dialect.redis_version {
        add_numbers(stack, redis, &[("REDIS_VERSION_NUM", packed(version))])?;
        super::add_strings(stack, redis, &[("REDIS_VERSION", version)])?;
    }
    if let Some(version) = dialect.valkey_version {
        add_numbers(stack, redis, &[("VALKEY_VERSION_NUM", packed(version))])?;
        super::add_strings(
            stack,
            redis,
            &[("VALKEY_VERSION", version), ("SERVER_NAME", "valkey")],
        )?;
    }
    add_functions(stack, redis, &[("log", log)])
}

/// A version's number, with a byte for each part.
fn packed(version: &str) -> i32 {
    version.split('.').fold(0, |packed, part| packed << 8 | part.parse().unwrap_or(0))
}

fn add_numbers(stack: &mut Stack<'_>, table: Index, numbers: &[(&str, i32)]) -> Result {
    numbers.iter().try_for_each(|&(name, number)| {
        stack.set_field(table, name, |stack| stack.push_number(number))
    })
}

/// Lends the arguments as those of a command, or says why they are not.
#[inline]
fn with_argv<R>(
    stack: &mut Stack<'_>,
    work: impl FnOnce(&mut Stack<'_>, &[&[u8]]) -> R,
) -> std::result::Result<R, &'static str> {
    let mut numbers = SmallVec::<[(usize, Value); 4]>::new();
    let mut argv = SmallVec::<[&[u8]; 8]>::new();
    for at in 1..=stack.argument_count() {
        match stack.argument(at) {
            Item::String(bytes) => argv.push(bytes),
            Item::Number(number) => {
                numbers.push((argv.len(), number_argument(number)));
                argv.push(b"");
            }
            _ => return Err("Lua redis lib command arguments must be strings or integers"),
        }
    }
    for (at, text) in &numbers {
        argv[*at] = text;
    }
    if argv.is_empty() {
        return Err("Please specify at least one argument for this redis lib call");
    }
    Ok(work(stack, &argv))
}

/// Pushes the command's reply, and returns whether it succeeded.
fn run_command(stack: &mut Stack<'_>) -> Result<bool> {
    stack.spend(COMMAND_WORK)?;
    let in_resp3 = stack.run_state().speaks_resp3;
    match with_argv(stack, |stack, argv| stack.host().call(argv, in_resp3)) {
        Ok(reply) => push_reply(stack, &reply).map(|_| !reply.is_error()),
        Err(why) => push_error(stack, format!("ERR {why}")).map(|_| false),
    }
}

fn call(stack: &mut Stack<'_>) -> Result {
    if run_command(stack)? { Ok(()) } else { Err(Raise::Top) }
}

fn acl_check_cmd(stack: &mut Stack<'_>) -> Result {
    let checked = with_argv(stack, |stack, argv| match stack.host().check(argv) {
        Ok(is_allowed) => Ok(is_allowed),
        Err(BadCommand::WrongArity) => Err("Wrong number of args for redis.acl_check_cmd()"),
        Err(BadCommand::Unknown) => Err("Invalid command passed to redis.acl_check_cmd()"),
    });
    let is_allowed = checked.flatten().map_err(|why| raise_error(stack, why))?;
    stack.push_boolean(is_allowed).map(drop)
}

fn only_string<'a>(stack: &Stack<'a>) -> Option<&'a [u8]> {
    match (stack.argument_count(), stack.argument(1)) {
        (1, Item::String(text)) => Some(text),
        _ => None,
    }
}

const NOT_ONE_STRING: &str = "ERR wrong number or type of arguments";

fn status_reply(stack: &mut Stack<'_>) -> Result {
    match only_string(stack) {
        Some(_) => push_tagged(stack, "ok", |stack| stack.push_copy(1)).map(drop),
        None => push_error(stack, NOT_ONE_STRING).map(drop),
    }
}

fn error_reply(stack: &mut Stack<'_>) -> Result {
    let text = until_nul(only_string(stack).unwrap_or(NOT_ONE_STRING.as_bytes()));
    let text = text.strip_prefix(b"-").unwrap_or(text);
    // Redis: the first word is the code, unless it is the only one.
    let (code, mut message) = match memchr::memchr(b' ', text) {
        Some(space) => (&text[..space], &text[space + 1..]),
        None => (&b"ERR"[..], text),
    };
    while let [b'\r' | b'\n', rest @ ..] | [rest @ .., b'\r' | b'\n'] = message {
        message = rest;
    }
    push_error(stack, [code, b" ", message].concat()).map(drop)
}

fn sha1hex(stack: &mut Stack<'_>) -> Result {
    if stack.argument_count() != 1 {
        return Err(raise_error(stack, "wrong number of arguments"));
    }
    let text = to_text(stack.argument(1)).unwrap_or(Cow::Borrowed(b""));
    stack.spend(text.len())?;
    stack.push_string(digest(&text)).map(drop)
}

/// The only argument of the function called `name`. What is not a number counts as zero.
fn only_integer(stack: &mut Stack<'_>, name: &str) -> Result<i64> {
    if stack.argument_count() != 1 {
        return Err(raise_error(stack, &format!("redis.{name}() requires one argument.")));
    }
    Ok(stack.to_number(1).map_or(0, to_i64))
}

fn setresp(stack: &mut Stack<'_>) -> Result {
    let version @ (2 | 3) = only_integer(stack, "setresp")? else {
        return Err(raise_error(stack, "RESP version must be 2 or 3."));
    };
    stack.run_state().speaks_resp3 = version == 3;
    Ok(())
}

/// There is no replica and no append-only log to choose between.
fn set_repl(stack: &mut Stack<'_>) -> Result {
    let why = "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.";
    if let 0..=3 = only_integer(stack, "set_repl")? { Ok(()) } else { Err(raise_error(stack, why)) }
}

fn log(stack: &mut Stack<'_>) -> Result {
    let why = match stack.to_number(1).map(to_i64) {
        _ if stack.argument_count() < 2 => "redis.log() requires two arguments or more.",
        None => "First argument must be a number (log level).",
        Some(level @ 0..=3) => {
            let texts = (2..=stack.argument_count()).filter_map(|at| to_text(stack.argument(at)));
            let texts: Vec<_> = texts.collect();
            let words: Vec<&[u8]> = texts.iter().map(|text| &**text).collect();
            stack.spend(words.iter().map(|word| word.len()).sum())?;
            stack.host().log(level as usize, &words);
            return Ok(());
        }
        Some(_) => "Invalid log level.",
    };
    Err(raise_error(stack, why))
}
