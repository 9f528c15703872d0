//! `FCALL` and `FUNCTION`.

use std::iter;
use std::sync::Arc;
use std::time::Duration;

use super::run::{Call, run, split_keys};
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::Context;
use crate::command::session::scripts::{FunctionCall, Libraries, Library, OnClash};
use crate::glob::Glob;
use crate::keyspace::Sources;
use crate::lua::{Flavor, Function};
use crate::reply::Reply;
use crate::value::Value;

const ENGINE: &str = "LUA";

pub(super) fn fcall(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let words = iter::once(cx.command.name.as_bytes()).chain(args.rest().iter().copied());
    let command = words.map(Value::from).collect();
    let mut locked = cx.server.scripts.libraries.lock();
    let libraries = current(cx, &mut locked)?;
    let counts = libraries.counts();
    let found = libraries.find(args.bytes()?);
    let (Function { name, flags, code, .. }, engine) =
        found.ok_or(CommandError::new("ERR Function not found"))?;
    let key_count = args.integer().or(Err(CommandError::new("ERR Bad number of keys provided")))?;
    let (keys, args) = split_keys(key_count, args.rest())?;
    let function = Some(FunctionCall { name: name.clone(), command, counts });
    run(cx, engine, Call { code, name, flags: Some(*flags), keys, args, function })
}

fn current<'a>(cx: &Context<'_>, locked: &'a mut Option<Libraries>) -> Outcome<&'a mut Libraries> {
    cx.server.scripts.current_libraries(locked, cx.db.scope.keyspace())
}

/// Changes the libraries, and if that works, the keyspace's sources too.
pub(super) fn change<R>(
    cx: &Context<'_>,
    edit: impl FnOnce(&mut Libraries) -> Outcome<R>,
) -> Outcome<R> {
    let mut locked = cx.server.scripts.libraries.lock();
    let libraries = current(cx, &mut locked)?;
    edit(libraries)
        .inspect(|_| cx.server.scripts.replace_sources(cx.db.scope.keyspace(), libraries.publish()))
}

pub(super) fn function_load(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (&source, options) = args.rest().split_last().ok_or(CommandError::SYNTAX)?;
    let (mut options, mut on_clash) = (Args(options), OnClash::Fail);
    while options.eat("REPLACE") {
        on_clash = OnClash::Replace;
    }
    if let Some(option) = options.optional() {
        return Err(CommandError::quoting("ERR Unknown option given: ", option, ""));
    }
    change(cx, |libraries| {
        libraries.add(&[Arc::<[u8]>::from(source).into()], on_clash)?;
        Ok(libraries.all().last().map(|library| library.name.clone()).into())
    })
}

pub(super) fn function_delete(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let name = args.bytes()?;
    change(cx, |libraries| match libraries.remove(|library| library.name == name) {
        true => Ok(Reply::ok()),
        false => Err(CommandError::new("ERR Library not found")),
    })
}

pub(super) fn function_flush(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    if args.len() > 1 {
        return Err(CommandError::BadSubcommand);
    }
    _ = args.eat("SYNC") || args.eat("ASYNC");
    args.end().or(Err(CommandError::new("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")))?;
    cx.server.scripts.replace_sources(cx.db.scope.keyspace(), Sources::default());
    *cx.server.scripts.libraries.lock() = None;
    Ok(Reply::ok())
}

pub(super) fn function_kill(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.server.scripts.activity.kill(cx.db.scope.keyspace(), Flavor::Function)?;
    Ok(Reply::ok())
}

pub(super) fn function_list(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let (mut with_code, mut pattern) = (false, None);
    while !args.is_empty() {
        if !with_code && args.eat("WITHCODE") {
            with_code = true;
        } else if pattern.is_none() && args.eat("LIBRARYNAME") {
            let name =
                args.optional().ok_or(CommandError::new("ERR library name argument was not given"));
            pattern = Some(Glob::ignoring_case(name?));
        } else {
            return Err(CommandError::quoting("ERR Unknown argument ", args.bytes()?, ""));
        }
    }
    let mut locked = cx.server.scripts.libraries.lock();
    let libraries = current(cx, &mut locked)?.all().iter();
    let wanted = |library: &&Library| pattern.as_ref().is_none_or(|p| p.matches(&library.name));
    Ok(Reply::array(libraries.filter(wanted).map(|library| describe(cx, library, with_code))))
}

fn describe(cx: &Context<'_>, library: &Library, with_code: bool) -> Reply {
    let functions = library.functions.iter().map(|function| {
        cx.map([
            ("name", function.name.clone().into()),
            ("description", function.description.clone().into()),
            ("flags", cx.set(Reply::array(function.flags.names().map(Reply::status)))),
        ])
    });
    let fields = [
        ("library_name", library.name.clone().into()),
        ("engine", ENGINE.into()),
        ("functions", Reply::array(functions)),
    ];
    let code = with_code.then(|| ("library_code", library.source.clone().into()));
    cx.map(fields.into_iter().chain(code))
}

pub(super) fn function_stats(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let scripts = &cx.server.scripts;
    // This command holds no shard, so a function may start, and lock the libraries, at any time.
    let (running, (libraries, functions)) = loop {
        let running = scripts.activity.running();
        if let Some(running) =
            running.filter(|it| scripts.activity.is_overdue(cx.db.scope.keyspace(), it))
        {
            let busy = running.busy_error();
            let FunctionCall { name, command, counts } = running.function.ok_or(busy)?;
            let duration = (running.started.elapsed().as_millis() as i64).into();
            let fields: [(_, Reply); 3] =
                [("name", name.into()), ("command", command.into()), ("duration_ms", duration)];
            break (cx.map(fields), counts);
        }
        if let Some(mut locked) = scripts.libraries.try_lock_for(Duration::from_millis(1)) {
            break (Reply::Nil, current(cx, &mut locked)?.counts());
        }
    };
    let counts = cx.map([("libraries_count", libraries), ("functions_count", functions)]);
    Ok(cx.map([("running_script", running), ("engines", cx.map([(ENGINE, counts)]))]))
}
