//! What the fuzz targets check, and a quick, seeded run of each that needs no fuzzer.
//!
//! `.ci/sanitize fuzz` runs the fuzzer.

mod acl;
mod cache_file;
mod commands;
mod config;
mod glob;
mod hyperloglog;
mod lua;
mod numbers;
mod replies;
mod resp;
#[cfg(test)]
mod seeded;
mod shared_cache;
mod snapshots;
#[path = "../../support/specimens.rs"]
mod specimens;

use std::path::Path;
use std::{env, fs};

/// The paths by which the parsers that `config` and `resp` include import what they need.
mod command {
    pub(crate) use crate::resp::parts as protocol;
}
use self::resp::parts::integer as number;

/// Something to fuzz.
#[derive(Debug)]
pub struct Target {
    /// Panics if it finds a fault.
    pub check: fn(&[u8]),
    /// Inputs that reach past the first check of syntax.
    seeds: fn() -> Vec<Vec<u8>>,
}

/// A user's rules.
pub const ACL: Target = Target { check: acl::check, seeds: acl::seeds };
/// Saved caches.
pub const CACHE_FILE: Target = Target { check: cache_file::check, seeds: cache_file::seeds };
/// Commands from several clients.
pub const COMMANDS: Target = Target { check: commands::check, seeds: commands::seeds };
/// Config files.
pub const CONFIG: Target = Target { check: config::check, seeds: config::seeds };
/// `DUMP` payloads.
pub const DUMP: Target = Target { check: snapshots::check_payload, seeds: snapshots::payloads };
/// Glob patterns.
pub const GLOB: Target = Target { check: glob::check, seeds: glob::seeds };
/// Strings that claim to be HyperLogLogs.
pub const HYPERLOGLOG: Target = Target { check: hyperloglog::check, seeds: hyperloglog::seeds };
/// Lua's libraries.
pub const LUA: Target = Target { check: lua::check, seeds: lua::seeds };
/// Numbers as text.
pub const NUMBER: Target = Target { check: numbers::check, seeds: numbers::seeds };
/// RDB files.
pub const RDB: Target = Target { check: snapshots::check_file, seeds: snapshots::files };
/// A server's replies to a client.
pub const REPLIES: Target = Target { check: replies::check, seeds: replies::seeds };
/// Requests on the wire.
pub const RESP: Target = Target { check: resp::check, seeds: resp::seeds };
/// A shared cache's values and log.
pub const SHARED_CACHE: Target = Target { check: shared_cache::check, seeds: shared_cache::seeds };

impl Target {
    /// Writes the seeds into the corpus directory that the fuzzer was started with, if any.
    pub fn sow(&self) {
        let Some(corpus) = env::args().skip(1).find(|path| Path::new(path).is_dir()) else {
            return;
        };
        for (number, seed) in (self.seeds)().iter().enumerate() {
            fs::write(format!("{corpus}/seed-{number}"), seed).expect("the corpus is writable");
        }
    }
}

/// Splits an input at each byte 0xFF.
fn fields(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    input.split(|&byte| byte == 0xff)
}

/// The inputs that [`fields`] splits where these have a tab.
fn from_tabbed(lines: &[&str]) -> Vec<Vec<u8>> {
    let mark = |byte| if byte == b'\t' { 0xff } else { byte };
    lines.iter().map(|line| line.bytes().map(mark).collect()).collect()
}
