//! One client of the fake and one of a real server, which are sent the same commands in step.

use crate::run::Both;
use crate::support::client::Client;
use crate::support::frame::Frame;
use crate::support::words::{Words, parse, spell};

pub struct Pair(Both<Client>);

impl Pair {
    pub fn connect(ports: &Both<u16>) -> Pair {
        let connect = |port| Client::connect(port).expect("a connection");
        Pair(Both { ours: connect(ports.ours), theirs: connect(ports.theirs) })
    }

    /// Returns each side's reply, or a remark if its connection has ended.
    pub fn send(&mut self, words: &Words) -> Both<Frame> {
        let [ours, theirs] = [&mut self.0.ours, &mut self.0.theirs].map(|client| {
            client.queue(words);
            let is_message = |frame: &Frame| {
                frame.items().first().is_some_and(|kind| kind.bytes().ends_with(b"message"))
            };
            let mut frames = std::iter::from_fn(|| client.read().ok());
            frames.find(|frame| !is_message(frame)).unwrap_or_else(|| Frame::remark("closed"))
        });
        Both { ours, theirs }
    }

    /// Returns what `view` makes of the replies, which must be the same.
    #[track_caller]
    pub fn agree_on<T: PartialEq>(&mut self, words: &Words, view: impl Fn(&Frame) -> T) -> T {
        let Both { ours, theirs } = self.send(words);
        let seen = view(&theirs);
        assert!(view(&ours) == seen, "> {}\nkeyloft: {ours}\nreal:    {theirs}", spell(words));
        seen
    }

    /// Returns the reply to a line, which must be the same from both.
    #[track_caller]
    pub fn agree(&mut self, line: &str) -> Frame {
        self.agree_on(&parse(line), Frame::clone)
    }
}
