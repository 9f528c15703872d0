//! The keys of all databases, in shards, with their locks, deadlines and observers.
//!
//! There are three ways in. [`Keyspace::read`] and [`Keyspace::open`] lock the shard of one key.
//! [`Keyspace::with_scope`] locks several. Each ends the same way: serve the waiters, unlock, and
//! only then run anything that is the user's.

mod background;
mod databases;
mod event;
mod key;
mod libraries;
mod lock;
mod marks;
mod observers;
mod outbox;
mod reclaim;
mod reentry;
mod reminders;
mod scope;
#[cfg(feature = "lua")]
mod script_limits;
mod shard;
mod slot;
mod sync;
mod timers;
mod wait;

use std::any::Any;
use std::cell::RefCell;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock, Weak};

use self::background::Background;
pub(crate) use self::event::{Class, Event};
use self::key::SHARDS;
pub(crate) use self::key::{DATABASES, KeyId, OwnedKey, Shards};
pub(crate) use self::libraries::{Libraries, Sources};
use self::lock::{Guard, Guards, Lock, bits};
pub(crate) use self::observers::Flag;
use self::outbox::Post;
pub(crate) use self::reentry::or_panic;
pub(crate) use self::scope::Scope;
#[cfg(feature = "lua")]
pub(crate) use self::script_limits::ScriptLimits;
use self::shard::Shard;
pub(crate) use self::slot::{Edit, Free, NewDeadline, Slot};
use self::timers::Timers;
pub(crate) use self::wait::{Terms, Wait, thread_waker};
use crate::clock::{Alarm, Clock, Now, Sleeper, SystemClock};
use crate::encoding::hasher::Hasher;
use crate::error::Result;
use crate::object::{Limits, Rules, Stored};

/// The `RefCell` lets a [`Scope`] read several keys at once. A single key's path bypasses it.
type ShardLock = Lock<RefCell<Shard>>;
type ShardGuard<'a> = Guard<'a, RefCell<Shard>>;
type ShardGuards<'a> = Guards<'a, RefCell<Shard>>;

/// Hears the events of the classes that are reported, in order and outside the locks.
type Reporter = fn(&Keyspace, &OwnedKey, Event);

/// What a keyspace is made with.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) seed: Option<u64>,
    pub(crate) limits: Limits,
    pub(crate) tracks_idle_time: bool,
    pub(crate) works_in_background: bool,
    #[cfg(feature = "lua")]
    pub(crate) script_limits: ScriptLimits,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            clock: Arc::new(SystemClock),
            seed: None,
            limits: Limits::default(),
            tracks_idle_time: false,
            works_in_background: true,
            #[cfg(feature = "lua")]
            script_limits: ScriptLimits::default(),
        }
    }
}

pub(crate) struct Keyspace {
    shards: [ShardLock; SHARDS],
    hasher: Hasher,
    clock: Arc<dyn Clock>,
    this: Weak<Self>,
    works_in_background: bool,
    active_expiry: AtomicBool,
    background: Background,
    timers: Timers,
    post: Post,
    pub(crate) libraries: Libraries,
    #[cfg(feature = "lua")]
    pub(crate) script_limits: ScriptLimits,
    reporter: OnceLock<Reporter>,
    /// What the layers above keep for each store.
    extension: OnceLock<Arc<dyn Any + Send + Sync>>,
}

