//! How threads share the standard library's collections, by key.

use ahash::{HashMap, RandomState};
use dashmap::DashMap;
use parking_lot::Mutex;

pub type Bytes = Box<[u8]>;

/// A way to keep one type of collection by key, for threads to share.
pub trait Keyed<C>: Default + Sync {
    fn read<R>(&self, key: &[u8], act: impl FnOnce(&C) -> R) -> Option<R>;
    fn read_two<R>(&self, a: &[u8], b: &[u8], act: impl FnOnce(&C, &C) -> R) -> R;
    fn with<R>(&self, key: &[u8], act: impl FnOnce(&mut C) -> R) -> Option<R>;
    fn with_new<R>(&self, key: &[u8], act: impl FnOnce(&mut C) -> R) -> R;
}

impl<C: Default + Send> Keyed<C> for Mutex<HashMap<Bytes, C>> {
    #[inline]
    fn read<R>(&self, key: &[u8], act: impl FnOnce(&C) -> R) -> Option<R> {
        self.lock().get(key).map(act)
    }

    fn read_two<R>(&self, a: &[u8], b: &[u8], act: impl FnOnce(&C, &C) -> R) -> R {
        let keys = self.lock();
        act(&keys[a], &keys[b])
    }

    #[inline]
    fn with<R>(&self, key: &[u8], act: impl FnOnce(&mut C) -> R) -> Option<R> {
        self.lock().get_mut(key).map(act)
    }

    #[inline]
    fn with_new<R>(&self, key: &[u8], act: impl FnOnce(&mut C) -> R) -> R {
        let mut keys = self.lock();
        match keys.get_mut(key) {
            Some(collection) => act(collection),
            None => act(keys.entry(key.into()).or_default()),
        }
    }
}

impl<C: Default + Send + Sync> Keyed<C> for DashMap<Bytes, C, RandomState> {
    #[inline]
    fn read<R>(&self, key: &[u8], act: impl FnOnce(&C) -> R) -> Option<R> {
        self.get(key).as_deref().map(act)
    }

    fn read_two<R>(&self, a: &[u8], b: &[u8], act: impl FnOnce(&C, &C) -> R) -> R {
        act(&self.get(a).unwrap(), &self.get(b).unwrap())
    }

    #[inline]
    fn with<R>(&self, key: &[u8], act: impl FnOnce(&mut C) -> R) -> Option<R> {
        self.get_mut(key).as_deref_mut().map(act)
    }

    #[inline]
    fn with_new<R>(&self, key: &[u8], act: impl FnOnce(&mut C) -> R) -> R {
        act(&mut self.get_mut(key).unwrap_or_else(|| self.entry(key.into()).or_default()))
    }
}

/// Chooses a [`Keyed`] for every type of collection.
pub trait Sharing: Default {
    type Of<C: Default + Send + Sync>: Keyed<C>;
}

/// The quickest for one thread.
#[derive(Default)]
pub struct OneMutex;

impl Sharing for OneMutex {
    type Of<C: Default + Send + Sync> = Mutex<HashMap<Bytes, C>>;
}

#[derive(Default)]
pub struct InDashmap;

impl Sharing for InDashmap {
    type Of<C: Default + Send + Sync> = DashMap<Bytes, C, RandomState>;
}
