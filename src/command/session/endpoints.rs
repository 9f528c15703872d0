//! Where a server listens, and how a client has reached it.

// Only a fake listens.
#![cfg_attr(not(feature = "fake"), allow(dead_code))]

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Transport {
    #[default]
    Tcp,
    Tls,
    Unix,
}

/// It has at least one of the two ports.
#[derive(Clone, Debug)]
pub(crate) struct Endpoints {
    pub(crate) ip: IpAddr,
    pub(crate) port: Option<u16>,
    pub(crate) tls_port: Option<u16>,
    pub(crate) unix_path: Option<PathBuf>,
}

impl Endpoints {
    /// The address to give a client that uses this transport.
    pub(crate) fn address(&self, transport: Transport) -> SocketAddr {
        let wanted = if transport == Transport::Tls { self.tls_port } else { self.port };
        SocketAddr::new(self.ip, wanted.or(self.port).or(self.tls_port).unwrap_or_default())
    }
}
