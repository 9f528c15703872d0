//! Copying a whole store.

use std::sync::Arc;

use super::Store;
use crate::clock::Clock;
use crate::keyspace::or_panic;

impl Store {
    /// Makes an independent copy of the store, as it is at one instant.
    ///
    /// The copy has the keys of every database, their deadlines, the function libraries and the
    /// settings as they are now, and keeps to the bounds by itself. It has none of the clients,
    /// subscriptions, waiters, cached scripts or statistics, and **no listener**. What eviction
    /// has learnt about the use of keys starts afresh.
    ///
    /// **The two share the clock**, so advancing a [`ManualClock`](crate::ManualClock) expires
    /// keys in both. [`fork_with_clock`](Store::fork_with_clock) gives the copy its own.
    ///
    /// Takes O(size of the store) time, and shows one instant. Other calls wait only while the
    /// shard that they need is copied.
    ///
    /// # Examples
    ///
    /// ```
    /// let fixture = keyloft::Store::new();
    /// fixture.string("stock").set(10)?;
    ///
    /// let copy = fixture.fork();
    /// assert_eq!(copy.string("stock").incr_by(-3)?, 7);
    /// assert_eq!(fixture.string("stock").get()?.unwrap(), "10");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn fork(&self) -> Self {
        Self { keyspace: or_panic(self.keyspace.fork(None)), db: self.db }
    }

    /// Like [`fork`](Store::fork), but the copy takes its time from `clock`.
    ///
    /// Deadlines are points in time and stay as they are. To keep the TTLs too, start the clock at
    /// this store's [`now`](Store::now).
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let fixture = keyloft::Store::new();
    /// fixture.string("session").set_with_ttl("token", Duration::from_secs(600))?;
    ///
    /// let clock = keyloft::ManualClock::starting_at(fixture.now());
    /// let copy = fixture.fork_with_clock(clock.clone());
    /// clock.advance(Duration::from_secs(601));
    /// assert_eq!((copy.len(), fixture.len()), (0, 1));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn fork_with_clock(&self, clock: impl Clock) -> Self {
        Self { keyspace: or_panic(self.keyspace.fork(Some(Arc::new(clock)))), db: self.db }
    }
}
