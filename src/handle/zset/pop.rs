//! Taking the lowest or the highest members of a sorted set, at once or when they come.

use std::time::Duration;

use super::ZSetRef;
use super::put_back::put_back_on_cancel;
use crate::end::End;
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::handle::blocking::Attempt;
use crate::handle::{Access, Codec, Locked, Source};
use crate::keyspace::{Edit, Event, KeyId, OwnedKey, Terms};
use crate::kind::Kind;
use crate::number;
use crate::object::Collection;
use crate::object::zset::{Scored, ZSet};
use crate::value::Value;

/// The key that was popped, and what came out of it.
pub(crate) type Popped<M> = (Value, Vec<(M, f64)>);

impl<T: Codec, S: Source> ZSetRef<'_, T, S> {
    /// Removes and returns the member with the lowest score, or `None` if the key is absent.
    /// Takes O(log n) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`], or [`Error::Decode`], whose batch has the member and its score.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// assert_eq!(board.pop_min()?, Some(("ito".into(), 10.0)));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZPOPMIN")]
    #[inline]
    pub fn pop_min(&self) -> Result<Option<(T::Item, f64)>> {
        self.pop(End::Front)
    }

    /// Like [`pop_min`](Self::pop_min), for the highest score.
    ///
    /// # Errors
    ///
    /// As for [`pop_min`](Self::pop_min).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// assert_eq!(board.pop_max()?, Some(("roy".into(), 30.0)));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZPOPMAX")]
    #[inline]
    pub fn pop_max(&self) -> Result<Option<(T::Item, f64)>> {
        self.pop(End::Back)
    }

    /// Removes and returns up to `count` members, lowest first. Takes O(log n + count) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`], or [`Error::Decode`], whose batch has every member and score in turn.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// assert_eq!(board.pop_min_many(2)?, [("ito".into(), 10.0), ("kim".into(), 20.0)]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn pop_min_many(&self, count: usize) -> Result<Vec<(T::Item, f64)>> {
        self.pop_many(End::Front, count)
    }

    /// Like [`pop_min_many`](Self::pop_min_many), highest first.
    ///
    /// # Errors
    ///
    /// As for [`pop_min_many`](Self::pop_min_many).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// assert_eq!(board.pop_max_many(2)?, [("roy".into(), 30.0), ("kim".into(), 20.0)]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn pop_max_many(&self, count: usize) -> Result<Vec<(T::Item, f64)>> {
        self.pop_many(End::Back, count)
    }

    /// Pops up to `count` members from this set or, if it is absent, from the first of `others`
    /// that is not. The front has the lowest scores. Returns the key with the members, or `None`
    /// if every key is absent.
    ///
    /// # Errors
    ///
    /// As for [`pop_min_many`](Self::pop_min_many).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.zset("routine").insert("sweep", 1.0)?;
    /// let (key, jobs) = store.zset("urgent").pop_any(["routine"], keyloft::End::Front, 5)?.unwrap();
    /// assert_eq!((key, jobs), ("routine".into(), vec![("sweep".into(), 1.0)]));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZMPOP")]
    pub fn pop_any(
        &self,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
        end: End,
        count: usize,
    ) -> Result<Option<Popped<T::Item>>> {
        let pop = |locked: &Locked<'_>, keys: &[KeyId<'_>]| {
            pop_first_scored(locked, keys.iter().copied(), end, count)
        };
        decode_popped::<T>(self.source().lock_named(&[self.id()], others, pop)?)
    }

    #[inline]
    pub(crate) fn pop(&self, end: End) -> Result<Option<(T::Item, f64)>> {
        let popped = self.edit(|set: &mut ZSet, edit| {
            edit.announce(event(end));
            Ok(set.pop(end))
        });
        let Some((member, score)) = popped? else { return Ok(None) };
        match T::decode(member.clone()) {
            Ok(item) => Ok(Some((item, score))),
            Err(error) => Err(error.with_batch(batch(&[(member, score)]))),
        }
    }

    #[inline]
    pub(crate) fn pop_many(&self, end: End, count: usize) -> Result<Vec<(T::Item, f64)>> {
        let popped = self.edit(|set, edit| Ok(take(set, edit, end, count)))?;
        decode_taken::<T>(popped.unwrap_or_default())
    }
}

