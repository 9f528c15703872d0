//! The write path: one key of a locked shard, present or not.
//!
//! Every change to a key goes through a [`Slot`], which keeps the byte count, drops an emptied
//! collection, and tells the key's observers.

mod collection;
mod entry;
mod string;

pub(crate) use self::collection::Edit;
use super::bounds::{Keeper, Usage};
use super::event::{Cause, Event};
use super::key::KeyId;
use super::loads::Landing;
use super::marks;
use super::observers::Flag;
use super::shard::{Database, Shard};
use crate::clock::Now;
use crate::encoding::table::Position;
use crate::kind::Kind;
pub(crate) use crate::object::NewDeadline;
use crate::object::{Form, Owned, Rules, Stored};

/// Freeing less than this is quicker than handing it to another thread.
pub(super) const FREE_IN_BACKGROUND_FROM: usize = 256 << 10;

/// Who frees a large value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Free {
    Now,
    InBackground,
}

/// A key of a locked shard. If it had expired, it is gone.
pub(crate) struct Slot<'a> {
    shard: &'a mut Shard,
    key: KeyId<'a>,
    now: &'a Now<'a>,
    at: Option<Position>,
    /// The shard is known to have no bounds and no observers. Where that is known when compiling,
    /// the code for them drops out.
    is_quiet: bool,
}

impl<'a> Slot<'a> {
    #[inline(always)]
    pub(super) fn open(shard: &'a mut Shard, key: KeyId<'a>, now: &'a Now<'a>) -> Self {
        let (at, may_be_due) = match shard.locate(key) {
            Some((at, entry)) => (
                Some(at),
                entry.marks() & marks::EXPIRING_FIELDS != 0
                    || entry.deadline_ms().is_some_and(|deadline| now.has_reached(deadline)),
            ),
            None => (None, false),
        };
        let mut slot = Self { shard, key, now, at, is_quiet: false };
        if may_be_due {
            slot.aside(|slot| slot.remove_what_is_due());
        }
        slot
    }

    /// See [`Shard::quiet_slot`].
    #[inline(always)]
    pub(super) fn quiet(
        shard: &'a mut Shard,
        key: KeyId<'a>,
        now: &'a Now<'a>,
        at: Option<Position>,
    ) -> Self {
        Self { shard, key, now, at, is_quiet: true }
    }

    /// The entry at `at`, which may have expired.
    #[inline(always)]
    pub(super) fn at(shard: &'a mut Shard, key: KeyId<'a>, now: &'a Now<'a>, at: Position) -> Self {
        Self { shard, key, now, at: Some(at), is_quiet: false }
    }

    /// Lends a copy of the slot to code that is out of line, so that this one can stay in registers.
    #[inline(always)]
    pub(crate) fn aside<R>(&mut self, call: impl FnOnce(&mut Slot<'_>) -> R) -> R {
        let mut copy = Slot { shard: &mut *self.shard, ..*self };
        let result = call(&mut copy);
        self.at = copy.at;
        result
    }

    #[cold]
    fn remove_what_is_due(&mut self) {
        let Some(stored) = self.stored() else { return };
        if stored.deadline_ms().is_some_and(|deadline| self.now.has_reached(deadline)) {
            self.expire_key();
        } else if stored.0.marks() & marks::EXPIRING_FIELDS != 0 {
            self.expire_fields(usize::MAX);
        }
    }

    #[cold]
    fn expire_key(&mut self) {
        self.discard(Cause::Expired);
        self.shard.report();
    }

    /// Removes the key to make room.
    #[inline]
    pub(super) fn evict(mut self) {
        let deadline_ms = self.stored().and_then(Stored::deadline_ms);
        let has_expired = deadline_ms.is_some_and(|deadline| self.now.has_reached(deadline));
        self.discard(if has_expired { Cause::Expired } else { Cause::Evicted });
    }

    /// Removes a key that the user did not ask to remove.
    #[inline]
    fn discard(&mut self, cause: Cause) {
        self.shard.report_expiring(self.key.db, self.expiring(), Usage::default());
        let event = self.shard.counts.count(cause);
        if !self.shard.observers.has_listener {
            self.delete_as(event, Free::InBackground);
        } else if let Some((value, _)) = self.take() {
            self.announce(event);
            self.shard.observers.pass_to_listener(self.key.to_owned(), cause, value);
        }
    }

    /// Takes up to `steps` short steps in removing the fields that are due.
    pub(super) fn expire_fields(&mut self, steps: usize) {
        let (Some(at), now, was_expiring) = (self.at, self.now, self.expiring()) else { return };
        let Shard { databases, observers, .. } = &mut *self.shard;
        let database = &mut databases[usize::from(self.key.db)];
        let Some(object) = database.table.entry_mut(at).spilled() else { return };
        let (before, mut removed) = (object.heap_bytes(), 0);
        for _ in 0..steps {
            if object.next_due_ms().is_none_or(|due_ms| !now.has_reached(due_ms)) {
                break;
            }
            removed += object.expire_some(now.unix_ms(), &mut |name| observers.note_field(name));
        }
        let (is_void, next_due_ms) = (object.is_void(), object.next_due_ms());
        database.object_bytes = database.object_bytes - before + object.heap_bytes();
        self.expect_fields_due(next_due_ms);
        if removed > 0 {
            self.shard.counts.expired_fields += removed as u64;
            self.announce(Event::FIELDS_EXPIRED);
        }
        if is_void {
            self.delete();
        }
        self.shard.report_expiring(self.key.db, was_expiring, self.expiring());
        self.shard.report();
    }

    /// Notes when the value's next element falls due, if any does.
    fn expect_fields_due(&mut self, due_ms: Option<i64>) {
        let Some(at) = self.at else { return };
        let table = &mut self.database().table;
        let marks = table.entry(at).marks() & !marks::EXPIRING_FIELDS;
        table.entry_mut(at).set_marks(marks | due_ms.map_or(0, |_| marks::EXPIRING_FIELDS));
        if let Some(due_ms) = due_ms {
            table.expect_due(at, due_ms);
            self.shard.want_sampler();
        }
    }

    /// Only a write makes a database, so that looking takes no memory.
    #[inline(always)]
    fn make_database(&mut self) {
        if !self.is_quiet {
            self.shard.database(self.key.db);
        }
    }

    /// It exists if the key does, or after [`Slot::make_database`].
    #[inline(always)]
    fn database(&mut self) -> &mut Database {
        &mut self.shard.databases[usize::from(self.key.db)]
    }

    #[inline(always)]
    pub(super) fn shard(&mut self) -> &mut Shard {
        self.shard
    }

    #[inline(always)]
    pub(super) fn keeper(&self) -> Option<&Keeper> {
        self.shard.keeper.as_deref()
    }

    #[inline(always)]
    pub(crate) fn is_bounded(&self) -> bool {
        !self.is_quiet && self.shard.keeper.is_some()
    }

    #[inline(always)]
    fn is_observed(&self) -> bool {
        !self.is_quiet && self.shard.observers.is_active()
    }

    #[inline(always)]
    pub(super) fn key(&self) -> KeyId<'a> {
        self.key
    }

