//! Commands that wait. Each change to their keys runs their handler again, from the start.

use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;

use super::session::Profile;
use super::{Args, Context, Fault, Session, Step};
use crate::command::Reply;
use crate::error::Result;
use crate::handle::{Access, Locked, Store};
use crate::keyspace::{Scope, Shards, Terms, Ticket, Wait};
use crate::kind::Kind;
use crate::value::Value;

/// Puts back what a reply carries, for a client that went away before it could be sent.
type Undo = Box<dyn FnOnce(&Locked<'_>, Reply) -> Result<()> + Send>;

/// A handler's way to say that it found nothing, and what it would wait for.
pub(crate) struct Block {
    terms: Terms,
    timeout: Option<Duration>,
    on_timeout: Reply,
    /// The reply inside a transaction or a script, where nothing waits.
    pub(super) at_once: Reply,
    retry_with: Option<Vec<Value>>,
    undo: Option<Undo>,
}

impl Block {
    /// Waits until one of `keys` holds a `kind`, and times out with a nil array.
    pub(crate) fn new(
        cx: &Context<'_>,
        kind: Kind,
        keys: &[&[u8]],
        timeout: Option<Duration>,
    ) -> Self {
        let terms = Terms::new(kind, keys.iter().map(|key| cx.db.id(key)));
        let (on_timeout, at_once) = (cx.nil_array(), cx.nil_array());
        Self { terms, timeout, on_timeout, at_once, retry_with: None, undo: None }
    }

    /// Waits for nothing but the timeout, and then gives `reply`.
    pub(crate) fn until_timeout(cx: &Context<'_>, timeout: Option<Duration>, reply: Reply) -> Self {
        let keyless = Self::new(cx, Kind::String, &[], timeout);
        Self { on_timeout: reply.clone(), at_once: reply, ..keyless }
    }

    /// Gives this reply, not a nil array, where the command cannot wait.
    pub(crate) fn or_at_once(self, reply: Reply) -> Self {
        Self { at_once: reply, ..self }
    }

    /// See [`Terms::waking_on_delete`].
    pub(crate) fn waking_on_delete(self, wakes: bool) -> Self {
        Self { terms: self.terms.waking_on_delete(wakes), ..self }
    }

    /// Has the handler run again with these arguments, not those it got.
    pub(crate) fn retrying_with(self, args: Vec<Value>) -> Self {
        Self { retry_with: Some(args), ..self }
    }

    /// Says how to put back what the eventual reply carries.
    pub(crate) fn undone_by(
        self,
        undo: impl FnOnce(&Locked<'_>, Reply) -> Result<()> + Send + 'static,
    ) -> Self {
        Self { undo: Some(Box::new(undo)), ..self }
    }

    /// Queues the command, which holds `shards`.
    pub(super) fn wait(
        self,
        store: &Store,
        cx: &Context<'_>,
        args: Args<'_>,
        shards: Shards,
    ) -> Result<Blocked> {
        let owned =
            self.retry_with.unwrap_or_else(|| args.0.iter().map(|&arg| arg.into()).collect());
        let (command, server) = (cx.command, Arc::clone(cx.server));
        let (db, mut session) = (cx.db.db, cx.session.stand_in());
        let again = move |scope: &Scope<'_>| {
            let args: Vec<_> = owned.iter().map(Value::as_bytes).collect();
            let db = Locked::new(scope, db);
            let mut cx = Context { db, session: &mut session, server: &server, command };
            match cx.call_again(&args) {
                Err(Fault::Block(_)) => None,
                outcome => Some(outcome.unwrap_or_else(|fault| cx.fail(fault, &[]))),
            }
        };
        let wait = cx.db.scope.wait(self.terms.touching(shards), self.timeout, again)?;
        let store = Store { db, ..store.clone() };
        let profile = Arc::clone(&cx.session.profile);
        profile.waits.lock().push(wait.ticket());
        Ok(Blocked {
            store,
            profile,
            wait,
            shards,
            on_timeout: self.on_timeout,
            undo: self.undo,
            sequel: Sequel::Reply,
        })
    }
}

impl From<Block> for Fault {
    fn from(block: Block) -> Self {
        Self::Block(Box::new(block))
    }
}

/// A command that is waiting. Dropping it cancels the command, and nothing is lost.
pub(crate) struct Blocked {
    store: Store,
    profile: Arc<Profile>,
    wait: Wait<Reply>,
    shards: Shards,
    on_timeout: Reply,
    undo: Option<Undo>,
    pub(super) sequel: Sequel,
}

/// What follows a wait.
pub(super) enum Sequel {
    Reply,
    /// The client has replies turned off.
    Silence,
    /// This command, which a pause has kept from starting.
    Run(Vec<Value>),
}

impl Blocked {
    /// Keeps a command from starting until `delay` has passed, or its ticket is interrupted.
    pub(crate) fn postponed(
        store: &Store,
        scope: &Scope<'_>,
        session: &Session,
        delay: Duration,
        argv: &[&[u8]],
    ) -> Result<Self> {
        let wait = scope.wait(Terms::new(Kind::String, []), Some(delay), |_| None)?;
        let (store, profile) = (store.clone(), Arc::clone(&session.profile));
        profile.waits.lock().push(wait.ticket());
        let sequel = Sequel::Run(argv.iter().map(|&argument| argument.into()).collect());
        let (shards, on_timeout) = (Shards::NONE, Reply::Nil);
        Ok(Self { store, profile, wait, shards, on_timeout, undo: None, sequel })
    }

    pub(crate) fn ticket(&self) -> Ticket<Reply> {
        self.wait.ticket()
    }

    /// The step after the wait, which ended with `reply`. `run` runs a command for its client.
    pub(crate) fn conclude(&self, reply: Reply, run: impl FnOnce(&[&[u8]]) -> Step) -> Step {
        match &self.sequel {
            Sequel::Reply => Step::Done(reply),
            Sequel::Silence => Step::Several(Vec::new()),
            Sequel::Run(argv) => run(&argv.iter().map(Value::as_bytes).collect::<Vec<_>>()),
        }
    }

    /// Returns what `reply` took from the store, for a client that will never get it.
    #[cfg(feature = "fake")]
    pub(crate) fn put_back(&mut self, reply: Reply) {
        let undo = self.take_undo();
        self.store.put_back(self.shards, reply, undo);
    }

    /// A timeout or an error took nothing, and has nothing to undo.
    fn take_undo(&mut self) -> impl FnOnce(&Locked<'_>, Reply) -> Result<()> + use<> {
        let (undo, on_timeout) = (self.undo.take(), self.on_timeout.clone());
        move |locked, reply| match undo.filter(|_| reply != on_timeout && !reply.is_error()) {
            Some(undo) => undo(locked, reply),
            None => Ok(()),
        }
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
        self.profile.waits.lock().retain(|ticket| !ticket.is_for(&self.wait));
        let undo = self.take_undo();
        self.store.withdraw(&self.wait, self.shards, undo);
    }
}

impl Profile {
    /// Ends the client's blocked commands with `reply`, or as if they had timed out. Returns
    /// whether there were any. Every shard must be held.
    pub(crate) fn unblock(&self, scope: &Scope<'_>, reply: Option<&Reply>) -> Result<bool> {
        let mut waiting = std::mem::take(&mut *self.waits.lock());
        waiting.retain(Ticket::is_waiting);
        waiting.iter().try_for_each(|ticket| ticket.interrupt(scope, reply.cloned()))?;
        Ok(!waiting.is_empty())
    }
}
