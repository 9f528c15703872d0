//! The options that `SET`, `GETEX`, `MSETEX`, `DELEX` and `INCREX` share.

use std::mem::discriminant;

use crate::command::family::expiry::TimeForm;
use crate::command::protocol::features::{SET_COMPARISONS, SET_IFEQ, SET_NX_GET};
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::Context;
use crate::error::{Error, Result};
use crate::handle::{Condition, Expiry, SetIf};
use crate::object::Stored;

/// A deadline option. Its number is read only once all options are known to be in order.
#[derive(Clone, Copy)]
pub(super) enum Lifetime<'a> {
    Timed(TimeForm, &'a [u8]),
    Keep,
    Persist,
}

impl<'a> Lifetime<'a> {
    /// Reads the option that `word` starts, if it is one of these.
    pub(super) fn read(word: &[u8], args: &mut Args<'a>) -> Option<Self> {
        match word {
            b"KEEPTTL" => Some(Self::Keep),
            b"PERSIST" => Some(Self::Persist),
            _ => Some(Self::Timed(TimeForm::named(word)?, args.optional()?)),
        }
    }

    pub(super) fn resolve(self, cx: &Context<'_>) -> Outcome<Expiry> {
        match self {
            Self::Timed(form, amount) => form.positive(cx, amount),
            Self::Keep => Ok(Expiry::Keep),
            Self::Persist => Ok(Expiry::Never),
        }
    }

    fn is_same_option(self, other: Self) -> bool {
        match (self, other) {
            (Self::Timed(a, _), Self::Timed(b, _)) => a == b,
            _ => discriminant(&self) == discriminant(&other),
        }
    }
}

/// A comparison as a client spells it, which may have a digest that is not one.
#[derive(Clone, Copy)]
pub(super) enum Comparison<'a> {
    Plain(SetIf<'a>),
    Digest(&'a [u8]),
    NotDigest(&'a [u8]),
}

impl<'a> Comparison<'a> {
    const MALFORMED: Error = Error::InvalidArgument("must be exactly 16 hexadecimal characters");

    /// Reads the comparison that `word` starts, if it is one.
    pub(super) fn read(word: &[u8], args: &mut Args<'a>) -> Option<Self> {
        match word {
            b"IFEQ" => args.optional().map(SetIf::Equal).map(Self::Plain),
            b"IFNE" => args.optional().map(SetIf::NotEqual).map(Self::Plain),
            b"IFDEQ" => args.optional().map(Self::Digest),
            b"IFDNE" => args.optional().map(Self::NotDigest),
            _ => None,
        }
    }

    /// Words the error of a call that had a comparison, whose own errors are in Redis's words.
    pub(super) fn word_error(error: Error) -> CommandError {
        match error {
            Error::InvalidArgument(why) => format!("ERR {why}").into(),
            other => other.into(),
        }
    }

    fn is_same_option(self, other: Self) -> bool {
        match (self, other) {
            (Self::Plain(a), Self::Plain(b)) => discriminant(&a) == discriminant(&b),
            _ => discriminant(&self) == discriminant(&other),
        }
    }
}

impl Condition for Comparison<'_> {
    fn holds(self, stored: Option<Stored<'_>>) -> Result<bool> {
        // Redis: a digest is checked only against a string that exists, and only for its length.
        let matches = |text: &[u8]| {
            if stored.map(Stored::string).transpose()?.is_some() && text.len() != 16 {
                return Err(Self::MALFORMED);
            }
            let push =
                |sum: u64, &digit| Some(sum << 4 | u64::from(char::from(digit).to_digit(16)?));
            text.iter()
                .try_fold(0, push)
                .map_or(Ok(false), |digest| SetIf::Digest(digest).holds(stored))
        };
        match self {
            Self::Plain(condition) => condition.holds(stored),
            Self::Digest(text) => matches(text),
            Self::NotDigest(text) => matches(text).map(|matches| !matches),
        }
    }
}

/// Every option of the family. Each command refuses those that it does not have.
#[derive(Default)]
pub(super) struct Options<'a> {
    pub(super) presence: Option<SetIf<'a>>,
    pub(super) comparison: Option<Comparison<'a>>,
    pub(super) lifetime: Option<Lifetime<'a>>,
    pub(super) get: bool,
}

impl<'a> Options<'a> {
    /// Redis: an option may be repeated, and the last wins, but not mixed with its alternatives.
    pub(super) fn read(mut args: Args<'a>) -> Outcome<Self> {
        let mut options = Self::default();
        while let Some(word) = args.keyword() {
            let is_consistent = match word.bytes() {
                b"GET" => {
                    options.get = true;
                    true
                }
                word @ (b"NX" | b"XX") => {
                    let new = if word == b"NX" { SetIf::Absent } else { SetIf::Present };
                    options.presence.replace(new).is_none_or(|old| old == new)
                }
                // Redis: `NX` or `XX` may follow a comparison, but not come before one.
                word @ [b'I', b'F', ..] if options.presence.is_none() => {
                    let new =
                        Comparison::read(word, &mut args).ok_or_else(|| CommandError::SYNTAX)?;
                    options.comparison.replace(new).is_none_or(|old| old.is_same_option(new))
                }
                word => {
                    let new =
                        Lifetime::read(word, &mut args).ok_or_else(|| CommandError::SYNTAX)?;
                    options.lifetime.replace(new).is_none_or(|old| old.is_same_option(new))
                }
            };
            if !is_consistent {
                return Err(CommandError::SYNTAX);
            }
        }
        Ok(options)
    }

    /// Whether the server's version has these options of `SET`, and lets them go together.
    pub(super) fn fit_version(&self, cx: &Context<'_>) -> bool {
        match (self.comparison, self.presence) {
            (Some(Comparison::Plain(SetIf::Equal(_))), None) => cx.has(SET_IFEQ),
            (Some(_), _) => cx.has(SET_COMPARISONS),
            (None, Some(SetIf::Absent)) if self.get => cx.has(SET_NX_GET),
            (None, _) => true,
        }
    }

    /// Returns the expiry of a write, which has no `PERSIST` because that is its default.
    pub(super) fn expiry_of_write(&self, cx: &Context<'_>) -> Outcome<Expiry> {
        match self.lifetime {
            None => Ok(Expiry::Never),
            Some(Lifetime::Persist) => Err(CommandError::SYNTAX),
            Some(lifetime) => lifetime.resolve(cx),
        }
    }
}

impl Condition for &Options<'_> {
    fn holds(self, stored: Option<Stored<'_>>) -> Result<bool> {
        Ok(self.presence.unwrap_or_default().holds(stored)?
            && self.comparison.map_or(Ok(true), |comparison| comparison.holds(stored))?)
    }
}
