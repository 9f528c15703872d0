//! Blocked calls.
//!
//! A waiter is a call that found nothing, kept as a closure. A write that changes one of its keys
//! runs the closure again before unlocking, so waiters are served in order of arrival and nobody
//! can get in between.
//!
//! The closure needs the shards of all its keys. So a shard knows which others its waiters need,
//! and a write locks those too, before it starts. Serving, timing out and cancelling all hold the
//! waiter's shards, which is what makes exactly one of them win.

use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use super::Keyspace;
use super::key::{KeyId, OwnedKey, Shards};
use super::scope::Scope;
use super::sync::Mutex;
use super::sync::thread::{self, Thread};
use super::timers::Timeout;
use crate::clock;
use crate::error::Result;
use crate::kind::Kind;

/// What a waiter waits for.
pub(crate) struct Terms {
    /// A change to any of these gives it another try.
    pub(super) keys: Vec<OwnedKey>,
    /// All that a try may touch.
    pub(super) shards: Shards,
    /// It sleeps on while the changed key holds anything else.
    kind: Kind,
    /// Or else it tries again then, too.
    pub(super) wakes_on_delete: bool,
}

impl Terms {
    pub(crate) fn new<'a>(kind: Kind, keys: impl IntoIterator<Item = KeyId<'a>>) -> Self {
        let mut keys: Vec<_> = keys.into_iter().map(KeyId::to_owned).collect();
        keys.sort_unstable_by(|a, b| (a.hash, &a.name).cmp(&(b.hash, &b.name)));
        keys.dedup();
        let shards = Shards::of(keys.iter().map(OwnedKey::id));
        Self { keys, shards, kind, wakes_on_delete: false }
    }

    /// A try also touches these shards, as a move touches its destination's.
    pub(crate) fn touching(self, shards: Shards) -> Self {
        Self { shards: self.shards | shards, ..self }
    }

    /// It also tries again when a key is deleted or changes type, so that it can fail.
    pub(crate) fn waking_on_delete(self, wakes_on_delete: bool) -> Self {
        Self { wakes_on_delete, ..self }
    }

    pub(crate) fn shards(&self) -> Shards {
        self.shards
    }
}

/// A blocked call, whatever it returns. The methods that change it need its shards held.
pub(super) trait Waiter: Send + Sync {
    fn terms(&self) -> &Terms;

    fn timeout(&self) -> Option<Timeout>;

    /// Tries the call again, and returns whether it has nothing more to wait for.
    fn try_again(&self, scope: &Scope<'_>) -> bool;

    /// Ends the wait, with whatever answer there is. Returns `false` if it had already ended.
    fn end(&self, wakers: &mut Vec<Waker>) -> bool;
}

type Attempt<R> = Box<dyn FnMut(&Scope<'_>) -> Option<R> + Send>;

struct Call<R> {
    terms: Terms,
    timeout: Option<Timeout>,
    /// Apart from `state`, so that polling never waits for a try.
    attempt: Mutex<Attempt<R>>,
    state: Mutex<State<R>>,
}

struct State<R> {
    ended: bool,
    /// The caller has gone, and could not take the locks to say so.
    abandoned: bool,
    answer: Option<R>,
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

    fn end(&self, wakers: &mut Vec<Waker>) -> bool {
        let mut state = self.state.lock();
        wakers.extend(state.waker.take());
        !std::mem::replace(&mut state.ended, true)
    }
}

/// The caller's side of a blocked call. It must be finished, by its answer or by
/// [`Wait::withdraw`].
pub(crate) struct Wait<R> {
    call: Arc<Call<R>>,
    has_timer: bool,
}

impl<R: Send + 'static> Wait<R> {
    fn waiter(&self) -> Arc<dyn Waiter> {
        Arc::clone(&self.call) as _
    }

    pub(crate) fn ticket(&self) -> Ticket<R> {
        Ticket(Arc::clone(&self.call))
    }

    /// Is ready with the answer, or with `None` after a timeout.
    pub(crate) fn poll(&mut self, keyspace: &Keyspace, cx: &Context<'_>) -> Poll<Option<R>> {
        let poll = self.check(cx.waker());
        if poll.is_pending() && !self.has_timer && self.call.timeout.is_some() {
            self.has_timer = true;
            keyspace.start_timing();
        }
        poll
    }

    fn check(&self, waker: &Waker) -> Poll<Option<R>> {
        let mut state = self.call.state.lock();
        if state.ended {
            return Poll::Ready(state.answer.take());
        }
        state.waker = Some(waker.clone());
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
        const GLANCE: Duration = Duration::from_millis(250);

        let waker = thread_waker();
        loop {
            if let Poll::Ready(answer) = self.check(&waker) {
                return answer;
            }
            match self.call.timeout {
                _ if is_over(&waker) => return self.cancel(keyspace),
                None => thread::park(),
                Some(timeout) if timeout.has_passed(&keyspace.clock) => {
                    return self.cancel(keyspace);
                }
                Some(timeout) => {
                    thread::park_timeout(GLANCE.min(timeout.instant - Instant::now()));
                }
            }
        }
    }

    /// Stops waiting. Returns the answer if it had come, and had not been taken.
    fn cancel(&self, keyspace: &Keyspace) -> Option<R> {
        if !self.call.state.lock().ended {
            keyspace.end_wait(&self.waiter());
        }
        self.call.state.lock().answer.take()
    }

    /// Stops waiting, as a destructor must. `undo` gets an answer that had come and was not taken.
    pub(crate) fn withdraw(
        &self,
        keyspace: &Keyspace,
        undo: impl FnOnce(&Arc<Keyspace>, R) + Send + 'static,
    ) {
        {
            let mut state = self.call.state.lock();
            if state.ended && state.answer.is_none() {
                return;
            }
            state.abandoned = true;
        }
        let wait = Self { call: Arc::clone(&self.call), has_timer: self.has_timer };
        keyspace.when_unlocked(move |keyspace| {
            if let Some(answer) = wait.cancel(keyspace) {
                undo(keyspace, answer);
            }
        });
    }
}

/// Lets others than the caller see a blocked call, and end it.
pub(crate) struct Ticket<R>(Arc<Call<R>>);

impl<R: Send + 'static> Ticket<R> {
    pub(crate) fn is_for(&self, wait: &Wait<R>) -> bool {
        Arc::ptr_eq(&self.0, &wait.call)
    }

