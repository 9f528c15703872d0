//! [`CommandError`]: why a command failed, and Redis's words for it.

use std::borrow::Cow;

use crate::c_string::until_nul;
use crate::error::Error;
use crate::reply::{Reply, one_line};

/// What most handlers return.
pub(crate) type Outcome<T = Reply> = Result<T, CommandError>;

/// Redis: how much of a name or its arguments an error quotes.
const QUOTED_BYTES: usize = 128;

pub(crate) enum CommandError {
    /// An error of the typed API. A handler that needs other words for it maps it first.
    Store(Error),
    /// An error's whole line, with its code.
    Line(Cow<'static, [u8]>),
    /// The line of a cluster's node that does not serve the command's keys.
    #[cfg_attr(not(feature = "fake"), expect(dead_code))]
    Redirect(String),
    WrongArity,
    /// The subcommand does not exist, or not with these arguments.
    BadSubcommand,
    /// The start of a line that ends in the command's name, as the client spelled it.
    EndingInName(&'static str),
}

impl CommandError {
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

    /// For what the real server has, and keyloft does not.
    #[cold]
    pub(crate) fn unsupported(what: &str) -> Self {
        format!("ERR keyloft does not support {what}").into()
    }

    /// A line that quotes a user's bytes. As in Redis, the quotation stops at a zero byte.
    #[cold]
    pub(crate) fn quoting(before: &str, quoted: &[u8], after: &str) -> Self {
        let quoted = until_nul(quoted);
        Self::Line([before.as_bytes(), quoted, after.as_bytes()].concat().into())
    }

    #[cold]
    pub(super) fn unknown_command(argv: &[&[u8]]) -> Self {
        let (name, mut quoted) = (argv.first().copied().unwrap_or_default(), Vec::new());
        for argument in argv.iter().skip(1) {
            let Some(room @ 1..) = QUOTED_BYTES.checked_sub(quoted.len()) else { break };
            quoted.extend([b"'", shorten(argument, room), b"' "].concat());
        }
        let lead: &[u8] = if argv.len() > 1 { b"', with args beginning with: " } else { b"'" };
        let name = shorten(name, QUOTED_BYTES);
        Self::Line([b"ERR unknown command '", name, lead, &quoted].concat().into())
    }

    #[cold]
    pub(super) fn unknown_subcommand(parent: &str, word: &[u8]) -> Self {
        Self::about_subcommand("ERR unknown subcommand '", parent, word)
    }

    fn about_subcommand(start: &str, command: &str, word: &[u8]) -> Self {
        let parent = command.split('|').next().unwrap_or_default().to_ascii_uppercase();
        Self::quoting(start, shorten(word, QUOTED_BYTES), &format!("'. Try {parent} HELP."))
    }

    /// The reply to a request, `argv`, for the command that the table calls `name`.
    #[cold]
    pub(crate) fn into_reply_to(self, name: &str, argv: &[&[u8]]) -> Reply {
        let word = |at| argv.get(at).copied().unwrap_or_default();
        let spelled_out = match self {
            Self::Store(error) => return Reply::Error(one_line(wording(&error, name).as_bytes())),
            Self::Line(line) => return Reply::Error(one_line(&line)),
            Self::Redirect(line) => line.into(),
            Self::WrongArity => Self::wrong_arity(name),
            Self::BadSubcommand => {
                let start = "ERR unknown subcommand or wrong number of arguments for '";
                Self::about_subcommand(start, name, word(1))
            }
            Self::EndingInName(start) => Self::quoting(start, word(0), ""),
        };
        spelled_out.into_reply()
    }

    /// The reply, for an error that comes from no handler and so needs no command's name.
    pub(crate) fn into_reply(self) -> Reply {
        self.into_reply_to("", &[])
    }
}

fn shorten(text: &[u8], room: usize) -> &[u8] {
    until_nul(&text[..text.len().min(room)])
}

impl From<Error> for CommandError {
    #[inline]
    fn from(error: Error) -> Self {
        Self::Store(error)
    }
}

impl From<String> for CommandError {
    fn from(line: String) -> Self {
        Self::Line(line.into_bytes().into())
    }
}

const NOT_AN_INTEGER: &str = "ERR value is not an integer or out of range";
const NOT_A_FLOAT: &str = "ERR value is not a valid float";

/// What Redis most often says for each error of the typed API.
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
