//! The layout of one entry.
//!
//! ```text
//! | key len | value len | flags, form | marks | deadline: i64 | stamp: u32 | key | value | pad |
//!     u8        u8           u8          u8     if flagged      if flagged              to 4 B
//! ```
//!
//! A key or value that is not inline is *spilled*: it lives in a list beside the entries, and its
//! place here holds its two-byte number in that list. `form`, `marks` and `stamp` mean whatever
//! the table's owner says.

use super::spill::{SpillId, Spills};
use crate::bytes;
use crate::hint::cold_path;
use crate::value::Value;

/// The longest key or value that an entry holds inline.
pub(crate) const MAX_INLINE: usize = u8::MAX as usize;
pub(super) const ALIGN: usize = 4;
pub(super) const MAX_SIZE: usize = (HEADER + 12 + 2 * MAX_INLINE).next_multiple_of(ALIGN);
const HEADER: usize = 4;

const SPILLED_KEY: u8 = 1;
const SPILLED_VALUE: u8 = 2;
// These two are also the sizes of their fields, so their sum is the key's offset.
const STAMP: u8 = 4;
const DEADLINE: u8 = 8;
const FORM_SHIFT: u32 = 4;

/// An entry's value, coming or going.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Payload<'a, T> {
    /// At most [`MAX_INLINE`] bytes.
    Inline(&'a [u8]),
    Spilled(T),
}

/// An entry's value, open to change.
pub(crate) enum PayloadMut<'a, T> {
    Inline(&'a mut [u8]),
    Spilled(&'a mut T),
}

/// All that an entry holds besides its key and value.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Meta {
    /// 0 to 15.
    pub(crate) form: u8,
    pub(crate) marks: u8,
    pub(crate) deadline_ms: Option<i64>,
    pub(crate) stamp: Option<u32>,
}

/// An entry's first four bytes, which say where its other parts are.
#[derive(Clone, Copy)]
pub(crate) struct Header(u32);

/// An entry's header, and the offset of its value.
pub(super) type Layout = (Header, u32);

impl Header {
    /// A length of `None` stands for a spilled part.
    #[inline]
    pub(super) fn new(meta: &Meta, key_len: Option<usize>, value_len: Option<usize>) -> Self {
        let flag = |bit: u8, set: bool| if set { bit } else { 0 };
        let flags = flag(SPILLED_KEY, key_len.is_none())
            | flag(SPILLED_VALUE, value_len.is_none())
            | flag(STAMP, meta.stamp.is_some())
            | flag(DEADLINE, meta.deadline_ms.is_some())
            | meta.form << FORM_SHIFT;
        let byte = |len: Option<usize>| {
            u8::try_from(len.unwrap_or(size_of::<SpillId>())).expect("longer parts are spilled")
        };
        Self(u32::from_le_bytes([byte(key_len), byte(value_len), flags, meta.marks]))
    }

    #[inline]
    pub(super) fn read(entry: &[u8]) -> Self {
        Self(u32::from_le_bytes(field(entry, 0)))
    }

    /// The entry's layout, if its key is `key`, and inline.
    ///
    /// The usual layout has a branch of its own, in which no address depends on the header. The
    /// processor can then run on into the next call while the header is still on its way.
    #[inline(always)]
    pub(super) fn read_with_key(entry: &[u8], key: &[u8]) -> Option<Layout> {
        let header = Self::read(entry);
        let layout = header.0 & (u32::from(SPILLED_KEY | STAMP | DEADLINE) << 16 | 0xff);
        let key_offset = if layout as usize == key.len() && key.len() <= MAX_INLINE {
            HEADER
        } else if header.flags() & SPILLED_KEY == 0 && header.key_len() == key.len() {
            cold_path();
            header.key_offset()
        } else {
            cold_path();
            return None;
        };
        let value_offset = key_offset + key.len();
        match entry.get(key_offset..value_offset) {
            Some(stored) if bytes::equal(stored, key) => Some((header, value_offset as u32)),
            _ => {
                cold_path();
                None
            }
        }
    }

