//! A list: packed up to a couple of kilobytes, and a quicklist beyond.
//!
//! The encoding that a list reports is a separate matter. As in Redis, it turns `quicklist` when
//! Redis's own listpack would outgrow the limit, and goes back at half of that.

mod search;
mod size;

use std::mem::ManuallyDrop;
use std::ops::Range;

pub use self::search::ListSearch;
use self::size::{Capacity, EMPTY_SIZE, entry_size};
use super::{Collection, Encoding, Form, ListLimit};
use crate::encoding::listpack::{Iter, Listpack, ListpackBuf};
use crate::encoding::quicklist::Quicklist;
use crate::end::End;
use crate::kind::Kind;
use crate::value::Value;

/// An edit to a packed list moves its whole footer, and an index adds up its sizes.
const MAX_PACKED: usize = 2048;

/// Indexes past the end are a bug, and panic.
#[derive(Clone)]
pub(crate) enum List {
    Packed(ListpackBuf<0>),
    Chained(Box<Chain>),
}

#[derive(Clone)]
pub(crate) struct Chain {
    elements: Quicklist,
    /// It reports `quicklist`.
    is_upgraded: bool,
    /// The size of Redis's listpack. It is not kept up while the list is far past the limit.
    size: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) enum ListView<'a> {
    Packed(Listpack<'a, 0>),
    Chained(&'a Chain),
}

impl<'a> ListView<'a> {
    #[inline]
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Packed(pack) => pack.len(),
            Self::Chained(chain) => chain.elements.len(),
        }
    }

    /// The indexes of the `count` elements at `end`, or of all if there are fewer.
    #[inline]
    pub(crate) fn at(self, end: End, count: usize) -> Range<usize> {
        match end {
            End::Front => 0..count.min(self.len()),
            End::Back => self.len().saturating_sub(count)..self.len(),
        }
    }

    #[inline]
    fn runs(self, range: Range<usize>) -> impl DoubleEndedIterator<Item = Iter<'a>> {
        let (packed, chained) = match self {
            Self::Packed(pack) => (Some(pack.slice(range)), None),
            Self::Chained(chain) => (None, Some(chain.elements.runs(range))),
        };
        packed.into_iter().chain(chained.into_iter().flatten())
    }

    #[inline]
    pub(crate) fn iter(self) -> impl DoubleEndedIterator<Item = &'a [u8]> {
        self.runs(0..self.len()).flatten()
    }

    #[inline(always)]
    pub(crate) fn get(self, index: usize) -> Option<Value> {
        let mut run = match self {
            Self::Packed(pack) => pack.iter_from(index),
            Self::Chained(chain) => chain.elements.run_from(index),
        };
        run.next_value()
    }

    #[inline(always)]
    pub(crate) fn peek(self, end: End) -> Option<Value> {
        let mut run = match self {
            Self::Packed(pack) => pack.iter(),
            Self::Chained(chain) => chain.elements.run_at(end),
        };
        run.next_value_at(end)
    }

    pub(crate) fn range(self, range: Range<usize>) -> Vec<Value> {
        let mut values = Vec::with_capacity(range.len());
        match self {
            Self::Packed(pack) => pack.slice(range).copy_into(&mut values),
            Self::Chained(chain) => {
                chain.elements.runs(range).for_each(|run| run.copy_into(&mut values));
            }
        }
        values
    }
}

impl List {
    /// A list of `elements`, as if they had been pushed one by one.
    pub(crate) fn from_elements(
        elements: impl IntoIterator<Item: AsRef<[u8]>>,
        limit: ListLimit,
    ) -> Self {
        let mut list = Self::Packed(ListpackBuf::default());
        elements.into_iter().for_each(|element| list.push(End::Back, &[element.as_ref()], limit));
        list
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.view().len()
    }

    /// Pushes `elements` one after another.
    #[inline(always)]
    pub(crate) fn push(&mut self, end: End, elements: &[&[u8]], limit: ListLimit) {
        self.expect(elements, limit);
        for &element in elements {
            match self {
                Self::Packed(pack) if end == End::Front => pack.insert(0, [element]),
                Self::Packed(pack) => pack.push([element]),
                Self::Chained(chain) => {
                    chain.elements.push(end, element);
                    chain.count_in(element);
                }
            }
        }
    }

