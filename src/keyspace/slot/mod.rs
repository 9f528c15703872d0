//! The write path: one key of a locked shard, present or not.
//!
//! Every change to a key goes through a [`Slot`], which drops an emptied collection, has large
//! values freed outside the lock, and tells the key's observers.

mod collection;
mod entry;
mod fast_path;
mod open;
mod string;

pub(crate) use self::collection::Edit;
pub(crate) use self::open::RawKey;
use super::database::{Database, marks};
use super::key::KeyId;
use super::notify::{Event, Free, WatchFlag};
use super::shard::{NoSiblings, Shard, Siblings};
use crate::cause::Cause;
use crate::clock::Now;
use crate::encoding::rng::Rng;
use crate::encoding::table::Position;
use crate::engine::background;
use crate::kind::Kind;
pub(crate) use crate::object::NewDeadline;
use crate::object::{Form, Owned, Rules, Stored};

/// How many steps in removing a hash's expired fields one call takes: well under a millisecond's.
const STEPS_BEFORE_A_CALL: usize = 2;

/// What becomes of the fields that are due and that there was no time to remove.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rest {
    /// A call is about to use the hash.
    Hide,
    Leave,
}

/// A key of a locked shard. If it had expired, it is gone.
pub(crate) struct Slot<'a> {
    shard: &'a mut Shard,
    key: &'a KeyId<'a>,
    now: &'a Now<'a>,
    siblings: &'a dyn Siblings,
    at: Option<Position>,
    /// Whether `at` is known. Only inside a [`RawKey`] is it not.
    is_looked_up: bool,
}

impl<'a> Slot<'a> {
    /// Finds the key for a write, unless that has been done.
    #[inline]
    fn look_up(&mut self) {
        if !self.is_looked_up {
            if let Some(account) = &self.shard.account {
                account.prefetch_ghosts(self.key.hash);
            }
            self.find_to_read();
            self.preserve();
        }
    }

    /// Finds the key, and expires it if it is due.
    #[inline(never)]
    fn find_to_read(&mut self) {
        self.is_looked_up = true;
        let (key, now) = (self.key, self.now);
        let Some(table) = self.shard.table(key.db) else { return };
        let Some((at, entry)) = table.find(key.hash, key.name) else { return };
        self.at = Some(at);
        if !entry.is_lasting_with(marks::EXPIRING_FIELDS, 0)
            && (entry.marks() & marks::EXPIRING_FIELDS != 0
                || entry.deadline_ms().is_some_and(|deadline| now.has_reached(deadline)))
        {
            self.remove_what_is_due();
        }
    }

    /// The entry at `at`, which may have expired.
    #[inline]
    pub(super) fn at(
        shard: &'a mut Shard,
        key: &'a KeyId<'a>,
        now: &'a Now<'a>,
        at: Position,
    ) -> Self {
        shard.hot.invalidate(key.hash);
        let mut slot =
            Self { shard, key, now, siblings: &NoSiblings, at: Some(at), is_looked_up: true };
        slot.preserve();
        slot
    }

    /// Lets a save or a fork that is under way keep the entry as it is.
    #[inline]
    fn preserve(&mut self) {
        if self.is_observed() {
            self.shard.preserve(self.key, self.at);
        }
    }

    /// Expires the key, or those of its fields that are due.
    #[cold]
    fn remove_what_is_due(&mut self) {
        if !self.shard.expires_lazily {
            return;
        }
        self.shard.hot.invalidate(self.key.hash);
        self.preserve();
        let deadline_ms = self.stored().and_then(Stored::deadline_ms);
        if deadline_ms.is_some_and(|deadline| self.now.has_reached(deadline)) {
            self.expire_key();
        } else {
            self.expire_fields(STEPS_BEFORE_A_CALL, Rest::Hide);
        }
    }

    #[cold]
    fn expire_key(&mut self) {
        self.discard(Cause::Expired);
        self.shard.report(1);
        background::resume_after_fork();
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
        let event = self.shard.counts.count(cause);
        if !self.shard.observers.has_listener {
            self.delete_as(event, Free::InBackground);
        } else if let Some((value, _)) = self.take() {
            self.announce(event);
            self.shard.observers.pass_to_listener((*self.key).to_owned(), cause, value);
        }
    }

