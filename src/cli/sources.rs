//! Gathering directives from the config file, the files that it includes, standard input and the
//! flags, in that order.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{self, Path, PathBuf};

use super::directive::{self, Directive};
use crate::glob::Glob;

/// Over all files. These end a file that includes itself, and one that never ends.
const MOST_FILES: usize = 200;
const MOST_BYTES: usize = 4 << 20;

/// Flags that may have no value, and so do not take the next flag for one.
const BARE_FLAGS: [&str; 2] = ["save", "sentinel"];

#[derive(Default)]
pub(super) struct Sources {
    /// With each `include` replaced by what it names, and with no `dir`.
    pub(super) directives: Vec<Directive>,
    pub(super) config_file: Option<PathBuf>,
    /// What was read from standard input, for a daemon to read again.
    pub(super) input: Vec<u8>,
    /// Redis: `dir` changes the working folder, and relative paths start from there.
    pub(super) dir: Option<(PathBuf, Directive)>,
    files: usize,
    bytes: usize,
}

impl Sources {
    /// Takes the program's arguments, without its name.
    pub(super) fn gather(mut arguments: &[OsString]) -> Result<Self, String> {
        let (mut sources, mut reads_input) = (Self::default(), false);
        if let [rest @ .., last] = arguments
            && last == "-"
        {
            (arguments, reads_input) = (rest, true);
        }
        while let [first, rest @ ..] = arguments
            && !first.as_encoded_bytes().starts_with(b"--")
        {
            arguments = rest;
            if first == "-" {
                reads_input = true;
            } else if sources.config_file.is_none() {
                sources.add_file(first.as_ref())?;
                sources.config_file = path::absolute(first).ok();
            } else {
                return Err(format!("{first:?}: there can be only one config file"));
            }
        }
        if reads_input {
            sources.input = sources.add_text(io::stdin(), "standard input")?;
        }
        flags(arguments)?.into_iter().try_for_each(|flag| sources.add(flag))?;
        Ok(sources)
    }

    fn add_file(&mut self, path: &Path) -> Result<(), String> {
        let name = path.display().to_string().replace(char::is_control, "?");
        let file = File::open(path).map_err(|error| format!("{name}: {error}"))?;
        self.add_text(file, &name).map(drop)
    }

    fn add_text(&mut self, source: impl Read, name: &str) -> Result<Vec<u8>, String> {
        let mut text = Vec::new();
        let read = source.take(MOST_BYTES as u64 + 1).read_to_end(&mut text);
        self.bytes += read.map_err(|error| format!("{name}: {error}"))?;
        self.files += 1;
        if self.files > MOST_FILES || self.bytes > MOST_BYTES {
            let most = format!("{MOST_FILES} files or {} MiB", MOST_BYTES >> 20);
            return Err(format!(
                "{name}: there is more than {most} of config; does it include itself?"
            ));
        }
        directive::parse(&text, name)?.into_iter().try_for_each(|directive| self.add(directive))?;
        Ok(text)
    }

    fn add(&mut self, directive: Directive) -> Result<(), String> {
        let folder = self.dir.as_ref().map_or(Path::new(""), |(folder, _)| folder);
        let path = || directive.path().map(|path| folder.join(path));
        match &*directive.name {
            "dir" => self.dir = Some((path()?, directive)),
            "include" => {
                for file in matching(&path()?) {
                    self.add_file(&file).map_err(|why| match file.exists() {
                        true => why,
                        false => directive.complaint(why),
                    })?;
                }
            }
            _ => self.directives.push(directive),
        }
        Ok(())
    }
}

/// The path itself, or if its last part has wildcards, the files that match, in order of name.
fn matching(path: &Path) -> Vec<PathBuf> {
    let pattern = path.file_name().unwrap_or_default().as_encoded_bytes();
    if !pattern.iter().any(|byte| b"*?[".contains(byte)) {
        return vec![path.into()];
    }
    let (glob, folder) = (Glob::new(pattern), path.with_file_name("."));
    let names = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let is_match = |name: &OsString| {
        let name = name.as_encoded_bytes();
        glob.matches(name) && (!name.starts_with(b".") || pattern.starts_with(b"."))
    };
    let mut found: Vec<_> = names.filter(is_match).map(|name| path.with_file_name(name)).collect();
    found.sort();
    found
}

/// Redis: a flag may have its values inside its own argument, as in `"--save 60 1"`, and its first
/// value may itself start with `--`.
fn flags(arguments: &[OsString]) -> Result<Vec<Directive>, String> {
    let mut flags: Vec<Directive> = Vec::new();
    for argument in arguments.iter().map(|argument| argument.as_encoded_bytes()) {
        let lacks_value =
            |flag: &Directive| flag.values.is_empty() && !BARE_FLAGS.contains(&&*flag.name);
        match (argument.strip_prefix(b"--"), flags.last_mut()) {
            (Some(line), last) if !last.as_deref().is_some_and(lacks_value) => {
                flags.push(Directive::of_line(line, None)?.ok_or("--: a flag needs a name")?);
            }
            (_, last) => last.into_iter().for_each(|flag| flag.values.push(argument.into())),
        }
    }
    Ok(flags)
}
