//! Where popped elements go back into their list, so that they regain their order.
//!
//! ```text
//! | pushed since | returned: 1 3 4 |   the rest   | returned: 5 2 | pushed since |
//!   '- offset -'   '- front run --'                 '- back run -'
//! ```
//!
//! Elements are numbered as they are popped. Those that come back to one end form a run there, in
//! the order of their numbers. Ordinary pushes and pops know nothing of this, so a run is found
//! again by its values before it is used.

use crate::encoding::sorted_map::SortedMap;
use crate::end::End;
use crate::object::list::{ListSearch, ListView};
use crate::value::Value;

/// How many newly pushed elements a run is looked for behind.
const SEARCH_DEPTH: usize = 64;

/// Where an element stood: the end that it was first popped from, and when.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) end: End,
    number: u64,
}

#[derive(Default)]
pub(crate) struct ListOrder {
    front: Run,
    back: Run,
    last_number: u64,
}

#[derive(Default)]
struct Run {
    elements: SortedMap<u64, Value>,
    /// How many other elements lie between the run and its end of the list.
    offset: usize,
}

impl ListOrder {
    fn run(&mut self, end: End) -> &mut Run {
        if end == End::Front { &mut self.front } else { &mut self.back }
    }

    pub(super) fn clear(&mut self) {
        (self.front, self.back) = Default::default();
    }

    /// The place of an element that a waiter has popped. One that had been returned keeps its own.
    ///
    /// The list was empty while the waiter waited, so any returned element before this one is gone.
    pub(crate) fn popped(&mut self, end: End, element: &Value) -> Place {
        let other_end = if end == End::Front { End::Back } else { End::Front };
        for run_end in [end, other_end] {
            let run = &mut self.run(run_end).elements;
            while let Some(&(number, _)) = if run_end == end { run.first() } else { run.last() } {
                if run.remove(&number).is_some_and(|returned| returned == element) {
                    return Place { end: run_end, number };
                }
            }
        }
        self.last_number += 1;
        Place { end, number: self.last_number }
    }

    /// Finds the runs in the list as it is now. This comes before [`ListOrder::returned`].
    pub(crate) fn locate(&mut self, list: ListView<'_>) {
        self.front.locate(list, End::Front);
        self.back.locate(list, End::Back);
    }

    /// Notes that an element comes back, and returns how far from its end of the list it goes.
    pub(crate) fn returned(&mut self, place: Place, element: Value) -> usize {
        let run = self.run(place.end);
        run.elements.insert(place.number, element);
        run.offset + run.elements.rank(&place.number)
    }
}

impl Run {
    /// Forgets the elements that have left from either side of the run, and updates the offset.
    fn locate(&mut self, list: ListView<'_>, end: End) {
        let holds = |distance: usize, element: &Value| {
            let index = || if end == End::Front { distance } else { list.len() - 1 - distance };
            distance < list.len() && list.get(index()).is_some_and(|found| found == element)
        };
        let search = ListSearch::default().starting_at(end).within(self.offset + SEARCH_DEPTH);
        loop {
            let Some((number, first)) = self.elements.first() else { return self.offset = 0 };
            if holds(self.offset, first) {
                break;
            }
            if let Some(index) = list.position(first, search) {
                self.offset = if end == End::Front { index } else { list.len() - 1 - index };
                break;
            }
            self.elements.remove(&{ *number });
        }
        while let Some(&(number, ref last)) = self.elements.last()
            && !holds(self.offset + self.elements.len() - 1, last)
        {
            self.elements.remove(&number);
        }
    }
}
