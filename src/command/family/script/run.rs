//! One run of a script or a function, as the [`Host`] of its commands.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use crate::command::acl::Denial;
use crate::command::protocol::{Command, CommandError, Flag, Outcome, Protocol};
use crate::command::session::scripts::{FunctionCall, Running};
use crate::command::session::{Context, NodeKind, ServerMode};
use crate::error::Error;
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
    if flags.is_some_and(Flags::forbid_cluster) && cx.node_kind() == NodeKind::Cluster {
        let line = "ERR Can not run script on cluster, 'no-cluster' flag is set.";
        return Err(CommandError::new(line));
    }
    let forbids_writes = flags.is_some_and(Flags::forbid_writes);
    if cx.command.is(Flag::ReadOnly) && flags.is_some() && !forbids_writes {
        let line = "ERR Can not execute a script with write flag using *_ro command.";
        return Err(CommandError::new(line));
    }
    let is_full = cx.session.found_memory_full && cx.server.modes.has(ServerMode::MemoryLimit);
    if is_full && flags.is_some_and(Flags::need_memory) {
        return Err(CommandError::new(
            "OOM allow-oom flag is not set on the script, can not run it when used memory > \
             'maxmemory'",
        ));
    }
    let (scope, in_resp3, started) = (cx.db.scope, cx.is_resp3(), Instant::now());
    scope.freeze_time();
    // Redis: a full store refuses a script's first write or none, so that it never stops halfway.
    let (reply, errors) = scope.as_one_call(|| {
        if flags.is_some_and(Flags::allow_oom) {
            scope.admit_everything();
        }
        let mut host = ScriptHost::begin(cx, forbids_writes, Running { started, function });
        host.is_out_of_memory = is_full && flags.is_none();
        host.keeps_to_one_slot = flags.is_some_and(|flags| !flags.allow_cross_slot_keys());
        engine.run(&mut host, Invocation { code, name, keys, args, in_resp3, started })
    });
    if errors.any {
        cx.server.stats.note_failure(cx.command, &errors.own);
    }
    Ok(reply)
}

/// The client of a running script. Dropping it restores the client's state, also after a panic.
struct ScriptHost<'a, 'cx> {
    cx: &'a mut Context<'cx>,
    is_read_only: bool,
    /// A first write that may need memory is to be refused.
    is_out_of_memory: bool,
    keeps_to_one_slot: bool,
    /// In a cluster, the slot of the first key that it was given or has used.
    slot: Option<u16>,
    client_db: u8,
    client_protocol: Protocol,
}

impl<'a, 'cx> ScriptHost<'a, 'cx> {
    fn begin(cx: &'a mut Context<'cx>, forbids_writes: bool, running: Running) -> Self {
        cx.server.scripts.activity.begin(running);
        cx.session.in_script = true;
        Self {
            is_read_only: forbids_writes || cx.command.is(Flag::ReadOnly),
            is_out_of_memory: false,
            keeps_to_one_slot: false,
            slot: cx.session.slot,
            client_db: cx.session.db,
            client_protocol: cx.session.protocol,
            cx,
        }
    }

    fn resolve(&self, argv: &[&[u8]]) -> Result<&'static Command, BadCommand> {
        let command = self.cx.commands().find(argv).ok_or(BadCommand::Unknown)?;
        if self.cx.version().accepts(command, argv.len()) {
            Ok(command)
        } else {
            Err(BadCommand::WrongArity)
        }
    }

    /// Fails if the script must keep to one slot, and a command's keys are in another.
    fn keep_to_slot(&mut self, slot: Option<u16>) -> Outcome<()> {
        if !self.keeps_to_one_slot {
            // Redis: the later scripts of its transaction then choose their own slots.
            self.cx.session.slot = None;
        } else if slot.is_some_and(|slot| *self.slot.get_or_insert(slot) != slot) {
            let line = "ERR Script attempted to access keys that do not hash to the same slot";
            return Err(CommandError::new(line));
        }
        Ok(())
    }

    /// Finds the command, unless the script may not run it.
    fn admit(&mut self, argv: &[&[u8]]) -> Outcome<&'static Command> {
        let refuse = |line| Err(CommandError::new(line));
        let command = match self.resolve(argv) {
            Ok(command) => command,
            Err(BadCommand::Unknown) => {
                return refuse("ERR Unknown Redis command called from script");
            }
            Err(BadCommand::WrongArity) => {
                return refuse("ERR Wrong number of args calling Redis command from script");
            }
        };
        let (server, writes) = (self.cx.server, command.is(Flag::Write));
        let activity = &server.scripts.activity;
        let is_trusted = || server.trusts_scripts.load(Relaxed) && can_nest(command);
        if !self.cx.version().allows_in_script(command) && !is_trusted() {
            return refuse("ERR This Redis command is not allowed from script");
        }
        self.cx.authorize(command, argv, Denial::error_in_script)?;
        if self.is_read_only && (writes || command.counts_as_write()) {
            return refuse("ERR Write commands are not allowed from read-only scripts.");
        }
        if let Some(node) = self.cx.node() {
            self.keep_to_slot(node.admit_in_script(self.cx, command, argv)?)?;
        }
        if writes && !activity.has_written() {
            #[cfg(feature = "fake")]
            server.check_saving()?;
            if self.is_out_of_memory && command.is(Flag::DenyOom) {
                return Err(Error::OutOfMemory.into());
            }
        }
        if writes && !activity.may_write() { refuse(KILLED) } else { Ok(command) }
    }
}

/// Whether the command can work inside a script at all. The rest need the interpreter, or change
/// what the script's own client is in the middle of.
fn can_nest(command: &Command) -> bool {
    !matches!(command.group, "scripting" | "transactions" | "pubsub")
        && !matches!(
            command.name,
            "auth" | "client|reply" | "hello" | "monitor" | "quit" | "reset" | "shutdown"
        )
}

impl Host for ScriptHost<'_, '_> {
    fn call(&mut self, argv: &[&[u8]], in_resp3: bool) -> Reply {
        self.cx.session.protocol = if in_resp3 { Protocol::Resp3 } else { Protocol::Resp2 };
        match self.admit(argv) {
            Ok(command) => self.cx.call_nested(command, argv).into_reply(),
            Err(error) => {
                let reply = error.into_reply();
                self.cx.server.stats.note_rejection(self.cx.commands().find(argv), &reply);
                reply
            }
        }
    }

    fn check(&self, argv: &[&[u8]]) -> Result<bool, BadCommand> {
        Ok(self.cx.session.check(self.resolve(argv)?, argv).is_ok())
    }

    #[cfg(feature = "fake")]
    fn log(&self, level: usize, words: &[&[u8]]) {
        use crate::command::session::served::Level;

        self.cx.server.served.log.write(Level::ALL[level], words.join(&b' '));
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
