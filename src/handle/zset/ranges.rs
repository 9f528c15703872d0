//! Reading, counting, copying and removing runs of a sorted set.

use std::ops::RangeBounds;

use super::{ByteRange, Selection, ZSetRef};
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::handle::{Codec, IndexRange, Source};
use crate::keyspace::{Event, RawKey};
use crate::object::zset::{self, Scored, ZSet, ZSetView};
use crate::object::{Collection, Limits};

impl<T: Codec, S: Source> ZSetRef<'_, T, S> {
    /// Returns the members at `ranks` with their scores, lowest first. A negative rank counts from
    /// the end, and the range is clamped. Takes O(log n + k) time for k members.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a sorted set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// assert_eq!(board.range(0..2)?, [("ito".into(), 10.0), ("kim".into(), 20.0)]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZRANGE")]
    #[inline]
    pub fn range(&self, ranks: impl IndexRange) -> Result<Vec<(T::Item, f64)>> {
        self.select(Selection::ranks(ranks))
    }

    /// Like [`range`](Self::range), highest first, and with rank 0 for the highest.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a sorted set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// assert_eq!(board.rev_range(0..2)?, [("roy".into(), 30.0), ("kim".into(), 20.0)]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZREVRANGE")]
    #[inline]
    pub fn rev_range(&self, ranks: impl IndexRange) -> Result<Vec<(T::Item, f64)>> {
        self.select(Selection::ranks(ranks).rev())
    }

    /// Returns the members whose scores are in `scores`, lowest first. Takes O(log n + k) time for
    /// k members.
    ///
    /// # Errors
    ///
    /// As for [`select`](Self::select).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// assert_eq!(board.range_by_score(15.0..=20.0)?, [("kim".into(), 20.0)]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZRANGEBYSCORE")]
    pub fn range_by_score(&self, scores: impl RangeBounds<f64>) -> Result<Vec<(T::Item, f64)>> {
        self.select(Selection::scores(scores))
    }

    /// Returns the members whose bytes are in `bytes`, of a set whose scores are all equal. Takes
    /// O(log n + k) time for k members.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a sorted set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let words = store.zset("words").of::<String>();
    /// words.insert_many([("ant", 0.0), ("bat", 0.0), ("bee", 0.0), ("cow", 0.0)])?;
    /// assert_eq!(words.range_by_bytes("b".."c")?, ["bat", "bee"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZRANGEBYLEX")]
    pub fn range_by_bytes<'b>(&self, bytes: impl ByteRange<'b>) -> Result<Vec<T::Item>> {
        Ok(self.select(Selection::bytes(bytes))?.into_iter().map(|(member, _)| member).collect())
    }

    /// Returns the selected members with their scores. Takes O(log n + k) time for k members.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`], or [`Error::NotAFloat`] if a range of scores ends at NaN.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// let second_best = keyloft::Selection::scores(..).rev().skip(1).take(1);
    /// assert_eq!(board.select(second_best)?, [("kim".into(), 20.0)]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZREVRANGEBYSCORE", alias = "ZREVRANGEBYLEX")]
    #[inline]
    pub fn select(&self, selection: Selection<'_>) -> Result<Vec<(T::Item, f64)>> {
        selection.check()?;
        T::decode_scored(self.read(|set| copy_selected(set, &selection))?)
    }

    /// Returns how many members are selected. Takes O(log n) time.
    ///
    /// # Errors
    ///
    /// As for [`select`](Self::select).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// assert_eq!(board.count(keyloft::Selection::scores(15.0..))?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZCOUNT", alias = "ZLEXCOUNT")]
    pub fn count(&self, selection: Selection<'_>) -> Result<usize> {
        selection.check()?;
        self.read(|set| selection.resolve(set).len())
    }

    /// Makes `destination` a sorted set of the selected members, whatever it held, and returns its
    /// length. If none is selected, it is deleted. Takes O(log n + k log k) time for k members.
    ///
    /// # Errors
    ///
    /// As for [`select`](Self::select).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// assert_eq!(board.select_into("podium", keyloft::Selection::ranks(..2).rev())?, 2);
    /// assert!(store.zset("podium").contains("roy")?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZRANGESTORE")]
    pub fn select_into(
        &self,
        destination: impl AsRef<[u8]>,
        selection: Selection<'_>,
    ) -> Result<usize> {
        selection.check()?;
        self.derive_into(destination.as_ref(), Event::zset("zrangestore"), |set, limits| {
            let mut entries = copy_selected(set, &selection);
            if !(selection.is_by_rank() && entries.len() > limits.zset_entries) {
                zset::pass_through_listpack(&mut entries, limits);
            }
            Ok(entries)
        })
    }

    /// Removes the selected members, and returns how many. Takes O(log n + k) time for k members.
    ///
    /// # Errors
    ///
    /// As for [`select`](Self::select).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// assert_eq!(board.remove_range(keyloft::Selection::scores(..25.0))?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZREMRANGEBYRANK", alias = "ZREMRANGEBYSCORE", alias = "ZREMRANGEBYLEX")]
    #[inline]
    pub fn remove_range(&self, selection: Selection<'_>) -> Result<usize> {
        self.writing(|key| remove_range(key, &selection))
    }

    /// Replaces `destination` with the unique members that `derive` makes of this set.
    pub(in crate::handle) fn derive_into(
        &self,
        destination: &[u8],
        event: Event,
        derive: impl FnOnce(ZSetView<'_>, &Limits) -> Result<Vec<Scored>>,
    ) -> Result<usize> {
        let destination = self.source().id(destination);
        self.source().lock_keys(&[self.id(), destination], |locked| {
            let limits = locked.scope.limits()?;
            let entries =
                locked.scope.read(self.id(), |stored| derive(super::view_of(stored)?, &limits))?;
            super::store(locked, destination, entries, event)
        })
    }
}

fn copy_selected(set: ZSetView<'_>, selection: &Selection<'_>) -> Vec<Scored> {
    set.copy(selection.resolve(set), selection.reverse)
}

fn remove_range(key: &mut RawKey<'_>, selection: &Selection<'_>) -> Result<usize> {
    selection.check()?;
    let removed = key.edit(|set: &mut ZSet, edit| {
        let ranks = selection.resolve(set.view());
        if !ranks.is_empty() {
            set.remove_ranks(ranks.clone());
            edit.announce(Event::zset(selection.removal_event()));
        }
        Ok(ranks.len())
    });
    Ok(removed?.unwrap_or(0))
}
