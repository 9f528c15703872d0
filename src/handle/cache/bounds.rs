//! Bounding a store.

#[cfg(doc)]
use crate::error::Error;
use crate::handle::Builder;
use crate::keyspace::Eviction;

impl Builder {
    /// Bounds the heap bytes of all keys, values, tables and their overhead, in all databases.
    ///
    /// A write that passes the bound evicts other keys before it returns, unless
    /// [`eviction`](Builder::eviction) says otherwise. A value that is larger than the whole bound
    /// is refused with [`Error::OutOfMemory`], and evicts nothing.
    ///
    /// # Examples
    ///
    /// ```
    /// let cache = keyloft::Store::builder().max_memory(1 << 20).build();
    /// for page in 0..1000 {
    ///     cache.string(format!("page:{page}")).set([0; 4000])?;
    /// }
    /// assert!(cache.stats().bytes <= 1 << 20);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "maxmemory")]
    pub fn max_memory(mut self, bytes: usize) -> Self {
        self.settings.bounds.max_bytes = Some(bytes);
        self
    }

    /// Bounds the number of keys, in all databases. The bound is exact.
    ///
    /// # Examples
    ///
    /// ```
    /// let cache = keyloft::Store::builder().max_keys(100).build();
    /// for user in 0..1000 {
    ///     cache.string(format!("user:{user}")).set("Mina")?;
    /// }
    /// assert_eq!(cache.len(), 100);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn max_keys(mut self, keys: usize) -> Self {
        self.settings.bounds.max_keys = Some(keys);
        self
    }

    /// Chooses which keys may be evicted. With a bound set, the default is [`Eviction::AnyKey`].
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::{Error, Eviction, Store};
    ///
    /// let store = Store::builder().max_keys(1).eviction(Eviction::Never).build();
    /// store.string("first").set(1)?;
    /// assert_eq!(store.string("second").set(2), Err(Error::OutOfMemory));
    /// # Ok::<(), Error>(())
    /// ```
    #[doc(alias = "maxmemory-policy")]
    pub fn eviction(mut self, eviction: Eviction) -> Self {
        self.settings.bounds.eviction = Some(eviction);
        self
    }
}
