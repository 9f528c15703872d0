//! Who wants to know when a key of one shard changes. They observe absent keys too, so they live
//! beside the table.
//!
//! To **announce** a change is to tell all of them: the key's load, its `WATCH`es and waiters, the
//! tracker and the subscribers. To **notify** is to tell the subscribers alone.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use hashbrown::HashTable;

use super::event::Event;
use super::notifications::Notifier;
use super::outbox::{Notice, Outbox};
use crate::cause::Cause;
use crate::engine::loads::{Claim, Follower, Load, Loader, Loads, Role};
use crate::engine::lock::bits;
use crate::keyspace::key::{KeyId, OwnedKey, SHARDS, Shards};
use crate::object::Owned;
use crate::value::Value;

/// Raised when a key that it is set on changes. This is what `WATCH` is made of.
#[derive(Clone, Debug, Default)]
pub(crate) struct WatchFlag(Arc<AtomicBool>);

impl WatchFlag {
    pub(crate) fn is_raised(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }

    /// Readies a flag that is set on no key for its next use. Returns whether it was raised.
    pub(crate) fn lower(&self) -> bool {
        let was_raised = self.is_raised();
        self.0.store(false, Ordering::Release);
        was_raised
    }
}

/// Hears of every change, under the lock of the shard that changed. It adds to `wakers` those that
/// are to be woken afterwards.
pub(crate) trait Tracker: Send + Sync {
    fn key_changed(&self, name: &[u8], wakers: &mut Vec<Waker>);

    /// A database has been emptied, or all have.
    fn flushed(&self, wakers: &mut Vec<Waker>);
}

/// What those who waited for a load get.
#[derive(Clone)]
pub(crate) enum LoadOutcome {
    Loaded(Option<Value>),
    Failed,
}

/// What the waiters in one of a key's queues have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::keyspace) struct Queue {
    /// They sleep on while the key holds anything but this [`Kind`](crate::Kind).
    pub(in crate::keyspace) kind: u8,
    /// Or else they try again then, too.
    pub(in crate::keyspace) wakes_on_delete: bool,
    /// What they compete for, if they can name it.
    pub(in crate::keyspace) wanted: Option<Value>,
}

/// What a shard knows of a blocked call.
#[derive(Clone, Copy)]
pub(in crate::keyspace) struct QueuedWaiter<'a> {
    /// Later calls have higher ones.
    pub(in crate::keyspace) id: u64,
    /// All that serving it takes.
    pub(in crate::keyspace) shards: Shards,
    pub(in crate::keyspace) queue: &'a Queue,
}

/// The observers of one key.
struct Observed {
    key: OwnedKey,
    watches: Watches,
    /// Their ids, and so each queue in order of arrival.
    waiters: BTreeSet<(Queue, u64)>,
}

/// How many keys have each kind of observer.
#[cfg(feature = "fake")]
#[derive(Default)]
pub(crate) struct ObservedKeys {
    pub(crate) watched: usize,
    pub(crate) waited_for: usize,
    /// Those with a waiter that their deletion wakes.
    pub(crate) waited_for_until_deleted: usize,
}

/// The flags on one key that are not yet raised. A lone one needs no allocation.
#[derive(Default)]
struct Watches {
    first: Option<WatchFlag>,
    /// By address.
    others: BTreeMap<usize, WatchFlag>,
}

impl Watches {
    fn is_empty(&self) -> bool {
        self.first.is_none() && self.others.is_empty()
    }

    fn insert(&mut self, flag: &WatchFlag) {
        match self.first {
            None => self.first = Some(flag.clone()),
            Some(_) => _ = self.others.insert(Arc::as_ptr(&flag.0).addr(), flag.clone()),
        }
    }

    fn remove(&mut self, flag: &WatchFlag) {
        self.first.take_if(|first| Arc::ptr_eq(&first.0, &flag.0));
        self.others.remove(&Arc::as_ptr(&flag.0).addr());
    }

    /// A raised flag has nothing more to hear, so later writes need not visit it.
    fn raise_and_clear(&mut self) {
        let Self { first, others } = std::mem::take(self);
        let flags = first.into_iter().chain(others.into_values());
        flags.for_each(|flag| flag.0.store(true, Ordering::Release));
    }
}

