//! Running one command: find its row, take its locks, call its handler.

mod args;
mod attended;
mod blocked;
mod client;
mod context;
mod fault;
mod handler;
mod key_search;
mod key_spec;
mod mail;
mod server;
mod session;
mod spec;
mod stats;
mod status;

pub(crate) use self::args::{Args, Keyword, float, integer, is_keyword};
use self::blocked::Sequel;
pub(crate) use self::blocked::{Block, Blocked};
pub(crate) use self::client::{Client, Step};
pub(crate) use self::context::Context;
pub(crate) use self::fault::{Fault, Outcome};
pub(crate) use self::key_spec::{KeySpec, Run, Start, key, key_after, unknown_keys};
pub(crate) use self::mail::Mail;
pub(crate) use self::server::{Concern, Server};
#[cfg(feature = "fake")]
pub(crate) use self::session::Socket;
pub(crate) use self::session::{Profile, Protocol, Session};
pub(crate) use self::spec::{Command, Flag, command};
pub(crate) use self::stats::Tally;
pub(crate) use self::status::Mode;
