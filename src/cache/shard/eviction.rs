//! Choosing a shard's victims, a batch at a time.
//!
//! The policy hears of new entries in batches, and gives its verdicts in batches. So the cache
//! misses of a batch overlap, and most writes touch none of the policy's memory. A victim stays in
//! the cache until its room is needed, and is spared if it is used before then.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::Shard;
use crate::cache::table::{Code, Handle, Id, Moves, Ref, Writer};
use crate::cause::Cause;
use crate::engine::policy::{Entries, Verdict};

const BATCH: usize = 16;
/// A batch of victims is at most this part of the shard.
const BATCH_SHARE: usize = 64;
/// How many handles of each queue are looked at for each new entry, while many are stale.
const STALE_STEPS: usize = 8;
/// From this many entries on, a shard is unlikely to be in the processor's cache.
const LARGE: usize = 4096;

/// The codes of keys that reads have missed, for the policy's next batch. 0 is an empty place.
///
/// A read that finds its place full does nothing, so reads alone cause no writes.
#[derive(Default)]
#[repr(align(64))]
pub(in crate::cache) struct Misses([AtomicU32; BATCH]);

impl Misses {
    #[inline]
    pub(in crate::cache) fn add(&self, code: Code) {
        let place = &self.0[code.0 as usize % BATCH];
        if place.load(Relaxed) == 0 {
            place.store(code.0, Relaxed);
        }
    }

    fn take(&self) -> Batch<Code> {
        let mut codes = Batch::default();
        for place in &self.0 {
            let code = place.load(Relaxed);
            if code != 0 {
                place.store(0, Relaxed);
                codes.push(Code(code));
            }
        }
        codes
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Batch<T> {
    len: u8,
    items: [T; BATCH],
}

impl<T: Copy> Batch<T> {
    #[inline]
    fn len(&self) -> usize {
        self.len.into()
    }

    #[inline]
    fn push(&mut self, item: T) {
        self.items[self.len()] = item;
        self.len += 1;
    }

    #[inline]
    fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        Some(self.items[self.len()])
    }

    #[inline]
    fn iter(&self) -> impl DoubleEndedIterator<Item = T> {
        self.items[..self.len()].iter().copied()
    }
}

impl<T: Copy + Default> FromIterator<T> for Batch<T> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut batch = Self::default();
        let filled = batch.items.iter_mut().zip(items).map(|(place, item)| *place = item);
        batch.len = filled.count() as u8;
        batch
    }
}

/// The entries that are in none of the policy's queues.
#[derive(Default)]
pub(super) struct Batches {
    /// The next to go is last.
    victims: Batch<Handle>,
    /// New entries that the policy has yet to hear of.
    arrivals: Batch<(Handle, Code)>,
}

impl Batches {
    pub(super) fn handles(&self) -> impl Iterator<Item = Handle> {
        self.victims.iter().chain(self.arrivals.iter().map(|(handle, _)| handle))
    }
}

impl<K, V> Shard<K, V> {
    #[inline]
    pub(super) fn queue(&mut self, handle: Handle, code: Code) {
        if self.batches.arrivals.len() == BATCH {
            self.queue_arrivals();
        }
        self.batches.arrivals.push((handle, code));
    }

    /// Follows the entries to a new table.
    pub(super) fn rename_handles(&mut self, moves: &Moves) {
        let Batches { victims, arrivals } = &mut self.batches;
        let rename = |handle| moves.new_handle(handle);
        *victims = victims.iter().filter_map(rename).collect();
        *arrivals =
            arrivals.iter().filter_map(|(handle, code)| Some((rename(handle)?, code))).collect();
        self.policy.rename(&rename);
    }

    /// Starts fetching what the next write will change, which another core may have.
    #[inline]
    pub(in crate::cache) fn prefetch_for_write(&mut self) {
        self.table.prefetch_for_write(self.batches.victims.iter().next_back());
        if self.table.len() >= LARGE {
            self.table.prefetch_leftover();
        }
    }

    #[inline(never)]
    fn queue_arrivals(&mut self) {
        let (arrivals, policy) = (&mut self.batches.arrivals, &mut self.policy);
        let mut table = &self.table;
        if policy.has_evicted() {
            arrivals.iter().for_each(|(_, code)| policy.prefetch(code.for_policy()));
            prefetch(policy.next_to_settle(arrivals.len()), table);
        }
        for (handle, code) in arrivals.iter() {
            policy.insert(handle, code.for_policy(), &mut table);
        }
        if policy.has_many_stale(table.len()) {
            policy.drop_stale(STALE_STEPS * arrivals.len(), &mut table);
        }
        arrivals.len = 0;
    }

