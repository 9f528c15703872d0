//! [`Transaction`]: reading some keys and writing them, as if nobody else did meanwhile.

use std::ops::Deref;
use std::sync::Arc;
use std::{fmt, mem};

use parking_lot::Mutex;

use super::{Batch, Client};
use crate::client::protocol::{Command, Raw, names};
use crate::client::transport::Lease;
use crate::error::{Error, Result};
use crate::value::Value;

/// Each round of conflicts has a winner, so only a crowd of this size, or work that changes its own
/// watched keys, uses these up.
const MAX_TRIES: u32 = 1000;

/// One try of a [`Client::transaction`]. It derefs to a [`Client`] whose reads can be awaited, and
/// whose writes must be passed to [`commit`](Self::commit).
pub struct Transaction {
    reader: Client,
    watch: Arc<Watch>,
}

/// What a try shares with the loop that makes it.
struct Watch {
    client: Client,
    keys: Arc<[Value]>,
    state: Mutex<State>,
}

enum State {
    Watching(Lease),
    Committed,
    Conflicted,
}

impl Client {
    /// Runs `work`, which reads `keys` and then [commits](Transaction::commit) some writes. If
    /// another call changes one of the keys in between, the writes are not made, and `work` runs
    /// again. This takes the place of [`Store::with_locked`](crate::Store::with_locked).
    ///
    /// `work` should have no other effect, since it may run many times. If it returns without a
    /// commit, its reads are still checked to have shown one instant.
    ///
    /// # Errors
    ///
    /// Whatever `work` returns, and [`Error::Conflict`] after 1,000 tries. On a cluster,
    /// [`Error::CrossSlot`] unless all the keys, watched or written, have the same `{tag}`. For an
    /// error type of your own, use [`try_transaction`](Self::try_transaction).
    ///
    /// # Examples
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> keyloft::Result<()> {
    /// # let db = keyloft::Client::from(keyloft::Store::new());
    /// # db.string("{bank}:mina").set(30).await?;
    /// let paid = db.transaction(["{bank}:mina"], |tx| async move {
    ///     let (from, to) = (tx.string("{bank}:mina").of::<i64>(), tx.string("{bank}:ola"));
    ///     if from.get().await? < Some(25) {
    ///         return Ok(false);
    ///     }
    ///     tx.commit((from.incr_by(-25), to.incr_by(25))).await?;
    ///     Ok(true)
    /// });
    /// assert!(paid.await?);
    /// # Ok(())
    /// # }
    /// ```
    #[doc(alias = "WATCH", alias = "with_locked")]
    pub fn transaction<R, F: Future<Output = Result<R>>>(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        work: impl FnMut(Transaction) -> F,
    ) -> impl Future<Output = Result<R>> {
        self.try_transaction(keys, work)
    }

    /// Like [`transaction`](Self::transaction), with an error type of your own.
    ///
    /// # Errors
    ///
    /// As for `transaction`.
    #[doc(alias = "try_with_locked")]
    pub fn try_transaction<R, E: From<Error>, F: Future<Output = Result<R, E>>>(
        &self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
        mut work: impl FnMut(Transaction) -> F,
    ) -> impl Future<Output = Result<R, E>> {
        let keys: Arc<[Value]> = names(keys).into();
        async move {
            if keys.is_empty() {
                return Err(Error::InvalidArgument("with no key to watch, use atomically").into());
            }
            for tries in 0..MAX_TRIES {
                let state = Mutex::new(State::Watching(self.backend.watch(&keys).await?));
                let watch =
                    Arc::new(Watch { client: self.clone(), keys: Arc::clone(&keys), state });
                let reader = Client { only_reads: true, ..self.clone() };
                let result = work(Transaction { reader, watch: Arc::clone(&watch) }).await;
                if watch.held().await? {
                    return result;
                }
                self.backend.pause_after_conflict(tries).await;
            }
            Err(Error::Conflict.into())
        }
    }
}

impl Transaction {
    /// Makes `calls` at one instant, unless a watched key has changed, and returns their results.
    /// A transaction commits at most once.
    ///
    /// # Errors
    ///
    /// [`Error::Conflict`] if a key has changed: pass it on with `?`, and the work runs again.
    /// Otherwise as for [`Client::atomically`].
    pub fn commit<R: 'static, B: Batch<R>>(
        &self,
        calls: B,
    ) -> impl Future<Output = Result<R>> + Send + use<'_, R, B> {
        let queued = self.watch.client.queue(calls);
        async move {
            let (commands, read) = queued?;
            read(&mut self.watch.commit(&commands).await?.into_iter())
        }
    }
}

impl Watch {
    async fn commit(&self, commands: &[Command]) -> Result<Vec<Result<Raw>>> {
        let state = mem::replace(&mut *self.state.lock(), State::Committed);
        let outcomes = match state {
            State::Watching(lease) => {
                self.client.backend.run_atomically(commands, Some((lease, &self.keys))).await
            }
            State::Conflicted => Err(Error::Conflict),
            State::Committed => Err(Error::InvalidArgument("a transaction commits only once")),
        };
        if let Err(Error::Conflict) = outcomes {
            *self.state.lock() = State::Conflicted;
        }
        outcomes
    }

    /// Whether the keys stayed as they were until the commit, or until now if there was none.
    async fn held(&self) -> Result<bool> {
        if matches!(*self.state.lock(), State::Committed) {
            return Ok(true);
        }
        match self.commit(&[]).await {
            Err(Error::Conflict) => Ok(false),
            other => other.and(Ok(true)),
        }
    }
}

impl Deref for Transaction {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.reader
    }
}

impl fmt::Debug for Transaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transaction").field("keys", &self.watch.keys).finish_non_exhaustive()
    }
}
