//! What all shards use together, against what they may.

use std::ops::Add;
use std::sync::atomic::Ordering::Relaxed;

use super::{Bounds, Eviction};
use crate::keyspace::sync::AtomicUsize;

/// An amount of what a store is bounded by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Usage {
    pub(crate) keys: usize,
    pub(crate) bytes: usize,
}

impl Usage {
    #[inline]
    pub(crate) fn less(self, other: Self) -> Self {
        let (keys, bytes) = (self.keys, self.bytes);
        Self { keys: keys.saturating_sub(other.keys), bytes: bytes.saturating_sub(other.bytes) }
    }

    #[inline]
    pub(super) fn exceeds(self, limit: Self) -> bool {
        self.keys > limit.keys || self.bytes > limit.bytes
    }
}

impl Add for Usage {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let (keys, bytes) = (self.keys, self.bytes);
        Self { keys: keys.saturating_add(other.keys), bytes: bytes.saturating_add(other.bytes) }
    }
}

/// A sum of one [`Usage`] from each shard.
#[derive(Default)]
#[repr(align(128))] // Apart from the limits, which are only read.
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
    #[inline(always)]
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
    pub(super) limit: Usage,
    pub(super) eviction: Eviction,
    pub(super) shards: usize,
    /// How many bytes a shard may report beyond its use, so that it need not report every write.
    pub(super) credit: usize,
    pub(super) used: Total,
    /// The part of `used` that has deadlines. Kept only for [`Eviction::WithDeadline`].
    pub(super) expiring: Total,
}

impl Budget {
    /// `None` if there is nothing to keep.
    pub(in crate::keyspace) fn new(bounds: Bounds, shards: usize) -> Option<Self> {
        let or_none = |bound: Option<usize>| bound.unwrap_or(usize::MAX);
        (bounds.is_bounded() || bounds.counts_uses).then(|| Self {
            limit: Usage { keys: or_none(bounds.max_keys), bytes: or_none(bounds.max_bytes) },
            eviction: bounds.eviction(),
            shards,
            credit: (bounds.max_bytes.unwrap_or(0) / shards / 256).min(1 << 20),
            used: Total::default(),
            expiring: Total::default(),
        })
    }

    #[inline]
    pub(super) fn is_exceeded(&self) -> bool {
        self.used.get().exceeds(self.limit)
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

    /// Whether the store is within half a percent of a bound.
    pub(super) fn is_nearly_full(&self) -> bool {
        let Usage { keys, bytes } = self.limit;
        self.used.get().exceeds(
            Usage { keys: keys - keys / 200, bytes: bytes - bytes / 200 }
                .less(Usage { keys: 1, bytes: 1 }),
        )
    }
}
