//! Finding an element in a list.

use smallvec::SmallVec;

use super::ListView;
use crate::bytes;
use crate::end::End;

/// Which occurrences of an element to find. The default finds them all, from the front.
///
/// # Examples
///
/// ```
/// use keyloft::{End, ListSearch};
///
/// let last_two = ListSearch::default().starting_at(End::Back).take(2);
/// # let _ = last_two;
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct ListSearch {
    pub(crate) from: End,
    pub(crate) skip: usize,
    pub(crate) take: usize,
    pub(crate) within: usize,
}

impl Default for ListSearch {
    fn default() -> Self {
        Self { from: End::Front, skip: 0, take: usize::MAX, within: usize::MAX }
    }
}

impl ListSearch {
    /// Searches from this end. Indexes still count from the front.
    ///
    /// # Examples
    ///
    /// ```
    /// let backwards = keyloft::ListSearch::default().starting_at(keyloft::End::Back);
    /// # let _ = backwards;
    /// ```
    pub fn starting_at(self, end: End) -> Self {
        Self { from: end, ..self }
    }

    /// Passes over the first `count` occurrences.
    ///
    /// # Examples
    ///
    /// ```
    /// let repeats = keyloft::ListSearch::default().skip(1);
    /// # let _ = repeats;
    /// ```
    #[doc(alias = "RANK")]
    pub fn skip(self, count: usize) -> Self {
        Self { skip: count, ..self }
    }

    /// Stops after finding `count` occurrences.
    ///
    /// # Examples
    ///
    /// ```
    /// let first = keyloft::ListSearch::default().take(1);
    /// # let _ = first;
    /// ```
    #[doc(alias = "COUNT")]
    pub fn take(self, count: usize) -> Self {
        Self { take: count, ..self }
    }

    /// Looks at no more than `count` elements.
    ///
    /// # Examples
    ///
    /// ```
    /// let near_the_front = keyloft::ListSearch::default().within(100);
    /// # let _ = near_the_front;
    /// ```
    #[doc(alias = "MAXLEN")]
    pub fn within(self, count: usize) -> Self {
        Self { within: count, ..self }
    }
}

impl ListView<'_> {
    /// The first index of `element` that `search` finds.
    pub(crate) fn position(self, element: &[u8], search: ListSearch) -> Option<usize> {
        self.positions(element, search.take(search.take.min(1))).pop()
    }

    /// The indexes of `element`, in the order in which `search` meets them.
    pub(crate) fn positions(self, element: &[u8], search: ListSearch) -> SmallVec<[usize; 4]> {
        let ListSearch { from, mut skip, take, within } = search;
        let (range, mut found) = (self.at(from, within), SmallVec::new());
        let mut is_done = |index: usize, candidate: &[u8]| {
            if !bytes::equal(candidate, element) {
                return false;
            }
            match skip.checked_sub(1) {
                Some(left) => skip = left,
                None => found.push(index),
            }
            found.len() >= take
        };
        let (mut first, mut last) = (range.start, range.end);
        let mut runs = self.runs(range);
        _ = take > 0
            && match from {
                End::Front => runs.any(|mut run| {
                    run.any(|candidate| {
                        first += 1;
                        is_done(first - 1, candidate)
                    })
                }),
                End::Back => runs.rev().any(|run| {
                    run.rev().any(|candidate| {
                        last -= 1;
                        is_done(last, candidate)
                    })
                }),
            };
        found
    }
}
