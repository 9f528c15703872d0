//! One caller's part in the load of one key.

use std::any::Any;
use std::ops::Deref;
use std::ptr;
use std::sync::Arc;
use std::task::{Context, Poll};

use equivalent::Equivalent;

use crate::cache::settings::{Age, Settings, count_use};
use crate::cache::shard::{Counts, KeyLoad, Outcome, Pending};
use crate::cache::shared::{Locked, Shared};
use crate::cache::table::{KeyHash, Ref};
use crate::cause::Cause;
use crate::engine::loads::{Claim, Follower, Loader, Role, Wants};
use crate::engine::nesting::{self, Dependency, LoadId};
use crate::engine::wake::{contain_panic, wake_all};

/// After so many loads in a row that took a microsecond or less, one in `SAMPLE` is timed. Reading
/// the clock would double their cost.
const QUICK_STREAK: u64 = 64;
const SAMPLE: u64 = 32;

/// What the cache has for a caller that could load.
pub(in crate::cache) enum Cached<V> {
    Fresh(Option<V>),
    /// This caller is the one to refresh it.
    Due(Option<V>),
    Missing,
}

impl<K, V: Clone> Shared<K, V> {
    /// A call's first look, which takes no lock, and is the one that counts.
    #[inline(always)]
    pub(in crate::cache) fn cached<Q: Equivalent<K> + ?Sized>(
        &self,
        hash: KeyHash,
        key: &Q,
        wants: Wants,
    ) -> Cached<V> {
        let lookup = self.index.find(hash, |other| key.equivalent(other));
        let hit = lookup.node().filter(|&node| self.is_answer(node, wants));
        lookup.count(hit.is_some());
        match hit {
            Some(node) if node.is_timed() && self.settings.claim_refresh(node) => {
                Cached::Due(node.value().cloned())
            }
            Some(node) => Cached::Fresh(node.value().cloned()),
            None => Cached::Missing,
        }
    }

    #[inline]
    fn is_answer(&self, node: Ref<'_, K, V>, wants: Wants) -> bool {
        wants.accepts(node.value()) && self.settings.touch(node)
    }
}

/// What a call is to do next.
pub(super) enum Step<V> {
    Done(Option<V>),
    Load,
    Wait,
}

/// However it ends, it leaves no load without a leader.
pub(super) struct Call<K, V, P: Deref<Target = Shared<K, V>>> {
    shared: P,
    hash: KeyHash,
    /// A call that loads with no claim stores nothing.
    claim: Option<Claim>,
    follower: Option<Follower<Arc<Outcome<V>>>>,
    dependency: Option<Box<Dependency>>,
    /// When its load began, and how many loads that time stands for.
    timer: (u64, u64),
    /// The key had an entry when the load began. If not, it has none while the claim holds.
    had_entry: bool,
}

impl<K, V, P: Deref<Target = Shared<K, V>>> Call<K, V, P> {
    #[inline]
    pub(super) fn new(shared: P, hash: KeyHash) -> Self {
        Self {
            shared,
            hash,
            claim: None,
            follower: None,
            dependency: None,
            timer: (0, 0),
            had_entry: true,
        }
    }

    #[inline]
    pub(super) fn id(&self) -> LoadId {
        (ptr::from_ref(&*self.shared).addr(), self.hash.bits())
    }

    #[inline]
    fn lock(&self) -> Locked<'_, K, V> {
        self.shared.lock(self.shared.shard_of(self.hash))
    }

    /// Stops following. If it had been asked to take over and has not, another follower is asked.
    #[cold]
    fn stop_following(&mut self) {
        let Some(follower) = self.follower.take().filter(Follower::leave) else { return };
        let (mut locked, mut wakers) = (self.lock(), Vec::new());
        let ended = locked.loads.pass_on(self.hash.bits(), &follower, &mut wakers);
        locked.outbox().cancelled.extend(ended);
        locked.outbox().wakers.extend(wakers);
        locked.unlock();
    }

    #[cold]
    fn abandon(&mut self) {
        let Some(claim) = self.claim.take() else { return };
        let (mut locked, mut wakers) = (self.lock(), Vec::new());
        let ended = locked.loads.abandon(self.hash.bits(), claim, &mut wakers);
        locked.outbox().cancelled.extend(ended);
        locked.outbox().wakers.extend(wakers);
        locked.unlock();
    }
}

impl<K, V, P: Deref<Target = Shared<K, V>>> Drop for Call<K, V, P> {
    #[inline]
    fn drop(&mut self) {
        if self.claim.is_some() {
            self.abandon();
        }
        if self.follower.is_some() {
            self.stop_following();
        }
    }
}

