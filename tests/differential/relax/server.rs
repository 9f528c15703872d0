//! The rules for what a server says of itself.

use super::{Evidence, Plan, preceded_by, same_outline, within};
use crate::support::frame::Frame;
use crate::support::words::{Words, parse};

pub fn every_name(words: &Words) -> Plan {
    preceded_by((words.len() > 2).then(|| parse("COMMAND LIST")))
}

/// keyloft lists the names that Redis does, as far as it has them.
pub fn fewer_names(e: &Evidence) -> bool {
    let known = e.context.first().map_or(e.ours, |all| &all.ours).items();
    let theirs = e.theirs.sorted(1);
    e.ours.sorted(1).items().iter().eq(theirs.items().iter().filter(|name| known.contains(name)))
}

/// Each command or subcommand that keyloft describes is described as Redis does.
pub fn fewer_commands(e: &Evidence) -> bool {
    fn rows(commands: &Frame) -> Vec<&[Frame]> {
        let described = commands.items().iter().filter_map(|entry| entry.items().split_last());
        described.flat_map(|(subcommands, row)| [vec![row], rows(subcommands)].concat()).collect()
    }
    let by_name = e.words.len() > 2;
    let complete = !by_name || e.ours.items().len() == e.theirs.items().len();
    complete && !e.ours.items().is_empty() && within(&rows(e.ours), &rows(e.theirs))
}

/// Each section and field of keyloft's INFO is one of Redis's.
pub fn fewer_fields(e: &Evidence) -> bool {
    let names = |info: &Frame| -> Vec<String> {
        let text = info.text();
        let names =
            text.trim_start_matches("txt:").lines().filter_map(|line| line.split(':').next());
        // keyloft's version, and the fields that come and go with errors and keys.
        names
            .filter(|name| !name.starts_with("errorstat_") && !name.starts_with("db"))
            .map(Into::into)
            .collect()
    };
    let (ours, theirs) = (names(e.ours), names(e.theirs));
    same_outline(e) && ours.is_empty() == theirs.is_empty() && within(&ours, &theirs)
}
