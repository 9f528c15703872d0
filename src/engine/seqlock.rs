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

type Word = [u8; 8];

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
    #[inline]
    pub(crate) fn words(self) -> usize {
        usize::from(self.0 as u8)
    }

    #[inline]
    pub(crate) fn label(self) -> u8 {
        (self.0 >> 8) as u8
    }
}

impl<const N: usize> SeqLock<N> {
    pub(crate) fn new() -> Self {
        Self { state: AtomicU64::new(0), words: std::array::from_fn(|_| AtomicU64::new(0)) }
    }

    /// Returns `None` if it is empty.
    #[inline]
    pub(crate) fn version(&self) -> Option<Version> {
        Some(Version(self.state.load(SeqCst))).filter(|version| version.words() > 0)
    }

    /// What this and [`SeqLock::copy_to`] give means nothing until [`SeqLock::still_is`] says so.
    #[inline]
    pub(crate) fn word(&self, at: usize) -> Option<Word> {
        Some(self.words.get(at)?.load(Relaxed).to_ne_bytes())
    }

    #[inline]
    pub(crate) fn copy_to(&self, words: &mut [Word]) {
        for (copy, word) in words.iter_mut().zip(&self.words) {
            *copy = word.load(Relaxed).to_ne_bytes();
        }
    }

    /// Whether all the words that were read since `version` was are of that version.
    #[inline]
    pub(crate) fn still_is(&self, version: Version) -> bool {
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

    /// It must be empty, and `words` must fit.
    pub(crate) fn fill(&self, label: u8, words: &[Word]) {
        debug_assert!(self.version().is_none() && (1..=N).contains(&words.len()));
        // Whoever sees one of these words also sees that the earlier ones were cleared.
        fence(Release);
        for (word, &new) in self.words.iter().zip(words) {
            word.store(u64::from_ne_bytes(new), Relaxed);
        }
        let state = self.state.load(Relaxed) | u64::from(label) << 8 | words.len() as u64;
        self.state.store(state, Release);
    }
}