#[derive(Default)]
pub(in crate::keyspace) struct Observers {
    /// Whether anything below is in use. With no observers, a write tests only this.
    active: bool,
    /// The shards that serving this shard's waiters takes, besides this one.
    pub(in crate::keyspace) linked: u64,
    /// What is left to do once the lock is released.
    pub(in crate::keyspace) outbox: Option<Box<Outbox>>,
    /// Whether the store has a listener for the keys that expire or are evicted.
    pub(in crate::keyspace) has_listener: bool,
    /// Whether a save or a fork has yet to copy some of the shard.
    is_captured: bool,
    keys: HashTable<Observed>,
    loads: Loads<OwnedKey, LoadOutcome>,
    /// How many waiters need each shard in `linked`.
    link_counts: Vec<u32>,
    notifier: Option<Box<Notifier>>,
    /// `None` in place of an empty list.
    trackers: Option<Arc<[Arc<dyn Tracker>]>>,
}

impl Observers {
    pub(in crate::keyspace) fn outbox(&mut self) -> &mut Outbox {
        self.outbox.get_or_insert_default()
    }

    #[inline]
    pub(in crate::keyspace) fn is_active(&self) -> bool {
        self.active
    }

    #[inline]
    fn update_active(&mut self) {
        self.active = self.notifier.is_some()
            || self.is_captured
            || self.trackers.is_some()
            || !self.keys.is_empty()
            || !self.loads.is_empty();
    }

    /// Whether anyone may hear of a change before the call that makes it has ended.
    pub(in crate::keyspace) fn reports_changes(&self) -> bool {
        self.notifier.is_some() || self.trackers.is_some()
    }

    pub(in crate::keyspace) fn notifier(&self) -> Option<&Notifier> {
        self.notifier.as_deref()
    }

    pub(in crate::keyspace) fn set_notifier(&mut self, notifier: Option<Box<Notifier>>) {
        self.notifier = notifier;
        self.update_active();
    }

    pub(in crate::keyspace) fn trackers(&self) -> &[Arc<dyn Tracker>] {
        self.trackers.as_deref().unwrap_or_default()
    }

    pub(in crate::keyspace) fn set_trackers(&mut self, trackers: &Arc<[Arc<dyn Tracker>]>) {
        self.trackers = (!trackers.is_empty()).then(|| Arc::clone(trackers));
        self.update_active();
    }

    pub(in crate::keyspace) fn set_captured(&mut self, is_captured: bool) {
        self.is_captured = is_captured;
        self.update_active();
    }

    /// Names one of the fields that the hash's next event is about.
    #[inline]
    pub(in crate::keyspace) fn note_field(&mut self, name: &[u8]) {
        if self.active
            && let Some(notifier) = &mut self.notifier
        {
            notifier.note_field(name);
        }
    }

    pub(in crate::keyspace) fn announce_flush(&mut self) {
        self.with_tracker(|tracker, wakers| tracker.flushed(wakers));
    }

    /// Tells everyone that the key has changed.
    #[inline]
    pub(in crate::keyspace) fn announce(&mut self, key: &KeyId<'_>, event: Event) {
        if self.active {
            self.announce_slow(key, event);
        }
    }

    /// Publishes an event that is not a change in itself.
    #[inline]
    pub(in crate::keyspace) fn notify(&mut self, key: &KeyId<'_>, event: Event) {
        if self.active {
            self.notify_slow(key, event);
        }
    }

    #[cold]
    fn announce_slow(&mut self, &key: &KeyId<'_>, event: Event) {
        // A key that goes by itself is no news of the data behind it, so its reload stays good.
        if !matches!(event, Event::EXPIRED | Event::EVICTED) {
            self.cancel_load(&key);
        }
        self.mark_changed(key);
        self.with_tracker(|tracker, wakers| tracker.key_changed(key.name, wakers));
        self.notify_slow(&key, event);
    }

    #[cold]
    fn notify_slow(&mut self, &key: &KeyId<'_>, event: Event) {
        if let Some(notifier) = &mut self.notifier {
            let mut wakers = Vec::new();
            notifier.notify(key, event, &mut wakers);
            self.wake_later(wakers);
        }
    }

