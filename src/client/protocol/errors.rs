//! A server's errors as a store's.

use redis::ServerError;

use super::command::Command;
use super::versions;
use crate::error::Error;
use crate::error::snapshot::Problem;

/// How the errors start that a server gives for an option that it does not know.
const UNKNOWN_OPTION: &[&str] = &[
    "ERR syntax error",
    "ERR wrong number of arguments",
    "ERR Invalid stream ID",
    "ERR Unknown subcommand",
    "ERR unknown subcommand",
];

/// How an error starts, and what it means.
#[rustfmt::skip]
const MEANINGS: &[(&str, Error)] = &[
    ("ERR value is not an integer", Error::NotAnInteger),
    ("ERR hash value is not an integer", Error::NotAnInteger),
    ("ERR value is not a valid float", Error::NotAFloat),
    ("ERR hash value is not a float", Error::NotAFloat),
    ("ERR One or more scores can't be converted", Error::NotAFloat),
    ("ERR increment or decrement would overflow", Error::Overflow),
    ("ERR applied increment would", Error::Overflow),
    ("ERR increment would produce NaN", Error::NotFinite),
    ("ERR value is NaN or Infinity", Error::NotFinite),
    ("ERR value cannot be Infinity", Error::NotFinite),
    ("ERR BYFLOAT increment cannot be Infinity", Error::NotFinite),
    ("ERR LBOUND can't be greater", Error::InvalidArgument("the bounds cross")),
    ("ERR resulting score is not a number", Error::NotFinite),
    ("WRONGTYPE Key is not a valid HyperLogLog", Error::NotAHyperLogLog),
    ("INVALIDOBJ", Error::CorruptHyperLogLog),
    ("ERR index out of range", Error::IndexOutOfRange),
    ("ERR bit offset is not an integer", Error::IndexOutOfRange),
    ("ERR invalid expire time", Error::InvalidExpiry),
    ("ERR DB index is out of range", Error::InvalidDatabase),
    ("ERR no such key", Error::NoSuchKey),
    ("ERR The XGROUP subcommand requires the key to exist", Error::NoSuchKey),
    ("UNBLOCKED the stream key no longer exists", Error::NoSuchKey),
    ("ERR could not decode requested zset member", Error::NoSuchMember),
    ("ERR member ", Error::NoSuchMember),
    ("ERR The ID specified in XADD", Error::StreamIdTooSmall),
    ("ERR Elements are too large to be stored", Error::TooLarge { limit: 512 << 20 }),
    ("ERR The ID specified in XSETID is smaller than the target", Error::StreamIdTooSmall),
    ("ERR The ID specified in XSETID", Error::InvalidArgument("a removed entry had a higher id")),
    ("ERR The entries_added", Error::InvalidArgument("more entries are there than were added")),
    ("ERR IDMP-", Error::InvalidArgument("the window or the number of keys is out of range")),
    ("ERR The stream has exhausted", Error::StreamExhausted),
    ("ERR source and destination objects are the same", Error::SameKey),
    ("ERR string exceeds maximum allowed size", Error::TooLarge { limit: 512 << 20 }),
    ("ERR An LFU maxmemory policy is selected", Error::NotTracked),
];

/// What an error means. A store says more than Redis does in two cases, which take a look at the
/// type of the keys.
pub(crate) enum Explanation {
    Is(Error),
    WrongType,
    NoKeyOrGroup,
}

impl Command {
    pub(crate) fn explain(&self, line: &str) -> Explanation {
        // Redis 6 wraps the error of a command that a script has called.
        let is_wrapped = line.starts_with("ERR Error running script");
        let cause = line.rsplit(": ").next().filter(|_| is_wrapped).unwrap_or(line);
        let meaning = MEANINGS.iter().find(|(start, _)| cause.starts_with(start));
        Explanation::Is(match (cause.split(' ').next().unwrap_or_default(), meaning) {
            ("NOAUTH" | "NOPERM" | "WRONGPASS", _) => Error::Denied(line.into()),
            ("CROSSSLOT", _) => Error::CrossSlot,
            ("OOM" | "-OOM", _) => Error::OutOfMemory,
            _ if self.is_raw => Error::Server(line.into()),
            (_, Some((_, error))) => error.clone(),
            _ if cause.starts_with("ERR DUMP payload") => Problem::Checksum.at(None, None),
            _ if cause.starts_with("ERR Bad data") => {
                Problem::Corrupt("a server refuses it").at(None, None)
            }
            ("WRONGTYPE", _) => return Explanation::WrongType,
            _ if cause.starts_with("ERR Key should be of string") => return Explanation::WrongType,
            ("NOGROUP", _) => return Explanation::NoKeyOrGroup,
            _ => self.lacking(line).unwrap_or_else(|| Error::Server(line.into())),
        })
    }

    /// Says what the server lacks, if that is why it gave this error.
    fn lacking(&self, line: &str) -> Option<Error> {
        match line.strip_prefix("ERR unknown command ") {
            Some(rest) => Some(versions::lacks_command(rest.split(['\'', '`']).nth(1)?)),
            None if UNKNOWN_OPTION.iter().any(|it| line.starts_with(it)) => {
                self.needs.map(|(option, version)| versions::lacks(option, version))
            }
            None => None,
        }
    }
}

/// The error as the server sent it.
pub(crate) fn error_line(error: &ServerError) -> String {
    match error.details() {
        Some(details) => format!("{} {details}", error.code()),
        None => error.code().into(),
    }
}

/// For a combination of options that a store takes, and no version of Redis does.
#[cold]
pub(crate) fn no_command_for(what: &str) -> Error {
    Error::Unsupported(format!("Redis has no command for {what}").into())
}
