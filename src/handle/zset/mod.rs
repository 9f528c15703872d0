//! [`ZSetRef`]: a sorted set, and what it does with single members.

mod algebra;
pub(crate) mod pop;
mod put_back;
mod ranges;
pub(crate) mod selection;
mod walk;

use smallvec::SmallVec;

pub(crate) use self::pop::{pop_first_scored, pop_scored_undoably};
pub use self::selection::{ByteRange, Selection};
use super::codec::with_encoded;
use super::define::typed_handle;
use super::{Codec, Encode, Locked, Source};
use crate::error::{Error, Result};
use crate::keyspace::{Edit, Event, KeyId, RawKey, ReadKey};
use crate::object::Stored;
use crate::object::zset::{Outcome, ScoreIf, Scored, Update, Upserted, ZSet, ZSetView};

/// About what a member costs beyond its own bytes.
const MEMBER_OVERHEAD: usize = 36;

typed_handle! {
    /// A handle on a sorted set: unique members, each with a score.
    ///
    /// Members are in order of score, and of bytes among equal scores. A member's *rank* is its
    /// index in that order. A score is any `f64` but NaN. An absent key reads as an empty set, and
    /// removing the last member deletes the key.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert("mina", 12.5)?;
    /// board.insert("ola", 13.0)?;
    /// assert_eq!(board.incr_by("mina", 1.0)?, 13.5);
    /// assert_eq!(board.rev_rank("mina")?, Some(0));
    /// assert_eq!(board.rev_range(..1)?, [("mina".into(), 13.5)]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    ZSetRef, zset, "the sorted set"
}

