//! Every number that a command or a typed call takes, at its extremes: a reply or a refusal, and
//! never a panic.
//!
//! The ignored test uses the default limits, tries more values, and allows each command two
//! seconds. Run it with its address space capped:
//!
//! ```text
//! cargo test --all-features --test extremes \
//!     --config 'target."cfg(unix)".runner="prlimit --as=4294967296"' -- --include-ignored
//! ```

mod commands;
#[path = "../support/specimens.rs"]
mod specimens;
mod typed;
