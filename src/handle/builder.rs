//! [`Builder`]: a store's settings.

use std::fmt;

use super::Store;
use crate::clock::{self, Clock};
use crate::keyspace::{Keyspace, Settings};
use crate::object::Limits;

/// The settings for a new [`Store`]. [`Store::builder`] makes one.
#[derive(Clone, Default)]
#[must_use = "a builder does nothing until `build` is called"]
pub struct Builder {
    pub(crate) settings: Settings,
    #[cfg(feature = "metrics")]
    pub(super) name: Option<String>,
}

impl Builder {
    /// Takes all time from `clock`, in place of the system's.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::{ManualClock, Store};
    ///
    /// let store = Store::builder().clock(ManualClock::new()).build();
    /// assert_eq!(store.now(), store.now());
    /// ```
    pub fn clock(mut self, clock: impl Clock) -> Self {
        self.settings.clock = clock::shared(clock);
        self
    }

    /// Makes iteration order and random picks repeatable, on any machine.
    ///
    /// This is for tests: whoever knows the seed can choose keys that collide. Without one, the
    /// hash function (rapidhash) is keyed at random for each store. That defeats keys chosen
    /// beforehand, but it is not cryptographic, and an attacker who can watch timings or iteration
    /// order may learn enough to find collisions. Keys that collide cost time in proportion to
    /// their number, and nothing else.
    ///
    /// # Examples
    ///
    /// ```
    /// let keys_of_a_run = || {
    ///     let store = keyloft::Store::builder().seed(7).build();
    ///     for key in ["a", "b", "c"] {
    ///         store.string(key).set(1)?;
    ///     }
    ///     store.keys("*")
    /// };
    /// assert_eq!(keys_of_a_run()?, keys_of_a_run()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = Some(seed);
        self
    }

    /// Sets how large small encodings and strings may get.
    ///
    /// # Examples
    ///
    /// ```
    /// let mut limits = keyloft::Limits::default();
    /// limits.hash_entries = 64;
    /// let store = keyloft::Store::builder().limits(limits).build();
    /// # assert!(store.is_empty());
    /// ```
    pub fn limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// Records when each key was last used, for [`KeyRef::idle_time`](crate::KeyRef::idle_time).
    ///
    /// It is off by default, because it costs 4 bytes a key and a clock read on every call.
    ///
    /// # Examples
    ///
    /// ```
    /// let store = keyloft::Store::builder().track_idle_time(true).build();
    /// store.string("name").set("Mina")?;
    /// assert!(store.key("name").idle_time()?.is_some());
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn track_idle_time(mut self, on: bool) -> Self {
        self.settings.tracks_idle_time = on;
        self
    }

    /// Chooses whether expired keys are reclaimed, and large values freed, in the background. By
    /// default they are, on a few threads that all stores share.
    ///
    /// Without that, an expired key is still never returned, but keeps its memory until it is next
    /// used, its room is needed or [`Store::reclaim`] is called. A call that is delivering to the
    /// listener then delivers other threads' removals too. An `async` call with a timeout uses the
    /// threads in any case, to keep time.
    ///
    /// # Examples
    ///
    /// ```
    /// let store = keyloft::Store::builder().background_thread(false).build();
    /// store.reclaim();
    /// ```
    pub fn background_thread(mut self, on: bool) -> Self {
        self.settings.works_in_background = on;
        self
    }

    /// Makes the store.
    ///
    /// # Examples
    ///
    /// ```
    /// assert!(keyloft::Store::builder().build().is_empty());
    /// ```
    #[must_use]
    pub fn build(self) -> Store {
        let store = Store { keyspace: Keyspace::new(self.settings), db: 0 };
        #[cfg(feature = "metrics")]
        if let Some(name) = self.name {
            store.start_reporting(name);
        }
        store
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("max_memory", &self.settings.bounds.max_bytes)
            .field("max_keys", &self.settings.bounds.max_keys)
            .field("seed", &self.settings.seed)
            .field("limits", &self.settings.limits)
            .finish_non_exhaustive()
    }
}
