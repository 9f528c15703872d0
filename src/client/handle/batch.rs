//! Sending calls together.

use super::call::Reader;
use super::{Batch, Client};
use crate::client::protocol::Command;
use crate::client::transport::lost_write;
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;

impl Client {
    /// Makes several calls in one round trip, and returns their results in the same shape.
    ///
    /// Calls on one key run in order, but other clients' may come between them. On a cluster the
    /// keys may be in any slots. The calls run on this client, whichever made their handles.
    ///
    /// # Errors
    ///
    /// Any [`Error::ReplyLost`], or else that of the first call that failed. **The others have
    /// still been made**: wrap a call in [`Fallible`] to get its own result. If an argument cannot
    /// be encoded, nothing is sent.
    ///
    /// # Examples
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> keyloft::Result<()> {
    /// # let db = keyloft::Client::from(keyloft::Store::new());
    /// let visits = Vec::from_iter(["a", "b", "a"].map(|page| db.string(page).incr_by(1)));
    /// let (counts, len) = db.pipeline((visits, db.list("log").push_back("hit"))).await?;
    /// assert_eq!((counts, len), (vec![1, 1, 2], 1));
    /// # Ok(())
    /// # }
    /// ```
    pub fn pipeline<R: 'static, B: Batch<R>>(
        &self,
        calls: B,
    ) -> impl Future<Output = Result<R>> + Send + use<'_, R, B> {
        let queued = self.queue(calls);
        async move {
            let (commands, read) = queued?;
            let outcomes = self.backend.run_all(&commands).await;
            let lost = lost_write(&outcomes);
            read(&mut outcomes.into_iter()).map_err(|error| lost.unwrap_or(error))
        }
    }

    /// Like [`pipeline`](Self::pipeline), but no other client's call comes between them. To write
    /// what depends on a read, use a [`transaction`](Self::transaction).
    ///
    /// # Errors
    ///
    /// As for `pipeline`: nothing is rolled back. On a cluster, [`Error::CrossSlot`] unless all
    /// the keys have the same `{tag}`.
    #[doc(alias = "MULTI", alias = "EXEC")]
    pub fn atomically<R: 'static, B: Batch<R>>(
        &self,
        calls: B,
    ) -> impl Future<Output = Result<R>> + Send + use<'_, R, B> {
        let queued = self.queue(calls);
        async move {
            let (commands, read) = queued?;
            read(&mut self.backend.run_atomically(&commands, None).await?.into_iter())
        }
    }

    pub(super) fn queue<R: 'static>(
        &self,
        calls: impl Batch<R>,
    ) -> Result<(Vec<Command>, Reader<R>)> {
        let mut commands = Vec::new();
        let read = calls.queue(&mut commands);
        commands.iter_mut().try_for_each(|command| self.admit(command))?;
        Ok((commands, read))
    }
}

/// In a batch, gives the `Result` of what it wraps, so that an error there hides no other result.
///
/// # Examples
///
/// ```
/// use keyloft::client::Fallible;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> keyloft::Result<()> {
/// # let db = keyloft::Client::from(keyloft::Store::new());
/// let name = db.string("name");
/// let calls = (name.set("ola"), Fallible(name.incr_by(1)), name.len());
/// let ((), sum, len) = db.pipeline(calls).await?;
/// assert_eq!((sum, len), (Err(keyloft::Error::NotAnInteger), 3));
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Fallible<B>(pub B);

impl<R: 'static, B: Batch<R>> Batch<Result<R>> for Fallible<B> {
    fn queue(self, commands: &mut Vec<Command>) -> Reader<Result<R>> {
        let read = self.0.queue(commands);
        Box::new(|outcomes| Ok(read(outcomes)))
    }
}

impl<R: 'static, B: Batch<R>> Batch<Vec<R>> for Vec<B> {
    fn queue(self, commands: &mut Vec<Command>) -> Reader<Vec<R>> {
        let readers: Vec<_> = self.into_iter().map(|batch| batch.queue(commands)).collect();
        // Each takes its outcomes even after an error, or the next would get the wrong ones.
        Box::new(|outcomes| {
            let results: Vec<_> = readers.into_iter().map(|read| read(outcomes)).collect();
            results.into_iter().collect()
        })
    }
}

/// Implements [`Batch`] for a tuple of this length, and for each that is shorter.
macro_rules! tuples {
    () => {};
    ($first:ident $first_result:ident $($batch:ident $result:ident)*) => {
        tuples!(@one $first $first_result $($batch $result)*);
        tuples!($($batch $result)*);
    };
    (@one $($batch:ident $result:ident)*) => {
        #[expect(non_snake_case, reason = "each value is named after its type")]
        impl<$($result: 'static, $batch: Batch<$result>),*> Batch<($($result,)*)>
            for ($($batch,)*)
        {
            fn queue(self, commands: &mut Vec<Command>) -> Reader<($($result,)*)> {
                let ($($batch,)*) = self;
                $(let $batch = $batch.queue(commands);)*
                Box::new(|outcomes| {
                    $(let $result = $batch(outcomes);)*
                    Ok(($($result?,)*))
                })
            }
        }
    };
}

tuples!(A RA B RB C RC D RD E RE F RF G RG H RH I RI J RJ K RK L RL);
