//! Reading rules, such as `~app:*` or `(+get ~cache:*)`, and what can be wrong with one.

use std::borrow::Cow;

use crate::command::protocol::{CommandError, Version};

/// The most passwords or selectors of a user, and the most patterns or command rules of a
/// selector. Each new one is compared with the others.
const MAX_ITEMS: usize = 10_000;

/// What the meaning of a rule depends on.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub(super) version: Version,
    /// The setting `acl-pubsub-default`: a new selector starts with every channel.
    pub(super) grants_channels: bool,
    pub(super) is_sentinel: bool,
}

impl Dialect {
    /// Whether a rule may name this command.
    pub(super) fn knows(self, name: &[u8]) -> bool {
        str::from_utf8(name).is_ok_and(|name| {
            self.version.knows_command(name)
                || self.is_sentinel && self.version.knows_sentinel_command(name)
        })
    }
}

/// Why a rule is refused, in Redis's words.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct BadRule(pub(super) &'static str);

impl BadRule {
    pub(super) const SYNTAX: Self = Self("Syntax error");
    pub(super) const UNKNOWN_NAME: Self = Self("Unknown command or category name in ACL");
}

/// Why a list of rules is refused.
pub(super) enum BadRules {
    Rule(Vec<u8>, BadRule),
    /// The word that opens a selector that never closes.
    Unclosed(Vec<u8>),
}

impl BadRules {
    /// The reason, without a rule that might hold a password.
    #[cfg(feature = "fake")]
    pub(super) fn without_secrets(&self) -> String {
        match self {
            Self::Rule(rule, BadRule(why))
                if rule.first().is_some_and(|c| b"+-~%&".contains(c)) =>
            {
                format!("{why}: '{}'", rule.escape_ascii())
            }
            Self::Rule(_, BadRule(why)) => (*why).into(),
            Self::Unclosed(_) => "Unmatched parenthesis in selector definition".into(),
        }
    }
}

impl From<BadRules> for CommandError {
    fn from(bad: BadRules) -> Self {
        match bad {
            BadRules::Rule(rule, BadRule(why)) => {
                Self::quoting("ERR Error in ACL SETUSER modifier '", &rule, &format!("': {why}"))
            }
            BadRules::Unclosed(word) => Self::quoting(
                "ERR Unmatched parenthesis in acl selector starting at '",
                &word,
                "'.",
            ),
        }
    }
}

/// Joins the words from an opening parenthesis to a closing one, which are one rule.
pub(super) fn join_selectors<'a>(mut words: &[&'a [u8]]) -> Result<Vec<Cow<'a, [u8]>>, BadRules> {
    let mut rules = Vec::new();
    while let [first, ..] = *words {
        let last = match first {
            [b'(', ..] => words.iter().position(|word| word.ends_with(b")")),
            _ => Some(0),
        };
        let (rule, rest) =
            words.split_at(1 + last.ok_or_else(|| BadRules::Unclosed(first.into()))?);
        rules.push(if rule.len() == 1 { first.into() } else { rule.join(&b' ').into() });
        words = rest;
    }
    Ok(rules)
}

/// Whether the text can be one word of a line of rules.
pub(super) fn is_one_word(text: &[u8]) -> bool {
    !text.iter().any(|byte| matches!(byte, 0 | b' ' | b'\t'..=b'\r'))
}

/// Adds to one of the lists of a user or a selector, unless it is full.
pub(super) fn add<T>(list: &mut Vec<T>, item: T) -> Result<(), BadRule> {
    if list.len() == MAX_ITEMS {
        return Err(BadRule("keyloft allows a user at most 10000 rules of one kind"));
    }
    list.push(item);
    Ok(())
}