impl<T: Codec, S: Source> ZSetRef<'_, T, S> {
    /// Returns the number of members. Takes O(1) time.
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
    /// assert_eq!(board.len()?, 3);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZCARD")]
    #[inline]
    pub fn len(&self) -> Result<usize> {
        self.read(|set| set.len())
    }

    /// Returns whether there are no members, which is when the key is absent. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a sorted set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert!(store.zset("board").is_empty()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// Returns whether `member` is in the set. Takes O(1) time.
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
    /// assert!(board.contains("kim")?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[inline]
    pub fn contains(&self, member: impl Encode<T>) -> Result<bool> {
        Ok(self.score(member)?.is_some())
    }

    /// Returns the member's score, or `None` if it is absent. Takes O(1) time.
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
    /// assert_eq!(board.score("kim")?, Some(20.0));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZSCORE")]
    #[inline]
    pub fn score(&self, member: impl Encode<T>) -> Result<Option<f64>> {
        let member = &*member.encode()?;
        self.reading(|key| score(key, member))
    }

    /// Returns each member's score, or `None` for one that is absent. Takes O(1) time for each.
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
    /// assert_eq!(board.score_many(["kim", "eve"])?, [Some(20.0), None]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZMSCORE")]
    pub fn score_many(
        &self,
        members: impl IntoIterator<Item: Encode<T>>,
    ) -> Result<Vec<Option<f64>>> {
        with_encoded(members, |members| self.score_each(members, |score| score))
    }

    pub(crate) fn score_each<R>(
        &self,
        members: &[&[u8]],
        shape: impl Fn(Option<f64>) -> R,
    ) -> Result<Vec<R>> {
        self.read(|set| members.iter().map(|member| shape(set.score(member))).collect())
    }

    /// Returns the member's rank, from 0 for the lowest score, or `None` if it is absent. Takes
    /// O(log n) time.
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
    /// assert_eq!(board.rank("roy")?, Some(2));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZRANK")]
    #[inline]
    pub fn rank(&self, member: impl Encode<T>) -> Result<Option<usize>> {
        Ok(self.rank_and_score(member)?.map(|(rank, _)| rank))
    }

    /// Like [`rank`](Self::rank), from 0 for the highest score.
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
    /// assert_eq!(board.rev_rank("roy")?, Some(0));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZREVRANK")]
    #[inline]
    pub fn rev_rank(&self, member: impl Encode<T>) -> Result<Option<usize>> {
        Ok(self.rev_rank_and_score(member)?.map(|(rank, _)| rank))
    }

    /// Returns the member's [`rank`](Self::rank) and its score, in one step.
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
    /// assert_eq!(board.rank_and_score("roy")?, Some((2, 30.0)));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "WITHSCORE")]
    #[inline]
    pub fn rank_and_score(&self, member: impl Encode<T>) -> Result<Option<(usize, f64)>> {
        let member = &*member.encode()?;
        self.reading(|key| rank(key, member))
    }

    /// Returns the member's [`rev_rank`](Self::rev_rank) and its score, in one step.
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
    /// assert_eq!(board.rev_rank_and_score("roy")?, Some((0, 30.0)));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[inline]
    pub fn rev_rank_and_score(&self, member: impl Encode<T>) -> Result<Option<(usize, f64)>> {
        let member = member.encode()?;
        self.read(|set| set.rank(&member).map(|(rank, score)| (set.len() - 1 - rank, score)))
    }

    /// Adds the member, or changes its score, and returns whether it is new. Takes O(log n) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`], [`Error::NotAFloat`] for NaN, or [`Error::TooLarge`].
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert!(store.zset("board").insert("mina", 12.5)?);
    /// assert!(!store.zset("board").insert("mina", 14.0)?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZADD")]
    #[inline]
    pub fn insert(&self, member: impl Encode<T>, score: f64) -> Result<bool> {
        Ok(self.insert_if(member, score, ScoreIf::Always)?.added == 1)
    }

    /// Like [`insert`](Self::insert), if `condition` holds. Returns what changed.
    ///
    /// # Errors
    ///
    /// As for [`insert`](Self::insert).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// let personal_best = keyloft::ScoreIf::Greater;
    /// assert_eq!(board.insert_if("kim", 15.0, personal_best)?.updated, 0);
    /// assert_eq!(board.insert_if("kim", 25.0, personal_best)?.updated, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[inline]
    pub fn insert_if(
        &self,
        member: impl Encode<T>,
        score: f64,
        condition: ScoreIf,
    ) -> Result<Upserted> {
        let mut upserted = Upserted::default();
        upserted.count(self.update(&member.encode()?, Update::Set(score), condition)?);
        Ok(upserted)
    }

    /// Inserts every member at once, and returns how many are new. Of a member that comes twice,
    /// the last score counts. Takes O(log n) time for each.
    ///
    /// # Errors
    ///
    /// As for [`insert`](Self::insert). If one is refused, none is inserted.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert_eq!(store.zset("board").insert_many([("ito", 10.0), ("kim", 20.0)])?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn insert_many<M: Encode<T>>(
        &self,
        entries: impl IntoIterator<Item = (M, f64)>,
    ) -> Result<usize> {
        Ok(self.insert_many_if(entries, ScoreIf::Always)?.added)
    }

    /// Like [`insert_many`](Self::insert_many), for the members where `condition` holds. Returns
    /// what changed.
    ///
    /// # Errors
    ///
    /// As for [`insert_many`](Self::insert_many).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// let entries = [("kim", 21.0), ("eve", 5.0)];
    /// assert_eq!(board.insert_many_if(entries, keyloft::ScoreIf::Present)?.changed(), 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn insert_many_if<M: Encode<T>>(
        &self,
        entries: impl IntoIterator<Item = (M, f64)>,
        condition: ScoreIf,
    ) -> Result<Upserted> {
        let mut scores = SmallVec::<[f64; 8]>::new();
        let members = entries.into_iter().map(|(member, score)| {
            scores.push(score);
            member
        });
        let members: SmallVec<[M; 8]> = members.collect();
        with_encoded(members, |members| self.set_scores(members, &scores, condition))
    }

    /// Adds `amount` to the member's score, and returns the sum. An absent member starts at 0.
    /// Takes O(log n) time.
    ///
    /// # Errors
    ///
    /// As for [`insert`](Self::insert), or [`Error::NotFinite`] for opposite infinities.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// assert_eq!(board.incr_by("kim", 2.5)?, 22.5);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZINCRBY")]
    #[inline]
    pub fn incr_by(&self, member: impl Encode<T>, amount: f64) -> Result<f64> {
        let score = self.incr_by_if(member, amount, ScoreIf::Always)?;
        Ok(score.expect("there is no condition to fail"))
    }

    /// Like [`incr_by`](Self::incr_by), if `condition` holds. Returns `None` if it does not.
    ///
    /// # Errors
    ///
    /// As for [`incr_by`](Self::incr_by).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let board = store.zset("board");
    /// board.insert_many([("ito", 10.0), ("kim", 20.0), ("roy", 30.0)])?;
    /// assert_eq!(board.incr_by_if("eve", 1.0, keyloft::ScoreIf::Present)?, None);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[inline]
    pub fn incr_by_if(
        &self,
        member: impl Encode<T>,
        amount: f64,
        condition: ScoreIf,
    ) -> Result<Option<f64>> {
        Ok(self.update(&member.encode()?, Update::Add(amount), condition)?.score())
    }

    /// Removes the member, and returns whether it was there. Takes O(log n) time.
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
    /// assert!(board.remove("kim")?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "ZREM")]
    #[inline]
    pub fn remove(&self, member: impl Encode<T>) -> Result<bool> {
        Ok(self.remove_members(&[&member.encode()?])? == 1)
    }

    /// Removes the members at once, and returns how many were there. Takes O(log n) time for each.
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
    /// assert_eq!(board.remove_many(["kim", "eve"])?, 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn remove_many(&self, members: impl IntoIterator<Item: Encode<T>>) -> Result<usize> {
        with_encoded(members, |members| self.remove_members(members))
    }
}

