//! Reading transcripts, and playing them against either side.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::frame::Frame;
use crate::support::words::{self, Words, has, listed};

/// Something that answers commands: a store, or Redis.
pub trait Server {
    /// Runs a command on a numbered connection, and returns its replies.
    fn send(&mut self, client: usize, words: &Words) -> Vec<Frame>;
    /// The messages that have reached any connection since the last call.
    fn messages(&mut self) -> Vec<(usize, Frame)>;
    /// Moves the clock on.
    fn advance(&mut self, ms: u64);
}

/// A file of cases.
pub struct Transcript {
    pub path: PathBuf,
    preamble: Vec<String>,
    pub cases: Vec<Case>,
}

/// The lines from one `##` heading to the next.
pub struct Case {
    pub steps: Vec<Step>,
}

/// A line that a person wrote, and the lines under it that Redis did.
pub struct Step {
    pub line_number: usize,
    pub line: String,
    pub replies: Vec<String>,
    action: Action,
}

enum Action {
    Comment,
    Advance(u64),
    Send { client: usize, view: View, words: Words },
}

/// How much of a reply is compared.
#[derive(Clone, Copy)]
enum View {
    Exact,
    Sorted,
    Outline,
}

impl Transcript {
    /// Reads a file, or every `.txt` file in a directory.
    pub fn load(path: &Path) -> Vec<Transcript> {
        let Ok(entries) = fs::read_dir(path) else { return vec![Transcript::read(path)] };
        let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "txt"));
        paths.sort();
        paths.iter().map(|path| Transcript::read(path)).collect()
    }

    fn read(path: &Path) -> Transcript {
        let text = fs::read_to_string(path).unwrap_or_else(|e| panic!("{}: {e}", path.display()));
        let mut file = Transcript { path: path.into(), preamble: Vec::new(), cases: Vec::new() };
        for (line, line_number) in text.lines().zip(1..) {
            if line.starts_with("## ") {
                file.cases.push(Case { steps: Vec::new() });
            }
            match (file.cases.last_mut(), Action::parse(line)) {
                (None, Some(Action::Comment)) => file.preamble.push(line.into()),
                (None, _) => panic!("{}:{line_number}: no `## name` above", path.display()),
                (Some(case), Some(action)) => {
                    let (line, replies) = (line.into(), Vec::new());
                    case.steps.push(Step { line_number, line, replies, action });
                }
                (Some(case), None) => case.steps.last_mut().unwrap().replies.push(line.into()),
            }
        }
        file
    }

    /// Writes the file back.
    pub fn save(&self) {
        let steps = self.cases.iter().flat_map(|case| &case.steps);
        let lines = steps.flat_map(|step| [&step.line].into_iter().chain(&step.replies));
        let text: String = self.preamble.iter().chain(lines).flat_map(|l| [l, "\n"]).collect();
        fs::write(&self.path, text).unwrap_or_else(|e| panic!("{}: {e}", self.path.display()));
    }
}

impl Case {
    /// Whether the case uses a command that only an optional feature brings.
    pub fn needs(&self, feature: &str) -> bool {
        let commands = match feature {
            "lua" => "EVAL EVAL_RO EVALSHA EVALSHA_RO FCALL FCALL_RO FUNCTION SCRIPT",
            "snapshot" => "DUMP RESTORE FUNCTION|DUMP FUNCTION|RESTORE",
            "fake" => "BGSAVE LATENCY SLOWLOG WAITAOF",
            _ => panic!("no feature {feature}"),
        };
        self.steps.iter().any(|step| match &step.action {
            Action::Send { words, .. } => {
                listed(commands, &words::name(words))
                    || listed(commands, &words::name(&words[..1]))
                    || (feature == "snapshot" && has(words, "RELOAD"))
            }
            _ => false,
        })
    }
}

impl Step {
    /// Whether its reply is a key's idle time, which only a tracking store knows.
    pub fn reads_idle_time(&self) -> bool {
        let Action::Send { words, .. } = &self.action else { return false };
        words::name(words) == "OBJECT IDLETIME"
            && self.replies.first().is_some_and(|reply| reply.parse::<u64>().is_ok())
    }

    /// Carries out the line, and spells what comes back.
    pub fn play(&self, server: &mut impl Server) -> Vec<String> {
        let mut lines = match &self.action {
            Action::Comment => return Vec::new(),
            Action::Advance(ms) => {
                server.advance(*ms);
                Vec::new()
            }
            Action::Send { client, view, words } => {
                let replies = server.send(*client, words);
                replies.iter().map(|reply| view.of(words, reply).to_string()).collect()
            }
        };
        lines.extend(server.messages().iter().map(|(client, frame)| format!("{client}< {frame}")));
        lines
    }
}

impl Action {
    /// `None` for a reply.
    fn parse(line: &str) -> Option<Action> {
        if line.is_empty() || line.starts_with('#') {
            return Some(Action::Comment);
        }
        if let Some(ms) = line.strip_prefix("@advance ") {
            return Some(Action::Advance(ms.parse().expect("milliseconds after @advance")));
        }
        let (prompt, command) = line.split_once(' ')?;
        let (client, view) = prompt.split_at_checked(prompt.len().checked_sub(1)?)?;
        let client = if client.is_empty() { 1 } else { client.parse().ok()? };
        let view = match view {
            ">" => View::Exact,
            "~" => View::Sorted,
            "?" => View::Outline,
            _ => return None,
        };
        Some(Action::Send { client, view, words: words::parse(command) })
    }
}

impl View {
    fn of(self, words: &Words, reply: &Frame) -> Frame {
        let name = words::name(words);
        let paired = listed("HGETALL HSCAN ZSCAN CONFIG|GET", &name) && !has(words, "NOVALUES");
        let width = if paired { 2 } else { 1 };
        match (self, reply) {
            (_, Frame::List(..)) if name == "HELLO" => Frame::remark("greeting"),
            (View::Exact, _) => reply.clone(),
            (View::Sorted, Frame::List(shape, page)) if name.ends_with("SCAN") => {
                Frame::List(*shape, page.iter().map(|part| part.sorted(width)).collect())
            }
            (View::Sorted, _) => reply.sorted(width),
            (View::Outline, _) => reply.outline(),
        }
    }
}
