//! Reading a native function's arguments, and refusing them in Lua's words.

#![deny(unsafe_code)]

use std::borrow::Cow;

use super::{Index, Item, Raise, Result, Stack};
use crate::lua::numeral::{self, LUA_DIGITS};

/// Truncates as C does on x86-64, where all that does not fit becomes the least integer.
#[inline]
pub(crate) fn to_i64(number: f64) -> i64 {
    if number < -(i64::MIN as f64) { number as i64 } else { i64::MIN }
}

/// Converts to an unsigned integer as C does on x86-64.
pub(crate) fn to_u64(number: f64) -> u64 {
    const HALF: f64 = (1_u64 << 63) as f64;
    if number >= HALF { to_i64(number - HALF) as u64 ^ 1 << 63 } else { to_i64(number) as u64 }
}

/// A string, or a number as Lua prints it.
#[inline]
pub(crate) fn to_text(item: Item<'_>) -> Option<Cow<'_, [u8]>> {
    match item {
        Item::String(bytes) => Some(bytes.into()),
        Item::Number(number) => {
            let mut text = Vec::new();
            numeral::write(&mut text, number, LUA_DIGITS);
            Some(text.into())
        }
        _ => None,
    }
}

impl Item<'_> {
    pub(crate) fn type_name(self) -> &'static str {
        match self {
            Self::Absent => "no value",
            Self::Nil => "nil",
            Self::Boolean(_) => "boolean",
            Self::Number(_) => "number",
            Self::String(_) => "string",
            Self::Table => "table",
            Self::Function => "function",
            Self::Thread => "thread",
            Self::Null => "userdata",
        }
    }

    #[inline]
    pub(crate) fn is_nil(self) -> bool {
        matches!(self, Self::Absent | Self::Nil)
    }

    pub(crate) fn is_true(self) -> bool {
        !matches!(self, Self::Absent | Self::Nil | Self::Boolean(false))
    }
}

impl<'a> Stack<'a> {
    #[inline]
    pub(crate) fn string_argument(&mut self, at: Index) -> Result<Cow<'a, [u8]>> {
        to_text(self.argument(at)).ok_or_else(|| self.type_error(at, "string"))
    }

    #[inline]
    pub(crate) fn number_argument(&mut self, at: Index) -> Result<f64> {
        let number = self.to_number(at).filter(|_| at <= self.argument_count());
        number.ok_or_else(|| self.type_error(at, "number"))
    }

    #[inline]
    pub(crate) fn integer_argument(&mut self, at: Index) -> Result<i64> {
        self.number_argument(at).map(to_i64)
    }

    #[inline]
    pub(crate) fn integer_argument_or(&mut self, at: Index, default: i64) -> Result<i64> {
        if self.argument(at).is_nil() { Ok(default) } else { self.integer_argument(at) }
    }

    /// Pushes copies of the arguments from `first` on.
    pub(crate) fn push_arguments(&mut self, first: Index) -> Result {
        (first..=self.argument_count()).try_for_each(|at| self.push_copy(at).map(drop))
    }

    pub(crate) fn push_function(&mut self, native: super::Native) -> Result<Index> {
        self.push_nil()?;
        self.push_native(native)
    }

    /// An error that is just this text.
    #[cold]
    pub(crate) fn bare_error(&mut self, text: impl AsRef<[u8]>) -> Raise {
        self.push_string(text).err().unwrap_or(Raise::Top)
    }

    /// An error that starts with the caller's line.
    #[cold]
    pub(crate) fn error(&mut self, text: impl AsRef<[u8]>) -> Raise {
        let caller = self.frame(1).filter(|caller| caller.position.line > 0);
        let place = caller.map_or_else(Vec::new, |caller| {
            [caller.short_source, format!(":{}: ", caller.position.line).into()].concat()
        });
        self.bare_error([&place, text.as_ref()].concat())
    }

    #[cold]
    pub(crate) fn argument_error(&mut self, at: Index, why: impl AsRef<[u8]>) -> Raise {
        let (name, is_method) = self.frame(0).map(|f| (f.name, f.is_method)).unwrap_or_default();
        let (before, after) = match at - Index::from(is_method) {
            0 if is_method => ("calling '".into(), "' on bad self ("),
            number => (format!("bad argument #{number} to '"), "' ("),
        };
        self.error([before.as_bytes(), &name, after.as_bytes(), why.as_ref(), b")"].concat())
    }

    #[cold]
    pub(crate) fn type_error(&mut self, at: Index, expected: &str) -> Raise {
        let found = self.argument(at).type_name();
        self.argument_error(at, format!("{expected} expected, got {found}"))
    }
}
