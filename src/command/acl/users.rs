//! [`Acl`]: what a server lets its clients do, by its version and by its [`Users`].

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::log::Log;
use super::rule::{Dialect, is_one_word};
use super::selector::Selector;
use super::user::{DEFAULT_USER, User};
use crate::command::protocol::features::ACL_SELECTORS;
use crate::command::protocol::{CommandError, Outcome, Version};
use crate::value::Value;

pub(crate) struct Acl {
    pub(crate) version: Version,
    /// A client without a socket starts with every right, whatever the users may do.
    pub(super) trusts_own_process: bool,
    /// Held while a client logs in, and while the clients are told of a change. Take no shard's
    /// lock while holding this.
    pub(crate) users: Mutex<Users>,
    pub(crate) log: Mutex<Log>,
}

pub(crate) struct Users {
    /// The default user is always here.
    pub(super) by_name: BTreeMap<Value, Arc<User>>,
    pub(super) dialect: Dialect,
    /// What the setting `requirepass` was last set to.
    required_password: Value,
    /// The setting `aclfile`.
    pub(crate) file: Option<PathBuf>,
    /// The users that hold wherever the file does not declare them.
    #[cfg(feature = "fake")]
    pub(super) implied: Vec<User>,
}

impl Default for Acl {
    fn default() -> Self {
        Self::new(Users::new(Version::default()))
    }
}

impl Acl {
    pub(super) fn new(users: Users) -> Self {
        let version = users.dialect.version;
        Self { version, trusts_own_process: false, users: users.into(), log: Mutex::default() }
    }
}

impl Users {
    /// Only the default user, who needs no password and may do everything.
    pub(super) fn new(version: Version) -> Self {
        let mut users = Self {
            by_name: BTreeMap::new(),
            dialect: Dialect {
                version,
                grants_channels: !version.has(ACL_SELECTORS),
                is_sentinel: false,
            },
            required_password: Value::default(),
            file: None,
            #[cfg(feature = "fake")]
            implied: Vec::new(),
        };
        users.insert(User::administrator(DEFAULT_USER.as_bytes(), None));
        users
    }

    pub(super) fn insert(&mut self, user: User) {
        self.by_name.insert(user.name.clone(), user.into());
    }

    pub(crate) fn get(&self, name: &[u8]) -> Option<&Arc<User>> {
        self.by_name.get(name)
    }

    pub(crate) fn default_user(&self) -> &Arc<User> {
        &self.by_name[DEFAULT_USER.as_bytes()]
    }

    /// Whether a client need not log in.
    pub(super) fn are_open(&self) -> bool {
        let user = self.default_user();
        user.is_enabled && !user.needs_password()
    }

    /// In the order of their names.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<User>> {
        self.by_name.values()
    }

    /// Applies all the rules, to a new user if there is none of that name, or else none of them.
    pub(crate) fn apply(&mut self, name: &[u8], rules: &[&[u8]]) -> Outcome<()> {
        if !is_one_word(name) {
            return Err(CommandError::new("ERR Usernames can't contain spaces or null characters"));
        }
        let new = || User::new(name, Selector::new(self.dialect));
        let user = self.get(name).map_or_else(new, |old| User::clone(old));
        self.insert(user.with_rules(rules, self.dialect)?);
        Ok(())
    }

    /// Returns how many of them there were.
    pub(crate) fn remove(&mut self, names: &[&[u8]]) -> Outcome<usize> {
        if names.contains(&DEFAULT_USER.as_bytes()) {
            return Err(CommandError::new("ERR The 'default' user cannot be removed"));
        }
        Ok(names.iter().filter_map(|&name| self.by_name.remove(name)).count())
    }

    pub(crate) fn required_password(&self) -> &Value {
        &self.required_password
    }

    /// Makes this the default user's only password. An empty one lets anyone in.
    pub(crate) fn require_password(&mut self, password: &[u8]) {
        self.required_password = password.into();
        let password = Some(password).filter(|password| !password.is_empty());
        self.insert(User::clone(self.default_user()).with_password(password));
    }

    /// The setting `acl-pubsub-default`: whether a new user starts with every channel.
    pub(crate) fn grants_channels(&mut self) -> &mut bool {
        &mut self.dialect.grants_channels
    }
}

#[cfg(feature = "fake")]
impl Users {
    /// Replaces every user with those of the file at `path`, unless it has a mistake. If the
    /// default user is not among them, it may do everything, with the password of `requirepass`.
    pub(crate) fn load(&mut self, path: &std::path::Path) -> std::io::Result<()> {
        let loaded = super::file::read(path, self.dialect)?;
        self.by_name = Self::new(self.dialect.version).by_name;
        self.require_password(&self.required_password.clone());
        self.implied.clone().into_iter().for_each(|user| self.insert(user));
        self.by_name.extend(loaded);
        Ok(())
    }

    pub(crate) fn save(&self, path: &std::path::Path) -> std::io::Result<()> {
        super::file::write(path, &self.by_name)
    }
}
