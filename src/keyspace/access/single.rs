//! Calls on one key, which lock its shard alone.
//!
//! A quick call's time goes with its count of instructions, so the usual case runs straight through
//! and the slow path is a function of its own. That takes the key in parts, so that the usual case
//! need not keep it in memory.

use std::cell::RefCell;

use super::scope::Scope;
use crate::carry::{carry, less_likely};
use crate::clock::Now;
use crate::engine::lock::{self, Guard, Guards};
use crate::error::Result;
use crate::keyspace::Keyspace;
use crate::keyspace::key::{KeyId, Shards};
use crate::keyspace::shard::{Shard, Siblings};
use crate::keyspace::slot::Slot;
use crate::object::Stored;

pub(super) type ShardGuard<'a> = Guard<'a, RefCell<Shard>>;
type ShardGuards<'a> = Guards<'a, RefCell<Shard>>;

impl Siblings for Keyspace {
    fn try_visit(&self, index: usize, visit: &mut dyn FnMut(&mut Shard)) -> bool {
        self.shards[index].try_lock().map(|mut guard| visit(guard.get_mut())).is_some()
    }
}

impl Keyspace {
    /// Reads one key, which is `None` if it is absent or has expired.
    ///
    /// Counts a hit or a miss, and a use of the key.
    #[inline(always)]
    pub(crate) fn read<R>(
        &self,
        key: KeyId<'_>,
        read: impl FnOnce(Option<Stored<'_>>) -> Result<R>,
    ) -> Result<R> {
        self.check_reentry()?;
        let mut guard = self.shards[key.shard()].lock();
        match guard.get_mut().read_fast(key, &Now::new(&self.clock)) {
            Some(stored) => carry(
                read(stored),
                #[inline(always)]
                || drop(guard),
            ),
            None => carry(self.read_slow(guard, key.name, key.hash, key.db, read), || ()),
        }
    }

    #[cold]
    #[inline(never)]
    fn read_slow<'a, R>(
        &'a self,
        guard: ShardGuard<'a>,
        name: &[u8],
        hash: u64,
        db: u8,
        read: impl FnOnce(Option<Stored<'_>>) -> Result<R>,
    ) -> Result<R> {
        self.read_locked(guard, |shard, now| read(shard.read_slow(name, hash, db, now)))
    }

    #[inline(always)]
    pub(super) fn read_locked<'a, R>(
        &'a self,
        mut guard: ShardGuard<'a>,
        read: impl FnOnce(&mut Shard, &Now<'_>) -> Result<R>,
    ) -> Result<R> {
        let shard = guard.get_mut();
        let result = read(shard, &Now::new(&self.clock));
        self.unlock_after(result, guard)
    }

    /// Opens one key, to change it or to look at it without using it.
    #[inline(always)]
    pub(crate) fn open<R>(
        &self,
        key: KeyId<'_>,
        change: impl FnOnce(&mut Slot<'_>) -> Result<R>,
    ) -> Result<R> {
        self.check_reentry()?;
        self.open_locked(self.shards[key.shard()].lock(), key, change)
    }

    /// Like [`Keyspace::open`], for the most used calls. It compiles `change` a second time, for a
    /// [quiet slot](Shard::quiet_slot), where most of what a write may have to do drops out.
    #[inline(always)]
    pub(crate) fn open_hot<R>(
        &self,
        key: KeyId<'_>,
        change: impl FnOnce(&mut Slot<'_>) -> Result<R>,
    ) -> Result<R> {
        self.check_reentry()?;
        let mut guard = self.shards[key.shard()].lock();
        let (shard, now) = (guard.get_mut(), Now::new(&self.clock));
        let Some(mut slot) = shard.quiet_slot(key, &now) else {
            less_likely();
            return carry(self.open_slow(guard, key.name, key.hash, key.db, change), || ());
        };
        let result = change(&mut slot);
        self.unlock_after(result, guard)
    }

    #[inline(never)]
    fn open_slow<'a, R>(
        &'a self,
        guard: ShardGuard<'a>,
        name: &[u8],
        hash: u64,
        db: u8,
        change: impl FnOnce(&mut Slot<'_>) -> Result<R>,
    ) -> Result<R> {
        self.open_locked(guard, KeyId { hash, db, name }, change)
    }

    #[inline(always)]
    fn open_locked<'a, R>(
        &'a self,
        mut guard: ShardGuard<'a>,
        key: KeyId<'_>,
        change: impl FnOnce(&mut Slot<'_>) -> Result<R>,
    ) -> Result<R> {
        let mut linked = None;
        if guard.get_mut().observers.linked != 0 {
            (guard, linked) = self.lock_for_waiters(key.name, key.hash, key.db, guard);
        }
        let now = Now::new(&self.clock);
        let result = guard.get_mut().open(key, &now, self, change);
        carry(
            result,
            #[inline(always)]
            || {
                let mut guard = guard;
                let shard = guard.get_mut();
                if shard.account.is_some() {
                    shard.make_room(key.hash, &now, self);
                }
                if shard.observers.outbox.is_some() || linked.is_some() {
                    self.finish(guard, linked);
                }
            },
        )
    }

    /// Adds the shards that serving the key's waiters takes, if it has any.
    #[cold]
    fn lock_for_waiters<'a>(
        &'a self,
        name: &[u8],
        hash: u64,
        db: u8,
        mut guard: ShardGuard<'a>,
    ) -> (ShardGuard<'a>, Option<ShardGuards<'a>>) {
        let key = KeyId { hash, db, name };
        let observers = &guard.get_mut().observers;
        if !observers.has_waiters(key) {
            return (guard, None);
        }
        let wanted = Shards(observers.linked).with(key.hash);
        drop(guard);
        let mut scope = self.empty_scope();
        let Ok(()) = scope.lock_unless(wanted, lock::never);
        (scope.guards.take(key.shard()), Some(scope.guards))
    }

    /// Ends a call that came to `result`, and has nothing to evict.
    #[inline(always)]
    fn unlock_after<'a, R>(&'a self, result: R, mut guard: ShardGuard<'a>) -> R {
        let has_outbox = guard.get_mut().observers.outbox.is_some();
        carry(
            result,
            #[inline(always)]
            || {
                if has_outbox {
                    self.finish_alone(guard)
                }
            },
        )
    }

    #[cold]
    #[inline(never)]
    fn finish_alone<'a>(&'a self, guard: ShardGuard<'a>) {
        self.finish(guard, None);
    }

    #[cold]
    fn finish<'a>(&'a self, mut guard: ShardGuard<'a>, linked: Option<ShardGuards<'a>>) {
        let index = guard.get_mut().index;
        let mut guards = linked.unwrap_or_else(|| Guards::new(&self.shards));
        guards.put(index, guard);
        let mut scope = Scope::new(self, guards);
        *scope.outbox.borrow_mut() =
            scope.guards.get(index).and_then(|shard| shard.borrow_mut().observers.outbox.take());
        scope.finish();
    }
}