    /// Takes up to `steps` short steps in removing the fields that are due.
    pub(super) fn expire_fields(&mut self, steps: usize, rest: Rest) {
        let (Some(at), now) = (self.at, self.now) else { return };
        let Shard { databases, observers, .. } = &mut *self.shard;
        let Some(spilled) = databases[usize::from(self.key.db)].entry_mut(at).spilled() else {
            return;
        };
        let (mut object, mut removed) = (spilled.object(), 0);
        for _ in 0..steps {
            if object.next_due_ms().is_none_or(|due_ms| !now.has_reached(due_ms)) {
                break;
            }
            removed += object.expire_some(now.unix_ms(), &mut |name| observers.note_field(name));
        }
        if rest == Rest::Hide && object.next_due_ms().is_some_and(|due_ms| now.has_reached(due_ms))
        {
            let wants_names = observers.notifier().is_some();
            let gone: &mut dyn FnMut(&[u8]) = &mut |name| observers.note_field(name);
            removed += object.hide_due(now.unix_ms(), wants_names.then_some(gone));
        }
        let (is_emptied, next_due_ms) = (object.should_delete_key(), object.next_due_ms());
        drop(object);
        self.expect_fields_due(next_due_ms);
        if removed > 0 {
            self.shard.counts.expired_fields += removed as u64;
            self.announce(Event::FIELDS_EXPIRED);
        }
        if is_emptied {
            self.delete_as(Event::DEL, Free::InBackground);
        }
        self.shard.report(usize::from(is_emptied));
    }

    /// Notes when the value's next element falls due, if any does.
    fn expect_fields_due(&mut self, due_ms: Option<i64>) {
        let Some(at) = self.at else { return };
        let database = self.database();
        let marks = database.table().entry(at).marks() & !marks::EXPIRING_FIELDS;
        database.entry_mut(at).set_marks(marks | due_ms.map_or(0, |_| marks::EXPIRING_FIELDS));
        if let Some(due_ms) = due_ms {
            database.expect_due(at, due_ms);
            self.shard.note_deadline(due_ms);
        }
    }

    /// Comes before an entry is written. Only a write makes a database, so that looking takes no memory.
    #[inline]
    fn prepare_entry(&mut self) {
        self.shard.database(self.key.db);
        if !self.exists() && self.is_observed() {
            self.shard.captures.note_added(self.key);
        }
    }

    /// It exists if the key does, or after [`Slot::prepare_entry`].
    #[inline]
    fn database(&mut self) -> &mut Database {
        &mut self.shard.databases[usize::from(self.key.db)]
    }

    #[inline]
    pub(super) fn shard(&mut self) -> &mut Shard {
        self.shard
    }

