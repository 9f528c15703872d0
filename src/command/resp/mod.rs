//! Redis's wire protocol, from the server's side: requests in, replies out.

mod parser;
#[cfg(test)]
mod tests;
mod writer;

pub(crate) use self::parser::{Bounds, Parser, Unbounded};
pub(crate) use self::writer::write_reply;
