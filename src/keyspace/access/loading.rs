//! Reading a string, and joining its load if it is missing.

use super::read::ReadKey;
use super::scope::Scope;
use super::single::Held;
use crate::clock::Now;
use crate::engine::loads::{Claim, Follower, Loader, Role};
use crate::error::Result;
use crate::hint::cold_path;
use crate::keyspace::Keyspace;
use crate::keyspace::key::{KeyId, shard_of};
use crate::keyspace::notify::LoadOutcome;
use crate::keyspace::shard::Shard;
use crate::keyspace::slot::RawKey;
use crate::object::Stored;
use crate::value::Value;

/// What a caller with a loader finds.
pub(crate) enum Lookup {
    Hit(Value),
    Miss(Role<LoadOutcome>),
    /// The key has just expired, and the listener may load it, so the caller is to look again.
    Again,
}

impl Keyspace {
    /// A call's first look, which counts as a hit or a miss.
    #[inline(always)]
    pub(crate) fn read_or_join_load(&self, key: KeyId<'_>, loader: Loader) -> Result<Lookup> {
        if self.is_hot(key.hash) {
            cold_path();
            return self.read_hot_or_join_load(key, loader);
        }
        self.check_reentry()?;
        let mut held = Held::new(self);
        let shard = held.lock(&key);
        Ok(match ReadKey::in_shard(shard, &key, &Now::new(&self.clock)).read_string()? {
            Some(value) => Lookup::Hit(value),
            None => shard.join_load(key, loader),
        })
    }

    #[inline(never)]
    fn read_hot_or_join_load(&self, key: KeyId<'_>, loader: Loader) -> Result<Lookup> {
        self.check_reentry()?;
        match self.read_hot_string(key.name, key.hash, key.db)? {
            Some(value) => Ok(Lookup::Hit(value)),
            None => self.look_again(key, loader, None),
        }
    }

    /// A later look, which is not counted. The value `unreadable` counts as absent.
    #[cold]
    pub(crate) fn look_again(
        &self,
        key: KeyId<'_>,
        loader: Loader,
        unreadable: Option<&Value>,
    ) -> Result<Lookup> {
        self.check_reentry()?;
        let (now, mut held) = (Now::new(&self.clock), Held::new(self));
        let shard = held.lock(&key);
        let found =
            Stored::copy_found_string(RawKey::new(shard, &key, &now, self).open().stored())?;
        Ok(match found.filter(|found| Some(found) != unreadable) {
            Some(value) => Lookup::Hit(value),
            None => shard.join_load(key, loader),
        })
    }

    /// Counts as a miss what was counted as a hit.
    #[cold]
    pub(crate) fn recount_as_miss(&self, hash: u64) -> Result<()> {
        self.with_shard(shard_of(hash), |shard, _| {
            shard.counts.hits = shard.counts.hits.wrapping_sub(1);
            shard.counts.misses += 1;
        })
    }

    /// Has a follower take over from a leader that has gone.
    #[cold]
    pub(crate) fn abandon_load(&self, hash: u64, claim: Claim) {
        self.when_unlocked(move |keyspace| {
            _ = keyspace
                .with_shard(shard_of(hash), |shard, _| shard.observers.abandon_load(hash, claim));
        });
    }

    /// Ends a follower's wait, and passes the load on if it was asked to take over and has not.
    pub(crate) fn leave_load(&self, hash: u64, follower: Follower<LoadOutcome>) {
        if follower.leave() {
            self.when_unlocked(move |keyspace| {
                _ = keyspace.with_shard(shard_of(hash), |shard, _| {
                    shard.observers.pass_load_on(hash, &follower)
                });
            });
        }
    }

    /// Cancels the loads of the keys in a database whose names `is_chosen` accepts.
    pub(crate) fn cancel_loads(&self, db: u8, is_chosen: &dyn Fn(&[u8]) -> bool) -> Result<()> {
        (0..self.shard_count()).try_for_each(|index| {
            self.with_shard(index, |shard, _| shard.observers.cancel_loads(db, is_chosen))
        })
    }
}

impl Scope<'_> {
    /// Like `Slot::cancel_load`, without looking the key up.
    pub(crate) fn cancel_load(&self, key: KeyId<'_>) -> Result<()> {
        self.with_shard(key.shard(), |shard| {
            shard.observers.cancel_load(&key);
            Ok(())
        })
    }
}

impl Shard {
    #[inline(never)]
    fn join_load(&mut self, key: KeyId<'_>, loader: Loader) -> Lookup {
        if self.observers.outbox.as_ref().is_some_and(|outbox| !outbox.notices.is_empty()) {
            return Lookup::Again;
        }
        Lookup::Miss(self.observers.join_load(key, loader))
    }
}
