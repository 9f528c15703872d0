//! Combining a sorted set with others.

use smallvec::SmallVec;

use super::ZSetRef;
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::handle::{Codec, Locked, Source};
use crate::keyspace::{Event, KeyId};
use crate::kind::Kind;
use crate::object::Stored;
use crate::object::set::Set;
use crate::object::zset::{self, Operand, Operation, Weighting};

/// In these methods any key may also hold a plain set, whose members all score 1. An absent key
/// is an empty set. All the keys are read at one instant.
impl<T: Codec, S: Source> ZSetRef<'_, T, S> {
    /// Returns the members of this set or any of `others`, in order of their summed scores. Takes
    /// O(n log n) time for n members in all.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if a key holds neither a sorted set nor a set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// store.zset("bonus").insert("ito", 25.0)?;
    /// assert_eq!(board.union(["bonus"])?.pop(), Some(("ito".into(), 35.0)));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZUNION")]
    pub fn union(
        &self,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<(T::Item, f64)>> {
        self.union_with(others, Weighting::default())
    }

    /// Like [`union`](Self::union), with scores as `weighting` says: a [`Weighting`], or just an
    /// [`Aggregate`](crate::Aggregate).
    ///
    /// # Errors
    ///
    /// As for [`union`](Self::union); [`Error::InvalidArgument`] unless there is one weight for
    /// each set, or none; [`Error::NotAFloat`] for a weight that is NaN.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// store.zset("fouls").insert("roy", 5.0)?;
    /// let net = keyloft::Weighting::default().weights(&[1.0, -5.0]);
    /// assert_eq!(board.union_with(["fouls"], net)?[0], ("roy".into(), 5.0));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn union_with<'w>(
        &self,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
        weighting: impl Into<Weighting<'w>>,
    ) -> Result<Vec<(T::Item, f64)>> {
        self.combine(others, Operation::Union(weighting.into()))
    }

    /// Makes `destination` the [`union`](Self::union), whatever it held, and returns its length.
    /// An empty result deletes it. It may be one of the sources.
    ///
    /// # Errors
    ///
    /// As for [`union`](Self::union).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// store.zset("records").insert("eve", 99.0)?;
    /// assert_eq!(board.union_into("records", ["records"])?, 4);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZUNIONSTORE")]
    pub fn union_into(
        &self,
        destination: impl AsRef<[u8]>,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        self.union_into_with(destination, others, Weighting::default())
    }

    /// Like [`union_into`](Self::union_into), with scores as `weighting` says.
    ///
    /// # Errors
    ///
    /// As for [`union_with`](Self::union_with).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.zset("heat").insert("ito", 10.0)?;
    /// store.zset("final").insert("ito", 25.0)?;
    /// store.zset("heat").union_into_with("best", ["final"], keyloft::Aggregate::Max)?;
    /// assert_eq!(store.zset("best").score("ito")?, Some(25.0));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZUNIONSTORE")]
    pub fn union_into_with<'w>(
        &self,
        destination: impl AsRef<[u8]>,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
        weighting: impl Into<Weighting<'w>>,
    ) -> Result<usize> {
        self.combine_into(destination.as_ref(), others, Operation::Union(weighting.into()))
    }

    /// Returns the members of this set that are in all of `others`, in order of their summed
    /// scores. Takes O(1) time a set for each member of the smallest, and then sorts.
    ///
    /// # Errors
    ///
    /// As for [`union`](Self::union).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// store.zset("bonus").insert("ito", 25.0)?;
    /// assert_eq!(board.intersection(["bonus"])?, [("ito".into(), 35.0)]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZINTER")]
    pub fn intersection(
        &self,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<(T::Item, f64)>> {
        self.intersection_with(others, Weighting::default())
    }

    /// Like [`intersection`](Self::intersection), with scores as `weighting` says.
    ///
    /// # Errors
    ///
    /// As for [`union_with`](Self::union_with).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// store.zset("friends").insert("kim", 1.0)?;
    /// let only_ours = keyloft::Weighting::default().weights(&[1.0, 0.0]);
    /// assert_eq!(board.intersection_with(["friends"], only_ours)?, [("kim".into(), 20.0)]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn intersection_with<'w>(
        &self,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
        weighting: impl Into<Weighting<'w>>,
    ) -> Result<Vec<(T::Item, f64)>> {
        self.combine(others, Operation::Intersection(weighting.into()))
    }

    /// Like [`union_into`](Self::union_into), for the [`intersection`](Self::intersection).
    ///
    /// # Errors
    ///
    /// As for [`union`](Self::union).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// store.zset("friends").insert("kim", 0.0)?;
    /// assert_eq!(board.intersection_into("rivals", ["friends"])?, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZINTERSTORE")]
    pub fn intersection_into(
        &self,
        destination: impl AsRef<[u8]>,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        self.intersection_into_with(destination, others, Weighting::default())
    }

    /// Like [`intersection_into`](Self::intersection_into), with scores as `weighting` says.
    ///
    /// # Errors
    ///
    /// As for [`union_with`](Self::union_with).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.zset("heat").insert("ito", 10.0)?;
    /// store.zset("final").insert("ito", 25.0)?;
    /// store.zset("heat").intersection_into_with("best", ["final"], keyloft::Aggregate::Max)?;
    /// assert_eq!(store.zset("best").score("ito")?, Some(25.0));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZINTERSTORE")]
    pub fn intersection_into_with<'w>(
        &self,
        destination: impl AsRef<[u8]>,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
        weighting: impl Into<Weighting<'w>>,
    ) -> Result<usize> {
        self.combine_into(destination.as_ref(), others, Operation::Intersection(weighting.into()))
    }

    /// Returns the length of the [`intersection`](Self::intersection), without building it. The
    /// count stops at `limit`, if there is one.
    ///
    /// # Errors
    ///
    /// As for [`union`](Self::union).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// store.zset("friends").insert_many([("kim", 0.0), ("roy", 0.0)])?;
    /// assert_eq!(board.intersection_len(["friends"], None)?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZINTERCARD")]
    pub fn intersection_len(
        &self,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
        limit: impl Into<Option<usize>>,
    ) -> Result<usize> {
        let limit = limit.into().unwrap_or(usize::MAX);
        self.source().lock_named(&[self.id()], others, |locked, keys| {
            read(locked, keys, |operands| Ok(zset::intersection_len(operands, limit)))
        })
    }

    /// Returns the members of this set that are in none of `others`, with their scores and in
    /// order. Takes O(n) time for n members in all.
    ///
    /// # Errors
    ///
    /// As for [`union`](Self::union).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// store.zset("retired").insert_many([("ito", 0.0), ("roy", 0.0)])?;
    /// assert_eq!(board.difference(["retired"])?, [("kim".into(), 20.0)]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZDIFF")]
    pub fn difference(
        &self,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Vec<(T::Item, f64)>> {
        self.combine(others, Operation::Difference)
    }

    /// Like [`union_into`](Self::union_into), for the [`difference`](Self::difference).
    ///
    /// # Errors
    ///
    /// As for [`union`](Self::union).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// store.zset("retired").insert("ito", 0.0)?;
    /// assert_eq!(board.difference_into("active", ["retired"])?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZDIFFSTORE")]
    pub fn difference_into(
        &self,
        destination: impl AsRef<[u8]>,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<usize> {
        self.combine_into(destination.as_ref(), others, Operation::Difference)
    }

    pub(crate) fn combine(
        &self,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
        operation: Operation<'_>,
    ) -> Result<Vec<(T::Item, f64)>> {
        let mut entries = self.source().lock_named(&[self.id()], others, |locked, keys| {
            read(locked, keys, |operands| operation.apply(operands))
        })?;
        zset::sort(&mut entries);
        T::decode_scored(entries)
    }

    pub(crate) fn combine_into(
        &self,
        destination: &[u8],
        others: impl IntoIterator<Item: AsRef<[u8]>>,
        operation: Operation<'_>,
    ) -> Result<usize> {
        let event = Event::zset(match operation {
            Operation::Union(_) => "zunionstore",
            Operation::Intersection(_) => "zinterstore",
            Operation::Difference => "zdiffstore",
        });
        let first = [self.source().id(destination), self.id()];
        self.source().lock_named(&first, others, |locked, keys| {
            let entries = read(locked, &keys[1..], |operands| operation.apply(operands))?;
            super::store(locked, keys[0], entries, event)
        })
    }

    /// Fails unless the key can take part in a union, an intersection or a difference.
    #[inline]
    pub(crate) fn check_operand(&self) -> Result<()> {
        self.lookup(|stored| operand(stored).map(drop))
    }
}

fn read<R>(
    locked: &Locked<'_>,
    keys: &[KeyId<'_>],
    read: impl FnOnce(&[Operand<'_>]) -> Result<R>,
) -> Result<R> {
    locked.scope.read_many_of(&[Kind::ZSet, Kind::Set], keys, |values| {
        read(&values.iter().copied().map(operand).collect::<Result<SmallVec<[_; 4]>>>()?)
    })
}

/// An absent key is an empty set.
fn operand(stored: Option<Stored<'_>>) -> Result<Operand<'_>> {
    match stored {
        Some(stored) if stored.kind() == Kind::Set => stored.view::<Set>().map(Operand::Plain),
        _ => super::view_of(stored).map(Operand::Scored),
    }
}
