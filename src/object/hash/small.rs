//! A small hash: a listpack with one row of elements for each field.
//!
//! A row is a name and a value, and in a [`Timed`] hash also a deadline: eight bytes, or none.

use super::Field;
use crate::encoding::listpack::{Iter, Listpack, ListpackBuf};
use crate::object::NewDeadline;

/// Rows of `WIDTH` elements, to read.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a, const WIDTH: usize>(pub(super) Listpack<'a, WIDTH>);

/// Rows of `WIDTH` elements, to edit.
#[derive(Clone)]
pub(crate) struct Small<const WIDTH: usize>(pub(super) ListpackBuf<WIDTH>);

/// Fields without deadlines, in insertion order.
pub(super) type Pairs = Small<2>;

/// Fields in order of deadline, with those that have none last.
pub(super) type Timed = Small<3>;

impl<'a, const WIDTH: usize> Rows<'a, WIDTH> {
    #[inline]
    pub(super) fn len(self) -> usize {
        self.0.len() / WIDTH
    }

    /// The field, and the index of its first element.
    #[inline(always)]
    pub(super) fn find(self, name: &'a [u8]) -> Option<(usize, Field<'a>)> {
        let (index, mut rest) = self.0.find(name)?;
        Some((index, Self::finish_row(name, &mut rest)?))
    }

    /// The fields from the one at position `row` on.
    #[inline]
    pub(super) fn iter_from(self, row: usize) -> impl Iterator<Item = Field<'a>> {
        let mut rest = self.0.iter_from(row * WIDTH);
        std::iter::from_fn(move || Self::finish_row(rest.next()?, &mut rest))
    }

    /// Adds what `copy` makes of each field to `all`.
    #[inline]
    pub(super) fn copy_into<R>(self, all: &mut Vec<R>, copy: impl Fn(Field<'a>) -> R) {
        let mut rest = self.0.iter();
        all.extend((0..self.len()).map(move |_| {
            let name = rest.next().unwrap_or_default();
            copy(Self::finish_row(name, &mut rest).expect("a row is whole"))
        }));
    }

    #[inline]
    fn finish_row(name: &'a [u8], rest: &mut Iter<'a>) -> Option<Field<'a>> {
        let value = rest.next()?;
        let deadline = if WIDTH > 2 { rest.next()?.first_chunk() } else { None };
        let deadline_ms = deadline.copied().map(i64::from_le_bytes);
        Some(Field { name, value, shared: None, deadline_ms })
    }
}

impl<const WIDTH: usize> Small<WIDTH> {
    #[inline]
    pub(super) fn view(&self) -> Rows<'_, WIDTH> {
        Rows(self.0.view())
    }

    pub(super) fn remove<R>(
        &mut self,
        name: &[u8],
        look: impl FnOnce(Field<'_>) -> R,
    ) -> Option<R> {
        self.0.remove_row(name, |name, mut rest| {
            Rows::<WIDTH>::finish_row(name, &mut rest).map(look)
        })?
    }
}

impl From<&Pairs> for Timed {
    fn from(pairs: &Pairs) -> Self {
        Self(pairs.view().iter_from(0).flat_map(|field| [field.name, field.value, &[]]).collect())
    }
}

impl Timed {
    pub(super) fn insert(&mut self, name: &[u8], value: &[u8], deadline: NewDeadline) -> bool {
        let found = self.view().find(name).map(|(index, field)| (index, field.deadline_ms));
        match (found, deadline) {
            (Some((index, _)), NewDeadline::Keep) | (Some((index, None)), NewDeadline::Never) => {
                self.0.replace(index + 1, value);
            }
            _ => {
                if let Some((index, _)) = found {
                    self.0.remove(index..index + 3);
                }
                self.place(name, value, deadline.applied_to(None));
            }
        }
        found.is_none()
    }

    pub(super) fn set_deadline(&mut self, name: &[u8], deadline_ms: Option<i64>) {
        if let Some(value) = self.remove(name, Field::copy_value) {
            self.place(name, &value, deadline_ms);
        }
    }

    /// Adds a field that is absent.
    fn place(&mut self, name: &[u8], value: &[u8], deadline_ms: Option<i64>) {
        let Some(deadline_ms) = deadline_ms else { return self.0.push([name, value, &[]]) };
        // Redis: a field goes in front of the others with the same deadline.
        let row = self.count_before(deadline_ms);
        self.0.insert(row * 3, [name, value, &deadline_ms.to_le_bytes()]);
    }

    /// How many fields have a deadline before `limit_ms`.
    fn count_before(&self, limit_ms: i64) -> usize {
        let (mut low, mut high) = (0, self.view().len());
        while low < high {
            let middle = low.midpoint(high);
            if self.deadline_at(middle).is_some_and(|deadline_ms| deadline_ms < limit_ms) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    #[inline]
    fn deadline_at(&self, row: usize) -> Option<i64> {
        self.view().iter_from(row).next()?.deadline_ms
    }

    pub(super) fn next_due_ms(&self) -> Option<i64> {
        self.deadline_at(0)
    }

    /// Removes all the fields that are due, and returns how many went.
    pub(super) fn expire(&mut self, now_ms: i64, gone: &mut dyn FnMut(&[u8])) -> usize {
        let due = self.count_before(now_ms.saturating_add(1));
        self.view().iter_from(0).take(due).for_each(|field| gone(field.name));
        self.0.remove(0..due * 3);
        due
    }
}
