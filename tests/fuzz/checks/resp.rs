//! Requests must parse the same whether they come whole or in pieces.

use self::parts::parser::{Bounds, Parser, Unbounded};
use crate::specimens::Words;

/// The parser and what it imports. The public way to it is a socket, too slow to fuzz through.
#[path = "../../../src"]
pub(crate) mod parts {
    #[path = "command/protocol/inline.rs"]
    pub(crate) mod inline;
    #[path = "number/integer.rs"]
    #[allow(dead_code, reason = "the parser reads no counts")]
    pub(crate) mod integer;
    #[path = "command/protocol/resp/parser.rs"]
    pub(crate) mod parser;
}

struct Unauthenticated;

impl Bounds for Unauthenticated {
    fn needs_auth(&self) -> bool {
        true
    }

    fn allows_bulk(&self, len: usize) -> bool {
        len <= 1 << 20
    }
}

/// The requests in `input` when it arrives `step` bytes at a time, and what was wrong with it.
fn parse(input: &[u8], step: usize, bounds: &impl Bounds) -> (Vec<Words>, Option<Vec<u8>>) {
    let (mut parser, mut requests) = (Parser::default(), Vec::new());
    let (mut start, mut end) = (0, 0);
    loop {
        match parser.parse(&input[start..end], bounds) {
            Ok(Some(request)) => {
                assert!(!request.frame.is_empty());
                start += request.frame.len();
                let words: Words =
                    request.with_argv(|argv| argv.iter().map(|&word| word.into()).collect());
                assert_eq!(words.is_empty(), request.is_empty());
                requests.push(words);
            }
            Ok(None) if end < input.len() => end = input.len().min(end + step),
            Ok(None) => return (requests, None),
            Err(error) => return (requests, Some(error.line())),
        }
    }
}

fn encode(words: &Words) -> Vec<u8> {
    let bulk = |word: &Vec<u8>| [format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat();
    format!("*{}\r\n", words.len()).bytes().chain(words.iter().flat_map(bulk)).collect()
}

pub fn check(input: &[u8]) {
    let whole = parse(input, input.len(), &Unbounded);
    assert_eq!(parse(input, 1, &Unbounded), whole);
    assert_eq!(parse(input, 7, &Unauthenticated), parse(input, input.len(), &Unauthenticated));
    let encoded: Vec<u8> = whole.0.iter().flat_map(encode).collect();
    assert_eq!(parse(&encoded, 5, &Unbounded), (whole.0, None));
}

pub fn seeds() -> Vec<Vec<u8>> {
    crate::from_tabbed(&[
        "*2\r\n$3\r\nGET\r\n$12\r\nhello, world\r\n*1\r\n$0\r\n\r\n",
        "*0\r\n*-1\r\n\r\nPING\n",
        "SET \"a\\x41\\n b\" 'it\\'s'\r\n",
        "*2147483647\r\n$9223372036854775807\r\nabc",
        "*11\r\n$16385\r\n",
    ])
}
