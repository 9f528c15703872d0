//! Who wants to know when a key of one shard changes. They observe absent keys too, so they live
//! beside the table.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use hashbrown::HashTable;
use smallvec::SmallVec;

use super::event::{Cause, Event};
use super::key::{KeyId, OwnedKey, SHARDS};
use super::loads::{Flight, Landing, Loader, Loads, Role};
use super::lock::bits;
use super::outbox::{Notice, Outbox};
use super::pubsub::Notifier;
use super::wait::Waiter;
use crate::object::Owned;

/// Raised when a key that it is set on changes. This is what `WATCH` is made of.
#[derive(Clone, Debug, Default)]
pub(crate) struct Flag(Arc<AtomicBool>);

impl Flag {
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

/// The observers of one key.
pub(super) struct Observed {
    pub(super) key: OwnedKey,
    flags: SmallVec<[Flag; 2]>,
    /// In order of arrival.
    pub(super) waiters: VecDeque<Arc<dyn Waiter>>,
    /// How many of the waiters want to hear of a deletion.
    pub(super) mourners: usize,
}

#[derive(Default)]
pub(super) struct Observers {
    /// Whether anything below is in use. With no observers, a write tests only this.
    active: bool,
    /// The shards that serving this shard's waiters takes, besides this one.
    pub(super) linked: u64,
    /// What is left to do once the lock is released.
    pub(super) outbox: Option<Box<Outbox>>,
    /// Whether the store has a listener for the keys that expire or are evicted.
    pub(super) has_listener: bool,
    keys: HashTable<Observed>,
    loads: Loads,
    /// How many waiters need each shard in `linked`.
    link_counts: Vec<u32>,
    notifier: Option<Box<Notifier>>,
    tracker: Option<Arc<dyn Tracker>>,
}

impl Observers {
    pub(super) fn new(has_listener: bool) -> Self {
        Self { has_listener, ..Self::default() }
    }

    pub(super) fn outbox(&mut self) -> &mut Outbox {
        self.outbox.get_or_insert_default()
    }

    #[inline(always)]
    pub(super) fn is_active(&self) -> bool {
        self.active
    }

    #[inline]
    fn update_active(&mut self) {
        self.active = self.notifier.is_some()
            || self.tracker.is_some()
            || !self.keys.is_empty()
            || !self.loads.is_empty();
    }

    pub(super) fn notifier(&self) -> Option<&Notifier> {
        self.notifier.as_deref()
    }

    pub(super) fn set_notifier(&mut self, notifier: Option<Box<Notifier>>) {
        self.notifier = notifier;
        self.update_active();
    }

    pub(super) fn set_tracker(&mut self, tracker: Option<Arc<dyn Tracker>>) {
        self.tracker = tracker;
        self.update_active();
    }

    /// Names one of the fields that the hash's next event is about.
    #[inline(always)]
    pub(super) fn note_field(&mut self, name: &[u8]) {
        if self.active
            && let Some(notifier) = &mut self.notifier
        {
            notifier.note_field(name);
        }
    }

    pub(super) fn announce_flush(&mut self) {
        self.tell_tracker(|tracker, wakers| tracker.flushed(wakers));
    }

    /// Tells everyone that the key has changed.
    #[inline(always)]
    pub(super) fn announce(&mut self, key: KeyId<'_>, event: Event) {
        if self.active {
            self.tell(key.name, key.hash, key.db, event);
        }
    }

    /// Reports an event that is not a change in itself.
    #[inline(always)]
    pub(super) fn remark(&mut self, key: KeyId<'_>, event: Event) {
        if self.active {
            self.report(key.name, key.hash, key.db, event);
        }
    }

    // These two take the key in parts, so that the usual call need not keep it in memory.

    #[cold]
    fn tell(&mut self, name: &[u8], hash: u64, db: u8, event: Event) {
        let key = KeyId { hash, db, name };
        self.cancel_load(key);
        self.disturb(key);
        self.tell_tracker(|tracker, wakers| tracker.key_changed(key.name, wakers));
        self.report(name, hash, db, event);
    }

    #[cold]
    fn report(&mut self, name: &[u8], hash: u64, db: u8, event: Event) {
        if let Some(notifier) = &mut self.notifier {
            let mut wakers = Vec::new();
            notifier.notify(KeyId { hash, db, name }, event, &mut wakers);
            self.wake_later(wakers);
        }
    }

    fn tell_tracker(&mut self, tell: impl FnOnce(&dyn Tracker, &mut Vec<Waker>)) {
        if let Some(tracker) = &self.tracker {
            let mut wakers = Vec::new();
            tell(&**tracker, &mut wakers);
            self.wake_later(wakers);
        }
    }

    fn wake_later(&mut self, mut wakers: Vec<Waker>) {
        if !wakers.is_empty() {
            self.outbox().wakers.append(&mut wakers);
        }
    }

    /// Raises the key's flags, and has its waiters look again.
    pub(super) fn disturb(&mut self, key: KeyId<'_>) {
        let Some(observed) = self.get(key) else { return };
        observed.flags.iter().for_each(|flag| flag.0.store(true, Ordering::Release));
        self.rouse(key);
    }

