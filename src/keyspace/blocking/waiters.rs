//! Serving blocked calls, and timing them out.
//!
//! A waiter is a call that found nothing, kept as a closure. A write that changes one of its keys
//! runs the closure again before unlocking, so waiters are served in order of arrival and nobody
//! can get in between.
//!
//! The closure needs the shards of all its keys. So a shard knows which others its waiters need,
//! and a write locks those too, before it starts. Serving, timing out and cancelling all hold the
//! waiter's shards, which is what makes exactly one of them win.
//!
//! A future may be dropped after it was served. So a try that takes something says how to give it
//! back, with [`Scope::on_cancel`].

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::{Arc, Weak};
use std::task::Waker;

use super::ledger::Ledgers;
use super::reminders::Reminders;
use crate::clock::{Instant, Now};
use crate::engine::background::{self, Task};
use crate::engine::sync::Mutex;
use crate::engine::timers::{Timeout, Timers};
use crate::error::Result;
use crate::keyspace::Keyspace;
use crate::keyspace::access::{Scope, or_panic};
use crate::keyspace::key::{KeyId, OwnedKey, Shards};
use crate::keyspace::notify::{Queue, QueuedWaiter};
use crate::kind::Kind;
use crate::value::Value;

/// What a waiter waits for.
pub(crate) struct Terms {
    /// A change to any of these gives it another try.
    keys: Vec<OwnedKey>,
    /// All that a try may touch.
    pub(super) shards: Shards,
    queue: Queue,
    /// Whether the caller can go away without its answer.
    is_cancellable: bool,
}

/// Gives back something that a try took.
pub(super) type Undo = Box<dyn FnOnce(&Scope<'_>) -> Result<()> + Send>;

impl Terms {
    /// It tries again when one of `keys` changes, if that then holds a `kind`.
    pub(crate) fn new<'a>(kind: Kind, keys: impl IntoIterator<Item = KeyId<'a>>) -> Self {
        let mut keys: Vec<_> = keys.into_iter().map(KeyId::to_owned).collect();
        keys.sort_unstable_by(|a, b| (a.hash, &a.name).cmp(&(b.hash, &b.name)));
        keys.dedup();
        let shards = Shards::of(keys.iter().map(OwnedKey::id));
        let queue = Queue { kind: kind as u8, wakes_on_delete: false, wanted: None };
        Self { keys, shards, queue, is_cancellable: true }
    }

    /// A try also touches these shards, as a move touches its destination's.
    pub(crate) fn touching(self, shards: Shards) -> Self {
        Self { shards: self.shards | shards, ..self }
    }

    /// It also tries again when a key is deleted or changes type, so that it can fail.
    pub(crate) fn waking_on_delete(self, wakes_on_delete: bool) -> Self {
        Self { queue: Queue { wakes_on_delete, ..self.queue }, ..self }
    }

    /// Names what it waits for. Once one waiter finds nothing, no other that gave this name tries.
    pub(crate) fn competing_for(self, wanted: Value) -> Self {
        Self { queue: Queue { wanted: Some(wanted), ..self.queue }, ..self }
    }

    /// The caller is a thread that stays for its answer, so no try is ever undone.
    pub(crate) fn never_cancelled(self) -> Self {
        Self { is_cancellable: false, ..self }
    }

    pub(crate) fn shards(&self) -> Shards {
        self.shards
    }

    pub(crate) fn keys(&self) -> Vec<Value> {
        self.keys.iter().map(|key| key.name.clone()).collect()
    }

    fn queued(&self, id: u64) -> QueuedWaiter<'_> {
        QueuedWaiter { id, shards: self.shards, queue: &self.queue }
    }
}

/// A blocked call, whatever it returns. The methods that change it need its shards held.
pub(super) trait Waiter: Send + Sync {
    fn terms(&self) -> &Terms;

    fn timeout(&self) -> Option<Timeout>;

    /// Tries the call again, and returns whether it has nothing more to wait for.
    fn try_again(&self, scope: &Scope<'_>) -> bool;

    fn add_undo(&self, undo: Undo);

    /// Ends the wait, with whatever answer there is.
    fn end(&self, wakers: &mut Vec<Waker>);
}

/// A store's blocked calls. The shards have only their ids.
pub(super) struct Waiters {
    state: Mutex<State>,
    pub(super) reminders: Reminders,
    pub(super) ledgers: Ledgers,
    task: Task,
}

#[derive(Default)]
struct State {
    by_id: BTreeMap<u64, Arc<dyn Waiter>>,
    last_id: u64,
    timers: Timers,
}

impl Waiters {
    fn new(keyspace: &Weak<Keyspace>) -> Self {
        let task =
            Keyspace::task(keyspace, |keyspace| keyspace.fire_timers().map(next_look)).awaited();
        Self {
            state: Mutex::default(),
            reminders: Reminders::default(),
            ledgers: Ledgers::default(),
            task,
        }
    }

