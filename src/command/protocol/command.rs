//! [`Command`]: what is known about a command without running it.

use super::key_spec::{KeySpec, Run, Start};

#[derive(Clone, Copy)]
pub(crate) struct Command {
    /// In lower case. A subcommand's is like `config|get`.
    pub(crate) name: &'static str,
    /// How many arguments it takes, with its name; or if negative, how many at least.
    pub(crate) arity: i8,
    /// Words that describe it: Redis's flags, `@category`, `?tip`, and our own `+flag`.
    pub(crate) about: &'static str,
    pub(crate) keys: &'static [KeySpec],
    /// How many of the arguments are its name.
    pub(crate) name_words: usize,
    /// The group that Redis's documentation puts it in. The table fills this in.
    pub(crate) group: &'static str,
    /// Its position in the table, which fills this in.
    pub(crate) index: usize,
    pub(crate) key_layout: KeyLayout,
    /// The options that let it touch any key.
    pub(crate) lock_all_options: &'static [&'static str],
    flags: u32,
}

/// A summary of a command's [`KeySpec`]s, so that most commands find their keys without them.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum KeyLayout {
    NoKeys,
    /// Its first argument is its only key.
    First,
    /// Its first argument is a key, and others may be.
    FirstAndMore,
    Other,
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
    /// On a socket, the pushes that are waiting when it ends go out before its reply.
    PushesFirst = "+pushes_first",
    /// It may touch any key, so it locks every shard.
    LocksAll = "+all",
    /// It may come to need every shard, and then takes them itself. A transaction locks them for it.
    MayLockAll = "+maybe_all",
    /// It touches no key, but must not run beside one that locks every shard, so it locks the
    /// first.
    LocksOne = "+one",
    /// It also locks the keys that the client watches, and those of the commands it has queued.
    LocksSession = "+session",
    /// It reads its one key once, and does nothing else, so a hot key's copy can answer it.
    OneRead = "+one_read",
    /// Only other versions than Redis 8.8 have it.
    Foreign = "+foreign",
    /// It runs at once inside `MULTI`.
    Unqueued = "+unqueued",
}

impl Command {
    pub(crate) const fn new(
        name: &'static str,
        arity: i8,
        about: &'static str,
        keys: &'static [KeySpec],
    ) -> Self {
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
        let locks_more = flags & (1 << Flag::LocksAll as u32 | 1 << Flag::LocksOne as u32) != 0;
        let key_layout = match keys {
            _ if locks_more => KeyLayout::Other,
            [] => KeyLayout::NoKeys,
            [KeySpec { start: Start::At(1), run: Run::Range { last: 0, .. }, .. }] => {
                KeyLayout::First
            }
            [KeySpec { start: Start::At(1), run: Run::Range { .. }, .. }, ..] => {
                KeyLayout::FirstAndMore
            }
            _ => KeyLayout::Other,
        };
        let (group, index, lock_all_options) = ("", 0, &[]);
        Self {
            name,
            arity,
            about,
            keys,
            name_words,
            group,
            index,
            key_layout,
            lock_all_options,
            flags,
        }
    }

    /// Makes it lock every shard when any argument is one of these options.
    pub(crate) const fn locking_all_with(self, lock_all_options: &'static [&'static str]) -> Self {
        Self { lock_all_options, key_layout: KeyLayout::Other, ..self }
    }

    #[inline]
    pub(crate) fn is(&self, flag: Flag) -> bool {
        self.flags & 1 << flag as u32 != 0
    }

    /// Whether [`Command::about`] has the word. For one that is asked often, add a [`Flag`].
    pub(crate) fn says(&self, word: &str) -> bool {
        has_word(self.about, word)
    }

    /// Whether it may change what other clients see of the one that runs it.
    #[inline]
    pub(crate) fn changes_status(&self) -> bool {
        // Of those that scripts may call, only `SELECT` does.
        self.is(Flag::NoScript) | self.is(Flag::Selects)
    }

    /// Whether it may change data or publish.
    pub(crate) fn may_write(&self) -> bool {
        self.is(Flag::Write)
            || self.runs_script() && !self.is(Flag::ReadOnly)
            || self.counts_as_write()
    }

    /// Redis: these write nothing to the keyspace, or only a cache, but count as writes.
    pub(crate) fn counts_as_write(&self) -> bool {
        matches!(self.name, "pfcount" | "publish" | "spublish")
    }

    /// Only these commands have the flag `skip_monitor`, since monitors are shown them before they
    /// run, and not after.
    pub(crate) fn runs_script(&self) -> bool {
        self.is(Flag::SkipMonitor)
    }

    pub(crate) fn changes_subscriptions(&self) -> bool {
        self.name.ends_with("subscribe")
    }

    #[inline]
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
