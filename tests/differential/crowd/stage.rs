//! The clients of one side.

use std::time::{Duration, Instant};
use std::{io, mem, thread};

use super::cast::CLIENTS;
use crate::support::client::Client;
use crate::support::frame::{Frame, Shape};
use crate::support::words::Words;

/// The numbers of connected and of blocked clients.
pub type Census = [String; 2];

pub struct Stage {
    /// The test's own connection, which is left out of what the others see.
    pub control: Client,
    port: u16,
    seats: [Option<Seat>; CLIENTS],
    /// The address and name of each client that has hung up since the inboxes were last read.
    departed: Vec<(String, String)>,
    patience: Duration,
}

struct Seat {
    client: Client,
    id: i64,
}

impl Stage {
    pub fn new(port: u16, mut control: Client, patience: Duration) -> Stage {
        control.call("PING");
        Stage { control, port, seats: Default::default(), departed: Vec::new(), patience }
    }

    /// Replaces the clients whose connections have ended.
    pub fn fill_seats(&mut self) {
        for seat in self.seats.iter_mut().filter(|seat| seat.is_none()) {
            let mut client = Client::connect(self.port).expect("a connection");
            let id = client.call("CLIENT ID").integer().expect("a client id");
            client.wait_at_most(self.patience);
            *seat = Some(Seat { client, id });
        }
    }

    pub fn hang_up(&mut self, client: usize) {
        let seat = self.seats[client].take();
        self.departed.extend(seat.map(|seat| (seat.client.address(), format!("(addr-{client})"))));
    }

    pub fn send(&mut self, client: usize, pipeline: &[Words]) {
        let pipeline: Vec<Words> = pipeline
            .iter()
            .map(|words| words.iter().map(|word| self.resolve(word)).collect())
            .collect();
        let client = &mut self.seats[client].as_mut().expect("a filled seat").client;
        pipeline.iter().for_each(|words| client.queue(words));
        // A connection that has ended shows as such when it is read.
        let _ = client.flush();
    }

    fn resolve(&self, word: &[u8]) -> Vec<u8> {
        let seat =
            |digit: u8| self.seats[usize::from(digit - b'0')].as_ref().expect("a filled seat");
        match (word.strip_prefix(b"(id-"), word.strip_prefix(b"(addr-")) {
            (Some(rest), _) => seat(rest[0]).id.to_string().into(),
            (_, Some(rest)) => seat(rest[0]).client.address().into(),
            _ => word.to_vec(),
        }
    }

    /// Comes across a key in both databases that are used, so that it goes if it has expired.
    pub fn expire(&mut self, key: &str) {
        // The lower database comes first, as in keyloft's own expiry.
        for database in [0, 1] {
            self.control.call(&format!("SELECT {database}"));
            self.control.call(&format!("EXISTS {key}"));
        }
        self.control.call("SELECT 0");
    }

    pub fn is_blocked(&mut self, client: usize) -> bool {
        self.has_flag(client, 'b')
    }

    pub fn is_monitor(&mut self, client: usize) -> bool {
        self.has_flag(client, 'O')
    }

    fn has_flag(&mut self, client: usize, flag: char) -> bool {
        let id = self.seats[client].as_ref().expect("a filled seat").id;
        let line = self.control.call(&format!("CLIENT LIST ID {id}")).text();
        line.split(' ').any(|field| field.strip_prefix("flags=").is_some_and(|f| f.contains(flag)))
    }

    pub fn census(&mut self) -> Census {
        let info = self.control.call("INFO clients").text();
        ["connected_clients:", "blocked_clients:"]
            .map(|name| info.lines().find(|line| line.starts_with(name)).unwrap_or_default().into())
    }

    /// Waits for the census to be the one that is due, and returns the last one taken.
    pub fn await_census(&mut self, due: &Census) -> Census {
        let start = Instant::now();
        loop {
            let census = self.census();
            if census == *due || start.elapsed() > self.patience {
                return census;
            }
            thread::yield_now();
        }
    }

    /// What each client has received, after waiting for as many frames as are `due` to it.
    pub fn inboxes(&mut self, due: [usize; CLIENTS]) -> [Vec<Frame>; CLIENTS] {
        let (control, mut names) = (self.control.address(), mem::take(&mut self.departed));
        for (n, seat) in self.seats.iter().enumerate() {
            names.extend(seat.iter().map(|seat| (seat.client.address(), format!("(addr-{n})"))));
        }
        names.push((format!("127.0.0.1:{}", self.port), "(server)".into()));
        std::array::from_fn(|n| {
            let mut inbox = Vec::new();
            while let Some(Seat { client, .. }) = &mut self.seats[n]
                && (inbox.len() < due[n] || client.has_input())
            {
                match client.read() {
                    Ok(frame) => inbox.extend(anonymous(frame, &control, &names)),
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                    Err(_) => {
                        inbox.push(Frame::remark("closed"));
                        self.seats[n] = None;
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
