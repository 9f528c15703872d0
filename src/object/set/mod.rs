//! A set: an intset or a listpack while it is small, and a table beyond.
//!
//! An intset ascends and a listpack keeps the order of insertion. Removals never downgrade a set,
//! unless they pop most of it at once.

mod algebra;

use std::mem;

pub(crate) use self::algebra::{Operation, intersection_len};
use super::{Collection, Encoding, Form, Limits, Rules, sample};
use crate::encoding::intset::{Intset, IntsetBuf};
use crate::encoding::listpack::{Listpack, ListpackBuf};
use crate::encoding::rng::Rng;
use crate::encoding::table::{Entry, Meta, Table};
use crate::error::Result;
use crate::kind::Kind;
use crate::number;
use crate::value::Value;

type Members = Table<()>;

#[derive(Clone)]
pub(crate) enum Set {
    Integers(IntsetBuf),
    Packed(ListpackBuf<1>),
    Table(Box<Members>),
}

#[derive(Clone, Copy)]
pub(crate) enum SetView<'a> {
    Integers(Intset<'a>),
    Packed(Listpack<'a, 1>),
    Table(&'a Members),
}

/// A member as its set holds it, so that integers are not printed only to be parsed again.
#[derive(Clone, Copy)]
enum Member<'a> {
    Integer(i64),
    Text(&'a [u8]),
}

impl Member<'_> {
    #[inline]
    fn integer(self) -> Option<i64> {
        match self {
            Self::Integer(integer) => Some(integer),
            Self::Text(text) => number::parse_i64(text),
        }
    }

    #[inline]
    fn with_text<R>(self, read: impl FnOnce(&[u8]) -> R) -> R {
        let mut digits;
        read(match self {
            Self::Integer(integer) => {
                digits = itoa::Buffer::new();
                digits.format(integer).as_bytes()
            }
            Self::Text(text) => text,
        })
    }

    #[inline]
    fn to_value(self) -> Value {
        self.with_text(Value::copy_from)
    }
}

/// An absent key's set.
impl Default for SetView<'_> {
    fn default() -> Self {
        Self::Integers(Intset::new(&[]))
    }
}

