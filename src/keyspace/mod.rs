//! The keys of all databases, in shards, with their locks, deadlines and observers.
//!
//! There are three ways in, all in `access/`. [`Keyspace::hold_to_read`] and
//! [`Keyspace::hold_to_write`] lock the shard of one key. [`Keyspace::with_scope`] locks several. Each
//! ends the same way: serve the waiters, unlock, and only then run anything that is the user's.

// Each module uses only those before it.
mod key;
mod libraries;
#[cfg(feature = "lua")]
mod script_limits;

mod notify;

mod database;

mod bounds;
mod capture;
mod hot;
mod queues;

mod shard;

mod slot;

mod access;

mod blocking;
mod expiry;

mod eviction;

mod copy;
mod validate;

pub(crate) use self::access::{BATCH, Keyspace, Lookup, ReadKey, Scope, Settings, or_panic};
pub(crate) use self::blocking::{
    Ledger, Letter, MAX_UNREAD_BYTES, Mailbox, Place, Terms, Wait, WaitHandle,
};
pub(crate) use self::bounds::Bounds;
pub use self::bounds::Eviction;
#[cfg(feature = "snapshot")]
pub(crate) use self::copy::{Draft, Walk};
pub(crate) use self::database::Usage;
pub(crate) use self::key::{DATABASES, KeyId, OwnedKey, Shards};
#[cfg(feature = "lua")]
pub(crate) use self::libraries::Sources;
pub(crate) use self::notify::{
    Event, Free, LoadOutcome, Membership, Registry, Subscriber, Subscriptions, Topic, Tracker,
    WatchFlag,
};
pub use self::notify::{Message, Notifications};
#[cfg(feature = "lua")]
pub(crate) use self::script_limits::ScriptLimits;
pub(crate) use self::slot::{Edit, NewDeadline, RawKey, Slot};
