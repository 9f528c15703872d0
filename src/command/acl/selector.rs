//! [`Selector`]: a set of commands, with the keys and channels that they may use.

use super::denial::Reason;
use super::rule::{BadRule, Dialect, add, is_one_word};
use crate::c_string::until_nul;
use crate::command::protocol::features::{ACL_DATABASES, ACL_SELECTORS};
use crate::command::protocol::{Category, Command, Flag, Keyword};
use crate::glob::Glob;
use crate::keyspace::Topic;
use crate::value::Value;

const AFTER_ALL_KEYS: BadRule = BadRule(
    "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have \
     any effect. Try 'resetkeys' to start with an empty list of patterns",
);
const AFTER_ALL_CHANNELS: BadRule = BadRule(
    "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not \
     have any effect. Try 'resetchannels' to start with an empty list of channels",
);

const READ: u8 = 1;
const WRITE: u8 = 2;

#[derive(Clone)]
pub(crate) struct Selector {
    /// What holds for a command that no rule is about.
    all_commands: bool,
    /// The last one that is about a command decides.
    command_rules: Vec<CommandRule>,
    /// `None` for all. Each has the bits of [`READ`] and [`WRITE`] that it grants.
    keys: Option<Vec<(Pattern, u8)>>,
    /// `None` for all.
    channels: Option<Vec<Pattern>>,
}

#[derive(Clone)]
struct Pattern {
    text: Value,
    glob: Glob,
}

#[derive(Clone)]
struct CommandRule {
    allows: bool,
    /// In lower case: `@read`, `config`, `config|get`, or with a first argument, `select|0`.
    name: Value,
    category: Option<Category>,
}

impl Pattern {
    fn new(text: &[u8]) -> Result<Self, BadRule> {
        let pattern = || Self { text: text.into(), glob: Glob::new(text) };
        is_one_word(text).then(pattern).ok_or(BadRule::SYNTAX)
    }

    /// Redis: here not even a lone `*` matches the empty name.
    fn matches(&self, name: &[u8]) -> bool {
        if name.is_empty() { self.text.is_empty() } else { self.glob.matches(name) }
    }
}

impl CommandRule {
    /// Reads what follows `+` or `-`.
    fn new(allows: bool, name: &[u8], dialect: Dialect) -> Result<Self, BadRule> {
        let name = name.to_ascii_lowercase();
        let category = match name.strip_prefix(b"@") {
            Some(name) => {
                Some(Category::named(name, dialect.version).ok_or(BadRule::UNKNOWN_NAME)?)
            }
            None => Self::check_command(allows, &name, dialect).map(|()| None)?,
        };
        Ok(Self { allows, name: name.into(), category })
    }

    fn check_command(allows: bool, name: &[u8], dialect: Dialect) -> Result<(), BadRule> {
        let (exists, version) = (|name: &[u8]| dialect.knows(name), dialect.version);
        let Some(bar) = memchr::memrchr(b'|', name) else {
            return exists(name).then_some(()).ok_or(BadRule::UNKNOWN_NAME);
        };
        let (parent, argument) = (&name[..bar], &name[bar + 1..]);
        match allows {
            false if exists(name) && version.has(ACL_SELECTORS) => Ok(()),
            _ if !allows || !exists(parent) => Err(BadRule::UNKNOWN_NAME),
            _ if parent.contains(&b'|') => {
                Err(BadRule("Allowing first-arg of a subcommand is not supported"))
            }
            _ if argument.is_empty() || !is_one_word(argument) => Err(BadRule::SYNTAX),
            // Every command with subcommands has `HELP`.
            _ if !exists(name)
                && exists(&[parent, b"|help"].concat())
                && version.has(ACL_SELECTORS) =>
            {
                Err(BadRule::UNKNOWN_NAME)
            }
            _ => Ok(()),
        }
    }

    fn is_about(&self, command: &Command, argv: &[&[u8]]) -> bool {
        let is_first = |argument: &[u8]| {
            argv.get(1).is_some_and(|first| until_nul(first).eq_ignore_ascii_case(argument))
        };
        match (self.category, self.name.strip_prefix(command.name.as_bytes())) {
            (Some(category), _) => category.includes(command),
            (None, Some([b'|', argument @ ..])) => is_first(argument),
            (None, _) => is_within(command.name.as_bytes(), &self.name),
        }
    }
}

