//! Single-flight loads: the first caller to miss a key leads its load, and the others follow.
//!
//! A load ends in one of three ways.
//!
//! - The leader **finishes** it, and the followers share the outcome, be that a value or a failure.
//! - A change to the key **cancels** it. The leader's claim is void, so it does not store its value,
//!   and the followers look again. Nobody gets a value from before a write that they have seen.
//! - The leader **abandons** it, by a panic or by being dropped. The newest follower is then asked to
//!   take over, since it has the most time left before its own caller gives up. The others sleep on.
//!
//! [`Loads`] lies under its owner's lock. Its methods add to `wakers` those that the caller must
//! wake once it has unlocked.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::mem;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use hashbrown::HashTable;

use super::listener::is_listening;
use super::sync::thread::{self, ThreadId};
use super::sync::{self, Mutex};
use super::wake::thread_waker;

/// A leader's right to finish one load.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Claim(NonZeroU64);

impl Claim {
    /// No load ever has this one, so it counts as cancelled from the start.
    const VOID: Self = Self(NonZeroU64::MAX);
}

/// How a caller would run its loader.
#[derive(Clone, Copy)]
pub(crate) enum Loader {
    Blocking,
    Future,
}

impl Loader {
    /// The thread that it would block. `thread::current` counts a reference each time, which this
    /// does only once.
    #[inline]
    fn thread(self) -> Option<ThreadId> {
        sync::thread_local! {
            static ID: Cell<Option<ThreadId>> = const { Cell::new(None) };
        }
        if let Self::Future = self {
            return None;
        }
        if ID.get().is_none() {
            ID.set(Some(thread::current().id()));
        }
        ID.get()
    }
}

/// Whether a caller can take "there is no such value" for an answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wants {
    Value,
    ValueOrAbsence,
}

impl Wants {
    #[inline]
    pub(crate) fn accepts<V>(self, value: Option<&V>) -> bool {
        value.is_some() || self == Self::ValueOrAbsence
    }
}

/// What a caller that has missed a key is to do.
pub(crate) enum Role<T> {
    /// Load it, and then finish or abandon the load.
    Leader(Claim),
    Follower(Follower<T>),
    /// Nothing: its own thread is the one that loads the key.
    Recursive,
}

/// What the followers of one load share.
struct Flight<T> {
    /// `Some(None)` once the load is cancelled.
    outcome: Option<Option<T>>,
    /// In order of arrival. One that has been asked to take over is no longer here.
    followers: BTreeMap<u64, Option<Waker>>,
    last_id: u64,
}

type SharedFlight<T> = Arc<Mutex<Flight<T>>>;

/// One caller's wait for a load. It must end with [`Follower::leave`].
pub(crate) struct Follower<T> {
    flight: SharedFlight<T>,
    id: u64,
}

impl<T: Clone> Follower<T> {
    /// Is ready with the load's outcome, or with `None` if the caller is to look again.
    pub(crate) fn poll(&self, cx: &Context<'_>) -> Poll<Option<T>> {
        let mut flight = self.flight.lock();
        if let Some(outcome) = &flight.outcome {
            return Poll::Ready(outcome.clone());
        }
        let Some(waker) = flight.followers.get_mut(&self.id) else { return Poll::Ready(None) };
        let old = waker.replace(cx.waker().clone());
        // A waker's destructor may drop a task, and with it another follower.
        drop(flight);
        drop(old);
        Poll::Pending
    }

    /// Sleeps until [`Follower::poll`] is ready.
    pub(crate) fn block(&self) -> Option<T> {
        let waker = thread_waker();
        loop {
            match self.poll(&Context::from_waker(&waker)) {
                Poll::Ready(outcome) => return outcome,
                Poll::Pending => thread::park(),
            }
        }
    }
}

impl<T> Follower<T> {
    /// Stops following, and returns whether it had been asked to take over. If so, the caller must
    /// call [`Loads::pass_on`], after it has joined again if it means to.
    #[must_use]
    pub(crate) fn leave(&self) -> bool {
        let mut flight = self.flight.lock();
        let (waker, has_ended) = (flight.followers.remove(&self.id), flight.outcome.is_some());
        drop(flight);
        waker.is_none() && !has_ended
    }
}

/// A load in flight.
pub(crate) struct Load<K, T> {
    hash: u64,
    pub(crate) key: K,
    /// `None` while it waits to be taken over.
    claim: Option<Claim>,
    /// The thread that is blocked in the loader, unless that is a future.
    thread: Option<ThreadId>,
    flight: Option<SharedFlight<T>>,
}

impl<K, T> Load<K, T> {
    /// Whether anyone has ever followed it.
    #[inline]
    pub(crate) fn has_followers(&self) -> bool {
        self.flight.is_some()
    }

    /// Gives the followers their outcome, which is made only if there are any. `None` has them look
    /// again.
    #[inline]
    pub(crate) fn end(&self, outcome: impl FnOnce() -> Option<T>, wakers: &mut Vec<Waker>) {
        if let Some(flight) = &self.flight {
            let outcome = outcome();
            let mut flight = flight.lock();
            flight.outcome = Some(outcome);
            // Should several have to look again, the newest comes first, and leads.
            wakers.extend(mem::take(&mut flight.followers).into_values().rev().flatten());
        }
    }
}

/// The loads of some keys `K`, whose outcomes are `T`s.
///
/// A method that returns a [`Load`] has removed it, and the caller must [`end`](Load::end) it.
pub(crate) struct Loads<K, T> {
    /// Most often there is one load at a time, which needs no table.
    first: Option<Load<K, T>>,
    others: HashTable<Load<K, T>>,
    last_claim: NonZeroU64,
}

