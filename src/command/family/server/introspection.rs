//! `COMMAND` and its subcommands, which describe the table.

use crate::command::protocol::features::COMMAND_DETAILS;
use crate::command::protocol::{
    Args, Category, Command, CommandError, KeySpec, Outcome, Run, Start,
};
use crate::command::session::Context;
use crate::glob::Glob;
use crate::reply::{Reply, replies};

/// The flags that Redis lists after `movablekeys`.
const LATE_FLAGS: [&str; 1] = ["allow_busy"];

pub(super) fn command_all(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Ok(Reply::array(top_level(cx).map(|command| describe(cx, command))))
}

pub(super) fn command_count(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Ok(top_level(cx).count().into())
}

pub(super) fn command_info(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    if args.is_empty() {
        return command_all(cx, args);
    }
    Ok(Reply::array(
        args.rest().iter().map(|name| named(cx, name).map(|found| describe(cx, found))),
    ))
}

pub(super) fn command_docs(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    Ok(match args.rest() {
        [] => docs(cx, &mut top_level(cx)),
        names => docs(cx, &mut names.iter().filter_map(|name| named(cx, name))),
    })
}

pub(super) fn command_list(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let mut commands: Vec<_> = cx.commands().all().collect();
    if args.eat("FILTERBY") {
        let (filter, text) = (args.keyword().ok_or(CommandError::SYNTAX)?, args.bytes()?);
        let glob = Glob::ignoring_case(text);
        let category = Category::named(text, cx.version());
        match filter.bytes() {
            b"MODULE" => commands.clear(),
            b"ACLCAT" => {
                commands.retain(|command| category.is_some_and(|one| one.includes(command)))
            }
            b"PATTERN" => commands.retain(|command| glob.matches(command.name.as_bytes())),
            _ => return Err(CommandError::SYNTAX),
        }
    }
    args.end()?;
    Ok(Reply::long_array(commands.iter().map(|command| command.name.into())))
}

pub(super) fn command_getkeys(cx: &mut Context<'_>, Args(argv): Args<'_>) -> Outcome {
    Ok(Reply::array(keys(cx, argv)?.into_iter().map(|(at, _)| Reply::bulk(argv[at]))))
}

pub(super) fn command_getkeysandflags(cx: &mut Context<'_>, Args(argv): Args<'_>) -> Outcome {
    let with_flags = |(at, flags)| replies![Reply::bulk(argv[at]), statuses(cx, words(flags))];
    Ok(Reply::array(keys(cx, argv)?.into_iter().map(with_flags)))
}

fn keys(cx: &Context<'_>, argv: &[&[u8]]) -> Outcome<Vec<(usize, &'static str)>> {
    let command =
        cx.commands().find(argv).ok_or(CommandError::new("ERR Invalid command specified"))?;
    if command.true_keys().next().is_none() {
        return Err(CommandError::new("ERR The command has no key arguments"));
    }
    if !cx.version().accepts(command, argv.len()) {
        return Err(CommandError::new("ERR Invalid number of arguments specified for command"));
    }
    match command.find_keys(argv).unwrap_or_default() {
        keys if keys.is_empty() && !command.says("no_mandatory_keys") => {
            Err(CommandError::new("ERR Invalid arguments specified for command"))
        }
        keys => Ok(keys),
    }
}

