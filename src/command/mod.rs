//! Redis's commands: from a list of arguments, through a handle, to a [`Reply`](crate::Reply).
//!
//! Each part uses only those below it.
//!
//! ```text
//! connection   the public `Connection`
//! dispatch/    one command's path: find it, take its locks, call its handler
//! table        every family's rows, in one table
//! topology/    the nodes of a cluster or a Sentinel group, and what they answer otherwise
//! family/      each family's rows and handlers
//! session/     the state of a client and of the server; `Context`, which a handler is given
//! acl/         users, and what each may do
//! protocol/    arguments, errors, RESP, and what is known of a command without running it
//! ```

pub(crate) mod acl;
mod connection;
pub(crate) mod dispatch;
mod family;
pub(crate) mod protocol;
pub(crate) mod session;
pub(crate) mod table;
#[cfg(feature = "fake")]
pub(crate) mod topology;

pub use self::connection::Connection;
#[cfg(feature = "cli")]
pub(crate) use self::family::server::served::why_absent;
