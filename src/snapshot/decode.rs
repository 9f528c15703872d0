//! Reading one value, in any of the types that Redis and Valkey write.
//!
//! A collection is rebuilt by the store's own limits, whatever its encoding was.

use smallvec::SmallVec;

use super::format::{Version, kind};
use super::packed::Packing;
use super::reader::Reader;
use super::{Outcome, Problem, stream};
use crate::encoding::table::MAX_INLINE;
use crate::end::End;
use crate::handle::Bytes;
use crate::number;
use crate::object::hash::{Hash, MAX_DEADLINE_MS};
use crate::object::list::List;
use crate::object::set::Set;
use crate::object::zset::ZSet;
use crate::object::{Collection, Form, Object, Owned, Rules, Variant};

/// The whole value has been read when this is returned.
pub(super) const EMPTY: Problem = Problem::Corrupt("a collection is empty");
const TWICE: Problem = Problem::Corrupt("a field or member occurs twice");
const BAD_SCORE: Problem = Problem::Corrupt("a score is not a number");
const BAD_DEADLINE: Problem = Problem::Corrupt("a field's deadline is out of range");

/// A collection of up to so many is read onto the stack, and built in one go.
const FEW: usize = 8;
/// How many elements of a list are pushed at a time.
const LIST_BATCH: usize = 64;
/// The two sorts of node in a list of listpacks.
const PLAIN_NODE: u64 = 1;
const PACKED_NODE: u64 = 2;

/// A value that has been read.
pub(super) enum Decoded<'a> {
    String(Bytes<'a>),
    Collection(Owned),
}

impl Decoded<'_> {
    pub(super) fn into_owned(self) -> Owned {
        match self {
            Self::String(string) if string.len() > MAX_INLINE => {
                Owned::Spilled(Object::Shared(string[..].into()))
            }
            Self::String(string) => Owned::Inline(Form::String, string[..].into()),
            Self::Collection(value) => value,
        }
    }
}

/// Where a hash that is not packed has each field's deadline.
#[derive(Clone, Copy, PartialEq)]
enum Deadlines {
    None,
    /// A number, in which 0 is none and 1 is `first_ms`.
    Before {
        first_ms: i64,
    },
    /// A time, or -1.
    After,
}

/// All that reading a value depends on.
pub(super) struct Decoder {
    pub(super) rules: Rules,
    pub(super) version: Version,
    pub(super) now_ms: i64,
}

