//! Reading: memory first, then Redis, then the loader.

use std::convert::Infallible;
use std::fmt::Display;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use equivalent::Equivalent;
use tokio::time::{self, Instant};

use super::cache::{Entry, Instance, SharedCache};
use super::notice::Mark;
use super::remote::{Record, Turn};
use super::settings::after;
use crate::cache::Change;
use crate::engine::loads::Wants;
use crate::value::Value;

/// The pauses between looks at a key that another instance is loading double from the one to the other.
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

impl<K: Display + Hash + Eq, V: Clone> SharedCache<K, V> {
    /// Returns the key's value from memory, or else from Redis. The key may be any borrowed form of
    /// `K`. If this instance is loading the key, it waits for that.
    pub async fn get<Q>(&self, key: &Q) -> Option<V>
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
    {
        match self.0.hit(key, Wants::ValueOrAbsence) {
            Some(found) => found,
            None => Box::pin(self.0.look_up(key)).await,
        }
    }

    /// Returns the key's value. If neither memory nor Redis has one, runs `load` and stores that.
    ///
    /// The rules of [`Cache::get_or_insert_with`](crate::Cache::get_or_insert_with) hold across
    /// instances: one caller loads while the others wait, another takes over if it is cancelled or
    /// dies, and a write or a removal during the load wins. Without Redis, each instance loads for
    /// itself.
    pub async fn get_or_insert_with<Q, F>(&self, key: &Q, load: impl FnOnce() -> F) -> V
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
        F: Future<Output = V>,
    {
        if let Some(Some(value)) = self.0.hit(key, Wants::Value) {
            return value;
        }
        let load = || async { Ok(Some(load().await)) };
        value(infallible(Box::pin(self.0.miss(key, Wants::Value, load)).await))
    }

    /// Like [`get_or_insert_with`](Self::get_or_insert_with), with a loader that can fail.
    ///
    /// # Errors
    ///
    /// The loader's, which is not cached. Those who waited in this instance share it, and another
    /// instance that waited runs its own loader.
    pub async fn try_get_or_insert_with<Q, E: Send + Sync + 'static, F>(
        &self,
        key: &Q,
        load: impl FnOnce() -> F,
    ) -> Result<V, Arc<E>>
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
        F: Future<Output = Result<V, E>>,
    {
        if let Some(Some(value)) = self.0.hit(key, Wants::Value) {
            return Ok(value);
        }
        let load = || async { load().await.map(Some) };
        Box::pin(self.0.miss(key, Wants::Value, load)).await.map(value)
    }

    /// Like [`get_or_insert_with`](Self::get_or_insert_with), with a loader that may find nothing.
    ///
    /// With [`absent_ttl`](super::SharedCacheBuilder::absent_ttl), that is remembered.
    pub async fn optionally_get_or_insert_with<Q, F>(
        &self,
        key: &Q,
        load: impl FnOnce() -> F,
    ) -> Option<V>
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
        F: Future<Output = Option<V>>,
    {
        infallible(self.get_or_load_with(key, || async { Ok(load().await) }).await)
    }

    /// Like [`get_or_insert_with`](Self::get_or_insert_with), with a loader that can both fail and
    /// find nothing, as a query does.
    ///
    /// # Errors
    ///
    /// As [`try_get_or_insert_with`](Self::try_get_or_insert_with).
    pub async fn get_or_load_with<Q, E: Send + Sync + 'static, F>(
        &self,
        key: &Q,
        load: impl FnOnce() -> F,
    ) -> Result<Option<V>, Arc<E>>
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
        F: Future<Output = Result<Option<V>, E>>,
    {
        match self.0.hit(key, Wants::ValueOrAbsence) {
            Some(found) => Ok(found),
            None => Box::pin(self.0.miss(key, Wants::ValueOrAbsence, load)).await,
        }
    }
}

fn value<V>(found: Option<V>) -> V {
    found.expect("a call that wants a value gets one")
}

fn infallible<T>(result: Result<T, Arc<Infallible>>) -> T {
    result.unwrap_or_else(|never| match *never {})
}

impl<K: Display + Hash + Eq, V: Clone> Instance<K, V> {
    /// One rough reading of the clock serves for both the trust and the TTL. Near the end of
    /// either, the slow path decides.
    #[inline]
    fn hit<Q: Hash + Equivalent<K> + ?Sized>(&self, key: &Q, wants: Wants) -> Option<Option<V>> {
        let soon_ms = self.settings.soon_ms();
        if soon_ms >= self.log.trusted_until_ms() {
            return None;
        }
        let is_live =
            |entry: &Entry<V>| soon_ms < entry.expires_ms && wants.accepts(entry.value.as_ref());
        self.memory.read_if(key, is_live, |entry| entry.value.clone())
    }

    async fn look_up<Q>(&self, key: &Q) -> Option<V>
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
    {
        if !self.log.renew_trust().await {
            return self.interim.get(key)?.value;
        }
        let from_redis = || async {
            let key = key.to_owned();
            let record = self.remote.get(&self.settings.value_key(&key.to_string())).await;
            self.admit(&key, record, Wants::ValueOrAbsence).await
        };
        self.memory.optionally_get_or_insert_with_async(key, from_redis).await?.value
    }

