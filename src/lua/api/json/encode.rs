//! `cjson.encode`.

use super::{ARRAY_MARK, Setting, Settings};
use crate::lua::numeral;
use crate::lua::seal::unseal;
use crate::lua::vm::{Index, Item, Raise, Result, Stack};

pub(super) fn encode(stack: &mut Stack<'_>) -> Result {
    let settings = Settings::for_one_argument(stack)?;
    let mut encoder = Encoder {
        settings,
        max_depth: settings.depth(stack, Setting::EncodeDepth)?,
        digits: settings.get(stack, Setting::Precision)?,
        out: Vec::with_capacity(128),
    };
    encoder.value(stack, 1, 0)?;
    stack.push_string(encoder.out).map(drop)
}

struct Encoder {
    settings: Settings,
    max_depth: usize,
    digits: usize,
    out: Vec<u8>,
}

#[cold]
fn refuse(stack: &mut Stack<'_>, at: Index, why: &str) -> Raise {
    stack.error(format!("Cannot serialise {}: {why}", stack.get(at).type_name()))
}

#[cold]
fn too_deep(stack: &mut Stack<'_>, depth: usize) -> Raise {
    stack.error(format!("Cannot serialise, excessive nesting ({depth})"))
}

impl Encoder {
    fn value(&mut self, stack: &mut Stack<'_>, at: Index, depth: usize) -> Result {
        if stack.get(at) != Item::Table {
            return self.scalar(stack, at);
        }
        let top = stack.top();
        match self.open(stack, at, depth)? {
            (table, Some(len)) => self.array(stack, table, len, depth + 1),
            (table, None) => self.object(stack, table, depth + 1),
        }?;
        stack.truncate(top);
        Ok(())
    }

    /// Returns the real table, and its length if it is an array. This is apart from the recursion,
    /// whose thousand levels must fit a small stack even in a build that is not optimized.
    fn open(&self, stack: &mut Stack<'_>, at: Index, depth: usize) -> Result<(Index, Option<i32>)> {
        if depth == self.max_depth {
            return Err(too_deep(stack, depth + 1));
        }
        let table = unseal(stack, at)?.unwrap_or(at);
        Ok((table, self.array_len(stack, table)?))
    }

    fn scalar(&mut self, stack: &mut Stack<'_>, at: Index) -> Result {
        match stack.get(at) {
            Item::Nil | Item::Null => self.out.extend(b"null"),
            Item::Boolean(true) => self.out.extend(b"true"),
            Item::Boolean(false) => self.out.extend(b"false"),
            Item::Number(number) => self.number(stack, at, number)?,
            Item::String(bytes) => self.string(bytes),
            _ => return Err(refuse(stack, at, "type not supported")),
        }
        stack.afford(self.out.len())
    }

    fn number(&mut self, stack: &mut Stack<'_>, at: Index, number: f64) -> Result {
        if number.is_finite() {
            numeral::write(&mut self.out, number, self.digits);
            return Ok(());
        }
        match self.settings.get(stack, Setting::EncodeInvalidNumbers)? {
            0 => return Err(refuse(stack, at, "must not be NaN or Inf")),
            1 if number.is_nan() => self.out.extend(b"nan"),
            1 => numeral::write(&mut self.out, number, self.digits),
            _ => self.out.extend(b"null"),
        }
        Ok(())
    }

    fn string(&mut self, mut bytes: &[u8]) {
        let is_special = |byte: &u8| matches!(byte, ..b' ' | b'"' | b'\\' | b'/' | 0x7f);
        self.out.push(b'"');
        while let Some(at) = bytes.iter().position(is_special) {
            self.out.extend_from_slice(&bytes[..at]);
            match bytes[at] {
                byte @ (b'"' | b'\\' | b'/') => self.out.extend([b'\\', byte]),
                byte @ (8..=10 | 12 | 13) => {
                    self.out.extend([b'\\', b"btn fr"[usize::from(byte - 8)]]);
                }
                byte => self.out.extend(format!("\\u{byte:04x}").bytes()),
            }
            bytes = &bytes[at + 1..];
        }
        self.out.extend_from_slice(bytes);
        self.out.push(b'"');
    }

    /// The length of the array that the table stands for, unless it is an object.
    fn array_len(&self, stack: &mut Stack<'_>, table: Index) -> Result<Option<i32>> {
        if is_marked_as_array(stack, table)? {
            return Ok(Some(stack.len(table)));
        }
        let (mut count, mut last) = (0, Some(0));
        stack.for_each(table, |stack, key, _| {
            count += 1;
            last = match stack.get(key) {
                Item::Number(index) if index >= 1.0 && f64::from(index as i32) == index => {
                    last.map(|last: i32| last.max(index as i32))
                }
                _ => None,
            };
            Ok(())
        })?;
        let Some(last @ 1..) = last else { return Ok(None) };
        if last as usize == count {
            return Ok(Some(last));
        }
        let ratio = self.settings.get(stack, Setting::SparseRatio)?;
        let safe = self.settings.get(stack, Setting::SparseSafe)?;
        if ratio == 0 || last as usize <= safe.max(count.saturating_mul(ratio)) {
            return Ok(Some(last));
        }
        match self.settings.get(stack, Setting::SparseConvert)? {
            0 => Err(refuse(stack, table, "excessively sparse array")),
            _ => Ok(None),
        }
    }

    fn array(&mut self, stack: &mut Stack<'_>, table: Index, len: i32, depth: usize) -> Result {
        self.out.push(b'[');
        for index in 1..=len {
            self.out.extend((index > 1).then_some(b','));
            let element = stack.push_element(table, index)?;
            self.value(stack, element, depth)?;
            stack.pop();
        }
        self.out.push(b']');
        stack.afford(self.out.len())
    }

    fn object(&mut self, stack: &mut Stack<'_>, table: Index, depth: usize) -> Result {
        self.out.push(b'{');
        let start = self.out.len();
        stack.for_each(table, |stack, key, value| {
            self.out.extend((self.out.len() > start).then_some(b','));
            self.key(stack, key)?;
            self.value(stack, value, depth)
        })?;
        self.out.push(b'}');
        stack.afford(self.out.len())
    }

    fn key(&mut self, stack: &mut Stack<'_>, at: Index) -> Result {
        match stack.get(at) {
            Item::String(name) => self.string(name),
            Item::Number(number) => {
                self.out.push(b'"');
                self.number(stack, at, number)?;
                self.out.push(b'"');
            }
            _ => return Err(refuse(stack, at, "table key must be a number or string")),
        }
        self.out.push(b':');
        Ok(())
    }
}

fn is_marked_as_array(stack: &mut Stack<'_>, table: Index) -> Result<bool> {
    let metatable = stack.push_metatable(table)?;
    let mut marked = false;
    if stack.get(metatable) == Item::Table {
        let real = unseal(stack, metatable)?.unwrap_or(metatable);
        let mark = stack.push_field(real, ARRAY_MARK)?;
        marked = stack.get(mark).is_true();
    }
    stack.truncate(metatable - 1);
    Ok(marked)
}
