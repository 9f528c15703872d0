//! An ordered map for keys that mostly arrive at the back and leave from the front.
//!
//! ```text
//! chunks: | floor | floor | floor |
//!             |       |       '--> | key value | key value | ...   at most 64
//! ```
//!
//! No key of a chunk is below its floor, or as high as the next chunk's; the first chunk's floor
//! means nothing. Only a lone chunk may be empty. Unlike a `BTreeMap`, this takes O(1) time at both
//! ends, fills its chunks when keys ascend, and knows its size in bytes.

use std::borrow::Borrow;
use std::collections::VecDeque;

use super::search;

const CHUNK: usize = 64;

/// A deque with no more room than this is not worth shrinking.
const SMALL: usize = 4;

#[derive(Clone)]
struct Chunk<K, V> {
    floor: K,
    items: VecDeque<(K, V)>,
}

pub(crate) struct SortedMap<K, V> {
    chunks: VecDeque<Chunk<K, V>>,
    len: usize,
    /// The capacities of all chunks, added up.
    slots: usize,
}

impl<K, V> Default for SortedMap<K, V> {
    fn default() -> Self {
        Self { chunks: VecDeque::new(), len: 0, slots: 0 }
    }
}

impl<K: Clone, V: Clone> Clone for SortedMap<K, V> {
    fn clone(&self) -> Self {
        let chunks = self.chunks.clone();
        let slots = chunks.iter().map(|chunk| chunk.items.capacity()).sum();
        Self { chunks, len: self.len, slots }
    }
}

