//! Each crate as a map from bytes to bytes, used in its ordinary way, with ahash where it has a
//! choice.

use std::borrow::Borrow;
use std::hash::Hash;
use std::hint::black_box;
use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ahash::RandomState;

use super::inline::Inline;

pub const TTL: Duration = Duration::from_secs(3600);

pub trait Map: Sync {
    /// With `expires`, every key gets a TTL of an hour.
    fn new(expires: bool) -> Self;
    fn set(&self, key: &[u8], value: &[u8]);
    /// Looks at the value's ends, in the cheapest way that the crate has.
    fn read(&self, key: &[u8]) -> Option<u8>;
    /// Gets a value that can be kept, with no lock or guard held.
    fn get(&self, key: &[u8]) -> bool;
    fn delete(&self, key: &[u8]) -> bool;

    /// Gets values that can be kept, and returns how many there were.
    fn get_many(&self, keys: &[&[u8]]) -> usize;
}

#[inline]
fn ends(value: &[u8]) -> u8 {
    value[0] ^ value[value.len() - 1]
}

#[inline]
fn kept<T>(value: Option<T>) -> bool {
    black_box(&value).is_some()
}

#[inline]
fn all_kept<T>(values: Vec<Option<T>>) -> usize {
    black_box(&values).iter().flatten().count()
}

pub struct Keyloft(keyloft::Store, bool);

impl Map for Keyloft {
    fn new(expires: bool) -> Self {
        Self(keyloft::Store::new(), expires)
    }

    fn set(&self, key: &[u8], value: &[u8]) {
        let key = self.0.string(key);
        if self.1 { key.set_with_ttl(value, TTL) } else { key.set(value) }.unwrap();
    }

    fn read(&self, key: &[u8]) -> Option<u8> {
        self.0.string(key).read(ends).unwrap()
    }

    fn get(&self, key: &[u8]) -> bool {
        kept(self.0.string(key).get().unwrap())
    }

    fn delete(&self, key: &[u8]) -> bool {
        self.0.key(key).delete().unwrap()
    }

    fn get_many(&self, keys: &[&[u8]]) -> usize {
        all_kept(self.0.get_many(keys).unwrap())
    }
}

pub struct Kevy(kevy_embedded::Store, bool);

impl Map for Kevy {
    fn new(expires: bool) -> Self {
        let config = kevy_embedded::Config::default().with_shards(16);
        Self(kevy_embedded::Store::open(config).unwrap(), expires)
    }

    fn set(&self, key: &[u8], value: &[u8]) {
        if self.1 { self.0.set_with_ttl(key, value, TTL) } else { self.0.set(key, value) }.unwrap();
    }

    fn read(&self, key: &[u8]) -> Option<u8> {
        self.0.get_with(key, |value| value.map(ends)).unwrap()
    }

    fn get(&self, key: &[u8]) -> bool {
        kept(self.0.get_shared_owned(key).unwrap())
    }

    fn delete(&self, key: &[u8]) -> bool {
        self.0.del(&[key]).unwrap() == 1
    }

    fn get_many(&self, keys: &[&[u8]]) -> usize {
        all_kept(self.0.mget(keys).unwrap())
    }
}

/// What a crate with no TTLs of its own stores.
pub trait Stored: Clone + Send + Sync + 'static {
    fn new(value: &[u8]) -> Self;
    /// The bytes, unless they have expired.
    fn live(&self) -> Option<&[u8]>;
}

impl<P> Stored for P
where
    P: Deref<Target = [u8]> + for<'a> From<&'a [u8]> + Clone + Send + Sync + 'static,
{
    fn new(value: &[u8]) -> Self {
        value.into()
    }

    fn live(&self) -> Option<&[u8]> {
        Some(self)
    }
}

#[derive(Clone)]
pub struct Expiring<V>(V, Instant);

impl<V: Stored> Stored for Expiring<V> {
    fn new(value: &[u8]) -> Self {
        Self(V::new(value), Instant::now() + TTL)
    }

    fn live(&self) -> Option<&[u8]> {
        self.0.live().filter(|_| Instant::now() < self.1)
    }
}

#[inline]
fn copy<V: Stored>(value: &V) -> Option<V> {
    value.live().map(|_| value.clone())
}

/// What a map keeps a key in.
pub trait Key: Borrow<[u8]> + for<'a> From<&'a [u8]> + Hash + Eq + Stored {}

impl Key for Box<[u8]> {}
impl Key for Inline {}

pub struct Dashmap<K, V>(dashmap::DashMap<K, V, RandomState>);

impl<K: Key, V: Stored> Map for Dashmap<K, V> {
    fn new(_: bool) -> Self {
        Self(dashmap::DashMap::default())
    }

    fn set(&self, key: &[u8], value: &[u8]) {
        self.0.insert(key.into(), V::new(value));
    }

    fn read(&self, key: &[u8]) -> Option<u8> {
        self.0.get(key)?.live().map(ends)
    }

    fn get(&self, key: &[u8]) -> bool {
        kept(self.0.get(key).and_then(|value| copy(&*value)))
    }

    fn delete(&self, key: &[u8]) -> bool {
        self.0.remove(key).is_some()
    }

    fn get_many(&self, keys: &[&[u8]]) -> usize {
        all_kept(keys.iter().map(|&key| copy(&*self.0.get(key)?)).collect())
    }
}

pub struct Papaya<K, V>(papaya::HashMap<K, V, RandomState>);

