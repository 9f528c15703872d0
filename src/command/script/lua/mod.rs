//! Running Lua.
//!
//! ```text
//! eval, function   the commands
//! library          the function libraries, compiled
//! engine, busy     one run: its commands, its errors, and the clients that it keeps waiting
//! sandbox, api     what a script sees
//! vm               the interpreter and its limits
//! ```
//!
//! As in Redis, `EVAL` and `FCALL` have an interpreter each. Each starts when it is first needed.

mod api;
mod busy;
mod convert;
mod engine;
pub(super) mod eval;
pub(super) mod function;
mod host;
mod library;
mod numeral;
mod sandbox;
mod shebang;
mod vm;

use std::sync::Arc;

use parking_lot::Mutex;

use self::busy::Activity;
use self::eval::Cache;
#[cfg(feature = "snapshot")]
pub(crate) use self::function::restore_libraries;
use self::library::Registry;
use crate::command::dispatch::Command;

/// How deep a JSON text or a MessagePack value may nest.
const MAX_NESTING: usize = 1000;

/// A store's scripts and functions.
#[derive(Default)]
pub(crate) struct Scripts {
    activity: Arc<Activity>,
    cache: Mutex<Option<Cache>>,
    registry: Mutex<Option<Registry>>,
}

impl Scripts {
    /// Whether the command runs a script that is known to have the flag `no-writes`.
    pub(crate) fn only_reads(&self, command: &Command, argv: &[&[u8]]) -> bool {
        let flags = || match (command.name, argv.get(1)?) {
            ("eval", source) => shebang::of_script(source).ok()?.0,
            ("evalsha", digest) => self.cache.try_lock()?.as_ref()?.flags(digest),
            ("fcall", name) => Some(self.registry.try_lock()?.as_mut()?.find(name)?.0.flags),
            _ => None,
        };
        flags().is_some_and(shebang::Flags::forbid_writes)
    }
}

/// A SHA-1, in lower-case hexadecimal.
type Digest = [u8; 40];

fn digest(text: &[u8]) -> Digest {
    let bytes = sha1_smol::Sha1::from(text).digest().bytes();
    let nibble = |at: usize| bytes[at / 2] >> (4 - at % 2 * 4) & 0xf;
    std::array::from_fn(|at| b"0123456789abcdef"[usize::from(nibble(at))])
}
