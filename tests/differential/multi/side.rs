//! The clients of one side.

use std::time::{Duration, Instant};
use std::{io, mem, thread};

use super::steps::CLIENTS;
use crate::support::client::Client;
use crate::support::frame::{Frame, Shape};
use crate::support::words::{Words, parse};

/// The numbers of connected and of blocked clients.
pub type ClientCounts = [String; 2];

pub struct Side {
    /// The test's own connection, which is left out of what the others see.
    pub control: Client,
    port: u16,
    connections: [Option<Connection>; CLIENTS],
    /// The address and name of each client that has hung up since the inboxes were last read.
    departed: Vec<(String, String)>,
    timeout: Duration,
}

struct Connection {
    client: Client,
    id: i64,
}

impl Side {
    pub fn new(port: u16, mut control: Client, timeout: Duration) -> Side {
        control.call("PING");
        Side { control, port, connections: Default::default(), departed: Vec::new(), timeout }
    }

    /// Replaces the clients whose connections have ended.
    pub fn reconnect(&mut self) {
        for connection in self.connections.iter_mut().filter(|connection| connection.is_none()) {
            let mut client = Client::connect(self.port).expect("a connection");
            let id = client.call("CLIENT ID").integer().expect("a client id");
            client.wait_at_most(self.timeout);
            *connection = Some(Connection { client, id });
        }
    }

    pub fn hang_up(&mut self, client: usize) {
        let connection = self.connections[client].take();
        self.departed.extend(
            connection.map(|connection| (connection.client.address(), format!("(addr-{client})"))),
        );
    }

    pub fn send(&mut self, client: usize, pipeline: &[Words]) {
        let pipeline: Vec<Words> = pipeline
            .iter()
            .map(|words| words.iter().map(|word| self.resolve(word)).collect())
            .collect();
        let client = &mut self.connections[client].as_mut().expect("an open connection").client;
        pipeline.iter().for_each(|words| client.queue(words));
        // A connection that has ended shows as such when it is read.
        let _ = client.flush();
    }

    fn resolve(&self, word: &[u8]) -> Vec<u8> {
        let connection = |digit: u8| {
            self.connections[usize::from(digit - b'0')].as_ref().expect("an open connection")
        };
        match (word.strip_prefix(b"(id-"), word.strip_prefix(b"(addr-")) {
            (Some(rest), _) => connection(rest[0]).id.to_string().into(),
            (_, Some(rest)) => connection(rest[0]).client.address().into(),
            _ => word.to_vec(),
        }
    }

    /// Comes across a key in both databases that are used, so that it goes if it has expired.
    pub fn expire(&mut self, key: &str) {
        // The lower database comes first, as in keyloft's own expiry. One pipeline makes one round
        // of Redis's event loop, and so one broadcast of invalidations.
        let exists = format!("EXISTS {key}");
        let lines = ["SELECT 0", &exists, "SELECT 1", &exists, "SELECT 0"];
        lines.iter().for_each(|line| self.control.queue(&parse(line)));
        lines.iter().for_each(|_| drop(self.control.read().expect("a reply")));
    }

    pub fn is_blocked(&mut self, client: usize) -> bool {
        self.has_flag(client, 'b')
    }

    pub fn is_monitor(&mut self, client: usize) -> bool {
        self.has_flag(client, 'O')
    }

    pub fn is_in_transaction(&mut self, client: usize) -> bool {
        self.has_flag(client, 'x')
    }

    fn has_flag(&mut self, client: usize, flag: char) -> bool {
        let id = self.connections[client].as_ref().expect("an open connection").id;
        let line = self.control.call(&format!("CLIENT LIST ID {id}")).text();
        line.split(' ').any(|field| field.strip_prefix("flags=").is_some_and(|f| f.contains(flag)))
    }

    pub fn client_counts(&mut self) -> ClientCounts {
        let info = self.control.call("INFO clients").text();
        ["connected_clients:", "blocked_clients:"]
            .map(|name| info.lines().find(|line| line.starts_with(name)).unwrap_or_default().into())
    }

    /// Waits for the counts to be those that are due, and returns the last ones read.
    pub fn await_client_counts(&mut self, due: &ClientCounts) -> ClientCounts {
        let start = Instant::now();
        loop {
            let client_counts = self.client_counts();
            if client_counts == *due || start.elapsed() > self.timeout {
                return client_counts;
            }
            thread::yield_now();
        }
    }

    /// What each client has received, after waiting for as many frames as are `due` to it.
    pub fn inboxes(&mut self, due: [usize; CLIENTS]) -> [Vec<Frame>; CLIENTS] {
        let (control, mut names) = (self.control.address(), mem::take(&mut self.departed));
        for (n, connection) in self.connections.iter().enumerate() {
            names.extend(
                connection
                    .iter()
                    .map(|connection| (connection.client.address(), format!("(addr-{n})"))),
            );
        }
        names.push((format!("127.0.0.1:{}", self.port), "(server)".into()));
        std::array::from_fn(|n| {
            let mut inbox = Vec::new();
            while let Some(Connection { client, .. }) = &mut self.connections[n]
                && (inbox.len() < due[n] || client.has_input())
            {
                match client.read() {
                    Ok(frame) => inbox.extend(anonymous(frame, &control, &names)),
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                    Err(_) => {
                        inbox.push(Frame::remark("closed"));
                        self.connections[n] = None;
                    }
                }
            }
            inbox
        })
    }
}

/// Puts names for addresses, and drops what MONITOR and CLIENT LIST say of the control connection.
fn anonymous(mut frame: Frame, control: &str, names: &[(String, String)]) -> Option<Frame> {
    if let Frame::List(shape, mut items) = frame {
        // HELLO ends with Redis's own modules, also where it is one of the replies of EXEC.
        if matches!(&items[..], [.., name, _] if name.is("modules")) {
            items.splice(items.len() - 1.., [Frame::List(Shape::Array, Vec::new())]);
        }
        let items = items.into_iter().filter_map(|item| anonymous(item, control, names));
        return Some(Frame::List(shape, items.collect()));
    }
    let text = frame.text();
    match &mut frame {
        Frame::Status(_) if text.contains(control) => return None,
        Frame::Status(bytes) | Frame::Bulk(bytes) | Frame::Verbatim(bytes) => {
            let (format, text) = text.split_at(if text.starts_with("txt:") { 4 } else { 0 });
            let lines = text.split_inclusive('\n').filter(|line| !line.contains(control));
            let text: String = [format].into_iter().chain(lines).collect();
            *bytes = names.iter().fold(text, |text, (from, to)| text.replace(from, to)).into();
        }
        _ => {}
    }
    Some(frame)
}
