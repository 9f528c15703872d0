//! A consumer group: delivering entries, and passing them between consumers.

use std::ops::RangeInclusive;
use std::time::{Duration, UNIX_EPOCH};

use super::elapsed;
use super::history::{Cursor, History};
use super::options::{ClaimOptions, DeliveredAt, Nack, PendingFilter, ReadOptions};
use super::pending::{Consumer, ConsumerKey, MAX_DELIVERIES, Pending, PendingList};
use super::put_back::Change;
use super::reports::{
    Claimed, ConsumerInfo, Delivery, Entry, GroupInfo, PendingEntry, PendingSummary,
};
use crate::clock;
use crate::encoding::log::Packed;
use crate::encoding::sorted_map::SortedMap;
use crate::stream_id::StreamId;
use crate::value::Value;

/// `XAUTOCLAIM` looks at this many pending entries for each one that it may return.
const ATTEMPTS_PER_CLAIM: usize = 10;

#[derive(Clone)]
pub(crate) struct Group {
    pub(crate) cursor: Cursor,
    pub(crate) pending: PendingList,
    /// Entries behind the cursor that are still to be delivered, because a read was undone. Each
    /// has the cursor as it was before that entry.
    pub(super) returned: SortedMap<StreamId, Cursor>,
}

/// One call by a consumer: its group, and the time.
pub(crate) struct Session<'a> {
    history: &'a History,
    group: &'a mut Group,
    consumer: ConsumerKey,
    now_ms: i64,
    /// What the call has changed, if it may have to be undone.
    pub(crate) changes: Option<Vec<Change>>,
}

impl Group {
    pub(super) fn new(cursor: Cursor) -> Self {
        Self { cursor, pending: PendingList::default(), returned: SortedMap::default() }
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        self.pending.heap_bytes() + self.returned.heap_bytes()
    }

    /// Has the group deliver what comes after `cursor`, and nothing else.
    pub(crate) fn seek(&mut self, cursor: Cursor) {
        (self.cursor, self.returned) = (cursor, SortedMap::default());
    }

    /// Whether the entry is still to be delivered or acknowledged.
    pub(super) fn needs(&self, id: StreamId) -> bool {
        id > self.cursor.last_id
            || self.pending.get(id).is_some()
            || self.returned.get(&id).is_some()
    }

    /// Notes that the consumer was seen, and creates it if need be.
    #[inline]
    pub(crate) fn session<'a>(
        &'a mut self,
        history: &'a History,
        name: &[u8],
        now_ms: i64,
    ) -> Session<'a> {
        let consumer = self.pending.see(name, now_ms);
        Session { history, consumer, group: self, now_ms, changes: None }
    }

    #[inline]
    pub(crate) fn ack(&mut self, id: StreamId) -> bool {
        self.pending.remove(id)
    }

    /// Takes a pending entry from its consumer. With `force`, any entry of the stream will do.
    pub(crate) fn release(
        &mut self,
        history: &History,
        id: StreamId,
        nack: Nack,
        force: bool,
    ) -> bool {
        let so_far = match self.pending.get(id) {
            Some(pending) => pending.deliveries,
            None if force && history.log.get(id).is_some() => 0,
            None => return false,
        };
        let deliveries = match nack {
            Nack::Silent => so_far.saturating_sub(1),
            Nack::Fail => so_far,
            Nack::Fatal => MAX_DELIVERIES,
            Nack::Deliveries(count) => count.min(MAX_DELIVERIES),
        };
        self.pending.set(id, Pending { owner: None, delivered_ms: 0, deliveries });
        true
    }

    /// Returns when the next entry will have been pending for `min_idle`.
    pub(crate) fn next_idle_ms(&mut self, history: &History, min_idle: Duration) -> Option<i64> {
        let (_, oldest) =
            self.pending.oldest_first().find(|(id, _)| history.log.get(*id).is_some())?;
        oldest.delivered_ms.checked_add(clock::to_ms(min_idle)?)
    }

    pub(crate) fn info(&self, history: &History, name: Value) -> GroupInfo {
        let returned = self.returned.iter().filter(|(id, _)| history.log.get(*id).is_some());
        GroupInfo {
            name,
            consumers: self.pending.consumer_count(),
            pending: self.pending.len(),
            released: self.pending.released(),
            last_delivered_id: self.cursor.last_id,
            entries_read: self.cursor.entries_read,
            lag: history.lag(self.cursor).map(|lag| lag.wrapping_add(returned.count() as i64)),
        }
    }

    pub(crate) fn consumers(&self, now_ms: i64) -> Vec<ConsumerInfo> {
        let info = |consumer: &Consumer| ConsumerInfo {
            name: consumer.name.clone(),
            pending: consumer.len(),
            seen_ms: consumer.seen_ms,
            active_ms: consumer.active_ms,
            seen_at: clock::from_unix_ms(consumer.seen_ms),
            idle: elapsed(consumer.seen_ms, now_ms),
            active_at: consumer.active_ms.map(clock::from_unix_ms),
            inactive: consumer.active_ms.map(|active_ms| elapsed(active_ms, now_ms)),
        };
        self.pending.consumers().map(info).collect()
    }

    pub(crate) fn summary(&self) -> PendingSummary {
        let busy = self.pending.consumers().filter(|consumer| consumer.len() > 0);
        PendingSummary {
            len: self.pending.len(),
            bounds: self.pending.bounds(),
            consumers: busy.map(|consumer| (consumer.name.clone(), consumer.len())).collect(),
        }
    }

    pub(crate) fn list_pending(
        &self,
        ids: RangeInclusive<StreamId>,
        filter: PendingFilter<'_>,
        now_ms: i64,
    ) -> Vec<PendingEntry> {
        let list = &self.pending;
        let report = |(id, pending): (StreamId, Pending)| PendingEntry {
            id,
            consumer: pending.owner.and_then(|key| Some(list.consumer(key)?.name.clone())),
            delivered_ms: pending.delivered_ms,
            delivered_at: clock::from_unix_ms(pending.delivered_ms),
            idle: elapsed(pending.delivered_ms, now_ms),
            deliveries: pending.deliveries,
        };
        let select = |candidates: &mut dyn Iterator<Item = (StreamId, Pending)>| {
            candidates
                .take_while(|(id, _)| id <= ids.end())
                .filter(|(_, pending)| pending.is_idle_for(filter.min_idle, now_ms))
                .take(filter.count.unwrap_or(usize::MAX))
                .map(report)
                .collect()
        };
        match filter.consumer.map(|name| list.find_consumer(name)) {
            None => select(&mut list.ascend(*ids.start())),
            Some(None) => Vec::new(),
            Some(Some(consumer)) => select(
                &mut consumer.ids_from(*ids.start()).filter_map(|id| Some((id, list.get(id)?))),
            ),
        }
    }
}

