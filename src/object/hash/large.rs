//! A large hash: a table, and a queue that says when to look at which field.
//!
//! Every field with a deadline has a [`Reminder`] that is no later than it. Reminders are never
//! searched for: removing a field or putting off its deadline leaves the old one, which is
//! dropped or renewed when its time comes. So expiring a field takes O(log N) time, however the
//! deadlines are spread.
//!
//! When too many fall due at once for one call to remove, they are *hidden*: they stay in the
//! table for the sampler, and every read and write passes them over.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::Field;
use crate::bytes;
use crate::encoding::hasher::Hasher;
use crate::encoding::table::{
    Entry, FastLookup, Header, MAX_INLINE, Meta, Payload, Position, Table,
};
use crate::object::NewDeadline;

/// How many reminders one step of expiry handles.
const STEP: usize = 512;

/// A value that is too long to lie in its entry. Readers share it instead of copying it.
pub(super) type Long = Arc<[u8]>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Reminder {
    at_ms: i64,
    /// The hash of the field's name.
    hash: u64,
}

#[derive(Clone)]
pub(crate) struct Large {
    table: Table<Long>,
    long_bytes: usize,
    reminders: BinaryHeap<Reverse<Reminder>>,
    /// How many fields have deadlines, and a time that none of those is after.
    timed: usize,
    latest_ms: i64,
    /// Fields whose deadline is not after this have expired, but may still be in the table.
    hidden_ms: Option<i64>,
    /// A cursor at which a field that is not hidden was last found.
    live_hint: Cell<u32>,
}

fn bytes_of(long: &Long) -> usize {
    2 * size_of::<usize>() + long.len()
}

impl Large {
    pub(super) fn new(hasher: Hasher) -> Self {
        Self {
            table: Table::new(hasher),
            long_bytes: 0,
            reminders: BinaryHeap::new(),
            timed: 0,
            latest_ms: i64::MIN,
            hidden_ms: None,
            live_hint: Cell::new(0),
        }
    }

    #[inline]
    pub(super) fn table(&self) -> &Table<Long> {
        &self.table
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        let reminders = self.reminders.capacity() * size_of::<Reminder>();
        size_of::<Self>() + self.table.heap_bytes() + self.long_bytes + reminders
    }

    pub(super) fn insert(&mut self, name: &[u8], value: &[u8], deadline: NewDeadline) -> bool {
        let hash = self.table.hash(name);
        if deadline.applied_to(None).is_none() && value.len() <= MAX_INLINE {
            match self.table.find_fast_mut(hash, name) {
                FastLookup::Absent => {
                    self.table.insert_inline(hash, name, Meta::default(), value);
                    return true;
                }
                FastLookup::Found((_, entry)) if !entry.as_entry().has_deadline() => {
                    if let Some(old) = entry.inline().filter(|old| old.len() == value.len()) {
                        bytes::copy(old, value);
                        return false;
                    }
                }
                _ => {}
            }
        }
        self.insert_slow(hash, name, value, deadline)
    }

    #[inline(never)]
    fn insert_slow(&mut self, hash: u64, name: &[u8], value: &[u8], deadline: NewDeadline) -> bool {
        self.clear_the_way(hash, name, deadline.applied_to(None));
        let found = self.table.find(hash, name).map(|(at, entry)| (at, entry.deadline_ms()));
        let old_ms = found.and_then(|(_, old_ms)| old_ms);
        let deadline_ms = deadline.applied_to(old_ms);
        let at = found.map(|(at, _)| at);
        if let Some(at) = at
            && deadline_ms == old_ms
            && let Some(old) = self.table.entry_mut(at).inline()
            && old.len() == value.len()
        {
            bytes::copy(old, value);
        } else {
            self.write(at, hash, name, value, deadline_ms);
            self.remind(hash, old_ms, deadline_ms);
        }
        found.is_none()
    }

