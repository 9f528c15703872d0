//! Reading with a loader that the call brings.

use std::convert::Infallible;
use std::future;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use equivalent::Equivalent;

use super::Cache;
use crate::cache::load::{self, Batch, Cached, Wants};
use crate::cache::table::KeyHash;

#[inline]
fn value<V>(found: Option<V>) -> V {
    found.expect("a call that wants a value gets one")
}

#[inline]
fn infallible<T>(result: Result<T, Arc<Infallible>>) -> T {
    result.unwrap_or_else(|never| match *never {})
}

impl<K, V: Clone, S: BuildHasher> Cache<K, V, S> {
    /// Returns the key's value. If it has none, runs `load` and stores what that returns.
    ///
    /// These rules hold for every call that takes a loader.
    ///
    /// - Of the callers that miss one key together, one runs its loader, with no lock held. The
    ///   others wait, and share what it returns.
    /// - If it panics or its future is dropped, the caller that has waited least takes over.
    /// - If the key is written or removed during the load, that wins. The loaded value goes to its
    ///   own caller and is not stored, and those who waited look again.
    /// - A value that the cache has no room for is still returned.
    /// - A loader may ask the cache for any key. Where waiting would deadlock, as for its own key,
    ///   the inner call runs its own loader, and stores nothing.
    ///
    /// In a task, use the `_async` form: this one blocks the thread while it waits.
    ///
    /// # Examples
    ///
    /// ```
    /// let lengths = keyloft::Cache::<String, usize>::new(100);
    /// assert_eq!(lengths.get_or_insert_with("Oslo", || 4), 4);
    /// assert_eq!(lengths.get_or_insert_with("Oslo", || unreachable!()), 4);
    /// ```
    #[doc(alias = "get_with", alias = "get_with_by_ref")]
    #[inline]
    pub fn get_or_insert_with<Q>(&self, key: &Q, load: impl FnOnce() -> V) -> V
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
    {
        infallible(self.try_get_or_insert_with(key, || Ok(load())))
    }

    /// Like [`get_or_insert_with`](Cache::get_or_insert_with), with a loader that can fail.
    ///
    /// # Errors
    ///
    /// The loader's, which is not cached. All who waited share it, unless their loaders have another
    /// type of error: they load again. With [`stale_if_error`](super::Builder::stale_if_error),
    /// a value that has expired is returned in its place.
    ///
    /// # Examples
    ///
    /// ```
    /// let numbers = keyloft::Cache::<String, u32>::new(100);
    /// assert_eq!(numbers.try_get_or_insert_with("12", || "12".parse()), Ok(12));
    /// assert!(numbers.try_get_or_insert_with("x", || "x".parse()).is_err());
    /// ```
    #[doc(alias = "try_get_with")]
    #[inline]
    pub fn try_get_or_insert_with<Q, E: Send + Sync + 'static>(
        &self,
        key: &Q,
        load: impl FnOnce() -> Result<V, E>,
    ) -> Result<V, Arc<E>>
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
    {
        self.load_one(key, Wants::Value, || load().map(Some)).map(value)
    }

    /// Like [`get_or_insert_with`](Cache::get_or_insert_with), with a loader that may find nothing.
    ///
    /// With [`absent_ttl`](super::Builder::absent_ttl), that is remembered.
    #[doc(alias = "optionally_get_with")]
    #[inline]
    pub fn optionally_get_or_insert_with<Q>(
        &self,
        key: &Q,
        load: impl FnOnce() -> Option<V>,
    ) -> Option<V>
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
    {
        infallible(self.get_or_load_with(key, || Ok(load())))
    }

    /// Like [`get_or_insert_with`](Cache::get_or_insert_with), with a loader that can both fail and
    /// find nothing, as a query does.
    ///
    /// # Errors
    ///
    /// As [`try_get_or_insert_with`](Cache::try_get_or_insert_with).
    ///
    /// # Examples
    ///
    /// ```
    /// use std::{io, time::Duration};
    /// use keyloft::Cache;
    ///
    /// let users: Cache<u64, String> = Cache::builder().absent_ttl(Duration::from_secs(5)).build();
    /// for _ in 0..3 {
    ///     assert_eq!(users.get_or_load_with(&404, || io::Result::Ok(None)).unwrap(), None);
    /// }
    /// assert_eq!(users.stats().loads, 1);
    /// ```
    #[inline]
    pub fn get_or_load_with<Q, E: Send + Sync + 'static>(
        &self,
        key: &Q,
        load: impl FnOnce() -> Result<Option<V>, E>,
    ) -> Result<Option<V>, Arc<E>>
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
    {
        self.load_one(key, Wants::ValueOrAbsence, load)
    }

    #[inline]
    fn load_one<Q, E: Send + Sync + 'static>(
        &self,
        key: &Q,
        wants: Wants,
        load: impl FnOnce() -> Result<Option<V>, E>,
    ) -> Result<Option<V>, Arc<E>>
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
    {
        let hash = self.hash(key);
        match self.shared.cached(hash, key, wants) {
            Cached::Fresh(found) => Ok(found),
            cached => load::one(&self.shared, (hash, key), (cached, wants), load),
        }
    }

    /// [`get_or_insert_with`](Cache::get_or_insert_with) for tasks, on any runtime. It shares loads
    /// with callers on plain threads.
    pub async fn get_or_insert_with_async<Q, F>(&self, key: &Q, load: impl FnOnce() -> F) -> V
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
        F: Future<Output = V>,
    {
        infallible(self.try_get_or_insert_with_async(key, || async { Ok(load().await) }).await)
    }

    /// [`try_get_or_insert_with`](Cache::try_get_or_insert_with) for tasks.
    ///
    /// # Errors
    ///
    /// The loader's.
    ///
    /// # Examples
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() {
    /// async fn count_orders(user: u64) -> std::io::Result<u32> {
    ///     Ok(12)
    /// }
    ///
    /// let orders = keyloft::Cache::new(100);
    /// assert_eq!(orders.try_get_or_insert_with_async(&7, || count_orders(7)).await.unwrap(), 12);
    /// # }
    /// ```
    pub async fn try_get_or_insert_with_async<Q, E: Send + Sync + 'static, F>(
        &self,
        key: &Q,
        load: impl FnOnce() -> F,
    ) -> Result<V, Arc<E>>
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
        F: Future<Output = Result<V, E>>,
    {
        let load = || async { load().await.map(Some) };
        load::one_async(&self.shared, (self.hash(key), key), Wants::Value, load).await.map(value)
    }

    /// [`optionally_get_or_insert_with`](Cache::optionally_get_or_insert_with) for tasks.
    pub async fn optionally_get_or_insert_with_async<Q, F>(
        &self,
        key: &Q,
        load: impl FnOnce() -> F,
    ) -> Option<V>
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
        F: Future<Output = Option<V>>,
    {
        infallible(self.get_or_load_with_async(key, || async { Ok(load().await) }).await)
    }

    /// [`get_or_load_with`](Cache::get_or_load_with) for tasks.
    ///
    /// # Errors
    ///
    /// The loader's.
    pub async fn get_or_load_with_async<Q, E: Send + Sync + 'static, F>(
        &self,
        key: &Q,
        load: impl FnOnce() -> F,
    ) -> Result<Option<V>, Arc<E>>
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
        F: Future<Output = Result<Option<V>, E>>,
    {
        load::one_async(&self.shared, (self.hash(key), key), Wants::ValueOrAbsence, load).await
    }
}

