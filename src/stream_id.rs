//! [`StreamId`]: the place of an entry in a stream.

use std::fmt;
use std::str::FromStr;

use crate::error::Error;
use crate::value::Value;

/// The id of a stream entry: a time in milliseconds, and a sequence number within it.
///
/// Ids only grow along a stream. They print and parse as `ms-seq`.
///
/// # Examples
///
/// ```
/// use keyloft::StreamId;
///
/// let id: StreamId = "1700000000000-2".parse()?;
/// assert_eq!(id, StreamId::new(1_700_000_000_000, 2));
/// assert!(id < "1700000000001".parse()?);
/// # Ok::<(), keyloft::Error>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId {
    /// Milliseconds since the Unix epoch, if the id came from the clock.
    pub ms: u64,
    /// Orders the entries of one millisecond.
    pub seq: u64,
}

impl StreamId {
    /// `0-0`, which is before every entry.
    pub const MIN: Self = Self::new(0, 0);

    /// The last possible id.
    pub const MAX: Self = Self::new(u64::MAX, u64::MAX);

    /// Returns the id `ms-seq`.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(keyloft::StreamId::new(5, 1).to_string(), "5-1");
    /// ```
    #[must_use]
    pub const fn new(ms: u64, seq: u64) -> Self {
        Self { ms, seq }
    }

    #[inline]
    pub(crate) fn next(self) -> Option<Self> {
        match self.seq.checked_add(1) {
            Some(seq) => Some(Self::new(self.ms, seq)),
            None => Some(Self::new(self.ms.checked_add(1)?, 0)),
        }
    }

    #[inline]
    pub(crate) fn previous(self) -> Option<Self> {
        match self.seq.checked_sub(1) {
            Some(seq) => Some(Self::new(self.ms, seq)),
            None => Some(Self::new(self.ms.checked_sub(1)?, u64::MAX)),
        }
    }
}

impl fmt::Display for StreamId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Value::from(*self).fmt(f)
    }
}

impl fmt::Debug for StreamId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Parses `ms-seq`, or `ms` alone for `ms-0`.
impl FromStr for StreamId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (ms, seq) = text.split_once('-').unwrap_or((text, "0"));
        match (ms.parse(), seq.parse()) {
            (Ok(ms), Ok(seq)) => Ok(Self::new(ms, seq)),
            _ => Err(Error::InvalidArgument("a stream id is two numbers, as in 1700000000000-0")),
        }
    }
}

impl From<StreamId> for Value {
    #[inline]
    fn from(id: StreamId) -> Self {
        let (mut ms, mut seq) = (itoa::Buffer::new(), itoa::Buffer::new());
        let (ms, seq) = (ms.format(id.ms).as_bytes(), seq.format(id.seq).as_bytes());
        let mut text = [b'-'; 41];
        let len = ms.len() + 1 + seq.len();
        crate::bytes::copy(&mut text[..ms.len()], ms);
        crate::bytes::copy(&mut text[ms.len() + 1..len], seq);
        Self::copy_at(&text, 0, len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stepping_carries_and_stops_at_the_ends() {
        assert_eq!(StreamId::new(1, u64::MAX).next(), Some(StreamId::new(2, 0)));
        assert_eq!(StreamId::new(2, 0).previous(), Some(StreamId::new(1, u64::MAX)));
        assert_eq!((StreamId::MIN.previous(), StreamId::MAX.next()), (None, None));
    }

    #[test]
    fn text_round_trips() {
        for id in [StreamId::MIN, StreamId::new(17, 3), StreamId::MAX] {
            assert_eq!(id.to_string().parse(), Ok(id));
        }
        for text in ["", "-", "1-", "-1", "1-2-3", "18446744073709551616"] {
            assert!(text.parse::<StreamId>().is_err(), "{text:?}");
        }
    }
}
