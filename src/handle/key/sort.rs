//! Sorting the elements of a list, a set or a sorted set.

use std::ops::Range;

use smallvec::SmallVec;

use super::KeyRef;
use crate::c_string::until_nul;
use crate::error::{Error, Result};
use crate::handle::{Access, Locked, Source};
use crate::keyspace::{Event, KeyId, Shards, Slot};
use crate::kind::Kind;
use crate::object::list::List;
use crate::object::set::Set;
use crate::object::sort::{self, Pattern};
use crate::object::zset::ZSet;
use crate::object::{Collection, Encoding, Stored};
use crate::value::Value;

/// How to sort. By default all elements come, read as numbers, from the least.
///
/// A *pattern* names a value for each element. Its first `*` stands for the element, so `price:*`
/// names a string and `item:*->price` a field of a hash. `#` is the element itself.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct SortOptions<'a> {
    pub(crate) by: Option<&'a [u8]>,
    pub(crate) unsorted: bool,
    pub(crate) by_bytes: bool,
    pub(crate) descending: bool,
    pub(crate) skip: usize,
    pub(crate) take: Option<usize>,
    /// A set that is to be left unsorted is put in the order of its bytes instead.
    pub(crate) repeatable: bool,
    /// Redis: its `SORT` leaves a sorted set encoded as a skiplist, even if it then fails.
    pub(crate) upgrades_zset: bool,
    /// Redis: unless it stores the result, `ALPHA` compares only up to the first zero byte.
    pub(crate) stops_at_zero: bool,
}

impl<'a> SortOptions<'a> {
    /// Compares bytes instead of numbers.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("names").insert_many(["ola", "kim"])?;
    /// assert_eq!(store.key("names").sort(keyloft::SortOptions::default().by_bytes())?, ["kim", "ola"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ALPHA")]
    pub fn by_bytes(self) -> Self {
        Self { by_bytes: true, ..self }
    }

    /// Starts from the greatest.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("ids").insert_many([9, 10])?;
    /// assert_eq!(store.key("ids").sort(keyloft::SortOptions::default().descending())?, ["10", "9"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "DESC")]
    pub fn descending(self) -> Self {
        Self { descending: true, ..self }
    }

    /// Leaves out the first `count` elements of the result.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("ids").insert_many([3, 1, 2])?;
    /// assert_eq!(store.key("ids").sort(keyloft::SortOptions::default().skip(2))?, ["3"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LIMIT")]
    pub fn skip(self, count: usize) -> Self {
        Self { skip: count, ..self }
    }

    /// Gives at most `count` elements, after any that are skipped.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("ids").insert_many([3, 1, 2])?;
    /// assert_eq!(store.key("ids").sort(keyloft::SortOptions::default().take(1))?, ["1"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "LIMIT")]
    pub fn take(self, count: usize) -> Self {
        Self { take: Some(count), ..self }
    }

    /// Compares the values that `pattern` names, instead of the elements. A missing one counts as
    /// 0, or as less than any bytes. A pattern with no `*` leaves the elements in their own order.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("cart").insert_many(["jam", "tea"])?;
    /// store.set_many([("price:jam", 4), ("price:tea", 3)])?;
    /// assert_eq!(store.key("cart").sort(keyloft::SortOptions::default().by("price:*"))?, ["tea", "jam"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BY")]
    pub fn by(self, pattern: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        let pattern = pattern.as_ref();
        let unsorted = self.unsorted || !Pattern::new(pattern).names_keys();
        Self { by: Some(pattern), unsorted, ..self }
    }

    /// The positions to give, among `len`.
    fn window(&self, len: usize) -> Range<usize> {
        self.skip.min(len)..self.skip.saturating_add(self.take.unwrap_or(len)).min(len)
    }
}

