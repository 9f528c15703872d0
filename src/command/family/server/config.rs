//! `CONFIG GET` and `CONFIG SET`, over the table of [`SETTINGS`].

use std::ops::RangeInclusive;

use super::settings::SETTINGS;
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::Context;
use crate::error::Result;
use crate::glob::Glob;
use crate::number;
use crate::reply::Reply;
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
    fn parse(&self, text: &[u8]) -> Result<i64, String> {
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

    fn format(&self, value: i64) -> Value {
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

/// Every name, with its setting.
fn names() -> impl Iterator<Item = (&'static str, &'static Setting)> {
    SETTINGS.iter().flat_map(|setting| setting.names.iter().map(move |&name| (name, setting)))
}

pub(super) fn config_get(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let mut found: Vec<(Value, Value)> = Vec::new();
    for &pattern in args.rest() {
        let is_pattern = pattern.iter().any(|byte| matches!(byte, b'*' | b'?' | b'['));
        let glob = is_pattern.then(|| Glob::ignoring_case(pattern));
        for (name, setting) in names() {
            let name = name.as_bytes();
            let is_match = glob
                .as_ref()
                .map_or_else(|| pattern.eq_ignore_ascii_case(name), |glob| glob.matches(name));
            if is_match && !found.iter().any(|(seen, _)| seen.eq_ignore_ascii_case(name)) {
                // Redis: a plain name comes back in the letter case that it was asked in.
                let name = if is_pattern { name } else { pattern };
                found.push((name.into(), setting.syntax.format((setting.get)(cx)?)));
            }
        }
    }
    Ok(cx.map(found))
}

pub(super) fn config_set(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (pairs, []) = args.rest().as_chunks() else { return Err(CommandError::SYNTAX) };
    let failed = |name: &[u8], why: &str| {
        let lead = "ERR CONFIG SET failed (possibly related to argument '";
        CommandError::quoting(lead, name, &format!("') - {why}"))
    };
    let mut changes: Vec<(&str, _, _)> = Vec::new();
    for &[given, text] in pairs {
        let known = names().find(|(name, _)| given.eq_ignore_ascii_case(name.as_bytes()));
        let (name, setting) = known.ok_or_else(|| {
            let lead = "ERR Unknown option or number of arguments for CONFIG SET - '";
            CommandError::quoting(lead, given, "'")
        })?;
        let set = setting.set.ok_or_else(|| failed(given, "can't set immutable config"))?;
        if changes.iter().any(|&(seen, ..)| seen == name) {
            return Err(failed(given, "duplicate parameter"));
        }
        changes.push((name, set, setting.syntax.parse(text)));
    }
    let checked = changes.into_iter().map(|(name, set, value)| {
        value.map(|value| (set, value)).map_err(|why| failed(name.as_bytes(), &why))
    });
    for (set, value) in checked.collect::<Outcome<Vec<_>>>()? {
        set(cx, value)?;
    }
    Ok(Reply::ok())
}

/// The text of one setting, if there is such a setting.
pub(super) fn value_of(cx: &Context<'_>, name: &str) -> Result<Option<Value>> {
    let found = names().find(|&(known, _)| known == name);
    found.map(|(_, setting)| Ok(setting.syntax.format((setting.get)(cx)?))).transpose()
}
