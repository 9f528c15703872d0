//! [`TlsOptions`], and the server's configuration that follows from them.

use std::net::IpAddr;
use std::sync::Arc;
use std::{fmt, io};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, Error, InconsistentKeys, RootCertStore, ServerConfig};

use super::certificates::Certificates;

/// How a fake speaks TLS, for [`FakeBuilder::tls_with`](crate::FakeBuilder::tls_with).
///
/// By default every port speaks only TLS, with the fake's own [`Certificates`], and clients need
/// none.
#[derive(Clone, Default)]
#[must_use]
pub struct TlsOptions {
    pub(in crate::fake) port: Option<u16>,
    clients: Clients,
    /// A chain of certificates, and its key.
    identity: Option<(Vec<u8>, Vec<u8>)>,
    authorities: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, Default)]
enum Clients {
    #[default]
    AreAnonymous,
    MayHaveCertificates,
    NeedCertificates,
}

impl TlsOptions {
    /// Speaks TLS on this second port, and leaves the first plain. Further nodes count upwards, and
    /// 0 takes any that are free. It cannot go with sentinels.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::fake::{FakeRedis, TlsOptions};
    ///
    /// let fake = FakeRedis::builder().tls_with(TlsOptions::default().second_port(0)).start();
    /// assert!(fake.url().starts_with("redis://") && fake.node(0).tls_url().starts_with("rediss://"));
    /// ```
    #[doc(alias = "tls-port")]
    pub fn second_port(self, port: u16) -> Self {
        Self { port: Some(port), ..self }
    }

    /// Refuses a client that has no certificate from a trusted authority.
    ///
    /// # Examples
    ///
    /// ```
    /// let mutual = keyloft::fake::TlsOptions::default().require_client_certificate();
    /// ```
    #[doc(alias = "tls-auth-clients", alias = "mTLS")]
    pub fn require_client_certificate(self) -> Self {
        Self { clients: Clients::NeedCertificates, ..self }
    }

    /// Lets in a client with no certificate, but not one with a bad certificate.
    ///
    /// # Examples
    ///
    /// ```
    /// let optional = keyloft::fake::TlsOptions::default().request_client_certificate();
    /// ```
    pub fn request_client_certificate(self) -> Self {
        Self { clients: Clients::MayHaveCertificates, ..self }
    }

    /// Presents this chain of certificates, with this key, in place of the fake's own. Both are PEM.
    ///
    /// # Examples
    ///
    /// ```no_run
    /// use std::fs::read;
    ///
    /// let own = keyloft::fake::TlsOptions::default().identity(read("redis.crt")?, read("redis.key")?);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    #[doc(alias = "tls-cert-file", alias = "tls-key-file")]
    pub fn identity(self, chain_pem: impl Into<Vec<u8>>, key_pem: impl Into<Vec<u8>>) -> Self {
        Self { identity: Some((chain_pem.into(), key_pem.into())), ..self }
    }

    /// Trusts these authorities for the certificates of clients, in place of the fake's own.
    ///
    /// # Examples
    ///
    /// ```no_run
    /// let own = keyloft::fake::TlsOptions::default()
    ///     .require_client_certificate()
    ///     .client_authorities(std::fs::read("ca.crt")?);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    #[doc(alias = "tls-ca-cert-file")]
    pub fn client_authorities(self, pem: impl Into<Vec<u8>>) -> Self {
        Self { authorities: Some(pem.into()), ..self }
    }

    /// The value of the setting `tls-auth-clients`.
    pub(in crate::fake) fn auth_clients(&self) -> &'static str {
        match self.clients {
            Clients::AreAnonymous => "no",
            Clients::MayHaveCertificates => "optional",
            Clients::NeedCertificates => "yes",
        }
    }

    /// Makes the certificates for a fake on `ip`.
    pub(in crate::fake) fn build(
        &self,
        ip: IpAddr,
    ) -> io::Result<(Arc<ServerConfig>, Certificates)> {
        let own = Certificates::generate(ip)?;
        let provider = Arc::new(rustls_graviola::default_provider());
        let mut roots = RootCertStore::empty();
        let authorities = self.authorities.as_deref().unwrap_or(own.ca_pem.as_bytes());
        for authority in CertificateDer::pem_slice_iter(authorities) {
            roots.add(authority.map_err(bad("authority"))?).map_err(bad("authority"))?;
        }
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        let verifier = match self.clients {
            Clients::AreAnonymous => Ok(WebPkiClientVerifier::no_client_auth()),
            Clients::MayHaveCertificates => verifier.allow_unauthenticated().build(),
            Clients::NeedCertificates => verifier.build(),
        };
        let (chain, key) = match &self.identity {
            Some((chain, key)) => (&chain[..], &key[..]),
            None => (own.server_certificate_pem.as_bytes(), own.server_key_pem.as_bytes()),
        };
        let identity = read_identity(chain, key, &provider)?;
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_client_cert_verifier(verifier.map_err(bad("authority"))?)
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
        Ok((Arc::new(config), own))
    }
}

fn read_identity(chain: &[u8], key: &[u8], provider: &CryptoProvider) -> io::Result<CertifiedKey> {
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>();
    let key = PrivateKeyDer::from_pem_slice(key).map_err(bad("key"))?;
    let key = provider.key_provider.load_private_key(key).map_err(bad("key"))?;
    let identity = CertifiedKey::new(chain.map_err(bad("certificate"))?, key);
    match identity.keys_match() {
        // rustls cannot read X.509 version 1, which OpenSSL before 3.2 makes by default. It can
        // still present it, to the many clients that can.
        Ok(()) | Err(Error::InvalidCertificate(CertificateError::Other(_))) => Ok(identity),
        Err(Error::InconsistentKeys(InconsistentKeys::Unknown)) => Ok(identity),
        Err(why) => Err(bad("certificate or key")(why)),
    }
}

fn bad<E: fmt::Display>(what: &'static str) -> impl Fn(E) -> io::Error {
    move |why| io::Error::new(io::ErrorKind::InvalidInput, format!("bad TLS {what}: {why}"))
}

impl fmt::Debug for TlsOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { port, clients, .. } = self;
        let mut options = f.debug_struct("TlsOptions");
        options.field("second_port", port).field("clients", clients).finish_non_exhaustive()
    }
}
