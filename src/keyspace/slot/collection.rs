//! Writing collections.

use std::mem::{self, ManuallyDrop};

use super::fast_path::find_ready;
use super::{NewDeadline, Slot};
use crate::clock::Now;
use crate::encoding::rng::Rng;
use crate::encoding::table::{FastLookup, MAX_INLINE, Payload};
use crate::error::{Error, Result};
use crate::hint::cold_path;
use crate::keyspace::database::{EditableValue, marks};
use crate::keyspace::key::KeyId;
use crate::keyspace::notify::{Event, Observers};
use crate::keyspace::queues::Queues;
use crate::object::{Form, Owned, Rules, Variant};

/// Room for an inline collection and a typical addition to it.
const SCRATCH_BYTES: usize = 384;
/// Short of [`MAX_INLINE`], so that one element can come and go without moving its collection.
const INLINE_AGAIN: usize = 224;

/// What an edit of a collection may use, and how it says what it did.
pub(crate) struct Edit<'a> {
    pub(crate) rules: &'a Rules,
    pub(crate) rng: &'a mut Rng,
    pub(crate) now: &'a Now<'a>,
    observers: &'a mut Observers,
    queues: &'a mut Queues,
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

    /// Counts a pop towards [`Edit::is_queue`].
    #[inline]
    pub(crate) fn note_pop(&mut self) {
        self.queues.note_pop(self.key.hash);
    }

    /// Whether the key has been popped often of late.
    #[inline]
    pub(crate) fn is_queue(&self) -> bool {
        self.queues.contains(self.key.hash)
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

    /// Edits the collection without adding to it. Returns `None` if the key is absent.
    ///
    /// If `edit` fails, it must have changed nothing. If it leaves nothing, the key goes.
    #[inline]
    pub(crate) fn edit<C: Variant, R>(
        &mut self,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<Option<R>> {
        self.apply_shared(None, edit)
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
        Ok(self.apply_shared(Some(growth), edit)?.expect("an absent key is created"))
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
    pub(super) fn apply_shared<C: Variant, R>(
        &mut self,
        growth: Option<usize>,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<Option<R>> {
        let (mut edit, mut result) = (Some(edit), None);
        self.apply_dyn(growth, &mut |collection, context| {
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
        growth: Option<usize>,
        edit: &mut dyn FnMut(&mut C, &mut Edit<'_>) -> Result<()>,
    ) -> Result<()> {
        self.apply(growth, |_, _, _| None, edit).map(drop)
    }

    /// Runs `edit` on the collection. One that is new or inline is first unpacked into the shard's
    /// scratch buffer, and afterwards stored back. Without a `growth`, an absent key stays absent.
    ///
    /// The key need not have been looked up. See `RawKey::overwrite_or_write_to` for `overwrite`.
    #[inline(always)]
    pub(super) fn apply<C: Variant, R>(
        &mut self,
        growth: Option<usize>,
        overwrite: impl FnOnce(Form, &mut [u8], &Rules) -> Option<R>,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<Option<R>> {
        let (key, now) = (self.key, self.now);
        let lookup = match !self.is_looked_up && self.shard.is_plain() {
            true => find_ready(&mut self.shard.databases, key, now),
            false => FastLookup::unsure(),
        };
        let is_plain = matches!(lookup, FastLookup::Found(_));
        let entry = match lookup {
            FastLookup::Found((at, entry)) => {
                (self.at, self.is_looked_up) = (Some(at), true);
                Some(entry)
            }
            FastLookup::Absent => {
                self.is_looked_up = true;
                None
            }
            FastLookup::Unsure => {
                self.look_up();
                if let Some(growth) = growth {
                    self.admit(growth)?;
                }
                match self.at {
                    Some(at) => Some(self.shard.databases[usize::from(key.db)].entry_mut(at)),
                    None => None,
                }
            }
        };

        let (mut unpacked, mut spilled, mut marks) = (None, None, marks::USES);
        let collection = match entry {
            None if growth.is_none() => return Ok(None),
            None => unpacked.insert(C::empty(take_scratch(&mut self.shard.scratch))),
            Some(entry) => {
                let form = entry.as_entry().form();
                marks = entry.as_entry().marks();
                match entry.value() {
                    EditableValue::Inline(bytes) => {
                        let form = Form::from_bits(form);
                        if form.kind() != C::KIND {
                            cold_path();
                            let found = form.kind_for_error();
                            return Err(Error::WrongType { expected: C::KIND, found });
                        }
                        if is_plain && let Some(result) = overwrite(form, bytes, &self.shard.rules)
                        {
                            return Ok(Some(result));
                        }
                        let scratch = take_scratch(&mut self.shard.scratch);
                        unpacked.insert(C::from_packed(form, bytes, scratch))
                    }
                    EditableValue::Spilled(object) => match object.collection::<C>() {
                        Ok(collection) => &mut **spilled.insert(collection),
                        Err(found) => {
                            cold_path();
                            return Err(Error::WrongType { expected: C::KIND, found });
                        }
                    },
                }
            }
        };

        let (rules, rng, observers) =
            (&self.shard.rules, &mut self.shard.rng, &mut self.shard.observers);
        let (queues, unannounced) = (&mut self.shard.queues, self.at.is_none());
        let mut context = Edit { rules, rng, now, observers, queues, key, unannounced };
        // A result that a panic below would have to drop could not stay in registers.
        let result = ManuallyDrop::new(edit(collection, &mut context));
        let (is_emptied, next_due_ms) = (collection.should_delete_key(), collection.next_due_ms());
        let is_short = collection.packed().is_some_and(|(_, bytes)| bytes.len() <= INLINE_AGAIN);
        drop(spilled);
        if unpacked.is_some() {
            self.store_back(&mut unpacked, result.is_ok());
        } else if is_short && !is_emptied {
            self.unspill::<C>();
        } else if is_emptied || next_due_ms.is_some() || !marks::is_settled(marks) {
            self.finish_edit(is_emptied, next_due_ms);
        }
        ManuallyDrop::into_inner(result).map(Some)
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
