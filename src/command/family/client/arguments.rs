//! The arguments that several connection commands take.

use crate::command::protocol::{CommandError, Outcome, is_keyword};
use crate::value::Value;

/// Reads one of two words, which are in upper case.
pub(super) fn choice(word: &[u8], yes: &str, no: &str) -> Outcome<bool> {
    match word {
        _ if is_keyword(word, yes) => Ok(true),
        _ if is_keyword(word, no) => Ok(false),
        _ => Err(CommandError::SYNTAX),
    }
}

pub(super) fn client_name(text: &[u8]) -> Outcome<Value> {
    label(b"Client names", text)
}

/// Checks a word that `CLIENT LIST` would print.
pub(super) fn label(what: &[u8], text: &[u8]) -> Outcome<Value> {
    const RULE: &str = " cannot contain spaces, newlines or special characters.";
    // Redis: the check stops at a zero byte.
    match text.iter().take_while(|&&byte| byte != 0).all(u8::is_ascii_graphic) {
        true => Ok(text.into()),
        false => Err(CommandError::quoting("ERR ", what, RULE)),
    }
}
