//! What the tests that compare keyloft with Redis have in common.

pub mod client;
pub mod cluster;
pub mod emulator;
pub mod frame;
pub mod local;
pub mod redis;
#[cfg(feature = "fake")]
pub mod versions;
pub mod words;

/// The Unix time, in milliseconds, at which both sides' clocks stand when a test begins.
pub const START_MS: u64 = 1_800_000_000_000;
