//! Waiting for a list to have an element, on a thread or in a future.

use std::time::Duration;

use super::ListRef;
use super::ends::{Popped, decode_popped, move_one, pop_first};
use crate::end::End;
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::handle::blocking::Attempt;
use crate::handle::codec::decode_found;
use crate::handle::{Codec, Locked};
use crate::keyspace::{OwnedKey, Shards, Terms};
use crate::kind::Kind;
use crate::value::Value;

/// These wait for at most `timeout`, by the store's clock or in real time, or with `None` for
/// ever. Those who wait on one key are served in the order in which they came.
///
/// The futures run on any executor, and start to wait when first polled. One that is dropped after
/// it was served gives its elements back, in their order and with the key's deadline.
impl<T: Codec> ListRef<'_, T> {
    /// Removes and returns the first element, and blocks the thread until there is one. Returns
    /// `None` after `timeout`.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list. [`Error::Decode`] carries
    /// whatever was removed but could not be decoded.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let jobs = store.list("jobs").into_owned();
    /// let worker = std::thread::spawn(move || jobs.blocking_pop_front(None));
    /// store.list("jobs").push_back("resize")?;
    /// assert_eq!(worker.join().unwrap()?.unwrap(), "resize");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BLPOP")]
    pub fn blocking_pop_front(
        &self,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<T::Item>> {
        self.blocking_pop(End::Front, timeout.into())
    }

    /// Removes and returns the last element, and blocks the thread until there is one. Returns
    /// `None` after `timeout`.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list. [`Error::Decode`] carries
    /// whatever was removed but could not be decoded.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// let timeout = std::time::Duration::from_millis(1);
    /// assert_eq!(store.list("jobs").blocking_pop_back(timeout)?, None);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BRPOP")]
    pub fn blocking_pop_back(
        &self,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<T::Item>> {
        self.blocking_pop(End::Back, timeout.into())
    }

    /// Like [`blocking_pop_front`](ListRef::blocking_pop_front), as a future. Dropping it loses
    /// nothing: an element that it had been handed goes back.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list. [`Error::Decode`] carries
    /// whatever was removed but could not be decoded.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
    /// let jobs = store.list("jobs");
    /// jobs.push_back("resize")?;
    /// assert_eq!(jobs.pop_front_async(None).await?.unwrap(), "resize");
    /// # Ok::<(), keyloft::Error>(()) })?;
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BLPOP")]
    pub async fn pop_front_async(
        &self,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<T::Item>> {
        self.pop_async(End::Front, timeout.into()).await
    }

    /// Like [`blocking_pop_back`](ListRef::blocking_pop_back), as a future. Dropping it loses
    /// nothing: an element that it had been handed goes back.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a list. [`Error::Decode`] carries
    /// whatever was removed but could not be decoded.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
    /// let timeout = std::time::Duration::from_millis(1);
    /// assert_eq!(store.list("jobs").pop_back_async(timeout).await?, None);
    /// # Ok::<(), keyloft::Error>(()) })?;
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BRPOP")]
    pub async fn pop_back_async(
        &self,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<T::Item>> {
        self.pop_async(End::Back, timeout.into()).await
    }

    /// Like [`pop_any`](ListRef::pop_any), and blocks the thread until one of the lists exists.
    /// Returns `None` after `timeout`.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the first key that exists holds something other than a list.
    /// [`Error::Decode`] carries whatever was removed but could not be decoded.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// store.list("later").push_back("mail")?;
    /// let urgent = store.list("urgent");
    /// let (key, jobs) = urgent.blocking_pop_any(["later"], keyloft::End::Front, 1, None)?.unwrap();
    /// assert!(key == "later" && jobs == ["mail"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BLMPOP", alias = "BLPOP", alias = "BRPOP")]
    pub fn blocking_pop_any(
        &self,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
        end: End,
        count: usize,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<(Value, Vec<T::Item>)>> {
        let (terms, attempt) = popping(self.keys(others), end, count);
        decode_popped::<T>(self.source().block(terms, timeout.into(), attempt)?)
    }

    /// Like [`blocking_pop_any`](ListRef::blocking_pop_any), as a future. Dropping it loses
    /// nothing: elements that it had been handed go back.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the first key that exists holds something other than a list.
    /// [`Error::Decode`] carries whatever was removed but could not be decoded.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
    /// store.list("later").push_back("mail")?;
    /// let urgent = store.list("urgent");
    /// let popped = urgent.pop_any_async(["later"], keyloft::End::Front, 1, None).await?;
    /// assert_eq!(popped.unwrap().0, "later");
    /// # Ok::<(), keyloft::Error>(()) })?;
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BLMPOP", alias = "BLPOP", alias = "BRPOP")]
    pub async fn pop_any_async(
        &self,
        others: impl IntoIterator<Item: AsRef<[u8]>>,
        end: End,
        count: usize,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<(Value, Vec<T::Item>)>> {
        decode_popped::<T>(self.wait_to_pop(self.keys(others), end, count, timeout.into()).await?)
    }

    /// Like [`move_to`](ListRef::move_to), and blocks the thread until there is an element to
    /// move. Returns `None` after `timeout`.
    ///
    /// # Errors
    ///
    /// As for [`move_to`](ListRef::move_to).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// use keyloft::End;
    ///
    /// store.list("jobs").push_back("resize")?;
    /// store.list("jobs").blocking_move_to("working", End::Front, End::Back, None)?;
    /// assert_eq!(store.list("working").range(..)?, ["resize"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BLMOVE", alias = "BRPOPLPUSH")]
    pub fn blocking_move_to(
        &self,
        destination: impl AsRef<[u8]>,
        from: End,
        to: End,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<T::Item>> {
        let (terms, attempt) = moving(self.keys([destination]), from, to);
        decode_found::<T>(self.source().block(terms, timeout.into(), attempt)?)
    }

    /// Like [`blocking_move_to`](ListRef::blocking_move_to), as a future. If it is dropped after
    /// the move was made, the element moves back, unless someone has taken it from `destination`.
    ///
    /// # Errors
    ///
    /// As for [`move_to`](ListRef::move_to).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
    /// use keyloft::End;
    ///
    /// let jobs = store.list("jobs");
    /// jobs.push_back("resize")?;
    /// let job = jobs.move_to_async("working", End::Front, End::Back, None).await?;
    /// assert_eq!(job.unwrap(), "resize");
    /// # Ok::<(), keyloft::Error>(()) })?;
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "BLMOVE", alias = "BRPOPLPUSH")]
    pub async fn move_to_async(
        &self,
        destination: impl AsRef<[u8]>,
        from: End,
        to: End,
        timeout: impl Into<Option<Duration>>,
    ) -> Result<Option<T::Item>> {
        let (terms, attempt) = moving(self.keys([destination]), from, to);
        let moved = self.source().block_async(terms, timeout.into(), attempt);
        decode_found::<T>(moved.await?)
    }

    fn blocking_pop(&self, end: End, timeout: Option<Duration>) -> Result<Option<T::Item>> {
        // A busy queue has an element, and then there is no waiter to set up.
        if let Some(element) = self.pop_value(end)? {
            return T::decode(element).map(Some);
        }
        let (terms, attempt) = popping(vec![self.id().to_owned()], end, 1);
        decode_only::<T>(self.source().block(terms, timeout, attempt)?)
    }

    async fn pop_async(&self, end: End, timeout: Option<Duration>) -> Result<Option<T::Item>> {
        if let Some(element) = self.pop_value(end)? {
            return T::decode(element).map(Some);
        }
        decode_only::<T>(self.wait_to_pop(vec![self.id().to_owned()], end, 1, timeout).await?)
    }

    async fn wait_to_pop(
        &self,
        keys: Vec<OwnedKey>,
        end: End,
        count: usize,
        timeout: Option<Duration>,
    ) -> Result<Option<Popped>> {
        let (terms, attempt) = popping(keys, end, count);
        self.source().block_async(terms, timeout, attempt).await
    }
}

fn popping(keys: Vec<OwnedKey>, end: End, count: usize) -> (Terms, impl Attempt<Popped>) {
    let terms = Terms::new(Kind::List, keys.iter().map(OwnedKey::id));
    (terms, move |locked: &Locked<'_>| pop_first(locked, keys.iter().map(OwnedKey::id), end, count))
}

/// `keys` are the source and the destination.
fn moving(keys: Vec<OwnedKey>, from: End, to: End) -> (Terms, impl Attempt<Value>) {
    let terms = Terms::new(Kind::List, [keys[0].id()]).touching(Shards::of([keys[1].id()]));
    (terms, move |locked: &Locked<'_>| move_one(locked, [keys[0].id(), keys[1].id()], from, to))
}

fn decode_only<T: Codec>(popped: Option<Popped>) -> Result<Option<T::Item>> {
    decode_found::<T>(popped.and_then(|(_, mut elements)| elements.pop()))
}
