//! Resizing a shard, removing its expired entries, and freeing the nodes of removed ones.

use std::mem;

use super::{Batches, Deadlines, Shard, Tags, notify};
use crate::cache::settings::{self, NEVER, Settings};
use crate::cache::table::Handle;
use crate::cause::Cause;
use crate::engine::policy::Policy;

/// What has left is reclaimed before it passes this part of what the shard holds.
pub(super) const GARBAGE_SHARE: u64 = 16;
/// It is reclaimed sooner if there are this many nodes, and a few more for each reader.
const BATCH: usize = 48;
/// The buckets, and the handles of each queue, that one slice of a sweep looks at.
const SLICE: usize = 256;
const STALE_SLICE: usize = 2048;

impl<K, V> Shard<K, V> {
    /// Doubles the table, or once the shard's share of the bound is near, fits the table to that.
    #[cold]
    pub(super) fn grow(&mut self, share: usize, settings: &Settings) {
        let len = self.table.len();
        let enough = share.max(len).saturating_add(share / 32 + 1);
        let is_near = len < share.saturating_mul(2) && enough / 4 < len;
        self.resize(if is_near { enough } else { 2 * len + 1 }, settings);
    }

    fn resize(&mut self, capacity: usize, settings: &Settings) {
        let mut deadlines = Deadlines::default();
        let moves = self.table.resize(capacity, |bucket, buckets, node| {
            if node.is_timed() {
                deadlines.add(bucket, buckets, settings.leaves_at(node));
            }
        });
        self.rename_handles(&moves);
        self.deadlines = deadlines;
        self.reclaim_at = 0;
    }

    /// Empties the shard in O(1) time. Returns its queues and indexes, which take longer to drop.
    pub(in crate::cache) fn clear(&mut self) -> (Policy<Handle>, Tags, Deadlines) {
        self.cancel_all_loads();
        self.table.clear();
        (self.weight, self.reclaim_at, self.batches) = (0, 0, Batches::default());
        (mem::take(&mut self.policy), mem::take(&mut self.tags), mem::take(&mut self.deadlines))
    }

    /// Empties the shard of a cache that is gone, and tells no listener.
    pub(in crate::cache) fn close(&mut self, settings: &Settings) {
        while self.has_listener && self.table.has_cleared() {
            self.retire_cleared(SLICE, settings);
        }
        self.has_listener = false;
        drop(self.clear());
    }

    #[inline(never)]
    pub(super) fn retire_cleared(&mut self, buckets: usize, settings: &Settings) {
        let (has_listener, outbox) = (self.has_listener, &mut self.outbox);
        self.table.retire_cleared(buckets, |node| {
            self.retired_weight = self.retired_weight.saturating_add(settings::weight(node));
            if has_listener {
                let cause = if settings.is_live(node) { Cause::Removed } else { Cause::Expired };
                notify(outbox, node, cause);
            }
        });
        self.reclaim_at = 0;
    }

    /// Removes the expired entries of the bucket that is due first. Returns `false` if none is due.
    pub(in crate::cache) fn expire_step(&mut self, now_ms: i64, settings: &Settings) -> bool {
        if self.deadlines.earliest() > now_ms {
            return false;
        }
        let (bucket, mut next) = (self.deadlines.first_bucket(), NEVER);
        let (mut expired, mut count) = ([None; 8], 0);
        for (place, node) in self.table.in_bucket(bucket) {
            match settings.leaves_at(node) {
                at if at <= now_ms => (expired[count], count) = (Some(place), count + 1),
                at => next = next.min(at),
            }
        }
        expired.into_iter().flatten().for_each(|place| self.remove(place, Cause::Expired));
        self.deadlines.correct(bucket, next);
        true
    }

    #[inline]
    pub(in crate::cache) fn should_reclaim(&self) -> bool {
        self.table.retired() >= self.reclaim_at
    }

    /// Turns retired nodes into spare ones. Those that inserts are not using up go to the outbox.
    #[inline(never)]
    pub(in crate::cache) fn reclaim(&mut self) {
        let most = BATCH + 2 * self.table.readers();
        let batch = (self.table.len() / GARBAGE_SHARE as usize).clamp(1, most);
        let is_heavy = mem::take(&mut self.retired_weight) > self.weight / GARBAGE_SHARE;
        self.table.reclaim();
        if is_heavy || batch == 1 || self.table.spare() > 2 * batch {
            self.drop_spare();
        }
        let held = self.table.retired();
        self.reclaim_at = held + batch.max(held / 8);
        if held > if is_heavy { self.table.readers() } else { most } {
            self.outbox().should_yield = true;
        }
    }

    fn drop_spare(&mut self) {
        let spare = self.table.take_spare();
        if !spare.is_empty() {
            self.outbox().garbage.extend(spare);
        }
    }

    /// Does a slice of what no call has to do. Returns `true` if there is more.
    pub(in crate::cache) fn sweep(&mut self, now_ms: i64, settings: &Settings) -> bool {
        let mut has_more = (0..SLICE).all(|_| self.expire_step(now_ms, settings));
        self.retire_cleared(SLICE, settings);
        has_more |= self.table.has_cleared();
        let len = self.table.len();
        if len == 0 {
            (self.policy, self.batches) = Default::default();
        } else if !has_more && self.policy.has_many_stale(len) {
            // Handles that share an id may never be found stale, so the slices are counted.
            self.policy.drop_stale(STALE_SLICE, &mut &self.table);
            self.stale_slices += 1;
            has_more = self.stale_slices <= 2 * self.policy.len() / STALE_SLICE + 1;
        }
        if !has_more && self.table.capacity() > 4 * len + usize::from(len > 0) * 16 {
            self.resize(2 * len, settings);
        }
        if self.loads.is_empty() {
            self.removals.forget();
        }
        self.reclaim();
        self.drop_spare();
        if !has_more {
            self.stale_slices = 0;
        }
        has_more
    }

    /// Recounts what the shard keeps running totals of, and panics if any is wrong.
    pub(in crate::cache) fn validate(&self, settings: &Settings) {
        let buckets = 0..self.table.bucket_count();
        let nodes: Vec<_> = buckets.flat_map(|at| self.table.in_bucket(at)).collect();
        let mut handles: Vec<_> = self.policy.handles().chain(self.batches.handles()).collect();
        handles.sort_unstable();
        let mut weight = 0_u64;
        for &(place, node) in &nodes {
            let handle = self.table.handle(place, node.id());
            assert!(self.find_node(node.id(), node.address()).is_some(), "a probe finds each node");
            assert!(handles.binary_search(&handle).is_ok(), "each node is queued");
            assert!(self.deadlines.earliest() <= settings.leaves_at(node), "no deadline is missed");
            weight = weight.wrapping_add(settings::weight(node));
        }
        assert_eq!((nodes.len(), weight), (self.table.len(), self.weight));
        assert!(self.reported == self.usage(), "the shard has reported its usage");
    }
}
