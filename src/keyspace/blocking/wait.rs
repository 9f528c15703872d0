//! One blocked call, as its caller sees it.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::waiters::{Terms, Undo, Waiter};
use crate::clock::{Instant, Now};
use crate::engine::background;
use crate::engine::sync::{Mutex, thread};
use crate::engine::timers::Timeout;
use crate::engine::wake::thread_waker;
use crate::error::Result;
use crate::keyspace::Keyspace;
use crate::keyspace::access::{Scope, or_panic};

type Attempt<R> = Box<dyn FnMut(&Scope<'_>) -> Option<R> + Send>;

struct Call<R> {
    terms: Terms,
    timeout: Option<Timeout>,
    /// Not under `state`, so that polling never waits for a try.
    attempt: Mutex<Attempt<R>>,
    state: Mutex<State<R>>,
}

struct State<R> {
    ended: bool,
    /// The caller has gone, and could not take the locks to say so.
    abandoned: bool,
    answer: Option<R>,
    /// What gives back all that the answer took.
    undos: Vec<Undo>,
    waker: Option<Waker>,
}

impl<R: Send> Waiter for Call<R> {
    fn terms(&self) -> &Terms {
        &self.terms
    }

    fn timeout(&self) -> Option<Timeout> {
        self.timeout
    }

    fn try_again(&self, scope: &Scope<'_>) -> bool {
        if self.state.lock().abandoned {
            return true;
        }
        let answer = self.attempt.lock()(scope);
        answer.map(|answer| self.state.lock().answer = Some(answer)).is_some()
    }

    fn add_undo(&self, undo: Undo) {
        self.state.lock().undos.push(undo);
    }

    fn end(&self, wakers: &mut Vec<Waker>) {
        let mut state = self.state.lock();
        wakers.extend(state.waker.take());
        state.ended = true;
    }
}

/// The caller's side of a blocked call. It must be finished, by its answer or by
/// [`Wait::withdraw`].
pub(crate) struct Wait<R> {
    call: Arc<Call<R>>,
    id: u64,
    has_timer: bool,
}

impl<R: Send + 'static> Wait<R> {
    /// Later calls have higher ones.
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn handle(&self) -> WaitHandle<R> {
        WaitHandle(Arc::clone(&self.call), self.id)
    }

    /// Is ready with the answer, or with `None` after a timeout.
    pub(crate) fn poll(&mut self, keyspace: &Keyspace, cx: &Context<'_>) -> Poll<Option<R>> {
        let poll = self.check(cx.waker());
        if let Some(timeout) = self.call.timeout.filter(|_| poll.is_pending() && !self.has_timer) {
            self.has_timer = true;
            keyspace.keep_time_until(timeout.instant);
        }
        // With nothing to wake it at its timeout, the future has to keep looking.
        if !background::HAS_TIMER && self.has_timer && poll.is_pending() {
            background::run_due(keyspace);
            cx.waker().wake_by_ref();
        }
        poll
    }

    fn check(&self, waker: &Waker) -> Poll<Option<R>> {
        let mut state = self.call.state.lock();
        if state.ended {
            return Poll::Ready(state.answer.take());
        }
        if !state.waker.as_ref().is_some_and(|known| known.will_wake(waker)) {
            let _old = state.waker.replace(waker.clone());
            // Dropping a waker may drop its task, whose put-back may serve this call.
            drop(state);
        }
        Poll::Pending
    }

    /// Sleeps until the answer comes. Returns `None` after a timeout.
    pub(crate) fn block(&mut self, keyspace: &Keyspace) -> Option<R> {
        self.block_unless(keyspace, |_| false)
    }

    /// Like [`Wait::block`], but also ends when `is_over` says so. That gets this thread's waker.
    pub(super) fn block_unless(
        &mut self,
        keyspace: &Keyspace,
        mut is_over: impl FnMut(&Waker) -> bool,
    ) -> Option<R> {
        /// How often a sleeper looks at a clock that rings no alarm.
        const POLL: Duration = Duration::from_millis(250);

        let waker = thread_waker();
        loop {
            background::run_due(keyspace);
            if let Poll::Ready(answer) = self.check(&waker) {
                return answer;
            }
            match self.call.timeout {
                _ if is_over(&waker) => return self.cancel(keyspace),
                None => thread::park(),
                Some(timeout) if timeout.has_passed(&Now::new(&keyspace.clock)) => {
                    return self.cancel(keyspace);
                }
                Some(timeout) => {
                    thread::park_timeout(POLL.min(timeout.instant - Instant::now()));
                }
            }
        }
    }

    /// Stops waiting. Returns the answer if it had come, and had not been taken.
    fn cancel(&self, keyspace: &Keyspace) -> Option<R> {
        if !self.call.state.lock().ended {
            keyspace.end_wait(self.id, self.call.terms.shards);
        }
        self.call.state.lock().answer.take()
    }

    /// Stops waiting, as a destructor must. An answer that had come and was not taken is undone.
    pub(crate) fn withdraw(&self, keyspace: &Keyspace) {
        let mut state = self.call.state.lock();
        if state.ended && state.answer.is_none() {
            return;
        }
        state.abandoned = true;
        let waker = state.waker.take();
        drop((state, waker));
        let wait = Self { call: Arc::clone(&self.call), ..*self };
        keyspace.when_unlocked(move |keyspace| {
            if wait.cancel(keyspace).is_some() {
                wait.undo(keyspace);
            }
        });
    }

    /// Gives back what the answer took from the store.
    pub(crate) fn undo(&self, keyspace: &Keyspace) {
        let undos = std::mem::take(&mut self.call.state.lock().undos);
        if !undos.is_empty() {
            or_panic(keyspace.with_scope(self.call.terms.shards, |scope| {
                // One fails only if its place is gone, as when a stream's group has been destroyed.
                scope.as_a_put_back(|| undos.into_iter().rev().for_each(|undo| _ = undo(scope)));
            }));
        }
    }
}

