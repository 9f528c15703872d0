//! [`Cause`]: why an entry went.

/// Why a key or a value went.
///
/// A `Store`'s listener hears only of the first two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// Its deadline came.
    Expired,
    /// The room was needed.
    Evicted,
    /// Its key was given another value.
    Replaced,
    /// A call removed it.
    Removed,
}