    #[inline]
    pub(in crate::cache) fn has_victims(&self) -> bool {
        self.batches.victims.len() > 0
    }

    /// Has the policy take up to so many steps towards a batch of victims. Returns how many it took.
    #[inline(never)]
    pub(in crate::cache) fn choose_victims(
        &mut self,
        most_steps: usize,
        pinned: Option<Id>,
        misses: &Misses,
    ) -> usize {
        let (missed, is_large) = (misses.take(), self.table.len() >= LARGE);
        missed.iter().for_each(|code| self.policy.prefetch(code.for_policy()));
        // A miss that a write has followed finds its ghost gone by now, and does not count twice.
        self.queue_arrivals();
        let (victims, policy) = (&mut self.batches.victims, &mut self.policy);
        missed.iter().for_each(|code| policy.note_miss(code.for_policy()));

        let mut table = &self.table;
        let wanted = (table.len() / BATCH_SHARE).clamp(1, BATCH);
        let (mut steps, mut fetched) = (0, 0);
        while victims.len() < wanted && steps < most_steps {
            if steps >= fetched {
                let next = policy.next_to_judge(wanted);
                prefetch(next.clone(), table);
                fetched = steps + next.len();
                if is_large {
                    let nodes = next.filter_map(|handle| table.follow(handle));
                    nodes.for_each(|(_, node)| policy.prefetch(node.id().code().for_policy()));
                }
            }
            steps += 1;
            let is_pinned = |entry: &Queued<'_, K, V>| Some(entry.node.id()) == pinned;
            if let Verdict::Evict(entry) = policy.judge_next(&mut table, is_pinned) {
                entry.clear_uses();
                victims.push(entry.handle);
            }
        }
        policy.next_to_judge(wanted).for_each(|handle| table.prefetch_bucket(handle));
        let chosen = victims.len();
        victims.items[..chosen].reverse();
        steps
    }

    /// Evicts the next victim and returns `true`, unless it has gone or has been used meanwhile.
    #[inline]
    pub(in crate::cache) fn evict_victim(&mut self, pinned: Option<Id>) -> bool {
        let Some(handle) = self.batches.victims.pop() else { return false };
        let Some((place, node)) = self.table.follow(handle) else { return false };
        if node.uses().load(Relaxed) > 0 || Some(node.id()) == pinned {
            node.uses().store(0, Relaxed);
            self.policy.spare(handle, node.id().code().for_policy());
            return false;
        }
        self.remove(place, Cause::Evicted);
        true
    }
}

/// Starts fetching the entries' nodes.
#[inline]
fn prefetch<K, V>(handles: impl Iterator<Item = Handle> + Clone, table: &Writer<K, V>) {
    handles.clone().for_each(|handle| table.prefetch_bucket(handle));
    handles.for_each(|handle| table.prefetch_node(handle));
}

/// An entry that the policy is looking at.
pub(in crate::cache) struct Queued<'a, K, V> {
    handle: Handle,
    node: Ref<'a, K, V>,
}

impl<K, V> Queued<'_, K, V> {
    #[inline]
    fn clear_uses(&self) {
        // A write would take the node's cache line from the cores that have it.
        if self.node.uses().load(Relaxed) > 0 {
            self.node.uses().store(0, Relaxed);
        }
    }
}

impl<'a, K, V> Entries for &'a Writer<K, V> {
    type Handle = Handle;
    type Entry = Queued<'a, K, V>;

    #[inline]
    fn find(&mut self, handle: Handle) -> Option<Self::Entry> {
        self.follow(handle).map(|(_, node)| Queued { handle, node })
    }

    #[inline]
    fn hash(&self, entry: &Self::Entry) -> u64 {
        entry.node.id().code().for_policy()
    }

    #[inline]
    fn uses(&self, entry: &Self::Entry) -> u8 {
        entry.node.uses().load(Relaxed)
    }

    #[inline]
    fn requeue(&mut self, entry: &Self::Entry, uses: u8) -> Handle {
        entry.node.uses().store(uses, Relaxed);
        entry.handle
    }

    #[inline]
    fn clear_uses(&mut self, handle: Handle) {
        Entries::find(self, handle).inspect(Queued::clear_uses);
    }
}
