//! Redis's data structures inside your process.

mod bytes;
mod encoding;
mod end;
mod error;
mod glob;
mod kind;
mod number;
mod stream_id;
mod value;

pub use self::end::End;
pub use self::error::{DecodeError, Error, Result};
pub use self::kind::Kind;
pub use self::stream_id::StreamId;
pub use self::value::Value;
