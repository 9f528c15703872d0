//! [`Client`]: the path that every command takes, with or without a socket.

use std::mem::{self, ManuallyDrop};
use std::sync::Arc;
use std::time::Instant;

use super::args::is_keyword;
use super::handler::{join, split};
use super::session::Socket;
use super::spec::Reach;
use super::stats::Calls;
use super::{Args, Blocked, Command, Context, Fault, Flag, Outcome, Server, Session};
use crate::command::{Reply, table};
use crate::handle::{Locked, Store};
use crate::keyspace::{KeyId, Keyspace, Scope, Shards};

/// How far a command has got.
pub(crate) enum Step {
    Done(Reply),
    /// It is done, with any other number of replies than one.
    Several(Vec<Reply>),
    Blocked(Box<Blocked>),
    /// It did not run, because the connection has ended.
    Closed,
}

/// A step that is not one reply. It travels beside the reply, which is then nil.
pub(crate) type Detour = Option<Step>;

impl Step {
    #[inline(always)]
    pub(super) fn of(answer: impl FnOnce(&mut Detour) -> Reply) -> Self {
        join(answer).map_or_else(|step| step, Self::Done)
    }

    #[inline(never)]
    fn divert(self, detour: &mut Detour) -> Reply {
        match self {
            Self::Done(reply) => reply,
            other => split(Err(other), detour),
        }
    }

    /// The one reply that stands for a step that is not blocked.
    #[inline]
    pub(crate) fn into_reply(self) -> Reply {
        match self {
            Self::Done(reply) => reply,
            Self::Several(replies) => Reply::gather(replies),
            Self::Blocked(_) | Self::Closed => Reply::closed(),
        }
    }
}

/// One client of a store.
pub(crate) struct Client {
    pub(crate) store: Store,
    pub(crate) server: Arc<Server>,
    pub(crate) session: Session,
}

impl Client {
    pub(crate) fn new(store: &Store, socket: Option<Socket>) -> Self {
        let server = Server::of(store);
        let session = Session::new(server.register(socket, store.keyspace.now_ms()), store.db);
        session.show();
        Self { store: store.clone(), server, session }
    }

    /// Runs a command, or queues it if a transaction is open.
    pub(crate) fn run(&mut self, argv: &[&[u8]]) -> Step {
        Step::of(|detour| self.answer(argv, detour))
    }

    /// Like [`Client::run`], but any step other than one reply goes to `detour`.
    pub(crate) fn answer(&mut self, argv: &[&[u8]], detour: &mut Detour) -> Reply {
        if self.session.profile.mailbox.is_closed() {
            return Step::Closed.divert(detour);
        }
        if self.session.needs_attention(&self.server) {
            return self.run_attended(argv).divert(detour);
        }
        match self.admit(argv) {
            Ok(command) => self.execute(
                command,
                argv,
                detour,
                #[inline(always)]
                |cx, argv, fault| cx.call(argv, fault),
            ),
            Err(why) => self.refuse(argv, why),
        }
    }

