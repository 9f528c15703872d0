//! [`Kind`]: what a key holds.

use std::fmt;

/// The type of a key's value.
///
/// As in Redis, bitmaps and HyperLogLogs are strings, and a geo set is a sorted set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(usize)] // For the sake of `Error`.
pub enum Kind {
    /// Bytes.
    String,
    /// A sequence of elements.
    List,
    /// Fields with values.
    Hash,
    /// Distinct members.
    Set,
    /// Distinct members, ordered by score.
    ZSet,
    /// A log of entries.
    Stream,
}

impl Kind {
    /// Returns the name that Redis's `TYPE` gives.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(keyloft::Kind::ZSet.as_str(), "zset");
    /// ```
    #[must_use]
    pub fn as_str(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::List => "list",
            Self::Hash => "hash",
            Self::Set => "set",
            Self::ZSet => "zset",
            Self::Stream => "stream",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::ZSet { "sorted set" } else { self.as_str() })
    }
}
