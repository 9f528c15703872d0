//! A plain socket client that can pipeline.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

use super::frame::Frame;
use super::words::parse;

/// How long a reply that is due may take. It only ever elapses in a test that fails.
pub const PATIENCE: Duration = Duration::from_secs(20);

/// A connection to a server on loopback.
#[derive(Debug)]
pub struct Client {
    socket: BufReader<TcpStream>,
    unsent: Vec<u8>,
}

impl Client {
    /// Connects to a port of 127.0.0.1.
    pub fn connect(port: u16) -> io::Result<Client> {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        Ok(Client { socket: BufReader::with_capacity(1 << 16, socket), unsent: Vec::new() })
    }

    /// A second handle on the same connection, for use between whole exchanges.
    pub fn share(&self) -> Client {
        let socket = self.socket.get_ref().try_clone().expect("a file descriptor");
        Client { socket: BufReader::new(socket), unsent: Vec::new() }
    }

    /// This end's address, as the server shows it.
    pub fn address(&self) -> String {
        self.socket.get_ref().local_addr().expect("a bound socket").to_string()
    }

    /// Replaces [`PATIENCE`].
    pub fn wait_at_most(&self, patience: Duration) {
        self.socket.get_ref().set_read_timeout(Some(patience)).expect("a socket option");
    }

    /// Adds a command to the pipeline.
    pub fn queue(&mut self, words: &[impl AsRef<[u8]>]) {
        self.header(b'*', words.len());
        for word in words.iter().map(AsRef::as_ref) {
            self.header(b'$', word.len());
            self.unsent.extend_from_slice(word);
            self.unsent.extend_from_slice(b"\r\n");
        }
    }

    fn header(&mut self, tag: u8, length: usize) {
        self.unsent.push(tag);
        self.unsent.extend_from_slice(itoa::Buffer::new().format(length).as_bytes());
        self.unsent.extend_from_slice(b"\r\n");
    }

    /// Sends the pipeline.
    pub fn flush(&mut self) -> io::Result<()> {
        let sent = self.socket.get_mut().write_all(&self.unsent);
        self.unsent.clear();
        sent
    }

    /// Sends the pipeline, and waits for the next frame.
    pub fn read(&mut self) -> io::Result<Frame> {
        self.flush()?;
        Frame::read(&mut self.socket)
    }

    /// Whether a frame, or the end of the connection, has begun to arrive.
    pub fn has_input(&mut self) -> bool {
        if !self.socket.buffer().is_empty() {
            return true;
        }
        self.socket.get_ref().set_nonblocking(true).expect("a socket option");
        let silent = self.socket.fill_buf().is_err_and(|e| e.kind() == io::ErrorKind::WouldBlock);
        self.socket.get_ref().set_nonblocking(false).expect("a socket option");
        !silent
    }

    /// Runs a command, spelled as in a transcript, that has to succeed.
    pub fn call(&mut self, line: &str) -> Frame {
        self.queue(&parse(line));
        let reply = self.read().unwrap_or_else(|error| panic!("{line}: {error}"));
        assert!(!reply.is_error(), "{line}: {reply}");
        reply
    }
}
