//! Polling futures by hand.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

pub type Waiter<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Polls a future once, which puts it in the queue.
pub fn waiting<'a, T>(future: impl Future<Output = T> + Send + 'a) -> Waiter<'a, T> {
    let mut waiter: Waiter<'a, T> = Box::pin(future);
    assert!(answer(&mut waiter).is_none(), "it did not wait");
    waiter
}

pub fn answer<T>(waiter: &mut Waiter<'_, T>) -> Option<T> {
    match waiter.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(answer) => Some(answer),
        Poll::Pending => None,
    }
}
