//! Turning TLS on, and what a test then needs for its clients.

use super::setup::{Encryption, Ports};
use super::tls::{Certificates, TlsOptions};
use super::{FakeBuilder, FakeRedis, Node};
use crate::command::session::Transport;

const NO_TLS: &str = "keyloft: this fake has no TLS; build it with `tls`";

impl FakeBuilder {
    /// Has every node speak only TLS, with [`certificates`](FakeRedis::certificates) that are made
    /// on the spot.
    ///
    /// # Examples
    ///
    /// ```
    /// assert!(keyloft::FakeRedis::builder().tls().start().url().starts_with("rediss://"));
    /// ```
    pub fn tls(self) -> Self {
        self.tls_with(TlsOptions::default())
    }

    /// Like [`tls`](FakeBuilder::tls), with options. A bad certificate or key fails the start.
    ///
    /// # Examples
    ///
    /// ```
    /// let mutual = keyloft::fake::TlsOptions::default().require_client_certificate();
    /// let fake = keyloft::FakeRedis::builder().tls_with(mutual).start();
    /// ```
    pub fn tls_with(mut self, options: TlsOptions) -> Self {
        let beside = options.port.map(Ports::From).map(Encryption::Beside);
        (self.setup.encryption, self.tls) = (beside.unwrap_or(Encryption::Only), Some(options));
        self
    }
}

impl FakeRedis {
    /// Returns the authority for clients to trust, and a certificate for them to present.
    ///
    /// # Panics
    ///
    /// If the fake was not built with [`tls`](FakeBuilder::tls).
    ///
    /// # Examples
    ///
    /// ```
    /// use redis::{Client, Commands, TlsCertificates};
    ///
    /// let fake = keyloft::FakeRedis::builder().tls().start();
    /// let root_cert = Some(fake.certificates().ca_pem.clone().into());
    /// let mut redis = Client::build_with_tls(fake.url(), TlsCertificates { root_cert, client_tls: None })?;
    /// assert_eq!(redis.incr("visits", 1), Ok(1));
    /// # Ok::<(), redis::RedisError>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn certificates(&self) -> &Certificates {
        self.certificates.as_ref().expect(NO_TLS)
    }
}

impl Node<'_> {
    /// Returns the URL of its TLS port. That is its [`url`](Node::url), unless TLS has a
    /// [second port](TlsOptions::second_port).
    ///
    /// # Panics
    ///
    /// If the fake was not built with [`tls`](FakeBuilder::tls).
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::builder().tls().start();
    /// assert_eq!(fake.node(0).tls_url(), fake.url());
    /// ```
    #[must_use]
    #[track_caller]
    pub fn tls_url(self) -> String {
        assert!(self.service().tls.is_some(), "{NO_TLS}");
        self.url_for(Transport::Tls)
    }
}
