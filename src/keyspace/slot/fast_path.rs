//! The most used writes, for a *plain* shard: one with no bounds, no observers and no idle times.
//!
//! There a write has nothing to do but change the entry, so it can use the one that the lookup has
//! just found. Where a method does not apply, its caller takes the general
//! path. `benches/instructions` shows what they save.

use super::RawKey;
use crate::bytes;
use crate::clock::Now;
use crate::encoding::listpack::Deque;
use crate::encoding::table::{Entry, FastLookup, MAX_INLINE, Meta, Position};
use crate::end::End;
use crate::hint::cold_path;
use crate::keyspace::database::{Database, Editable, EditableValue, marks};
use crate::keyspace::key::KeyId;
use crate::keyspace::shard::Shard;
use crate::object::list::List;
use crate::object::{Form, InPlace, Object, Rules, Variant};

impl Shard {
    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        self.account.is_none() && self.is_untracked()
    }

    /// Whether it is plain but for any bounds.
    #[inline]
    fn is_untracked(&self) -> bool {
        !self.observers.is_active() && !self.tracks_idle_time
    }
}

/// Looks a key up. It is `Unsure` too if the entry has to be expired, or has a use to record.
#[inline(always)]
pub(super) fn find_ready<'d>(
    databases: &'d mut [Database],
    key: &KeyId<'_>,
    now: &Now<'_>,
) -> FastLookup<(Position, Editable<'d>)> {
    let Some(database) = databases.get_mut(usize::from(key.db)) else {
        return FastLookup::unsure();
    };
    match database.find_fast_mut(*key) {
        FastLookup::Found((_, entry)) if !is_ready(entry.as_entry(), now) => FastLookup::unsure(),
        found => found,
    }
}

#[inline(always)]
fn is_ready(entry: Entry<'_, Object>, now: &Now<'_>) -> bool {
    if entry.is_lasting_with(marks::READ_MASK, marks::USES) {
        return true;
    }
    cold_path();
    match entry.deadline_ms() {
        Some(deadline_ms) => marks::is_settled(entry.marks()) && !now.has_reached(deadline_ms),
        None => false,
    }
}

