//! Refusing, before it changes anything, a write that eviction could not make room for.

use std::mem;

use crate::clock::Now;
use crate::engine::listener;
use crate::error::{Error, Result};
use crate::keyspace::access::Scope;
use crate::keyspace::bounds::{Admission, Budget, Eviction};
use crate::keyspace::database::{Usage, expiring_usage};
use crate::keyspace::expiry::Effort;
use crate::keyspace::key::KeyId;
use crate::keyspace::shard::{Shard, Siblings};
use crate::keyspace::slot::Slot;
use crate::object::Stored;

/// What an entry takes besides its key and value: header, deadline, index, and what eviction keeps for it.
const ENTRY_BYTES: usize = 40;

/// A write that asks to be let in.
#[derive(Clone, Copy)]
struct Request<'a> {
    /// What it adds to the store.
    growth: Usage,
    /// What its keys will then take.
    total: Usage,
    /// The key that it has open, which must not go to make room for it.
    own: Option<(i64, Usage)>,
    now: &'a Now<'a>,
    siblings: &'a dyn Siblings,
}

impl Shard {
    /// Entries may move unless this returns `Ok(false)`.
    #[inline]
    fn admit(&mut self, mut request: Request<'_>) -> Result<bool> {
        let Some(account) = &mut self.account else { return Ok(false) };
        if account.admission == Admission::PutBack {
            return Ok(false);
        }
        let could_hold = match account.waives_memory {
            true => request.total.keys <= account.budget().limit.keys,
            false => account.budget().could_hold(request.total),
        };
        if !could_hold {
            return Err(Error::OutOfMemory);
        }
        if account.count_written(request.growth.bytes) {
            self.observers.outbox().wants_trim = true;
        }
        if account.waives_memory {
            request.growth.bytes = 0;
        }
        let may_evict = !(self.observers.has_listener && listener::is_chain_too_long());
        let is_sure = may_evict && account.budget().eviction == Eviction::AnyKey;
        let has_swept = !is_sure
            && account.admission != Admission::Granted
            && self.reserve(request, may_evict)?;
        self.account.iter_mut().for_each(|account| account.admission = Admission::Granted);
        Ok(has_swept)
    }

    /// Takes room that is free, or that eviction can free. Returns whether it had to sweep for it.
    fn reserve(
        &mut self,
        Request { growth, own, now, siblings, .. }: Request<'_>,
        may_evict: bool,
    ) -> Result<bool> {
        let (own_deadline_ms, own_usage) = own.unwrap_or((i64::MAX, Usage::default()));
        let has_room = |budget: &Budget, unreported| {
            let evictable =
                if may_evict { budget.evictable_besides(own_usage) } else { Usage::default() };
            budget.has_room(growth, unreported, evictable)
        };
        let mut has_swept = false;
        while let Some(account) = &mut self.account {
            account.reserve(growth);
            if has_room(account.budget(), Usage::default()) {
                break;
            }
            self.report(0);
            let (mut may_try_again, has_room) = (false, |budget: &Budget| has_room(budget, growth));
            if self.deadlines.may_be_due(now) {
                let now_ms = now.unix_ms().min(own_deadline_ms - 1);
                may_try_again =
                    self.sweep_for_room(Effort::Full, (now, now_ms), siblings, &has_room);
                has_swept = true;
            }
            // Another thread may have made room meanwhile, and may also get to it first.
            if !may_try_again
                && !self.account.as_ref().is_some_and(|account| has_room(account.budget()))
            {
                return Err(Error::OutOfMemory);
            }
        }
        Ok(has_swept)
    }

    /// Starts a scope's use of one key.
    #[inline(never)]
    pub(in crate::keyspace) fn enter_scoped(&mut self, scope: &Scope<'_>) {
        if let Some(account) = &mut self.account {
            account.admission = scope.admission.get();
            account.waives_memory = scope.waives_memory.get();
        }
    }

    /// Ends it. Nothing is evicted until the scope ends, so that no key goes from under it.
    #[inline(never)]
    pub(in crate::keyspace) fn leave_scoped(&mut self, scope: &Scope<'_>, key: KeyId<'_>) {
        let Some(account) = &mut self.account else { return };
        let admission = mem::replace(&mut account.admission, Admission::EachWrite);
        account.waives_memory = false;
        if scope.admission.get() == Admission::Pending {
            scope.admission.set(admission);
        }
        if account.budget().eviction != Eviction::Never {
            scope.outbox().written.push(key.hash);
        }
        self.report(1);
    }
}

impl Slot<'_> {
    /// Refuses a write that would add about `bytes`, if the store's bounds do not allow it.
    ///
    /// The writes of a slot ask this themselves. A call that writes several keys asks it of each
    /// before it changes any.
    #[inline]
    pub(crate) fn admit(&mut self, bytes: usize) -> Result<()> {
        if self.is_bounded() { self.admit_within_bounds(bytes, false) } else { Ok(()) }
    }

    /// Like [`Slot::admit`], for a value of `bytes` that replaces the present one.
    #[inline]
    pub(crate) fn admit_replacement(&mut self, bytes: usize) -> Result<()> {
        if self.is_bounded() { self.admit_within_bounds(bytes, true) } else { Ok(()) }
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
        if self.shard().admits_everything() { Ok(()) } else { self.request_room(bytes, replaces) }
    }

    #[inline(never)]
    fn request_room(&mut self, bytes: usize, replaces: bool) -> Result<()> {
        let kept = self.stored().filter(|_| !replaces).map_or(0, Stored::value_bytes);
        let (total, growth) = self.cost_of_replacement(bytes.saturating_add(kept));
        let own =
            self.stored().and_then(|stored| Some((stored.deadline_ms()?, expiring_usage(stored))));
        let request = Request { growth, total, own, now: self.now(), siblings: self.siblings() };
        let verdict = self.shard().admit(request);
        if !matches!(verdict, Ok(false)) {
            self.relocate();
        }
        verdict.map(drop)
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
    pub(crate) fn as_a_put_back<R>(&self, call: impl FnOnce() -> R) -> R {
        let outer = self.admission.replace(Admission::PutBack);
        let result = call();
        self.admission.set(outer);
        result
    }

    /// Lets in all that follows, however full the store is.
    #[cfg(feature = "lua")]
    pub(crate) fn admit_everything(&self) {
        self.admission.set(Admission::Granted);
    }

    /// Lets all that follows pass the bound on memory. What may be evicted for it still is.
    pub(crate) fn waive_memory_bound(&self) {
        self.waives_memory.set(true);
    }

    /// Whether the store is past its bound on memory, and eviction cannot mend that. Any one shard
    /// must be held.
    pub(crate) fn is_out_of_memory(&self) -> Result<bool> {
        let shard = self.any_shard()?;
        Ok(shard.account.as_ref().is_some_and(|account| account.budget().is_out_of_memory()))
    }

    /// Refuses writes to several keys that will take `total` and add `growth`, unless all fit.
    pub(crate) fn admit_together(&self, total: Usage, growth: Usage) -> Result<()> {
        let Some(index) = self.held().next() else { return Ok(()) };
        self.with_shard(index, |shard| {
            if let Some(account) = &mut shard.account {
                account.waives_memory = self.waives_memory.get();
            }
            let verdict =
                shard.admit(Request { growth, total, own: None, now: &self.now, siblings: self });
            if let Some(account) = &mut shard.account {
                (account.admission, account.waives_memory) = (Admission::EachWrite, false);
            }
            shard.report(0);
            verdict
        })?;
        if self.admission.get() == Admission::Pending {
            self.admission.set(Admission::Granted);
        }
        Ok(())
    }
}
