//! Calls on one key, which either lock its shard alone or borrow it from a [`Scope`].
//!
//! Locking and finding the key are compiled once, in functions that return with the shard held.
//! The caller's closure then runs, and a destructor lets the shard go. That keeps each call's own
//! code small, and builds its result straight in the place that it is returned from.
//!
//! The `_inlined` methods do the same with no function calls. Each use takes about 2 kB of code, so
//! they are for the calls whose instructions `benches/instructions` counts.

use std::cell::{RefCell, RefMut};

use super::scope::{Refusal, Scope};
use crate::clock::Now;
use crate::engine::lock::{self, Guard, Guards};
use crate::error::Result;
use crate::keyspace::Keyspace;
use crate::keyspace::hot::{Buffer, Miss};
use crate::keyspace::key::{KeyId, Shards};
use crate::keyspace::shard::{Shard, Siblings};
use crate::keyspace::slot::{Edit, Opened, Slot};
use crate::object::{Stored, Variant};

type ShardGuard<'a> = Guard<'a, RefCell<Shard>>;
type ShardGuards<'a> = Guards<'a, RefCell<Shard>>;

/// A key and the way to its shard. Unlike a handle it has no type parameters, so a function that
/// takes one is compiled once.
pub(crate) struct RawKey<'a> {
    id: KeyId<'a>,
    keyspace: &'a Keyspace,
    /// The scope that holds the shard, unless each call is to lock it.
    scope: Option<&'a Scope<'a>>,
}

impl Keyspace {
    #[inline]
    pub(crate) fn raw_key<'a>(&'a self, id: KeyId<'a>) -> RawKey<'a> {
        RawKey { id, keyspace: self, scope: None }
    }

    /// See [`RawKey::open`].
    #[inline]
    pub(crate) fn open<R>(
        &self,
        key: KeyId<'_>,
        change: impl FnOnce(&mut Slot<'_>) -> Result<R>,
    ) -> Result<R> {
        self.raw_key(key).open(change)
    }
}

impl Scope<'_> {
    #[inline]
    pub(crate) fn raw_key<'a>(&'a self, id: KeyId<'a>) -> RawKey<'a> {
        RawKey { id, keyspace: self.keyspace, scope: Some(self) }
    }

