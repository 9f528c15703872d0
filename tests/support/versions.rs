//! The cases of `versions.txt`, which say what each version accepts.

use keyloft::fake::Version;

use super::client::Client;
use super::frame::Frame;
use super::words::parse;

/// A line of commands, of which the last is the one in question.
#[derive(Debug)]
pub struct Case {
    marks: &'static str,
    /// As the file has them.
    pub commands: &'static str,
}

/// Every case.
pub fn cases() -> impl Iterator<Item = Case> {
    let lines = include_str!("versions.txt").lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| line.split_once("  ")).map(|(marks, commands)| Case { marks, commands })
}

impl Case {
    /// Whether this version accepts the last command.
    pub fn suits(&self, version: Version) -> bool {
        let at = Version::ALL.iter().position(|&other| other == version).expect("a version");
        self.marks.replace(' ', "").as_bytes()[at] == b'y'
    }

    /// Runs the commands on a new client of an emptied server, and returns the last reply.
    pub fn play(&self, port: u16) -> Frame {
        let mut client = Client::connect(port).expect("a connection");
        client.call("FLUSHALL");
        let replies = self.commands.split(" ; ").map(|line| {
            client.queue(&parse(line));
            client.read().expect("a reply")
        });
        replies.reduce(|_, last| last).expect("a command")
    }
}

/// Whether the reply is an error, or like that of `EXEC` has one among its parts.
pub fn has_error(reply: &Frame) -> bool {
    reply.is_error() || reply.items().iter().any(Frame::is_error)
}
