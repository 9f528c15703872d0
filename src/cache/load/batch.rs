//! Loading several keys at once. Each has a call of its own, and so the rules of a single load.

use std::future::poll_fn;
use std::hash::Hash;
use std::sync::Arc;
use std::task::Poll;

use super::call::{Cached, Call, Step};
use crate::cache::shared::Shared;
use crate::cache::table::{KeyHash, Leftover};
use crate::engine::loads::Wants;
use crate::engine::nesting::{self, Dependency};

const WANTS: Wants = Wants::ValueOrAbsence;

/// One of the keys that a caller asked for.
struct Wanted<K, V> {
    /// Its place among them.
    at: usize,
    key: K,
    call: Call<K, V, Arc<Shared<K, V>>>,
}

/// What the keys at these places came to.
pub(in crate::cache) type Loaded<V, E> = Vec<(usize, Result<Option<V>, Arc<E>>)>;

/// Loads that one caller leads. Dropping it abandons them.
pub(in crate::cache) struct Batch<K, V>(Vec<Wanted<K, V>>);

impl<K: Hash + Eq + Clone, V: Clone> Batch<K, V> {
    /// Leads a refresh of the key, unless it is being loaded already.
    pub(in crate::cache) fn refresh(
        shared: &Arc<Shared<K, V>>,
        hash: KeyHash,
        key: K,
    ) -> Option<Self> {
        let mut call = Call::new(Arc::clone(shared), hash);
        call.lead_refresh(&key).then(|| Self(vec![Wanted { at: 0, key, call }]))
    }

    /// Splits it into batches of one key.
    pub(in crate::cache) fn split(self) -> Vec<Self> {
        self.0.into_iter().map(|wanted| Self(vec![wanted])).collect()
    }

    /// Runs the loader on its keys, and ends their loads. Other keys that come back are ignored,
    /// since nothing says that they have not been removed meanwhile.
    pub(in crate::cache) async fn load<I, E, F>(
        mut self,
        load: impl FnOnce(Vec<K>) -> F,
    ) -> Loaded<V, E>
    where
        I: IntoIterator<Item = (K, V)>,
        E: Send + Sync + 'static,
        F: Future<Output = Result<I, E>>,
    {
        let Some((first, others)) = self.0.split_first() else { return Vec::new() };
        // The loader runs as the first key's load, and so the others depend on that.
        let id = first.call.id();
        let dependencies: Vec<_> =
            others.iter().map(|other| Dependency::new(other.call.id(), id)).collect();
        let keys = self.0.iter().map(|wanted| wanted.key.clone()).collect();
        let found = nesting::within_async(id, || async {
            Ok(load(keys).await.map_err(Arc::new)?.into_iter().collect())
        });
        let found: Result<ahash::HashMap<K, V>, Arc<E>> = found.await;
        let finish = |Wanted { at, key, call }: &mut Wanted<K, V>| {
            let loaded = found.as_ref().map(|found| found.get(key).cloned()).map_err(Arc::clone);
            (*at, call.finish(loaded, &*key, WANTS))
        };
        let loaded = nesting::within(id, || self.0.iter_mut().map(finish).collect());
        // These go here, since Rust leaks the result if a destructor panics as a function returns.
        drop((dependencies, self));
        for (key, value) in found.into_iter().flatten() {
            drop(Leftover::new(key, Some(value)));
        }
        loaded
    }
}

/// Returns the value of each key, in order.
///
/// `run` loads a batch of those that are missing. It is called again if a load that another caller
/// led falls to this one. Keys that are due for a refresh go to `refresh`, or else in the batch.
pub(in crate::cache) async fn many<K, V, E, F>(
    shared: &Arc<Shared<K, V>>,
    keys: Vec<(KeyHash, K, Cached<V>)>,
    mut run: impl FnMut(Batch<K, V>) -> F,
    refresh: Option<impl FnOnce(Batch<K, V>)>,
) -> Result<Vec<Option<V>>, Arc<E>>
where
    K: Hash + Eq + Clone,
    V: Clone,
    E: Send + Sync + 'static,
    F: Future<Output = Loaded<V, E>>,
{
    let mut calls = Calls { values: Vec::new(), leading: Vec::new(), waiting: Vec::new() };
    let mut due = Vec::new();
    for (at, (hash, key, cached)) in keys.into_iter().enumerate() {
        let wanted = |key| Wanted { at, key, call: Call::new(Arc::clone(shared), hash) };
        match cached {
            Cached::Fresh(found) => calls.values.push(found),
            Cached::Due(found) => {
                calls.values.push(found);
                let mut wanted = wanted(key);
                due.extend(wanted.call.lead_refresh(&wanted.key).then_some(wanted));
            }
            Cached::Missing => {
                calls.values.push(None);
                let mut wanted = wanted(key);
                let step = wanted.call.join(&wanted.key, Some(WANTS));
                calls.take(step, wanted);
            }
        }
    }
    match refresh {
        Some(refresh) if !due.is_empty() => refresh(Batch(due)),
        _ => calls.leading.append(&mut due),
    }
    loop {
        // A caller ends its own loads before it waits for any, so two callers cannot deadlock.
        if !calls.leading.is_empty() {
            for (at, loaded) in run(Batch(std::mem::take(&mut calls.leading))).await {
                calls.values[at] = loaded?;
            }
        }
        if calls.waiting.is_empty() {
            return Ok(calls.values);
        }
        // It watches all that it waits for, since it may be asked to take over any.
        let ended = poll_fn(|cx| {
            let polls: Vec<_> = calls.waiting.iter().map(|wanted| wanted.call.poll(cx)).collect();
            if polls.iter().any(Poll::is_ready) { Poll::Ready(polls) } else { Poll::Pending }
        });
        for (poll, mut wanted) in ended.await.into_iter().zip(std::mem::take(&mut calls.waiting)) {
            let step = match poll {
                Poll::Ready(outcome) => wanted.call.after_wait(outcome, &wanted.key, WANTS)?,
                Poll::Pending => Step::Wait,
            };
            calls.take(step, wanted);
        }
    }
}

struct Calls<K, V> {
    values: Vec<Option<V>>,
    leading: Vec<Wanted<K, V>>,
    waiting: Vec<Wanted<K, V>>,
}

impl<K, V> Calls<K, V> {
    fn take(&mut self, step: Step<V>, wanted: Wanted<K, V>) {
        match step {
            Step::Done(found) => self.values[wanted.at] = found,
            Step::Load => self.leading.push(wanted),
            Step::Wait => self.waiting.push(wanted),
        }
    }
}
