//! [`Source`]: where a handle gets its lock from.

use smallvec::SmallVec;

use super::{Locked, Store};
use crate::error::Result;
use crate::keyspace::{KeyId, Keyspace, RawKey, ReadKey, Shards, Slot};
use crate::object::Stored;
use crate::value::Value;

/// What a handle was made from: a [`Store`], where each call takes its own lock, or a [`Locked`]
/// scope, which already holds it.
///
/// Name it only to write a function that takes handles of both sorts.
#[expect(private_bounds, reason = "the trait is sealed")]
pub trait Source: Access {}

impl Source for Store {}
impl Source for Locked<'_> {}

/// How handles reach the keyspace.
pub(crate) trait Access: Clone {
    fn keyspace(&self) -> &Keyspace;

    fn db(&self) -> u8;

    #[inline]
    fn hash_key(&self, name: &[u8]) -> u64 {
        self.keyspace().hash(name)
    }

    /// See [`Keyspace::hold_to_read`].
    fn hold_to_read<R>(
        &self,
        key: KeyId<'_>,
        work: impl FnOnce(&mut ReadKey<'_>) -> Result<R>,
    ) -> Result<R>;

    /// See [`ReadKey::read_string`].
    #[inline(always)]
    fn read_string(&self, key: KeyId<'_>) -> Result<Option<Value>> {
        self.hold_to_read(key, |key| key.read_string())
    }

    /// See [`Keyspace::inspect`].
    fn inspect<R>(&self, key: KeyId<'_>, look: impl FnOnce(&mut Slot<'_>) -> R) -> Result<R>;

    /// See [`Keyspace::hold_to_write`].
    fn hold_to_write<R>(
        &self,
        key: KeyId<'_>,
        work: impl FnOnce(&mut RawKey<'_>) -> Result<R>,
    ) -> Result<R>;

    /// See [`ReadKey::read`].
    #[inline]
    fn read_key<R>(
        &self,
        key: KeyId<'_>,
        read: impl FnOnce(Option<Stored<'_>>) -> Result<R>,
    ) -> Result<R> {
        self.hold_to_read(key, |raw| raw.read(read))
    }

    /// See [`RawKey::open`].
    #[inline]
    fn open_key<R>(
        &self,
        key: KeyId<'_>,
        change: impl FnOnce(&mut Slot<'_>) -> Result<R>,
    ) -> Result<R> {
        self.hold_to_write(key, |raw| change(raw.open()))
    }

    /// Holds all these keys for `work`, or fails before it starts.
    fn lock_keys<R>(
        &self,
        keys: &[KeyId<'_>],
        work: impl FnOnce(&Locked<'_>) -> Result<R>,
    ) -> Result<R>;

    /// Holds whole shards for `work`, or fails before it starts.
    fn lock_shards<R>(
        &self,
        shards: Shards,
        work: impl FnOnce(&Locked<'_>) -> Result<R>,
    ) -> Result<R>;

    /// Runs a user's closure under a lock, so that it cannot call back.
    fn lend<R>(&self, closure: impl FnOnce() -> R) -> R;

    #[inline]
    fn id<'k>(&self, name: &'k [u8]) -> KeyId<'k> {
        KeyId { hash: self.hash_key(name), db: self.db(), name }
    }

    /// Collects a caller's keys, after `first` if there is one, and holds them all for `work`.
    #[inline]
    fn lock_named<K: AsRef<[u8]>, R>(
        &self,
        first: &[KeyId<'_>],
        names: impl IntoIterator<Item = K>,
        work: impl FnOnce(&Locked<'_>, &[KeyId<'_>]) -> Result<R>,
    ) -> Result<R> {
        // Pushing inlines where `collect` does not, and spares the lists a move.
        let mut owners = SmallVec::<[K; 32]>::new();
        names.into_iter().for_each(|name| owners.push(name));
        let mut keys = SmallVec::<[KeyId<'_>; 32]>::new();
        keys.extend_from_slice(first);
        for name in &owners {
            keys.push(self.id(name.as_ref()));
        }
        self.lock_keys(&keys, |locked| work(locked, &keys))
    }
}
