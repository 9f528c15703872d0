//! The settings that a value needs in order to change.

use crate::encoding::hasher::Hasher;
use crate::error::{Error, Result};
use crate::hint::cold_path;

/// How large things may get: small encodings before they upgrade, and strings at all.
///
/// The defaults are Redis's. A collection upgrades once it passes either of its limits.
///
/// # Examples
///
/// ```
/// use keyloft::{Limits, Store};
///
/// let mut limits = Limits::default();
/// limits.max_string_bytes = 4;
/// let store = Store::builder().limits(limits).build();
/// assert!(store.string("name").set("Minerva").is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The most fields in a `listpack` hash: 512.
    #[doc(alias = "hash-max-listpack-entries")]
    pub hash_entries: usize,
    /// The longest field or value in a `listpack` hash: 64.
    #[doc(alias = "hash-max-listpack-value")]
    pub hash_value_bytes: usize,
    /// The most members in an `intset`: 512.
    #[doc(alias = "set-max-intset-entries")]
    pub intset_entries: usize,
    /// The most members in a `listpack` set: 128.
    #[doc(alias = "set-max-listpack-entries")]
    pub set_entries: usize,
    /// The longest member in a `listpack` set: 64.
    #[doc(alias = "set-max-listpack-value")]
    pub set_value_bytes: usize,
    /// The most members in a `listpack` sorted set: 128.
    #[doc(alias = "zset-max-listpack-entries")]
    pub zset_entries: usize,
    /// The longest member in a `listpack` sorted set: 64.
    #[doc(alias = "zset-max-listpack-value")]
    pub zset_value_bytes: usize,
    /// The largest `listpack` list: 8 KiB.
    #[doc(alias = "list-max-listpack-size")]
    pub list: ListLimit,
    /// The most entries in a block of a stream, which is what approximate trimming removes at a
    /// time. With 0, only its 4 KiB limit a block. The default is 100.
    #[doc(alias = "stream-node-max-entries")]
    pub stream_block_entries: usize,
    /// The largest HyperLogLog that stays sparse: 3,000 bytes.
    #[doc(alias = "hll-sparse-max-bytes")]
    pub hyperloglog_sparse_bytes: usize,
    /// The longest string, field, member or element: 512 MiB. A longer one is refused.
    #[doc(alias = "proto-max-bulk-len")]
    pub max_string_bytes: usize,
}

/// The largest list that stays a `listpack`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListLimit {
    /// So many elements.
    Entries(usize),
    /// So many bytes, as Redis would count them.
    Bytes(usize),
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            hash_entries: 512,
            hash_value_bytes: 64,
            intset_entries: 512,
            set_entries: 128,
            set_value_bytes: 64,
            zset_entries: 128,
            zset_value_bytes: 64,
            list: ListLimit::Bytes(8 << 10),
            hyperloglog_sparse_bytes: 3000,
            stream_block_entries: 100,
            max_string_bytes: 512 << 20,
        }
    }
}

impl Limits {
    /// Refuses a string, field, member or element that is too long.
    #[inline]
    pub(crate) fn check_len(&self, len: usize) -> Result<()> {
        if len > self.max_string_bytes {
            cold_path();
            return Err(Error::TooLarge { limit: self.max_string_bytes });
        }
        Ok(())
    }
}

/// A store's limits, and the hasher for the tables that its values make.
#[derive(Clone)]
pub(crate) struct Rules {
    pub(crate) limits: Limits,
    pub(crate) hasher: Hasher,
}
