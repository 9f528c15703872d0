//! `FCALL` and `FUNCTION`.

use std::iter;
use std::sync::Arc;
use std::time::Duration;

use super::busy::FunctionCall;
use super::engine::{Invocation, split_keys};
use super::library::{Function, Library, Registry};
use super::sandbox::Flavor;
use crate::command::Reply;
use crate::command::dispatch::{Args, Context, Fault, Outcome};
use crate::command::script::Restore;
use crate::glob::Glob;
use crate::keyspace::Sources;
use crate::value::Value;

const ENGINE: &str = "LUA";

pub(crate) fn fcall(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let words = iter::once(cx.command.name.as_bytes()).chain(args.rest().iter().copied());
    let command = words.map(Value::from).collect();
    let mut slot = cx.server.scripts.registry.lock();
    let registry = Registry::current(&mut slot, cx)?;
    let counts = registry.counts();
    let found = registry.find(args.bytes()?);
    let (Function { name, flags, code, .. }, engine) =
        found.ok_or(Fault::new("ERR Function not found"))?;
    let key_count = args.integer().or(Err(Fault::new("ERR Bad number of keys provided")))?;
    let (keys, args) = split_keys(key_count, args.rest())?;
    let function = Some(FunctionCall { name: name.clone(), command, counts });
    engine.run(cx, Invocation { code, name, flags: Some(*flags), keys, args, function })
}

/// Changes the libraries, and if that works, the keyspace's sources too.
fn change<R>(cx: &Context<'_>, edit: impl FnOnce(&mut Registry) -> Outcome<R>) -> Outcome<R> {
    let mut slot = cx.server.scripts.registry.lock();
    let registry = Registry::current(&mut slot, cx)?;
    edit(registry).inspect(|_| registry.publish(cx.db.scope.keyspace()))
}

pub(crate) fn function_load(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (&source, options) = args.rest().split_last().ok_or(Fault::SYNTAX)?;
    let (mut options, mut policy) = (Args(options), Restore::Append);
    while options.eat("REPLACE") {
        policy = Restore::Replace;
    }
    if let Some(option) = options.optional() {
        return Err(Fault::quoting("ERR Unknown option given: ", option, ""));
    }
    change(cx, |registry| {
        registry.add(&[Arc::<[u8]>::from(source).into()], policy)?;
        Ok(registry.libraries().last().map(|library| library.name.clone()).into())
    })
}

/// Adds the libraries of a `FUNCTION DUMP`: all of them, or none. The caller holds the first
/// shard.
#[cfg(feature = "snapshot")]
pub(crate) fn restore_libraries(
    cx: &Context<'_>,
    sources: &[Value],
    policy: Restore,
) -> Outcome<()> {
    if policy != Restore::Flush && change(cx, |registry| registry.add(sources, policy)).is_ok() {
        return Ok(());
    }
    // Redis: the payload's own errors come before any clash, so it is first compiled apart.
    let mut restored = Registry::compile(cx, sources.into())?;
    if policy == Restore::Flush {
        restored.publish(cx.db.scope.keyspace());
        *cx.server.scripts.registry.lock() = Some(restored);
        return Ok(());
    }
    change(cx, |registry| {
        let exists = |new: &&Library| registry.libraries().iter().any(|old| old.name == new.name);
        match restored.libraries().iter().find(exists) {
            Some(clash) if policy == Restore::Append => {
                Err(Fault::quoting("ERR Library ", &clash.name, " already exists"))
            }
            _ => registry.add(sources, policy),
        }
    })
}

pub(crate) fn function_delete(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let name = args.bytes()?;
    change(cx, |registry| match registry.remove(|library| library.name == name) {
        true => Ok(Reply::ok()),
        false => Err(Fault::new("ERR Library not found")),
    })
}

pub(crate) fn function_flush(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    if args.len() > 1 {
        return Err(Fault::BadSubcommand);
    }
    _ = args.eat("SYNC") || args.eat("ASYNC");
    args.end().or(Err(Fault::new("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")))?;
    cx.db.scope.keyspace().libraries.replace(Sources::default());
    *cx.server.scripts.registry.lock() = None;
    Ok(Reply::ok())
}

pub(crate) fn function_kill(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.server.scripts.kill(cx.db.scope.keyspace(), Flavor::Function)
}

pub(crate) fn function_list(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let (mut with_code, mut pattern) = (false, None);
    while !args.is_empty() {
        if !with_code && args.eat("WITHCODE") {
            with_code = true;
        } else if pattern.is_none() && args.eat("LIBRARYNAME") {
            let name = args.optional().ok_or(Fault::new("ERR library name argument was not given"));
            pattern = Some(Glob::ignoring_case(name?));
        } else {
            return Err(Fault::quoting("ERR Unknown argument ", args.bytes()?, ""));
        }
    }
    let mut slot = cx.server.scripts.registry.lock();
    let libraries = Registry::current(&mut slot, cx)?.libraries().iter();
    let wanted = |library: &&Library| pattern.as_ref().is_none_or(|p| p.matches(&library.name));
    Ok(Reply::array(libraries.filter(wanted).map(|library| describe(cx, library, with_code))))
}

fn describe(cx: &Context<'_>, library: &Library, with_code: bool) -> Reply {
    let functions = library.functions.iter().map(|function| {
        cx.map([
            ("name", function.name.clone().into()),
            ("description", function.description.clone().into()),
            ("flags", cx.set(function.flags.names().map(Reply::status))),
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

pub(crate) fn function_stats(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let scripts = &cx.server.scripts;
    // This command holds no shard, so a function may start, and lock the registry, at any time.
    let (running, (libraries, functions)) = loop {
        let running = scripts.activity.running();
        if let Some(running) = running.filter(|it| scripts.is_overdue(cx.db.scope.keyspace(), it)) {
            let busy = running.busy();
            let FunctionCall { name, command, counts } = running.function.ok_or(busy)?;
            let duration = (running.started.elapsed().as_millis() as i64).into();
            let fields: [(_, Reply); 3] =
                [("name", name.into()), ("command", command.into()), ("duration_ms", duration)];
            break (cx.map(fields), counts);
        }
        if let Some(mut slot) = scripts.registry.try_lock_for(Duration::from_millis(1)) {
            break (Reply::Nil, Registry::current(&mut slot, cx)?.counts());
        }
    };
    let counts = cx.map([("libraries_count", libraries), ("functions_count", functions)]);
    Ok(cx.map([("running_script", running), ("engines", cx.map([(ENGINE, counts)]))]))
}
