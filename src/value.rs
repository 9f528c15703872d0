//! [`Value`]: the owned bytes that a read returns.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::str;
use std::sync::Arc;

use crate::bytes;
use crate::simd::U8x16;

/// The longest value that needs no allocation.
const INLINE: usize = 32;

/// Owned bytes, as a read returns them.
///
/// A `Value` derefs to `[u8]`, and compares with strings and byte slices. Up to 32 bytes are
/// held inline. A long string is shared with the store, not copied, and does not change with it.
///
/// # Examples
///
/// ```
/// let value = keyloft::Value::from("42");
/// assert_eq!(value, "42");
/// assert_eq!(value.len(), 2);
/// assert_eq!(value.parse::<u8>()?, 42);
/// # Ok::<(), keyloft::Error>(())
/// ```
#[derive(Clone)]
pub struct Value(Repr);

#[derive(Clone)]
enum Repr {
    Inline(Inline),
    Copied(Box<[u8]>),
    Shared(Arc<[u8]>),
}

macro_rules! lens {
    ($($name:ident)*) => {
        /// An inline length. It fills a word, whose other values are the tags of [`Repr`] and of any
        /// `Option` or `Result` around it. With a narrower tag, a move copies the rest in unaligned
        /// pieces, and each of those stalls behind the last move's writes.
        #[derive(Clone, Copy)]
        #[repr(u64)]
        enum Len { $($name),* }

        const LENS: [Len; INLINE + 1] = [$(Len::$name),*];
    };
}

lens!(L0 L1 L2 L3 L4 L5 L6 L7 L8 L9 L10 L11 L12 L13 L14 L15 L16 L17 L18 L19 L20 L21 L22 L23 L24
    L25 L26 L27 L28 L29 L30 L31 L32);

/// A caller moves a value as 16, 16 and 8 bytes, and a load that spans two fresh stores stalls. So
/// the fields are in this order, and are written in those pieces.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Inline {
    /// Only the first `len` bytes mean anything; the rest may be whatever followed them.
    halves: [[u8; INLINE / 2]; 2],
    len: Len,
}

impl Deref for Inline {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.halves.as_flattened()[..self.len as usize]
    }
}

type Window = [U8x16; 2];

const _: () = assert!(size_of::<Option<Value>>() == 8 + INLINE);

impl Value {
    #[inline(always)]
    pub(crate) fn copy_from(source: &[u8]) -> Self {
        if source.len() > INLINE {
            return Self::copy_long(source);
        }
        Self::inline(window(source), source.len())
    }

    #[inline]
    pub(crate) fn copy_long(source: &[u8]) -> Self {
        Self(Repr::Copied(boxed(source)))
    }

    /// [`Value::copy_from`], compiled once.
    #[inline(never)]
    fn copy_of(source: &[u8]) -> Self {
        Self::copy_from(source)
    }

    /// Copies the `len` bytes at `start` of `source`.
    ///
    /// Where `source` runs on past them, the copy has a fixed size, which is quicker than
    /// [`Value::copy_from`].
    #[inline(always)]
    pub(crate) fn copy_at(source: &[u8], start: usize, len: usize) -> Self {
        // Reading half the window touches fewer cache lines.
        let half = |bytes: &[u8]| U8x16::new(*bytes.first_chunk().expect("it is long enough"));
        if len <= INLINE / 2
            && let Some(bytes) = source.get(start..start + INLINE / 2)
        {
            Self::inline([half(bytes), U8x16::splat(0)], len)
        } else if len <= INLINE
            && let Some(bytes) = source.get(start..start + INLINE)
        {
            Self::inline([half(bytes), half(&bytes[INLINE / 2..])], len)
        } else {
            let source = &source[start..start + len];
            if len > INLINE {
                Self::copy_long(source)
            } else {
                Self::inline(window_at_end(source), len)
            }
        }
    }

    /// The first `len` bytes of these words.
    #[inline]
    pub(crate) fn from_words(words: [[u8; 8]; INLINE / 8], len: usize) -> Self {
        let half = |at| U8x16::new(*words[at..].as_flattened().first_chunk().expect("two words"));
        Self::inline([half(0), half(2)], len)
    }

    #[inline]
    fn inline([first, second]: Window, len: usize) -> Self {
        Self(Repr::Inline(Inline { halves: [first.to_array(), second.to_array()], len: LENS[len] }))
    }

    /// Its bytes, if it has no allocation.
    #[inline]
    pub(crate) fn as_inline(&self) -> Option<Inline> {
        if let Repr::Inline(bytes) = self.0 { Some(bytes) } else { None }
    }

    /// Returns the bytes.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(keyloft::Value::from("Oslo").as_bytes(), b"Oslo");
    /// ```
    #[inline]
    #[must_use]
    pub fn as_bytes(&self) -> &[u8] {
        match &self.0 {
            Repr::Inline(bytes) => bytes,
            Repr::Copied(bytes) => bytes,
            Repr::Shared(bytes) => bytes,
        }
    }

    /// Returns the bytes as text, or `None` if they are not UTF-8.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::Value;
    ///
    /// assert_eq!(Value::from("Oslo").as_str(), Some("Oslo"));
    /// assert_eq!(Value::from(b"\xff").as_str(), None);
    /// ```
    #[inline]
    #[must_use]
    pub fn as_str(&self) -> Option<&str> {
        str::from_utf8(self).ok()
    }
}

