//! The sources of the function libraries.
//!
//! They are data, like keys, so a store that cannot run Lua still saves, loads and copies them.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::value::Value;

/// Each library's whole text, with its `#!lua name=…` line, oldest first.
///
/// A list never changes, so whoever has compiled one can tell by its address that it is current.
pub(crate) type Sources = Arc<[Value]>;

#[derive(Default)]
pub(crate) struct Libraries(Mutex<Sources>);

impl Libraries {
    pub(crate) fn sources(&self) -> Sources {
        Arc::clone(&self.0.lock())
    }

    /// The caller holds the first shard, so that no script is running.
    pub(crate) fn replace(&self, sources: Sources) {
        *self.0.lock() = sources;
    }
}
