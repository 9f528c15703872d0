//! The running totals of a database, and the ways to edit a value that keep them right.

use std::ops::{Deref, DerefMut};

use super::usage::Usage;
use crate::encoding::table::{Entry, EntryMut, Payload, PayloadMut};
use crate::kind::Kind;
use crate::object::{Object, Stored, Variant};

/// The least that an entry with a deadline takes besides its key and value.
const EXPIRING_ENTRY_BYTES: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Totals {
    /// What the table's spilled values own.
    object_bytes: usize,
    /// The keys that have deadlines.
    expiring: Usage,
}

/// What one entry adds to the totals.
#[derive(Clone, Copy)]
pub(super) struct Part(Totals);

impl Part {
    #[inline]
    pub(super) fn new(
        key: &[u8],
        value: &Payload<'_, impl Deref<Target = Object>>,
        expires: bool,
    ) -> Self {
        let (value_bytes, object_bytes) = match value {
            Payload::Inline(bytes) => (bytes.len(), 0),
            Payload::Spilled(object) => (object.heap_bytes(), object.heap_bytes()),
        };
        let bytes = EXPIRING_ENTRY_BYTES + key.len() + value_bytes;
        let expiring = if expires { Usage { keys: 1, bytes } } else { Usage::default() };
        Self(Totals { object_bytes, expiring })
    }

    pub(super) fn of(entry: Entry<'_, Object>) -> Self {
        Self::new(entry.key(), &entry.payload(), entry.has_deadline())
    }
}

/// What a key adds to the usage of those with deadlines.
pub(in crate::keyspace) fn expiring_usage(stored: Stored<'_>) -> Usage {
    Part::of(stored.0).0.expiring
}

impl Totals {
    #[inline]
    pub(super) fn object_bytes(&self) -> usize {
        self.object_bytes
    }

    #[inline]
    pub(super) fn expiring(&self) -> Usage {
        self.expiring
    }

    #[inline]
    pub(super) fn add(&mut self, Part(part): Part) {
        self.object_bytes += part.object_bytes;
        self.expiring.keys += part.expiring.keys;
        self.expiring.bytes += part.expiring.bytes;
    }

    #[inline]
    pub(super) fn subtract(&mut self, Part(part): Part) {
        self.object_bytes -= part.object_bytes;
        self.expiring.keys -= part.expiring.keys;
        self.expiring.bytes -= part.expiring.bytes;
    }
}

/// An entry, for changes that leave it where it is.
pub(in crate::keyspace) struct Editable<'a> {
    entry: EntryMut<'a, Object>,
    totals: &'a mut Totals,
}

/// The value of an [`Editable`].
pub(in crate::keyspace) enum EditableValue<'a> {
    Inline(&'a mut [u8]),
    Spilled(Spilled<'a>),
}

/// A spilled value that has not been lent out yet.
pub(in crate::keyspace) struct Spilled<'a> {
    object: &'a mut Object,
    totals: &'a mut Totals,
    expires: bool,
}

/// A value on loan. When the loan ends, the totals follow what became of its size.
pub(in crate::keyspace) struct Counted<'a, T: HeapBytes> {
    value: &'a mut T,
    old_bytes: usize,
    totals: &'a mut Totals,
    expires: bool,
}

pub(in crate::keyspace) trait HeapBytes {
    fn bytes(&self) -> usize;
}

impl HeapBytes for Object {
    fn bytes(&self) -> usize {
        self.heap_bytes()
    }
}

impl<C: Variant> HeapBytes for C {
    #[inline]
    fn bytes(&self) -> usize {
        self.heap_bytes()
    }
}

impl<'a> Editable<'a> {
    #[inline]
    pub(super) fn new(entry: EntryMut<'a, Object>, totals: &'a mut Totals) -> Self {
        Self { entry, totals }
    }

    #[inline]
    pub(in crate::keyspace) fn as_entry(&self) -> Entry<'_, Object> {
        self.entry.as_entry()
    }

    #[inline]
    pub(in crate::keyspace) fn into_entry(self) -> Entry<'a, Object> {
        self.entry.into_entry()
    }

    #[inline]
    pub(in crate::keyspace) fn set_marks(&mut self, marks: u8) {
        self.entry.set_marks(marks);
    }

    #[inline]
    pub(in crate::keyspace) fn set_stamp(&mut self, stamp: u32) {
        self.entry.set_stamp(stamp);
    }

    /// Replaces the entry's deadline. The caller tells the table if the new one is earlier.
    #[inline]
    pub(in crate::keyspace) fn overwrite_deadline(&mut self, deadline_ms: i64) {
        self.entry.overwrite_deadline(deadline_ms);
    }

    #[inline]
    pub(in crate::keyspace) fn inline(self) -> Option<&'a mut [u8]> {
        self.entry.inline()
    }

    #[inline(always)]
    pub(in crate::keyspace) fn value(self) -> EditableValue<'a> {
        let (expires, totals) = (self.entry.as_entry().has_deadline(), self.totals);
        match self.entry.payload() {
            PayloadMut::Inline(bytes) => EditableValue::Inline(bytes),
            PayloadMut::Spilled(object) => {
                EditableValue::Spilled(Spilled { object, totals, expires })
            }
        }
    }

    #[inline]
    pub(in crate::keyspace) fn spilled(self) -> Option<Spilled<'a>> {
        match self.value() {
            EditableValue::Inline(_) => None,
            EditableValue::Spilled(spilled) => Some(spilled),
        }
    }
}

impl<'a> Spilled<'a> {
    #[inline]
    pub(in crate::keyspace) fn object(self) -> Counted<'a, Object> {
        Counted::new(self.object, self.totals, self.expires)
    }

    /// Fails with the kind that the value is instead.
    #[inline(always)]
    pub(in crate::keyspace) fn collection<C: Variant>(self) -> Result<Counted<'a, C>, Kind> {
        Ok(Counted::new(C::of_mut(self.object)?, self.totals, self.expires))
    }

    /// The collection, for an edit that neither allocates nor frees.
    #[inline]
    pub(in crate::keyspace) fn collection_in_place<C: Variant>(self) -> Option<&'a mut C> {
        C::of_mut(self.object).ok()
    }

    /// The bytes of a string that has been edited before.
    #[inline]
    pub(in crate::keyspace) fn buffer(self) -> Option<&'a mut [u8]> {
        if let Object::Buffer(bytes) = self.object { Some(bytes) } else { None }
    }
}

impl<'a, T: HeapBytes> Counted<'a, T> {
    #[inline]
    fn new(value: &'a mut T, totals: &'a mut Totals, expires: bool) -> Self {
        Self { old_bytes: value.bytes(), value, totals, expires }
    }
}

impl<T: HeapBytes> Deref for Counted<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value
    }
}

impl<T: HeapBytes> DerefMut for Counted<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value
    }
}

impl<T: HeapBytes> Drop for Counted<'_, T> {
    #[inline]
    fn drop(&mut self) {
        let (old, new, totals) = (self.old_bytes, self.value.bytes(), &mut *self.totals);
        if new != old {
            totals.object_bytes = totals.object_bytes - old + new;
            if self.expires {
                totals.expiring.bytes = totals.expiring.bytes - old + new;
            }
        }
    }
}
