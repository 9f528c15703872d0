//! Calls that wait for something to take, on a thread or in a future.

use std::future;
use std::time::Duration;

use super::source::Access;
use super::{KeyRef, Locked, Store};
use crate::error::Result;
use crate::keyspace::{Keyspace, OwnedKey, Scope, Terms, Wait};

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
        match self.start(terms.never_cancelled(), timeout, attempt)? {
            Started::Answered(answer) => Ok(answer),
            Started::Queued(mut wait) => wait.block(&self.keyspace).transpose(),
        }
    }

    /// Like [`Store::block`], as a future. If that is dropped after it was served, the try is
    /// undone: see [`Scope::on_cancel`].
    pub(crate) async fn block_async<R: Send + 'static>(
        &self,
        terms: Terms,
        timeout: Option<Duration>,
        attempt: impl FnMut(&Locked<'_>) -> Result<Option<R>> + Send + 'static,
    ) -> Result<Option<R>> {
        let mut guard = match self.start(terms, timeout, attempt)? {
            Started::Answered(answer) => return Ok(answer),
            Started::Queued(wait) => WithdrawOnDrop { keyspace: &self.keyspace, wait },
        };
        future::poll_fn(|cx| guard.wait.poll(&self.keyspace, cx)).await.transpose()
    }
}

struct WithdrawOnDrop<'a, R: Send + 'static> {
    keyspace: &'a Keyspace,
    wait: Wait<R>,
}

impl<R: Send + 'static> Drop for WithdrawOnDrop<'_, R> {
    fn drop(&mut self) {
        self.wait.withdraw(self.keyspace);
    }
}
