//! [`Context`]: what a handler works with. [`Table`]: the handlers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use super::block::{Block, Response};
use super::server::Server;
use super::state::Session;
use super::stats::MAX_COMMANDS;
use crate::command::protocol::{
    Args, Command, CommandError, CommandSet, Commands, KeySpec, Outcome, Protocol, Since, Version,
};
use crate::error::Error;
use crate::handle::{Access, Locked};
use crate::keyspace::{Scope, Shards, Terms};
use crate::kind::Kind;
use crate::number;
use crate::reply::Reply;

/// A command's function. It gets the arguments after the command's name, or its subcommand's.
#[derive(Clone, Copy)]
pub(crate) enum Handler {
    Simple(&'static dyn SimpleHandler),
    General(fn(&mut Context<'_>, Args<'_>) -> Outcome<Response>),
}

/// A handler that gives one reply, at once.
///
/// Copying a [`Reply`] that has just been written stalls the processor, for about a third of the
/// time of a `GET`. So each handler is compiled together with the step that turns its error into a
/// reply, and writes either straight to where the first caller wants it. For that, every function
/// between them must return it untouched, and leave what follows to `Drop`.
pub(crate) trait SimpleHandler: Sync {
    fn reply(&self, cx: &mut Context<'_>, args: Args<'_>) -> Reply;
}

impl<F: Fn(&mut Context<'_>, Args<'_>) -> Outcome + Sync> SimpleHandler for F {
    fn reply(&self, cx: &mut Context<'_>, args: Args<'_>) -> Reply {
        match self(cx, args) {
            Ok(reply) => reply,
            Err(error) => cx.fail(error),
        }
    }
}

/// One command, as its family lists it.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    command: Command,
    handler: Handler,
}

/// The row of a command that gives one reply, at once. See [`Command`] for the arguments.
pub(crate) const fn command(
    name: &'static str,
    arity: i8,
    handler: &'static (impl Fn(&mut Context<'_>, Args<'_>) -> Outcome + Sync),
    about: &'static str,
    keys: &'static [KeySpec],
) -> Row {
    Row { command: Command::new(name, arity, about, keys), handler: Handler::Simple(handler) }
}

/// The row of a command that may block, or give any number of replies.
pub(crate) const fn general_command(
    name: &'static str,
    arity: i8,
    handler: fn(&mut Context<'_>, Args<'_>) -> Outcome<Response>,
    about: &'static str,
    keys: &'static [KeySpec],
) -> Row {
    Row { command: Command::new(name, arity, about, keys), handler: Handler::General(handler) }
}

impl Row {
    #[cfg(feature = "fake")]
    pub(crate) fn name(&self) -> &'static str {
        self.command.name
    }

    /// See [`Command::locking_all_with`].
    pub(crate) const fn locking_all_with(self, options: &'static [&'static str]) -> Self {
        Self { command: self.command.locking_all_with(options), ..self }
    }
}

/// Every command and its handler. The layer above the families makes the one table, and handlers
/// that need it, such as `COMMAND` and `EVAL`, find it in their [`Context`].
pub(crate) struct Table {
    pub(crate) commands: Commands,
    /// By [`Command::index`].
    handlers: Vec<Handler>,
}

impl Table {
    /// Takes the rows of each of Redis's groups of commands. The table is never freed.
    pub(crate) fn new(groups: &[(&'static str, &[Row])]) -> Self {
        let (mut commands, mut handlers) = (Vec::new(), Vec::new());
        for &(group, rows) in groups {
            for &Row { mut command, handler } in rows {
                (command.group, command.index) = (group, commands.len());
                commands.push(command);
                handlers.push(handler);
            }
        }
        assert!(commands.len() <= MAX_COMMANDS);
        Self { commands: Commands::new(commands.leak()), handlers }
    }

    #[inline]
    pub(crate) fn handler(&self, command: &Command) -> Handler {
        self.handlers[command.index]
    }
}

pub(crate) struct Context<'a> {
    /// The client's database, with the command's keys locked.
    pub(crate) db: Locked<'a>,
    pub(crate) session: &'a mut Session,
    pub(crate) server: &'a Arc<Server>,
    pub(crate) table: &'static Table,
    pub(crate) command: &'static Command,
    /// The whole request, with the command's name.
    pub(crate) argv: &'a [&'a [u8]],
}

