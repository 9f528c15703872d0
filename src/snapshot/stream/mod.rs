//! A stream, in RDB.
//!
//! ```text
//! | nodes | length, last id | counts | groups | producers |
//!
//! node:   its first id, and a listpack:  | live | removed | names: n | name ... | 0 | entry ...
//! entry:  | flags | id, less the node's | value ... or n, name, value ... | how many elements |
//! group:  | name | last id | entries read | pending entries | consumers | released entries |
//! ```
//!
//! The older types lack some of the parts: see [`kind`](super::format::kind).

mod decode;
mod encode;

pub(super) use self::decode::read;

/// The flags of an entry.
const REMOVED: i64 = 1;
const HAS_NODES_NAMES: i64 = 2;

/// Stands for a count of entries read that is not known.
const UNKNOWN: u64 = u64::MAX;
/// Stands for the time of activity of a consumer that has had none.
const NEVER: i64 = -1;
