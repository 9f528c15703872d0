//! Taking notices to a listener: one at a time, in order, and with no lock held.
//!
//! A call queues its notices while it holds its lock, which fixes their order, and delivers them
//! once it has unlocked. It delivers only its own. If others are ahead, it leaves its own to a
//! background task, so a slow listener delays nobody until the queue reaches its limit.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::time::Duration;

use super::background;
use super::sync::{self, Condvar, Mutex, MutexGuard, Stopwatch};
use super::wake::contain_panic;

/// How many removals the listener's own writes may cause, on account of one call from outside. A
/// listener that adds a key to a full store for each one that goes would otherwise never be done.
const LONGEST_CHAIN: isize = 2000;
/// What each notice of that call adds to [`LONGEST_CHAIN`].
const CHAIN_FOR_EACH: isize = 16;
/// What a notice counts for in the queue, besides its key and value.
const NOTICE_BYTES: usize = 128;
/// A call waits this long for its turn, if no more than so many notices are ahead. With a quick
/// listener, that has nearly every call return with its notices delivered.
const SHORT_WAIT: Duration = Duration::from_millis(1);
const SHORT_QUEUE: u64 = 64;
/// After its own, a call delivers up to so many that came meanwhile from calls that cannot wait.
const MOST_TAKEN_ON: u64 = 2;
/// A sleeper looks again this often, in case the thread that it waits for was lost to a `fork`.
const LONG_WAIT: Duration = Duration::from_secs(1);

/// The notices of one call, and all that the listener raises on their account. It counts how many
/// more of those there may be.
type Chain = Arc<AtomicIsize>;

sync::thread_local! {
    static IS_LISTENING: Cell<bool> = const { Cell::new(false) };
    /// The chain of the notice that this thread is delivering.
    static CHAIN: RefCell<Option<Chain>> = const { RefCell::new(None) };
}

/// Whether this thread is inside any listener.
#[inline]
pub(crate) fn is_listening() -> bool {
    IS_LISTENING.get()
}

/// Whether this thread is inside a listener whose writes may evict nothing more.
#[inline]
pub(crate) fn is_chain_too_long() -> bool {
    is_listening() && current_chain().is_some_and(|chain| chain.load(Relaxed) <= 0)
}

fn current_chain() -> Option<Chain> {
    CHAIN.try_with(|chain| chain.borrow().clone()).ok().flatten()
}

struct Queued<N> {
    notice: N,
    bytes: usize,
    chain: Chain,
    is_from_listener: bool,
    /// The call that raised it cannot wait for its turn.
    is_left: bool,
}

struct State<N> {
    queue: VecDeque<Queued<N>>,
    /// How many notices were ever queued, and how many the listener has finished with.
    queued: u64,
    delivered: u64,
    /// The same in bytes.
    queued_bytes: u64,
    delivered_bytes: u64,
    /// The `delivered_bytes` that the last call to find the queue full is waiting for.
    awaited_bytes: u64,
    /// Set while a thread is delivering, to the [`background::forks`] at the time: in the child of
    /// a `fork`, that thread is gone.
    turn: Option<u32>,
    sleepers: usize,
}

impl<N> State<N> {
    fn is_turn_free(&self) -> bool {
        self.turn != Some(background::forks())
    }
}

/// What one call has queued.
pub(crate) struct Receipt {
    chain: Chain,
    /// Its notices are delivered once so many are.
    end: u64,
    count: u64,
    bytes: u64,
}

/// How a call takes part in delivering.
pub(crate) struct Delivery<'a, N> {
    pub(crate) listener: &'a dyn Fn(N),
    /// Has a background task call [`Notices::deliver_for`]. Without one, whoever is delivering goes
    /// on until the queue is empty.
    pub(crate) background: Option<&'a dyn Fn()>,
    /// `false` if the caller holds a lock that the listener may be waiting for.
    pub(crate) may_wait: bool,
    /// Past this many bytes in the queue, a call that adds some waits until as many have left.
    pub(crate) most_bytes: usize,
}

impl<N> Delivery<'_, N> {
    fn background(&self) -> Option<&dyn Fn()> {
        self.background.filter(|_| background::HAS_THREADS)
    }
}

/// The queue of one listener.
pub(crate) struct Notices<N> {
    state: Mutex<State<N>>,
    progress: Condvar,
}

impl<N> Notices<N> {
    pub(crate) fn new() -> Self {
        let state = State {
            queue: VecDeque::new(),
            queued: 0,
            delivered: 0,
            queued_bytes: 0,
            delivered_bytes: 0,
            awaited_bytes: 0,
            turn: None,
            sleepers: 0,
        };
        Self { state: Mutex::new(state), progress: Condvar::new() }
    }

    /// Queues a call's notices, each with its size in bytes. This may be done under any lock, and
    /// must be followed by one of the ways to deliver. `may_wait` is as in [`Delivery`].
    pub(crate) fn push(
        &self,
        notices: impl ExactSizeIterator<Item = (N, usize)>,
        may_wait: bool,
    ) -> Receipt {
        let count = notices.len();
        let inherited =
            current_chain().inspect(|chain| _ = chain.fetch_sub(count as isize, Relaxed));
        let is_from_listener = inherited.is_some();
        let is_left = is_from_listener || !may_wait;
        let chain = inherited.unwrap_or_else(|| {
            Arc::new(AtomicIsize::new(LONGEST_CHAIN + CHAIN_FOR_EACH * count as isize))
        });
        let mut state = self.state.lock();
        let start = state.queued_bytes;
        for (notice, bytes) in notices {
            let bytes = bytes.saturating_add(NOTICE_BYTES);
            state.queue.push_back(Queued {
                notice,
                bytes,
                chain: chain.clone(),
                is_from_listener,
                is_left,
            });
            state.queued_bytes += bytes as u64;
        }
        state.queued += count as u64;
        Receipt { chain, end: state.queued, count: count as u64, bytes: state.queued_bytes - start }
    }