impl RawKey<'_> {
    /// Makes the key a short string, and returns whether it could.
    #[inline(always)]
    pub(crate) fn set_string_fast(&mut self, value: &[u8], deadline_ms: Option<i64>) -> bool {
        let (shard, key, form) = (&mut *self.0.shard, self.0.key, Form::String as u8);
        if !shard.is_untracked()
            || value.len() > MAX_INLINE.min(shard.rules.limits.max_string_bytes)
        {
            cold_path();
            return false;
        }
        // A bound on keys alone is no obstacle, since eviction comes after the write.
        if let Some(account) = &shard.account {
            cold_path();
            if !shard.admits_everything() {
                return false;
            }
            account.prefetch_ghosts(key.hash);
        }
        match find_ready(&mut shard.databases, key, self.0.now) {
            FastLookup::Found((at, mut entry)) => {
                (self.0.at, self.0.is_looked_up) = (Some(at), true);
                let (old_form, old_ms) = (entry.as_entry().form(), entry.as_entry().deadline_ms());
                if !entry.as_entry().is_inline()
                    || old_ms.is_some() != deadline_ms.is_some()
                    || deadline_ms < old_ms
                {
                    cold_path();
                    return false;
                }
                // Should the general path take over after all, it sets this deadline too.
                if let Some(deadline_ms) = deadline_ms {
                    entry.overwrite_deadline(deadline_ms);
                }
                match entry.inline() {
                    Some(old) if old_form == form && old.len() == value.len() => {
                        bytes::copy(old, value)
                    }
                    _ => {
                        let database = &mut shard.databases[usize::from(key.db)];
                        let Some(at) = database.replace_inline(at, form, value) else {
                            return false;
                        };
                        self.0.at = Some(at);
                    }
                }
            }
            FastLookup::Absent => {
                // Eviction queues a new key with no uses yet.
                let marks = if shard.account.is_some() { 0 } else { marks::USES };
                let meta = Meta { form, marks, deadline_ms, stamp: None };
                let database = &mut shard.databases[usize::from(key.db)];
                self.0.at = Some(database.insert_inline(*key, meta, value));
            }
            FastLookup::Unsure => return false,
        }
        if let Some(deadline_ms) = deadline_ms {
            shard.note_deadline(deadline_ms);
        }
        true
    }

    /// The bytes of a string in this form, for an edit that keeps its length and deadline.
    #[inline(always)]
    pub(crate) fn string_mut_fast(&mut self, form: Form) -> Option<&mut [u8]> {
        let (shard, key, now) = (&mut *self.0.shard, self.0.key, self.0.now);
        let longest = shard.rules.limits.max_string_bytes;
        if !shard.is_plain() {
            cold_path();
            return None;
        }
        let lookup = find_ready(&mut shard.databases, key, now);
        self.0.is_looked_up = !matches!(lookup, FastLookup::Unsure);
        let FastLookup::Found((at, entry)) = lookup else { return None };
        self.0.at = Some(at);
        let is_in_form = entry.as_entry().form() == form as u8;
        let bytes = match entry.value() {
            EditableValue::Inline(bytes) if is_in_form => bytes,
            EditableValue::Spilled(spilled) if form == Form::Edited => spilled.buffer()?,
            _ => return None,
        };
        (bytes.len() <= longest).then_some(bytes)
    }

    /// Offers a collection to `edit`, which returns `None` if it has changed nothing. It must not
    /// allocate, free, empty a spilled collection, or make one short enough to lie inline.
    #[inline]
    pub(crate) fn edit_fast<C: Variant, R>(
        &mut self,
        edit: impl FnOnce(InPlace<'_, C>, &Rules) -> Option<R>,
    ) -> Option<R> {
        let (shard, key, now) = (&mut *self.0.shard, self.0.key, self.0.now);
        if !shard.is_plain() {
            return None;
        }
        let FastLookup::Found((at, entry)) = find_ready(&mut shard.databases, key, now) else {
            return None;
        };
        (self.0.at, self.0.is_looked_up) = (Some(at), true);
        let form = entry.as_entry().form();
        let value = match entry.value() {
            EditableValue::Inline(bytes) => InPlace::Packed(Form::from_bits(form), bytes),
            EditableValue::Spilled(spilled) => InPlace::Spilled(spilled.collection_in_place()?),
        };
        edit(value, &shard.rules)
    }

    /// If the key is a queue that has run empty, offers `push` a new one, with its room at `end`.
    #[inline]
    pub(crate) fn restart_queue_fast<R>(
        &mut self,
        end: End,
        push: impl FnOnce(InPlace<'_, List>, &Rules) -> Option<R>,
    ) -> Option<R> {
        let (shard, key, now) = (&mut *self.0.shard, self.0.key, self.0.now);
        if !(self.0.at.is_none() && shard.queues.contains(key.hash) && shard.is_plain()) {
            return None;
        }
        let FastLookup::Absent = find_ready(&mut shard.databases, key, now) else { return None };
        let mut bytes = Deque::empty(end);
        let result = push(InPlace::Packed(Form::Deque, &mut bytes), &shard.rules)?;
        let meta = Meta { form: Form::Deque as u8, marks: marks::USES, ..Meta::default() };
        shard.databases[usize::from(key.db)].insert_inline(*key, meta, &bytes);
        Some(result)
    }

    /// Deletes a key whose value lies in its entry, and returns whether it could.
    #[inline(always)]
    pub(crate) fn delete_fast(&mut self) -> bool {
        let (shard, key, now) = (&mut *self.0.shard, self.0.key, self.0.now);
        shard.is_plain()
            && (shard.databases.get_mut(usize::from(key.db))).is_some_and(|database| {
                database.remove_inline_if(*key, |entry| is_ready(entry, now))
            })
    }
}
