//! Calls on one key, which either lock its shard alone or borrow it from a [`Scope`].
//!
//! These are inlined into every call, so they only take the shard and let it go. Finding the key
//! and working on it are compiled once, as functions of a [`ReadKey`] or a [`RawKey`].

use std::cell::{RefCell, RefMut};
use std::mem::ManuallyDrop;

use super::read::ReadKey;
use super::scope::Scope;
use crate::clock::Now;
use crate::engine::lock::{self, Guard, Guards};
use crate::error::Result;
use crate::hint::cold_path;
use crate::keyspace::Keyspace;
use crate::keyspace::hot::{Buffer, Miss};
use crate::keyspace::key::{KeyId, Shards};
use crate::keyspace::shard::{Shard, Siblings};
use crate::keyspace::slot::{RawKey, Slot};
use crate::object::Stored;
use crate::value::Value;

type ShardGuard<'a> = Guard<'a, RefCell<Shard>>;
type ShardGuards<'a> = Guards<'a, RefCell<Shard>>;

impl Siblings for Keyspace {
    fn try_visit(&self, index: usize, visit: &mut dyn FnMut(&mut Shard)) -> bool {
        self.shards[index].try_lock().map(|mut guard| visit(guard.get_mut())).is_some()
    }
}

impl Keyspace {
    /// Locks the key's shard for `work`, unless the key is hot and has a copy.
    #[inline(always)]
    pub(crate) fn hold_to_read<R>(
        &self,
        key: KeyId<'_>,
        work: impl FnOnce(&mut ReadKey<'_>) -> Result<R>,
    ) -> Result<R> {
        self.begin_call()?;
        let (now, mut held, index) = (Now::new(&self.clock), Held::new(self), key.shard());
        let mut buffer;
        work(&mut if self.is_hot(key.hash) {
            cold_path();
            buffer = Buffer::default();
            held.read_hot(&key, &now, &mut buffer)
        } else {
            ReadKey::in_shard(held.lock_shard(index), &key, &now)
        })
    }

    /// Reads a string. A short one that is hot goes straight from its copy to the result, which takes
    /// half the time that the way through a buffer does.
    ///
    /// These take the key in parts, which stay in registers.
    #[inline(never)]
    pub(crate) fn read_string(&self, name: &[u8], hash: u64, db: u8) -> Result<Option<Value>> {
        self.begin_call()?;
        if self.is_hot(hash) {
            return self.read_hot_string(name, hash, db);
        }
        let key = KeyId { hash, db, name };
        let (now, mut held) = (Now::new(&self.clock), Held::new(self));
        ReadKey::in_shard(held.lock(&key), &key, &now).read_string()
    }

    #[inline(never)]
    pub(super) fn read_hot_string(&self, name: &[u8], hash: u64, db: u8) -> Result<Option<Value>> {
        match self.copies.read_short_string(&KeyId { hash, db, name }, &Now::new(&self.clock)) {
            Some(value) => Ok(Some(value)),
            None => self.read_hot_string_slow(name, hash, db),
        }
    }

    #[inline(never)]
    fn read_hot_string_slow(&self, name: &[u8], hash: u64, db: u8) -> Result<Option<Value>> {
        self.hold_to_read(KeyId { hash, db, name }, |key| key.read(Stored::copy_found_string))
    }

    /// Locks the key's shard for `work`. Afterwards it evicts, and serves the key's waiters.
    #[inline(always)]
    pub(crate) fn hold_to_write<R>(
        &self,
        key: KeyId<'_>,
        work: impl FnOnce(&mut RawKey<'_>) -> Result<R>,
    ) -> Result<R> {
        self.begin_call()?;
        let mut held = Held::new(self);
        if held.lock(&key).observers.linked != 0 {
            held.add_shards_for_waiters(&key);
        }
        let now = Now::new(&self.clock);
        work(&mut Evicting(RawKey::new(held.shard(), &key, &now, self)).0)
    }

    /// Locks the key's shard for `look`, which may count the lookup, and must change nothing.
    #[inline]
    pub(crate) fn inspect<R>(
        &self,
        key: KeyId<'_>,
        look: impl FnOnce(&mut Slot<'_>) -> R,
    ) -> Result<R> {
        self.begin_call()?;
        let (now, mut held) = (Now::new(&self.clock), Held::new(self));
        Ok(look(&mut held.lock(&key).find_to_inspect(&key, &now)))
    }

    /// See [`RawKey::open`].
    pub(crate) fn open<R>(
        &self,
        key: KeyId<'_>,
        change: impl FnOnce(&mut Slot<'_>) -> Result<R>,
    ) -> Result<R> {
        self.hold_to_write(key, |raw| change(raw.open()))
    }
}

/// A shard that one call has locked. Dropping it unlocks, and does what the call left to do.
///
/// Ending calls in destructors lets each build its result in the place that it is returned from.
/// This one takes both fields out itself, which keeps it small enough to be inlined.
pub(super) struct Held<'a> {
    keyspace: &'a Keyspace,
    guard: ManuallyDrop<Option<ShardGuard<'a>>>,
    /// The other shards that serving the key's waiters takes.
    linked: ManuallyDrop<Option<Box<ShardGuards<'a>>>>,
}

impl<'a> Held<'a> {
    /// It holds nothing yet.
    #[inline]
    pub(super) fn new(keyspace: &'a Keyspace) -> Self {
        Self { keyspace, guard: ManuallyDrop::new(None), linked: ManuallyDrop::new(None) }
    }

    #[inline(always)]
    pub(super) fn lock(&mut self, key: &KeyId<'_>) -> &mut Shard {
        self.lock_shard(key.shard())
    }

    #[inline(always)]
    fn lock_shard(&mut self, index: usize) -> &mut Shard {
        debug_assert!(self.guard.is_none());
        self.guard = ManuallyDrop::new(Some(self.keyspace.shards[index].lock()));
        self.shard()
    }

    /// Reads a key's copy, or else takes the lock and fills the copy for the next reader.
    #[inline(never)]
    fn read_hot<'b>(
        &'b mut self,
        key: &KeyId<'_>,
        now: &Now<'_>,
        buffer: &'b mut Buffer,
    ) -> ReadKey<'b> {
        let miss = match self.keyspace.copies.read(key, now, buffer) {
            Ok(stored) => return ReadKey::found(Some(stored)),
            Err(miss) => miss,
        };
        let shard = self.lock(key);
        let at = shard.count_use(key, now);
        if miss != Miss::NotHot {
            shard.refresh_copy(key, miss, at);
        }
        ReadKey::found(shard.stored_at(key.db, at))
    }

    #[inline]
    fn shard(&mut self) -> &mut Shard {
        self.guard.as_mut().expect("the shard is locked").get_mut()
    }

    #[cold]
    fn add_shards_for_waiters(&mut self, key: &KeyId<'_>) {
        let observers = &self.shard().observers;
        if observers.has_waiters(*key) {
            let wanted = Shards(observers.linked).with(key.hash);
            // Shards are locked in order, so this one has to be let go first.
            *self.guard = None;
            let mut scope = self.keyspace.empty_scope();
            let Ok(()) = scope.lock_unless(wanted, lock::never);
            *self.guard = Some(scope.guards.take(key.shard()));
            *self.linked = Some(Box::new(scope.guards));
            // With an outbox, the call ends in `finish`, which unlocks them.
            self.shard().observers.outbox();
        }
    }

    /// Serves waiters, unlocks, and does what else the shard's outbox asks for.
    #[cold]
    fn finish(&mut self, mut guard: ShardGuard<'a>) {
        let shard = guard.get_mut();
        let (index, outbox) = (shard.index, shard.observers.outbox.take());
        let linked = self.linked.take();
        let mut guards =
            linked.map_or_else(|| Guards::new(&self.keyspace.shards), |linked| *linked);
        guards.put(index, guard);
        let mut scope = Scope::new(self.keyspace, guards);
        *scope.outbox.get_mut() = outbox;
        scope.finish();
    }
}

impl Drop for Held<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(mut guard) = self.guard.take()
            && guard.get_mut().observers.outbox.is_some()
        {
            self.finish(guard);
        }
    }
}

