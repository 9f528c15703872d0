//! Typed elements: turning Rust values into bytes and back.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Bytes;
use crate::error::{Error, Result};
use crate::number;
use crate::value::Value;

/// The type of a handle's elements, as chosen with `of::<T>()`.
///
/// [`Value`], the default, leaves the bytes as they are. Numbers are stored as decimal text, as
/// Redis stores them, and a `bool` as `1` or `0`. Features add `Json`, `Postcard` and
/// `bytes::Bytes`. For a codec that serves many types, as `Json` does, see [`Format`](super::Format).
///
/// Decoding what [`Encode`] wrote must give an equal value. Elements compare by their bytes, so
/// a set's members, and anything that is searched for, must always encode the same way.
///
/// # Examples
///
/// ```
/// use std::net::Ipv4Addr;
/// use keyloft::{Bytes, Codec, DecodeError, Encode, Result, Store, Value};
///
/// struct Octets;
///
/// impl Codec for Octets {
///     type Item = Ipv4Addr;
///
///     fn decode(bytes: Value) -> Result<Ipv4Addr> {
///         let octets = <[u8; 4]>::try_from(&*bytes);
///         Ok(octets.map_err(|why| DecodeError::new::<Ipv4Addr>(bytes, why))?.into())
///     }
/// }
///
/// impl Encode<Octets> for Ipv4Addr {
///     fn encode(&self) -> Result<Bytes<'_>> {
///         Ok(self.octets().into())
///     }
/// }
///
/// let store = Store::new();
/// let peer = store.string("peer").of::<Octets>();
/// peer.set(Ipv4Addr::LOCALHOST)?;
/// assert_eq!(peer.get()?, Some(Ipv4Addr::LOCALHOST));
/// # Ok::<(), keyloft::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a type that a handle's elements can have",
    note = "use `Value`, `String`, `Vec<u8>`, `bool` or a number, or implement `keyloft::Codec`",
    note = "for a serde type, turn on keyloft's feature `serde` and use `.of::<Json<{Self}>>()`"
)]
pub trait Codec {
    /// What a read returns.
    type Item;

    /// Turns stored bytes into an item. It runs with no lock held, outside a locked scope.
    ///
    /// # Errors
    ///
    /// [`Error::Decode`], carrying `bytes`, if they are not an item.
    fn decode(bytes: Value) -> Result<Self::Item>;

    /// Decodes what a call on one element returned. [`Value`] overrides this, to pass it on.
    #[doc(hidden)]
    #[inline]
    fn decode_result(found: Result<Option<Value>>) -> Result<Option<Self::Item>> {
        found?.map(Self::decode).transpose()
    }

    /// Decodes all that one read returned. [`Value`] overrides this, to pass the vector on.
    #[doc(hidden)]
    fn decode_all(all: Vec<Value>) -> Result<Vec<Self::Item>> {
        all.into_iter().map(Self::decode).collect()
    }

    /// The same for the values of a hash.
    #[doc(hidden)]
    fn decode_pairs(all: Vec<(Value, Value)>) -> Result<Vec<(Value, Self::Item)>> {
        all.into_iter().map(|(field, value)| Ok((field, Self::decode(value)?))).collect()
    }

    /// The same for the members of a sorted set.
    #[doc(hidden)]
    fn decode_scored(all: Vec<(Value, f64)>) -> Result<Vec<(Self::Item, f64)>> {
        all.into_iter().map(|(member, score)| Ok((Self::decode(member)?, score))).collect()
    }
}

/// What can be written through a handle whose elements are `C`.
///
/// By default that is text, bytes, numbers and `bool`. After `of::<T>()` it is a `T` or a `&T`. See
/// [`Codec`] for a type of your own.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written through a handle whose elements are `{C}`",
    note = "a handle takes text, bytes, numbers and `bool`, and after `.of::<T>()` only a `T`",
    note = "for a serde type, turn on keyloft's feature `serde` and use `.of::<Json<T>>()`",
    note = "for `bytes::Bytes`, turn on keyloft's feature `bytes`"
)]
pub trait Encode<C = Value> {
    /// Returns the bytes to store.
    ///
    /// # Errors
    ///
    /// [`Error::Encode`] if there are none for this value.
    fn encode(&self) -> Result<Bytes<'_>>;
}

impl Value {
    /// Decodes the bytes, as a handle made with `of::<C>()` would.
    ///
    /// # Errors
    ///
    /// [`Error::Decode`] if they are not a `C`.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(keyloft::Value::from("7").decode::<u64>()?, 7);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn decode<C: Codec>(&self) -> Result<C::Item> {
        C::decode(self.clone())
    }
}

impl Codec for Value {
    type Item = Self;

    #[inline]
    fn decode(bytes: Value) -> Result<Self> {
        Ok(bytes)
    }

    #[inline]
    fn decode_result(found: Result<Option<Value>>) -> Result<Option<Self>> {
        found
    }

    #[inline]
    fn decode_all(all: Vec<Value>) -> Result<Vec<Self>> {
        Ok(all)
    }

