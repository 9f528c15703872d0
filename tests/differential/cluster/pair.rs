//! A connection to the same node of each cluster.

use std::thread;

use crate::run::{Both, MAY_BLOCK};
use crate::support::client::Client;
use crate::support::frame::Frame;
use crate::support::words::{self, Words, listed, parse};

pub struct Pair {
    sides: [Side; 2],
}

struct Side {
    client: Client,
    id: Frame,
    /// Another connection to the node, to time the client out.
    control: Client,
    /// Every node's.
    ports: Vec<u16>,
}

impl Pair {
    pub fn connect(ports: &Both<Vec<u16>>, node: usize) -> Pair {
        let side = |ports: &Vec<u16>| {
            let [mut client, control] = [(); 2].map(|()| Client::connect(ports[node]).unwrap());
            Side { id: client.call("CLIENT ID"), client, control, ports: ports.clone() }
        };
        Pair { sides: [&ports.ours, &ports.theirs].map(side) }
    }

    /// A command that blocks is timed out. A redirection names a node by its number.
    pub fn send(&mut self, words: &Words) -> Both<Frame> {
        for side in &mut self.sides {
            side.client.queue(words);
            side.client.flush().expect("an open connection");
        }
        let may_block = listed(MAY_BLOCK, &words::name(words));
        let [ours, theirs] = self.sides.each_mut().map(|side| side.read(may_block));
        Both { ours, theirs }
    }

    /// The messages that a subscriber has been sent so far.
    pub fn messages(&mut self) -> Both<Vec<Frame>> {
        let [ours, theirs] = self.sides.each_mut().map(|side| {
            side.client.queue(&parse("PING"));
            let frames = std::iter::repeat_with(|| side.read(false));
            frames.take_while(|frame| !frame.items()[0].is("pong")).collect()
        });
        Both { ours, theirs }
    }
}

impl Side {
    fn read(&mut self, may_block: bool) -> Frame {
        while may_block && !self.client.has_input() {
            thread::yield_now();
            self.control.call(&format!("CLIENT UNBLOCK {} TIMEOUT", self.id));
        }
        let reply = self.client.read().expect("a reply");
        let text = reply.text();
        let numbered = self.ports.iter().enumerate().find_map(|(node, port)| {
            let lead =
                text.strip_suffix(&format!(" 127.0.0.1:{port}")).filter(|_| reply.is_error())?;
            Some(Frame::Error(format!("{lead} node {node}").into()))
        });
        numbered.unwrap_or(reply)
    }
}

/// The node that a `MOVED` names.
pub fn moved_to(reply: &Frame) -> Option<usize> {
    let text = reply.text();
    text.strip_prefix("MOVED ").filter(|_| reply.is_error())?.rsplit(' ').next()?.parse().ok()
}
