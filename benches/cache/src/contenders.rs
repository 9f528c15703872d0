//! Each cache behind one interface, used in the quickest way that its documentation shows.

use std::convert::Infallible;
use std::time::Duration;

use ahash::RandomState;

use crate::keys::Kind;

pub const KEYLOFT: &str = "keyloft";
/// It is shown, and is no peer.
pub const WITH_TTL: &str = "keyloft, with a TTL";

pub trait Contender<K: Kind>: Sync + 'static {
    const NAME: &str;

    fn new(capacity: usize) -> Self;
    fn get(&self, key: &K::Query) -> Option<K::Value>;
    fn insert(&self, key: K::Key, value: K::Value);

    /// A cache with no single-flight load does without one.
    fn get_or_load(&self, key: &K::Query, load: impl FnOnce() -> K::Value) -> K::Value {
        self.get(key).unwrap_or_else(|| {
            let value = load();
            self.insert(key.to_owned(), value.clone());
            value
        })
    }

    /// Catches up on any work that it has put off.
    fn settle(&self) {}
}

pub struct Ours<K: Kind, const HAS_TTL: bool>(keyloft::Cache<K::Key, K::Value>);
pub type Keyloft<K> = Ours<K, false>;
pub type KeyloftWithTtl<K> = Ours<K, true>;

impl<K: Kind, const HAS_TTL: bool> Contender<K> for Ours<K, HAS_TTL> {
    const NAME: &str = if HAS_TTL { WITH_TTL } else { KEYLOFT };

    fn new(capacity: usize) -> Self {
        let builder = keyloft::Cache::builder().max_keys(capacity);
        Self(if HAS_TTL { builder.ttl(Duration::from_secs(3600)) } else { builder }.build())
    }

    #[inline]
    fn get(&self, key: &K::Query) -> Option<K::Value> {
        self.0.get(key)
    }

    #[inline]
    fn insert(&self, key: K::Key, value: K::Value) {
        self.0.insert(key, value);
    }

    #[inline]
    fn get_or_load(&self, key: &K::Query, load: impl FnOnce() -> K::Value) -> K::Value {
        self.0.get_or_insert_with(key, load)
    }
}

pub struct QuickCache<K: Kind>(quick_cache::sync::Cache<K::Key, K::Value>);

impl<K: Kind> Contender<K> for QuickCache<K> {
    const NAME: &str = "quick_cache";

    fn new(capacity: usize) -> Self {
        Self(quick_cache::sync::Cache::new(capacity))
    }

    #[inline]
    fn get(&self, key: &K::Query) -> Option<K::Value> {
        self.0.get(key)
    }

    #[inline]
    fn insert(&self, key: K::Key, value: K::Value) {
        self.0.insert(key, value);
    }

    #[inline]
    fn get_or_load(&self, key: &K::Query, load: impl FnOnce() -> K::Value) -> K::Value {
        let Ok(value) = self.0.get_or_insert_with(key, || Ok::<_, Infallible>(load()));
        value
    }
}

pub struct Moka<K: Kind>(moka::sync::Cache<K::Key, K::Value, RandomState>);

impl<K: Kind> Contender<K> for Moka<K> {
    const NAME: &str = "moka";

    fn new(capacity: usize) -> Self {
        let builder = moka::sync::Cache::builder().max_capacity(capacity as u64);
        Self(builder.build_with_hasher(RandomState::new()))
    }

    #[inline]
    fn get(&self, key: &K::Query) -> Option<K::Value> {
        self.0.get(key)
    }

    #[inline]
    fn insert(&self, key: K::Key, value: K::Value) {
        self.0.insert(key, value);
    }

    #[inline]
    fn get_or_load(&self, key: &K::Query, load: impl FnOnce() -> K::Value) -> K::Value {
        self.0.get_with_by_ref(key, load)
    }

    fn settle(&self) {
        self.0.run_pending_tasks();
    }
}

pub struct Scc<K: Kind>(scc::HashCache<K::Key, K::Value, RandomState>);

impl<K: Kind> Contender<K> for Scc<K> {
    const NAME: &str = "scc";

    /// It takes all its room at once. Otherwise it evicts before it has grown.
    fn new(capacity: usize) -> Self {
        Self(scc::HashCache::with_capacity_and_hasher(capacity, capacity, RandomState::new()))
    }

    /// Its quickest read, which does not count as a use.
    #[inline]
    fn get(&self, key: &K::Query) -> Option<K::Value> {
        self.0.read_sync(key, |_, value| value.clone())
    }

    #[inline]
    fn get_or_load(&self, key: &K::Query, load: impl FnOnce() -> K::Value) -> K::Value {
        let found = self.0.get_sync(key).map(|entry| entry.get().clone());
        found.unwrap_or_else(|| self.0.entry_sync(key.to_owned()).or_put_with(load).1.get().clone())
    }

    #[inline]
    fn insert(&self, key: K::Key, value: K::Value) {
        self.0.entry_sync(key).put_entry(value);
    }
}

/// TinyUFO keeps only a key's hash, and cannot look up by a borrowed key. So it is given the hash.
pub struct TinyUfo<K: Kind>(tinyufo::TinyUfo<u64, K::Value>, RandomState);

impl<K: Kind> Contender<K> for TinyUfo<K> {
    const NAME: &str = "TinyUFO";

    fn new(capacity: usize) -> Self {
        Self(tinyufo::TinyUfo::new(capacity, capacity), RandomState::new())
    }

    #[inline]
    fn get(&self, key: &K::Query) -> Option<K::Value> {
        self.0.get(&self.1.hash_one(key))
    }

    #[inline]
    fn insert(&self, key: K::Key, value: K::Value) {
        self.0.put(self.1.hash_one(key), value, 1);
    }
}
