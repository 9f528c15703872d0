//! How a value is laid out, to the table and to the user.

use std::fmt;

use crate::kind::Kind;

/// What the bytes of a value that lies inline in its table entry are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Form {
    /// A string that was written whole: `int`, `embstr` or `raw`, by its contents.
    String,
    /// A string that is never reported as `int`.
    Text,
    /// A string that was edited in place: `raw`.
    Edited,
    List,
    Hash,
    Intset,
    Set,
    ZSet,
    /// A list with room at its ends.
    Deque,
}

impl Form {
    #[inline]
    pub(crate) fn from_bits(bits: u8) -> Self {
        match bits {
            0 => Self::String,
            1 => Self::Text,
            2 => Self::Edited,
            3 => Self::List,
            4 => Self::Hash,
            5 => Self::Intset,
            6 => Self::Set,
            7 => Self::ZSet,
            _ => Self::Deque,
        }
    }

    /// Out of line, so that asking for one kind stays a comparison, and no jump table.
    #[cold]
    #[inline(never)]
    pub(crate) fn kind_for_error(self) -> Kind {
        self.kind()
    }

    #[inline]
    pub(crate) fn kind(self) -> Kind {
        match self {
            Self::String | Self::Text | Self::Edited => Kind::String,
            Self::List | Self::Deque => Kind::List,
            Self::Hash => Kind::Hash,
            Self::Intset | Self::Set => Kind::Set,
            Self::ZSet => Kind::ZSet,
        }
    }
}

/// How a value is stored, by Redis's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// A string that is a 64-bit integer.
    Int,
    /// A string of up to 44 bytes.
    Embstr,
    /// A longer string, or one that was edited in place.
    Raw,
    /// A small collection, packed in one run of bytes.
    Listpack,
    /// A small hash whose fields can have deadlines.
    ListpackEx,
    /// A small set of integers.
    Intset,
    /// A large hash or set.
    Hashtable,
    /// A large list.
    Quicklist,
    /// A large sorted set.
    Skiplist,
    /// A stream.
    Stream,
}

impl Encoding {
    /// Returns the name that Redis's `OBJECT ENCODING` gives.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(keyloft::Encoding::Skiplist.as_str(), "skiplist");
    /// ```
    #[must_use]
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Int => "int",
            Self::Embstr => "embstr",
            Self::Raw => "raw",
            Self::Listpack => "listpack",
            Self::ListpackEx => "listpackex",
            Self::Intset => "intset",
            Self::Hashtable => "hashtable",
            Self::Quicklist => "quicklist",
            Self::Skiplist => "skiplist",
            Self::Stream => "stream",
        }
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
