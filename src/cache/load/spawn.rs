//! Running a load in a task of its own, on any runtime, and waiting for it.

use std::fmt;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use crate::engine::sync::{Mutex, thread};
use crate::engine::wake::thread_waker;

/// A load that a [`LoadingCache`](crate::cache::LoadingCache) wants run to its end.
///
/// Give it to your runtime's `spawn`.
#[must_use = "a load does nothing until it is spawned"]
pub struct LoadTask(Pin<Box<dyn Future<Output = ()> + Send>>);

impl Future for LoadTask {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().poll(cx)
    }
}

impl fmt::Debug for LoadTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LoadTask").finish_non_exhaustive()
    }
}

struct Ending<T> {
    has_ended: bool,
    output: Option<T>,
    waker: Option<Waker>,
}

/// Hands over a task's output, or the lack of one, when it is dropped.
struct Sender<T> {
    ending: Arc<Mutex<Ending<T>>>,
    output: Option<T>,
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        let mut ending = self.ending.lock();
        (ending.has_ended, ending.output) = (true, self.output.take());
        let waker = ending.waker.take();
        drop(ending);
        waker.into_iter().for_each(Waker::wake);
    }
}

/// Returns a task for `work`, and a future of its output. That is `None` if the task panics or is
/// dropped. The task goes on if the future is dropped.
pub(in crate::cache) fn task<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
    work: F,
) -> (LoadTask, impl Future<Output = Option<T>> + use<T, F>) {
    let ending = Arc::new(Mutex::new(Ending { has_ended: false, output: None, waker: None }));
    let sender = Sender { ending: Arc::clone(&ending), output: None };
    let task = LoadTask(Box::pin(async move {
        let mut sender = sender;
        sender.output = Some(work.await);
        drop(sender);
    }));
    let output = poll_fn(move |cx| {
        let mut waker = Some(cx.waker().clone());
        let mut ending = ending.lock();
        std::mem::swap(&mut ending.waker, &mut waker);
        if ending.has_ended { Poll::Ready(ending.output.take()) } else { Poll::Pending }
    });
    (task, output)
}

/// Runs a future on this thread.
pub(in crate::cache) fn block_on<F: Future>(future: F) -> F::Output {
    let (mut future, waker) = (pin!(future), thread_waker());
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}
