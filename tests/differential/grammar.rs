//! The commands in scope, and their arguments as the live server's `COMMAND DOCS` gives them.

use crate::support::client::Client;
use crate::support::frame::Frame;
use crate::support::local::Local;
use crate::support::words::parse;

/// A command, or a subcommand.
pub struct Command {
    /// As [`crate::support::words::name`] gives it.
    pub name: String,
    pub group: String,
    pub read_only: bool,
    pub args: Vec<Arg>,
}

/// A node of a command's grammar.
pub struct Arg {
    pub name: String,
    pub kind: Kind,
    /// The keyword that comes before the value.
    pub token: Option<String>,
    pub optional: bool,
    pub repeats: bool,
    pub token_repeats: bool,
}

pub enum Kind {
    Token,
    Key,
    Value,
    OneOf(Vec<Arg>),
    Block(Vec<Arg>),
}

/// Every command that keyloft's `COMMAND LIST` has, in order of name.
pub fn load(redis: &mut Client) -> Vec<Command> {
    let listed = Local::default().connect().send(&parse("COMMAND LIST"));
    let mut names: Vec<_> = listed[0].items().iter().map(Frame::text).collect();
    assert!(!names.is_empty(), "COMMAND LIST: {}", listed[0]);
    names.sort();
    let commands = names.iter().filter_map(|name| {
        let info = redis.call(&format!("COMMAND INFO {name}"));
        let [_, arity, flags, .., subcommands] = info.items()[0].items() else {
            panic!("Redis has no {name}")
        };
        let runs_alone = subcommands.items().is_empty() || arity.integer() == Some(-1);
        let docs = redis.call(&format!("COMMAND DOCS {name}"));
        let docs = &docs.items()[1];
        runs_alone.then(|| Command {
            name: name.to_uppercase().replace('|', " "),
            group: docs.field("group").expect("a group").text(),
            read_only: flags.items().iter().any(|flag| flag.is("readonly")),
            args: args(docs),
        })
    });
    commands.collect()
}

fn args(docs: &Frame) -> Vec<Arg> {
    docs.field("arguments").map_or(&[][..], Frame::items).iter().map(arg).collect()
}

fn arg(docs: &Frame) -> Arg {
    let text = |name| docs.field(name).map(Frame::text);
    let flag = |name| docs.field("flags").is_some_and(|all| all.items().iter().any(|f| f.is(name)));
    Arg {
        name: text("name").expect("a name"),
        kind: match text("type").expect("a type").as_str() {
            "pure-token" => Kind::Token,
            "key" => Kind::Key,
            "oneof" => Kind::OneOf(args(docs)),
            "block" => Kind::Block(args(docs)),
            _ => Kind::Value,
        },
        token: text("token"),
        optional: flag("optional"),
        repeats: flag("multiple"),
        token_repeats: flag("multiple_token"),
    }
}