    /// Queues a command that has been admitted, or takes its locks and has `call` run it.
    #[inline(always)]
    pub(super) fn execute(
        &mut self,
        command: &'static Command,
        argv: &[&[u8]],
        detour: &mut Detour,
        call: impl FnOnce(&mut Context<'_>, &[&[u8]], &mut Option<Fault>) -> Reply,
    ) -> Reply {
        let Self { store, server, session } = self;
        let keyspace = &*store.keyspace;
        let (mut shards, first) = command.shards(keyspace, session.db, argv);
        if let Some(transaction) = &mut session.transaction
            && !command.is(Flag::Unqueued)
        {
            session.profile.status.set_queued(Some(transaction.len() + 1));
            return transaction.queue(command, argv, shards);
        }
        if command.is(Flag::LocksSession) {
            shards = shards | session.shards();
        }
        if let Err(error) = keyspace.check_reentry() {
            return Fault::from(error).into_reply(command.name);
        }
        let mut turn = Turn { scope: ManuallyDrop::new(keyspace.empty_scope()), session, command };
        if !turn.scope.try_lock(shards)
            && let Err(busy) = server.lock_unless_busy(&mut turn.scope, shards, command)
        {
            drop(turn);
            return self.refuse(argv, busy);
        }
        let db = Locked::new(&turn.scope, turn.session.db).knowing(first);
        let (mut cx, mut fault) = (Context { db, session: turn.session, server, command }, None);
        let reply = call(&mut cx, argv, &mut fault);
        let Some(fault) = fault else { return reply };
        mem::forget(reply);
        cx.settle(fault, store, argv, shards).divert(detour)
    }

    /// Finds the command, and decides whether this client may use it now.
    #[inline(always)]
    pub(super) fn admit(&self, argv: &[&[u8]]) -> Outcome<&'static Command> {
        let command = table::resolve(argv)?;
        self.session.profile.status.set_last_command(Some(command));
        if command.is(Flag::NoMulti) && self.session.transaction.is_some() {
            return Err(Fault::new("ERR Command not allowed inside a transaction"));
        }
        if self.session.needs_auth && !command.is(Flag::NoAuth) {
            return Err(Fault::new("NOAUTH Authentication required."));
        }
        self.server.scripts.admit(&self.store.keyspace, command)?;
        Ok(command)
    }

    /// Answers a command that is refused before it can run or be queued.
    #[cold]
    pub(crate) fn refuse(&mut self, argv: &[&[u8]], why: Fault) -> Reply {
        let command = table::find(argv).ok();
        let reply = self.session.refuse(&self.store.keyspace, command, why);
        self.server.stats.note_refusal(command, &reply);
        self.session.profile.status.set_last_command(command);
        self.session.show();
        reply
    }

    /// Takes the oldest message that answers no command.
    #[inline]
    pub(crate) fn take_message(&self) -> Option<Reply> {
        Some(self.session.profile.mailbox.take()?.into_reply(self.session.protocol))
    }
}

/// A command's hold on its shards and its session. Dropping it ends the command.
struct Turn<'a> {
    /// A finished scope has nothing to drop.
    scope: ManuallyDrop<Scope<'a>>,
    session: &'a mut Session,
    command: &'static Command,
}

impl Drop for Turn<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.command.shapes_session() {
            self.session.show();
        }
        self.scope.finish();
    }
}

impl Server {
    /// Waits for a command's shards, unless a script keeps them for too long.
    #[cold]
    fn lock_unless_busy(
        &self,
        scope: &mut Scope<'_>,
        shards: Shards,
        command: &Command,
    ) -> Outcome<()> {
        let keyspace = scope.keyspace();
        scope.lock_unless(shards, || self.scripts.refusal(keyspace, command))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.session.profile.mailbox.close();
        self.session.unwatch(&self.store.keyspace);
        self.session.leave_modes(&self.server, &self.store.keyspace);
        self.server.tracking.forget(self.session.profile.id, &self.store.keyspace);
        self.server.unregister(&self.session.profile);
    }
}

impl Command {
    /// The shards that the command needs, and its first argument if that is a key.
    #[inline(always)]
    fn shards<'a>(
        &self,
        keyspace: &Keyspace,
        db: u8,
        argv: &[&'a [u8]],
    ) -> (Shards, Option<KeyId<'a>>) {
        match (self.reach, argv) {
            (Reach::Nothing, _) => (Shards::NONE, None),
            // Hashing need not wait for the row to be found, since the branch is predicted.
            (Reach::First | Reach::FirstAndMore, &[_, name, ref rest @ ..]) => {
                let first = KeyId { hash: keyspace.hash(name), db, name };
                let is_alone = self.reach == Reach::First || rest.is_empty();
                let shards =
                    if is_alone { Shards::of([first]) } else { self.search(keyspace, argv) };
                (shards, Some(first))
            }
            _ => (self.search(keyspace, argv), None),
        }
    }

