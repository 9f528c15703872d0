//! Writing collections.

use std::mem;

use super::{NewDeadline, Slot};
use crate::clock::Now;
use crate::encoding::table::{MAX_INLINE, Payload};
use crate::error::{Error, Result};
use crate::hint::cold_path;
use crate::keyspace::database::{EditableValue, marks};
use crate::keyspace::key::KeyId;
use crate::keyspace::notify::{Event, Observers};
use crate::keyspace::shard::Shard;
use crate::object::{Form, Owned, Rules, Variant};

/// Room for an inline collection and a typical addition to it.
const SCRATCH_BYTES: usize = 384;
/// Short of [`MAX_INLINE`], so that one element can come and go without moving its collection.
const INLINE_AGAIN: usize = 224;

/// What an edit of a collection may use, and how it says what it did.
pub(crate) struct Edit<'a> {
    pub(crate) rules: &'a Rules,
    pub(crate) rng: &'a mut fastrand::Rng,
    pub(crate) now: &'a Now<'a>,
    observers: &'a mut Observers,
    key: &'a KeyId<'a>,
    /// The key is being created, and nobody has been told yet.
    unannounced: bool,
}

impl Edit<'_> {
    /// Tells the key's observers that it has changed. An edit that changes nothing says nothing.
    #[inline]
    pub(crate) fn announce(&mut self, event: Event) {
        if !self.observers.is_active() {
            return;
        }
        if mem::take(&mut self.unannounced) {
            self.observers.notify(self.key, Event::NEW);
        }
        self.observers.announce(self.key, event);
    }

    /// Names one of the fields that the hash's next event is about.
    #[inline]
    pub(crate) fn note_field(&mut self, name: &[u8]) {
        self.observers.note_field(name);
    }

    /// Publishes an event that `WATCH` does not count as a change.
    pub(crate) fn notify(&mut self, event: Event) {
        self.observers.notify(self.key, event);
    }
}

