//! [`Stream`]: a client's socket, of any kind.

use std::io::{self, Read, Write};

use mio::event::Source;
use mio::net::TcpStream;
#[cfg(unix)]
use mio::net::UnixStream;

#[cfg(feature = "tls")]
use super::tls::TlsStream;
use crate::command::session::{Endpoints, Transport};

pub(super) enum Stream {
    Tcp(TcpStream),
    #[cfg(feature = "tls")]
    Tls(Box<TlsStream>),
    #[cfg(unix)]
    Unix(UnixStream),
}

/// Runs the same code on whichever kind it is.
macro_rules! each_kind {
    ($stream:expr, $inner:ident => $code:expr) => {
        match $stream {
            Stream::Tcp($inner) => $code,
            #[cfg(feature = "tls")]
            Stream::Tls($inner) => $code,
            #[cfg(unix)]
            Stream::Unix($inner) => $code,
        }
    };
}

impl Stream {
    pub(super) fn source(&mut self) -> &mut dyn Source {
        match self {
            Self::Tcp(socket) => socket,
            #[cfg(feature = "tls")]
            Self::Tls(stream) => &mut stream.socket,
            #[cfg(unix)]
            Self::Unix(socket) => socket,
        }
    }

    /// Its kind, and the addresses of this end and of the client's.
    pub(super) fn describe(&self, endpoints: &Endpoints) -> io::Result<(Transport, [String; 2])> {
        let (transport, socket) = match self {
            Self::Tcp(socket) => (Transport::Tcp, Some(socket)),
            #[cfg(feature = "tls")]
            Self::Tls(stream) => (Transport::Tls, Some(&stream.socket)),
            #[cfg(unix)]
            Self::Unix(_) => (Transport::Unix, None),
        };
        let ends = match socket {
            Some(socket) => [socket.local_addr()?, socket.peer_addr()?].map(|end| end.to_string()),
            None => {
                let path = endpoints.unix_path.clone().unwrap_or_default();
                let path = path.display().to_string().replace(char::is_control, "?");
                [(); 2].map(|()| format!("{path}:0"))
            }
        };
        Ok((transport, ends))
    }

    /// Whether a read that fills less than its buffer shows that nothing is left.
    #[inline]
    pub(super) fn is_drained_by_a_short_read(&self) -> bool {
        #[cfg(feature = "tls")]
        if let Self::Tls(_) = self {
            return false;
        }
        cfg!(unix)
    }

    /// Sends what it has taken but not yet sent, if it can. Returns whether any is left.
    #[inline]
    pub(super) fn send_backlog(&mut self) -> io::Result<bool> {
        match self.flush() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(true),
            flushed => flushed.map(|()| false),
        }
    }
}

impl Read for Stream {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        each_kind!(self, inner => inner.read(buffer))
    }
}

impl Write for Stream {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        each_kind!(self, inner => inner.write(bytes))
    }

    #[inline]
    fn flush(&mut self) -> io::Result<()> {
        each_kind!(self, inner => inner.flush())
    }
}
