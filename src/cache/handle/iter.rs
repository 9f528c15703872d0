//! Going through the entries, a few at a time.

use std::iter::FusedIterator;
use std::{fmt, vec};

use super::Cache;
use crate::cache::shared::Shared;
use crate::cache::table::{Code, Owned};

/// About how many entries are taken at a time.
const SLICE: usize = 256;

/// A position in the order of hashes, which stays the same when a table is resized.
#[derive(Default)]
pub(super) struct Cursor {
    shard: usize,
    code: u32,
}

impl Cursor {
    /// Returns the next few nodes, live or not, and their shard.
    pub(super) fn next<K, V>(
        &mut self,
        shared: &Shared<K, V>,
    ) -> Option<(usize, Vec<Owned<K, V>>)> {
        let shard = shared.shards().find(|&shard| shard >= self.shard)?;
        let locked = shared.lock(shard);
        let span = (Code::END.0 as usize).div_ceil(locked.table.len() / SLICE + 1) as u32;
        let codes = Code(self.code)..Code::END.min(Code(self.code + span));
        (self.shard, self.code) =
            if codes.end == Code::END { (shard + 1, 0) } else { (shard, codes.end.0) };
        Some((shard, locked.table.in_range(codes).map(|node| node.to_owned()).collect()))
    }
}

impl<K: Clone, V: Clone, S> Cache<K, V, S> {
    /// Returns clones of the entries, in no order. This is no use of them.
    ///
    /// It holds no lock between steps. A key that is there throughout comes exactly once, with a
    /// value that it had meanwhile, and any other comes once at the most.
    ///
    /// # Examples
    ///
    /// ```
    /// let cache = keyloft::Cache::new(100);
    /// (1..=4).for_each(|number| cache.insert(number, number * 10));
    /// assert_eq!(cache.iter().map(|(_, value)| value).sum::<i32>(), 100);
    /// ```
    pub fn iter(&self) -> Iter<'_, K, V> {
        Iter { shared: &self.shared, cursor: Cursor::default(), slice: Vec::new().into_iter() }
    }
}

impl<'a, K: Clone, V: Clone, S> IntoIterator for &'a Cache<K, V, S> {
    type Item = (K, V);
    type IntoIter = Iter<'a, K, V>;

    fn into_iter(self) -> Iter<'a, K, V> {
        self.iter()
    }
}

/// The entries of a cache. [`Cache::iter`] makes one.
#[must_use = "an iterator does nothing until it is used"]
pub struct Iter<'a, K, V> {
    shared: &'a Shared<K, V>,
    cursor: Cursor,
    slice: vec::IntoIter<(K, V)>,
}

impl<K: Clone, V: Clone> Iterator for Iter<'_, K, V> {
    type Item = (K, V);

    fn next(&mut self) -> Option<(K, V)> {
        while self.slice.len() == 0 {
            let Some((_, nodes)) = self.cursor.next(self.shared) else {
                self.cursor.shard = usize::MAX;
                return None;
            };
            let live = nodes.iter().map(Owned::get).filter(|&n| self.shared.settings.is_live(n));
            let entries = live.filter_map(|node| Some((node.key().clone(), node.value()?.clone())));
            self.slice = entries.collect::<Vec<_>>().into_iter();
        }
        self.slice.next()
    }
}

impl<K: Clone, V: Clone> FusedIterator for Iter<'_, K, V> {}

impl<K, V> fmt::Debug for Iter<'_, K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Iter").finish_non_exhaustive()
    }
}
