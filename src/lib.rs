//! Redis's data structures inside your process.

#[cfg(feature = "redis")]
mod adapter;
mod bytes;
mod clock;
mod command;
mod encoding;
mod end;
mod error;
#[cfg(feature = "fake")]
mod fake;
mod glob;
mod handle;
mod keyspace;
mod kind;
mod number;
mod object;
#[cfg(feature = "snapshot")]
pub mod snapshot;
mod stream_id;
mod value;

pub use self::clock::{Alarm, Clock, ManualClock, SystemClock};
pub use self::command::{Connection, Reply};
pub use self::end::End;
pub use self::error::{DecodeError, Error, Result};
#[cfg(feature = "fake")]
pub use self::fake::{CommandLog, FakeBuilder, FakeRedis, Fault, FaultGuard, Outage, Received};
pub use self::handle::*;
pub use self::keyspace::{Cause, Eviction, Message, Notifications};
pub use self::kind::Kind;
pub use self::object::bitmap::{BitField, BitFieldOp, BitOp, BitOverflow};
pub use self::object::geo::{Coordinates, DistanceUnit, GeoScore, GeoSearch, Place};
pub use self::object::zset::{Aggregate, ScoreIf, Upserted, Weighting};
pub use self::object::{Encoding, Limits, ListLimit};
pub use self::stream_id::StreamId;
pub use self::value::Value;
