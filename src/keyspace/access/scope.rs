//! [`Scope`]: several shards, locked together, at one instant of time.

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::task::Waker;

use smallvec::SmallVec;

use crate::clock::Now;
use crate::encoding::table::Table;
use crate::engine::lock::{self, Guards, bits};
use crate::error::{Error, Result};
use crate::hint::cold_path;
use crate::keyspace::Keyspace;
use crate::keyspace::bounds::Admission;
use crate::keyspace::key::{KeyId, Shards, shard_of};
use crate::keyspace::notify::{Outbox, Topic};
use crate::keyspace::shard::{Shard, Siblings};
use crate::kind::Kind;
use crate::object::{Limits, Object, Rules, Stored};

impl Keyspace {
    /// A scope that holds nothing yet, for [`Scope::try_lock`] and in the end [`Scope::finish`].
    #[inline]
    pub(crate) fn empty_scope(&self) -> Scope<'_> {
        Scope::new(self, Guards::new(&self.shards))
    }

    /// Locks several shards, and runs `work` in isolation.
    #[inline]
    pub(crate) fn with_scope<R>(
        &self,
        shards: Shards,
        work: impl FnOnce(&Scope<'_>) -> R,
    ) -> Result<R> {
        let mut scope = self.empty_scope();
        scope.lock(shards)?;
        let result = work(&scope);
        scope.finish();
        Ok(result)
    }

    /// Like [`Keyspace::with_scope`], but a long wait asks now and then for a `reason` to give up.
    #[inline]
    pub(crate) fn with_scope_unless<R, E>(
        &self,
        shards: Shards,
        reason: impl Fn() -> Option<E>,
        work: impl FnOnce(&Scope<'_>) -> R,
    ) -> Result<Result<R, E>> {
        self.begin_call()?;
        let mut scope = self.empty_scope();
        if !scope.try_lock(shards)
            && let Err(reason) = scope.lock_unless(shards, reason)
        {
            return Ok(Err(reason));
        }
        let result = work(&scope);
        scope.finish();
        Ok(Ok(result))
    }

    /// Locks one shard as a scope, for work that is not on one key.
    pub(in crate::keyspace) fn with_shard<R>(
        &self,
        index: usize,
        work: impl FnOnce(&mut Shard, &Scope<'_>) -> R,
    ) -> Result<R> {
        self.with_scope(Shards(1 << index), |scope| {
            scope.with_shard(index, |shard| Ok(work(shard, scope)))
        })?
    }
}

pub(crate) struct Scope<'a> {
    pub(in crate::keyspace) keyspace: &'a Keyspace,
    pub(in crate::keyspace) guards: Guards<'a, RefCell<Shard>>,
    pub(in crate::keyspace) now: Now<'a>,
    /// The shards' outboxes, gathered in the order of the writes.
    pub(in crate::keyspace) outbox: RefCell<Option<Box<Outbox>>>,
    pub(in crate::keyspace) admission: Cell<Admission>,
    /// See [`Scope::waive_memory_bound`].
    pub(in crate::keyspace) waives_memory: Cell<bool>,
    /// The id of the waiter that is trying again, if its try may have to be undone.
    pub(in crate::keyspace) undoable_waiter: Cell<Option<u64>>,
    /// A user's closure is running, with a value borrowed.
    lent: Cell<bool>,
    /// See [`Scope::lock_for_each_read`].
    pub(super) locks_for_each_read: bool,
}

/// Ends a loan, by return or by panic.
struct EndLoan<'a>(&'a Cell<bool>);

impl Drop for EndLoan<'_> {
    fn drop(&mut self) {
        self.0.set(false);
    }
}

impl<'a> Scope<'a> {
    #[inline]
    pub(in crate::keyspace) fn new(
        keyspace: &'a Keyspace,
        guards: Guards<'a, RefCell<Shard>>,
    ) -> Self {
        let now = Now::new(&keyspace.clock);
        let (outbox, admission) = (RefCell::new(None), Cell::new(Admission::EachWrite));
        Self {
            keyspace,
            guards,
            now,
            outbox,
            admission,
            waives_memory: Cell::new(false),
            undoable_waiter: Cell::new(None),
            lent: Cell::new(false),
            locks_for_each_read: false,
        }
    }

    /// Locks these shards, and all that their waiters need. The scope must be empty.
    fn lock(&mut self, shards: Shards) -> Result<()> {
        self.keyspace.begin_call()?;
        if !self.try_lock(shards) {
            let Ok(()) = self.lock_unless(shards, lock::never);
        }
        Ok(())
    }

    /// Has an empty scope lock nothing, and each read through it behave as if there were no scope.
    /// That is as good as a lock for work that consists of one read.
    #[inline]
    pub(crate) fn lock_for_each_read(&mut self) {
        self.locks_for_each_read = true;
    }