    fn write(
        &mut self,
        at: Option<Position>,
        hash: u64,
        name: &[u8],
        value: &[u8],
        deadline_ms: Option<i64>,
    ) {
        let meta = Meta { deadline_ms, ..Meta::default() };
        let payload = if value.len() <= MAX_INLINE {
            Payload::Inline(value)
        } else {
            let long = Long::from(value);
            self.long_bytes += bytes_of(&long);
            Payload::Spilled(long)
        };
        match at {
            None => _ = self.table.insert(hash, name, meta, payload),
            Some(at) => {
                let (_, old) = self.table.replace(at, hash, name, meta, payload);
                self.long_bytes -= old.as_ref().map_or(0, bytes_of);
            }
        }
    }

    #[inline]
    pub(super) fn remove<R>(
        &mut self,
        name: &[u8],
        look: impl FnOnce(Field<'_>) -> R,
    ) -> Option<R> {
        let hash = self.table.hash(name);
        self.clear_the_way(hash, name, None);
        let (at, entry) = self.table.find(hash, name)?;
        let seen = look(entry.into());
        self.remove_found(at, hash, entry.header());
        self.prune_reminders();
        Some(seen)
    }

    fn remove_at(&mut self, at: Position, hash: u64) {
        self.remove_found(at, hash, self.table.entry(at).header());
    }

    #[inline]
    fn remove_found(&mut self, at: Position, hash: u64, header: Header) {
        self.timed -= usize::from(header.has_deadline());
        self.long_bytes -= self.table.remove_found(at, hash, header).as_ref().map_or(0, bytes_of);
    }

    pub(super) fn set_deadline(&mut self, name: &[u8], deadline_ms: Option<i64>) {
        let hash = self.table.hash(name);
        self.clear_the_way(hash, name, deadline_ms);
        if let Some((at, entry)) = self.table.find(hash, name) {
            let old_ms = entry.deadline_ms();
            self.table.set_deadline(at, hash, name, deadline_ms);
            self.remind(hash, old_ms, deadline_ms);
        }
    }

    /// Notes a field's new deadline. It adds a reminder, unless the one for the old deadline comes soon enough.
    #[inline]
    fn remind(&mut self, hash: u64, old_ms: Option<i64>, new_ms: Option<i64>) {
        self.timed = self.timed + usize::from(new_ms.is_some()) - usize::from(old_ms.is_some());
        self.latest_ms = self.latest_ms.max(new_ms.unwrap_or(i64::MIN));
        if let Some(at_ms) = new_ms
            && old_ms.is_none_or(|old_ms| at_ms < old_ms)
        {
            self.reminders.push(Reverse(Reminder { at_ms, hash }));
            self.prune_reminders();
        }
    }

    /// Starts the reminders afresh once most of them must be useless.
    #[inline]
    fn prune_reminders(&mut self) {
        if self.reminders.len() > 2 * self.table.len() + 16 {
            self.renew_reminders();
        }
    }

    #[cold]
    fn renew_reminders(&mut self) {
        let remind = |entry: Entry<'_, Long>| {
            let at_ms = entry.deadline_ms()?;
            Some(Reverse(Reminder { at_ms, hash: self.table.hash(entry.key()) }))
        };
        self.reminders = self.table.iter().filter_map(remind).collect();
    }

    #[inline]
    pub(super) fn next_due_ms(&self) -> Option<i64> {
        self.reminders.peek().map(|Reverse(reminder)| reminder.at_ms)
    }

    pub(super) fn expire_some(&mut self, now_ms: i64, gone: &mut dyn FnMut(&[u8])) -> usize {
        let old_len = self.table.len();
        for _ in 0..STEP {
            if self.next_due_ms().is_some_and(|due_ms| due_ms <= now_ms)
                && let Some(Reverse(reminder)) = self.reminders.pop()
            {
                self.follow_up(reminder.hash, now_ms, gone);
            } else {
                break;
            }
        }
        if self.reminders.len() < self.reminders.capacity() / 4 {
            self.reminders.shrink_to(self.reminders.len() * 2);
        }
        let next_due_ms = self.next_due_ms();
        self.hidden_ms.take_if(|hidden_ms| next_due_ms.is_none_or(|due_ms| due_ms > *hidden_ms));
        old_len - self.table.len()
    }

