//! Naming a key, and finding its shard.

use std::ops::BitOr;

use crate::value::Value;

pub(crate) const SHARDS: usize = 32;
pub(crate) const DATABASES: usize = 16;

/// Some of the shards, a bit each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shards(pub(super) u64);

impl Shards {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const ALL: Self = Self(u64::MAX >> (64 - SHARDS));

    /// These, and the shard of the key with this hash.
    #[inline]
    pub(crate) fn with(self, hash: u64) -> Self {
        Self(self.0 | 1 << shard_of(hash))
    }

    #[inline]
    pub(crate) fn of<'a>(keys: impl IntoIterator<Item = KeyId<'a>>) -> Self {
        keys.into_iter().fold(Self::NONE, |shards, key| shards.with(key.hash))
    }
}

impl BitOr for Shards {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Uses bits that the table does not.
#[inline]
pub(super) fn shard_of(hash: u64) -> usize {
    (hash >> 16) as usize % SHARDS
}

/// The same hash, as that of a key in this shard.
///
/// A store that uses fewer shards clears some of those bits, and its tables do not.
#[inline]
pub(super) fn in_shard(hash: u64, shard: usize) -> u64 {
    hash & !((SHARDS as u64 - 1) << 16) | (shard as u64) << 16
}

/// A key in a database, hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct KeyId<'a> {
    pub(crate) hash: u64,
    pub(crate) db: u8,
    pub(crate) name: &'a [u8],
}

impl KeyId<'_> {
    #[inline]
    pub(super) fn shard(self) -> usize {
        shard_of(self.hash)
    }

    pub(crate) fn to_owned(self) -> OwnedKey {
        OwnedKey { hash: self.hash, db: self.db, name: self.name.into() }
    }
}

/// A [`KeyId`] that owns its name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct OwnedKey {
    pub(crate) hash: u64,
    pub(crate) db: u8,
    pub(crate) name: Value,
}

impl OwnedKey {
    pub(crate) fn id(&self) -> KeyId<'_> {
        KeyId { hash: self.hash, db: self.db, name: &self.name }
    }
}
