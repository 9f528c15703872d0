//! A stream: a log of entries, the groups that read it, and the producers that write it.
//!
//! ```text
//! Stream -- History ---- the entries, the last id, how many were ever added
//!        |- Groups ----- Group: a cursor, and a PendingList of consumers and their entries
//!        '- Producers -- the keys of idempotent additions
//! ```
//!
//! Unlike other collections, a stream outlives its last entry.

mod group;
mod groups;
mod growth;
mod history;
pub(crate) mod options;
mod pending;
pub(crate) mod producers;
mod put_back;
pub(crate) mod reports;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;
use std::time::Duration;

pub(crate) use self::group::{Group, Session};
use self::groups::Groups;
pub(crate) use self::growth::Addition;
#[cfg(feature = "snapshot")]
pub(crate) use self::history::Cursor;
pub(crate) use self::history::History;
use self::options::{AddOptions, Idempotency, NewId, References, Threshold, Trim};
#[cfg(feature = "snapshot")]
pub(crate) use self::pending::{MAX_DELIVERIES, Pending, PendingList};
use self::producers::Producers;
pub(crate) use self::put_back::Change;
use self::reports::{Entry, EntryRemoval, StreamInfo};
use super::{Collection, Encoding, Limits};
use crate::encoding::log::{Block, Verdict};
pub(crate) use crate::encoding::log::{Fields, Packed};
use crate::error::{Error, Result};
use crate::kind::Kind;
use crate::stream_id::StreamId;
use crate::value::Value;

/// Why a stream's last id cannot be set.
#[derive(Clone, Copy)]
pub(crate) enum BadLastId {
    BelowGivenRemoved,
    BelowRemoved,
    BelowLastEntry,
    FewerAddedThanLen,
}

impl From<BadLastId> for Error {
    fn from(reason: BadLastId) -> Self {
        Self::InvalidArgument(match reason {
            BadLastId::BelowGivenRemoved => "the last id is below the given highest removed id",
            BadLastId::BelowRemoved => "the last id is below the highest removed id",
            BadLastId::BelowLastEntry => return Self::StreamIdTooSmall,
            BadLastId::FewerAddedThanLen => "the count of added entries is below the length",
        })
    }
}

/// Why an entry cannot be given an idempotency key.
pub(crate) enum BadRecord {
    NoSuchEntry,
    KeyTaken,
}

#[derive(Clone, Default)]
pub(crate) struct Stream {
    pub(crate) history: History,
    pub(crate) groups: Groups,
    /// Absent until first needed.
    pub(crate) producers: Option<Box<Producers>>,
}

/// What a range copies each entry into.
pub(crate) trait FromPacked {
    fn from_packed(entry: Packed<'_>) -> Self;
}

impl FromPacked for Entry {
    #[inline]
    fn from_packed(entry: Packed<'_>) -> Self {
        entry.into()
    }
}

impl Collection for Box<Stream> {
    const KIND: Kind = Kind::Stream;

    type View<'a> = &'a Stream;

    fn empty(_: Box<[u8]>) -> Self {
        Self::default()
    }

    #[inline]
    fn view(&self) -> &Stream {
        self
    }

    fn encoding(_: &Stream) -> Encoding {
        Encoding::Stream
    }

    #[inline]
    fn should_delete_key(&self) -> bool {
        false
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        size_of::<Stream>() + Stream::heap_bytes(self)
    }
}

/// What [`Stream::add`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Added {
    New { id: StreamId, trimmed: usize },
    Duplicate(StreamId),
}

impl AddOptions<'_> {
    /// Refuses what no stream would take, so that none is created for it.
    #[inline]
    pub(crate) fn check(&self, fields: &Fields<'_>) -> Result<()> {
        let invalid = match self.idempotency {
            _ if fields.is_empty() => "a stream entry needs at least one field",
            None if self.id == NewId::Exact(StreamId::MIN) => return Err(Error::StreamIdTooSmall),
            None => return Ok(()),
            Some(_) if self.id != NewId::Auto => "an idempotent entry takes its id from the clock",
            Some(
                Idempotency::Key { producer: [], .. }
                | Idempotency::Key { key: [], .. }
                | Idempotency::Content { producer: [] },
            ) => "a producer or its key is empty",
            Some(_) => return Ok(()),
        };
        Err(Error::InvalidArgument(invalid))
    }
}

