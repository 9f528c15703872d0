//! `cjson.decode`, which is laxer than JSON about numbers and control characters.

use std::borrow::Cow;

use super::{Setting, Settings};
use crate::c_string::until_nul;
use crate::lua::numeral::{self, starts_with_word};
use crate::lua::vm::{Index, Raise, Result, Stack};

pub(super) fn decode(stack: &mut Stack<'_>) -> Result {
    let settings = Settings::for_one_argument(stack)?;
    let text = stack.string_argument(1)?;
    if let [0, _, ..] | [_, 0, ..] = *text {
        return Err(stack.error("JSON parser does not support UTF-16 or UTF-32"));
    }
    let mut decoder = Decoder {
        lexer: Lexer {
            text: until_nul(&text),
            at: 0,
            start: 0,
            takes_invalid_numbers: settings.get(stack, Setting::DecodeInvalidNumbers)? != 0,
        },
        token: Token::End,
        max_depth: settings.depth(stack, Setting::DecodeDepth)?,
        marks_arrays: (settings.get(stack, Setting::MarkArrays)? != 0).then_some(settings),
    };
    decoder.advance();
    decoder.value(stack, 0)?;
    match decoder.advance() {
        Token::End => Ok(()),
        _ => Err(decoder.expected(stack, "the end")),
    }
}

enum Token<'a> {
    /// One of `{}[]:,`.
    Mark(u8),
    String(Cow<'a, [u8]>),
    Number(f64),
    Boolean(bool),
    Null,
    End,
    Invalid(&'static str),
}

impl Token<'_> {
    fn name(&self) -> &'static str {
        match self {
            Self::Mark(b'{') => "T_OBJ_BEGIN",
            Self::Mark(b'}') => "T_OBJ_END",
            Self::Mark(b'[') => "T_ARR_BEGIN",
            Self::Mark(b']') => "T_ARR_END",
            Self::Mark(b':') => "T_COLON",
            Self::Mark(_) => "T_COMMA",
            Self::String(_) => "T_STRING",
            Self::Number(_) => "T_NUMBER",
            Self::Boolean(_) => "T_BOOLEAN",
            Self::Null => "T_NULL",
            Self::End => "T_END",
            Self::Invalid(why) => why,
        }
    }
}

struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
    /// Where the last token starts, or where it went wrong.
    start: usize,
    takes_invalid_numbers: bool,
}

impl<'a> Lexer<'a> {
    fn next(&mut self) -> Token<'a> {
        while let Some(b' ' | b'\t' | b'\n' | b'\r') = self.text.get(self.at) {
            self.at += 1;
        }
        self.start = self.at;
        let rest = &self.text[self.at..];
        let (token, len) = match *rest {
            [] => (Token::End, 0),
            [mark @ (b'{' | b'}' | b'[' | b']' | b':' | b','), ..] => (Token::Mark(mark), 1),
            [b'"', ..] => return self.string().unwrap_or_else(Token::Invalid),
            [b't', b'r', b'u', b'e', ..] => (Token::Boolean(true), 4),
            [b'f', b'a', b'l', b's', b'e', ..] => (Token::Boolean(false), 5),
            [b'n', b'u', b'l', b'l', ..] => (Token::Null, 4),
            [first, ..] => {
                let (is_plain, is_lax) = (matches!(first, b'-' | b'0'..=b'9'), is_lax_number(rest));
                match numeral::read(rest) {
                    _ if !(is_plain || is_lax && self.takes_invalid_numbers) => {
                        (Token::Invalid("invalid token"), 0)
                    }
                    Some((number, len)) if !is_lax || self.takes_invalid_numbers => {
                        (Token::Number(number), len)
                    }
                    _ => (Token::Invalid("invalid number"), 0),
                }
            }
        };
        self.at += len;
        token
    }

    fn string(&mut self) -> std::result::Result<Token<'a>, &'static str> {
        let (opening, mut unescaped) = (self.at, Vec::new());
        self.at += 1;
        loop {
            let rest = &self.text[self.at..];
            let plain = &rest[..memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len())];
            self.at += plain.len();
            self.start = self.at;
            if self.text.get(self.at).ok_or("unexpected end of string")? == &b'"' {
                (self.start, self.at) = (opening, self.at + 1);
                if unescaped.is_empty() {
                    return Ok(Token::String(plain.into()));
                }
                unescaped.extend_from_slice(plain);
                return Ok(Token::String(unescaped.into()));
            }
            unescaped.extend_from_slice(plain);
            let (character, len) = unescape(&self.text[self.at..])?;
            unescaped.extend(character.encode_utf8(&mut [0; 4]).bytes());
            self.at += len;
        }
    }
}

