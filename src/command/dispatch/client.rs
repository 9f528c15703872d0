//! [`Client`]: the path that every command takes, with or without a socket.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Instant;

use super::args::is_keyword;
use super::session::Socket;
use super::spec::Reach;
use super::stats::Calls;
use super::{Args, Blocked, Command, Context, Fault, Flag, Outcome, Server, Session};
use crate::command::{Reply, table};
use crate::handle::{Locked, Store};
use crate::keyspace::{KeyId, Keyspace, Shards};

/// How far a command has got.
pub(crate) enum Step {
    Done(Reply),
    /// It is done, with any other number of replies than one.
    Several(Vec<Reply>),
    Blocked(Box<Blocked>),
    /// It did not run, because the connection has ended.
    Closed,
}

/// A step that is not one reply. It travels beside the reply, which is then nil, so that the usual
/// reply is written where the caller wants it and never moved.
pub(crate) type Detour = Option<Step>;

impl Step {
    #[inline(always)]
    pub(super) fn of(answer: impl FnOnce(&mut Detour) -> Reply) -> Self {
        let mut detour = None;
        let reply = answer(&mut detour);
        detour.unwrap_or_else(|| Self::Done(reply))
    }

    #[inline(never)]
    fn divert(self, detour: &mut Detour) -> Reply {
        match self {
            Self::Done(reply) => reply,
            other => {
                *detour = Some(other);
                Reply::Nil
            }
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
                |cx, argv| cx.call(argv),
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
        call: impl FnOnce(&mut Context<'_>, &[&[u8]]) -> Outcome,
    ) -> Reply {
        let Self { store, server, session } = self;
        let (mut shards, first) = command.shards(&store.keyspace, session.db, argv);
        if let Some(transaction) = &mut session.transaction
            && !command.is(Flag::Unqueued)
        {
            session.profile.status.set_queued(Some(transaction.len() + 1));
            return transaction.queue(command, argv, shards);
        }
        if command.is(Flag::LocksSession) {
            shards = shards | session.shards();
        }
        if let Err(error) = store.keyspace.check_reentry() {
            return Fault::from(error).into_reply(command.name);
        }
        let mut scope = store.keyspace.empty_scope();
        if let Err(busy) =
            scope.lock_unless(shards, || server.scripts.refusal(&store.keyspace, command))
        {
            drop(scope);
            return self.refuse(argv, busy);
        }
        let db = Locked::new(&scope, session.db).knowing(first);
        let mut cx = Context { db, session, server, command };
        // The two arms stay apart to the end, so that a reply is moved only once.
        match call(&mut cx, argv) {
            Ok(reply) => {
                let reply = ManuallyDrop::new(reply);
                cx.show_session();
                scope.finish();
                ManuallyDrop::into_inner(reply)
            }
            Err(fault) => {
                let step = cx.settle(fault, store, argv, shards);
                cx.show_session();
                scope.finish();
                step.divert(detour)
            }
        }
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

impl Context<'_> {
    /// Runs a command of a transaction or a script, under the locks that are held. It never waits.
    pub(crate) fn run_nested(&mut self, command: &'static Command, argv: &[&[u8]]) -> Step {
        let db = Locked::new(self.db.scope, self.session.db);
        let mut cx = Context { db, session: self.session, server: self.server, command };
        let is_attended = cx.session.needs_attention(cx.server);
        match if is_attended { cx.call_attended(argv) } else { cx.call(argv) } {
            Ok(reply) => Step::Done(reply),
            Err(Fault::Replies(replies)) => Step::Several(replies),
            Err(fault) => Step::Done(cx.fail(fault, argv)),
        }
    }

    /// Calls the handler, and counts the call.
    #[inline(always)]
    pub(super) fn call(&mut self, argv: &[&[u8]]) -> Outcome {
        let command = self.command;
        let args = Args(&argv[command.name_words..]);
        let earlier_calls = self.session.profile.calls.of(command);
        let timing = Calls::weight(earlier_calls).map(|weight| (Instant::now(), weight));
        let outcome = (command.run)(self, args);
        self.session.profile.calls.set(command, earlier_calls + 1);
        if let Some((start, weight)) = timing {
            self.server.stats.add_time(command, start.elapsed(), weight);
        }
        if let Ok(reply) = &outcome {
            self.server.stats.note_reply(command, reply);
        }
        outcome
    }

    #[inline(always)]
    fn show_session(&self) {
        if self.command.shapes_session() {
            self.session.show();
        }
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