/// Whether `name` is `parent`, or one of its subcommands.
fn is_within(name: &[u8], parent: &[u8]) -> bool {
    matches!(name.strip_prefix(parent), Some([] | [b'|', ..]))
}

impl Selector {
    pub(super) const EVERYTHING: Self =
        Self { all_commands: true, command_rules: Vec::new(), keys: None, channels: None };
    pub(super) const NOTHING: Self = Self {
        all_commands: false,
        command_rules: Vec::new(),
        keys: Some(Vec::new()),
        channels: Some(Vec::new()),
    };

    pub(super) fn new(dialect: Dialect) -> Self {
        Self { channels: (!dialect.grants_channels).then(Vec::new), ..Self::NOTHING }
    }

    pub(super) fn apply(&mut self, rule: &[u8], dialect: Dialect) -> Result<(), BadRule> {
        let version = dialect.version;
        match (Keyword::new(until_nul(rule)).bytes(), rule) {
            (b"ALLKEYS" | b"~*", _) => self.keys = None,
            (b"RESETKEYS", _) => self.keys = Some(Vec::new()),
            (b"ALLCHANNELS" | b"&*", _) => self.channels = None,
            (b"RESETCHANNELS", _) => self.channels = Some(Vec::new()),
            (word @ (b"ALLCOMMANDS" | b"+@ALL" | b"NOCOMMANDS" | b"-@ALL"), _) => {
                self.all_commands = matches!(word, b"ALLCOMMANDS" | b"+@ALL");
                self.command_rules.clear();
            }
            (b"ALLDBS", _) if version.has(ACL_DATABASES) => {}
            (b"RESETDBS", _) | (_, [b'd' | b'D', b'b' | b'B', b'=', ..])
                if version.has(ACL_DATABASES) =>
            {
                return Err(BadRule("keyloft does not support permissions by database"));
            }
            (_, [b'~', ..]) => self.add_keys(rule)?,
            (_, [b'%', ..]) if version.has(ACL_SELECTORS) => self.add_keys(rule)?,
            (_, [b'&', text @ ..]) => {
                let channels = self.channels.as_mut().ok_or(AFTER_ALL_CHANNELS)?;
                if !channels.iter().any(|old| old.text == text) {
                    add(channels, Pattern::new(text)?)?;
                }
            }
            (_, [sign @ (b'+' | b'-'), name @ ..]) => {
                let rule = CommandRule::new(*sign == b'+', until_nul(name), dialect)?;
                self.command_rules.retain(|old| !is_within(&old.name, &rule.name));
                add(&mut self.command_rules, rule)?;
            }
            _ => return Err(BadRule::SYNTAX),
        }
        Ok(())
    }

    /// Applies a rule such as `~a*` or `%R~a*`.
    fn add_keys(&mut self, rule: &[u8]) -> Result<(), BadRule> {
        let keys = self.keys.as_mut().ok_or(AFTER_ALL_KEYS)?;
        let mut parts = rule.splitn(2, |&byte| byte == b'~');
        let (letters, text) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let grants = match &*letters.to_ascii_uppercase() {
            b"" | b"%RW" | b"%WR" => READ | WRITE,
            b"%R" => READ,
            b"%W" => WRITE,
            _ => return Err(BadRule::SYNTAX),
        };
        match keys.iter_mut().find(|(old, _)| old.text == text) {
            Some((_, old)) => *old |= grants,
            None => add(keys, (Pattern::new(text)?, grants))?,
        }
        Ok(())
    }

    pub(super) fn allows_everything(&self) -> bool {
        self.all_commands
            && self.command_rules.iter().all(|rule| rule.allows)
            && self.keys.is_none()
            && self.channels.is_none()
    }

