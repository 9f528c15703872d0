//! Running one command: find its row, take its locks, call its handler.

mod args;
mod blocked;
mod client;
mod context;
mod fault;
mod key_search;
mod key_spec;
mod mailbox;
mod server;
mod session;
mod spec;
mod stats;

pub(crate) use self::args::{Args, Keyword, float, integer};
pub(crate) use self::blocked::{Block, Blocked};
pub(crate) use self::client::{Client, Step};
pub(crate) use self::context::Context;
pub(crate) use self::fault::{Fault, Outcome};
pub(crate) use self::key_spec::{KeySpec, Run, Start, key, key_after, unknown_keys};
pub(crate) use self::server::Server;
#[cfg(feature = "fake")]
pub(crate) use self::session::{Profile, Socket};
pub(crate) use self::session::{Protocol, Session};
pub(crate) use self::spec::{Command, Flag, command};
pub(crate) use self::stats::Tally;
