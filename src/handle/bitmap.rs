//! [`Bitmap`]: a string, seen as bits.

use std::ops::{Bound, Range};

use smallvec::SmallVec;

use super::define::plain_handle;
use super::{Access, IndexRange, Source};
use crate::error::{Error, Result};
use crate::keyspace::{Event, NewDeadline, RawKey, Slot};
use crate::object::bitmap::{self, BitField, BitFieldOp, BitOp};
use crate::object::{Form, Owned, Stored};

const SETBIT: Event = Event::string("setbit");

plain_handle! {
    /// A handle on a string, seen as up to 2³² bits. Bit 0 is the highest bit of the first byte.
    ///
    /// The string grows as far as the last bit written, and bits past its end read as zero. Every
    /// method fails with [`Error::WrongType`] if a key holds something other than a string.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let active = store.bitmap("active:monday");
    /// active.set(15, true)?;
    /// active.set(123, true)?;
    /// assert_eq!(active.count_ones()?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    Bitmap, bitmap, "the bitmap"
}

/// What the indexes of a range count.
#[derive(Clone, Copy)]
pub(crate) enum Unit {
    Bit,
    Byte,
}

impl Unit {
    /// Returns the bits of `bytes` that are in `range`.
    fn resolve(self, range: &impl IndexRange, bytes: &[u8]) -> Range<u64> {
        let (range, scale) = match self {
            Self::Bit => (range.resolve_u64(bytes.len() as u64 * 8), 1),
            Self::Byte => (range.resolve_u64(bytes.len() as u64), 8),
        };
        range.start * scale..range.end * scale
    }
}

