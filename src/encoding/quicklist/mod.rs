//! A long sequence of byte strings: a deque of packed nodes.
//!
//! ```text
//! nodes: | node | node | node | ...
//!            |--> | room | element | element | ... | room |
//!            '--> | room | size | size | ... | room |
//! ```
//!
//! A short element costs one byte more than its own. Pushing and popping only move the edge of a
//! node's room. Each node knows its first element's number, so an index is a guess, or failing
//! that a binary search; an edit in the middle renumbers the nodes on its shorter side.
//!
//! No node is empty. One that is much over [`NODE_BYTES`] holds a single element.

mod node;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;

use self::node::Node;
use super::listpack::{Iter, stored_size};
use crate::end::End;
use crate::value::Value;

/// The longest element. Its node, with a little room, must fit 32-bit offsets.
pub(crate) const MAX_ELEMENT: usize = u32::MAX as usize - (1 << 20) + 1;
const NODE_BYTES: usize = 8192;
/// Short of a whole node, so that an insertion does not split what a removal has just merged.
const MERGE_BYTES: usize = NODE_BYTES / 4 * 3;
const MIN_ROOM: usize = 256;

/// An index past the end is a bug, and panics.
#[derive(Clone, Debug, Default)]
pub(crate) struct Quicklist {
    nodes: VecDeque<Node>,
    len: usize,
    weight: usize,
    node_heap_bytes: usize,
}

