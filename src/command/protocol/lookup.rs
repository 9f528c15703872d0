//! [`Commands`]: finding a command by its name, in any letter case.

use super::command::Command;
use super::error::{CommandError, Outcome};

/// So many that a name is nearly always in the first bucket that is probed for it.
const BUCKETS: usize = 2048;

/// Every command, and a hash table of their names.
pub(crate) struct Commands {
    all: &'static [Command],
    /// Open addressing, with linear probing.
    buckets: [Option<Box<Entry>>; BUCKETS],
}

/// A command, with its subcommands if it has any.
struct Entry {
    key: NameKey,
    /// The bits of the key in which upper and lower case differ.
    case_bits: [u64; 2],
    command: &'static Command,
    subcommands: Vec<Entry>,
}

impl Commands {
    pub(crate) fn new(all: &'static [Command]) -> Self {
        let mut buckets = [const { None }; BUCKETS];
        for command in all.iter().filter(|command| command.name_words == 1) {
            let entry = Entry::new(command, all);
            let mut at = entry.key.bucket();
            while buckets[at].is_some() {
                at = (at + 1) % BUCKETS;
            }
            buckets[at] = Some(Box::new(entry));
        }
        Self { all, buckets }
    }

    /// Commands and subcommands, each at its [`Command::index`].
    pub(crate) fn all(&self) -> &'static [Command] {
        self.all
    }

    pub(crate) fn subcommands(&self, parent: &str) -> impl Iterator<Item = &'static Command> {
        let entries = self.entry(parent.as_bytes()).map_or(&[][..], |entry| &entry.subcommands);
        entries.iter().map(|entry| entry.command)
    }

    /// Finds the command or subcommand that the arguments name, without checking their number.
    #[inline(always)]
    pub(crate) fn get(&self, argv: &[&[u8]]) -> Option<&'static Command> {
        let entry = self.entry(argv.first()?)?;
        match argv.get(1) {
            Some(word) if !entry.subcommands.is_empty() => entry.subcommand(word),
            _ => Some(entry.command),
        }
    }

    /// Like [`Commands::get`], but not inlined, for every caller except the fast path.
    pub(crate) fn find(&self, argv: &[&[u8]]) -> Option<&'static Command> {
        self.get(argv)
    }

    /// Finds the command, and checks the number of its arguments.
    pub(crate) fn resolve(&self, argv: &[&[u8]]) -> Outcome<&'static Command> {
        match self.find(argv) {
            Some(command) if command.accepts(argv.len()) => Ok(command),
            Some(command) => Err(CommandError::wrong_arity(command.name)),
            None => Err(match argv.get(..1).and_then(|name| self.find(name)) {
                Some(parent) => CommandError::unknown_subcommand(parent.name, argv[1]),
                None => CommandError::unknown_command(argv),
            }),
        }
    }

    #[inline(always)]
    fn entry(&self, name: &[u8]) -> Option<&Entry> {
        let key = NameKey::of(name);
        let mut at = key.bucket();
        loop {
            let entry = self.buckets[at].as_deref()?;
            if entry.is_named(name, key) {
                return Some(entry);
            }
            at = (at + 1) % BUCKETS;
        }
    }
}

/// A name's length, and its first and last bytes as two integers. They cover the whole of a name
/// of up to 16 bytes, so most names compare without a loop.
#[derive(Clone, Copy)]
struct NameKey {
    ends: [u64; 2],
    len: usize,
}

impl NameKey {
    #[inline(always)]
    fn of(name: &[u8]) -> Self {
        #[inline]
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

    /// The same in any letter case. The names are fixed, so the hash needs no seed.
    #[inline]
    fn bucket(self) -> usize {
        const LOWER: u64 = u64::from_le_bytes([0x20; 8]);
        let folded = (self.ends[0] | LOWER) ^ (self.ends[1] | LOWER).rotate_left(29);
        (folded.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BUCKETS.ilog2())) as usize
    }
}

impl Entry {
    fn new(command: &'static Command, all: &'static [Command]) -> Self {
        let word = last_word(command);
        let (key, upper) = (NameKey::of(word), NameKey::of(&word.to_ascii_uppercase()));
        let case_bits = [0, 1].map(|end| key.ends[end] ^ upper.ends[end]);
        let is_child = |other: &&Command| {
            other.name.strip_prefix(command.name).is_some_and(|rest| rest.starts_with('|'))
        };
        let subcommands = all.iter().filter(is_child).map(|child| Self::new(child, all)).collect();
        Self { key, case_bits, command, subcommands }
    }

    #[inline]
    fn is_named(&self, name: &[u8], NameKey { ends: [first, last], len }: NameKey) -> bool {
        first | self.case_bits[0] == self.key.ends[0]
            && last | self.case_bits[1] == self.key.ends[1]
            && len == self.key.len
            && (len <= 16 || self.has_long_name(name))
    }

    #[cold]
    fn has_long_name(&self, name: &[u8]) -> bool {
        name.eq_ignore_ascii_case(last_word(self.command))
    }

    #[inline(never)]
    fn subcommand(&self, word: &[u8]) -> Option<&'static Command> {
        let key = NameKey::of(word);
        Some(self.subcommands.iter().find(|entry| entry.is_named(word, key))?.command)
    }
}

fn last_word(command: &Command) -> &'static [u8] {
    command.name.rsplit('|').next().unwrap_or_default().as_bytes()
}
