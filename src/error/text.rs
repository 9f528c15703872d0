//! Reading a [`Value`] as text, which can fail.

use std::fmt;
use std::str::FromStr;

use super::{Error, Result};
use crate::value::Value;

impl Value {
    /// Parses the bytes as text, with [`FromStr`].
    ///
    /// # Errors
    ///
    /// [`Error::Decode`] if they are not UTF-8, or not a `T`.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(keyloft::Value::from("2.5").parse::<f64>()?, 2.5);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn parse<T: FromStr<Err: fmt::Display>>(&self) -> Result<T> {
        let text = str::from_utf8(self).map_err(|why| Error::decode::<T>(self.clone(), why))?;
        text.parse().map_err(|why| Error::decode::<T>(self.clone(), why))
    }
}

/// Fails with [`Error::Decode`] if the bytes are not UTF-8.
impl TryFrom<Value> for String {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        value.parse()
    }
}
