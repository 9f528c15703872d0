//! Redis's conversions between replies and Lua's values.

use super::seal::with_real;
use super::vm::{Index, Item, Raise, Result, Stack, to_i64};
use crate::c_string::until_nul;
use crate::number;
use crate::reply::{Reply, one_line};
use crate::value::Value;

/// Whoever gets a reply walks it recursively, perhaps on a small stack.
const MAX_NESTING: usize = 256;

/// Redis: the field that marks an error as a command's, which the statistics have counted already.
const COUNTED: &str = "ignore_error_stats_update";

/// The errors in a script's reply, at any depth.
#[derive(Default)]
pub(crate) struct Errors {
    pub(crate) any: bool,
    /// The lines of those that the script made itself, and did not get from a command.
    pub(crate) own: Vec<Value>,
}

/// Whether the value is an error that a command gave.
pub(super) fn is_from_command(stack: &mut Stack<'_>, at: Index) -> bool {
    matches!(stack.get(at), Item::Table)
        && stack
            .push_field(at, COUNTED)
            .is_ok_and(|mark| matches!(stack.get(mark), Item::Boolean(true)))
}

/// Pushes a table with one field, such as `{ok = "PONG"}`.
pub(super) fn push_tagged<'a>(
    stack: &mut Stack<'a>,
    tag: &str,
    push: impl FnOnce(&mut Stack<'a>) -> Result<Index>,
) -> Result<Index> {
    let table = stack.push_table(0)?;
    stack.set_field(table, tag, push)?;
    Ok(table)
}

#[inline]
pub(super) fn push_list<T>(
    stack: &mut Stack<'_>,
    items: &[T],
    push: impl Fn(&mut Stack<'_>, &T) -> Result<Index>,
) -> Result<Index> {
    let table = stack.push_table(items.len())?;
    for (item, index) in items.iter().zip(1..) {
        push(stack, item)?;
        stack.set_element(table, index)?;
    }
    Ok(table)
}

/// Pushes a command's reply, as the script sees it.
pub(super) fn push_reply(stack: &mut Stack<'_>, reply: &Reply) -> Result<Index> {
    match reply {
        Reply::Integer(integer) => stack.push_number(*integer as f64),
        Reply::Bulk(bytes) => stack.push_string(bytes),
        Reply::Nil if stack.run_state().speaks_resp3 => stack.push_nil(),
        Reply::Nil | Reply::NilArray => stack.push_boolean(false),
        Reply::Boolean(truth) => stack.push_boolean(*truth),
        Reply::Array(items) | Reply::Push(items) => push_list(stack, items, push_reply),
        Reply::Status(line) => push_tagged(stack, "ok", |stack| stack.push_string(line)),
        Reply::Error(line) => {
            let table = push_tagged(stack, "err", |stack| stack.push_string(line))?;
            stack.set_field(table, COUNTED, |stack| stack.push_boolean(true))?;
            Ok(table)
        }
        Reply::Double(number) => push_tagged(stack, "double", |stack| stack.push_number(*number)),
        Reply::BigNumber(text) => push_tagged(stack, "big_number", |stack| stack.push_string(text)),
        Reply::Verbatim { format, text } => push_tagged(stack, "verbatim_string", |stack| {
            let table = push_tagged(stack, "string", |stack| stack.push_string(text))?;
            stack.set_field(table, "format", |stack| stack.push_string(format))?;
            Ok(table)
        }),
        Reply::Map(entries) => push_tagged(stack, "map", |stack| {
            push_entries(stack, entries.iter().map(|(key, value)| (key, value)))
        }),
        Reply::Set(members) => push_tagged(stack, "set", |stack| {
            push_entries(stack, members.iter().map(|member| (member, &Reply::Boolean(true))))
        }),
        Reply::Attributed { reply, .. } => push_reply(stack, reply),
    }
}

fn push_entries<'r>(
    stack: &mut Stack<'_>,
    entries: impl Iterator<Item = (&'r Reply, &'r Reply)>,
) -> Result<Index> {
    let table = stack.push_table(0)?;
    for (key, value) in entries {
        push_reply(stack, key)?;
        push_reply(stack, value)?;
        stack.set(table)?;
    }
    Ok(table)
}

pub(super) fn push_error(stack: &mut Stack<'_>, line: impl AsRef<[u8]>) -> Result<Index> {
    push_tagged(stack, "err", |stack| stack.push_string(line))
}

/// Raises an error reply with the code `ERR`.
#[cold]
pub(super) fn raise_error(stack: &mut Stack<'_>, why: &str) -> Raise {
    push_error(stack, format!("ERR {why}")).err().unwrap_or(Raise::Top)
}

/// A number as the argument of a command.
pub(super) fn number_argument(number: f64) -> Value {
    match number {
        0.0 => "0".into(),
        _ if number.is_nan() => if number.is_sign_negative() { "-nan" } else { "nan" }.into(),
        _ => number::format_score(number),
    }
}

/// A script's text as an error line.
pub(super) fn error_line(text: &[u8]) -> Value {
    let text = until_nul(text);
    let end = text.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1);
    one_line(&text[..end])
}

/// Turns what a script returns into its reply.
pub(super) struct Returned {
    client_speaks_resp3: bool,
    script_speaks_resp3: bool,
    /// The size of the reply so far. A few tables that share their parts can make a huge one.
    bytes: usize,
    pub(super) errors: Errors,
}

impl Returned {
    pub(super) fn new(client_speaks_resp3: bool, script_speaks_resp3: bool) -> Self {
        Self { client_speaks_resp3, script_speaks_resp3, bytes: 0, errors: Errors::default() }
    }