    pub(crate) fn is_waiting(&self) -> bool {
        !self.0.state.lock().ended
    }

    /// Ends a call that is still waiting, with this answer or as if it had timed out.
    pub(crate) fn interrupt(&self, scope: &Scope<'_>, answer: Option<R>) -> Result<()> {
        scope.check(self.0.terms.shards)?;
        if self.is_waiting() {
            self.0.state.lock().answer = answer;
        }
        scope.dismiss(&(Arc::clone(&self.0) as _))
    }
}

/// A waker that unparks this thread.
pub(super) fn thread_waker() -> Waker {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    Arc::new(Unpark(thread::current())).into()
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
        // A timeout too long to represent never comes.
        let timeout = timeout.and_then(|timeout| {
            let unix_ms = self.now.unix_ms().checked_add(clock::to_ms(timeout)?)?;
            Some(self.keyspace.timers.timeout(Instant::now().checked_add(timeout)?, unix_ms))
        });
        let state = Mutex::new(State { ended: false, abandoned: false, answer: None, waker: None });
        let call = Arc::new(Call { terms, timeout, attempt: Mutex::new(Box::new(attempt)), state });
        let wait = Wait { call, has_timer: false };
        let waiter = wait.waiter();
        for key in waiter.terms().keys.iter().map(OwnedKey::id) {
            self.with_shard(key.shard(), |shard| {
                shard.observers.add_waiter(key, &waiter);
                Ok(())
            })?;
        }
        self.keyspace.timers.add(&waiter);
        Ok(wait)
    }

    /// Takes a waiter out of every queue, and wakes its caller.
    fn dismiss(&self, waiter: &Arc<dyn Waiter>) -> Result<()> {
        if !waiter.end(&mut self.outbox().wakers) {
            return Ok(());
        }
        self.keyspace.timers.remove(waiter);
        waiter.terms().keys.iter().map(OwnedKey::id).try_for_each(|key| {
            self.with_shard(key.shard(), |shard| {
                shard.observers.remove_waiter(key, waiter);
                Ok(())
            })
        })
    }

    /// Serves the waiters of every changed key, and of those that serving them changes.
    pub(super) fn serve_waiters(&self) {
        while let Some(key) = { self.outbox().ready.pop_front() } {
            self.serve_key(key.id()).expect("the shards of a changed key's waiters are held");
        }
    }

    fn serve_key(&self, key: KeyId<'_>) -> Result<()> {
        let mut position = 0;
        loop {
            let kind = self.open(key, |slot| Ok(slot.stored().map(|stored| stored.kind())))?;
            let waiter = match self.shard(key.shard())?.observers.get(key) {
                Some(observed) if kind.is_some() || observed.mourners > 0 => {
                    observed.waiters.get(position).cloned()
                }
                _ => None,
            };
            let Some(waiter) = waiter else { return Ok(()) };
            let terms = waiter.terms();
            let is_wanted = kind == Some(terms.kind) || terms.wakes_on_delete;
            // Only a read holds too few shards, and all it can have done is expire the key.
            if is_wanted && self.check(terms.shards).is_err() {
                self.outbox().stranded.push(key.to_owned());
                position += 1;
            } else if is_wanted && waiter.try_again(self) {
                self.dismiss(&waiter)?;
            } else {
                position += 1;
            }
        }
    }
}

impl Keyspace {
    /// Ends a wait that has timed out or was cancelled, unless it has been served.
    pub(super) fn end_wait(&self, waiter: &Arc<dyn Waiter>) {
        super::or_panic(self.with_scope(waiter.terms().shards, |scope| scope.dismiss(waiter)))
            .expect("the waiter's shards are held");
    }
}
