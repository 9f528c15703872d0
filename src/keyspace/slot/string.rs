//! Writing strings.

use std::sync::Arc;

use super::{NewDeadline, Slot};
use crate::bytes;
use crate::encoding::table::MAX_INLINE;
use crate::error::{Error, Result};
use crate::keyspace::database::{Editable, EditableValue, marks};
use crate::kind::Kind;
use crate::object::{Form, Object, Stored};
use crate::prefetch::prefetch;

impl Slot<'_> {
    /// Makes the key a string, whatever it held, as `SET` does. The caller announces it.
    #[inline]
    pub(crate) fn set_string(&mut self, value: &[u8], deadline: NewDeadline) -> Result<()> {
        let old_kind = self.kind_if_observed();
        self.update_string(Form::String, value, deadline)?;
        self.notify_overwrite(old_kind, Kind::String);
        Ok(())
    }

    /// Gives a string its next value, as `INCR` does. The caller announces it.
    pub(crate) fn update_string(
        &mut self,
        form: Form,
        value: &[u8],
        deadline: NewDeadline,
    ) -> Result<()> {
        self.rules().limits.check_len(value.len())?;
        self.admit_replacement(value.len())?;
        if value.len() > MAX_INLINE {
            self.write_long(form, value, deadline);
        } else {
            self.notify_if_new();
            self.write_unannounced(form, value, deadline);
        }
        Ok(())
    }

    #[inline(never)]
    fn write_long(&mut self, form: Form, value: &[u8], deadline: NewDeadline) {
        if self.overwrite_long(value) {
            let had_deadline = self.stored().is_some_and(|stored| stored.deadline_ms().is_some());
            return match deadline {
                NewDeadline::At(deadline_ms) => self.set_deadline(Some(deadline_ms)),
                NewDeadline::Never if had_deadline => self.set_deadline(None),
                NewDeadline::Never | NewDeadline::Keep => self.touch(),
            };
        }
        self.write_object(form, Object::Shared(value.into()), deadline);
    }

    /// Copies over a long string of the same length that no reader shares, if there is one.
    fn overwrite_long(&mut self, value: &[u8]) -> bool {
        let Some(spilled) = self.at.and_then(|at| self.database().entry_mut(at).spilled()) else {
            return false;
        };
        if let Object::Shared(old) = &mut *spilled.object()
            && old.len() == value.len()
            && let () = prefetch_start(old)
            && let Some(unshared) = Arc::get_mut(old)
        {
            unshared.copy_from_slice(value);
            return true;
        }
        false
    }

    /// Pads a long string with zeros to `len` bytes, if it has been edited before.
    fn grow_buffer(&mut self, len: usize) -> Result<bool> {
        let Some(spilled) = self.at.and_then(|at| self.database().entry_mut(at).spilled()) else {
            return Ok(false);
        };
        let Object::Buffer(buffer) = &mut *spilled.object() else { return Ok(false) };
        if len > buffer.capacity() {
            // Growing by a fraction keeps appends linear without doubling the memory.
            reserve(buffer, len.max(buffer.len() + buffer.len() / 8))?;
        }
        buffer.resize(len, 0);
        Ok(true)
    }

    /// Returns a string to edit in place, after creating it or padding it with zeros to `min_len`
    /// bytes.
    ///
    /// The deadline stays, and the encoding becomes `raw`. The caller announces the change.
    pub(crate) fn string_mut(&mut self, min_len: usize) -> Result<&mut [u8]> {
        let entry = self.at.map(|at| self.database().entry_mut(at));
        let is_settled =
            entry.as_ref().is_some_and(|entry| marks::is_settled(entry.as_entry().marks()));
        if entry.and_then(editable).is_none_or(|bytes| bytes.len() < min_len) {
            self.prepare_edit(min_len)?;
            self.touch();
        } else if !is_settled {
            self.touch();
        }
        let at = self.at.expect("the string was just made");
        Ok(editable(self.database().entry_mut(at)).expect("it was just made editable"))
    }

    fn prepare_edit(&mut self, min_len: usize) -> Result<()> {
        let old_len = self.string()?.len();
        let len = min_len.max(old_len);
        if len > old_len {
            self.rules().limits.check_len(len)?;
        }
        self.admit(len - old_len)?;
        if len <= MAX_INLINE {
            let mut buffer = [0; MAX_INLINE];
            bytes::copy(&mut buffer[..old_len], self.string()?);
            self.write(Form::Edited, &buffer[..len], NewDeadline::Keep);
        } else if !self.grow_buffer(len)? {
            // `vec!` gets zeroed pages for nothing, but has no way to fail.
            reserve(&mut Vec::new(), len)?;
            let mut buffer = vec![0; len];
            buffer[..old_len].copy_from_slice(self.string()?);
            self.write_object(Form::Edited, Object::Buffer(buffer), NewDeadline::Keep);
        }
        Ok(())
    }

    /// The string, which is empty if the key is absent.
    #[inline]
    pub(crate) fn string(&self) -> Result<&[u8]> {
        Stored::string_or_empty(self.stored())
    }
}

/// An offset can ask for more than there is to allocate, most easily with 32 bits.
fn reserve(buffer: &mut Vec<u8>, capacity: usize) -> Result<()> {
    buffer.try_reserve_exact(capacity - buffer.len()).map_err(|_| Error::OutOfMemory)
}

/// The bytes of a string that may be edited in place.
#[inline(always)]
fn editable(entry: Editable<'_>) -> Option<&mut [u8]> {
    let is_edited = entry.as_entry().form() == Form::Edited as u8;
    match entry.value() {
        EditableValue::Inline(bytes) => is_edited.then_some(bytes),
        EditableValue::Spilled(spilled) => spilled.buffer(),
    }
}

/// Asking whether a string is shared waits for its first cache line. This has more on their way.
fn prefetch_start(bytes: &[u8]) {
    bytes.iter().step_by(64).take(32).for_each(prefetch);
}
