//! Loads in flight: the first caller to miss a key loads it, and the others wait for that.
//!
//! Any change to the key cancels the load's claim. Its value is then not stored, and those who
//! waited look again, so that nobody gets a value from before a write that they have seen.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::thread::ThreadId;

use hashbrown::HashTable;
use parking_lot::Mutex;

use super::key::{KeyId, OwnedKey};
use crate::value::Value;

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
}

/// What a caller that has missed a key is to do.
pub(crate) enum Role {
    /// Load it, and then end the claim with this number.
    Leader(u64),
    Follower(Follower),
    /// Nothing: its own thread is the one that loads the key.
    Recursive,
}

struct Load {
    key: OwnedKey,
    claim: u64,
    /// The thread that is blocked in the loader, unless that is a future.
    thread: Option<ThreadId>,
    flight: Option<Arc<Flight>>,
}

impl Load {
    fn land(self, landing: impl FnOnce() -> Landing) -> Vec<Waker> {
        let Some(flight) = self.flight else { return Vec::new() };
        let mut state = flight.0.lock();
        state.landing = Some(landing());
        std::mem::take(&mut state.wakers)
    }
}

/// The loads of one shard. Each method that ends some returns the wakers of those who waited.
#[derive(Default)]
pub(super) struct Loads {
    loads: HashTable<Load>,
    last_claim: u64,
}

impl Loads {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.loads.is_empty()
    }

    #[inline]
    pub(super) fn join(&mut self, key: KeyId<'_>, thread: Option<ThreadId>) -> Role {
        match self.loads.find_mut(key.hash, |load| load.key.id() == key) {
            Some(load) if thread.is_some() && load.thread == thread => Role::Recursive,
            Some(load) => {
                let flight = Arc::clone(load.flight.get_or_insert_default());
                Role::Follower(Follower { flight, seat: None })
            }
            None => {
                self.last_claim += 1;
                let load =
                    Load { key: key.to_owned(), claim: self.last_claim, thread, flight: None };
                self.loads.insert_unique(key.hash, load, |load| load.key.hash);
                Role::Leader(self.last_claim)
            }
        }
    }

    #[inline]
    fn take(&mut self, hash: u64, is_it: impl Fn(&Load) -> bool) -> Option<Load> {
        let (load, _) = self.loads.find_entry(hash, is_it).ok()?.remove();
        if self.loads.capacity() > 16 + self.loads.len() * 8 {
            self.loads.shrink_to_fit(|load| load.key.hash);
        }
        Some(load)
    }

    /// Ends a load. Returns `None` if its claim had been cancelled.
    #[inline]
    pub(super) fn end(
        &mut self,
        hash: u64,
        claim: u64,
        landing: impl FnOnce() -> Landing,
    ) -> Option<Vec<Waker>> {
        Some(self.take(hash, |load| load.claim == claim)?.land(landing))
    }

    pub(super) fn cancel(&mut self, key: KeyId<'_>) -> Vec<Waker> {
        let load = self.take(key.hash, |load| load.key.id() == key);
        load.map_or_else(Vec::new, |load| load.land(|| Landing::Abandoned))
    }

    pub(super) fn cancel_prefix(&mut self, db: u8, prefix: &[u8]) -> Vec<Waker> {
        let loads =
            self.loads.extract_if(|load| load.key.db == db && load.key.name.starts_with(prefix));
        loads.flat_map(|load| load.land(|| Landing::Abandoned)).collect()
    }
}
