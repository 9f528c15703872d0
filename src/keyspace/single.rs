//! Calls on one key, which lock its shard alone.
//!
//! A quick call's time goes with its count of instructions, so the usual case runs straight through
//! and all else is *apart*, in a function of its own. Such a function takes the key in parts, so
//! that the usual case need not keep it in memory.

use super::key::{KeyId, Shards};
use super::loads::{Loader, Role};
use super::lock::Guards;
use super::scope::Scope;
use super::shard::Shard;
use super::slot::Slot;
use super::{Keyspace, ShardGuard, ShardGuards};
use crate::carry::{carry, less_likely};
use crate::clock::Now;
use crate::error::Result;
use crate::object::Stored;
use crate::value::Value;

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
        match guard.get_mut().glance(key, &Now::new(&self.clock)) {
            Some(stored) => carry(
                read(stored),
                #[inline(always)]
                || drop(guard),
            ),
            None => carry(self.read_apart(guard, key.name, key.hash, key.db, read), || ()),
        }
    }

    #[cold]
    #[inline(never)]
    fn read_apart<'a, R>(
        &'a self,
        guard: ShardGuard<'a>,
        name: &[u8],
        hash: u64,
        db: u8,
        read: impl FnOnce(Option<Stored<'_>>) -> Result<R>,
    ) -> Result<R> {
        self.read_locked(guard, |shard, now| read(shard.read_with_care(name, hash, db, now)))
    }

    /// Reads a string, or else joins the load of its key.
    #[inline(always)]
    pub(crate) fn read_or_join_load(
        &self,
        key: KeyId<'_>,
        loader: Loader,
    ) -> Result<std::result::Result<Value, Role>> {
        self.check_reentry()?;
        self.read_locked(
            self.shards[key.shard()].lock(),
            #[inline(always)]
            |shard, now| {
                let found = shard.read(
                    key,
                    now,
                    #[expect(
                        clippy::redundant_closure,
                        reason = "only a closure is sure to be inlined"
                    )]
                    #[inline(always)]
                    |stored| Stored::copy_found_string(stored),
                )?;
                Ok(match found {
                    Some(value) => Ok(value),
                    None => {
                        shard.expect_new_key(key.hash);
                        Err(shard.observers.join_load(key, loader))
                    }
                })
            },
        )
    }

    #[inline(always)]
    fn read_locked<'a, R>(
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
            return carry(self.open_apart(guard, key.name, key.hash, key.db, change), || ());
        };
        let result = change(&mut slot);
        self.unlock_after(result, guard)
    }

    #[inline(never)]
    fn open_apart<'a, R>(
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
        let result = guard.get_mut().open(key, &now, change);
        carry(
            result,
            #[inline(always)]
            || {
                let mut guard = guard;
                let shard = guard.get_mut();
                if shard.keeper.is_some() {
                    shard.make_room(key.hash, &now);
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
        if observers.get(key).is_none_or(|observed| observed.waiters.is_empty()) {
            return (guard, None);
        }
        let wanted = Shards(observers.linked).with(key.hash);
        drop(guard);
        let mut guards = self.lock(wanted);
        (guards.take(key.shard()), Some(guards))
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
        let mut guards = linked.unwrap_or_else(|| Guards::lock(&self.shards, 0));
        guards.put(index, guard);
        let mut scope = Scope::new(self, guards);
        *scope.outbox.borrow_mut() =
            scope.guards.get(index).and_then(|shard| shard.borrow_mut().observers.outbox.take());
        scope.finish();
    }
}
