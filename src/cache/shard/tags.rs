//! Which of a shard's entries have which tags.
//!
//! A tag is known by its 64-bit keyed hash, and an entry by its node's address. The sets are trees,
//! which never pause to grow.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::cache::table::Id;

/// A load that outlasts so many removals of tags counts as cancelled.
const MOST_REMOVALS: usize = 4096;

#[derive(Default)]
pub(in crate::cache) struct Tags {
    by_tag: BTreeMap<(u64, usize), Id>,
    by_entry: BTreeSet<(usize, u64)>,
}

impl Tags {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.by_entry.is_empty()
    }

    pub(super) fn add(&mut self, address: usize, id: Id, tags: &[u64]) {
        for &tag in tags {
            self.by_tag.insert((tag, address), id);
            self.by_entry.insert((address, tag));
        }
    }

    pub(super) fn remove(&mut self, address: usize) {
        while let Some(&(_, tag)) = self.by_entry.range((address, 0)..=(address, u64::MAX)).next() {
            self.by_entry.remove(&(address, tag));
            self.by_tag.remove(&(tag, address));
        }
    }

    /// The entry with this tag that has the lowest address from `from` on.
    pub(in crate::cache) fn next(&self, tag: u64, from: usize) -> Option<(usize, Id)> {
        let (&(_, address), &id) = self.by_tag.range((tag, from)..=(tag, usize::MAX)).next()?;
        Some((address, id))
    }
}

/// The tags that were removed while loads were in flight, whose own tags are not known till they end.
#[derive(Default)]
pub(in crate::cache) struct Removals {
    /// How many there have ever been.
    count: u64,
    latest: VecDeque<u64>,
}

impl Removals {
    /// What a load notes when it starts.
    #[inline]
    pub(in crate::cache) fn count(&self) -> u64 {
        self.count
    }

    pub(in crate::cache) fn add(&mut self, tag: u64) {
        if self.latest.len() == MOST_REMOVALS {
            self.latest.pop_front();
        }
        self.latest.push_back(tag);
        self.count += 1;
    }

    /// For when no load is in flight.
    pub(in crate::cache) fn forget(&mut self) {
        self.latest = VecDeque::new();
    }

    /// Whether any of `tags` may have been removed since the count was `start`.
    #[inline]
    pub(in crate::cache) fn include(&self, tags: &[u64], start: u64) -> bool {
        let since = usize::try_from(self.count - start).unwrap_or(usize::MAX);
        !tags.is_empty()
            && (since > self.latest.len()
                || self.latest.iter().rev().take(since).any(|tag| tags.contains(tag)))
    }
}
