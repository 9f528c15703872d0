//! Reading a hash, whatever its encoding.

use std::sync::Arc;

use super::large::{Large, Long};
use super::small::Rows;
use crate::encoding::rng::Rng;
use crate::encoding::table::{Entry, Payload, Table};
use crate::object::sample;
use crate::value::Value;

/// One field of a hash.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) value: &'a [u8],
    pub(crate) deadline_ms: Option<i64>,
    /// The owner of `value`, if that can be shared.
    pub(super) shared: Option<&'a Long>,
}

impl Field<'_> {
    #[inline(always)]
    pub(crate) fn copy_name(field: Field<'_>) -> Value {
        Value::copy_from(field.name)
    }

    #[inline(always)]
    pub(crate) fn copy_value(field: Field<'_>) -> Value {
        match field.shared {
            None => Value::copy_from(field.value),
            Some(long) => Arc::clone(long).into(),
        }
    }

    #[inline]
    pub(crate) fn copy_pair(field: Field<'_>) -> (Value, Value) {
        (Self::copy_name(field), Self::copy_value(field))
    }
}

impl<'a> From<Entry<'a, Long>> for Field<'a> {
    #[inline]
    fn from(entry: Entry<'a, Long>) -> Self {
        let (value, shared) = match entry.payload() {
            Payload::Inline(value) => (value, None),
            Payload::Spilled(long) => (&**long, Some(long)),
        };
        Self { name: entry.key(), value, deadline_ms: entry.deadline_ms(), shared }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum HashView<'a> {
    Pairs(Rows<'a, 2>),
    Timed(Rows<'a, 3>),
    Large(&'a Table<Long>),
    /// A large hash that has hidden fields.
    Expiring(&'a Large),
}

impl<'a> HashView<'a> {
    #[inline]
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Pairs(rows) => rows.len(),
            Self::Timed(rows) => rows.len(),
            Self::Large(table) => table.len(),
            Self::Expiring(large) => large.live_len(),
        }
    }

    pub(crate) fn get(self, name: &'a [u8]) -> Option<Field<'a>> {
        match self {
            Self::Pairs(rows) => Some(rows.find(name)?.1),
            Self::Timed(rows) => Some(rows.find(name)?.1),
            Self::Large(table) => table.get(name).map(Field::from),
            Self::Expiring(large) => get_live(large, name),
        }
    }

    /// An owned copy of a field's value, which is quicker than copying from [`get`](Self::get).
    #[inline(always)]
    pub(crate) fn copy_value(self, name: &[u8]) -> Option<Value> {
        match self {
            Self::Pairs(rows) => rows.0.find(name)?.1.next_value(),
            Self::Timed(_) | Self::Expiring(_) => self.get(name).map(Field::copy_value),
            Self::Large(table) => Some(copy_entry_value(table.get(name)?)),
        }
    }

    pub(crate) fn for_each(self, mut visit: impl FnMut(Field<'a>)) {
        match self {
            Self::Pairs(rows) => rows.iter_from(0).for_each(visit),
            Self::Timed(rows) => rows.iter_from(0).for_each(visit),
            Self::Large(table) => table.for_each(|entry| visit(entry.into())),
            Self::Expiring(large) => for_each_live(large, &mut visit),
        }
    }

    /// The earliest deadline of any field. Takes O(N) time, if there may be one.
    #[cfg(feature = "snapshot")]
    pub(crate) fn earliest_deadline_ms(self) -> Option<i64> {
        match self {
            Self::Timed(rows) => rows.iter_from(0).next()?.deadline_ms,
            Self::Large(table) if table.earliest_ms() < i64::MAX => {
                table.iter().filter_map(Entry::deadline_ms).min()
            }
            Self::Expiring(large) => large.live().filter_map(Entry::deadline_ms).min(),
            Self::Pairs(_) | Self::Large(_) => None,
        }
    }

    /// A copy of every field and its value.
    pub(crate) fn pairs(self) -> Vec<(Value, Value)> {
        let mut all = Vec::new();
        match self {
            Self::Pairs(rows) => {
                let mut rest = rows.0.iter();
                all.extend((0..rows.len()).map(move |_| {
                    (rest.next_value().unwrap_or_default(), rest.next_value().unwrap_or_default())
                }));
            }
            Self::Large(table) => {
                all.reserve_exact(table.len());
                table.copy_into(&mut all, |entry| (entry.copy_key(), copy_entry_value(entry)));
            }
            _ => self.for_each(|field| all.push(Field::copy_pair(field))),
        }
        all
    }

    /// What `copy` makes of each field.
    #[inline]
    pub(crate) fn collect<R>(self, copy: impl Fn(Field<'a>) -> R) -> Vec<R> {
        let mut all = Vec::with_capacity(self.len());
        match self {
            Self::Pairs(rows) => rows.copy_into(&mut all, copy),
            Self::Timed(rows) => rows.copy_into(&mut all, copy),
            Self::Large(table) => table.copy_into(&mut all, |entry| copy(entry.into())),
            Self::Expiring(large) => for_each_live(large, &mut |field| all.push(copy(field))),
        }
        all
    }

    /// Visits about `count` fields from `cursor` on, and returns the next cursor: 0 at the end.
    pub(crate) fn scan(self, cursor: u64, count: usize, mut visit: impl FnMut(Field<'a>)) -> u64 {
        let (table, expiring) = match self {
            Self::Large(table) => (table, None),
            Self::Expiring(large) => (large.table(), Some(large)),
            // Redis: a small hash comes whole, whatever the cursor.
            Self::Pairs(_) | Self::Timed(_) => {
                self.for_each(visit);
                return 0;
            }
        };
        let next = table.scan(cursor as u32, count, |entry| {
            if expiring.is_none_or(|large| large.is_live(entry)) {
                visit(entry.into());
            }
        });
        next.map_or(0, u64::from)
    }

    pub(crate) fn random(self, rng: &mut Rng) -> Option<Field<'a>> {
        let mut row = || rng.below(self.len());
        match self {
            Self::Pairs(rows) => rows.iter_from(row()).next(),
            Self::Timed(rows) => rows.iter_from(row()).next(),
            Self::Large(table) => table.random(rng).map(|(_, entry)| entry.into()),
            Self::Expiring(large) => random_live(large, rng),
        }
    }

    /// Picks `count` different fields, or all if there are fewer.
    pub(crate) fn random_distinct<R>(
        self,
        count: usize,
        rng: &mut Rng,
        copy: impl Fn(Field<'a>) -> R,
    ) -> Vec<R> {
        let mut picks = Vec::with_capacity(count.min(self.len()));
        match self {
            Self::Pairs(rows) => {
                picks.extend(sample::among(rows.iter_from(0), rows.len(), count, rng).map(copy));
            }
            Self::Timed(rows) => {
                picks.extend(sample::among(rows.iter_from(0), rows.len(), count, rng).map(copy));
            }
            Self::Large(table) => {
                let entries = sample::distinct(table, count, rng).into_iter();
                picks.extend(entries.map(Field::from).map(copy));
            }
            Self::Expiring(large) => {
                let entries = sample::among(large.live(), large.live_len(), count, rng);
                picks.extend(entries.map(Field::from).map(copy));
            }
        }
        picks
    }
}

#[inline(always)]
fn copy_entry_value(entry: Entry<'_, Long>) -> Value {
    match entry.payload() {
        Payload::Inline(_) => entry.copy_inline(),
        Payload::Spilled(long) => Arc::clone(long).into(),
    }
}

#[cold]
fn get_live<'a>(large: &'a Large, name: &[u8]) -> Option<Field<'a>> {
    large.table().get(name).filter(|&entry| large.is_live(entry)).map(Field::from)
}

#[cold]
fn for_each_live<'a>(large: &'a Large, visit: &mut dyn FnMut(Field<'a>)) {
    large.live().map(Field::from).for_each(visit);
}

#[cold]
fn random_live<'a>(large: &'a Large, rng: &mut Rng) -> Option<Field<'a>> {
    // As many tries as there are fields cost no more than the walk that follows them.
    let mut tries = (0..large.table().len()).filter_map(|_| large.table().random(rng));
    let pick = tries.find(|&(_, entry)| large.is_live(entry)).map(|(_, entry)| entry);
    pick.or_else(|| sample::among(large.live(), large.live_len(), 1, rng).next()).map(Field::from)
}
