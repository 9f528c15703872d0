//! Ending a call that has left work in its outbox.

use std::mem;

use super::scope::Scope;
use crate::engine::wake::wake_all;
use crate::keyspace::Keyspace;
use crate::keyspace::key::Shards;
use crate::keyspace::notify::Outbox;

/// How much may wait to be freed in the background, in a store with no bound on memory.
const MOST_GARBAGE_BYTES: usize = 1 << 30;

impl Scope<'_> {
    #[cold]
    #[inline(never)]
    pub(super) fn finish_outbox(&mut self) {
        let scope = mem::replace(self, self.keyspace.empty_scope());
        scope.serve_waiters();
        let Some(mut outbox) = scope.outbox.take() else { return };
        if !outbox.written.is_empty() && !scope.must_evict() {
            outbox.written.clear();
        }
        // Queueing these under the locks keeps them in the order of the writes.
        let receipt = self.keyspace.queue_notices(mem::take(&mut outbox.notices));
        let has_swept_notices = outbox.has_swept_notices;
        drop(scope);
        self.keyspace.send(*outbox);
        if let Some(receipt) = receipt {
            self.keyspace.deliver(&receipt, has_swept_notices);
        }
    }
}

impl Keyspace {
    /// Does what can only be done with no lock held.
    fn send(&self, mut outbox: Outbox) {
        wake_all(outbox.wakers);
        for key in outbox.ready_elsewhere {
            let shards = Shards::NONE.with(key.hash);
            _ = self.with_scope(shards, |scope| scope.outbox().ready.push_back(key));
        }
        self.evict_anywhere(&mut outbox.written);
        drop(outbox.free_now);
        for (value, bytes) in outbox.free_in_background {
            if self.works_in_background {
                self.garbage.free(value, bytes, self.most_queued_bytes(MOST_GARBAGE_BYTES));
            }
        }
        if outbox.wants_trim && self.works_in_background {
            self.trimmer.check();
        }
        if outbox.wants_sampler {
            self.start_sampling();
        }
    }

    /// How much a queue of removed values may hold: little beside the store's own bound.
    pub(super) fn most_queued_bytes(&self, if_unbounded: usize) -> usize {
        self.bounds().max_bytes.map_or(if_unbounded, |bytes| bytes / 16)
    }
}