    #[inline(always)]
    pub(super) fn position(&self) -> Option<Position> {
        self.at
    }

    #[inline(always)]
    pub(crate) fn now(&self) -> &'a Now<'a> {
        self.now
    }

    #[inline(always)]
    pub(crate) fn rules(&self) -> &Rules {
        &self.shard.rules
    }

    #[inline(always)]
    pub(crate) fn exists(&self) -> bool {
        self.at.is_some()
    }

    /// The value. Looking does not count as a use of the key.
    #[inline(always)]
    pub(crate) fn stored(&self) -> Option<Stored<'_>> {
        let at = self.at?;
        Some(Stored(self.shard.databases[usize::from(self.key.db)].table.entry(at)))
    }

    /// The value as a read sees it, and the shard's random numbers.
    pub(crate) fn read_with_rng(&mut self) -> (Option<Stored<'_>>, &mut fastrand::Rng) {
        self.count_lookup();
        self.touch();
        let (databases, db) = (&self.shard.databases, usize::from(self.key.db));
        (self.at.map(|at| Stored(databases[db].table.entry(at))), &mut self.shard.rng)
    }

    /// Counts a hit or a miss, as a read does.
    #[inline(always)]
    pub(crate) fn count_lookup(&mut self) {
        self.count_lookup_quietly();
        if !self.exists() && self.is_observed() {
            self.shard.observers.remark(self.key, Event::MISS);
        }
    }

    /// Like [`Slot::count_lookup`], with no notification of a miss.
    #[inline(always)]
    pub(crate) fn count_lookup_quietly(&mut self) {
        if self.exists() {
            self.shard.counts.hits += 1;
        } else {
            self.shard.counts.misses += 1;
        }
    }

    /// Notes a use of the key, for eviction and idle time. Writes do this by themselves.
    #[inline(always)]
    pub(crate) fn touch(&mut self) {
        let (Some(at), now) = (self.at, self.now) else { return };
        let mut entry = self.database().table.entry_mut(at);
        let marks = entry.as_entry().marks();
        if !marks::is_settled(marks) {
            entry.set_marks(marks::used(marks));
            if marks & marks::STAMPED != 0 {
                entry.set_stamp(stamp(now));
            }
        }
    }

    /// Whole seconds since the key was last used, if it exists and the store tracks that.
    pub(crate) fn idle_seconds(&self) -> Option<u32> {
        let since = stamp(self.now).wrapping_sub(self.stored()?.0.stamp()?);
        // A clock that went backwards would otherwise read as a century of idleness.
        Some(since.cast_signed().max(0).cast_unsigned())
    }

    /// Makes the key look as if it was last used `seconds` ago.
    #[cfg(feature = "snapshot")]
    pub(crate) fn set_idle_seconds(&mut self, seconds: u32) {
        let (Some(at), now) = (self.at, self.now) else { return };
        let seconds = seconds.min(i32::MAX.cast_unsigned());
        self.database().table.entry_mut(at).set_stamp(stamp(now).wrapping_sub(seconds));
    }

    /// How often the key has been used lately, from 0 to 3, if it exists.
    pub(crate) fn uses(&self) -> Option<u8> {
        Some(self.stored()?.0.marks() & marks::USES)
    }

    /// Ends the load of this key that `claim` names, and returns whether the claim still held.
    #[inline]
    pub(crate) fn end_load(&mut self, claim: u64, landing: impl FnOnce() -> Landing) -> bool {
        self.shard.observers.end_load(self.key, claim, landing)
    }

    /// Tells the key's observers that it has changed.
    #[inline(always)]
    pub(crate) fn announce(&mut self, event: Event) {
        if !self.is_quiet {
            self.shard.observers.announce(self.key, event);
        }
    }

    /// Gives the key's waiters another try, though `WATCH` sees no change.
    pub(crate) fn rouse(&mut self) {
        self.shard.observers.rouse(self.key);
    }

    /// Has `flag` raised when the key changes.
    pub(crate) fn set_flag(&mut self, flag: &Flag) {
        self.shard.observers.set_flag(self.key, flag);
    }

    pub(crate) fn unset_flag(&mut self, flag: &Flag) {
        self.shard.observers.unset_flag(self.key, flag);
    }

    /// Gives an existing key another deadline, or none. The caller announces it.
    #[inline]
    pub(crate) fn set_deadline(&mut self, deadline_ms: Option<i64>) {
        let (Some(at), key) = (self.at, self.key) else { return };
        self.at = Some(self.database().table.set_deadline(at, key.hash, key.name, deadline_ms));
        self.touch();
        if deadline_ms.is_some() {
            self.shard.want_sampler();
        }
    }

    /// Deletes the key and announces `del`. Returns whether it existed.
    #[inline(always)]
    pub(crate) fn delete(&mut self) -> bool {
        if self.is_quiet && self.stored().is_some_and(|stored| stored.0.is_inline()) {
            self.remove();
            return true;
        }
        self.aside(|slot| slot.delete_as(Event::DEL, Free::Now))
    }

    pub(crate) fn delete_as(&mut self, event: Event, free: Free) -> bool {
        if !self.exists() {
            self.shard.observers.cancel_load(self.key);
            return false;
        }
        if let Some(object) = self.remove()
            && free == Free::InBackground
            && object.heap_bytes() >= FREE_IN_BACKGROUND_FROM
        {
            self.shard.observers.outbox().garbage.push(Box::new(object));
        }
        self.announce(event);
        true
    }

    /// Removes the key, and returns its value and deadline. The caller announces it.
    pub(crate) fn take(&mut self) -> Option<(Owned, Option<i64>)> {
        let stored = self.stored()?;
        let deadline_ms = stored.deadline_ms();
        let inline = stored.0.is_inline().then(|| stored.to_owned());
        Some((self.remove().map(Owned::Spilled).or(inline)?, deadline_ms))
    }

    /// Gives the key a value of any type, whatever it held. The caller first asks
    /// [`Slot::admit_replacement`], and afterwards announces the change.
    pub(crate) fn put(&mut self, value: Owned, deadline: NewDeadline) {
        let (kind, old_kind) = (value.kind(), self.kind_if_observed());
        match value {
            Owned::Inline(form, bytes) => self.write(form, &bytes, deadline),
            Owned::Spilled(object) => self.write_object(Form::Edited, object, deadline),
        }
        self.remark_overwrite(old_kind, kind);
    }

    /// Like [`Slot::put`], but the key counts as new even if it displaces one, as the target of
    /// `RENAME`, `COPY` or `RESTORE` does. Returns the old and new type.
    pub(crate) fn put_afresh(
        &mut self,
        value: Owned,
        deadline_ms: Option<i64>,
    ) -> (Option<Kind>, Kind) {
        let kinds = (self.stored().map(Stored::kind), value.kind());
        self.take();
        self.put(value, deadline_ms.into());
        kinds
    }

    #[inline(always)]
    fn kind_if_observed(&self) -> Option<Kind> {
        if self.is_observed() { self.stored().map(Stored::kind) } else { None }
    }

    /// Reports that a value of the type `old`, if any, gave way to another.
    #[inline(always)]
    pub(crate) fn remark_overwrite(&mut self, old: Option<Kind>, new: Kind) {
        if let Some(old) = old {
            self.shard.observers.remark(self.key, Event::OVERWRITTEN);
            if old != new {
                self.shard.observers.remark(self.key, Event::TYPE_CHANGED);
            }
        }
    }
}

/// The present second, wrapped to 32 bits.
#[inline]
fn stamp(now: &Now<'_>) -> u32 {
    (now.unix_ms() / 1000) as u32
}
