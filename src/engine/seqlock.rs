//! A sequence lock: a few bytes that one thread at a time replaces, and that any thread copies out
//! without writing to shared memory.
//!
//! ```text
//! state:  | generation: 48 bits | label: 8 bits | words: 8 bits |     no words: it is empty
//! ```
//!
//! A reader copies the words, and keeps them if the state is the same before and after. They are
//! atomic, so a copy that overlaps a write is only wrong, and not a data race.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::sync::{AtomicU64, fence};

const WORD: usize = size_of::<u64>();

/// It holds up to `N` words. Its writers must exclude each other.
#[repr(C, align(64))]
pub(crate) struct SeqLock<const N: usize> {
    state: AtomicU64,
    words: [AtomicU64; N],
}

/// What a [`SeqLock`] held at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Version(u64);

impl Version {
    /// How many bytes, rounded up to a whole word.
    #[inline]
    pub(crate) fn len(self) -> usize {
        usize::from(self.0 as u8) * WORD
    }

    #[inline]
    pub(crate) fn label(self) -> u8 {
        (self.0 >> 8) as u8
    }
}

impl<const N: usize> SeqLock<N> {
    pub(crate) const CAPACITY: usize = N * WORD;

    pub(crate) fn new() -> Self {
        Self { state: AtomicU64::new(0), words: std::array::from_fn(|_| AtomicU64::new(0)) }
    }

    /// Returns `None` if it is empty.
    #[inline]
    pub(crate) fn version(&self) -> Option<Version> {
        Some(Version(self.state.load(SeqCst))).filter(|version| version.len() > 0)
    }

    /// Fills as much of `bytes` as there are words for, and returns whether they are of `version`.
    #[inline]
    pub(crate) fn copy_to(&self, bytes: &mut [u8], version: Version) -> bool {
        for (chunk, word) in bytes.as_chunks_mut().0.iter_mut().zip(&self.words) {
            *chunk = word.load(Relaxed).to_ne_bytes();
        }
        fence(Acquire);
        self.state.load(Relaxed) == version.0
    }

    /// Returns whether it held anything. Once this has returned, no read that starts will find that.
    #[inline]
    pub(crate) fn clear(&self) -> bool {
        let version = self.version();
        if let Some(Version(state)) = version {
            self.state.store((state | 0xffff) + 1, SeqCst);
        }
        version.is_some()
    }

    /// It must be empty, and `bytes` must fit.
    pub(crate) fn fill(&self, label: u8, bytes: &[u8]) {
        debug_assert!(self.version().is_none() && (1..=Self::CAPACITY).contains(&bytes.len()));
        // Whoever sees one of these words also sees that the earlier ones were cleared.
        fence(Release);
        for (word, chunk) in self.words.iter().zip(bytes.chunks(WORD)) {
            let mut padded = [0; WORD];
            padded[..chunk.len()].copy_from_slice(chunk);
            word.store(u64::from_ne_bytes(padded), Relaxed);
        }
        let state =
            self.state.load(Relaxed) | u64::from(label) << 8 | bytes.len().div_ceil(WORD) as u64;
        self.state.store(state, Release);
    }
}