impl<K: Hash + Eq + Clone, V: Clone, S: BuildHasher> Cache<K, V, S> {
    /// Returns the value of each key, in order, and loads those that are missing in one batch.
    ///
    /// `load` gets the keys that nobody else is loading, and returns those that it finds. Each key
    /// follows the rules of [`get_or_insert_with`](Cache::get_or_insert_with), so `load` runs again
    /// if another caller's load is cancelled or given up.
    ///
    /// # Errors
    ///
    /// The error of any key's load, unless a stale value stands in for it.
    ///
    /// # Examples
    ///
    /// ```
    /// let names = keyloft::Cache::new(100);
    /// names.insert(1, "Mina");
    /// let found = names.get_or_load_many_with([1, 2, 3], |missing| {
    ///     assert_eq!(missing, [2, 3]);
    ///     std::io::Result::Ok([(2, "Ola")])
    /// });
    /// assert_eq!(found.unwrap(), [Some("Mina"), Some("Ola"), None]);
    /// ```
    #[doc(alias = "get_all")]
    pub fn get_or_load_many_with<I, E: Send + Sync + 'static>(
        &self,
        keys: impl IntoIterator<Item = K>,
        load: impl Fn(Vec<K>) -> Result<I, E>,
    ) -> Result<Vec<Option<V>>, Arc<E>>
    where
        I: IntoIterator<Item = (K, V)>,
    {
        load::block_on(self.get_or_load_many_with_async(keys, |keys| future::ready(load(keys))))
    }

    /// [`get_or_load_many_with`](Cache::get_or_load_many_with) for tasks.
    ///
    /// # Errors
    ///
    /// The error of any key's load, unless a stale value stands in for it.
    pub async fn get_or_load_many_with_async<I, E: Send + Sync + 'static, F>(
        &self,
        keys: impl IntoIterator<Item = K>,
        load: impl Fn(Vec<K>) -> F,
    ) -> Result<Vec<Option<V>>, Arc<E>>
    where
        I: IntoIterator<Item = (K, V)>,
        F: Future<Output = Result<I, E>>,
    {
        let (keys, no_refresh) = (self.look_up_each(keys), None::<fn(Batch<K, V>)>);
        load::many(&self.shared, keys, |batch| batch.load(&load), no_refresh).await
    }

    pub(super) fn look_up_each(
        &self,
        keys: impl IntoIterator<Item = K>,
    ) -> Vec<(KeyHash, K, Cached<V>)> {
        let look_up = |key| {
            let hash = self.hash(&key);
            let cached = self.shared.cached(hash, &key, Wants::ValueOrAbsence);
            (hash, key, cached)
        };
        keys.into_iter().map(look_up).collect()
    }
}
