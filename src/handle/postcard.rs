//! [`Postcard`]: any serde type as a compact element.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Bytes, Format, Formatted};
use crate::error::{Error, Result};
use crate::value::Value;

/// Elements stored in [postcard](https://docs.rs/postcard)'s binary format: a handle made with
/// `of::<Postcard<T>>()` takes `&T` and gives `T`.
///
/// It is more compact than JSON, and keeps every float and every `Option`. It stores no names or
/// types, so `T` cannot use serde's `flatten`, `tag`, `untagged` or `skip_serializing_if`, and a
/// `T` whose fields have changed needs new keys.
///
/// # Examples
///
/// ```
/// use keyloft::{Postcard, Store};
///
/// let store = Store::new();
/// let point = store.string("point").of::<Postcard<(u8, f64)>>();
/// point.set(&(7, f64::INFINITY))?;
/// assert_eq!(point.get()?, Some((7, f64::INFINITY)));
/// # Ok::<(), keyloft::Error>(())
/// ```
pub type Postcard<T> = Formatted<PostcardFormat, T>;

/// The [`Format`] of [`Postcard`].
#[derive(Debug)]
pub struct PostcardFormat;

impl<T: Serialize + DeserializeOwned> Format<T> for PostcardFormat {
    fn encode(item: &T) -> Result<Bytes<'_>> {
        Ok(postcard::to_allocvec(item).map_err(|why| Error::Encode(why.to_string().into()))?.into())
    }

    fn decode(bytes: Value) -> Result<T> {
        match postcard::take_from_bytes(&bytes) {
            Ok((item, [])) => Ok(item),
            Ok(_) => Err(Error::decode::<T>(bytes, "there are bytes after the value")),
            Err(why) => Err(Error::decode::<T>(bytes, why)),
        }
    }
}
