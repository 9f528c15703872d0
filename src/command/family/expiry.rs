//! The ways that commands spell a deadline, for keys and for hash fields.

use crate::command::protocol::{Outcome, integer};
use crate::command::session::Context;
use crate::error::Error;
use crate::handle::{ExpireIf, Expiry};

/// The answers that stand in place of a time.
pub(super) const MISSING: i64 = -2;
pub(super) const NO_DEADLINE: i64 = -1;

/// What the number in a command stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TimeForm {
    Seconds,
    Millis,
    UnixSeconds,
    UnixMillis,
}

impl TimeForm {
    /// Reads `EX`, `PX`, `EXAT` or `PXAT`, in upper case.
    pub(super) fn named(word: &[u8]) -> Option<Self> {
        match word {
            b"EX" => Some(Self::Seconds),
            b"PX" => Some(Self::Millis),
            b"EXAT" => Some(Self::UnixSeconds),
            b"PXAT" => Some(Self::UnixMillis),
            _ => None,
        }
    }

    /// Returns the deadline in Unix milliseconds. If that overflows, the expire time is invalid.
    pub(super) fn deadline_ms(self, cx: &Context<'_>, amount: i64) -> Outcome<i64> {
        let deadline_ms = match self {
            Self::Seconds => amount.checked_mul(1000).and_then(|ms| ms.checked_add(cx.now_ms())),
            Self::Millis => amount.checked_add(cx.now_ms()),
            Self::UnixSeconds => amount.checked_mul(1000),
            Self::UnixMillis => Some(amount),
        };
        Ok(deadline_ms.ok_or_else(|| Error::InvalidExpiry)?)
    }

    /// Reads the number as `SET` does, which takes only positive ones.
    pub(super) fn positive(self, cx: &Context<'_>, argument: &[u8]) -> Outcome<Expiry> {
        match integer(argument)? {
            ..=0 => Err(Error::InvalidExpiry.into()),
            amount => self.deadline_ms(cx, amount).map(Expiry::AtUnixMillis),
        }
    }
}

/// Reads `NX`, `XX`, `GT` or `LT`, in upper case.
pub(super) fn condition_named(word: &[u8]) -> Option<ExpireIf> {
    match word {
        b"NX" => Some(ExpireIf::Unset),
        b"XX" => Some(ExpireIf::Set),
        b"GT" => Some(ExpireIf::Later),
        b"LT" => Some(ExpireIf::Sooner),
        _ => None,
    }
}
