//! Redis's commands: from a list of arguments, through a handle, to a [`Reply`].
//!
//! Each family of commands is a file with its rows of the [`table`] and their handlers. A handler
//! only parses, calls the typed API and shapes the reply; [`dispatch`] has already taken the locks.

mod bitmap;
pub(crate) mod client;
mod connection;
pub(crate) mod dispatch;
#[cfg(feature = "snapshot")]
mod dump;
mod expiry;
mod geo;
mod hash;
mod hyperloglog;
#[cfg(any(feature = "lua", feature = "redis"))]
mod inline;
mod key;
mod list;
mod many_pop;
mod pubsub;
mod reply;
#[cfg(any(feature = "fake", feature = "redis"))]
pub(crate) mod resp;
mod scan;
pub(crate) mod script;
mod server;
mod set;
mod stream;
mod string;
pub(crate) mod table;
mod transaction;
mod zset;

pub use self::connection::Connection;
pub use self::reply::Reply;
use self::reply::replies;