    /// Makes readers of these keys, or of any in its shards, wait for the scope to end. It must come
    /// before another thread can learn that the scope has begun.
    pub(crate) fn invalidate_copies(&self, hashes: Option<&[u64]>) {
        let invalidate = |index, hash: Option<u64>| match (self.shard_mut(index), hash) {
            (Ok(shard), Some(hash)) => _ = shard.hot.invalidate(hash),
            (Ok(mut shard), None) => shard.invalidate_copies(),
            (Err(_), _) => {}
        };
        match hashes {
            _ if !self.keyspace.copies.is_in_use() => {}
            Some(hashes) => hashes.iter().for_each(|&hash| invalidate(shard_of(hash), Some(hash))),
            None => self.held().for_each(|index| invalidate(index, None)),
        }
    }

    /// Locks these shards, unless it would have to wait or their waiters need others. The scope
    /// must be empty, and after `false` is fit only for [`Scope::lock_unless`].
    #[inline(always)]
    pub(crate) fn try_lock(&mut self, Shards(wanted): Shards) -> bool {
        let mut linked = 0;
        self.guards.try_lock(wanted, |shard| linked |= shard.get_mut().observers.linked)
            && linked & !wanted == 0
    }

    /// Locks these shards, and all that their waiters need. A long wait asks now and then for a
    /// `reason` to give up, and the scope is then only fit to be dropped.
    #[inline(never)]
    pub(crate) fn lock_unless<E>(
        &mut self,
        Shards(mut wanted): Shards,
        reason: impl Fn() -> Option<E>,
    ) -> Result<(), E> {
        loop {
            self.guards.relock_unless(wanted, &reason)?;
            let held = bits(wanted).filter_map(|index| self.guards.get(index));
            let needed = held.fold(wanted, |mask, shard| mask | shard.borrow().observers.linked);
            if needed == wanted {
                return Ok(());
            }
            wanted = needed;
        }
    }

