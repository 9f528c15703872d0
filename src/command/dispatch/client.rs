//! [`Client`]: one client of a store, with or without a socket, and the fast path of its commands.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::locks;
#[cfg(any(feature = "fake", feature = "redis"))]
use crate::command::protocol::resp;
use crate::command::protocol::{Command, CommandError, CommandSet, Flag, Outcome};
use crate::command::session::{
    Blocked, Context, Handler, Response, Server, ServerMode, Session, SimpleHandler, Socket, Step,
    Table,
};
use crate::command::table::TABLE;
use crate::engine::wake::wake_all;
use crate::handle::{Locked, Store};
use crate::keyspace::{Scope, Shards};
use crate::reply::Reply;

/// One client of a store.
pub(crate) struct Client {
    pub(crate) store: Store,
    pub(crate) server: Arc<Server>,
    pub(crate) session: Session,
    pub(super) table: &'static Table,
    /// What the adapter to redis-rs keeps while a request or a reply is outstanding.
    #[cfg(feature = "redis")]
    pub(crate) adapter_state: Option<Box<dyn std::any::Any + Send>>,
}

impl Client {
    pub(crate) fn new(store: &Store, socket: Option<Socket>) -> Self {
        Self::of(store, Server::of(store), &TABLE, socket)
    }

    /// A client of any of the store's servers.
    pub(crate) fn of(
        store: &Store,
        server: Arc<Server>,
        table: &'static Table,
        socket: Option<Socket>,
    ) -> Self {
        let shared = server.register(socket, store.keyspace.now_ms());
        let session = Session::new(shared, store.db);
        session.publish_status();
        Self {
            store: store.clone(),
            server,
            session,
            table,
            #[cfg(feature = "redis")]
            adapter_state: None,
        }
    }

