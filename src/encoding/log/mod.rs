//! A stream's entries, in blocks ordered by id.
//!
//! ```text
//! | base id | base id | base id |
//!      |         |         '--> block: names | entry | entry | ...   up to about 4 KiB
//! ```
//!
//! An entry is in the last block whose base is not above its id. Entries are added only at the
//! end, and removed anywhere.

mod block;
#[cfg(test)]
mod tests;

use std::iter;

pub(crate) use self::block::{Block, Fields, Packed, size_of_fields};
use super::sorted_map::SortedMap;
use crate::stream_id::StreamId;

/// What to do with an entry in [`Log::sift`].
pub(crate) enum Verdict {
    Remove,
    Keep,
    Stop,
}

#[derive(Clone, Default)]
pub(crate) struct Log {
    blocks: SortedMap<StreamId, Block>,
    len: usize,
    block_bytes: usize,
}

impl Log {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn block_count(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        self.blocks.heap_bytes() + self.block_bytes
    }

    /// Adds an entry, whose id must be above that of every other.
    #[inline]
    pub(crate) fn push(&mut self, id: StreamId, fields: &Fields<'_>, block_entries: usize) {
        match self.blocks.last_mut() {
            Some(block)
                if block.has_room(size_of_fields(fields), block_entries) && block.base() <= id =>
            {
                self.block_bytes -= block.heap_bytes();
                block.push(id, fields);
                self.block_bytes += block.heap_bytes();
            }
            _ => self.push_block(id, fields),
        }
        self.len += 1;
    }

    #[cold]
    fn push_block(&mut self, id: StreamId, fields: &Fields<'_>) {
        // Ids can be set back to before a block that has no entries left.
        while let Some(&(base, _)) = self.blocks.last().filter(|(base, _)| *base >= id) {
            self.remove_block(base);
        }
        let full = self.blocks.last_mut().map(|full| {
            self.block_bytes -= full.heap_bytes();
            full.seal();
            self.block_bytes += full.heap_bytes();
            &*full
        });
        let mut block = Block::new(id, fields, full);
        block.push(id, fields);
        self.block_bytes += block.heap_bytes();
        self.blocks.insert(id, block);
    }

    #[inline]
    fn block_of(&self, id: StreamId) -> Option<&Block> {
        self.blocks.at_most(&id).map(|(_, block)| block)
    }

    /// Returns the first block whose base is above `id`.
    #[inline]
    pub(crate) fn block_after(&self, id: StreamId) -> Option<&Block> {
        self.blocks.ascend(id.next()?).next().map(|(_, block)| block)
    }

    #[inline]
    pub(crate) fn first_block(&self) -> Option<&Block> {
        self.blocks.first().map(|(_, block)| block)
    }

    pub(crate) fn get(&self, id: StreamId) -> Option<Packed<'_>> {
        let block = self.block_of(id)?;
        block.get(block.position(id)?)
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<Packed<'_>> {
        self.blocks.iter().find_map(|(_, block)| block.get(0))
    }

    pub(crate) fn last(&self) -> Option<Packed<'_>> {
        self.descend(StreamId::MAX).next()
    }

    /// Iterates upwards from the first entry whose id is at least `from`.
    #[inline]
    pub(crate) fn ascend(&self, from: StreamId) -> impl Iterator<Item = Packed<'_>> {
        let mut block = self.block_of(from).or_else(|| self.first_block());
        let mut index = block.map_or(0, |block| block.partition_point(|id| id < from));
        iter::from_fn(move || {
            while index == block?.len() {
                (block, index) = (self.block_after(block?.base()), 0);
            }
            index += 1;
            block?.get(index - 1)
        })
    }

    /// Iterates downwards from the last entry whose id is at most `from`.
    #[inline]
    pub(crate) fn descend(&self, from: StreamId) -> impl Iterator<Item = Packed<'_>> {
        let mut block = self.block_of(from);
        let mut left = block.map_or(0, |block| block.partition_point(|id| id <= from));
        iter::from_fn(move || {
            while left == 0 {
                block = self.block_of(block?.base().previous()?);
                left = block?.len();
            }
            left -= 1;
            block?.get(left)
        })
    }

    /// Removes an entry, and its block if it was the last there.
    pub(crate) fn remove(&mut self, id: StreamId) -> bool {
        let Some(block) = self.block_of(id) else { return false };
        let Some(index) = block.position(id) else { return false };
        if block.len() == 1 {
            self.remove_block(block.base());
        } else {
            self.remove_with(block.base(), |block| block.remove(index));
        }
        true
    }

    /// Removes the block with this base, and returns how many entries it had.
    pub(crate) fn remove_block(&mut self, base: StreamId) -> usize {
        let Some(block) = self.blocks.remove(&base) else { return 0 };
        self.len -= block.len();
        self.block_bytes -= block.heap_bytes();
        block.len()
    }

    /// Asks `judge` about each entry of the block with this base, and returns how many went. The
    /// block stays, even if it is left empty.
    pub(crate) fn sift(
        &mut self,
        base: StreamId,
        mut judge: impl FnMut(StreamId) -> Verdict,
    ) -> usize {
        self.remove_with(base, |block| {
            let mut index = 0;
            while let Some(entry) = block.get(index) {
                match judge(entry.id) {
                    Verdict::Remove => block.remove(index),
                    Verdict::Keep => index += 1,
                    Verdict::Stop => break,
                }
            }
        })
    }

    fn remove_with(&mut self, base: StreamId, remove: impl FnOnce(&mut Block)) -> usize {
        let Some(block) = self.blocks.get_mut(&base) else { return 0 };
        let (len, bytes) = (block.len(), block.heap_bytes());
        remove(block);
        block.rebalance();
        self.block_bytes = self.block_bytes - bytes + block.heap_bytes();
        self.len -= len - block.len();
        len - block.len()
    }
}
