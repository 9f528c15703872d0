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
mod single;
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
use crate::carry::carry;
use crate::clock::{Alarm, Clock, Sleeper, SystemClock};
use crate::encoding::hasher::Hasher;
use crate::error::Result;
use crate::object::{Limits, Owned, Rules};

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
