//! Getting from a locked shard to one of its keys.

use super::{Edit, Slot};
use crate::clock::Now;
use crate::encoding::table::Position;
use crate::engine::loads::Claim;
use crate::error::Result;
use crate::keyspace::key::KeyId;
use crate::keyspace::notify::LoadOutcome;
use crate::keyspace::shard::{NoSiblings, Shard, Siblings};
use crate::object::{Form, Rules, Stored, Variant};

/// A key whose shard is held for writing, and that has yet to be looked up.
///
/// Unlike a handle it has no type parameters, so a function that takes one is compiled once. Its
/// `_inlined` methods save a function call at the price of about 1 kB of code for each use. They
/// are for the calls whose instructions `benches/instructions` counts.
pub(crate) struct RawKey<'a>(pub(super) Slot<'a>);

impl<'a> RawKey<'a> {
    #[inline]
    pub(in crate::keyspace) fn new(
        shard: &'a mut Shard,
        key: &'a KeyId<'a>,
        now: &'a Now<'a>,
        siblings: &'a dyn Siblings,
    ) -> Self {
        shard.hot.invalidate(key.hash);
        Self(Slot { shard, key, now, siblings, at: None, is_looked_up: false })
    }

    /// Opens the key, to change it.
    #[inline]
    pub(crate) fn open(&mut self) -> &mut Slot<'a> {
        self.0.look_up();
        &mut self.0
    }

    /// See [`Slot::edit`].
    #[inline]
    pub(crate) fn edit<C: Variant, R>(
        &mut self,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<Option<R>> {
        self.0.edit(edit)
    }

    /// See [`Slot::write_to`].
    #[inline]
    pub(crate) fn write_to<C: Variant, R>(
        &mut self,
        growth: usize,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<R> {
        self.0.write_to(growth, edit)
    }

    #[inline]
    pub(crate) fn edit_inlined<C: Variant, R>(
        &mut self,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<Option<R>> {
        self.0.apply(None, |_, _, _| None, edit)
    }

    #[inline]
    pub(crate) fn write_to_inlined<C: Variant, R>(
        &mut self,
        growth: usize,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<R> {
        self.overwrite_or_write_to(growth, |_, _, _| None, edit)
    }

    /// Like [`RawKey::write_to_inlined`]. In a plain shard, `overwrite` first gets the bytes of an
    /// inline value, and returns the result if it could make the whole edit in them.
    #[inline]
    pub(crate) fn overwrite_or_write_to<C: Variant, R>(
        &mut self,
        growth: usize,
        overwrite: impl FnOnce(Form, &mut [u8], &Rules) -> Option<R>,
        edit: impl FnOnce(&mut C, &mut Edit<'_>) -> Result<R>,
    ) -> Result<R> {
        Ok(self.0.apply(Some(growth), overwrite, edit)?.expect("an absent key is created"))
    }

    /// Finishes the load of this key that `claim` names, and returns whether the claim still held.
    #[inline]
    pub(crate) fn finish_load(
        &mut self,
        claim: Claim,
        outcome: impl FnOnce() -> LoadOutcome,
    ) -> bool {
        self.0.shard.observers.finish_load(self.0.key.hash, claim, outcome)
    }

    #[inline]
    pub(crate) fn now(&self) -> &'a Now<'a> {
        self.0.now
    }

    #[inline]
    pub(in crate::keyspace) fn id(&self) -> KeyId<'a> {
        *self.0.key
    }

    #[inline]
    pub(in crate::keyspace) fn is_bounded(&self) -> bool {
        self.0.is_bounded()
    }

    /// Queues the key for eviction, if it is new. Returns its shard.
    pub(in crate::keyspace) fn enrol(&mut self) -> &mut Shard {
        let Slot { ref mut shard, key, at, .. } = self.0;
        if let Some((account, at)) = shard.account.as_mut().zip(at) {
            account.enrol(&mut shard.databases, key.db.into(), at, key.hash);
        }
        shard
    }

    /// Ends a write in a store with bounds.
    #[inline(never)]
    pub(in crate::keyspace) fn make_room(&mut self) {
        let Slot { key, now, siblings, .. } = self.0;
        self.enrol().make_room(key.hash, now, siblings);
    }
}

impl Shard {
    /// The key's slot, which must not be written through. A hot copy and a save need not know of it.
    #[inline]
    pub(in crate::keyspace) fn find_to_inspect<'a>(
        &'a mut self,
        key: &'a KeyId<'a>,
        now: &'a Now<'a>,
    ) -> Slot<'a> {
        let mut slot =
            Slot { shard: self, key, now, siblings: &NoSiblings, at: None, is_looked_up: false };
        slot.find_to_read();
        slot
    }

    /// The slow path of a read, which has more to search, or something to expire, stamp or notify
    /// of. Returns where the key is afterwards, if it exists.
    #[cold]
    #[inline(never)]
    pub(in crate::keyspace) fn count_use(
        &mut self,
        key: &KeyId<'_>,
        now: &Now<'_>,
    ) -> Option<Position> {
        let mut slot = self.find_to_inspect(key, now);
        slot.count_lookup();
        slot.touch();
        slot.position().inspect(|&at| self.vote(key, at))
    }

    #[inline]
    pub(in crate::keyspace) fn stored_at(
        &self,
        db: u8,
        at: Option<Position>,
    ) -> Option<Stored<'_>> {
        let at = at?;
        Some(Stored(self.databases[usize::from(db)].table().entry(at)))
    }
}