impl Slot<'_> {
    /// The collection, if the key exists. Looking does not count as a use of the key.
    #[inline]
    pub(crate) fn view<C: Variant>(&self) -> Result<Option<C::View<'_>>> {
        self.stored().map(|stored| stored.view::<C>()).transpose()
    }

    /// The bytes of an inline collection, for an edit that keeps their length. It is `None` if a
    /// write has anything else to do, such as telling observers.
    #[inline(always)]
    pub(crate) fn inline_if_unobserved(&mut self, form: Form) -> Option<&mut [u8]> {
        let at = self.at.filter(|_| !self.is_observed())?;
        let entry = self.database().entry_mut(at);
        let old = entry.as_entry();
        if old.form() == form as u8 && marks::is_settled(old.marks()) {
            entry.inline()
        } else {
            None
        }
    }

    /// Edits the collection without adding to it. Returns `None` if the key is absent.
    ///
    /// If `edit` fails, it must have changed nothing. If it leaves nothing, the key goes.
    #[inline]
    pub(crate) fn edit<C: Variant, R>(
        &mut self,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<Option<R>> {
        if self.exists() { self.apply_shared(edit) } else { Ok(None) }
    }

    /// Like [`Slot::edit`], with a copy of all its code. See [`RawKey`](crate::keyspace::RawKey).
    #[inline(always)]
    pub(crate) fn edit_inlined<C: Variant, R>(
        &mut self,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<Option<R>> {
        if self.exists() { self.apply(edit).map(Some) } else { Ok(None) }
    }

    /// Like [`Slot::edit`], for an edit that adds up to about `growth` bytes.
    ///
    /// An absent key starts as an empty collection.
    #[inline]
    pub(crate) fn write_to<C: Variant, R>(
        &mut self,
        growth: usize,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<R> {
        self.admit(growth)?;
        Ok(self.apply_shared(edit)?.expect("the edit has run"))
    }

    /// Like [`Slot::write_to`], with a copy of all its code.
    #[inline(always)]
    pub(crate) fn write_to_inlined<C: Variant, R>(
        &mut self,
        growth: usize,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<R> {
        self.admit(growth)?;
        self.apply(edit)
    }

    /// Replaces whatever the key held, and its deadline, as the `STORE` commands do.
    ///
    /// An empty collection deletes the key instead.
    pub(crate) fn store(&mut self, collection: impl Variant, event: Event) -> Result<()> {
        if collection.should_delete_key() {
            self.delete();
        } else {
            let value = Owned::collection(collection);
            self.admit_replacement(value.bytes())?;
            self.put(value, NewDeadline::Never);
            self.announce(event);
        }
        Ok(())
    }

    /// Does [`Slot::apply`] with the one copy of it that all edits of a `C` share.
    #[inline]
    fn apply_shared<C: Variant, R>(
        &mut self,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<Option<R>> {
        let (mut edit, mut result) = (Some(edit), None);
        self.apply_dyn(&mut |collection, context| {
            if let Some(edit) = edit.take() {
                result = Some(edit(collection, context)?);
            }
            Ok(())
        })?;
        Ok(result)
    }

    #[inline(never)]
    fn apply_dyn<C: Variant>(
        &mut self,
        edit: &mut dyn FnMut(&mut C, &mut Edit<'_>) -> Result<()>,
    ) -> Result<()> {
        self.apply(edit)
    }

    /// Runs `edit` on the collection. One that is new or inline is first unpacked into the shard's
    /// scratch buffer, and afterwards stored back.
    #[inline(always)]
    fn apply<C: Variant, R>(
        &mut self,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<R> {
        let Shard { databases, observers, rules, rng, scratch, .. } = &mut *self.shard;
        let (mut unpacked, mut spilled, mut marks) = (None, None, marks::USES);
        let collection = match self.at {
            None => unpacked.insert(C::empty(take_scratch(scratch))),
            Some(at) => {
                let entry = databases[usize::from(self.key.db)].entry_mut(at);
                let form = Form::from_bits(entry.as_entry().form());
                marks = entry.as_entry().marks();
                match entry.value() {
                    EditableValue::Inline(bytes) if form.kind() == C::KIND => {
                        unpacked.insert(C::from_packed(form, bytes, take_scratch(scratch)))
                    }
                    EditableValue::Inline(_) => {
                        let found = form.kind_for_error();
                        return Err(Error::WrongType { expected: C::KIND, found });
                    }
                    EditableValue::Spilled(object) => match object.collection::<C>() {
                        Ok(collection) => &mut **spilled.insert(collection),
                        Err(found) => return Err(Error::WrongType { expected: C::KIND, found }),
                    },
                }
            }
        };

        let (key, now, unannounced) = (self.key, self.now, self.at.is_none());
        let result = edit(collection, &mut Edit { rules, rng, now, observers, key, unannounced });
        let Some(collection) = std::convert::identity(spilled) else {
            self.store_back(&mut unpacked, result.is_ok());
            return result;
        };
        let (is_emptied, next_due_ms) = (collection.should_delete_key(), collection.next_due_ms());
        let is_short = collection.packed().is_some_and(|(_, bytes)| bytes.len() <= INLINE_AGAIN);
        drop(collection);
        if is_short && !is_emptied {
            self.unspill::<C>();
        } else if is_emptied || next_due_ms.is_some() || !marks::is_settled(marks) {
            self.finish_edit(is_emptied, next_due_ms);
        }
        result
    }

    /// Deletes the key if it was emptied, and otherwise notes its use and when it next needs a sweep.
    #[inline(never)]
    fn finish_edit(&mut self, is_emptied: bool, next_due_ms: Option<i64>) {
        if is_emptied {
            self.delete();
        } else {
            self.touch();
            self.expect_fields_due(next_due_ms);
        }
    }

    /// Moves a packed collection that has shrunk back into its entry.
    #[cold]
    fn unspill<C: Variant>(&mut self) {
        let Some(Payload::Spilled(object)) = self.stored().map(|stored| stored.0.payload()) else {
            return;
        };
        let Some((form, bytes)) = C::of(object).and_then(C::packed) else { return };
        let (mut copy, len) = ([0; INLINE_AGAIN], bytes.len());
        copy[..len].copy_from_slice(bytes);
        self.write(form, &copy[..len], NewDeadline::Keep);
    }

    /// Stores a collection that was new or inline, and leaves `None`.
    #[inline(never)]
    fn store_back<C: Variant>(&mut self, unpacked: &mut Option<C>, keep: bool) {
        let Some(collection) = unpacked else { return };
        match collection.packed() {
            _ if !keep => {}
            _ if collection.should_delete_key() => _ = self.delete(),
            Some((form, bytes)) if bytes.len() <= MAX_INLINE => {
                self.write_packed(form, bytes);
            }
            _ => {
                let Some(object) = unpacked.take().map(C::into_object) else { return };
                return self.write_spilled(Form::Edited, object, NewDeadline::Keep);
            }
        }
        let buffer = unpacked.take().map(C::into_buffer).unwrap_or_default();
        if buffer.len() <= 4 * SCRATCH_BYTES {
            self.shard.scratch = buffer;
        }
    }

    /// The edit has already told observers if the key is new.
    fn write_packed(&mut self, form: Form, bytes: &[u8]) {
        self.write_unannounced(form, bytes, NewDeadline::Keep);
    }
}

#[inline]
fn take_scratch(scratch: &mut Box<[u8]>) -> Box<[u8]> {
    if scratch.len() >= SCRATCH_BYTES {
        return mem::take(scratch);
    }
    cold_path();
    Box::new([0; SCRATCH_BYTES])
}