    fn get(&self, id: u64) -> Arc<dyn Waiter> {
        Arc::clone(&self.state.lock().by_id[&id])
    }
}

/// A clock that rings no alarm may reach a timeout before real time does.
fn next_look(due: Instant) -> Instant {
    background::next_look(due.saturating_duration_since(Instant::now()))
}

impl Scope<'_> {
    /// Puts a waiter in the queues of its keys, and returns its id.
    pub(super) fn add_waiter(&self, waiter: Arc<dyn Waiter>) -> Result<u64> {
        let mut state = self.keyspace.waiters().state.lock();
        state.last_id += 1;
        let (id, terms) = (state.last_id, waiter.terms());
        state.by_id.insert(id, Arc::clone(&waiter));
        if let Some(timeout) = waiter.timeout() {
            state.timers.add(id, timeout);
        }
        drop(state);
        for key in terms.keys.iter().map(OwnedKey::id) {
            self.with_shard(key.shard(), |shard| {
                shard.observers.add_waiter(key, terms.queued(id));
                Ok(())
            })?;
        }
        Ok(id)
    }

    /// Takes a waiter out of every queue and wakes its caller, unless that has been done.
    pub(super) fn remove_waiter(&self, id: u64) -> Result<()> {
        let mut state = self.keyspace.waiters().state.lock();
        let Some(waiter) = state.by_id.remove(&id) else { return Ok(()) };
        if let Some(timeout) = waiter.timeout() {
            state.timers.remove(id, timeout);
        }
        drop(state);
        waiter.end(&mut self.outbox().wakers);
        let terms = waiter.terms();
        terms.keys.iter().map(OwnedKey::id).try_for_each(|key| {
            self.with_shard(key.shard(), |shard| {
                shard.observers.remove_waiter(key, terms.queued(id));
                if terms.queue.kind == Kind::Stream as u8 && !shard.observers.has_waiters(key) {
                    self.keyspace.waiters().reminders.remove(key);
                }
                Ok(())
            })
        })
    }

    /// Serves the waiters of every changed key, and of those that serving them changes.
    pub(in crate::keyspace) fn serve_waiters(&self) {
        while let Some(key) = { self.outbox().ready.pop_front() } {
            self.serve_key(key.id()).expect("the shards of a changed key's waiters are held");
        }
    }

    /// Tries the key's waiters in order of arrival, and skips any queue that has nothing to gain.
    fn serve_key(&self, key: KeyId<'_>) -> Result<()> {
        let mut heads: BinaryHeap<_> =
            self.shard(key.shard())?.observers.first_waiters(key).map(Reverse).collect();
        while let Some(Reverse(id)) = heads.pop() {
            let kind = self.open(key, |slot| Ok(slot.stored().map(|it| it.kind() as u8)))?;
            let waiter = self.keyspace.waiters().get(id);
            let Terms { shards, queue, is_cancellable, .. } = waiter.terms();
            if kind != Some(queue.kind) && !queue.wakes_on_delete {
                continue;
            }
            // A call holds too few shards only if all it has done to the key is expire or evict it.
            if self.check(*shards).is_err() {
                self.outbox().ready_elsewhere.push(key.to_owned());
                break;
            }
            self.undoable_waiter.set(is_cancellable.then_some(id));
            let is_done = waiter.try_again(self);
            self.undoable_waiter.set(None);
            if is_done {
                self.remove_waiter(id)?;
            }
            if is_done || queue.wanted.is_none() {
                let next = self.shard(key.shard())?.observers.next_waiter(key, queue, id);
                heads.extend(next.map(Reverse));
            }
        }
        Ok(())
    }

    /// Whether this is the try of a waiter whose caller may go away without the answer.
    #[inline]
    pub(crate) fn is_undoable(&self) -> bool {
        self.undoable_waiter.get().is_some()
    }

    /// Has `undo` run if that happens. It gets the waiter's shards, and no bound refuses its writes.
    pub(crate) fn on_cancel(&self, undo: impl FnOnce(&Scope<'_>) -> Result<()> + Send + 'static) {
        if let Some(id) = self.undoable_waiter.get() {
            self.keyspace.waiters().get(id).add_undo(Box::new(undo));
        }
    }
}

impl Keyspace {
    pub(super) fn waiters(&self) -> &Waiters {
        self.waiters.get_or_init(|| Waiters::new(&self.this))
    }

    /// Ends a wait that has timed out or was cancelled, unless it has been served.
    pub(super) fn end_wait(&self, id: u64, shards: Shards) {
        or_panic(self.with_scope(shards, |scope| scope.remove_waiter(id)))
            .expect("the waiter's shards are held");
    }

    /// Has the timers fired at `due`. Only a thread can keep real time for a future, so this does
    /// not ask whether the store works in the background.
    pub(super) fn keep_time_until(&self, due: Instant) {
        self.waiters().task.run_at(next_look(due));
    }

    /// Ends the waits that have timed out, and returns when the next one does in real time.
    pub(in crate::keyspace) fn fire_timers(&self) -> Option<Instant> {
        let reminder = self.fire_reminders();
        loop {
            let state = self.waiters().state.lock();
            let Some(id) = state.timers.passed(&Now::new(&self.clock)) else {
                return state.timers.next().into_iter().chain(reminder).min();
            };
            let shards = state.by_id[&id].terms().shards;
            drop(state);
            self.end_wait(id, shards);
        }
    }
}
