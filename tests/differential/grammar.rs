//! The commands in scope, and their arguments as the live server's `COMMAND DOCS` gives them.

use crate::support::client::Client;
use crate::support::frame::Frame;
use crate::support::local::{Local, StoreKind};
use crate::support::words::parse;

/// A command, or a subcommand.
pub struct Command {
    /// As [`crate::support::words::name`] gives it.
    pub name: String,
    pub group: String,
    /// Whether keyloft has it at all. If not, it is never drawn, and so is reported just once.
    pub known: bool,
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

/// The commands that keyloft promises, a paragraph to a group.
const SCOPE: &str = include_str!("scope.txt");

/// Every command in scope.
pub fn load(redis: &mut Client) -> Vec<Command> {
    let command = |name: &str| {
        let info = redis.call(&format!("COMMAND INFO {name}"));
        let [_, _, flags, ..] = info.items()[0].items() else { panic!("Redis has no {name}") };
        let docs = redis.call(&format!("COMMAND DOCS {name}"));
        let (name, docs) = (name.replace('|', " "), &docs.items()[1]);
        let bare = Local::new(StoreKind::Plain, 7).connect().try_send(&parse(&name));
        Command {
            known: bare.is_none_or(|reply| !reply.bytes().starts_with(b"ERR unknown ")),
            name,
            group: docs.field("group").expect("a group").text(),
            read_only: flags.items().iter().any(|flag| flag.is("readonly")),
            args: args(docs),
        }
    };
    SCOPE.split_ascii_whitespace().map(command).collect()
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
