//! Loads in flight: the first caller to miss a key loads it, and the others wait for that.
//!
//! Any change to the key cancels the load's claim. Its value is then not stored, and those who
//! waited look again, so that nobody gets a value from before a write that they have seen.

use std::cell::Cell;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use hashbrown::HashTable;

use super::key::KeyId;
use super::outbox::is_listening;
use super::sync::thread::{self, ThreadId};
use super::sync::{self, Mutex};
use super::wait::thread_waker;
use crate::bytes;
use crate::value::Value;

const LONGEST_REUSED_NAME: usize = 256;

/// A claim that no load ever has, and so one that counts as cancelled.
const NO_CLAIM: u64 = u64::MAX;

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

/// How a load ended, for those who waited.
#[derive(Clone)]
pub(crate) enum Landing {
    Loaded(Option<Value>),
    /// It failed or was cancelled, and they should look again.
    Abandoned,
}

/// A load that somebody waits for.
#[derive(Default)]
pub(crate) struct Flight(Mutex<FlightState>);

#[derive(Default)]
struct FlightState {
    landing: Option<Landing>,
    wakers: Vec<Waker>,
}

impl Flight {
    /// Returns the wakers of those who waited.
    pub(super) fn land(&self, landing: Landing) -> Vec<Waker> {
        let mut state = self.0.lock();
        state.landing = Some(landing);
        std::mem::take(&mut state.wakers)
    }
}

/// One caller's wait for a load.
pub(crate) struct Follower {
    flight: Arc<Flight>,
    /// Where its waker is.
    seat: Option<usize>,
}

impl Follower {
    pub(crate) fn poll(&mut self, cx: &Context<'_>) -> Poll<Landing> {
        let mut state = self.flight.0.lock();
        if let Some(landing) = &state.landing {
            return Poll::Ready(landing.clone());
        }
        match self.seat {
            Some(seat) => state.wakers[seat].clone_from(cx.waker()),
            None => {
                self.seat = Some(state.wakers.len());
                state.wakers.push(cx.waker().clone());
            }
        }
        Poll::Pending
    }

    /// Sleeps until the load ends.
    pub(crate) fn block(mut self) -> Landing {
        let waker = thread_waker();
        loop {
            match self.poll(&Context::from_waker(&waker)) {
                Poll::Ready(landing) => return landing,
                Poll::Pending => thread::park(),
            }
        }
    }
}

/// What a caller that has missed a key is to do.
pub(crate) enum Role {
    /// Load it, and then end the claim with this number.
    Leader(u64),
    Follower(Follower),
    /// Nothing: its own thread is the one that loads the key.
    Recursive,
    /// Look again: the key has just expired, and the listener may load it.
    TooEarly,
}

#[derive(Default)]
struct Load {
    hash: u64,
    db: u8,
    name: Vec<u8>,
    claim: u64,
    /// The thread that is blocked in the loader, unless that is a future.
    thread: Option<ThreadId>,
    flight: Option<Arc<Flight>>,
}

impl Load {
    #[inline]
    fn is_of(&self, key: KeyId<'_>) -> bool {
        self.hash == key.hash && self.db == key.db && self.name == key.name
    }
}

/// The loads of one shard. Each method that ends some returns those that somebody waits for.
#[derive(Default)]
pub(super) struct Loads {
    /// Most often there is one load at a time. It has this place, whose allocation it reuses,
    /// and which is free while its claim is 0.
    first: Load,
    others: HashTable<Load>,
    last_claim: u64,
}

impl Loads {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.first.claim == 0 && self.others.is_empty()
    }

    #[inline]
    pub(super) fn join(&mut self, key: KeyId<'_>, loader: Loader) -> Role {
        let thread = loader.thread();
        if !self.is_empty()
            && let Some(role) = self.follow(key, thread)
        {
            return role;
        }
        let load = if self.first.claim == 0 && key.name.len() <= LONGEST_REUSED_NAME {
            &mut self.first
        } else {
            self.others.insert_unique(key.hash, Load::default(), |load| load.hash).into_mut()
        };
        self.last_claim += 1;
        (load.hash, load.db, load.claim, load.thread) = (key.hash, key.db, self.last_claim, thread);
        load.name.resize(key.name.len(), 0);
        bytes::copy(&mut load.name, key.name);
        Role::Leader(self.last_claim)
    }

    fn follow(&mut self, key: KeyId<'_>, thread: Option<ThreadId>) -> Option<Role> {
        let first = Some(&mut self.first).filter(|load| load.claim != 0 && load.is_of(key));
        let load = first.or_else(|| self.others.find_mut(key.hash, |load| load.is_of(key)))?;
        if thread.is_some() && load.thread == thread {
            return Some(Role::Recursive);
        }
        // The loader may be waiting for its turn at the listener, so a listener loads for itself.
        if is_listening() {
            return Some(Role::Leader(NO_CLAIM));
        }
        let flight = Arc::clone(load.flight.get_or_insert_default());
        Some(Role::Follower(Follower { flight, seat: None }))
    }

    /// Ends the load that `is_it` picks. Returns `None` if there is none.
    #[inline(always)]
    fn take(&mut self, hash: u64, is_it: impl Fn(&Load) -> bool) -> Option<Option<Arc<Flight>>> {
        if self.first.claim != 0 && is_it(&self.first) {
            self.first.claim = 0;
            return Some(self.first.flight.take());
        }
        let (load, _) = self.others.find_entry(hash, is_it).ok()?.remove();
        if self.others.capacity() > 16 + self.others.len() * 8 {
            self.others.shrink_to_fit(|load| load.hash);
        }
        Some(load.flight)
    }

    /// Ends a load. Returns `None` if its claim had been cancelled.
    #[inline]
    pub(super) fn end(&mut self, hash: u64, claim: u64) -> Option<Option<Arc<Flight>>> {
        self.take(hash, |load| load.claim == claim)
    }

    pub(super) fn cancel(&mut self, key: KeyId<'_>) -> Option<Arc<Flight>> {
        self.take(key.hash, |load| load.is_of(key))?
    }

    pub(super) fn cancel_prefix(&mut self, db: u8, prefix: &[u8]) -> Vec<Arc<Flight>> {
        let is_hit = |load: &Load| load.db == db && load.name.starts_with(prefix);
        let others = self.others.extract_if(|load| is_hit(load));
        let mut flights: Vec<_> = others.filter_map(|load| load.flight).collect();
        flights.extend(self.take(self.first.hash, is_hit).flatten());
        flights
    }
}
