//! Refusing, before it changes anything, a write that eviction could not make room for.

use std::mem;

use super::{Eviction, Keeper, Usage};
use crate::error::{Error, Result};
use crate::keyspace::key::KeyId;
use crate::keyspace::scope::Scope;
use crate::keyspace::shard::Shard;
use crate::keyspace::slot::Slot;
use crate::object::Stored;

/// What an entry takes besides its key and value: header, deadline, index, ticket and ghost.
const ENTRY_BYTES: usize = 40;
/// What a table with one key takes besides its entry.
const TABLE_BYTES: usize = 512;
const EMPTY_TABLE_BYTES: usize = 128;

/// Where a scope stands in letting writes in.
///
/// A call on several keys is let in once, as a whole. It must not be refused halfway, because its
/// own first write, or another thread's, has taken the room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::keyspace) enum Admission {
    EachWrite,
    Pending,
    Granted,
    /// What a caller took and never received is going back. To refuse it would be to lose it.
    Returning,
}

impl Keeper {
    /// Lets `growth` in, for keys that will then take `total`, of which `expiring` has deadlines.
    fn admit(&mut self, growth: Usage, total: Usage, expiring: Usage) -> Result<()> {
        let budget = &*self.budget;
        let tables = TABLE_BYTES + EMPTY_TABLE_BYTES * budget.shards;
        if (total + Usage { keys: 0, bytes: tables }).exceeds(budget.limit) && !self.is_returning {
            return Err(Error::OutOfMemory);
        }
        if budget.eviction != Eviction::AnyKey && !self.admitted {
            // Reporting it first keeps two writers from both taking the last of the room.
            budget.used.update(self.reported, self.reported + growth);
            self.reported = self.reported + growth;
            let fixed = budget.used.get().less(budget.expiring.get().less(expiring));
            if growth.keys > 0 && fixed.keys > budget.limit.keys
                || growth.bytes > 0 && fixed.bytes > budget.limit.bytes
            {
                return Err(Error::OutOfMemory);
            }
        }
        self.admitted = true;
        Ok(())
    }
}

impl Slot<'_> {
    /// Refuses a write that would add about `bytes`, if the store's bounds do not allow it.
    ///
    /// The writes of a slot ask this themselves. A call that writes several keys asks it of each
    /// before it changes any.
    #[inline(always)]
    pub(crate) fn admit(&mut self, bytes: usize) -> Result<()> {
        if self.is_bounded() {
            self.aside(|slot| slot.admit_within_bounds(bytes, false))
        } else {
            Ok(())
        }
    }

    /// Like [`Slot::admit`], for a value of `bytes` that replaces the present one.
    #[inline(always)]
    pub(crate) fn admit_replacement(&mut self, bytes: usize) -> Result<()> {
        if self.is_bounded() {
            self.aside(|slot| slot.admit_within_bounds(bytes, true))
        } else {
            Ok(())
        }
    }

    /// What the key would take with a value of `bytes`, and what that adds to the store.
    #[inline]
    pub(crate) fn cost_of_replacement(&self, bytes: usize) -> (Usage, Usage) {
        let old_value = self.stored().map(Stored::value_bytes);
        let total =
            Usage { keys: 1, bytes: bytes.saturating_add(self.key().name.len() + ENTRY_BYTES) };
        (total, old_value.map_or(total, |old| Usage { keys: 0, bytes: bytes.saturating_sub(old) }))
    }

    #[inline(never)]
    fn admit_within_bounds(&mut self, bytes: usize, replaces: bool) -> Result<()> {
        let kept = self.stored().filter(|_| !replaces).map_or(0, Stored::value_bytes);
        let (total, growth) = self.cost_of_replacement(bytes.saturating_add(kept));
        let expiring = self.expiring();
        self.shard().keeper.as_mut().map_or(Ok(()), |keeper| keeper.admit(growth, total, expiring))
    }
}

impl Shard {
    /// Starts a scope's use of one key.
    #[inline(never)]
    pub(in crate::keyspace) fn enter_scoped(&mut self, scope: &Scope<'_>) {
        if let Some(keeper) = &mut self.keeper {
            keeper.is_returning = scope.admission.get() == Admission::Returning;
            keeper.admitted = keeper.is_returning || scope.admission.get() == Admission::Granted;
        }
    }

    /// Ends it. Nothing is evicted until the scope ends, so that no key goes from under it.
    #[inline(never)]
    pub(in crate::keyspace) fn leave_scoped(&mut self, scope: &Scope<'_>, key: KeyId<'_>) {
        let Some(keeper) = &mut self.keeper else { return };
        keeper.is_returning = false;
        if mem::take(&mut keeper.admitted) && scope.admission.get() == Admission::Pending {
            scope.admission.set(Admission::Granted);
        }
        if keeper.budget.eviction != Eviction::Never {
            scope.outbox().written.push(key.hash);
        }
        self.tidy(2);
    }
}

impl Scope<'_> {
    /// Runs a call on several keys, whose writes are let in together.
    #[inline]
    pub(crate) fn as_one_call<R>(&self, call: impl FnOnce() -> R) -> R {
        let outer = self.admission.get();
        if outer == Admission::EachWrite {
            self.admission.set(Admission::Pending);
        }
        let result = call();
        if outer == Admission::EachWrite {
            self.admission.set(outer);
        }
        result
    }

    /// Runs a call that puts back what was taken, and that the bounds do not refuse.
    pub(crate) fn as_a_return<R>(&self, call: impl FnOnce() -> R) -> R {
        let outer = self.admission.replace(Admission::Returning);
        let result = call();
        self.admission.set(outer);
        result
    }

    /// Lets in all that follows, however full the store is.
    #[cfg(feature = "lua")]
    pub(crate) fn admit_everything(&self) {
        self.admission.set(Admission::Granted);
    }

    /// Refuses writes to several keys that will take `total` and add `growth`, unless all fit.
    pub(crate) fn admit_together(&self, total: Usage, growth: Usage) -> Result<()> {
        let Some(index) = self.held().next() else { return Ok(()) };
        self.with_shard(index, |shard| {
            let Some(keeper) = &mut shard.keeper else { return Ok(()) };
            let verdict = keeper.admit(growth, total, Usage::default());
            keeper.admitted = false;
            shard.report();
            verdict
        })?;
        if self.admission.get() == Admission::Pending {
            self.admission.set(Admission::Granted);
        }
        Ok(())
    }
}
