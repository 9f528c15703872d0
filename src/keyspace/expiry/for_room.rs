//! Sweeping on behalf of a write, so that keys which have expired neither push live ones out nor
//! get the write refused.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::sweep::Progress;
use crate::clock::Now;
use crate::engine::lock::bits;
use crate::engine::sync;
use crate::keyspace::bounds::Budget;
use crate::keyspace::shard::{Shard, Siblings};

/// How hard a write looks for expired keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::keyspace) enum Effort {
    /// It can evict instead. If keys expire one by one, each would cost the sweep of a segment, so
    /// sweeps that find little are limited to a few percent of the time.
    Limited,
    /// It would be refused.
    Full,
}

/// The most segments that a limited write sweeps.
const MOST_SEGMENTS: usize = 64;
/// About the most entries that a segment has.
const SEGMENT_ENTRIES: usize = 1500;
/// A sweep is free if one entry in so many has expired.
const ENTRIES_FOR_EACH_REMOVAL: u64 = 64;
/// Limited sweeps may look at so many other entries in each microsecond,
const ENTRIES_A_MICROSECOND: u64 = 8;
/// and save that up for so long.
const SAVED_MICROSECONDS: u64 = 1_000_000;
/// How often a write that would be refused yields to a thread that holds a shard with expired keys.
const MOST_YIELDS: u32 = 1000;

struct Search<'a> {
    budget: Arc<Budget>,
    effort: Effort,
    now: &'a Now<'a>,
    now_ms: i64,
    has_room: &'a dyn Fn(&Budget) -> bool,
    segments: usize,
    had_room: bool,
}

impl Search<'_> {
    fn is_over(&mut self) -> bool {
        self.had_room = self.had_room || (self.has_room)(&self.budget);
        let is_spent = || {
            self.segments >= MOST_SEGMENTS
                || self.budget.sweeps_paid_at.load(Relaxed) > self.now.unix_micros()
        };
        self.had_room || self.effort == Effort::Limited && is_spent()
    }

    fn sweep(&mut self, shard: &mut Shard) {
        let mut progress = Progress::default();
        let removed = |shard: &Shard| shard.counts.expired + shard.counts.expired_fields;
        while !self.is_over() {
            let (entries, before) =
                (shard.usage().keys.min(SEGMENT_ENTRIES) as u64, removed(shard));
            if !shard.sweep_next(&mut progress, self.now, self.now_ms) {
                break;
            }
            self.segments += 1;
            let wasted =
                entries.saturating_sub((removed(shard) - before) * ENTRIES_FOR_EACH_REMOVAL);
            let (paid_at, now) = (&self.budget.sweeps_paid_at, self.now.unix_micros());
            // The upper limit is for a clock that has gone back.
            let start = paid_at.load(Relaxed).clamp(now.saturating_sub(SAVED_MICROSECONDS), now);
            paid_at.store(start + wasted / ENTRIES_A_MICROSECOND, Relaxed);
        }
    }
}

impl Shard {
    /// Removes keys that were due by `now_ms`, here and then in other shards, until `has_room`.
    ///
    /// What that leaves to do goes to this shard's outbox. Returns whether there was room at some
    /// point, so that it may have left expired keys.
    #[cold]
    pub(in crate::keyspace) fn sweep_for_room(
        &mut self,
        effort: Effort,
        (now, now_ms): (&Now<'_>, i64),
        siblings: &dyn Siblings,
        has_room: &dyn Fn(&Budget) -> bool,
    ) -> bool {
        let Some(account) = &self.account else { return false };
        let budget = Arc::clone(account.budget());
        let in_debt_for = budget.sweeps_paid_at.load(Relaxed).saturating_sub(now.unix_micros());
        if effort == Effort::Limited && (1..SAVED_MICROSECONDS).contains(&in_debt_for) {
            return false;
        } else if in_debt_for >= SAVED_MICROSECONDS {
            budget.sweeps_paid_at.store(0, Relaxed);
        }
        self.report(0);
        let notices = self.observers.outbox.as_ref().map_or(0, |outbox| outbox.notices.len());
        let mut search =
            Search { budget, effort, now, now_ms, has_room, segments: 0, had_room: false };
        search.sweep(self);

        let mut unvisited = !(1 << self.index);
        for _ in 0..if effort == Effort::Full { MOST_YIELDS } else { 1 } {
            unvisited &= self.deadlines.due_shards(now_ms).0;
            for index in bits(unvisited) {
                if search.is_over()
                    || siblings.try_visit(index, &mut |other| self.sweep_other(other, &mut search))
                {
                    unvisited &= !(1 << index);
                }
            }
            if unvisited == 0 || effort == Effort::Limited {
                break;
            }
            sync::yield_now();
        }
        if let Some(outbox) = &mut self.observers.outbox {
            outbox.has_swept_notices |= outbox.notices.len() > notices;
        }
        search.had_room
    }

    fn sweep_other(&mut self, other: &mut Self, search: &mut Search<'_>) {
        search.sweep(other);
        if let Some(mut outbox) = other.observers.outbox.take() {
            outbox.ready_elsewhere.extend(outbox.ready.drain(..));
            self.observers.outbox().append(*outbox);
        }
    }
}