impl Stream {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.history.log.len()
    }

    /// The bytes that the stream has allocated. O(1).
    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        self.history.log.heap_bytes()
            + self.groups.heap_bytes()
            + self.producers.as_deref().map_or(0, Producers::heap_bytes)
    }

    /// Adds an entry that [`AddOptions::check`] has passed.
    #[inline]
    pub(crate) fn add(
        &mut self,
        fields: &Fields<'_>,
        options: &AddOptions<'_>,
        limits: &Limits,
        now_ms: i64,
    ) -> Result<Added> {
        let mut key = None;
        if let Some(idempotency) = options.idempotency {
            let (producer, key) = key.insert(idempotency.resolve(fields));
            if let Some(producers) = &mut self.producers
                && let Some(id) = producers.recall(producer, key, now_ms)
            {
                producers.duplicates = producers.duplicates.wrapping_add(1);
                return Ok(Added::Duplicate(id));
            }
        }
        let id = self.history.next_id(options.id, now_ms)?;
        self.history.push(id, fields, limits.stream_block_entries);
        if let Some((producer, key)) = key {
            self.record(producer, key, id, now_ms);
        }
        if let Some(producers) = &mut self.producers {
            producers.sweep(now_ms);
        }
        Ok(Added::New { id, trimmed: options.trim.map_or(0, |trim| self.trim(trim, limits)) })
    }

    /// Whether an entry has yet to be remembered under a producer's key.
    pub(crate) fn lacks_record(
        &self,
        (producer, key): (&[u8], &[u8]),
        id: StreamId,
        now_ms: i64,
    ) -> Result<bool, BadRecord> {
        self.history.log.get(id).ok_or(BadRecord::NoSuchEntry)?;
        match self.producers.as_ref().and_then(|all| all.recall(producer, key, now_ms)) {
            Some(other) if other != id => Err(BadRecord::KeyTaken),
            known => Ok(known.is_none()),
        }
    }

    /// Remembers an entry under a key that [`Producers::recall`] does not know.
    pub(crate) fn record(&mut self, producer: &[u8], key: Value, id: StreamId, now_ms: i64) {
        let producers = self.producers.get_or_insert_default();
        if id.ms >= producers.horizon_ms(now_ms) {
            producers.record(producer, key, id, now_ms);
        }
        producers.added = producers.added.wrapping_add(1);
    }

    pub(crate) fn range<R: FromPacked>(
        &self,
        ids: RangeInclusive<StreamId>,
        count: usize,
    ) -> Vec<R> {
        let entries = self.history.log.ascend(*ids.start());
        self.collect(entries.take_while(|entry| entry.id <= *ids.end()), count)
    }

    pub(crate) fn rev_range<R: FromPacked>(
        &self,
        ids: RangeInclusive<StreamId>,
        count: usize,
    ) -> Vec<R> {
        let entries = self.history.log.descend(*ids.end());
        self.collect(entries.take_while(|entry| entry.id >= *ids.start()), count)
    }

    #[inline]
    fn collect<'a, R: FromPacked>(
        &self,
        entries: impl Iterator<Item = Packed<'a>>,
        count: usize,
    ) -> Vec<R> {
        let mut entries = entries.take(count).peekable();
        let room = entries.peek().map_or(0, |_| count.min(self.len()).min(128));
        let mut collected = Vec::with_capacity(room);
        for entry in entries {
            collected.push(R::from_packed(entry));
        }
        collected
    }

    pub(crate) fn remove(&mut self, id: StreamId, references: References) -> EntryRemoval {
        // Redis: an id that a group has yet to reach is needed, even if no entry has it.
        if !self.groups.prepare_removal(id, references) {
            EntryRemoval::Needed
        } else if self.history.remove(id) {
            EntryRemoval::Removed
        } else {
            EntryRemoval::Missing
        }
    }

    /// Acknowledges an entry for a group, and removes it if it was pending there.
    pub(crate) fn ack_and_remove(
        &mut self,
        group: &[u8],
        id: StreamId,
        references: References,
    ) -> Result<EntryRemoval> {
        if !self.groups.edit(group, |group| group.ack(id))? {
            return Ok(EntryRemoval::Missing);
        }
        Ok(match self.remove(id, references) {
            EntryRemoval::Needed => EntryRemoval::Needed,
            EntryRemoval::Removed | EntryRemoval::Missing => EntryRemoval::Removed,
        })
    }

    /// Returns how many entries were removed.
    pub(crate) fn trim(&mut self, trim: Trim, limits: &Limits) -> usize {
        let Trim { threshold, references, .. } = trim;
        let limit = trim.approximate.then(|| match (trim.limit, limits.stream_block_entries) {
            (Some(limit), _) => limit,
            (None, 0) => 10_000,
            (None, entries) => 100 * entries.min(10_000),
        });
        let Self { history: History { log, .. }, groups, .. } = self;
        // Whether the entries up to `id` are all past the threshold, if `left` would remain.
        let is_excess = |id: StreamId, left: usize| match threshold {
            Threshold::MaxLen(len) => left >= len,
            Threshold::MinId(min) => id < min,
        };
        let before = log.len();
        let outline = |block: &Block| (block.base(), block.last(), block.len());
        let mut next = log.first_block().map(outline);
        while let Some((base, last, len)) = next {
            let is_short = matches!(threshold, Threshold::MaxLen(max) if log.len() <= max);
            if is_short || limit.is_some_and(|limit| before - log.len() + len > limit) {
                break;
            }
            let whole = is_excess(last, log.len() - len);
            if references == References::Keep && whole {
                log.remove_block(base);
            } else if references == References::Keep && limit.is_some() {
                break;
            } else {
                // Redis: where groups matter, even an approximate trim goes entry by entry.
                let mut left = log.len();
                let removed = log.sift(base, |id| {
                    if !is_excess(id, left - 1) {
                        Verdict::Stop
                    } else if groups.prepare_removal(id, references) {
                        left -= 1;
                        Verdict::Remove
                    } else {
                        Verdict::Keep
                    }
                });
                // Redis: the block that holds the threshold is the last one tried, and stays even
                // if it is empty now.
                if !whole {
                    break;
                } else if removed == len {
                    log.remove_block(base);
                } else if base > groups.read_by_all() {
                    break;
                }
            }
            next = log.block_after(base).map(outline);
        }
        before - log.len()
    }

    /// Sets the last id, and those of the counts that are given.
    pub(crate) fn set_last_id(
        &mut self,
        id: StreamId,
        entries_added: Option<u64>,
        max_removed_id: Option<StreamId>,
    ) -> Result<(), BadLastId> {
        let history = &mut self.history;
        if max_removed_id.is_some_and(|removed| id < removed) {
            return Err(BadLastId::BelowGivenRemoved);
        } else if id < history.max_removed_id {
            return Err(BadLastId::BelowRemoved);
        } else if history.log.last().is_some_and(|last| id < last.id) {
            return Err(BadLastId::BelowLastEntry);
        } else if entries_added.is_some_and(|added| added < history.log.len() as u64) {
            return Err(BadLastId::FewerAddedThanLen);
        }
        history.last_id = id;
        history.entries_added = entries_added.unwrap_or(history.entries_added);
        // Redis: `0-0` leaves the highest removed id as it is.
        if let Some(removed) = max_removed_id.filter(|removed| *removed != StreamId::MIN) {
            history.max_removed_id = removed;
        }
        Ok(())
    }

    pub(crate) fn info(&self, now_ms: i64) -> StreamInfo {
        let history = &self.history;
        StreamInfo {
            len: self.len(),
            blocks: history.log.block_count(),
            last_id: history.last_id,
            max_removed_id: history.max_removed_id,
            entries_added: history.entries_added,
            groups: self.groups.len(),
            first: history.log.first().map(Entry::from),
            last: history.log.last().map(Entry::from),
            idempotency: self.producers.as_deref().unwrap_or(&Producers::default()).info(now_ms),
        }
    }
}

/// The bytes that a [`Value`](crate::Value) of this name has on the heap.
fn name_bytes(name: &[u8]) -> usize {
    if name.len() > 32 { name.len() + 2 * size_of::<usize>() } else { 0 }
}

/// The time from `then_ms` to `now_ms`, or zero if the clock went back.
fn elapsed(then_ms: i64, now_ms: i64) -> Duration {
    Duration::from_millis(now_ms.saturating_sub(then_ms).max(0) as u64)
}
