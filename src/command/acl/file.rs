//! An ACL file, which has a line `user NAME RULE...` for each user.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;

use super::rule::{Dialect, is_one_word};
use super::selector::Selector;
use super::user::User;
use crate::atomic_file::{AtomicFile, Revision};
use crate::value::Value;

pub(super) type ByName = BTreeMap<Value, Arc<User>>;

/// Reads every user, or says where the first mistake is.
pub(super) fn read(path: &Path, dialect: Dialect) -> io::Result<ByName> {
    let text = fs::read(path).map_err(|error| about(path, &error))?;
    let mut users = ByName::new();
    for (line, number) in text.split(|&byte| byte == b'\n').zip(1..) {
        let line = line.trim_ascii();
        let declared = match &*Vec::from_iter(line.split(|&byte| byte == b' ')) {
            _ if line.is_empty() || line.starts_with(b"#") => Ok(()),
            [b"user", name, rules @ ..] => declare(&mut users, name, rules, dialect),
            _ => Err("a line must start with 'user', a space and the user's name".into()),
        };
        declared.map_err(|why| {
            io::Error::new(ErrorKind::InvalidData, format!("{}:{number}: {why}", path.display()))
        })?;
    }
    Ok(users)
}

/// Adds a user who has these rules and no others, or says what is wrong.
pub(super) fn declare(
    users: &mut ByName,
    name: &[u8],
    rules: &[&[u8]],
    dialect: Dialect,
) -> Result<(), String> {
    let mistake = |why: &str| format!("user '{}': {why}", name.escape_ascii());
    if !is_one_word(name) {
        // What follows the name may be a password.
        return Err("a user's name cannot contain white space or a zero byte".into());
    } else if users.contains_key(name) {
        return Err(mistake("declared twice"));
    }
    let user = User::new(name, Selector::new(dialect)).with_rules(rules, dialect);
    users.insert(name.into(), user.map_err(|bad| mistake(&bad.without_secrets()))?.into());
    Ok(())
}

pub(super) fn write(path: &Path, users: &ByName) -> io::Result<()> {
    let lines = users.values().flat_map(|user| [user.line(), b"\n".into()]);
    let text = lines.collect::<Vec<_>>().concat();
    AtomicFile::begin(path)
        .and_then(|file| file.commit(Revision::next(), |file| file.write_all(&text)))
        .map_err(|error| about(path, &error))
}

fn about(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
