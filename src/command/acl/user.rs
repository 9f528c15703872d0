//! [`User`]: a name, passwords and permissions. A change makes a new one.

use std::fmt::Write;

use super::denial::Denial;
use super::rule::{BadRule, BadRules, Dialect, add, join_selectors};
use super::selector::Selector;
use crate::c_string::until_nul;
use crate::command::protocol::features::ACL_SELECTORS;
use crate::command::protocol::{Command, Keyword, inline};
use crate::keyspace::Topic;
use crate::value::Value;

/// Whom a client starts as, and whom a password without a user's name is for.
pub(crate) const DEFAULT_USER: &str = "default";

#[derive(Clone)]
pub(crate) struct User {
    pub(crate) name: Value,
    pub(super) is_enabled: bool,
    /// SHA-256 digests, in hexadecimal. `None` if any password will do.
    passwords: Option<Vec<Value>>,
    /// Only reported, since every payload is checked.
    sanitizes_payloads: bool,
    /// The permissions outside any parentheses.
    pub(crate) root: Selector,
    pub(crate) selectors: Vec<Selector>,
}

impl User {
    /// One who is disabled, and has no password.
    pub(super) fn new(name: &[u8], root: Selector) -> Self {
        let (name, passwords, selectors) = (name.into(), Some(Vec::new()), Vec::new());
        Self { name, is_enabled: false, passwords, sanitizes_payloads: true, root, selectors }
    }

    /// One who may do everything, with this password or with any.
    pub(super) fn administrator(name: &[u8], password: Option<&[u8]>) -> Self {
        Self { is_enabled: true, ..Self::new(name, Selector::EVERYTHING) }.with_password(password)
    }

    /// The same user, with only this password or with any.
    pub(super) fn with_password(self, password: Option<&[u8]>) -> Self {
        Self { passwords: password.map(|password| vec![digest(password)]), ..self }
    }

    pub(super) fn with_rules(
        mut self,
        words: &[&[u8]],
        dialect: Dialect,
    ) -> Result<Self, BadRules> {
        for rule in join_selectors(words)? {
            self.apply(&rule, dialect).map_err(|why| BadRules::Rule(rule.into(), why))?;
        }
        Ok(self)
    }

    fn apply(&mut self, rule: &[u8], dialect: Dialect) -> Result<(), BadRule> {
        let has_selectors = dialect.version.has(ACL_SELECTORS);
        match (Keyword::new(until_nul(rule)).bytes(), rule) {
            (_, []) => {}
            (word @ (b"ON" | b"OFF"), _) => self.is_enabled = word == b"ON",
            (b"SANITIZE-PAYLOAD", _) => self.sanitizes_payloads = true,
            (b"SKIP-SANITIZE-PAYLOAD", _) => self.sanitizes_payloads = false,
            (b"NOPASS", _) => self.passwords = None,
            (b"RESETPASS", _) => self.passwords = Some(Vec::new()),
            (b"CLEARSELECTORS", _) if has_selectors => self.selectors.clear(),
            (b"RESET", _) => *self = Self::new(&self.name, Selector::new(dialect)),
            (_, [b'>', password @ ..]) => self.add_password(digest(password))?,
            (_, [b'#', text @ ..]) => self.add_password(read_digest(text)?)?,
            (_, [b'<', password @ ..]) => self.remove_password(&digest(password))?,
            (_, [b'!', text @ ..]) => self.remove_password(&read_digest(text)?)?,
            (_, [b'(', inner @ .., b')']) if has_selectors => {
                let (mut selector, mut text, mut words) =
                    (Selector::new(dialect), Vec::new(), Vec::new());
                inline::split(until_nul(inner), &mut text, &mut words).ok_or(BadRule::SYNTAX)?;
                for word in words {
                    selector.apply(&text[word], dialect)?;
                }
                add(&mut self.selectors, selector)?;
            }
            _ => self.root.apply(rule, dialect)?,
        }
        Ok(())
    }

    fn add_password(&mut self, digest: Value) -> Result<(), BadRule> {
        let passwords = self.passwords.get_or_insert_default();
        if passwords.contains(&digest) { Ok(()) } else { add(passwords, digest) }
    }

    fn remove_password(&mut self, digest: &Value) -> Result<(), BadRule> {
        const ABSENT: &str = "The password you are trying to remove from the user does not exist";
        let passwords = self.passwords.as_mut().filter(|passwords| passwords.contains(digest));
        passwords.ok_or(BadRule(ABSENT))?.retain(|other| other != digest);
        Ok(())
    }

    pub(crate) fn needs_password(&self) -> bool {
        self.passwords.is_some()
    }

    pub(super) fn accepts(&self, password: &[u8]) -> bool {
        self.is_enabled && self.passwords.as_ref().is_none_or(|all| all.contains(&digest(password)))
    }

    fn all_selectors(&self) -> impl Iterator<Item = &Selector> {
        [&self.root].into_iter().chain(&self.selectors)
    }

    pub(super) fn may_do_everything(&self) -> bool {
        self.all_selectors().any(Selector::allows_everything)
    }

    /// A command is allowed if one selector allows all of it.
    pub(crate) fn check(&self, command: &Command, argv: &[&[u8]]) -> Result<(), Denial> {
        let mut worst = None;
        for selector in self.all_selectors() {
            match selector.check(command, argv) {
                Ok(()) => return Ok(()),
                Err(refusal) => worst = worst.max(Some(refusal)),
            }
        }
        worst.map_or(Ok(()), |refusal| Err(Denial::new(&self.name, refusal, command, argv)))
    }

    /// Whether a selector allows the command, and also to read any key.
    pub(crate) fn may_read_any_key_in(&self, command: &Command, argv: &[&[u8]]) -> bool {
        self.all_selectors().any(|one| one.reads_every_key() && one.check(command, argv).is_ok())
    }

    pub(crate) fn may_stay_subscribed(&self, topic: Topic, name: &[u8]) -> bool {
        self.all_selectors().any(|selector| selector.allows_channel(topic, name))
    }

    pub(crate) fn flags(&self) -> Vec<&'static str> {
        let mut flags = vec![if self.is_enabled { "on" } else { "off" }];
        flags.extend(self.passwords.is_none().then_some("nopass"));
        flags.push(if self.sanitizes_payloads {
            "sanitize-payload"
        } else {
            "skip-sanitize-payload"
        });
        flags
    }

    pub(crate) fn password_digests(&self) -> &[Value] {
        self.passwords.as_deref().unwrap_or_default()
    }

    /// Its line in `ACL LIST`, and in a file.
    pub(crate) fn line(&self) -> Vec<u8> {
        let mut words = vec![b"user".to_vec(), self.name.to_vec(), self.flags().join(" ").into()];
        words.extend(self.password_digests().iter().map(|digest| [b"#", &digest[..]].concat()));
        words.push(self.root.rules());
        words.extend(self.selectors.iter().map(|one| [b"(", &one.rules()[..], b")"].concat()));
        words.join(&b' ')
    }
}

fn digest(password: &[u8]) -> Value {
    let mut digits = String::new();
    hmac_sha256::Hash::hash(password).iter().for_each(|byte| _ = write!(digits, "{byte:02x}"));
    digits.into()
}

fn read_digest(text: &[u8]) -> Result<Value, BadRule> {
    const MALFORMED: &str = "The password hash must be exactly 64 characters and contain only \
        lowercase hexadecimal characters";
    let is_digest = text.len() == 64 && text.iter().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'));
    is_digest.then(|| text.into()).ok_or(BadRule(MALFORMED))
}
