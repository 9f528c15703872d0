//! [`Client`]: the path that every command takes, with or without a socket.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::locks;
use crate::command::protocol::{Command, CommandError, Flag, Outcome};
use crate::command::session::{Blocked, Context, Response, Server, Session, Socket, Step, Table};
use crate::command::table::TABLE;
use crate::handle::{Locked, Store};
use crate::keyspace::{Scope, Shards};
use crate::reply::Reply;

/// One client of a store.
pub(crate) struct Client {
    pub(crate) store: Store,
    pub(crate) server: Arc<Server>,
    pub(crate) session: Session,
    table: &'static Table,
}

impl Client {
    pub(crate) fn new(store: &Store, socket: Option<Socket>) -> Self {
        let (server, table) = (Server::of(store), &*TABLE);
        let shared = server.register(socket, store.keyspace.now_ms(), table.commands.all().len());
        let session = Session::new(shared, store.db);
        session.publish_status();
        Self { store: store.clone(), server, session, table }
    }

    /// Runs a command, or queues it if a transaction is open.
    pub(crate) fn run(&mut self, argv: &[&[u8]]) -> Step {
        if self.session.shared.is_closed() {
            return Step::Closed;
        }
        if self.session.takes_slow_path(&self.server) {
            return self.run_on_slow_path(argv);
        }
        match self.admit(argv) {
            Ok(command) => self.execute(command, argv, false),
            Err(error) => Step::Done(self.reject(argv, error)),
        }
    }

    /// Finds the command, and decides whether this client may use it now.
    #[inline(always)]
    pub(super) fn admit(&self, argv: &[&[u8]]) -> Outcome<&'static Command> {
        let command = self.table.commands.resolve(argv)?;
        self.session.shared.status.set_last_command(Some(command));
        if command.is(Flag::NoMulti) && self.session.transaction.is_some() {
            return Err(CommandError::new("ERR Command not allowed inside a transaction"));
        }
        if self.session.needs_auth && !command.is(Flag::NoAuth) {
            return Err(CommandError::new("NOAUTH Authentication required."));
        }
        self.server.scripts.admit(&self.store.keyspace, command)?;
        Ok(command)
    }

    /// Queues a command that has been admitted, or takes its locks and calls its handler.
    #[inline(always)]
    pub(super) fn execute(
        &mut self,
        command: &'static Command,
        argv: &[&[u8]],
        is_slow: bool,
    ) -> Step {
        let Self { store, server, session, table } = self;
        let keyspace = &*store.keyspace;
        let (mut shards, first) = locks::shards(command, keyspace, session.db, argv);
        if let Some(transaction) = &mut session.transaction
            && !command.is(Flag::Unqueued)
        {
            session.shared.status.set_queued(Some(transaction.len() + 1));
            return Step::Done(transaction.queue(command, argv, shards));
        }
        if command.is(Flag::LocksSession) {
            shards = shards | session.shards();
        }
        if let Err(error) = keyspace.check_reentry() {
            return Step::Done(CommandError::from(error).into_reply());
        }
        let mut guard =
            Guard { scope: ManuallyDrop::new(keyspace.empty_scope()), session, command };
        if !guard.scope.try_lock(shards)
            && let Err(busy) = lock_unless_busy(server, &mut guard.scope, shards, command)
        {
            drop(guard);
            return Step::Done(self.reject(argv, busy));
        }
        let db = Locked::new(&guard.scope, guard.session.db).knowing(first);
        let mut cx = Context { db, session: guard.session, server, table, command };
        match if is_slow { cx.call_on_slow_path(argv) } else { cx.call(argv) } {
            Response::One(reply) => Step::Done(reply),
            Response::Many(replies) => Step::Many(replies),
            Response::Block(block) => match Blocked::new(*block, store, &cx, argv, shards) {
                Ok(blocked) => Step::Blocked(Box::new(blocked)),
                Err(error) => Step::Done(cx.fail(error.into(), argv)),
            },
        }
    }

    /// Answers a command that can neither run nor be queued. That aborts an open transaction.
    #[cold]
    pub(crate) fn reject(&mut self, argv: &[&[u8]], error: CommandError) -> Reply {
        let (command, mut reply) = (self.table.commands.find(argv).ok(), error.into_reply());
        let session = &mut self.session;
        if let Reply::Error(line) = &mut reply
            && command.is_some_and(|command| command.name == "exec")
        {
            session.transaction = None;
            session.unwatch(&self.store.keyspace);
            let reason = line.strip_prefix(b"ERR ").unwrap_or(line);
            *line = [b"EXECABORT Transaction discarded because of: ", reason].concat().into();
        } else if let Some(transaction) = &mut session.transaction {
            transaction.is_aborted = true;
        }
        self.server.stats.note_rejection(command, &reply);
        session.shared.status.set_last_command(command);
        session.publish_status();
        reply
    }

    /// Takes the oldest message that answers no command.
    #[inline]
    pub(crate) fn take_push(&self) -> Option<Reply> {
        Some(self.session.shared.mailbox.take()?.into_reply(self.session.protocol))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.session.shared.close();
        self.session.unwatch(&self.store.keyspace);
        self.session.leave_modes(&self.server, &self.store.keyspace);
        self.server.tracking.forget(self.session.shared.id, &self.store.keyspace);
        self.server.unregister(&self.session.shared);
    }
}

/// A running command's locks. Dropping it publishes the client's status, and then unlocks.
struct Guard<'a> {
    /// Finishing the scope leaves nothing in it to drop.
    scope: ManuallyDrop<Scope<'a>>,
    session: &'a mut Session,
    command: &'static Command,
}

impl Drop for Guard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.command.changes_status() {
            self.session.publish_status();
        }
        self.scope.finish();
    }
}

/// Waits for a command's shards, unless a script keeps them for too long.
#[cold]
fn lock_unless_busy(
    server: &Server,
    scope: &mut Scope<'_>,
    shards: Shards,
    command: &Command,
) -> Outcome<()> {
    let keyspace = scope.keyspace();
    scope.lock_unless(shards, || server.scripts.busy_error(keyspace, command))
}
