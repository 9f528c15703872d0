//! `CONFIG GET` and `CONFIG SET`, over the table of [`SETTINGS`].

use super::setting::Setting;
use super::settings::SETTINGS;
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::Context;
use crate::error::Result;
use crate::glob::Glob;
use crate::reply::Reply;
use crate::value::Value;

/// Every name, with its setting.
fn names() -> impl Iterator<Item = (&'static str, &'static Setting)> {
    SETTINGS.iter().flat_map(|setting| setting.names.iter().map(move |&name| (name, setting)))
}

pub(super) fn config_get(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let mut found: Vec<(Value, Value)> = Vec::new();
    for &pattern in args.rest() {
        let is_pattern = pattern.iter().any(|byte| matches!(byte, b'*' | b'?' | b'['));
        let glob = is_pattern.then(|| Glob::ignoring_case(pattern));
        for (name, setting) in names() {
            let name = name.as_bytes();
            let is_match = glob
                .as_ref()
                .map_or_else(|| pattern.eq_ignore_ascii_case(name), |glob| glob.matches(name));
            if is_match && !found.iter().any(|(seen, _)| seen.eq_ignore_ascii_case(name)) {
                // Redis: a plain name comes back in the letter case that it was asked in.
                let name = if is_pattern { name } else { pattern };
                found.push((name.into(), setting.syntax.format((setting.get)(cx)?)));
            }
        }
    }
    Ok(cx.map(found))
}

pub(super) fn config_set(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (pairs, []) = args.rest().as_chunks() else { return Err(CommandError::SYNTAX) };
    let failed = |name: &[u8], why: &str| {
        let lead = "ERR CONFIG SET failed (possibly related to argument '";
        CommandError::quoting(lead, name, &format!("') - {why}"))
    };
    let mut changes: Vec<(&str, _, _)> = Vec::new();
    for &[given, text] in pairs {
        let known = names().find(|(name, _)| given.eq_ignore_ascii_case(name.as_bytes()));
        let (name, setting) = known.ok_or_else(|| {
            let lead = "ERR Unknown option or number of arguments for CONFIG SET - '";
            CommandError::quoting(lead, given, "'")
        })?;
        let set = setting.set.ok_or_else(|| failed(given, "can't set immutable config"))?;
        if changes.iter().any(|&(seen, ..)| seen == name) {
            return Err(failed(given, "duplicate parameter"));
        }
        changes.push((name, set, setting.syntax.parse(text)));
    }
    let checked = changes.into_iter().map(|(name, set, value)| {
        value.map(|value| (set, value)).map_err(|why| failed(name.as_bytes(), &why))
    });
    for (set, value) in checked.collect::<Outcome<Vec<_>>>()? {
        set(cx, value)?;
    }
    Ok(Reply::ok())
}

/// The text of one setting, if there is such a setting.
pub(super) fn value_of(cx: &Context<'_>, name: &str) -> Result<Option<Value>> {
    let found = names().find(|&(known, _)| known == name);
    found.map(|(_, setting)| Ok(setting.syntax.format((setting.get)(cx)?))).transpose()
}
