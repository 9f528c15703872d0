//! Intersections, unions and differences of sets.

use smallvec::SmallVec;

use super::SetRef;
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::handle::{Access, Codec, Locked, Source};
use crate::keyspace::{Event, KeyId};
use crate::kind::Kind;
use crate::object::set::{self, Operation, Set, SetView};
use crate::object::{Collection, Rules};
use crate::value::Value;

impl<T: Codec, S: Source> SetRef<'_, T, S> {
    /// Returns the members that are in this set and in all `others`. An absent key is an empty set.
    /// Takes O(K × N) time for K sets, the smallest with N members.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if a key holds something other than a set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("seen").insert_many([7, 8, 9])?;
    /// store.set("mine").insert_many([7, 9, 11])?;
    /// assert_eq!(store.set("seen").of::<u8>().intersection(["mine"])?, [7, 9]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SINTER")]
    pub fn intersection(
        &self,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<T::Item>> {
        self.combine(Operation::Intersection, others)
    }

    /// Stores the [`intersection`](SetRef::intersection) at `destination`, and returns its length.
    ///
    /// Whatever `destination` held is replaced, and its deadline removed. An empty result deletes
    /// it.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if a source holds something other than a set. [`Error::OutOfMemory`] if
    /// the store is full.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("seen").insert_many([7, 8, 9])?;
    /// store.set("mine").insert_many([7, 9, 11])?;
    /// assert_eq!(store.set("seen").intersection_into("result", ["mine"])?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SINTERSTORE")]
    pub fn intersection_into(
        &self,
        destination: impl AsRef<[u8]>,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        self.combine_into(Operation::Intersection, destination.as_ref(), others)
    }

    /// Counts the [`intersection`](SetRef::intersection) without building it, and stops at `limit`
    /// if there is one.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if a key holds something other than a set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("seen").insert_many([7, 8, 9])?;
    /// store.set("mine").insert_many([7, 9, 11])?;
    /// assert_eq!(store.set("seen").intersection_len(["mine"], None)?, 2);
    /// assert_eq!(store.set("seen").intersection_len(["mine"], 1)?, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SINTERCARD")]
    pub fn intersection_len(
        &self,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
        limit: impl Into<Option<usize>>,
    ) -> Result<usize> {
        let limit = limit.into().unwrap_or(usize::MAX);
        self.source().lock_named(&[self.id()], others, |locked, keys| {
            read_sets(locked, keys, |sets, _| set::intersection_len(sets, limit))
        })
    }

    /// Returns the members that are in this set or in any of `others`. An absent key is an empty
    /// set. Takes O(N) time for N members in all.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if a key holds something other than a set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("seen").insert_many([7, 8, 9])?;
    /// store.set("mine").insert_many([7, 9, 11])?;
    /// assert_eq!(store.set("seen").of::<u8>().union(["mine"])?, [7, 8, 9, 11]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SUNION")]
    pub fn union(&self, others: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<T::Item>> {
        self.combine(Operation::Union, others)
    }

    /// Stores the [`union`](SetRef::union) at `destination`, and returns its length.
    ///
    /// Whatever `destination` held is replaced, and its deadline removed. An empty result deletes
    /// it.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if a source holds something other than a set. [`Error::OutOfMemory`] if
    /// the store is full.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("seen").insert_many([7, 8, 9])?;
    /// store.set("mine").insert_many([7, 9, 11])?;
    /// assert_eq!(store.set("seen").union_into("result", ["mine"])?, 4);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SUNIONSTORE")]
    pub fn union_into(
        &self,
        destination: impl AsRef<[u8]>,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        self.combine_into(Operation::Union, destination.as_ref(), others)
    }

    /// Returns the members that are in this set and in none of `others`. An absent key is an empty
    /// set. Takes O(N) time for N members in all, and less if this set is small.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if a key holds something other than a set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("seen").insert_many([7, 8, 9])?;
    /// store.set("mine").insert_many([7, 9, 11])?;
    /// assert_eq!(store.set("seen").of::<u8>().difference(["mine"])?, [8]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SDIFF")]
    pub fn difference(&self, others: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<T::Item>> {
        self.combine(Operation::Difference, others)
    }

    /// Stores the [`difference`](SetRef::difference) at `destination`, and returns its length.
    ///
    /// Whatever `destination` held is replaced, and its deadline removed. An empty result deletes
    /// it.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if a source holds something other than a set. [`Error::OutOfMemory`] if
    /// the store is full.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.set("seen").insert_many([7, 8, 9])?;
    /// store.set("mine").insert_many([7, 9, 11])?;
    /// assert_eq!(store.set("seen").difference_into("result", ["mine"])?, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "SDIFFSTORE")]
    pub fn difference_into(
        &self,
        destination: impl AsRef<[u8]>,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        self.combine_into(Operation::Difference, destination.as_ref(), others)
    }

    fn combine(
        &self,
        operation: Operation,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<T::Item>> {
        T::decode_all(
            self.source().lock_named(&[self.id()], others, |locked, keys| {
                combine(locked, operation, keys)
            })?,
        )
    }

    fn combine_into(
        &self,
        operation: Operation,
        destination: &[u8],
        others: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        let first = [self.source().id(destination), self.id()];
        self.source().lock_named(&first, others, |locked, keys| {
            combine_into(locked, operation, keys[0], &keys[1..])
        })
    }
}

fn combine(locked: &Locked<'_>, operation: Operation, keys: &[KeyId<'_>]) -> Result<Vec<Value>> {
    read_sets(locked, keys, |sets, rules| operation.members(sets, rules))
}

fn combine_into(
    locked: &Locked<'_>,
    operation: Operation,
    destination: KeyId<'_>,
    keys: &[KeyId<'_>],
) -> Result<usize> {
    let result = read_sets(locked, keys, |sets, rules| operation.build(sets, rules))?;
    let len = result.view().len();
    let event = Event::set(match operation {
        Operation::Intersection => "sinterstore",
        Operation::Union => "sunionstore",
        Operation::Difference => "sdiffstore",
    });
    locked.open_key(destination, |slot| slot.store(result, event))?;
    Ok(len)
}

fn read_sets<R>(
    locked: &Locked<'_>,
    keys: &[KeyId<'_>],
    read: impl FnOnce(&[SetView<'_>], &Rules) -> R,
) -> Result<R> {
    let rules = locked.scope.rules()?;
    locked.scope.read_many_of(&[Kind::Set], keys, |values| {
        let mut views = SmallVec::<[_; 4]>::new();
        for stored in values {
            views.push(match stored {
                Some(stored) => stored.view::<Set>()?,
                None => SetView::default(),
            });
        }
        Ok(read(&views, &rules))
    })
}