    /// See [`RawKey::read`].
    #[inline]
    pub(crate) fn read<R>(
        &self,
        key: KeyId<'_>,
        read: impl FnOnce(Option<Stored<'_>>) -> Result<R>,
    ) -> Result<R> {
        self.raw_key(key).read(read)
    }

    /// See [`RawKey::open`].
    #[inline]
    pub(crate) fn open<R>(
        &self,
        key: KeyId<'_>,
        change: impl FnOnce(&mut Slot<'_>) -> Result<R>,
    ) -> Result<R> {
        self.raw_key(key).open(change)
    }
}

impl RawKey<'_> {
    /// Reads the key, which is `None` if it is absent or has expired.
    ///
    /// Counts a hit or a miss, and a use of the key.
    #[inline]
    pub(crate) fn read<R>(&self, read: impl FnOnce(Option<Stored<'_>>) -> Result<R>) -> Result<R> {
        let (now, mut buffer) = (Now::new(&self.keyspace.clock), Buffer::default());
        let mut held = Held::new(self, &now);
        let stored = match held.acquire_and_read_fast(&mut buffer)? {
            Some(stored) => stored,
            None => held.read_slow(),
        };
        read(stored)
    }

    #[inline(always)]
    pub(crate) fn read_inlined<R>(
        &self,
        read: impl FnOnce(Option<Stored<'_>>) -> Result<R>,
    ) -> Result<R> {
        let (now, mut buffer) = (Now::new(&self.keyspace.clock), Buffer::default());
        let mut held = Held::new(self, &now);
        let stored = if self.keyspace.is_hot(self.id.hash) {
            held.read_hot(&mut buffer)?
        } else {
            let (now, shard) = (held.now, held.acquire()?);
            match shard.read_fast(&self.id, now) {
                Some(stored) => stored,
                None => shard.read_slow(&self.id, now),
            }
        };
        read(stored)
    }

    /// Holds the key's shard, for work that adds nothing to it.
    #[inline(always)]
    pub(super) fn with_shard<R>(
        &self,
        work: impl FnOnce(&mut Shard, &Now<'_>) -> Result<R>,
    ) -> Result<R> {
        let now = Now::new(&self.keyspace.clock);
        let mut held = Held::new(self, &now);
        let now = held.now;
        work(held.acquire()?, now)
    }

    /// Opens the key, to change it or to look at it without using it.
    #[inline]
    pub(crate) fn open<R>(&self, change: impl FnOnce(&mut Slot<'_>) -> Result<R>) -> Result<R> {
        let now = Now::new(&self.keyspace.clock);
        let mut write = Write::new(self, &now);
        // The slot is used where it lies, because moving it would copy it.
        match &mut write.open() {
            Ok(opened) => change(&mut opened.0),
            Err(refusal) => Err((*refusal).into()),
        }
    }

    #[inline(always)]
    pub(crate) fn open_inlined<R>(
        &self,
        change: impl FnOnce(&mut Slot<'_>) -> Result<R>,
    ) -> Result<R> {
        let now = Now::new(&self.keyspace.clock);
        let mut write = Write::new(self, &now);
        let now = write.held.now;
        change(&mut Opened(Slot::open(write.acquire()?, &self.id, now, self)).0)
    }

    /// See [`Slot::edit`].
    #[inline]
    pub(crate) fn edit<C: Variant, R>(
        &self,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<Option<R>> {
        self.open(|slot| slot.edit(edit))
    }

    /// See [`Slot::write_to`].
    #[inline]
    pub(crate) fn write_to<C: Variant, R>(
        &self,
        growth: usize,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<R> {
        self.open(|slot| slot.write_to(growth, edit))
    }
}

impl Siblings for RawKey<'_> {
    fn try_visit(&self, index: usize, visit: &mut dyn FnMut(&mut Shard)) -> bool {
        match self.scope {
            Some(scope) => scope.try_visit(index, visit),
            None => self.keyspace.try_visit(index, visit),
        }
    }
}

impl Siblings for Keyspace {
    fn try_visit(&self, index: usize, visit: &mut dyn FnMut(&mut Shard)) -> bool {
        self.shards[index].try_lock().map(|mut guard| visit(guard.get_mut())).is_some()
    }
}

/// A call's hold on its key's shard. Dropping it passes on what the call left in the outbox.
struct Held<'a> {
    key: &'a RawKey<'a>,
    now: &'a Now<'a>,
    /// Once the shard is held, one of these two is set.
    guard: Option<ShardGuard<'a>>,
    borrow: Option<RefMut<'a, Shard>>,
}

impl<'a> Held<'a> {
    /// It holds nothing yet. A key in a scope has the scope's time in place of `now`.
    #[inline]
    fn new(key: &'a RawKey<'a>, now: &'a Now<'a>) -> Self {
        Self { key, now: key.scope.map_or(now, Scope::now), guard: None, borrow: None }
    }

    #[inline(always)]
    fn acquire(&mut self) -> Result<&mut Shard, Refusal> {
        let &RawKey { id, keyspace, scope } = self.key;
        match scope {
            Some(scope) => match scope.shard_mut(id.shard()) {
                Ok(shard) => Ok(self.borrow.insert(shard)),
                Err(_) if scope.locks_for_each_read => Ok(self.lock_outside_scope()),
                Err(refusal) => Err(refusal),
            },
            None if keyspace.is_reentered() => Err(Refusal::Reentrant),
            None => Ok(self.guard.insert(keyspace.shards[id.shard()].lock()).get_mut()),
        }
    }

    #[inline]
    fn shard(&mut self) -> &mut Shard {
        match &mut self.guard {
            Some(guard) => guard.get_mut(),
            None => self.borrow.as_mut().expect("the shard is held"),
        }
    }

    #[cold]
    fn lock_outside_scope(&mut self) -> &mut Shard {
        self.guard.insert(self.key.keyspace.shards[self.key.id.shard()].lock()).get_mut()
    }

    /// See [`Shard::read_fast`].
    #[inline(never)]
    fn acquire_and_read_fast<'b>(
        &'b mut self,
        buffer: &'b mut Buffer,
    ) -> Result<Option<Option<Stored<'b>>>, Refusal> {
        let (key, now) = (self.key, self.now);
        if key.keyspace.is_hot(key.id.hash) {
            return self.read_hot(buffer).map(Some);
        }
        Ok(self.acquire()?.read_fast(&key.id, now))
    }

    #[cold]
    fn read_slow(&mut self) -> Option<Stored<'_>> {
        let (key, now) = (self.key, self.now);
        self.shard().read_slow(&key.id, now)
    }

    /// Reads a key's copy, or else takes the lock and fills the copy for the next reader.
    #[inline(never)]
    fn read_hot<'b>(&'b mut self, buffer: &'b mut Buffer) -> Result<Option<Stored<'b>>, Refusal> {
        let (RawKey { id, keyspace, scope }, now) = (self.key, self.now);
        let is_alone =
            scope.is_none_or(|scope| scope.locks_for_each_read) && !keyspace.is_reentered();
        let miss = match is_alone.then(|| keyspace.copies.read(id, now, buffer)) {
            Some(Ok(stored)) => return Ok(Some(stored)),
            Some(Err(miss)) => miss,
            None => Miss::NotHot,
        };
        let shard = self.acquire()?;
        let at = shard.count_use(id, now);
        if miss != Miss::NotHot {
            shard.refresh_copy(id, miss, at);
        }
        Ok(shard.stored_at(id.db, at))
    }

    #[cold]
    fn pass_on_outbox(&mut self) {
        if let Some(guard) = self.guard.take() {
            self.key.keyspace.finish(guard, None);
        } else if let Some((scope, shard)) = self.key.scope.zip(self.borrow.as_mut()) {
            scope.gather(shard);
        }
    }
}

impl Drop for Held<'_> {
    #[inline]
    fn drop(&mut self) {
        let shard = match (&mut self.guard, &self.borrow) {
            (Some(guard), _) => guard.get_mut(),
            (None, Some(shard)) => &**shard,
            (None, None) => return,
        };
        if shard.observers.outbox.is_some() {
            self.pass_on_outbox();
        }
    }
}

/// A hold on a shard for a write, which may end in eviction, or in serving waiters.
struct Write<'a> {
    held: Held<'a>,
    /// It is `None` unless the shard has bounds or waiters on several keys. It then has the other
    /// shards that serving this key's waiters takes, which may be none.
    linked: Option<ShardGuards<'a>>,
}

impl<'a> Write<'a> {
    #[inline]
    fn new(key: &'a RawKey<'a>, now: &'a Now<'a>) -> Self {
        Self { held: Held::new(key, now), linked: None }
    }

