//! A list: a listpack while it is tiny, a deque up to a couple of kilobytes, and a quicklist beyond.
//!
//! A listpack has no room, so it suits the many lists that are mostly read. A deque is quicker at
//! its ends, so even a tiny list becomes one if it is used as a queue. An edit in the middle turns a
//! deque back into a listpack.
//!
//! The encoding that a list reports is a separate matter. As in Redis, it turns `quicklist` when
//! Redis's own listpack would outgrow the limit, and goes back at half of that.

mod in_place;
mod search;
mod size;

use std::mem::{self, ManuallyDrop};
use std::ops::Range;

pub use self::search::ListSearch;
use self::size::{Capacity, EMPTY_SIZE, entry_size};
use super::{Collection, Encoding, Form, ListLimit};
use crate::encoding::listpack::{Deque, DequeBuf, Iter, Listpack, ListpackBuf};
use crate::encoding::quicklist::Quicklist;
use crate::encoding::table::MAX_INLINE;
use crate::end::End;
use crate::kind::Kind;
use crate::value::Value;

/// An edit in the middle moves all that follows, and an index adds up the sizes before it.
const MAX_PACKED: usize = 2048;

/// Indexes past the end are a bug, and panic.
#[derive(Clone)]
pub(crate) enum List {
    Packed(ListpackBuf<0>),
    Deque(DequeBuf),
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
    Deque(Deque<'a>),
    Chained(&'a Chain),
}

enum Middle<'a> {
    Packed(&'a mut ListpackBuf<0>),
    Chained(&'a mut Chain),
}

impl<'a> ListView<'a> {
    #[inline]
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Packed(pack) => pack.len(),
            Self::Deque(deque) => deque.len(),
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
            Self::Deque(deque) => (Some(deque.slice(range)), None),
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
            Self::Deque(deque) => deque.iter_from(index),
            Self::Chained(chain) => chain.elements.run_from(index),
        };
        run.next_value()
    }

    #[inline(always)]
    pub(crate) fn peek(self, end: End) -> Option<Value> {
        let mut run = match self {
            Self::Packed(pack) => pack.iter(),
            Self::Deque(deque) => deque.iter(),
            Self::Chained(chain) => chain.elements.run_at(end),
        };
        run.next_value_at(end)
    }

    pub(crate) fn range(self, range: Range<usize>) -> Vec<Value> {
        let mut values = Vec::with_capacity(range.len());
        match self {
            Self::Packed(pack) => pack.slice(range).copy_into(&mut values),
            Self::Deque(deque) => deque.slice(range).copy_into(&mut values),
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
            if matches!(self, Self::Packed(pack) if pack.size() + element.len() >= MAX_INLINE) {
                self.open(end, element);
            }
            match self {
                Self::Packed(pack) if end == End::Front => pack.insert(0, [element]),
                Self::Packed(pack) => pack.push([element]),
                Self::Deque(deque) => deque.push(end, element),
                Self::Chained(chain) => {
                    chain.elements.push(end, element);
                    chain.count_in(element);
                }
            }
        }
    }

    /// Turns a listpack into a deque, for `element` and more like it to be pushed at `end`.
    pub(crate) fn open(&mut self, end: End, element: &[u8]) {
        if let Self::Packed(pack) = self
            && pack.size() + element.len() <= MAX_PACKED
        {
            *self = Self::Deque(DequeBuf::from_listpack(mem::take(pack), end, element.len()));
        }
    }

    /// The list in a form that can be edited anywhere.
    fn middle(&mut self) -> Middle<'_> {
        match self {
            Self::Packed(pack) => Middle::Packed(pack),
            Self::Deque(deque) => {
                *self = Self::Packed(mem::take(deque).into_listpack());
                self.middle()
            }
            Self::Chained(chain) => Middle::Chained(chain),
        }
    }

    pub(crate) fn insert(&mut self, index: usize, element: &[u8]) {
        match self.middle() {
            Middle::Packed(pack) => pack.insert(index, [element]),
            Middle::Chained(chain) => {
                chain.elements.insert(index, element);
                chain.count_in(element);
            }
        }
    }

