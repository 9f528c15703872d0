//! [`Bytes`]: a key or an encoded value, borrowed where it can be.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use crate::value::{Inline, Value};

/// A key, or an encoded value, that may be borrowed or owned.
///
/// You rarely name this type. Where a method takes `impl Into<Bytes>` or [`IntoKey`], pass a
/// `&str`, `&[u8]`, `String`, `Vec<u8>` or [`Value`], or a reference to any of them.
#[derive(Clone)]
pub struct Bytes<'a>(Repr<'a>);

/// Only one variant has anything to drop. That much is inlined even where a panic would unwind, so
/// borrowed bytes need no place in memory.
#[derive(Clone)]
enum Repr<'a> {
    Borrowed(&'a [u8]),
    Vec(Vec<u8>),
    Inline(Inline),
}

impl<'a> Bytes<'a> {
    pub(crate) fn into_owned(self) -> Bytes<'static> {
        self.into_cow().into_owned().into()
    }

    /// Unlike a [`Value`], a `Cow` has no inline bytes, so the compiler can keep it in registers.
    #[inline]
    pub(super) fn into_cow(self) -> Cow<'a, [u8]> {
        match self.0 {
            Repr::Borrowed(bytes) => Cow::Borrowed(bytes),
            Repr::Vec(bytes) => Cow::Owned(bytes),
            Repr::Inline(bytes) => Cow::Owned(bytes.to_vec()),
        }
    }
}

impl Deref for Bytes<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Repr::Borrowed(bytes) => bytes,
            Repr::Vec(bytes) => bytes,
            Repr::Inline(bytes) => bytes,
        }
    }
}

impl fmt::Debug for Bytes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.escape_ascii())
    }
}

impl<'a, T: AsRef<[u8]> + ?Sized> From<&'a T> for Bytes<'a> {
    #[inline]
    fn from(bytes: &'a T) -> Self {
        Self(Repr::Borrowed(bytes.as_ref()))
    }
}

impl From<Vec<u8>> for Bytes<'_> {
    #[inline]
    fn from(bytes: Vec<u8>) -> Self {
        Self(Repr::Vec(bytes))
    }
}

impl From<String> for Bytes<'_> {
    #[inline]
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl From<Value> for Bytes<'_> {
    #[inline]
    fn from(value: Value) -> Self {
        Self(value.as_inline().map_or_else(|| Repr::Vec(value.into()), Repr::Inline))
    }
}

impl<const N: usize> From<[u8; N]> for Bytes<'_> {
    #[inline]
    fn from(bytes: [u8; N]) -> Self {
        Value::from(&bytes).into()
    }
}

#[cfg(feature = "bytes")]
impl From<bytes::Bytes> for Bytes<'_> {
    #[inline]
    fn from(bytes: bytes::Bytes) -> Self {
        Vec::from(bytes).into()
    }
}

/// What can name a key: text or bytes, owned or borrowed.
///
/// This is `Into<Bytes>` under a name of its own, so that the compiler can say what to do with
/// anything else.
///
/// ```compile_fail,E0277
/// keyloft::Store::new().string(7_u64);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot name a key",
    label = "a key is text or bytes",
    note = "for a number or an id, pass `format!(\"user:{{id}}\")` or `id.to_string()`",
    note = "for anything that is `AsRef<[u8]>`, pass a reference to it"
)]
pub trait IntoKey<'a>: Into<Bytes<'a>> {}

#[diagnostic::do_not_recommend]
impl<'a, T: Into<Bytes<'a>>> IntoKey<'a> for T {}
