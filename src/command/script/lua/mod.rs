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

/// How deep a JSON text or a MessagePack value may nest.
const MAX_NESTING: usize = 1000;

/// A store's scripts and functions.
#[derive(Default)]
pub(crate) struct Scripts {
    activity: Arc<Activity>,
    cache: Mutex<Option<Cache>>,
    registry: Mutex<Option<Registry>>,
}

/// A SHA-1, in lower-case hexadecimal.
type Digest = [u8; 40];

fn digest(text: &[u8]) -> Digest {
    let bytes = sha1_smol::Sha1::from(text).digest().bytes();
    let nibble = |at: usize| bytes[at / 2] >> (4 - at % 2 * 4) & 0xf;
    std::array::from_fn(|at| b"0123456789abcdef"[usize::from(nibble(at))])
}

/// As much of `text` as C would see.
fn until_nul(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
}