    #[inline]
    fn flags(self) -> u8 {
        (self.0 >> 16) as u8
    }

    #[inline]
    pub(crate) fn marks(self) -> u8 {
        (self.0 >> 24) as u8
    }

    #[inline]
    pub(crate) fn has_deadline(self) -> bool {
        self.flags() & DEADLINE != 0
    }

    /// Whether the value lies in the entry.
    #[inline]
    pub(crate) fn is_inline(self) -> bool {
        self.flags() & SPILLED_VALUE == 0
    }

    #[inline]
    pub(super) fn key_len(self) -> usize {
        usize::from(self.0 as u8)
    }

    #[inline]
    pub(super) fn value_len(self) -> usize {
        usize::from((self.0 >> 8) as u8)
    }

    #[inline]
    fn stamp_offset(self) -> usize {
        HEADER + usize::from(self.flags() & DEADLINE)
    }

    #[inline]
    pub(super) fn key_offset(self) -> usize {
        HEADER + usize::from(self.flags() & (DEADLINE | STAMP))
    }

    #[inline]
    pub(super) fn value_offset(self) -> usize {
        self.key_offset() + self.key_len()
    }

    #[inline]
    pub(super) fn size(self) -> usize {
        (self.value_offset() + self.value_len() + ALIGN - 1) & !(ALIGN - 1)
    }

    #[inline]
    pub(super) fn has_spills(self) -> bool {
        self.flags() & (SPILLED_KEY | SPILLED_VALUE) != 0
    }

    #[inline]
    pub(super) fn key_spill(self, entry: &[u8]) -> Option<SpillId> {
        (self.flags() & SPILLED_KEY != 0).then(|| field(entry, self.key_offset()))
    }

    #[inline]
    pub(super) fn value_spill(self, entry: &[u8]) -> Option<SpillId> {
        (self.flags() & SPILLED_VALUE != 0).then(|| field(entry, self.value_offset()))
    }

    /// Marks the entry's value as inline.
    pub(super) fn unspill_value(self, entry: &mut [u8]) {
        Self(self.0 & !(u32::from(SPILLED_VALUE) << 16)).write_alone(entry);
    }

    /// The header of the same entry with another inline value.
    #[inline]
    pub(super) fn with_value(self, form: u8, len: u8) -> Self {
        let kept = self.0 & !(0xf0 << 16 | 0xff << 8);
        Self(kept | u32::from(form << FORM_SHIFT) << 16 | u32::from(len) << 8)
    }

    #[inline]
    pub(super) fn write_alone(self, entry: &mut [u8]) {
        entry[..HEADER].copy_from_slice(&self.0.to_le_bytes());
    }

    /// Writes a whole entry with this header.
    #[inline(always)]
    pub(super) fn write(self, mut entry: &mut [u8], meta: &Meta, key: &[u8], value: &[u8]) {
        let mut next = |len| entry.split_off_mut(..len).expect("the entry has room");
        self.write_alone(next(HEADER));
        if let Some(deadline_ms) = meta.deadline_ms {
            next(8).copy_from_slice(&deadline_ms.to_ne_bytes());
        }
        if let Some(stamp) = meta.stamp {
            next(4).copy_from_slice(&stamp.to_ne_bytes());
        }
        bytes::copy(next(key.len()), key);
        bytes::copy(next(value.len()), value);
    }
}

#[inline]
fn field<const N: usize>(entry: &[u8], offset: usize) -> [u8; N] {
    entry[offset..offset + N].try_into().expect("it has N bytes")
}

/// An entry in a table.
pub(crate) struct Entry<'a, T> {
    header: Header,
    /// From the entry's start to the arena's end.
    bytes: &'a [u8],
    /// The header has this too, but a lookup knows it without waiting for the header to load.
    /// It leaves no padding. Reading a field together with padding stalls behind the write.
    value_offset: u32,
    spills: &'a Spills<T>,
}