    fn with_tracker(&mut self, call: impl Fn(&dyn Tracker, &mut Vec<Waker>)) {
        if let Some(trackers) = &self.trackers {
            let mut wakers = Vec::new();
            trackers.iter().for_each(|tracker| call(&**tracker, &mut wakers));
            self.wake_later(wakers);
        }
    }

    #[inline]
    fn wake_later(&mut self, mut wakers: Vec<Waker>) {
        if !wakers.is_empty() {
            self.outbox().wakers.append(&mut wakers);
        }
    }

    /// Spoils the key's `WATCH`es, and marks it ready.
    pub(in crate::keyspace) fn mark_changed(&mut self, key: KeyId<'_>) {
        let Some(observed) = self.get(key) else { return };
        if !observed.watches.is_empty() {
            self.change(key, |observed| observed.watches.raise_and_clear());
        }
        self.mark_ready(key);
    }

    /// Gives the key's waiters another try.
    pub(in crate::keyspace) fn mark_ready(&mut self, key: KeyId<'_>) {
        if self.has_waiters(key) {
            let ready = &mut self.outbox().ready;
            if ready.back().is_none_or(|last| last.id() != key) {
                ready.push_back(key.to_owned());
            }
        }
    }

    pub(in crate::keyspace) fn pass_to_listener(
        &mut self,
        key: OwnedKey,
        cause: Cause,
        value: Owned,
    ) {
        self.outbox().notices.push(Notice { key, cause, value });
    }

    fn get(&self, key: KeyId<'_>) -> Option<&Observed> {
        self.keys.find(key.hash, |observed| observed.key.id() == key)
    }

    /// The keys of a database that are watched or waited for.
    pub(in crate::keyspace) fn keys_in(&self, db: u8) -> Vec<OwnedKey> {
        self.keys.iter().map(|observed| &observed.key).filter(|key| key.db == db).cloned().collect()
    }

    #[cfg(feature = "fake")]
    pub(in crate::keyspace) fn count_keys(&self, counts: &mut ObservedKeys) {
        for Observed { watches, waiters, .. } in &self.keys {
            counts.watched += usize::from(!watches.is_empty());
            counts.waited_for += usize::from(!waiters.is_empty());
            counts.waited_for_until_deleted +=
                usize::from(waiters.iter().any(|(queue, _)| queue.wakes_on_delete));
        }
    }

    /// Changes a key's observers, and forgets the key if it is left with none.
    fn change(&mut self, key: KeyId<'_>, change: impl FnOnce(&mut Observed)) {
        let entry =
            self.keys.entry(key.hash, |other| other.key.id() == key, |other| other.key.hash);
        let mut entry = entry.or_insert_with(|| Observed {
            key: key.to_owned(),
            watches: Watches::default(),
            waiters: BTreeSet::new(),
        });
        change(entry.get_mut());
        if entry.get().watches.is_empty() && entry.get().waiters.is_empty() {
            entry.remove();
            if self.keys.capacity() > 16 + self.keys.len() * 8 {
                self.keys.shrink_to_fit(|observed| observed.key.hash);
            }
        }
        self.update_active();
    }

    pub(in crate::keyspace) fn watch(&mut self, key: KeyId<'_>, flag: &WatchFlag) {
        self.change(key, |observed| observed.watches.insert(flag));
    }

    pub(in crate::keyspace) fn unwatch(&mut self, key: KeyId<'_>, flag: &WatchFlag) {
        self.change(key, |observed| observed.watches.remove(flag));
    }
}

/// Blocked calls.
impl Observers {
    pub(in crate::keyspace) fn has_waiters(&self, key: KeyId<'_>) -> bool {
        self.get(key).is_some_and(|observed| !observed.waiters.is_empty())
    }

    /// The id of the first waiter in each of the key's queues.
    pub(in crate::keyspace) fn first_waiters(&self, key: KeyId<'_>) -> impl Iterator<Item = u64> {
        let waiters = self.get(key).map(|observed| &observed.waiters);
        let next_queue = move |(queue, _): &&(Queue, u64)| {
            waiters?.range((Bound::Excluded((queue.clone(), u64::MAX)), Bound::Unbounded)).next()
        };
        std::iter::successors(waiters.and_then(BTreeSet::first), next_queue).map(|&(_, id)| id)
    }