    /// The shards of all the arguments that may be keys.
    #[inline(never)]
    fn search(&self, keyspace: &Keyspace, argv: &[&[u8]]) -> Shards {
        let is_given = |option: &&str| argv.iter().any(|argument| is_keyword(argument, option));
        if self.is(Flag::LocksAll) || self.wide_options.iter().any(is_given) {
            return Shards::ALL;
        }
        let mut shards = if self.is(Flag::LocksOne) { Shards::NONE.with(0) } else { Shards::NONE };
        for spec in self.keys {
            spec.for_each_candidate(
                argv,
                #[inline(always)]
                |key| shards = shards.with(keyspace.hash(key)),
            );
        }
        shards
    }
}

/// A call of a handler. It counts once it has ended, so that `INFO` does not see itself.
struct Call<'a, 'cx> {
    cx: &'a mut Context<'cx>,
    number: u64,
}

impl Drop for Call<'_, '_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.cx.session.profile.calls.set(self.cx.command, self.number);
    }
}

impl Context<'_> {
    /// Runs a command of a transaction or a script, under the locks that are held. It never waits.
    pub(crate) fn run_nested(&mut self, command: &'static Command, argv: &[&[u8]]) -> Step {
        let db = Locked::new(self.db.scope, self.session.db);
        let mut cx = Context { db, session: self.session, server: self.server, command };
        let outcome = match cx.session.needs_attention(cx.server) {
            true => cx.call_attended(argv),
            false => join(|fault| cx.call(argv, fault)),
        };
        match outcome {
            Ok(reply) => Step::Done(reply),
            Err(Fault::Replies(replies)) => Step::Several(replies),
            Err(fault) => Step::Done(cx.fail(fault, argv)),
        }
    }

    /// Calls the handler, and counts the call.
    #[inline(always)]
    pub(super) fn call(&mut self, argv: &[&[u8]], fault: &mut Option<Fault>) -> Reply {
        let command = self.command;
        let args = Args(&argv[command.name_words..]);
        let earlier_calls = self.session.profile.calls.of(command);
        let call = Call { cx: self, number: earlier_calls + 1 };
        match Calls::weight(earlier_calls) {
            Some(weight) => call.cx.call_timed(args, fault, weight),
            None => command.run.answer(call.cx, args, fault),
        }
    }

    #[cold]
    fn call_timed(&mut self, args: Args<'_>, fault: &mut Option<Fault>, weight: u64) -> Reply {
        let start = Instant::now();
        let reply = self.command.run.answer(self, args, fault);
        self.server.stats.add_time(self.command, start.elapsed(), weight);
        reply
    }

    /// What becomes of a command whose handler gave no reply, where it can wait.
    #[inline(never)]
    fn settle(&self, fault: Fault, store: &Store, argv: &[&[u8]], shards: Shards) -> Step {
        let args = Args(&argv[self.command.name_words..]);
        match fault {
            Fault::Block(block) => match block.wait(store, self, args, shards) {
                Ok(blocked) => Step::Blocked(Box::new(blocked)),
                Err(error) => Step::Done(self.fail(error.into(), argv)),
            },
            Fault::Replies(replies) => Step::Several(replies),
            fault => Step::Done(self.fail(fault, argv)),
        }
    }

    /// The reply of a handler that has none of its own, where it cannot wait.
    #[cold]
    pub(super) fn fail(&self, mut fault: Fault, argv: &[&[u8]]) -> Reply {
        match fault {
            Fault::BadSubcommand => fault = table::bad_subcommand(self.command, argv),
            Fault::EndingInName(start) => fault = Fault::quoting(start, argv[0], ""),
            _ => {}
        }
        let reply = fault.into_reply(self.command.name);
        self.server.stats.note_reply(self.command, &reply);
        reply
    }
}