impl<S: Source> Bitmap<'_, S> {
    /// Returns the bit at `offset`. Takes O(1) time.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.bitmap("active").set(7, true)?;
    /// assert!(store.bitmap("active").get(7)?);
    /// assert!(!store.bitmap("active").get(1_000_000)?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "GETBIT")]
    #[inline]
    pub fn get(&self, offset: u64) -> Result<bool> {
        self.lookup(|stored| Ok(bitmap::get(Stored::string_or_empty(stored)?, offset)))
    }

    /// Sets the bit at `offset`, and returns what it was. Takes O(1) time, besides growing.
    ///
    /// # Errors
    ///
    /// [`Error::IndexOutOfRange`] if the string would have to pass 512 MiB.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert!(!store.bitmap("active").set(7, true)?);
    /// assert!(store.bitmap("active").set(7, false)?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SETBIT")]
    #[inline]
    pub fn set(&self, offset: u64, bit: bool) -> Result<bool> {
        self.writing(|key| set(key, offset, bit))
    }

    /// Returns how many bits are set. Takes O(length) time.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("flags").set([0b1010_0000, 0xff])?;
    /// assert_eq!(store.bitmap("flags").count_ones()?, 10);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BITCOUNT")]
    pub fn count_ones(&self) -> Result<u64> {
        self.count_in(.., Unit::Byte)
    }

    /// Returns how many of a range of bits are set. Takes time in proportion to the range.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("flags").set([0b1010_0000, 0xff])?;
    /// assert_eq!(store.bitmap("flags").count_ones_in(1..10)?, 3);
    /// assert_eq!(store.bitmap("flags").count_ones_in(-8..)?, 8); // the last byte
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BITCOUNT")]
    pub fn count_ones_in(&self, bits: impl IndexRange) -> Result<u64> {
        self.count_in(bits, Unit::Bit)
    }

    #[inline]
    pub(crate) fn count_in(&self, range: impl IndexRange, unit: Unit) -> Result<u64> {
        self.lookup(|stored| {
            let bytes = Stored::string_or_empty(stored)?;
            Ok(bitmap::count_ones(bytes, unit.resolve(&range, bytes)))
        })
    }

    /// Returns the offset of the first set bit in a range of bits, if there is one. Takes time in
    /// proportion to the distance.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("flags").set([0b0100_0001])?;
    /// assert_eq!(store.bitmap("flags").first_one(..)?, Some(1));
    /// assert_eq!(store.bitmap("flags").first_one(2..)?, Some(7));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BITPOS")]
    pub fn first_one(&self, bits: impl IndexRange) -> Result<Option<u64>> {
        self.position_in(true, bits, Unit::Bit)
    }

    /// Returns the offset of the first clear bit in a range of bits, if there is one. Takes time
    /// in proportion to the distance.
    ///
    /// As in Redis, a range that starts within the string and has no end goes on past the last
    /// byte, where bits are clear, and an absent key gives `Some(0)` for any range.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("seats").set([0xff])?;
    /// assert_eq!(store.bitmap("seats").first_zero(..8)?, None);
    /// assert_eq!(store.bitmap("seats").first_zero(..)?, Some(8));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BITPOS")]
    pub fn first_zero(&self, bits: impl IndexRange) -> Result<Option<u64>> {
        self.position_in(false, bits, Unit::Bit)
    }

    pub(crate) fn position_in(
        &self,
        bit: bool,
        range: impl IndexRange,
        unit: Unit,
    ) -> Result<Option<u64>> {
        self.lookup(|stored| {
            let Some(stored) = stored else { return Ok((!bit).then_some(0)) };
            let bytes = stored.string()?;
            let bits = unit.resolve(&range, bytes);
            let runs_on = !bit && !bits.is_empty() && range.bounds().1 == Bound::Unbounded;
            Ok(bitmap::position(bytes, bit, bits.clone()).or(runs_on.then_some(bits.end)))
        })
    }

    /// Replaces this key with a combination of the bitmaps at `sources`, which may include it.
    /// Returns the length in bytes, which is that of the longest source. If that is 0, the key is
    /// deleted. Takes time in proportion to that length and the number of sources.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `op` does not take that many sources.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.bitmap("monday").set(15, true)?;
    /// store.bitmap("tuesday").set(123, true)?;
    /// store.bitmap("week").combine_from(keyloft::BitOp::Or, ["monday", "tuesday"])?;
    /// assert_eq!(store.bitmap("week").count_ones()?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BITOP")]
    pub fn combine_from(
        &self,
        op: BitOp,
        sources: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        self.source().lock_named(&[self.id()], sources, |locked, keys| {
            op.check(keys.len() - 1)?;
            let bytes = locked.scope.read_many(&keys[1..], |found| {
                let sources = found.iter().copied().map(Stored::string_or_empty);
                Ok(op.apply(&sources.collect::<Result<SmallVec<[_; 8]>>>()?))
            })?;
            locked.open_key(keys[0], |slot| {
                let len = bytes.len();
                if len == 0 {
                    slot.delete();
                } else {
                    slot.admit_replacement(len)?;
                    slot.put(Owned::string(Form::Edited, bytes), NewDeadline::Never);
                    slot.announce(Event::SET);
                }
                Ok(len)
            })
        })
    }

    /// Returns the integer in `field`. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the field's width is not allowed.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.string("packet").set([0x01, 0x02])?;
    /// assert_eq!(store.bitmap("packet").field(keyloft::BitField::unsigned(16))?, 0x0102);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BITFIELD_RO")]
    #[inline]
    pub fn field(&self, field: BitField) -> Result<i64> {
        field.check_width()?;
        self.lookup(|stored| Ok(field.read(Stored::string_or_empty(stored)?)))
    }

    /// Reads and writes integer fields, in order and at one instant. Returns each step's result,
    /// which is `None` where [`BitOverflow::Fail`](crate::BitOverflow::Fail) stopped a write. The
    /// string grows to hold even those fields. Takes O(steps) time, besides growing.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a field's width is not allowed, and
    /// [`Error::IndexOutOfRange`] if the string would have to pass 512 MiB. Then no step is taken.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::BitFieldOp::{IncrBy, Set};
    /// use keyloft::BitOverflow::{Fail, Saturate, Wrap};
    /// # let store = keyloft::Store::new();
    ///
    /// let cell = keyloft::BitField::unsigned(8).nth(1);
    /// let steps = [Set(cell, 250, Wrap), IncrBy(cell, 10, Saturate), IncrBy(cell, 1, Fail)];
    /// assert_eq!(store.bitmap("grid").apply(&steps)?, [Some(0), Some(255), None]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BITFIELD")]
    pub fn apply(&self, steps: &[BitFieldOp]) -> Result<Vec<Option<i64>>> {
        self.apply_each(steps, |result| result)
    }

    /// Passes each step's result through `shape`.
    pub(crate) fn apply_each<R>(
        &self,
        steps: &[BitFieldOp],
        shape: impl Fn(Option<i64>) -> R,
    ) -> Result<Vec<R>> {
        steps.iter().try_for_each(|step| step.field().check_width())?;
        let written = steps.iter().filter(|step| step.is_write());
        let Some(last_bit) = written.map(|step| step.field().last_bit()).max() else {
            return self.lookup(|stored| {
                let bytes = Stored::string_or_empty(stored)?;
                Ok(steps.iter().map(|step| shape(Some(step.field().read(bytes)))).collect())
            });
        };
        self.open(|slot| {
            let len = len_to_hold(slot, last_bit)?;
            let grows = slot.string()?.len() < len;
            let (mut results, mut changed) = (Vec::with_capacity(steps.len()), false);
            let bytes = slot.string_mut(len)?;
            for step in steps {
                let (result, changed_bits) = step.apply(bytes);
                changed |= changed_bits || (grows && step.is_write() && result.is_some());
                results.push(shape(result));
            }
            if changed {
                slot.announce(SETBIT);
            } else if grows {
                slot.announce(Event::SILENT);
            }
            Ok(results)
        })
    }
}

fn set(key: &mut RawKey<'_>, offset: u64, bit: bool) -> Result<bool> {
    if let Some(bytes) = key.string_mut_fast(Form::Edited)
        && offset / 8 < bytes.len() as u64
    {
        return Ok(bitmap::replace(bytes, offset, bit));
    }
    let slot = key.open();
    let len = len_to_hold(slot, offset)?;
    let grows = slot.string()?.len() < len;
    let old = bitmap::replace(slot.string_mut(len)?, offset, bit);
    if grows || old != bit {
        slot.announce(SETBIT);
    }
    Ok(old)
}

/// Returns the length of the shortest string that has a bit at `offset`.
#[inline]
fn len_to_hold(slot: &Slot<'_>, offset: u64) -> Result<usize> {
    match usize::try_from(offset / 8 + 1) {
        Ok(len) if len <= slot.rules().limits.max_string_bytes => Ok(len),
        _ => Err(Error::IndexOutOfRange),
    }
}
