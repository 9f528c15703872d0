//! [`Engine`]: an interpreter with its sandbox, and one run of a script in it.

use std::time::{Duration, Instant};

use super::api::redis::Flavor;
use super::convert::{Errors, Returned, error_line, is_from_command, push_list};
use super::dialect::Dialect;
use super::host::{Host, NoHost};
use super::sandbox::{self, Sandbox};
use super::vm::{
    Function, Index, Item, Position, Raise, Ref, Result, Stack, Stop, Stopped, Vm, to_text,
};
use crate::c_string::until_nul;
use crate::keyspace::ScriptLimits;
use crate::reply::Reply;

/// The error of a script that has been killed.
pub(crate) const KILLED: &str = "ERR Script killed by user with SCRIPT KILL...";

/// Redis: how long a library's own code may run while it loads.
const MAX_LOADING_TIME: Duration = Duration::from_millis(500);

/// Why an interpreter cannot start, or code cannot be compiled or loaded, as Redis words it.
pub(crate) struct ErrorLine(pub(crate) Vec<u8>);

impl ErrorLine {
    fn new(start: &str, reason: &[u8]) -> Self {
        Self([start.as_bytes(), until_nul(reason)].concat())
    }
}

type Fallible<T> = std::result::Result<T, ErrorLine>;

pub(crate) struct Engine {
    vm: Vm,
    flavor: Flavor,
    sandbox: Sandbox,
    error_handler: Ref,
    limits: ScriptLimits,
}

/// What to run, and with what.
pub(crate) struct Invocation<'a> {
    pub(crate) code: &'a Ref,
    /// The digest, or the function's name.
    pub(crate) name: &'a [u8],
    pub(crate) keys: &'a [&'a [u8]],
    pub(crate) args: &'a [&'a [u8]],
    /// Whether the script's own reply is to be in RESP3.
    pub(crate) in_resp3: bool,
    /// When its time limit starts.
    pub(crate) started: Instant,
}

impl Engine {
    /// A running script asks `is_killed` now and then, and stops if it is.
    pub(crate) fn new(
        flavor: Flavor,
        dialect: Dialect,
        limits: ScriptLimits,
        is_killed: Box<dyn Fn() -> bool + Send>,
    ) -> Fallible<Self> {
        let mut vm = Vm::new(limits.memory_bytes, is_killed);
        let made = vm.enter(&mut NoHost, None, |stack| {
            let sandbox = Sandbox::new(stack, flavor, dialect)?;
            stack.push_function(|stack| {
                stack.note_position();
                stack.push_copy(1).map(drop)
            })?;
            Ok::<_, Raise>((sandbox, stack.keep()))
        });
        // Only the memory limit can make that fail.
        let made = made.ok().and_then(Result::ok);
        let (sandbox, error_handler) =
            made.ok_or_else(|| ErrorLine(stop_reason(Stop::OutOfMemory, limits).into()))?;
        Ok(Self { vm, flavor, sandbox, error_handler, limits })
    }

    pub(crate) fn compile(&mut self, code: &[u8]) -> Fallible<Ref> {
        let (name, start) = match self.flavor {
            Flavor::Eval => ("@user_script", "ERR Error compiling script (new function): "),
            Flavor::Function => ("@user_function", "ERR Error compiling function: "),
        };
        let compiled = self.vm.enter(&mut NoHost, None, |stack| {
            let Ok(_) = stack.compile(code, name.as_bytes()) else {
                let why = to_text(stack.get(stack.top())).unwrap_or_default();
                return Err(ErrorLine::new(start, &why));
            };
            Ok(stack.keep())
        });
        compiled.map_err(|stopped| ErrorLine(stop_reason(stopped.why, self.limits).into()))?
    }

    /// Runs a library's own code, which sees nothing but a small `redis` table. Returns the
    /// functions that it registers.
    pub(crate) fn load(&mut self, code: &Ref) -> Fallible<Vec<Function>> {
        let Sandbox { globals, loading_globals } = &self.sandbox;
        let deadline = Instant::now().checked_add(MAX_LOADING_TIME.min(self.limits.time));
        let loaded = self.vm.enter(&mut NoHost, deadline, |stack| {
            stack.run_state().registered = Some(Vec::new());
            let run = |stack: &mut Stack<'_>| {
                sandbox::show_globals(stack, loading_globals)?;
                let function = stack.push_kept(code)?;
                stack.call(function, None)
            };
            run(stack).map_err(|raise| describe(stack, raise))
        });
        let functions = self.vm.take_registered();
        // This allocates nothing, so no limit gets in its way.
        _ = self.vm.enter(&mut NoHost, None, |stack| sandbox::show_globals(stack, globals));
        let why = match loaded {
            Ok(Ok(())) => return Ok(functions),
            Ok(Err(why)) => why,
            Err(Stopped { why: Stop::OutOfTime, .. }) => "ERR FUNCTION LOAD timeout".into(),
            Err(Stopped { why, .. }) => stop_reason(why, self.limits).into(),
        };
        self.release(functions.into_iter().map(|function| function.code));
        Err(ErrorLine::new("ERR Error registering functions: ", &why))
    }

    /// Lets the collector have these.
    pub(crate) fn release(&mut self, kept: impl IntoIterator<Item = Ref>) {
        let release = |stack: &mut Stack<'_>| kept.into_iter().for_each(|kept| stack.release(kept));
        _ = self.vm.enter(&mut NoHost, None, release);
    }

    /// Runs a script or a function. If it fails, the reply is an error.
    pub(crate) fn run(&mut self, host: &mut dyn Host, call: Invocation<'_>) -> (Reply, Errors) {
        let Invocation { code, name, keys, args, in_resp3, started } = call;
        let ended = self.vm.enter(host, started.checked_add(self.limits.time), |stack| {
            let run = |stack: &mut Stack<'_>| {
                let handler = stack.push_kept(&self.error_handler)?;
                let function = stack.push_kept(code)?;
                let globals = (self.flavor == Flavor::Eval).then_some(&self.sandbox.globals);
                pass_arguments(stack, globals, keys, args)?;
                stack.call(function, Some(handler))?;
                let script_speaks_resp3 = stack.run_state().speaks_resp3;
                let mut returned = Returned::new(in_resp3, script_speaks_resp3);
                Ok((returned.reply(stack, function, 0)?, returned.errors))
            };
            let outcome = run(stack);
            if stack.run_state().has_tuned_collector {
                stack.reset_collector();
            }
            outcome.map_err(|raise| match raise {
                Raise::Stopped => (Vec::new(), None, true),
                _ => {
                    let (error, why) = (stack.top(), describe(stack, raise));
                    let is_own = !(matches!(raise, Raise::Top) && is_from_command(stack, error));
                    (why, stack.take_position(), is_own)
                }
            })
        });
        let (why, position, is_own) = match ended {
            Ok(Ok(reply)) => return reply,
            Ok(Err(failure)) => failure,
            Err(Stopped { why, position }) => {
                (stop_reason(why, self.limits).into(), position, true)
            }
        };
        let line = error_line(&with_position(why, name, position));
        let own = Vec::from_iter(is_own.then(|| line.clone()));
        (Reply::Error(line), Errors { any: true, own })
    }

    #[cfg(feature = "fake")]
    pub(crate) fn memory_bytes(&self) -> usize {
        self.vm.memory_bytes()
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
    let globals: Index = stack.push_kept(globals)?;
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