/// Lets others than the caller see a blocked call, and end it.
pub(crate) struct WaitHandle<R>(Arc<Call<R>>, u64);

impl<R: Send + 'static> WaitHandle<R> {
    pub(crate) fn is_waiting(&self) -> bool {
        !self.0.state.lock().ended
    }

    #[cfg(feature = "fake")]
    pub(crate) fn has_timeout(&self) -> bool {
        self.0.timeout.is_some()
    }

    #[cfg(feature = "fake")]
    pub(crate) fn terms(&self) -> &Terms {
        &self.0.terms
    }

    /// Gives a call that waits for no key another try, since what it does wait for has changed.
    #[cfg(feature = "fake")]
    pub(crate) fn try_again(&self, scope: &Scope<'_>) -> Result<()> {
        let is_done = self.is_waiting() && self.0.try_again(scope);
        if is_done { scope.remove_waiter(self.1) } else { Ok(()) }
    }

    /// Ends a call that is still waiting, with this answer or as if it had timed out.
    pub(crate) fn interrupt(&self, scope: &Scope<'_>, answer: Option<R>) -> Result<()> {
        scope.check(self.0.terms.shards)?;
        if self.is_waiting() {
            self.0.state.lock().answer = answer;
        }
        scope.remove_waiter(self.1)
    }
}

impl Scope<'_> {
    /// Queues a call that found nothing. `attempt` runs it again, until it has an answer.
    pub(crate) fn wait<R: Send + 'static>(
        &self,
        terms: Terms,
        timeout: Option<Duration>,
        attempt: impl FnMut(&Scope<'_>) -> Option<R> + Send + 'static,
    ) -> Result<Wait<R>> {
        self.check(terms.shards)?;
        let timeout = timeout.and_then(|timeout| Timeout::after(timeout, &self.now));
        let state = Mutex::new(State {
            ended: false,
            abandoned: false,
            answer: None,
            undos: Vec::new(),
            waker: None,
        });
        let call = Arc::new(Call { terms, timeout, attempt: Mutex::new(Box::new(attempt)), state });
        let id = self.add_waiter(Arc::clone(&call) as _)?;
        Ok(Wait { call, id, has_timer: false })
    }
}
