//! Reading requests from bytes that arrive in any pieces.
//!
//! ```text
//! *2\r\n  $3\r\nGET\r\n  $4\r\nname\r\n      a count, and so many bulk strings
//! GET name\r\n                               or one line, as a person would type it
//! ```
//!
//! The parser copies no bulk string and looks at no byte twice, and a declared length reserves
//! nothing.

use std::array;
use std::borrow::Cow;
use std::ops::Range;

use crate::command::protocol::inline;
use crate::number;

/// The longest inline command, or line with a length.
const LONGEST_LINE: usize = 64 << 10;

/// What the sender of a request may declare.
pub(crate) trait Bounds {
    /// Whether it has yet to log in, and so may send only short requests.
    fn needs_auth(&self) -> bool;

    fn allows_bulk(&self, len: usize) -> bool;
}

/// For requests that have been accepted before.
#[cfg_attr(not(feature = "fake"), allow(dead_code))]
pub(crate) struct Unbounded;

impl Bounds for Unbounded {
    fn needs_auth(&self) -> bool {
        false
    }

    fn allows_bulk(&self, _: usize) -> bool {
        true
    }
}

/// Why the bytes are not a request. Nothing after them can be understood.
#[derive(Debug, PartialEq)]
pub(crate) struct ProtocolError(Cow<'static, [u8]>);

fn malformed<T>(why: &'static str) -> Result<T, ProtocolError> {
    Err(ProtocolError(why.as_bytes().into()))
}

impl ProtocolError {
    /// The line of the error reply.
    pub(crate) fn line(&self) -> Vec<u8> {
        [b"ERR Protocol error: ", &*self.0].concat()
    }
}

/// One whole request.
pub(crate) struct Request<'a> {
    /// The bytes that it came as.
    pub(crate) frame: &'a [u8],
    text: &'a [u8],
    /// Where each argument is in `text`.
    arguments: &'a [Range<usize>],
}

impl Request<'_> {
    /// Whether it is a blank line or a count of zero, which get no reply.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.arguments.is_empty()
    }

    /// Lends the command's name and arguments.
    #[inline]
    pub(crate) fn with_argv<R>(&self, work: impl FnOnce(&[&[u8]]) -> R) -> R {
        let argument = |range: &Range<usize>| &self.text[range.clone()];
        let (few, many): ([&[u8]; 6], Vec<_>);
        work(if self.arguments.len() <= 6 {
            few = array::from_fn(|at| self.arguments.get(at).map_or(&[][..], argument));
            &few[..self.arguments.len()]
        } else {
            many = self.arguments.iter().map(argument).collect();
            &many
        })
    }
}

/// How far it has got with one request. Positions count from that request's first byte.
#[derive(Default)]
pub(crate) struct Parser {
    /// The first byte that is not yet understood.
    at: usize,
    /// The line that starts at `at` does not end before here.
    searched: usize,
    /// How many bulk strings are still to come.
    missing: usize,
    /// The length of the bulk string at `at`, once its line is read.
    bulk_len: Option<usize>,
    arguments: Vec<Range<usize>>,
    /// The words of an inline command.
    unquoted: Vec<u8>,
}

