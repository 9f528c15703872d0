//! [`Keyspace`]: the shards, and what they share.

use std::any::Any;
use std::cell::RefCell;
use std::sync::{Arc, OnceLock, Weak};
use std::time::SystemTime;

use super::chores::Chores;
use super::listening::Listening;
use super::reentry::or_panic;
use crate::cause::Cause;
use crate::clock::{Alarm, Clock, Instant, Now, Sleeper, SystemClock};
use crate::encoding::hasher::Hasher;
use crate::encoding::rng::Rng;
use crate::engine::background::Task;
use crate::engine::garbage::Garbage;
use crate::engine::lock::Lock;
use crate::engine::sync::Mutex;
use crate::engine::trim::Trimmer;
use crate::keyspace::bounds::{Account, Bounds, Budget};
use crate::keyspace::database::Deadlines;
use crate::keyspace::hot::Copies;
use crate::keyspace::key::{OwnedKey, SHARDS, Shards, in_shard, shard_of};
use crate::keyspace::libraries::Libraries;
use crate::keyspace::notify::{Notifications, Registry};
#[cfg(feature = "lua")]
use crate::keyspace::script_limits::ScriptLimits;
use crate::keyspace::shard::Shard;
use crate::object::{Limits, Owned, Rules};

/// The `RefCell` lets a [`Scope`](super::Scope) read several keys at once. A single key's path bypasses it.
type ShardLock = Lock<RefCell<Shard>>;

/// Gets each key that expires or is evicted, in order and outside the locks.
pub(super) type Listener = Arc<dyn Fn(Arc<Keyspace>, OwnedKey, Cause, Owned) + Send + Sync>;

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

/// The state of a module above this one, which makes it when it first needs it.
#[derive(Default)]
pub(in crate::keyspace) struct Extension(OnceLock<Box<dyn Any + Send + Sync>>);

impl Extension {
    pub(in crate::keyspace) fn get_or_init<T: Any + Send + Sync>(
        &self,
        make: impl FnOnce() -> T,
    ) -> &T {
        self.0.get_or_init(|| Box::new(make())).downcast_ref().expect("it has one type")
    }
}

pub(crate) struct Keyspace {
    pub(in crate::keyspace) shards: [ShardLock; SHARDS],
    pub(in crate::keyspace) hasher: Hasher,
    /// Clears the bits of a hash that would choose a shard that is not in use.
    pub(in crate::keyspace) hash_mask: u64,
    pub(in crate::keyspace) copies: Arc<Copies>,
    pub(in crate::keyspace) bounds: Mutex<Bounds>,
    pub(in crate::keyspace) deadlines: Arc<Deadlines>,
    pub(in crate::keyspace) clock: Arc<dyn Clock>,
    pub(in crate::keyspace) this: Weak<Self>,
    pub(crate) libraries: Libraries,
    #[cfg(feature = "lua")]
    pub(crate) script_limits: ScriptLimits,
    pub(crate) registry: Arc<Registry>,
    /// What the layers above keep for each store.
    pub(in crate::keyspace) extension: Extension,

    // Each of these has a background task of its own, so that none waits for another.
    pub(in crate::keyspace) works_in_background: bool,
    pub(super) listener: Option<Listening>,
    pub(in crate::keyspace) sampler: Extension,
    pub(in crate::keyspace) waiters: Extension,
    pub(super) chores: Chores,
    pub(in crate::keyspace) garbage: Garbage,
    pub(in crate::keyspace) trimmer: Trimmer,
    #[cfg(feature = "metrics")]
    pub(crate) reporter: OnceLock<crate::engine::metrics::Reporter>,
}

impl Keyspace {
    pub(crate) fn new(settings: Settings) -> Arc<Self> {
        let (hasher, shard_count) = (Hasher::new(settings.seed), settings.bounds.shards());
        Self::with_layout(settings, hasher, shard_count)
    }

    pub(in crate::keyspace) fn with_layout(
        settings: Settings,
        hasher: Hasher,
        shard_count: usize,
    ) -> Arc<Self> {
        let rules = Rules { limits: settings.limits, hasher };
        let mut rng = Rng::new(settings.seed);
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
            extension: Extension::default(),
            works_in_background: settings.works_in_background,
            listener: settings.listener.clone().map(|call| Listening::new(call, this)),
            sampler: Extension::default(),
            waiters: Extension::default(),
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
    pub(in crate::keyspace) fn task(
        this: &Weak<Self>,
        work: fn(&Arc<Self>) -> Option<Instant>,
    ) -> Task {
        let owner = Weak::clone(this);
        Task::new(move || work(&owner.upgrade()?)).owned_by(this)
    }

    pub(in crate::keyspace) fn to_arc(&self) -> Arc<Self> {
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

    pub(in crate::keyspace) fn shard_count(&self) -> usize {
        shard_of(self.hash_mask) + 1
    }

    pub(crate) fn clock(&self) -> &dyn Clock {
        &*self.clock
    }

    pub(crate) fn now_ms(&self) -> i64 {
        Now::new(&self.clock).unix_ms()
    }

    pub(crate) fn time(&self) -> SystemTime {
        Now::new(&self.clock).time()
    }

    pub(crate) fn bounds(&self) -> Bounds {
        *self.bounds.lock()
    }

    /// The one value of this type that the layers above keep for the store. It must not own the
    /// store, or neither would ever be dropped.
    pub(crate) fn extension<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        Arc::clone(self.extension.get_or_init(|| Arc::new(make())))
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