impl<T> Clone for Entry<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Entry<'_, T> {}

impl<'a, T> Entry<'a, T> {
    #[inline]
    pub(super) fn new(bytes: &'a [u8], spills: &'a Spills<T>) -> Self {
        let header = Header::read(bytes);
        Self { header, bytes, value_offset: header.value_offset() as u32, spills }
    }

    #[inline]
    pub(crate) fn key(self) -> &'a [u8] {
        match self.header.key_spill(self.bytes) {
            None => &self.bytes[self.header.key_offset()..self.header.value_offset()],
            Some(id) => self.spills.key(id),
        }
    }

    /// `header` and `value_offset` are what [`Header::read_with_key`] gave for `bytes`.
    #[inline]
    pub(super) fn found(
        bytes: &'a [u8],
        spills: &'a Spills<T>,
        (header, value_offset): Layout,
    ) -> Self {
        Self { header, bytes, value_offset, spills }
    }

    /// The bytes up to the value, and the value, if no part of the entry is spilled.
    pub(crate) fn split_at_value(self) -> Option<(&'a [u8], &'a [u8])> {
        let (start, rest) = self.bytes.split_at(self.value_offset as usize);
        (!self.header.has_spills()).then(|| (start, &rest[..self.header.value_len()]))
    }

    /// Reads what [`Entry::split_at_value`] gave, with the value moved to `value_offset`.
    #[inline]
    pub(crate) fn from_parts(bytes: &'a [u8], value_offset: usize) -> Self
    where
        T: 'static,
    {
        Self {
            header: Header::read(bytes),
            bytes,
            value_offset: value_offset as u32,
            spills: Spills::NONE,
        }
    }

    /// An owned copy of the key.
    #[inline(always)]
    pub(crate) fn copy_key(self) -> Value {
        match self.header.key_spill(self.bytes) {
            None => Value::copy_at(self.bytes, self.header.key_offset(), self.header.key_len()),
            Some(id) => self.spills.key(id).into(),
        }
    }

    /// Whether the value lies in the entry.
    #[inline]
    pub(crate) fn is_inline(self) -> bool {
        self.header.is_inline()
    }

    #[inline]
    pub(crate) fn payload(self) -> Payload<'a, &'a T> {
        let start = self.value_offset as usize;
        if self.is_inline() {
            Payload::Inline(&self.bytes[start..start + self.header.value_len()])
        } else {
            Payload::Spilled(self.spills.value(field(self.bytes, start)))
        }
    }

    /// An owned copy of the value, which must be inline.
    #[inline(always)]
    pub(crate) fn copy_inline(self) -> Value {
        Value::copy_at(self.bytes, self.value_offset as usize, self.header.value_len())
    }

    /// The bytes that the entry takes in its arena.
    #[inline]
    pub(crate) fn size(self) -> usize {
        self.header.size()
    }

    #[inline]
    pub(crate) fn form(self) -> u8 {
        self.header.flags() >> FORM_SHIFT
    }

    #[inline]
    pub(crate) fn marks(self) -> u8 {
        self.header.marks()
    }

    /// Whether the entry has no deadline, and its marks under `mask` are `marks`, in one test.
    #[inline]
    pub(crate) fn is_lasting_with(self, mask: u8, marks: u8) -> bool {
        self.header.0 & u32::from_le_bytes([0, 0, DEADLINE, mask]) == u32::from(marks) << 24
    }

    /// Whether the value is inline, with a form up to `last`, in one test.
    #[inline]
    pub(crate) fn is_inline_up_to(self, last: u8) -> bool {
        (self.header.flags() & (SPILLED_VALUE | u8::MAX << FORM_SHIFT)).rotate_right(FORM_SHIFT)
            <= last
    }

    #[inline]
    pub(crate) fn has_deadline(self) -> bool {
        self.header.has_deadline()
    }

    #[inline]
    pub(crate) fn header(self) -> Header {
        self.header
    }

    #[inline]
    pub(crate) fn deadline_ms(self) -> Option<i64> {
        self.has_deadline().then(|| i64::from_ne_bytes(field(self.bytes, HEADER)))
    }

    #[inline]
    pub(crate) fn stamp(self) -> Option<u32> {
        let read = || u32::from_ne_bytes(field(self.bytes, self.header.stamp_offset()));
        (self.header.flags() & STAMP != 0).then(read)
    }

    /// The value, to be put in another entry.
    pub(crate) fn clone_payload(self) -> Payload<'a, T>
    where
        T: Clone,
    {
        match self.payload() {
            Payload::Inline(bytes) => Payload::Inline(bytes),
            Payload::Spilled(value) => Payload::Spilled(value.clone()),
        }
    }

    #[inline]
    pub(crate) fn meta(self) -> Meta {
        let (form, marks) = (self.form(), self.marks());
        Meta { form, marks, deadline_ms: self.deadline_ms(), stamp: self.stamp() }
    }
}

