//! Which versions have the commands that calls send.

use super::command::{Command, words};
use crate::error::Error;

/// A major and a minor version.
type Version = (u32, u32);

/// The Redis that Valkey was forked from.
const FORK: Version = (7, 2);

/// The newest Valkey of which it is known what it lacks.
const KNOWN_VALKEY: Version = (9, 0);

/// The Redis, and any Valkey after the fork, that brought some commands.
#[rustfmt::skip]
const SINCE: &[(Version, Option<Version>, &[&str])] = &[
    ((6, 0), None, &["BITFIELD_RO", "LPOS"]),
    ((6, 2), None, &[
        "BLMOVE", "COPY", "GEOSEARCH", "GEOSEARCHSTORE", "GETDEL", "GETEX", "HRANDFIELD", "LMOVE",
        "SMISMEMBER", "XAUTOCLAIM", "ZDIFF", "ZDIFFSTORE", "ZINTER", "ZMSCORE", "ZRANDMEMBER",
        "ZRANGESTORE", "ZUNION",
    ]),
    ((7, 0), None, &[
        "BLMPOP", "BZMPOP", "LMPOP", "PEXPIRETIME", "SINTERCARD", "ZINTERCARD", "ZMPOP",
    ]),
    ((7, 4), Some((9, 0)), &["HPERSIST", "HPEXPIRE", "HPEXPIREAT", "HPEXPIRETIME", "HPTTL"]),
    ((8, 0), Some((9, 0)), &["HSETEX"]),
    ((8, 2), None, &["XACKDEL", "XDELEX"]),
    ((8, 4), None, &["DELEX", "DIGEST", "MSETEX"]),
    ((8, 6), None, &["XCFGSET"]),
    ((8, 8), None, &["INCREX", "XNACK"]),
];

/// The commands that a server is known to lack.
///
/// Those are not sent. The server's refusal would quote their arguments, and redis-rs drops a
/// connection, with all the calls on it, at an error that is not UTF-8.
pub(crate) struct Lacking(Vec<&'static str>);

impl Lacking {
    /// From the fields of the reply to `HELLO`.
    pub(crate) fn new(server: &str, version: &str) -> Self {
        let mut numbers = version.split('.').map(|number| number.parse().ok());
        let own = numbers.next().flatten().zip(numbers.next().flatten());
        let is_lacking = |&&(redis, valkey, _): &&(Version, Option<Version>, _)| match (server, own)
        {
            ("redis", Some(own)) => own < redis,
            ("valkey", Some(own)) if own <= KNOWN_VALKEY => {
                redis > FORK && valkey.is_none_or(|valkey| own < valkey)
            }
            _ => false,
        };
        Self(SINCE.iter().filter(is_lacking).flat_map(|(.., names)| *names).copied().collect())
    }

    /// The error for a command that has one of them as a step, unless it is the user's own.
    pub(crate) fn refusal(&self, command: &Command) -> Option<Error> {
        if self.0.is_empty() || command.is_raw {
            return None;
        }
        let mut names = command.steps.iter().filter_map(|step| words(step).next());
        let lacking = names.find_map(|name| self.0.iter().find(|it| it.as_bytes() == name));
        lacking.map(|name| lacks_command(name))
    }
}

pub(super) fn lacks_command(name: &str) -> Error {
    let Some(&((major, minor), valkey, _)) = SINCE.iter().find(|(.., names)| names.contains(&name))
    else {
        return Error::Unsupported(format!("the server lacks {name}").into());
    };
    let valkey = valkey.map(|(major, minor)| format!(" or Valkey {major}.{minor}"));
    lacks(name, &format!("Redis {major}.{minor}{}", valkey.unwrap_or_default()))
}

pub(super) fn lacks(what: &str, version: &str) -> Error {
    Error::Unsupported(format!("the server lacks {what}, which needs {version}").into())
}
