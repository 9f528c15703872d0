//! [`Call`]: what a method returns, to await or to send with others.

use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;

use super::Client;
use crate::client::protocol::{Command, Decoder, Raw, Request};
use crate::error::Result;

/// One call, which has yet to be made. Await it, or pass it to [`Client::pipeline`],
/// [`Client::atomically`] or [`Transaction::commit`](super::Transaction::commit).
///
/// It holds its arguments, and does not borrow the handle that made it. It is `Send` if they are.
#[must_use = "a call does nothing until it is awaited"]
pub trait Call<R>: Future<Output = Result<R>> + Batch<R> + Unpin {}

/// Calls that go together, and give an `R`: one [`Call`], a tuple of up to twelve batches, or a
/// `Vec` of them. See [`Client::pipeline`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a batch of calls",
    note = "pass a call without awaiting it, or a tuple or a `Vec` of calls",
    note = "a method that waits, such as `pop_front_async`, cannot be in a batch"
)]
pub trait Batch<R> {
    /// Adds its commands, and returns how to read their outcomes.
    #[doc(hidden)]
    fn queue(self, commands: &mut Vec<Command>) -> Reader<R>
    where
        R: 'static;
}

/// Takes the outcomes of a batch's commands, and makes its result.
pub(super) type Reader<R> = Box<dyn FnOnce(&mut Outcomes) -> Result<R> + Send>;

pub(super) type Outcomes = std::vec::IntoIter<Result<Raw>>;

/// What comes of a call's arguments.
#[expect(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub(super) enum Step<R> {
    /// It ran on a store's handle.
    Done(Result<R>),
    Send(Client, Request<R>),
}

/// Whether a call is being made alone. Only then can it go straight to a store's handle.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Company {
    Alone,
    InBatch,
}

/// The one implementation of [`Call`].
pub(super) enum Lazy<R, F> {
    Unmade(F),
    Sent(BoxFuture<'static, Result<Raw>>, Decoder<R>),
    Finished,
}

impl<R, F: FnOnce(Company) -> Step<R>> Lazy<R, F> {
    #[inline]
    pub(super) fn new(make: F) -> Self {
        Self::Unmade(make)
    }
}

impl<R, F: FnOnce(Company) -> Step<R>> Call<R> for Lazy<R, F> {}

// Nothing points into it.
impl<R, F> Unpin for Lazy<R, F> {}

impl<R, F: FnOnce(Company) -> Step<R>> Future for Lazy<R, F> {
    type Output = Result<R>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<R>> {
        let (mut outcome, decode) = match mem::replace(&mut *self, Self::Finished) {
            Self::Unmade(make) => match make(Company::Alone) {
                Step::Done(result) => return Poll::Ready(result),
                Step::Send(client, request) => (client.run(request.command), request.decode),
            },
            Self::Sent(outcome, decode) => (outcome, decode),
            Self::Finished => panic!("a call was polled after it had finished"),
        };
        match outcome.as_mut().poll(cx) {
            Poll::Ready(outcome) => Poll::Ready(decode(outcome)),
            Poll::Pending => {
                *self = Self::Sent(outcome, decode);
                Poll::Pending
            }
        }
    }
}

impl<R, F: FnOnce(Company) -> Step<R>> Batch<R> for Lazy<R, F> {
    fn queue(self, commands: &mut Vec<Command>) -> Reader<R>
    where
        R: 'static,
    {
        let Self::Unmade(make) = self else { panic!("a call was polled, and then put in a batch") };
        let Step::Send(_, Request { command, decode }) = make(Company::InBatch) else {
            unreachable!("only a call that is alone runs at once")
        };
        commands.push(command);
        Box::new(|outcomes| decode(outcomes.next().expect("each command has an outcome")))
    }
}
