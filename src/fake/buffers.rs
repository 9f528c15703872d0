//! The bytes on their way from and to one socket.

use std::io::{self, Read, Write};

/// What a buffer starts with.
const SMALL: usize = 16 << 10;

/// The most that an empty buffer keeps, and that one read takes.
const LARGE: usize = 1 << 20;

/// Bytes that have arrived. It grows only when they have filled it.
#[derive(Default)]
pub(super) struct Input {
    bytes: Vec<u8>,
    start: usize,
    end: usize,
}

impl Input {
    #[inline]
    pub(super) fn unread(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    #[inline]
    pub(super) fn consume(&mut self, len: usize) {
        self.start += len;
        if self.start == self.end {
            (self.start, self.end) = (0, 0);
            if self.bytes.len() > LARGE {
                self.bytes = Vec::new();
            }
        }
    }

    /// Reads once. Returns how many bytes came, and whether they took all the room there was.
    pub(super) fn fill(&mut self, source: &mut impl Read) -> io::Result<(usize, bool)> {
        // Moving no more than was consumed keeps the time linear.
        if self.start > 0 && self.start >= self.unread().len() {
            self.bytes.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.end == self.bytes.len() {
            self.bytes.resize(self.end + self.end.clamp(SMALL, LARGE), 0);
        }
        let len = source.read(&mut self.bytes[self.end..])?;
        self.end += len;
        Ok((len, self.end == self.bytes.len()))
    }
}

/// Bytes that the socket has not yet taken.
#[derive(Default)]
pub(super) struct Output {
    /// To be appended to.
    pub(super) bytes: Vec<u8>,
    sent: usize,
    /// How many bytes have been sent since the owner last took this.
    pub(super) uncounted: usize,
}

impl Output {
    #[inline]
    pub(super) fn unsent(&self) -> usize {
        self.bytes.len() - self.sent
    }

    /// Writes as much as the socket takes without waiting.
    pub(super) fn flush(&mut self, sink: &mut impl Write) -> io::Result<()> {
        while self.unsent() > 0 {
            match sink.write(&self.bytes[self.sent..]) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(len) => (self.sent, self.uncounted) = (self.sent + len, self.uncounted + len),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        if self.sent >= self.unsent() {
            self.bytes.drain(..std::mem::take(&mut self.sent));
            if self.bytes.is_empty() && self.bytes.capacity() > 4 * LARGE {
                self.bytes = Vec::new();
            }
        }
        Ok(())
    }
}
