//! A run of stream entries in one buffer, which share their field names.
//!
//! ```text
//! bytes:  | count | name | name | ... | entry | entry | ...
//! entry:  | ms - base | seq | 0     | value | value | ...           the block's names
//!         | ms - base | seq | count | name | value | name | ...     any others
//! starts: where each live entry begins
//! ```
//!
//! Numbers are varints, and a name or a value is its length and its bytes. The block's names are
//! those of the first entry. A removed entry leaves `starts` at once, and `bytes` when enough of
//! them have gone.

use std::ops::Range;

use crate::bytes;
use crate::encoding::{search, varint};
use crate::number::parse_i64;
use crate::stream_id::StreamId;
use crate::value::Value;

// Redis: approximate trimming removes whole nodes, so a block ends just where a node of Redis's
// does. Both count removed entries, and the bytes are those of its format.
const MAX_NODE_BYTES: usize = 4096;

/// The name and the value of each field of an entry. There is at least one.
pub(crate) type Fields<'a> = [[&'a [u8]; 2]];

/// The bytes of all names and values.
#[inline]
pub(crate) fn size_of_fields(fields: &Fields<'_>) -> usize {
    fields.iter().map(|[name, value]| name.len() + value.len()).sum()
}

pub(crate) struct Block {
    /// The id of the first entry ever added.
    base: StreamId,
    /// The id of the last entry ever added.
    last: StreamId,
    bytes: Vec<u8>,
    /// Counted from the end of the names. No entry is added past `MAX_NODE_BYTES`, so they fit.
    starts: Vec<u16>,
    names_len: usize,
    /// The bytes of removed entries that are still in the buffer.
    garbage: usize,
    /// How many entries were ever added.
    added: u16,
    /// The size that Redis's node would have, up to `MAX_NODE_BYTES`.
    node_bytes: u16,
}

/// Keeps the capacities, so that the log's count of bytes holds for the copy too.
impl Clone for Block {
    fn clone(&self) -> Self {
        fn copy<T: Copy>(source: &Vec<T>) -> Vec<T> {
            let mut target = Vec::with_capacity(source.capacity());
            target.extend_from_slice(source);
            target
        }
        Self { bytes: copy(&self.bytes), starts: copy(&self.starts), ..*self }
    }
}

impl Block {
    /// Starts a block for an entry with these fields. One that `follows` a full block is likely
    /// to fill too, and takes its room at once.
    pub(super) fn new(base: StreamId, fields: &Fields<'_>, follows: Option<&Self>) -> Self {
        let (room, entries) = follows
            .filter(|full| full.bytes.len() <= 2 * MAX_NODE_BYTES)
            .map_or((0, 1), |full| (full.bytes.len() + 32, full.len()));
        let mut bytes = Vec::with_capacity(room.max(size_of_fields(fields) + 2 * fields.len() + 8));
        varint::push(&mut bytes, fields.len() as u64);
        // A header, an end mark, two counts and a terminator.
        let mut node_bytes = 13 + integer_cost(fields.len() as i64);
        for [name, _] in fields {
            push_text(&mut bytes, name);
            node_bytes += text_cost(name);
        }
        Self {
            base,
            last: base,
            names_len: bytes.len(),
            bytes,
            starts: Vec::with_capacity(entries),
            garbage: 0,
            added: 0,
            node_bytes: node_bytes.min(MAX_NODE_BYTES) as u16,
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.starts.len()
    }

    #[inline]
    pub(crate) fn base(&self) -> StreamId {
        self.base
    }

    /// The id of the last entry ever added, even if it was removed.
    #[inline]
    pub(crate) fn last(&self) -> StreamId {
        self.last
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        self.bytes.capacity() + self.starts.capacity() * size_of::<u16>()
    }

    /// Whether an entry whose names and values take `size` bytes belongs in this block. A
    /// `max_entries` of 0 is no limit.
    #[inline]
    pub(super) fn has_room(&self, size: usize, max_entries: usize) -> bool {
        // From 128 on, the node's count of entries takes a second byte.
        let node_bytes = usize::from(self.node_bytes) + usize::from(self.len() >= 128);
        (max_entries == 0 || usize::from(self.added) < max_entries)
            && node_bytes + size < MAX_NODE_BYTES
    }

    #[inline]
    pub(super) fn push(&mut self, id: StreamId, fields: &Fields<'_>) {
        let (count, shares) = (fields.len(), self.has_names(fields));
        let ms = id.ms - self.base.ms;
        self.starts.push((self.bytes.len() - self.names_len) as u16);
        varint::push(&mut self.bytes, ms);
        varint::push(&mut self.bytes, id.seq);
        varint::push(&mut self.bytes, if shares { 0 } else { count as u64 });

        let mut cost = 2 + integer_cost(ms as i64);
        cost += integer_cost(id.seq.wrapping_sub(self.base.seq) as i64);
        cost += match shares {
            true => integer_cost(count as i64 + 3),
            false => integer_cost(count as i64) + integer_cost(2 * count as i64 + 4),
        };
        for [name, value] in fields {
            if !shares {
                push_text(&mut self.bytes, name);
                cost += text_cost(name);
            }
            push_text(&mut self.bytes, value);
            cost += text_cost(value);
        }
        self.node_bytes = (usize::from(self.node_bytes) + cost).min(MAX_NODE_BYTES) as u16;
        self.added += 1;
        self.last = id;
    }

    #[inline]
    fn has_names(&self, fields: &Fields<'_>) -> bool {
        let mut names = self.bytes.as_slice();
        varint::take(&mut names) == fields.len() as u64
            && fields.iter().all(|[name, _]| bytes::equal(take_text(&mut names), name))
    }

    /// Gives back the room that a full block has left over, if that is worth a reallocation.
    pub(super) fn seal(&mut self) {
        if self.bytes.capacity() - self.bytes.len() > self.bytes.len() / 16 {
            self.bytes.shrink_to_fit();
        }
        self.starts.shrink_to_fit();
    }

    #[inline]
    fn entry_at(&self, start: u16) -> Packed<'_> {
        let mut body = &self.bytes[self.names_len + usize::from(start)..];
        let ms = self.base.ms + varint::take(&mut body);
        Packed { id: StreamId::new(ms, varint::take(&mut body)), names: &self.bytes, body }
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<Packed<'_>> {
        self.starts.get(index).map(|&start| self.entry_at(start))
    }

