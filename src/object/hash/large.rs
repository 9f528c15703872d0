//! A large hash: a table, and a queue that says when to look at which field.
//!
//! Every field with a deadline has a [`Reminder`] that is no later than it. Reminders are never
//! searched for: removing a field or putting off its deadline leaves the old one, which is
//! dropped or renewed when its time comes. So expiring a field takes O(log N) time, however the
//! deadlines are spread.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::Field;
use crate::bytes;
use crate::encoding::hasher::Hasher;
use crate::encoding::table::{Entry, MAX_INLINE, Meta, Payload, Position, Table};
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
}

fn bytes_of(long: &Long) -> usize {
    2 * size_of::<usize>() + long.len()
}

impl Large {
    pub(super) fn new(hasher: Hasher) -> Self {
        Self { table: Table::new(hasher), long_bytes: 0, reminders: BinaryHeap::new() }
    }

    #[inline(always)]
    pub(super) fn table(&self) -> &Table<Long> {
        &self.table
    }

    #[inline(always)]
    pub(super) fn heap_bytes(&self) -> usize {
        let reminders = self.reminders.capacity() * size_of::<Reminder>();
        size_of::<Self>() + self.table.heap_bytes() + self.long_bytes + reminders
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, name: &[u8], value: &[u8], deadline: NewDeadline) -> bool {
        let hash = self.table.hash(name);
        let found = self.table.find(hash, name).map(|(at, entry)| (at, entry.deadline_ms()));
        if found.is_none() && deadline.applied_to(None).is_none() && value.len() <= MAX_INLINE {
            self.table.insert_inline(hash, name, Meta::default(), value);
            return true;
        }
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

    #[inline(always)]
    pub(super) fn remove<R>(
        &mut self,
        name: &[u8],
        look: impl FnOnce(Field<'_>) -> R,
    ) -> Option<R> {
        let hash = self.table.hash(name);
        let (at, entry) = self.table.find(hash, name)?;
        let seen = look(entry.into());
        self.remove_at(at, hash);
        self.prune_reminders();
        Some(seen)
    }

    #[inline(always)]
    fn remove_at(&mut self, at: Position, hash: u64) {
        self.long_bytes -= self.table.remove(at, hash).as_ref().map_or(0, bytes_of);
    }

    pub(super) fn set_deadline(&mut self, name: &[u8], deadline_ms: Option<i64>) {
        let hash = self.table.hash(name);
        if let Some((at, entry)) = self.table.find(hash, name) {
            let old_ms = entry.deadline_ms();
            self.table.set_deadline(at, hash, name, deadline_ms);
            self.remind(hash, old_ms, deadline_ms);
        }
    }

    /// Adds a reminder, unless the one for the old deadline comes soon enough.
    #[inline(always)]
    fn remind(&mut self, hash: u64, old_ms: Option<i64>, new_ms: Option<i64>) {
        if let Some(at_ms) = new_ms
            && old_ms.is_none_or(|old_ms| at_ms < old_ms)
        {
            self.reminders.push(Reverse(Reminder { at_ms, hash }));
            self.prune_reminders();
        }
    }

    /// Starts the reminders afresh once most of them must be useless.
    #[inline(always)]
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

    #[inline(always)]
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