impl<K, V: Clone, P: Deref<Target = Shared<K, V>>> Call<K, V, P> {
    /// Leads or follows the key's load, unless the cache has what the caller `wants` by now. A
    /// refresh wants nothing that the cache has.
    #[inline(always)]
    pub(super) fn join<Q>(&mut self, key: &Q, wants: Option<Wants>) -> Step<V>
    where
        Q: Equivalent<K> + ToOwned<Owned = K> + ?Sized,
    {
        let (shared, hash, is_key) = (&*self.shared, self.hash, |other: &K| key.equivalent(other));
        let mut owned = Some(key.to_owned());
        let mut locked = shared.lock(shared.shard_of(hash));
        let found = locked.find(hash, is_key);
        self.had_entry = found.is_some();
        if let Some((wants, (_, node))) = wants.zip(found)
            && shared.is_answer(node, wants)
        {
            let node = node.to_owned();
            drop((locked, owned));
            return Step::Done(node.get().value().cloned());
        }
        locked.prefetch_for_write();
        let (removals, timed) = (locked.removals.count(), sample(&locked.counts, &shared.settings));
        let pending = || Pending { key: owned.take(), removals };
        let role = locked.loads.join(hash.bits(), |load| load.is(is_key), pending, Loader::Future);
        drop(locked);
        self.timer = (if timed > 0 { shared.settings.now().unix_micros() } else { 0 }, timed);
        match role {
            Role::Leader(claim) if self.follower.is_none() && nesting::current().is_none() => {
                self.claim = Some(claim);
                Step::Load
            }
            role => self.take_up(role),
        }
    }

    #[cold]
    fn take_up(&mut self, role: Role<Arc<Outcome<V>>>) -> Step<V> {
        let (outer, id) = (nesting::current(), self.id());
        let follower = match role {
            Role::Leader(claim) => {
                self.claim = Some(claim);
                None
            }
            Role::Follower(follower) => Some(follower),
            Role::Recursive => None,
        };
        self.stop_following();
        self.follower = follower;
        let dependency = outer.and_then(|outer| match self.follower {
            Some(_) => Dependency::unless_cyclic(outer, id),
            None => Some(Dependency::new(outer, id)),
        });
        if outer.is_some() && dependency.is_none() {
            self.stop_following();
        }
        self.dependency = dependency.map(Box::new);
        if self.follower.is_some() { Step::Wait } else { Step::Load }
    }

    /// Starts a refresh and returns `true`, unless the key is being loaded already.
    pub(super) fn lead_refresh<Q>(&mut self, key: &Q) -> bool
    where
        Q: Equivalent<K> + ToOwned<Owned = K> + ?Sized,
    {
        matches!(self.join(key, None), Step::Load) && self.claim.is_some()
    }

    pub(super) fn poll(&self, cx: &Context<'_>) -> Poll<Option<Arc<Outcome<V>>>> {
        self.follower.as_ref().map_or(Poll::Ready(None), |follower| follower.poll(cx))
    }

    pub(super) fn block(&self) -> Option<Arc<Outcome<V>>> {
        self.follower.as_ref()?.block()
    }