    /// Counts the leading entries whose ids pass `test`.
    #[inline]
    pub(super) fn partition_point(&self, test: impl Fn(StreamId) -> bool) -> usize {
        search::partition_point(self.len(), |index| test(self.entry_at(self.starts[index]).id))
    }

    #[inline]
    pub(super) fn position(&self, id: StreamId) -> Option<usize> {
        let index = self.partition_point(|other| other < id);
        (self.get(index)?.id == id).then_some(index)
    }

    /// Removes the entry at `index`. Call [`Block::rebalance`] after the last removal.
    pub(super) fn remove(&mut self, index: usize) {
        let start = self.starts.remove(index);
        self.garbage += self.extent(start).len();
    }

    /// Drops the bytes of removed entries, once they are a quarter of the buffer.
    pub(super) fn rebalance(&mut self) {
        if self.garbage * 4 < self.bytes.len() {
            return;
        }
        let mut end = self.names_len;
        for index in 0..self.len() {
            let extent = self.extent(self.starts[index]);
            self.starts[index] = (end - self.names_len) as u16;
            self.bytes.copy_within(extent.clone(), end);
            end += extent.len();
        }
        self.bytes.truncate(end);
        self.bytes.shrink_to_fit();
        self.starts.shrink_to_fit();
        self.garbage = 0;
    }

    fn extent(&self, start: u16) -> Range<usize> {
        let Packed { mut names, mut body, .. } = self.entry_at(start);
        let texts = match varint::take(&mut body) {
            0 => varint::take(&mut names),
            count => 2 * count,
        };
        for _ in 0..texts {
            take_text(&mut body);
        }
        self.names_len + usize::from(start)..self.bytes.len() - body.len()
    }
}

/// An entry, as it lies in its block.
#[derive(Clone, Copy)]
pub(crate) struct Packed<'a> {
    pub(crate) id: StreamId,
    names: &'a [u8],
    body: &'a [u8],
}

impl Packed<'_> {
    #[inline]
    pub(crate) fn to_fields(self) -> Vec<(Value, Value)> {
        self.map_fields(|pair| pair)
    }

    #[inline]
    pub(crate) fn map_fields<R>(self, pair: impl Fn((Value, Value)) -> R) -> Vec<R> {
        let Self { mut names, mut body, .. } = self;
        match varint::take(&mut body) as usize {
            0 => {
                let count = varint::take(&mut names) as usize;
                (0..count).map(|_| pair((take_value(&mut names), take_value(&mut body)))).collect()
            }
            count => {
                (0..count).map(|_| pair((take_value(&mut body), take_value(&mut body)))).collect()
            }
        }
    }
}

#[inline]
fn push_text(target: &mut Vec<u8>, text: &[u8]) {
    varint::push(target, text.len() as u64);
    target.extend_from_slice(text);
}

#[inline]
fn take_text<'a>(source: &mut &'a [u8]) -> &'a [u8] {
    let len = varint::take(source) as usize;
    let (text, rest) = source.split_at(len);
    *source = rest;
    text
}

#[inline]
fn take_value(source: &mut &[u8]) -> Value {
    let len = varint::take(source) as usize;
    let rest = &source[len..];
    Value::copy_at(std::mem::replace(source, rest), 0, len)
}

/// The bytes that an integer takes in a node of Redis's.
#[inline]
fn integer_cost(number: i64) -> usize {
    match number {
        0..128 => 2,
        -0x1000..0x1000 => 3,
        -0x8000..0x8000 => 4,
        -0x80_0000..0x80_0000 => 5,
        -0x8000_0000..0x8000_0000 => 6,
        _ => 10,
    }
}

/// The bytes that a name or a value takes in a node of Redis's, as far as a node can hold.
#[inline]
fn text_cost(text: &[u8]) -> usize {
    match (text.first(), text.len()) {
        (Some(b'-' | b'0'..=b'9'), len @ ..=20) => parse_i64(text).map_or(len + 2, integer_cost),
        (_, len @ ..64) => len + 2,
        (_, len @ ..126) => len + 3,
        (_, len) => len + 4,
    }
}
