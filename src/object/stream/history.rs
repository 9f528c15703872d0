//! A stream's entries, with the counts that tell how far behind a group is.

use super::options::{NewId, Start};
use crate::encoding::log::{Fields, Log};
use crate::error::{Error, Result};
use crate::stream_id::StreamId;

/// How far a group has read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cursor {
    pub(crate) last_id: StreamId,
    /// How many entries were ever added up to `last_id`, if that is known.
    pub(crate) entries_read: Option<u64>,
}

#[derive(Clone, Default)]
pub(crate) struct History {
    pub(crate) log: Log,
    /// No entry has a higher id.
    pub(crate) last_id: StreamId,
    /// Trimming does not move this.
    pub(crate) max_removed_id: StreamId,
    pub(crate) entries_added: u64,
}

impl History {
    #[inline]
    pub(super) fn next_id(&self, wanted: NewId, now_ms: i64) -> Result<StreamId> {
        let next = self.last_id.next().ok_or_else(|| Error::StreamExhausted)?;
        let id = match wanted {
            NewId::Auto => next.max(StreamId::new(now_ms.max(0) as u64, 0)),
            NewId::Within(ms) if ms == next.ms => next,
            NewId::Within(ms) => StreamId::new(ms, 0),
            NewId::Exact(id) => id,
        };
        if id < next { Err(Error::StreamIdTooSmall) } else { Ok(id) }
    }

    /// Adds an entry with an id above `last_id`.
    #[inline]
    pub(crate) fn push(&mut self, id: StreamId, fields: &Fields<'_>, block_entries: usize) {
        self.log.push(id, fields, block_entries);
        self.last_id = id;
        self.entries_added = self.entries_added.wrapping_add(1);
    }

    pub(super) fn remove(&mut self, id: StreamId) -> bool {
        let removed = self.log.remove(id);
        if removed {
            self.max_removed_id = self.max_removed_id.max(id);
        }
        removed
    }

    /// The id of the oldest entry, or `0-0`.
    #[inline]
    pub(crate) fn first_id(&self) -> StreamId {
        self.log.first().map_or(StreamId::MIN, |entry| entry.id)
    }

    pub(crate) fn resolve(&self, start: Start) -> StreamId {
        match start {
            Start::Beginning => StreamId::MIN,
            Start::End => self.last_id,
            Start::After(id) => id,
        }
    }

    pub(crate) fn cursor(&self, start: Start, entries_read: Option<u64>) -> Cursor {
        let entries_read = entries_read.map(|read| read.min(self.entries_added));
        Cursor { last_id: self.resolve(start), entries_read }
    }

    /// Whether an entry at or after `id` may have been removed from among the others.
    #[inline]
    fn has_gaps_from(&self, id: StreamId) -> bool {
        self.log.len() > 0 && self.max_removed_id != StreamId::MIN && id <= self.max_removed_id
    }

    /// Works out how many entries were ever added up to `id`. That is possible only at the ends.
    pub(crate) fn added_up_to(&self, id: StreamId) -> Option<u64> {
        let (added, len) = (self.entries_added, self.log.len() as u64);
        if added == 0 || (len == 0 && id <= self.last_id) {
            return Some(added);
        }
        if id != StreamId::MIN && id < self.max_removed_id {
            return None;
        }
        if id >= self.last_id {
            return (id == self.last_id).then_some(added);
        }
        let first = self.first_id();
        (self.max_removed_id < first && id <= first)
            .then(|| added.wrapping_sub(len).wrapping_add(u64::from(id == first)))
    }

    /// Moves `cursor` on to the next entry, `id`. `first` is the result of [`History::first_id`].
    #[inline]
    pub(super) fn advance(&self, cursor: &mut Cursor, id: StreamId, first: StreamId) {
        match cursor.entries_read {
            Some(read) if cursor.last_id >= first && !self.has_gaps_from(cursor.last_id) => {
                cursor.entries_read = Some(read.wrapping_add(1));
            }
            _ if self.entries_added > 0 => cursor.entries_read = self.added_up_to(id),
            _ => {}
        }
        cursor.last_id = id;
    }

    pub(super) fn lag(&self, cursor: Cursor) -> Option<i64> {
        let first = self.first_id();
        if self.entries_added == 0 || self.log.len() == 0 {
            return Some(0);
        }
        if cursor.last_id < first && self.max_removed_id < first {
            return Some(self.log.len() as i64);
        }
        let counted = cursor.entries_read.filter(|_| !self.has_gaps_from(cursor.last_id));
        let read = counted.or_else(|| self.added_up_to(cursor.last_id))?;
        Some(self.entries_added.wrapping_sub(read) as i64)
    }
}
