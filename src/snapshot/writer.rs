//! Writing RDB's lengths and strings, which [`reader`](super::reader) lays out.

use super::format::{LENGTH_32, LENGTH_64, Target, Version};

pub(super) struct Writer {
    pub(super) bytes: Vec<u8>,
    pub(super) target: Target,
    /// The oldest version that holds what has been written.
    pub(super) version: Version,
}

impl Writer {
    pub(super) fn new(target: Target, capacity: usize) -> Self {
        Self { bytes: Vec::with_capacity(capacity), target, version: Version::REDIS_7_0 }
    }

    pub(super) fn require(&mut self, version: Version) {
        self.version = self.version.max(version);
    }

    #[inline]
    pub(super) fn byte(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    #[inline]
    pub(super) fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// A time in Unix milliseconds.
    #[inline]
    pub(super) fn time(&mut self, unix_ms: i64) {
        self.raw(&unix_ms.to_le_bytes());
    }

    #[inline(always)]
    pub(super) fn number(&mut self, number: u64) {
        match number {
            ..0x40 => self.byte(number as u8),
            0x40..0x4000 => self.raw(&(number as u16 | 0x4000).to_be_bytes()),
            0x4000..=0xffff_ffff => {
                self.byte(LENGTH_32);
                self.raw(&(number as u32).to_be_bytes());
            }
            _ => {
                self.byte(LENGTH_64);
                self.raw(&number.to_be_bytes());
            }
        }
    }

    #[inline]
    pub(super) fn count(&mut self, count: usize) {
        self.number(count as u64);
    }

    /// Strings are not compressed, because that would take longer than all the rest of a save.
    #[inline(always)]
    pub(super) fn string(&mut self, string: &[u8]) {
        self.count(string.len());
        self.raw(string);
    }
}
