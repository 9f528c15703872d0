//! The functions of `string` that can run long, or differ by platform. These count their work, so
//! the limits hold in them.

use std::ops::Range;

use super::pattern::{Capture, Failure, Matcher};
use super::{number_in, set_number_in};
use crate::c_string::until_nul;
use crate::lua::vm::{Index, Item, Native, Raise, Result, Stack, to_text};

const FUNCTIONS: &[(&str, Native)] = &[
    ("find", find),
    ("format", super::format::format),
    ("match", first_match),
    ("gmatch", gmatch),
    ("gfind", gmatch),
    ("gsub", gsub),
    ("rep", rep),
];

pub(crate) fn open(stack: &mut Stack<'_>, string: Index) -> Result {
    super::add_functions(stack, string, FUNCTIONS)
}

fn rep(stack: &mut Stack<'_>) -> Result {
    let text = stack.string_argument(1)?;
    let count = usize::try_from(stack.integer_argument(2)? as i32).unwrap_or(0);
    stack.afford(text.len().saturating_mul(count))?;
    stack.push_string(text.repeat(count)).map(drop)
}

fn raise(stack: &mut Stack<'_>, failure: Failure) -> Raise {
    match failure {
        Failure::Malformed(why) => stack.error(why),
        Failure::Interrupted => Raise::Stopped,
    }
}

/// Finds the first match that starts in `starts`.
fn search(
    stack: &mut Stack<'_>,
    matcher: &mut Matcher<'_>,
    starts: Range<usize>,
) -> Result<Option<Range<usize>>> {
    for start in starts {
        let proceed = |work, bytes| stack.spend(work).and(stack.afford(bytes)).is_ok();
        if let Some(end) = matcher.match_at(start, proceed).map_err(|why| raise(stack, why))? {
            return Ok(Some(start..end));
        }
    }
    Ok(None)
}

/// Splits off a leading `^`. Lua 5.1's patterns end at a zero byte.
fn split_anchor(pattern: &[u8]) -> (bool, &[u8]) {
    let pattern = until_nul(pattern);
    pattern.strip_prefix(b"^").map_or((false, pattern), |rest| (true, rest))
}

fn starts(from: usize, text: &[u8], anchored: bool) -> Range<usize> {
    from..1 + if anchored { from } else { text.len() }
}

fn push_capture(
    stack: &mut Stack<'_>,
    matcher: &Matcher<'_>,
    index: usize,
    whole: &Range<usize>,
) -> Result<Index> {
    match matcher.capture(index, whole.clone()).map_err(|why| raise(stack, why))? {
        Capture::Text(range) => stack.push_string(&matcher.text[range]),
        Capture::Position(at) => stack.push_number((at + 1) as f64),
    }
}

/// Pushes the captures, or the whole match if there are none.
fn push_captures(stack: &mut Stack<'_>, matcher: &Matcher<'_>, whole: &Range<usize>) -> Result {
    (0..matcher.capture_count().max(1))
        .try_for_each(|index| push_capture(stack, matcher, index, whole).map(drop))
}

/// The offset that the third argument gives, which counts from the end if it is negative.
fn offset_argument(stack: &mut Stack<'_>, text: &[u8]) -> Result<usize> {
    let (position, len) = (stack.integer_argument_or(3, 1)?, text.len() as i64);
    Ok(if position < 0 { position + len } else { position - 1 }.clamp(0, len) as usize)
}

fn find(stack: &mut Stack<'_>) -> Result {
    let (text, pattern) = (stack.string_argument(1)?, stack.string_argument(2)?);
    let from = offset_argument(stack, &text)?;
    let (anchored, rest) = split_anchor(&pattern);
    let mut matcher = Matcher::new(&text, rest);
    let is_special = |byte| b"^$*+?.([%-".contains(byte);
    let found = if stack.argument(4).is_true() || !until_nul(&pattern).iter().any(is_special) {
        stack.spend(text.len() / 16)?;
        memchr::memmem::find(&text[from..], &pattern).map(|at| from + at..from + at + pattern.len())
    } else {
        search(stack, &mut matcher, starts(from, &text, anchored))?
    };
    let Some(found) = found else { return stack.push_nil().map(drop) };
    stack.push_number((found.start + 1) as f64)?;
    stack.push_number(found.end as f64)?;
    if matcher.capture_count() > 0 { push_captures(stack, &matcher, &found) } else { Ok(()) }
}

fn first_match(stack: &mut Stack<'_>) -> Result {
    let (text, pattern) = (stack.string_argument(1)?, stack.string_argument(2)?);
    let from = offset_argument(stack, &text)?;
    let (anchored, pattern) = split_anchor(&pattern);
    let mut matcher = Matcher::new(&text, pattern);
    match search(stack, &mut matcher, starts(from, &text, anchored))? {
        Some(found) => push_captures(stack, &matcher, &found),
        None => stack.push_nil().map(drop),
    }
}

/// Where `gmatch`'s iterator keeps the offset, after the text and the pattern.
const OFFSET: i32 = 3;

