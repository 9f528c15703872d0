//! The keys of recent idempotent additions, for each producer.
//!
//! A key is forgotten when its entry's id is older than the window, or when its producer has added
//! too many since. It does not matter whether the entry is still in the stream.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::Duration;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::name_bytes;
use super::options::Idempotency;
use super::reports::IdempotencyInfo;
use crate::encoding::log::Fields;
use crate::encoding::sorted_map::SortedMap;
use crate::stream_id::StreamId;
use crate::value::Value;

pub(crate) const WINDOW_SECONDS: RangeInclusive<u64> = 1..=86_400;
pub(crate) const MAX_KEYS: RangeInclusive<usize> = 1..=10_000;

/// How often an addition clears out the old keys of all producers.
const SWEEP_MS: u64 = 1000;

impl<'a> Idempotency<'a> {
    /// Returns the producer and the key for an entry.
    pub(super) fn resolve(self, fields: &Fields<'_>) -> (&'a [u8], Value) {
        match self {
            Self::Key { producer, key } => (producer, key.into()),
            Self::Content { producer } => {
                let hashes =
                    fields.iter().map(|[name, value]| xxh3_128_with_seed(value, xxh3_64(name)));
                (producer, Value::from(&hashes.fold(0, u128::wrapping_add).to_le_bytes()))
            }
        }
    }
}

#[derive(Clone, Default)]
struct Producer {
    ids: SortedMap<Value, StreamId>,
    /// The same keys, oldest first.
    order: VecDeque<(Value, StreamId)>,
    key_bytes: usize,
}

impl Producer {
    fn heap_bytes(&self) -> usize {
        self.ids.heap_bytes()
            + self.order.capacity() * size_of::<(Value, StreamId)>()
            + self.key_bytes
    }

    /// Keeps at most `max_keys`, and none whose id is before `horizon_ms`.
    fn forget(&mut self, max_keys: usize, horizon_ms: u64) {
        while let Some((key, id)) = self.order.front() {
            if self.order.len() <= max_keys && id.ms >= horizon_ms {
                break;
            }
            self.ids.remove(key);
            self.key_bytes -= name_bytes(key);
            self.order.pop_front();
        }
        if self.order.capacity() > 4 * self.order.len() {
            self.order.shrink_to(2 * self.order.len());
        }
    }
}

pub(crate) struct Producers {
    pub(crate) window_seconds: u64,
    pub(crate) max_keys: usize,
    pub(crate) added: u64,
    pub(crate) duplicates: u64,
    producers: SortedMap<Value, Producer>,
    /// What the producers own on the heap.
    producer_bytes: usize,
    swept_ms: i64,
}

impl Default for Producers {
    fn default() -> Self {
        Self {
            window_seconds: 100,
            max_keys: 100,
            added: 0,
            duplicates: 0,
            producers: SortedMap::default(),
            producer_bytes: 0,
            swept_ms: 0,
        }
    }
}

impl Clone for Producers {
    fn clone(&self) -> Self {
        let mut copy = Self { producers: self.producers.clone(), ..*self };
        copy.recount();
        copy
    }
}

impl Producers {
    pub(super) fn heap_bytes(&self) -> usize {
        size_of::<Self>() + self.producers.heap_bytes() + self.producer_bytes
    }

    /// Whether anything differs from a stream that has never heard of producers.
    #[cfg(feature = "snapshot")]
    pub(crate) fn is_in_use(&self) -> bool {
        let figures = |of: &Self| (of.window_seconds, of.max_keys, of.added, of.duplicates);
        self.producers.len() > 0 || figures(self) != figures(&Self::default())
    }

    fn recount(&mut self) {
        let bytes = self.producers.iter().map(|(name, keys)| name_bytes(name) + keys.heap_bytes());
        self.producer_bytes = bytes.sum();
    }

    /// Keys whose ids are before this are forgotten.
    pub(crate) fn horizon_ms(&self, now_ms: i64) -> u64 {
        (now_ms.max(0) as u64 + 1).saturating_sub(self.window_seconds * 1000)
    }

    /// Sets the limits. Any change forgets every key.
    pub(crate) fn configure(
        &mut self,
        window_seconds: Option<u64>,
        max_keys: Option<usize>,
    ) -> bool {
        let old = (self.window_seconds, self.max_keys);
        let new = (window_seconds.unwrap_or(old.0), max_keys.unwrap_or(old.1));
        if new != old {
            (self.window_seconds, self.max_keys) = new;
            (self.producers, self.producer_bytes) = Default::default();
        }
        new != old
    }

    pub(crate) fn recall(&self, producer: &[u8], key: &[u8], now_ms: i64) -> Option<StreamId> {
        let id = *self.producers.get(producer)?.ids.get(key)?;
        (id.ms >= self.horizon_ms(now_ms)).then_some(id)
    }

    /// Remembers a key that [`Producers::recall`] does not know.
    pub(crate) fn record(&mut self, producer: &[u8], key: Value, id: StreamId, now_ms: i64) {
        let horizon_ms = self.horizon_ms(now_ms);
        if self.producers.get(producer).is_none() {
            self.producers.insert(producer.into(), Producer::default());
            self.producer_bytes += name_bytes(producer);
        }
        let Some(keys) = self.producers.get_mut(producer) else { return };
        self.producer_bytes -= keys.heap_bytes();
        keys.forget(self.max_keys - 1, horizon_ms);
        if keys.ids.insert(key.clone(), id).is_some() {
            // Only ids that were set back leave an old key behind a newer one.
            keys.order.retain(|(other, _)| *other != key);
        } else {
            keys.key_bytes += name_bytes(&key);
        }
        keys.order.push_back((key, id));
        self.producer_bytes += keys.heap_bytes();
    }

    /// Frees the keys that have left the window, unless that was done a moment ago.
    pub(super) fn sweep(&mut self, now_ms: i64) {
        if now_ms.abs_diff(self.swept_ms) < SWEEP_MS {
            return;
        }
        self.swept_ms = now_ms;
        let horizon_ms = self.horizon_ms(now_ms);
        self.producers.values_mut().for_each(|keys| keys.forget(self.max_keys, horizon_ms));
        let idle = self.producers.iter().filter(|(_, keys)| keys.order.is_empty());
        for name in idle.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.producers.remove(&name);
        }
        self.recount();
    }

    /// Iterates over the producers that have keys in the window, with those keys, oldest first.
    pub(crate) fn iter(
        &self,
        now_ms: i64,
    ) -> impl Iterator<Item = (&Value, impl ExactSizeIterator<Item = &(Value, StreamId)>)> {
        let horizon_ms = self.horizon_ms(now_ms);
        self.producers.iter().filter_map(move |(name, Producer { order, .. })| {
            let old = order.partition_point(|(_, id)| id.ms < horizon_ms);
            (old < order.len()).then(|| (name, order.range(old..)))
        })
    }

    pub(super) fn info(&self, now_ms: i64) -> IdempotencyInfo {
        IdempotencyInfo {
            window: Duration::from_secs(self.window_seconds),
            max_keys: self.max_keys,
            producers: self.iter(now_ms).count(),
            keys: self.iter(now_ms).map(|(_, keys)| keys.len()).sum(),
            added: self.added,
            duplicates: self.duplicates,
        }
    }
}