    pub(super) fn reply(
        &mut self,
        stack: &mut Stack<'_>,
        at: Index,
        depth: usize,
    ) -> Result<Reply> {
        self.bytes += size_of::<Reply>();
        stack.afford(self.bytes)?;
        Ok(match stack.get(at) {
            Item::Number(number) => Reply::Integer(to_i64(number)),
            Item::String(bytes) => Reply::Bulk(self.copy(bytes).into()),
            Item::Boolean(false) if !self.script_speaks_resp3 => Reply::Nil,
            Item::Boolean(truth) if self.script_speaks_resp3 && self.client_speaks_resp3 => {
                Reply::Boolean(truth)
            }
            Item::Boolean(truth) => truth.into(),
            Item::Table if depth == MAX_NESTING => return Err(Raise::StackOverflow),
            Item::Table => return self.table(stack, at, depth + 1),
            _ => Reply::Nil,
        })
    }

    fn copy<'b>(&mut self, bytes: &'b [u8]) -> &'b [u8] {
        self.bytes += bytes.len();
        bytes
    }

    fn table(&mut self, stack: &mut Stack<'_>, table: Index, depth: usize) -> Result<Reply> {
        let top = stack.top();
        let reply = match self.shape(stack, table)? {
            Shape::Scalar(reply) => Ok(reply),
            Shape::Map(map) => with_real(stack, map, |stack, map| self.map(stack, map, depth)),
            Shape::Set(set) => with_real(stack, set, |stack, set| self.set(stack, set, depth)),
            Shape::List => self.list(stack, table, depth),
        }?;
        stack.truncate(top);
        Ok(reply)
    }

    /// Looks for the fields that give a table a meaning, in Redis's order.
    fn shape(&mut self, stack: &mut Stack<'_>, table: Index) -> Result<Shape> {
        for tag in ["err", "ok", "double", "big_number", "verbatim_string", "map", "set"] {
            let at = stack.push_field(table, tag)?;
            let scalar = match (stack.get(at), tag) {
                (Item::Nil, _) => None,
                (Item::String(line), "err") => {
                    let line = error_line(self.copy(line));
                    self.errors.any = true;
                    self.errors.own.extend((!is_from_command(stack, table)).then(|| line.clone()));
                    Some(Reply::Error(line))
                }
                (Item::String(line), "ok") => {
                    Some(Reply::Status(one_line(until_nul(self.copy(line)))))
                }
                (Item::Number(number), "double") => Some(self.double(number)),
                (Item::String(digits), "big_number") => {
                    let kind =
                        if self.client_speaks_resp3 { Reply::BigNumber } else { Reply::Bulk };
                    Some(kind(one_line(self.copy(digits))))
                }
                (Item::Table, "verbatim_string") => self.verbatim(stack, at)?,
                (Item::Table, "map") => return Ok(Shape::Map(at)),
                (Item::Table, "set") => return Ok(Shape::Set(at)),
                _ => None,
            };
            if let Some(reply) = scalar {
                return Ok(Shape::Scalar(reply));
            }
            stack.truncate(at - 1);
        }
        Ok(Shape::List)
    }

    fn double(&self, number: f64) -> Reply {
        match (self.client_speaks_resp3, number.is_nan()) {
            (true, _) => Reply::Double(number),
            (false, true) => "nan".into(),
            (false, false) => number::format_score(number).into(),
        }
    }

    fn verbatim(&mut self, stack: &mut Stack<'_>, table: Index) -> Result<Option<Reply>> {
        let (name, text) = (stack.push_field(table, "format")?, stack.push_field(table, "string")?);
        let (Item::String(name), Item::String(text)) = (stack.get(name), stack.get(text)) else {
            return Ok(None);
        };
        let format = std::array::from_fn(|at| *until_nul(name).get(at).unwrap_or(&b' '));
        let text = self.copy(text);
        Ok(Some(match self.client_speaks_resp3 {
            true => Reply::Verbatim { format, text: text.into() },
            false => Reply::bulk(text),
        }))
    }

    fn list(&mut self, stack: &mut Stack<'_>, table: Index, depth: usize) -> Result<Reply> {
        let mut items = Vec::new();
        for index in 1..Index::MAX {
            let at = stack.push_element(table, index)?;
            if stack.get(at).is_nil() {
                break;
            }
            items.push(self.reply(stack, at, depth)?);
            stack.pop();
        }
        Ok(Reply::Array(items))
    }

    fn map(&mut self, stack: &mut Stack<'_>, table: Index, depth: usize) -> Result<Reply> {
        let mut entries = Vec::new();
        stack.for_each(table, |stack, key, value| {
            entries.push((self.reply(stack, key, depth)?, self.reply(stack, value, depth)?));
            Ok(())
        })?;
        Ok(match self.client_speaks_resp3 {
            true => Reply::Map(entries),
            false => Reply::array(entries.into_iter().flat_map(<[Reply; 2]>::from)),
        })
    }

    fn set(&mut self, stack: &mut Stack<'_>, table: Index, depth: usize) -> Result<Reply> {
        let mut members = Vec::new();
        stack.for_each(table, |stack, key, _| {
            members.push(self.reply(stack, key, depth)?);
            Ok(())
        })?;
        Ok(if self.client_speaks_resp3 { Reply::Set(members) } else { Reply::Array(members) })
    }
}

enum Shape {
    Scalar(Reply),
    Map(Index),
    Set(Index),
    List,
}