    /// Gives the key's waiters another try.
    pub(super) fn rouse(&mut self, key: KeyId<'_>) {
        if self.get(key).is_some_and(|observed| !observed.waiters.is_empty()) {
            let ready = &mut self.outbox().ready;
            if ready.back().is_none_or(|last| last.id() != key) {
                ready.push_back(key.to_owned());
            }
        }
    }

    pub(super) fn get(&self, key: KeyId<'_>) -> Option<&Observed> {
        self.keys.find(key.hash, |observed| observed.key.id() == key)
    }

    /// The keys that someone observes in a database.
    pub(super) fn keys_in(&self, db: u8) -> Vec<OwnedKey> {
        self.keys.iter().map(|observed| &observed.key).filter(|key| key.db == db).cloned().collect()
    }

    /// Changes a key's observers, and forgets the key if it is left with none.
    fn change(&mut self, key: KeyId<'_>, change: impl FnOnce(&mut Observed)) {
        let entry =
            self.keys.entry(key.hash, |other| other.key.id() == key, |other| other.key.hash);
        let mut entry = entry.or_insert_with(|| Observed {
            key: key.to_owned(),
            flags: SmallVec::new(),
            waiters: VecDeque::new(),
            mourners: 0,
        });
        change(entry.get_mut());
        if entry.get().flags.is_empty() && entry.get().waiters.is_empty() {
            entry.remove();
            if self.keys.capacity() > 16 + self.keys.len() * 8 {
                self.keys.shrink_to_fit(|observed| observed.key.hash);
            }
        }
        self.update_active();
    }

    pub(super) fn pass_to_listener(&mut self, key: OwnedKey, cause: Cause, value: Owned) {
        self.outbox().notices.push(Notice(key, cause, value));
    }

    #[inline]
    pub(super) fn join_load(&mut self, key: KeyId<'_>, loader: Loader) -> Role {
        if self.outbox.as_ref().is_some_and(|outbox| !outbox.notices.is_empty()) {
            return Role::TooEarly;
        }
        self.active = true;
        self.loads.join(key, loader)
    }

    #[inline]
    pub(super) fn end_load(
        &mut self,
        key: KeyId<'_>,
        claim: u64,
        landing: impl FnOnce() -> Landing,
    ) -> bool {
        let Some(flight) = self.loads.end(key.hash, claim) else { return false };
        self.update_active();
        if let Some(flight) = flight {
            self.outbox().wakers.extend(flight.land(landing()));
        }
        true
    }

    #[inline]
    pub(super) fn cancel_load(&mut self, key: KeyId<'_>) {
        if self.active && !self.loads.is_empty() {
            let flight = self.loads.cancel(key);
            self.abandon(flight);
        }
    }

    /// Cancels the loads of all keys in a database that start with `prefix`.
    pub(super) fn cancel_loads(&mut self, db: u8, prefix: &[u8]) {
        let flights = self.loads.cancel_prefix(db, prefix);
        self.abandon(flights);
    }

    #[cold]
    fn abandon(&mut self, flights: impl IntoIterator<Item = Arc<Flight>>) {
        self.update_active();
        for flight in flights {
            self.outbox().wakers.extend(flight.land(Landing::Abandoned));
        }
    }

    pub(super) fn set_flag(&mut self, key: KeyId<'_>, flag: &Flag) {
        self.change(key, |observed| observed.flags.push(flag.clone()));
    }

    pub(super) fn unset_flag(&mut self, key: KeyId<'_>, flag: &Flag) {
        self.change(key, |observed| observed.flags.retain(|set| !Arc::ptr_eq(&set.0, &flag.0)));
    }

    pub(super) fn add_waiter(&mut self, key: KeyId<'_>, waiter: &Arc<dyn Waiter>) {
        self.change(key, |observed| {
            observed.waiters.push_back(Arc::clone(waiter));
            observed.mourners += usize::from(waiter.terms().wakes_on_delete);
        });
        self.count_links(key, waiter, 1);
    }

    pub(super) fn remove_waiter(&mut self, key: KeyId<'_>, waiter: &Arc<dyn Waiter>) {
        self.change(key, |observed| {
            let at = observed.waiters.iter().position(|other| Arc::ptr_eq(other, waiter));
            observed.waiters.remove(at.expect("a waiter leaves once"));
            observed.mourners -= usize::from(waiter.terms().wakes_on_delete);
        });
        self.count_links(key, waiter, -1);
    }

    fn count_links(&mut self, key: KeyId<'_>, waiter: &Arc<dyn Waiter>, change: i32) {
        for shard in bits(waiter.terms().shards.0 & !(1 << key.shard())) {
            self.link_counts.resize(SHARDS, 0);
            self.link_counts[shard] = self.link_counts[shard].wrapping_add_signed(change);
            self.linked &= !(1 << shard);
            self.linked |= u64::from(self.link_counts[shard] > 0) << shard;
        }
    }
}
