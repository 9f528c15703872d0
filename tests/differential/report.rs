//! What a run found: the differences, by command, and the commands that never succeeded.

use std::collections::{BTreeMap, HashSet};
use std::fmt::{Display, Write};

use crate::support::frame::Frame;

#[derive(Default)]
pub struct Report {
    /// The commands that the generator drew.
    pub commands: usize,
    /// Those, with the commands that looked at the data.
    pub compared: usize,
    /// How often each command was sent, and how often it succeeded on both sides.
    tally: BTreeMap<String, (usize, usize)>,
    /// By signature: how often it was seen, and a transcript.
    differences: BTreeMap<String, (usize, String)>,
}

impl Report {
    pub fn count(&mut self, name: &str, ours: &Frame, theirs: &Frame) {
        let succeeded = |reply: &Frame| !reply.is_error() && !reply.is("QUEUED");
        let (sent, successes) = self.tally.entry(name.to_owned()).or_default();
        *sent += 1;
        *successes += usize::from(succeeded(ours) && succeeded(theirs));
        self.commands += 1;
    }

    /// Notes a difference, and asks for its transcript if it is the first of its kind.
    pub fn note(&mut self, signature: String, transcript: impl FnOnce() -> String) {
        self.differences.entry(signature).or_insert_with(|| (0, transcript())).0 += 1;
    }

    pub fn distinct(&self) -> usize {
        self.differences.len()
    }

    /// Prints the figures, and panics on a difference or on a command in `scope` without success.
    pub fn conclude(self, scope: &HashSet<&str>) {
        let successes = |name: &str| self.tally.get(name).map_or(0, |tally| tally.1);
        println!(
            "{} commands of {} kinds, {} with success; {} replies compared",
            self.commands,
            scope.len(),
            self.tally.values().map(|tally| tally.1).sum::<usize>(),
            self.compared,
        );
        let mut text = String::new();
        for (signature, (seen, transcript)) in &self.differences {
            write!(text, "\n## {signature} (seen {seen} times)\n{transcript}").unwrap();
        }
        assert!(text.is_empty(), "{} kinds of difference:\n{text}", self.distinct());
        let mut unproven: Vec<_> = scope.iter().filter(|name| successes(name) == 0).collect();
        unproven.sort();
        assert!(unproven.is_empty(), "never answered with success: {unproven:?}");
    }
}

/// A line of a transcript, cut short if it is long.
pub fn brief(line: impl Display) -> String {
    excerpt(&line.to_string(), 0)
}

/// Both sides' answers, around the first place where they differ.
pub fn contrast(ours: &str, theirs: &str) -> String {
    let same = ours.bytes().zip(theirs.bytes()).take_while(|(a, b)| a == b).count();
    let start = if same < 300 { 0 } else { same - 150 };
    format!("# redis:   {}\n# keyloft: {}\n", excerpt(theirs, start), excerpt(ours, start))
}

fn excerpt(text: &str, start: usize) -> String {
    let end = text.len().min(start + 400);
    let dots = |cut| if cut { "..." } else { "" };
    format!("{}{}{}", dots(start > 0), &text[start..end], dots(end < text.len()))
}
