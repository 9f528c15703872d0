//! Commands that wait. Each change to their keys runs their handler again, from the start.

use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;

use super::block::{Block, Response};
use super::context::Context;
use super::server::Server;
use super::shared::SharedSession;
use super::state::Session;
use crate::command::protocol::Outcome;
use crate::handle::{Locked, Store};
use crate::keyspace::{Scope, Shards, Terms, Wait};
use crate::kind::Kind;
use crate::reply::Reply;
use crate::value::Value;

/// How far a client's command has got.
pub(crate) enum Step {
    Done(Reply),
    /// It is done, with any other number of replies than one.
    Many(Vec<Reply>),
    Blocked(Box<Blocked>),
    /// It did not run, because the connection has ended.
    Closed,
}

impl Step {
    /// The one reply that stands for a step that is not blocked.
    #[inline]
    pub(crate) fn into_reply(self) -> Reply {
        match self {
            Self::Done(reply) => reply,
            Self::Many(replies) => Reply::gather(replies),
            Self::Blocked(_) | Self::Closed => Reply::closed(),
        }
    }
}

impl From<Reply> for Step {
    #[inline]
    fn from(reply: Reply) -> Self {
        Self::Done(reply)
    }
}

/// A command that is waiting. Dropping it cancels the command, and nothing is lost.
pub(crate) struct Blocked {
    store: Store,
    client: Arc<SharedSession>,
    wait: Wait<Reply>,
    on_timeout: Reply,
    then: AfterWait,
}

enum AfterWait {
    Reply,
    /// The client has replies turned off.
    NoReply,
    /// Start this command, which a pause has held back.
    Run(Vec<Value>),
}

impl Blocked {
    /// Queues the running command, which holds `shards`, among the waiters on its keys.
    pub(crate) fn new(
        block: Block,
        store: &Store,
        cx: &Context<'_>,
        shards: Shards,
    ) -> Outcome<Self> {
        let Block { terms, timeout, on_timeout, retry_with, .. } = block;
        let (command, table, server) = (cx.command, cx.table, Arc::clone(cx.server));
        let args = retry_with.unwrap_or_else(|| to_owned(&cx.argv[command.name_words..]));
        let (db, mut session) = (cx.db.db, cx.session.for_retry());
        // The topology may have changed since the command was admitted, but not under these locks.
        let keys = cx.node().map(|_| terms.keys()).unwrap_or_default();
        let transport = session.shared.transport();
        cx.node().map(|node| node.admit_waiter(&keys, transport)).transpose()?;
        let retry = move |scope: &Scope<'_>| {
            if let Some(node) = &server.node {
                node.admit_waiter(&keys, transport).ok().filter(|&may_serve| may_serve)?;
            }
            let args = args.iter().map(Value::as_bytes);
            let argv: Vec<_> = [command.name.as_bytes()].into_iter().chain(args).collect();
            let (db, session) = (Locked::new(scope, db), &mut session);
            match (Context { db, session, server: &server, table, command, argv: &argv })
                .call_again()
            {
                Response::Block(_) => None,
                response => Some(response.into_reply()),
            }
        };
        let wait = cx.db.scope.wait(terms.touching(shards), timeout, retry)?;
        let (store, client) = (Store { db, ..store.clone() }, Arc::clone(&cx.session.shared));
        client.waits.lock().insert(wait.id(), wait.handle());
        Ok(Self { store, client, wait, on_timeout, then: AfterWait::Reply })
    }

    /// Holds a command back until the server's pause ends, if that applies to it.
    pub(crate) fn by_pause(
        store: &Store,
        server: &Server,
        session: &Session,
        writes: bool,
        argv: &[&[u8]],
    ) -> Option<Self> {
        let hold = |scope: &Scope<'_>| {
            server.pause.hold(scope, session.shared.id, writes, |time_left: Duration| {
                let wait =
                    scope.wait(Terms::new(Kind::String, []), Some(time_left), |_| None).ok()?;
                let handle = wait.handle();
                Some((wait, handle))
            })
        };
        let wait = store.keyspace.with_scope(Shards::NONE, hold).ok()??;
        let (store, client) = (store.clone(), Arc::clone(&session.shared));
        client.waits.lock().insert(wait.id(), wait.handle());
        Some(Self {
            store,
            client,
            wait,
            on_timeout: Reply::Nil,
            then: AfterWait::Run(to_owned(argv)),
        })
    }

    /// Has its reply dropped, for a client that has turned replies off.
    pub(crate) fn drop_reply(&mut self) {
        self.then = AfterWait::NoReply;
    }

    /// The step after the wait, which ended with `reply`. `run` runs a command for its client.
    pub(crate) fn conclude(&self, reply: Reply, run: impl FnOnce(&[&[u8]]) -> Step) -> Step {
        match &self.then {
            AfterWait::Reply => Step::Done(reply),
            AfterWait::NoReply => Step::Many(Vec::new()),
            AfterWait::Run(argv) => run(&argv.iter().map(Value::as_bytes).collect::<Vec<_>>()),
        }
    }

    /// Returns what its reply took from the store, for a client that will never get it.
    #[cfg(feature = "fake")]
    pub(crate) fn put_back(&self) {
        self.wait.undo(&self.store.keyspace);
    }

    /// Sleeps until the reply is ready.
    pub(crate) fn block(&mut self) -> Reply {
        self.wait.block(&self.store.keyspace).unwrap_or_else(|| self.on_timeout.clone())
    }

    pub(crate) fn poll(&mut self, cx: &task::Context<'_>) -> Poll<Reply> {
        let poll = self.wait.poll(&self.store.keyspace, cx);
        poll.map(|reply| reply.unwrap_or_else(|| self.on_timeout.clone()))
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        self.client.waits.lock().remove(&self.wait.id());
        self.wait.withdraw(&self.store.keyspace);
    }
}

fn to_owned(words: &[&[u8]]) -> Vec<Value> {
    words.iter().map(|&word| word.into()).collect()
}
