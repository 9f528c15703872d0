//! [`IoError`]: the source of an [`Error::Io`].

use std::ops::Deref;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use super::Error;

/// An [`io::Error`] that can be cloned and compared, as an [`Error`] can. It derefs to the
/// original, which is also the error's [`source`](std::error::Error::source).
///
/// Two are equal if they have the same kind and text.
///
/// # Examples
///
/// ```
/// let error = keyloft::IoError::from(std::io::Error::from_raw_os_error(28));
/// assert_eq!(error.clone().raw_os_error(), Some(28));
/// ```
#[derive(Clone)]
pub struct IoError(Arc<io::Error>);

// It only lends the error out, so a panic cannot leave that half changed.
impl UnwindSafe for IoError {}
impl RefUnwindSafe for IoError {}

impl From<io::Error> for IoError {
    fn from(error: io::Error) -> Self {
        Self(Arc::new(error))
    }
}

impl Deref for IoError {
    type Target = io::Error;

    fn deref(&self) -> &io::Error {
        &self.0
    }
}

impl PartialEq for IoError {
    fn eq(&self, other: &Self) -> bool {
        self.kind() == other.kind() && self.to_string() == other.to_string()
    }
}

impl fmt::Debug for IoError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl fmt::Display for IoError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl Error {
    /// Says that `action` failed, on the file at `path` if there is one.
    #[cold]
    pub(crate) fn io(action: &str, path: Option<&Path>, error: io::Error) -> Self {
        let file = path.map(|path| format!(" {path:?}")).unwrap_or_default();
        Self::Io {
            kind: error.kind(),
            message: format!("could not {action}{file}: {error}").into(),
            source: error.into(),
        }
    }
}