impl Context<'_> {
    /// Counts the command's error, and returns the reply for it.
    #[cold]
    #[inline(never)]
    pub(crate) fn fail(&self, error: CommandError) -> Reply {
        let reply = error.into_reply_to(self.command.name, self.argv);
        self.server.stats.note_reply(self.command, &reply);
        reply
    }

    /// What the server acts as.
    pub(crate) fn version(&self) -> Version {
        self.session.shared.version
    }

    /// Whether that version has one of [`features`](crate::command::protocol::features).
    #[inline]
    pub(crate) fn has(&self, feature: Since) -> bool {
        self.version().has(feature)
    }

    /// The commands of that version.
    pub(crate) fn commands(&self) -> CommandSet<'static> {
        self.table.commands.of(self.version())
    }

    /// The instant that this command, or its transaction or script, sees.
    pub(crate) fn now_ms(&self) -> i64 {
        self.db.scope.now().unix_ms()
    }

    /// The time that the server says it is. Redis: that stands still during a script, as deadlines
    /// do, but only until the script is overdue.
    pub(crate) fn server_time(&self) -> SystemTime {
        let keyspace = self.db.scope.keyspace();
        match self.session.in_script && self.server.scripts.is_overdue(keyspace) {
            true => keyspace.time(),
            false => self.db.now(),
        }
    }

    /// Checks the number of a database against the setting `databases`.
    pub(crate) fn database(&self, number: usize) -> Outcome<usize> {
        let exists = number < self.server.databases.load(Relaxed);
        if exists { Ok(number) } else { Err(Error::InvalidDatabase.into()) }
    }

    /// Runs `work` with every shard held, for a command with the flag `+maybe_all`.
    pub(crate) fn with_every_shard<R>(
        &self,
        work: impl FnOnce(&Scope<'_>) -> Outcome<R>,
    ) -> Outcome<R> {
        let held = self.db.scope;
        if held.check(Shards::ALL).is_ok() {
            return work(held);
        }
        let busy = || self.server.scripts.busy_error(held.keyspace(), self.command);
        held.keyspace().with_scope_unless(Shards::ALL, busy, work)??
    }

    /// Waits until one of `keys` holds a `kind`, and times out with a nil array.
    pub(crate) fn block(&self, kind: Kind, keys: &[&[u8]], timeout: Option<Duration>) -> Block {
        let terms = Terms::new(kind, keys.iter().map(|key| self.db.id(key)));
        Block::new(terms, timeout, self.nil_array())
    }

    /// Waits for nothing but the timeout, and then gives `reply`.
    pub(crate) fn block_until(&self, timeout: Option<Duration>, reply: Reply) -> Block {
        Block::new(Terms::new(Kind::String, []), timeout, reply)
    }

    /// Reads a blocking command's timeout, in seconds. Zero, which waits for ever, is `None`.
    pub(crate) fn timeout(&self, text: &[u8]) -> Outcome<Option<Duration>> {
        match number::parse_timeout_ms(text) {
            Some(ms) => self.check_timeout(ms),
            None => Err(CommandError::new("ERR timeout is not a float or out of range")),
        }
    }

    /// Like [`Context::timeout`], in whole milliseconds.
    pub(crate) fn timeout_ms(&self, text: &[u8]) -> Outcome<Option<Duration>> {
        match number::parse_i64(text) {
            Some(ms) => self.check_timeout(ms),
            None => Err(CommandError::new("ERR timeout is not an integer or out of range")),
        }
    }

    fn check_timeout(&self, ms: i64) -> Outcome<Option<Duration>> {
        match ms {
            ..0 => Err(CommandError::new("ERR timeout is negative")),
            0 => Ok(None),
            // Only a huge timeout can overflow, so only that reads the clock.
            _ if ms > i64::MAX / 2 && ms > i64::MAX - self.now_ms() => {
                Err(CommandError::new("ERR timeout is out of range"))
            }
            _ => Ok(Some(Duration::from_millis(ms.unsigned_abs()))),
        }
    }
}

/// The replies that differ between the protocols.
impl Context<'_> {
    #[inline]
    pub(crate) fn is_resp3(&self) -> bool {
        self.session.protocol == Protocol::Resp3
    }

    #[inline]
    pub(crate) fn nil_array(&self) -> Reply {
        if self.is_resp3() { Reply::Nil } else { Reply::NilArray }
    }

    #[inline]
    pub(crate) fn double(&self, number: f64) -> Reply {
        if self.is_resp3() { Reply::Double(number) } else { number::format_score(number).into() }
    }

    pub(crate) fn boolean(&self, truth: bool) -> Reply {
        if self.is_resp3() { Reply::Boolean(truth) } else { truth.into() }
    }

    pub(crate) fn verbatim(&self, text: impl Into<Vec<u8>>) -> Reply {
        let text = text.into();
        if self.is_resp3() { Reply::Verbatim { format: *b"txt", text } } else { Reply::bulk(text) }
    }

    /// Makes an array a set, in RESP3.
    pub(crate) fn set(&self, array: Reply) -> Reply {
        match array {
            Reply::Array(members) if self.is_resp3() => Reply::Set(members),
            other => other,
        }
    }

    /// A map, or in RESP2 a flat array.
    pub(crate) fn map<K: Into<Reply>, V: Into<Reply>>(
        &self,
        entries: impl IntoIterator<Item = (K, V)>,
    ) -> Reply {
        let entries = entries.into_iter();
        let mut flat = Vec::with_capacity(2 * entries.size_hint().0);
        for (key, value) in entries {
            flat.push(key.into());
            flat.push(value.into());
        }
        if self.is_resp3() { pair_up(flat) } else { Reply::Array(flat) }
    }

    /// An array of two-element arrays, or in RESP2 a flat array.
    #[inline]
    pub(crate) fn pairs<A: Into<Reply>, B: Into<Reply>>(
        &self,
        pairs: impl IntoIterator<Item = (A, B)>,
    ) -> Reply {
        let pairs = pairs.into_iter();
        if self.is_resp3() {
            Reply::array(pairs.map(|(a, b)| Reply::Array(vec![a.into(), b.into()])))
        } else {
            Reply::flat(pairs)
        }
    }
}

/// The map whose keys and values these are, by turns.
fn pair_up(flat: Vec<Reply>) -> Reply {
    let (mut entries, mut flat) = (Vec::with_capacity(flat.len() / 2), flat.into_iter());
    while let Some(entry) = flat.next().zip(flat.next()) {
        entries.push(entry);
    }
    Reply::Map(entries)
}
