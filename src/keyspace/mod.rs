//! The keys of all databases, in shards, with their locks, deadlines and observers.
//!
//! There are three ways in. [`Keyspace::read`] and [`Keyspace::open`] lock the shard of one key.
//! [`Keyspace::with_scope`] locks several. Each ends the same way: serve the waiters, unlock, and
//! only then run anything that is the user's.

mod background;
mod batch;
mod bounds;
mod census;
mod databases;
#[cfg(feature = "snapshot")]
mod draft;
mod event;
mod fork;
mod key;
mod libraries;
mod loads;
mod lock;
mod marks;
mod observers;
mod outbox;
pub(crate) mod pubsub;
mod recency;
mod reclaim;
mod reentry;
mod reminders;
mod scope;
#[cfg(feature = "lua")]
mod script_limits;
mod shard;
mod slot;
#[cfg_attr(keyloft_model, path = "sync_model.rs")]
mod sync;
mod timers;
mod wait;

use std::any::Any;
use std::cell::RefCell;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use self::background::Background;
pub(crate) use self::batch::BATCH;
pub use self::bounds::Eviction;
pub(crate) use self::bounds::{Bounds, Usage};
use self::bounds::{Budget, Keeper};
#[cfg(feature = "snapshot")]
pub(crate) use self::draft::Draft;
pub use self::event::Cause;
pub(crate) use self::event::{Class, Event};
pub(crate) use self::key::{DATABASES, KeyId, OwnedKey, Shards};
use self::key::{SHARDS, in_shard};
use self::libraries::Libraries;
#[cfg(feature = "lua")]
pub(crate) use self::libraries::Sources;
pub(crate) use self::loads::{Follower, Landing, Loader, Role};
pub(crate) use self::lock::SharedLock;
use self::lock::{Guard, Guards, Lock};
pub(crate) use self::observers::{Flag, Tracker};
use self::outbox::Post;
use self::pubsub::Registry;
pub use self::pubsub::{Message, Notifications};
pub(crate) use self::reentry::or_panic;
pub(crate) use self::scope::Scope;
#[cfg(feature = "lua")]
pub(crate) use self::script_limits::ScriptLimits;
use self::shard::Shard;
pub(crate) use self::slot::{Edit, Free, NewDeadline, Slot};
use self::timers::Timers;
pub(crate) use self::wait::{Terms, Ticket, Wait};
use crate::carry::{carry, less_likely};
use crate::clock::{Alarm, Clock, Now, Sleeper, SystemClock};
use crate::encoding::hasher::Hasher;
use crate::error::Result;
use crate::object::{Limits, Owned, Rules, Stored};
use crate::value::Value;

/// The `RefCell` lets a [`Scope`] read several keys at once. A single key's path bypasses it.
type ShardLock = Lock<RefCell<Shard>>;
type ShardGuard<'a> = Guard<'a, RefCell<Shard>>;
type ShardGuards<'a> = Guards<'a, RefCell<Shard>>;

/// Gets each key that expires or is evicted, in order and outside the locks.
pub(crate) type Listener = Arc<dyn Fn(Arc<Keyspace>, OwnedKey, Cause, Owned) + Send + Sync>;

/// What a keyspace is made with.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) seed: Option<u64>,
    pub(crate) limits: Limits,
    pub(crate) bounds: Bounds,
    pub(crate) listener: Option<Listener>,
    pub(crate) notifications: Notifications,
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
            bounds: Bounds::default(),
            listener: None,
            notifications: Notifications::NONE,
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
    /// Clears the bits of a hash that would choose a shard that is not in use.
    hash_mask: u64,
    bounds: Mutex<Bounds>,
    listener: Option<Listener>,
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
    pub(crate) registry: Arc<Registry>,
    /// What the layers above keep for each store.
    extension: OnceLock<Arc<dyn Any + Send + Sync>>,
}

impl Keyspace {
    pub(crate) fn new(settings: Settings) -> Arc<Self> {
        let (hasher, shard_count) = (Hasher::new(settings.seed), settings.bounds.shards());
        Self::with_layout(settings, hasher, shard_count)
    }

