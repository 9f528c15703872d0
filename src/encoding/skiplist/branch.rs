//! A node of an upper level: a branch over up to 63 nodes of the level below.
//!
//! Each entry has a child, the number of members under it, and a [`Start`]. The first entry's
//! start is never read: the level above knows where the branch itself starts.

use std::mem;

use super::leaf::sort_prefix;
use super::{Place, SLOTS};

/// Bytes that order members of equal score.
#[derive(Clone, Default)]
struct Tiebreak {
    sort_prefix: u128,
    /// All the bytes, unless `sort_prefix` alone tells them: at most 16, the last of which is not 0.
    bytes: Box<[u8]>,
}

impl Tiebreak {
    fn new(bytes: &[u8]) -> Self {
        let implied = bytes.len() <= 16 && bytes.last() != Some(&0);
        Self {
            sort_prefix: sort_prefix(bytes),
            bytes: if implied { Box::default() } else { bytes.into() },
        }
    }

    #[inline]
    fn is_at_most(&self, member: &[u8], member_prefix: u128) -> bool {
        if self.sort_prefix == member_prefix {
            *self.bytes <= *member
        } else {
            self.sort_prefix < member_prefix
        }
    }

    fn heap_bytes(&self) -> usize {
        size_of::<Self>() + self.bytes.len()
    }
}

/// A score and bytes that sort after every member to the left of a node, and not after any in it.
#[derive(Default)]
pub(super) struct Start {
    score: f64,
    tiebreak: Tiebreak,
}

impl Start {
    /// The shortest start that parts two neighbours.
    pub(super) fn between(below: (&[u8], f64), above: (&[u8], f64)) -> Self {
        let shared = || below.0.iter().zip(above.0).take_while(|(a, b)| a == b).count();
        let len = if below.1 == above.1 { shared() + 1 } else { 0 };
        Self { score: above.1, tiebreak: Tiebreak::new(&above.0[..len]) }
    }
}

#[derive(Clone)]
pub(super) struct Branch {
    /// NaN past the last entry, so that no comparison passes there.
    scores: [f64; SLOTS],
    children: [u32; SLOTS],
    spans: [u32; SLOTS],
    tiebreaks: Vec<Tiebreak>,
    pub(super) parent: Place,
    /// At level 0 the children are leaves.
    pub(super) level: u32,
}

impl Branch {
    fn empty(level: u32) -> Self {
        let (scores, children, spans) = ([f64::NAN; SLOTS], [0; SLOTS], [0; SLOTS]);
        Self { scores, children, spans, tiebreaks: Vec::new(), parent: Place::NOWHERE, level }
    }

    /// A branch with one child.
    pub(super) fn above(level: u32, child: u32, span: usize, node_bytes: &mut usize) -> Self {
        let mut branch = Self::empty(level);
        branch.insert(0, Start::default(), child, span, node_bytes);
        branch
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.tiebreaks.len()
    }

    #[inline]
    pub(super) fn child(&self, at: usize) -> u32 {
        self.children[at % SLOTS]
    }

    pub(super) fn set_child(&mut self, at: usize, child: u32) {
        self.children[at] = child;
    }

    #[inline]
    pub(super) fn span(&self, at: usize) -> usize {
        self.spans[at % SLOTS] as usize
    }

    #[inline]
    pub(super) fn add_to_span(&mut self, at: usize, change: isize) {
        self.spans[at] = self.spans[at].wrapping_add_signed(change as i32);
    }

    /// The members under the entries before `at`.
    #[inline]
    pub(super) fn span_before(&self, at: usize) -> usize {
        self.spans[..at].iter().sum::<u32>() as usize
    }

    /// The last entry whose start's score passes `before`, or else the first.
    #[inline]
    pub(super) fn last_where(&self, before: impl Fn(f64) -> bool) -> usize {
        let passes = |at: usize| usize::from(before(self.scores[at % SLOTS]));
        let group = 8 * (1..8).map(|group| passes(group * 8)).sum::<usize>();
        group + (1..8).map(|at| passes(group + at)).sum::<usize>()
    }

    /// The entry under which this member belongs.
    #[inline]
    pub(super) fn entry_for(&self, member: &[u8], score: f64) -> usize {
        let at = self.last_where(|start| start < score);
        // A branch is never full, so there is a next score.
        if self.scores[(at + 1) % SLOTS] != score {
            return at;
        }
        let ties = &self.tiebreaks[at + 1..=self.last_where(|start| start <= score)];
        let member_prefix = sort_prefix(member);
        at + ties.partition_point(|tiebreak| tiebreak.is_at_most(member, member_prefix))
    }

    /// The entry that holds the member at `rank` of the branch's `total`, and its rank in there.
    #[inline]
    pub(super) fn entry_at(&self, mut rank: usize, total: usize) -> (usize, usize) {
        if rank <= total / 2 {
            let mut at = 0;
            while rank >= self.span(at) {
                rank -= self.span(at);
                at += 1;
            }
            return (at, rank);
        }
        let (mut at, mut start) = (self.len(), total);
        while start > rank {
            at -= 1;
            start -= self.span(at);
        }
        (at, rank - start)
    }

    pub(super) fn insert(
        &mut self,
        at: usize,
        start: Start,
        child: u32,
        span: usize,
        node_bytes: &mut usize,
    ) {
        let len = self.len();
        debug_assert!(at <= len && len < SLOTS);
        self.scores.copy_within(at..len, at + 1);
        self.children.copy_within(at..len, at + 1);
        self.spans.copy_within(at..len, at + 1);
        (self.scores[at], self.children[at], self.spans[at]) = (start.score, child, span as u32);
        *node_bytes += start.tiebreak.heap_bytes();
        self.tiebreaks.insert(at, start.tiebreak);
    }

    /// Removes an entry, and returns its start.
    pub(super) fn remove(&mut self, at: usize, node_bytes: &mut usize) -> Start {
        let (len, start) = (self.len(), self.replace_start(at, Start::default(), node_bytes));
        self.scores.copy_within(at + 1..len, at);
        self.children.copy_within(at + 1..len, at);
        self.spans.copy_within(at + 1..len, at);
        self.scores[len - 1] = f64::NAN;
        *node_bytes -= self.tiebreaks.remove(at).heap_bytes();
        start
    }

    pub(super) fn replace_start(
        &mut self,
        at: usize,
        start: Start,
        node_bytes: &mut usize,
    ) -> Start {
        *node_bytes += start.tiebreak.heap_bytes();
        *node_bytes -= self.tiebreaks[at].heap_bytes();
        let tiebreak = mem::replace(&mut self.tiebreaks[at], start.tiebreak);
        Start { score: mem::replace(&mut self.scores[at], start.score), tiebreak }
    }

    /// Moves the upper half of the entries into a new branch.
    pub(super) fn split_off(&mut self) -> Self {
        let mut upper = Self::empty(self.level);
        upper.append(self, self.len() / 2);
        upper
    }

    /// Moves the entries of `source` from `first` on to the end of this branch.
    pub(super) fn append(&mut self, source: &mut Self, first: usize) {
        let (from, to) = (first..source.len(), self.len()..self.len() + source.len() - first);
        self.scores[to.clone()].copy_from_slice(&source.scores[from.clone()]);
        self.children[to.clone()].copy_from_slice(&source.children[from.clone()]);
        self.spans[to].copy_from_slice(&source.spans[from.clone()]);
        source.scores[from.clone()].fill(f64::NAN);
        self.tiebreaks.extend(source.tiebreaks.drain(from));
    }
}