    #[inline]
    pub(crate) fn keyspace(&self) -> &'a Keyspace {
        self.keyspace
    }

    #[inline]
    pub(crate) fn now(&self) -> &Now<'a> {
        &self.now
    }

    /// Fixes the scope's instant, ahead of work that may take long. Until the clock is read, a
    /// distant deadline is judged without it, so a key could be found and then expire.
    #[inline]
    pub(crate) fn freeze_time(&self) {
        self.now.unix_micros();
    }

    /// Fails unless these shards are held and free to use.
    #[inline]
    pub(crate) fn check(&self, shards: Shards) -> Result<()> {
        match (self.lent.get(), shards.0 & !self.guards.mask()) {
            (true, _) => Err(Error::Reentrant),
            (false, 0) => Ok(()),
            (false, _) => Err(Error::KeyNotLocked),
        }
    }

    #[inline]
    fn cell(&self, index: usize) -> Result<&RefCell<Shard>> {
        match self.guards.get(index) {
            Some(cell) if !self.lent.get() => Ok(cell),
            _ => {
                cold_path();
                Err(if self.lent.get() { Error::Reentrant } else { Error::KeyNotLocked })
            }
        }
    }

    /// Borrows a shard to change it, and gathers what that leaves in its outbox.
    #[inline]
    pub(in crate::keyspace) fn with_shard<R>(
        &self,
        index: usize,
        change: impl FnOnce(&mut Shard) -> Result<R>,
    ) -> Result<R> {
        let mut shard = self.shard_mut(index)?;
        let result = change(&mut shard);
        if shard.observers.outbox.is_some() {
            self.gather(&mut shard);
        }
        result
    }

    /// Moves the shard's outbox to the end of the scope's.
    #[cold]
    pub(super) fn gather(&self, shard: &mut Shard) {
        let mut gathered = self.outbox.borrow_mut();
        match (&mut *gathered, shard.observers.outbox.take()) {
            (Some(gathered), Some(later)) => gathered.append(*later),
            (gathered, later) => *gathered = later.or(gathered.take()),
        }
    }

    pub(in crate::keyspace) fn outbox(&self) -> RefMut<'_, Outbox> {
        RefMut::map(self.outbox.borrow_mut(), |outbox| &mut **outbox.get_or_insert_default())
    }

    #[inline]
    pub(in crate::keyspace) fn shard(&self, index: usize) -> Result<Ref<'_, Shard>> {
        self.cell(index)?.try_borrow().map_err(|_| Error::Reentrant)
    }

    #[inline(always)]
    pub(super) fn shard_mut(&self, index: usize) -> Result<RefMut<'_, Shard>> {
        match self.cell(index)?.try_borrow_mut() {
            Ok(shard) => Ok(shard),
            Err(_) => {
                cold_path();
                Err(Error::Reentrant)
            }
        }
    }

    /// One of the shards that are held, for the settings that they all have.
    #[inline]
    pub(in crate::keyspace) fn any_shard(&self) -> Result<Ref<'_, Shard>> {
        self.shard(self.held().next().unwrap_or(0))
    }

    /// A copy of the store's rules, from any shard that is held.
    pub(crate) fn rules(&self) -> Result<Rules> {
        Ok(self.any_shard()?.rules.clone())
    }

    pub(crate) fn limits(&self) -> Result<Limits> {
        Ok(self.any_shard()?.rules.limits)
    }

    /// Runs a user's closure that has a value borrowed, and so must not use the scope.
    #[inline]
    pub(crate) fn lend<R>(&self, closure: impl FnOnce() -> R) -> R {
        self.lent.set(true);
        let _end = EndLoan(&self.lent);
        closure()
    }

    /// Starts fetching the keys' entries, so that their cache misses overlap.
    pub(crate) fn prefetch(&self, keys: &[KeyId<'_>]) {
        // Shards are alike, and this many keys in each are likely to be in the cache already.
        let is_large = |key| self.with_table(key, Table::len) > Some(1500);
        if keys.len() > 1 && is_large(keys[0]) {
            for &key in keys {
                self.with_table(key, |table| table.prefetch_index(key.hash));
            }
            for &key in keys {
                self.with_table(key, |table| table.prefetch_entry(key.hash));
            }
        }
    }

    #[inline]
    fn with_table<R>(&self, key: KeyId<'_>, look: impl FnOnce(&Table<Object>) -> R) -> Option<R> {
        self.guards.get(key.shard())?.try_borrow().ok()?.table(key.db).map(look)
    }

    /// Reads several keys at once. `read` must not change any key.
    pub(crate) fn read_many<R>(
        &self,
        keys: &[KeyId<'_>],
        read: impl FnOnce(&[Option<Stored<'_>>]) -> Result<R>,
    ) -> Result<R> {
        self.read_many_of(&[], keys, read)
    }

    /// Like [`Scope::read_many`], but fails at the first key that holds none of `kinds`, if any
    /// are given, without looking up the rest.
    pub(crate) fn read_many_of<R>(
        &self,
        kinds: &[Kind],
        keys: &[KeyId<'_>],
        read: impl FnOnce(&[Option<Stored<'_>>]) -> Result<R>,
    ) -> Result<R> {
        let mut shards = SmallVec::new();
        let mut values = SmallVec::new();
        self.find_many(kinds, keys, &mut shards, &mut values)?;
        read(&values)
    }

    /// Borrows each key's shard into `shards`, and puts its value in `values`.
    fn find_many<'s, 'v>(
        &'s self,
        kinds: &[Kind],
        keys: &[KeyId<'_>],
        shards: &'v mut SmallVec<[Ref<'s, Shard>; 4]>,
        values: &mut SmallVec<[Option<Stored<'v>>; 4]>,
    ) -> Result<()> {
        // Expiry moves entries, so all of it comes first.
        for &key in keys {
            self.read(key, |stored| match stored.zip(kinds.first()) {
                Some((stored, &expected)) if !kinds.contains(&stored.kind()) => {
                    Err(stored.wrong_type(expected))
                }
                _ => Ok(()),
            })?;
        }
        for key in keys {
            shards.push(self.shard(key.shard())?);
        }
        for (&key, shard) in keys.iter().zip(&*shards) {
            values.push(shard.find(key).map(Stored));
        }
        Ok(())
    }

    /// The numbers of the shards that are held.
    pub(in crate::keyspace) fn held(&self) -> impl Iterator<Item = usize> {
        bits(self.guards.mask())
    }

    /// Serves waiters, unlocks, and does what the writes left to do. It leaves the scope empty.
    #[inline]
    pub(crate) fn finish(&mut self) {
        if self.outbox.get_mut().is_some() {
            self.finish_outbox();
        }
        self.guards.release();
    }

    /// Wakes these once the scope's locks are released.
    #[inline]
    pub(crate) fn wake_later(&self, mut wakers: Vec<Waker>) {
        if !wakers.is_empty() {
            self.outbox().wakers.append(&mut wakers);
        }
    }

    /// Publishes a message, and wakes its readers when the scope ends. Returns how many got it.
    #[inline]
    pub(crate) fn publish(&self, topic: Topic, channel: &[u8], payload: &[u8]) -> usize {
        self.invalidate_copies(None);
        let mut wakers = Vec::new();
        let receivers = self.keyspace.registry.publish(topic, channel, payload, &mut wakers);
        self.wake_later(wakers);
        receivers
    }
}

impl Siblings for Scope<'_> {
    fn try_visit(&self, index: usize, visit: &mut dyn FnMut(&mut Shard)) -> bool {
        match self.guards.get(index) {
            Some(shard) => shard.try_borrow_mut().map(|mut shard| visit(&mut shard)).is_ok(),
            None => self.keyspace.try_visit(index, visit),
        }
    }
}
