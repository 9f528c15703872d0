//! The versions of Redis and of its wire protocol.

use crate::reply::Reply;

/// The version of Redis whose behaviour this is.
pub(crate) const REDIS_VERSION: &str = "8.8.0";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Protocol {
    #[default]
    Resp2,
    Resp3,
}

impl Protocol {
    /// A push, or in RESP2 an array.
    pub(crate) fn push(self, items: Vec<Reply>) -> Reply {
        match self {
            Self::Resp2 => Reply::Array(items),
            Self::Resp3 => Reply::Push(items),
        }
    }
}
