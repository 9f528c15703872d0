//! A hash: fields, their values, and their deadlines.
//!
//! ```text
//! listpack     | field | value | field | value | ...               in insertion order
//! listpackex   | field | value | deadline | field | value | ...    in order of deadline
//! hashtable    a table, and a queue of the deadlines
//! ```
//!
//! A hash only ever moves down this list.

mod large;
mod small;
#[cfg(test)]
mod tests;
mod view;

use self::large::Large;
use self::small::{Pairs, Timed};
pub(crate) use self::view::{Field, HashView};
use super::{Collection, Encoding, Form, Limits, NewDeadline, Rules};
use crate::encoding::listpack::{Listpack, ListpackBuf};
use crate::kind::Kind;
use crate::value::Value;

/// Redis: the latest deadline that a field can have, in the year 4199.
pub(crate) const MAX_DEADLINE_MS: i64 = (1 << 46) - 1;

/// However high the limits are set, a listpack stays smaller than this.
const MAX_PACKED_BYTES: usize = 1 << 30;

#[derive(Clone)]
pub(crate) enum Hash {
    Pairs(Pairs),
    Timed(Timed),
    Large(Box<Large>),
}

impl Hash {
    /// A `listpack` of names and values by turns, or `None` if they are too many or too long. The
    /// names must all differ.
    #[cfg(feature = "snapshot")]
    pub(crate) fn small(elements: &[&[u8]], rules: &Rules) -> Option<Self> {
        let fits = elements.len() / 2 <= rules.limits.hash_entries
            && elements.iter().all(|element| element.len() <= rules.limits.hash_value_bytes);
        fits.then(|| Self::Pairs(small::Small(elements.iter().copied().collect())))
    }

    /// Overwrites a value in a packed hash's own bytes, if it keeps its length and the hash is
    /// within the limits.
    #[inline]
    pub(crate) fn overwrite_packed(
        pack: &mut [u8],
        name: &[u8],
        value: &[u8],
        limits: &Limits,
    ) -> bool {
        name.len().max(value.len()) <= limits.hash_value_bytes
            && Listpack::<2>::new(pack).len() / 2 <= limits.hash_entries
            && Listpack::overwrite_pair(pack, name, value)
    }

    /// Sets a field, and returns whether it is new.
    #[inline]
    pub(crate) fn insert(
        &mut self,
        name: &[u8],
        value: &[u8],
        deadline: NewDeadline,
        rules: &Rules,
    ) -> bool {
        match self {
            Self::Large(large) => large.insert(name, value, deadline),
            _ => self.insert_small(name, value, deadline, rules),
        }
    }

    fn insert_small(
        &mut self,
        name: &[u8],
        value: &[u8],
        deadline: NewDeadline,
        rules: &Rules,
    ) -> bool {
        if name.len().max(value.len()) > rules.limits.hash_value_bytes
            || self.heap_bytes() + name.len() + value.len() > MAX_PACKED_BYTES
        {
            self.upgrade(rules);
        } else if let NewDeadline::At(_) = deadline {
            self.expect_deadlines();
        }
        let is_new = match self {
            Self::Pairs(pairs) => pairs.0.set_pair(name, value),
            Self::Timed(timed) => timed.insert(name, value, deadline),
            Self::Large(large) => large.insert(name, value, deadline),
        };
        // Redis: an overwrite too upgrades a hash whose limit has been lowered.
        self.expect_fields(self.view().len(), rules);
        is_new
    }

    /// Removes a field, and returns whether it existed.
    pub(crate) fn remove(&mut self, name: &[u8]) -> bool {
        self.remove_with(name, |_| ()).is_some()
    }

    /// Removes a field, and returns its value.
    pub(crate) fn take(&mut self, name: &[u8]) -> Option<Value> {
        self.remove_with(name, Field::copy_value)
    }

