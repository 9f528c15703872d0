//! Reading a string, and loading it once if it is missing.

use std::future;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use crate::encoding::table::MAX_INLINE;
use crate::engine::loads::{Claim, Follower, Loader, Role};
use crate::engine::nesting::{self, Dependency, LoadId};
use crate::error::{Error, Result};
use crate::handle::codec::decode_found;
use crate::handle::{Codec, Encode, Expiry, KeyRef, StringRef, string};
use crate::keyspace::{LoadOutcome, Lookup};
use crate::object::Stored;
use crate::value::Value;

/// What a loader found. An `Option` converts into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Loaded<V> {
    /// There is no such value. Nothing is stored.
    Nothing,
    /// A value to store with no deadline.
    Value(V),
    /// A value to store for so long. With a TTL of zero it is returned, but not stored.
    WithTtl(V, Duration),
}

impl<V> Loaded<V> {
    /// Stores what was `found` for `ttl`, if anything was.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    /// use keyloft::Loaded;
    ///
    /// let minute = Duration::from_secs(60);
    /// assert_eq!(Loaded::expiring(Some("Mina"), minute), Loaded::WithTtl("Mina", minute));
    /// assert_eq!(Loaded::<&str>::expiring(None, minute), Loaded::Nothing);
    /// ```
    #[must_use]
    pub fn expiring(found: Option<V>, ttl: Duration) -> Self {
        found.map_or(Self::Nothing, |value| Self::WithTtl(value, ttl))
    }
}

impl<V> From<Option<V>> for Loaded<V> {
    fn from(found: Option<V>) -> Self {
        found.map_or(Self::Nothing, Self::Value)
    }
}

impl<T: Codec> StringRef<'_, T> {
    /// Returns the value. If the key is absent, runs `load` and stores what it finds.
    ///
    /// - Of the callers that miss one key together, one runs its loader, with no lock held. The
    ///   others wait and share what it found, even if that is nothing.
    /// - If the loader fails, its caller gets its error, and those who waited get
    ///   [`Error::LoadFailed`]. The failure is not cached.
    /// - If it panics, the caller that has waited least takes over.
    /// - If the key is written or deleted during the load, by a flush or
    ///   [`remove_prefix`](crate::Store::remove_prefix) too, that wins: the loaded value is not
    ///   stored, and the waiting callers look again.
    /// - A stored value that does not decode counts as absent, and the load replaces it.
    /// - A loaded value that the store has no room for is returned, and not stored.
    /// - A loader may ask for other keys. Where waiting would deadlock, as when two loaders ask for
    ///   each other's, the inner call runs its own loader and stores nothing.
    ///
    /// # Errors
    ///
    /// The loader's, or the store's converted into the same type: [`Error::WrongType`],
    /// [`Error::LoadFailed`], the codec's for what the loader returns, and [`Error::Reentrant`] if
    /// the loader asks for its own key.
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::Duration;
    /// use keyloft::{Error, Loaded};
    /// # let cache = keyloft::Store::new();
    ///
    /// let name = cache.string("user:1:name");
    /// let from_database = || Ok::<_, Error>(Loaded::WithTtl("Mina", Duration::from_secs(60)));
    /// assert_eq!(name.get_or_insert_with(from_database)?.unwrap(), "Mina");
    /// assert_eq!(name.get_or_insert_with(|| Ok::<_, Error>(Some("unused")))?.unwrap(), "Mina");
    /// # Ok::<(), Error>(())
    /// ```
    #[doc(alias = "get_with", alias = "try_get_with", alias = "optionally_get_with")]
    #[inline]
    pub fn get_or_insert_with<V: Encode<T>, L: Into<Loaded<V>>, E: From<Error>>(
        &self,
        load: impl FnOnce() -> Result<L, E>,
    ) -> Result<Option<T::Item>, E> {
        let missed = match first_look::<T>(self, Loader::Blocking)? {
            Ok(item) => return Ok(Some(item)),
            Err(missed) => missed,
        };
        let mut call = Call::new(self, Loader::Blocking);
        let mut step = match missed {
            Some(role) => call.take_up(role)?,
            None => call.look_again::<T>()?,
        };
        loop {
            step = match step {
                Step::Done(found) => return Ok(found),
                Step::Load => break,
                Step::Wait => call.after_wait::<T>(call.follower().block())?,
            };
        }
        let loaded = nesting::within(call.id(), load);
        call.finish::<T, V, L, E>(loaded)
    }

    /// Like [`get_or_insert_with`](StringRef::get_or_insert_with), with a loader that is `async`.
    /// It works on any runtime, and shares loads with callers on plain threads.
    ///
    /// If the future that is loading is dropped, the caller that has waited least takes over. If the
    /// loader asks for its own key, the inner call runs its own loader and stores nothing.
    ///
    /// # Errors
    ///
    /// The loader's, or the store's converted into the same type.
    ///
    /// # Examples
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> keyloft::Result<()> {
    /// # let cache = keyloft::Store::new();
    /// async fn count_orders() -> keyloft::Result<Option<u64>> {
    ///     Ok(Some(12))
    /// }
    ///
    /// let orders = cache.string("orders").of::<u64>();
    /// assert_eq!(orders.get_or_insert_with_async(count_orders).await?, Some(12));
    /// # Ok(())
    /// # }
    /// ```
    pub async fn get_or_insert_with_async<V: Encode<T>, L: Into<Loaded<V>>, E: From<Error>, F>(
        &self,
        load: impl FnOnce() -> F,
    ) -> Result<Option<T::Item>, E>
    where
        F: Future<Output = Result<L, E>>,
    {
        let missed = match first_look::<T>(self, Loader::Future)? {
            Ok(item) => return Ok(Some(item)),
            Err(missed) => missed,
        };
        let mut call = Call::new(self, Loader::Future);
        let mut step = match missed {
            Some(role) => call.take_up(role)?,
            None => call.look_again::<T>()?,
        };
        loop {
            step = match step {
                Step::Done(found) => return Ok(found),
                Step::Load => break,
                Step::Wait => {
                    let outcome = future::poll_fn(|cx| call.follower().poll(cx)).await;
                    call.after_wait::<T>(outcome)?
                }
            };
        }
        let loaded = nesting::within_async(call.id(), load).await;
        call.finish::<T, V, L, E>(loaded)
    }
}

