//! The keys of all databases, in shards, with their locks, deadlines and observers.
//!
//! There are three ways in, all in `access/`. [`Keyspace::read`] and [`Keyspace::open`] lock the
//! shard of one key. [`Keyspace::with_scope`] locks several. Each ends the same way: serve the
//! waiters, unlock, and only then run anything that is the user's.

// Each module uses only those before it.
mod key;
mod libraries;
#[cfg(feature = "lua")]
mod script_limits;

mod notify;

mod database;

mod bounds;
mod capture;
mod hot;
mod queues;

mod shard;

mod slot;

mod access;

mod blocking;
mod expiry;

mod eviction;

mod copy;
mod validate;

use std::any::Any;
use std::cell::RefCell;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use self::access::Chores;
pub(crate) use self::access::{BATCH, Lookup, ReadKey, Scope, or_panic};
use self::blocking::Waiters;
pub(crate) use self::blocking::{
    Ledger, Letter, MAX_UNREAD_BYTES, Mailbox, Place, Terms, Wait, WaitHandle,
};
pub(crate) use self::bounds::Bounds;
pub use self::bounds::Eviction;
use self::bounds::{Account, Budget};
#[cfg(feature = "snapshot")]
pub(crate) use self::copy::{Draft, Walk};
use self::database::Deadlines;
pub(crate) use self::database::Usage;
use self::expiry::Sampler;
use self::hot::Copies;
pub(crate) use self::key::{DATABASES, KeyId, OwnedKey, Shards};
use self::key::{SHARDS, in_shard};
use self::libraries::Libraries;
#[cfg(feature = "lua")]
pub(crate) use self::libraries::Sources;
pub(crate) use self::notify::{
    Event, Free, LoadOutcome, Membership, Registry, Subscriber, Topic, Tracker, WatchFlag,
};
pub use self::notify::{Message, Notifications};
#[cfg(feature = "lua")]
pub(crate) use self::script_limits::ScriptLimits;
use self::shard::Shard;
pub(crate) use self::slot::{Edit, NewDeadline, RawKey, Slot};
use crate::cause::Cause;
use crate::clock::{Alarm, Clock, Now, Sleeper, SystemClock};
use crate::encoding::hasher::Hasher;
use crate::engine::background::Task;
use crate::engine::garbage::Garbage;
use crate::engine::lock::Lock;
use crate::engine::sync::Mutex;
use crate::engine::trim::Trimmer;
use crate::object::{Limits, Owned, Rules};

/// The `RefCell` lets a [`Scope`] read several keys at once. A single key's path bypasses it.
type ShardLock = Lock<RefCell<Shard>>;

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
    copies: Arc<Copies>,
    bounds: Mutex<Bounds>,
    deadlines: Arc<Deadlines>,
    clock: Arc<dyn Clock>,
    this: Weak<Self>,
    pub(crate) libraries: Libraries,
    #[cfg(feature = "lua")]
    pub(crate) script_limits: ScriptLimits,
    pub(crate) registry: Arc<Registry>,
    /// What the layers above keep for each store.
    extension: OnceLock<Arc<dyn Any + Send + Sync>>,

    // Each of these has a background task of its own, so that none waits for another.
    works_in_background: bool,
    listener: Option<access::Listening>,
    sampler: Sampler,
    waiters: Waiters,
    chores: Chores,
    garbage: Garbage,
    trimmer: Trimmer,
    #[cfg(feature = "metrics")]
    pub(crate) reporter: OnceLock<crate::engine::metrics::Reporter>,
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
        let (deadlines, copies) = (Arc::new(Deadlines::new()), Arc::new(Copies::default()));
        let mut shard = |index| {
            let mut shard = Shard::new(index, rules.clone(), rng.fork(), &deadlines, &copies);
            shard.account = budget.clone().map(Account::new);
            shard.tracks_idle_time = settings.tracks_idle_time;
            shard.observers.has_listener = settings.listener.is_some();
            shard
        };
        let keyspace = Arc::new_cyclic(|this| Self {
            shards: std::array::from_fn(|index| Lock::new(RefCell::new(shard(index)))),
            hasher: rules.hasher.clone(),
            hash_mask: in_shard(u64::MAX, shard_count - 1),
            copies: Arc::clone(&copies),
            bounds: Mutex::new(settings.bounds),
            deadlines: Arc::clone(&deadlines),
            clock: Arc::clone(&settings.clock),
            this: this.clone(),
            libraries: Libraries::default(),
            #[cfg(feature = "lua")]
            script_limits: settings.script_limits,
            registry: Arc::default(),
            extension: OnceLock::new(),
            works_in_background: settings.works_in_background,
            listener: settings.listener.clone().map(|call| access::Listening::new(call, this)),
            sampler: Sampler::new(this),
            waiters: Waiters::new(this),
            chores: Chores::new(this),
            garbage: Garbage::new(),
            #[cfg(feature = "metrics")]
            reporter: OnceLock::new(),
            trimmer: Trimmer::new({
                let this = Weak::<Self>::clone(this);
                move || this.upgrade()?.bounds().max_bytes
            }),
        });
        if settings.notifications != Notifications::NONE {
            _ = keyspace
                .with_scope(Shards::ALL, |all| all.set_notifications(settings.notifications));
        }
        keyspace.clock.attach(Alarm(keyspace.this.clone()));
        keyspace
    }

    /// A background task that does not keep the store alive.
    fn task(this: &Weak<Self>, work: fn(&Arc<Self>) -> Option<Instant>) -> Task {
        let this = Weak::clone(this);
        Task::new(move || work(&this.upgrade()?))
    }

    fn to_arc(&self) -> Arc<Self> {
        self.this.upgrade().expect("a borrowed store is alive")
    }

    #[inline]
    pub(crate) fn hash(&self, name: &[u8]) -> u64 {
        self.hasher.hash(name) & self.hash_mask
    }

    /// Whether a read of the key is likely to need no lock.
    #[inline]
    pub(crate) fn is_hot(&self, hash: u64) -> bool {
        self.copies.is_hot(hash)
    }

    fn shard_count(&self) -> usize {
        key::shard_of(self.hash_mask) + 1
    }

    pub(crate) fn clock(&self) -> &dyn Clock {
        &*self.clock
    }

    pub(crate) fn now_ms(&self) -> i64 {
        Now::new(&self.clock).unix_ms()
    }

    pub(crate) fn bounds(&self) -> Bounds {
        *self.bounds.lock()
    }

    /// The one value of this type that the layers above keep for the store. It must not own the
    /// store, or neither would ever be dropped.
    pub(crate) fn extension<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let extension = Arc::clone(self.extension.get_or_init(|| Arc::new(make())));
        extension.downcast().expect("a store has one type of extension")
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