    #[inline]
    pub(super) fn siblings(&self) -> &'a dyn Siblings {
        self.siblings
    }

    /// Finds the key again, after its shard's entries may have moved.
    pub(super) fn relocate(&mut self) {
        self.at = self.shard.locate(*self.key).map(|(at, _)| at);
    }

    #[inline]
    pub(crate) fn is_bounded(&self) -> bool {
        self.shard.account.is_some()
    }

    #[inline]
    fn is_observed(&self) -> bool {
        self.shard.observers.is_active()
    }

    #[inline]
    pub(super) fn key(&self) -> KeyId<'a> {
        *self.key
    }

    #[inline]
    pub(super) fn position(&self) -> Option<Position> {
        self.at
    }

    #[inline]
    pub(crate) fn now(&self) -> &'a Now<'a> {
        self.now
    }

    #[inline]
    pub(crate) fn rules(&self) -> &Rules {
        &self.shard.rules
    }

    #[inline]
    pub(crate) fn exists(&self) -> bool {
        self.at.is_some()
    }

    /// The value. Looking does not count as a use of the key.
    #[inline]
    pub(crate) fn stored(&self) -> Option<Stored<'_>> {
        self.shard.stored_at(self.key.db, self.at)
    }

    /// The value as a read sees it, and the shard's random numbers.
    pub(crate) fn read_with_rng(&mut self) -> (Option<Stored<'_>>, &mut Rng) {
        self.count_lookup();
        self.touch();
        let (databases, db) = (&self.shard.databases, usize::from(self.key.db));
        (self.at.map(|at| Stored(databases[db].table().entry(at))), &mut self.shard.rng)
    }

    /// Counts a hit or a miss, as a read does.
    #[inline]
    pub(crate) fn count_lookup(&mut self) {
        self.count_hit_or_miss();
        if !self.exists() && self.is_observed() {
            self.shard.observers.notify(self.key, Event::MISS);
        }
    }

    /// Like [`Slot::count_lookup`], with no `keymiss` notification.
    #[inline]
    pub(crate) fn count_hit_or_miss(&mut self) {
        if self.exists() {
            self.shard.counts.hits = self.shard.counts.hits.wrapping_add(1);
        } else {
            self.shard.counts.misses += 1;
            if let Some(account) = self.shard.account.as_mut() {
                account.note_miss(self.key.hash);
            }
        }
    }

    /// Notes a use of the key, for eviction and idle time. Writes do this by themselves.
    pub(crate) fn touch(&mut self) {
        let (Some(at), now) = (self.at, self.now) else { return };
        let mut entry = self.database().entry_mut(at);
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
        self.database().entry_mut(at).set_stamp(stamp(now).wrapping_sub(seconds));
    }

    /// How often the key has been used lately, from 0 to 3, if it exists.
    pub(crate) fn uses(&self) -> Option<u8> {
        Some(self.stored()?.0.marks() & marks::USES)
    }

    /// Keeps a load of the key from storing its value.
    ///
    /// Announcing a change does this too. It is for a call that found nothing to do, but would have
    /// removed or changed the key had the load finished first.
    #[inline]
    pub(crate) fn cancel_load(&mut self) {
        self.shard.observers.cancel_load(self.key);
    }

    /// Tells the key's observers that it has changed.
    #[inline]
    pub(crate) fn announce(&mut self, event: Event) {
        self.shard.observers.announce(self.key, event);
    }

    /// Gives the key's waiters another try, though `WATCH` sees no change.
    pub(crate) fn mark_ready(&mut self) {
        self.shard.observers.mark_ready(*self.key);
    }

    /// Has `flag` raised when the key changes.
    pub(crate) fn watch(&mut self, flag: &WatchFlag) {
        self.shard.observers.watch(*self.key, flag);
    }

    pub(crate) fn unwatch(&mut self, flag: &WatchFlag) {
        self.shard.observers.unwatch(*self.key, flag);
    }

    /// Gives an existing key another deadline, or none. The caller announces it.
    pub(crate) fn set_deadline(&mut self, deadline_ms: Option<i64>) {
        let (Some(at), key) = (self.at, *self.key) else { return };
        self.at = Some(self.database().set_deadline(at, key, deadline_ms));
        self.touch();
        if let Some(deadline_ms) = deadline_ms {
            self.shard.note_deadline(deadline_ms);
        }
    }

    /// Deletes the key and announces `del`. Returns whether it existed.
    #[inline]
    pub(crate) fn delete(&mut self) -> bool {
        self.delete_as(Event::DEL, Free::Now)
    }

    pub(crate) fn delete_as(&mut self, event: Event, free: Free) -> bool {
        if !self.exists() {
            self.cancel_load();
            return false;
        }
        if let Some(object) = self.remove() {
            self.shard.free(object, free);
        }
        self.announce(event);
        true
    }

    /// Removes the key, and returns its value and deadline. The caller announces it.
    pub(crate) fn take(&mut self) -> Option<(Owned, Option<i64>)> {
        self.cancel_load();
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
        self.notify_overwrite(old_kind, kind);
    }

    /// Like [`Slot::put`], but the key counts as new even if it displaces one, as the target of
    /// `RENAME`, `COPY` or `RESTORE` does. Returns the old and new type.
    pub(crate) fn put_afresh(
        &mut self,
        value: Owned,
        deadline_ms: Option<i64>,
    ) -> (Option<Kind>, Kind) {
        let kinds = (self.stored().map(Stored::kind), value.kind());
        if let Some(object) = self.remove() {
            self.shard.free(object, Free::Now);
        }
        self.put(value, deadline_ms.into());
        kinds
    }

    #[inline]
    fn kind_if_observed(&self) -> Option<Kind> {
        if self.is_observed() { self.kind() } else { None }
    }

    #[inline(never)]
    fn kind(&self) -> Option<Kind> {
        self.stored().map(Stored::kind)
    }

    /// Reports that a value of the type `old`, if any, gave way to another.
    #[inline]
    pub(crate) fn notify_overwrite(&mut self, old: Option<Kind>, new: Kind) {
        if let Some(old) = old {
            self.shard.observers.notify(self.key, Event::OVERWRITTEN);
            if old != new {
                self.shard.observers.notify(self.key, Event::TYPE_CHANGED);
            }
        }
    }
}

/// The present second, wrapped to 32 bits.
#[inline]
fn stamp(now: &Now<'_>) -> u32 {
    (now.unix_ms() / 1000) as u32
}