    /// Says why it refuses the command, and for which of its arguments.
    pub(super) fn check(&self, command: &Command, argv: &[&[u8]]) -> Result<(), (Reason, usize)> {
        let rule = self.command_rules.iter().rfind(|rule| rule.is_about(command, argv));
        if !rule.map_or(self.all_commands, |rule| rule.allows) && !command.is(Flag::NoAuth) {
            return Err((Reason::Command, 0));
        }
        if let Some(patterns) = &self.keys {
            // A command whose keys cannot be found is malformed, and will touch none.
            for (at, flags) in command.find_keys(argv).into_iter().flatten() {
                let needs = needs(flags);
                let fits = |(pattern, grants): &(Pattern, u8)| {
                    grants & needs == needs && pattern.matches(argv[at])
                };
                if !patterns.iter().any(fits) {
                    return Err((Reason::Key, at));
                }
            }
        }
        let (topic, mut positions) = match command.name {
            "publish" | "spublish" => (Topic::Channel, 1..2),
            "subscribe" | "ssubscribe" => (Topic::Channel, 1..argv.len()),
            "psubscribe" => (Topic::Pattern, 1..argv.len()),
            _ => return Ok(()),
        };
        let refused = positions.find(|&at| !self.allows_channel(topic, argv[at]));
        refused.map_or(Ok(()), |at| Err((Reason::Channel, at)))
    }

    /// A pattern is allowed only if it is exactly one of the selector's.
    pub(super) fn allows_channel(&self, topic: Topic, name: &[u8]) -> bool {
        let fits = |allowed: &Pattern| match topic {
            Topic::Pattern => allowed.text == name,
            Topic::Channel | Topic::ShardChannel => allowed.matches(name),
        };
        self.channels.as_ref().is_none_or(|channels| channels.iter().any(fits))
    }

    pub(super) fn reads_every_key(&self) -> bool {
        let is_every =
            |(pattern, grants): &(Pattern, u8)| grants & READ != 0 && pattern.text == "*";
        self.keys.as_ref().is_none_or(|keys| keys.iter().any(is_every))
    }

    /// Its rules about commands, keys and channels, as `ACL GETUSER` has them.
    pub(crate) fn parts(&self) -> [(&'static str, Vec<u8>); 3] {
        let lists = [self.commands(), self.keys(), self.channels()];
        let [commands, keys, channels] = lists.map(|words| words.join(&b' '));
        [("commands", commands), ("keys", keys), ("channels", channels)]
    }

    /// The rules that make it.
    pub(super) fn rules(&self) -> Vec<u8> {
        let reset = self.channels.iter().map(|_| b"resetchannels".to_vec()).collect();
        [self.keys(), reset, self.channels(), self.commands()].concat().join(&b' ')
    }

    fn commands(&self) -> Vec<Vec<u8>> {
        let signed = |allows, name: &[u8]| [if allows { b"+" } else { b"-" }, name].concat();
        let rules = self.command_rules.iter().map(|rule| signed(rule.allows, &rule.name));
        [signed(self.all_commands, b"@all")].into_iter().chain(rules).collect()
    }

    fn keys(&self) -> Vec<Vec<u8>> {
        let rule = |(pattern, grants): &(Pattern, u8)| {
            let lead = match *grants {
                READ => "%R~",
                WRITE => "%W~",
                _ => "~",
            };
            [lead.as_bytes(), &pattern.text].concat()
        };
        self.keys
            .as_ref()
            .map_or_else(|| vec![b"~*".into()], |keys| keys.iter().map(rule).collect())
    }

    fn channels(&self) -> Vec<Vec<u8>> {
        let rule = |pattern: &Pattern| [b"&", &pattern.text[..]].concat();
        let channels = self.channels.as_ref();
        channels.map_or_else(|| vec![b"&*".into()], |channels| channels.iter().map(rule).collect())
    }
}

/// What a user needs for a key with these flags. One that shows none of its data, as in `STRLEN`,
/// needs only to match a pattern.
fn needs(flags: &str) -> u8 {
    flags.split(' ').fold(0, |needs, flag| match flag {
        "access" => needs | READ,
        "insert" | "update" | "delete" => needs | WRITE,
        _ => needs,
    })
}
