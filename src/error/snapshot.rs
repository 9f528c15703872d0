//! [`SnapshotError`]: why RDB data could not be read or written.

use std::fmt;

use super::Error;
use crate::value::Value;

/// How much of a key's name a message quotes.
const QUOTED_BYTES: usize = 128;

/// Why a snapshot or a `DUMP` payload could not be read or written, and where.
///
/// # Examples
///
/// ```
/// use keyloft::snapshot::Problem;
///
/// let file = b"REDIS0010\x00\x04name\x04Mi";
/// let Err(keyloft::Error::Snapshot(error)) = keyloft::Store::new().load_from(&file[..]) else {
///     panic!("the file is cut short");
/// };
/// assert_eq!(error.problem, Problem::Truncated);
/// assert_eq!(error.to_string(), "the data ends too soon, at byte 16, in key \"name\"");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SnapshotError {
    /// What is wrong.
    pub problem: Problem,
    /// How many bytes had been read when it showed. `None` when writing.
    pub offset: Option<u64>,
    /// The key whose value it is in, if any.
    pub key: Option<Value>,
}

/// What is wrong with a snapshot or a `DUMP` payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// The file does not start as an RDB file does.
    #[error("this is not an RDB file")]
    NotRdb,
    /// A payload is of this RDB version, which is past Redis's 14 and is not Valkey's 80. Or a file
    /// has a version that its server never writes.
    #[error("RDB version {0} is not supported")]
    Version(u16),
    /// The data ends in the middle of something.
    #[error("the data ends too soon")]
    Truncated,
    /// The data is not what its checksum was made from.
    #[error("the checksum does not match")]
    Checksum,
    /// The data contradicts itself, in the way given.
    #[error("the data is corrupt: {0}")]
    Corrupt(&'static str),
    /// The data has something that a store cannot hold, such as a module's value.
    #[error("a store cannot hold {0}")]
    Unsupported(&'static str),
    /// The data has a record of this type, which is not known.
    #[error("record type {0} is not known")]
    UnknownType(u8),
    /// The store has something that the chosen target cannot hold.
    #[error("the target server cannot hold {0}")]
    NotForTarget(&'static str),
}

impl Problem {
    #[cold]
    pub(crate) fn at(self, offset: Option<usize>, key: Option<&[u8]>) -> Error {
        let (offset, key) = (offset.map(|offset| offset as u64), key.map(Value::from));
        Error::Snapshot(Box::new(SnapshotError { problem: self, offset, key }))
    }
}

impl fmt::Display for SnapshotError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.problem.fmt(f)?;
        if let Some(offset) = self.offset {
            write!(f, ", at byte {offset}")?;
        }
        if let Some(key) = &self.key {
            write!(f, ", in key \"{}\"", key[..key.len().min(QUOTED_BYTES)].escape_ascii())?;
        }
        Ok(())
    }
}

impl std::error::Error for SnapshotError {}
