//! [`Denial`]: why a user may not run a command, and Redis's words for that.

use crate::command::protocol::{Command, CommandError};
use crate::value::Value;

/// Of several selectors that refuse a command, Redis reports the one with the greatest reason.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reason {
    /// A failed login.
    Auth,
    Command,
    Key,
    Channel,
}

impl Reason {
    pub(crate) fn name(self) -> &'static str {
        ["auth", "command", "key", "channel"][self as usize]
    }
}

pub(crate) struct Denial {
    pub(crate) user: Value,
    pub(crate) reason: Reason,
    /// The command's name, the key or the channel.
    pub(crate) object: Value,
}

impl Denial {
    /// `at` is the position of the key or the channel.
    pub(super) fn new(
        user: &Value,
        (reason, at): (Reason, usize),
        command: &Command,
        argv: &[&[u8]],
    ) -> Self {
        let object = if reason == Reason::Command { command.name.as_bytes() } else { argv[at] };
        Self { user: user.clone(), reason, object: object.into() }
    }

    /// The sentence that names what was refused, for an administrator.
    pub(crate) fn in_full(&self) -> Vec<u8> {
        let verb: &[u8] = if self.reason == Reason::Command { b"run" } else { b"access" };
        let Self { user, object, reason } = self;
        let (lacks, kind) = (b" has no permissions to ", reason.name().as_bytes());
        [b"User ", &user[..], lacks, verb, b" the '", object, b"' ", kind].concat()
    }

    pub(crate) fn error(&self) -> CommandError {
        self.error_after("NOPERM ")
    }

    #[cfg(feature = "lua")]
    pub(crate) fn error_in_script(&self) -> CommandError {
        self.error_after("ERR ACL failure in script: ")
    }

    /// The user is not told which key or channel it was.
    fn error_after(&self, lead: &str) -> CommandError {
        match self.reason {
            Reason::Command => CommandError::quoting(lead, &self.in_full(), ""),
            reason => format!("{lead}No permissions to access a {}", reason.name()).into(),
        }
    }

    /// The error for a command that was allowed when it was queued.
    pub(crate) fn error_in_exec(&self) -> CommandError {
        let lacks = match self.reason {
            Reason::Auth | Reason::Command => "execute the command or subcommand",
            Reason::Key => "touch the specified keys",
            Reason::Channel => "access one of the channels used as arguments",
        };
        format!(
            "NOPERM ACLs rules changed between the moment the transaction was accumulated and the \
             EXEC call. This command is no longer allowed for the following reason: no permission \
             to {lacks}"
        )
        .into()
    }
}