impl<T, S: Source> ZSetRef<'_, T, S> {
    #[inline]
    pub(super) fn read<R>(&self, read: impl FnOnce(ZSetView<'_>) -> R) -> Result<R> {
        self.lookup(move |stored| Ok(read(view_of(stored)?)))
    }

    #[inline]
    fn update(&self, member: &[u8], update: Update, condition: ScoreIf) -> Result<Outcome> {
        self.writing(|key| self::update(key, member, update, condition))
    }

    fn set_scores(
        &self,
        members: &[&[u8]],
        scores: &[f64],
        condition: ScoreIf,
    ) -> Result<Upserted> {
        self.writing(|key| set_scores(key, members, scores, condition))
    }

    #[inline]
    fn remove_members(&self, members: &[&[u8]]) -> Result<usize> {
        match members {
            [member] => self.writing(|key| remove_one(key, member)),
            _ => self.writing(|key| remove_many(key, members)),
        }
    }
}

/// An absent key reads as an empty set.
#[inline(always)]
fn view_of(stored: Option<Stored<'_>>) -> Result<ZSetView<'_>> {
    match stored {
        Some(stored) => stored.view::<ZSet>(),
        None => Ok(ZSetView::default()),
    }
}

/// Replaces a key with a set of these unique members, and returns how many they are.
fn store(locked: &Locked<'_>, key: KeyId<'_>, entries: Vec<Scored>, event: Event) -> Result<usize> {
    let len = entries.len();
    locked.scope.open(key, |slot| slot.store(ZSet::from_unique(entries, slot.rules()), event))?;
    Ok(len)
}

#[inline]
fn check_score(score: f64) -> Result<()> {
    if score.is_nan() { Err(Error::NotAFloat) } else { Ok(()) }
}

fn score(key: &mut ReadKey<'_>, member: &[u8]) -> Result<Option<f64>> {
    key.read_inlined(|stored| Ok(view_of(stored)?.score_inlined(member)))
}

fn rank(key: &mut ReadKey<'_>, member: &[u8]) -> Result<Option<(usize, f64)>> {
    key.read_inlined(|stored| Ok(view_of(stored)?.rank(member)))
}

fn update(
    key: &mut RawKey<'_>,
    member: &[u8],
    update: Update,
    condition: ScoreIf,
) -> Result<Outcome> {
    let (score, event) = match update {
        Update::Set(score) => (score, "zadd"),
        Update::Add(amount) => (amount, "zincr"),
    };
    check_score(score)?;
    key.write_to_inlined(member.len() + MEMBER_OVERHEAD, |set: &mut ZSet, edit| {
        edit.rules.limits.check_len(member.len())?;
        let outcome = set.update(member, update, condition, edit.rules)?;
        if outcome.is_change() {
            edit.announce(Event::zset(event));
        }
        Ok(outcome)
    })
}

fn set_scores(
    key: &mut RawKey<'_>,
    members: &[&[u8]],
    scores: &[f64],
    condition: ScoreIf,
) -> Result<Upserted> {
    scores.iter().copied().try_for_each(check_score)?;
    let growth = members.iter().map(|member| member.len() + MEMBER_OVERHEAD).sum();
    key.write_to(growth, |set: &mut ZSet, edit| {
        members.iter().try_for_each(|member| edit.rules.limits.check_len(member.len()))?;
        set.expect(members.len(), edit.rules);
        let mut upserted = Upserted::default();
        for (member, &score) in members.iter().zip(scores) {
            upserted.count(set.update(member, Update::Set(score), condition, edit.rules)?);
        }
        if upserted.changed() > 0 {
            edit.announce(Event::zset("zadd"));
        }
        Ok(upserted)
    })
}

fn remove_one(key: &mut RawKey<'_>, member: &[u8]) -> Result<usize> {
    let removed = key.edit_inlined(|set, edit| Ok(remove_all(set, edit, &[member])));
    Ok(removed?.unwrap_or(0))
}

fn remove_many(key: &mut RawKey<'_>, members: &[&[u8]]) -> Result<usize> {
    Ok(key.edit(|set, edit| Ok(remove_all(set, edit, members)))?.unwrap_or(0))
}

#[inline]
fn remove_all(set: &mut ZSet, edit: &mut Edit<'_>, members: &[&[u8]]) -> usize {
    let removed = members.iter().filter(|member| set.remove(member)).count();
    if removed > 0 {
        edit.announce(Event::zset("zrem"));
    }
    removed
}
