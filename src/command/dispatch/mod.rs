//! Running one command: find its row, take its locks, call its handler.

mod args;
mod blocked;
mod context;
mod fault;
mod key_spec;
mod session;
mod spec;

use std::sync::Arc;

pub(crate) use self::args::{Args, Keyword, float, integer};
pub(crate) use self::blocked::{Block, Blocked};
pub(crate) use self::context::Context;
pub(crate) use self::fault::{Fault, Outcome};
pub(crate) use self::key_spec::{KeySpec, key, key_after, unknown_keys};
pub(crate) use self::session::{Protocol, Server, Session};
pub(crate) use self::spec::{Command, Flag, command};
use super::{Reply, table};
use crate::handle::{Locked, Store};
use crate::keyspace::{Keyspace, Shards};

/// How far a command has got.
pub(crate) enum Step {
    Done(Reply),
    Blocked(Box<Blocked>),
}

/// One client of a store.
pub(crate) struct Client {
    store: Store,
    server: Arc<Server>,
    session: Session,
}

impl Client {
    pub(crate) fn new(store: &Store) -> Self {
        let server = store.keyspace.extension(Server::default);
        Self { session: server.new_session(store.db), store: store.clone(), server }
    }

    /// Runs a command, or queues it if a transaction is open.
    pub(crate) fn run(&mut self, argv: &[&[u8]]) -> Step {
        let Self { store, server, session } = self;
        let command = match table::resolve(argv) {
            Ok(command) => command,
            Err(refusal) => return Step::Done(session.refuse(&store.keyspace, argv, refusal)),
        };
        let mut shards = command.shards(&store.keyspace, argv);
        if let Some(transaction) = &mut session.transaction
            && !command.is(Flag::Unqueued)
        {
            return Step::Done(transaction.queue(command, argv, shards));
        }
        if command.is(Flag::LocksSession) {
            shards = shards | session.shards();
        }
        let step = store.keyspace.with_scope(shards, |scope| {
            let mut cx = Context { db: Locked::new(scope, session.db), session, server, command };
            let args = Args(&argv[command.name_words..]);
            Ok(match (command.run)(&mut cx, args) {
                Ok(reply) => Step::Done(reply),
                Err(Fault::Block(block)) => {
                    Step::Blocked(Box::new(block.wait(store, &cx, args, shards)?))
                }
                Err(fault) => Step::Done(fault.into_reply(command.name)),
            })
        });
        step.flatten()
            .unwrap_or_else(|error| Step::Done(Fault::from(error).into_reply(command.name)))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.session.unwatch(&self.store.keyspace);
    }
}

impl Command {
    /// The shards that the command needs.
    #[inline]
    fn shards(&self, keyspace: &Keyspace, argv: &[&[u8]]) -> Shards {
        if self.is(Flag::LocksAll) {
            return Shards::ALL;
        }
        let mut shards = Shards::NONE;
        for spec in self.keys {
            spec.for_each_candidate(argv, |key| shards = shards.with(keyspace.hash(key)));
        }
        shards
    }
}

impl Context<'_> {
    /// Runs a command of a transaction or a script, under the locks that are held. It never waits.
    pub(crate) fn run_nested(&mut self, command: &'static Command, argv: &[&[u8]]) -> Reply {
        let db = Locked::new(self.db.scope, self.session.db);
        let mut cx = Context { db, session: self.session, server: self.server, command };
        let outcome = (command.run)(&mut cx, Args(&argv[command.name_words..]));
        outcome.unwrap_or_else(|fault| fault.into_reply(command.name))
    }
}
