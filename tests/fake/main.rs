//! The fake, as real clients and raw sockets see it.

mod adapter;
mod clients;
mod faults;
mod inspection;
mod protocol;
mod pubsub;
mod server;
mod wire;
