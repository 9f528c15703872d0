//! Spells a well-formed command by walking its grammar.
//!
//! The walk picks the options first and leaves holes for their values, since a value's meaning can
//! depend on a later option: ZRANGE's bounds come before BYLEX.

use super::Generator;
use crate::grammar::{Arg, Command, Kind};
use crate::support::words::{Words, parse};

/// A value to be drawn.
pub struct Hole<'a> {
    pub command: &'a Command,
    /// The argument's name in the grammar.
    pub name: &'a str,
    /// The keywords of the whole command.
    pub options: &'a Words,
    /// The words before this one.
    pub so_far: &'a Words,
}

enum Slot<'a> {
    Keyword(&'a str),
    Count(usize),
    Key,
    Value(&'a str),
}

#[derive(Default)]
struct Outline<'a> {
    slots: Vec<Slot<'a>>,
    /// The length that `numkeys` or the like has promised.
    count: Option<usize>,
}

impl Generator<'_> {
    pub(super) fn spell(&mut self, command: &Command) -> Words {
        if let Some(words) = self.by_hand(command) {
            return words;
        }
        let mut outline = Outline::default();
        if command.name.starts_with("XREAD") {
            outline.count = Some(self.pick(&[1, 1, 2]));
        }
        self.walk(&command.args, &mut outline);
        let keyword =
            |slot: &Slot| if let Slot::Keyword(word) = *slot { Some(word.into()) } else { None };
        let options = outline.slots.iter().filter_map(keyword).collect();
        let mut words = parse(&command.name);
        for slot in outline.slots {
            let word = match slot {
                Slot::Keyword(word) => word.into(),
                Slot::Count(count) => count.to_string().into(),
                Slot::Key => self.key_for(command),
                Slot::Value(name) => {
                    self.fill_hole(&Hole { command, name, options: &options, so_far: &words })
                }
            };
            words.push(word);
        }
        if self.chance(10) {
            self.vary_case(&mut words, command, &options);
        }
        words
    }

    fn walk<'g>(&mut self, args: &'g [Arg], outline: &mut Outline<'g>) {
        let options = args.iter().filter(|arg| arg.optional).count();
        for arg in args {
            let odds = if arg.repeats {
                75
            } else if options > 3 {
                28
            } else {
                45
            };
            if !arg.optional || self.chance(odds) {
                self.walk_one(arg, outline);
            }
        }
    }

    fn walk_one<'g>(&mut self, arg: &'g Arg, outline: &mut Outline<'g>) {
        let few = self.pick(&[1, 1, 1, 2, 2, 3, 4]);
        let times = if arg.repeats { outline.count.unwrap_or(few) } else { 1 };
        for time in 0..times {
            if time == 0 || arg.token_repeats {
                outline.slots.extend(arg.token.as_deref().map(Slot::Keyword));
            }
            match &arg.kind {
                Kind::Token => {}
                Kind::Key => outline.slots.push(Slot::Key),
                Kind::Value if matches!(&*arg.name, "numkeys" | "numfields" | "numids") => {
                    outline.count = Some(few);
                    outline.slots.push(Slot::Count(few));
                }
                Kind::Value => outline.slots.push(Slot::Value(&arg.name)),
                Kind::OneOf(choices) => {
                    let choice = &choices[self.rng.usize(..choices.len())];
                    self.walk_one(choice, outline);
                }
                Kind::Block(parts) => self.walk(parts, outline),
            }
        }
    }

    fn vary_case(&mut self, words: &mut Words, command: &Command, options: &Words) {
        let name = parse(&command.name);
        for word in words.iter_mut().filter(|word| name.contains(word) || options.contains(word)) {
            word.iter_mut().filter(|_| self.rng.bool()).for_each(u8::make_ascii_lowercase);
        }
    }

    /// The commands whose grammar says too little.
    fn by_hand(&mut self, command: &Command) -> Option<Words> {
        let line = match command.name.as_str() {
            _ if command.group == "scripting" => return self.scripting(command),
            "COMMAND GETKEYS" | "COMMAND GETKEYSANDFLAGS" => {
                let subject = self.pick(&self.menu.allowed);
                return Some([parse(&command.name), self.spell(subject)].concat());
            }
            "CONFIG SET" => {
                let (name, values) = self.pick(&self.menu.limits);
                let name =
                    if self.chance(20) { name.replace("listpack", "ziplist") } else { name.into() };
                let value = if self.chance(85) {
                    self.pick(values)
                } else {
                    self.pick(&["x", "-9", "1k", "1.5"])
                };
                format!("CONFIG SET {name} {value}")
            }
            "CONFIG GET" => {
                let name = self.pick(&self.menu.limits).0;
                let other =
                    self.pick(&["", "databases", "zset-max-*", "SET-MAX-INTSET-ENTRIES", "absent"]);
                format!("CONFIG GET {name} {other}")
            }
            "COMMAND INFO" => format!(
                "COMMAND INFO {} absent",
                self.pick(&self.menu.allowed).name.replace(' ', "|")
            ),
            "DEBUG" => {
                let kinds =
                    ["string", "integer", "double", "bignum", "null", "array", "set", "map"];
                let more = ["verbatim", "true", "false", "other"];
                format!("DEBUG PROTOCOL {}", self.pick(&[&kinds[..], &more].concat()))
            }
            _ => return None,
        };
        Some(parse(&line))
    }
}
