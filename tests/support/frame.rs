//! Replies as they are on the wire, read without any of keyloft's code.

use std::fmt;
use std::io::{self, BufRead};

use super::words::{escape, number};

/// One RESP2 or RESP3 value. It displays as a transcript spells it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Frame {
    /// `+OK`
    Status(Vec<u8>),
    /// `-ERR text`
    Error(Vec<u8>),
    /// `7`
    Integer(i64),
    /// `"text"`
    Bulk(Vec<u8>),
    /// `,1.5`, kept as text because the digits are what is compared.
    Double(Vec<u8>),
    /// `true` or `false`
    Boolean(bool),
    /// `(123`
    BigNumber(Vec<u8>),
    /// `="txt:text"`
    Verbatim(Vec<u8>),
    /// `nil`: RESP2's missing string, and RESP3's only missing value.
    Nil,
    /// `nil-array`: RESP2's missing array.
    NilArray,
    /// `[a, b]`, or the same after `set`, `map`, `push` or `attribute`.
    List(Shape, Vec<Frame>),
}

/// The kinds of aggregate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shape {
    /// Elements in order.
    Array,
    /// Distinct elements.
    Set,
    /// Keys and values, alternating.
    Map,
    /// A message that no command asked for.
    Push,
    /// Keys and values, alternating, and then the reply that they describe.
    Attribute,
}

impl Frame {
    /// Reads one frame.
    pub fn read(input: &mut impl BufRead) -> io::Result<Frame> {
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line)?;
        let [tag, text @ .., b'\r', b'\n'] = &line[..] else {
            return Err(io::ErrorKind::UnexpectedEof.into());
        };
        let malformed = || io::Error::new(io::ErrorKind::InvalidData, escape(&line));
        let length = || number::<usize>(text).ok_or_else(malformed);
        let (shape, count) = match (tag, text) {
            (b'+', _) => return Ok(Frame::Status(text.to_vec())),
            (b'-', _) => return Ok(Frame::Error(text.to_vec())),
            (b':', _) => return number(text).map(Frame::Integer).ok_or_else(malformed),
            (b',', _) => return Ok(Frame::Double(text.to_vec())),
            (b'(', _) => return Ok(Frame::BigNumber(text.to_vec())),
            (b'#', b"t" | b"f") => return Ok(Frame::Boolean(text == b"t")),

            (b'$', b"-1") | (b'_', b"") => return Ok(Frame::Nil),
            (b'*', b"-1") => return Ok(Frame::NilArray),
            (b'$' | b'=', _) => {
                let mut bytes = vec![0; length()? + 2];
                input.read_exact(&mut bytes)?;
                if !bytes.ends_with(b"\r\n") {
                    return Err(malformed());
                }
                bytes.truncate(bytes.len() - 2);
                return Ok(if *tag == b'$' { Frame::Bulk(bytes) } else { Frame::Verbatim(bytes) });
            }
            (b'*', _) => (Shape::Array, length()?),
            (b'~', _) => (Shape::Set, length()?),
            (b'>', _) => (Shape::Push, length()?),
            (b'%', _) => (Shape::Map, length()? * 2),
            (b'|', _) => (Shape::Attribute, length()? * 2 + 1),
            _ => return Err(malformed()),
        };
        let items = (0..count).map(|_| Frame::read(input)).collect::<io::Result<_>>()?;
        Ok(Frame::List(shape, items))
    }

    /// A remark in place of a reply, such as `+(blocks)`.
    pub fn remark(text: &str) -> Frame {
        Frame::Status(format!("({text})").into_bytes())
    }

    /// Whether this is an error reply.
    pub fn is_error(&self) -> bool {
        matches!(self, Frame::Error(_))
    }

    /// Whether this is a string of any kind that reads `text`.
    pub fn is(&self, text: &str) -> bool {
        self.bytes() == text.as_bytes()
    }

    /// The bytes of a string of any kind, and none for other frames.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Frame::Status(bytes)
            | Frame::Error(bytes)
            | Frame::Bulk(bytes)
            | Frame::Double(bytes)
            | Frame::BigNumber(bytes)
            | Frame::Verbatim(bytes) => bytes,
            _ => &[],
        }
    }

    /// [`Frame::bytes`] as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.bytes()).into_owned()
    }

    /// The value of an integer reply.
    pub fn integer(&self) -> Option<i64> {
        if let Frame::Integer(value) = self { Some(*value) } else { None }
    }

    /// The elements of an aggregate, and none for other frames.
    pub fn items(&self) -> &[Frame] {
        if let Frame::List(_, items) = self { items } else { &[] }
    }

    /// The value under a name in a map, or in the flat array that RESP2 has in its place.
    pub fn field(&self, name: &str) -> Option<&Frame> {
        self.items().chunks_exact(2).find(|pair| pair[0].is(name)).map(|pair| &pair[1])
    }

    /// A copy with the elements sorted, in runs of `width` that stay together.
    pub fn sorted(&self, width: usize) -> Frame {
        let Frame::List(shape, items) = self else { return self.clone() };
        let mut runs: Vec<_> = items.chunks(width).collect();
        runs.sort_unstable();
        Frame::List(*shape, runs.concat())
    }

    /// A copy that keeps types and lengths, but no numbers or strings.
    pub fn outline(&self) -> Frame {
        match self {
            Frame::Integer(_) => Frame::remark("integer"),
            Frame::Bulk(_) => Frame::remark("string"),
            Frame::Double(_) => Frame::remark("double"),
            Frame::Verbatim(_) => Frame::remark("verbatim"),
            Frame::List(shape, items) => {
                Frame::List(*shape, items.iter().map(Frame::outline).collect())
            }
            other => other.clone(),
        }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Frame::Status(text) => write!(f, "+{}", escape(text)),
            Frame::Error(text) => write!(f, "-{}", escape(text)),
            Frame::Integer(value) => write!(f, "{value}"),
            Frame::Bulk(bytes) => write!(f, "\"{}\"", escape(bytes)),
            Frame::Double(text) => write!(f, ",{}", escape(text)),
            Frame::Boolean(value) => write!(f, "{value}"),
            Frame::BigNumber(text) => write!(f, "({}", escape(text)),
            Frame::Verbatim(bytes) => write!(f, "=\"{}\"", escape(bytes)),
            Frame::Nil => f.write_str("nil"),
            Frame::NilArray => f.write_str("nil-array"),
            Frame::List(shape, items) => {
                if *shape != Shape::Array {
                    f.write_str(&format!("{shape:?}").to_lowercase())?;
                }
                let items: Vec<_> = items.iter().map(Frame::to_string).collect();
                write!(f, "[{}]", items.join(", "))
            }
        }
    }
}
