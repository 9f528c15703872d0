//! [`Engine`]: an interpreter with its sandbox, and one run of a script in it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Scripts;
use super::busy::{Activity, FunctionCall, Running};
use super::convert::{Returned, error_line, push_list};
use super::host::{Host, State};
use super::sandbox::{self, Flavor, Sandbox};
use super::shebang::Flags;
use super::vm::{Item, Position, Raise, Ref, Result, Slot, Stack, Stop, Stopped, Vm, to_text};
use crate::c_string::until_nul;
use crate::command::dispatch::{Command, Context, Fault, Flag, Outcome, Protocol};
use crate::command::{Reply, table};
use crate::keyspace::{Keyspace, ScriptLimits};

const KILLED: &str = "ERR Script killed by user with SCRIPT KILL...";

/// Redis: how long a library's own code may run while it loads.
const MAX_LOADING_TIME: Duration = Duration::from_millis(500);
/// Redis: these write nothing to the keyspace, or only a cache, but count as writes.
const LIKE_WRITES: [&str; 3] = ["pfcount", "publish", "spublish"];

pub(super) struct Engine {
    vm: Vm,
    sandbox: Sandbox,
    error_handler: Ref,
    limits: ScriptLimits,
}

/// What to run, and with what.
pub(super) struct Invocation<'a> {
    pub(super) code: &'a Ref,
    /// The digest, or the function's name.
    pub(super) name: &'a [u8],
    /// `None` for a script without a shebang.
    pub(super) flags: Option<Flags>,
    pub(super) keys: &'a [&'a [u8]],
    pub(super) args: &'a [&'a [u8]],
    pub(super) function: Option<FunctionCall>,
}

/// Splits what follows the number of keys into keys and arguments.
pub(super) fn split_keys<T>(count: i64, rest: &[T]) -> Outcome<(&[T], &[T])> {
    if count < 0 {
        return Err(Fault::new("ERR Number of keys can't be negative"));
    }
    let split = usize::try_from(count).ok().and_then(|count| rest.split_at_checked(count));
    split.ok_or(Fault::new("ERR Number of keys can't be greater than number of args"))
}

impl Engine {
    pub(super) fn new(scripts: &Scripts, keyspace: &Keyspace, flavor: Flavor) -> Outcome<Self> {
        let (limits, activity) = (keyspace.script_limits, Arc::clone(&scripts.activity));
        let mut vm = Vm::new(limits.memory_bytes, Box::new(move || activity.is_killed()));
        let made = vm.enter(&mut State::default(), None, |stack| {
            let sandbox = Sandbox::new(stack, flavor)?;
            stack.push_function(|stack| {
                stack.note_position();
                stack.push_copy(1).map(drop)
            })?;
            Ok::<_, Raise>((sandbox, stack.keep()))
        });
        // Only the memory limit can make that fail.
        let made = made.ok().and_then(Result::ok);
        let (sandbox, error_handler) =
            made.ok_or_else(|| stop_reason(Stop::OutOfMemory, limits))?;
        Ok(Self { vm, sandbox, error_handler, limits })
    }

    /// Compiles `code`. An error starts with `complaint`.
    pub(super) fn compile(&mut self, code: &[u8], name: &str, complaint: &str) -> Outcome<Ref> {
        let compiled = self.vm.enter(&mut State::default(), None, |stack| {
            let Ok(_) = stack.compile(code, name.as_bytes()) else {
                let why = to_text(stack.get(stack.top())).unwrap_or_default();
                return Err(Fault::quoting(complaint, &why, ""));
            };
            Ok(stack.keep())
        });
        compiled.map_err(|stopped| stop_reason(stopped.why, self.limits))?
    }

