//! Keeping passwords out of what others are shown of a command.

use crate::command::protocol::{Command, is_keyword};

const SECRET_SETTINGS: [&str; 5] =
    ["MASTERAUTH", "MASTERUSER", "REQUIREPASS", "TLS-CLIENT-KEY-FILE-PASS", "TLS-KEY-FILE-PASS"];

/// The command's words, with `(redacted)` for each secret.
pub(super) fn redacted<'a>(
    command: &'a Command,
    argv: &'a [&'a [u8]],
) -> impl Iterator<Item = &'a [u8]> {
    let is_all_secret =
        matches!(command.name, "auth" | "acl|deluser" | "acl|getuser" | "acl|setuser");
    let mut secrets = command.name_words..if is_all_secret { argv.len() } else { 0 };
    let mut next_option = if command.name == "migrate" { 6 } else { command.name_words };
    argv.iter().enumerate().map(move |(at, &word)| {
        if at == next_option {
            let (values, are_secret) = option(command, word);
            next_option = (at + 1).saturating_add(values);
            if are_secret {
                secrets = at + 1..next_option;
            }
        }
        if secrets.contains(&at) { &b"(redacted)"[..] } else { word }
    })
}

/// How many values an option has, and whether they are secret.
fn option(command: &Command, word: &[u8]) -> (usize, bool) {
    let is = |keyword: &str| is_keyword(word, keyword);
    match command.name {
        "config|set" => (1, SECRET_SETTINGS.into_iter().any(is)),
        "hello" if is("AUTH") => (2, true),
        "hello" if is("SETNAME") => (1, false),
        "migrate" if is("AUTH") => (1, true),
        "migrate" if is("AUTH2") => (2, true),
        "migrate" if is("KEYS") => (usize::MAX, false),
        _ => (0, false),
    }
}
