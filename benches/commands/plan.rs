//! Reading `workloads.txt`, whose opening comment gives the format.

use crate::support::words::{Words, parse};

/// Data, and the workloads that run on it.
#[derive(Default)]
pub struct Section {
    pub title: &'static str,
    pub sizes: Vec<Size>,
    pub setup: Vec<(Setup, Words)>,
    pub workloads: Vec<Workload>,
    /// Commands that cannot be timed, each with its reason.
    pub skipped: Vec<(&'static str, &'static str)>,
}

#[derive(Clone, Copy)]
pub struct Size {
    pub name: &'static str,
    pub keys: usize,
    pub items: usize,
    pub span: usize,
    pub bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Setup {
    Fill,
    Scatter,
    Prepare,
    Listen,
    Let(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Batched,
    Each,
    Fresh,
    Alone,
}

pub struct Workload {
    pub mode: Mode,
    pub steps: Vec<Words>,
    /// Which of the steps is timed, and how it is written.
    pub timed: usize,
    pub text: &'static str,
}

pub fn sections() -> Vec<Section> {
    let mut sections = Vec::new();
    for line in include_str!("workloads.txt").lines() {
        if let Some(title) = line.strip_prefix("## ") {
            sections.push(Section { title, ..Section::default() });
        } else if !line.is_empty() && !line.starts_with('#') {
            sections.last_mut().expect("a section").add(line);
        }
    }
    sections
}

impl Section {
    fn add(&mut self, line: &'static str) {
        let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
        match first {
            "small" | "large" => self.sizes.push(Size::parse(first, rest)),
            "fill" => self.setup.push((Setup::Fill, parse(rest))),
            "scatter" => self.setup.push((Setup::Scatter, parse(rest))),
            "prepare" => self.setup.push((Setup::Prepare, parse(rest))),
            "listen" => self.setup.push((Setup::Listen, parse(rest))),
            "let" => {
                let (name, command) = rest.split_once(' ').expect("a name and a command");
                self.setup.push((Setup::Let(name), parse(command)));
            }
            "skip" => self.skipped.push(rest.split_once(": ").expect("a name and a reason")),
            "each:" => self.workloads.push(Workload::parse(Mode::Each, rest)),
            "fresh:" => self.workloads.push(Workload::parse(Mode::Fresh, rest)),
            "alone:" => self.workloads.push(Workload::parse(Mode::Alone, rest)),
            _ => self.workloads.push(Workload::parse(Mode::Batched, line)),
        }
    }
}

impl Size {
    fn parse(name: &'static str, settings: &str) -> Self {
        let setting = |prefix, default| {
            let found = settings.split(' ').find_map(|word| word.strip_prefix(prefix));
            found.map_or(default, |number| number.parse().expect("a number"))
        };
        let [keys, items, span] = ["keys=", "items=", "span="].map(|prefix| setting(prefix, 1));
        Self { name, keys, items, span, bytes: setting("bytes=", 16) }
    }

    /// Grows a large size: its collections, or if it has none, the number of its keys.
    pub fn scaled(mut self, scale: f64) -> Self {
        if self.name == "large" {
            let count = if self.items > 1 { &mut self.items } else { &mut self.keys };
            *count = ((*count as f64 * scale) as usize).max(4 * self.span);
        }
        self
    }
}

impl Workload {
    fn parse(mode: Mode, line: &'static str) -> Self {
        let steps: Vec<_> = line.split(" ; ").collect();
        let timed = steps.iter().position(|step| step.starts_with('*')).unwrap_or(0);
        let steps: Vec<_> = steps.iter().map(|step| step.trim_start_matches('*')).collect();
        Self { mode, timed, text: steps[timed], steps: steps.into_iter().map(parse).collect() }
    }

    /// The timed command's name among `names`, such as `get` or `config|get`.
    pub fn command(&self, names: &[String]) -> String {
        let words: Vec<_> = self.text.split(' ').take(2).map(str::to_lowercase).collect();
        Some(words.join("|")).filter(|name| names.contains(name)).unwrap_or(words[0].clone())
    }
}
