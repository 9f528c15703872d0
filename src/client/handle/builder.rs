//! [`Builder`]: connecting with other settings.

use std::fmt;
use std::time::Duration;

use redis::io::tcp::{TcpSettings, socket2};
use redis::{ConnectionInfo, IntoConnectionInfo};

use super::Client;
use crate::client::transport::{Backend, Sentinels, Settings, Topology};
use crate::error::{Error, Result};
use crate::handle::Store;

const BAD_URL: Error = Error::InvalidArgument(
    "a URL is like redis://user:password@host:6379/0, with any odd characters percent-encoded, \
     or starts with rediss://, redis+sentinel://, redis+unix:// or memory://",
);

#[cfg(feature = "client-tls")]
const NO_PROVIDER: Error = Error::InvalidArgument(
    "TLS needs the program to choose rustls's cryptography before it connects, as with \
     rustls::crypto::aws_lc_rs::default_provider().install_default()",
);

/// A connection that has been idle for this long is probed, so that a wait with no timeout ends
/// if its server vanishes.
const KEEPALIVE: Duration = Duration::from_secs(15);

/// The settings of a [`Client`] that is yet to connect.
///
/// # Examples
///
/// ```no_run
/// # async fn connect() -> keyloft::Result<()> {
/// let db = keyloft::Client::builder()
///     .timeout(std::time::Duration::from_secs(1))
///     .password("p@ss/word")
///     .connect("redis://10.0.0.5")
///     .await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use = "nothing is connected until `connect` is called"]
pub struct Builder {
    timeout: Duration,
    username: Option<String>,
    password: Option<String>,
    sentinel_password: Option<String>,
    #[cfg(feature = "client-tls")]
    certificates: redis::TlsCertificates,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(5),
            username: None,
            password: None,
            sentinel_password: None,
            #[cfg(feature = "client-tls")]
            certificates: redis::TlsCertificates { client_tls: None, root_cert: None },
        }
    }
}

impl Builder {
    /// Sets how long a call may take, with all its reconnecting and trying again. A call that
    /// waits gets this on top of its own timeout. The default is 5 seconds, and the most a year.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: timeout.min(Duration::from_secs(365 * 86_400)), ..self }
    }

    /// Logs in as this user, in place of any that the URL names.
    pub fn username(self, username: impl Into<String>) -> Self {
        Self { username: Some(username.into()), ..self }
    }

    /// Logs in with this password, in place of any in the URL. It needs no escaping.
    pub fn password(self, password: impl Into<String>) -> Self {
        Self { password: Some(password.into()), ..self }
    }

    /// Logs in to the Sentinels with this password. The one in the URL is the primary's.
    pub fn sentinel_password(self, password: impl Into<String>) -> Self {
        Self { sentinel_password: Some(password.into()), ..self }
    }

    /// Trusts only the authorities in this PEM text, and not the system's.
    #[cfg(feature = "client-tls")]
    pub fn root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.certificates.root_cert = Some(pem.into());
        self
    }

    /// Shows this certificate to a server that asks for one. Both it and its key are PEM text.
    #[cfg(feature = "client-tls")]
    pub fn certificate(mut self, pem: impl Into<Vec<u8>>, key: impl Into<Vec<u8>>) -> Self {
        let own = redis::ClientTlsConfig { client_cert: pem.into(), client_key: key.into() };
        self.certificates.client_tls = Some(own);
        self
    }

    /// Like [`Client::connect`], with these settings.
    ///
    /// # Errors
    ///
    /// As for [`Client::connect`].
    pub async fn connect(self, url: impl AsRef<str>) -> Result<Client> {
        let (scheme, rest) = url.as_ref().trim().split_once("://").ok_or(BAD_URL)?;
        let scheme = scheme.to_ascii_lowercase();
        if scheme == "memory" {
            return if rest.is_empty() { Ok(Store::new().into()) } else { Err(BAD_URL) };
        }
        let Some(scheme) = scheme.strip_suffix("+sentinel") else {
            let info = parse(&format!("{scheme}://{rest}"))?;
            return self.open(info).await;
        };
        let (authority, path) = rest.split_once('/').ok_or(BAD_URL)?;
        let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let (service, database) = path.split_once('/').unwrap_or((path, ""));
        let mut all = Vec::new();
        for host in hosts.split(',') {
            let has_port = host.rsplit(']').next().is_some_and(|end| end.contains(':'));
            let port = if has_port { "" } else { ":26379" };
            let info = parse(&format!("{scheme}://{host}{port}"))?;
            all.push(self.settings(info, None, self.sentinel_password.as_ref())?);
        }
        let first = hosts.split(',').next().unwrap_or_default();
        let info = parse(&format!("{scheme}://{login}{first}/{database}"))?;
        let settings = self.settings(info, self.username.as_ref(), self.password.as_ref())?;
        let topology = Topology::follow(settings, Sentinels { all, service: service.into() });
        Ok(Client::new(Backend::Servers(topology.await?)))
    }

    /// Connects to a server or a cluster as redis-rs's settings say, such as those of a
    /// `redis::Client` with TLS or TCP options of your own.
    ///
    /// # Errors
    ///
    /// As for [`Client::connect`].
    pub async fn open(self, info: ConnectionInfo) -> Result<Client> {
        let settings = self.settings(info, self.username.as_ref(), self.password.as_ref())?;
        Ok(Client::new(Backend::Servers(Topology::discover(settings).await?)))
    }

    fn settings(
        &self,
        info: ConnectionInfo,
        username: Option<&String>,
        password: Option<&String>,
    ) -> Result<Settings> {
        let login = info.redis_settings().clone();
        let login = username.into_iter().fold(login, |login, name| login.set_username(name));
        let login = password.into_iter().fold(login, |login, word| login.set_password(word));
        let info = info.set_redis_settings(login);
        #[cfg(feature = "client-tls")]
        let info = self.secure(info)?;
        Ok(Settings { info, timeout: self.timeout, needs_primary: false })
    }

    #[cfg(feature = "client-tls")]
    fn secure(&self, info: ConnectionInfo) -> Result<ConnectionInfo> {
        // Without one, rustls panics unless the program's features name exactly one, which cannot be
        // told from here. To add a feature or install one would change the program's own TLS.
        if matches!(info.addr(), redis::ConnectionAddr::TcpTls { .. })
            && rustls::crypto::CryptoProvider::get_default().is_none()
        {
            return Err(NO_PROVIDER);
        }
        if self.certificates.root_cert.is_none() && self.certificates.client_tls.is_none() {
            return Ok(info);
        }
        let secured = redis::Client::build_with_tls(info, self.certificates.clone());
        let refusal = Error::InvalidArgument("certificates are PEM text, and need a rediss:// URL");
        Ok(secured.or(Err(refusal))?.get_connection_info().clone())
    }
}

fn parse(url: &str) -> Result<ConnectionInfo> {
    let keepalive = socket2::TcpKeepalive::new().with_time(KEEPALIVE);
    let tcp = TcpSettings::default().set_nodelay(true).set_keepalive(keepalive);
    let info = url.into_connection_info().map_err(|error| match error.to_string() {
        why if why.contains("TLS") => Error::InvalidArgument("TLS needs the feature client-tls"),
        _ => BAD_URL,
    });
    Ok(info?.set_tcp_settings(tcp))
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}
