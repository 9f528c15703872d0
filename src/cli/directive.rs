//! [`Directive`]: one line of a config file, or one flag with its values.

use std::fmt::Display;

use crate::command::protocol::inline;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Directive {
    /// In lower case.
    pub(crate) name: String,
    pub(crate) values: Vec<Vec<u8>>,
    /// The file and line that it is on, or `None` for a flag.
    pub(crate) place: Option<String>,
}

impl Directive {
    /// Splits a line into words as Redis does. Returns `None` if it has none.
    pub(crate) fn of_line(line: &[u8], place: Option<String>) -> Result<Option<Self>, String> {
        let (mut text, mut words) = (Vec::new(), Vec::new());
        if inline::split(line, &mut text, &mut words).is_none() {
            let place = place.as_deref().unwrap_or("a flag");
            return Err(format!("{place}: a quote is not closed, or has no space after it"));
        }
        let mut words = words.into_iter().map(|word| text[word].to_vec());
        let name = words.next().map(|name| String::from_utf8_lossy(&name).to_ascii_lowercase());
        Ok(name.map(|name| Self { name, values: words.collect(), place }))
    }

    /// A message that names it. The values are left out, since they may be secret.
    pub(crate) fn complaint(&self, why: impl Display) -> String {
        let name = self.name.escape_debug();
        match &self.place {
            Some(place) => format!("{place}: {name}: {why}"),
            None => format!("--{name}: {why}"),
        }
    }
}

/// Reads the text of a config file, which messages call `file`.
pub(crate) fn parse(text: &[u8], file: &str) -> Result<Vec<Directive>, String> {
    if text.contains(&0) {
        return Err(format!("{file}: it has zero bytes, as UTF-16 does; save it as UTF-8"));
    }
    let lines =
        text.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let mut directives = Vec::new();
    for (line, number) in lines.flat_map(|line| line.split(|&byte| byte == b'\r')).zip(1_u64..) {
        // Files that have been joined have a mark at the start of each part.
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii();
        if !matches!(line, [] | [b'#', ..]) {
            directives.extend(Directive::of_line(line, Some(format!("{file}:{number}")))?);
        }
    }
    Ok(directives)
}