    /// Runs a library's own code, which sees nothing but a small `redis` table.
    pub(super) fn load(&mut self, code: &Ref, state: &mut State) -> Outcome<()> {
        let Sandbox { globals, loading_globals } = &self.sandbox;
        let deadline = Instant::now().checked_add(MAX_LOADING_TIME.min(self.limits.time));
        let loaded = self.vm.enter(state, deadline, |stack| {
            let run = |stack: &mut Stack<'_>| {
                sandbox::show_globals(stack, loading_globals)?;
                let function = stack.push_kept(code)?;
                stack.call(function, None)
            };
            run(stack).map_err(|raise| describe(stack, raise))
        });
        // This allocates nothing, so no limit gets in its way.
        _ = self.vm.enter(state, None, |stack| sandbox::show_globals(stack, globals));
        let why = match loaded {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(why)) => why,
            Err(Stopped { why: Stop::OutOfTime, .. }) => "ERR FUNCTION LOAD timeout".into(),
            Err(Stopped { why, .. }) => stop_reason(why, self.limits).into(),
        };
        Err(Fault::quoting("ERR Error registering functions: ", &why, ""))
    }

    /// Lets the collector have these.
    pub(super) fn release(&mut self, kept: impl IntoIterator<Item = Ref>) {
        let release = |stack: &mut Stack<'_>| kept.into_iter().for_each(|kept| stack.release(kept));
        _ = self.vm.enter(&mut State::default(), None, release);
    }

    pub(super) fn run(&mut self, cx: &mut Context<'_>, call: Invocation<'_>) -> Outcome {
        let scope = cx.db.scope;
        // Redis: a full store refuses a script's first write or none, so that it never stops
        // halfway.
        let reply = scope.as_one_call(|| {
            if call.flags.is_some_and(Flags::allow_oom) {
                scope.admit_everything();
            }
            self.run_admitted(cx, call)
        })?;
        cx.server.stats.note_reply(cx.command, &reply);
        Ok(reply)
    }

    fn run_admitted(&mut self, cx: &mut Context<'_>, call: Invocation<'_>) -> Outcome {
        let Invocation { code, name, flags, keys, args, function } = call;
        let forbids_writes = flags.is_some_and(Flags::forbid_writes);
        if cx.command.is(Flag::ReadOnly) && flags.is_some() && !forbids_writes {
            return Err(Fault::new(
                "ERR Can not execute a script with write flag using *_ro command.",
            ));
        }
        let (started, is_function) = (Instant::now(), function.is_some());
        let client_speaks_resp3 = cx.is_resp3();
        let mut run = Run::begin(cx, forbids_writes, Running { started, function });
        let ended = self.vm.enter(&mut run, started.checked_add(self.limits.time), |stack| {
            let run = |stack: &mut Stack<'_>| {
                let handler = stack.push_kept(&self.error_handler)?;
                let function = stack.push_kept(code)?;
                let globals = (!is_function).then_some(&self.sandbox.globals);
                pass_arguments(stack, globals, keys, args)?;
                stack.call(function, Some(handler))?;
                let script_speaks_resp3 = stack.host().state().speaks_resp3;
                Returned::new(client_speaks_resp3, script_speaks_resp3).reply(stack, function, 0)
            };
            let outcome = run(stack);
            if stack.host().state().has_tuned_collector {
                stack.reset_collector();
            }
            outcome.map_err(|raise| match raise {
                Raise::Stopped => (Vec::new(), None),
                _ => (describe(stack, raise), stack.take_position()),
            })
        });
        let (why, position) = match ended {
            Ok(Ok(reply)) => return Ok(reply),
            Ok(Err(failure)) => failure,
            Err(Stopped { why, position }) => (stop_reason(why, self.limits).into(), position),
        };
        Ok(Reply::Error(error_line(&with_position(why, name, position))))
    }
}

/// Makes the keys and arguments the globals `KEYS` and `ARGV`, or else leaves them on the stack.
fn pass_arguments(
    stack: &mut Stack<'_>,
    globals: Option<&Ref>,
    keys: &[&[u8]],
    args: &[&[u8]],
) -> Result {
    let push =
        |stack: &mut Stack<'_>, list| push_list(stack, list, |stack, b| stack.push_string(b));
    let Some(globals) = globals else {
        return push(stack, keys).and_then(|_| push(stack, args)).map(drop);
    };
    let globals: Slot = stack.push_kept(globals)?;
    stack.set_field(globals, "KEYS", |stack| push(stack, keys))?;
    stack.set_field(globals, "ARGV", |stack| push(stack, args))?;
    stack.pop();
    Ok(())
}

