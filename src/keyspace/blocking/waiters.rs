//! Serving blocked calls, and timing them out.
//!
//! A waiter is a call that found nothing, kept as a closure. A write that changes one of its keys
//! runs the closure again before unlocking, so waiters are served in order of arrival and nobody
//! can get in between.
//!
//! The closure needs the shards of all its keys. So a shard knows which others its waiters need,
//! and a write locks those too, before it starts. Serving, timing out and cancelling all hold the
//! waiter's shards, which is what makes exactly one of them win.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Instant;

use super::reminders::Reminders;
use crate::clock::Now;
use crate::engine::background::{self, Task};
use crate::engine::sync::Mutex;
use crate::engine::timers::{Timeout, Timers};
use crate::error::Result;
use crate::keyspace::Keyspace;
use crate::keyspace::access::{Scope, or_panic};
use crate::keyspace::key::{KeyId, OwnedKey, Shards};
use crate::keyspace::notify::QueuedWaiter;
use crate::kind::Kind;

/// What a waiter waits for.
pub(crate) struct Terms {
    /// A change to any of these gives it another try.
    keys: Vec<OwnedKey>,
    /// All that a try may touch.
    pub(super) shards: Shards,
    /// It sleeps on while the changed key holds anything else.
    kind: Kind,
    /// Or else it tries again then, too.
    wakes_on_delete: bool,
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

    fn queued(&self, id: u64) -> QueuedWaiter {
        QueuedWaiter { id, shards: self.shards, wakes_on_delete: self.wakes_on_delete }
    }
}

/// A blocked call, whatever it returns. The methods that change it need its shards held.
pub(super) trait Waiter: Send + Sync {
    fn terms(&self) -> &Terms;

    fn timeout(&self) -> Option<Timeout>;

    /// Tries the call again, and returns whether it has nothing more to wait for.
    fn try_again(&self, scope: &Scope<'_>) -> bool;

    /// Ends the wait, with whatever answer there is.
    fn end(&self, wakers: &mut Vec<Waker>);
}

/// A store's blocked calls. The shards have only their ids.
pub(in crate::keyspace) struct Waiters {
    state: Mutex<State>,
    pub(super) reminders: Reminders,
    task: Task,
}

#[derive(Default)]
struct State {
    by_id: BTreeMap<u64, Arc<dyn Waiter>>,
    last_id: u64,
    timers: Timers,
}

impl Waiters {
    pub(in crate::keyspace) fn new(keyspace: &Weak<Keyspace>) -> Self {
        let task = Keyspace::task(keyspace, |keyspace| keyspace.fire_timers().map(next_look));
        Self { state: Mutex::default(), reminders: Reminders::default(), task }
    }

    fn get(&self, id: u64) -> Option<Arc<dyn Waiter>> {
        self.state.lock().by_id.get(&id).cloned()
    }
}

/// A clock that rings no alarm may reach a timeout before real time does.
fn next_look(due: Instant) -> Instant {
    background::next_look(due.saturating_duration_since(Instant::now()))
}

impl Scope<'_> {
    /// Puts a waiter in the queues of its keys, and returns its id.
    pub(super) fn add_waiter(&self, waiter: Arc<dyn Waiter>) -> Result<u64> {
        let mut state = self.keyspace.waiters.state.lock();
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
        let mut state = self.keyspace.waiters.state.lock();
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

    fn serve_key(&self, key: KeyId<'_>) -> Result<()> {
        let mut last_id = 0;
        loop {
            let kind = self.open(key, |slot| Ok(slot.stored().map(|stored| stored.kind())))?;
            let next = self.shard(key.shard())?.observers.next_waiter(key, kind.is_some(), last_id);
            let Some(id) = next else { return Ok(()) };
            let waiter = self.keyspace.waiters.get(id).expect("a queued waiter exists");
            let terms = waiter.terms();
            let is_wanted = kind == Some(terms.kind) || terms.wakes_on_delete;
            // A call holds too few shards only if all it has done to the key is expire or evict it.
            if is_wanted && self.check(terms.shards).is_err() {
                self.outbox().ready_elsewhere.push(key.to_owned());
                return Ok(());
            }
            if is_wanted && waiter.try_again(self) {
                self.remove_waiter(id)?;
            }
            last_id = id;
        }
    }
}

impl Keyspace {
    /// Ends a wait that has timed out or was cancelled, unless it has been served.
    pub(super) fn end_wait(&self, id: u64, shards: Shards) {
        or_panic(self.with_scope(shards, |scope| scope.remove_waiter(id)))
            .expect("the waiter's shards are held");
    }

    /// Has the timers fired at `due`. Only a thread can keep real time for a future, so this does
    /// not ask whether the store works in the background.
    pub(super) fn keep_time_until(&self, due: Instant) {
        self.waiters.task.run_at(next_look(due));
    }

    /// Ends the waits that have timed out, and returns when the next one does in real time.
    pub(in crate::keyspace) fn fire_timers(&self) -> Option<Instant> {
        let reminder = self.fire_reminders();
        loop {
            let state = self.waiters.state.lock();
            let Some(id) = state.timers.passed(&Now::new(&self.clock)) else {
                return state.timers.next().into_iter().chain(reminder).min();
            };
            let shards = state.by_id[&id].terms().shards;
            drop(state);
            self.end_wait(id, shards);
        }
    }
}
