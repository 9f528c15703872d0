//! One segment's entries, packed in one allocation. Nothing else allocates an entry.
//!
//! ```text
//! | entry | hole | entry | entry | hole | entry |    spare    |
//!                                               '- end
//! ```
//!
//! An entry that goes, moves or shrinks leaves a hole. An arena may chain the holes of each size
//! through their first two bytes, for the next entry of that size. The rest go when the segment is
//! compacted.

use super::entry::{ALIGN, Entry, EntryMut, Header, Layout, MAX_INLINE, MAX_SIZE, Meta, Payload};
use super::spill::{Spill, Spills};
use crate::bytes;
use crate::prefetch::{prefetch, prefetch_past};

/// Below this size an arena is cheap to compact, and chains would cost more than they save.
const CHAINS_FROM: usize = 4 * size_of::<Chains>();
const NO_HOLE: u16 = u16::MAX;

/// The first hole of each size.
type Chains = [u16; MAX_SIZE / ALIGN + 1];

/// Where an entry starts, in units of [`ALIGN`] bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Address(pub(super) u16);

impl Address {
    #[inline]
    fn offset(self) -> usize {
        usize::from(self.0) * ALIGN
    }
}

#[derive(Clone)]
#[repr(C)] // What a read needs comes first, to share a cache line with the index.
pub(super) struct Arena<T> {
    bytes: Box<[u8]>,
    end: u32,
    hole_bytes: u32,
    chains: Option<Box<Chains>>,
    spills: Spills<T>,
}

impl<T> Arena<T> {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        debug_assert!(capacity / ALIGN < NO_HOLE.into(), "every address fits 16 bits");
        let bytes = vec![0; capacity].into();
        Self { bytes, end: 0, hole_bytes: 0, chains: None, spills: Spills::new() }
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub(super) fn live_bytes(&self) -> usize {
        (self.end - self.hole_bytes) as usize
    }

    pub(super) fn hole_bytes(&self) -> usize {
        self.hole_bytes as usize
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.bytes.len() + self.chains.as_deref().map_or(0, size_of_val) + self.spills.heap_bytes()
    }

