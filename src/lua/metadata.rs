//! The names and flags that scripts, libraries and functions declare.

/// A set of the flags in [`Flags::NAMES`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Flags(u8);

impl Flags {
    const NAMES: [&str; 5] =
        ["no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"];

    /// Adds the flag that is so named, if there is one.
    pub(crate) fn with(self, name: &[u8]) -> Option<Self> {
        let bit = Self::NAMES.iter().position(|known| known.as_bytes() == name)?;
        Some(Self(self.0 | 1 << bit))
    }

    pub(crate) fn forbid_writes(self) -> bool {
        self.0 & 1 != 0
    }

    pub(crate) fn allow_oom(self) -> bool {
        self.0 & 2 != 0
    }

    pub(crate) fn need_memory(self) -> bool {
        !self.forbid_writes() && !self.allow_oom()
    }

    pub(crate) fn forbid_cluster(self) -> bool {
        self.0 & 8 != 0
    }

    pub(crate) fn allow_cross_slot_keys(self) -> bool {
        self.0 & 16 != 0
    }

    pub(crate) fn names(self) -> impl Iterator<Item = &'static str> {
        (0..).zip(Self::NAMES).filter(move |(bit, _)| self.0 & 1 << bit != 0).map(|(_, name)| name)
    }
}

pub(crate) const BAD_NAME: &str = "Library names can only contain letters, numbers, or \
    underscores(_) and must be at least one character long";

/// Whether a library or a function may be called this.
pub(crate) fn is_name(name: &[u8]) -> bool {
    !name.is_empty() && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
