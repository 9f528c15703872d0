//! Exactly which arguments are keys, as `COMMAND GETKEYS` reports them.

use std::ops::Range;

use super::args::{Args, Keyword};
use super::command::Command;
use super::key_spec::{KeySpec, Run, Start};

/// A key's position, and Redis's words for what the command does with it.
type Found = (usize, &'static str);

impl KeySpec {
    /// Whether clients are told of it. A spec with the flag `+lock` only takes locks.
    pub(crate) fn is_shown(&self) -> bool {
        self.flags != "+lock"
    }
}

impl Command {
    /// The specs of real keys, and not of channels.
    pub(crate) fn true_keys(&self) -> impl Iterator<Item = &KeySpec> {
        self.keys.iter().filter(|spec| spec.is_shown() && !spec.flags.contains("not_key"))
    }

    /// Finds the keys, or returns `None` if the arguments make no sense.
    pub(crate) fn find_keys(&self, argv: &[&[u8]]) -> Option<Vec<Found>> {
        if self.name == "migrate" {
            return Some(migrated_keys(argv)?.map(|at| (at, self.keys[0].flags)).collect());
        }
        let mut found = Vec::new();
        for spec in self.true_keys() {
            let flags = self.flags_for(argv).unwrap_or(spec.flags);
            match (spec.positions(argv), spec.start) {
                // An option that lacks its key names none.
                (Some((positions, _)), Start::After(..)) if positions.start == argv.len() => {}
                (Some((positions, step)), _) => {
                    let is_counted = matches!(spec.run, Run::Counted { .. });
                    if is_counted && positions.is_empty() {
                        return None;
                    }
                    for at in positions.step_by(step) {
                        found.push((argv.get(at).and(Some(at))?, flags));
                    }
                }
                (None, Start::At(_)) => return None,
                (None, Start::Unknown) if flags.contains("OW") => {
                    found.extend(sort_destination(argv).map(|at| (at, flags)));
                }
                (None, Start::After(..) | Start::Unknown) => {}
            }
        }
        Some(found)
    }

    /// What the command does with its key, where that depends on its options.
    fn flags_for(&self, argv: &[&[u8]]) -> Option<&'static str> {
        let has = |from, word: &str| {
            argv.iter().skip(from).any(|option| Keyword::new(option).bytes() == word.as_bytes())
        };
        let compares = |from| ["IFEQ", "IFNE", "IFDEQ", "IFDNE"].iter().any(|word| has(from, word));
        Some(match self.name {
            "set" if has(3, "GET") => "RW access update",
            "set" if compares(3) => "RW update",
            "set" => "OW update",
            "bitfield" if has(2, "SET") || has(2, "INCRBY") => "RW access update",
            "bitfield" => "RO access",
            "delex" if compares(2) => "RW delete",
            "delex" => "RM delete",
            _ => return None,
        })
    }
}

/// The position of the key after `SORT`'s last `STORE`.
fn sort_destination(argv: &[&[u8]]) -> Option<usize> {
    let (mut options, mut destination) = (Args(argv.get(2..)?), None);
    while let Some(option) = options.keyword() {
        match option.bytes() {
            b"STORE" if !options.is_empty() => destination = Some(argv.len() - options.len()),
            b"LIMIT" => _ = options.slice(2),
            b"BY" | b"GET" => _ = options.optional(),
            _ => {}
        }
    }
    destination
}

/// The positions of `MIGRATE`'s keys. Any argument may be the word `KEYS`, so its options are read.
fn migrated_keys(argv: &[&[u8]]) -> Option<Range<usize>> {
    let mut options = Args(argv.get(6..)?);
    while let Some(option) = options.keyword() {
        match option.bytes() {
            b"AUTH" => _ = options.optional(),
            b"AUTH2" => _ = options.slice(2),
            b"KEYS" => return argv[3].is_empty().then(|| argv.len() - options.len()..argv.len()),
            _ => {}
        }
    }
    Some(3..4)
}
