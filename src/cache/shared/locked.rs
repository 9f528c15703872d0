//! A shard while its lock is held: the one write path, and what follows the release.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::SeqCst;
use std::{mem, ptr};

use super::{Shared, Slot};
use crate::cache::settings::{self, Attributes};
use crate::cache::shard::{Outbox, Shard};
use crate::cache::table::{Draft, Fields, Id, KeyHash, Leftover, Owned, Place};
use crate::cause::Cause;
use crate::engine::listener::{Receipt, is_chain_too_long};
use crate::engine::lock::Guard;
use crate::engine::wake::{contain_panic, wake_all};
use crate::engine::{background, sync};

sync::thread_local! {
    /// The address of the cache in which this thread holds a lock.
    static HELD: Cell<usize> = const { Cell::new(0) };
}

/// A call that changes anything must end with [`Locked::unlock`].
///
/// It is two words, so that it moves in registers.
pub(in crate::cache) struct Locked<'a, K, V> {
    shard: Guard<'a, Shard<K, V>>,
    pub(super) shared: &'a Shared<K, V>,
}

impl<K, V> Shared<K, V> {
    #[inline(always)]
    pub(in crate::cache) fn lock(&self, shard: usize) -> Locked<'_, K, V> {
        let (slot, address) = (self.slot(shard), ptr::from_ref(self).addr());
        assert!(HELD.get() != address, "a key's `Eq` or a clock called the cache that called it");
        slot.shard.prefetch(Shard::<K, V>::WRITTEN_BYTES);
        let mut shard = slot.shard.lock();
        shard.held_before = HELD.replace(address);
        Locked { shard, shared: self }
    }
}

impl<K, V> Drop for Locked<'_, K, V> {
    #[inline]
    fn drop(&mut self) {
        HELD.set(self.shard.held_before);
    }
}

impl<K, V> Deref for Locked<'_, K, V> {
    type Target = Shard<K, V>;

    #[inline]
    fn deref(&self) -> &Shard<K, V> {
        &self.shard
    }
}

impl<K, V> DerefMut for Locked<'_, K, V> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Shard<K, V> {
        &mut self.shard
    }
}

