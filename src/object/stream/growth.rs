//! How much a change adds to a stream, for a store with bounds to admit it.
//!
//! Reading is how a stream is drained, so a full one must stay readable. Adding an entry or a group
//! therefore leaves a reserve for each group, and a small read that fits it needs no admission.

use super::Stream;
use super::group::Group;
use super::history::History;
use super::options::{AddOptions, Idempotency};
use super::producers::Producers;
use crate::encoding::log::{Fields, size_of_fields};
use crate::stream_id::StreamId;

/// A pending entry, in the group's list and in its consumer's.
const PENDING_BYTES: usize = 66;
/// A pending entry, in the index by idle time.
const INDEX_BYTES: usize = 33;
/// A consumer, besides its name.
const CONSUMER_BYTES: usize = 200;
/// An idempotency key and its producer, besides their names.
const PRODUCER_BYTES: usize = 300;
/// One more chunk in each of a pending list's maps.
const CHUNK_BYTES: usize = 6 << 10;

/// A stream with more groups has no reserve for each, since that would crowd out its entries.
const RESERVED_GROUPS: usize = 64;
const RESERVED_ENTRIES: usize = 16;
const RESERVED_CONSUMERS: usize = 4;
const RESERVED_NAME_BYTES: usize = 64;
const RESERVE_BYTES: usize = RESERVED_ENTRIES * (PENDING_BYTES + INDEX_BYTES)
    + RESERVED_CONSUMERS * (CONSUMER_BYTES + 2 * RESERVED_NAME_BYTES);

/// Up to this many unread entries are counted one by one.
const COUNTED: usize = 1024;

/// What a call would add to a group.
#[derive(Clone, Copy, Default)]
pub(crate) struct Addition<'a> {
    /// Who makes the call, and is created if need be.
    pub(crate) consumer: Option<&'a [u8]>,
    /// How many entries become pending.
    pub(crate) entries: usize,
    /// Whether it needs the index by idle time, which is built at first use.
    pub(crate) needs_index: bool,
}

fn reserve(groups: usize) -> usize {
    groups.min(RESERVED_GROUPS) * RESERVE_BYTES
}

impl Stream {
    /// What [`Stream::add`] may add. `groups` is the number of the stream's groups.
    #[inline]
    pub(crate) fn growth_by_entry(
        fields: &Fields<'_>,
        options: &AddOptions<'_>,
        groups: usize,
    ) -> usize {
        let idempotency = options.idempotency.map_or(0, |idempotency| match idempotency {
            Idempotency::Key { producer, key } => Self::growth_by_record(producer, key),
            Idempotency::Content { producer } => PRODUCER_BYTES + producer.len(),
        });
        size_of_fields(fields) + 2 * fields.len() + 8 + idempotency + reserve(groups)
    }

    /// What [`Stream::record`] may add.
    #[inline]
    pub(crate) fn growth_by_record(producer: &[u8], key: &[u8]) -> usize {
        PRODUCER_BYTES + producer.len() + 2 * key.len()
    }

    /// What one more group adds to a stream that has `groups`.
    pub(crate) fn growth_by_group(name: &[u8], groups: usize) -> usize {
        size_of::<Group>() + name.len() + reserve(groups + 1)
    }

    /// What setting the limits on idempotency adds.
    pub(crate) fn growth_by_limits(&self) -> usize {
        if self.producers.is_some() { 0 } else { size_of::<Producers>() }
    }
}

impl Group {
    /// About how many entries a read of up to `count` would deliver.
    pub(crate) fn unread(&self, history: &History, count: usize) -> usize {
        let after = self.cursor.last_id.next().map(|from| history.log.ascend(from));
        let mut unread = after.into_iter().flatten().take(count.min(COUNTED)).count();
        if unread == COUNTED {
            let lag = history.lag(self.cursor).and_then(|lag| usize::try_from(lag).ok());
            unread = lag.unwrap_or(usize::MAX).clamp(COUNTED, history.log.len());
        }
        count.min(unread + self.returned.len())
    }

    /// How many of `ids` a forced claim or release would make pending.
    pub(crate) fn not_pending(&self, history: &History, ids: &[StreamId]) -> usize {
        let is_new = |&&id: &&_| self.pending.get(id).is_none() && history.log.get(id).is_some();
        ids.iter().filter(is_new).count()
    }

    pub(crate) fn growth(&self, addition: Addition<'_>) -> usize {
        let list = &self.pending;
        let indexed = match (list.has_index(), addition.needs_index) {
            (true, _) => addition.entries,
            (false, true) => addition.entries + list.len(),
            (false, false) => 0,
        };
        let consumer =
            self.new_consumer(addition).map_or(0, |name| CONSUMER_BYTES + 2 * name.len());
        match addition.entries * PENDING_BYTES + indexed * INDEX_BYTES + consumer {
            0 => 0,
            // The maps grow in steps: by a chunk, and by doubling the list of their chunks.
            bytes => bytes + list.heap_bytes().min(CHUNK_BYTES) + list.heap_bytes() / 32,
        }
    }

    /// How many of the addition's entries fit the reserve, or `None` if the call cannot be made
    /// within it. `groups` is the number of the stream's groups.
    pub(crate) fn reserved(&self, addition: Addition<'_>, groups: usize) -> Option<usize> {
        if groups > RESERVED_GROUPS {
            return None;
        }
        let list = &self.pending;
        let room = RESERVED_ENTRIES.saturating_sub(list.len());
        let fits = |name: &[u8]| {
            list.consumer_count() < RESERVED_CONSUMERS && name.len() <= RESERVED_NAME_BYTES
        };
        let needs_room = addition.entries > 0 || (addition.needs_index && !list.has_index());
        (self.new_consumer(addition).is_none_or(fits) && (room > 0 || !needs_room))
            .then(|| room.min(addition.entries))
    }

    fn new_consumer<'a>(&self, addition: Addition<'a>) -> Option<&'a [u8]> {
        addition.consumer.filter(|name| self.pending.find_consumer(name).is_none())
    }
}
