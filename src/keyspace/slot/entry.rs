//! Writing and removing a key's entry in its table.

use super::{NewDeadline, Slot, stamp};
use crate::bytes;
use crate::encoding::table::{Meta, Payload, Position};
use crate::hint::cold_path;
use crate::keyspace::database::marks;
use crate::keyspace::notify::{Event, Free};
use crate::object::{Form, Object, Stored};

impl Slot<'_> {
    /// Creates or rewrites the entry.
    pub(super) fn write(&mut self, form: Form, bytes: &[u8], deadline: NewDeadline) {
        self.notify_if_new();
        self.write_unannounced(form, bytes, deadline);
    }

    /// Like [`Slot::write`], for a value that is spilled.
    pub(super) fn write_object(&mut self, form: Form, object: Object, deadline: NewDeadline) {
        self.notify_if_new();
        self.write_spilled(form, object, deadline);
    }

    #[inline]
    pub(super) fn notify_if_new(&mut self) {
        if !self.exists() && self.is_observed() {
            self.shard.observers.notify(self.key, Event::NEW);
        }
    }

    /// Like [`Slot::write`], but observers are not told of a new key.
    #[inline(always)]
    pub(super) fn write_unannounced(&mut self, form: Form, bytes: &[u8], deadline: NewDeadline) {
        let Some(at) = self.at else { return self.create_inline(form, bytes, deadline) };
        if !self.overwrite(at, form, bytes, deadline) {
            self.write_entry(form, Payload::Inline(bytes), deadline);
        }
    }

    /// Puts one inline value in the place of another, if that is all there is to do.
    #[inline(always)]
    fn overwrite(&mut self, at: Position, form: Form, value: &[u8], deadline: NewDeadline) -> bool {
        let database = self.database();
        let entry = database.entry_mut(at);
        let old = entry.as_entry();
        let same_shape = match deadline {
            NewDeadline::Keep => true,
            NewDeadline::Never => !old.has_deadline(),
            NewDeadline::At(_) => old.has_deadline(),
        };
        let (is_settled, same_form) = (marks::is_settled(old.marks()), old.form() == form as u8);
        let at = match entry.inline() {
            Some(_) if !same_shape => return false,
            Some(old) if same_form && old.len() == value.len() => {
                bytes::copy(old, value);
                at
            }
            Some(_) => match database.replace_inline(at, form as u8, value) {
                Some(at) => at,
                None => return false,
            },
            None => return false,
        };
        if let NewDeadline::At(deadline_ms) = deadline {
            database.move_deadline(at, deadline_ms);
            self.shard.note_deadline(deadline_ms);
        }
        self.at = Some(at);
        if !is_settled {
            cold_path();
            self.touch();
        }
        true
    }

    #[inline(never)]
    fn create_inline(&mut self, form: Form, bytes: &[u8], deadline: NewDeadline) {
        self.prepare_entry();
        let (key, meta) = (*self.key, self.meta(form, None, deadline));
        self.at = Some(self.database().insert_inline(key, meta, bytes));
        if let Some(deadline_ms) = meta.deadline_ms {
            self.shard.note_deadline(deadline_ms);
        }
    }

    pub(super) fn write_spilled(&mut self, form: Form, object: Object, deadline: NewDeadline) {
        self.write_entry(form, Payload::Spilled(object), deadline);
    }

    /// What the key's entry records once it has been written.
    #[inline]
    fn meta(&self, form: Form, old: Option<Stored<'_>>, deadline: NewDeadline) -> Meta {
        let deadline_ms = match deadline {
            NewDeadline::Keep => old.and_then(Stored::deadline_ms),
            NewDeadline::Never => None,
            NewDeadline::At(deadline_ms) => Some(deadline_ms),
        };
        let stamp = self.shard.tracks_idle_time.then(|| stamp(self.now));
        let marks = match old {
            Some(Stored(entry)) => marks::used(entry.marks()) & !marks::EXPIRING_FIELDS,
            None if self.is_bounded() => stamp.map_or(0, |_| marks::STAMPED),
            None => stamp.map_or(0, |_| marks::STAMPED) | marks::USES,
        };
        Meta { form: form as u8, marks, deadline_ms, stamp }
    }

    fn write_entry(&mut self, form: Form, value: Payload<'_, Object>, deadline: NewDeadline) {
        self.prepare_entry();
        let (at, key, meta) = (self.at, *self.key, self.meta(form, self.stored(), deadline));
        let fields_due_ms = match &value {
            Payload::Spilled(object) => object.next_due_ms(),
            Payload::Inline(_) => None,
        };
        let (at, old) = self.database().write(at, key, meta, value);
        self.at = Some(at);
        if let Some(old) = old {
            self.shard.free(old, Free::Now);
        }
        if let Some(deadline_ms) = meta.deadline_ms {
            self.shard.note_deadline(deadline_ms);
        }
        if fields_due_ms.is_some() {
            self.expect_fields_due(fields_due_ms);
        }
    }

    /// Removes the entry, and returns its value if that was spilled.
    #[inline(always)]
    pub(super) fn remove(&mut self) -> Option<Object> {
        let (at, hash) = (self.at.take()?, self.key.hash);
        if self.is_observed() {
            self.shard.captures.note_removed(self.key);
        }
        self.database().remove(at, hash)
    }
}
