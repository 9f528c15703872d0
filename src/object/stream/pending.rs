//! A group's consumers, and the entries that were delivered to them but not acknowledged.
//!
//! ```text
//! entries:   id -> owner, time, deliveries      every pending entry
//! consumers: key -> name, times, its ids        the same entries, by owner
//! by_age:    (time, tick) -> id                 built when a read first claims by idle time
//! ```

use super::{elapsed, name_bytes};
use crate::encoding::sorted_map::SortedMap;
use crate::stream_id::StreamId;
use crate::value::Value;

/// Stands for a consumer within its group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ConsumerKey(std::num::NonZeroU64);

/// The most deliveries that are counted.
pub(crate) const MAX_DELIVERIES: u64 = i64::MAX as u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pending {
    /// `None` once released.
    pub(crate) owner: Option<ConsumerKey>,
    /// Zero once released.
    pub(crate) delivered_ms: i64,
    pub(crate) deliveries: u64,
}

impl Pending {
    /// A released entry passes any test of idleness.
    pub(super) fn is_idle_for(&self, min_idle: std::time::Duration, now_ms: i64) -> bool {
        self.owner.is_none() || elapsed(self.delivered_ms, now_ms) >= min_idle
    }

    /// The count of deliveries after one more.
    pub(super) fn redelivered(&self) -> u64 {
        self.deliveries.saturating_add(1).min(MAX_DELIVERIES)
    }
}

#[derive(Clone, Copy)]
struct Record {
    pending: Pending,
    /// Orders the entries of one millisecond by when they were last set.
    tick: u64,
}

impl Record {
    /// Released entries come before all others.
    fn age(&self) -> (i64, u64) {
        (self.pending.owner.map_or(i64::MIN, |_| self.pending.delivered_ms), self.tick)
    }
}

#[derive(Clone)]
pub(crate) struct Consumer {
    pub(crate) name: Value,
    pub(crate) seen_ms: i64,
    pub(crate) active_ms: Option<i64>,
    ids: SortedMap<StreamId, ()>,
}

impl Consumer {
    pub(crate) fn len(&self) -> usize {
        self.ids.len()
    }

    pub(crate) fn ids_from(&self, from: StreamId) -> impl Iterator<Item = StreamId> {
        self.ids.ascend(from).map(|(id, ())| *id)
    }
}

#[derive(Default)]
pub(crate) struct PendingList {
    entries: SortedMap<StreamId, Record>,
    by_age: Option<SortedMap<(i64, u64), StreamId>>,
    consumers: SortedMap<ConsumerKey, Consumer>,
    names: SortedMap<Value, ConsumerKey>,
    released: usize,
    tick: u64,
    /// What the consumers own on the heap.
    consumer_bytes: usize,
}

impl Clone for PendingList {
    fn clone(&self) -> Self {
        let consumers = self.consumers.clone();
        let bytes = |consumer: &Consumer| consumer.ids.heap_bytes() + name_bytes(&consumer.name);
        Self {
            consumer_bytes: consumers.iter().map(|(_, consumer)| bytes(consumer)).sum(),
            consumers,
            entries: self.entries.clone(),
            by_age: None,
            names: self.names.clone(),
            ..*self
        }
    }
}

impl PendingList {
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn has_index(&self) -> bool {
        self.by_age.is_some()
    }

    pub(crate) fn released(&self) -> usize {
        self.released
    }

    /// The ids of the released entries, in the order of release.
    #[cfg(feature = "snapshot")]
    pub(crate) fn releases(&self) -> impl Iterator<Item = StreamId> {
        let released = self.entries.iter().filter(|(_, record)| record.pending.owner.is_none());
        let mut ticks: Vec<_> = released.map(|(id, record)| (record.tick, *id)).collect();
        ticks.sort_unstable();
        ticks.into_iter().map(|(_, id)| id)
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        self.entries.heap_bytes()
            + self.by_age.as_ref().map_or(0, SortedMap::heap_bytes)
            + self.consumers.heap_bytes()
            + self.names.heap_bytes()
            + self.consumer_bytes
    }

    pub(super) fn bounds(&self) -> Option<(StreamId, StreamId)> {
        Some((self.entries.first()?.0, self.entries.last()?.0))
    }

    pub(crate) fn get(&self, id: StreamId) -> Option<Pending> {
        self.entries.get(&id).map(|record| record.pending)
    }

    pub(crate) fn ascend(&self, from: StreamId) -> impl Iterator<Item = (StreamId, Pending)> {
        self.entries.ascend(from).map(|(id, record)| (*id, record.pending))
    }