fn gmatch(stack: &mut Stack<'_>) -> Result {
    let state = stack.push_table(3)?;
    for at in [1, 2] {
        stack.string_argument(at)?;
        stack.push_copy(at)?;
        stack.set_element(state, at)?;
    }
    stack.push_native(next_match).map(drop)
}

fn next_match(stack: &mut Stack<'_>) -> Result {
    let state = stack.push_own_value()?;
    let (text, pattern) = (stack.push_element(state, 1)?, stack.push_element(state, 2)?);
    stack.pin();
    let (text, pattern) = (stack.string_argument(text)?, stack.string_argument(pattern)?);
    let from = number_in(stack, state, OFFSET)? as usize;
    let mut matcher = Matcher::new(&text, until_nul(&pattern));
    let Some(found) = search(stack, &mut matcher, starts(from, &text, false))? else {
        return Ok(());
    };
    set_number_in(stack, state, OFFSET, found.end.max(found.start + 1) as f64)?;
    push_captures(stack, &matcher, &found)
}

fn gsub(stack: &mut Stack<'_>) -> Result {
    let (text, pattern) = (stack.string_argument(1)?, stack.string_argument(2)?);
    let most = stack.integer_argument_or(4, text.len() as i64 + 1)? as i32;
    let template = to_text(stack.argument(3));
    if template.is_none() && !matches!(stack.argument(3), Item::Table | Item::Function) {
        return Err(stack.argument_error(3, "string/function/table expected"));
    }
    let (anchored, pattern) = split_anchor(&pattern);
    let mut matcher = Matcher::new(&text, pattern);
    let (mut out, mut copied, mut from, mut count) = (Vec::new(), 0, 0, 0);
    while count < most.min(if anchored { 1 } else { i32::MAX })
        && let Some(found) = search(stack, &mut matcher, starts(from, &text, anchored))?
    {
        out.extend_from_slice(&text[copied..found.start]);
        match &template {
            Some(template) => expand(stack, &matcher, &found, template, &mut out)?,
            None => ask_for_replacement(stack, &matcher, &found, &mut out)?,
        }
        stack.afford(out.len())?;
        (copied, from, count) = (found.end, found.end.max(found.start + 1), count + 1);
    }
    out.extend_from_slice(&text[copied..]);
    stack.push_string(out)?;
    stack.push_number(count).map(drop)
}

/// Appends a template, with its `%0` to `%9` filled in.
fn expand(
    stack: &mut Stack<'_>,
    matcher: &Matcher<'_>,
    found: &Range<usize>,
    mut template: &[u8],
    out: &mut Vec<u8>,
) -> Result {
    while let Some(at) = memchr::memchr(b'%', template) {
        out.extend_from_slice(&template[..at]);
        // Lua 5.1: a last `%` escapes the string's terminator.
        match template.get(at + 1).copied().unwrap_or(0) {
            b'0' => out.extend_from_slice(&matcher.text[found.clone()]),
            digit @ b'1'..=b'9' => {
                let capture = matcher.capture((digit - b'1').into(), found.clone());
                match capture.map_err(|why| raise(stack, why))? {
                    Capture::Text(range) => out.extend_from_slice(&matcher.text[range]),
                    Capture::Position(at) => out.extend(itoa::Buffer::new().format(at + 1).bytes()),
                }
            }
            other => out.push(other),
        }
        stack.afford(out.len())?;
        template = template.get(at + 2..).unwrap_or_default();
    }
    out.extend_from_slice(template);
    Ok(())
}

/// Appends what the third argument, a function or a table, has for the match.
fn ask_for_replacement(
    stack: &mut Stack<'_>,
    matcher: &Matcher<'_>,
    found: &Range<usize>,
    out: &mut Vec<u8>,
) -> Result {
    let answer = stack.top() + 1;
    if stack.argument(3) == Item::Function {
        stack.push_copy(3)?;
        push_captures(stack, matcher, found)?;
        stack.call(answer, None)?;
    } else {
        push_capture(stack, matcher, 0, found)?;
        index_replacements(stack)?;
    }
    let replacement = stack.get(answer);
    match to_text(replacement) {
        Some(text) => out.extend_from_slice(&text),
        None if !replacement.is_true() => out.extend_from_slice(&matcher.text[found.clone()]),
        None => {
            let why = format!("invalid replacement value (a {})", replacement.type_name());
            return Err(stack.error(why));
        }
    }
    stack.truncate(answer - 1);
    Ok(())
}

/// Replaces the key on top with its value in the third argument, which may have an `__index`.
fn index_replacements(stack: &mut Stack<'_>) -> Result {
    let key = stack.top();
    let metatable = stack.push_metatable(3)?;
    let is_plain = stack.get(metatable).is_nil();
    stack.pop();
    if is_plain {
        stack.look_up(3);
        return Ok(());
    }
    let index = stack.compile(b"local table, key = ... return table[key]", b"=gsub")?;
    stack.push_copy(3)?;
    stack.push_copy(key)?;
    stack.call(index, None)?;
    stack.replace(key);
    Ok(())
}
