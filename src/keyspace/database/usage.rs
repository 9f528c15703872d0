//! [`Usage`]: an amount of what a store is bounded by.

use std::ops::Add;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Usage {
    pub(crate) keys: usize,
    pub(crate) bytes: usize,
}

impl Usage {
    #[inline]
    pub(crate) fn less(self, other: Self) -> Self {
        let (keys, bytes) = (self.keys, self.bytes);
        Self { keys: keys.saturating_sub(other.keys), bytes: bytes.saturating_sub(other.bytes) }
    }

    #[inline]
    pub(in crate::keyspace) fn exceeds(self, limit: Self) -> bool {
        self.keys > limit.keys || self.bytes > limit.bytes
    }
}

impl Add for Usage {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let (keys, bytes) = (self.keys, self.bytes);
        Self { keys: keys.saturating_add(other.keys), bytes: bytes.saturating_add(other.bytes) }
    }
}