impl Decoder {
    /// Returns `None` for a hash whose fields have all expired.
    #[inline(always)]
    pub(super) fn value<'a>(
        &self,
        kind: u8,
        reader: &mut Reader<'a>,
    ) -> Outcome<Option<Decoded<'a>>> {
        match kind {
            kind::STRING => Ok(Some(Decoded::String(reader.string()?))),
            _ => Ok(self.collection(kind, reader)?.map(Decoded::Collection)),
        }
    }

    fn collection(&self, kind: u8, reader: &mut Reader<'_>) -> Outcome<Option<Owned>> {
        Ok(Some(match kind {
            _ if !self.version.has_kind(kind) => return Err(Problem::UnknownType(kind)),
            kind::HASH => return self.plain_hash(Deadlines::None, reader),
            kind::VALKEY_TIMED_HASH if self.version.is_valkey() => {
                return self.plain_hash(Deadlines::After, reader);
            }
            kind::OLD_TIMED_HASH => {
                return self.plain_hash(Deadlines::Before { first_ms: 1 }, reader);
            }
            kind::TIMED_HASH => {
                return self.plain_hash(Deadlines::Before { first_ms: reader.time()? }, reader);
            }
            kind::HASH_ZIPMAP => return self.packed_hash(Packing::Zipmap, reader),
            kind::HASH_ZIPLIST => return self.packed_hash(Packing::Ziplist, reader),
            kind::HASH_LISTPACK => return self.packed_hash(Packing::Listpack, reader),
            kind::OLD_TIMED_HASH_LISTPACK => return self.timed_hash(reader),
            kind::TIMED_HASH_LISTPACK => {
                let _earliest_ms = reader.time()?;
                return self.timed_hash(reader);
            }
            kind::LIST | kind::LIST_ZIPLIST | kind::LIST_OF_ZIPLISTS | kind::LIST_OF_LISTPACKS => {
                self.list(kind, reader)?
            }
            kind::SET => self.plain_set(reader)?,
            kind::INTSET => self.packed_set(Packing::Intset, reader)?,
            kind::SET_LISTPACK => self.packed_set(Packing::Listpack, reader)?,
            kind::ZSET | kind::ZSET_OF_TEXT => self.plain_zset(kind, reader)?,
            kind::ZSET_ZIPLIST => self.packed_zset(Packing::Ziplist, reader)?,
            kind::ZSET_LISTPACK => self.packed_zset(Packing::Listpack, reader)?,
            kind::STREAM
            | kind::STREAM_WITH_COUNTS
            | kind::STREAM_WITH_ACTIVITY
            | kind::STREAM_WITH_PRODUCERS
            | kind::STREAM_WITH_RELEASES => {
                Owned::collection(stream::read(self.now_ms, kind, reader)?)
            }
            kind::MODULE | kind::OLD_MODULE => {
                return Err(Problem::Unsupported("a module's value"));
            }
            kind::ARRAY => return Err(Problem::Unsupported("an array")),
            _ => return Err(Problem::UnknownType(kind)),
        }))
    }

    fn list(&self, kind: u8, reader: &mut Reader<'_>) -> Outcome<Owned> {
        let mut list = List::empty(Box::default());
        let mut push = |elements: &[Bytes<'_>]| {
            list.push(End::Back, &slices(elements), self.rules.limits.list);
        };
        let count = if kind == kind::LIST_ZIPLIST { 1 } else { reader.count()? };
        if kind == kind::LIST {
            for start in (0..count).step_by(LIST_BATCH) {
                push(&strings(reader, LIST_BATCH.min(count - start))?);
            }
            return finish(list);
        }
        for _ in 0..count {
            let node = if kind == kind::LIST_OF_LISTPACKS { Some(reader.number()?) } else { None };
            let string = reader.string()?;
            match node {
                None => push(&Packing::Ziplist.unpack(&string)?),
                Some(PACKED_NODE) => push(&Packing::Listpack.unpack(&string)?),
                Some(PLAIN_NODE) => push(&[string]),
                Some(_) => return Err(Problem::Corrupt("a list's node has no known form")),
            }
        }
        finish(list)
    }

    fn plain_set(&self, reader: &mut Reader<'_>) -> Outcome<Owned> {
        let count = reader.count()?;
        // Only a set that may be a listpack has to be looked through before it is built.
        let first = strings(reader, count.min(self.rules.limits.set_entries))?;
        let is_intset = first.iter().all(|member| number::parse_i64(member).is_some());
        let is_short = |member: &Bytes<'_>| member.len() <= self.rules.limits.set_value_bytes;
        if !is_intset && first.len() == count && first.iter().all(is_short) {
            ensure_distinct(&first, |member| member)?;
            return finish(Set::Packed(first.iter().map(|member| &**member).collect()));
        }
        let rest = (first.len()..count).map(|_| reader.string());
        self.set(is_intset, first.into_iter().map(Ok).chain(rest))
    }

    fn packed_set(&self, packing: Packing, reader: &mut Reader<'_>) -> Outcome<Owned> {
        let packed = reader.string()?;
        self.set(matches!(packing, Packing::Intset), packing.unpack(&packed)?.into_iter().map(Ok))
    }

    fn set<'a>(
        &self,
        as_intset: bool,
        members: impl Iterator<Item = Outcome<Bytes<'a>>>,
    ) -> Outcome<Owned> {
        let mut set =
            Set::from_packed(if as_intset { Form::Intset } else { Form::Set }, &[], Box::default());
        for member in members {
            if set.insert_many(&[&member?], &self.rules) == 0 {
                return Err(TWICE);
            }
        }
        finish(set)
    }

    fn plain_zset(&self, kind: u8, reader: &mut Reader<'_>) -> Outcome<Owned> {
        let mut entries = SmallVec::<[_; FEW]>::new();
        for _ in 0..reader.count()? {
            let member = reader.string()?;
            let score = match kind {
                kind::ZSET => f64::from_le_bytes(reader.array()?),
                _ => match reader.byte()? {
                    253 => f64::NAN,
                    254 => f64::INFINITY,
                    255 => f64::NEG_INFINITY,
                    len => score(reader.bytes(len.into())?)?,
                },
            };
            entries.push((member, score));
        }
        let entries = entries.iter().map(|(member, score)| (&**member, *score)).collect();
        finish(ZSet::from_unique(checked_scores(entries)?, &self.rules))
    }

    fn packed_zset(&self, packing: Packing, reader: &mut Reader<'_>) -> Outcome<Owned> {
        let packed = reader.string()?;
        let elements = packing.unpack(&packed)?;
        let entries = rows(&elements)?.iter().map(|[member, text]| Ok((&**member, score(text)?)));
        let entries = checked_scores(entries.collect::<Outcome<_>>()?)?;
        finish(ZSet::from_listpack(entries, &self.rules))
    }

    fn plain_hash(&self, deadlines: Deadlines, reader: &mut Reader<'_>) -> Outcome<Option<Owned>> {
        let count = reader.count()?;
        if deadlines == Deadlines::None && count <= FEW {
            return self.hash_of(&strings(reader, 2 * count)?);
        }
        let (mut hash, mut spare) = (self.empty_hash(count)?, (None, None));
        for _ in 0..count {
            let mut deadline_ms = None;
            if let Deadlines::Before { first_ms } = deadlines
                && let Some(later_ms) = reader.number()?.checked_sub(1)
            {
                deadline_ms = Some(first_ms.checked_add_unsigned(later_ms).ok_or(BAD_DEADLINE)?);
            }
            let (name, value) = (reader.slice(&mut spare.0)?, reader.slice(&mut spare.1)?);
            if deadlines == Deadlines::After {
                deadline_ms = Some(reader.time()?).filter(|&ms| ms != -1);
            }
            self.add_field(&mut hash, name, value, deadline_ms)?;
        }
        Ok(finish(hash).ok())
    }

    fn packed_hash(&self, packing: Packing, reader: &mut Reader<'_>) -> Outcome<Option<Owned>> {
        let packed = reader.string()?;
        self.hash_of(&packing.unpack(&packed)?)
    }

    /// A hash of names and values by turns.
    fn hash_of(&self, elements: &[Bytes<'_>]) -> Outcome<Option<Owned>> {
        let pairs = rows(elements)?;
        if pairs.len() <= FEW
            && let Some(hash) = Hash::small(&slices(elements), &self.rules)
        {
            ensure_distinct(pairs, |[name, _]| name)?;
            return finish(hash).map(Some);
        }
        let mut hash = self.empty_hash(pairs.len())?;
        for [name, value] in pairs {
            self.add_field(&mut hash, name, value, None)?;
        }
        finish(hash).map(Some)
    }

    fn timed_hash(&self, reader: &mut Reader<'_>) -> Outcome<Option<Owned>> {
        let packed = reader.string()?;
        let elements = Packing::Listpack.unpack(&packed)?;
        let mut hash = self.empty_hash(elements.len() / 3)?;
        hash.expect_deadlines();
        let (timed, lasting): (Vec<_>, Vec<_>) =
            rows(&elements)?.iter().partition(|[_, _, deadline]| **deadline != *b"0");
        // A field goes in front of the others with its deadline, so this keeps their order.
        for [name, value, deadline] in timed.into_iter().rev().chain(lasting) {
            let deadline_ms = number::parse_i64(deadline).ok_or(BAD_DEADLINE)?;
            self.add_field(&mut hash, name, value, Some(deadline_ms).filter(|&ms| ms != 0))?;
        }
        Ok(finish(hash).ok())
    }

    fn empty_hash(&self, count: usize) -> Outcome<Hash> {
        let mut hash = Hash::empty(Box::default());
        hash.expect_fields(count, &self.rules);
        if count == 0 { Err(EMPTY) } else { Ok(hash) }
    }

    /// Adds a field, unless it has expired.
    #[inline]
    fn add_field(
        &self,
        hash: &mut Hash,
        name: &[u8],
        value: &[u8],
        deadline_ms: Option<i64>,
    ) -> Outcome {
        match deadline_ms {
            Some(..0) => Err(BAD_DEADLINE),
            Some(ms) if ms > MAX_DEADLINE_MS => {
                Err(Problem::Unsupported("a field with a deadline after the year 4199"))
            }
            Some(ms) if ms <= self.now_ms => Ok(()),
            _ if hash.insert(name, value, deadline_ms.into(), &self.rules) => Ok(()),
            _ => Err(TWICE),
        }
    }
}

