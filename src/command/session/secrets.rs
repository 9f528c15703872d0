//! Keeping passwords out of what others are shown of a command.

use crate::command::protocol::{Command, is_keyword};

const SECRET_SETTINGS: [&str; 5] =
    ["MASTERAUTH", "MASTERUSER", "REQUIREPASS", "TLS-CLIENT-KEY-FILE-PASS", "TLS-KEY-FILE-PASS"];

/// The command's words, with `(redacted)` for each secret.
pub(super) fn redacted<'a>(
    command: &'a Command,
    argv: &'a [&'a [u8]],
) -> impl Iterator<Item = &'a [u8]> {
    let mut secrets = match command.name {
        "auth" | "acl|deluser" | "acl|getuser" | "acl|setuser" => command.name_words..argv.len(),
        _ => 0..0,
    };
    argv.iter().enumerate().map(move |(at, &word)| {
        if secrets.contains(&at) {
            return &b"(redacted)"[..];
        }
        match command.name {
            "hello" if is_keyword(word, "AUTH") => secrets = at + 1..at + 3,
            "config|set" if SECRET_SETTINGS.iter().any(|name| is_keyword(word, name)) => {
                secrets = at + 1..at + 2;
            }
            _ => {}
        }
        word
    })
}
