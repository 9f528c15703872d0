//! The keys and values of one segment that are too large, or too rich, to lie inline.

use std::mem;

use crate::prefetch::prefetch_past;

/// A number in [`Spills`], as an entry stores it.
pub(super) type SpillId = [u8; 2];

#[derive(Clone)]
pub(super) enum Spill<T> {
    /// Links to the next vacant place.
    Vacant(Option<SpillId>),
    Key(Box<[u8]>),
    Value(T),
}

#[derive(Clone)]
pub(super) struct Spills<T> {
    places: Vec<Spill<T>>,
    vacant: Option<SpillId>,
    key_bytes: usize,
}

impl<T: 'static> Spills<T> {
    pub(super) const NONE: &'static Self = &Self::new();
}

impl<T> Spills<T> {
    pub(super) const fn new() -> Self {
        Self { places: Vec::new(), vacant: None, key_bytes: 0 }
    }

    /// Counts the keys, but not what the values own.
    pub(super) fn heap_bytes(&self) -> usize {
        self.places.capacity() * size_of::<Spill<T>>() + self.key_bytes
    }

    pub(super) fn places(&self) -> usize {
        self.places.len()
    }

    /// Starts fetching a place, which need not exist.
    #[inline]
    pub(super) fn prefetch(&self, number: usize) {
        let offset = number * size_of::<Spill<T>>();
        prefetch_past(&*self.places, offset);
        prefetch_past(&*self.places, offset + size_of::<Spill<T>>() - 1);
    }

    #[inline]
    pub(super) fn key(&self, id: SpillId) -> &[u8] {
        match &self.places[number(id)] {
            Spill::Key(key) => key,
            _ => unreachable!("the entry names a key"),
        }
    }

    #[inline]
    pub(super) fn value(&self, id: SpillId) -> &T {
        match &self.places[number(id)] {
            Spill::Value(value) => value,
            _ => unreachable!("the entry names a value"),
        }
    }

    #[inline]
    pub(super) fn value_mut(&mut self, id: SpillId) -> &mut T {
        match &mut self.places[number(id)] {
            Spill::Value(value) => value,
            _ => unreachable!("the entry names a value"),
        }
    }

    pub(super) fn put(&mut self, spill: Spill<T>) -> SpillId {
        if let Spill::Key(key) = &spill {
            self.key_bytes += key.len();
        }
        if let Some(id) = self.vacant {
            let Spill::Vacant(next) = mem::replace(&mut self.places[number(id)], spill) else {
                unreachable!("the chain links vacant places")
            };
            self.vacant = next;
            return id;
        }
        let len = self.places.len();
        if len == self.places.capacity() {
            self.places.reserve_exact(len / 4 + 1);
        }
        self.places.push(spill);
        (len as u16).to_ne_bytes()
    }

    pub(super) fn take(&mut self, id: SpillId) -> Spill<T> {
        let vacant = Spill::Vacant(self.vacant.replace(id));
        let spill = mem::replace(&mut self.places[number(id)], vacant);
        if let Spill::Key(key) = &spill {
            self.key_bytes -= key.len();
        }
        spill
    }
}

#[inline]
fn number(id: SpillId) -> usize {
    usize::from(u16::from_ne_bytes(id))
}