    #[inline]
    pub(super) fn entry(&self, at: Address) -> Entry<'_, T> {
        Entry::new(&self.bytes[at.offset()..], &self.spills)
    }

    #[inline]
    pub(super) fn entry_mut(&mut self, at: Address) -> EntryMut<'_, T> {
        EntryMut::new(&mut self.bytes[at.offset()..], &mut self.spills)
    }

    /// The bytes from an entry's start to the arena's end.
    #[inline]
    pub(super) fn bytes_from(&self, at: Address) -> &[u8] {
        &self.bytes[at.offset()..]
    }

    #[inline]
    pub(super) fn found(&self, at: Address, layout: Layout) -> Entry<'_, T> {
        Entry::found(self.bytes_from(at), &self.spills, layout)
    }

    #[inline]
    pub(super) fn found_mut(&mut self, at: Address, layout: Layout) -> EntryMut<'_, T> {
        EntryMut::found(&mut self.bytes[at.offset()..], &mut self.spills, layout)
    }

    #[inline]
    pub(super) fn header(&self, at: Address) -> Header {
        Header::read(&self.bytes[at.offset()..])
    }

    /// Starts fetching the byte `offset` into the entry.
    #[inline]
    pub(super) fn prefetch(&self, at: Address, offset: usize) {
        prefetch_past(&*self.bytes, at.offset() + offset);
    }

    /// The spills for each 2^16 bytes, if most of the `len` entries have one, or else 0.
    pub(super) fn spill_density(&self, len: usize) -> u32 {
        let spills = self.spills.places();
        if spills * 2 > len { (spills << 16).div_ceil(self.end.max(1) as usize) as u32 } else { 0 }
    }

    /// Starts fetching where the entry's spill most likely is. They are made in the entries' order.
    #[inline]
    pub(super) fn prefetch_spill(&self, at: Address, density: u32) {
        self.spills.prefetch(at.offset().wrapping_mul(density as usize) >> 16);
    }

    /// Starts fetching where the next entry will most likely go.
    #[cfg(feature = "snapshot")]
    #[inline]
    pub(super) fn prefetch_end(&self) {
        prefetch_past(&*self.bytes, self.end as usize);
        prefetch_past(&*self.bytes, self.end as usize + 63);
    }

    /// Fetches everything, in order, which is far quicker than missing on each entry in turn.
    pub(super) fn prefetch_all(&self) {
        self.bytes[..self.end as usize].iter().step_by(64).for_each(prefetch);
    }

    pub(super) fn grow_to(&mut self, capacity: usize) {
        let mut bytes = std::mem::take(&mut self.bytes).into_vec();
        bytes.reserve_exact(capacity - bytes.len());
        bytes.resize(capacity, 0);
        self.bytes = bytes.into();
    }

    /// Gives a large arena its chains.
    pub(super) fn keep_holes(&mut self) {
        if self.chains.is_none() && self.bytes.len() >= CHAINS_FROM {
            self.chains = Some(Box::new([NO_HOLE; _]));
        }
    }

    /// Takes a hole of `size` bytes, if one is chained.
    #[inline]
    fn take_hole(&mut self, size: usize) -> Option<Address> {
        let first = &mut self.chains.as_mut().filter(|_| self.hole_bytes != 0)?[size / ALIGN];
        let hole = Some(Address(*first)).filter(|hole| hole.0 != NO_HOLE)?;
        let link = &self.bytes[hole.offset()..][..2];
        *first = u16::from_ne_bytes([link[0], link[1]]);
        self.hole_bytes -= size as u32;
        Some(hole)
    }

    /// Finds `size` bytes, unless the arena would have to grow.
    #[inline]
    pub(super) fn allocate(&mut self, size: usize) -> Option<Address> {
        if let Some(hole) = self.take_hole(size) {
            return Some(hole);
        }
        let start = self.end as usize;
        (start + size <= self.bytes.len()).then(|| {
            self.end += size as u32;
            Address((start / ALIGN) as u16)
        })
    }

    #[inline]
    pub(super) fn free(&mut self, at: Address, size: usize) {
        debug_assert!(size.is_multiple_of(ALIGN) && at.offset() + size <= self.end as usize);
        if at.offset() + size == self.end as usize {
            self.end -= size as u32;
            return;
        }
        self.hole_bytes += size as u32;
        if let Some(chains) = &mut self.chains {
            let next = std::mem::replace(&mut chains[size / ALIGN], at.0);
            self.bytes[at.offset()..][..2].copy_from_slice(&next.to_ne_bytes());
        }
    }

    /// Gives an entry another header, and the size that goes with it, unless the arena would have
    /// to grow. Returns where the entry is now, and the room for its value.
    #[inline]
    pub(super) fn resize(
        &mut self,
        at: Address,
        old: Header,
        new: Header,
    ) -> Option<(Address, &mut [u8])> {
        let (start, old_size, size) = (at.offset(), old.size(), new.size());
        let to = if size == old_size {
            at
        } else if start + old_size == self.end as usize && start + size <= self.bytes.len() {
            self.end = (start + size) as u32;
            at
        } else if let Some(hole) = self.take_hole(size) {
            self.relocate(at, old, hole)
        } else if size < old_size {
            self.free(Address(((start + size) / ALIGN) as u16), old_size - size);
            at
        } else {
            let spare = self.allocate(size)?;
            self.relocate(at, old, spare)
        };
        let entry = &mut self.bytes[to.offset()..][..new.value_offset() + new.value_len()];
        new.write_alone(entry);
        Some((to, &mut entry[new.value_offset()..]))
    }

    /// Moves all of an entry but its value to space that has been allocated, and returns that.
    #[inline(always)]
    fn relocate(&mut self, from: Address, header: Header, to: Address) -> Address {
        let start = from.offset();
        bytes::copy_within(&mut self.bytes, start..start + header.value_offset(), to.offset());
        self.free(from, header.size());
        to
    }

    /// The header that an entry with these parts gets.
    #[inline]
    pub(super) fn plan(key: &[u8], meta: &Meta, value: &Payload<'_, T>) -> Header {
        let value_len = match value {
            Payload::Inline(bytes) => Some(bytes.len()),
            Payload::Spilled(_) => None,
        };
        Header::new(meta, Some(key.len()).filter(|&len| len <= MAX_INLINE), value_len)
    }

    /// Fills the space at `at` with an entry that spills nothing.
    #[inline(always)]
    pub(super) fn write_inline(
        &mut self,
        at: Address,
        header: Header,
        key: &[u8],
        meta: &Meta,
        value: &[u8],
    ) {
        header.write(&mut self.bytes[at.offset()..], meta, key, value);
    }

    /// Fills the space at `at` with the entry that `header` was planned for. Returns the bytes that
    /// spilling allocated.
    #[inline]
    pub(super) fn write(
        &mut self,
        at: Address,
        header: Header,
        key: &[u8],
        meta: &Meta,
        value: Payload<'_, T>,
    ) -> usize {
        let before = self.spills.heap_bytes();
        let (key_id, value_id);
        let key = if key.len() <= MAX_INLINE {
            key
        } else {
            key_id = self.spills.put(Spill::Key(key.into()));
            &key_id
        };
        let value = match value {
            Payload::Inline(bytes) => bytes,
            Payload::Spilled(value) => {
                value_id = self.spills.put(Spill::Value(value));
                &value_id
            }
        };
        self.write_inline(at, header, key, meta, value);
        self.spills.heap_bytes() - before
    }

    /// Drops the entry's spilled key and returns its spilled value. Its space stays allocated.
    pub(super) fn take_spills(&mut self, at: Address) -> Option<T> {
        let (header, entry) = (self.header(at), &self.bytes[at.offset()..]);
        if let Some(id) = header.key_spill(entry) {
            self.spills.take(id);
        }
        self.take_value(at)
    }

    /// Takes the entry's spilled value, if it has one, and leaves it two meaningless bytes inline.
    pub(super) fn take_value(&mut self, at: Address) -> Option<T> {
        let (header, entry) = (self.header(at), &mut self.bytes[at.offset()..]);
        let Spill::Value(value) = self.spills.take(header.value_spill(entry)?) else {
            unreachable!("the entry names a value")
        };
        header.unspill_value(entry);
        Some(value)
    }

    /// Moves an entry here from `source`, which is about to be dropped. There must be room.
    #[inline]
    pub(super) fn adopt(&mut self, source: &mut Self, at: Address) -> Address {
        let (from, start) = (at.offset(), self.end as usize);
        // What a fixed-size copy writes past the entry is spare, or the next entry's to overwrite.
        if let Some(from) = source.bytes.get(from..from + 64)
            && let Some(to) = self.bytes.get_mut(start..start + 64)
            && let header = Header::read(from)
            && header.size() <= 64
            && !header.has_spills()
        {
            to.copy_from_slice(from);
            self.end += header.size() as u32;
        } else {
            self.adopt_any(source, at);
        }
        Address((start / ALIGN) as u16)
    }

    #[inline(never)]
    fn adopt_any(&mut self, source: &mut Self, at: Address) {
        let header = source.header(at);
        let (start, size) = (self.end as usize, header.size());
        self.end += size as u32;
        let (from, to) = (&source.bytes[at.offset()..], &mut self.bytes[start..]);
        bytes::copy(&mut to[..size], &from[..size]);
        if header.has_spills() {
            let key = header.key_spill(from).zip(Some(header.key_offset()));
            let value = header.value_spill(from).zip(Some(header.value_offset()));
            for (id, offset) in key.into_iter().chain(value) {
                let id = self.spills.put(source.spills.take(id));
                to[offset..][..id.len()].copy_from_slice(&id);
            }
        }
    }
}