/// `source`, and then zeros. It is built in registers, so that moving it does not stall.
#[inline(always)]
fn window(source: &[u8]) -> Window {
    let rest = source.get(INLINE / 2..).unwrap_or_default();
    [U8x16::new(bytes::padded(source).to_le_bytes()), U8x16::new(bytes::padded(rest).to_le_bytes())]
}

/// [`window`], for bytes that lie at the very end of their buffer.
#[cold]
fn window_at_end(source: &[u8]) -> Window {
    window(source)
}

#[inline(never)]
fn boxed(source: &[u8]) -> Box<[u8]> {
    source.into()
}

impl Default for Value {
    fn default() -> Self {
        Self::inline([U8x16::splat(0); 2], 0)
    }
}

impl Deref for Value {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl AsRef<[u8]> for Value {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Borrow<[u8]> for Value {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self
    }
}

/// Prints a quoted string, with anything but printable ASCII escaped.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.escape_ascii())
    }
}

/// Prints the bytes as text, with U+FFFD for anything that is not UTF-8.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(self))
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_bytes().hash(state);
    }
}

impl<T: AsRef<[u8]> + ?Sized> PartialEq<T> for Value {
    #[inline]
    fn eq(&self, other: &T) -> bool {
        bytes::equal(self, other.as_ref())
    }
}

impl Eq for Value {}

impl PartialOrd for Value {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Value {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_bytes().cmp(other)
    }
}

macro_rules! from_bytes {
    ($($source:ty),*) => {$(
        impl From<$source> for Value {
            #[inline]
            fn from(source: $source) -> Self {
                Self::copy_of(source.as_ref())
            }
        }

        impl PartialEq<Value> for $source {
            fn eq(&self, other: &Value) -> bool {
                other == self
            }
        }
    )*};
}

from_bytes!(&str, String, &String, &[u8], Vec<u8>, &Vec<u8>);

#[cfg(feature = "bytes")]
impl From<::bytes::Bytes> for Value {
    fn from(source: ::bytes::Bytes) -> Self {
        Self::copy_from(&source)
    }
}

macro_rules! from_integer {
    ($($source:ty),*) => {$(
        impl From<$source> for Value {
            #[inline]
            fn from(number: $source) -> Self {
                Self::from(itoa::Buffer::new().format(number))
            }
        }
    )*};
}

from_integer!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);

impl<const N: usize> From<&[u8; N]> for Value {
    #[inline]
    fn from(source: &[u8; N]) -> Self {
        Self::copy_from(source)
    }
}

impl From<Arc<[u8]>> for Value {
    #[inline]
    fn from(bytes: Arc<[u8]>) -> Self {
        Self(Repr::Shared(bytes))
    }
}

impl From<Value> for Vec<u8> {
    fn from(value: Value) -> Self {
        match value.0 {
            Repr::Copied(bytes) => bytes.into(),
            _ => value.to_vec(),
        }
    }
}

/// Copies only a value of up to 32 bytes. For an HTTP body, go on with `Body::from`.
#[cfg(feature = "bytes")]
impl From<Value> for ::bytes::Bytes {
    fn from(value: Value) -> Self {
        match value.0 {
            Repr::Inline(_) => Self::copy_from_slice(&value),
            Repr::Copied(bytes) => bytes.into(),
            Repr::Shared(bytes) => Self::from_owner(bytes),
        }
    }
}

/// Serializes as a string if the bytes are UTF-8, and otherwise as bytes.
#[cfg(any(feature = "postcard", feature = "serde"))]
impl serde::Serialize for Value {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.as_str() {
            Some(text) => serializer.serialize_str(text),
            None => serializer.serialize_bytes(self),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::{Error, Result};

    #[test]
    fn a_prefix_ignores_the_bytes_after_it() {
        let source: Vec<u8> = (0..80).collect();
        for len in 0..=source.len() {
            for end in len..=source.len() {
                let value = Value::copy_at(&source[..end], 0, len);
                assert_eq!(value.as_bytes(), &source[..len], "{len} of {end}");
            }
        }
    }

    #[test]
    fn a_result_is_no_larger_than_its_value() {
        assert_eq!(size_of::<Value>(), 40);
        assert_eq!(size_of::<Result<Option<Value>>>(), 40);
    }

    #[test]
    fn only_text_converts_to_a_string() {
        assert_eq!(String::try_from(Value::from("Oslo")), Ok("Oslo".into()));
        assert!(matches!(String::try_from(Value::from(b"\xff")), Err(Error::Decode(_))));
    }

    #[test]
    #[cfg(feature = "serde")]
    fn text_serializes_as_a_string() {
        let values = [Value::from("Oslo"), Value::from(b"\xff")];
        assert_eq!(serde_json::to_string(&values).unwrap(), r#"["Oslo",[255]]"#);
    }

    #[test]
    fn debug_output_stays_on_one_line() {
        assert_eq!(format!("{:?}", Value::from(b"a\r\n\xff\"")), r#""a\r\n\xff\"""#);
    }
}
