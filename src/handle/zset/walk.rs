//! Visiting a sorted set's members at random, or in short steps.

use std::iter::FusedIterator;

use super::{ZSetRef, view_of};
use crate::encoding::rng::Rng;
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::handle::{Codec, Cursor, Page, ScanOptions, Source, scan};
use crate::object::Limits;
use crate::object::zset::ZSetView;

impl<T: Codec, S: Source> ZSetRef<'_, T, S> {
    /// Returns a member and its score, each with the same chance, or `None` if the key is absent.
    /// Takes O(log n) time.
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
    /// let (winner, _) = board.random()?.unwrap();
    /// assert!(board.contains(winner)?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZRANDMEMBER")]
    pub fn random(&self) -> Result<Option<(T::Item, f64)>> {
        let pick = self.pick(|set, rng, _| Ok(set.random(rng)))?;
        pick.map(|(member, score)| Ok((T::decode(member)?, score))).transpose()
    }

    /// Returns `count` different members at random, or all if there are fewer. Their order is not
    /// random. Takes O(count log n) time.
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
    /// assert_eq!(board.random_many(5)?.len(), 3);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn random_many(&self, count: usize) -> Result<Vec<(T::Item, f64)>> {
        T::decode_scored(self.pick(|set, rng, _| Ok(set.random_distinct(count, rng)))?)
    }

    /// Returns `count` independent picks, or none if the key is absent. Takes O(count log n) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`], or [`Error::TooLarge`] if the picks would pass 512 MiB, which
    /// allows at most 2²⁰ of them.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// assert_eq!(board.random_with_repeats(5)?.len(), 5);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn random_with_repeats(&self, count: usize) -> Result<Vec<(T::Item, f64)>> {
        T::decode_scored(self.pick(|set, rng, limits| set.random_with_repeats(count, rng, limits))?)
    }

    /// Iterates over the members and their scores, in no order, locking only for short steps.
    ///
    /// A member that is there throughout is returned, however the set changes meanwhile.
    ///
    /// # Errors
    ///
    /// An item is [`Error::WrongType`] if the key holds something else, and is then the last.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// let total: f64 = board.scan().map(|entry| Ok(entry?.1)).sum::<keyloft::Result<_>>()?;
    /// assert_eq!(total, 60.0);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn scan(&self) -> impl FusedIterator<Item = Result<(T::Item, f64)>> {
        scan::iterate(|cursor| self.scan_page(cursor, ScanOptions::ITERATOR))
    }

    /// Takes one step of a [`scan`](Self::scan), in time proportional to the options' count. A
    /// small set comes whole.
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
    /// use keyloft::{Cursor, ScanOptions};
    ///
    /// let page = board.scan_page(Cursor::START, ScanOptions::default().matching("k*"))?;
    /// assert_eq!((page.items, page.next), (vec![("kim".into(), 20.0)], None));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZSCAN")]
    pub fn scan_page(
        &self,
        cursor: Cursor,
        options: ScanOptions<'_>,
    ) -> Result<Page<(T::Item, f64)>> {
        let (glob, mut entries) = (options.glob(), Vec::new());
        let next = self.read(|set| {
            entries.reserve(set.len().min(16));
            set.scan(cursor.0, options.count, |member, score| {
                entries.extend(glob.matches(member).then(|| (member.into(), score)));
            })
        })?;
        Ok(Page::new(T::decode_scored(entries)?, next))
    }

    /// Reads the set with the store's random numbers.
    fn pick<R>(
        &self,
        pick: impl FnOnce(ZSetView<'_>, &mut Rng, &Limits) -> Result<R>,
    ) -> Result<R> {
        self.open(|slot| {
            let limits = slot.rules().limits;
            let (stored, rng) = slot.read_with_rng();
            pick(view_of(stored)?, rng, &limits)
        })
    }
}