    pub(crate) fn insert(&mut self, index: usize, element: &[u8]) {
        match self {
            Self::Packed(pack) => pack.insert(index, [element]),
            Self::Chained(chain) => {
                chain.elements.insert(index, element);
                chain.count_in(element);
            }
        }
    }

    pub(crate) fn replace(&mut self, index: usize, element: &[u8], limit: ListLimit) {
        match self {
            Self::Packed(pack) => pack.replace(index, element),
            Self::Chained(chain) => {
                chain.count_out(index..index + 1);
                chain.elements.replace(index, element);
                chain.count_in(element);
            }
        }
        self.downgrade_if_small(limit);
    }

    /// Takes the element at `end`. The list must not be empty.
    #[inline(always)]
    pub(crate) fn pop(&mut self, end: End, limit: ListLimit) -> Value {
        // A value that a panic below would have to drop could not stay in registers.
        let value = ManuallyDrop::new(self.view().peek(end).expect("the list is not empty"));
        match self {
            Self::Packed(pack) => pack.remove_end(end),
            Self::Chained(chain) => {
                if chain.size.is_some() {
                    chain.count_out_at(end);
                }
                chain.elements.remove_end(end);
                self.downgrade_if_small(limit);
            }
        }
        ManuallyDrop::into_inner(value)
    }

    /// Pops up to `count` elements, one after another.
    pub(crate) fn pop_many(&mut self, end: End, count: usize, limit: ListLimit) -> Vec<Value> {
        let mut values = self.view().range(self.view().at(end, count));
        if end == End::Back {
            values.reverse();
        }
        if !values.is_empty() {
            self.discard(end, count);
            self.downgrade_if_small(limit);
        }
        values
    }

    /// Keeps only the elements in `range`.
    pub(crate) fn trim(&mut self, range: Range<usize>, limit: ListLimit) {
        self.discard(End::Back, self.len() - range.end);
        self.discard(End::Front, range.start);
        self.downgrade_if_small(limit);
    }

    fn discard(&mut self, end: End, count: usize) {
        let range = self.view().at(end, count);
        match self {
            _ if range.is_empty() => {}
            Self::Packed(pack) => pack.remove(range),
            Self::Chained(chain) => {
                chain.count_out(range.clone());
                chain.elements.discard(end, range.len());
            }
        }
    }

    /// Removes the occurrences of `element` that `search` finds, and returns how many.
    pub(crate) fn remove(&mut self, element: &[u8], search: ListSearch, limit: ListLimit) -> usize {
        let mut indexes = self.view().positions(element, search);
        if indexes.is_empty() {
            return 0;
        }
        if search.from == End::Back {
            indexes.reverse();
        }
        match self {
            Self::Packed(pack) => indexes.iter().rev().for_each(|&at| pack.remove(at..at + 1)),
            Self::Chained(chain) => {
                chain.elements.remove(&indexes);
                chain.size = chain.size.map(|size| size - indexes.len() * entry_size(element));
            }
        }
        self.downgrade_if_small(limit);
        indexes.len()
    }

    /// Upgrades if `elements` would not fit. This comes before `insert` and `replace`.
    #[inline(always)]
    pub(crate) fn expect(&mut self, elements: &[&[u8]], limit: ListLimit) {
        if !matches!(self, Self::Chained(chain) if chain.size.is_none()) {
            self.make_room(elements.len(), elements.iter().map(|bytes| bytes.len()).sum(), limit);
        }
    }

    #[inline(always)]
    fn make_room(&mut self, count: usize, bytes: usize, limit: ListLimit) {
        // Redis: what is about to be added counts without its overhead.
        let fits = |len: usize, size: usize| Capacity::of(limit).holds(len + count, size + bytes);
        if let Self::Packed(pack) = self {
            let (len, weight) = (pack.view().len(), pack.size());
            // Redis spends at most three bytes more on a short element than we do.
            if weight + bytes + count <= MAX_PACKED && fits(len, EMPTY_SIZE + weight + 3 * len) {
                return;
            }
            *self = Self::Chained(Chain::unpack(pack.view()));
        }
        if let Self::Chained(chain) = self
            && let Some(size) = chain.size
        {
            chain.is_upgraded |= !fits(chain.elements.len(), size);
            if chain.is_upgraded && chain.elements.weight() / 2 > Capacity::half(limit).weight() {
                chain.size = None;
            }
        }
    }