/// The line for an error that nothing has caught.
#[cold]
fn describe(stack: &mut Stack<'_>, raise: Raise) -> Vec<u8> {
    let error = stack.top();
    let text = match stack.get(error) {
        _ if !matches!(raise, Raise::Top) => b"reached lua stack limit".into(),
        Item::Table => {
            let line = stack.push_field(error, "err").ok().and_then(|at| to_text(stack.get(at)));
            return line.map_or("ERR unknown error".into(), |line| until_nul(&line).into());
        }
        Item::Boolean(truth) => truth.to_string().into_bytes().into(),
        other => to_text(other).unwrap_or(other.type_name().as_bytes().into()),
    };
    [b"ERR ", until_nul(&text)].concat()
}

fn with_position(why: Vec<u8>, name: &[u8], position: Option<Position>) -> Vec<u8> {
    let Some(Position { source, line }) = position else { return why };
    [&why, &b" script: "[..], name, b", on ", &source, format!(":{line}.").as_bytes()].concat()
}

fn stop_reason(why: Stop, limits: ScriptLimits) -> String {
    match why {
        // Redis: a function that `FUNCTION KILL` has ended says the same.
        Stop::Killed => KILLED.into(),
        Stop::OutOfTime => format!("ERR Script exceeded its time limit of {:?}", limits.time),
        Stop::OutOfMemory => {
            format!("ERR Script exceeded its memory limit of {} bytes", limits.memory_bytes)
        }
        Stop::Panicked => "ERR Script was ended by a panic".into(),
    }
}

/// A script that is running. Dropping it gives the client its own state back, also after a panic.
struct Run<'a, 'cx> {
    cx: &'a mut Context<'cx>,
    state: State,
    is_read_only: bool,
    client_db: u8,
    client_protocol: Protocol,
}

impl<'a, 'cx> Run<'a, 'cx> {
    fn begin(cx: &'a mut Context<'cx>, forbids_writes: bool, running: Running) -> Self {
        cx.server.scripts.activity.begin(running);
        cx.session.in_script = true;
        Self {
            state: State::default(),
            is_read_only: forbids_writes || cx.command.is(Flag::ReadOnly),
            client_db: cx.session.db,
            client_protocol: cx.session.protocol,
            cx,
        }
    }

    fn activity(&self) -> &Activity {
        &self.cx.server.scripts.activity
    }

    fn permit(&self, argv: &[&[u8]]) -> std::result::Result<&'static Command, &'static str> {
        let command = table::find(argv).or(Err("ERR Unknown Redis command called from script"))?;
        let writes = command.is(Flag::Write);
        if !command.accepts(argv.len()) {
            Err("ERR Wrong number of args calling Redis command from script")
        } else if command.is(Flag::NoScript) {
            Err("ERR This Redis command is not allowed from script")
        } else if self.is_read_only && (writes || LIKE_WRITES.contains(&command.name)) {
            Err("ERR Write commands are not allowed from read-only scripts.")
        } else if writes && !self.activity().may_write() {
            Err(KILLED)
        } else {
            Ok(command)
        }
    }
}

impl Host for Run<'_, '_> {
    fn call(&mut self, argv: &[&[u8]]) -> Reply {
        self.cx.session.protocol =
            if self.state.speaks_resp3 { Protocol::Resp3 } else { Protocol::Resp2 };
        match self.permit(argv) {
            Ok(command) => self.cx.run_nested(command, argv).into_reply(),
            Err(why) => Reply::Error(why.into()),
        }
    }

    fn state(&mut self) -> &mut State {
        &mut self.state
    }
}

impl Drop for Run<'_, '_> {
    fn drop(&mut self) {
        self.activity().end();
        let session = &mut *self.cx.session;
        (session.db, session.protocol) = (self.client_db, self.client_protocol);
        session.in_script = false;
    }
}
