//! [`Setting`] and [`TextSetting`]: the rows of the tables behind `CONFIG`.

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

/// A change that has been checked, and is yet to be made.
pub(super) type Change = Box<dyn FnOnce(&Context<'_>) -> Result<()>>;

/// Checks a setting's new text. An error is Redis's reason.
pub(super) type Check = fn(&Context<'_>, &[u8]) -> Result<Change, String>;

/// A setting whose value is no number.
pub(super) struct TextSetting {
    pub(super) names: &'static [&'static str],
    pub(super) get: fn(&Context<'_>) -> Value,
    /// An error says why it cannot change.
    pub(super) check: Result<Check, &'static str>,
}

pub(super) const IMMUTABLE: &str = "can't set immutable config";

/// What `CONFIG` needs of either kind of setting.
pub(super) trait AnySetting {
    fn names(&self) -> &'static [&'static str];

    fn text(&self, cx: &Context<'_>) -> Result<Value>;

    /// The outer error is for a setting that cannot change, and the inner for a bad text.
    fn change(&self, cx: &Context<'_>, text: &[u8])
    -> Result<Result<Change, String>, &'static str>;
}

impl AnySetting for Setting {
    fn names(&self) -> &'static [&'static str] {
        self.names
    }

    fn text(&self, cx: &Context<'_>) -> Result<Value> {
        Ok(self.syntax.format((self.get)(cx)?))
    }

    fn change(&self, _: &Context<'_>, text: &[u8]) -> Result<Result<Change, String>, &'static str> {
        let set = self.set.ok_or(IMMUTABLE)?;
        Ok(self.syntax.parse(text).map(|value| -> Change { Box::new(move |cx| set(cx, value)) }))
    }
}

impl AnySetting for TextSetting {
    fn names(&self) -> &'static [&'static str] {
        self.names
    }

    fn text(&self, cx: &Context<'_>) -> Result<Value> {
        Ok((self.get)(cx))
    }

    fn change(
        &self,
        cx: &Context<'_>,
        text: &[u8],
    ) -> Result<Result<Change, String>, &'static str> {
        Ok(self.check?(cx, text))
    }
}

/// A setting that keyloft has with one value only. Any other is refused, for the reason given.
macro_rules! only {
    ($names:expr, $syntax:expr, $value:expr, $why:literal) => {
        Setting {
            names: $names,
            syntax: Syntax::Only { syntax: &$syntax, value: $value, why: $why },
            get: |_| Ok($value),
            set: Some(|_, _| Ok(())),
        }
    };
}
pub(super) use only;

pub(super) const COUNT: Syntax = Syntax::Integer(0..=i64::MAX);
pub(super) const SIZE: Syntax = Syntax::Memory(0..=i64::MAX);

/// How a setting's value is written.
pub(super) enum Syntax {
    Integer(RangeInclusive<i64>),
    /// Bytes, with an optional unit such as `mb`.
    Memory(RangeInclusive<i64>),
    /// `no` for 0, and `yes` for 1.
    Switch,
    /// Another syntax, in which every value but one is refused.
    Only {
        syntax: &'static Syntax,
        value: i64,
        why: &'static str,
    },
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
            Self::Switch => {
                let switch = Self::Choice(&["no", "yes"]).parse(text);
                return switch.map_err(|_| "argument must be 'yes' or 'no'".into());
            }
            Self::Only { syntax, value, why } => {
                let given = syntax.parse(text).ok().filter(|given| given == value);
                return given
                    .ok_or_else(|| format!("{why}, so it must be '{}'", self.format(*value)));
            }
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
            Self::Switch => if value == 0 { "no" } else { "yes" }.into(),
            Self::Only { syntax, .. } => syntax.format(value),
            Self::Choice(words) => words[value as usize].into(),
            Self::Custom { format, .. } => format(value).into(),
        }
    }
}

// Redis: no digits at all mean zero.
pub(super) fn memory(text: &[u8]) -> Option<i128> {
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