impl<K, T> Default for Loads<K, T> {
    fn default() -> Self {
        Self { first: None, others: HashTable::new(), last_claim: NonZeroU64::MIN }
    }
}

impl<K, T> Loads<K, T> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.first.is_none() && self.others.is_empty()
    }

    #[cfg(feature = "serde")]
    pub(crate) fn contains(&mut self, hash: u64, is_key: impl Fn(&K) -> bool) -> bool {
        self.find(hash, |load| is_key(&load.key)).is_some()
    }

    /// Follows the load of the key that `is_key` accepts, or leads one.
    #[inline]
    pub(crate) fn join(
        &mut self,
        hash: u64,
        is_key: impl Fn(&K) -> bool,
        make_key: impl FnOnce() -> K,
        loader: Loader,
    ) -> Role<T> {
        self.last_claim = self.last_claim.saturating_add(1);
        let (claim, thread) = (Claim(self.last_claim), loader.thread());
        if !self.is_empty()
            && let Some(load) = self.find(hash, |load| is_key(&load.key))
        {
            return load.join(claim, thread);
        }
        let load = Load { hash, key: make_key(), claim: Some(claim), thread, flight: None };
        match &mut self.first {
            first @ None => *first = Some(load),
            Some(_) => _ = self.others.insert_unique(hash, load, |load| load.hash),
        }
        Role::Leader(claim)
    }

    /// Removes a load for its leader. Returns `None` if it had been cancelled.
    #[inline]
    pub(crate) fn finish(&mut self, hash: u64, claim: Claim) -> Option<Load<K, T>> {
        self.take(hash, |load| load.claim == Some(claim))
    }

    pub(crate) fn cancel(&mut self, hash: u64, is_key: impl Fn(&K) -> bool) -> Option<Load<K, T>> {
        self.take(hash, |load| is_key(&load.key))
    }

    /// Cancels the loads of all keys that `is_chosen` accepts.
    pub(crate) fn cancel_if(&mut self, mut is_chosen: impl FnMut(&K) -> bool) -> Vec<Load<K, T>> {
        let mut loads: Vec<_> = self.others.extract_if(|load| is_chosen(&load.key)).collect();
        loads.extend(self.first.take_if(|load| is_chosen(&load.key)));
        self.shrink();
        loads
    }

    /// Gives up a claim, and has a follower take over. Returns the load if there is none.
    pub(crate) fn abandon(
        &mut self,
        hash: u64,
        claim: Claim,
        wakers: &mut Vec<Waker>,
    ) -> Option<Load<K, T>> {
        let load = self.find(hash, |load| load.claim == Some(claim))?;
        (load.claim, load.thread) = (None, None);
        if load.ask_newest_follower(wakers) {
            return None;
        }
        load.claim = Some(claim);
        self.finish(hash, claim)
    }

    /// Asks another follower to take over from one that was asked and has left, unless the load has
    /// a leader by now. Returns the load if there is none.
    pub(crate) fn pass_on(
        &mut self,
        hash: u64,
        follower: &Follower<T>,
        wakers: &mut Vec<Waker>,
    ) -> Option<Load<K, T>> {
        let is_it = |load: &Load<K, T>| {
            load.claim.is_none()
                && load.flight.as_ref().is_some_and(|flight| Arc::ptr_eq(flight, &follower.flight))
        };
        if self.find(hash, is_it)?.ask_newest_follower(wakers) {
            None
        } else {
            self.take(hash, is_it)
        }
    }

    fn find(&mut self, hash: u64, is_it: impl Fn(&Load<K, T>) -> bool) -> Option<&mut Load<K, T>> {
        let is_it = |load: &Load<K, T>| load.hash == hash && is_it(load);
        self.first.as_mut().filter(|load| is_it(load)).or_else(|| self.others.find_mut(hash, is_it))
    }

    #[inline]
    fn take(&mut self, hash: u64, is_it: impl Fn(&Load<K, T>) -> bool) -> Option<Load<K, T>> {
        let is_it = |load: &Load<K, T>| load.hash == hash && is_it(load);
        if self.first.as_ref().is_some_and(is_it) {
            return self.first.take();
        }
        let (load, _) = self.others.find_entry(hash, is_it).ok()?.remove();
        self.shrink();
        Some(load)
    }

    fn shrink(&mut self) {
        if self.others.capacity() > 16 + self.others.len() * 8 {
            self.others.shrink_to_fit(|load| load.hash);
        }
    }
}

impl<K, T> Load<K, T> {
    fn join(&mut self, claim: Claim, thread: Option<ThreadId>) -> Role<T> {
        if self.claim.is_none() {
            (self.claim, self.thread) = (Some(claim), thread);
            return Role::Leader(claim);
        }
        if thread.is_some() && self.thread == thread {
            return Role::Recursive;
        }
        // The leader may be waiting for the listener to catch up, so a listener loads for itself.
        if is_listening() {
            return Role::Leader(Claim::VOID);
        }
        let flight = self.flight.get_or_insert_with(|| {
            Arc::new(Mutex::new(Flight { outcome: None, followers: BTreeMap::new(), last_id: 0 }))
        });
        let mut state = flight.lock();
        state.last_id += 1;
        let id = state.last_id;
        state.followers.insert(id, None);
        Role::Follower(Follower { flight: Arc::clone(flight), id })
    }

    /// Returns whether there was one.
    fn ask_newest_follower(&self, wakers: &mut Vec<Waker>) -> bool {
        let newest = self.flight.as_ref().and_then(|flight| flight.lock().followers.pop_last());
        newest.map(|(_, waker)| wakers.extend(waker)).is_some()
    }
}