impl Quicklist {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The bytes in use: the elements' own, and one more for each short one.
    #[inline]
    pub(crate) fn weight(&self) -> usize {
        self.weight
    }

    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        self.node_heap_bytes + self.nodes.capacity() * size_of::<Node>()
    }

    /// The elements in `range`, a node's worth at a time.
    #[inline]
    pub(crate) fn runs(&self, range: Range<usize>) -> impl DoubleEndedIterator<Item = Iter<'_>> {
        let numbers = match range.is_empty() {
            true => 0..0,
            false => self.locate(range.start).0..self.locate(range.end - 1).0 + 1,
        };
        self.nodes.range(numbers).map(move |node| {
            let base = self.index_of(node);
            node.iter().slice(range.start.saturating_sub(base)..range.end - base)
        })
    }

    /// A run that starts with the element at `index`.
    #[inline(always)]
    pub(crate) fn run_from(&self, index: usize) -> Iter<'_> {
        let (number, index) = self.locate(index);
        self.nodes[number].run_from(index)
    }

    /// The elements of the node at `end`.
    #[inline]
    pub(crate) fn run_at(&self, end: End) -> Iter<'_> {
        match if end == End::Front { self.nodes.front() } else { self.nodes.back() } {
            Some(node) => node.iter(),
            None => Iter::default(),
        }
    }

    #[inline]
    fn index_of(&self, node: &Node) -> usize {
        node.first.wrapping_sub(self.nodes[0].first)
    }

    /// The node that holds `index`, and the index within it.
    #[inline]
    fn locate(&self, index: usize) -> (usize, usize) {
        // The guess is that every node between the ends is as long as the second.
        let (first, second) = (&self.nodes[0], self.nodes.get(1).unwrap_or(&self.nodes[0]));
        let guess = (index + second.len()).saturating_sub(first.len()) / second.len();
        if let Some(node) = self.nodes.get(guess)
            && let within = index.wrapping_sub(node.first.wrapping_sub(first.first))
            && within < node.len()
        {
            return (guess, within);
        }
        self.search(index)
    }

    fn search(&self, index: usize) -> (usize, usize) {
        let (origin, last) = (self.nodes[0].first, self.nodes.len() - 1);
        let number = if index >= self.index_of(&self.nodes[last]) {
            last
        } else {
            self.nodes.partition_point(|node| node.first.wrapping_sub(origin) <= index) - 1
        };
        (number, index - self.index_of(&self.nodes[number]))
    }

    #[inline]
    fn node_at(&mut self, end: End) -> Option<&mut Node> {
        match end {
            End::Front => self.nodes.front_mut(),
            End::Back => self.nodes.back_mut(),
        }
    }

    fn number_at(&self, end: End) -> usize {
        match end {
            End::Front => 0,
            End::Back => self.nodes.len() - 1,
        }
    }

    pub(crate) fn push(&mut self, end: End, element: &[u8]) {
        while !self.try_push(end, element) {
            self.make_room(end, stored_size(element));
        }
    }

    /// Pushes an element if the node at `end` has room for it, and returns whether it had.
    #[inline(always)]
    pub(crate) fn try_push(&mut self, end: End, element: &[u8]) -> bool {
        let Some(node) = self.node_at(end).filter(|node| node.has_room(end, element)) else {
            return false;
        };
        node.push(end, element);
        self.len += 1;
        self.weight += stored_size(element) + 1;
        true
    }

    /// Sees to it that the node at `end` has room for an element of `size` bytes.
    #[cold]
    fn make_room(&mut self, end: End, size: usize) {
        let mut used = self.node_at(end).map_or(0, |node| node.weight());
        if used == 0 || used + size > NODE_BYTES / 8 * 7 {
            if used > 0 {
                self.edit(self.number_at(end), Node::trim);
            }
            if self.nodes.is_empty() {
                self.nodes.reserve_exact(1);
            }
            let mut node = Node::default();
            match end {
                End::Front => {
                    node.first = self.nodes.front().map_or(0, |next| next.first);
                    self.nodes.push_front(node);
                }
                End::Back => {
                    node.first = self.nodes.back().map_or(0, Node::next);
                    self.nodes.push_back(node);
                }
            }
            used = 0;
        }
        // A list that has filled a node gets whole ones, all alike; a short one grows in
        // proportion.
        let wanted =
            if used == 0 && self.weight > NODE_BYTES / 2 { NODE_BYTES } else { self.weight / 2 };
        let room = wanted.clamp(MIN_ROOM, NODE_BYTES - used);
        // Share it between elements and sizes as for an average element, or this one if shorter.
        let average = self.weight.checked_div(self.len).unwrap_or(usize::MAX);
        let count = (room / average.min(size + 1)).max(1);
        let bytes = if size > room / 2 { size } else { (room - count).max(size) };
        let number = self.number_at(end);
        self.edit(number, |node| node.reserve(end, count, bytes));
    }

    /// Takes the element at `end`, if it is short, no node has to go or shrink, and `accept` agrees.
    #[inline]
    pub(crate) fn try_pop(
        &mut self,
        end: End,
        accept: impl FnOnce(&[u8]) -> bool,
    ) -> Option<Value> {
        if self.is_sparse() {
            return None;
        }
        let node = if end == End::Front { self.nodes.front_mut() } else { self.nodes.back_mut() }?;
        let (start, len) = node.try_remove_end(end, accept)?;
        self.len -= 1;
        self.weight -= len + 1;
        Some(Value::copy_at(node.allocation(), start, len))
    }

    /// Drops the element at `end`, which must exist.
    #[inline]
    pub(crate) fn remove_end(&mut self, end: End) {
        let node = self.node_at(end).expect("the list is not empty");
        let removed = node.remove_end(end);
        let is_emptied = node.len() == 0;
        self.len -= 1;
        self.weight -= removed + 1;
        if is_emptied || self.is_sparse() {
            self.shrink_end(end);
        }
    }

    /// Drops `count` elements from `end`.
    pub(crate) fn discard(&mut self, end: End, mut count: usize) {
        while count > 0 {
            let number = self.number_at(end);
            let here = count.min(self.nodes[number].len());
            self.edit(number, |node| node.discard(end, here));
            self.shrink_end(end);
            count -= here;
        }
    }

    #[cold]
    fn shrink_end(&mut self, end: End) {
        let number = self.number_at(end);
        if self.nodes[number].len() == 0 {
            self.edit(number, mem::take);
            self.drop_nodes(number..number + 1);
        }
        if self.is_sparse() {
            (0..self.nodes.len()).for_each(|number| self.edit(number, Node::trim));
        }
    }

    /// Whether the list is mostly room. Only a short one can be, since only its ends have much.
    #[inline]
    fn is_sparse(&self) -> bool {
        self.node_heap_bytes > 4 * self.weight + 4 * MIN_ROOM
    }

    /// Adds `element` before the one at `index`, or at the end.
    pub(crate) fn insert(&mut self, index: usize, element: &[u8]) {
        match index {
            _ if index == 0 || index == self.len => {
                self.push(if index == 0 { End::Front } else { End::Back }, element);
            }
            _ => self.splice(index, 0, element),
        }
    }

    pub(crate) fn replace(&mut self, index: usize, element: &[u8]) {
        self.splice(index, 1, element);
    }

    /// Puts `element` in the place of the 0 or 1 `replaced` at `index`.
    fn splice(&mut self, index: usize, replaced: usize, element: &[u8]) {
        let (number, index) = self.locate(index);
        let (node, size) = (&self.nodes[number], stored_size(element));
        let (range, before) = (index..index + replaced, node.weight());
        if before + size <= NODE_BYTES + NODE_BYTES / 4 || node.len() == replaced {
            self.edit(number, |node| node.splice(range, element));
            if self.nodes[number].weight() < before {
                self.rebalance(number..number + 1);
            } else if replaced == 0 {
                self.renumber(number..number + 1);
            }
            return;
        }
        let tail = self.edit(number, |node| {
            let tail = node.split_off(range.end);
            node.discard(End::Back, replaced);
            node.trim();
            tail
        });
        let mut middle = Node::default();
        middle.splice(0..0, element);
        for node in [tail, middle] {
            self.nodes.insert(number + 1, Node::default());
            self.edit(number + 1, |slot| *slot = node);
        }
        self.rebalance(number..number + 3);
    }

    /// Removes the elements at `indexes`, which ascend.
    pub(crate) fn remove(&mut self, mut indexes: &[usize]) {
        let Some(&lowest) = indexes.first() else { return };
        let first = self.locate(lowest).0;
        let mut number = first;
        while !indexes.is_empty() {
            let (base, len) = (self.index_of(&self.nodes[number]), self.nodes[number].len());
            let here;
            (here, indexes) = indexes.split_at(indexes.partition_point(|&at| at < base + len));
            self.edit(number, |node| node.remove(here.iter().map(|at| at - base)));
            number += 1;
        }
        self.rebalance(first..number);
    }

    /// Changes one node, and keeps the totals.
    #[inline]
    fn edit<R>(&mut self, number: usize, change: impl FnOnce(&mut Node) -> R) -> R {
        let node = &mut self.nodes[number];
        let (len, weight, heap_bytes) = (node.len(), node.weight(), node.heap_bytes());
        let result = change(node);
        self.len = self.len - len + node.len();
        self.weight = self.weight - weight + node.weight();
        self.node_heap_bytes = self.node_heap_bytes - heap_bytes + node.heap_bytes();
        result
    }

    /// Merges, trims and renumbers after the nodes at `numbers` have changed.
    fn rebalance(&mut self, numbers: Range<usize>) {
        let (start, end) = (numbers.start.saturating_sub(1), self.nodes.len().min(numbers.end + 1));
        let mut kept = start;
        for number in start..end {
            let weight = self.nodes[number].weight();
            if weight == 0 {
                self.edit(number, mem::take);
            } else if kept > start && self.nodes[kept - 1].weight() + weight <= MERGE_BYTES {
                let node = self.edit(number, mem::take);
                self.edit(kept - 1, |previous| previous.append(&node));
            } else {
                if self.nodes[number].heap_bytes() > weight + weight / 2 + 2 * MIN_ROOM {
                    self.edit(number, Node::trim);
                }
                self.nodes.swap(kept, number);
                kept += 1;
            }
        }
        self.drop_nodes(kept..end);
        self.renumber(start..kept);
        debug_assert!(self.nodes.range(start..kept).all(|node| node.len() > 0));
    }

    /// Removes nodes that have been emptied and counted out.
    fn drop_nodes(&mut self, numbers: Range<usize>) {
        self.nodes.drain(numbers);
        if self.nodes.capacity() > 4 * self.nodes.len().max(1) {
            self.nodes.shrink_to(2 * self.nodes.len());
        }
    }

    /// Makes the numbers run on again through the nodes at `numbers`.
    fn renumber(&mut self, numbers: Range<usize>) {
        if numbers.start < self.nodes.len() - numbers.end {
            let mut next = self.nodes[numbers.end].first;
            for node in self.nodes.range_mut(..numbers.end).rev() {
                next = next.wrapping_sub(node.len());
                node.first = next;
            }
        } else {
            let mut next = numbers.start.checked_sub(1).map_or(0, |last| self.nodes[last].next());
            for node in self.nodes.range_mut(numbers.start..) {
                node.first = next;
                next = node.next();
            }
        }
    }
}

impl<'a> FromIterator<&'a [u8]> for Quicklist {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(elements: I) -> Self {
        let mut list = Self::default();
        elements.into_iter().for_each(|element| list.push(End::Back, element));
        list
    }
}
