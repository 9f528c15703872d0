//! Calls that wait for something to take, on a thread or in a future.

use std::future;
use std::sync::Arc;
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

/// Puts back what a waiter took, if its caller goes away without it.
pub(crate) trait Undo<R>: FnOnce(&Locked<'_>, R) -> Result<()> + Send + 'static {}

impl<R, F: FnOnce(&Locked<'_>, R) -> Result<()> + Send + 'static> Undo<R> for F {}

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
        undo: impl FnOnce(&Locked<'_>, R) -> Result<()> + Send + 'static,
    ) -> Result<Option<R>> {
        let shards = terms.shards();
        let wait = match self.start(terms, timeout, attempt)? {
            Started::Answered(answer) => return Ok(answer),
            Started::Queued(wait) => wait,
        };
        let mut pending = Pending { store: self, wait, shards, undo: Some(undo) };
        future::poll_fn(|cx| pending.wait.poll(&self.keyspace, cx)).await.transpose()
    }

    /// Cancels a wait, and returns what its caller took and never received.
    pub(crate) fn withdraw<R: Send + 'static>(
        &self,
        wait: &Wait<R>,
        shards: Shards,
        undo: impl Undo<R>,
    ) {
        let db = self.db;
        wait.withdraw(&self.keyspace, move |keyspace, answer| {
            Self { keyspace: Arc::clone(keyspace), db }.put_back(shards, answer, undo);
        });
    }

    /// Returns what a caller took and never received.
    pub(crate) fn put_back<R>(&self, shards: Shards, answer: R, undo: impl Undo<R>) {
        // This fails only if the key now holds another type, and nobody is left to hear of it.
        _ = self.lock_shards(shards, |locked| locked.scope.as_a_return(|| undo(locked, answer)));
    }
}

/// A wait that is cancelled when it is dropped. If it was served first, `undo` gets the answer.
struct Pending<'a, R: Send + 'static, U: Undo<R>> {
    store: &'a Store,
    wait: Wait<Result<R>>,
    shards: Shards,
    undo: Option<U>,
}

impl<R: Send + 'static, U: Undo<R>> Drop for Pending<'_, R, U> {
    fn drop(&mut self) {
        if let Some(undo) = self.undo.take() {
            let undo = |locked: &Locked<'_>, answer: Result<R>| undo(locked, answer?);
            self.store.withdraw(&self.wait, self.shards, undo);
        }
    }
}
