//! Running one command: find it in the table, take its locks, call its handler.

mod client;
mod locks;
mod refusals;
mod slow_path;

pub(crate) use self::client::Client;
