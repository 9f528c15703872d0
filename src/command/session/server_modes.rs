//! [`ServerModes`]: the reasons for which every command takes the slow path.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Copy)]
pub(crate) enum ServerMode {
    /// It is one of a topology's servers.
    Node,
    Monitored,
    /// A client has set `maxmemory`, so commands are refused by Redis's rule and not the store's.
    MemoryLimit,
    /// A client has set a threshold for slow commands, so a sample of the calls will not do.
    TimesEveryCall,
    /// The last save failed, and the settings say that writes must then stop.
    #[cfg(feature = "fake")]
    CannotSave,
}

/// They share a byte, so that the fast path rules them all out with one load.
#[derive(Default)]
pub(crate) struct ServerModes(AtomicU8);

impl ServerModes {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.load(Relaxed) == 0
    }

    #[inline]
    pub(crate) fn has(&self, mode: ServerMode) -> bool {
        self.0.load(Relaxed) & 1 << mode as u8 != 0
    }

    pub(crate) fn set(&self, mode: ServerMode, on: bool) {
        let bit = 1 << mode as u8;
        _ = if on { self.0.fetch_or(bit, Relaxed) } else { self.0.fetch_and(!bit, Relaxed) };
    }
}
