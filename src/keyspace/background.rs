//! A store's one background thread: it reclaims expired keys, times out asynchronous calls, frees
//! large values, and tidies up for destructors that cannot. It starts when it first has work, and
//! ends with the store.

use std::mem;
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::Keyspace;

/// The sampler rests thirty times as long as it worked, within these bounds. That keeps it to a
/// few percent of a core, unless expiry itself is more work than that.
const SHORTEST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_millis(600);

#[derive(Default)]
pub(super) struct Background {
    shared: Arc<Shared>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
struct Shared {
    orders: Mutex<Orders>,
    bell: Condvar,
}

type Chore = Box<dyn FnOnce(&Arc<Keyspace>) + Send>;

#[derive(Default)]
struct Orders {
    sample: bool,
    check_timers: bool,
    garbage: Vec<Box<dyn Send>>,
    chores: Vec<Chore>,
    stop: bool,
}

impl Orders {
    fn is_empty(&self) -> bool {
        !(self.sample || self.check_timers || self.stop)
            && self.garbage.is_empty()
            && self.chores.is_empty()
    }
}

impl Keyspace {
    pub(super) fn start_sampling(&self) {
        if self.works_in_background {
            self.order(|orders| orders.sample = true);
        }
    }

    /// Only a thread can keep real time for a future, so this does not ask `works_in_background`.
    pub(super) fn start_timing(&self) {
        self.order(|orders| orders.check_timers = true);
    }

    pub(super) fn free_in_background(&self, mut garbage: Vec<Box<dyn Send>>) {
        if self.works_in_background {
            self.order(|orders| orders.garbage.append(&mut garbage));
        }
    }

    /// Runs a destructor's `chore` now, or on the background thread if the destructor is running
    /// under one of the store's locks.
    pub(crate) fn when_unlocked(&self, chore: impl FnOnce(&Arc<Self>) + Send + 'static) {
        match self.check_reentry() {
            Ok(()) => chore(&self.this.upgrade().expect("a borrowed store is alive")),
            Err(_) => self.order(|orders| orders.chores.push(Box::new(chore))),
        }
    }

    fn order(&self, give: impl FnOnce(&mut Orders)) {
        let Background { shared, thread } = &self.background;
        give(&mut shared.orders.lock());
        shared.bell.notify_one();
        let mut thread = thread.lock();
        if thread.is_none() {
            let (keyspace, shared) = (self.this.clone(), Arc::clone(shared));
            // If the system has no thread to give, the orders stand and the next one tries again.
            let builder = thread::Builder::new().name("keyloft".into());
            *thread = builder.spawn(move || work(&keyspace, &shared)).ok();
        }
    }
}

/// When the thread next has something to do by itself.
#[derive(Default)]
struct Plan {
    sample_at: Option<Instant>,
    timers_at: Option<Instant>,
}

fn work(keyspace: &Weak<Keyspace>, shared: &Shared) {
    let mut plan = Plan::default();
    loop {
        let orders = {
            let mut orders = shared.orders.lock();
            if orders.is_empty() {
                match plan.sample_at.into_iter().chain(plan.timers_at).min() {
                    Some(instant) => _ = shared.bell.wait_until(&mut orders, instant),
                    None => shared.bell.wait(&mut orders),
                }
            }
            mem::take(&mut *orders)
        };
        drop(orders.garbage);
        let Some(keyspace) = keyspace.upgrade().filter(|_| !orders.stop) else { return };
        if orders.sample {
            plan.sample_at.get_or_insert(Instant::now() + SHORTEST_REST);
        }
        orders.chores.into_iter().for_each(|chore| chore(&keyspace));
        plan.follow(&keyspace);
    }
}

impl Plan {
    fn follow(&mut self, keyspace: &Keyspace) {
        let start = Instant::now();
        if self.sample_at.is_some_and(|instant| instant <= start) {
            let again = keyspace.has_active_expiry() && keyspace.reclaim() == Ok(true);
            let rest = (start.elapsed() * 30).clamp(SHORTEST_REST, LONGEST_REST);
            self.sample_at = again.then(|| Instant::now() + rest);
        }
        // A clock that rings no alarm may reach a timeout before real time does.
        self.timers_at = keyspace.fire_timers().map(|instant| instant.min(start + LONGEST_REST));
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let Some(thread) = self.thread.get_mut().take() else { return };
        self.shared.orders.lock().stop = true;
        self.shared.bell.notify_one();
        // The thread itself may be what drops the store.
        if thread.thread().id() != thread::current().id() {
            _ = thread.join();
        }
    }
}