impl<K: Key, V: Stored> Map for Papaya<K, V> {
    fn new(_: bool) -> Self {
        Self(papaya::HashMap::default())
    }

    fn set(&self, key: &[u8], value: &[u8]) {
        self.0.pin().insert(key.into(), V::new(value));
    }

    fn read(&self, key: &[u8]) -> Option<u8> {
        self.0.pin().get(key)?.live().map(ends)
    }

    fn get(&self, key: &[u8]) -> bool {
        kept(self.0.pin().get(key).and_then(copy))
    }

    fn delete(&self, key: &[u8]) -> bool {
        self.0.pin().remove(key).is_some()
    }

    fn get_many(&self, keys: &[&[u8]]) -> usize {
        let map = self.0.pin();
        all_kept(keys.iter().map(|&key| copy(map.get(key)?)).collect())
    }
}

pub struct HashIndex<V>(scc::HashIndex<Inline, V, RandomState>);

impl<V: Stored> Map for HashIndex<V> {
    fn new(_: bool) -> Self {
        Self(scc::HashIndex::default())
    }

    fn set(&self, key: &[u8], value: &[u8]) {
        match self.0.entry_sync(key.into()) {
            scc::hash_index::Entry::Occupied(mut entry) => entry.update(V::new(value)),
            scc::hash_index::Entry::Vacant(entry) => _ = entry.insert_entry(V::new(value)),
        }
    }

    fn read(&self, key: &[u8]) -> Option<u8> {
        self.0.peek_with(key, |_, value| value.live().map(ends))?
    }

    fn get(&self, key: &[u8]) -> bool {
        kept(self.0.peek_with(key, |_, value| copy(value)).flatten())
    }

    fn delete(&self, key: &[u8]) -> bool {
        self.0.remove_sync(key)
    }

    fn get_many(&self, keys: &[&[u8]]) -> usize {
        let guard = scc::Guard::new();
        all_kept(keys.iter().map(|&key| copy(self.0.peek(key, &guard)?)).collect())
    }
}

pub struct QuickCache<V>(quick_cache::sync::Cache<Box<[u8]>, V>);

impl<V: Stored> Map for QuickCache<V> {
    fn new(_: bool) -> Self {
        Self(quick_cache::sync::Cache::new(1 << 26))
    }

    fn set(&self, key: &[u8], value: &[u8]) {
        self.0.insert(key.into(), V::new(value));
    }

    fn read(&self, key: &[u8]) -> Option<u8> {
        self.0.get(key)?.live().map(ends)
    }

    fn get(&self, key: &[u8]) -> bool {
        kept(self.0.get(key).filter(|value| value.live().is_some()))
    }

    fn delete(&self, key: &[u8]) -> bool {
        self.0.remove(key).is_some()
    }

    fn get_many(&self, keys: &[&[u8]]) -> usize {
        all_kept(keys.iter().map(|&key| self.0.get(key).filter(|v| v.live().is_some())).collect())
    }
}

pub struct Moka(moka::sync::Cache<Box<[u8]>, Arc<[u8]>, RandomState>);

impl Map for Moka {
    fn new(expires: bool) -> Self {
        let builder = moka::sync::Cache::builder();
        let builder = if expires { builder.time_to_live(TTL) } else { builder };
        Self(builder.build_with_hasher(RandomState::new()))
    }

    fn set(&self, key: &[u8], value: &[u8]) {
        self.0.insert(key.into(), value.into());
    }

    fn read(&self, key: &[u8]) -> Option<u8> {
        self.0.get(key).as_deref().map(ends)
    }

    fn get(&self, key: &[u8]) -> bool {
        kept(self.0.get(key))
    }

    fn delete(&self, key: &[u8]) -> bool {
        self.0.remove(key).is_some()
    }

    fn get_many(&self, keys: &[&[u8]]) -> usize {
        all_kept(keys.iter().map(|&key| self.0.get(key)).collect())
    }
}

/// Something to do with each contender.
pub trait Visitor {
    fn visit<M: Map + 'static>(&mut self, name: &'static str);
}

/// The maps come three times: with values that are copied, with values that are shared, and with
/// short keys and values inline.
pub fn visit_all(expires: bool, visitor: &mut impl Visitor) {
    fn maps<B: Stored, A: Stored, I: Stored>(visitor: &mut impl Visitor) {
        visitor.visit::<Dashmap<Box<[u8]>, B>>("dashmap");
        visitor.visit::<Dashmap<Box<[u8]>, A>>("dashmap (Arc)");
        visitor.visit::<Papaya<Box<[u8]>, B>>("papaya");
        visitor.visit::<Papaya<Box<[u8]>, A>>("papaya (Arc)");
        visitor.visit::<QuickCache<A>>("quick_cache");
        visitor.visit::<Dashmap<Inline, I>>("dashmap (inline)");
        visitor.visit::<Papaya<Inline, I>>("papaya (inline)");
        visitor.visit::<HashIndex<I>>("scc HashIndex (inline)");
    }

    visitor.visit::<Keyloft>(crate::report::KEYLOFT);
    if expires {
        maps::<Expiring<Box<[u8]>>, Expiring<Arc<[u8]>>, Expiring<Inline>>(visitor);
    } else {
        maps::<Box<[u8]>, Arc<[u8]>, Inline>(visitor);
    }
    visitor.visit::<Moka>("moka");
    visitor.visit::<Kevy>("kevy");
}
