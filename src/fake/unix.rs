//! Listening on a Unix socket.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use mio::net::{UnixListener, UnixStream};

use super::setup::UnixSocket;
use super::{FakeBuilder, FakeRedis, Node, percent_encode};

impl FakeBuilder {
    /// Also listens on a Unix socket, in a temporary folder of its own.
    ///
    /// # Examples
    ///
    /// ```
    /// use redis::Commands;
    ///
    /// let fake = keyloft::FakeRedis::builder().unix_socket().start();
    /// let mut redis = redis::Client::open(fake.unix_url())?.get_connection()?;
    /// assert_eq!(redis.incr("visits", 1), Ok(1));
    /// # Ok::<(), redis::RedisError>(())
    /// ```
    pub fn unix_socket(mut self) -> Self {
        self.setup.unix_socket = Some(UnixSocket::Temporary);
        self
    }

    /// Also listens on a Unix socket at this path, and removes it in the end. Any further nodes add
    /// `.1`, `.2` and so on.
    ///
    /// A socket that nobody listens on any more is replaced. Anything else there fails the start.
    ///
    /// # Examples
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// let path = folder.path().join("redis.sock");
    /// let fake = keyloft::FakeRedis::builder().unix_socket_at(&path).start();
    /// assert_eq!(fake.unix_path(), path);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    #[doc(alias = "unixsocket")]
    pub fn unix_socket_at(mut self, path: impl Into<PathBuf>) -> Self {
        self.setup.unix_socket = Some(UnixSocket::At(path.into()));
        self
    }
}

impl FakeRedis {
    /// Returns the first node's [`unix_path`](Node::unix_path).
    #[must_use]
    #[track_caller]
    pub fn unix_path(&self) -> &Path {
        self.node(0).unix_path()
    }

    /// Returns the first node's [`unix_url`](Node::unix_url).
    #[must_use]
    #[track_caller]
    pub fn unix_url(&self) -> String {
        self.node(0).unix_url()
    }
}

impl<'a> Node<'a> {
    /// Returns the path of its Unix socket.
    ///
    /// # Panics
    ///
    /// If the fake was not built with a [`unix_socket`](FakeBuilder::unix_socket).
    ///
    /// # Examples
    ///
    /// ```
    /// assert!(keyloft::FakeRedis::builder().unix_socket().start().node(0).unix_path().exists());
    /// ```
    #[must_use]
    #[track_caller]
    pub fn unix_path(self) -> &'a Path {
        let path = self.service().endpoints.unix_path.as_deref();
        path.expect("keyloft: this fake has no Unix socket; build it with `unix_socket`")
    }

    /// Returns the URL of its Unix socket, with any user and password as redis-rs wants them.
    ///
    /// # Panics
    ///
    /// If the fake was not built with a [`unix_socket`](FakeBuilder::unix_socket).
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::builder().unix_socket().password("secret").start();
    /// let url = fake.node(0).unix_url();
    /// assert!(url.starts_with("redis+unix:///") && url.ends_with(".sock?pass=secret"));
    /// ```
    #[must_use]
    #[track_caller]
    pub fn unix_url(self) -> String {
        let path = percent_encode(self.unix_path().as_os_str().as_encoded_bytes());
        let query = self.credentials().map(|(user, password)| match user.is_empty() {
            true => format!("?pass={password}"),
            false => format!("?user={user}&pass={password}"),
        });
        format!("redis+unix://{}{}", path.replace("%2F", "/"), query.unwrap_or_default())
    }
}

/// Dropping it removes the socket's file.
pub(super) struct UnixPort {
    pub(super) listener: UnixListener,
    path: PathBuf,
}

impl UnixPort {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let is_socket = fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
        if is_socket
            && UnixStream::connect(path)
                .is_err_and(|why| why.kind() == ErrorKind::ConnectionRefused)
        {
            fs::remove_file(path)?;
        }
        match UnixListener::bind(path) {
            Ok(listener) => Ok(Self { listener, path: path.into() }),
            Err(why) => Err(io::Error::new(why.kind(), format!("{}: {why}", path.display()))),
        }
    }
}

impl Drop for UnixPort {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}
