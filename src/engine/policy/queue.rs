//! A FIFO queue that keeps little spare room, and can be filtered a few items at a time.
//!
//! ```text
//! front <- | filtered | rest | <- back
//! ```

use std::collections::VecDeque;
use std::iter::Copied;
use std::{mem, slice};

/// Items that lie together.
pub(crate) type Run<'a, H> = Copied<slice::Iter<'a, H>>;

pub(super) struct Queue<H> {
    /// The front part, which [`Queue::retain_some`] has been through.
    filtered: VecDeque<H>,
    rest: VecDeque<H>,
}

impl<H> Default for Queue<H> {
    fn default() -> Self {
        Self { filtered: VecDeque::new(), rest: VecDeque::new() }
    }
}

impl<H: Copy> Queue<H> {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.filtered.len() + self.rest.len()
    }

    #[inline]
    pub(super) fn bytes(&self) -> usize {
        let slots = self.filtered.capacity() + self.rest.capacity();
        slots.max(self.len() + self.len() / 8) * size_of::<H>()
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = H> {
        self.filtered.iter().chain(&self.rest).copied()
    }

    /// The item with `ahead` others in front of it.
    #[cfg(feature = "store")]
    #[inline]
    pub(super) fn nth(&self, ahead: usize) -> Option<H> {
        match ahead.checked_sub(self.filtered.len()) {
            Some(ahead) => self.rest.get(ahead).copied(),
            None => Some(self.filtered[ahead]),
        }
    }

    /// Up to `most` items from the one with `ahead` others in front of it, as far as they lie together.
    #[inline]
    pub(super) fn run(&self, mut ahead: usize, most: usize) -> Run<'_, H> {
        let ((first, second), (third, fourth)) = (self.filtered.as_slices(), self.rest.as_slices());
        for part in [first, second, third, fourth] {
            match ahead.checked_sub(part.len()) {
                Some(further) => ahead = further,
                None => return part[ahead..part.len().min(ahead + most)].iter().copied(),
            }
        }
        Run::default()
    }

    /// The item with `behind` others behind it, unless it is being filtered.
    #[inline]
    pub(super) fn nth_back(&self, behind: usize) -> Option<H> {
        self.rest.get(self.rest.len().checked_sub(behind + 1)?).copied()
    }

    #[inline]
    pub(super) fn push(&mut self, item: H) {
        push(&mut self.rest, item);
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<H> {
        pop(if self.filtered.is_empty() { &mut self.rest } else { &mut self.filtered })
    }

    /// Replaces each item with what `keep` makes of it, if anything.
    pub(super) fn retain_all(&mut self, keep: impl Fn(H) -> Option<H>) {
        for items in [&mut self.filtered, &mut self.rest] {
            items.retain_mut(|item| keep(*item).map(|kept| *item = kept).is_some());
        }
    }

    /// Replaces each of the next `steps` items with what `keep` makes of it, if anything.
    pub(super) fn retain_some(&mut self, steps: usize, mut keep: impl FnMut(H) -> Option<H>) {
        for _ in 0..steps.min(self.rest.len()) {
            if let Some(item) = pop(&mut self.rest).and_then(&mut keep) {
                push(&mut self.filtered, item);
            }
        }
        if self.rest.is_empty() {
            self.rest = mem::take(&mut self.filtered);
        }
    }
}

#[inline]
fn push<H>(items: &mut VecDeque<H>, item: H) {
    if items.len() == items.capacity() {
        items.reserve_exact(items.len() / 8 + 2);
    }
    items.push_back(item);
}

#[inline]
fn pop<H>(items: &mut VecDeque<H>) -> Option<H> {
    if items.capacity() > items.len() + items.len() / 2 + 16 {
        items.shrink_to(items.len() + items.len() / 8);
    }
    items.pop_front()
}