    /// Removes the field with this hash if it is due, and otherwise renews its reminder.
    ///
    /// Should two names have one hash, their reminders serve for either.
    fn follow_up(&mut self, hash: u64, now_ms: i64, gone: &mut dyn FnMut(&[u8])) {
        let mut earliest_ms = i64::MAX;
        let due = self.table.find_where(hash, |entry| {
            if let Some(deadline_ms) = entry.deadline_ms()
                && self.table.hash(entry.key()) == hash
            {
                earliest_ms = earliest_ms.min(deadline_ms);
            }
            earliest_ms <= now_ms
        });
        if let Some((at, entry)) = due {
            gone(entry.key());
            self.remove_at(at, hash);
        } else if earliest_ms < i64::MAX {
            self.reminders.push(Reverse(Reminder { at_ms: earliest_ms, hash }));
        }
    }
}

/// Hidden fields.
impl Large {
    pub(super) fn hide_due(&mut self, now_ms: i64) {
        self.hidden_ms = self.hidden_ms.max(Some(now_ms));
    }

    #[inline]
    pub(super) fn has_hidden(&self) -> bool {
        self.hidden_ms.is_some()
    }

    pub(super) fn is_live(&self, entry: Entry<'_, Long>) -> bool {
        entry.deadline_ms().is_none_or(|deadline_ms| Some(deadline_ms) > self.hidden_ms)
    }

    /// The fields that are not hidden.
    pub(super) fn live(&self) -> impl Iterator<Item = Entry<'_, Long>> {
        self.table.iter().filter(|&entry| self.is_live(entry))
    }

    /// How many are not hidden. Takes O(N) time if only some of those with deadlines are.
    pub(super) fn live_len(&self) -> usize {
        if Some(self.latest_ms) <= self.hidden_ms {
            self.table.len() - self.timed
        } else {
            self.live().count()
        }
    }

    /// Whether no field is left but hidden ones.
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.table.len() == self.timed && !self.has_live_deadline()
    }

    fn has_live_deadline(&self) -> bool {
        if self.hidden_ms.is_none() || Some(self.latest_ms) <= self.hidden_ms {
            return self.hidden_ms.is_none() && self.timed > 0;
        }
        let finds_one_from = |mut cursor| loop {
            let mut is_found = false;
            let next = self.table.scan(cursor, 4 * STEP, |entry| is_found |= self.is_live(entry));
            self.live_hint.set(cursor);
            match next {
                Some(next) if !is_found => cursor = next,
                _ => return is_found,
            }
        };
        let hint = self.live_hint.get();
        finds_one_from(hint) || hint > 0 && finds_one_from(0)
    }

    /// Sees to it that a write to this field meets no hidden one, and does not get hidden itself.
    #[inline]
    fn clear_the_way(&mut self, hash: u64, name: &[u8], new_ms: Option<i64>) {
        if let Some(hidden_ms) = self.hidden_ms {
            self.remove_hidden(hash, name, new_ms.is_some_and(|new_ms| new_ms <= hidden_ms));
        }
    }

    #[cold]
    fn remove_hidden(&mut self, hash: u64, name: &[u8], removes_all: bool) {
        while let Some(hidden_ms) = self.hidden_ms.filter(|_| removes_all) {
            self.expire_some(hidden_ms, &mut |_| {});
        }
        if let Some((at, _)) =
            self.table.find(hash, name).filter(|&(_, entry)| !self.is_live(entry))
        {
            self.remove_at(at, hash);
        }
    }
}