impl<'a> SetView<'a> {
    #[inline]
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Integers(integers) => integers.len(),
            Self::Packed(pack) => pack.len(),
            Self::Table(table) => table.len(),
        }
    }

    pub(crate) fn contains(self, member: &[u8]) -> bool {
        self.contains_inlined(member)
    }

    #[inline(always)]
    pub(crate) fn contains_inlined(self, member: &[u8]) -> bool {
        match self {
            Self::Integers(integers) => {
                number::parse_i64(member).is_some_and(|integer| integers.search(integer).is_ok())
            }
            Self::Packed(pack) => pack.find(member).is_some(),
            Self::Table(table) => table.get(member).is_some(),
        }
    }

    /// Visits the members in order, until `visit` returns `false`.
    #[inline]
    fn walk(self, mut visit: impl FnMut(Member<'a>) -> bool) {
        _ = match self {
            Self::Integers(integers) => integers.iter().all(|n| visit(Member::Integer(n))),
            Self::Packed(pack) => pack.iter().all(|text| visit(Member::Text(text))),
            Self::Table(table) => table.iter().all(|entry| visit(Member::Text(entry.key()))),
        };
    }

    #[inline]
    fn each(self, mut visit: impl FnMut(Member<'a>)) {
        self.walk(|member| {
            visit(member);
            true
        });
    }

    #[inline]
    pub(crate) fn for_each(self, mut visit: impl FnMut(&[u8])) {
        self.each(|member| member.with_text(&mut visit));
    }

    pub(crate) fn members(self) -> Vec<Value> {
        let mut members = Vec::with_capacity(self.len());
        match self {
            Self::Integers(integers) => members.extend(integers.iter().map(Value::from)),
            Self::Packed(pack) => pack.iter().copy_into(&mut members),
            Self::Table(table) => {
                table.copy_into(&mut members, Entry::copy_key);
            }
        }
        members
    }

    /// The member at `index` of a small set.
    fn nth(self, index: usize) -> Option<Value> {
        match self {
            Self::Integers(integers) => Some(integers.get(index).into()),
            Self::Packed(pack) => pack.iter_from(index).next_value(),
            Self::Table(_) => None,
        }
    }

    #[inline]
    fn random_index(self, rng: &mut Rng) -> Option<usize> {
        (self.len() > 0).then(|| rng.below(self.len()))
    }

    pub(crate) fn random(self, rng: &mut Rng) -> Option<Value> {
        match self {
            Self::Table(table) => table.random(rng).map(|(_, entry)| entry.copy_key()),
            _ => self.nth(self.random_index(rng)?),
        }
    }

    /// Picks `count` different members, or all if there are fewer.
    pub(crate) fn random_many(self, count: usize, rng: &mut Rng) -> Vec<Value> {
        match self {
            _ if count >= self.len() => self.members(),
            Self::Table(table) => {
                sample::distinct(table, count, rng).into_iter().map(Entry::copy_key).collect()
            }
            _ => {
                let indexes = sample::among(0..self.len(), self.len(), count, rng);
                let mut picks = Vec::with_capacity(count);
                picks.extend(indexes.filter_map(|index| self.nth(index)));
                picks
            }
        }
    }

    /// Picks `count` times over, unless the set is empty or the result would be too large.
    pub(crate) fn random_with_repeats(
        self,
        count: usize,
        rng: &mut Rng,
        limits: &Limits,
    ) -> Result<Vec<Value>> {
        let count = if self.len() == 0 { 0 } else { count };
        sample::repeating(limits, count, || self.random(rng), |member| member.len())
    }

    /// Returns about `count` members from `cursor` on, and the next cursor or else 0.
    ///
    /// A small set is returned whole, whatever the cursor.
    pub(crate) fn scan(self, cursor: u64, count: usize) -> (Vec<Value>, u64) {
        let Self::Table(table) = self else { return (self.members(), 0) };
        let mut members = Vec::with_capacity(count.saturating_mul(2).min(table.len()));
        let next = table.scan(cursor as u32, count, |entry| members.push(entry.copy_key()));
        (members, next.map_or(0, u64::from))
    }
}

impl Set {
    /// The smallest encoding of `members`, which all differ.
    pub(crate) fn from_distinct(members: &[Value], rules: &Rules) -> Self {
        let limits = &rules.limits;
        if members.len() <= limits.intset_entries
            && let Some(integers) = members.iter().map(|text| number::parse_i64(text)).collect()
        {
            return Self::Integers(integers);
        }
        if members.iter().all(|member| fits_listpack(members.len(), member.len(), limits)) {
            return Self::Packed(members.iter().map(Value::as_bytes).collect());
        }
        let mut table = Members::new(rules.hasher.clone());
        members.iter().for_each(|member| add_new(&mut table, member));
        Self::Table(Box::new(table))
    }

    /// Adds `members`, and returns how many were new.
    #[inline(always)]
    pub(crate) fn insert_many(&mut self, members: &[&[u8]], rules: &Rules) -> usize {
        if !matches!(self, Self::Table(_)) {
            self.expect(members, rules);
        }
        let mut added = 0;
        for member in members {
            added += usize::from(self.insert(Member::Text(member), rules));
        }
        added
    }

    /// Redis: the number of members in one call picks the encoding, even if they are repeats.
    #[inline]
    fn expect(&mut self, members: &[&[u8]], rules: &Rules) {
        let (count, limits) = (members.len(), &rules.limits);
        if self.should_delete_key()
            && let Self::Integers(integers) = self
            && let Some(first) = members.first()
            && (count > limits.intset_entries || number::parse_i64(first).is_none())
        {
            *self = Self::Packed(ListpackBuf::empty(mem::take(integers).into_buffer()));
        }
        match self {
            Self::Integers(_) if count > limits.intset_entries => self.upgrade(rules),
            Self::Packed(_) if count > limits.set_entries => self.upgrade(rules),
            _ => {}
        }
    }

    #[inline]
    fn insert(&mut self, member: Member<'_>, rules: &Rules) -> bool {
        match self {
            Self::Table(table) => member.with_text(|text| add(table, text)),
            _ => self.insert_into_small(member, rules),
        }
    }

    #[inline(never)]
    fn insert_into_small(&mut self, member: Member<'_>, rules: &Rules) -> bool {
        let limits = &rules.limits;
        if let Self::Integers(integers) = self {
            if let Some(integer) = member.integer() {
                let is_new = integers.insert(integer);
                if is_new && integers.view().len() > limits.intset_entries {
                    self.upgrade(rules);
                }
                return is_new;
            }
            let (len, old) = (integers.view().len(), self.view().members());
            if old.iter().all(|digits| fits_listpack(len + 1, digits.len(), limits)) {
                *self = Self::Packed(old.iter().map(Value::as_bytes).collect());
            }
        }
        member.with_text(|text| {
            match self {
                Self::Packed(pack) if pack.view().find(text).is_some() => return false,
                Self::Packed(pack) if fits_listpack(pack.view().len() + 1, text.len(), limits) => {
                    pack.push([text]);
                }
                _ => {
                    let mut table = self.to_table(rules);
                    add_new(&mut table, text);
                    *self = Self::Table(table);
                }
            }
            true
        })
    }

    #[cold]
    fn upgrade(&mut self, rules: &Rules) {
        *self = Self::Table(self.to_table(rules));
    }

    #[cold]
    fn to_table(&self, rules: &Rules) -> Box<Members> {
        let mut table = Box::new(Members::new(rules.hasher.clone()));
        self.view().for_each(|member| add_new(&mut table, member));
        table
    }

    /// Returns whether `member` was there.
    pub(crate) fn remove(&mut self, member: &[u8]) -> bool {
        match self {
            Self::Integers(integers) => {
                let index = number::parse_i64(member).and_then(|n| integers.view().search(n).ok());
                index.map(|index| integers.remove(index)).is_some()
            }
            Self::Packed(pack) => pack.remove_row(member, |_, _| ()).is_some(),
            Self::Table(table) => {
                let hash = table.hash(member);
                let Some((at, entry)) = table.find(hash, member) else { return false };
                table.remove_found(at, hash, entry.header());
                true
            }
        }
    }

    /// Removes the member at `index` of a small set.
    fn remove_nth(&mut self, index: usize) {
        match self {
            Self::Integers(integers) => integers.remove(index),
            Self::Packed(pack) => pack.remove(index..index + 1),
            Self::Table(_) => {}
        }
    }

    pub(crate) fn pop(&mut self, rng: &mut Rng) -> Option<Value> {
        if let Self::Table(table) = self {
            let (at, member) = table.random(rng).map(|(at, entry)| (at, entry.copy_key()))?;
            table.remove(at, table.hash(&member));
            return Some(member);
        }
        let index = self.view().random_index(rng)?;
        let member = self.view().nth(index);
        self.remove_nth(index);
        member
    }

    pub(crate) fn pop_many(&mut self, count: usize, rng: &mut Rng, rules: &Rules) -> Vec<Value> {
        let staying = self.view().len().saturating_sub(count);
        // Redis: a table that loses five sixths at once is rebuilt, so it may become a listpack.
        if staying == 0 || (matches!(self, Self::Table(_)) && staying <= count / 5) {
            let mut rest = Self::Packed(ListpackBuf::default());
            for member in (0..staying).map_while(|_| self.pop(rng)) {
                rest.insert(Member::Text(&member), rules);
            }
            return mem::replace(self, rest).view().members();
        }
        (0..count).map(|_| self.pop(rng).unwrap_or_default()).collect()
    }
}

fn fits_listpack(len: usize, member_len: usize, limits: &Limits) -> bool {
    len <= limits.set_entries && member_len <= limits.set_value_bytes.min(MAX_PACKED_MEMBER)
}

/// Whatever the limits say, since every edit of a listpack moves all that follows it.
const MAX_PACKED_MEMBER: usize = 1 << 30;

/// Returns whether `member` is new.
fn add(table: &mut Members, member: &[u8]) -> bool {
    let hash = table.hash(member);
    let is_new = table.find(hash, member).is_none();
    if is_new {
        table.insert_inline(hash, member, Meta::default(), &[]);
    }
    is_new
}

fn add_new(table: &mut Members, member: &[u8]) {
    table.insert_inline(table.hash(member), member, Meta::default(), &[]);
}

impl Collection for Set {
    const KIND: Kind = Kind::Set;

    type View<'a> = SetView<'a>;

    #[inline]
    fn empty(scratch: Box<[u8]>) -> Self {
        Self::Integers(IntsetBuf::copy_of(&[], scratch))
    }

    #[inline]
    fn view(&self) -> SetView<'_> {
        match self {
            Self::Integers(integers) => SetView::Integers(integers.view()),
            Self::Packed(pack) => SetView::Packed(pack.view()),
            Self::Table(table) => SetView::Table(table),
        }
    }

    fn encoding(view: SetView<'_>) -> Encoding {
        match view {
            SetView::Integers(_) => Encoding::Intset,
            SetView::Packed(_) => Encoding::Listpack,
            SetView::Table(_) => Encoding::Hashtable,
        }
    }

    #[inline]
    fn should_delete_key(&self) -> bool {
        match self {
            Self::Packed(pack) => pack.size() == 0,
            _ => self.view().len() == 0,
        }
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        match self {
            Self::Integers(integers) => integers.heap_bytes(),
            Self::Packed(pack) => pack.heap_bytes(),
            Self::Table(table) => size_of::<Members>() + table.heap_bytes(),
        }
    }

    #[inline]
    fn packed(&self) -> Option<(Form, &[u8])> {
        match self {
            Self::Integers(integers) => Some((Form::Intset, integers.as_bytes())),
            Self::Packed(pack) => Some((Form::Set, pack.view().as_bytes())),
            Self::Table(_) => None,
        }
    }

    #[inline]
    fn into_buffer(self) -> Box<[u8]> {
        match self {
            Self::Integers(integers) => integers.into_buffer(),
            Self::Packed(pack) => pack.into_buffer(),
            Self::Table(_) => Box::default(),
        }
    }

    #[inline]
    fn view_packed(form: Form, bytes: &[u8]) -> SetView<'_> {
        match form {
            Form::Intset => SetView::Integers(Intset::new(bytes)),
            _ => SetView::Packed(Listpack::new(bytes)),
        }
    }

    #[inline]
    fn from_packed(form: Form, bytes: &[u8], scratch: Box<[u8]>) -> Self {
        match form {
            Form::Intset => Self::Integers(IntsetBuf::copy_of(bytes, scratch)),
            _ => Self::Packed(ListpackBuf::copy_of(bytes, scratch)),
        }
    }
}