/// Whether this starts like a number that C reads and JSON does not.
fn is_lax_number(text: &[u8]) -> bool {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    text.starts_with(b"+")
        || matches!(unsigned, [b'0', b'x' | b'X' | b'0'..=b'9', ..])
        || starts_with_word(unsigned, "inf")
        || starts_with_word(unsigned, "nan")
}

/// The character that an escape stands for, and the escape's length.
fn unescape(text: &[u8]) -> std::result::Result<(char, usize), &'static str> {
    let character = match text.get(1) {
        Some(&byte @ (b'"' | b'\\' | b'/')) => byte.into(),
        Some(b'b') => '\x08',
        Some(b'f') => '\x0c',
        Some(b'n') => '\n',
        Some(b'r') => '\r',
        Some(b't') => '\t',
        Some(b'u') => {
            let units = text.chunks(6).map_while(|escape| {
                let digits = escape.strip_prefix(b"\\u").filter(|digits| digits.len() == 4)?;
                digits.iter().try_fold(0, |unit: u16, &digit| {
                    Some(unit << 4 | char::from(digit).to_digit(16)? as u16)
                })
            });
            let character = char::decode_utf16(units).next().and_then(|decoded| decoded.ok());
            let character = character.ok_or("invalid unicode escape code")?;
            return Ok((character, 6 * character.len_utf16()));
        }
        _ => return Err("invalid escape code"),
    };
    Ok((character, 2))
}

struct Decoder<'a> {
    lexer: Lexer<'a>,
    token: Token<'a>,
    max_depth: usize,
    /// The settings that hold the metatable for arrays, if they are to get it.
    marks_arrays: Option<Settings>,
}

impl<'a> Decoder<'a> {
    fn advance(&mut self) -> &Token<'a> {
        self.token = self.lexer.next();
        &self.token
    }

    #[cold]
    fn expected(&self, stack: &mut Stack<'_>, what: &str) -> Raise {
        let (found, at) = (self.token.name(), self.lexer.start + 1);
        stack.error(format!("Expected {what} but found {found} at character {at}"))
    }

    #[cold]
    fn too_deep(&self, stack: &mut Stack<'_>) -> Raise {
        let (depth, at) = (self.max_depth + 1, self.lexer.at);
        stack.error(format!("Found too many nested data structures ({depth}) at character {at}"))
    }

    /// Pushes the value that starts with the present token.
    fn value(&mut self, stack: &mut Stack<'_>, depth: usize) -> Result<Index> {
        stack.spend(4)?;
        match &self.token {
            Token::String(bytes) => stack.push_string(bytes),
            Token::Number(number) => stack.push_number(*number),
            Token::Boolean(truth) => stack.push_boolean(*truth),
            Token::Null => stack.push_null(),
            Token::Mark(b'{' | b'[') if depth == self.max_depth => Err(self.too_deep(stack)),
            Token::Mark(b'{') => self.object(stack, depth + 1),
            Token::Mark(b'[') => self.array(stack, depth + 1),
            _ => Err(self.expected(stack, "value")),
        }
    }

    /// Moves to the next member, and returns whether there is one.
    fn has_member(&mut self, stack: &mut Stack<'_>, is_first: bool, end: u8) -> Result<bool> {
        match self.advance() {
            Token::Mark(mark) if *mark == end => return Ok(false),
            _ if is_first => {}
            Token::Mark(b',') => _ = self.advance(),
            _ if end == b']' => return Err(self.expected(stack, "comma or array end")),
            _ => return Err(self.expected(stack, "comma or object end")),
        }
        Ok(true)
    }

    fn array(&mut self, stack: &mut Stack<'_>, depth: usize) -> Result<Index> {
        let (table, mut len) = (stack.push_table(0)?, 0);
        if let Some(settings) = self.marks_arrays {
            stack.push_element(settings.0, Setting::ArrayMetatable as i32)?;
            stack.set_metatable(table);
        }
        while self.has_member(stack, len == 0, b']')? {
            len += 1;
            self.value(stack, depth)?;
            stack.set_element(table, len)?;
        }
        Ok(table)
    }

    fn object(&mut self, stack: &mut Stack<'_>, depth: usize) -> Result<Index> {
        let (table, mut is_first) = (stack.push_table(0)?, true);
        while self.has_member(stack, std::mem::take(&mut is_first), b'}')? {
            self.key(stack)?;
            self.value(stack, depth)?;
            stack.set(table)?;
        }
        Ok(table)
    }

    /// Pushes a key, and moves past its colon.
    fn key(&mut self, stack: &mut Stack<'_>) -> Result {
        let Token::String(key) = &self.token else {
            return Err(self.expected(stack, "object key string"));
        };
        stack.push_string(key)?;
        let Token::Mark(b':') = self.advance() else { return Err(self.expected(stack, "colon")) };
        self.advance();
        Ok(())
    }
}
