//! The table of commands, and looking one up by name.

use std::sync::LazyLock;

use super::Reply;
use super::dispatch::{Args, Command, Context, Fault, Keyword, Outcome};
use crate::c_string::until_nul;
use crate::value::Value;

/// Every command, by the group that Redis's documentation puts it in.
const FAMILIES: &[(&str, &[Command])] = &[
    ("bitmap", super::bitmap::COMMANDS),
    ("connection", super::client::COMMANDS),
    ("generic", super::key::COMMANDS),
    ("generic", super::server::GENERIC_COMMANDS),
    #[cfg(feature = "snapshot")]
    ("generic", super::dump::KEY_COMMANDS),
    ("geo", super::geo::COMMANDS),
    ("hash", super::hash::COMMANDS),
    ("hyperloglog", super::hyperloglog::COMMANDS),
    ("list", super::list::COMMANDS),
    ("pubsub", super::pubsub::COMMANDS),
    ("scripting", super::script::COMMANDS),
    #[cfg(feature = "snapshot")]
    ("scripting", super::dump::FUNCTION_COMMANDS),
    ("server", super::server::COMMANDS),
    ("stream", super::stream::COMMANDS),
    ("set", super::set::COMMANDS),
    ("sorted-set", super::zset::COMMANDS),
    ("string", super::string::COMMANDS),
    ("transactions", super::transaction::COMMANDS),
];

/// How many commands and subcommands there are.
pub(crate) const LEN: usize = {
    let (mut len, mut at) = (0, 0);
    while at < FAMILIES.len() {
        len += FAMILIES[at].1.len();
        at += 1;
    }
    len
};

/// Redis: how much of a name or its arguments an error quotes.
const QUOTED_BYTES: usize = 128;

/// A command, with its subcommands if it has any.
struct Entry {
    spelling: Spelling,
    /// The bits of the spelling in which upper and lower case differ.
    case_bits: [u64; 2],
    command: &'static Command,
    subcommands: Vec<Entry>,
}

static COMMANDS: LazyLock<Vec<Command>> = LazyLock::new(|| {
    let rows = FAMILIES.iter().flat_map(|&(group, rows)| rows.iter().map(move |row| (group, row)));
    let place = |(index, (group, row)): (usize, (_, &Command))| {
        let mut command = *row;
        (command.group, command.index) = (group, index);
        command
    };
    rows.enumerate().map(place).collect()
});

/// So many that a name is nearly always in the first slot where it might be.
const SLOTS: usize = 2048;

/// Each entry is in the first free slot from its spelling's own.
static ENTRIES: LazyLock<[Option<Box<Entry>>; SLOTS]> = LazyLock::new(|| {
    let mut slots = [const { None }; SLOTS];
    for entry in all().filter(|command| command.name_words == 1).map(Entry::new) {
        let mut at = entry.spelling.slot();
        while slots[at].is_some() {
            at = (at + 1) % SLOTS;
        }
        slots[at] = Some(Box::new(entry));
    }
    slots
});

pub(crate) fn all() -> impl ExactSizeIterator<Item = &'static Command> {
    COMMANDS.iter()
}

pub(super) fn subcommands(parent: &Command) -> impl Iterator<Item = &'static Command> {
    let entries = Entry::named(parent.name.as_bytes()).map_or(&[][..], |entry| &entry.subcommands);
    entries.iter().map(|entry| entry.command)
}

/// A name's length and both its ends, which compare in a few steps. Up to 16 bytes, that is all of
/// it.
#[derive(Clone, Copy)]
struct Spelling {
    ends: [u64; 2],
    len: usize,
}

impl Spelling {
    #[inline(always)]
    fn of(name: &[u8]) -> Self {
        #[inline(always)]
        fn ends<const N: usize>(name: &[u8]) -> [u64; 2] {
            let (mut first, mut last) = ([0; 8], [0; 8]);
            first[..N].copy_from_slice(&name[..N]);
            last[..N].copy_from_slice(&name[name.len() - N..]);
            [u64::from_le_bytes(first), u64::from_le_bytes(last)]
        }

        let ends = match name.len() {
            8.. => ends::<8>(name),
            4.. => ends::<4>(name),
            2.. => ends::<2>(name),
            1 => ends::<1>(name),
            0 => [0; 2],
        };
        Self { ends, len: name.len() }
    }

    /// The same in any letter case. The names are fixed, so its hash needs no key.
    #[inline(always)]
    fn slot(self) -> usize {
        const LOWER: u64 = u64::from_le_bytes([0x20; 8]);
        let folded = (self.ends[0] | LOWER) ^ (self.ends[1] | LOWER).rotate_left(29);
        (folded.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2())) as usize
    }
}

/// Finds the command or subcommand that the arguments name, without checking their number.
#[inline(always)]
pub(crate) fn find(argv: &[&[u8]]) -> Outcome<&'static Command> {
    let name = argv.first().copied().unwrap_or_default();
    let Some(entry) = Entry::named(name) else { return Err(unknown(name, argv)) };
    match argv.get(1) {
        Some(word) if !entry.subcommands.is_empty() => match entry.subcommand(word) {
            Some(command) => Ok(command),
            None => Err(unknown_subcommand(entry.command, word)),
        },
        _ => Ok(entry.command),
    }
}

