//! Where a command's keys are among its arguments.

use std::ops::Range;

use super::args::is_keyword;
use crate::number;

/// One run of keys, as Redis's key specifications describe it.
#[derive(Clone, Copy)]
pub(crate) struct KeySpec {
    pub(crate) start: Start,
    pub(crate) run: Run,
    /// Redis's words for what the command does with these keys.
    pub(crate) flags: &'static str,
}

#[derive(Clone, Copy)]
pub(crate) enum Start {
    At(usize),
    /// After a word, which is looked for from this position on; or if negative, backwards from so
    /// far before the end.
    After(&'static str, isize),
    Unknown,
}

#[derive(Clone, Copy)]
pub(crate) enum Run {
    /// Every `step`th argument, up to `last` after the start; or if negative, from the end. With
    /// a `share` of 2, the first half of what is left.
    Range {
        last: isize,
        step: usize,
        share: usize,
    },
    /// A count, and then so many keys, `step` apart.
    Counted {
        step: usize,
    },
    Unknown,
}

/// One key, at a position.
pub(crate) const fn key(at: usize, flags: &'static str) -> KeySpec {
    KeySpec { start: Start::At(at), run: Run::Range { last: 0, step: 1, share: 0 }, flags }
}

/// One key, after a word.
pub(crate) const fn key_after(word: &'static str, from: isize, flags: &'static str) -> KeySpec {
    KeySpec { start: Start::After(word, from), ..key(0, flags) }
}

/// Keys that only the command itself can find. It has to lock every shard for them.
pub(crate) const fn unknown_keys(flags: &'static str) -> KeySpec {
    KeySpec { start: Start::Unknown, run: Run::Unknown, flags }
}

impl KeySpec {
    /// Runs on to `last`, in steps.
    pub(crate) const fn through(self, last: isize, step: usize) -> Self {
        Self { run: Run::Range { last, step, share: 0 }, ..self }
    }

    /// Runs over the first half of the arguments that are left.
    pub(crate) const fn first_half(self) -> Self {
        Self { run: Run::Range { last: -1, step: 1, share: 2 }, ..self }
    }

    /// Starts with a count.
    pub(crate) const fn counted(self, step: usize) -> Self {
        Self { run: Run::Counted { step }, ..self }
    }

    #[inline]
    fn first(&self, argv: &[&[u8]]) -> Option<usize> {
        match self.start {
            Start::At(at) => Some(at),
            Start::After(word, from) => {
                let is_word = |&at: &usize| is_keyword(argv[at], word);
                let found = match usize::try_from(from) {
                    Ok(from) => (from..argv.len()).find(is_word),
                    Err(_) => (1..=argv.len().checked_add_signed(from)?).rfind(is_word),
                };
                found.map(|at| at + 1)
            }
            Start::Unknown => None,
        }
    }

    /// The positions of the keys, and their step. For a malformed command they may run past the
    /// arguments.
    #[inline]
    pub(crate) fn positions(&self, argv: &[&[u8]]) -> Option<(Range<usize>, usize)> {
        let first = self.first(argv)?;
        let left = argv.len().checked_sub(first)?;
        Some(match self.run {
            Run::Range { last: last @ 0.., step, .. } => {
                (first..first + last.unsigned_abs() + 1, step)
            }
            Run::Range { last, step, share } => {
                let len =
                    (if share > 1 { left / share } else { left } + 1).checked_add_signed(last)?;
                (first..first + len, step)
            }
            Run::Counted { step } => {
                let count = number::parse_count(argv.get(first)?)?;
                (first + 1..first + 1 + count.min(argv.len()) * step, step)
            }
            Run::Unknown => return None,
        })
    }

    /// The positions of the arguments that the command may use as these keys, and their step.
    #[inline]
    pub(crate) fn candidates(&self, argv: &[&[u8]]) -> (Range<usize>, usize) {
        match (self.start, self.run) {
            (Start::At(at), Run::Range { last: 0, .. }) => (at..at + 1, 1),
            // The word may come twice, or be the value of an option, so all that follows counts.
            (Start::After(..), _) => (self.first(argv).unwrap_or(argv.len())..argv.len(), 1),
            _ => self.positions(argv).unwrap_or((0..0, 1)),
        }
    }
}
