//! Numbered storage for nodes, in chunks, so that growing never copies much.

use std::ops::{Index, IndexMut};

/// Values that keep their numbers, unless [`Slab::compact`] says otherwise.
#[derive(Clone)]
pub(super) struct Slab<T, const CHUNK: usize> {
    /// All but the last are full, and none is empty.
    chunks: Vec<Vec<Option<T>>>,
    /// The vacant numbers, and maybe some that compaction has since cut off the end.
    vacant: Vec<u32>,
    slots: usize,
    len: usize,
}

impl<T, const CHUNK: usize> Slab<T, CHUNK> {
    pub(super) fn new() -> Self {
        Self { chunks: Vec::new(), vacant: Vec::new(), slots: 0, len: 0 }
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        let spare = self.chunks.last().map_or(0, |last| last.capacity() - last.len());
        (self.slots + spare) * size_of::<Option<T>>()
            + self.chunks.capacity() * size_of::<Vec<T>>()
            + self.vacant.capacity() * size_of::<u32>()
    }

    pub(super) fn insert(&mut self, value: T) -> u32 {
        self.len += 1;
        self.place(value)
    }

    fn place(&mut self, value: T) -> u32 {
        while let Some(id) = self.vacant.pop() {
            if (id as usize) < self.slots {
                *self.slot(id) = Some(value);
                return id;
            }
        }
        match self.chunks.last_mut() {
            Some(last) if last.len() < CHUNK => last.push(Some(value)),
            _ => self.chunks.push(vec![Some(value)]),
        }
        self.slots += 1;
        self.slots as u32 - 1
    }

    pub(super) fn remove(&mut self, id: u32) -> T {
        self.len -= 1;
        self.vacant.push(id);
        self.take(id)
    }

    /// Lends a value out, so that it can change together with another.
    pub(super) fn take(&mut self, id: u32) -> T {
        self.slot(id).take().expect("the node exists")
    }

    pub(super) fn put_back(&mut self, id: u32, value: T) {
        *self.slot(id) = Some(value);
    }

    /// While most slots are vacant, drops the last. Stops at one that holds a value, which moves:
    /// returns its old and its new number.
    pub(super) fn compact(&mut self) -> Option<(u32, u32)> {
        while self.slots > self.len * 2 + 1 {
            let last = self.chunks.last_mut()?;
            let value = last.pop()?;
            if last.is_empty() {
                self.chunks.pop();
            } else if last.capacity() > last.len() * 5 / 2 {
                last.shrink_to_fit();
            }
            self.slots -= 1;
            if self.vacant.capacity() > self.slots * 2 + 4 {
                self.vacant.retain(|&id| (id as usize) < self.slots);
                self.vacant.shrink_to_fit();
            }
            if let Some(value) = value {
                return Some((self.slots as u32, self.place(value)));
            }
        }
        None
    }

    #[inline]
    fn slot(&mut self, id: u32) -> &mut Option<T> {
        &mut self.chunks[id as usize / CHUNK][id as usize % CHUNK]
    }
}

impl<T, const CHUNK: usize> Index<u32> for Slab<T, CHUNK> {
    type Output = T;

    #[inline]
    fn index(&self, id: u32) -> &T {
        self.chunks[id as usize / CHUNK][id as usize % CHUNK].as_ref().expect("the node exists")
    }
}

impl<T, const CHUNK: usize> IndexMut<u32> for Slab<T, CHUNK> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut T {
        self.slot(id).as_mut().expect("the node exists")
    }
}
