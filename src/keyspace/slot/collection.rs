//! Writing collections.

use std::mem::{self, ManuallyDrop};

use super::{NewDeadline, Slot};
use crate::carry::less_likely;
use crate::clock::Now;
use crate::encoding::table::{MAX_INLINE, Payload};
use crate::error::{Error, Result};
use crate::keyspace::database::{EditableValue, marks};
use crate::keyspace::key::KeyId;
use crate::keyspace::notify::{Event, Observers};
use crate::keyspace::shard::Shard;
use crate::object::{Collection, Form, Owned, Rules};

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
    key: KeyId<'a>,
    is_quiet: bool,
    /// The key is being created, and nobody has been told yet.
    unannounced: bool,
}

impl Edit<'_> {
    /// Tells the key's observers that it has changed. An edit that changes nothing says nothing.
    #[inline(always)]
    pub(crate) fn announce(&mut self, event: Event) {
        if self.is_quiet || !self.observers.is_active() {
            return;
        }
        if mem::take(&mut self.unannounced) {
            self.observers.notify(self.key, Event::NEW);
        }
        self.observers.announce(self.key, event);
    }

    /// Names one of the fields that the hash's next event is about.
    #[inline(always)]
    pub(crate) fn note_field(&mut self, name: &[u8]) {
        if !self.is_quiet {
            self.observers.note_field(name);
        }
    }

    /// Publishes an event that `WATCH` does not count as a change.
    pub(crate) fn notify(&mut self, event: Event) {
        self.observers.notify(self.key, event);
    }
}