impl Parser {
    /// Reads the request at the start of `input`. After `None`, call again with the same bytes and
    /// more. After a request, call again with what follows its frame.
    #[inline]
    pub(crate) fn parse<'a>(
        &'a mut self,
        input: &'a [u8],
        bounds: &impl Bounds,
    ) -> Result<Option<Request<'a>>, ProtocolError> {
        if self.at == 0 {
            self.arguments.clear();
            self.arguments.shrink_to(1024);
        }
        let Some(&first) = input.first() else { return Ok(None) };
        let is_inline = first != b'*';
        if !(if is_inline { self.read_inline(input) } else { self.read_bulks(input, bounds) })? {
            return Ok(None);
        }
        let text = if is_inline { &self.unquoted } else { input };
        let frame = &input[..self.at];
        (self.at, self.searched) = (0, 0);
        Ok(Some(Request { frame, text, arguments: &self.arguments }))
    }

    fn read_inline(&mut self, input: &[u8]) -> Result<bool, ProtocolError> {
        let Some(end) = self.find(b'\n', input, "too big inline request")? else {
            return Ok(false);
        };
        self.at = end + 1;
        self.unquoted.clear();
        match inline::split(&input[..end], &mut self.unquoted, &mut self.arguments) {
            Some(()) => Ok(true),
            None => malformed("unbalanced quotes in request"),
        }
    }

    #[inline]
    fn read_bulks(&mut self, input: &[u8], bounds: &impl Bounds) -> Result<bool, ProtocolError> {
        const LONGEST_COUNT: i64 = i32::MAX as i64;
        if self.at == 0 {
            self.missing = match self.read_length(input, "too big mbulk count string")? {
                None => return Ok(false),
                Some(Some(11..=LONGEST_COUNT)) if bounds.needs_auth() => {
                    return malformed("unauthenticated multibulk length");
                }
                Some(Some(count @ ..=LONGEST_COUNT)) => count.max(0) as usize,
                Some(_) => return malformed("invalid multibulk length"),
            };
        }
        while self.missing > 0 {
            let len = match self.bulk_len.take() {
                None => self.read_bulk_len(input, bounds)?,
                known => known,
            };
            // Redis: the two bytes after a bulk string are skipped, whatever they are.
            let Some(len) = len.filter(|len| input.len() - self.at >= len + 2) else {
                self.bulk_len = len;
                return Ok(false);
            };
            self.arguments.push(self.at..self.at + len);
            self.at += len + 2;
            self.missing -= 1;
        }
        Ok(true)
    }

    #[inline]
    fn read_bulk_len(
        &mut self,
        input: &[u8],
        bounds: &impl Bounds,
    ) -> Result<Option<usize>, ProtocolError> {
        let start = self.at;
        let Some(len) = self.read_length(input, "too big bulk count string")? else {
            return Ok(None);
        };
        if input[start] != b'$' {
            let why = [b"expected '$', got '", &input[start..=start], b"'"].concat();
            return Err(ProtocolError(why.into()));
        }
        let len = len.and_then(|len| usize::try_from(isize::try_from(len).ok()?).ok());
        match len.filter(|&len| bounds.allows_bulk(len)) {
            Some(16_385..) if bounds.needs_auth() => malformed("unauthenticated bulk length"),
            Some(len) => Ok(Some(len)),
            None => malformed("invalid bulk length"),
        }
    }

    /// Takes a line of one mark and a number, once it is whole. The inner `None` is no number.
    #[inline]
    fn read_length(
        &mut self,
        input: &[u8],
        too_long: &'static str,
    ) -> Result<Option<Option<i64>>, ProtocolError> {
        let digit = |byte: u8| i64::from(byte - b'0');
        let (number, len) = match input[self.at..] {
            [b'$' | b'*', ones @ b'0'..=b'9', b'\r', _, ..] => (digit(ones), 4),
            [b'$' | b'*', tens @ b'1'..=b'9', ones @ b'0'..=b'9', b'\r', _, ..] => {
                (digit(tens) * 10 + digit(ones), 5)
            }
            _ => return self.read_any_length(input, too_long),
        };
        self.at += len;
        Ok(Some(Some(number)))
    }

    /// Kept apart, so that the case of one or two digits is small enough to be inlined.
    #[inline(never)]
    fn read_any_length(
        &mut self,
        input: &[u8],
        too_long: &'static str,
    ) -> Result<Option<Option<i64>>, ProtocolError> {
        let end = self.find(b'\r', input, too_long)?.filter(|end| end + 1 < input.len());
        Ok(end.map(|end| {
            let number = input.get(self.at + 1..end).and_then(number::parse_i64);
            self.at = end + 2;
            number
        }))
    }

    /// Finds the byte that ends the line at `at`.
    fn find(
        &mut self,
        end: u8,
        input: &[u8],
        too_long: &'static str,
    ) -> Result<Option<usize>, ProtocolError> {
        let (from, limit) = (self.searched.max(self.at), self.at + LONGEST_LINE + 1);
        let window = &input[from..input.len().min(limit)];
        let found = memchr::memchr(end, window);
        self.searched = from + found.unwrap_or(window.len());
        if self.searched == limit { malformed(too_long) } else { Ok(found.map(|_| self.searched)) }
    }
}
