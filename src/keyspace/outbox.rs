//! Work that a write queues under its locks, and that is done once they are released.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::task::Waker;

use smallvec::SmallVec;

use super::Keyspace;
use super::event::Cause;
use super::key::{OwnedKey, Shards};
use super::reentry::is_under_a_lock;
use super::scope::Scope;
use super::sync::{self, Mutex};
use crate::object::Owned;

/// A key that expired or was evicted, for the store's listener.
pub(super) struct Notice(pub(super) OwnedKey, pub(super) Cause, pub(super) Owned);

#[derive(Default)]
pub(super) struct Outbox {
    /// Changed keys that have waiters. These are served before the locks are released.
    pub(super) ready: VecDeque<OwnedKey>,
    /// Changed keys whose waiters need more shards than are held.
    pub(super) stranded: Vec<OwnedKey>,
    pub(super) notices: Vec<Notice>,
    pub(super) wakers: Vec<Waker>,
    /// Large values for the background thread to free.
    pub(super) garbage: Vec<Box<dyn Send>>,
    /// What a sweep no longer uses. Freeing it may make the allocator return the whole heap to the
    /// system, which nobody should wait behind.
    pub(super) remains: Vec<Box<dyn Send>>,
    /// The hashes of keys that were opened in a store that may now be over its bounds.
    pub(super) written: SmallVec<[u64; 2]>,
    /// A shard that had no deadlines has one now.
    pub(super) wants_sampler: bool,
}

impl Outbox {
    pub(super) fn append(&mut self, mut later: Self) {
        self.ready.append(&mut later.ready);
        self.stranded.append(&mut later.stranded);
        self.notices.append(&mut later.notices);
        self.wakers.append(&mut later.wakers);
        self.garbage.append(&mut later.garbage);
        self.remains.append(&mut later.remains);
        self.written.append(&mut later.written);
        self.wants_sampler |= later.wants_sampler;
    }
}

/// The store's notices, in the order of the writes that raised them.
#[derive(Default)]
pub(super) struct Post {
    queue: Mutex<VecDeque<Notice>>,
    /// Held by the one thread that is delivering.
    round: Mutex<()>,
}

sync::thread_local! {
    static IS_LISTENING: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is inside the listener of any store.
pub(super) fn is_listening() -> bool {
    IS_LISTENING.get()
}

/// Runs a user's code on behalf of a call that is not theirs.
///
/// That call has had its effect, and may hold an element that it has popped. So a panic, which the
/// panic hook has reported, goes no further.
fn contain(run: impl FnOnce()) {
    _ = panic::catch_unwind(AssertUnwindSafe(run));
}

impl Keyspace {
    /// Queues the notices, calls `unlock`, and does the rest.
    pub(super) fn send(&self, mut outbox: Outbox, unlock: impl FnOnce()) {
        let has_notices = !outbox.notices.is_empty();
        if has_notices {
            self.post.queue.lock().extend(outbox.notices);
        }
        unlock();
        drop(outbox.remains);
        outbox.wakers.into_iter().for_each(|waker| contain(|| waker.wake()));
        for key in outbox.stranded {
            let shards = Shards::NONE.with(key.hash);
            _ = self.with_scope(shards, |scope| scope.outbox().ready.push_back(key));
        }
        self.evict_anywhere(&mut outbox.written);
        if outbox.wants_sampler {
            self.start_sampling();
        }
        if !outbox.garbage.is_empty() {
            self.free_in_background(outbox.garbage);
        }
        if has_notices {
            self.deliver_all();
        }
    }

    /// Returns once every notice queued so far is delivered, by this thread or another.
    ///
    /// A thread that is inside a listener, or under another store's lock, does not wait for its
    /// turn, since the thread that has the turn may be itself or waiting for it. It leaves its
    /// notices to that one.
    pub(super) fn deliver_all(&self) {
        let Post { queue, round } = &self.post;
        let was_listening = is_listening();
        let may_wait = !was_listening && !is_under_a_lock();
        let mut turn = if may_wait { Some(round.lock()) } else { round.try_lock() };
        while let Some(held) = turn {
            IS_LISTENING.set(true);
            while let Some(notice) = { queue.lock().pop_front() } {
                contain(|| self.deliver(notice));
            }
            IS_LISTENING.set(was_listening);
            drop(held);
            // Someone may have left a notice just as the turn was ending.
            let is_done = queue.lock().is_empty();
            turn = if is_done { None } else { round.try_lock() };
        }
    }

    fn deliver(&self, Notice(key, cause, value): Notice) {
        if let Some((listener, this)) = self.listener.as_ref().zip(self.this.upgrade()) {
            listener(this, key, cause, value);
        }
    }
}

impl Scope<'_> {
    /// Wakes these once the scope's locks are released.
    #[inline]
    pub(crate) fn wake_later(&self, mut wakers: Vec<Waker>) {
        if !wakers.is_empty() {
            self.outbox().wakers.append(&mut wakers);
        }
    }
}