/// An entry, open to the changes that keep its size.
pub(crate) struct EntryMut<'a, T> {
    header: Header,
    bytes: &'a mut [u8],
    value_offset: u32,
    spills: &'a mut Spills<T>,
}

impl<'a, T> EntryMut<'a, T> {
    #[inline]
    pub(super) fn new(bytes: &'a mut [u8], spills: &'a mut Spills<T>) -> Self {
        let header = Header::read(bytes);
        Self { header, bytes, value_offset: header.value_offset() as u32, spills }
    }

    /// See [`Entry::found`].
    #[inline]
    pub(super) fn found(
        bytes: &'a mut [u8],
        spills: &'a mut Spills<T>,
        (header, value_offset): Layout,
    ) -> Self {
        Self { header, bytes, value_offset, spills }
    }

    #[inline]
    pub(crate) fn into_entry(self) -> Entry<'a, T> {
        let Self { header, bytes, value_offset, spills } = self;
        Entry { header, bytes, value_offset, spills }
    }

    #[inline]
    pub(crate) fn as_entry(&self) -> Entry<'_, T> {
        let &Self { header, value_offset, .. } = self;
        Entry { header, bytes: self.bytes, value_offset, spills: self.spills }
    }

    #[inline(always)]
    pub(crate) fn payload(self) -> PayloadMut<'a, T> {
        let (start, len) = (self.value_offset as usize, self.header.value_len());
        if self.as_entry().is_inline() {
            PayloadMut::Inline(&mut self.bytes[start..start + len])
        } else {
            PayloadMut::Spilled(self.spills.value_mut(field(self.bytes, start)))
        }
    }

    /// The value's bytes, if they are inline.
    #[inline]
    pub(crate) fn inline(self) -> Option<&'a mut [u8]> {
        if let PayloadMut::Inline(bytes) = self.payload() { Some(bytes) } else { None }
    }

    #[inline]
    pub(crate) fn set_marks(&mut self, marks: u8) {
        self.header.0 = self.header.0 & 0x00ff_ffff | u32::from(marks) << 24;
        // The whole word, so that the next read of the header is forwarded from this store.
        self.header.write_alone(self.bytes);
    }

    /// Does nothing to an entry that was made without a stamp.
    #[inline]
    pub(crate) fn set_stamp(&mut self, stamp: u32) {
        if self.header.flags() & STAMP != 0 {
            self.bytes[self.header.stamp_offset()..][..4].copy_from_slice(&stamp.to_ne_bytes());
        }
    }

    /// Returns whether the entry had a deadline to overwrite.
    #[inline]
    pub(crate) fn overwrite_deadline(&mut self, deadline_ms: i64) -> bool {
        let had = self.header.has_deadline();
        if had {
            self.bytes[HEADER..][..8].copy_from_slice(&deadline_ms.to_ne_bytes());
        }
        had
    }
}
