//! What `SCAN`, `HSCAN`, `SSCAN` and `ZSCAN` share: the cursor, the options and the reply.

use crate::c_string::until_nul;
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::handle::{Cursor, Page, ScanOptions};
use crate::number;
use crate::reply::{Reply, replies};

/// Reads a cursor.
pub(super) fn cursor(args: &mut Args<'_>) -> Outcome<Cursor> {
    let text = args.bytes()?;
    let number = match number::parse_i64(text) {
        Some(number) => number.try_into().ok(),
        None => lax_unsigned(text),
    };
    number.map(Cursor).ok_or_else(|| CommandError::new("ERR invalid cursor"))
}

/// Redis: a cursor that is not a plain integer is read as C reads one. Spaces and zeros may lead,
/// a zero byte ends it, and a minus sign wraps it around.
fn lax_unsigned(text: &[u8]) -> Option<u64> {
    let text = str::from_utf8(until_nul(text)).ok()?;
    let text = text.trim_start_matches([' ', '\t', '\n', '\x0b', '\x0c', '\r']);
    match text.strip_prefix('-') {
        Some(digits) if !digits.starts_with('+') => digits.parse().ok().map(u64::wrapping_neg),
        _ => text.parse().ok(),
    }
}

/// Reads `MATCH` and `COUNT`. `other` is offered any other word, and says whether it took it.
pub(super) fn options_with<'a>(
    mut args: Args<'a>,
    mut other: impl FnMut(&[u8], &mut Args<'a>) -> Outcome<bool>,
) -> Outcome<ScanOptions<'a>> {
    let mut options = ScanOptions::default();
    while let Some(word) = args.keyword() {
        match word.bytes() {
            b"MATCH" => options = options.matching(args.bytes()?),
            b"COUNT" => match args.integer()? {
                count @ 1.. => options = options.count(count.try_into().unwrap_or(usize::MAX)),
                _ => return Err(CommandError::SYNTAX),
            },
            word if other(word, &mut args)? => {}
            b"NOVALUES" => {
                return Err(CommandError::new("ERR NOVALUES option can only be used in HSCAN"));
            }
            _ => return Err(CommandError::SYNTAX),
        }
    }
    Ok(options)
}

/// Reads `MATCH` and `COUNT`, and nothing else.
pub(super) fn options(args: Args<'_>) -> Outcome<ScanOptions<'_>> {
    options_with(args, |_, _| Ok(false))
}

/// Runs one step of a collection's scan, if its options could be read.
///
/// Redis: the key comes first, so bad options count only if `len` finds a collection there.
pub(super) fn step<O, T>(
    options: Outcome<O>,
    len: impl FnOnce() -> crate::Result<usize>,
    scan: impl FnOnce(O) -> crate::Result<Page<T>>,
) -> Outcome<Page<T>> {
    match options {
        Ok(options) => Ok(scan(options)?),
        Err(_) if len()? == 0 => Ok(Page::new(Vec::new(), 0)),
        Err(error) => Err(error),
    }
}

/// The next cursor, and the items.
pub(super) fn reply(next: Option<Cursor>, items: Reply) -> Reply {
    replies![Reply::bulk(next.unwrap_or_default().0), items]
}