impl Keyspace {
    pub(crate) fn new(settings: Settings) -> Arc<Self> {
        let rules = Rules { limits: settings.limits, hasher: Hasher::new(settings.seed) };
        let mut rng = settings.seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed);
        let mut shard = || Shard::new(rules.clone(), rng.fork(), settings.tracks_idle_time);
        let keyspace = Arc::new_cyclic(|this| Self {
            shards: std::array::from_fn(|_| Lock::new(RefCell::new(shard()))),
            hasher: rules.hasher.clone(),
            clock: settings.clock,
            this: this.clone(),
            works_in_background: settings.works_in_background,
            active_expiry: true.into(),
            background: Background::default(),
            timers: Timers::default(),
            post: Post::default(),
            libraries: Libraries::default(),
            #[cfg(feature = "lua")]
            script_limits: settings.script_limits,
            reporter: OnceLock::new(),
            extension: OnceLock::new(),
        });
        keyspace.clock.attach(Alarm(keyspace.this.clone()));
        keyspace
    }

    #[inline(always)]
    pub(crate) fn hash(&self, name: &[u8]) -> u64 {
        self.hasher.hash(name)
    }

    pub(crate) fn clock(&self) -> &dyn Clock {
        &*self.clock
    }

    /// The one value of this type that the layers above keep for the store. It must not own the
    /// store, or neither would ever be dropped.
    pub(crate) fn extension<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let extension = Arc::clone(self.extension.get_or_init(|| Arc::new(make())));
        extension.downcast().expect("a store has one type of extension")
    }

    /// Reads one key, which is `None` if it is absent or has expired.
    ///
    /// Counts a hit or a miss, and a use of the key.
    #[inline(always)]
    pub(crate) fn read<R>(
        &self,
        key: KeyId<'_>,
        read: impl FnOnce(Option<Stored<'_>>) -> Result<R>,
    ) -> Result<R> {
        self.check_reentry()?;
        let mut guard = self.shards[key.shard()].lock();
        let shard = guard.get_mut();
        let result = shard.read(key, &Now::new(&*self.clock), read);
        if shard.observers.outbox.is_some() {
            self.finish(key.shard(), guard, None);
        }
        result
    }

    /// Opens one key, to change it or to look at it without using it.
    #[inline(always)]
    pub(crate) fn open<R>(
        &self,
        key: KeyId<'_>,
        change: impl FnOnce(&mut Slot<'_>) -> Result<R>,
    ) -> Result<R> {
        self.check_reentry()?;
        let mut guard = self.shards[key.shard()].lock();
        let mut linked = None;
        if guard.get_mut().observers.linked != 0 {
            (guard, linked) = self.lock_for_waiters(key, guard);
        }
        let shard = guard.get_mut();
        let result = change(&mut Slot::open(shard, key, &Now::new(&*self.clock)));
        if shard.observers.outbox.is_some() || linked.is_some() {
            self.finish(key.shard(), guard, linked);
        }
        result
    }

    /// Adds the shards that serving the key's waiters takes, if it has any.
    #[cold]
    fn lock_for_waiters<'a>(
        &'a self,
        key: KeyId<'_>,
        mut guard: ShardGuard<'a>,
    ) -> (ShardGuard<'a>, Option<ShardGuards<'a>>) {
        let observers = &guard.get_mut().observers;
        if observers.get(key).is_none_or(|observed| observed.waiters.is_empty()) {
            return (guard, None);
        }
        let wanted = Shards(observers.linked).with(key.hash);
        drop(guard);
        let mut guards = self.lock(wanted);
        (guards.take(key.shard()), Some(guards))
    }

    #[cold]
    fn finish<'a>(&'a self, index: usize, guard: ShardGuard<'a>, linked: Option<ShardGuards<'a>>) {
        let mut guards = linked.unwrap_or_else(|| Guards::lock(&self.shards, 0));
        guards.put(index, guard);
        let scope = Scope::new(self, guards);
        *scope.outbox.borrow_mut() =
            scope.guards.get(index).and_then(|shard| shard.borrow_mut().observers.outbox.take());
        scope.finish();
    }

    /// Locks these shards, and all that their waiters need.
    #[inline(always)]
    fn lock(&self, Shards(mut wanted): Shards) -> ShardGuards<'_> {
        loop {
            let guards = Guards::lock(&self.shards, wanted);
            let held = bits(wanted).filter_map(|index| guards.get(index));
            let needed = held.fold(wanted, |mask, shard| mask | shard.borrow().observers.linked);
            if needed == wanted {
                return guards;
            }
            wanted = needed;
        }
    }

    /// Locks several shards, and runs `work` in isolation.
    #[inline(always)]
    pub(crate) fn with_scope<R>(
        &self,
        shards: Shards,
        work: impl FnOnce(&Scope<'_>) -> R,
    ) -> Result<R> {
        self.check_reentry()?;
        let scope = Scope::new(self, self.lock(shards));
        let result = work(&scope);
        scope.finish();
        Ok(result)
    }
}

impl Sleeper for Keyspace {
    fn catch_up(&self) {
        or_panic(self.check_reentry());
        if self.has_active_expiry() {
            or_panic(self.reclaim());
        }
        self.fire_timers();
        self.deliver_all();
    }
}