    /// Delivers a call's own notices if their turn comes soon.
    pub(crate) fn deliver_own(&self, receipt: &Receipt, how: &Delivery<'_, N>) {
        let is_own = |state: &State<N>, next: &Queued<N>| {
            Arc::ptr_eq(&next.chain, &receipt.chain)
                || next.is_left
                    && (receipt.end..receipt.end + MOST_TAKEN_ON).contains(&state.delivered)
        };
        let (mut state, mut waited) = (self.deliver(self.state.lock(), how, &is_own), None);
        while how.background().is_some()
            && may_wait(how)
            && (1..=receipt.count + SHORT_QUEUE)
                .contains(&receipt.end.saturating_sub(state.delivered))
            && !waited.get_or_insert_with(Stopwatch::start).has_passed(SHORT_WAIT)
        {
            state = self.deliver(self.sleep(state, SHORT_WAIT), how, &is_own);
        }
        self.keep_within_limit(state, receipt, how);
    }

    /// Leaves a call's notices to the background.
    pub(crate) fn deliver_later(&self, receipt: &Receipt, how: &Delivery<'_, N>) {
        let state = self.deliver(self.state.lock(), how, &|_, _| false);
        self.keep_within_limit(state, receipt, how);
    }

    /// Returns once all that has been queued so far is delivered, by this thread or another.
    pub(crate) fn deliver_all(&self, how: &Delivery<'_, N>) {
        let state = self.state.lock();
        let end = state.queued;
        let is_wanted =
            |state: &State<N>, next: &Queued<N>| state.delivered < end || next.is_from_listener;
        let mut state = self.deliver(state, how, &is_wanted);
        while state.delivered < end
            && !(state.queue.is_empty() && state.is_turn_free())
            && may_wait(how)
        {
            state = self.deliver(self.sleep(state, LONG_WAIT), how, &is_wanted);
        }
    }

    /// The background task's work: delivers for about `time`, and asks for more if there is more.
    pub(crate) fn deliver_for(&self, time: Duration, how: &Delivery<'_, N>) {
        let (started, state) = (Stopwatch::start(), self.state.lock());
        let first = state.delivered;
        drop(self.deliver(state, how, &|state, _| {
            state.delivered == first || !started.has_passed(time)
        }));
    }

    fn keep_within_limit<'a>(
        &'a self,
        mut state: MutexGuard<'a, State<N>>,
        receipt: &Receipt,
        how: &Delivery<'_, N>,
    ) {
        let is_full = |state: &State<N>| {
            state.queued_bytes - state.delivered_bytes > how.most_bytes as u64
                && !state.queue.is_empty()
        };
        if !is_full(&state) {
            return;
        }
        // Each waits for bytes of its own, after those that the others wait for.
        let awaited = state.awaited_bytes.max(state.delivered_bytes) + receipt.bytes;
        state.awaited_bytes = awaited.min(state.queued_bytes);
        let must_wait = |state: &State<N>| is_full(state) && state.delivered_bytes < awaited;
        while must_wait(&state) && may_wait(how) {
            state = match state.is_turn_free() {
                true => self.deliver(state, how, &|state, _| must_wait(state)),
                false => self.sleep(state, LONG_WAIT),
            };
        }
    }

    /// Unless another thread is delivering, delivers from the front for as long as `is_wanted`.
    fn deliver<'a>(
        &'a self,
        mut state: MutexGuard<'a, State<N>>,
        how: &Delivery<'_, N>,
        is_wanted: &dyn Fn(&State<N>, &Queued<N>) -> bool,
    ) -> MutexGuard<'a, State<N>> {
        if !state.is_turn_free() {
            return state;
        }
        state.turn = Some(background::forks());
        while state
            .queue
            .front()
            .is_some_and(|next| how.background().is_none() || is_wanted(&state, next))
            && let Some(Queued { notice, bytes, chain, .. }) = state.queue.pop_front()
        {
            drop(state);
            listen(chain, || (how.listener)(notice));
            state = self.state.lock();
            state.delivered += 1;
            state.delivered_bytes += bytes as u64;
            if state.sleepers > 0 {
                self.progress.notify_all();
            }
        }
        state.turn = None;
        match how.background() {
            Some(background) if !state.queue.is_empty() => background(),
            _ => state.queue.shrink_to(64),
        }
        state
    }

    fn sleep<'a>(
        &self,
        mut state: MutexGuard<'a, State<N>>,
        limit: Duration,
    ) -> MutexGuard<'a, State<N>> {
        state.sleepers += 1;
        let (mut state, _) = sync::wait_for(&self.progress, state, limit);
        state.sleepers -= 1;
        state
    }
}

/// A listener never waits for its turn: the thread that has it may be itself, or waiting for it.
fn may_wait<N>(how: &Delivery<'_, N>) -> bool {
    how.may_wait && !is_listening()
}

fn listen(chain: Chain, listener: impl FnOnce()) {
    let was_listening = IS_LISTENING.replace(true);
    let outer = CHAIN.try_with(|current| current.replace(Some(chain))).ok().flatten();
    contain_panic(listener);
    _ = CHAIN.try_with(|current| current.replace(outer));
    IS_LISTENING.set(was_listening);
}
