//! [`Command`]: one row of the table.

use super::handler::Handler;
use super::{Args, Context, KeySpec, Outcome, Run, Start};

#[derive(Clone, Copy)]
pub(crate) struct Command {
    /// In lower case. A subcommand's is like `config|get`.
    pub(crate) name: &'static str,
    /// How many arguments it takes, with its name; or if negative, how many at least.
    pub(crate) arity: i8,
    /// Words that describe it: Redis's flags, `@category`, `?tip`, and our own `+flag`.
    pub(crate) about: &'static str,
    pub(crate) keys: &'static [KeySpec],
    pub(super) run: &'static dyn Handler,
    /// How many of the arguments are its name.
    pub(crate) name_words: usize,
    /// The group that Redis's documentation puts it in. The table fills this in.
    pub(crate) group: &'static str,
    /// Its position in the table, which fills this in.
    pub(crate) index: usize,
    pub(super) reach: Reach,
    /// The options that let it touch any key.
    pub(super) wide_options: &'static [&'static str],
    flags: u32,
}

/// Which keys a command may touch, summed up so that most need no look at their [`KeySpec`]s.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    Nothing,
    /// Its first argument, and no other.
    First,
    /// Its first argument, and perhaps others.
    FirstAndMore,
    Others,
}

/// Makes a row of the table.
pub(crate) const fn command(
    name: &'static str,
    arity: i8,
    run: &'static (impl Fn(&mut Context<'_>, Args<'_>) -> Outcome + Sync),
    about: &'static str,
    keys: &'static [KeySpec],
) -> Command {
    let (mut flags, mut at) = (0, 0);
    while at < Flag::WORDS.len() {
        let (flag, word) = Flag::WORDS[at];
        flags |= (has_word(about, word) as u32) << flag as u32;
        at += 1;
    }
    let (mut name_words, mut at) = (1, 0);
    while at < name.len() {
        name_words += (name.as_bytes()[at] == b'|') as usize;
        at += 1;
    }
    let reach = match keys {
        _ if flags & (1 << Flag::LocksAll as u32 | 1 << Flag::LocksOne as u32) != 0 => {
            Reach::Others
        }
        [] => Reach::Nothing,
        [KeySpec { start: Start::At(1), run: Run::Range { last: 0, .. }, .. }] => Reach::First,
        [KeySpec { start: Start::At(1), run: Run::Range { .. }, .. }, ..] => Reach::FirstAndMore,
        _ => Reach::Others,
    };
    let (group, index, wide_options) = ("", 0, &[]);
    Command { name, arity, about, keys, run, name_words, group, index, reach, wide_options, flags }
}

macro_rules! flags {
    ($($(#[$doc:meta])* $flag:ident = $word:literal,)*) => {
        /// The words of [`Command::about`] that change how a command is run.
        #[derive(Clone, Copy)]
        pub(crate) enum Flag {
            $($(#[$doc])* $flag,)*
        }

        impl Flag {
            const WORDS: &[(Self, &str)] = &[$((Self::$flag, $word)),*];
        }
    };
}

flags! {
    Write = "write",
    ReadOnly = "readonly",
    DenyOom = "denyoom",
    Admin = "admin",
    NoScript = "noscript",
    NoAuth = "no_auth",
    NoMulti = "no_multi",
    AllowBusy = "allow_busy",
    SkipMonitor = "skip_monitor",
    /// It changes the client's database.
    Selects = "+selects",
    /// On a socket, the messages that are waiting when it ends go out before its reply.
    MailFirst = "+mail_first",
    /// It may touch any key, so it locks every shard.
    LocksAll = "+all",
    /// It may come to need every shard, and then takes them itself. A transaction locks them for it.
    MayLockAll = "+maybe_all",
    /// It touches no key, but must not run beside one that locks every shard, so it locks the
    /// first.
    LocksOne = "+one",
    /// It also locks the keys that the client watches, and those of the commands it has queued.
    LocksSession = "+session",
    /// It runs at once inside `MULTI`.
    Unqueued = "+unqueued",
}

impl Command {
    /// Makes it lock every shard when any argument is one of these options.
    pub(crate) const fn locking_all_with(self, wide_options: &'static [&'static str]) -> Self {
        Self { wide_options, reach: Reach::Others, ..self }
    }

    #[inline(always)]
    pub(crate) fn is(&self, flag: Flag) -> bool {
        self.flags & 1 << flag as u32 != 0
    }

    /// Whether it may change what other clients see of the one that runs it.
    #[inline(always)]
    pub(super) fn shapes_session(&self) -> bool {
        // Of those that scripts may call, only `SELECT` does.
        self.is(Flag::NoScript) | self.is(Flag::Selects)
    }

    #[inline(always)]
    pub(crate) fn accepts(&self, argument_count: usize) -> bool {
        let arity = usize::from(self.arity.unsigned_abs());
        argument_count == arity || self.arity < 0 && argument_count > arity
    }
}

const fn has_word(text: &str, word: &str) -> bool {
    let (text, word) = (text.as_bytes(), word.as_bytes());
    let (mut at, mut matched) = (0, 0);
    while at <= text.len() {
        if at == text.len() || text[at] == b' ' {
            if matched == word.len() {
                return true;
            }
            matched = 0;
        } else if matched < word.len() && text[at] == word[matched] {
            matched += 1;
        } else {
            matched = usize::MAX;
        }
        at += 1;
    }
    false
}
