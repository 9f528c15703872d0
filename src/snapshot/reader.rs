//! Reading RDB's lengths and strings from bytes that may be anything.
//!
//! ```text
//! 00xxxxxx             a length of 6 bits     11000000 to 11000010   an i8, i16 or i32, as text
//! 01xxxxxx xxxxxxxx    of 14 bits             11000011               two lengths, and LZF data
//! 10000000, 10000001   of 32 or 64 bits, big-endian
//! ```

use super::format::{LENGTH_32, LENGTH_64};
use super::{Outcome, Problem};
use crate::handle::Bytes;
use crate::value::Value;

const INTEGER_8: u8 = 0xc0;
const INTEGER_32: u8 = 0xc2;
const COMPRESSED: u8 = 0xc3;

/// At best, three bytes of LZF stand for 264.
const MAX_LZF_RATIO: usize = 88;

pub(super) struct Reader<'a> {
    rest: &'a [u8],
    len: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, len: bytes.len() }
    }

    /// A reader of part of a file, which counts its offsets from the file's start.
    pub(super) fn starting_at(offset: usize, bytes: &'a [u8]) -> Self {
        Self { rest: bytes, len: offset + bytes.len() }
    }

    /// How many bytes have been read.
    pub(super) fn offset(&self) -> usize {
        self.len - self.rest.len()
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub(super) fn remaining(&self) -> usize {
        self.rest.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// Fails unless everything has been read.
    pub(super) fn end(&self) -> Outcome {
        if self.is_empty() { Ok(()) } else { Err(Problem::Corrupt("more follows the end")) }
    }

    #[inline]
    pub(super) fn byte(&mut self) -> Outcome<u8> {
        self.rest.split_off_first().copied().ok_or(Problem::Truncated)
    }

    #[inline]
    pub(super) fn bytes(&mut self, len: usize) -> Outcome<&'a [u8]> {
        self.rest.split_off(..len).ok_or(Problem::Truncated)
    }

    #[inline]
    pub(super) fn array<const N: usize>(&mut self) -> Outcome<[u8; N]> {
        let (array, rest) = self.rest.split_first_chunk().ok_or(Problem::Truncated)?;
        self.rest = rest;
        Ok(*array)
    }

    /// A little-endian signed integer of 1 to 8 bytes.
    #[inline]
    pub(super) fn signed(&mut self, width: usize) -> Outcome<i64> {
        let mut bytes = [0; 8];
        bytes[8 - width..].copy_from_slice(self.bytes(width)?);
        Ok(i64::from_le_bytes(bytes) >> (64 - 8 * width))
    }

    /// A time in Unix milliseconds.
    #[inline]
    pub(super) fn time(&mut self) -> Outcome<i64> {
        self.array().map(i64::from_le_bytes)
    }

    /// An unsigned number, spelled as a length is.
    #[inline(always)]
    pub(super) fn number(&mut self) -> Outcome<u64> {
        match self.byte()? {
            first @ ..0x40 => Ok(first.into()),
            first @ 0x40..0x80 => Ok(u16::from_be_bytes([first & 0x3f, self.byte()?]).into()),
            LENGTH_32 => Ok(u32::from_be_bytes(self.array()?).into()),
            LENGTH_64 => self.array().map(u64::from_be_bytes),
            _ => Err(Problem::Corrupt("a length has no known form")),
        }
    }

    /// How many things follow, of at least a byte each.
    #[inline]
    pub(super) fn count(&mut self) -> Outcome<usize> {
        let count = usize::try_from(self.number()?).ok();
        count.filter(|&count| count <= self.rest.len()).ok_or(Problem::Truncated)
    }

    #[inline(always)]
    pub(super) fn string(&mut self) -> Outcome<Bytes<'a>> {
        if self.is_encoded() { self.encoded_string() } else { self.plain_string().map(Bytes::from) }
    }

    /// Like [`Reader::string`], but one that has to be decoded is kept in `spare`. Returning a
    /// plain slice is quicker than moving a [`Bytes`].
    #[inline(always)]
    pub(super) fn slice<'s>(&mut self, spare: &'s mut Option<Bytes<'a>>) -> Outcome<&'s [u8]> {
        if self.is_encoded() {
            Ok(spare.insert(self.encoded_string()?))
        } else {
            self.plain_string()
        }
    }

    #[inline]
    fn is_encoded(&self) -> bool {
        matches!(self.rest, [INTEGER_8..=COMPRESSED, ..])
    }

    #[inline(always)]
    fn plain_string(&mut self) -> Outcome<&'a [u8]> {
        let len = self.count()?;
        self.bytes(len)
    }

    fn encoded_string(&mut self) -> Outcome<Bytes<'a>> {
        if let first @ ..=INTEGER_32 = self.byte()? {
            return Ok(Value::from(self.signed(1 << (first - INTEGER_8))?).into());
        }
        let (packed_len, len) = (self.count()?, self.number()?);
        let packed = self.bytes(packed_len)?;
        let Ok(len) = i32::try_from(len).map(|len| len as usize) else {
            return Err(Problem::Unsupported("a compressed string of 2 GiB or more"));
        };
        let is_possible = len <= packed_len.saturating_mul(MAX_LZF_RATIO);
        let string = is_possible.then(|| lzf::decompress(packed, len).ok()).flatten();
        let string = string.filter(|string| string.len() == len);
        string.map(Bytes::from).ok_or(Problem::Corrupt("a compressed string does not unpack"))
    }
}