impl Session<'_> {
    /// Delivers idle entries if the options ask for that, then up to `max_new` that the group has
    /// not delivered.
    pub(crate) fn read(&mut self, options: ReadOptions, max_new: usize) -> Vec<Delivery> {
        let count = options.count.unwrap_or(usize::MAX);
        let mut batch = match options.claim_idle {
            Some(min_idle) => self.read_idle(min_idle, count),
            None => Vec::new(),
        };
        let (claimed, history) = (batch.len(), self.history);
        let count = count.min(claimed.saturating_add(max_new));
        while let Some(&(id, before)) = self.group.returned.first().filter(|_| batch.len() < count)
        {
            self.group.returned.remove(&id);
            batch.extend(history.log.get(id).map(|entry| self.deliver(entry, before, options)));
        }
        if let Some(from) = self.group.cursor.last_id.next().filter(|from| *from <= history.last_id)
        {
            let (first, left) = (history.first_id(), count - batch.len());
            batch.reserve_exact(left.min(history.log.len()).min(128));
            for entry in history.log.ascend(from).take(left) {
                let before = self.group.cursor;
                history.advance(&mut self.group.cursor, entry.id, first);
                batch.push(self.deliver(entry, before, options));
            }
        }
        if claimed > 0 || (!batch.is_empty() && !options.auto_ack) {
            self.mark_active();
        }
        batch
    }

    /// Delivers an entry for the first time. The group stood at `cursor` before it.
    #[inline(always)]
    fn deliver(&mut self, entry: Packed<'_>, cursor: Cursor, options: ReadOptions) -> Delivery {
        let before = self.changes.as_ref().and_then(|_| self.group.pending.get(entry.id));
        if !options.auto_ack {
            self.own(entry.id, self.now_ms, 1);
        }
        self.record(entry.id, Some(cursor), before);
        Delivery { entry: entry.into(), idle: Duration::ZERO, earlier_deliveries: 0 }
    }

    #[inline]
    fn record(&mut self, id: StreamId, cursor: Option<Cursor>, before: Option<Pending>) {
        if let Some(changes) = &mut self.changes {
            changes.push(Change { id, cursor, before, after: self.group.pending.get(id) });
        }
    }

    fn read_idle(&mut self, min_idle: Duration, count: usize) -> Vec<Delivery> {
        let (log, now_ms) = (&self.history.log, self.now_ms);
        // Redis: here alone, a released entry must be idle too, counting from 1970.
        let due: Vec<_> = (self.group.pending.oldest_first())
            .take_while(|(_, pending)| elapsed(pending.delivered_ms, now_ms) >= min_idle)
            .filter_map(|(id, pending)| Some((log.get(id)?, pending)))
            .take(count)
            .collect();
        due.into_iter().map(|(entry, pending)| self.redeliver(entry, pending)).collect()
    }

    /// Delivers again what is pending for this consumer after `after`.
    pub(crate) fn reread(&mut self, after: StreamId, count: usize) -> Vec<Entry> {
        let (Some(from), Some(consumer)) =
            (after.next(), self.group.pending.consumer(self.consumer))
        else {
            return Vec::new();
        };
        let ids: Vec<_> = consumer.ids_from(from).take(count).collect();
        let reread = |id| match (self.history.log.get(id), self.group.pending.get(id)) {
            (Some(entry), Some(pending)) => self.redeliver(entry, pending).entry,
            _ => Entry::bare(id),
        };
        ids.into_iter().map(reread).collect()
    }

    fn redeliver(&mut self, entry: Packed<'_>, pending: Pending) -> Delivery {
        self.own(entry.id, self.now_ms, pending.redelivered());
        self.record(entry.id, None, Some(pending));
        let idle = elapsed(pending.delivered_ms, self.now_ms);
        Delivery { entry: entry.into(), idle, earlier_deliveries: pending.deliveries }
    }

    pub(crate) fn claim(&mut self, ids: &[StreamId], options: &ClaimOptions) -> Vec<Entry> {
        let cursor = &mut self.group.cursor;
        cursor.last_id = cursor.last_id.max(options.last_id.unwrap_or_default());
        // Redis: a forced entry starts at one delivery, before this one is counted.
        let forced =
            options.force.then_some(Pending { owner: None, delivered_ms: 0, deliveries: 1 });
        let mut claimed = Vec::new();
        for &id in ids {
            match (self.history.log.get(id), self.group.pending.get(id).or(forced)) {
                (Some(entry), Some(pending)) => claimed.extend(self.take(entry, pending, options)),
                _ => _ = self.group.pending.remove(id),
            }
        }
        claimed
    }

    /// Claims idle entries from `from` on, and drops the ids of removed ones, `count` in all.
    pub(crate) fn auto_claim(
        &mut self,
        from: StreamId,
        count: usize,
        options: &ClaimOptions,
    ) -> Claimed {
        let mut claimed = Claimed::default();
        let mut next = self.group.pending.ascend(from).next();
        for _ in 0..count.saturating_mul(ATTEMPTS_PER_CLAIM) {
            let has_room = claimed.entries.len() + claimed.removed.len() < count;
            let Some((id, pending)) = next.filter(|_| has_room) else { break };
            if let Some(entry) = self.history.log.get(id) {
                claimed.entries.extend(self.take(entry, pending, options));
            } else {
                self.group.pending.remove(id);
                claimed.removed.push(id);
            }
            next = id.next().and_then(|from| self.group.pending.ascend(from).next());
        }
        claimed.next = next.map(|(id, _)| id);
        claimed
    }

    /// Takes over an entry, if it is idle enough.
    fn take(
        &mut self,
        entry: Packed<'_>,
        pending: Pending,
        options: &ClaimOptions,
    ) -> Option<Entry> {
        if !pending.is_idle_for(options.min_idle, self.now_ms) {
            return None;
        }
        let deliveries = match options.deliveries {
            Some(count) => count.min(MAX_DELIVERIES),
            None if options.ids_only => pending.deliveries,
            None => pending.redelivered(),
        };
        self.own(entry.id, self.delivery_ms(options.delivered_at), deliveries);
        self.mark_active();
        Some(if options.ids_only { Entry::bare(entry.id) } else { entry.into() })
    }

    fn delivery_ms(&self, at: DeliveredAt) -> i64 {
        let millis = |span: Duration| i64::try_from(span.as_millis()).ok();
        let wanted = match at {
            DeliveredAt::Now => None,
            DeliveredAt::Ago(span) => millis(span).and_then(|ms| self.now_ms.checked_sub(ms)),
            DeliveredAt::Time(time) => time.duration_since(UNIX_EPOCH).ok().and_then(millis),
        };
        wanted.filter(|ms| (0..self.now_ms).contains(ms)).unwrap_or(self.now_ms)
    }

    #[inline]
    fn own(&mut self, id: StreamId, delivered_ms: i64, deliveries: u64) {
        self.group
            .pending
            .set(id, Pending { owner: Some(self.consumer), delivered_ms, deliveries });
    }

    #[inline]
    fn mark_active(&mut self) {
        self.group.pending.mark_active(self.consumer, self.now_ms);
    }
}