    /// Downgrades if the list has shrunk enough.
    #[inline]
    fn downgrade_if_small(&mut self, limit: ListLimit) {
        let Self::Chained(chain) = self else { return };
        let (half, weight) = (Capacity::half(limit), chain.elements.weight());
        if chain.is_upgraded && weight <= half.weight() {
            let size = chain.size.unwrap_or_else(|| chain.measure());
            chain.is_upgraded = !half.holds(chain.elements.len(), size);
        }
        if weight <= MAX_PACKED / 4 && !chain.is_upgraded {
            self.pack();
        }
    }

    #[cold]
    fn pack(&mut self) {
        *self = Self::Packed(self.view().iter().collect());
    }
}

impl Chain {
    #[cold]
    fn unpack(pack: Listpack<'_, 0>) -> Box<Self> {
        let mut chain = Self { elements: pack.iter().collect(), is_upgraded: false, size: None };
        chain.measure();
        Box::new(chain)
    }

    #[cold]
    fn measure(&mut self) -> usize {
        *self.size.insert(EMPTY_SIZE + self.size_of(0..self.elements.len()))
    }

    fn size_of(&self, range: Range<usize>) -> usize {
        self.elements.runs(range).flatten().map(entry_size).sum()
    }

    #[inline]
    fn count_in(&mut self, element: &[u8]) {
        if let Some(size) = &mut self.size {
            *size += entry_size(element);
        }
    }

    #[inline]
    fn count_out_at(&mut self, end: End) {
        let mut run = self.elements.run_at(end);
        let element = if end == End::Front { run.next() } else { run.next_back() };
        self.size = self.size.map(|size| size - element.map_or(0, entry_size));
    }

    fn count_out(&mut self, range: Range<usize>) {
        self.size = self.size.map(|size| size - self.size_of(range));
    }
}

impl Collection for List {
    const KIND: Kind = Kind::List;

    type View<'a> = ListView<'a>;

    #[inline]
    fn empty(scratch: Box<[u8]>) -> Self {
        Self::Packed(ListpackBuf::empty(scratch))
    }

    #[inline]
    fn view(&self) -> ListView<'_> {
        match self {
            Self::Packed(pack) => ListView::Packed(pack.view()),
            Self::Chained(chain) => ListView::Chained(chain),
        }
    }

    fn encoding(view: ListView<'_>) -> Encoding {
        match view {
            ListView::Chained(Chain { is_upgraded: true, .. }) => Encoding::Quicklist,
            _ => Encoding::Listpack,
        }
    }

    #[inline]
    fn should_delete_key(&self) -> bool {
        match self {
            Self::Packed(pack) => pack.size() == 0,
            Self::Chained(chain) => chain.elements.len() == 0,
        }
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        match self {
            Self::Packed(pack) => pack.heap_bytes(),
            Self::Chained(chain) => size_of::<Chain>() + chain.elements.heap_bytes(),
        }
    }

    #[inline]
    fn packed(&self) -> Option<(Form, &[u8])> {
        match self {
            Self::Packed(pack) => Some((Form::List, pack.view().as_bytes())),
            Self::Chained(_) => None,
        }
    }

    #[inline]
    fn into_buffer(self) -> Box<[u8]> {
        match self {
            Self::Packed(pack) => pack.into_buffer(),
            Self::Chained(_) => Box::default(),
        }
    }

    #[inline]
    fn view_packed(_: Form, bytes: &[u8]) -> ListView<'_> {
        ListView::Packed(Listpack::new(bytes))
    }

    #[inline]
    fn from_packed(_: Form, bytes: &[u8], scratch: Box<[u8]>) -> Self {
        Self::Packed(ListpackBuf::copy_of(bytes, scratch))
    }
}