    /// Iterates over released entries in the order of release, then the others by delivery.
    pub(crate) fn oldest_first(&mut self) -> impl Iterator<Item = (StreamId, Pending)> {
        let entries = &self.entries;
        let by_age = self.by_age.get_or_insert_with(|| {
            let mut ages: Vec<_> = entries.iter().map(|(id, record)| (record.age(), *id)).collect();
            ages.sort_unstable();
            let mut by_age = SortedMap::default();
            for (age, id) in ages {
                by_age.insert(age, id);
            }
            by_age
        });
        by_age.iter().filter_map(|(_, id)| Some((*id, entries.get(id)?.pending)))
    }

    /// Makes `id` pending, or changes how it is.
    #[inline]
    pub(crate) fn set(&mut self, id: StreamId, pending: Pending) {
        self.tick += 1;
        let record = Record { pending, tick: self.tick };
        let old = self.entries.insert(id, record);
        if let Some(by_age) = &mut self.by_age {
            if let Some(old) = old {
                by_age.remove(&old.age());
            }
            by_age.insert(record.age(), id);
        }
        match old {
            Some(old) if old.pending.owner == pending.owner => return,
            Some(old) => self.disown(id, old.pending.owner),
            None => {}
        }
        match pending.owner {
            Some(owner) => self.edit_ids(owner, |ids| ids.insert(id, ())),
            None => self.released += 1,
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, id: StreamId) -> bool {
        let Some(record) = self.entries.remove(&id) else { return false };
        if let Some(by_age) = &mut self.by_age {
            by_age.remove(&record.age());
        }
        self.disown(id, record.pending.owner);
        true
    }

    #[inline]
    fn disown(&mut self, id: StreamId, owner: Option<ConsumerKey>) {
        match owner {
            Some(owner) => self.edit_ids(owner, |ids| ids.remove(&id)),
            None => self.released -= 1,
        }
    }

    #[inline]
    fn edit_ids<T>(
        &mut self,
        key: ConsumerKey,
        edit: impl FnOnce(&mut SortedMap<StreamId, ()>) -> T,
    ) {
        if let Some(Consumer { ids, .. }) = self.consumers.get_mut(&key) {
            self.consumer_bytes -= ids.heap_bytes();
            edit(ids);
            self.consumer_bytes += ids.heap_bytes();
        }
    }

    pub(crate) fn consumer_count(&self) -> usize {
        self.names.len()
    }

    /// Iterates over the consumers by name.
    pub(crate) fn consumers(&self) -> impl Iterator<Item = &Consumer> {
        self.names.iter().filter_map(|(_, key)| self.consumer(*key))
    }

    pub(crate) fn consumer(&self, key: ConsumerKey) -> Option<&Consumer> {
        self.consumers.get(&key)
    }

    pub(crate) fn find_consumer(&self, name: &[u8]) -> Option<&Consumer> {
        self.consumer(*self.names.get(name)?)
    }

    /// Notes that a consumer was seen, and creates it if need be.
    #[inline]
    pub(crate) fn see(&mut self, name: &[u8], now_ms: i64) -> ConsumerKey {
        let Some(&key) = self.names.get(name) else { return self.add_consumer(name, now_ms) };
        if let Some(consumer) = self.consumers.get_mut(&key) {
            consumer.seen_ms = now_ms;
        }
        key
    }

    #[cold]
    fn add_consumer(&mut self, name: &[u8], seen_ms: i64) -> ConsumerKey {
        self.tick += 1;
        let key = ConsumerKey(std::num::NonZeroU64::MIN.saturating_add(self.tick));
        let name = Value::from(name);
        self.consumer_bytes += name_bytes(&name);
        self.names.insert(name.clone(), key);
        self.consumers
            .insert(key, Consumer { name, seen_ms, active_ms: None, ids: SortedMap::default() });
        key
    }

    #[inline]
    pub(crate) fn mark_active(&mut self, key: ConsumerKey, now_ms: i64) {
        if let Some(consumer) = self.consumers.get_mut(&key) {
            consumer.active_ms = Some(now_ms);
        }
    }

    /// Removes a consumer with its pending entries, and returns how many it had.
    pub(crate) fn remove_consumer(&mut self, name: &[u8]) -> Option<usize> {
        let consumer = self.consumers.remove(&self.names.remove(name)?)?;
        self.consumer_bytes -= consumer.ids.heap_bytes() + name_bytes(name);
        for id in consumer.ids_from(StreamId::MIN) {
            self.remove(id);
        }
        Some(consumer.len())
    }
}