    /// Takes the outcome that it waited for. If that is of no use to this caller, it joins again.
    #[cold]
    pub(super) fn after_wait<Q, E: Send + Sync + 'static>(
        &mut self,
        outcome: Option<Arc<Outcome<V>>>,
        key: &Q,
        wants: Wants,
    ) -> Result<Step<V>, Arc<E>>
    where
        Q: Equivalent<K> + ToOwned<Owned = K> + ?Sized,
    {
        match outcome.as_deref() {
            Some(Outcome::Found(found)) if wants.accepts(found.as_ref()) => {
                return Ok(Step::Done(found.clone()));
            }
            Some(Outcome::Failed(error)) => {
                if let Ok(error) = Arc::clone(error).downcast() {
                    return self.stale_or(error, key, wants).map(Step::Done);
                }
            }
            _ => {}
        }
        Ok(self.join(key, Some(wants)))
    }

    /// Ends its load with what the loader returned, and returns what the caller is to get.
    #[inline]
    pub(super) fn finish<Q, E: Send + Sync + 'static>(
        &mut self,
        loaded: Result<Option<V>, Arc<E>>,
        key: &Q,
        wants: Wants,
    ) -> Result<Option<V>, Arc<E>>
    where
        Q: Equivalent<K> + ToOwned<Owned = K> + ?Sized,
    {
        match loaded {
            Ok(found) => {
                self.store(key, found.as_ref());
                Ok(found)
            }
            Err(error) => {
                self.fail(error.clone());
                self.stale_or(error, key, wants)
            }
        }
    }

    #[inline(always)]
    fn store<Q>(&mut self, key: &Q, found: Option<&V>)
    where
        Q: Equivalent<K> + ToOwned<Owned = K> + ?Sized,
    {
        let (shared, hash, elapsed) = (&*self.shared, self.hash, self.elapsed());
        let is_kept = found.is_some() || shared.settings.absent_ttl.is_some();
        let (value, attributes) = nesting::within(self.id(), || {
            // The load's own copy of the key is under the lock.
            let owned = shared.callbacks.describe_entries().then(|| key.to_owned());
            let attributes = shared.attributes(hash, (owned.as_ref(), found), None);
            drop(owned);
            (found.cloned(), attributes)
        });
        let mut ending = Ending { load: None, found };
        let mut locked = shared.lock(shared.shard_of(hash));
        let old = self.had_entry.then(|| locked.find(hash, |other| key.equivalent(other)));
        let old = old.flatten().map(|(place, _)| place);
        count_load(&mut locked.counts, elapsed);
        ending.load = self.claim.take().and_then(|claim| locked.loads.finish(hash.bits(), claim));
        let Some(load) = &mut ending.load else { return drop(locked) };
        let tags = attributes.as_ref().map_or(&[][..], |attributes| &attributes.tags);
        if locked.removals.include(tags, load.key.removals) {
            locked.outbox().cancelled.extend(ending.load.take());
            return locked.unlock();
        }
        match load.key.key.take_if(|_| is_kept) {
            Some(key) => {
                locked.store(hash, old, (key, value), attributes.as_ref(), || ending.end())
            }
            None => {
                old.map(|place| locked.take_out(place, Cause::Removed));
                locked.unlock_and(|| ending.end());
            }
        }
    }

    #[cold]
    fn fail(&mut self, error: Arc<dyn Any + Send + Sync>) {
        let (claim, elapsed, mut wakers) = (self.claim.take(), self.elapsed(), Vec::new());
        let mut locked = self.lock();
        count_load(&mut locked.counts, elapsed);
        locked.counts.load_errors += 1;
        let load = claim.and_then(|claim| locked.loads.finish(self.hash.bits(), claim));
        drop(locked);
        if let Some(load) = &load {
            load.end(|| Some(Arc::new(Outcome::Failed(error))), &mut wakers);
        }
        wake_all(wakers);
    }

    /// What the cache still has for a key whose load has failed, or else the error.
    #[cold]
    fn stale_or<Q, E>(&self, error: Arc<E>, key: &Q, wants: Wants) -> Result<Option<V>, Arc<E>>
    where
        Q: Equivalent<K> + ?Sized,
    {
        let lookup = self.shared.index.find(self.hash, |other| key.equivalent(other));
        let is_usable = |&node: &Ref<'_, K, V>| {
            wants.accepts(node.value()) && self.shared.settings.renew(node, Age::Stale)
        };
        let node = lookup.node().filter(is_usable).ok_or(error)?;
        count_use(node);
        Ok(node.value().cloned())
    }

    /// The microseconds that its load took, and how many loads that stands for.
    #[inline]
    fn elapsed(&self) -> (u64, u64) {
        match self.timer {
            (_, 0) => (0, 0),
            (began, loads) => {
                (self.shared.settings.now().unix_micros().saturating_sub(began), loads)
            }
        }
    }
}

/// A load that has left its shard with what it found, and whose followers are yet to hear.
struct Ending<'a, K, V> {
    load: Option<KeyLoad<K, V>>,
    found: Option<&'a V>,
}

impl<K, V: Clone> Ending<'_, K, V> {
    #[inline]
    fn end(&mut self) {
        if let Some(load) = self.load.as_ref().filter(|load| load.has_followers()) {
            let (outcome, mut wakers) = (contain_panic(|| self.found.cloned()), Vec::new());
            // If the value cannot be cloned, they look again.
            load.end(|| outcome.map(|found| Arc::new(Outcome::Found(found))), &mut wakers);
            wake_all(wakers);
        }
    }
}

/// How many loads the next one's time stands for. With 0 it is not timed.
#[inline]
fn sample(counts: &Counts, settings: &Settings) -> u64 {
    if counts.quick_loads < QUICK_STREAK || !settings.has_system_clock {
        1
    } else if counts.loads.is_multiple_of(SAMPLE) {
        SAMPLE
    } else {
        0
    }
}

#[inline]
fn count_load(counts: &mut Counts, (micros, loads): (u64, u64)) {
    counts.loads += 1;
    if loads > 0 {
        counts.load_micros = counts.load_micros.saturating_add(micros.saturating_mul(loads));
        counts.quick_loads = if micros <= 1 { counts.quick_loads + 1 } else { 0 };
    }
}
