//! `CONFIG`, over the tables of settings.

use super::acl_settings;
#[cfg(feature = "fake")]
use super::served;
use super::setting::AnySetting;
use super::settings::SETTINGS;
use crate::command::protocol::{Args, CommandError, Outcome};
use crate::command::session::Context;
use crate::error::Result;
use crate::glob::Glob;
use crate::reply::Reply;
use crate::value::Value;

/// Every name, with its setting.
fn names() -> impl Iterator<Item = (&'static str, &'static dyn AnySetting)> {
    let settings = SETTINGS.iter().map(|setting| setting as &dyn AnySetting);
    let settings = settings.chain(acl_settings::settings());
    #[cfg(feature = "fake")]
    let settings = settings.chain(served::settings());
    settings.flat_map(|setting| setting.names().iter().map(move |&name| (name, setting)))
}

pub(super) fn config_get(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let mut found: Vec<(Value, Value)> = Vec::new();
    for &pattern in args.rest() {
        let is_pattern = pattern.iter().any(|byte| matches!(byte, b'*' | b'?' | b'['));
        let glob = is_pattern.then(|| Glob::ignoring_case(pattern));
        for (name, setting) in names().filter(|(name, _)| cx.version().has_setting(name)) {
            let name = name.as_bytes();
            let is_match = glob
                .as_ref()
                .map_or_else(|| pattern.eq_ignore_ascii_case(name), |glob| glob.matches(name));
            if is_match && !found.iter().any(|(seen, _)| seen.eq_ignore_ascii_case(name)) {
                // Redis: a plain name comes back in the letter case that it was asked in.
                let name = if is_pattern { name } else { pattern };
                found.push((name.into(), setting.text(cx)?));
            }
        }
    }
    Ok(cx.map(found))
}

fn failed(name: &[u8], why: &str) -> CommandError {
    let lead = "ERR CONFIG SET failed (possibly related to argument '";
    CommandError::quoting(lead, name, &format!("') - {why}"))
}

fn unknown(name: &[u8]) -> CommandError {
    #[cfg(feature = "fake")]
    if let Some(why) = served::why_absent(name) {
        return failed(name, why);
    }
    CommandError::quoting("ERR Unknown option or number of arguments for CONFIG SET - '", name, "'")
}

pub(super) fn config_set(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (pairs, []) = args.rest().as_chunks() else { return Err(CommandError::SYNTAX) };
    let mut changes: Vec<(&str, _)> = Vec::new();
    for &[given, text] in pairs {
        let known = names().find(|(name, _)| given.eq_ignore_ascii_case(name.as_bytes()));
        let known = known.filter(|(name, _)| cx.version().has_setting(name));
        let (name, setting) = known.ok_or_else(|| unknown(given))?;
        if !cx.version().has_setting_value(name, text) {
            return Err(failed(given, &format!("{} has no such value", cx.version())));
        }
        let change = setting.change(cx, text).map_err(|why| failed(given, why))?;
        if changes.iter().any(|&(seen, _)| seen == name) {
            return Err(failed(given, "duplicate parameter"));
        }
        changes.push((name, change));
    }
    let checked = changes
        .into_iter()
        .map(|(name, change)| change.map_err(|why| failed(name.as_bytes(), &why)));
    for change in checked.collect::<Outcome<Vec<_>>>()? {
        change(cx)?;
    }
    // The rest of a transaction meets the new limit.
    cx.session.found_memory_full = cx.db.scope.is_out_of_memory()?;
    Ok(Reply::ok())
}

pub(super) fn config_resetstat(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    cx.db.scope.reset_counts()?;
    #[cfg(feature = "fake")]
    served::reset_stats(cx);
    cx.server.reset_stats();
    Ok(Reply::ok())
}

/// The text of one setting, if there is such a setting.
pub(super) fn value_of(cx: &Context<'_>, name: &str) -> Result<Option<Value>> {
    names().find(|&(known, _)| known == name).map(|(_, setting)| setting.text(cx)).transpose()
}