    /// Removes a field, and returns what `look` makes of it.
    #[inline]
    fn remove_with<R>(&mut self, name: &[u8], look: impl FnOnce(Field<'_>) -> R) -> Option<R> {
        match self {
            Self::Pairs(pairs) => pairs.remove(name, look),
            Self::Timed(timed) => timed.remove(name, look),
            Self::Large(large) => large.remove(name, look),
        }
    }

    /// Gives a field another deadline, or none, if it exists.
    pub(crate) fn set_deadline(&mut self, name: &[u8], deadline_ms: Option<i64>) {
        if deadline_ms.is_some() {
            self.expect_deadlines();
        }
        match self {
            Self::Pairs(_) => {}
            Self::Timed(timed) => timed.set_deadline(name, deadline_ms),
            Self::Large(large) => large.set_deadline(name, deadline_ms),
        }
    }

    /// Upgrades the hash if so many fields are too many for a listpack.
    #[inline]
    pub(crate) fn expect_fields(&mut self, count: usize, rules: &Rules) {
        if count > rules.limits.hash_entries {
            self.upgrade(rules);
        }
    }

    /// Turns a `listpack` into a `listpackex`.
    pub(crate) fn expect_deadlines(&mut self) {
        if let Self::Pairs(pairs) = self {
            *self = Self::Timed(Timed::from(&*pairs));
        }
    }

    #[cold]
    fn upgrade(&mut self, rules: &Rules) {
        if !matches!(self, Self::Large(_)) {
            let mut large = Box::new(Large::new(rules.hasher.clone()));
            self.view().for_each(|field| {
                large.insert(field.name, field.value, field.deadline_ms.into());
            });
            *self = Self::Large(large);
        }
    }
}

impl Collection for Hash {
    const KIND: Kind = Kind::Hash;

    type View<'a> = HashView<'a>;

    #[inline]
    fn empty(scratch: Box<[u8]>) -> Self {
        Self::Pairs(small::Small(ListpackBuf::empty(scratch)))
    }

    #[inline]
    fn view(&self) -> HashView<'_> {
        match self {
            Self::Pairs(pairs) => HashView::Pairs(pairs.view()),
            Self::Timed(timed) => HashView::Timed(timed.view()),
            Self::Large(large) if large.has_hidden() => HashView::Expiring(large),
            Self::Large(large) => HashView::Large(large.table()),
        }
    }

    fn encoding(view: HashView<'_>) -> Encoding {
        match view {
            HashView::Pairs(_) => Encoding::Listpack,
            HashView::Timed(_) => Encoding::ListpackEx,
            HashView::Large(_) | HashView::Expiring(_) => Encoding::Hashtable,
        }
    }

    #[inline]
    fn should_delete_key(&self) -> bool {
        match self {
            Self::Pairs(pairs) => pairs.0.size() == 0,
            Self::Timed(timed) => timed.0.size() == 0,
            Self::Large(large) => large.is_empty(),
        }
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        match self {
            Self::Pairs(pairs) => pairs.0.heap_bytes(),
            Self::Timed(timed) => timed.0.heap_bytes(),
            Self::Large(large) => large.heap_bytes(),
        }
    }

    #[inline]
    fn packed(&self) -> Option<(Form, &[u8])> {
        let Self::Pairs(pairs) = self else { return None };
        Some((Form::Hash, pairs.0.view().as_bytes()))
    }

    #[inline]
    fn into_buffer(self) -> Box<[u8]> {
        if let Self::Pairs(pairs) = self { pairs.0.into_buffer() } else { Box::default() }
    }

    #[inline]
    fn view_packed(_: Form, bytes: &[u8]) -> HashView<'_> {
        HashView::Pairs(small::Rows(Listpack::new(bytes)))
    }

    #[inline]
    fn from_packed(_: Form, bytes: &[u8], scratch: Box<[u8]>) -> Self {
        Self::Pairs(small::Small(ListpackBuf::copy_of(bytes, scratch)))
    }

    #[inline]
    fn next_due_ms(&self) -> Option<i64> {
        match self {
            Self::Pairs(_) => None,
            Self::Timed(timed) => timed.next_due_ms(),
            Self::Large(large) => large.next_due_ms(),
        }
    }

    fn expire_some(&mut self, now_ms: i64, gone: &mut dyn FnMut(&[u8])) -> usize {
        match self {
            Self::Pairs(_) => 0,
            Self::Timed(timed) => timed.expire(now_ms, gone),
            Self::Large(large) => large.expire_some(now_ms, gone),
        }
    }

    fn hide_due(&mut self, now_ms: i64, gone: Option<&mut dyn FnMut(&[u8])>) -> usize {
        let Self::Large(large) = self else { return 0 };
        large.hide_due(now_ms);
        if !large.is_empty() {
            return 0;
        }
        if let Some(gone) = gone {
            large.table().for_each(|entry| gone(entry.key()));
        }
        large.table().len()
    }
}