    #[inline(always)]
    fn acquire(&mut self) -> Result<&mut Shard, Refusal> {
        let shard = self.held.acquire()?;
        if shard.account.is_some() || shard.observers.linked != 0 {
            self.prepare();
        }
        Ok(self.held.shard())
    }

    #[inline(never)]
    fn open(&mut self) -> Result<Opened<'_>, Refusal> {
        let (key, now) = (self.held.key, self.held.now);
        Ok(Opened(Slot::open(self.acquire()?, &key.id, now, key)))
    }

    #[inline(never)]
    fn prepare(&mut self) {
        let &RawKey { id, keyspace, scope } = self.held.key;
        let (mut linked, shard) = (Guards::new(&keyspace.shards), self.held.shard());
        if let Some(scope) = scope {
            shard.enter_scoped(scope);
        } else if shard.observers.linked != 0 && shard.observers.has_waiters(id) {
            let wanted = Shards(shard.observers.linked).with(id.hash);
            // Shards are locked in order, so this one has to be let go first.
            self.held.guard = None;
            let mut scope = keyspace.empty_scope();
            let Ok(()) = scope.lock_unless(wanted, lock::never);
            self.held.guard = Some(scope.guards.take(id.shard()));
            linked = scope.guards;
        }
        self.linked = Some(linked);
    }

    #[inline(never)]
    fn finish(&mut self) {
        let (&RawKey { id, keyspace, scope }, now) = (self.held.key, self.held.now);
        let (linked, shard) = (self.linked.take(), self.held.shard());
        if let Some(scope) = scope {
            return shard.leave_scoped(scope, id);
        }
        shard.make_room(id.hash, now, keyspace);
        if linked.as_ref().is_some_and(|linked| linked.mask() != 0)
            && let Some(guard) = self.held.guard.take()
        {
            keyspace.finish(guard, linked);
        }
    }
}

impl Drop for Write<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.linked.is_some() {
            self.finish();
        }
    }
}

impl Keyspace {
    /// Serves waiters, unlocks, and does what else the shard's outbox asks for.
    #[cold]
    fn finish<'a>(&'a self, mut guard: ShardGuard<'a>, linked: Option<ShardGuards<'a>>) {
        let shard = guard.get_mut();
        let (index, outbox) = (shard.index, shard.observers.outbox.take());
        let mut guards = linked.unwrap_or_else(|| Guards::new(&self.shards));
        guards.put(index, guard);
        let mut scope = Scope::new(self, guards);
        *scope.outbox.get_mut() = outbox;
        scope.finish();
    }
}
