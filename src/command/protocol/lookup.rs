//! [`Commands`]: finding a command by its name, in any letter case.

use super::command::Command;
use super::error::{CommandError, Outcome};
use super::version::Version;

/// Every command, and a hash table of their names.
pub(crate) struct Commands {
    all: &'static [Command],
    names: Names<2048>,
}

/// A hash table with linear probing. It is so sparse that the first probe nearly always decides.
struct Names<const BUCKETS: usize>([Option<Box<Entry>>; BUCKETS]);

struct Entry {
    key: NameKey,
    /// The bits of the key in which upper and lower case differ.
    case_bits: [u64; 2],
    command: &'static Command,
    subcommands: Option<Box<Names<128>>>,
    /// The same, in the table's order.
    listed: Vec<&'static Command>,
}

impl Commands {
    pub(crate) fn new(all: &'static [Command]) -> Self {
        let top_level: Vec<_> = all.iter().filter(|command| command.name_words == 1).collect();
        Self { all, names: Names::new(&top_level, all) }
    }

    /// Commands and subcommands, each at its [`Command::index`].
    pub(crate) fn all(&self) -> &'static [Command] {
        self.all
    }

    fn subcommands(&self, parent: &str) -> impl Iterator<Item = &'static Command> {
        self.names.get(parent.as_bytes()).map_or(&[][..], |entry| &entry.listed).iter().copied()
    }

    /// Finds the command or subcommand that the arguments name, without checking their number.
    #[inline(always)]
    pub(crate) fn get(&self, argv: &[&[u8]]) -> Option<&'static Command> {
        let entry = self.names.get(argv.first()?)?;
        match (&entry.subcommands, argv.get(1)) {
            (Some(subcommands), Some(word)) => subcommands.find(word),
            _ => Some(entry.command),
        }
    }

    /// Like [`Commands::get`], but not inlined, for every caller except the fast path.
    pub(crate) fn find(&self, argv: &[&[u8]]) -> Option<&'static Command> {
        self.get(argv)
    }

    /// Those that a version has.
    pub(crate) fn of(&self, version: Version) -> CommandSet<'_> {
        CommandSet { commands: self, version }
    }
}

/// The commands of one version, which are all that its clients can see.
#[derive(Clone, Copy)]
pub(crate) struct CommandSet<'a> {
    commands: &'a Commands,
    version: Version,
}

impl CommandSet<'_> {
    pub(crate) fn all(self) -> impl Iterator<Item = &'static Command> {
        self.commands.all.iter().filter(move |command| self.version.has_command(command))
    }

    pub(crate) fn subcommands(self, parent: &str) -> impl Iterator<Item = &'static Command> {
        self.commands.subcommands(parent).filter(move |command| self.version.has_command(command))
    }

    /// Finds the command or subcommand that the arguments name, without checking their number.
    #[inline]
    pub(crate) fn find(self, argv: &[&[u8]]) -> Option<&'static Command> {
        self.commands.find(argv).filter(|command| self.version.has_command(command))
    }

    /// Finds the command, and checks the number of its arguments.
    pub(crate) fn resolve(self, argv: &[&[u8]]) -> Outcome<&'static Command> {
        match self.find(argv) {
            Some(command) if self.version.accepts(command, argv.len()) => Ok(command),
            Some(command) => Err(CommandError::wrong_arity(command.name)),
            None => Err(match argv.get(..1).and_then(|name| self.find(name)) {
                Some(parent) => CommandError::unknown_subcommand(parent.name, argv[1]),
                None => CommandError::unknown_command(argv),
            }),
        }
    }
}

impl<const BUCKETS: usize> Names<BUCKETS> {
    fn new(commands: &[&'static Command], all: &'static [Command]) -> Self {
        assert!(commands.len() < BUCKETS);
        let mut buckets = [const { None }; BUCKETS];
        for command in commands {
            let entry = Entry::new(command, all);
            let mut at = entry.key.bucket(BUCKETS);
            while buckets[at].is_some() {
                at = (at + 1) % BUCKETS;
            }
            buckets[at] = Some(Box::new(entry));
        }
        Self(buckets)
    }

    #[inline(always)]
    fn get(&self, name: &[u8]) -> Option<&Entry> {
        let key = NameKey::of(name);
        let mut at = key.bucket(BUCKETS);
        loop {
            let entry = self.0[at].as_deref()?;
            if entry.is_named(name, key) {
                return Some(entry);
            }
            at = (at + 1) % BUCKETS;
        }
    }

    #[inline(never)]
    fn find(&self, name: &[u8]) -> Option<&'static Command> {
        Some(self.get(name)?.command)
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
    fn bucket(self, buckets: usize) -> usize {
        const LOWER: u64 = u64::from_le_bytes([0x20; 8]);
        let folded = (self.ends[0] | LOWER) ^ (self.ends[1] | LOWER).rotate_left(29);
        (folded.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - buckets.ilog2())) as usize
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
        let listed: Vec<_> = all.iter().filter(is_child).collect();
        let subcommands = (!listed.is_empty()).then(|| Box::new(Names::new(&listed, all)));
        Self { key, case_bits, command, subcommands, listed }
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
}

fn last_word(command: &Command) -> &'static [u8] {
    command.name.rsplit('|').next().unwrap_or_default().as_bytes()
}