impl<T: Codec> ZSetRef<'_, T> {
    /// Like [`pop_min`](Self::pop_min), but waits for a member to come. Returns `None` after
    /// `timeout`; a timeout of `None` waits for ever. Waiters are served in order of arrival.
    ///
    /// # Errors
    ///
    /// As for [`pop_min`](Self::pop_min).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let jobs = store.zset("jobs").into_owned();
    /// let worker = std::thread::spawn(move || jobs.blocking_pop_min(None));
    /// store.zset("jobs").insert("mail", 10.0)?;
    /// assert_eq!(worker.join().unwrap()?, Some(("mail".into(), 10.0)));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BZPOPMIN")]
    pub fn blocking_pop_min(
        &self,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<(T::Item, f64)>> {
        self.blocking_pop(End::Front, timeout.into())
    }

    /// Like [`blocking_pop_min`](Self::blocking_pop_min), for the highest score.
    ///
    /// # Errors
    ///
    /// As for [`pop_min`](Self::pop_min).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let timeout = std::time::Duration::from_millis(1);
    /// assert_eq!(store.zset("jobs").blocking_pop_max(timeout)?, None);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BZPOPMAX")]
    pub fn blocking_pop_max(
        &self,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<(T::Item, f64)>> {
        self.blocking_pop(End::Back, timeout.into())
    }

    /// Like [`pop_any`](Self::pop_any), but waits as [`blocking_pop_min`](Self::blocking_pop_min)
    /// does.
    ///
    /// # Errors
    ///
    /// As for [`pop_min_many`](Self::pop_min_many).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.zset("routine").insert("sweep", 1.0)?;
    /// let popped = store.zset("urgent").blocking_pop_any(["routine"], keyloft::End::Front, 5, None)?;
    /// assert_eq!(popped.unwrap().0, "routine");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BZMPOP")]
    pub fn blocking_pop_any(
        &self,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
        end: End,
        count: usize,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<Popped<T::Item>>> {
        let (terms, attempt) = popping(self.keys(others), end, count);
        decode_popped::<T>(self.source().block(terms, timeout.into(), attempt)?)
    }

    /// Like [`blocking_pop_min`](Self::blocking_pop_min), as a future for any runtime. Dropping
    /// the future loses nothing: a member that it had been given goes back, with the key's deadline.
    ///
    /// # Errors
    ///
    /// As for [`pop_min`](Self::pop_min).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// # tokio::runtime::Runtime::new().unwrap().block_on(async {
    /// assert_eq!(board.pop_min_async(None).await?, Some(("ito".into(), 10.0)));
    /// # Ok::<(), keyloft::Error>(()) })?;
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub async fn pop_min_async(
        &self,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<(T::Item, f64)>> {
        self.pop_async(End::Front, timeout.into()).await
    }

    /// Like [`pop_min_async`](Self::pop_min_async), for the highest score.
    ///
    /// # Errors
    ///
    /// As for [`pop_min`](Self::pop_min).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// # tokio::runtime::Runtime::new().unwrap().block_on(async {
    /// assert_eq!(board.pop_max_async(None).await?, Some(("roy".into(), 30.0)));
    /// # Ok::<(), keyloft::Error>(()) })?;
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub async fn pop_max_async(
        &self,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<(T::Item, f64)>> {
        self.pop_async(End::Back, timeout.into()).await
    }

    /// Like [`blocking_pop_any`](Self::blocking_pop_any), as a future that loses nothing when it
    /// is dropped.
    ///
    /// # Errors
    ///
    /// As for [`pop_min_many`](Self::pop_min_many).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// # tokio::runtime::Runtime::new().unwrap().block_on(async {
    /// let popped = board.pop_any_async(["reserves"], keyloft::End::Back, 2, None).await?;
    /// assert_eq!(popped.unwrap().1.len(), 2);
    /// # Ok::<(), keyloft::Error>(()) })?;
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub async fn pop_any_async(
        &self,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
        end: End,
        count: usize,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<Popped<T::Item>>> {
        let (terms, attempt) = popping(self.keys(others), end, count);
        decode_popped::<T>(self.source().block_async(terms, timeout.into(), attempt).await?)
    }

    // A busy queue has a member, and then these two have no waiter to set up.

    fn blocking_pop(&self, end: End, timeout: Option<Duration>) -> Result<Option<(T::Item, f64)>> {
        match self.pop(end)? {
            None => self.blocking_pop_any(NO_OTHERS, end, 1, timeout).map(only),
            found => Ok(found),
        }
    }

    async fn pop_async(
        &self,
        end: End,
        timeout: Option<Duration>,
    ) -> Result<Option<(T::Item, f64)>> {
        if let Some(found) = self.pop(end)? {
            return Ok(Some(found));
        }
        self.pop_any_async(NO_OTHERS, end, 1, timeout).await.map(only)
    }
}

const NO_OTHERS: [&str; 0] = [];

fn popping(keys: Vec<OwnedKey>, end: End, count: usize) -> (Terms, impl Attempt<Popped<Value>>) {
    let terms = Terms::new(Kind::ZSet, keys.iter().map(OwnedKey::id));
    (terms, move |locked: &Locked<'_>| {
        pop_first_scored(locked, keys.iter().map(OwnedKey::id), end, count)
    })
}

#[inline]
fn event(end: End) -> Event {
    Event::zset(if end == End::Front { "zpopmin" } else { "zpopmax" })
}

fn take(set: &mut ZSet, edit: &mut Edit<'_>, end: End, count: usize) -> Vec<Scored> {
    let len = set.view().len();
    let ranks = if end == End::Front { 0..count.min(len) } else { len.saturating_sub(count)..len };
    let entries = set.view().copy(ranks.clone(), end == End::Back);
    if !ranks.is_empty() {
        set.remove_ranks(ranks);
        edit.announce(event(end));
    }
    entries
}

pub(crate) fn pop_first_scored<'k>(
    locked: &Locked<'_>,
    keys: impl Iterator<Item = KeyId<'k>>,
    end: End,
    count: usize,
) -> Result<Option<Popped<Value>>> {
    for key in keys {
        let undoable =
            locked.scope.is_undoable().then(|| locked.scope.deadline_ms(key)).transpose()?;
        let popped = locked
            .scope
            .open(key, |slot| slot.edit(|set, edit| Ok(take(set, edit, end, count))))?;
        if let Some(entries) = popped {
            if let Some(deadline_ms) = undoable {
                put_back_on_cancel(locked.scope, key, deadline_ms, &entries);
            }
            return Ok(Some((key.name.into(), entries)));
        }
    }
    Ok(None)
}

/// Pops one member for a blocking command.
#[inline]
pub(crate) fn pop_scored_undoably(
    locked: &Locked<'_>,
    key: &[u8],
    end: End,
) -> Result<Option<Scored>> {
    if !locked.scope.is_undoable() {
        return locked.zset(key).pop(end);
    }
    pop_first_scored(locked, std::iter::once(locked.id(key)), end, 1).map(only)
}

fn batch(entries: &[Scored]) -> Vec<Value> {
    entries
        .iter()
        .flat_map(|(member, score)| [member.clone(), number::format_score(*score)])
        .collect()
}

/// Decodes members that have left the store. If one is bad, the error carries them all.
pub(crate) fn decode_taken<C: Codec>(entries: Vec<Scored>) -> Result<Vec<(C::Item, f64)>> {
    C::decode_scored(entries.clone()).map_err(|error| error.with_batch(batch(&entries)))
}

pub(crate) fn decode_popped<C: Codec>(
    popped: Option<Popped<Value>>,
) -> Result<Option<Popped<C::Item>>> {
    popped.map(|(key, entries)| Ok((key, decode_taken::<C>(entries)?))).transpose()
}

fn only<M>(popped: Option<Popped<M>>) -> Option<(M, f64)> {
    popped?.1.pop()
}