    pub(crate) fn replace(&mut self, index: usize, element: &[u8], limit: ListLimit) {
        match self.middle() {
            Middle::Packed(pack) => pack.replace(index, element),
            Middle::Chained(chain) => {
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
        let value = ManuallyDrop::new(match self {
            Self::Deque(deque) => deque.edit().pop(end),
            _ => self.view().peek(end).expect("the list is not empty"),
        });
        match self {
            Self::Packed(pack) => pack.remove_end(end),
            Self::Deque(_) => {}
            Self::Chained(chain) => {
                if chain.size.is_some() {
                    chain.count_out_at(end);
                }
                chain.elements.remove_end(end);
            }
        }
        self.downgrade_if_small(limit);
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
            Self::Deque(deque) => deque.edit().discard(end, range.len()),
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
        match self.middle() {
            Middle::Packed(pack) => indexes.iter().rev().for_each(|&at| pack.remove(at..at + 1)),
            Middle::Chained(chain) => {
                chain.elements.remove(&indexes);
                chain.size = chain.size.map(|size| size - indexes.len() * entry_size(element));
            }
        }
        self.downgrade_if_small(limit);
        indexes.len()
    }

    /// Upgrades if `elements` would not fit. This comes before `insert` and `replace`.
    #[inline]
    pub(crate) fn expect(&mut self, elements: &[&[u8]], limit: ListLimit) {
        if !matches!(self, Self::Chained(chain) if chain.size.is_none()) {
            self.make_room(elements.len(), elements.iter().map(|bytes| bytes.len()).sum(), limit);
        }
    }

    #[inline]
    fn make_room(&mut self, count: usize, bytes: usize, limit: ListLimit) {
        let packed = match self {
            Self::Packed(pack) => Some((pack.view().len(), pack.size())),
            Self::Deque(deque) => Some((deque.view().len(), deque.view().weight())),
            Self::Chained(_) => None,
        };
        if let Some(packed) = packed {
            if stays_packed(packed, (count, bytes), limit) {
                return;
            }
            *self = Self::Chained(Chain::unpack(self.view()));
        }
        if let Self::Chained(chain) = self
            && let Some(size) = chain.size
        {
            chain.is_upgraded |= !fits((chain.elements.len(), size), (count, bytes), limit);
            if chain.is_upgraded && chain.elements.weight() / 2 > Capacity::half(limit).weight() {
                chain.size = None;
            }
        }
    }

    /// Downgrades if the list has shrunk enough.
    #[inline]
    fn downgrade_if_small(&mut self, limit: ListLimit) {
        let may_be_small = match self {
            Self::Packed(_) => false,
            Self::Deque(deque) => deque.view().is_sparse(),
            Self::Chained(chain) if chain.is_upgraded => {
                chain.elements.weight() <= Capacity::half(limit).weight()
            }
            Self::Chained(chain) => chain.elements.weight() <= MAX_PACKED / 4,
        };
        if may_be_small {
            self.downgrade(limit);
        }
    }

    #[inline(never)]
    fn downgrade(&mut self, limit: ListLimit) {
        let Middle::Chained(chain) = self.middle() else { return };
        if chain.is_upgraded {
            let size = chain.size.unwrap_or_else(|| chain.measure());
            chain.is_upgraded = !Capacity::half(limit).holds(chain.elements.len(), size);
        }
        if chain.elements.weight() <= MAX_PACKED / 4 && !chain.is_upgraded {
            self.pack();
        }
    }

    #[cold]
    fn pack(&mut self) {
        *self = Self::Packed(self.view().iter().collect());
    }
}

/// Whether Redis's listpack of `len` elements and `size` bytes may take `count` more, of `bytes` in all.
// Redis: what is about to be added counts without its overhead.
#[inline]
fn fits((len, size): (usize, usize), (count, bytes): (usize, usize), limit: ListLimit) -> bool {
    Capacity::of(limit).holds(len + count, size + bytes)
}

/// Like [`fits`], for a list of our own `weight`, which must also stay too short for a quicklist.
#[inline]
fn stays_packed(
    (len, weight): (usize, usize),
    (count, bytes): (usize, usize),
    limit: ListLimit,
) -> bool {
    // Redis spends at most three bytes more on a short element than we do.
    weight + bytes + count <= MAX_PACKED
        && fits((len, EMPTY_SIZE + weight + 3 * len), (count, bytes), limit)
}

impl Chain {
    #[cold]
    fn unpack(pack: ListView<'_>) -> Box<Self> {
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
            Self::Deque(deque) => ListView::Deque(deque.view()),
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
            Self::Deque(deque) => deque.view().len() == 0,
            Self::Chained(chain) => chain.elements.len() == 0,
        }
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        match self {
            Self::Packed(pack) => pack.heap_bytes(),
            Self::Deque(deque) => deque.heap_bytes(),
            Self::Chained(chain) => size_of::<Chain>() + chain.elements.heap_bytes(),
        }
    }

    #[inline]
    fn packed(&self) -> Option<(Form, &[u8])> {
        match self {
            Self::Packed(pack) => Some((Form::List, pack.view().as_bytes())),
            Self::Deque(deque) => Some((Form::Deque, deque.view().as_bytes())),
            Self::Chained(_) => None,
        }
    }

    #[inline]
    fn into_buffer(self) -> Box<[u8]> {
        match self {
            Self::Packed(pack) => pack.into_buffer(),
            Self::Deque(deque) => deque.into_buffer(),
            Self::Chained(_) => Box::default(),
        }
    }

    #[inline]
    fn view_packed(form: Form, bytes: &[u8]) -> ListView<'_> {
        match form {
            Form::Deque => ListView::Deque(Deque::new(bytes)),
            _ => ListView::Packed(Listpack::new(bytes)),
        }
    }

    #[inline]
    fn from_packed(form: Form, bytes: &[u8], scratch: Box<[u8]>) -> Self {
        match form {
            Form::Deque => Self::Deque(DequeBuf::copy_of(bytes, scratch)),
            _ => Self::Packed(ListpackBuf::copy_of(bytes, scratch)),
        }
    }
}