impl<K: Ord + Clone, V> SortedMap<K, V> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The bytes that the map has allocated, without any that its keys and values own. O(1).
    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        self.chunks.capacity() * size_of::<Chunk<K, V>>() + self.slots * size_of::<(K, V)>()
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<&(K, V)> {
        self.chunks.front()?.items.front()
    }

    #[inline]
    pub(crate) fn last(&self) -> Option<&(K, V)> {
        self.chunks.back()?.items.back()
    }

    #[inline]
    pub(crate) fn last_mut(&mut self) -> Option<&mut V> {
        self.chunks.back_mut()?.items.back_mut().map(|(_, value)| value)
    }

    /// Returns the chunk where `key` belongs, and its index there or the one it would get.
    fn locate<Q: Ord + ?Sized>(&self, key: &Q) -> Option<(usize, Result<usize, usize>)>
    where
        K: Borrow<Q>,
    {
        let reached = |chunk: &Chunk<K, V>| chunk.floor.borrow() <= key;
        let at = if !self.chunks.get(1).is_some_and(reached) {
            0
        } else if self.chunks.back().is_some_and(reached) {
            self.chunks.len() - 1
        } else {
            self.chunks.partition_point(reached) - 1
        };
        let items = &self.chunks.get(at)?.items;
        if items.front().is_some_and(|(first, _)| first.borrow() == key) {
            return Some((at, Ok(0)));
        }
        if items.back().is_none_or(|(last, _)| last.borrow() < key) {
            return Some((at, Err(items.len())));
        }
        let index = search::partition_point(items.len(), |index| items[index].0.borrow() < key);
        Some((at, if items[index].0.borrow() == key { Ok(index) } else { Err(index) }))
    }

    #[inline]
    pub(crate) fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        let (at, index) = self.locate(key)?;
        Some(&self.chunks[at].items[index.ok()?].1)
    }

    #[inline]
    pub(crate) fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        let (at, index) = self.locate(key)?;
        Some(&mut self.chunks[at].items[index.ok()?].1)
    }

    /// Returns the value that `key` had.
    pub(crate) fn insert(&mut self, key: K, value: V) -> Option<V> {
        if let Some(Chunk { items, .. }) = self.chunks.back_mut()
            && items.len() < items.capacity()
            && items.back().is_some_and(|(last, _)| *last < key)
        {
            items.push_back((key, value));
            self.len += 1;
            return None;
        }
        self.search_and_insert(key, value)
    }

    fn search_and_insert(&mut self, key: K, value: V) -> Option<V> {
        let (at, index) = match self.locate(&key) {
            Some((at, Ok(index))) => {
                return Some(std::mem::replace(&mut self.chunks[at].items[index].1, value));
            }
            Some((at, Err(index))) if self.has_room(at) => (at, index),
            Some((at, Err(index))) => self.make_room(at, index, &key),
            None => {
                self.chunks.reserve_exact(1);
                self.add_chunk(0, key.clone(), VecDeque::with_capacity(1));
                (0, 0)
            }
        };
        let items = &mut self.chunks[at].items;
        if index == items.len() {
            items.push_back((key, value));
        } else {
            items.insert(index, (key, value));
        }
        self.len += 1;
        None
    }

    #[inline]
    fn has_room(&self, at: usize) -> bool {
        let items = &self.chunks[at].items;
        items.len() < items.capacity()
    }

    /// Grows or splits a full chunk, and returns where `key` belongs then.
    #[cold]
    fn make_room(&mut self, at: usize, index: usize, key: &K) -> (usize, usize) {
        let is_last = at + 1 == self.chunks.len();
        let items = &mut self.chunks[at].items;
        let len = items.len();
        if len < CHUNK {
            items.reserve_exact(len.clamp(1, CHUNK - len));
            self.slots += items.capacity() - len;
            return (at, index);
        }
        let mut upper = VecDeque::with_capacity(CHUNK);
        if is_last && index == len {
            self.add_chunk(at + 1, key.clone(), upper);
            return (at + 1, 0);
        }
        let half = len / 2;
        upper.extend(items.drain(half..));
        self.add_chunk(at + 1, upper[0].0.clone(), upper);
        if index > half { (at + 1, index - half) } else { (at, index) }
    }

    fn add_chunk(&mut self, at: usize, floor: K, items: VecDeque<(K, V)>) {
        self.slots += items.capacity();
        self.chunks.insert(at, Chunk { floor, items });
    }

    pub(crate) fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let (at, index) = self.locate(key)?;
        let (index, leads_others) = (index.ok()?, at == 0 && self.chunks.len() > 1);
        let items = &mut self.chunks[at].items;
        let (_, value) = if index == 0 { items.pop_front() } else { items.remove(index) }?;
        self.len -= 1;
        // The first of several chunks is usually on its way to being empty.
        let sparse = !leads_others && items.capacity() > SMALL.max(items.len() * 5 / 2);
        if sparse || (items.is_empty() && self.len > 0) {
            self.release(at);
        }
        Some(value)
    }

    /// Gives back the room that a chunk no longer needs.
    #[cold]
    fn release(&mut self, at: usize) {
        let items = &mut self.chunks[at].items;
        self.slots -= items.capacity();
        if !items.is_empty() || self.len == 0 {
            items.shrink_to(SMALL.max(items.len() * 5 / 4));
            self.slots += items.capacity();
            return;
        }
        self.chunks.remove(at);
        if self.chunks.capacity() > SMALL.max(self.chunks.len() * 4) {
            self.chunks.shrink_to(self.chunks.len() * 2);
        }
    }

    /// Counts the keys below `key`, by adding up the chunks on its nearer side.
    pub(crate) fn rank(&self, key: &K) -> usize {
        let Some((at, Ok(index) | Err(index))) = self.locate(key) else { return 0 };
        let len = |chunk: &Chunk<K, V>| chunk.items.len();
        if at < self.chunks.len() / 2 {
            self.chunks.range(..at).map(len).sum::<usize>() + index
        } else {
            self.len - self.chunks.range(at..).map(len).sum::<usize>() + index
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &(K, V)> {
        self.chunks.iter().flat_map(|chunk| &chunk.items)
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.chunks.iter_mut().flat_map(|chunk| &mut chunk.items).map(|(_, value)| value)
    }

    /// Iterates upwards from the first key that is at least `key`.
    #[inline]
    pub(crate) fn ascend(&self, key: K) -> impl Iterator<Item = &(K, V)> {
        let (at, index) = self.locate(&key).unwrap_or((0, Err(0)));
        let mut skip = index.unwrap_or_else(|index| index);
        let chunks = self.chunks.range(at..);
        chunks.flat_map(move |chunk| chunk.items.range(std::mem::take(&mut skip)..))
    }

    /// Returns the last item whose key is at most `key`.
    #[inline]
    pub(crate) fn at_most(&self, key: &K) -> Option<&(K, V)> {
        match self.locate(key)? {
            (at, Ok(index)) => self.chunks[at].items.get(index),
            (at, Err(0)) => self.chunks[at.checked_sub(1)?].items.back(),
            (at, Err(index)) => self.chunks[at].items.get(index - 1),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn behaves_like_a_btree_map() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut map, mut model) = (SortedMap::default(), BTreeMap::new());
        for step in 0..60_000_u32 {
            let key = match step / 10_000 {
                0 => step / 8,
                1 => (20_000 - step) / 8,
                _ => rng.u32(..1300),
            };
            if rng.u32(..100) < if step / 5_000 % 2 == 0 { 80 } else { 3 } {
                assert_eq!(map.insert(key, step), model.insert(key, step));
            } else {
                assert_eq!(map.remove(&key), model.remove(&key));
            }
            if step % 100 == 0 {
                assert_eq!(map.rank(&key), model.range(..key).count());
            }
            let probe = rng.u32(..1300);
            let pair = |(key, value): (&u32, &u32)| (*key, *value);
            assert_eq!(map.len(), model.len());
            assert_eq!(map.get(&probe), model.get(&probe));
            assert_eq!(map.first().copied(), model.first_key_value().map(pair));
            assert_eq!(map.last().copied(), model.last_key_value().map(pair));
            assert_eq!(map.at_most(&probe).copied(), model.range(..=probe).next_back().map(pair));
            if step % 500 == 0 {
                assert!(map.ascend(probe).copied().eq(model.range(probe..).map(pair)));
                assert_eq!(
                    map.slots,
                    map.chunks.iter().map(|chunk| chunk.items.capacity()).sum::<usize>()
                );
            }
        }
    }

    #[test]
    fn ascending_keys_fill_their_chunks_and_memory_comes_back() {
        let mut map = SortedMap::default();
        (0..6400_u64).for_each(|key| assert_eq!(map.insert(key, ()), None));
        assert_eq!(map.slots, 6400);
        (0..6400).for_each(|key| assert_eq!(map.remove(&key), Some(())));
        assert!(map.heap_bytes() < 300, "{}", map.heap_bytes());
    }
}
