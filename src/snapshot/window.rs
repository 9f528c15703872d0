//! [`Window`]: the part of a file that is in memory while it is loaded.

use std::io::{self, Read};

use super::checker::Checker;
use super::format::Version;
use super::reader::Reader;
use crate::error::{Error, Result};

/// It stays in the processor's cache.
const FIRST_WIDTH: usize = 256 << 10;
/// A record that proves too long is read again, so the window grows by a lot at a time.
const GROWTH: usize = 8;

pub(super) struct Window<'a> {
    source: &'a mut dyn Read,
    failed: &'a dyn Fn(io::Error) -> Error,
    bytes: Vec<u8>,
    /// Where `bytes` starts in the file.
    offset: usize,
    /// How long `bytes` is, unless the file ends first.
    width: usize,
    /// It has had all that comes before `bytes`.
    checker: Checker,
}

impl<'a> Window<'a> {
    pub(super) fn new(source: &'a mut dyn Read, failed: &'a dyn Fn(io::Error) -> Error) -> Self {
        let (bytes, checker) = (Vec::new(), Checker::new());
        Self { source, failed, bytes, offset: 0, width: FIRST_WIDTH, checker }
    }

    /// Reads no more than the header, so that what is no RDB file is refused at once.
    pub(super) fn header(&mut self) -> Result<&[u8]> {
        self.fill(Version::HEADER_BYTES).map(|()| &*self.bytes)
    }

    fn fill(&mut self, len: usize) -> Result<()> {
        let missing = (len - self.bytes.len()) as u64;
        self.source.take(missing).read_to_end(&mut self.bytes).map(drop).map_err(self.failed)
    }

    /// Lets go of what comes before `offset`, and reads on.
    pub(super) fn move_to(&mut self, offset: usize) -> Result<()> {
        self.checker.update(self.bytes.drain(..offset - self.offset).as_slice());
        self.offset = offset;
        self.fill(self.width)
    }

    pub(super) fn widen_at(&mut self, offset: usize) -> Result<()> {
        self.width = self.width.saturating_mul(GROWTH);
        self.move_to(offset)
    }

    pub(super) fn reader(&self) -> Reader<'_> {
        Reader::starting_at(self.offset, &self.bytes)
    }

    /// Whether the file ends within the window.
    pub(super) fn is_last(&self) -> bool {
        self.bytes.len() < self.width
    }

    /// With fewer bytes left than this, the window should move before another record is begun.
    pub(super) fn low_mark(&self) -> usize {
        if self.is_last() { 0 } else { self.width / 4 }
    }

    /// Checks the checksum that comes before `end`, in the last window.
    pub(super) fn verify(self, end: usize) -> Result<()> {
        let last = &self.bytes[..end - self.offset];
        self.checker.finish().verify(last).map_err(|problem| problem.at(Some(end), None))
    }
}