    fn with_layout(settings: Settings, hasher: Hasher, shard_count: usize) -> Arc<Self> {
        let rules = Rules { limits: settings.limits, hasher };
        let mut rng = settings.seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed);
        let budget = Budget::new(settings.bounds, shard_count).map(Arc::new);
        let mut shard = |index| Shard {
            keeper: budget.clone().map(Keeper::new),
            ..Shard::new(index, &settings, rules.clone(), rng.fork())
        };
        let keyspace = Arc::new_cyclic(|this| Self {
            shards: std::array::from_fn(|index| Lock::new(RefCell::new(shard(index)))),
            hasher: rules.hasher.clone(),
            hash_mask: in_shard(u64::MAX, shard_count - 1),
            bounds: Mutex::new(settings.bounds),
            listener: settings.listener.clone(),
            clock: Arc::clone(&settings.clock),
            this: this.clone(),
            works_in_background: settings.works_in_background,
            active_expiry: true.into(),
            background: Background::default(),
            timers: Timers::default(),
            post: Post::default(),
            libraries: Libraries::default(),
            #[cfg(feature = "lua")]
            script_limits: settings.script_limits,
            registry: Arc::default(),
            extension: OnceLock::new(),
        });
        if settings.notifications != Notifications::NONE {
            _ = keyspace
                .with_scope(Shards::ALL, |all| all.set_notifications(settings.notifications));
        }
        keyspace.clock.attach(Alarm(keyspace.this.clone()));
        keyspace
    }

    #[inline(always)]
    pub(crate) fn hash(&self, name: &[u8]) -> u64 {
        self.hasher.hash(name) & self.hash_mask
    }

    fn shard_count(&self) -> usize {
        key::shard_of(self.hash_mask) + 1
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
        let is_ahead = |deadline_ms| self.clock.is_distant(deadline_ms);
        match guard.get_mut().glance(key, is_ahead) {
            Some(stored) => carry(
                read(stored),
                #[inline(always)]
                || drop(guard),
            ),
            None => carry(self.read_apart(guard, key.name, key.hash, key.db, read), || ()),
        }
    }

    /// The key comes in parts, so that the usual read need not keep it in memory.
    #[cold]
    #[inline(never)]
    fn read_apart<'a, R>(
        &'a self,
        guard: ShardGuard<'a>,
        name: &[u8],
        hash: u64,
        db: u8,
        read: impl FnOnce(Option<Stored<'_>>) -> Result<R>,
    ) -> Result<R> {
        self.read_locked(guard, |shard, now| read(shard.read_with_care(name, hash, db, now)))
    }

    /// Reads a string, or else joins the load of its key.
    #[inline(always)]
    pub(crate) fn read_or_join_load(
        &self,
        key: KeyId<'_>,
        loader: Loader,
    ) -> Result<std::result::Result<Value, Role>> {
        self.check_reentry()?;
        self.read_locked(
            self.shards[key.shard()].lock(),
            #[inline(always)]
            |shard, now| {
                let found = shard.read(
                    key,
                    now,
                    #[expect(
                        clippy::redundant_closure,
                        reason = "only a closure is sure to be inlined"
                    )]
                    #[inline(always)]
                    |stored| Stored::copy_found_string(stored),
                )?;
                Ok(match found {
                    Some(value) => Ok(value),
                    None => {
                        shard.expect_new_key(key.hash);
                        Err(shard.observers.join_load(key, loader))
                    }
                })
            },
        )
    }

    #[inline(always)]
    fn read_locked<'a, R>(
        &'a self,
        mut guard: ShardGuard<'a>,
        read: impl FnOnce(&mut Shard, &Now<'_>) -> Result<R>,
    ) -> Result<R> {
        let shard = guard.get_mut();
        let result = read(shard, &Now::new(&self.clock));
        let has_outbox = shard.observers.outbox.is_some();
        carry(
            result,
            #[inline(always)]
            || {
                if has_outbox {
                    self.finish_alone(guard)
                }
            },
        )
    }

    /// Opens one key, to change it or to look at it without using it.
    #[inline(always)]
    pub(crate) fn open<R>(
        &self,
        key: KeyId<'_>,
        change: impl FnOnce(&mut Slot<'_>) -> Result<R>,
    ) -> Result<R> {
        self.check_reentry()?;
        self.open_locked(self.shards[key.shard()].lock(), key, change)
    }

    /// Like [`Keyspace::open`], for the most used calls. It compiles `change` a second time, for a
    /// [quiet slot](Shard::quiet_slot), where most of what a write may have to do drops out.
    #[inline(always)]
    pub(crate) fn open_hot<R>(
        &self,
        key: KeyId<'_>,
        change: impl FnOnce(&mut Slot<'_>) -> Result<R>,
    ) -> Result<R> {
        self.check_reentry()?;
        let mut guard = self.shards[key.shard()].lock();
        let (shard, now) = (guard.get_mut(), Now::new(&self.clock));
        let Some(mut slot) = shard.quiet_slot(key, &now) else {
            less_likely();
            return carry(self.open_apart(guard, key.name, key.hash, key.db, change), || ());
        };
        let result = change(&mut slot);
        let has_outbox = shard.observers.outbox.is_some();
        carry(
            result,
            #[inline(always)]
            || {
                if has_outbox {
                    self.finish_alone(guard)
                }
            },
        )
    }

    #[inline(never)]
    fn open_apart<'a, R>(
        &'a self,
        guard: ShardGuard<'a>,
        name: &[u8],
        hash: u64,
        db: u8,
        change: impl FnOnce(&mut Slot<'_>) -> Result<R>,
    ) -> Result<R> {
        self.open_locked(guard, KeyId { hash, db, name }, change)
    }

    #[inline(always)]
    fn open_locked<'a, R>(
        &'a self,
        mut guard: ShardGuard<'a>,
        key: KeyId<'_>,
        change: impl FnOnce(&mut Slot<'_>) -> Result<R>,
    ) -> Result<R> {
        let mut linked = None;
        if guard.get_mut().observers.linked != 0 {
            (guard, linked) = self.lock_for_waiters(key.name, key.hash, key.db, guard);
        }
        let now = Now::new(&self.clock);
        let result = guard.get_mut().open(key, &now, change);
        carry(
            result,
            #[inline(always)]
            || {
                let mut guard = guard;
                let shard = guard.get_mut();
                if shard.keeper.is_some() {
                    shard.make_room(key.hash, &now);
                }
                if shard.observers.outbox.is_some() || linked.is_some() {
                    self.finish(guard, linked);
                }
            },
        )
    }

    /// Adds the shards that serving the key's waiters takes, if it has any. The key comes in
    /// parts, so that the usual write need not keep it in memory.
    #[cold]
    fn lock_for_waiters<'a>(
        &'a self,
        name: &[u8],
        hash: u64,
        db: u8,
        mut guard: ShardGuard<'a>,
    ) -> (ShardGuard<'a>, Option<ShardGuards<'a>>) {
        let key = KeyId { hash, db, name };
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
    #[inline(never)]
    fn finish_alone<'a>(&'a self, guard: ShardGuard<'a>) {
        self.finish(guard, None);
    }

    #[cold]
    fn finish<'a>(&'a self, mut guard: ShardGuard<'a>, linked: Option<ShardGuards<'a>>) {
        let index = guard.get_mut().index;
        let mut guards = linked.unwrap_or_else(|| Guards::lock(&self.shards, 0));
        guards.put(index, guard);
        let mut scope = Scope::new(self, guards);
        *scope.outbox.borrow_mut() =
            scope.guards.get(index).and_then(|shard| shard.borrow_mut().observers.outbox.take());
        scope.finish();
    }

    /// Locks these shards, and all that their waiters need.
    #[inline(always)]
    fn lock(&self, shards: Shards) -> ShardGuards<'_> {
        let mut scope = self.empty_scope();
        let Ok(()) = scope.lock_unless(shards, lock::never);
        scope.guards
    }

    /// A scope that holds nothing yet, for [`Scope::try_lock`] and in the end [`Scope::finish`].
    #[inline(always)]
    pub(crate) fn empty_scope(&self) -> Scope<'_> {
        Scope::new(self, Guards::lock(&self.shards, 0))
    }

    /// Locks several shards, and runs `work` in isolation.
    #[inline(always)]
    pub(crate) fn with_scope<R>(
        &self,
        shards: Shards,
        work: impl FnOnce(&Scope<'_>) -> R,
    ) -> Result<R> {
        let Ok(result) = self.with_scope_unless(shards, lock::never, work)?;
        Ok(result)
    }

    /// Like [`Keyspace::with_scope`], but a long wait asks now and then for a `reason` to give up.
    #[inline(always)]
    pub(crate) fn with_scope_unless<R, E>(
        &self,
        shards: Shards,
        reason: impl Fn() -> Option<E>,
        work: impl FnOnce(&Scope<'_>) -> R,
    ) -> Result<Result<R, E>> {
        self.check_reentry()?;
        let mut scope = self.empty_scope();
        if !scope.try_lock(shards)
            && let Err(reason) = scope.lock_unless(shards, reason)
        {
            return Ok(Err(reason));
        }
        let result = work(&scope);
        Ok(Ok(carry(
            result,
            #[inline(always)]
            || scope.finish(),
        )))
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