impl Slot<'_> {
    /// The collection, if the key exists. Looking does not count as a use of the key.
    #[inline(always)]
    pub(crate) fn view<C: Collection>(&self) -> Result<Option<C::View<'_>>> {
        self.stored().map(|stored| stored.view::<C>()).transpose()
    }

    /// The bytes of an inline collection, for an edit that keeps their length. It is `None` if a
    /// write has anything else to do, such as telling observers.
    #[inline(always)]
    pub(crate) fn quiet_inline(&mut self, form: Form) -> Option<&mut [u8]> {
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
    #[inline(always)]
    pub(crate) fn edit<C: Collection, R>(
        &mut self,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<Option<R>> {
        if self.exists() { Ok(Some(self.apply(edit)?)) } else { Ok(None) }
    }

    /// Like [`Slot::edit`], for an edit that adds up to about `growth` bytes.
    ///
    /// An absent key starts as an empty collection.
    #[inline(always)]
    pub(crate) fn write_to<C: Collection, R>(
        &mut self,
        growth: usize,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<R> {
        self.admit(growth)?;
        self.make_database();
        self.apply(edit)
    }

    /// Replaces whatever the key held, and its deadline, as the `STORE` commands do.
    ///
    /// An empty collection deletes the key instead.
    pub(crate) fn store(&mut self, collection: impl Collection, event: Event) -> Result<()> {
        if collection.is_void() {
            self.delete();
        } else {
            let value = Owned::collection(collection);
            self.admit_replacement(value.bytes())?;
            self.put(value, NewDeadline::Never);
            self.announce(event);
        }
        Ok(())
    }

    /// `edit` is called in one place, whatever the layout, so that it is inlined once.
    #[inline(always)]
    fn apply<C: Collection, R>(
        &mut self,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<R> {
        let Shard { databases, observers, rules, rng, scratch, .. } = &mut *self.shard;
        let database = &mut databases[usize::from(self.key.db)];
        // `freeze` leaves nothing here to drop.
        let mut thawed = ManuallyDrop::new(None);
        let (mut spilled, mut marks) = (None, marks::USES);
        let collection = match self.at.map(|at| database.entry_mut(at)) {
            None => thaw(&mut thawed, C::empty(take_scratch(scratch))),
            Some(entry) => {
                let form = Form::from_bits(entry.as_entry().form());
                marks = entry.as_entry().marks();
                match entry.value() {
                    EditableValue::Inline(bytes) if form.kind() == C::KIND => {
                        thaw(&mut thawed, C::from_packed(form, bytes, take_scratch(scratch)))
                    }
                    EditableValue::Inline(_) => {
                        return Err(Error::WrongType {
                            expected: C::KIND,
                            found: form.kind_apart(),
                        });
                    }
                    EditableValue::Spilled(object) => match object.collection::<C>() {
                        Ok(collection) => &mut **spilled.insert(collection),
                        Err(found) => return Err(Error::WrongType { expected: C::KIND, found }),
                    },
                }
            }
        };

        let (key, now, unannounced) = (self.key, self.now, self.at.is_none());
        let is_quiet = self.is_quiet;
        let result =
            edit(collection, &mut Edit { rules, rng, now, observers, key, is_quiet, unannounced });
        let is_ok = result.is_ok();
        // Like `carry`, whose closure could not borrow both the collection and its slot.
        let result = ManuallyDrop::new(result);
        let (is_void, next_due_ms) = (collection.is_void(), collection.next_due_ms());
        let is_short = collection.packed().is_some_and(|(_, bytes)| bytes.len() <= INLINE_AGAIN);
        drop(spilled);
        if thawed.is_some() {
            self.aside(|slot| slot.freeze(&mut *thawed, is_ok));
        } else if is_short && !is_void {
            self.aside(|slot| slot.unspill::<C>());
        } else if is_void || next_due_ms.is_some() || !marks::is_settled(marks) {
            self.aside(|slot| slot.settle(is_void, next_due_ms));
        }
        ManuallyDrop::into_inner(result)
    }

    #[inline(never)]
    fn settle(&mut self, is_void: bool, next_due_ms: Option<i64>) {
        if is_void {
            self.delete();
        } else {
            self.touch();
            self.expect_fields_due(next_due_ms);
        }
    }

    /// Moves a packed collection that has shrunk back into its entry.
    #[cold]
    fn unspill<C: Collection>(&mut self) {
        let Some(Payload::Spilled(object)) = self.stored().map(|stored| stored.0.payload()) else {
            return;
        };
        let Some((form, bytes)) = C::of(object).and_then(C::packed) else { return };
        let (mut copy, len) = ([0; INLINE_AGAIN], bytes.len());
        copy[..len].copy_from_slice(bytes);
        self.write_quietly(form, &copy[..len], NewDeadline::Keep);
    }

    /// Stores a collection that was new or inline, and leaves `None`.
    #[inline(never)]
    fn freeze<C: Collection>(&mut self, thawed: &mut Option<C>, keep: bool) {
        let Some(collection) = thawed else { return };
        match collection.packed() {
            _ if !keep => {}
            _ if collection.is_void() => _ = self.delete(),
            Some((form, bytes)) if bytes.len() <= MAX_INLINE => {
                self.write_quietly(form, bytes, NewDeadline::Keep);
            }
            _ => {
                let Some(object) = thawed.take().map(C::into_object) else { return };
                return self.write_spilled(Form::Edited, object, NewDeadline::Keep);
            }
        }
        let buffer = thawed.take().map(C::into_buffer).unwrap_or_default();
        if buffer.len() <= 4 * SCRATCH_BYTES {
            self.shard.scratch = buffer;
        }
    }
}

#[inline(always)]
fn take_scratch(scratch: &mut Box<[u8]>) -> Box<[u8]> {
    if scratch.len() >= SCRATCH_BYTES {
        return mem::take(scratch);
    }
    less_likely();
    Box::new([0; SCRATCH_BYTES])
}

/// Like [`Option::insert`], with no code to drop what was there.
#[inline(always)]
fn thaw<C>(place: &mut ManuallyDrop<Option<C>>, collection: C) -> &mut C {
    *place = ManuallyDrop::new(Some(collection));
    place.as_mut().expect("it was just put there")
}
