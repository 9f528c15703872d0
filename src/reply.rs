//! [`Reply`]: what a command answers.

use crate::value::Value;

/// A command's answer, as a client would read it from Redis.
///
/// A connection speaks RESP2 until `HELLO 3`, and until then gives none of the variants that are
/// marked RESP3.
///
/// # Examples
///
/// ```
/// use keyloft::{Reply, Store};
///
/// let mut redis = Store::new().connect();
/// assert_eq!(redis.execute(["INCR", "visits"]), Reply::Integer(1));
/// assert_eq!(redis.execute(["GET", "visits"]), Reply::Bulk("1".into()));
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[repr(u64)] // A tag of a whole word keeps every move of a reply aligned, and so quick.
pub enum Reply {
    /// A short line, such as `OK`.
    Status(Value),
    /// An error's line, starting with its code, such as `ERR` or `WRONGTYPE`.
    Error(Value),
    /// A 64-bit integer.
    Integer(i64),
    /// Any bytes.
    Bulk(Value),
    /// No value.
    Nil,
    /// No array. Only RESP2 tells it from [`Reply::Nil`].
    NilArray,
    /// Replies in order.
    Array(Vec<Reply>),
    /// Keys and their values. RESP3.
    Map(Vec<(Reply, Reply)>),
    /// Replies in no particular order. RESP3.
    Set(Vec<Reply>),
    /// A floating-point number. RESP3.
    Double(f64),
    /// True or false. RESP3.
    Boolean(bool),
    /// An integer of any size, in decimal. RESP3.
    BigNumber(Value),
    /// Text to show as it is. RESP3.
    Verbatim {
        /// Such as `txt`.
        format: [u8; 3],
        /// The text.
        text: Vec<u8>,
    },
    /// A message that answers no command. RESP3.
    Push(Vec<Reply>),
    /// A reply with a side note. RESP3.
    Attributed {
        /// The note's keys and values.
        attributes: Vec<(Reply, Reply)>,
        /// The reply itself.
        reply: Box<Reply>,
    },
}

impl Reply {
    /// Returns whether this is an error.
    ///
    /// # Examples
    ///
    /// ```
    /// assert!(keyloft::Store::new().connect().execute(["GET"]).is_error());
    /// ```
    #[must_use]
    pub fn is_error(&self) -> bool {
        matches!(self, Self::Error(_))
    }

    #[inline(always)]
    pub(crate) fn ok() -> Self {
        Self::status("OK")
    }

    /// For the crate's own words. A user's bytes need [`one_line`].
    #[inline(always)]
    pub(crate) fn status(text: &str) -> Self {
        Self::Status(Value::copy_from(text.as_bytes()))
    }

    /// A status for each line of the crate's own `text`.
    pub(crate) fn lines(text: &str) -> Self {
        let mut start = 0;
        let ends = memchr::memchr_iter(b'\n', text.as_bytes());
        let mut lines = Vec::with_capacity(ends.clone().count() + 1);
        for end in ends.chain([text.len()]) {
            lines.push(Self::status(&text[start..end]));
            start = end + 1;
        }
        Self::Array(lines)
    }

    /// What a command gets whose connection has ended.
    pub(crate) fn closed() -> Self {
        Self::Error("ERR the connection is closed".into())
    }

    /// One reply that stands for any number: nil for none, and an array for several.
    pub(crate) fn gather(mut replies: Vec<Self>) -> Self {
        if replies.len() > 1 { Self::Array(replies) } else { replies.pop().into() }
    }

    #[inline(always)]
    pub(crate) fn bulk(bytes: impl Into<Value>) -> Self {
        Self::Bulk(bytes.into())
    }

    /// A plain loop, since `collect` takes long to compile and this has many callers.
    pub(crate) fn array<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        let items = items.into_iter();
        let mut replies = Vec::with_capacity(items.size_hint().0);
        for item in items {
            replies.push(item.into());
        }
        Self::Array(replies)
    }

    /// Like [`Reply::array`], but faster: `collect` builds each reply in its place.
    #[inline]
    pub(crate) fn long_array(items: impl Iterator<Item = Self>) -> Self {
        Self::Array(items.collect())
    }

    /// An array of both halves of each pair, by turns.
    #[inline]
    pub(crate) fn flat<A: Into<Self>, B: Into<Self>>(pairs: impl Iterator<Item = (A, B)>) -> Self {
        let pairs = pairs.map(
            #[inline(always)]
            |(a, b)| [a.into(), b.into()],
        );
        Self::Array(pairs.collect::<Vec<_>>().into_flattened())
    }
}

/// An array of these, each turned into a reply.
macro_rules! replies {
    ($($item:expr),+ $(,)?) => {
        $crate::Reply::Array(vec![$($crate::Reply::from($item)),+])
    };
}
pub(crate) use replies;

/// Turns line ends into spaces, so that a user's bytes cannot end a status or an error early.
pub(crate) fn one_line(text: &[u8]) -> Value {
    let flatten = |&byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte };
    text.iter().map(flatten).collect::<Vec<_>>().into()
}

impl From<Value> for Reply {
    #[inline]
    fn from(bytes: Value) -> Self {
        Self::Bulk(bytes)
    }
}

impl From<&str> for Reply {
    #[inline(always)]
    fn from(text: &str) -> Self {
        Self::Bulk(Value::copy_from(text.as_bytes()))
    }
}

/// `None` is [`Reply::Nil`].
impl<T: Into<Reply>> From<Option<T>> for Reply {
    #[inline(always)]
    fn from(found: Option<T>) -> Self {
        match found {
            Some(found) => found.into(),
            None => Self::Nil,
        }
    }
}

impl<T: Into<Reply>> From<Vec<T>> for Reply {
    #[inline]
    fn from(items: Vec<T>) -> Self {
        Self::long_array(items.into_iter().map(T::into))
    }
}

macro_rules! integers {
    ($($number:ty),*) => {$(
        impl From<$number> for Reply {
            #[inline]
            fn from(number: $number) -> Self {
                Self::Integer(number as i64)
            }
        }
    )*};
}

// Redis answers yes and no with 1 and 0, in both protocols.
integers!(i64, i32, u64, usize, bool);
