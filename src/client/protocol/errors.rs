//! A server's errors as a store's.

use redis::ServerError;

use super::command::Command;
use crate::error::Error;

/// The commands that calls send and that some servers lack, by the version that brought them.
const SINCE: &[(&str, &str)] = &[
    ("Redis 6.0", "BITFIELD_RO LPOS"),
    ("Redis 6.2", "BLMOVE COPY GEOSEARCH GEOSEARCHSTORE GETDEL GETEX HRANDFIELD LMOVE SMISMEMBER"),
    ("Redis 6.2", "XAUTOCLAIM ZDIFF ZDIFFSTORE ZINTER ZMSCORE ZRANDMEMBER ZRANGESTORE ZUNION"),
    ("Redis 7.0", "BLMPOP BZMPOP LMPOP PEXPIRETIME SINTERCARD ZINTERCARD ZMPOP"),
    ("Redis 7.4 or Valkey 9.0", "HPERSIST HPEXPIRE HPEXPIREAT HPEXPIRETIME HPTTL"),
    ("Redis 8.0 or Valkey 9.0", "HSETEX"),
    ("Redis 8.2", "XACKDEL XDELEX"),
    ("Redis 8.4", "DELEX DIGEST MSETEX"),
    ("Redis 8.6", "XCFGSET"),
    ("Redis 8.8", "INCREX XNACK"),
];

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
            ("WRONGTYPE", _) => return Explanation::WrongType,
            ("NOGROUP", _) => return Explanation::NoKeyOrGroup,
            _ => self.lacking(line).unwrap_or_else(|| Error::Server(line.into())),
        })
    }

    /// Says what the server lacks, if that is why it gave this error.
    fn lacking(&self, line: &str) -> Option<Error> {
        let (what, version) = match line.strip_prefix("ERR unknown command ") {
            Some(rest) => {
                let name = rest.split(['\'', '`']).nth(1)?;
                let has_it = |(_, names): &&(_, &str)| names.split(' ').any(|it| it == name);
                let Some((version, _)) = SINCE.iter().find(has_it) else {
                    return Some(Error::Unsupported(format!("the server lacks {name}").into()));
                };
                (name, *version)
            }
            None => self.needs.filter(|_| UNKNOWN_OPTION.iter().any(|it| line.starts_with(it)))?,
        };
        Some(Error::Unsupported(format!("the server lacks {what}, which needs {version}").into()))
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