impl<S: Source> KeyRef<'_, S> {
    /// Returns the elements of a list, set or sorted set, in order. An absent key has none. Takes
    /// O(n + m log m) time, for n elements and a result of m.
    ///
    /// A pattern may name any key, so a call that has one holds every lock.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds another type, [`Error::NotAFloat`] if what is to be
    /// compared as a number is not one, and [`Error::KeyNotLocked`] for a pattern in a scope that
    /// did not come from [`with_all_locked`](crate::Store::with_all_locked).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("sizes").insert_many(["10", "9.5", "-1"])?;
    /// assert_eq!(store.key("sizes").sort(keyloft::SortOptions::default())?, ["-1", "9.5", "10"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SORT", alias = "SORT_RO")]
    pub fn sort(&self, options: SortOptions<'_>) -> Result<Vec<Value>> {
        self.sort_then(options, &[], &[], |_, elements| Ok(elements))
    }

    /// Like [`sort`](KeyRef::sort), and gives for each element in turn what each of `patterns`
    /// names. That is `None` if it is absent or of another type.
    ///
    /// # Errors
    ///
    /// As for [`sort`](KeyRef::sort).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("online").insert_many([2, 1])?;
    /// store.hash("user:1").insert("name", "Mina")?;
    /// let names = store.key("online").sort_and_get(Default::default(), ["user:*->name"])?;
    /// assert_eq!(names, [Some("Mina".into()), None]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SORT", alias = "SORT_RO")]
    pub fn sort_and_get(
        &self,
        options: SortOptions<'_>,
        patterns: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<Option<Value>>> {
        with_patterns(patterns, |patterns| {
            self.sort_then(options, patterns, &[], |locked, elements| {
                fetch(locked, &elements, patterns)
            })
        })
    }

    /// Like [`sort`](KeyRef::sort), and makes `destination` a list of the result, or deletes it if
    /// that is empty. Returns the length.
    ///
    /// # Errors
    ///
    /// As for [`sort`](KeyRef::sort).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("ids").insert_many([10, 9])?;
    /// assert_eq!(store.key("ids").sort_into("sorted", Default::default())?, 2);
    /// assert_eq!(store.list("sorted").range(..)?, ["9", "10"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SORT")]
    pub fn sort_into(
        &self,
        destination: impl AsRef<[u8]>,
        options: SortOptions<'_>,
    ) -> Result<usize> {
        self.sort_and_get_into(destination, options, ["#"])
    }

    /// Like [`sort_into`](KeyRef::sort_into), for the result of
    /// [`sort_and_get`](KeyRef::sort_and_get). What is missing is stored as an empty element.
    ///
    /// # Errors
    ///
    /// As for [`sort`](KeyRef::sort).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("online").insert_many([2, 1])?;
    /// store.string("name:1").set("Mina")?;
    /// store.key("online").sort_and_get_into("names", Default::default(), ["name:*"])?;
    /// assert_eq!(store.list("names").range(..)?, ["Mina", ""]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SORT")]
    pub fn sort_and_get_into(
        &self,
        destination: impl AsRef<[u8]>,
        options: SortOptions<'_>,
        patterns: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        let target = self.source().id(destination.as_ref());
        let options = SortOptions { repeatable: true, ..options };
        with_patterns(patterns, |patterns| {
            self.sort_then(options, patterns, &[target], |locked, elements| {
                let values = fetch(locked, &elements, patterns)?;
                let elements = values.iter().map(|value| value.as_deref().unwrap_or_default());
                locked.open_key(target, |slot| {
                    let list = List::from_elements(elements, slot.rules().limits.list);
                    slot.store(list, Event::list("sortstore"))
                })?;
                Ok(values.len())
            })
        })
    }

    /// Sorts, and keeps holding `others` and all that the patterns may name for `finish`.
    fn sort_then<R>(
        &self,
        options: SortOptions<'_>,
        patterns: &[Pattern<'_>],
        others: &[KeyId<'_>],
        finish: impl FnOnce(&Locked<'_>, Vec<Value>) -> Result<R>,
    ) -> Result<R> {
        let work = |locked: &Locked<'_>| finish(locked, sorted(locked, self.id(), options)?);
        if (options.by.is_some() && !options.unsorted) || patterns.iter().any(Pattern::names_keys) {
            return self.source().lock_shards(Shards::ALL, work);
        }
        let keys: SmallVec<[_; 2]> = others.iter().copied().chain([self.id()]).collect();
        self.source().lock_keys(&keys, work)
    }
}

fn with_patterns<R>(
    texts: impl IntoIterator<Item: AsRef<[u8]>>,
    then: impl FnOnce(&[Pattern<'_>]) -> R,
) -> R {
    let texts: SmallVec<[_; 4]> = texts.into_iter().collect();
    then(&texts.iter().map(|text| Pattern::new(text.as_ref())).collect::<SmallVec<[_; 4]>>())
}

fn sorted(locked: &Locked<'_>, key: KeyId<'_>, mut options: SortOptions<'_>) -> Result<Vec<Value>> {
    if options.upgrades_zset {
        locked.open_key(key, upgrade_zset)?;
    }
    let elements = locked.read_key(key, |stored| {
        let Some(stored) = stored else { return Ok(Vec::new()) };
        if options.unsorted && options.repeatable && stored.kind() == Kind::Set {
            options = SortOptions { by: None, unsorted: false, by_bytes: true, ..options };
        }
        if options.unsorted {
            in_own_order(stored, &options)
        } else {
            in_own_order(stored, &SortOptions::default())
        }
    })?;
    if options.unsorted {
        return Ok(elements);
    }
    let weights = options.by.map(|by| fetch(locked, &elements, &[Pattern::new(by)])).transpose()?;
    let weight = |index: usize| match &weights {
        Some(weights) => weights[index].as_deref(),
        None => Some(&*elements[index]),
    };
    let (window, descending) = (options.window(elements.len()), options.descending);
    if options.by_bytes {
        let visible = |bytes| if options.stops_at_zero { until_nul(bytes) } else { bytes };
        let weight = |index| weight(index).map(visible);
        Ok(sort::by_bytes(&elements, weight, window, descending))
    } else {
        sort::by_number(&elements, weight, window, descending)
    }
}

/// Redis: sorting turns a sorted set into a skiplist. A store with no room for that leaves it.
fn upgrade_zset(slot: &mut Slot<'_>) -> Result<()> {
    /// About what a skiplist takes more than a listpack: in all, and for each member.
    const OVERHEAD: (usize, usize) = (512, 36);

    if let Ok(Some(zset)) = slot.view::<ZSet>()
        && ZSet::encoding(zset) == Encoding::Listpack
        && let growth = OVERHEAD.0 + OVERHEAD.1 * zset.len()
        && slot.admit(growth).is_ok()
    {
        slot.edit(|zset: &mut ZSet, edit| {
            zset.upgrade(edit.rules);
            Ok(())
        })?;
    }
    Ok(())
}

/// Copies the elements that `options` give if nothing is compared.
fn in_own_order(stored: Stored<'_>, options: &SortOptions<'_>) -> Result<Vec<Value>> {
    let ranks = |len: usize| match options.window(len) {
        window if options.descending => len - window.end..len - window.start,
        window => window,
    };
    let mut elements = match stored.kind() {
        // Redis: a set has no order to reverse.
        Kind::Set => {
            let mut members = stored.view::<Set>()?.members();
            let window = options.window(members.len());
            members.truncate(window.end);
            members.drain(..window.start);
            return Ok(members);
        }
        Kind::ZSet => {
            let zset = stored.view::<ZSet>()?;
            zset.iter::<false>(ranks(zset.len())).map(|(member, _)| member.into()).collect()
        }
        _ => stored.view::<List>().map(|list| list.range(ranks(list.len())))?,
    };
    if options.descending {
        elements.reverse();
    }
    Ok(elements)
}

/// Looks up what each pattern names, for each element in turn.
fn fetch(
    locked: &Locked<'_>,
    elements: &[Value],
    patterns: &[Pattern<'_>],
) -> Result<Vec<Option<Value>>> {
    let (mut values, mut key) = (Vec::new(), Vec::new());
    for element in elements {
        for pattern in patterns {
            let found = match *pattern {
                Pattern::Element => Ok(Some(element.clone())),
                Pattern::Nothing => Ok(None),
                Pattern::Key { before, after, field } => {
                    key.clear();
                    [before, element, after].iter().for_each(|part| key.extend_from_slice(part));
                    field.map_or_else(
                        || locked.string(&key).get(),
                        |field| locked.hash(&key).get(field),
                    )
                }
            };
            values.push(if let Err(Error::WrongType { .. }) = found { None } else { found? });
        }
    }
    Ok(values)
}
