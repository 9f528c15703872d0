//! The `#!lua` line of a script or a library, and the flags that it can give.

use crate::c_string::until_nul;
use crate::command::dispatch::{Fault, Outcome};
use crate::command::inline;

/// A set of the flags in [`Flags::NAMES`]. Only the first two mean anything in one process.
#[derive(Clone, Copy, Default)]
pub(super) struct Flags(u8);

impl Flags {
    const NAMES: [&str; 5] =
        ["no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"];

    /// Adds the flag that is so named, if there is one.
    pub(super) fn with(self, name: &[u8]) -> Option<Self> {
        let bit = Self::NAMES.iter().position(|known| known.as_bytes() == name)?;
        Some(Self(self.0 | 1 << bit))
    }

    pub(super) fn forbid_writes(self) -> bool {
        self.0 & 1 != 0
    }

    pub(super) fn allow_oom(self) -> bool {
        self.0 & 2 != 0
    }

    pub(super) fn names(self) -> impl Iterator<Item = &'static str> {
        (0..).zip(Self::NAMES).filter(move |(bit, _)| self.0 & 1 << bit != 0).map(|(_, name)| name)
    }
}

/// The first line, and the rest. The line end stays with the rest, so that line numbers hold.
fn split_first_line(source: &[u8]) -> Option<(&[u8], &[u8])> {
    Some(source.split_at(memchr::memchr(b'\n', until_nul(source))?))
}

/// None at all if a quote is left open.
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
    let (line, code) = split_first_line(source).ok_or(Fault::new("ERR Invalid script shebang"))?;
    let words = words(line);
    let (engine, options) =
        words.split_first().ok_or(Fault::new("ERR Invalid engine in script shebang"))?;
    if until_nul(engine) != b"#!lua" {
        return Err(Fault::quoting("ERR Unexpected engine in script shebang: ", engine, ""));
    }
    let mut flags = Flags::default();
    for option in options {
        let unknown = || Fault::quoting("ERR Unknown lua shebang option: ", option, "");
        let names = option.strip_prefix(b"flags=").ok_or_else(unknown)?;
        for name in names.split(|&byte| byte == b',').filter(|_| !names.is_empty()) {
            let unknown = || Fault::quoting("ERR Unexpected flag in script shebang: ", name, "");
            flags = flags.with(name).ok_or_else(unknown)?;
        }
    }
    Ok((Some(flags), code))
}

pub(super) const BAD_NAME: &str = "Library names can only contain letters, numbers, or \
    underscores(_) and must be at least one character long";

/// Whether a library or a function may be called this.
pub(super) fn is_name(name: &[u8]) -> bool {
    !name.is_empty() && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// A library's name and code.
pub(super) fn of_library(source: &[u8]) -> Outcome<(Vec<u8>, &[u8])> {
    const INVALID: Fault = Fault::new("ERR Invalid library metadata");
    if !source.starts_with(b"#!") {
        return Err(Fault::new("ERR Missing library metadata"));
    }
    let (line, code) = split_first_line(source).ok_or(INVALID)?;
    let words = words(line);
    let (engine, options) = words.split_first().ok_or(INVALID)?;
    let mut name = None;
    for option in options {
        if !super::numeral::starts_with_word(option, "name=") {
            return Err(Fault::quoting("ERR Invalid metadata value given: ", option, ""));
        }
        if name.replace(&option["name=".len()..]).is_some() {
            let why = "ERR Invalid metadata value, name argument was given multiple times";
            return Err(Fault::new(why));
        }
    }
    let name = name.ok_or(Fault::new("ERR Library name was not given"))?;
    if !is_name(name) {
        return Err(format!("ERR {BAD_NAME}").into());
    }
    if !engine.eq_ignore_ascii_case(b"#!lua") {
        return Err(Fault::quoting("ERR Engine '", &engine[2..], "' not found"));
    }
    Ok((name.to_vec(), code))
}
