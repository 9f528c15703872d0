//! The fake, as real clients and raw sockets see it.

mod adapter;
mod adapter_parity;
mod clients;
mod coverage;
mod faults;
mod inspection;
mod operations;
#[cfg(feature = "cli")]
mod program;
mod protocol;
mod pubsub;
mod server;
#[path = "../support/mod.rs"]
pub mod support;
mod topology;
mod users;
mod versions;
mod wire;
