//! [`LoadingCache`]: a cache with a loader of its own.

use std::fmt;
use std::hash::{BuildHasher, Hash};
use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;

use ahash::RandomState;
use equivalent::Equivalent;

use super::{Builder, Cache};
use crate::cache::load::{self, Batch, Cached, LoadTask, Loaded, Wants};
use crate::cache::table::KeyHash;

/// What a task came to, or `None` if it did not run to its end.
type Spawned<V, E> = Pin<Box<dyn Future<Output = Option<Loaded<V, E>>> + Send>>;
/// Spawns the tasks that load a batch.
type Start<K, V, E> = Arc<dyn Fn(Batch<K, V>) -> Vec<Spawned<V, E>> + Send + Sync>;

/// A [`Cache`] that was built with its loader and a way to spawn. It has all of `Cache`'s methods.
///
/// Each load runs in a task of its own. So it finishes though every caller has given up, and
/// [`refresh_after`](Builder::refresh_after) makes nobody wait. For the same reason only the loader
/// can give up on a backend that hangs: put a timeout in it.
///
/// # Examples
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// use std::time::Duration;
/// use keyloft::Cache;
///
/// async fn fetch_price(item: u64) -> std::io::Result<Option<u32>> {
///     Ok((item < 100).then_some(250))
/// }
///
/// let prices = Cache::builder()
///     .max_keys(10_000)
///     .refresh_after(Duration::from_secs(30))
///     .ttl(Duration::from_secs(60))
///     .stale_if_error(Duration::from_secs(600))
///     .build_with_loader(tokio::spawn, fetch_price);
///
/// assert_eq!(prices.get_or_load_async(&7).await.unwrap(), Some(250));
/// assert_eq!(prices.get_or_load_async(&700).await.unwrap(), None);
/// # }
/// ```
pub struct LoadingCache<K, V, E, S = RandomState> {
    cache: Cache<K, V, S>,
    start: Start<K, V, E>,
}

impl<K, V, S> Builder<K, V, S>
where
    K: Hash + Eq + Clone + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    /// Makes a cache that loads a key with `load`, in a task that it gives to `spawn`.
    ///
    /// `spawn` is called on the thread that missed the key, and what it returns is dropped, which
    /// must not cancel the task. `tokio::spawn` will do if all callers are within the runtime.
    /// Otherwise use `move |task| handle.spawn(task)`, or with smol `|task| spawn(task).detach()`.
    ///
    /// # Panics
    ///
    /// As [`build`](Builder::build).
    #[must_use]
    #[track_caller]
    pub fn build_with_loader<E: Send + Sync + 'static, F, R>(
        self,
        spawn: impl Fn(LoadTask) -> R + Send + Sync + 'static,
        load: impl Fn(K) -> F + Send + Sync + 'static,
    ) -> LoadingCache<K, V, E, S>
    where
        F: Future<Output = Result<Option<V>, E>> + Send + 'static,
    {
        let start = starter(spawn, move |mut keys: Vec<K>| {
            let key = keys.pop().expect("the batch has one key");
            let found = load(key.clone());
            async move { Ok(found.await?.map(|value| (key, value))) }
        });
        let start = move |batch: Batch<K, V>| batch.split().into_iter().map(&start).collect();
        LoadingCache { cache: self.build(), start: Arc::new(start) }
    }

    /// Like [`build_with_loader`](Builder::build_with_loader), with a loader that takes all the keys
    /// that a call has missed, and returns those that it finds.
    ///
    /// # Panics
    ///
    /// As [`build`](Builder::build).
    #[must_use]
    #[track_caller]
    pub fn build_with_batch_loader<I, E: Send + Sync + 'static, F, R>(
        self,
        spawn: impl Fn(LoadTask) -> R + Send + Sync + 'static,
        load: impl Fn(Vec<K>) -> F + Send + Sync + 'static,
    ) -> LoadingCache<K, V, E, S>
    where
        I: IntoIterator<Item = (K, V)> + 'static,
        F: Future<Output = Result<I, E>> + Send + 'static,
    {
        let start = starter(spawn, load);
        LoadingCache { cache: self.build(), start: Arc::new(move |batch| vec![start(batch)]) }
    }
}

/// Returns a function that spawns one task for a batch.
fn starter<K, V, I, E, F, R>(
    spawn: impl Fn(LoadTask) -> R + Send + Sync + 'static,
    load: impl Fn(Vec<K>) -> F + Send + Sync + 'static,
) -> impl Fn(Batch<K, V>) -> Spawned<V, E> + Send + Sync + 'static
where
    K: Hash + Eq + Clone + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
    I: IntoIterator<Item = (K, V)> + 'static,
    E: Send + Sync + 'static,
    F: Future<Output = Result<I, E>> + Send + 'static,
{
    let load = Arc::new(load);
    move |batch| {
        let load = Arc::clone(&load);
        let (task, loaded) = load::task(batch.load(move |keys| load(keys)));
        spawn(task);
        Box::pin(loaded)
    }
}

