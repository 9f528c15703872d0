//! [`Setting`]: one row of the table behind `CONFIG`, and how its value is written.

use std::ops::RangeInclusive;

use crate::command::session::Context;
use crate::error::Result;
use crate::number;
use crate::value::Value;

/// One setting. Its value is a number, whatever its text. Both functions have every shard locked.
pub(super) struct Setting {
    /// Its name, and any older ones.
    pub(super) names: &'static [&'static str],
    pub(super) syntax: Syntax,
    pub(super) get: fn(&Context<'_>) -> Result<i64>,
    /// `None` if it cannot change. It is called only once every value in the command is valid.
    pub(super) set: Option<fn(&Context<'_>, i64) -> Result<()>>,
}

/// How a setting's value is written.
pub(super) enum Syntax {
    Integer(RangeInclusive<i64>),
    /// Bytes, with an optional unit such as `mb`.
    Memory(RangeInclusive<i64>),
    /// One of these words. The value is its position.
    Choice(&'static [&'static str]),
    /// The setting reads and writes its own text. An error is Redis's reason.
    Custom {
        parse: fn(&[u8]) -> Result<i64, &'static str>,
        format: fn(i64) -> String,
    },
}

impl Syntax {
    pub(super) fn parse(&self, text: &[u8]) -> Result<i64, String> {
        let (value, range) = match self {
            Self::Integer(range) => {
                let value = number::parse_i64(text);
                (value.ok_or("argument couldn't be parsed into an integer")?.into(), range)
            }
            Self::Memory(range) => (memory(text).ok_or("argument must be a memory value")?, range),
            Self::Choice(words) => {
                let at = words.iter().position(|word| text.eq_ignore_ascii_case(word.as_bytes()));
                return at.map(|at| at as i64).ok_or_else(|| {
                    format!("argument(s) must be one of the following: {}", words.join(", "))
                });
            }
            Self::Custom { parse, .. } => return Ok(parse(text)?),
        };
        i64::try_from(value).ok().filter(|value| range.contains(value)).ok_or_else(|| {
            format!("argument must be between {} and {} inclusive", range.start(), range.end())
        })
    }

    pub(super) fn format(&self, value: i64) -> Value {
        match self {
            Self::Integer(_) | Self::Memory(_) => value.into(),
            Self::Choice(words) => words[value as usize].into(),
            Self::Custom { format, .. } => format(value).into(),
        }
    }
}

// Redis: no digits at all mean zero.
fn memory(text: &[u8]) -> Option<i128> {
    let (digits, unit) = text.split_at(text.iter().take_while(|c| c.is_ascii_digit()).count());
    let unit = match &*unit.to_ascii_lowercase() {
        b"" | b"b" => 1,
        b"k" => 1000,
        b"kb" => 1 << 10,
        b"m" => 1_000_000,
        b"mb" => 1 << 20,
        b"g" => 1_000_000_000,
        b"gb" => 1 << 30,
        _ => return None,
    };
    let add = |sum: u64, digit: &u8| sum.saturating_mul(10).saturating_add((digit - b'0').into());
    Some(i128::from(digits.iter().fold(0, add)) * unit)
}
