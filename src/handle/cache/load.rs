//! Reading a string, and loading it once if it is missing.

use std::future;
use std::time::Duration;

use crate::encoding::table::MAX_INLINE;
use crate::error::{Error, Result};
use crate::handle::codec::decode_found;
use crate::handle::{Codec, Encode, Expiry, KeyRef, StringRef, string};
use crate::keyspace::{Follower, Landing, Loader, Role};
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
    /// - An error goes to that one caller and is not cached. A waiting caller then takes over, as
    ///   it does if the loader panics.
    /// - If the key is written or deleted during the load, by a flush or
    ///   [`remove_prefix`](crate::Store::remove_prefix) too, that wins: the loaded value is not
    ///   stored, and the waiting callers look again.
    /// - Two loaders that ask for each other's keys wait for ever, as two locks would.
    ///
    /// # Errors
    ///
    /// The loader's, or the store's converted into the same type: [`Error::WrongType`], any error
    /// of a write, and [`Error::Reentrant`] if the loader asks for its own key.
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
        let found = loop {
            match look(self, Loader::Blocking)? {
                Look::Found(value) => break Some(value),
                Look::Load(claim) => break claim.settle(load()?.into())?,
                Look::Wait(follower) => match follower.block() {
                    Landing::Loaded(found) => break found,
                    Landing::Abandoned => {}
                },
                Look::Again => {}
            }
        };
        Ok(decode_found::<T>(found)?)
    }

    /// Like [`get_or_insert_with`](StringRef::get_or_insert_with), with a loader that is `async`.
    /// It works on any runtime, and shares loads with callers on plain threads.
    ///
    /// If the future that is loading is dropped, a waiting caller takes over. A loader that waits
    /// for its own key waits for ever.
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
        let found = loop {
            match look(self, Loader::Future)? {
                Look::Found(value) => break Some(value),
                Look::Load(claim) => {
                    let loaded = load().await?;
                    break claim.settle(loaded.into())?;
                }
                Look::Wait(mut follower) => match future::poll_fn(|cx| follower.poll(cx)).await {
                    Landing::Loaded(found) => break found,
                    Landing::Abandoned => {}
                },
                Look::Again => {}
            }
        };
        Ok(decode_found::<T>(found)?)
    }
}

enum Look<'a> {
    Found(Value),
    Load(Claim<'a>),
    Wait(Follower),
    Again,
}

#[inline(always)]
fn look<'a>(key: &'a KeyRef<'a>, loader: Loader) -> Result<Look<'a>> {
    Ok(match key.source().keyspace.read_or_join_load(key.id(), loader)? {
        Ok(value) => Look::Found(value),
        Err(Role::Leader(number)) => Look::Load(Claim { key, number: Some(number) }),
        Err(Role::Follower(follower)) => Look::Wait(follower),
        Err(Role::TooEarly) => Look::Again,
        Err(Role::Recursive) => return Err(Error::Reentrant),
    })
}

/// The right to load a key. Dropped unsettled, it lets a waiting caller take over.
struct Claim<'a> {
    key: &'a KeyRef<'a>,
    number: Option<u64>,
}

impl Claim<'_> {
    /// Stores what was loaded, and returns what the caller is to get.
    #[inline]
    fn settle<T, V: Encode<T>>(self, loaded: Loaded<V>) -> Result<Option<Value>> {
        let (value, ttl) = match &loaded {
            Loaded::Nothing => (None, None),
            Loaded::Value(value) => (Some(value.encode()?), None),
            Loaded::WithTtl(value, ttl) => (Some(value.encode()?), Some(*ttl)),
        };
        let mut kept = None;
        self.store(value.as_deref(), ttl, &mut kept)?;
        Ok(kept.or_else(|| value.as_deref().map(Value::from)))
    }

    /// `kept` gets the key's value, where that is not just a copy of `bytes`.
    fn store(
        mut self,
        bytes: Option<&[u8]>,
        ttl: Option<Duration>,
        kept: &mut Option<Value>,
    ) -> Result<()> {
        self.key.open(
            #[inline(always)]
            |slot| {
                let number = self.number.take().expect("a claim is settled once");
                if slot.end_load(number, || Landing::Loaded(bytes.map(Value::from))) {
                    let Some(bytes) = bytes.filter(|_| ttl != Some(Duration::ZERO)) else {
                        return Ok(());
                    };
                    let deadline = ttl.map_or(Expiry::Never, Expiry::After).resolve(slot.now())?;
                    string::set(slot, bytes, deadline)?;
                    if bytes.len() <= MAX_INLINE {
                        return Ok(());
                    }
                }
                *kept = Stored::copy_found_string(slot.stored())?;
                Ok(())
            },
        )
    }
}

impl Drop for Claim<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(number) = self.number {
            abandon(self.key, number);
        }
    }
}

#[cold]
fn abandon(key: &KeyRef<'_>, claim: u64) {
    let (keyspace, key) = (&key.source().keyspace, key.id().to_owned());
    keyspace.when_unlocked(move |keyspace| {
        _ = keyspace.open(key.id(), |slot| Ok(slot.end_load(claim, || Landing::Abandoned)));
    });
}
