//! Why a handler has no reply, and Redis's words for it.

use std::borrow::Cow;

use super::Block;
use crate::c_string::until_nul;
use crate::command::reply::{Reply, one_line};
use crate::error::Error;

/// What a handler returns.
pub(crate) type Outcome<T = Reply> = Result<T, Fault>;

pub(crate) enum Fault {
    /// The typed API refused. A handler that needs other words for it maps it first.
    Refused(Error),
    /// An error's whole line, with its code.
    Line(Cow<'static, [u8]>),
    WrongArity,
    /// The subcommand does not exist, or not with these arguments.
    BadSubcommand,
    /// An error's line, up to the command's name as the client spelled it.
    EndingInName(&'static str),
    /// The command succeeded, with any other number of replies than one.
    Replies(Vec<Reply>),
    /// The command found nothing, and waits where it may.
    Block(Box<Block>),
}

impl Fault {
    pub(crate) const SYNTAX: Self = Self::new("ERR syntax error");
    pub(crate) const NOT_AN_INTEGER: Self = Self::new(NOT_AN_INTEGER);
    pub(crate) const NOT_A_FLOAT: Self = Self::new(NOT_A_FLOAT);

    pub(crate) const fn new(line: &'static str) -> Self {
        Self::Line(Cow::Borrowed(line.as_bytes()))
    }

    #[cold]
    pub(crate) fn wrong_arity(command: &str) -> Self {
        format!("ERR wrong number of arguments for '{command}' command").into()
    }

    /// A line that quotes a user's bytes. As in Redis, the quotation stops at a zero byte.
    pub(crate) fn quoting(before: &str, quoted: &[u8], after: &str) -> Self {
        let quoted = until_nul(quoted);
        Self::Line([before.as_bytes(), quoted, after.as_bytes()].concat().into())
    }

    /// The reply of the command called `name`, where it cannot wait.
    pub(crate) fn into_reply(self, name: &str) -> Reply {
        Reply::Error(match self {
            Self::Refused(error) => one_line(wording(&error, name).as_bytes()),
            Self::Line(line) => one_line(&line),
            Self::WrongArity => return Self::wrong_arity(name).into_reply(name),
            Self::BadSubcommand => return Self::SYNTAX.into_reply(name),
            Self::EndingInName(start) => one_line([start, name].concat().as_bytes()),
            Self::Replies(replies) => return Reply::gather(replies),
            Self::Block(block) => return block.at_once,
        })
    }
}

impl From<Error> for Fault {
    #[inline]
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<String> for Fault {
    fn from(line: String) -> Self {
        Self::Line(line.into_bytes().into())
    }
}

const NOT_AN_INTEGER: &str = "ERR value is not an integer or out of range";
const NOT_A_FLOAT: &str = "ERR value is not a valid float";

/// What Redis most often says for each refusal.
fn wording(error: &Error, command: &str) -> Cow<'static, str> {
    Cow::Borrowed(match error {
        Error::WrongType { .. } => {
            "WRONGTYPE Operation against a key holding the wrong kind of value"
        }
        Error::NotAnInteger => NOT_AN_INTEGER,
        Error::NotAFloat => NOT_A_FLOAT,
        Error::Overflow => "ERR increment or decrement would overflow",
        Error::NotFinite => "ERR increment would produce NaN or Infinity",
        Error::NotAHyperLogLog => "WRONGTYPE Key is not a valid HyperLogLog string value.",
        Error::CorruptHyperLogLog => "INVALIDOBJ Corrupted HLL object detected",
        Error::IndexOutOfRange => "ERR index out of range",
        Error::InvalidDatabase => "ERR DB index is out of range",
        Error::NoSuchKey => "ERR no such key",
        Error::SameKey => "ERR source and destination objects are the same",
        Error::TooLarge { .. }
            if matches!(command, "hrandfield" | "srandmember" | "zrandmember") =>
        {
            "ERR value is out of range"
        }
        Error::TooLarge { .. } => "ERR string exceeds maximum allowed size (proto-max-bulk-len)",
        Error::OutOfMemory => "OOM command not allowed when used memory > 'maxmemory'.",
        Error::InvalidExpiry => {
            return format!("ERR invalid expire time in '{command}' command").into();
        }
        other => return format!("ERR {other}").into(),
    })
}