    #[inline]
    fn decode_pairs(all: Vec<(Value, Value)>) -> Result<Vec<(Value, Self)>> {
        Ok(all)
    }

    #[inline]
    fn decode_scored(all: Vec<(Value, f64)>) -> Result<Vec<(Self, f64)>> {
        Ok(all)
    }
}

impl Codec for Vec<u8> {
    type Item = Self;

    fn decode(bytes: Value) -> Result<Self> {
        Ok(bytes.into())
    }
}

#[cfg(feature = "bytes")]
impl Codec for bytes::Bytes {
    type Item = Self;

    fn decode(bytes: Value) -> Result<Self> {
        Ok(bytes.into())
    }
}

impl Codec for bool {
    type Item = Self;

    fn decode(bytes: Value) -> Result<Self> {
        match &*bytes {
            b"1" => Ok(true),
            b"0" => Ok(false),
            _ => Err(Error::decode::<Self>(bytes, "it is not 1 or 0")),
        }
    }
}

macro_rules! parsed {
    ($($item:ty),*) => {$(
        impl Codec for $item {
            type Item = Self;

            #[inline]
            fn decode(bytes: Value) -> Result<Self> {
                bytes.parse()
            }
        }
    )*};
}

parsed!(String, f32, f64, i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);

macro_rules! as_they_are {
    ($codec:ty: $($source:ty),*) => {
        $(impl Encode<$codec> for $source {
            #[inline]
            fn encode(&self) -> Result<Bytes<'_>> {
                Ok(self[..].into())
            }
        })*

        impl<T: Encode<$codec> + ?Sized> Encode<$codec> for &T {
            #[inline]
            fn encode(&self) -> Result<Bytes<'_>> {
                T::encode(self)
            }
        }
    };
}

as_they_are!(
    Value: str, String, Box<str>, Arc<str>, Cow<'_, str>, [u8], Vec<u8>, Box<[u8]>, Arc<[u8]>,
    Cow<'_, [u8]>, Value, Bytes<'_>
);
as_they_are!(String: str, String);
as_they_are!(Vec<u8>: [u8], Vec<u8>);
#[cfg(feature = "bytes")]
as_they_are!(bytes::Bytes: [u8], Vec<u8>, bytes::Bytes);

#[cfg(feature = "bytes")]
impl Encode for bytes::Bytes {
    #[inline]
    fn encode(&self) -> Result<Bytes<'_>> {
        Ok(self.into())
    }
}

impl<const N: usize> Encode for [u8; N] {
    #[inline]
    fn encode(&self) -> Result<Bytes<'_>> {
        Ok(self.into())
    }
}

macro_rules! numbers {
    ($format:expr; $($number:ty),*) => {$(
        impl Encode for $number {
            #[inline]
            fn encode(&self) -> Result<Bytes<'_>> {
                Ok($format(*self).into())
            }
        }

        impl Encode<$number> for $number {
            #[inline]
            fn encode(&self) -> Result<Bytes<'_>> {
                Encode::<Value>::encode(self)
            }
        }

        impl Encode<$number> for &$number {
            #[inline]
            fn encode(&self) -> Result<Bytes<'_>> {
                Encode::<Value>::encode(*self)
            }
        }
    )*};
}

numbers!(Value::from; i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);
numbers!(number::format_score; f64);
numbers!(|number: f32| number.to_string(); f32);
numbers!(|flag| if flag { "1" } else { "0" }; bool);

/// Decodes what a call may have found.
#[inline]
pub(crate) fn decode_found<C: Codec>(found: Option<Value>) -> Result<Option<C::Item>> {
    match found {
        Some(bytes) => Ok(Some(C::decode(bytes)?)),
        None => Ok(None),
    }
}

/// Decodes elements that have left the store. If one is bad, the error carries them all.
pub(crate) fn decode_removed<C: Codec>(removed: Vec<Value>) -> Result<Vec<C::Item>> {
    let items = removed.iter().cloned().map(C::decode).collect::<Result<_>>();
    items.map_err(|error| error.with_batch(removed))
}

/// Encodes a caller's items, and lends their bytes to `then`.
///
/// The iterator and the encoding are the user's code, so they finish before any lock is taken.
#[inline]
pub(super) fn with_encoded<C, E: Encode<C>, R>(
    items: impl IntoIterator<Item = E>,
    then: impl FnOnce(&[&[u8]]) -> Result<R>,
) -> Result<R> {
    // These are filled in place, since moving a `SmallVec` copies its whole inline buffer.
    let mut kept = SmallVec::<[E; 8]>::new();
    kept.extend(items);
    let mut encoded = SmallVec::<[Bytes<'_>; 8]>::new();
    encoded.reserve(kept.len());
    for item in &kept {
        encoded.push(item.encode()?);
    }
    let mut slices = SmallVec::<[&[u8]; 8]>::new();
    slices.extend(encoded.iter().map(|bytes| &**bytes));
    then(&slices)
}
