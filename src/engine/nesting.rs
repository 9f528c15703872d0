//! Keeping loaders that ask for other keys from waiting for each other for ever.
//!
//! A call from inside a loader records that the outer load depends on the inner. One that would
//! close a cycle does not wait, but runs its own loader. Other calls record nothing.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::sync;

/// The address of a cache or a store, and the hash of a key. Keys that collide may load twice, at worst.
pub(crate) type LoadId = (usize, u64);

const LEAST: LoadId = (0, 0);
const MOST: LoadId = (usize::MAX, u64::MAX);

sync::thread_local! {
    /// The load whose loader this thread is running. Nothing has the address in `LEAST`.
    static CURRENT: Cell<LoadId> = const { Cell::new(LEAST) };
}

#[inline]
pub(crate) fn current() -> Option<LoadId> {
    Some(CURRENT.get()).filter(|&(owner, _)| owner != 0)
}

/// Runs the user's code as part of a load.
#[inline]
pub(crate) fn within<R>(load: LoadId, run: impl FnOnce() -> R) -> R {
    struct Restore(LoadId);

    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }

    let _restore = Restore(CURRENT.replace(load));
    run()
}

/// The same for a future.
pub(crate) async fn within_async<F: Future>(load: LoadId, make: impl FnOnce() -> F) -> F::Output {
    let mut future = pin!(within(load, make));
    poll_fn(|cx| within(load, || future.as_mut().poll(cx))).await
}

/// How many calls there are for each pair of an outer and an inner load.
fn graph() -> MutexGuard<'static, BTreeMap<(LoadId, LoadId), usize>> {
    static GRAPH: Mutex<BTreeMap<(LoadId, LoadId), usize>> = Mutex::new(BTreeMap::new());
    GRAPH.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Says, while it lasts, that one load cannot end before another.
pub(crate) struct Dependency((LoadId, LoadId));

impl Dependency {
    pub(crate) fn new(outer: LoadId, inner: LoadId) -> Self {
        *graph().entry((outer, inner)).or_default() += 1;
        Self((outer, inner))
    }

    /// Returns `None` if `inner` is `outer`, or depends on it.
    pub(crate) fn unless_cyclic(outer: LoadId, inner: LoadId) -> Option<Self> {
        let (mut graph, mut seen, mut open) = (graph(), BTreeSet::new(), vec![inner]);
        while let Some(load) = open.pop() {
            if load == outer {
                return None;
            }
            let needed = graph.range((load, LEAST)..=(load, MOST)).map(|(&(_, next), _)| next);
            open.extend(needed.filter(|&next| seen.insert(next)));
        }
        *graph.entry((outer, inner)).or_default() += 1;
        Some(Self((outer, inner)))
    }
}

impl Drop for Dependency {
    fn drop(&mut self) {
        let mut graph = graph();
        if let Some(calls) = graph.remove(&self.0).filter(|&calls| calls > 1) {
            graph.insert(self.0, calls - 1);
        }
    }
}
