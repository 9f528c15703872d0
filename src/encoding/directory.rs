//! Extendible hashing: small segments, each owning the hashes that share a prefix.
//!
//! ```text
//! top 2 bits   00   01   10   11
//! routes     |  0 |  0 |  1 |  2 |
//! segments   [ prefix 0 ][ prefix 10 ][ prefix 11 ]
//! ```
//!
//! A table grows by splitting one segment and shrinks by merging two, so neither ever pauses for
//! long. Segments cover the hashes in order, so a hash is also a scan cursor that survives both.
//! Only the top 32 bits of a hash are used here.
//!
//! No split can part hashes that collide, so [`Directory::can_split`] sets a limit. Past it, the
//! owner lets a segment grow, or adds a *sibling*: another segment with the same prefix. The routes
//! lead to any one of the siblings.

use std::ops::{Index, IndexMut};

/// The longest prefix. It leaves 8 of the top 32 bits for a segment's own use.
const MAX_DEPTH: u32 = 24;

/// The hashes that start with the top `depth` bits of `first`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Prefix {
    first: u32,
    depth: u32,
}

impl Prefix {
    #[inline]
    pub(crate) fn depth(self) -> u32 {
        self.depth
    }

    /// The top 32 bits of the lowest hash with this prefix.
    pub(crate) fn first(self) -> u32 {
        self.first
    }

    /// Where the next prefix starts, or `None` after the last.
    pub(crate) fn end(self) -> Option<u32> {
        (self.first | u32::MAX >> self.depth).checked_add(1)
    }

    /// The part of all hashes that have this prefix, given how [`top`] bends them.
    #[cfg(feature = "snapshot")]
    pub(crate) fn share(self) -> f64 {
        let below = |top: f64| ((9.0 + 16.0 * top / 2_f64.powi(32)).sqrt() - 3.0) / 2.0;
        self.end().map_or(1.0, |end| below(end.into())) - below(self.first.into())
    }

    /// The two prefixes that are one bit longer.
    pub(crate) fn halves(self) -> [Self; 2] {
        debug_assert!(self.depth < MAX_DEPTH);
        let depth = self.depth + 1;
        [self.first, self.first | 1 << (32 - depth)].map(|first| Self { first, depth })
    }

    /// The prefix that is one bit shorter.
    pub(crate) fn parent(self) -> Self {
        Self { first: self.first & !(1 << (32 - self.depth)), depth: self.depth - 1 }
    }
}

/// The part of a hash that orders it among segments.
///
/// It is bent, so that low values come up two thirds more often than high ones. Evenly filled
/// segments would all grow and split together: memory would swing, and none could reuse the
/// allocation that another had outgrown.
#[inline]
pub(crate) fn top(hash: u64) -> u32 {
    // For x from 0 to 1, this is (x² + 3x) / 4.
    let even = hash >> 34;
    ((even * (even + (3 << 30))) >> 30) as u32
}

/// What a [`Directory`] holds.
pub(crate) trait Prefixed {
    fn prefix(&self) -> Prefix;
}

/// Segments that together own every hash. Indexed by segment number, which a merge changes.
#[derive(Clone)]
pub(crate) struct Directory<S> {
    /// The segment for each value of the top `depth` bits. Empty while there is only one.
    routes: Vec<u32>,
    depth: u32,
    segments: Vec<S>,
}

impl<S: Prefixed> Directory<S> {
    /// `only` must have the empty prefix.
    pub(crate) fn new(only: S) -> Self {
        Self { routes: Vec::new(), depth: 0, segments: vec![only] }
    }

    /// The number of the segment that owns hashes with these top bits.
    #[inline]
    pub(crate) fn route(&self, top: u32) -> usize {
        self.routes.get(self.route_index(top)).map_or(0, |&segment| segment as usize)
    }

    #[inline]
    fn route_index(&self, top: u32) -> usize {
        ((u64::from(top) * self.routes.len() as u64) >> 32) as usize
    }

    #[inline]
    pub(crate) fn segments(&self) -> &[S] {
        &self.segments
    }

    /// The directory's own allocations, without those of its segments.
    pub(crate) fn heap_bytes(&self) -> usize {
        self.routes.capacity() * size_of::<u32>() + self.segments.capacity() * size_of::<S>()
    }

    /// Whether segment `at` may split, in a table of so many entries. The routes never come to
    /// outnumber the entries, which only hashes that share a very long prefix would ask for.
    pub(crate) fn can_split(&self, at: usize, entries: usize) -> bool {
        let depth = self.segments[at].prefix().depth;
        depth < self.depth || depth < MAX_DEPTH && 2 << depth <= entries
    }

    /// Adds a segment whose prefix another one already has, and returns its number.
    pub(crate) fn add_sibling(&mut self, sibling: S) -> usize {
        debug_assert_eq!(self[self.route(sibling.prefix().first)].prefix(), sibling.prefix());
        self.segments.push(sibling);
        self.segments.len() - 1
    }

    /// The numbers of all segments with this prefix. It looks at every segment.
    #[cold]
    pub(crate) fn siblings(&self, prefix: Prefix) -> Vec<usize> {
        (0..self.segments.len()).filter(|&at| self.segments[at].prefix() == prefix).collect()
    }

    /// Replaces segment `at` with the two halves of its prefix.
    pub(crate) fn split(&mut self, at: usize, [low, high]: [S; 2]) {
        if high.prefix().depth > self.depth {
            self.depth += 1;
            let old = |index: usize| self.routes.get(index / 2).copied().unwrap_or(0);
            self.routes = (0..1 << self.depth).map(old).collect();
        }
        self.segments[at] = low;
        self.segments.push(high);
        self.point_at(self.segments.len() - 1);
    }

    /// The segment that `at` could merge with: the other half of its parent, if that is whole.
    pub(crate) fn buddy(&self, at: usize) -> Option<usize> {
        let Prefix { first, depth } = self.segments[at].prefix();
        let other = (depth > 0).then(|| self.route(first ^ 1 << (32 - depth)))?;
        (self.segments[other].prefix().depth == depth).then_some(other)
    }

    /// Replaces two buddies, or two siblings, with what `join` makes of them, and returns its number.
    pub(crate) fn merge(&mut self, a: usize, b: usize, join: impl FnOnce(&mut S, S) -> S) -> usize {
        let (kept, gone) = (a.min(b), a.max(b));
        let other = self.segments.swap_remove(gone);
        self.segments[kept] = join(&mut self.segments[kept], other);
        self.point_at(kept);
        if gone < self.segments.len() {
            self.point_at(gone);
        }
        if self.segments.len() * 3 <= self.segments.capacity() || self.segments.len() == 1 {
            self.shrink();
        }
        kept
    }

    fn point_at(&mut self, at: usize) {
        let prefix = self.segments[at].prefix();
        let start = self.route_index(prefix.first);
        self.routes[start..][..1 << (self.depth - prefix.depth)].fill(at as u32);
    }

    fn shrink(&mut self) {
        self.segments.shrink_to_fit();
        let depth = self.segments.iter().map(|segment| segment.prefix().depth).max().unwrap_or(0);
        let kept = self.routes.iter().step_by(1 << (self.depth - depth));
        self.routes = if depth == 0 { Vec::new() } else { kept.copied().collect() };
        self.depth = depth;
    }
}

impl<S> Index<usize> for Directory<S> {
    type Output = S;

    #[inline]
    fn index(&self, at: usize) -> &S {
        &self.segments[at]
    }
}

impl<S> IndexMut<usize> for Directory<S> {
    #[inline]
    fn index_mut(&mut self, at: usize) -> &mut S {
        &mut self.segments[at]
    }
}