fn finish(collection: impl Variant) -> Outcome<Owned> {
    if collection.should_delete_key() { Err(EMPTY) } else { Ok(Owned::collection(collection)) }
}

#[inline]
fn strings<'a>(reader: &mut Reader<'a>, count: usize) -> Outcome<SmallVec<[Bytes<'a>; 2 * FEW]>> {
    let mut strings = SmallVec::new();
    for _ in 0..count {
        strings.push(reader.string()?);
    }
    Ok(strings)
}

#[inline]
fn slices<'a>(elements: &'a [Bytes<'_>]) -> SmallVec<[&'a [u8]; 2 * FEW]> {
    elements.iter().map(|element| &**element).collect()
}

fn checked_scores(entries: Vec<(&[u8], f64)>) -> Outcome<Vec<(&[u8], f64)>> {
    if entries.iter().any(|(_, score)| score.is_nan()) {
        return Err(BAD_SCORE);
    }
    ensure_distinct(&entries, |(member, _)| member).map(|()| entries)
}

/// Fails if two of the `items` have one name.
fn ensure_distinct<T>(items: &[T], name: impl Fn(&T) -> &[u8]) -> Outcome {
    let are_distinct = if items.len() <= FEW {
        (1..items.len()).all(|at| items[..at].iter().all(|other| name(other) != name(&items[at])))
    } else {
        let mut seen = ahash::AHashSet::with_capacity(items.len());
        items.iter().all(|item| seen.insert(name(item)))
    };
    if are_distinct { Ok(()) } else { Err(TWICE) }
}

/// The elements of a packed sequence, `N` at a time.
fn rows<T, const N: usize>(elements: &[T]) -> Outcome<&[[T; N]]> {
    match elements.as_chunks() {
        (rows, []) => Ok(rows),
        _ => Err(Problem::Corrupt("a field or member has no value")),
    }
}

fn score(text: &[u8]) -> Outcome<f64> {
    str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or(BAD_SCORE)
}
