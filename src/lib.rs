//! Redis's data structures inside your process.

mod bytes;
mod encoding;
mod error;
mod glob;
mod kind;
mod number;
mod value;

pub use self::error::{DecodeError, Error, Result};
pub use self::kind::Kind;
pub use self::value::Value;
