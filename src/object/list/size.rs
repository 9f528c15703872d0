//! A list's size as Redis counts it, which decides the encoding that it reports.

use crate::number;
use crate::object::ListLimit;

/// Redis: the header and terminator of its listpack.
pub(super) const EMPTY_SIZE: usize = 7;

/// What a list may hold and report `listpack`.
pub(super) struct Capacity {
    len: usize,
    size: usize,
}

impl Capacity {
    /// Redis: a limit in elements comes with one in bytes, which is never halved.
    const SAFE_SIZE: usize = 8192;

    #[inline]
    pub(super) fn of(limit: ListLimit) -> Self {
        match limit {
            ListLimit::Entries(len) => Self { len: len.max(1), size: Self::SAFE_SIZE },
            ListLimit::Bytes(size) => Self { len: usize::MAX, size },
        }
    }

    #[inline]
    pub(super) fn half(limit: ListLimit) -> Self {
        match limit {
            ListLimit::Entries(len) => Self { len: len / 2, size: Self::SAFE_SIZE },
            ListLimit::Bytes(size) => Self { len: usize::MAX, size: size / 2 },
        }
    }

    #[inline]
    pub(super) fn holds(&self, len: usize, size: usize) -> bool {
        len <= self.len && size <= self.size
    }

    /// No heavier quicklist fits, even if it is all integers, which Redis stores in binary.
    #[inline]
    pub(super) fn weight(&self) -> usize {
        self.size.min(usize::MAX / 3) * 3
    }
}

/// The bytes that an element takes in Redis's listpack.
#[inline]
pub(super) fn entry_size(element: &[u8]) -> usize {
    let body = match (number::parse_i64(element), element.len()) {
        (Some(0..128), _) => 1,
        (Some(-0x1000..0x1000), _) => 2,
        (Some(-0x8000..0x8000), _) => 3,
        (Some(-0x80_0000..0x80_0000), _) => 4,
        (Some(-0x8000_0000..0x8000_0000), _) => 5,
        (Some(_), _) => 9,
        (None, len @ ..64) => 1 + len,
        (None, len @ ..4096) => 2 + len,
        (None, len) => 5 + len,
    };
    // The body's own length follows it, seven bits to a byte.
    body + body.ilog2() as usize / 7 + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_element_has_the_size_that_redis_gives_it() {
        let integers = [(127, 2), (128, 3), (-1, 3), (-4096, 3), (4096, 4), (-32769, 5)];
        for (integer, size) in integers.into_iter().chain([(1_i64 << 23, 6), (1 << 31, 10)]) {
            assert_eq!(entry_size(integer.to_string().as_bytes()), size, "{integer}");
        }
        let texts = [(0, 2), (63, 65), (64, 67), (125, 128), (126, 130), (4095, 4099)];
        for (len, size) in texts.into_iter().chain([(4096, 4103), (16378, 16385), (16379, 16387)]) {
            assert_eq!(entry_size(&vec![b'x'; len]), size, "{len} bytes");
        }
    }
}
