//! [`Declared`]: the version and the users that a fake starts with.

use std::io::{self, ErrorKind};
use std::path::{self, PathBuf};

use super::file::{ByName, declare};
use super::selector::Selector;
use super::user::{DEFAULT_USER, User};
use super::users::{Acl, Users};
use crate::command::protocol::Version;
use crate::value::Value;

#[derive(Clone)]
pub(crate) struct Credentials {
    pub(crate) user: String,
    pub(crate) password: String,
}

#[derive(Clone, Default)]
pub(crate) struct Declared {
    pub(crate) version: Version,
    /// A user who may do everything, in place of the default one.
    pub(crate) login: Option<Credentials>,
    /// The setting `requirepass`, which rules for the default user override.
    pub(crate) required_password: Value,
    /// The setting `acl-pubsub-default`, unless it is the version's own.
    pub(crate) grants_channels: Option<bool>,
    /// Names and rules. Each replaces a user that `login` makes.
    pub(crate) users: Vec<(Value, Vec<Value>)>,
    pub(crate) file: Option<PathBuf>,
    /// Rules may name a sentinel's own commands.
    pub(crate) is_sentinel: bool,
}

impl Declared {
    /// Makes the access control of one server.
    pub(crate) fn build(&self) -> io::Result<Acl> {
        let invalid = |why: String| io::Error::new(ErrorKind::InvalidInput, why);
        let (mut users, mut declared) = (Users::new(self.version), ByName::new());
        users.dialect.is_sentinel = self.is_sentinel;
        if let Some(grants_channels) = self.grants_channels {
            users.dialect.grants_channels = grants_channels;
        }
        if !self.required_password.is_empty() {
            users.require_password(&self.required_password);
        }
        match &self.login {
            Some(Credentials { user, password }) if user == DEFAULT_USER => {
                users.require_password(password.as_bytes());
            }
            Some(Credentials { user, password }) => {
                users.implied = vec![
                    User::new(DEFAULT_USER.as_bytes(), Selector::EVERYTHING),
                    User::administrator(user.as_bytes(), Some(password.as_bytes())),
                ];
                users.implied.clone().into_iter().for_each(|user| users.insert(user));
            }
            None => {}
        }
        for (name, rules) in &self.users {
            let rules: Vec<_> = rules.iter().map(Value::as_bytes).collect();
            declare(&mut declared, name, &rules, users.dialect).map_err(invalid)?;
        }
        users.by_name.extend(declared);
        if let Some(file) = &self.file {
            if !self.users.is_empty() {
                return Err(invalid("users cannot be declared beside an ACL file".into()));
            }
            let file = path::absolute(file)?;
            users.load(&file)?;
            users.file = Some(file);
        }
        Ok(Acl { trusts_own_process: true, ..Acl::new(users) })
    }
}
