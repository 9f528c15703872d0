//! Undoing a group read whose caller went away before it received the entries.
//!
//! Where the group has not read on since, its cursor moves back. Otherwise the ids are kept in
//! [`Group::returned`], and the next read delivers them before any newer entry.

use super::group::Group;
use super::history::Cursor;
use super::pending::Pending;
use crate::stream_id::StreamId;

/// What a read changed in order to deliver one entry.
pub(crate) struct Change {
    pub(super) id: StreamId,
    /// Where the group stood before the entry, unless it was claimed from another delivery.
    pub(super) cursor: Option<Cursor>,
    pub(super) before: Option<Pending>,
    pub(super) after: Option<Pending>,
}

impl Group {
    /// Undoes a read by `consumer`, except for entries that were acknowledged or claimed since.
    pub(crate) fn put_back(&mut self, consumer: &[u8], changes: &[Change]) {
        // Removing a consumer forgets its pending entries, but these were never really its own.
        let was_removed = self.pending.find_consumer(consumer).is_none();
        for &Change { id, cursor, before, after } in changes {
            let now = self.pending.get(id);
            if now != after && !(was_removed && now.is_none()) {
                continue;
            }
            let exists = |owner| self.pending.consumer(owner).is_some();
            match before.filter(|before| before.owner.is_none_or(exists)) {
                Some(before) => self.pending.set(id, before),
                None => _ = self.pending.remove(id),
            }
            if let Some(cursor) = cursor.filter(|_| id <= self.cursor.last_id) {
                self.returned.insert(id, cursor);
            }
        }
        while let Some(before) = self.returned.remove(&self.cursor.last_id) {
            self.cursor = before;
        }
    }
}

/// RDB has no place for returned entries. There they are pending for this consumer, with no
/// deliveries and idle since 1970, so that on a server any other consumer can claim them.
#[cfg(feature = "snapshot")]
const PLACEHOLDER: &[u8] = b"keyloft:undelivered";

#[cfg(feature = "snapshot")]
impl Group {
    /// The pending list as a snapshot has it.
    pub(crate) fn pending_to_save(&self) -> std::borrow::Cow<'_, super::PendingList> {
        let mut list = std::borrow::Cow::Borrowed(&self.pending);
        for &(id, _) in self.returned.iter().filter(|(id, _)| self.pending.get(*id).is_none()) {
            let list = list.to_mut();
            let owner = Some(list.see(PLACEHOLDER, 0));
            list.set(id, Pending { owner, delivered_ms: 0, deliveries: 0 });
        }
        list
    }

    /// The reverse of [`Group::pending_to_save`], for a group that was just loaded.
    pub(crate) fn recover_returned(&mut self) {
        let Some(placeholder) = self.pending.find_consumer(PLACEHOLDER) else { return };
        let ids: Vec<_> = placeholder.ids_from(StreamId::MIN).collect();
        let is_undelivered = |&id| self.pending.get(id).is_some_and(|it| it.deliveries == 0);
        if placeholder.seen_ms != 0 || !ids.iter().all(is_undelivered) {
            return;
        }
        self.pending.remove_consumer(PLACEHOLDER);
        for id in ids.into_iter().filter(|id| *id <= self.cursor.last_id) {
            if let Some(last_id) = id.previous() {
                self.returned.insert(id, Cursor { last_id, entries_read: None });
            }
        }
    }
}