impl<'a, K, V> Locked<'a, K, V> {
    #[inline]
    pub(super) fn slot(&self) -> &'a Slot<K, V> {
        self.shared.slot(self.number.into())
    }

    /// Removes an entry that a call asked to have removed or replaced. Returns whether it was live.
    pub(in crate::cache) fn take_out(&mut self, place: Place, cause: Cause) -> bool {
        let is_live = self.shared.settings.is_live(self.table.get(place));
        self.remove(place, if is_live { cause } else { Cause::Expired });
        is_live
    }

    /// Stores an entry in the place of the key's `old` one, makes room for it, and unlocks. Runs
    /// `first` before the listener.
    #[inline(always)]
    pub(in crate::cache) fn store(
        mut self,
        hash: KeyHash,
        old: Option<Place>,
        (key, value): (K, Option<V>),
        attributes: Option<&Attributes>,
        first: impl FnOnce(),
    ) {
        let shared = self.shared;
        let draft =
            Draft { key, value, fields: attributes.map_or(&Fields::NONE, |with| &with.fields) };
        // A listener that stores an entry for each one that goes would otherwise never be done.
        let is_runaway = self.has_listener && is_chain_too_long();
        if is_runaway || !attributes.map_or(shared.budget.admits(0), |with| shared.admits(with)) {
            let is_expired = attributes.is_some_and(|with| with.is_expired);
            let cause = if is_expired { Cause::Expired } else { Cause::Evicted };
            old.map(|place| self.take_out(place, Cause::Replaced));
            self.turn_away(hash.code(), draft, (!is_runaway).then_some(cause));
            return self.unlock_and(first);
        }
        let (id, place, leftover): (Id, Place, Leftover<K, V>) = match old {
            Some(place) => {
                let is_live = shared.settings.is_live(self.table.get(place));
                let cause = if is_live { Cause::Replaced } else { Cause::Expired };
                let (id, leftover) = self.replace(place, draft, cause);
                (id, place, leftover)
            }
            None => self.insert(hash.code(), draft, &shared.settings, || shared.keys_for_each()),
        };
        if let Some(attributes) = attributes {
            self.note_arrival(place, attributes, &shared.settings);
        }
        let has_grown = old.is_none() || attributes.is_some();
        if has_grown {
            self.make_room(id);
        }
        self.unlock_and(first);
        if has_grown && shared.budget.is_exceeded() {
            shared.make_room_anywhere(Some((shared.shard_of(hash), id)));
        }
        drop(leftover);
    }

    #[inline]
    pub(in crate::cache) fn unlock(self) {
        self.unlock_and(|| {});
    }

    /// Publishes what has changed and unlocks. Runs `first` before the listener.
    #[inline(always)]
    pub(in crate::cache) fn unlock_and(mut self, first: impl FnOnce()) {
        if self.should_reclaim() {
            self.reclaim();
        }
        let usage = self.usage();
        let newly_needs_sweep =
            !self.needs_sweep && (self.table.has_garbage() || usage.keys < self.reported.keys);
        if usage != self.reported {
            self.shared.budget.report(self.reported, usage);
            self.reported = usage;
        }
        let shared = self.shared;
        let is_due_moved = self.deadlines.earliest() != self.reported_due;
        if is_due_moved || self.outbox.is_some() || newly_needs_sweep {
            let chores = self.release(newly_needs_sweep);
            first();
            shared.finish(chores, false);
        } else {
            drop(self);
            first();
        }
        background::resume_after_fork();
        background::run_due(shared);
    }

    /// Unlocks for the background task, which leaves notices to the listener's own task.
    pub(super) fn unlock_after_sweep(mut self, needs_sweep: bool) {
        let usage = self.usage();
        self.shared.budget.report(self.reported, usage);
        self.reported = usage;
        self.needs_sweep = needs_sweep;
        self.slot().needs_sweep.store(self.needs_sweep, SeqCst);
        let (shared, chores) = (self.shared, self.release(false));
        shared.finish(chores, true);
    }

    #[inline(never)]
    fn release(mut self, newly_needs_sweep: bool) -> Chores<K, V> {
        if newly_needs_sweep {
            self.needs_sweep = true;
            self.slot().needs_sweep.store(true, SeqCst);
        }
        let due = self.deadlines.earliest();
        let is_sooner = due != mem::replace(&mut self.reported_due, due)
            && due < self.slot().due.swap(due, SeqCst)
            && self.shared.sweeper.note_deadline(due);
        let mut outbox = self.outbox.take();
        let notices = outbox.as_mut().map(|outbox| &mut outbox.notices);
        // Notices are queued under the lock, which keeps those of one key in order.
        let receipt = notices.filter(|notices| !notices.is_empty()).and_then(|notices| {
            let sized = notices.drain(..).map(|notice| {
                let bytes = settings::weight(notice.0.get()).min(u32::MAX.into());
                (notice, bytes as usize)
            });
            Some(self.shared.listening.as_ref()?.notices.push(sized, true))
        });
        Chores { outbox, receipt, is_sooner, newly_needs_sweep }
    }
}

/// What a call has to do once it has unlocked.
struct Chores<K, V> {
    outbox: Option<Box<Outbox<K, V>>>,
    receipt: Option<Receipt>,
    /// The cache's earliest deadline is earlier than it was.
    is_sooner: bool,
    newly_needs_sweep: bool,
}

impl<K, V> Shared<K, V> {
    #[inline(never)]
    fn finish(&self, chores: Chores<K, V>, is_sweep: bool) {
        if chores.is_sooner || chores.newly_needs_sweep {
            self.schedule_sweep(chores.is_sooner);
        }
        let Some(outbox) = chores.outbox else { return };
        let Outbox { cancelled, mut wakers, garbage, should_yield, .. } = *outbox;
        cancelled.iter().for_each(|load| load.end(|| None, &mut wakers));
        wake_all(wakers);
        cancelled.into_iter().for_each(|load| _ = contain_panic(|| drop(load)));
        Owned::drop_all(garbage);
        if let Some(receipt) = chores.receipt {
            self.with_notices(|notices, how| match is_sweep {
                true => notices.deliver_later(&receipt, how),
                false => notices.deliver_own(&receipt, how),
            });
        }
        if should_yield {
            sync::yield_now();
        }
    }
}
