//! What a stream gives back.

use std::time::{Duration, SystemTime};

use crate::encoding::log::Packed;
use crate::stream_id::StreamId;
use crate::value::Value;

/// An entry of a stream, whose values are of the type `T`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry<T = Value> {
    /// Its place in the stream.
    pub id: StreamId,
    /// Names and values, in the order given; a name may repeat. Every entry has at least one, so
    /// this is empty only for a pending entry that was removed, or when only ids were asked for.
    pub fields: Vec<(Value, T)>,
}

impl<T> Entry<T> {
    /// Returns the value of the first field with this name. Takes O(fields) time.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let weather = store.stream("weather");
    /// weather.add([("city", "Oslo"), ("sky", "clear")])?;
    /// assert_eq!(weather.range(.., 1)?[0].get("sky").unwrap(), "clear");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[must_use]
    pub fn get(&self, name: impl AsRef<[u8]>) -> Option<&T> {
        self.fields.iter().find(|(other, _)| *other == name).map(|(_, value)| value)
    }

    pub(super) fn bare(id: StreamId) -> Self {
        Self { id, fields: Vec::new() }
    }
}

impl From<Packed<'_>> for Entry {
    #[inline]
    fn from(packed: Packed<'_>) -> Self {
        Self { id: packed.id, fields: packed.to_fields() }
    }
}

/// An entry as a group hands it to a consumer. It derefs to the [`Entry`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delivery<T = Value> {
    /// The entry.
    pub entry: Entry<T>,
    /// How long it had been pending: zero if it is new, and the time since 1970 if it was released.
    pub idle: Duration,
    /// How often it had been delivered before.
    pub earlier_deliveries: u64,
}

impl<T> std::ops::Deref for Delivery<T> {
    type Target = Entry<T>;

    fn deref(&self) -> &Entry<T> {
        &self.entry
    }
}

/// What became of an entry that was to be removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryRemoval {
    /// It is gone.
    Removed,
    /// There was no such entry, or it was not pending.
    Missing,
    /// It stays, because a group has yet to read or acknowledge it.
    Needed,
}

/// One step of a scan that claims a group's pending entries.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Claimed<T = Value> {
    /// Where the next step starts, or `None` at the end of the list.
    pub next: Option<StreamId>,
    /// The entries that were taken over.
    pub entries: Vec<Entry<T>>,
    /// The ids that left the list because their entries had been removed.
    pub removed: Vec<StreamId>,
}

impl Default for Claimed {
    fn default() -> Self {
        Self { next: None, entries: Vec::new(), removed: Vec::new() }
    }
}

/// An entry that was delivered and not yet acknowledged.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingEntry {
    /// The entry's id.
    pub id: StreamId,
    /// Who has it, or `None` if it was released.
    pub consumer: Option<Value>,
    /// When it was last delivered, or the Unix epoch if it was released.
    pub delivered_at: SystemTime,
    /// The same, which not every platform's `SystemTime` can hold.
    pub(crate) delivered_ms: i64,
    /// How long ago that was.
    pub idle: Duration,
    /// How often it has been delivered.
    pub deliveries: u64,
}

/// A group's pending entries in brief.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingSummary {
    /// How many there are.
    pub len: usize,
    /// The lowest and the highest id, if there are any.
    pub bounds: Option<(StreamId, StreamId)>,
    /// The consumers that have any, by name, with how many.
    pub consumers: Vec<(Value, usize)>,
}

/// The state of a stream.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamInfo {
    /// The number of entries.
    pub len: usize,
    /// The number of blocks that hold them.
    pub blocks: usize,
    /// The last id given out, even if its entry is gone.
    pub last_id: StreamId,
    /// The highest id that was removed other than by trimming, or `0-0`.
    pub max_removed_id: StreamId,
    /// How many entries were ever added.
    pub entries_added: u64,
    /// The number of consumer groups.
    pub groups: usize,
    /// The oldest entry.
    pub first: Option<Entry>,
    /// The newest entry.
    pub last: Option<Entry>,
    /// What the stream remembers of idempotent additions.
    pub idempotency: IdempotencyInfo,
}

/// What a stream remembers of idempotent additions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct IdempotencyInfo {
    /// How long a key is remembered.
    pub window: Duration,
    /// How many keys of each producer are remembered.
    pub max_keys: usize,
    /// The producers that have keys now.
    pub producers: usize,
    /// The keys remembered now.
    pub keys: usize,
    /// How many idempotent additions ever made an entry.
    pub added: u64,
    /// How many were repeats.
    pub duplicates: u64,
}

/// The state of a consumer group.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupInfo {
    /// Its name.
    pub name: Value,
    /// The number of consumers.
    pub consumers: usize,
    /// The number of pending entries.
    pub pending: usize,
    /// How many of those were released, and have no consumer.
    pub released: usize,
    /// The id after which new entries are delivered.
    pub last_delivered_id: StreamId,
    /// How many entries the group has passed, if that is known.
    pub entries_read: Option<u64>,
    /// How many are still to be delivered, unless removals or a jump make that unknown. It is
    /// negative only if the stream's or the group's count was set to a wrong value.
    pub lag: Option<i64>,
}

/// The state of a consumer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConsumerInfo {
    /// Its name.
    pub name: Value,
    /// The number of its pending entries.
    pub pending: usize,
    /// When it last tried to read or claim.
    pub seen_at: SystemTime,
    /// How long ago that was.
    pub idle: Duration,
    /// When an entry last became pending for it, if ever.
    pub active_at: Option<SystemTime>,
    /// How long ago that was.
    pub inactive: Option<Duration>,
    /// `seen_at` and `active_at`, which not every platform's `SystemTime` can hold.
    pub(crate) seen_ms: i64,
    pub(crate) active_ms: Option<i64>,
}
