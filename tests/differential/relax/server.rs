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

/// Each command or subcommand that keyloft describes is described as Redis does, but for prose.
pub fn fewer_commands(e: &Evidence) -> bool {
    fn rows(commands: &Frame) -> Vec<Vec<Frame>> {
        let described = commands.items().iter().filter_map(|entry| entry.items().split_last());
        let with_subcommands = |(subcommands, row): (_, &[Frame])| {
            [vec![row.iter().map(without_notes).collect()], rows(subcommands)].concat()
        };
        described.flat_map(with_subcommands).collect()
    }
    let found =
        |reply: &Frame| Vec::from_iter(reply.items().iter().map(|entry| *entry != Frame::Nil));
    let complete = e.words.len() <= 2 || found(e.ours) == found(e.theirs);
    complete && !e.ours.items().is_empty() && within(&rows(e.ours), &rows(e.theirs))
}

fn without_notes(frame: &Frame) -> Frame {
    let Frame::List(shape, items) = frame else { return frame.clone() };
    let notes = if frame.field("notes").is_some() { 2 } else { 0 };
    Frame::List(*shape, items[notes..].iter().map(without_notes).collect())
}

/// Each section and field of keyloft's INFO is one of Redis's.
pub fn fewer_fields(e: &Evidence) -> bool {
    // keyloft's version, and the fields that come and go with errors and keys.
    let own =
        |name: &str| ["keyloft_", "errorstat_", "db"].iter().any(|start| name.starts_with(start));
    let names = |info: &Frame| -> Vec<String> {
        let text = info.text();
        let lines = text.trim_start_matches("txt:").lines();
        lines
            .filter_map(|line| line.split(':').next())
            .filter(|name| !own(name))
            .map(Into::into)
            .collect()
    };
    let (ours, theirs) = (names(e.ours), names(e.theirs));
    same_outline(e) && ours.is_empty() == theirs.is_empty() && within(&ours, &theirs)
}
