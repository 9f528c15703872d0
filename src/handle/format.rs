//! [`Format`]: one codec for many types.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;

use super::{Bytes, Codec, Encode};
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::value::Value;

/// A way to store any `T` that meets some bound, as `Json<T>` stores any serde type.
///
/// Rust's orphan rule lets only this crate implement [`Encode`] for every `T`. So implement this
/// trait, and use [`Formatted`] as the codec. Decoding what was encoded must give an equal value.
///
/// # Examples
///
/// ```
/// use std::{fmt::Display, net::IpAddr, str::FromStr};
/// use keyloft::{Bytes, Format, Formatted, Result, Store, Value};
///
/// struct TextFormat;
///
/// impl<T: Display + FromStr<Err: Display>> Format<T> for TextFormat {
///     fn encode(item: &T) -> Result<Bytes<'_>> {
///         Ok(item.to_string().into())
///     }
///
///     fn decode(bytes: Value) -> Result<T> {
///         bytes.parse()
///     }
/// }
///
/// type Text<T> = Formatted<TextFormat, T>;
///
/// let store = Store::new();
/// let (peer, address) = (store.string("peer").of::<Text<IpAddr>>(), IpAddr::from([10, 0, 0, 7]));
/// peer.set(&address)?;
/// assert_eq!(peer.get()?, Some(address));
/// # Ok::<(), keyloft::Error>(())
/// ```
pub trait Format<T> {
    /// Returns the bytes to store.
    ///
    /// # Errors
    ///
    /// [`Error::Encode`] if there are none for this item.
    fn encode(item: &T) -> Result<Bytes<'_>>;

    /// Turns stored bytes into an item.
    ///
    /// # Errors
    ///
    /// [`Error::Decode`], carrying `bytes`, if they are not a `T`.
    fn decode(bytes: Value) -> Result<T>;
}

/// Elements stored in the [`Format`] `F`: a handle made with `of::<Formatted<F, T>>()` takes a `T`
/// or a `&T`, and gives a `T`.
pub struct Formatted<F, T>(PhantomData<fn(F) -> T>);

impl<F, T> fmt::Debug for Formatted<F, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(type_name::<Self>())
    }
}

impl<F: Format<T>, T> Codec for Formatted<F, T> {
    type Item = T;

    fn decode(bytes: Value) -> Result<T> {
        F::decode(bytes)
    }
}

impl<F: Format<T>, T> Encode<Formatted<F, T>> for T {
    fn encode(&self) -> Result<Bytes<'_>> {
        F::encode(self)
    }
}

impl<F: Format<T>, T> Encode<Formatted<F, T>> for &T {
    fn encode(&self) -> Result<Bytes<'_>> {
        F::encode(*self)
    }
}
