//! `Client`: the same results as a store, and what a service meets on a network.

mod conformance;
mod everyday;
mod live;
mod mishaps;
mod shared;
#[path = "../support/mod.rs"]
pub mod support;