fn top_level(cx: &Context<'_>) -> impl Iterator<Item = &'static Command> {
    cx.commands().all().filter(|command| command.name_words == 1)
}

fn named(cx: &Context<'_>, name: &[u8]) -> Option<&'static Command> {
    let words: Vec<_> = name.splitn(3, |&byte| byte == b'|').collect();
    cx.commands().find(&words).filter(|command| command.name_words == words.len())
}

fn words(text: &'static str) -> impl Iterator<Item = &'static str> {
    text.split_ascii_whitespace()
}

fn statuses<'a>(cx: &Context<'_>, words: impl IntoIterator<Item = &'a str>) -> Reply {
    // The iterators give no length, and few have more than four words.
    let mut statuses = Vec::with_capacity(4);
    for word in words {
        statuses.reserve(1);
        statuses.push(Reply::status(word));
    }
    cx.set(Reply::Array(statuses))
}

fn describe(cx: &Context<'_>, command: &'static Command) -> Reply {
    let specs = || command.keys.iter().filter(|spec| spec.is_shown());
    let (range, is_whole) = key_range(specs());
    let mut flags: Vec<_> =
        words(command.about).filter(|word| !word.starts_with(['@', '?', '+'])).collect();
    if !is_whole {
        let at = flags.iter().take_while(|flag| !LATE_FLAGS.contains(flag)).count();
        flags.insert(at, "movablekeys");
    }
    let subcommands: Vec<_> =
        cx.commands().subcommands(command.name).map(|sub| describe(cx, sub)).collect();
    let mut fields = vec![
        command.name.into(),
        i64::from(cx.version().arity(command)).into(),
        statuses(cx, flags),
    ];
    fields.extend(range.map(Reply::Integer));
    fields.push(statuses(cx, Category::of(command).map(|Category(tag)| tag)));
    if !cx.has(COMMAND_DETAILS) {
        return Reply::Array(fields);
    }
    fields.extend([
        cx.set(Reply::array(words(command.about).filter_map(|word| word.strip_prefix('?')))),
        cx.set(Reply::array(specs().map(|spec| describe_spec(cx, spec)))),
        if subcommands.is_empty() {
            cx.set(Reply::Array(subcommands))
        } else {
            Reply::Array(subcommands)
        },
    ]);
    Reply::Array(fields)
}

/// The first key, last key and step that older clients go by, and whether that covers all keys.
fn key_range<'a>(specs: impl Iterator<Item = &'a KeySpec>) -> ([i64; 3], bool) {
    let (mut range, mut is_whole) = ([0; 3], true);
    for spec in specs {
        let (Start::At(first), Run::Range { last, step, .. }) = (spec.start, spec.run) else {
            is_whole = false;
            continue;
        };
        let (first, last, step) = (first as i64, last as i64, step as i64);
        let last = if last < 0 { last } else { first + last };
        match range {
            [0, ..] => range = [first, last, step],
            [start, end, 1] if step == 1 && first == end + 1 => range = [start, last, 1],
            _ => is_whole = false,
        }
    }
    (range, is_whole)
}

fn describe_spec(cx: &Context<'_>, spec: &KeySpec) -> Reply {
    let typed = |kind: &str, fields: Vec<(&str, Reply)>| {
        cx.map([("type", kind.into()), ("spec", cx.map(fields))])
    };
    let start = match spec.start {
        Start::At(at) => typed("index", vec![("index", at.into())]),
        Start::After(word, from) => {
            typed("keyword", vec![("keyword", word.into()), ("startfrom", (from as i64).into())])
        }
        Start::Unknown => typed("unknown", Vec::new()),
    };
    let numbers = |kind, names: [&'static str; 3], values: [i64; 3]| {
        typed(kind, names.into_iter().zip(values.map(Reply::Integer)).collect())
    };
    let run = match spec.run {
        Run::Range { last, step, share } => {
            let values = [last as i64, step as i64, share as i64];
            numbers("range", ["lastkey", "keystep", "limit"], values)
        }
        Run::Counted { step } => {
            numbers("keynum", ["keynumidx", "firstkey", "keystep"], [0, 1, step as i64])
        }
        Run::Unknown => typed("unknown", Vec::new()),
    };
    cx.map([
        ("flags", statuses(cx, words(spec.flags))),
        ("begin_search", start),
        ("find_keys", run),
    ])
}

/// Redis's prose and argument grammar are not ours to copy, so this gives the outline alone.
fn docs(cx: &Context<'_>, commands: &mut dyn Iterator<Item = &'static Command>) -> Reply {
    cx.map(commands.map(|command| {
        let summary = format!("As in {}.", cx.version());
        let mut fields = vec![("summary", Reply::bulk(summary)), ("group", command.group.into())];
        if cx.commands().subcommands(command.name).next().is_some() {
            fields.push(("subcommands", docs(cx, &mut cx.commands().subcommands(command.name))));
        } else {
            fields.push(("arguments", Reply::Array(Vec::new())));
        }
        (command.name, cx.map(fields))
    }))
}
