//! Redis's commands: from a list of arguments, through a handle, to a [`Reply`].
//!
//! Each family of commands is a file with its rows of the [`table`] and their handlers. A handler
//! only parses, calls the typed API and shapes the reply; [`dispatch`] has already taken the locks.

mod bitmap;
mod client;
mod connection;
mod dispatch;
mod expiry;
mod geo;
mod hyperloglog;
mod key;
mod list;
mod reply;
mod scan;
mod server;
mod set;
mod stream;
mod string;
mod table;
mod transaction;
mod zset;

pub use self::connection::Connection;
pub use self::reply::Reply;
