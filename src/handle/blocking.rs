//! Calls that wait for something to take, on a thread or in a future.

use std::future;
use std::time::Duration;

use super::source::Access;
use super::{KeyRef, Locked, Store};
use crate::error::Result;
use crate::keyspace::{OwnedKey, Scope, Shards, Terms, Wait};

/// What a waiter tries whenever one of its keys changes.
pub(super) trait Attempt<R>:
    FnMut(&Locked<'_>) -> Result<Option<R>> + Send + 'static
{
}

impl<R, F: FnMut(&Locked<'_>) -> Result<Option<R>> + Send + 'static> Attempt<R> for F {}

impl KeyRef<'_> {
    /// The keys to wait on: this one, and then `others`.
    pub(super) fn keys(&self, others: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<OwnedKey> {
        let others = others.into_iter().map(|name| self.source().id(name.as_ref()).to_owned());
        std::iter::once(self.id().to_owned()).chain(others).collect()
    }
}

/// A call that has its answer, or is queued for one.
enum Started<R> {
    Answered(Option<R>),
    Queued(Wait<Result<R>>),
}

impl Store {
    fn start<R: Send + 'static>(
        &self,
        terms: Terms,
        timeout: Option<Duration>,
        mut attempt: impl FnMut(&Locked<'_>) -> Result<Option<R>> + Send + 'static,
    ) -> Result<Started<R>> {
        let db = self.db;
        self.keyspace.with_scope(terms.shards(), |scope| {
            let answer = attempt(&Locked::new(scope, db))?;
            if answer.is_some() || timeout == Some(Duration::ZERO) {
                return Ok(Started::Answered(answer));
            }
            let again = move |scope: &Scope<'_>| attempt(&Locked::new(scope, db)).transpose();
            scope.wait(terms, timeout, again).map(Started::Queued)
        })?
    }

    /// Runs `attempt` now, and again whenever `terms` say, until it returns `Some` or fails.
    ///
    /// A timeout of `None` waits for ever, and one of zero not at all. `attempt` runs on whichever
    /// thread writes, so it must not run the user's code: decode afterwards.
    pub(crate) fn block<R: Send + 'static>(
        &self,
        terms: Terms,
        timeout: Option<Duration>,
        attempt: impl FnMut(&Locked<'_>) -> Result<Option<R>> + Send + 'static,
    ) -> Result<Option<R>> {
        match self.start(terms, timeout, attempt)? {
            Started::Answered(answer) => Ok(answer),
            Started::Queued(mut wait) => wait.block(&self.keyspace).transpose(),
        }
    }

    /// Like [`Store::block`], as a future. If that is dropped after it was served, `undo` gets
    /// the answer, to put back what it took.
    pub(crate) async fn block_async<R: Send + 'static>(
        &self,
        terms: Terms,
        timeout: Option<Duration>,
        attempt: impl FnMut(&Locked<'_>) -> Result<Option<R>> + Send + 'static,
        undo: impl FnOnce(&Locked<'_>, R) -> Result<()>,
    ) -> Result<Option<R>> {
        let shards = terms.shards();
        let wait = match self.start(terms, timeout, attempt)? {
            Started::Answered(answer) => return Ok(answer),
            Started::Queued(wait) => wait,
        };
        let mut pending = Pending::new(self, wait, move |answer: Result<R>| {
            _ = answer.map(|answer| self.put_back(shards, |locked| undo(locked, answer)));
        });
        pending.answer().await.transpose()
    }

    /// Returns what a caller took and never received. Nobody is left to hear of a failure.
    pub(crate) fn put_back(&self, shards: Shards, undo: impl FnOnce(&Locked<'_>) -> Result<()>) {
        _ = self.lock_shards(shards, |locked| {
            locked.scope.admit_everything();
            undo(locked)
        });
    }
}

/// A wait that is cancelled when it is dropped. If it was served first, `undo` gets the answer.
struct Pending<'a, R: Send + 'static, U: FnOnce(R)> {
    store: &'a Store,
    wait: Wait<R>,
    undo: Option<U>,
}

impl<'a, R: Send + 'static, U: FnOnce(R)> Pending<'a, R, U> {
    fn new(store: &'a Store, wait: Wait<R>, undo: U) -> Self {
        Self { store, wait, undo: Some(undo) }
    }

    /// Returns `None` after a timeout.
    async fn answer(&mut self) -> Option<R> {
        future::poll_fn(|cx| self.wait.poll(&self.store.keyspace, cx)).await
    }
}

impl<R: Send + 'static, U: FnOnce(R)> Drop for Pending<'_, R, U> {
    fn drop(&mut self) {
        if let Some((answer, undo)) = self.wait.cancel(&self.store.keyspace).zip(self.undo.take()) {
            undo(answer);
        }
    }
}