    /// The commands of the version that its server acts as.
    pub(super) fn commands(&self) -> CommandSet<'static> {
        self.table.commands.of(self.session.shared.version)
    }

    /// Runs a command, or queues it if a transaction is open.
    #[inline(never)]
    pub(crate) fn run(&mut self, argv: &[&[u8]]) -> Step {
        match self.fast_path(argv) {
            Some((command, Handler::Simple(handler))) => {
                self.run_simple(command, handler, argv).into()
            }
            Some((command, Handler::General(_))) => self.run_general(command, argv),
            None => self.run_on_slow_path(argv),
        }
    }

    /// Finds the command, if it is sure to be admitted and nothing is to be added to it.
    #[inline(always)]
    pub(crate) fn fast_path(&self, argv: &[&[u8]]) -> Option<(&'static Command, Handler)> {
        let Self { server, session, table, .. } = self;
        if session.shared.is_closed()
            | session.shared.login.is_limited()
            | session.takes_slow_path(server)
            | server.scripts.is_running()
        {
            return None;
        }
        let command = table.commands.get(argv)?;
        let has_extra_rule =
            command.is(Flag::NoMulti) | command.is(Flag::PushesFirst) | command.is(Flag::Foreign);
        if !command.accepts(argv.len()) || has_extra_rule && self.may_apply_extra_rule(command) {
            return None;
        }
        Some((command, table.handler(command)))
    }

    /// `no_multi` matters only in a transaction, and `+pushes_first` only on a socket.
    #[cold]
    fn may_apply_extra_rule(&self, command: &Command) -> bool {
        command.is(Flag::Foreign)
            || self.session.transaction.is_some()
            || self.session.shared.socket.is_some()
    }

    /// Runs a command from the [fast path](Client::fast_path) that gives one reply, at once.
    #[inline(always)]
    pub(crate) fn run_simple(
        &mut self,
        command: &'static Command,
        handler: &dyn SimpleHandler,
        argv: &[&[u8]],
    ) -> Reply {
        self.execute(
            command,
            argv,
            #[inline(always)]
            |cx, _, _| cx.call_simple(handler),
        )
    }

    /// Runs any command that has been admitted.
    #[inline(never)]
    pub(crate) fn run_general(&mut self, command: &'static Command, argv: &[&[u8]]) -> Step {
        self.execute(command, argv, |cx, store, shards| {
            let response = cx.call();
            cx.send_own_invalidations();
            match response {
                Response::One(reply) => Step::Done(reply),
                Response::Many(replies) => Step::Many(replies),
                Response::Block(block) => match Blocked::new(*block, store, cx, shards) {
                    Ok(blocked) => Step::Blocked(Box::new(blocked)),
                    Err(error) => cx.fail(error).into(),
                },
            }
        })
    }

    /// Queues a command that has been admitted, or takes its locks and has `call` run it. That
    /// gets the store and the locked shards too, in case the command blocks.
    #[inline(always)]
    fn execute<R: From<Reply>>(
        &mut self,
        command: &'static Command,
        argv: &[&[u8]],
        call: impl FnOnce(&mut Context<'_>, &Store, Shards) -> R,
    ) -> R {
        let Self { store, server, session, table, .. } = self;
        let keyspace = &*store.keyspace;
        session.shared.status.set_last_command(Some(command));
        let (mut shards, first) = locks::shards(command, keyspace, session.db, argv);
        if let Some(transaction) = &mut session.transaction
            && !command.is(Flag::Unqueued)
        {
            session.shared.status.set_queued(Some(transaction.len() + 1));
            return transaction.queue(command, argv, shards).into();
        }
        if command.is(Flag::LocksSession) {
            shards = shards | session.shards();
        }
        if let Err(error) = keyspace.check_reentry() {
            return CommandError::from(error).into_reply().into();
        }
        let mut guard =
            Guard { scope: ManuallyDrop::new(keyspace.empty_scope()), session, command };
        if first.is_some_and(|key| keyspace.is_hot(key.hash))
            && skips_lock(command, guard.session, server)
        {
            guard.scope.lock_for_each_read();
        } else if !guard.scope.try_lock(shards)
            && let Err(busy) = lock_unless_busy(server, &mut guard.scope, shards, command)
        {
            drop(guard);
            return self.reject(argv, busy).into();
        }
        let db = Locked::new(&guard.scope, guard.session.db).knowing(first);
        call(
            &mut Context { db, session: guard.session, server, table, command, argv },
            store,
            shards,
        )
    }

    /// Answers a command that can neither run nor be queued. That aborts an open transaction.
    #[cold]
    pub(crate) fn reject(&mut self, argv: &[&[u8]], error: CommandError) -> Reply {
        let is_redirect = matches!(error, CommandError::Redirect(_));
        let (command, mut reply) = (self.commands().find(argv), error.into_reply());
        let session = &mut self.session;
        if let Reply::Error(line) = &mut reply
            && let Some(exec) = command.filter(|command| command.name == "exec")
        {
            session.transaction = None;
            session.unwatch(&self.store.keyspace);
            if !is_redirect {
                let reason = line.strip_prefix(b"ERR ").unwrap_or(line);
                *line = [b"EXECABORT Transaction discarded because of: ", reason].concat().into();
            }
            // Redis: monitors see this one rejected command, since they may have seen its `MULTI`.
            if self.server.modes.has(ServerMode::Monitored) {
                wake_all(session.feed_monitors(&self.server, self.store.now(), exec, argv));
            }
        } else if let Some(transaction) = &mut session.transaction {
            transaction.is_aborted = true;
        }
        self.server.stats.note_rejection(command, &reply);
        session.shared.status.set_last_command(command);
        session.publish_status();
        reply
    }

    /// Answers bytes that are no request, and ends the connection.
    #[cfg(any(feature = "fake", feature = "redis"))]
    pub(crate) fn reject_and_close(&mut self, error: &resp::ProtocolError) -> Reply {
        self.session.shared.close();
        self.reject(&[], CommandError::Line(error.line().into()))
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
        self.session.leave_modes(&self.server);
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

/// Whether the command needs no lock on a key that has a copy.
fn skips_lock(command: &Command, session: &Session, server: &Server) -> bool {
    command.is(Flag::OneRead) && !session.takes_slow_path(server)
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

#[cfg(any(feature = "fake", feature = "redis"))]
impl resp::Bounds for Client {
    #[inline]
    fn needs_auth(&self) -> bool {
        self.session.shared.login.needs_auth()
    }

    /// Redis's `proto-max-bulk-len` is at least 1 MiB, so a shorter string need not take a lock.
    #[inline]
    fn allows_bulk(&self, len: usize) -> bool {
        let limits =
            || self.store.keyspace.with_scope(Shards::NONE.with(0), |scope| scope.limits());
        len <= 1 << 20 || limits().flatten().is_ok_and(|limits| limits.check_len(len).is_ok())
    }
}