impl<K: Hash + Eq + Clone, V: Clone, E: Send + Sync + 'static, S: BuildHasher>
    LoadingCache<K, V, E, S>
{
    /// Returns the key's value, or `None` if the loader finds none. It blocks while the key loads.
    ///
    /// The rules are those of [`Cache::get_or_insert_with`].
    ///
    /// # Errors
    ///
    /// The loader's, shared by all who waited, unless a stale value stands in for it.
    ///
    /// # Panics
    ///
    /// If the task that this call spawned panics or is dropped. Another caller then takes over.
    pub fn get_or_load<Q>(&self, key: &Q) -> Result<Option<V>, Arc<E>>
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
    {
        self.cached(key).or_else(|hash| load::block_on(self.load_missing(hash, key.to_owned())))
    }

    /// [`get_or_load`](LoadingCache::get_or_load) for tasks.
    ///
    /// # Errors
    ///
    /// The loader's, shared by all who waited, unless a stale value stands in for it.
    pub async fn get_or_load_async<Q>(&self, key: &Q) -> Result<Option<V>, Arc<E>>
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
    {
        let hash = match self.cached(key) {
            Ok(found) => return Ok(found),
            Err(hash) => hash,
        };
        self.load_missing(hash, key.to_owned()).await
    }

    /// Returns the value of each key, in order. A batch loader gets all that are missing at once,
    /// and any other runs for each of them concurrently.
    ///
    /// # Errors
    ///
    /// The error of any key's load, unless a stale value stands in for it.
    #[doc(alias = "get_all")]
    pub fn get_or_load_many(
        &self,
        keys: impl IntoIterator<Item = K>,
    ) -> Result<Vec<Option<V>>, Arc<E>> {
        load::block_on(self.get_or_load_many_async(keys))
    }

    /// [`get_or_load_many`](LoadingCache::get_or_load_many) for tasks.
    ///
    /// # Errors
    ///
    /// The error of any key's load, unless a stale value stands in for it.
    pub async fn get_or_load_many_async(
        &self,
        keys: impl IntoIterator<Item = K>,
    ) -> Result<Vec<Option<V>>, Arc<E>> {
        self.load_each(self.cache.look_up_each(keys)).await
    }

    /// Starts loading the key in the background, unless it is being loaded already. Its old value
    /// is served meanwhile, so after a change to what the loader reads, use [`Cache::remove`].
    pub fn refresh<Q>(&self, key: &Q)
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
    {
        if let Some(batch) = Batch::refresh(&self.shared, self.cache.hash(key), key.to_owned()) {
            (self.start)(batch);
        }
    }

    /// Returns what the cache has, or else the key's hash.
    #[inline]
    fn cached<Q>(&self, key: &Q) -> Result<Option<V>, KeyHash>
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
    {
        let hash = self.cache.hash(key);
        match self.shared.cached(hash, key, Wants::ValueOrAbsence) {
            Cached::Fresh(found) => Ok(found),
            Cached::Due(found) => {
                self.refresh(key);
                Ok(found)
            }
            Cached::Missing => Err(hash),
        }
    }

    async fn load_missing(&self, hash: KeyHash, key: K) -> Result<Option<V>, Arc<E>> {
        Ok(self.load_each(vec![(hash, key, Cached::Missing)]).await?.pop().flatten())
    }

    async fn load_each(
        &self,
        keys: Vec<(KeyHash, K, Cached<V>)>,
    ) -> Result<Vec<Option<V>>, Arc<E>> {
        let run = |batch| async move {
            let mut loaded = Vec::new();
            for task in (self.start)(batch) {
                loaded.extend(task.await.expect("the loader panicked, or its task was dropped"));
            }
            loaded
        };
        load::many(&self.shared, keys, run, Some(|batch| drop((self.start)(batch)))).await
    }
}

impl<K, V, E, S> Deref for LoadingCache<K, V, E, S> {
    type Target = Cache<K, V, S>;

    fn deref(&self) -> &Cache<K, V, S> {
        &self.cache
    }
}

impl<K, V, E, S: Clone> Clone for LoadingCache<K, V, E, S> {
    fn clone(&self) -> Self {
        Self { cache: self.cache.clone(), start: Arc::clone(&self.start) }
    }
}

impl<K, V, E, S> fmt::Debug for LoadingCache<K, V, E, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LoadingCache").field(&self.cache).finish()
    }
}
