//! The `#!lua` line of a script or a library.

use crate::c_string::until_nul;
use crate::command::protocol::{CommandError, Outcome, inline};
use crate::lua::{BAD_NAME, Flags, is_name};

/// The first line, and the rest. The line end stays with the rest, so that line numbers hold.
fn split_first_line(source: &[u8]) -> Option<(&[u8], &[u8])> {
    Some(source.split_at(memchr::memchr(b'\n', until_nul(source))?))
}

/// A line with an unclosed quote has no words.
fn words(line: &[u8]) -> Vec<Vec<u8>> {
    let (mut text, mut words) = (Vec::new(), Vec::new());
    let words = inline::split(line, &mut text, &mut words).map(|()| words).unwrap_or_default();
    words.into_iter().map(|word| text[word].to_vec()).collect()
}

/// A script's flags, if it has a shebang, and its code.
pub(super) fn of_script(source: &[u8]) -> Outcome<(Option<Flags>, &[u8])> {
    if !source.starts_with(b"#!") {
        return Ok((None, source));
    }
    let (line, code) =
        split_first_line(source).ok_or(CommandError::new("ERR Invalid script shebang"))?;
    let words = words(line);
    let (engine, options) =
        words.split_first().ok_or(CommandError::new("ERR Invalid engine in script shebang"))?;
    if until_nul(engine) != b"#!lua" {
        return Err(CommandError::quoting("ERR Unexpected engine in script shebang: ", engine, ""));
    }
    let mut flags = Flags::default();
    for option in options {
        let unknown = || CommandError::quoting("ERR Unknown lua shebang option: ", option, "");
        let names = option.strip_prefix(b"flags=").ok_or_else(unknown)?;
        for name in names.split(|&byte| byte == b',').filter(|_| !names.is_empty()) {
            let unknown =
                || CommandError::quoting("ERR Unexpected flag in script shebang: ", name, "");
            flags = flags.with(name).ok_or_else(unknown)?;
        }
    }
    Ok((Some(flags), code))
}

/// A library's name and code.
pub(super) fn of_library(source: &[u8]) -> Outcome<(Vec<u8>, &[u8])> {
    const INVALID: CommandError = CommandError::new("ERR Invalid library metadata");
    if !source.starts_with(b"#!") {
        return Err(CommandError::new("ERR Missing library metadata"));
    }
    let (line, code) = split_first_line(source).ok_or(INVALID)?;
    let words = words(line);
    let (engine, options) = words.split_first().ok_or(INVALID)?;
    let mut name = None;
    for option in options {
        if !option.get(..5).is_some_and(|start| start.eq_ignore_ascii_case(b"name=")) {
            return Err(CommandError::quoting("ERR Invalid metadata value given: ", option, ""));
        }
        if name.replace(&option["name=".len()..]).is_some() {
            let why = "ERR Invalid metadata value, name argument was given multiple times";
            return Err(CommandError::new(why));
        }
    }
    let name = name.ok_or(CommandError::new("ERR Library name was not given"))?;
    if !is_name(name) {
        return Err(format!("ERR {BAD_NAME}").into());
    }
    if !engine.eq_ignore_ascii_case(b"#!lua") {
        return Err(CommandError::quoting("ERR Engine '", &engine[2..], "' not found"));
    }
    Ok((name.to_vec(), code))
}
