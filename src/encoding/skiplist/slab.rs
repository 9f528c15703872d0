//! Numbered storage for nodes, in chunks, so that growing never copies much.

use std::ops::{Index, IndexMut};

/// Values that keep their numbers, unless [`Slab::compact`] says otherwise.
pub(super) struct Slab<T, const CHUNK: usize> {
    /// All but the last are full, and none is empty.
    chunks: Vec<Vec<Option<T>>>,
    /// The vacant numbers, and maybe some that compaction has since cut off the end.
    vacant: Vec<u32>,
    slots: usize,
    len: usize,
    /// Kept up to date, since every write to a sorted set asks for it twice.
    heap_bytes: usize,
}

impl<T, const CHUNK: usize> Slab<T, CHUNK> {
    pub(super) fn new() -> Self {
        Self { chunks: Vec::new(), vacant: Vec::new(), slots: 0, len: 0, heap_bytes: 0 }
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        debug_assert_eq!(self.heap_bytes, self.count_bytes());
        self.heap_bytes
    }

    fn count_bytes(&self) -> usize {
        let spare = self.chunks.last().map_or(0, |last| last.capacity() - last.len());
        (self.slots + spare) * size_of::<Option<T>>()
            + self.chunks.capacity() * size_of::<Vec<T>>()
            + self.vacant.capacity() * size_of::<u32>()
    }

    pub(super) fn insert(&mut self, value: T) -> u32 {
        self.len += 1;
        let id = self.place(value);
        self.heap_bytes = self.count_bytes();
        id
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
        self.heap_bytes = self.count_bytes();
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
        let mut moved = None;
        while moved.is_none() && self.slots > self.len * 2 + 1 {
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
            moved = value.map(|value| (self.slots as u32, self.place(value)));
            self.heap_bytes = self.count_bytes();
        }
        moved
    }

    #[inline]
    fn slot(&mut self, id: u32) -> &mut Option<T> {
        &mut self.chunks[id as usize / CHUNK][id as usize % CHUNK]
    }
}

impl<T: Clone, const CHUNK: usize> Clone for Slab<T, CHUNK> {
    /// The copy has none of the original's spare capacity, so it is counted afresh.
    fn clone(&self) -> Self {
        let copy = Self { chunks: self.chunks.clone(), vacant: self.vacant.clone(), ..*self };
        Self { heap_bytes: copy.count_bytes(), ..copy }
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