    async fn miss<Q, E: Send + Sync + 'static, F>(
        &self,
        key: &Q,
        wants: Wants,
        load: impl FnOnce() -> F,
    ) -> Result<Option<V>, Arc<E>>
    where
        Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized,
        F: Future<Output = Result<Option<V>, E>>,
    {
        let (asked_ms, bound) = (self.settings.now_ms(), self.settings.max_staleness);
        let is_trusted = self.log.renew_trust().await;
        let cache = if is_trusted { &self.memory } else { &self.interim };
        // With no notices to cancel it, a load that began long ago may have read anything.
        let is_answer = |entry: &Entry<V>| {
            wants.accepts(entry.value.as_ref())
                && (is_trusted || asked_ms < after(entry.began_ms, bound))
        };
        let mut unused = Some(load);
        loop {
            let lead = || {
                let load = unused.take().expect("a call that has led has returned");
                async move {
                    if is_trusted {
                        return self.load_once(key.to_owned(), wants, load).await;
                    }
                    let entry = self.load(load).await?;
                    Ok(Entry {
                        expires_ms: entry.expires_ms.min(after(entry.began_ms, bound)),
                        ..entry
                    })
                }
            };
            let entry = cache.try_get_or_insert_with_async(key, lead).await?;
            if unused.is_none() || is_answer(&entry) {
                return Ok(entry.value);
            }
            cache.compute(key.to_owned(), |old| match old {
                Some(old) if !is_answer(old) => Change::Remove,
                _ => Change::Keep,
            });
        }
    }

    /// Takes the value from Redis, or from another instance's load, or loads it for them all.
    async fn load_once<E, F>(
        &self,
        key: K,
        wants: Wants,
        load: impl FnOnce() -> F,
    ) -> Result<Entry<V>, E>
    where
        F: Future<Output = Result<Option<V>, E>>,
    {
        let name = self.settings.value_key(&key.to_string());
        let (gives_up, mut pause) = (Instant::now() + self.settings.max_wait, FIRST_PAUSE);
        if let Some(entry) = self.admit(&key, self.remote.get(&name).await, wants).await {
            return Ok(entry);
        }
        let mut lease = loop {
            let (turn, record) = self.remote.contend(&name).await;
            if let Some(entry) = self.admit(&key, record, wants).await {
                return Ok(entry);
            }
            match turn {
                Turn::Mine(lease) => break Some(lease),
                Turn::Taken if Instant::now() < gives_up => {}
                Turn::Taken | Turn::Unknown => break None,
            }
            time::sleep_until(gives_up.min(Instant::now() + pause)).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        };
        let loading = async {
            let mark = self.log.end();
            let entry = self.load(load).await?;
            // This round brings any removal that raced with the load. It cancels the load in memory,
            // and keeps the value out of Redis.
            let is_kept = !self.settings.until(entry.expires_ms).is_zero();
            if let Some(mark) = mark
                && is_kept
                && self.log.catch_up().await
            {
                self.share(&key, &name, mark, &entry).await;
            }
            Ok(entry)
        };
        let Some(lease) = &mut lease else { return loading.await };
        tokio::select! {
            loaded = loading => loaded,
            never = lease.keep() => match never {},
        }
    }

    async fn load<E, F>(&self, load: impl FnOnce() -> F) -> Result<Entry<V>, E>
    where
        F: Future<Output = Result<Option<V>, E>>,
    {
        self.counts.loads.fetch_add(1, Relaxed);
        let began_ms = self.settings.now_ms();
        let value = load().await?;
        let ttl = if value.is_some() { self.settings.ttl } else { self.settings.absent_ttl };
        Ok(Entry { value, expires_ms: after(self.settings.now_ms(), ttl), began_ms })
    }

    /// Makes an entry of what Redis had, if that is current and of use.
    async fn admit(
        &self,
        key: &K,
        record: Option<Record<Value>>,
        wants: Wants,
    ) -> Option<Entry<V>> {
        let Record { mark, expires_ms, bytes } =
            record.filter(|it| wants.accepts(it.bytes.as_ref()))?;
        if self.log.end().is_none_or(|end| end.id < mark.id) {
            self.log.catch_up().await;
        }
        let Ok(value) = bytes.map(self.decode).transpose() else {
            self.counts.codec_errors.fetch_add(1, Relaxed);
            return None;
        };
        let began_ms = self.settings.now_ms();
        if expires_ms <= began_ms || !self.log.accepts(mark, &(self.subjects)(key, value.as_ref()))
        {
            return None;
        }
        self.counts.redis_hits.fetch_add(1, Relaxed);
        // The writer's clock may be ahead, or its TTL longer.
        let ttl = if value.is_some() { self.settings.ttl } else { self.settings.absent_ttl };
        Some(Entry { value, expires_ms: expires_ms.min(after(began_ms, ttl)), began_ms })
    }

    /// Writes an entry to Redis, unless it has been removed since `mark`.
    pub(super) async fn share(&self, key: &K, name: &str, mark: Mark, entry: &Entry<V>) {
        if !self.log.accepts(mark, &(self.subjects)(key, entry.value.as_ref())) {
            return;
        }
        let Ok(bytes) = entry.value.as_ref().map(self.encode).transpose() else {
            self.counts.codec_errors.fetch_add(1, Relaxed);
            return;
        };
        self.remote
            .set(name, Record { mark, expires_ms: entry.expires_ms, bytes: bytes.as_deref() })
            .await;
    }
}
