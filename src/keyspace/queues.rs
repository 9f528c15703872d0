//! Telling which short lists are in use as queues.
//!
//! A short list is packed tightly, so each push or pop rewrites its entry. For a queue that is most
//! of the call, and a few hundred bytes of room are well spent.

/// So many pops of a list, with none of another in its place between them, make it a queue.
const POPS: u32 = 7;

/// The lists that a shard has popped last: the top bits of each one's hash, and then a count.
#[derive(Default)]
pub(super) struct Queues([u32; 4]);

impl Queues {
    #[inline]
    fn place(hash: u64) -> (usize, u32) {
        (hash as usize % 4, (hash >> 32) as u32 & !POPS)
    }

    #[inline]
    pub(super) fn note_pop(&mut self, hash: u64) {
        let (index, list) = Self::place(hash);
        let pops = self.0[index] ^ list;
        self.0[index] = list | if pops > POPS { 1 } else { POPS.min(pops + 1) };
    }

    #[inline]
    pub(super) fn contains(&self, hash: u64) -> bool {
        let (index, list) = Self::place(hash);
        self.0[index] == list | POPS
    }
}