/// A key that is being written. In a store with bounds, dropping it evicts to make room.
struct Evicting<'a>(RawKey<'a>);

impl Drop for Evicting<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.0.is_bounded() {
            self.0.make_room();
        }
    }
}

impl Scope<'_> {
    /// Like [`Keyspace::hold_to_read`], with a shard that the scope holds.
    #[inline(always)]
    pub(crate) fn hold_to_read<R>(
        &self,
        key: KeyId<'_>,
        work: impl FnOnce(&mut ReadKey<'_>) -> Result<R>,
    ) -> Result<R> {
        let (mut borrowed, mut held, mut buffer);
        work(&mut match self.shard_mut(key.shard()) {
            Ok(shard) => {
                borrowed = Borrowed { scope: self, shard };
                ReadKey::in_shard(&mut borrowed.shard, &key, &self.now)
            }
            Err(_) if self.locks_for_each_read => {
                (held, buffer) = (Held::new(self.keyspace), Buffer::default());
                held.read_hot(&key, &self.now, &mut buffer)
            }
            Err(error) => return Err(error),
        })
    }

    /// Like [`Keyspace::hold_to_write`], but eviction and waiters are left to the scope's end.
    #[inline(always)]
    pub(crate) fn hold_to_write<R>(
        &self,
        key: KeyId<'_>,
        work: impl FnOnce(&mut RawKey<'_>) -> Result<R>,
    ) -> Result<R> {
        let mut borrowed = Borrowed { scope: self, shard: self.shard_mut(key.shard())? };
        if borrowed.shard.account.is_some() {
            borrowed.shard.enter_scoped(self);
        }
        work(&mut ScopedWrite(RawKey::new(&mut borrowed.shard, &key, &self.now, self), self).0)
    }

    /// See [`ReadKey::read`].
    #[inline(always)]
    pub(crate) fn read<R>(
        &self,
        key: KeyId<'_>,
        read: impl FnOnce(Option<Stored<'_>>) -> Result<R>,
    ) -> Result<R> {
        self.hold_to_read(key, |raw| raw.read(read))
    }

    /// Like [`Keyspace::inspect`], with a shard that the scope holds.
    #[inline]
    pub(crate) fn inspect<R>(
        &self,
        key: KeyId<'_>,
        look: impl FnOnce(&mut Slot<'_>) -> R,
    ) -> Result<R> {
        let mut borrowed = Borrowed { scope: self, shard: self.shard_mut(key.shard())? };
        Ok(look(&mut borrowed.shard.find_to_inspect(&key, &self.now)))
    }

    /// See [`RawKey::open`].
    #[inline]
    pub(crate) fn open<R>(
        &self,
        key: KeyId<'_>,
        change: impl FnOnce(&mut Slot<'_>) -> Result<R>,
    ) -> Result<R> {
        self.hold_to_write(key, |raw| change(raw.open()))
    }
}

/// A shard in use by one of a scope's calls. The scope takes over what that leaves in its outbox.
struct Borrowed<'a> {
    scope: &'a Scope<'a>,
    shard: RefMut<'a, Shard>,
}

impl Drop for Borrowed<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.shard.observers.outbox.is_some() {
            self.scope.gather(&mut self.shard);
        }
    }
}

/// A key that is being written in a scope. In a store with bounds, dropping it notes the write.
struct ScopedWrite<'a>(RawKey<'a>, &'a Scope<'a>);

impl ScopedWrite<'_> {
    #[inline(never)]
    fn note_write(&mut self) {
        let key = self.0.id();
        self.0.enrol().leave_scoped(self.1, key);
    }
}

impl Drop for ScopedWrite<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.0.is_bounded() {
            self.note_write();
        }
    }
}
