//! Writing and removing a key's entry in its table.

use super::{NewDeadline, Slot, stamp};
use crate::bytes;
use crate::encoding::table::{Meta, Payload, Position};
use crate::keyspace::event::Event;
use crate::keyspace::marks;
use crate::object::{Form, Object, Stored};

impl Slot<'_> {
    /// Creates or rewrites the entry.
    #[inline(always)]
    pub(super) fn write(&mut self, form: Form, bytes: &[u8], deadline: NewDeadline) {
        self.remark_if_new();
        self.write_quietly(form, bytes, deadline);
    }

    /// Like [`Slot::write`], for a value that is spilled.
    pub(super) fn write_object(&mut self, form: Form, object: Object, deadline: NewDeadline) {
        self.remark_if_new();
        self.write_spilled(form, object, deadline);
    }

    #[inline(always)]
    fn remark_if_new(&mut self) {
        if !self.exists() && self.is_observed() {
            self.shard.observers.remark(self.key, Event::NEW);
        }
    }

    /// Like [`Slot::write`], but observers are not told of a new key.
    #[inline(always)]
    pub(super) fn write_quietly(&mut self, form: Form, bytes: &[u8], deadline: NewDeadline) {
        match self.at {
            Some(at) => {
                if !self.overwrite(at, form, bytes, deadline) {
                    self.aside(|slot| slot.rewrite_inline(form, bytes, deadline));
                }
            }
            None if self.is_quiet => self.create_inline(form, bytes, deadline),
            None => self.aside(|slot| slot.create_inline_apart(form, bytes, deadline)),
        }
    }

    /// Puts one inline value in the place of another, if that is all there is to do.
    #[inline(always)]
    fn overwrite(&mut self, at: Position, form: Form, value: &[u8], deadline: NewDeadline) -> bool {
        let table = &mut self.database().table;
        let entry = table.entry_mut(at);
        let old = entry.as_entry();
        let same_shape = match deadline {
            NewDeadline::Keep => true,
            NewDeadline::Never => old.deadline_ms().is_none(),
            NewDeadline::At(_) => old.deadline_ms().is_some(),
        };
        let (is_settled, same_form) = (marks::is_settled(old.marks()), old.form() == form as u8);
        let at = match entry.inline() {
            Some(_) if !same_shape || !is_settled => return false,
            Some(old) if same_form && old.len() == value.len() => {
                bytes::copy(old, value);
                at
            }
            Some(_) => match table.replace_inline(at, form as u8, value) {
                Some(at) => at,
                None => return false,
            },
            None => return false,
        };
        if let NewDeadline::At(deadline_ms) = deadline {
            table.move_deadline(at, deadline_ms);
            self.shard.want_sampler();
        }
        self.at = Some(at);
        true
    }

    #[inline(never)]
    fn create_inline_apart(&mut self, form: Form, bytes: &[u8], deadline: NewDeadline) {
        self.create_inline(form, bytes, deadline);
    }

    #[inline(always)]
    fn create_inline(&mut self, form: Form, bytes: &[u8], deadline: NewDeadline) {
        self.make_database();
        let (key, meta) = (self.key, self.meta(form, None, deadline));
        self.at = Some(self.database().table.insert_inline(key.hash, key.name, meta, bytes));
        if meta.deadline_ms.is_some() {
            self.shard.want_sampler();
        }
    }

    #[inline(never)]
    fn rewrite_inline(&mut self, form: Form, bytes: &[u8], deadline: NewDeadline) {
        assert!(self.exists());
        self.write_entry(form, Payload::Inline(bytes), deadline);
    }

    #[inline(never)]
    pub(super) fn write_spilled(&mut self, form: Form, object: Object, deadline: NewDeadline) {
        self.write_entry(form, Payload::Spilled(object), deadline);
    }

    /// What the key's entry records once it has been written.
    #[inline(always)]
    fn meta(&self, form: Form, old: Option<Stored<'_>>, deadline: NewDeadline) -> Meta {
        let deadline_ms = match deadline {
            NewDeadline::Keep => old.and_then(Stored::deadline_ms),
            NewDeadline::Never => None,
            NewDeadline::At(deadline_ms) => Some(deadline_ms),
        };
        let stamp = (!self.is_quiet && self.shard.tracks_idle_time).then(|| stamp(self.now));
        let marks = match old {
            Some(Stored(entry)) => marks::used(entry.marks()) & !marks::EXPIRING_FIELDS,
            None if self.is_bounded() => stamp.map_or(0, |_| marks::STAMPED),
            None => stamp.map_or(0, |_| marks::STAMPED) | marks::USES,
        };
        Meta { form: form as u8, marks, deadline_ms, stamp }
    }

    #[inline(always)]
    fn write_entry(&mut self, form: Form, value: Payload<'_, Object>, deadline: NewDeadline) {
        self.make_database();
        let (key, meta) = (self.key, self.meta(form, self.stored(), deadline));
        let (at, database) = (self.at, self.database());
        let mut fields_due_ms = None;
        if let Payload::Spilled(object) = &value {
            database.object_bytes += object.heap_bytes();
            fields_due_ms = object.next_due_ms();
        }
        self.at = Some(match at {
            None => database.table.insert(key.hash, key.name, meta, value),
            Some(at) => {
                let (at, old) = database.table.replace(at, key.hash, key.name, meta, value);
                if let Some(old) = old {
                    database.object_bytes -= old.heap_bytes();
                }
                at
            }
        });
        if meta.deadline_ms.is_some() {
            self.shard.want_sampler();
        }
        if fields_due_ms.is_some() {
            self.expect_fields_due(fields_due_ms);
        }
    }

    /// Removes the entry, and returns its value if that was spilled.
    #[inline(always)]
    pub(super) fn remove(&mut self) -> Option<Object> {
        let (at, hash) = (self.at.take()?, self.key.hash);
        let database = self.database();
        let object = database.table.remove(at, hash)?;
        database.object_bytes -= object.heap_bytes();
        Some(object)
    }
}