/// Returns the item, or else the call's role in loading it, or `None` if it is to look again.
#[inline(always)]
fn first_look<T: Codec>(
    key: &KeyRef<'_>,
    loader: Loader,
) -> Result<Result<T::Item, Option<Role<LoadOutcome>>>> {
    let keyspace = &key.source().keyspace;
    Ok(match keyspace.read_or_join_load(key.id(), loader)? {
        Lookup::Hit(value) => match T::decode(value) {
            Ok(item) => Ok(item),
            Err(_) => keyspace.recount_as_miss(key.id().hash).map(|()| Err(None))?,
        },
        Lookup::Miss(role) => Err(Some(role)),
        Lookup::Again => Err(None),
    })
}

/// What a call is to do next.
enum Step<I> {
    Done(Option<I>),
    Load,
    Wait,
}

/// One call with a loader. However it ends, it leaves no load without a leader.
struct Call<'a> {
    key: &'a KeyRef<'a>,
    loader: Loader,
    /// A call that loads with no claim stores nothing.
    claim: Option<Claim>,
    follower: Option<Follower<LoadOutcome>>,
    dependency: Option<Box<Dependency>>,
}

impl<'a> Call<'a> {
    #[inline]
    fn new(key: &'a KeyRef<'a>, loader: Loader) -> Self {
        Self { key, loader, claim: None, follower: None, dependency: None }
    }

    #[inline]
    fn id(&self) -> LoadId {
        let (keyspace, key) = (&self.key.source().keyspace, self.key.id());
        (Arc::as_ptr(keyspace).addr(), key.hash ^ u64::from(key.db))
    }

    #[cold]
    fn look_again<T: Codec>(&mut self) -> Result<Step<T::Item>> {
        let mut unreadable = None;
        loop {
            match self.key.source().keyspace.look_again(
                self.key.id(),
                self.loader,
                unreadable.as_ref(),
            )? {
                Lookup::Hit(value) => match T::decode(value.clone()) {
                    Ok(item) => return Ok(Step::Done(Some(item))),
                    Err(_) => unreadable = Some(value),
                },
                Lookup::Miss(role) => return self.take_up(role),
                Lookup::Again => {}
            }
        }
    }

