//! What a store may hold, and the accounts of what it does.
//!
//! The shards share one [`Budget`]. Each has an [`Account`], which reports to the budget after every
//! write, and queues the shard's keys for the eviction policy. `eviction/` acts on what they say.

mod account;
mod budget;
mod limits;
mod tickets;

pub(super) use self::account::{Account, Admission};
pub(super) use self::budget::Budget;
pub(crate) use self::limits::Bounds;
pub use self::limits::Eviction;
pub(super) use self::tickets::Candidate;
