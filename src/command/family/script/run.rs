//! One run of a script or a function, as the [`Host`] of its commands.

use std::time::Instant;

use crate::command::protocol::{Command, CommandError, Flag, Outcome, Protocol};
use crate::command::session::Context;
use crate::command::session::scripts::{FunctionCall, Running};
use crate::lua::{BadCommand, Engine, Flags, Host, Invocation, KILLED, Ref};
use crate::reply::Reply;

/// What to run, and with what.
pub(super) struct Call<'a> {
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
        return Err(CommandError::new("ERR Number of keys can't be negative"));
    }
    let split = usize::try_from(count).ok().and_then(|count| rest.split_at_checked(count));
    split.ok_or(CommandError::new("ERR Number of keys can't be greater than number of args"))
}

pub(super) fn run(cx: &mut Context<'_>, engine: &mut Engine, call: Call<'_>) -> Outcome {
    let Call { code, name, flags, keys, args, function } = call;
    let forbids_writes = flags.is_some_and(Flags::forbid_writes);
    if cx.command.is(Flag::ReadOnly) && flags.is_some() && !forbids_writes {
        let line = "ERR Can not execute a script with write flag using *_ro command.";
        return Err(CommandError::new(line));
    }
    let (scope, in_resp3, started) = (cx.db.scope, cx.is_resp3(), Instant::now());
    // Redis: a full store refuses a script's first write or none, so that it never stops halfway.
    let reply = scope.as_one_call(|| {
        if flags.is_some_and(Flags::allow_oom) {
            scope.admit_everything();
        }
        let mut host = ScriptHost::begin(cx, forbids_writes, Running { started, function });
        engine.run(&mut host, Invocation { code, name, keys, args, in_resp3, started })
    });
    cx.server.stats.note_reply(cx.command, &reply);
    Ok(reply)
}

/// The client of a running script. Dropping it restores the client's state, also after a panic.
struct ScriptHost<'a, 'cx> {
    cx: &'a mut Context<'cx>,
    is_read_only: bool,
    client_db: u8,
    client_protocol: Protocol,
}

impl<'a, 'cx> ScriptHost<'a, 'cx> {
    fn begin(cx: &'a mut Context<'cx>, forbids_writes: bool, running: Running) -> Self {
        cx.server.scripts.activity.begin(running);
        cx.session.in_script = true;
        Self {
            is_read_only: forbids_writes || cx.command.is(Flag::ReadOnly),
            client_db: cx.session.db,
            client_protocol: cx.session.protocol,
            cx,
        }
    }

    fn resolve(&self, argv: &[&[u8]]) -> Result<&'static Command, BadCommand> {
        let command = self.cx.table.commands.find(argv).ok_or(BadCommand::Unknown)?;
        if command.accepts(argv.len()) { Ok(command) } else { Err(BadCommand::WrongArity) }
    }

    /// Finds the command, unless the script may not run it.
    fn admit(&self, argv: &[&[u8]]) -> Result<&'static Command, &'static str> {
        let command = self.resolve(argv).map_err(|why| match why {
            BadCommand::Unknown => "ERR Unknown Redis command called from script",
            BadCommand::WrongArity => "ERR Wrong number of args calling Redis command from script",
        })?;
        let writes = command.is(Flag::Write);
        if command.is(Flag::NoScript) {
            Err("ERR This Redis command is not allowed from script")
        } else if self.is_read_only && (writes || command.counts_as_write()) {
            Err("ERR Write commands are not allowed from read-only scripts.")
        } else if writes && !self.cx.server.scripts.activity.may_write() {
            Err(KILLED)
        } else {
            Ok(command)
        }
    }
}

impl Host for ScriptHost<'_, '_> {
    fn call(&mut self, argv: &[&[u8]], in_resp3: bool) -> Reply {
        self.cx.session.protocol = if in_resp3 { Protocol::Resp3 } else { Protocol::Resp2 };
        match self.admit(argv) {
            Ok(command) => self.cx.call_nested(command, argv).into_reply(),
            Err(line) => Reply::Error(line.into()),
        }
    }

    fn check(&self, argv: &[&[u8]]) -> Result<(), BadCommand> {
        self.resolve(argv).map(drop)
    }
}

impl Drop for ScriptHost<'_, '_> {
    fn drop(&mut self) {
        self.cx.server.scripts.activity.end();
        let session = &mut *self.cx.session;
        (session.db, session.protocol) = (self.client_db, self.client_protocol);
        session.in_script = false;
    }
}