/// Finds the command, and checks the number of its arguments.
#[inline(always)]
pub(crate) fn resolve(argv: &[&[u8]]) -> Outcome<&'static Command> {
    let command = find(argv)?;
    if command.accepts(argv.len()) { Ok(command) } else { Err(Fault::wrong_arity(command.name)) }
}

impl Command {
    /// The last word of its name.
    fn word(&self) -> &'static str {
        self.name.rsplit('|').next().unwrap_or_default()
    }
}

impl Entry {
    fn new(command: &'static Command) -> Self {
        let spelling = Spelling::of(command.word().as_bytes());
        let upper = Spelling::of(command.word().to_ascii_uppercase().as_bytes());
        let case_bits = [0, 1].map(|end| spelling.ends[end] ^ upper.ends[end]);
        let is_child = |other: &&Command| {
            other.name.strip_prefix(command.name).is_some_and(|rest| rest.starts_with('|'))
        };
        let subcommands = all().filter(is_child).map(Self::new).collect();
        Self { spelling, case_bits, command, subcommands }
    }

    #[inline(always)]
    fn named(name: &[u8]) -> Option<&'static Self> {
        let (spelling, slots) = (Spelling::of(name), &*ENTRIES);
        let mut at = spelling.slot();
        loop {
            let entry = slots[at].as_deref()?;
            if entry.is_named(name, spelling) {
                return Some(entry);
            }
            at = (at + 1) % SLOTS;
        }
    }

    #[inline(always)]
    fn is_named(&self, name: &[u8], Spelling { ends: [first, last], len }: Spelling) -> bool {
        first | self.case_bits[0] == self.spelling.ends[0]
            && last | self.case_bits[1] == self.spelling.ends[1]
            && len == self.spelling.len
            && (len <= 16 || self.is_spelled_out(name))
    }

    #[cold]
    fn is_spelled_out(&self, name: &[u8]) -> bool {
        name.eq_ignore_ascii_case(self.command.word().as_bytes())
    }

    #[inline(never)]
    fn subcommand(&self, word: &[u8]) -> Option<&'static Command> {
        let spelling = Spelling::of(word);
        Some(self.subcommands.iter().find(|entry| entry.is_named(word, spelling))?.command)
    }
}

/// The handler of a command that is only a name for its subcommands.
pub(super) fn container(_: &mut Context<'_>, _: Args<'_>) -> Outcome {
    Err(Fault::WrongArity)
}

/// The handler of a `HELP` that lists the other subcommands of its parent.
pub(super) fn help(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let (parent, _) = cx.command.name.split_once('|').unwrap_or_default();
    let upper = |sub: &Command| Keyword::new(&sub.name.as_bytes()[parent.len() + 1..]);
    let names = subcommands(find(&[parent.as_bytes()])?).map(upper);
    Ok(help_text(&parent.to_ascii_uppercase(), names))
}

pub(super) fn help_text(name: &str, lines: impl IntoIterator<Item: AsRef<[u8]>>) -> Reply {
    let heading = [name, " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"].concat();
    let lines = lines.into_iter().map(|line| Reply::Status(Value::copy_from(line.as_ref())));
    Reply::array([Reply::status(&heading)].into_iter().chain(lines))
}

/// The error for a subcommand that was given the wrong arguments. It quotes `argv` as typed.
pub(super) fn bad_subcommand(command: &Command, argv: &[&[u8]]) -> Fault {
    let parent = command.name.split('|').next().unwrap_or_default().to_ascii_uppercase();
    Fault::quoting(
        "ERR unknown subcommand or wrong number of arguments for '",
        quote(argv.get(1).copied().unwrap_or_default(), QUOTED_BYTES),
        &format!("'. Try {parent} HELP."),
    )
}

fn quote(text: &[u8], room: usize) -> &[u8] {
    until_nul(&text[..text.len().min(room)])
}

#[cold]
fn unknown_subcommand(parent: &Command, word: &[u8]) -> Fault {
    let advice = format!("'. Try {} HELP.", parent.name.to_ascii_uppercase());
    Fault::quoting("ERR unknown subcommand '", quote(word, QUOTED_BYTES), &advice)
}

#[cold]
fn unknown(name: &[u8], argv: &[&[u8]]) -> Fault {
    let mut quoted = Vec::new();
    for argument in argv.iter().skip(1) {
        let Some(room @ 1..) = QUOTED_BYTES.checked_sub(quoted.len()) else { break };
        quoted.extend([b"'", quote(argument, room), b"' "].concat());
    }
    let lead: &[u8] = if argv.len() > 1 { b"', with args beginning with: " } else { b"'" };
    Fault::Line(
        [b"ERR unknown command '", quote(name, QUOTED_BYTES), lead, &quoted].concat().into(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_found_in_any_case_and_with_no_other_change() {
        let found = |name: &[u8]| find(&[name]).ok().map(|command| command.name);
        for name in all().filter(|command| command.name_words == 1).map(|command| command.name) {
            assert_eq!(found(name.to_ascii_uppercase().as_bytes()), Some(name));
            for (at, bit) in (0..name.len()).flat_map(|at| (0..8).map(move |bit| (at, bit))) {
                let mut changed = name.as_bytes().to_vec();
                changed[at] ^= 1 << bit;
                let is_same = changed.eq_ignore_ascii_case(name.as_bytes());
                assert_eq!(found(&changed) == Some(name), is_same, "{}", changed.escape_ascii());
            }
        }
    }
}