    /// The id of the waiter that comes after that one in its queue.
    pub(in crate::keyspace) fn next_waiter(
        &self,
        key: KeyId<'_>,
        queue: &Queue,
        after: u64,
    ) -> Option<u64> {
        let (found, id) = self.get(key)?.waiters.range((queue.clone(), after + 1)..).next()?;
        (found == queue).then_some(*id)
    }

    pub(in crate::keyspace) fn add_waiter(&mut self, key: KeyId<'_>, waiter: QueuedWaiter<'_>) {
        self.change(key, |observed| _ = observed.waiters.insert((waiter.queue.clone(), waiter.id)));
        self.count_links(key, waiter, 1);
    }

    pub(in crate::keyspace) fn remove_waiter(&mut self, key: KeyId<'_>, waiter: QueuedWaiter<'_>) {
        self.change(key, |observed| {
            let was_there = observed.waiters.remove(&(waiter.queue.clone(), waiter.id));
            assert!(was_there, "a waiter leaves once");
        });
        self.count_links(key, waiter, -1);
    }

    fn count_links(&mut self, key: KeyId<'_>, waiter: QueuedWaiter<'_>, change: i32) {
        for shard in bits(waiter.shards.0 & !(1 << key.shard())) {
            self.link_counts.resize(SHARDS, 0);
            self.link_counts[shard] = self.link_counts[shard].wrapping_add_signed(change);
            self.linked &= !(1 << shard);
            self.linked |= u64::from(self.link_counts[shard] > 0) << shard;
        }
    }
}

/// Loads. See [`Loads`].
impl Observers {
    #[inline]
    pub(in crate::keyspace) fn join_load(
        &mut self,
        key: KeyId<'_>,
        loader: Loader,
    ) -> Role<LoadOutcome> {
        self.active = true;
        self.loads.join(key.hash, |other| other.id() == key, || key.to_owned(), loader)
    }

    /// Returns whether the claim still held.
    #[inline]
    pub(in crate::keyspace) fn finish_load(
        &mut self,
        hash: u64,
        claim: Claim,
        outcome: impl FnOnce() -> LoadOutcome,
    ) -> bool {
        let Some(load) = self.loads.finish(hash, claim) else { return false };
        if load.has_followers() {
            let mut wakers = Vec::new();
            load.end(|| Some(outcome()), &mut wakers);
            self.wake_later(wakers);
        }
        self.update_active();
        true
    }

    pub(in crate::keyspace) fn abandon_load(&mut self, hash: u64, claim: Claim) {
        let mut wakers = Vec::new();
        let load = self.loads.abandon(hash, claim, &mut wakers);
        self.end_loads(load, wakers);
    }

    pub(in crate::keyspace) fn pass_load_on(
        &mut self,
        hash: u64,
        follower: &Follower<LoadOutcome>,
    ) {
        let mut wakers = Vec::new();
        let load = self.loads.pass_on(hash, follower, &mut wakers);
        self.end_loads(load, wakers);
    }

    #[inline]
    pub(in crate::keyspace) fn cancel_load(&mut self, key: &KeyId<'_>) {
        if self.active && !self.loads.is_empty() {
            self.cancel_load_slow(key);
        }
    }

    #[cold]
    fn cancel_load_slow(&mut self, &key: &KeyId<'_>) {
        let load = self.loads.cancel(key.hash, |other| other.id() == key);
        self.end_loads(load, Vec::new());
    }

    /// Cancels the loads of the keys in a database whose names `is_chosen` accepts.
    pub(in crate::keyspace) fn cancel_loads(&mut self, db: u8, is_chosen: &dyn Fn(&[u8]) -> bool) {
        if !self.loads.is_empty() {
            let loads = self.loads.cancel_if(|key| key.db == db && is_chosen(&key.name));
            self.end_loads(loads, Vec::new());
        }
    }

    /// Has the followers of loads that were removed look again.
    fn end_loads(
        &mut self,
        loads: impl IntoIterator<Item = Load<OwnedKey, LoadOutcome>>,
        mut wakers: Vec<Waker>,
    ) {
        loads.into_iter().for_each(|load| load.end(|| None, &mut wakers));
        self.wake_later(wakers);
        self.update_active();
    }
}
