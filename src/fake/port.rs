//! The sockets that one node listens on.

use std::io;
use std::net::SocketAddr;
#[cfg(feature = "tls")]
use std::sync::Arc;

use mio::event::Source;
use mio::net::{TcpListener, TcpStream};
use socket2::{Domain, Socket, Type};

use super::Service;
use super::stream::Stream;
#[cfg(feature = "tls")]
use super::tls::TlsStream;
#[cfg(unix)]
use super::unix::UnixPort;
use crate::command::session::{Endpoints, Transport};

/// A node's TCP ports, taken but not listened on.
pub(super) struct Reserved {
    plain: Option<Socket>,
    #[cfg_attr(not(feature = "tls"), expect(dead_code))]
    tls: Option<Socket>,
}

impl Reserved {
    /// Takes the ports, and replaces any 0 with the port that was chosen.
    pub(super) fn new(endpoints: &mut Endpoints) -> io::Result<Self> {
        let Endpoints { ip, port, tls_port, .. } = endpoints;
        let reserve = |port: &mut u16| {
            let address = SocketAddr::new(*ip, *port);
            let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
            // Old connections linger on the port. On Windows they do no harm, and this option would.
            socket.set_reuse_address(cfg!(unix))?;
            socket.bind(&address.into()).map_err(|why| about(address, &why))?;
            *port = socket.local_addr()?.as_socket().map_or(*port, |bound| bound.port());
            io::Result::Ok(socket)
        };
        let [plain, tls] = [port, tls_port].map(|port| port.as_mut().map(reserve).transpose());
        Ok(Self { plain: plain?, tls: tls? })
    }

    /// Starts to listen, on the service's Unix socket too.
    #[cfg_attr(not(any(unix, feature = "tls")), expect(unused_mut))]
    pub(super) fn open(self, service: &Service) -> io::Result<Vec<Port>> {
        let listen = |socket: Socket, transport| {
            socket.listen(1024).map_err(|why| about(service.endpoints.address(transport), &why))?;
            socket.set_nonblocking(true)?;
            io::Result::Ok(TcpListener::from_std(socket.into()))
        };
        let plain = self.plain.map(|socket| listen(socket, Transport::Tcp)).transpose()?;
        let mut ports = Vec::from_iter(plain.map(Port::Tcp));
        #[cfg(feature = "tls")]
        if let Some((socket, config)) = self.tls.zip(service.tls.clone()) {
            ports.push(Port::Tls(listen(socket, Transport::Tls)?, config));
        }
        #[cfg(unix)]
        if let Some(path) = &service.endpoints.unix_path {
            ports.push(Port::Unix(UnixPort::open(path)?));
        }
        Ok(ports)
    }
}

fn about(address: SocketAddr, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{address}: {error}"))
}

pub(super) enum Port {
    Tcp(TcpListener),
    #[cfg(feature = "tls")]
    Tls(TcpListener, Arc<rustls::ServerConfig>),
    #[cfg(unix)]
    Unix(UnixPort),
}

impl Port {
    pub(super) fn source(&mut self) -> &mut dyn Source {
        match self {
            Self::Tcp(listener) => listener,
            #[cfg(feature = "tls")]
            Self::Tls(listener, _) => listener,
            #[cfg(unix)]
            Self::Unix(port) => &mut port.listener,
        }
    }

    pub(super) fn accept(&self) -> io::Result<Stream> {
        Ok(match self {
            Self::Tcp(listener) => Stream::Tcp(accept(listener)?),
            #[cfg(feature = "tls")]
            Self::Tls(listener, config) => Stream::Tls(TlsStream::new(accept(listener)?, config)?),
            #[cfg(unix)]
            Self::Unix(port) => Stream::Unix(port.listener.accept()?.0),
        })
    }
}

fn accept(listener: &TcpListener) -> io::Result<TcpStream> {
    let (socket, _) = listener.accept()?;
    // It fails only for a client that has gone, which the first read will show.
    _ = socket.set_nodelay(true);
    Ok(socket)
}
