//! What all shards use together, against what they may.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::limits::{Bounds, Eviction};
use crate::engine::sync::AtomicUsize;
use crate::engine::trim::Trimmer;
use crate::keyspace::database::Usage;

/// What a table with one key takes besides its entry.
const TABLE_BYTES: usize = 512;
const EMPTY_TABLE_BYTES: usize = 128;

/// A sum of one [`Usage`] from each shard.
#[derive(Default)]
#[repr(align(128))] // In another cache line than the limits, which are only read.
pub(super) struct Total {
    keys: AtomicUsize,
    bytes: AtomicUsize,
}

impl Total {
    #[inline]
    pub(super) fn get(&self) -> Usage {
        Usage { keys: self.keys.load(Relaxed), bytes: self.bytes.load(Relaxed) }
    }

    /// Replaces a shard's part of the sum.
    #[inline]
    pub(super) fn update(&self, old: Usage, new: Usage) {
        for (sum, old, new) in
            [(&self.keys, old.keys, new.keys), (&self.bytes, old.bytes, new.bytes)]
        {
            if new != old {
                sum.fetch_add(new.wrapping_sub(old), Relaxed);
            }
        }
    }
}

pub(in crate::keyspace) struct Budget {
    pub(in crate::keyspace) limit: Usage,
    pub(in crate::keyspace) eviction: Eviction,
    pub(super) shards: usize,
    /// How many bytes a shard may report beyond its use, so that it need not report every write.
    pub(super) credit: usize,
    /// For each shard.
    pub(super) written_between_trims: usize,
    pub(super) used: Total,
    /// The part of `used` that has deadlines. Kept only for [`Eviction::WithDeadline`].
    pub(super) expiring: Total,
    /// The time on the store's clock, in microseconds, by which writes will have paid for the sweeps
    /// that they made to find room.
    pub(in crate::keyspace) sweeps_paid_at: AtomicU64,
}

impl Budget {
    /// `None` if there is nothing to keep.
    pub(in crate::keyspace) fn new(bounds: Bounds, shards: usize) -> Option<Self> {
        let or_none = |bound: Option<usize>| bound.unwrap_or(usize::MAX);
        (bounds.is_bounded() || bounds.counts_uses).then(|| Self {
            limit: Usage { keys: or_none(bounds.max_keys), bytes: or_none(bounds.max_bytes) },
            eviction: bounds.eviction(),
            shards,
            // Where writes can be refused, every byte that is freed must count at once.
            credit: match bounds.eviction() {
                Eviction::AnyKey => (bounds.max_bytes.unwrap_or(0) / shards / 256).min(1 << 20),
                Eviction::WithDeadline | Eviction::Never => 0,
            },
            written_between_trims: bounds
                .max_bytes
                .map_or(usize::MAX, |bytes| Trimmer::interval(bytes) / shards),
            used: Total::default(),
            expiring: Total::default(),
            sweeps_paid_at: AtomicU64::new(0),
        })
    }

    #[inline]
    pub(in crate::keyspace) fn bounds_memory(&self) -> bool {
        self.limit.bytes < usize::MAX
    }

    /// Whether any key may be evicted, and its size does not matter.
    #[inline]
    pub(in crate::keyspace) fn counts_only_keys(&self) -> bool {
        self.eviction == Eviction::AnyKey && !self.bounds_memory()
    }

    #[inline]
    pub(in crate::keyspace) fn is_exceeded(&self) -> bool {
        self.used.get().exceeds(self.limit)
    }

    #[inline]
    pub(in crate::keyspace) fn exceeds_memory(&self) -> bool {
        self.used.get().bytes > self.limit.bytes
    }

    /// The bound that anything optional should be sized for: 0 if there may be no room for it.
    pub(in crate::keyspace) fn bytes_to_size_extras_by(&self) -> usize {
        let (limit, used) = (self.limit.bytes, self.used.get().bytes);
        if self.eviction == Eviction::AnyKey || used < limit - limit / 16 { limit } else { 0 }
    }

    /// Whether these keys would fit if they were all that the store had.
    #[inline]
    pub(in crate::keyspace) fn could_hold(&self, keys: Usage) -> bool {
        let tables = Usage { keys: 0, bytes: TABLE_BYTES + EMPTY_TABLE_BYTES * self.shards };
        !(keys + tables).exceeds(self.limit)
    }

    /// Whether the store is past its bound on memory, and would be after evicting all that it may.
    pub(in crate::keyspace) fn is_out_of_memory(&self) -> bool {
        let kept = match self.eviction {
            Eviction::AnyKey => Usage::default(),
            _ => self.used.get().less(self.evictable_besides(Usage::default())),
        };
        kept.bytes > self.limit.bytes || !self.could_hold(Usage::default())
    }

    /// What eviction could take away: nothing, or the keys with deadlines but for `kept`.
    #[inline]
    pub(in crate::keyspace) fn evictable_besides(&self, kept: Usage) -> Usage {
        self.expiring.get().less(kept)
    }

    /// Whether the store, with `unreported` more and `evictable` less, is within each bound that
    /// `growth` adds to.
    #[inline]
    pub(in crate::keyspace) fn has_room(
        &self,
        growth: Usage,
        unreported: Usage,
        evictable: Usage,
    ) -> bool {
        let fixed = (self.used.get() + unreported).less(evictable);
        (growth.keys == 0 || fixed.keys <= self.limit.keys)
            && (growth.bytes == 0 || fixed.bytes <= self.limit.bytes)
    }

    /// How many keys, in all shards, may be evicted.
    #[inline]
    pub(super) fn candidates(&self) -> usize {
        match self.eviction {
            Eviction::AnyKey => self.used.get().keys,
            Eviction::WithDeadline => self.expiring.get().keys,
            Eviction::Never => 0,
        }
    }

    #[inline]
    pub(in crate::keyspace) fn must_evict(&self) -> bool {
        self.is_exceeded() && self.candidates() > 0
    }
}