    #[inline]
    fn take_up<I>(&mut self, role: Role<LoadOutcome>) -> Result<Step<I>> {
        match role {
            Role::Leader(claim) => self.claim = Some(claim),
            Role::Follower(follower) => self.follow(Some(follower)),
            Role::Recursive => return Err(Error::Reentrant),
        }
        if let Some(outer) = nesting::current() {
            self.nest_in(outer);
        }
        Ok(if self.claim.is_none() && self.follower.is_some() { Step::Wait } else { Step::Load })
    }

    fn follow(&mut self, follower: Option<Follower<LoadOutcome>>) {
        if let Some(earlier) = mem::replace(&mut self.follower, follower) {
            self.key.source().keyspace.leave_load(self.key.id().hash, earlier);
        }
    }

    /// Records that the `outer` load depends on this one. If that would close a cycle, it stops
    /// following instead.
    #[cold]
    fn nest_in(&mut self, outer: LoadId) {
        let dependency = match self.claim {
            Some(_) => Some(Dependency::new(outer, self.id())),
            None => Dependency::unless_cyclic(outer, self.id()),
        };
        if dependency.is_none() {
            self.follow(None);
        }
        self.dependency = dependency.map(Box::new);
    }

    fn follower(&self) -> &Follower<LoadOutcome> {
        self.follower.as_ref().expect("a call waits only as a follower")
    }

    fn after_wait<T: Codec>(&mut self, outcome: Option<LoadOutcome>) -> Result<Step<T::Item>> {
        match outcome {
            Some(LoadOutcome::Failed) => Err(Error::LoadFailed),
            // The leader may have loaded the key as another type.
            Some(LoadOutcome::Loaded(found)) => match decode_found::<T>(found) {
                Ok(found) => Ok(Step::Done(found)),
                Err(_) => self.look_again::<T>(),
            },
            None => self.look_again::<T>(),
        }
    }

    /// Stores what was loaded, and returns what the caller is to get.
    #[inline]
    fn finish<T: Codec, V: Encode<T>, L: Into<Loaded<V>>, E: From<Error>>(
        mut self,
        loaded: Result<L, E>,
    ) -> Result<Option<T::Item>, E> {
        let loaded = loaded.inspect_err(|_| self.fail())?.into();
        let (value, ttl) = match &loaded {
            Loaded::Nothing => (None, None),
            Loaded::Value(value) => (Some(value), None),
            Loaded::WithTtl(value, ttl) => (Some(value), Some(*ttl)),
        };
        let bytes = value.map(V::encode).transpose().inspect_err(|_| self.fail())?;
        let loaded = || bytes.as_deref().map(Value::from);
        let written = self.store(bytes.as_deref(), ttl)?.and_then(|value| T::decode(value).ok());
        Ok(if written.is_some() { written } else { decode_found::<T>(loaded())? })
    }

    /// Returns the key's value, where that is not just a copy of `bytes`.
    fn store(&mut self, bytes: Option<&[u8]>, ttl: Option<Duration>) -> Result<Option<Value>> {
        self.key.writing(|key| {
            if let Some(claim) = self.claim.take()
                && key.finish_load(claim, || LoadOutcome::Loaded(bytes.map(Value::from)))
            {
                let Some(bytes) = bytes.filter(|_| ttl != Some(Duration::ZERO)) else {
                    return Ok(None);
                };
                // A TTL that is too long to represent never ends.
                let is_stored =
                    match ttl.filter(|&ttl| Expiry::After(ttl).resolve(key.now()).is_ok()) {
                        Some(ttl) => string::set_expiring(key, bytes, ttl).is_ok(),
                        None => string::set_lasting(key, bytes).is_ok(),
                    };
                if !is_stored || bytes.len() <= MAX_INLINE {
                    return Ok(None);
                }
            }
            Ok(key.open().stored().and_then(Stored::copy_if_string))
        })
    }

    #[cold]
    fn fail(&mut self) {
        let (Some(claim), key) = (self.claim.take(), self.key.id().to_owned()) else { return };
        self.key.source().keyspace.when_unlocked(move |keyspace| {
            _ = keyspace
                .hold_to_write(key.id(), |key| Ok(key.finish_load(claim, || LoadOutcome::Failed)));
        });
    }

    #[cold]
    fn leave(&mut self) {
        match self.claim.take() {
            Some(claim) => self.key.source().keyspace.abandon_load(self.key.id().hash, claim),
            None => self.follow(None),
        }
    }
}

impl Drop for Call<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.claim.is_some() || self.follower.is_some() {
            self.leave();
        }
    }
}
