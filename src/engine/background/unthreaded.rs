//! [`Task`] where there are no threads, as in WebAssembly.
//!
//! A store or a cache runs those of its own tasks that are due as part of its calls, at a point
//! where it holds no lock. Under JavaScript, a task that a future waits for also gets a timer.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use super::Work;
use crate::clock::Instant;
use crate::engine::sync::Mutex;
use crate::engine::wake::contain_panic;

/// The owner's address, and a number.
type Key = (usize, u64);

struct Entry {
    work: Work,
    due: Instant,
    is_awaited: bool,
}

/// The tasks that have a time.
static SCHEDULED: Mutex<BTreeMap<Key, Entry>> = Mutex::new(BTreeMap::new());

/// Work that runs when it is asked to and its owner is called. With no owner, it never does.
pub(crate) struct Task {
    key: Key,
    work: Work,
    is_awaited: bool,
}

impl Task {
    pub(crate) fn new(work: impl Fn() -> Option<Instant> + Send + Sync + 'static) -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        Self { key: (0, LAST.fetch_add(1, Relaxed)), work: Arc::new(work), is_awaited: false }
    }

    pub(crate) fn owned_by<T>(mut self, owner: &Weak<T>) -> Self {
        self.key.0 = owner.as_ptr().addr();
        self
    }

    pub(crate) fn awaited(mut self) -> Self {
        self.is_awaited = true;
        self
    }

    pub(crate) fn run_at(&self, due: Instant) {
        schedule(
            self.key,
            Entry { work: Arc::clone(&self.work), due, is_awaited: self.is_awaited },
        );
    }

    pub(crate) fn run_now(&self) {
        self.run_at(Instant::now());
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        SCHEDULED.lock().remove(&self.key);
    }
}

fn schedule(key: Key, entry: Entry) {
    let mut scheduled = SCHEDULED.lock();
    if scheduled.get(&key).is_none_or(|old| entry.due < old.due) {
        if entry.is_awaited {
            set_timer(key, entry.due);
        }
        scheduled.insert(key, entry);
    }
}

pub(crate) fn run_due<T>(owner: &T) {
    run_due_of(std::ptr::from_ref(owner).addr());
}

/// Runs each task once at most, and none inside another.
fn run_due_of(owner: usize) {
    static IS_RUNNING: AtomicBool = AtomicBool::new(false);
    if IS_RUNNING.swap(true, Relaxed) {
        return;
    }
    let mut from = 0;
    while let Some((key, entry)) = take_due(owner, from) {
        from = key.1 + 1;
        // Unless its `Task` still has the work too, that was dropped meanwhile.
        if let Some(due) = contain_panic(|| (entry.work)()).flatten()
            && Arc::strong_count(&entry.work) > 1
        {
            schedule(key, Entry { due, ..entry });
        }
    }
    IS_RUNNING.store(false, Relaxed);
}

fn take_due(owner: usize, from: u64) -> Option<(Key, Entry)> {
    let mut scheduled = SCHEDULED.lock();
    let mut own = scheduled.range((owner, from)..=(owner, u64::MAX));
    let (&key, _) = own.find(|(_, entry)| entry.due <= Instant::now())?;
    scheduled.remove_entry(&key)
}

#[cfg(not(target_os = "unknown"))]
fn set_timer(_: Key, _: Instant) {}

#[cfg(target_os = "unknown")]
fn set_timer(key: Key, due: Instant) {
    use wasm_bindgen::prelude::{Closure, JsValue, wasm_bindgen};

    #[wasm_bindgen]
    extern "C" {
        #[wasm_bindgen(js_name = setTimeout)]
        fn set_timeout(callback: JsValue, ms: f64);
    }

    let ring = move || {
        run_due_of(key.0);
        // A timer may ring a little early.
        if SCHEDULED.lock().get(&key).is_some_and(|entry| entry.due == due) {
            set_timer(key, due);
        }
    };
    let wait = due.saturating_duration_since(Instant::now());
    set_timeout(Closure::once_into_js(ring), (wait.as_secs_f64() * 1000.0).ceil());
}
