//! A client that sends and expects exact bytes.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use keyloft::{FakeRedis, Reply, Store};

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub struct Wire(pub TcpStream);

impl Wire {
    pub fn to(fake: &FakeRedis) -> Self {
        let stream = TcpStream::connect(fake.address()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(stream)
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0.write_all(bytes.as_ref()).unwrap();
        self
    }

    #[track_caller]
    pub fn expect(&mut self, want: &str) -> &mut Self {
        let mut got = vec![0; want.len()];
        self.0.read_exact(&mut got).unwrap();
        assert_eq!(String::from_utf8_lossy(&got), want);
        self
    }

    /// Sends one line, and expects `want` and a line end.
    #[track_caller]
    pub fn check(&mut self, line: &str, want: &str) -> &mut Self {
        self.send(format!("{line}\r\n")).expect(&format!("{want}\r\n"))
    }

    #[track_caller]
    pub fn expect_closed(&mut self) {
        let read = self.0.read(&mut [0; 64]).map_err(|error| error.kind());
        assert!(matches!(read, Ok(0) | Err(ErrorKind::ConnectionReset)), "{read:?}");
    }
}

/// Waits for something that another thread is doing.
#[track_caller]
pub fn eventually(mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_so() {
        assert!(Instant::now() < deadline, "it never happened");
        thread::yield_now();
    }
}

/// One field of `INFO`, as a client of its own sees it.
pub fn info(store: &Store, field: &str) -> Option<String> {
    let Reply::Bulk(text) = store.connect().execute(["INFO", "all"]) else { panic!("no INFO") };
    let mut lines = text.as_str().unwrap().lines();
    lines.find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.to_owned()))
}

#[track_caller]
pub fn await_blocked(store: &Store, clients: usize) {
    eventually(|| info(store, "blocked_clients") == Some(clients.to_string()));
}

pub fn connect(fake: &FakeRedis) -> redis::Connection {
    redis::Client::open(fake.url()).unwrap().get_connection().unwrap()
}
