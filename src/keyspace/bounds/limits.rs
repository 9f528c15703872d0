//! A store's bounds, as its user sets them.

use crate::keyspace::key::SHARDS;

/// Which keys a store that has reached its bounds may evict.
///
/// Among those, it keeps the keys that are most likely to be used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Eviction {
    /// Any key, as in a cache.
    #[doc(alias = "allkeys-lru", alias = "allkeys-lfu")]
    AnyKey,
    /// Only keys that have a deadline. When those cannot make room, a write that grows is refused.
    #[doc(alias = "volatile-lru", alias = "volatile-lfu")]
    WithDeadline,
    /// None. A write that would pass a bound is refused.
    #[doc(alias = "noeviction")]
    Never,
}

/// How much a store may hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Bounds {
    pub(crate) max_bytes: Option<usize>,
    pub(crate) max_keys: Option<usize>,
    /// Unless it is chosen, it depends on whether there is a bound.
    pub(crate) eviction: Option<Eviction>,
    /// Counts the uses of keys even with no bound.
    pub(crate) counts_uses: bool,
    /// What a client called this choice of eviction, to be read back.
    pub(crate) label: Option<&'static str>,
}

impl Bounds {
    pub(super) fn is_bounded(&self) -> bool {
        self.max_bytes.is_some() || self.max_keys.is_some()
    }

    pub(crate) fn eviction(&self) -> Eviction {
        self.eviction.unwrap_or(if self.is_bounded() { Eviction::AnyKey } else { Eviction::Never })
    }

    /// How many shards to use. Each evicts by itself, and needs a few hundred keys to choose well.
    pub(in crate::keyspace) fn shards(&self) -> usize {
        let keys = self.max_bytes.map(|bytes| bytes / 128).into_iter().chain(self.max_keys).min();
        keys.map_or(SHARDS, |keys| 1 << (keys / 256).clamp(1, SHARDS).ilog2())
    }
}
